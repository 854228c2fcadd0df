"""Reads files, decides what each column is, and maps rows to a matrix."""
