"""The model `smooth`: a sum of curves, effects of levels, and surfaces for pairs."""
