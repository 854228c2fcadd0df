"""A made-up panel of firms, for the tests of standard errors and formulas."""

import numpy as np
import pandas as pd


def panel(seed=0, firms=40, years=12):
    """Unbalanced, shuffled, weighted, and with errors that a firm's rows share."""
    rng = np.random.default_rng(seed)
    firm, year = np.divmod(np.arange(firms * years), years)
    own, shocks = rng.normal(size=(2, firms)), rng.normal(size=years)
    x = own[0, firm] + shocks[year] / 2 + rng.normal(size=len(firm))
    z = rng.uniform(1, 5, len(firm))
    kind = rng.choice(["a", "b", "c"], len(firm))
    noise = own[1, firm] + shocks[year] + rng.normal(size=len(firm)) * z / 2
    y = 20 + 2 * x - z + (kind == "b") + noise
    table = pd.DataFrame({"firm": [f"f{f}" for f in firm], "year": 2000 + year, "x": x, "z": z})
    table = table.assign(number=firm, kind=kind, w=rng.uniform(0.5, 3, len(firm)), y=y)
    return table.sample(frac=0.8, random_state=seed).reset_index(drop=True)


def robust_columns(terms):
    names = ("std_error", "p", "lower", "upper")
    return np.array([terms.estimate, *(getattr(terms, f"robust_{name}") for name in names)])


def fixest_columns(fit):
    return fit.tidy()[["Estimate", "Std. Error", "Pr(>|t|)", "2.5%", "97.5%"]].to_numpy().T
