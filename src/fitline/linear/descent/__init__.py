"""Least squares by gradient descent, in batches or row by row, and by brute force."""
