"""A model with an equation is loaded and used where Numba cannot be imported."""

import json
import subprocess
import sys

import numpy as np
import polars as pl
import pytest

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")

NAMES = ["mean", "ols", "ridge", "lasso", "huber", "smooth"]
WITHOUT = "import sys; sys.modules.update(numba=None, llvmlite=None, sklearn=None)\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("models"), np.random.default_rng(0)
    x, shop = random.normal(size=1200), random.integers(0, 80, 1200)
    y = 2 * x + shop % 5 + random.normal(size=1200)
    table = pl.DataFrame({"x": x, "kind": ["a", "b"] * 600, "shop": [f"s{s}" for s in shop]})
    table.write_csv(folder / "rows.csv")
    models = fitline.fit(table.with_columns(y=y), "y", models=NAMES).models
    assert models["ols"].predictor.design.layout, "The shops should travel as codes."
    for name, model in models.items():
        model.save(folder / name)
    return folder, {name: model.predict(table) for name, model in models.items()}


def run(code, folder, *arguments):
    command = [sys.executable, "-c", WITHOUT + code, *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_in_python(saved):
    folder, expected = saved
    code = """
import fitline, json
models = {name: fitline.load(name) for name in sys.argv[1:]}
for model in models.values():
    model.predict({"x": 1.0, "kind": "a", "shop": "new"}), model.predict("rows.csv", interval=0.9)
print(json.dumps({name: model.predict("rows.csv").tolist() for name, model in models.items()}))
"""
    found = json.loads(run(code, folder, *NAMES))
    for name in NAMES:
        np.testing.assert_allclose(found[name], expected[name])


def test_on_the_command_line(saved):
    folder, expected = saved
    written = run("from fitline.cli.main import run; run()", folder, "predict", "ols", "rows.csv")
    np.testing.assert_allclose(pl.read_csv(written.encode())["prediction"], expected["ols"])
