"""A series with no time column is tested on later rows, and a sorted table is not."""

import numpy as np
import polars as pl
import pytest
from reference import data_file

import fitline
from fitline.study.options import FitOptions
from fitline.study.split_table import open_study

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
ROWS = np.arange(240)


def is_forward(table, target="y", **options):
    with open_study(table, FitOptions(target, **options)) as study:
        assert (study.errors.choice.kind == "hac") == study.splitting.plan.in_time_order
        return study.splitting.plan.in_time_order


def lingering(noise):
    return np.convolve(noise, 0.9**ROWS)[: len(noise)]


@pytest.mark.parametrize("seed", range(3))
def test_series(seed):
    x, z, e = np.random.default_rng(seed).normal(size=(3, 240))
    for columns in (
        {"x": x, "y": 5 * x + lingering(e)},
        {"x": x.cumsum(), "z": z.cumsum(), "y": e.cumsum()},
        {"people": np.exp(x).cumsum(), "z": z.cumsum(), "y": e.cumsum()},
        {"x": x, "law": ROWS > 150, "y": x + lingering(e)},
        {"x": x, "month": ROWS % 12 + 1, "y": x + lingering(e)},
    ):
        table = pl.DataFrame(columns)
        assert is_forward(table), table.columns
        assert not is_forward(table, split="shuffled")
        assert not is_forward(table.sample(fraction=1, shuffle=True, seed=seed))


@pytest.mark.parametrize("seed", range(3))
def test_sorted_tables(seed):
    x, z, e = np.random.default_rng(seed).normal(size=(3, 240))
    group, step = np.divmod(ROWS, 20)
    tables = {
        "target": pl.DataFrame({"x": x, "y": x + e}).sort("y"),
        "target in groups": pl.DataFrame({"x": x, "g": group % 4, "y": x + e}).sort("g", "y"),
        "predictor": pl.DataFrame({"x": x, "z": z, "y": np.sin(3 * x) + e / 50}).sort("x"),
        "a lost rank": {"x": x + ROWS / 50, "y": ROWS / 10 + e},
        "named group": {"g": [f"g{n}" for n in group], "x": x, "y": 3 * z[group] + e},
        "group's amount": {"g": z[group], "x": x + 3 * e[group], "y": 3 * x[group] + e},
        "grid": {"a": group / 2, "b": step / 2, "y": np.sin(group) * np.cos(step / 2) + e / 20},
        "place": {"lat": x.cumsum(), "lon": z.cumsum(), "y": lingering(e)},
    }
    assert [name for name, table in tables.items() if is_forward(table)] == []


@pytest.mark.parametrize("name", ["airfoil", "kin40k", "meats", "sacramento", "quakes"])
def test_real_tables_that_are_no_series(name):
    table = pl.read_parquet(data_file(f"accuracy/{name}.parquet"))
    assert not is_forward(table, table.columns[0])


def test_the_error_on_screen_is_that_of_later_rows():
    shown, real = [], []
    for seed in range(8):
        x, z, y = np.random.default_rng(seed).normal(size=(3, 200)).cumsum(axis=1)
        table = pl.DataFrame({"x": x, "z": z, "y": y})
        result = fitline.fit(table[:180], "y", models=["knn"])
        shown.append(result.best.held_out.rmse)
        real.append(fitline.evaluate(result.best, table[180:]).metrics.rmse)
    assert "as in a series" in " ".join(str(result).split())
    assert 1 / 1.5 < np.mean(shown) / np.mean(real) < 1.5
