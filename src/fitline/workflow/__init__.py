"""A table in, a comparison or a saved model out."""
