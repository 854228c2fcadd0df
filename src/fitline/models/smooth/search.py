"""Which components the model has: first one for each column, then those that residuals call for."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.budgets import smooth as budgets
from fitline.execution.source import Source
from fitline.models.smooth import basis
from fitline.models.smooth.basis import Component
from fitline.models.smooth.catalogue import Catalogue, may_pair
from fitline.models.smooth.fitting import Layout, Solution, fit_to_source
from fitline.models.smooth.parts import Part
from fitline.models.smooth.products import Lines, Located
from fitline.models.smooth.scales import on_best_scale
from fitline.models.smooth.special_days import find_special_days
from fitline.models.smooth.targets import Target
from fitline.models.smooth.variables import Axis, Variable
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
_WORTH_SETTLING, _LAST_SETTLINGS = 0.02, 3
"""The share of the rows that must change sides of a bound, for the fit to be made again."""


class Search:
    def __init__(self, rows: Rows, design: Design, targets: tuple[Target, ...]) -> None:
        self._rows, self._located = rows, Located(rows.x)
        self._catalogue = catalogue = Catalogue(design, self._located)
        self._tried: set[frozenset[Axis]] = set()
        self._counts = np.ones(len(rows), bool)
        """The rows that are not settled at a bound of the target."""
        categories = sorted(catalogue.categories, key=lambda axis: axis.size)
        joint = np.searchsorted(np.cumsum([axis.size for axis in categories]), budgets.JOINT_LEVELS)
        offsets = tuple(Part((a,), np.zeros(a.size), 0.0, 0.0) for a in categories[joint:])
        could_bend = [axis for axis in catalogue.numbers if axis.size > 2]
        are_few = len(could_bend) <= budgets.CURVES_AT_ONCE
        curved = [axis for axis in could_bend if are_few or axis.variable.is_trend]
        self._straight = [axis for axis in could_bend if axis not in curved]
        components = (
            *map(basis.effects, categories[:joint]),
            *catalogue.curves(curved + catalogue.cycles),
        )
        lines = Lines.of([axis.variable for axis in catalogue.numbers], self._located)
        self._layout = Layout(targets, lines, components, offsets)
        self._products = self._layout.products(rows, self._located)

    def run(self, most_pairs: int) -> Solution | None:
        """`None` if no column varies."""
        if not self._catalogue.coarse:
            return None
        solution = self._with_special_days(self._first())
        for turn in range(_ROUNDS):
            solution = self._settled(solution)
            room = most_pairs - sum(len(c.axes) == 2 for c in self._layout.components)
            share = max(_PAIRS_IN_A_ROUND, -(-room // (_ROUNDS - turn)))
            if not (added := self._called_for(solution, min(room, share))):
                break
            solution = self._rescaled(self._changed(solution, added))
        solution = self._with_special_days(solution)  # Fainter ones show, now that less is left.
        for _ in range(_LAST_SETTLINGS):
            solution = self._settled(solution)
        return self._learn(solution.target, solution.sizes, solution.coefficients, _LAST_STEPS)

    def _first(self) -> Solution:
        layout = self._layout
        sizes = np.append(np.ones(len(layout.lines)), _first_sizes(layout.components))
        start = np.zeros(len(self._products.matrix) - self._products.first)
        solution = self._rescaled(self._learn(0, sizes, start, _FIRST_STEPS))
        if layout.offsets:
            solution = fit_to_source(solution, Source([self._rows]), len(self._rows))
            self._layout = solution.layout
            self._products = solution.layout.products(self._rows, self._located)
        return solution

    def _called_for(self, solution: Solution, most_pairs: int) -> list[Component]:
        catalogue = self._catalogue
        residuals = solution.residuals(self._products) * self._rows.each_weight * self._counts
        residuals /= np.abs(residuals).mean() or 1
        ranked = catalogue.coarse
        if len(ranked) > budgets.PAIRED_VARIABLES:
            alone = (part for part in solution.parts()[1] if len(part.axes) == 1)
            sizes = {part.axes[0].variable.key: part.size for part in alone}
            ranked = sorted(ranked, key=lambda axis: -sizes.get(axis.variable.key, 0))
        bent = catalogue.screen.bends(self._straight, residuals)[: budgets.CURVES_AT_ONCE]
        self._straight = [axis for axis in self._straight if axis not in bent]
        passed = catalogue.screen.pairs(ranked, residuals) if most_pairs else []
        pairs = [p for p in passed if frozenset(p) not in self._tried and may_pair(*p)][:most_pairs]
        self._tried.update(map(frozenset, pairs))
        return [*catalogue.curves(bent), *(catalogue.surface(*pair) for pair in pairs)]

    def _settled(self, solution: Solution) -> Solution:
        """Without the rows that the fit has carried past their bound: a step of Newton's method."""
        rows, target = self._rows, self._layout.targets[solution.target]
        if not target.is_bounded:
            return solution
        counts = ~target.is_settled(rows.y, solution.residuals(self._products))
        changed = np.flatnonzero(counts != self._counts)
        if len(changed) < _WORTH_SETTLING * len(rows):
            return solution
        signed = np.where(counts, rows.each_weight, -rows.each_weight)[changed]
        change = self._layout.products(replace(rows.take(changed), weights=signed))
        self._products.matrix += change.matrix
        self._products.weights, self._counts = rows.each_weight * counts, counts
        return self._learn(solution.target, solution.sizes, solution.coefficients, 1)

    def _with_special_days(self, solution: Solution) -> Solution:
        for trend in self._catalogue.daily:
            solution = self._with_days_of(trend, solution)
        return solution

    def _with_days_of(self, trend: Variable, solution: Solution) -> Solution:
        """With the date's special days found afresh, in place of any that it had."""
        catalogue, layout = self._catalogue, self._layout
        axes = (axis for component in layout.components for axis in component.axes)
        former = {
            axis for axis in axes if axis.variable.rules and axis.variable.block is trend.block
        }
        dropped = [component for component in layout.components if former & {*component.axes}]
        without = solution.coefficients.copy()
        for component, columns in zip(layout.components, layout.spans(), strict=True):
            without[columns] *= component not in dropped
        residuals = replace(solution, coefficients=without).residuals(self._products)
        days = trend.days(self._located.values(trend))
        rules = find_special_days(days, residuals, self._rows.each_weight)
        special = replace(trend, aspect="special days", rules=rules)
        if not (found := rules and catalogue.add_levels(special)):
            return solution
        partners = [axis for c in dropped for axis in c.axes if axis not in former]
        surfaces = [catalogue.surface(catalogue.coarse[-1], partner) for partner in partners]
        return self._changed(solution, [basis.effects(found[0]), *surfaces], dropped)

    def _changed(
        self, solution: Solution, added: Sequence[Component], dropped: Sequence[Component] = ()
    ) -> Solution:
        """With components added and dropped, and without the columns that go unused."""
        layout, lines = self._layout, np.ones(len(self._layout.lines), bool)
        kept = [
            _worth_keeping(component, solution.posterior.freedom[columns])
            & (component not in dropped)
            for component, columns in zip(layout.components, layout.spans(), strict=True)
        ]
        priors = [
            np.full(len(c.priors), own.any())
            for c, own in zip(layout.components, kept, strict=True)
        ]
        sizes = np.append(solution.sizes[np.concatenate([lines, *priors])], _first_sizes(added))
        start = solution.coefficients[np.concatenate([lines, *kept])]
        start = np.append(start, np.zeros(sum(component.width for component in added)))
        self._products.keep(kept)
        self._products.extend(added)
        self._layout = replace(layout, components=tuple(self._products.components))
        return self._learn(solution.target, sizes, start, _LATER_STEPS)

    def _learn(self, target: int, sizes: Floats, start: Floats, steps: int) -> Solution:
        layout = self._layout
        equations = layout.equations(self._products.matrix, int(self._counts.sum()))
        return Solution(
            layout, target, *learn_sizes(equations, layout.priors(), target, sizes, start, steps)
        )

    def _rescaled(self, solution: Solution) -> Solution:
        if len(self._layout.targets) == 1 or not self._counts.all():
            return solution
        return on_best_scale(solution, self._products, self._rows)


def _first_sizes(components: Sequence[Component]) -> Floats:
    return np.full(sum(len(component.priors) for component in components), _FIRST_SIZE)


def _worth_keeping(component: Component, freedom: Floats) -> Bools:
    """Most of a surface's columns go unused. A column's own curve may yet be needed whole."""
    return (freedom > _UNUSED) | (len(component.axes) == 1)
