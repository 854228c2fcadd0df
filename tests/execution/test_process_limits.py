"""Forks and the limit on open files, each in a process of its own."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and setrlimit")

TABLE = """
import os, signal, fitline, numpy as np
x = np.random.default_rng(0).normal(size=3000)
table = {"x": x, "kind": np.array(["a", "b", "c"] * 1000), "y": 2 * x + np.cos(99 * x) / 100}
"""


def printed_by(script, folder):
    command = [sys.executable, "-c", TABLE + script]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()


def test_more_spilled_files_than_may_be_open(tmp_path):
    script = """
import resource, polars as pl
from fitline.budgets import reading
reading.MEMORY_BYTES = 0
for day, rows in enumerate(pl.DataFrame(table).iter_slices(30)):
    rows.write_csv(f"{day}.csv")
resource.setrlimit(resource.RLIMIT_NOFILE, (48, 48))
model = fitline.fit(".", "y", models="ols").best
fitline.predict(model, ".", output="out.parquet")
print(round(model.coefficients["x"], 2), pl.read_parquet("out.parquet").height)
"""
    assert printed_by(script, tmp_path) == ["2.0 3000"]


def test_a_forked_child_works_or_says_what_to_do(tmp_path):
    script = """
def in_child(job):
    if not os.fork():
        signal.alarm(60)
        try:
            print(job(), flush=True)
        except fitline.FitlineError as error:
            print("spawn" in str(error) and "refused", flush=True)
        os._exit(0)
    assert os.wait()[1] == 0

fit = lambda: fitline.fit(table, "y", models="ols").best
fitline.fit  # Loaded, but no table is read yet.
in_child(lambda: fit().name)
model = fit()
fitline.predict(model, table, output="rows.csv")
in_child(lambda: round(model.predict({"x": [1.0], "kind": ["a"]})[0]))
in_child(fit)
in_child(lambda: model.predict(table))
in_child(lambda: model.predict("rows.csv"))
in_child(lambda: fitline.learn(table, "y"))
in_child(lambda: fitline.learn(open("rows.csv"), "y"))
"""
    assert printed_by(script, tmp_path) == ["ols", "2", *["refused"] * 5]
