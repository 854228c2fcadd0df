"""Linear regression on curves and products, named by the user or found by search."""
