"""A fit's options, and the table with its split."""
