"""How much the model `smooth` may take on. Its cost grows with the square of its parts."""

from fitline.budgets.samples import RowBudget

SEARCH_SAMPLE = RowBudget(2_000_000, 4_000, 20_000)
"""Shows which parts to have. They are then fitted on every row."""
EARLY_TURN_ROWS, EARLY_TURN_ROWS_FOR_A_LEVEL = 100_000, 50
"""The more of these suffices while large categories take turns. The last turn has every row."""
ROWS_AT_ONCE = 2**14
"""A row takes some 40 bytes for each part, and a part's rows should stay in the cache."""
CURVES_AT_ONCE = 20
"""With more numbers, only those whose residuals bend get a curve, and this many in a round."""
PAIRED_COVARIATES, SCREENED_COVARIATES = 30, 120
"""The largest parts are tried in every kind of pair, and the next ones in plain products."""
JOINT_LEVELS = 1_300
"""Solved for together with the curves, in a matrix of 14 MB. Larger categories take turns."""
CORE, LARGEST_CORE = 240, 1_200
"""Columns inverted in each step, besides the lines and with them. 240 take about a millisecond."""
DEFAULT_NUMBERS = 400
"""With more, the model would be the slowest of the default comparison."""
