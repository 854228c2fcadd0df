"""A fitted formula: terms, their coefficients, and the limits that keep it tame on new rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

import numpy as np

from fitline.arrays import Floats
from fitline.linear.fits import LinearFit
from fitline.linear.terms.factors import SHAPES, Term, evaluate, is_linear

Scale: TypeAlias = Literal["own", "log", "sqrt"]

_ROWS_AT_ONCE = 8192
_UNLIMITED = np.array([[-np.inf], [np.inf]])


@dataclass(frozen=True)
class Expansion:
    """Rows to the values of terms. Each column, and then each term, is held within limits."""

    terms: tuple[Term, ...]
    column_limits: Floats
    """The lowest and highest value of each of `columns_of(terms)`, as two rows."""
    term_limits: Floats

    def __post_init__(self) -> None:
        sizes = (2, len(columns_of(self.terms))), (2, len(self.terms))
        known = all(factor.shape in SHAPES for term in self.terms for factor in term)
        if (self.column_limits.shape, self.term_limits.shape) != sizes or not known:
            raise ValueError("the parts of the formula do not match")

    @classmethod
    def within(cls, terms: Sequence[Term], x: Floats, scale: Scale) -> "Expansion":
        """Limits from the rows `x`. A column whose whole effect is a straight line has none."""
        bent = columns_of([term for term in terms if scale != "own" or not is_linear(term)])
        columns = columns_of(terms)
        held_terms = np.isin([term[0].column for term in terms], bent)
        return cls(
            tuple(terms),
            np.where(np.isin(columns, bent), _ranges(x[:, columns]), _UNLIMITED),
            np.where(held_terms, _ranges(evaluate(terms, x)), _UNLIMITED),
        )

    def apply(self, x: Floats) -> Floats:
        columns = columns_of(self.terms)
        held = x.T[columns]
        np.clip(held, *self.column_limits[:, :, None], out=held)
        places = {column: place for place, column in enumerate(columns)}
        values = evaluate(renumbered(self.terms, places), held.T)
        return np.clip(values, self.term_limits[0], self.term_limits[1], out=values)


@dataclass(frozen=True)
class Response:
    """The scale on which the target is fitted, and the way back to its own units."""

    scale: Scale
    lowest: float
    highest: float
    """On a scale other than its own, the fit is held between these values of the target."""
    correction: float = 0.0
    """Undoing a log or a root gives too low a mean. This is added before exp, or after squaring."""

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

    def __post_init__(self) -> None:
        if self.line.coefficients.shape != (len(self.terms),):
            raise ValueError("the formula needs one coefficient for each term")

    @property
    def terms(self) -> tuple[Term, ...]:
        return self.expansion.terms

    def fitted(self, x: Floats) -> Floats:
        """The right side of the formula, on the response's scale."""
        starts = range(0, max(len(x), 1), _ROWS_AT_ONCE)
        parts = (self.expansion.apply(x[start : start + _ROWS_AT_ONCE]) for start in starts)
        return np.concatenate([self.line.predict(part) for part in parts])

    def predict(self, x: Floats) -> Floats:
        return self.response.back(self.fitted(x))


def columns_of(terms: Sequence[Term]) -> list[int]:
    return sorted({factor.column for term in terms for factor in term})


def renumbered(terms: Sequence[Term], columns: Sequence[int] | Mapping[int, int]) -> list[Term]:
    return [tuple(f._replace(column=columns[f.column]) for f in term) for term in terms]


def _ranges(x: Floats) -> Floats:
    return np.stack([x.min(axis=0), x.max(axis=0)])
