"""How many rows the model `kernel` takes at once, so that its cost grows no faster than they do."""

from fitline.budgets.samples import RowBudget

COMPARED = RowBudget(600_000, 10_000, 30_000)
"""What it learns from beside other models, at about 15 µs a row."""
SCORED_ROWS = 200_000
"""Predicting takes a few µs a row, and an RMSE on these is known to a few parts in a thousand."""

LEARNING = RowBudget(1_000_000, 2_000, 12_000)
"""The rows from which batches are drawn. All the steps together visit about so many."""
BATCH_ROWS = 400
"""A step then takes about 2 ms. Twice the rows in half the steps learned no better."""
SCREENED_NUMBERS = 40, 24
"""Of more numbers than both, those kept for straight effects, and for bends and products. Each
adds a row and a column to the mixing."""
AXES_ROWS = 400
"""Enough to find the leading principal axes."""

CELL_ROWS, LEAF_ROWS = 900, 1300
"""A leaf costs the cube of its rows. Leaves of 1,800 lowered the error by under 1%."""
STRETCHED_AT_ONCE = 1024
"""Each number is held once for every segment, and should still stay in the cache."""
PREDICTED_AT_ONCE = 128
"""Their similarities to a leaf stay in the processor's cache."""


def steps(rows: int) -> int:
    """Few rows support only a short walk from the start; many need more batches to be seen."""
    return min(max(rows // 25, 24), 48)
