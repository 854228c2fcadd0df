"""What held-out errors cannot say of a row: its levels may be new, its values out of range."""

from collections.abc import Callable, Collection

import numpy as np
import polars as pl

from fitline.arrays import Bools, Floats
from fitline.evaluation.chance import t_quantile
from fitline.tables.design.design import UNSEEN, Block, Design
from fitline.tables.design.powers import raise_to_powers

_MOST_LEVELS = 40
_INNER_SHARES = 0.1, 0.4
"""The stretch whose slope is taken to go on, in shares of the range from its end. At the very end
a model of neighbours is flat, whatever the truth."""


def outside(design: Design, x: Floats, by: float, but: Collection[str] = ()) -> Bools:
    """The rows with a number outside its training range, `but` for those of some columns."""
    found = np.zeros(len(x), bool)
    for block in (block for block in design.numbers if block.source not in but):
        found |= block.is_outside(x[:, block.start], by)
    return found


def unseen_margin(
    design: Design,
    frame: pl.DataFrame,
    predict: Callable[[Floats], Floats],
    level: float,
    but: str | None = None,
) -> Floats:
    """A new level differs from the average one as the known levels differ from each other.

    The column `but` kept its levels in separate folds, so held-out errors include that already.
    """
    squares = np.zeros(len(frame))
    for block in (b for b in design.categories if not b.part and len(b.levels) > 1):
        new = block.places(frame[block.source]) == UNSEEN
        if new.any() and block.source != but:
            rows, count = frame.filter(new), min(len(block.levels), _MOST_LEVELS)
            labels = (block.levels[place * len(block.levels) // count] for place in range(count))
            others = (rows.with_columns(pl.lit(label).alias(block.source)) for label in labels)
            gaps = np.array([predict(design.encode(each)) for each in others])
            gaps -= predict(design.encode(rows))
            variance = (gaps**2).sum(axis=0) / (count - 1) * (1 + 1 / len(block.levels))
            squares[new] += t_quantile(count - 1, level) ** 2 * variance
    return np.sqrt(squares)


def held_and_onward(
    design: Design, x: Floats, predict: Callable[[Floats], Floats], but: Collection[str]
) -> Floats:
    """For any model: its prediction at the edge of the range, and with the slope there going on."""
    blocks = [block for block in design.numbers if block.source not in but]
    edge = x[np.arange(len(x))]
    for block in blocks:
        _set(edge, block, np.clip(x[:, block.start], block.low, block.high))
    held = predict(edge)
    onward = held.copy()
    for block in blocks:
        past = x[:, block.start] - edge[:, block.start]
        if (rows := np.flatnonzero(past)).size and block.high > block.low:
            course, step = [], np.sign(past[rows]) * (block.high - block.low)
            for share in _INNER_SHARES:
                inner = edge[rows]
                _set(inner, block, inner[:, block.start] - share * step)
                course.append(predict(inner))
            reach = (past[rows] / step + _INNER_SHARES[0]) / np.ptp(_INNER_SHARES)
            onward[rows] += course[0] - held[rows] + (course[0] - course[1]) * reach
    return np.array([held, onward])


def _set(x: Floats, block: Block, values: Floats) -> None:
    powers = np.repeat(values[:, None], len(block.names), axis=1)
    raise_to_powers(values, powers)
    x[:, block.span] = powers
