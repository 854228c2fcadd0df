"""Categories that travel as codes: their matrix, its summary, and least squares that absorbs them.

Start with `absorption`, which shows how the parts are called.
"""
