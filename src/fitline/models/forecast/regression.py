"""The effects of the other columns and of the seasons, on a series whose level wanders.

Least squares would credit the wandering to any column that drifts too. So every column and the
target first lose their own exponentially smoothed level, which is generalised least squares for
a local level. Its gain, the harmonics of each season and a ridge penalty are chosen by AIC.
"""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets.memory import CENTRED_BLOCK_VALUES
from fitline.execution.threads import even_slices, serial_blas
from fitline.kernels.models.smoothing import earlier_levels
from fitline.models.forecast.history import SeriesRows

_GAINS = 1.0, 0.6, 0.3, 0.12, 0.04, 0.01
_MOST_HARMONICS = 12
_SHORT_SEASON = 30
"""Steps. A longer one is easily mistaken for wandering, and pays BIC's price for its harmonics."""
_ENTRY_PRICE = 6.0
"""Of having a season at all, in deviance: with it, chance brings one in about once in 30 times."""
_PENALTIES = 0.0, 1e-3, 1e-2, 1e-1, 1.0
_RIDGE = 1e-9
_ROUNDING = 1e-12
"""As a share of a column's size. A level of thousands of equal values is off by less."""


@dataclass(frozen=True)
class Cycle:
    """A smooth season: a sum of sines and cosines."""

    name: str
    period: float
    """In steps."""
    coefficients: Floats

    def at(self, steps: Floats) -> Floats:
        distinct, places = np.unique(steps, return_inverse=True)  # Many series share each step.
        waves = _harmonics(distinct, self.period, len(self.coefficients) // 2)
        return np.asarray(waves @ self.coefficients)[places]


@dataclass(frozen=True)
class Regression:
    slopes: Floats
    cycles: tuple[Cycle, ...]
    gain: float
    variance: float
    """Of a row's error, one step ahead."""
    deviance: float
    """With the price of the parameters, and up to a constant."""


def regress(history: SeriesRows, x: Floats, targets: Floats) -> list[Regression]:
    """One for each column of `targets`."""
    steps, fixed, seasons = history.row_steps.astype(float), np.arange(x.shape[1] + 1), {}
    width = len(fixed)
    for name, period in history.index.reader.cycles().items():
        if history.span > 1.05 * period + 2:
            first, width = width, width + 2 * min(int(period / 2 + 0.01), _MOST_HARMONICS)
            seasons[name] = period, np.arange(first, width)
    columns = np.empty((len(x), width + targets.shape[1]))
    for run in _runs(*columns.shape):
        waves = (_harmonics(steps[run], period, len(own) // 2) for period, own in seasons.values())
        columns[run] = np.column_stack([x[run], steps[run], *waves, targets[run]])
    columns -= columns.mean(axis=0)
    means, levels = history.means(columns), np.empty((len(history.firsts), columns.shape[1]))
    # A series' first entry has no level before it.
    weights = history.rows.each_weight * ~np.isin(history.entries, history.starts)
    count, found = max(int(np.count_nonzero(weights)), 1), list[list[Regression]]()
    rounding = _ROUNDING**2 * np.einsum("i,ij,ij->j", weights, columns, columns)
    for gain in _GAINS:
        earlier_levels(means, history.starts, gain, levels)
        products = _products_of_changes(columns, levels, history.entries, np.sqrt(weights))
        # A column that is constant within each series is all level, and has no effect to show.
        changes = products.diagonal() > rounding
        products *= np.outer(changes, changes)
        each = range(len(products) - targets.shape[1], len(products))
        found.append([_RidgeTrials(products, t, count).best(fixed, seasons, gain) for t in each])
    return [min(tried, key=lambda fit: fit.deviance) for tried in zip(*found, strict=True)]


def _products_of_changes(columns: Floats, levels: Floats, entries: Ints, roots: Floats) -> Floats:
    products = np.zeros((columns.shape[1],) * 2)
    with serial_blas():
        for run in _runs(*columns.shape):
            changes = (columns[run] - levels[entries[run]]) * roots[run, None]
            products += changes.T @ changes
    return products


def _runs(rows: int, columns: int) -> list[slice]:
    return even_slices(rows, 1 + rows * columns // CENTRED_BLOCK_VALUES)


def _harmonics(steps: Floats, period: float, count: int) -> Floats:
    turns = np.outer(np.mod(steps / period, 1), np.arange(1, count + 1))
    waves = np.exp(2j * np.pi * turns).view(np.float64)
    return np.asarray(waves.round(12))  # The sine at two steps a cycle must be exactly zero.


class _RidgeTrials:
    """Ridge regressions of one target, from the products of the filtered columns."""

    def __init__(self, products: Floats, target: int, count: int) -> None:
        sizes = np.sqrt(np.diagonal(products))
        self._sizes = np.where(sizes > 0, sizes, 1)
        self._products = products / np.outer(self._sizes, self._sizes)
        self._target, self._count = target, count

    def best(self, fixed: Ints, seasons: dict[str, tuple[float, Ints]], gain: float) -> Regression:
        """Each season in turn takes the harmonics that pay, with the others as they stand."""
        count, chosen = self._count, dict.fromkeys(seasons, 0)
        penalised = len(fixed) - 1

        def trial(harmonics: dict[str, int], penalty: float) -> tuple[float, Ints, Floats, float]:
            own = [seasons[name][1][: 2 * number] for name, number in harmonics.items()]
            price = sum(
                _ENTRY_PRICE + 2 * number * (np.log(count) - 2) * (seasons[name][0] > _SHORT_SEASON)
                for name, number in harmonics.items()
                if number
            )
            columns = np.concatenate([fixed, *own])
            deviance, coefficients, variance = self._solve(columns, penalised, penalty)
            return deviance + price, columns, coefficients, variance

        penalty = _PENALTIES[2] if 10 * penalised > count else 0.0
        for name in [*seasons] * (2 if len(seasons) > 1 else 1):
            options = range(len(seasons[name][1]) // 2 + 1)
            chosen[name] = min(options, key=lambda n: trial({**chosen, name: n}, penalty)[0])
        tried = (trial(chosen, penalty) for penalty in _PENALTIES[: None if penalised else 1])
        deviance, columns, solved, variance = min(tried, key=lambda each: each[0])
        coefficients = np.zeros(len(self._sizes))
        coefficients[columns] = solved * self._sizes[self._target] / self._sizes[columns]
        cycles = tuple(
            Cycle(name, seasons[name][0], coefficients[seasons[name][1][: 2 * number]])
            for name, number in chosen.items()
            if number
        )
        return Regression(coefficients[:penalised], cycles, gain, variance, deviance)

    def _solve(self, columns: Ints, penalised: int, penalty: float) -> tuple[float, Floats, float]:
        """Corrected AIC, the standardised coefficients, and the variance of the errors."""
        gram, pull = self._products[np.ix_(columns, columns)], self._products[columns, self._target]
        ridge = _RIDGE + penalty * (np.arange(len(columns)) < penalised)
        inverse = np.linalg.inv(gram + np.diag(ridge))
        coefficients, count = inverse @ pull, self._count
        left = max(1 - coefficients @ (2 * pull - gram @ coefficients), 1e-14)
        freedom = len(columns) - float(np.diagonal(inverse) @ ridge)
        squares, spare = left * self._sizes[self._target] ** 2, max(count - freedom - 1, 1e-3)
        deviance = count * np.log(squares / count) + 2 * freedom * count / spare
        return float(deviance), coefficients, float(squares / max(spare, 1))
