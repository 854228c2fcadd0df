"""The model `kernel` on tables."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import fitline
from fitline.budgets import kernel as budget
from fitline.budgets import samples

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


def fit(table, **options):
    return fitline.fit(table, "y", models="kernel", split="shuffled", **options)


def entry(table, **options):
    return fit(table, **options).comparison.entries["kernel"]


def curved(rows, columns, seed=0):
    """Only the first two columns matter, and only together."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, columns))
    y = 2 * np.sin(3 * x[:, 0]) * np.sin(3 * x[:, 1]) + random.normal(0, 0.2, rows)
    return pl.DataFrame(x).with_columns(y=y)


def test_it_finds_two_of_thirty_columns_that_matter_only_together():
    found = entry(curved(500, 30), holdout=0.2)
    assert found.held_out.rmse < 0.3
    assert "mainly by column_" in found.predictor.card.findings[0]
    scales = found.predictor.settings["scales"]
    assert set(sorted(scales, key=scales.get)[-2:]) == {"column_0", "column_1"}


@pytest.mark.parametrize("shape", [(40, 3), (60, 30), (400, 10), (80, 200)])
def test_noise_scores_as_noise(shape):
    random = np.random.default_rng(1)
    table = pl.DataFrame(random.normal(size=shape)).with_columns(y=random.normal(size=shape[0]))
    assert -0.25 < entry(table).held_out.r2 < 0.02


def test_a_row_does_not_help_to_predict_itself():
    table = curved(200, 3)
    before = entry(table).predictions
    after = entry(table.with_columns(y=table["y"].scatter(17, 50.0))).predictions
    assert after[17] == before[17]
    assert not np.array_equal(after, before)


def test_with_groups_it_learns_what_carries_over_to_new_ones():
    random = np.random.default_rng(2)
    site, dose = np.arange(480) // 8, random.uniform(-2, 2, 480)
    traits, own = random.normal(size=(60, 4))[site], random.normal(size=60)[site]
    table = pl.DataFrame(traits).with_columns(site=site, dose=dose, y=2 * np.sin(2 * dose) + own)
    found = fitline.fit(table, "y", models="kernel", group="site").comparison.entries["kernel"]
    assert found.held_out.rmse < 1.3 * own.std()  # The mean is off by 1.6 times as much.
    scales = found.predictor.settings["scales"]
    assert scales.pop("dose") > 2 * max(scales.values())


def test_a_skewed_target_is_fitted_on_another_scale_without_bias():
    random = np.random.default_rng(3)
    x = random.normal(size=(900, 3))
    y = np.exp(x.sum(axis=1) * 0.6 + random.normal(0, 0.4, 900))
    model = fit(pl.DataFrame(x).with_columns(y=y), holdout=0.2).best
    assert model.settings["target scale"] in ("log", "sqrt")
    new = random.normal(0, 0.7, (2000, 3))
    truth = np.exp(new.sum(axis=1) * 0.6 + 0.08)
    assert np.mean(model.predict(pl.DataFrame(new))) == pytest.approx(truth.mean(), rel=0.06)


def test_light_rows_count_for_little():
    table = curved(400, 2)
    spoilt = np.arange(400) % 4 == 0
    table = table.with_columns(y=pl.col("y") + 5 * spoilt, w=np.where(spoilt, 1e-6, 1))
    new = curved(200, 2, seed=1)
    errors = fit(table, weights="w", holdout=0.2).best.predict(new) - new["y"].to_numpy()
    assert np.sqrt(np.mean(errors**2)) < 0.3


def test_categories_and_gaps_inform_it_and_new_levels_get_a_middling_answer():
    random = np.random.default_rng(4)
    level, x, gap = random.integers(12, size=700), random.normal(size=700), random.random(700) < 0.2
    y = np.where(gap, 3, x * (level % 3 - 1)) + level % 2 + random.normal(0, 0.1, 700)
    table = pl.DataFrame({"kind": [f"k{n}" for n in level], "x": np.where(gap, np.nan, x), "y": y})
    result = fit(table, holdout=0.2)
    assert result.comparison.entries["kernel"].held_out.rmse < 0.25
    assert 0 < result.best.predict({"kind": ["new"], "x": [0.0]})[0] < 1.2


def test_units_do_not_matter():
    table = curved(200, 3)
    scaled = table.with_columns(pl.col("column_0") * 1e6 + 3e7, pl.col("y") * 1e-9)
    assert entry(scaled).held_out.rmse == pytest.approx(entry(table).held_out.rmse * 1e-9, rel=1e-2)


@pytest.mark.parametrize(
    "table",
    [
        {"x": [1.0, 2, 3, 4, 5], "y": [2.0, 4, 6, 8, 10]},
        {"x": [1.0, 2, 3, 4, 5, 6], "y": [7.0] * 6},
        {"x": list("abc") * 200, "y": [1.0, 5, 2] * 200},
    ],
)
def test_tiny_constant_and_repeated_tables_get_finite_answers(table):
    assert np.isfinite(fit(table).best.predict(table)).all()


def test_it_is_saved_with_a_word_on_its_rows_and_answers_what_if(tmp_path):
    random = np.random.default_rng(5)
    x, kind = random.uniform(0, 2, 200), random.choice(list("abc"), 200)
    table = pl.DataFrame(
        {"x": x, "kind": kind, "y": x**2 + (kind == "a") + random.normal(0, 0.1, 200)}
    )
    model = fit(table).best
    with pytest.warns(fitline.FitlineWarning, match="contains its 200 training rows"):
        model.save(tmp_path / "m")
    loaded = fitline.load(tmp_path / "m")
    assert_array_equal(loaded.predict(table), model.predict(table))
    assert_allclose(loaded.predict(table[7:8]), model.predict(table)[7:8], rtol=1e-6)
    change = fitline.whatif(loaded, table, "x=1.5").answer.overall
    assert change.lower < change.mean < change.upper
    assert change.mean == pytest.approx(2.25 - np.mean(x**2), abs=0.1)


def test_lambda_is_tuned_and_can_be_fixed():
    table = curved(150, 2)
    tuned = fitline.tune(table, "y", "kernel", lambda_="0.02,30")
    assert tuned.best == 0.02
    assert entry(table, lambda_=30).held_out.mse == pytest.approx(tuned.held_out_mse[1], rel=1e-3)


def test_it_says_when_it_learned_from_a_sample(monkeypatch):
    monkeypatch.setattr(budget, "COMPARED", samples.RowBudget(0, 100, 100))
    table = curved(300, 2)
    compared = fitline.fit(table, "y", models=["mean", "kernel"], holdout=0.2).comparison
    assert any("sample of 100 of the 240 rows" in notice for notice in compared.notices)
    assert entry(table, holdout=0.2).predictor.fitted.stored_rows() == 240


@pytest.mark.parametrize("model", ["kernel", "blend"])
def test_a_table_too_large_to_hold_gives_the_same_model_streamed_and_on_dask(model, monkeypatch):
    dask = pytest.importorskip("dask.dataframe")
    monkeypatch.setattr(samples, "LEARNING_SAMPLE", samples.RowBudget(0, 200, 200))
    monkeypatch.setattr(samples, "PIECE_VALUES", 600)
    table, new = curved(900, 2), curved(100, 2, seed=1)
    streamed, spread = (
        fitline.fit(data, "y", models=model, folds=2, split="shuffled").best
        for data in (table, dask.from_pandas(table.to_pandas(), npartitions=3))
    )
    assert streamed.predictor.fitted.stored_rows() < 300
    assert np.std(streamed.predict(new) - new["y"].to_numpy()) < 0.3
    assert_allclose(spread.predict(new), streamed.predict(new), atol=0.01)
