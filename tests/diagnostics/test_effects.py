"""Drivers: which columns go together, and what their sentences say."""

import re

import numpy as np
import polars as pl
import pytest
from matplotlib.figure import Figure
from reference import data_file

import fitline
from fitline.diagnostics.effects import effects, importances
from fitline.diagnostics.report_data import report_data
from fitline.views.figures import drivers
from fitline.views.report.drivers import effect_sentence, ranking_sentence

random = np.random.default_rng(0)
A, B, C, NOISE = random.normal(size=(4, 800))
X = random.uniform(0, 10, 800)


def groups(data, model="ols"):
    found = importances(fitline.fit(data, "y", models=model).comparison)
    return [set(each.columns) for each in found]


def report(data, target="y", **options):
    result = fitline.fit(data, target, **options)
    return report_data(result.comparison, result.checks)


def test_columns_that_move_together_are_one_driver():
    data = {"a": A, "near": np.exp(A + 0.2 * C), "b": B, "y": 2 * A + B + NOISE}
    assert groups(data) == [{"a", "near"}, {"b"}]
    assert groups(data | {"near": A + 2 * C}) == [{"a"}, {"b"}, {"near"}]


def test_a_total_goes_with_its_parts_and_a_category_with_its_code():
    total = {"a": A, "b": B, "c": C, "total": A + B + C + 0.05 * X, "y": A + NOISE}
    assert groups(total) == [{"a", "b", "c", "total"}]
    town = (X // 1).astype(int)
    places = {"town": [f"t{t}" for t in town], "area": [f"a{t // 3}" for t in town]}
    found = groups(places | {"height": 0.7 * town**2, "a": A, "y": town + A})
    assert found == [{"town", "area", "height"}, {"a"}]


def test_chance_makes_no_groups_in_a_wide_table():
    x = np.random.default_rng(1).normal(size=(15, 60))
    assert max(map(len, groups(pl.DataFrame(x).with_columns(y=x[:, 0]), "ridge"))) <= 2


def test_carat_leads_the_price_of_a_diamond():
    found = report(data_file("accuracy/diamonds.parquet"), "price", models="ols")
    assert found.drivers[0].column == "carat" and {*found.drivers[0].columns} == {*"xyz", "carat"}
    assert "matters most is carat (with" in ranking_sentence(found)


def test_slopes_that_cancel_give_no_huge_effect():
    homes = np.exp(A)
    people = 3 * homes * np.exp(0.05 * B)
    data = {"homes": homes, "people": people, "income": C, "y": 9 * homes - 3 * people + 2 * C}
    found = report(data | {"y": data["y"] + 0.1 * NOISE}, models="ols")
    assert found.drivers[0].columns == ("income",)
    (effect,) = effects(found.comparison, ["people"])
    assert effect.along == ("homes",) and np.ptp(effect.mean) < 0.1 * 3 * np.ptp(effect.values)


def test_an_effect_comes_from_where_the_rows_lie():
    # Along z = x / 2, the slope of x z in x is x / 2. Over all of z it would be a constant.
    z = X / 2 + 1.5 * A
    options = {"models": "terms", "terms": ["x * z"], "only_terms": True}
    result = fitline.fit({"x": X, "z": z, "y": X * z + 0.1 * NOISE}, "y", **options)
    (effect,) = effects(result.comparison, ["x"])
    assert not effect.along and np.std(effect.mean - effect.values**2 / 4) < 0.5


@pytest.mark.parametrize(
    ("y", "terms", "pattern"),
    [
        (3 * X, ["x"], r"rises from 0\.\d+ to 29\.\d+\."),
        (40 - (X - 4) ** 2, ["x", "x^2"], r"rises from 2\d.* to 40 near (3\.9|4).*, then falls to"),
        (np.log(X), ["log(x)"], r"rises from -\d\.\d+ to 2\.\d+\."),
        (
            2.0 * (X > 3) + 3 * (X > 7),
            ["x > 3", "x > 7"],
            r"rises from .* to 5, mostly in steps near (2\.9|3).* and (6\.9|7)",
        ),
    ],
)
def test_the_sentence_has_the_curves_shape(y, terms, pattern):
    options = {"models": "terms", "terms": terms, "only_terms": True}
    (traced,) = report({"x": X, "y": y + 0.001 * NOISE}, **options).shapes
    assert re.search(pattern, effect_sentence(traced))
    if traced.jumps:  # A staircase is drawn upright.
        assert np.diff(traced.effect.values)[list(traced.jumps)].max() < 0.11


def test_time_is_no_driver_of_a_forecast():
    found = report(data_file("traps/new_rows/daily.csv"), models=["mean", "forecast"])
    assert [each.column for each in found.importances] == ["promo"]
    assert effect_sentence(found.shapes[0]).endswith(("by 19.4.", "by 19.5.", "by 19.3."))


def test_a_formulas_own_columns_are_described_and_its_absorbed_effects_are_not():
    path, formula = (
        data_file("traps/new_rows/wage_panel.csv"),
        "lwage ~ union + married | nr + year",
    )
    found = report(path, "lwage", formula=formula)
    assert [traced.effect.column for traced in found.shapes] == ["union", "married"]
    assert np.ptp(found.shapes[0].effect.mean) == pytest.approx(0.083370, rel=1e-4)


def test_curves_that_can_offset_each_other_are_flagged():
    data = {"a": A, "near": A + 0.2 * C, "b": B, "y": A**2 + (A + 0.2 * C) + B + 0.1 * NOISE}
    text = " ".join(str(fitline.fit(data, "y", models="smooth")).split())
    assert re.search("(a and near|near and a) move together", text)
    assert "move together" not in str(fitline.fit(data | {"near": C}, "y", models="smooth"))


def test_a_group_goes_by_a_column_that_the_model_uses():
    data = {"near": A + B / 3, "used": A, "other": B, "y": A + B + NOISE / 10}
    found = importances(fitline.fit(data, "y", formula="y ~ used + other + I(0 * near)").comparison)
    assert "used" in [each.columns[0] for each in found]


def test_parts_of_a_date_are_not_linked_through_it():
    year, month = np.divmod(np.arange(240), 12)
    dates = np.datetime64("2000-01") + np.arange(240)
    data = {"date": dates.astype("datetime64[D]"), "n": year, "m": month, "y": month + NOISE[:240]}
    assert not any({"n", "m"} <= group for group in groups(data))


def test_a_curve_that_leaves_the_range_of_the_predictions_is_a_change():
    # The rows with a high x have a high z, which keeps their predictions above 0.
    z = 0.85 * X + 2.5 * B
    data = {"x": X, "z": z, "y": np.exp(0.3 * (z - X) + 0.01 * NOISE)}
    found = report(data, formula="log(y) ~ x + z")
    predictions = found.best.predictor.predict(found.comparison.dataset.sample.x)
    (traced,) = (each for each in found.shapes if each.effect.column == "x")
    effect = traced.effect
    assert not effect.along and effect.mean.min() + predictions.mean() < 0 < predictions.min()
    assert np.interp(X, effect.values, effect.mean).mean() == pytest.approx(0, abs=0.05)
    assert re.search(r"falls by [\d.]+ \(adding up", effect_sentence(traced))
    assert drivers.effect(Figure().subplots(), effect, "y").get_ylabel() == "Change in predicted y"


def test_a_curve_within_that_range_keeps_its_heights():
    found = report({"x": X, "b": B, "y": 50 + X + B + NOISE}, models="ols")
    effect = found.shapes[0].effect
    assert effect.mean == pytest.approx(50 + effect.values, abs=0.3)
    assert drivers.effect(Figure().subplots(), effect, "y").get_ylabel() == "Predicted y"
