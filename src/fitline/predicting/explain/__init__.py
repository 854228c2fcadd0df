"""Why a row gets its prediction: a baseline, and each column's effect, which add up to it.

The baseline is the prediction for the average row, and an effect is a column's share of the way
from there. See docs/export.md.
"""
