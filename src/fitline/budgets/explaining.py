"""What explaining a prediction may cost."""

PREDICTIONS_PER_ROW = 128
"""For a model with no equation. It gives exact Shapley values for up to seven columns."""
MOST_NEAREST_ROWS = 100
"""Named for each row. More would not be read."""
