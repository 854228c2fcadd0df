"""The model smooth against InterpretML's EBM, the other sum of curves and pairs.

Each side learns from four fifths of a table in `accuracy/`, and the check is on the other fifth.
Ours is timed through `fit`, which reads and profiles the table and holds out a twentieth of it.
"""

import json
import sys
from functools import partial

import numpy as np
import polars as pl

import fitline
from benchmarks.job import Contest, Job, Measured, process, reference_file

USUAL = ("airfoil", "quakes", "sacramento")
OTHERS = (
    "airquality", "births", "college", "computers", "deliveries", "diamonds", "fuel_economy",
    "hotel_rates", "kin40k", "meats", "medical_spend", "pol", "protein", "skillcraft", "wages_1988",
)  # fmt: skip
LIMIT_SECONDS = 120
"""An EBM takes many minutes on some small tables. If it is stopped, this is taken as its time."""
WORSE_BY = 1.2
"""Either may win on one table; a larger gap would make the time meaningless."""

_EBM = """
import json, os, signal, sys, time
import joblib, numpy as np, polars as pl
from interpret.glassbox import ExplainableBoostingRegressor

def stop(*_):
    print(json.dumps([None, int(sys.argv[2])]), flush=True)
    os._exit(0)

table = pl.read_parquet(sys.argv[1]).cast({pl.selectors.temporal(): pl.Int64}).to_pandas()
held_out = np.random.RandomState(7).permutation(len(table)) % 5 == 0
x, y = table.iloc[:, 1:], table.iloc[:, 0].to_numpy(float)
signal.signal(signal.SIGALRM, stop)
signal.alarm(int(sys.argv[2]))
start = time.perf_counter()
with joblib.parallel_config("threading"):  # So that stopping leaves no worker behind.
    model = ExplainableBoostingRegressor(outer_bags=2, n_jobs=-1).fit(x[~held_out], y[~held_out])
errors = y[held_out] - model.predict(x[held_out])
print(json.dumps([np.sqrt(np.mean(errors**2)), time.perf_counter() - start]))
"""


def against_ebm(name):
    path = reference_file(f"accuracy/{name}.parquet")
    table = pl.read_parquet(path)
    held_out = np.random.RandomState(7).permutation(len(table)) % 5 == 0
    training, new, target = table.filter(~held_out), table.filter(held_out), table.columns[0]

    def ours():
        model = fitline.fit(training, target, models=["smooth"], holdout=0.05).best
        return np.sqrt(np.mean((new[target].to_numpy() - model.predict(new)) ** 2))

    def ebm():
        return Measured(
            *json.loads(process(sys.executable, "-c", _EBM, path, str(LIMIT_SECONDS)).answer)
        )

    def about_as_good(our_error, their_error):
        assert their_error is None or our_error <= WORSE_BY * their_error

    return Contest(ours, {"EBM, two bags": ebm}, about_as_good)


JOBS = [
    Job(f"smooth {name}", partial(against_ebm, name), target=50, wide=name in OTHERS)
    for name in (*USUAL, *OTHERS)
]
