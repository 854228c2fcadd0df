"""Ordinary least squares and its inference."""
