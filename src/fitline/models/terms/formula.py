"""A fitted formula: terms, their coefficients, and the limits that keep it tame on new rows."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress
from typing import Literal, TypeAlias

import numpy as np

from fitline.arrays import Bools, Floats, runs_of
from fitline.budgets.memory import TERM_BLOCK_ROWS
from fitline.linear.fits import LinearFit
from fitline.models.expression import Expression, Function, Sum, Summand, call, clamped
from fitline.models.terms.factors import SHAPES, Term, evaluate, is_linear
from fitline.tables.design.powers import LARGEST
from fitline.training.rows import Rows

Scale: TypeAlias = Literal["own", "log", "sqrt"]

_MARGIN = 0.05
"""How far a curve is followed past the training range, as a share of that range."""
_NEAREST = 0.5
"""The share of its distance from a pole, such as a log's zero, that a column's limit keeps."""
_TERM_MARGIN = 0.2
_ONWARD_REACH = 10.0
"""Times the largest target, for a found formula on a log or a root. A product that goes on inside
an exponent could give millions."""
_INSIDE: tuple[Function, Function] = ">", "<"
"""Of a lower and of an upper end."""


@dataclass(frozen=True)
class Expansion:
    """Rows to the values of terms, with each column and each product held within limits."""

    terms: tuple[Term, ...]
    limits: Floats
    """The lowest and highest value of each of `columns_of(terms)`, as two rows."""
    term_limits: Floats
    """The same for each term. A product can be extreme although none of its columns is."""

    def __post_init__(self) -> None:
        known = all(f.shape in SHAPES and f.column >= 0 for term in self.terms for f in term)
        shapes = (2, len(self.columns)), (2, len(self.terms))
        if (self.limits.shape, self.term_limits.shape) != shapes or not (known and all(self.terms)):
            raise ValueError("the parts of the formula do not match")

    @classmethod
    def within(cls, terms: Sequence[Term], x: Floats, scale: Scale) -> "Expansion":
        """Limits from the rows `x`. A column whose whole effect is a straight line has none."""
        columns = columns_of(terms)
        limits = _unlimited(len(columns))
        for place, column in enumerate(columns):
            users = [term for term in terms if column in columns_of([term])]
            if scale != "own" or not all(map(is_linear, users)):
                poles = [f.at for term in users for f in term if f.column == column and f.has_pole]
                limits[:, place] = _widened(x[:, column], poles)
        values = evaluate(terms, x)
        is_product = [len(term) > 1 for term in terms]
        margins = np.where(is_product, _TERM_MARGIN * np.ptp(values, axis=0), np.inf)
        term_limits = np.stack([values.min(axis=0) - margins, values.max(axis=0) + margins])
        return cls(tuple(terms), limits, term_limits)

    @cached_property
    def columns(self) -> list[int]:
        """The design's columns that the terms read."""
        return columns_of(self.terms)

    @property
    def held(self) -> Bools:
        """Which terms have limits."""
        limited = np.compress(np.isfinite(self.limits[0]), self.columns)
        return np.isin([term[0].column for term in self.terms], limited)

    def apply(self, x: Floats) -> Floats:
        held = x.T[self.columns]
        np.clip(held, *self.limits[:, :, None], out=held)
        values = self.unheld(held.T)
        return np.clip(values, self.term_limits[0], self.term_limits[1], out=values)

    @cached_property
    def poles(self) -> Floats:
        """Below and above each column's limits, the nearest value at which a term is undefined."""
        poles = _unlimited(len(self.columns))
        for factor in (factor for term in self.terms for factor in term if factor.has_pole):
            place = self.columns.index(factor.column)
            side = int(factor.at > self.limits[0, place])
            poles[side, place] = (min if side else max)(poles[side, place], factor.at)
        return poles

    def unheld(self, own: Floats) -> Floats:
        """The terms as they are written, from the formula's `own` columns."""
        places = {column: place for place, column in enumerate(self.columns)}
        return evaluate(renumbered(self.terms, places), own)


def _unlimited(count: int) -> Floats:
    """Lower and upper limits that hold nothing back."""
    return np.repeat([[-np.inf], [np.inf]], count, axis=1)


def _widened(values: Floats, poles: Sequence[float] = ()) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    margin = _MARGIN * (high - low)
    floors = [pole + _NEAREST * (low - pole) for pole in poles if pole <= low]
    ceilings = [pole + _NEAREST * (high - pole) for pole in poles if pole > high]
    return max([low - margin, *floors]), min([high + margin, *ceilings])


@dataclass(frozen=True)
class Response:
    """The scale on which the target is fitted, and the way back to its own units."""

    scale: Scale
    lowest: float
    highest: float
    """On a scale other than its own, the fit is held between these values of the target."""
    correction: float = 0.0
    """Undoing a log or a root gives too low a mean. This is added before exp, or after squaring."""

    @classmethod
    def of(cls, scale: Scale, y: Floats) -> "Response":
        return cls(scale, *_widened(y, [0.0]))

    def forward(self, y: Floats) -> Floats:
        if self.scale == "own":
            return y
        held: Floats = np.maximum(y, self.lowest)
        return np.log(held) if self.scale == "log" else np.sqrt(held)

    def back(self, fitted: Floats) -> Floats:
        if self.scale == "own":
            return fitted
        held: Floats = np.clip(fitted, *self.forward(np.array([self.lowest, self.highest])))
        return np.exp(held + self.correction) if self.scale == "log" else held**2 + self.correction

    @property
    def unheld(self) -> "Response":
        """With no limits but those that keep the way back finite and rising."""
        return replace(self, lowest=1 / LARGEST, highest=LARGEST)

    def expression(self, fitted: Expression) -> Expression:
        """The same as `back`, written down."""
        if self.scale == "own":
            return fitted
        held = clamped(fitted, *self.forward(np.array([self.lowest, self.highest])).tolist())
        if self.scale == "log":
            return call("exp", call("add", held, self.correction))
        return call("add", call("square", held), self.correction)

    def corrected(self, fitted: Floats, y: Floats, weights: Floats | None) -> "Response":
        """With the correction that gives the predictions the same mean as the target."""
        if self.scale == "own":
            return self
        wanted, found = np.average([y, self.back(fitted)], axis=1, weights=weights)
        gap = np.log(wanted / found) if self.scale == "log" else wanted - found
        return replace(self, correction=self.correction + float(gap))


@dataclass(frozen=True)
class Formula:
    expansion: Expansion
    line: LinearFit
    response: Response
    span: tuple[float, float]
    """Bounds on the sum of the held terms, for mixes of values that no training row had."""
    edges: Floats | None = None
    """For each column, the values below and above which its curves go on; infinite where they are
    held. A row past one of them gets the equation as it is written, within `_ONWARD_REACH`."""
    is_named: bool = False
    """The user wrote the whole formula, so every row gets it as it is written."""

    def __post_init__(self) -> None:
        if self.line.coefficients.shape != (len(self.terms),):
            raise ValueError("the formula needs one coefficient for each term")
        if self.edges is not None and self.edges.shape != self.expansion.limits.shape:
            raise ValueError("the formula needs two edges for each column")

    @classmethod
    def calibrated(
        cls, expansion: Expansion, line: LinearFit, response: Response, rows: Rows
    ) -> "Formula":
        """With its span, and the response's correction, taken from these training rows."""
        values = expansion.apply(rows.x)
        response = response.corrected(line.predict(values), rows.y, rows.weights)
        span = _widened(values @ (line.coefficients * expansion.held))
        return cls(expansion, line, response, span)

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.expansion.terms

    def losses(self, x: Floats, lines: Sequence[int] = ()) -> Floats:
        """How much losing each term would hurt on the rows `x`, with the other terms and the
        columns `lines` to stand in for it."""
        values = np.hstack([self.expansion.apply(x), x[:, list(lines)]])
        values -= values.mean(axis=0)
        spreads = np.linalg.norm(values, axis=0)
        values /= np.where(spreads > 0, spreads, 1)
        inflations = np.linalg.inv(values.T @ values + 1e-9 * np.eye(len(spreads))).diagonal()
        alone = (spreads / np.sqrt(inflations))[: len(self.terms)]
        return np.asarray(np.abs(self.line.coefficients) * alone)

    def by_importance(self, x: Floats, fixed: int) -> "Formula":
        """After the first `fixed` terms come those whose loss would hurt most on the rows `x`."""
        losses = self.losses(x)
        losses[:fixed] = np.inf
        order = np.argsort(-losses, kind="stable")
        terms = tuple(self.terms[index] for index in order)
        expansion = Expansion(terms, self.expansion.limits, self.expansion.term_limits[:, order])
        line = LinearFit(self.line.intercept, self.line.coefficients[order])
        return replace(self, expansion=expansion, line=line)

    def predict(self, x: Floats) -> Floats:
        if self.is_named:
            return self.written(x)
        predictions = self.tame(x)
        if self.edges is not None and np.isfinite(self.edges).any():
            own = np.asarray(x[:, self.expansion.columns])
            past = np.flatnonzero(((own < self.edges[0]) | (own > self.edges[1])).any(axis=1))
            predictions[past] = self.written(x[past], self._onward_limits)
        return predictions

    @property
    def _onward_limits(self) -> Floats:
        assert self.edges is not None
        return np.where(np.isfinite(self.edges), [[-np.inf], [np.inf]], self.expansion.limits)

    @property
    def _onward_response(self) -> Response:
        return replace(self.response.unheld, highest=_ONWARD_REACH * self.response.highest)

    def written(self, x: Floats, limits: Floats | None = None) -> Floats:
        """The equation itself. A value at which it is undefined is held at that column's limit."""
        own, expansion = np.asarray(x[:, self.expansion.columns]), self.expansion
        own = np.where(self._is_undefined(own), own.clip(*expansion.limits), own)
        values = expansion.unheld(own if limits is None else own.clip(*limits))
        response = self.response.unheld if limits is None else self._onward_response
        return response.back(self.line.predict(values.clip(-LARGEST, LARGEST)))

    def _is_undefined(self, own: Floats) -> Bools:
        return np.asarray((own <= self.expansion.poles[0]) | (own >= self.expansion.poles[1]))

    def is_held(self, x: Floats) -> Bools:
        predictions = self.predict(x)
        rounding = 1e-9 * (np.abs(predictions) + abs(self.line.intercept))
        undefined = self._is_undefined(np.asarray(x[:, self.expansion.columns])).any(axis=1)
        return np.asarray(undefined | (np.abs(predictions - self.written(x)) > rounding))

    def tame(self, x: Floats) -> Floats:
        """With every limit in force."""
        held = self.line.coefficients * self.expansion.held
        fitted = np.empty(len(x))
        for rows in runs_of(len(x), TERM_BLOCK_ROWS):
            values = self.expansion.apply(x[rows])
            curved = values @ held
            fitted[rows] = self.line.predict(values) + (np.clip(curved, *self.span) - curved)
        return self.response.back(fitted)

    def expression(self, names: Sequence[str], columns: Sequence[Expression]) -> Expression:
        """The same as `predict`, written down with these names for the terms."""
        expansion, intercept = self.expansion, float(self.line.intercept)
        limits = zip(expansion.columns, expansion.limits.T.tolist(), strict=True)
        held = {column: clamped(columns[column], *ends) for column, ends in limits}

        def summands(own: Mapping[int, Expression], limits: Floats) -> tuple[Summand, ...]:
            factors = ((f.expression(own[f.column]) for f in term) for term in self.terms)
            values = map(clamped, (call("multiply", *each) for each in factors), *limits.tolist())
            return tuple(map(Summand, names, self.line.coefficients.tolist(), values))

        terms = summands(held, expansion.term_limits)
        fitted: Expression = Sum(intercept, terms)
        if (curved := Sum(0.0, tuple(compress(terms, expansion.held)))).terms:
            less = call("multiply", curved, -1.0)
            fitted = call("add", fitted, clamped(curved, *self.span), less)
        tame = self.response.expression(fitted)
        if not self.is_named and (self.edges is None or np.isinf(self.edges).all()):
            return tame
        free, past = {}, []
        for place, column in enumerate(expansion.columns):
            value = columns[column]
            for test, pole in zip(_INSIDE, expansion.poles[:, place].tolist(), strict=True):
                if math.isfinite(pole):
                    value = call("choose", value, held[column], call(test, value, pole))
            free[column] = value
            if self.edges is not None and not self.is_named:
                free[column] = clamped(value, *self._onward_limits[:, place].tolist())
                edges = zip(_INSIDE[::-1], self.edges[:, place].tolist(), strict=True)
                past += [call(test, columns[column], at) for test, at in edges if math.isfinite(at)]
        response = self.response.unheld if self.is_named else self._onward_response
        written = response.expression(Sum(intercept, summands(free, _unlimited(len(terms)))))
        return written if self.is_named else call("choose", written, tame, call("add", *past))


def columns_of(terms: Sequence[Term]) -> list[int]:
    return sorted({factor.column for term in terms for factor in term})


def renumbered(terms: Sequence[Term], columns: Sequence[int] | Mapping[int, int]) -> list[Term]:
    return [tuple(f._replace(column=columns[f.column]) for f in term) for term in terms]
