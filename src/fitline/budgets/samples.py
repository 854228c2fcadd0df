"""How many rows each part of the work on a table may look at."""

from typing import NamedTuple


class RowBudget(NamedTuple):
    """As many rows as make `values` numbers, but from `fewest` to `most`."""

    values: int
    fewest: int
    most: int

    def rows(self, columns: int) -> int:
        return min(max(self.values // max(columns, 1), self.fewest), self.most)


# Fitting.
SAMPLE = RowBudget(12_000_000, 2_000, 20_000)
"""Kept in memory for checks and plots, which gain nothing from more. 12M values are 96 MB."""
LEARNING_SAMPLE = RowBudget(12_000_000, 2_000, 200_000)
"""The same, when a model learns from the sample."""
COMPARED_SAMPLE = RowBudget(2_000_000, 40_000, 100_000)
"""Of a table too large for that, when several models each make copies. They learn from no more."""
PIECE_VALUES = 4_000_000
"""Encoded at once by a thread, so that many levels do not make a batch large."""
KEPT_PIECE_VALUES = 1_000_000
"""The same for rows that are encoded only once, and so cost little to cut finer."""
KEPT_VALUES = 12_000_000
"""A formula takes several passes, so up to 96 MB of its encoded rows stay in memory."""
KEPT_WIDTH_FOR_A_COLUMN = 8
"""Encoded rows may wait on disk, unless dummies make them this many times as wide as the table."""
ROWS_FOR_A_LEVEL = 10
"""In a batch, if it can hold them. The totals of five folds then cost less than the rows do."""
NEIGHBOR_SAMPLE = RowBudget(2_000_000, 10_000, 50_000)
"""What kNN learns from in a comparison. More would make it the slowest model by far."""
NEIGHBOR_SCORING_NANOSECONDS, FEWEST_SCORED_ROWS = 5e9, 10_000
"""What scoring kNN may cost. With 10,000 rows an RMSE is known to about 1%."""
INDEXED_VALUES = 500_000
"""Up to here every fold keeps its kNN index, which holds about four copies of its rows."""
SEARCH_SAMPLE = RowBudget(2_000_000, 1_500, 2_500)
"""What the search for terms sees. A term too weak to show in it is not worth its line."""
PAIRING_WORK = 5e8
"""Multiplications, some tens of milliseconds, spent on screening pairs of columns for terms."""
BLENDING_ROWS = 1_000
"""Of each held-out set, to weigh a blend's members. Its error is flat near the best weights."""
EXTREME_ROWS, EXTREME_COLUMNS = 20_000, 200
"""Looked through for the extreme rows, which show how far a formula must reach."""
DESCRIBED_ROWS = 2_000
"""Enough to give a formula's effects to the three digits that sentences show."""
DEFAULT_GLM_COLUMNS = 400
"""Each of a generalised linear model's steps costs their square, so with more it must be named."""

# Splitting.
BALANCED_ROWS, BALANCED_GROUPS = 100_000, 20_000
"""Past these, folds that are drawn at random are within about 1% of even, with no list to keep."""
ONE_FOLD_ROWS = 500_000
"""From here a formula is scored on one fold, whose 100,000 rows give an RMSE to about 0.2%."""
SHUFFLED_HOLDOUT_ROWS = 10_000_000
"""Up to here a holdout is scikit-learn's own permutation, which takes 40 MB."""
TIME_SAMPLE = 200_000
"""Places the edges of periods to a few rows in a thousand."""
STRUCTURE = RowBudget(2_000_000, 5_000, 50_000)
"""Looked at for copies and subjects. A structure that they do not show is too rare to matter."""
FIRST_ROWS = 2_000
"""Looked at for the order of a series. They give a correlation to about 0.02."""
LATEST_ROWS = 100_000
"""Looked at for a timeline's step and series: ten times of 10,000 series."""
FORECAST = RowBudget(2_000_000, 10_000, 100_000)
"""A forecast learns from the latest so many rows, and from as many drawn from the whole."""

# Intervals and what-if.
CALIBRATION = RowBudget(4_000_000, 2_000, 20_000)
"""Held-out errors behind intervals. They are saved with the model, at 8 bytes each."""
RECENT_ERRORS = 5_000
"""The same for `learn`, whose latest errors are those of the model as it now stands."""
STORED_REFITS = RowBudget(200_000, 500, 200_000)
"""Rows that each saved refit may hold, so that a kNN file does not grow fivefold."""
WHATIF_SHOWN_ROWS, WHATIF_REFIT_ROWS = 2_000, 10_000
"""Drawn in the plot; and predicted by the refits, which only set an interval's width."""

# Tuning.
TUNING_SCORED_ROWS, TUNING_TRAINING_ROWS = 20_000, 5_000
"""Scored over all the splits. The training error is only drawn, so it needs fewer."""
QUICK_TUNING_ROWS = 10_000
"""For the report's curves, which must not take longer than the fit."""
OTHER_SPLITS_VALUES = 2_000_000
"""Spent on new shuffles, to see how far the best value moves."""
BIAS_VARIANCE = RowBudget(4_000_000, 2_000, 50_000)
"""Refitted some fifty times."""
REFIT_ROUNDS_VALUES, SLOW_CURVE_VALUES = 200_000, 100_000
"""Below these, refits are quick enough to repeat for a steadier answer."""
REFIT_SCORED_ROWS = 2_000
"""Scored by each refit, which gives a squared error to about 3%."""
REPORT_SLOW_TUNING_ROWS = 500
"""Up to here the report also tunes a named model whose refits are slow."""
REPORT_REFITS = RowBudget(1_000_000, 0, 3_000)
"""The largest table, by its columns squared, that the report can afford to refit many times."""

# Checks and effects.
PATTERNS = RowBudget(1_200_000, 300, 4_000)
"""A bend or a funnel that 4,000 residuals do not show is too small to act on."""
GIVEAWAY_ROWS = 400
"""A column that is the target in disguise is so in every row."""
OUTLIERS = RowBudget(4_000_000, 4_000, 4_000_000)
"""Outliers are rare, and looking costs little."""
LEVERAGE = RowBudget(300_000_000, 500, 20_000)
"""Each row costs the square of the columns."""
FACTORED_COLUMNS = 2_000
"""For a check, factoring more would take seconds."""
GROUPING = RowBudget(400_000, 200, 2_000)
"""Shows which columns move together. 2,000 rows give a correlation to about 0.01."""
IMPORTANCE = RowBudget(5_000_000, 200, 2_000)
"""Each row is predicted once for every group of predictors."""
EFFECT_CURVES = RowBudget(10_000, 50, 120)
"""Predicted at each level of a category. Half as many are at each point of a curve."""
DRAWN_SERIES_ROWS = 3_000
"""More points than a figure has pixels across."""

# Below these sizes, handing work to a thread costs more than the work.
FOLD_VALUES_FOR_THREADS = 3_000
REFIT_VALUES_FOR_THREADS = 30_000
