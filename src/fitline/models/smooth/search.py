"""Which components the model has: first one for each column, then those that residuals call for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.budgets import smooth as budgets
from fitline.execution.source import Source
from fitline.models.smooth import basis
from fitline.models.smooth.basis import Component
from fitline.models.smooth.covariates import Axis, Covariate
from fitline.models.smooth.fitting import ColumnPlan, SmoothEstimate, fit_to_source
from fitline.models.smooth.parts import FittedPart
from fitline.models.smooth.products import Located, StraightLines
from fitline.models.smooth.repertoire import Repertoire, may_pair
from fitline.models.smooth.scales import on_best_scale
from fitline.models.smooth.special_days import find_special_days
from fitline.models.smooth.targets import Target
from fitline.models.smooth.variances import learn_sizes
from fitline.tables.design.design import Design
from fitline.training.rows import Rows

_ROUNDS, _PAIRS_IN_A_ROUND = 3, 8
"""Pairs that stand in for one another pass together, so they are added a few at a time."""
MOST_PAIRS = _ROUNDS * _PAIRS_IN_A_ROUND
_FIRST_STEPS, _LATER_STEPS, _LAST_STEPS = 4, 3, 2
"""Of `learn_sizes`. Each stage starts from the last, and more steps predict no better."""
_FIRST_SIZE = 0.1
"""Of a new prior, as a share of the noise's variance. Steps shrink sooner than they grow."""
_UNUSED = 0.12
"""A surface's column with fewer degrees of freedom is dropped."""
_ROWS_FOR_A_CURVE = 60
"""Among many numbers, a round adds no more curves than the rows can tell apart."""
_WORTH_SETTLING, _LAST_SETTLINGS = 0.02, 3
"""The share of the rows that must change sides of a bound, for the fit to be made again."""


class PartSearch:
    def __init__(self, rows: Rows, design: Design, targets: tuple[Target, ...]) -> None:
        self._rows, self._located = rows, Located(rows.x)
        self._repertoire = repertoire = Repertoire(design, self._located)
        self._tried: set[frozenset[Axis]] = set()
        self._counts = np.ones(len(rows), bool)
        """The rows that are not settled at a bound of the target."""
        categories = sorted(repertoire.categories, key=lambda axis: axis.size)
        joint = np.searchsorted(np.cumsum([axis.size for axis in categories]), budgets.JOINT_LEVELS)
        offsets = tuple(FittedPart((a,), np.zeros(a.size), 0.0, 0.0) for a in categories[joint:])
        could_bend = [axis for axis in repertoire.numbers if axis.size > 2]
        are_few = len(could_bend) <= budgets.CURVES_AT_ONCE
        curved = [axis for axis in could_bend if are_few or axis.covariate.is_trend]
        self._straight = [axis for axis in could_bend if axis not in curved]
        components = (
            *map(basis.effects, categories[:joint]),
            *repertoire.curves(curved + repertoire.cycles),
        )
        lines = StraightLines.of([axis.covariate for axis in repertoire.numbers], self._located)
        self._plan = ColumnPlan(targets, lines, components, offsets)
        self._products = self._plan.products(rows, self._located)

    def run(self, most_pairs: int) -> SmoothEstimate | None:
        """`None` if no column varies."""
        if not self._repertoire.coarse:
            return None
        estimate = self._with_special_days(self._first())
        for turn in range(_ROUNDS):
            estimate = self._settled(estimate)
            room = most_pairs - sum(len(c.axes) == 2 for c in self._plan.components)
            share = max(_PAIRS_IN_A_ROUND, -(-room // (_ROUNDS - turn)))
            if not (added := self._called_for(estimate, min(room, share))):
                break
            estimate = self._rescaled(self._changed(estimate, added))
        estimate = self._with_special_days(estimate)  # Fainter ones show, now that less is left.
        for _ in range(_LAST_SETTLINGS):
            estimate = self._settled(estimate)
        return self._learn(estimate.target, estimate.sizes, estimate.coefficients, _LAST_STEPS)

    def _first(self) -> SmoothEstimate:
        plan = self._plan
        sizes = np.append(np.ones(len(plan.lines)), _first_sizes(plan.components))
        start = np.zeros(len(self._products.matrix) - self._products.first)
        estimate = self._rescaled(self._learn(0, sizes, start, _FIRST_STEPS))
        if plan.offsets:
            estimate = fit_to_source(estimate, Source([self._rows]), len(self._rows))
            self._plan = estimate.plan
            self._products = estimate.plan.products(self._rows, self._located)
        return estimate

    def _called_for(self, estimate: SmoothEstimate, most_pairs: int) -> list[Component]:
        repertoire = self._repertoire
        residuals = estimate.residuals(self._products) * self._rows.each_weight * self._counts
        residuals /= np.abs(residuals).mean() or 1
        ranked = repertoire.coarse
        if len(ranked) > budgets.PAIRED_COVARIATES:
            alone = (part for part in estimate.parts()[1] if len(part.axes) == 1)
            sizes = {part.axes[0].covariate.key: part.size for part in alone}
            ranked = sorted(ranked, key=lambda axis: -sizes.get(axis.covariate.key, 0))
        bent = repertoire.screen.bends(self._straight, residuals)
        bent = bent[: min(budgets.CURVES_AT_ONCE, 1 + len(residuals) // _ROWS_FOR_A_CURVE)]
        self._straight = [axis for axis in self._straight if axis not in bent]
        passed = repertoire.screen.pairs(ranked, residuals) if most_pairs else []
        pairs = [p for p in passed if frozenset(p) not in self._tried and may_pair(*p)][:most_pairs]
        self._tried.update(map(frozenset, pairs))
        return [*repertoire.curves(bent), *(repertoire.surface(*pair) for pair in pairs)]

    def _settled(self, estimate: SmoothEstimate) -> SmoothEstimate:
        """Without the rows that the fit has carried past their bound: a step of Newton's method."""
        rows, target = self._rows, self._plan.targets[estimate.target]
        if not target.is_bounded:
            return estimate
        counts = ~target.is_settled(rows.y, estimate.residuals(self._products))
        changed = np.flatnonzero(counts != self._counts)
        if len(changed) < _WORTH_SETTLING * len(rows):
            return estimate
        signed = np.where(counts, rows.each_weight, -rows.each_weight)[changed]
        change = self._plan.products(replace(rows.take(changed), weights=signed))
        self._products.matrix += change.matrix
        self._products.weights, self._counts = rows.each_weight * counts, counts
        return self._rescaled(
            self._learn(estimate.target, estimate.sizes, estimate.coefficients, 1)
        )

    def _with_special_days(self, estimate: SmoothEstimate) -> SmoothEstimate:
        for trend in self._repertoire.daily:
            estimate = self._with_days_of(trend, estimate)
        return estimate

    def _with_days_of(self, trend: Covariate, estimate: SmoothEstimate) -> SmoothEstimate:
        """With the date's special days found afresh, in place of any that it had."""
        repertoire, plan = self._repertoire, self._plan
        axes = (axis for component in plan.components for axis in component.axes)
        former = {
            axis for axis in axes if axis.covariate.rules and axis.covariate.block is trend.block
        }
        dropped = [component for component in plan.components if former & {*component.axes}]
        without = estimate.coefficients.copy()
        for component, columns in zip(plan.components, plan.spans(), strict=True):
            without[columns] *= component not in dropped
        residuals = replace(estimate, coefficients=without).residuals(self._products)
        days = trend.days(self._located.values(trend))
        rules = find_special_days(days, residuals, self._rows.each_weight)
        special = replace(trend, aspect="special days", rules=rules)
        if not (found := rules and repertoire.add_levels(special)):
            return estimate
        partners = [axis for c in dropped for axis in c.axes if axis not in former]
        surfaces = [repertoire.surface(repertoire.coarse[-1], partner) for partner in partners]
        return self._changed(estimate, [basis.effects(found[0]), *surfaces], dropped)

    def _changed(
        self,
        estimate: SmoothEstimate,
        added: Sequence[Component],
        dropped: Sequence[Component] = (),
    ) -> SmoothEstimate:
        """With components added and dropped, and without the columns that go unused."""
        plan, lines = self._plan, np.ones(len(self._plan.lines), bool)
        kept = [
            _worth_keeping(component, estimate.posterior.freedom[columns])
            & (component not in dropped)
            for component, columns in zip(plan.components, plan.spans(), strict=True)
        ]
        priors = [
            np.full(len(c.priors), own.any()) for c, own in zip(plan.components, kept, strict=True)
        ]
        sizes = np.append(estimate.sizes[np.concatenate([lines, *priors])], _first_sizes(added))
        start = estimate.coefficients[np.concatenate([lines, *kept])]
        start = np.append(start, np.zeros(sum(component.width for component in added)))
        self._products.keep(kept)
        self._products.extend(added)
        self._plan = replace(plan, components=tuple(self._products.components))
        return self._learn(estimate.target, sizes, start, _LATER_STEPS)

    def _learn(self, target: int, sizes: Floats, start: Floats, steps: int) -> SmoothEstimate:
        plan = self._plan
        equations = plan.equations(self._products.matrix, int(self._counts.sum()))
        return SmoothEstimate(
            plan, target, *learn_sizes(equations, plan.priors(), target, sizes, start, steps)
        )

    def _rescaled(self, estimate: SmoothEstimate) -> SmoothEstimate:
        if len(self._plan.targets) == 1:
            return estimate
        return on_best_scale(estimate, self._products, self._rows)


def _first_sizes(components: Sequence[Component]) -> Floats:
    return np.full(sum(len(component.priors) for component in components), _FIRST_SIZE)


def _worth_keeping(component: Component, freedom: Floats) -> Bools:
    """Most of a surface's columns go unused. A column's own curve may yet be needed whole."""
    return (freedom > _UNUSED) | (len(component.axes) == 1)
