"""Large categories travel as codes, and every model gives what it gives on dummies."""

import numpy as np
import polars as pl
import pytest
from large_tables import LINEAR, shrink
from reference import data_file

import fitline
from fitline.linear.categories.matrix import CodedMatrix
from fitline.linear.penalized import standardised
from fitline.tables.design import design, planning


def shops(rows=900, sizes=(70, 55), seed=0):
    """With gaps, weights, a small category, and a number that a large one determines."""
    random = np.random.default_rng(seed)
    shop, item = (random.permutation(rows) % size for size in sizes)
    x, kind = random.normal(size=rows) + np.sin(shop), random.choice(["a", "b", "c"], rows)
    noise = random.standard_t(4, rows)
    return pl.DataFrame(
        {
            "x": np.where(random.random(rows) < 0.05, np.nan, x),
            "shop": [f"shop {code}" for code in shop],
            "kind": kind,
            "item": [f"item {code}" for code in item],
            "z": random.random(rows),
            "w": random.integers(1, 4, rows),
            "y": 2 * x + 3 * np.cos(shop) + item % 3 + (kind == "b") + noise,
        }
    ).fill_nan(None)


def with_new_levels():
    table = shops(300, seed=1)
    return table.with_columns(pl.col("shop").replace("shop 3", "a new shop"))


@pytest.fixture
def many_levels(monkeypatch):
    """A small table takes the paths of one with too many levels for a square matrix."""
    for module in design, standardised:
        monkeypatch.setattr(module, "DENSE_LEVELS", 100)


def on_dummies(monkeypatch, *arguments, **options):
    with monkeypatch.context() as patch:
        patch.setattr(planning, "CODED_FROM_LEVELS", 10**6)
        return fitline.fit(*arguments, **options)


@pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
@pytest.mark.parametrize("are_many", [False, True])
@pytest.mark.parametrize(
    ("model", "settings", "tolerance"),
    [
        ("ols", {}, 1e-9),
        ("ols", {"degree": 3}, 1e-9),
        ("ridge", {"lambda_": 0.05}, 1e-8),
        ("lasso", {"lambda_": 0.02}, 1e-7),
        ("elasticnet", {"lambda_": 0.01}, 1e-7),
        ("huber", {}, 2e-3),
        ("knn", {"k": 7}, 1e-9),
    ],
)
def test_codes_give_the_model_of_dummies(
    model, settings, tolerance, are_many, monkeypatch, request, tmp_path
):
    if are_many:
        request.getfixturevalue("many_levels")
    options = {"models": model, "weights": "w", **settings}
    coded = fitline.fit(shops(), "y", save=tmp_path / "model.fitline", **options)
    plain = on_dummies(monkeypatch, shops(), "y", **options)
    assert isinstance(coded.comparison.dataset.sample.x, CodedMatrix)
    new = shops(300, seed=1) if model == "knn" else with_new_levels()
    found = fitline.load(tmp_path / "model.fitline").predict(new)
    np.testing.assert_allclose(found, plain.best.predict(new), atol=tolerance)
    assert coded.best.held_out.rmse == pytest.approx(plain.best.held_out.rmse, rel=tolerance * 5)


@pytest.mark.parametrize("model", ["ridge", "lasso", "knn"])
def test_tuning_on_codes_does_as_well(model, many_levels, monkeypatch):
    table = shops().drop("w")
    coded, plain = (
        fitline.fit(table, "y", models=model),
        on_dummies(monkeypatch, table, "y", models=model),
    )
    assert coded.best.held_out.rmse == pytest.approx(plain.best.held_out.rmse, rel=3e-3)


@pytest.mark.parametrize("model", ["ols", "ridge", "lasso", "huber"])
def test_a_level_that_training_lacks_gets_the_average(model, many_levels):
    fitted = fitline.fit(
        shops(), "y", models=model, features=["z", "shop", "item"], group="shop", holdout=0.2
    )
    dataset, line = fitted.comparison.dataset, fitted.best.predictor.fitted.as_linear()
    span = dataset.design.blocks_of("shop")[0].span
    shares, effects = dataset.summary(dataset.plan.final).x_mean[span], line.coefficients[span]
    assert (shares == 0).any()
    np.testing.assert_allclose(effects[shares == 0], shares @ effects, atol=1e-12)


def test_absorbing_keeps_the_slopes_tests_and_leverages(many_levels, monkeypatch):
    from fitline.diagnostics.influence import leverage

    options = {"models": "ols", "weights": "w"}
    coded, plain = (
        fitline.fit(shops(), "y", **options),
        on_dummies(monkeypatch, shops(), "y", **options),
    )
    found, wanted = (r.to_dict()["models"]["ols"]["inference"]["terms"] for r in (coded, plain))
    assert set(found) == {"(intercept)", "x", "x (missing)", "kind=b", "kind=c", "z"}
    for term in "x", "kind=b":
        for key in "estimate", "std_error", "p", "hc3_std_error":
            assert found[term][key] == pytest.approx(wanted[term][key], rel=1e-8)
    np.testing.assert_allclose(
        leverage(coded.comparison).cooks_distance, leverage(plain.comparison).cooks_distance
    )


def test_a_few_dozen_levels_each_keep_their_test():
    terms = fitline.fit(shops(), "y", models="ols").to_dict()["models"]["ols"]["inference"]["terms"]
    assert terms["shop=shop 7"]["std_error"] > 0


def test_every_person_of_the_wage_panel_has_an_effect():
    result = fitline.fit(
        data_file("traps/new_rows/wage_panel.csv"),
        "lwage",
        models="ols",
        features=["union", "married", "nr", "year"],
        roles={"nr": "category", "year": "category"},
        errors="cluster:nr",
    )
    union = result.to_dict()["models"]["ols"]["inference"]["terms"]["union"]
    assert union["estimate"] == pytest.approx(0.083370, abs=5e-7)
    assert union["robust_std_error"] == pytest.approx(0.023060, abs=5e-7)


@pytest.mark.parametrize(
    ("rows_each", "pooled"),
    [([6] * 400 + [2] * 9, 9), ([3] * 400 + [7], 0), ([8] * 200 + [2, 3, 4] * 70 + [1] * 9, 9)],
)
def test_only_levels_that_are_rare_among_their_own_are_pooled(rows_each, pooled):
    codes = np.repeat(np.arange(len(rows_each)), rows_each)
    table = pl.DataFrame({"shop": [f"shop {code}" for code in codes], "y": np.sin(codes)})
    (block,) = fitline.fit(table, "y", models="mean").comparison.dataset.design.blocks
    assert (len(block.levels), len(block.pooled)) == (len(rows_each) - pooled, pooled)


def test_a_stream_gives_the_same_models(many_levels, monkeypatch, tmp_path):
    shops(3000).with_columns(area=pl.col("shop").str.len_bytes() * 1.5).write_csv(
        tmp_path / "t.csv"
    )
    whole = fitline.fit(tmp_path / "t.csv", "y", models=[*LINEAR, "huber"], weights="w")
    shrink(monkeypatch)
    streamed = fitline.fit(tmp_path / "t.csv", "y", models=[*LINEAR, "huber"], weights="w")
    for name, model in whole.models.items():
        tolerance = 1e-3 if name == "huber" else 1e-6
        assert streamed.models[name].held_out.rmse == pytest.approx(model.held_out.rmse, tolerance)
    assert "Left at 0 as redundant: area" in str(streamed.models["ols"])


@pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
def test_the_report_intervals_and_what_if_take_codes(many_levels, tmp_path):
    result = fitline.fit(shops(), "y", exclude="w", report=tmp_path / "report.html")
    assert "shop" in (tmp_path / "report.html").read_text()
    new = with_new_levels()
    for model in result.models.values():
        _, lower, upper = model.predict(new, interval=0.9)
        assert np.mean((lower <= new["y"].to_numpy()) & (new["y"].to_numpy() <= upper)) > 0.8
    ols = result.models["ols"]
    effects = ols.coefficients
    by_number = fitline.whatif(ols, shops(), "z+=1").to_dict()
    assert by_number["mean_change"] == pytest.approx(effects["z"])
    by_level = fitline.whatif(ols, shops().filter(shop="shop 1"), "shop=shop 2").to_dict()

    assert by_level["mean_change"] == pytest.approx(effects["shop=shop 2"] - effects["shop=shop 1"])
    assert by_level["upper"] - by_level["lower"] > 0.5


def test_levels_that_hardly_recur_do_not_give_the_target_away():
    table = shops(400).with_columns(shop=pl.Series([f"shop {row}" for row in range(400)]))
    result = fitline.fit(table, "y", models="ols", features=["shop", "z"])
    assert not any("away" in notice for notice in result.notices)
    assert any("fits every row exactly" in notice for notice in result.notices)


def test_descent_takes_coded_rows_a_few_at_a_time(monkeypatch):
    options = {"models": "sgd", "rate": 1e-3, "steps": 2, "exclude": "w"}
    whole = fitline.fit(shops(), "y", **options).best.coefficients
    monkeypatch.setattr("fitline.models.descent.DRAWN_VALUES", 20_000)
    assert fitline.fit(shops(), "y", **options).best.coefficients == pytest.approx(whole)
