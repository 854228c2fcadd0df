"""Where an online learner keeps its numbers while it runs. No file depends on these places.

A learner is `state`, its settings and running totals, and `table`, a few numbers for each column.
It predicts `INTERCEPT + Σ WEIGHT (x - CENTRE)` and moves each weight by its `GAIN` times the
textbook step. With a gain of 1/variance that is descent on standardised columns, while the weights
stay in the data's units and so survive a change of the statistics.

The average of the past weights is `WEIGHT - LAG / AVERAGED`. In that form a sparse row changes
only the entries of its own columns.
"""

SQUARED, SQUARED_INSENSITIVE, HUBER, INSENSITIVE = range(4)  # Only the first two can diverge.
AUTOMATIC, SCHEDULED, PASSIVE_1, PASSIVE_2 = range(4)

(
    # Settings. A scheduled rate is RATE / (STEPS + DELAY)^POWER.
    LOSS, EPSILON, RULE, RATE, DELAY, POWER, L1, L2, HAS_INTERCEPT, AVERAGE_FROM,
    AVERAGE_IS_FREE,  # The learner decides how far back it reaches, and whether to use it.
    MEMORY,  # Rows over which the past fades by a factor of e.
    WINDOW,  # Most rows between two updates of the statistics.
    IS_SCALED,  # A scheduled rate applies to standardised columns.
    FROM_SCRATCH,  # No starting weights were given.
    # The model.
    STEPS, INTERCEPT, INTERCEPT_LAG, AVERAGED, USE_AVERAGE,
    L1_OWED,  # The L1 shrinkage due to each weight so far.
    L2_KEPT,  # The share of a weight that L2 has left since the table was last settled.
    # The automatic rate.
    SEEN, WINDOW_START, WINDOW_END,
    ADVANTAGE,  # By how much the average has lately predicted better than the last weights.
    PACE, ERROR_SIZE, SLOPE_SIZE,  # PACE is their ratio, which is 1 for the squared loss.
    # The sample of rows behind Newton's step: see `linear.descent.newton`.
    NEXT_SAMPLE, STRIDE, SAMPLED, SAMPLED_WEIGHT,
    LAST_REVIEW, NEXT_REVIEW,  # In steps, and in sampled rows.
    IS_COLLINEAR, KEEPS_AVERAGE,
    # For the caller.
    LOSS_SUM, WEIGHT_SUM, TARGET_SQUARES, LONGEST_ROW,
    REBOUND,  # Squared errors left by steps that overshot so far as to make them larger.
    STATE_SIZE,
) = range(43)  # fmt: skip

(
    WEIGHT, LAG, CENTRE, GAIN,
    REACH,  # A little more than the largest distance from the centre so far; -1 before any.
    SUM, SQUARES,  # Of the distances from the centre, in this window.
    VARIANCE,
    IS_CENTRED,  # Then every row must hold the column, even as a zero.
    L1_PAID, L2_SETTLED,
    PLACE,  # The column's place in the sample's moments, or 0 if it has none.
    TABLE_SIZE,
) = range(13)  # fmt: skip

DEVIATIONS, MEANS, PRODUCTS = range(3)
"""The rows of the sample's `moments`: room for one row, the means, and from there on the lower
triangle of the centred cross-products. The target has place 0."""

LARGEST = 1e140
"""Beyond this, sums of squares overflow."""
