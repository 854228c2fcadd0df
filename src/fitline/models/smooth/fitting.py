"""From a choice of components to their sizes, their coefficients and the model's parts."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from fitline.arrays import Floats, Ints, runs_of
from fitline.budgets import smooth as budgets
from fitline.evaluation.folds import draws
from fitline.execution.source import Source
from fitline.models.smooth.basis import Component
from fitline.models.smooth.covariates import Axis
from fitline.models.smooth.parts import Edge, FittedPart
from fitline.models.smooth.products import CrossProducts, Located, StraightLines
from fitline.models.smooth.targets import Target
from fitline.models.smooth.variances import EXACTLY, Equations, Posterior, Priors, learn_sizes
from fitline.models.terms.formula import Response
from fitline.training.rows import Rows, joined

_FADED = 0.25
"""A part is dropped if it is smaller than this share of the mean's standard error."""
_CLEARLY, _USUAL_END = 3.0, 2.0
"""A slope goes on if it is this many standard errors, at an end this many deviations out."""
_TURNS = 3
"""Of large categories with the other parts. Each leaves a small share of the last one's error."""
_OWN_SEED = 2**33
"""Past any that a user can give, so that a sample is unrelated to the folds."""
_LEVEL_STEPS, _STEPS_ON_MORE_ROWS = 30, 4


@dataclass(frozen=True)
class ColumnPlan:
    """What the columns are. It holds no rows, so it can go to a cluster."""

    targets: tuple[Target, ...]
    lines: StraightLines
    components: tuple[Component, ...]
    offsets: tuple[FittedPart, ...] = ()
    """The large categories, which are taken from the target instead of having columns."""

    def products(self, rows: Rows, located: Located | None = None) -> CrossProducts:
        located = Located(rows.x) if located is None else located
        taken = total(self.offsets, located)
        targets = [target.forward(rows.y) - taken / target.spread for target in self.targets]
        products = CrossProducts(located, rows.weights, np.column_stack(targets), self.lines)
        products.extend(self.components)
        return products

    def priors(self) -> Priors:
        return Priors.of(len(self.lines), [component.priors for component in self.components])

    def equations(self, products: Floats, count: int) -> Equations:
        left = count - sum(part.freedom for part in self.offsets)
        return Equations.of(products, 1 + len(self.targets), max(left, 2))

    def spans(self) -> list[Ints]:
        """Each component's columns."""
        edges = np.cumsum([len(self.lines), *(component.width for component in self.components)])
        return list(map(np.arange, edges[:-1], edges[1:]))


@dataclass(frozen=True)
class SmoothEstimate:
    plan: ColumnPlan
    target: int
    sizes: Floats
    posterior: Posterior
    coefficients: Floats

    def residuals(self, products: CrossProducts) -> Floats:
        """Of the rows behind `products`, on the standardised scale."""
        equations, target = self.posterior.equations, self.target
        intercept = equations.target_means[target] - equations.means @ self.coefficients
        return np.asarray(
            products.dense[:, 1 + target] - intercept - products.fitted(self.coefficients)
        )

    def exact(self, smoothing: float = 1.0) -> "SmoothEstimate":
        """Solved to the end, with every penalty multiplied by `smoothing`."""
        posterior = self.posterior
        if smoothing != 1:
            variances = posterior.variances / max(smoothing, 1e-12)
            posterior = Posterior(posterior.equations, variances, len(self.plan.lines))
        coefficients = posterior.solve(self.target, self.coefficients, EXACTLY)
        return replace(self, posterior=posterior, coefficients=coefficients)

    def parts(self, *, with_errors: bool = False) -> tuple[float, tuple[FittedPart, ...]]:
        """The intercept and the parts, largest first, on the target's chosen scale."""
        plan, equations = self.plan, self.posterior.equations
        lines, target = plan.lines, plan.targets[self.target]
        line_of = {covariate.key: place for place, covariate in enumerate(lines.covariates)}
        found = list(plan.offsets)
        for component, columns in zip(plan.components, plan.spans(), strict=True):
            axes = component.axes
            line = line_of.pop(axes[0].covariate.key, None) if len(axes) == 1 else None
            found += self._part(axes, component, columns, line, with_errors)
        for line in line_of.values():
            axis = Axis(lines.covariates[line], np.array([lines.lows[line], lines.highs[line]]))
            found += self._part((axis,), None, np.empty(0, np.int64), line, with_errors)
        intercept = target.mean + target.spread * float(equations.target_means[self.target])
        return intercept, tuple(sorted(found, key=lambda part: -part.size))

    def _part(
        self, axes: tuple[Axis, ...], component: Component | None, columns: Ints, line: int | None,
        with_errors: bool,
    ) -> list[FittedPart]:  # fmt: skip
        """Of a component, a line, or a curve with its line; none if it has faded away."""
        posterior, lines = self.posterior, self.plan.lines
        equations, spread = posterior.equations, self.plan.targets[self.target].spread
        mixes = [component.heights(np.eye(component.width))] if component else []
        if line is not None:
            mixes.append((axes[0].knots[:, None] - lines.means[line]) / lines.spreads[line])
            columns = np.append(columns, line)
        mix, own = np.hstack(mixes) - equations.means[columns], self.coefficients[columns]
        freedom = float(posterior.freedom[columns].sum())
        size = np.sqrt(max(float(own @ equations.block(columns) @ own), 0) / equations.weight)
        noise = np.sqrt(posterior.noise(self.target, self.coefficients))
        chance = noise / np.sqrt(equations.weight)
        if size <= _FADED * chance:
            return []
        heights = (spread * mix @ own).reshape([axis.size for axis in axes])
        part = FittedPart(axes, heights, float(spread * size), freedom)
        if with_errors and len(axes) == 1:
            part = replace(part, errors=spread * noise * np.sqrt(posterior.spread(columns, mix)))
        if line is not None and axes[0].covariate.is_open_ended:
            knots, least = axes[0].knots, _CLEARLY * spread * chance / lines.spreads[line]
            # A few far rows say little of what lies beyond them, so they must say it more clearly.
            tails = np.maximum(abs(knots - lines.means[line]) / lines.spreads[line] / _USUAL_END, 1)
            low, high = (Edge.at(end, knots, heights, least * tails[end] ** 2) for end in (0, -1))
            part = replace(part, edges=(low, high))
        return [part]


def total(parts: Sequence[FittedPart], rows: Located) -> Floats:
    """The sum of the parts, each held at its ends."""
    out = np.zeros(len(rows))
    for part in parts:
        out += part.at(rows)
    return out


def runs(count: int) -> list[slice]:
    return runs_of(count, budgets.ROWS_AT_ONCE)


def fit_to_source(estimate: SmoothEstimate, source: Source[Rows], count: int) -> SmoothEstimate:
    """The same components on these rows, for the chosen target alone."""
    plan = replace(estimate.plan, targets=(estimate.plan.targets[estimate.target],))
    if plan.targets[0].is_bounded:
        source = _unsettled(source, plan.targets[0], *estimate.parts())
        count = source.reduce(len, operator.add)
    levels = sum(part.heights.size for part in plan.offsets)
    early = [_thinned(source, count, levels)] * (_TURNS - 1) * bool(levels)
    for rows, rows_count in *early, (source, count):
        for place in range(len(plan.offsets)):
            offsets = list(plan.offsets)
            intercept, parts = estimate.parts()
            others = [part for part in parts if part is not offsets[place]]
            response = plan.targets[0].response
            offsets[place] = _shrunken(
                offsets[place].axes[0], intercept, others, response, rows, rows_count
            )
            plan = replace(plan, offsets=tuple(offsets))
            estimate = replace(estimate, plan=replace(estimate.plan, offsets=plan.offsets))
        equations = plan.equations(_products(plan, rows), rows_count)
        learned = learn_sizes(
            equations,
            plan.priors(),
            0,
            estimate.sizes,
            estimate.coefficients,
            _STEPS_ON_MORE_ROWS,
        )
        estimate = SmoothEstimate(plan, 0, *learned)
    return estimate


def _thinned(source: Source[Rows], count: int, levels: int) -> tuple[Source[Rows], int]:
    """A sample, and about how many rows it has."""
    wanted = max(budgets.EARLY_TURN_ROWS, budgets.EARLY_TURN_ROWS_FOR_A_LEVEL * levels)
    share = min(wanted / max(count, 1), 1.0)
    sample = source.map(lambda _, rows: rows.take(draws(rows.positions, _OWN_SEED) < share))
    return sample.joined(int(1 / share), joined), round(share * count)


def _residuals(
    rows: Rows, response: Response, intercept: float, parts: Sequence[FittedPart]
) -> Floats:
    left = response.forward(rows.y) - intercept
    for run in runs(len(rows)):
        left[run] -= total(parts, Located(rows.x[run]))
    return left


def _unsettled(
    source: Source[Rows], target: Target, intercept: float, parts: Sequence[FittedPart]
) -> Source[Rows]:
    def kept(index: int, rows: Rows) -> Rows:
        residuals = _residuals(rows, target.response, intercept, parts)
        return rows.take(~target.is_settled(rows.y, residuals))

    return source.map(kept)


def _products(plan: ColumnPlan, source: Source[Rows]) -> Floats:
    def step(rows: Rows) -> Floats:
        pieces = (rows.take(np.arange(len(rows))[run]) for run in runs(len(rows)))
        return reduce(np.add, (plan.products(piece).matrix for piece in pieces), np.zeros(()))

    return source.reduce(step, np.add)


def _shrunken(
    axis: Axis, intercept: float, others: Sequence[FittedPart], response: Response,
    source: Source[Rows], count: int,
) -> FittedPart:  # fmt: skip
    """A category's effects on what the other parts leave. Its levels' columns are at right angles,
    so the steps of `variances` need only their totals."""

    def step(rows: Rows) -> Floats:
        left = _residuals(rows, response, intercept, others)
        places = Located(rows.x).position(axis).places
        return np.array(
            [np.bincount(places, rows.each_weight * left**k, axis.size) for k in range(3)], float
        )

    totals: Floats = source.reduce(step, np.add)
    weights, sums, squares = totals
    variance, is_level = 1.0, np.arange(axis.size) < len(axis.knots)
    for _ in range(_LEVEL_STEPS):
        doubts = variance / (1 + variance * weights)
        effects, freedom = sums * doubts * is_level, float(weights * is_level @ doubts)
        noise = max(float(squares.sum() - effects @ sums) / count, 1e-300)
        variance = min(max(float(effects @ effects) / noise / max(freedom, 1e-300), 1e-12), 1e12)
    effects -= weights @ effects / weights.sum()
    size = float(np.sqrt(weights @ effects**2 / weights.sum()))
    return FittedPart((axis,), effects, size, freedom, np.sqrt(noise * doubts))
