"""Linear regression on a short list of curves, steps and products, found by search."""
