"""Columns that determine each other or the target. That would fool the user of any model."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets import samples
from fitline.evaluation.smoothing import coefficients_of
from fitline.linear.ols.solution import Solution, dependencies, solve
from fitline.linear.summary.maps import LinearMap
from fitline.linear.summary.moments import Summary
from fitline.tables.design.design import Block
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet
from fitline.wording import listed

_SPARE_ROWS = 8
_NEARLY_EXACT = 1e-5
"""The share of the target's variance that is left, as by rounding."""
_NEARLY_A_COPY = 1e-3
_MOST_CULPRITS = 4
_FEWEST_ORDERED = 20
_FEWEST_STEPS = 5
_PRODUCT_COLUMNS = 60
_MOST_RELATIONS = 3


@dataclass(frozen=True)
class Relations:
    """Least squares on the levels and then the first powers, so that a number is what repeats."""

    blocks: list[Block]
    """The block of each of its columns."""
    columns: Ints
    summary: Summary
    solution: Solution

    def sources(self, which: Ints) -> list[str]:
        """In the table's order."""
        ordered = sorted((self.blocks[place] for place in which), key=lambda block: block.start)
        return list(dict.fromkeys(block.source for block in ordered))


def relations(training: TrainingSet) -> Relations | None:
    """`None` when there are so few rows that any column is a mix of the others."""
    varies, owners = training.summary.x_sd > 0, dict[int, Block]()
    for block in sorted(training.design.blocks, key=lambda block: block.kind != "levels"):
        if block.coded and training.design.has_many_levels:
            continue
        if block.kind == "levels":
            own = [column for column in range(block.start, block.stop) if varies[column]][1:]
        else:
            own = [c for c in (block.start, block.indicator) if c is not None and varies[c]]
        owners |= dict.fromkeys(own, block)
    if not 0 < len(owners) <= min(training.count - 2, samples.FACTORED_COLUMNS):
        return None
    columns = np.array(list(owners))
    summary = training.summary.mapped(LinearMap.select(len(varies), columns))
    return Relations(list(owners.values()), columns, summary, solve(summary, shortest=False))


def dependence_notices(training: TrainingSet, target: str) -> Iterator[str]:
    found = relations(training)
    # With one predictor, a near-perfect fit is what was hoped for, as in a calibration.
    if (
        len(training.design.sources) > 1
        and training.summary.yy[0]
        and training.count >= _SPARE_ROWS
    ):
        yield from _giveaway(training, found, target)
    if found and training.count >= found.solution.rank + 4 and (repeats := _repeats(found)):
        told = [f"{name} follows exactly from {listed(others)}" for name, others in repeats.items()]
        if len(told) > _MOST_RELATIONS:
            told[_MOST_RELATIONS - 1 :] = [
                f"likewise {listed(list(repeats)[_MOST_RELATIONS - 1 :])}"
            ]
        yield (
            f"Redundant columns: {'; '.join(told)}. Predictions are unharmed, but the separate "
            "effects cannot be told apart; --exclude drops a column."
        )


def _repeats(found: Relations) -> dict[str, list[str]]:
    """For each column of the table that adds nothing, those that determine it."""
    solution = found.solution
    if solution.factor is None or not solution.redundant.any():
        return {}
    redundant = np.flatnonzero(solution.redundant)
    useful = set(found.sources(np.flatnonzero(~solution.redundant)))
    # Columns that are missing in the same rows have equal indicators, which is no repetition.
    values = np.array([b.indicator != c for b, c in zip(found.blocks, found.columns, strict=True)])
    numbers = {
        found.blocks[p].source for p in redundant if values[p] and _is_plain(found.blocks[p])
    }
    directions, repeats = dependencies(found.summary, solution.factor)[:, 1:], {}
    for name in found.sources(redundant):
        own = [
            row for row, p in enumerate(redundant) if found.blocks[p].source == name and values[p]
        ]
        involved = found.sources(np.flatnonzero(directions[own].any(axis=0)))
        if (name in numbers or name not in useful) and len(involved) > 1:
            repeats[name] = [other for other in involved if other != name]
    return repeats


def _is_plain(block: Block) -> bool:
    return block.kind != "levels" and not block.part


class Giveaway(str):
    """The notice that some columns give the target away, which a report must not bury."""


def _giveaway(training: TrainingSet, found: Relations | None, target: str) -> Iterator[str]:
    dataset = training.dataset
    rows = dataset.thinned(dataset.sample, samples.GIVEAWAY_ROWS)
    rows = rows.take(np.argsort(rows.y, kind="stable"))
    blocks = [block for block in training.design.blocks if not block.part]
    names = _copies(training) or [b.source for b in blocks if _follows_order(b, rows)]
    how = (
        f"{'it looks' if len(names) == 1 else 'they look'} like {target} rescaled or put in ranges"
    )
    if not names:
        names, how = _summands(found), f"{target} is a weighted sum of them, almost exactly"
    if not names:
        names, how = _factors(training, rows), f"{target} is their product or ratio, almost exactly"
    if names:
        verb, pronoun = ("gives", "it") if len(names) == 1 else ("give", "them")
        yield Giveaway(
            f"{listed(names)} {verb} the target away: {how}. Unless you will know {pronoun} before "
            f"{target}, the scores are too good to be true; leave {pronoun} out with --exclude."
        )


def _copies(training: TrainingSet) -> list[str]:
    """Columns that are the target in other units, give or take a little noise."""
    summary, blocks = training.summary, [b for b in training.design.numbers if not b.part]
    if summary.rows:
        x, y, weights = summary.rows
        centred = (y[:, 0] - summary.y_mean[0]) * (1 if weights is None else weights)
        products = centred @ (x - summary.x_mean)
    else:
        products = summary.xy[:, 0]
    lengths = np.sqrt(summary.x_squares) * np.sqrt(summary.yy[0])
    close = np.abs(products) > np.sqrt(1 - _NEARLY_A_COPY) * lengths
    return [block.source for block in blocks if close[block.start] and lengths[block.start]]


def _follows_order(block: Block, rows: Rows) -> bool:
    """Whether a column only rises or only falls with the target, or names ranges of it."""
    values = block.observed(rows.x)
    known = ~np.isnan(values)
    values, rises = values[known], np.diff(rows.y[known])
    steps = np.diff(values)
    changes = np.flatnonzero(steps)
    if len(values) < _FEWEST_ORDERED or not len(changes) or np.mean(rises[changes] > 0) < 0.99:
        return False
    if block.kind == "levels":
        # Levels that hardly recur among these rows are in runs whatever the target does.
        ordered = len(changes) == len(np.unique(values)) - 1 < len(values) / 2
    else:
        ordered = not 0.01 < float(np.mean(steps[changes] > 0)) < 0.99
    runs = np.diff([-1, *changes, len(steps)])
    if not ordered or len(values) - runs.max() < _FEWEST_ORDERED / 2:
        return False
    # A switch that only holds the target at one value, such as 0 when closed, says no more of it.
    firsts, lasts = np.append(0, changes + 1), np.append(changes, len(steps))
    if len(runs) < _FEWEST_STEPS and (rows.y[known][firsts] == rows.y[known][lasts]).any():
        return bool((rises[steps == 0] == 0).all())
    # A category with a strong effect leaves a gap between its levels; ranges of the target do not.
    gaps = rises[(steps == 0) & (rises > 0)]
    return not len(gaps) or bool(np.median(rises[changes]) <= np.quantile(gaps, 0.95))


def _summands(found: Relations | None) -> list[str]:
    if not found or not found.solution.factor:
        return []
    summary, solution = found.summary, found.solution
    spare = summary.count - solution.rank - 1
    left = found.solution.factor.residual_squares[-1] / max(spare, 1)
    variance = summary.yy[0] / summary.count
    if spare < _SPARE_ROWS or left > _NEARLY_EXACT * variance:
        return []
    sizes = np.abs(solution.coefficients[0]) * summary.x_sd
    names = found.sources(np.flatnonzero(sizes > 1e-3 * np.sqrt(variance) + 2 * np.sqrt(left)))
    return names if len(names) > 1 else []


def _factors(training: TrainingSet, rows: Rows) -> list[str]:
    """Columns whose logarithms add up to the target's, as a price per unit and a quantity do."""
    blocks = [b for b in training.design.numbers if not b.part and b.low > 0]
    blocks = [block for block in blocks if block.indicator is None]
    if rows.y[0] <= 0 or not 1 < len(blocks) <= min(_PRODUCT_COLUMNS, len(rows) - 2 * _SPARE_ROWS):
        return []
    logs: Floats = np.log(np.column_stack([rows.x[:, [block.start for block in blocks]], rows.y]))
    logs -= logs.mean(axis=0)
    powers = np.round(coefficients_of(logs[:, :-1], logs[:, -1]))
    left = logs[:, -1] - logs[:, :-1] @ powers
    exact = left @ left < 10 * _NEARLY_EXACT * (logs[:, -1] @ logs[:, -1])
    names = [block.source for block, power in zip(blocks, powers, strict=True) if power]
    return names if exact and 1 < len(names) <= _MOST_CULPRITS else []
