"""What a user would write for one least-squares fit: one_ols.py pandas|polars FILE."""

import json
import sys

library, path = sys.argv[1:]
if library == "pandas":
    import pandas as pd
    from sklearn.linear_model import LinearRegression

    table = pd.read_csv(path) if path.endswith(".csv") else pd.read_parquet(path)
    target = table.pop("y")
    coefficients = LinearRegression().fit(table, target).coef_.tolist()
else:
    import polars as pl
    import polars_ds

    table = pl.read_csv(path) if path.endswith(".csv") else pl.read_parquet(path)
    fit = polars_ds.lin_reg(*table.columns[:-1], target="y", add_bias=True)
    coefficients = table.select(fit).item().to_list()[:-1]
print(json.dumps(coefficients))
