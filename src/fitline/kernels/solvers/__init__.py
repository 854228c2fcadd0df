"""The inner loops of least squares, the lasso and Huber regression."""
