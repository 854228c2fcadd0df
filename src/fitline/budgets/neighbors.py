"""How many rows the tuning of kNN looks at, so that its time does not grow with the table."""

FEWEST_TUNING_ROWS = 300
"""Held-out rows for any one choice, whatever the budgets below say."""
SCALE_LEARNING_ROWS = 1500
"""The most held-out rows from which the columns' scales are learned."""
SCALE_LEARNING_VALUES = 300_000
"""Those rows times the columns: each value is kept for every listed neighbour."""
SCALE_LEARNING_POOL_ROWS = 20_000
"""The training rows among which their neighbours are found, again in every round."""
SCALE_CHECKING_ROWS = 1000
"""Held-out rows that judge the learned scales, which need only beat equal ones clearly."""
K_CHOOSING_ROWS = 3000
"""Held-out rows that choose k. The error is flat near its best, so more would gain little."""
COMPARED_EFFORT = 1 / 3
"""The share of those held-out rows that it takes beside other models, where it seldom wins."""
COMMON_LEVEL_SHARE = 1 / 25
"""Of the rows. Past it, listing a level's rows costs more than a column for it does."""
