"""Metrics, folds, intervals and checks, on arrays."""
