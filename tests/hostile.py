"""A table whose names would be markup, mathematics or too long, if anything took them so."""

import numpy as np
import polars as pl

NAMES = ["<script>", "$a^$", "[/b]", "_x", "売上高", '"><img src=x>']
LONG = "Net $revenue^$ of the whole company in the last fiscal year, " + "W" * 5 + "x" * 60


def hostile_table():
    random = np.random.default_rng(0)
    columns, kinds = random.normal(size=(len(NAMES), 120)), random.integers(len(NAMES), size=120)
    target = np.arange(12, 6, -1) @ columns + kinds + random.normal(size=120)
    numbers = dict(zip(NAMES, columns, strict=True))
    return pl.DataFrame({**numbers, "kind": np.array(NAMES)[kinds], LONG: target})
