"""Exact k-nearest-neighbour search and prediction, on arrays."""
