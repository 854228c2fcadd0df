"""Rows as numbers, and the training sets that models learn from."""
