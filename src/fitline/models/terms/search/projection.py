"""Residuals and leverages, kept current as columns come and go, to judge candidates by.

Evidence is on the scale of a chi-square with one degree of freedom. It is measured against the
larger of the overall noise and the leave-one-out noise of the rows that a column leans on, so that
neither an outlier nor an uneven spread passes for structure.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fitline.arrays import Floats

INDEPENDENT = 1e-9
"""The least share of a column's sum of squares that must lie outside the other columns."""
_DISTINCT = 3e-4
"""The same, for each unit of the share unexplained: near twins would cancel and swing wildly."""
EXACT = 1e-14
"""The share of the target's variance that rounding alone may leave unexplained."""


class Gains(NamedTuple):
    evidence: Floats
    even: Floats
    """The evidence, were the noise even. Both are -inf for a column that adds nothing new."""
    support: Floats
    """About how many rows the new part of the column rests on."""


@dataclass(frozen=True)
class Projection:
    """A target projected on the constant and some columns, which are numbered from 0."""

    target: Floats
    """Centred, with a sum of squares of 1."""
    length: float
    """What the target was divided by."""
    basis: Floats
    """Orthonormal rows that span the constant, which comes first, and the columns."""
    duals: Floats
    """Row `j` combines the basis into the direction that only column `j` spans."""
    residuals: Floats
    leverages: Floats

    @classmethod
    def start(cls, constant: Floats, target: Floats) -> "Projection":
        unit = constant / np.linalg.norm(constant)
        centred = target - (target @ unit) * unit
        length = float(np.linalg.norm(centred)) or 1.0
        centred /= length
        return cls(centred, length, unit[None], np.empty((0, 1)), centred, unit**2)

    @property
    def unexplained(self) -> float:
        return float(self.residuals @ self.residuals) + EXACT

    @property
    def freedom(self) -> int:
        return max(len(self.target) - len(self.basis), 1)

    def strengths(self) -> Floats:
        """The share of the variance that each column alone explains."""
        shares: Floats = (self.duals @ (self.basis @ self.target)) ** 2 / _squares(self.duals)
        return shares

    def own_directions(self, columns: int | slice = slice(None)) -> Floats:
        """What dropping a column would take away, as a unit vector."""
        duals = self.duals[columns]
        directions: Floats = (duals / np.linalg.norm(duals, axis=-1, keepdims=True)) @ self.basis
        return directions

    def losses(self) -> Floats:
        """The evidence for keeping each column."""
        directions = self.own_directions()
        noise = self.unexplained / self.freedom
        local = directions**2 @ _row_noise(self.residuals, self.leverages, noise)
        return _evidence(directions @ self.target, np.maximum(local, noise), self.freedom)

    def gains(self, candidates: Floats, without: Floats | None = None) -> Gains:
        """For adding each row of `candidates`.

        `without` is the own direction of a column that the candidate would replace.
        """
        residuals, leverages = self.residuals, self.leverages
        inside = candidates @ self.basis.T
        new = candidates - inside @ self.basis
        if without is not None:
            new += np.outer(candidates @ without, without)
            residuals = residuals + (without @ self.target) * without
            leverages = leverages - without**2
        outside = _squares(new)
        whole = _squares(candidates)
        centred = whole - inside[:, 0] ** 2  # A change of units shifts a log.
        enough = outside > np.maximum(INDEPENDENT * whole, _DISTINCT * self.unexplained * centred)
        new /= np.sqrt(np.where(enough, outside, np.inf))[:, None]
        effects = new @ residuals
        after = residuals - effects[:, None] * new
        freedom = max(self.freedom - (without is None), 1)
        noise = (_squares(after) + EXACT) / freedom
        new *= new
        local = np.vecdot(new, _row_noise(after, leverages + new, noise[:, None]))
        noises = np.stack([np.maximum(local, noise), noise])
        evidence, even = np.where(enough, _evidence(effects, noises, freedom), -np.inf)
        return Gains(evidence, even, 1 / np.maximum(_squares(new), 1e-300))

    def add(self, column: Floats) -> tuple["Projection", Floats]:
        """The projection with one more column, and the direction that it gained."""
        inside = self.basis @ column
        new = column - inside @ self.basis
        new -= (self.basis @ new) @ self.basis  # Once more, for what rounding left.
        length = np.linalg.norm(new)
        new /= length
        duals = np.zeros((len(inside), len(inside) + 1))
        duals[:-1, :-1] = self.duals
        duals[:, -1] = np.append(-self.duals @ inside, 1.0) / length
        residuals = self.residuals - (new @ self.residuals) * new
        basis, leverages = np.vstack([self.basis, new]), self.leverages + new**2
        return Projection(self.target, self.length, basis, duals, residuals, leverages), new

    def drop(self, column: int) -> tuple["Projection", Floats]:
        """The projection without one column, and the direction that it lost."""
        # A reflection turns that direction into the last row of the basis.
        mirror = self.duals[column] / np.linalg.norm(self.duals[column])
        mirror[-1] += np.copysign(1.0, mirror[-1])
        mirror *= np.sqrt(2) / np.linalg.norm(mirror)
        basis = self.basis - np.outer(mirror, mirror @ self.basis)
        duals = np.delete(self.duals - np.outer(self.duals @ mirror, mirror), column, axis=0)
        lost = basis[-1]
        residuals = self.residuals + (lost @ self.target) * lost
        leverages = self.leverages - lost**2
        basis, duals = basis[:-1], duals[:, :-1]
        return Projection(self.target, self.length, basis, duals, residuals, leverages), lost


def _squares(rows: Floats) -> Floats:
    squares: Floats = np.vecdot(rows, rows)
    return squares


def _row_noise(residuals: Floats, leverages: Floats, noise: Any) -> Floats:
    """Squared leave-one-out residuals; a row that only fits itself counts as infinitely noisy."""
    squares: Floats = (residuals**2 + noise * leverages**2) / np.maximum(1 - leverages, 1e-9) ** 2
    return squares


def _evidence(effects: Floats, noise: Floats, freedom: int) -> Floats:
    return freedom * np.log1p(effects**2 / (noise * freedom))
