"""Kernel ridge regression: ridge on similarity to the training rows. See docs/kernel.md."""
