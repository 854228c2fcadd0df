"""How much a formula and its standard errors may hold."""

KEY_TOTAL_VALUES = 2**24
"""The scores of clusters or periods that one pass sums. Those of further ones take another pass."""
