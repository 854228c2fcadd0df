"""The inner loops of the terms, smooth, kernel and forecast models."""
