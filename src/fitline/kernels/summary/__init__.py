"""Sums of products of columns, in one pass over the rows."""
