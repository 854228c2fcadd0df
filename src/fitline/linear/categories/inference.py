"""Standard errors of the slopes beside absorbed categories."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from fitline.arrays import Ints, weights_or_ones
from fitline.execution.source import Source
from fitline.linear.categories.absorption import Absorbed
from fitline.linear.covariance.choice import ErrorChoice
from fitline.linear.ols.inference import Inference, infer
from fitline.linear.ols.sandwich import FittedRows, with_errors


def infer_absorbed(fit: Absorbed, names: Sequence[str]) -> Inference:
    """Classical inference, given a name for each number. R² and F are those within the levels."""
    columns = fit.summary.layout.number_columns
    inference = infer(fit.within, fit.solution, names, columns=columns)
    return replace(inference, absorbed=fit.equations.rank - 1)


def partialled(fit: Absorbed, rows: FittedRows, *, with_leverage: bool = True) -> FittedRows:
    """Coded training rows, as that inference takes them."""
    numbers, y = fit.partial.apply(rows.x, rows.y)
    leverage = None
    if with_leverage:
        leverage = fit.equations.leverage(rows.x) - 1 / fit.within.weight
        leverage *= weights_or_ones(rows.weights, len(y))
    return rows._replace(x=replace(rows.x, numbers=numbers), y=y, absorbed_leverage=leverage)


def with_absorbed_errors(
    inference: Inference, fit: Absorbed, source: Source[FittedRows], choice: ErrorChoice
) -> Inference:
    """`with_errors`, from coded training rows.

    For clustered and Newey-West errors the effects are counted as fixest does: all but one level
    of each category, even if it repeats another, and none of one that lies within the clusters.
    HC3 is then left out, since its leverages would cost more than all the rest.
    """
    layout, present = fit.summary.layout, fit.summary.level_counts > 0
    spans = list(map(layout.levels_of, range(len(layout.categories))))
    if choice.kind == "cluster":
        ranges: Ints = source.reduce(partial(_key_ranges, layout.offsets), np.minimum)
        within = (ranges[0] == ~ranges[1]) | ~present
        spans = [span for span in spans if not within[:, span].all(axis=1).any()]
    counted = sum(int(present[span].sum()) - 1 for span in spans)
    with_hc3 = not choice.is_dependent
    rows = source.map(lambda _, batch: partialled(fit, batch, with_leverage=with_hc3))
    inference = with_errors(inference, rows, choice, inference.absorbed - counted)
    return inference if with_hc3 else replace(inference, sandwich=None)


def _key_ranges(offsets: Ints, rows: FittedRows) -> Ints:
    """By way of clustering and by level: the least key, and the least of the keys' complements."""
    assert rows.keys is not None
    used = slice(None) if rows.weights is None else rows.weights > 0
    keys = rows.keys[used].T
    ranges = np.full((2, len(keys), offsets[-1]), np.iinfo(np.int64).max)
    for levels in (rows.x.codes[used] + offsets[:-1]).T:
        for way, own in enumerate(keys):
            np.minimum.at(ranges[0, way], levels, own)
            np.minimum.at(ranges[1, way], levels, ~own)
    return ranges
