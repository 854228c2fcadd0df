"""Ridge regression whose penalties are learned from the cross-products alone.

Coefficient j has the prior variance `σ² d_j`, with `d_j = Σ_c θ_c p_cj` over the priors of its
component. Each step multiplies `θ_c` by the squared coefficients that it accounts for, over the
degrees of freedom that it uses. But for a small price on each prior, the fixed point is the
restricted maximum likelihood (MacKay 1992; Wood and Fasiolo 2017). What does not matter fades away.

With `s = √d`, the equations are `(I + s G s) u = s c`, and the coefficients are `s u`. Only a core
of the best determined columns is inverted. The others' degrees of freedom are taken from the
diagonal, and conjugate gradients solve for all of them, so a step costs little more with thousands.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets import smooth as budgets

_WEAK = 0.1
"""A column whose prior variance is below this share of its sampling variance is not in the core."""
_SURE = 1e11
"""The same ratio at most. Beyond it rounding would outweigh the prior."""
_PRICE = 0.7
"""Degrees of freedom that a prior must earn besides those it uses, or it fades. Without a price,
a third of the priors would stay on pure noise, which small tables cannot afford."""
_POOLING, _POOLED_LINES = 1.0, 10
"""Degrees of freedom by which a line's variance is drawn to that of all the lines. Past so many
lines they share them, as most columns of a wide table do nothing."""
_STRIDE, _LONGEST_STEP = 1.5, 100.0
"""Plain steps fall short, so each factor is raised to this power, within a limit."""
_PATIENCE, _FALLING = 3, 0.03
"""Up to so many times the steps are taken, while each lowers the noise by this share."""
_SMALL_BLOCK = 48
_STIFF = 1e8
"""Inverting by halves rounds by about the largest strength to the power 1.5, times 1e-16 and the
number of columns. Past this strength, that could outweigh the prior's 1."""


class Effort(NamedTuple):
    """Of conjugate gradients: at most `steps`, until one gains less than `gain × σ²`."""

    steps: int
    gain: float


ROUGHLY, EXACTLY = Effort(8, 1.0), Effort(300, 1e-3)


@dataclass(frozen=True)
class Equations:
    """Centred cross-products. Those of the columns are centred as they are used, to save a copy."""

    uncentred: Floats
    cross: Floats
    """With a column for each target."""
    squares: Floats
    means: Floats
    target_means: Floats
    count: float
    weight: float

    @classmethod
    def of(cls, products: Floats, first: int, count: float) -> "Equations":
        """From `CrossProducts.matrix`."""
        sums, weight = products[0], float(products[0, 0])
        means, own, targets = sums / weight, slice(first, None), slice(1, first)
        cross = products[own, targets] - np.outer(sums[own], means[targets])
        squares = products.diagonal()[targets] - sums[targets] * means[targets]
        return cls(products[own, own], cross, squares, means[own], means[targets], count, weight)

    def times(self, vector: Floats) -> Floats:
        return np.asarray(
            self.uncentred @ vector - self.weight * (self.means @ vector) * self.means
        )

    def block(self, columns: Ints) -> Floats:
        means = self.means[columns]
        return np.asarray(
            self.uncentred[columns[:, None], columns] - self.weight * means * means[:, None]
        )

    def diagonal(self) -> Floats:
        return self.uncentred.diagonal() - self.weight * self.means**2


@dataclass(frozen=True)
class Priors:
    """The shares `p_cj` that are not 0. The first priors are those of the lines, one each."""

    owners: Ints
    columns: Ints
    shares: Floats
    lines: int

    @classmethod
    def of(cls, lines: int, components: Sequence[Floats]) -> "Priors":
        owners, columns, owner, column = [np.arange(lines)], [np.arange(lines)], lines, lines
        for priors in components:
            own, within = np.divmod(np.arange(priors.size), priors.shape[1])
            owners.append(owner + own)
            columns.append(column + within)
            owner, column = owner + priors.shape[0], column + priors.shape[1]
        shares = np.concatenate([np.ones(lines), *(priors.ravel() for priors in components)])
        return cls(np.concatenate(owners), np.concatenate(columns), shares, lines)

    def variances(self, sizes: Floats) -> Floats:
        return np.bincount(self.columns, sizes[self.owners] * self.shares).astype(float)

    def totals(self, values: Floats) -> Floats:
        return np.bincount(self.owners, self.shares * values[self.columns]).astype(float)


class Posterior:
    """What the rows say about the coefficients, at given prior variances."""

    def __init__(self, equations: Equations, variances: Floats, lines: int) -> None:
        self.equations = equations
        information = np.maximum(equations.diagonal(), 1e-300)
        rounded = np.maximum(equations.uncentred.diagonal(), 1e-9)  # Centring keeps its rounding.
        self.variances = np.clip(variances, 1e-200, _SURE / rounded)
        self.strengths = self.variances * information
        self._scales = np.sqrt(self.variances)
        # Straight lines may be nearly collinear, which only the inverse can untangle.
        ranks = self.strengths * np.where(np.arange(len(variances)) < lines, _SURE, 1)
        most = min(budgets.CORE + lines, budgets.LARGEST_CORE)
        self.core = core = np.sort(np.argsort(-ranks)[: min(most, np.count_nonzero(ranks > _WEAK))])
        system = equations.block(core)
        system *= self._scales[core]
        system *= self._scales[core, None]
        system.flat[:: len(core) + 1] += 1
        self._root = _inverse_root(system)
        self.freedom = self.strengths / (1 + self.strengths)
        """The degrees of freedom that each column uses."""
        self.freedom[core] = np.maximum(1 - np.einsum("ij,ij->j", self._root, self._root), 0)

    def solve(self, target: int, start: Floats, effort: Effort) -> Floats:
        """The coefficients, by conjugate gradients that the core's inverse preconditions."""
        times, scales = self.equations.times, self._scales
        found = start / scales
        left = scales * (self.equations.cross[:, target] - times(start)) - found
        direction, before = np.zeros(len(scales)), 1.0
        for _ in range(effort.steps):
            guess = left / (1 + self.strengths)
            guess[self.core] = self._root @ left[self.core] @ self._root
            if not (length := float(guess @ left)) > 0:
                break
            direction, before = guess + length / before * direction, length
            moved = direction + scales * times(scales * direction)
            step = length / (direction @ moved)
            found += step * direction
            left -= step * moved
            if step * length < effort.gain * self.noise(target, scales * found):
                break
        return scales * found

    def noise(self, target: int, coefficients: Floats) -> float:
        """The estimate of `σ²`."""
        squares = self.equations.squares[target]
        left = max(
            squares - coefficients @ self.equations.cross[:, target], squares / _SURE, 1e-300
        )
        return float(left / max(self.equations.count - 1, 1))

    def spread(self, columns: Ints, mixes: Floats) -> Floats:
        """The variance over `σ²` of each line of `mixes @ coefficients[columns]`."""
        scaled, in_core = mixes * self._scales[columns], np.isin(columns, self.core, kind="table")
        whitened = (
            self._root[:, np.searchsorted(self.core, columns[in_core])] @ scaled[:, in_core].T
        )
        others = scaled[:, ~in_core] ** 2 @ (1 / (1 + self.strengths[columns[~in_core]]))
        return np.asarray(np.einsum("ij,ij->j", whitened, whitened) + others)


def _inverse_root(matrix: Floats) -> Floats:
    """The inverse of the Cholesky factor. By halves it is nearly all matrix products, at an eighth
    of the arithmetic of NumPy's inverse, and SciPy need not be imported."""
    if len(matrix) <= _SMALL_BLOCK or matrix.diagonal().max() > _STIFF:
        return np.asarray(np.linalg.inv(np.linalg.cholesky(matrix)), float)
    half, root = len(matrix) // 2, np.zeros_like(matrix)
    root[:half, :half] = first = _inverse_root(matrix[:half, :half])
    across = matrix[half:, :half] @ first.T
    root[half:, half:] = second = _inverse_root(matrix[half:, half:] - across @ across.T)
    root[half:, :half] = -second @ (across @ first)
    return root


def learn_sizes(
    equations: Equations, priors: Priors, target: int, sizes: Floats, start: Floats, steps: int
) -> tuple[Floats, Posterior, Floats]:
    """The sizes `θ` after some steps, with their posterior and nearly solved coefficients."""
    posterior = Posterior(equations, priors.variances(sizes), priors.lines)
    coefficients, noise = posterior.solve(target, start, ROUGHLY), np.inf
    for step in range(_PATIENCE * steps):
        earlier, noise = noise, posterior.noise(target, coefficients)
        if step >= steps and noise > (1 - _FALLING) * earlier:
            break
        pulls = coefficients / posterior.variances
        explained = sizes * priors.totals(pulls**2) / noise
        used = sizes * priors.totals(posterior.freedom / posterior.variances)
        factors = _factors(sizes, explained, used, priors.lines)
        sizes = np.maximum(sizes * factors, 1 / (_SURE * equations.count))
        before, posterior = posterior, Posterior(equations, priors.variances(sizes), priors.lines)
        # Exact for a column that is at right angles to the others.
        start = pulls * posterior.variances * (1 + before.strengths) / (1 + posterior.strengths)
        coefficients = posterior.solve(target, start, ROUGHLY)
    return sizes, posterior, coefficients


def _factors(sizes: Floats, explained: Floats, used: Floats, lines: int) -> Floats:
    def priced(freedom: Floats) -> Floats:
        return freedom + _PRICE * np.minimum(freedom, 1) + 1e-300

    factors, own = explained / priced(used), slice(lines)
    pooling = _POOLING * min(1, _POOLED_LINES / max(lines, 1))
    common = sizes[own] @ explained[own] / priced(used[own].sum(keepdims=True))
    factors[own] = (explained[own] + pooling * common / sizes[own]) / (priced(used[own]) + pooling)
    return np.asarray(factors.clip(1 / _LONGEST_STEP, _LONGEST_STEP) ** _STRIDE)
