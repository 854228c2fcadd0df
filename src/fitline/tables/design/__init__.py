"""The map from a table's columns to the numbers that models see."""
