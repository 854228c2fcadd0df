import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import data_file

import fitline
from fitline.models.knn import NEIGHBORS
from fitline.models.penalized import PENALTY
from fitline.models.settings import DEGREE
from fitline.tuning import curves as tuning
from fitline.tuning.ranges import parse_values


@pytest.fixture(scope="module")
def ads():
    return pl.read_csv(data_file("textbook/Advertising_cs109.csv"))


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(1)
    x, z = random.uniform(-2, 2, (2, 120))
    shop = random.choice(["a", "b", "c"], 120)
    y = x**3 - x + z + (shop == "a") + random.normal(0, 0.5, 120)
    gappy = pl.Series(z).scatter(range(0, 120, 9), None)
    extras = {"batch": np.arange(120) // 6, "w": random.integers(1, 4, 120)}
    return pl.DataFrame({"x": x, "z": gappy, "shop": shop, "y": y} | extras)


@pytest.mark.parametrize("unit", [1, 1e-3])
def test_the_reference_curve_of_k(ads, unit):
    data = ads.with_columns(pl.col("TV") * unit)
    found = fitline.tune(data, "Sales", "knn", k="1:70", features="TV", holdout=0.4, seed=66)
    record = found.to_dict()
    assert (record["parameter"], record["best"]) == ("k", 9)
    assert record["values"] == list(range(1, 71))
    np.testing.assert_allclose(
        found.held_out_mse[[0, 8, 9, 69]], [22.134375, 13.0758645833, 13.739438125, 15.8055805102]
    )
    assert "tuning score" in repr(found)


@pytest.mark.parametrize("split", [{}, {"weights": "w"}, {"group": "batch"}, {"time": "batch"}])
@pytest.mark.parametrize(
    ("model", "keyword", "values"),
    [
        ("ols", "degree", [1, 3, 5]),
        ("ridge", "degree", [1, 2]),
        ("knn", "k", [1, 4, 11]),
        ("lasso", "lambda_", [0.01, 0.3]),
        ("ridge", "lambda_", [0, 2]),
    ],
)
def test_each_point_is_what_fit_scores_at_that_value(table, model, keyword, values, split):
    options = {"features": ["x", "z", "shop"], **split}
    found = fitline.tune(table, "y", model, **{keyword: values}, **options)
    fits = [fitline.fit(table, "y", models=[model], **{keyword: v}, **options) for v in values]
    np.testing.assert_allclose(found.held_out_mse, [f.best.held_out.mse for f in fits], rtol=1e-6)


def test_training_error_is_that_of_the_training_rows(ads):
    found = fitline.tune(ads, "Sales", "ols", degree="1:3", features="TV", holdout=0.4, seed=66)
    train = ads[np.random.RandomState(66).permutation(200)[80:]]
    x, y = train["TV"].to_numpy(), train["Sales"].to_numpy()
    expected = [np.mean((np.polyval(np.polyfit(x, y, d), x) - y) ** 2) for d in (1, 2, 3)]
    np.testing.assert_allclose(found.training_mse, expected)


def test_other_splits_are_the_next_seeds(ads):
    def tuned(seed):
        return fitline.tune(ads, "Sales", "knn", features="TV", holdout=0.4, seed=seed)

    others = tuned(66).tuning.other_bests
    assert others[:3].tolist() == [tuned(seed).best for seed in (67, 68, 69)]
    assert len(set(others)) > 3


def test_groups_are_never_reshuffled(table):
    found = fitline.tune(table, "y", "knn", group="batch").tuning
    assert not found.reshuffled
    assert len(found.other_bests) == 5


def test_a_comparison_can_be_tuned_to_degrees_that_it_lacks(table):
    comparison = fitline.fit(table, "y", models=["ols"]).comparison
    found = tuning.tune(comparison.dataset, "ols", comparison.options, DEGREE, [1, 2, 3, 4])
    asked = fitline.tune(table, "y", "ols", degree="1:4")
    np.testing.assert_allclose(found.held_out_mse, asked.held_out_mse)
    assert found.best >= 3


def test_an_exact_fit_takes_the_lowest_degree_that_makes_it():
    x = np.linspace(-1, 1, 40)
    assert fitline.tune({"x": x, "y": x**2}, "y", "ols").best == 2


def test_a_best_value_at_the_edge_is_pointed_out(ads):
    assert "edge" in repr(fitline.tune(ads, "Sales", "knn", k="1:3", features="TV"))


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("knn", {"k": "1:500"}, "only 160"),
        ("ols", {"k": "1:5"}, "no effect on ols"),
        ("knn", {"k": "1:5", "degree": "1:2"}, "Only one"),
        ("knn", {"k": "5:1"}, "whole numbers"),
        ("knn", {"k": "1:100000000000"}, "at most"),
        ("knn", {"k": [1.5]}, "whole numbers"),
        ("ridge", {"lambda_": "0:1"}, "above 0"),
        ("ridge", {"lambda_": [-1, 1]}, "0 or more"),
        ("mean", {}, "no setting to tune"),
        (None, {}, "--model"),
    ],
)
def test_mistakes_name_the_way_out(ads, model, options, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.tune(ads, "Sales", model, **options)


def test_ranges():
    assert parse_values(NEIGHBORS, "9,1:3, 10:20:5").tolist() == [1, 2, 3, 9, 10, 15, 20]
    np.testing.assert_allclose(parse_values(PENALTY, "0,0.01:1:3"), [0, 0.01, 0.1, 1])


@given(st.sampled_from([NEIGHBORS, PENALTY]), st.text("0123456789:,.-enaif ", max_size=12))
def test_any_text_gives_values_or_a_clear_error(parameter, text):
    try:
        values = parse_values(parameter, text)
    except fitline.FitlineError:
        return
    assert np.isfinite(values).all()
    assert (np.diff(values) > 0).all()
