"""How much a formula and its standard errors may hold."""

KEY_TOTAL_VALUES = 2**21
"""The scores of clusters or periods that are held, 16 MB. Summing them takes a few times that."""
FORMULA_CHARACTERS = 100_000
"""Room to name every one of `FORMULA_COLUMNS`."""
FORMULA_COLUMNS = 5000
"""Their products are a square matrix for each fold, of 200 MB at this size."""
FORMULA_BLOCK_VALUES = 2**23
"""A formula's columns are made for this many values at a time, however many levels it has."""
