"""The terms model through `fitline.fit`."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import data_file
from statsmodels.formula.api import ols

import fitline
from fitline.budgets import samples

pytestmark = pytest.mark.filterwarnings("ignore::fitline.errors.FitlineWarning")


def fit(data, target="y", model="terms", **options):
    return fitline.fit(data, target, models=[model], **options)


def record(result):
    return result.to_dict()["models"][result.comparison.best]


def findings(result):
    return result.comparison.entries[result.comparison.best].predictor.card.findings


def mixed_table(rows=400, seed=0):
    random = np.random.default_rng(seed)
    a, b, c = random.uniform(1, 10, (3, rows))
    group = random.choice(["north", "south", "west"], rows)
    y = 3 * np.log(a) + 2 * c + (group == "south") * (b + 4 * (a > 7)) - 9
    return pl.DataFrame({"a": a, "b": b, "c": c, "g": group, "y": y + random.normal(0, 0.3, rows)})


def test_advertising_has_a_product_and_a_flattening_curve():
    result = fit(data_file("textbook/Advertising.csv"), "sales")
    names = list(record(result)["coefficients"])
    assert any("TV" in name and "radio" in name for name in names)
    assert len(names) <= 5
    assert not any("newspaper" in name for name in names)
    said = " ".join(findings(result))
    assert "The effect of TV flattens" in said
    assert "The effect of TV depends on radio" in said
    assert "(in 5 of 5 folds)" in said


def test_insurance_has_a_jump_for_smokers_near_bmi_30():
    table = pd.read_csv(data_file("wild/insurance.csv"))
    first = findings(fit(table, "charges"))[0]
    lead = "Where smoker=yes, charges jumps by about "
    assert first.startswith(lead)
    by_hand = ols("charges ~ I(1 * (bmi > 30)) + age + bmi", table[table.smoker == "yes"]).fit()
    size = float(first.removeprefix(lead).split()[0].replace(",", ""))
    assert size == pytest.approx(by_hand.params.iloc[1], abs=by_hand.bse.iloc[1])
    assert float(first.split("passes ")[1].split()[0]) == pytest.approx(30, abs=0.2)
    assert first.endswith("(in 5 of 5 folds).")


def test_the_printed_formula_can_be_named_back_and_is_the_model():
    table = mixed_table()
    found = fit(table)
    named = fit(table, terms=list(record(found)["coefficients"]), only_terms=True)
    np.testing.assert_allclose(named.best.predict(table), found.best.predict(table), atol=0.02)


def test_the_search_never_sees_the_rows_that_score_it():
    table = mixed_table()
    held_out = np.isin(np.arange(400), np.random.RandomState(3).permutation(400)[:100])
    spoiled = table.with_columns(y=np.where(held_out, 50 * table["b"] ** 2, table["y"]))
    clean, dirty = (record(fit(t, holdout=0.25, seed=3)) for t in (table, spoiled))
    assert dirty["coefficients"] == pytest.approx(clean["coefficients"])


def test_wide_noise_does_not_look_predictable():
    values = np.random.default_rng(1).normal(size=(60, 1500))
    result = fit(pl.DataFrame(values), "column_0")
    assert record(result)["held_out"]["r2"] < 0.02
    assert findings(result)[0].startswith("No term predicts column_0 better than its mean")


def test_units_and_names_of_levels_change_no_prediction():
    table = mixed_table()
    changed = table.with_columns(
        pl.col("a") * 2.54e-7,
        pl.col("b") * 3e9,
        pl.col("g").replace({"north": "z", "south": "m", "west": "a"}),
        pl.col("y") * 1e6,
    ).select("y", "g", "c", "b", "a")
    first, second = fit(table), fit(changed)
    np.testing.assert_allclose(
        second.best.predict(changed) / 1e6, first.best.predict(table), atol=1e-5
    )
    assert record(second)["held_out"]["r2"] == pytest.approx(record(first)["held_out"]["r2"])


def test_an_offset_like_a_timestamps_hides_no_hinge_step_or_product():
    table = mixed_table().with_columns(
        pl.col("y") + 3 * (pl.col("c") - 6).clip(0) + 2 * (pl.col("b") > 3)
    )
    moved = table.with_columns(pl.col("b", "c") + 1.7e9)
    first, second = (record(fit(t))["held_out"]["rmse"] for t in (table, moved))
    assert second == pytest.approx(first, rel=0.1)
    assert second < 0.4


def test_far_outside_the_range_lines_go_on_and_a_log_stops_short_of_zero():
    model = fit(mixed_table()).best

    def at(a=5.0, b=5.0, c=5.0):
        return model.predict(pl.DataFrame({"a": [a], "b": [b], "c": [c], "g": ["south"]}))[0]

    assert np.isfinite(at(a=1e9, b=1e9))
    assert at(a=-5.0) == pytest.approx(at(a=1.0), abs=2)
    assert at(c=1005.0) - at() == pytest.approx(2000, rel=0.01)


def test_an_unseen_mix_of_seen_values_stays_near_the_range_of_the_target():
    random = np.random.default_rng(2)
    a = random.uniform(1, 100, 400)
    b = random.uniform(50, 100, 400) / a
    table = pl.DataFrame({"a": a, "b": b, "y": a * b + random.normal(size=400)})
    mix = pl.DataFrame({"a": [99.0], "b": [b.max()]})
    with pytest.warns(fitline.FitlineWarning, match="Held 1 row"):
        assert fit(table).best.predict(mix)[0] < 110
    named = fit(table, terms=["a:b"], only_terms=True).best
    assert named.predict(mix)[0] == pytest.approx(99 * b.max(), rel=0.02)


def test_a_logged_target_wins_where_effects_multiply_and_is_not_biased_low():
    random = np.random.default_rng(3)
    x = random.normal(size=(3000, 6))
    y = np.exp(2 + 0.4 * x.sum(axis=1) + random.normal(0, 0.5, 3000))
    table = pl.DataFrame(x).with_columns(y=y)
    result = fit(table, holdout=0.1)
    assert record(result)["settings"]["target scale"] == "log"
    assert record(result)["settings"]["back"]["correction"] == pytest.approx(0.125, abs=0.04)
    assert result.best.predict(table).mean() == pytest.approx(y.mean(), rel=0.03)
    assert result.best.predict(table * 1e6).max() < 1.3 * y.max()


def test_a_large_table_is_searched_on_a_sample_and_fitted_on_every_row():
    random = np.random.default_rng(4)
    a, b = random.lognormal(size=(2, 30_000))
    y = np.log(a) + a * b + random.normal(size=30_000)
    result = fit(pl.DataFrame({"a": a, "b": b, "y": y}), terms=["a:b"], folds=2)
    assert any("searched for on a sample" in notice for notice in result.notices)
    exact = np.linalg.lstsq(np.column_stack([a * b, np.log(a), np.ones(30_000)]), y)[0]
    assert record(result)["coefficients"] == pytest.approx({"a:b": exact[0], "log(a)": exact[1]})


@pytest.mark.parametrize("model", ["terms", "terms_knn"])
def test_a_saved_model_predicts_the_same(model, tmp_path):
    table = mixed_table()
    fitted = fit(table, model=model).best
    fitted.save(tmp_path / "model.fitline")
    loaded = fitline.load(tmp_path / "model.fitline")
    np.testing.assert_array_equal(loaded.predict(table), fitted.predict(table))


def test_knn_on_the_errors_catches_what_no_short_formula_can(tmp_path):
    random = np.random.default_rng(5)
    a, b, c = random.uniform(0, 6, (3, 1500))
    y = 5 * c + np.sin(3 * a + 2 * b) + random.normal(0, 0.05, 1500)
    table = pl.DataFrame({"a": a, "b": b, "c": c, "y": y})
    result = fitline.fit(table, "y", models=["terms", "terms_knn"], holdout=0.2)
    errors = {name: m["held_out"]["rmse"] for name, m in result.to_dict()["models"].items()}
    assert errors["terms_knn"] < 0.6 * errors["terms"]
    assert "average error on the" in findings(result)[0]
    result.best.save(tmp_path / "model.fitline")
    loaded = fitline.load(tmp_path / "model.fitline")
    np.testing.assert_array_equal(loaded.predict(table), result.best.predict(table))


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(6, 60), st.integers(1, 5), st.sampled_from([1, 2, 3, 1000]), st.integers(0, 99))
def test_tiny_tied_and_gappy_tables_give_finite_predictions(rows, columns, values, seed):
    random = np.random.default_rng(seed)
    x = random.integers(0, values, (rows, columns)) ** 2.0
    x[:2, 0] = 0.5, 2.5
    y = x[:, 0] * x[:, -1] + (seed % 2) * random.normal(size=rows)
    x[2:][random.random(x[2:].shape) < 0.1] = np.nan
    table = pl.DataFrame(x, orient="row").with_columns(y=y)
    result = fit(table, features=table.columns[:1] if values == 1 else None)
    assert np.isfinite(result.best.predict(table * -3)).all()
    assert np.isfinite(record(result)["held_out"]["rmse"])


def test_a_rich_table_gets_twelve_terms_and_the_same_ones_for_any_seed(monkeypatch):
    monkeypatch.setattr(samples, "SEARCH_SAMPLE", samples.RowBudget(0, 500, 500))
    random = np.random.default_rng(0)
    x = random.normal(size=(900, 14))
    table = pl.DataFrame(x).with_columns(y=(x + np.abs(x)).sum(axis=1) + random.normal(size=900))
    first, second = (fitline.fit(table, "y", models="terms", folds=2, seed=s).best for s in (0, 5))
    assert first.settings["terms"] == 12
    assert list(first.coefficients) == list(second.coefficients)


def test_a_found_formula_on_a_log_goes_on_but_does_not_explode():
    random = np.random.default_rng(0)
    x = random.uniform(0, 4, 300)
    y = np.exp(x + random.normal(0, 0.05, 300))
    near, far = fitline.fit({"x": x, "y": y}, "y", models="terms").best.predict({"x": [5, 40]})
    assert near == pytest.approx(np.exp(5), rel=0.05)
    assert far < 11 * y.max()
