"""Counts, means and centred cross-products, which merge and serve every linear model."""
