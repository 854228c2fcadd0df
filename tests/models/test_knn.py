"""kNN on tables."""

import numpy as np
import polars as pl
import pytest
from direct_search import direct_predictions
from numpy.testing import assert_allclose
from reference import data_file

import fitline
from fitline.budgets import samples

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


def entry(table, target="y", **options):
    return fitline.fit(table, target, models=["knn"], **options).comparison.entries["knn"]


def curved(rows, columns, seed=0):
    """Only the first two columns matter."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(rows, columns))
    return pl.DataFrame(x).with_columns(y=x[:, 0] * x[:, 1] + 0.2 * random.normal(size=rows))


@pytest.mark.parametrize("unit", [1, 1000, 1 / 3])
@pytest.mark.parametrize(
    ("k", "mse"), [(1, 22.134375), (9, 13.0758645833), (10, 13.739438125), (70, 15.8055805102)]
)
def test_advertising(k, mse, unit):
    table = pl.read_csv(data_file("textbook/Advertising_cs109.csv"))
    table = table.select(pl.col("TV") * unit, "Sales")
    found = entry(table, "Sales", k=k, holdout=0.4, seed=66)
    assert found.held_out.mse == pytest.approx(mse, rel=1e-10)
    assert found.predictor.settings == {"k": k}


def test_a_fixed_k_standardises_numbers_and_leaves_dummies():
    random = np.random.default_rng(0)
    numbers, levels = random.normal(size=(80, 2)) * [1, 500], random.integers(3, size=80)
    y = random.normal(size=80)
    table = pl.DataFrame(numbers).with_columns(kind=np.array(list("abc"))[levels], y=y)
    x = np.column_stack([numbers / numbers[:60].std(axis=0, ddof=1), np.eye(3)[levels]])
    model = fitline.fit(table[:60], "y", models=["knn"], k=4).best
    assert_allclose(model.predict(table[60:]), direct_predictions(x[:60], y[:60], x[60:], 4))


@pytest.mark.parametrize("names", ["abc", "cab"])
def test_an_unseen_level_gets_the_average(names):
    table = {"kind": list(names) * 10, "y": [10.0, 20, 90] * 10}
    model = fitline.fit(table, "y", models=["knn"]).best
    assert_allclose(model.predict({"kind": ["z", names[2]]}), [40, 90])


def test_a_sorted_file_is_predicted_well():
    line = np.arange(50) * 1.5
    assert entry({"x": line, "y": line}).held_out.r2 > 0.99


def test_too_large_a_k_names_both_numbers():
    with pytest.raises(fitline.FitlineError, match=r"k = 50 .* 40 training rows"):
        entry(curved(50, 2), k=50)


def test_irrelevant_columns_stop_misleading():
    table = curved(500, 15)
    learned, alone = entry(table), entry(table, features=["column_0", "column_1"])
    assert learned.held_out.rmse < 1.15 * alone.held_out.rmse
    assert learned.held_out.rmse < 0.5 * entry(table, k=5).held_out.rmse
    scales = list(learned.predictor.settings["scales"].values())
    assert min(scales[:2]) > 5 * max(scales[2:])
    assert "column_0" in learned.predictor.card.findings[0]


def test_one_relevant_column_is_found_among_hundreds():
    table = curved(200, 300).with_columns(y=pl.col("column_7").abs() + pl.col("column_7"))
    assert entry(table).held_out.r2 > 0.8


def test_nothing_is_learned_from_noise():
    entries = []
    for seed in range(8):
        noise = np.random.default_rng(100 + seed).normal(size=200)
        entries.append(entry(curved(200, 8, seed).with_columns(y=noise)))
    assert sum("scales" in found.predictor.settings for found in entries) <= 1
    assert all(-0.08 < found.held_out.r2 < 0.03 for found in entries)


def test_learning_ignores_level_names_and_units():
    table = pl.read_csv(data_file("wild/insurance.csv"))[:500]
    renamed = table.with_columns(
        pl.col("region", "smoker", "sex").str.reverse(),
        pl.col("bmi") * 703.07,
        pl.col("age") * 365.25 + 2000,
        pl.col("charges") / 1000,
    )
    first, second = entry(table, "charges"), entry(renamed, "charges")
    assert first.predictor.settings == second.predictor.settings
    assert_allclose(first.predictions, 1000 * second.predictions)


def test_groups_keep_near_copies_out_of_the_tuning():
    random = np.random.default_rng(0)
    groups = np.arange(400) // 8
    x = random.normal(size=(50, 3))[groups] + 0.01 * random.normal(size=(400, 3))
    table = pl.DataFrame(x).with_columns(site=groups, y=random.normal(size=50)[groups])
    assert entry(table, group="site").predictor.settings["k"] > 8


def test_a_saved_model_predicts_the_same(tmp_path):
    table = curved(200, 4).with_columns(w=1.0 + np.arange(200) % 3)
    model = fitline.fit(table, "y", models=["knn"], weights="w").best
    model.save(tmp_path / "m.fitline")
    new = curved(20, 4, seed=1)
    assert_allclose(fitline.load(tmp_path / "m.fitline").predict(new), model.predict(new), rtol=0)


def test_a_comparison_says_that_it_used_a_sample(monkeypatch):
    monkeypatch.setattr(samples, "NEIGHBOR_SAMPLE", samples.RowBudget(0, 100, 100))
    table = curved(400, 2)
    compared = fitline.fit(table, "y", models=["mean", "knn"]).comparison
    assert any("sample of 100 of the 400 rows" in notice for notice in compared.notices)
    assert entry(table).predictor.fitted.stored_rows() == 400


def test_alone_it_uses_every_row_of_a_table_too_large_to_hold(monkeypatch, tmp_path):
    # The columns are coarse, so that rows tie. Coarse targets could cancel to a mean of 0.
    table, new = curved(900, 2).with_columns(pl.exclude("y").round(1)), curved(30, 2, seed=1)
    expected = fitline.fit(table, "y", models=["knn"], k=7).best.predict(new)
    monkeypatch.setattr(samples, "LEARNING_SAMPLE", samples.RowBudget(0, 200, 200))
    monkeypatch.setattr(samples, "PIECE_VALUES", 300)
    model = fitline.fit(table, "y", models=["knn"], k=7).best
    assert_allclose(model.predict(new), expected, rtol=1e-13)
    model.save(tmp_path / "m.fitline")
    assert_allclose(fitline.load(tmp_path / "m.fitline").predict(new), expected)
