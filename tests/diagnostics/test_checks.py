import numpy as np
import polars as pl
import pytest
from reference import data_file
from scipy import stats

import fitline
from fitline.evaluation.chance import chi_squared_limit, t_limit


def clean(count, seed=0):
    random = np.random.default_rng(seed)
    a, b = random.random((2, count))
    shop = random.choice(["x", "y", "z"], count)
    return {"a": a, "b": b, "shop": shop, "y": 5 * a + 5 * b + random.standard_normal(count)}


def problems(data, models=("ols",), **options):
    checks = fitline.fit(data, "y", models=models, **options).checks
    return {check.kind: check for check in checks if check.material}


def notices(data, target="y", **options):
    found = fitline.fit(data, target, models=["mean"], **options).notices
    return " ".join(notice for notice in found if "away" in notice or "Redundant" in notice)


@pytest.mark.parametrize(("count", "tables"), [(15, 60), (50, 60), (400, 40), (200_000, 1)])
def test_clean_tables_are_left_in_peace(count, tables):
    results = [fitline.fit(clean(count, seed), "y", models=["ols"]) for seed in range(tables)]
    assert (
        sum("Checks" in repr(result) or bool(result.notices) for result in results) <= tables / 20
    )


def test_what_is_certain_but_slight_is_not_mentioned():
    data = clean(200_000)
    noise = data["y"] - 5 * data["a"] - 5 * data["b"]
    data["y"] += 2 * data["a"] ** 2 + 0.3 * data["a"] * noise
    data["like_a"] = data["a"] + 0.05 * np.random.default_rng(1).standard_normal(200_000)
    assert not problems(data)


def test_curvature_is_sized_and_its_fix_is_recognised():
    data = clean(1000)
    curve = 15 * (data["b"] - 0.5) ** 2
    data["y"] += curve
    (found,) = problems(data).values()
    assert (found.kind, found.columns) == ("curvature", ("b",))
    assert found.size == pytest.approx(1 - 1 / np.sqrt(1 + curve.var()), abs=0.03)
    assert "--degree 2" in found.remedy
    assert "terms already" in problems(data, ["ols", "terms"])["curvature"].remedy
    assert not problems(data, degree=2)


def test_a_curve_shows_in_eleven_rows():
    x = np.arange(4.0, 15)
    assert "curvature" in problems({"x": x, "y": np.round(9 - (x - 11) ** 2 / 8, 1)})


def test_uneven_spread_is_placed_unless_weights_allow_for_it():
    data = clean(2000)
    sizes = np.where(data["shop"] == "z", 4.0, 1)
    data["y"] = 5 * data["a"] + sizes * np.random.default_rng(1).standard_normal(2000)
    (found,) = problems(data).values()
    assert found.size == pytest.approx(4, rel=0.15)
    assert "with shop=z" in found.finding
    assert not problems(data | {"w": sizes**-2}, weights="w")


def test_outliers_are_named_by_their_row_in_the_input():
    data = clean(300)
    data["y"][[40, 7]] += [30, -20]
    data["y"][2] = np.nan
    found = problems(data)["outliers"]
    assert found.rows == (41, 8)
    assert found.size == pytest.approx(1300 / 1600, abs=0.05)
    assert "--model huber" in found.remedy
    assert "already" in problems(data, ["huber"])["outliers"].remedy


def test_wild_rows_outside_the_sample_are_still_named():
    data = clean(300_000)
    data["y"][[123_456, 9]] += [800, -600]
    found = problems(data)["outliers"]
    assert found.rows == (123_457, 10)
    assert found.size == pytest.approx(1 / 1.3, abs=0.02)


@pytest.mark.parametrize("model", ["ols", "ridge"])
def test_an_influential_row_comes_with_the_slope_without_it(model):
    data = clean(100)
    data["a"][30] = 20
    found = problems(data, [model], features="a")
    without = np.polyfit(np.delete(data["a"], 30), np.delete(data["y"], 30), 1)[0]
    assert found["influence"].rows == (31,)
    assert f"to {without:.2f}" in found["influence"].finding
    assert not {"curvature", "spread"} & found.keys()


def test_collinearity_gives_the_inflation_factor():
    data = clean(200)
    data["c"] = data["a"] + 0.02 * np.random.default_rng(1).standard_normal(200)
    columns = ["a", "b", "c"]
    (found,) = problems(data, features=columns).values()
    inflation = np.linalg.inv(np.corrcoef([data[name] for name in columns])).diagonal()
    assert set(found.columns) == {"a", "c"}
    assert found.size == pytest.approx(inflation.max())
    assert "collinearity" not in problems(clean(200), degree=4)


def test_the_json_has_every_check():
    checks = fitline.fit(clean(100), "y", models=["ols"]).to_dict()["checks"]
    kinds = ["curvature", "spread", "outliers", "influence", "collinearity"]
    assert [check["kind"] for check in checks] == kinds


@pytest.mark.parametrize(
    "leak",
    [
        lambda y: y,
        lambda y: np.round(1.8 * y + 32, 1),
        lambda y: np.exp(-y),
        lambda y: pl.Series(y**3).scatter(range(0, 300, 3), None),
        lambda y: np.round(y),
        lambda y: np.array(["low", "mid", "high"])[np.digitize(y, [4, 6])],
    ],
)
def test_a_column_made_from_the_target_gives_it_away(leak):
    data = clean(300)
    assert notices(data | {"leak": leak(data["y"])}).startswith("leak gives the target away")


def test_a_price_per_unit_gives_the_price_away():
    data = clean(300)
    data |= {"y": data["y"] + 9, "a": data["a"] + 1}
    assert "a and rate give" in notices(data | {"rate": np.round(data["y"] / data["a"], 2)})


def test_strong_effects_are_not_giveaways():
    data = clean(300)
    assert not notices(data | {"y": data["y"] + 100 * (data["shop"] == "x")})
    is_open = data["b"] > 0.2
    assert not notices(data | {"open": is_open, "y": np.abs(data["y"]) * is_open})
    assert not notices({"a": data["a"], "y": 2 * data["a"]})


def test_the_doses_of_a_precise_assay_are_no_giveaway():
    dose, noise = np.tile(2.0 ** np.arange(-4, 4), 20), np.random.default_rng(0).normal(size=160)
    y = dose / (4 + dose) + 0.003 * noise
    assert not notices({"dose": dose, "run": np.arange(160) // 16, "y": y})


def test_a_code_for_a_category_is_redundant():
    data = clean(300)
    twin = {"code": np.char.upper(np.char.add(data["shop"], "!"))}
    assert "code follows exactly from shop" in notices(data | twin)


def test_columns_that_are_missing_together_are_not_redundant():
    data = clean(300)
    data["a"][:20] = data["b"][:20] = np.nan
    assert not notices(data)


def test_real_files():
    assert "casual and registered give" in notices(data_file("wild/bike_day.csv"), "cnt")
    assert "X4 follows exactly from X2 and X3" in notices(data_file("wild/ENB2012_data.xlsx"), "Y1")
    assert "away" not in notices(data_file("wild/SeoulBikeData.csv"), "Rented Bike Count")
    assert not notices(data_file("wild/peach_spectra_brix.csv"), "Brix")


@pytest.mark.parametrize("freedom", [4, 9, 100])
def test_the_approximate_limits_are_close(freedom):
    assert chi_squared_limit(freedom, 1e-4) == pytest.approx(
        stats.chi2.isf(1e-4, freedom), rel=0.04
    )
    assert t_limit(freedom, 1e-3) == pytest.approx(stats.t.isf(5e-4, freedom), rel=0.06)


def checks_of(data, models=("ols",), target="y", **options):
    return {c.kind: c for c in fitline.fit(data, target, models=models, **options).checks}


@pytest.mark.parametrize("count", [60_000, 300_000])
@pytest.mark.parametrize("row", [5, 43_210])
def test_a_typo_outside_the_sample_sways_the_line(count, row):
    data = clean(count)
    data["a"][row] = 60
    found = checks_of(data, features="a")["influence"]
    without = np.polyfit(np.delete(data["a"], row), np.delete(data["y"], row), 1)[0]
    assert found.material and found.rows == (row + 1,) and f"to {without:.2f}" in found.finding


def test_an_all_clear_from_a_sample_says_so():
    data = clean(60_000)
    assert "sample" not in checks_of(data)["influence"].finding
    assert "in a sample of" in checks_of(data, ["ridge"])["influence"].finding
    assert "in a sample of 4,000" in checks_of(data)["curvature"].finding
    assert not any("sample" in check.finding for check in checks_of(clean(300)).values())


def test_a_row_too_far_out_for_arithmetic_is_not_cleared():
    data = clean(100)
    data["a"][9] = 1e9
    assert (
        "Row 10 alone decides the least-squares slope of a" in problems(data)["influence"].finding
    )


def test_a_slope_that_does_not_visibly_move_is_not_quoted():
    x = np.append(np.arange(30.0), 60)
    y = 1.1 * x + np.append(np.random.default_rng(0).normal(0, 1e-3, 30), 0.02)
    assert not checks_of({"x": x, "y": y})["influence"].material


def test_a_large_inflation_factor_is_never_cleared():
    data = clean(100_000)
    data["c"] = data["a"] + 0.05 * np.random.default_rng(1).standard_normal(100_000)
    found = checks_of(data)["collinearity"]
    assert not found.material and f"(VIF {found.size:.0f})" in found.finding and found.size > 20
    assert "blur no number" in checks_of(clean(200))["collinearity"].finding


@pytest.mark.parametrize("options", [{"holdout": 0.5}, {"time": "t"}])
def test_ordinary_rows_of_a_small_held_out_set_are_not_far_off(options):
    for seed in range(5):
        assert "outliers" not in problems(clean(200, seed) | {"t": np.arange(200)}, **options)


def test_many_far_rows_are_a_tail_and_the_mean_has_no_low_predictions():
    path = data_file("traps/new_rows/claims.csv")
    result = fitline.fit(path, "y", models=["mean"])
    (found,) = (check for check in result.checks if check.material)
    squares = np.sort(
        (result.comparison.scored.y - result.comparison.entries["mean"].predictions) ** 2
    )
    assert f"worst 5% of the rows cause {squares[-100:].sum() / squares.sum():.0%}" in found.finding


def test_a_dominant_row_is_named_even_where_errors_are_large():
    data, noise = clean(1000), np.random.default_rng(1).standard_normal(1000)
    data["y"] = 5 * data["b"] + np.exp(3 * data["a"]) * noise
    row = int(data["a"].argmax())
    data["y"][row] = 95
    assert problems(data)["outliers"].rows[0] == row + 1


def test_the_sizes_quoted_are_those_of_the_errors():
    data = clean(1000)
    data["y"] = 5 * data["b"] + (0.1 + data["a"]) * np.random.default_rng(1).standard_normal(1000)
    result = fitline.fit(data, "y", models=["ols"])
    sizes = abs(data["y"] - result.comparison.entries["ols"].predictions)[np.argsort(data["a"])]
    high, low = sizes[-200:].mean(), sizes[:200].mean()
    said = f"{high:.3f} on average where a is high, and {low:.3f} where it is low"
    assert said in problems(data)["spread"].finding


def test_copies_are_no_evidence_of_a_curve():
    tables = (pl.concat([pl.DataFrame(clean(80, seed))] * 4) for seed in range(12))
    assert not any({"curvature", "spread"} & problems(table).keys() for table in tables)


def test_a_random_walk_has_no_curve_or_outliers_but_errors_that_grow():
    path = data_file("traps/new_rows/walk.csv")
    found = checks_of(path, ["last_value", "ols"], "level")
    assert [check.kind for check in found.values() if check.material] == ["spread"]
    assert found["spread"].finding.startswith("Errors grow with the distance ahead")
    assert "curvature" not in found


def curvature(data, models, **options):
    result = fitline.fit(data, "y", models=models, **options)
    errors = {name: model.held_out.rmse for name, model in result.models.items()}
    return next(check for check in result.checks if check.kind == "curvature"), errors


def test_a_sharp_curve_costs_what_the_table_shows():
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 140)
    data = {
        "x": x,
        "y": 4 * np.sin(1.3 * x) * np.exp(-((x - 5) ** 2) / 6) + random.normal(size=140),
    }
    found, errors = curvature(data, ["ols", "smooth"])
    saved = 1 - errors["smooth"] / errors["ols"]
    assert found.size == pytest.approx(saved) and f"costs {saved:.0%}" in found.finding
    assert curvature(data, ["ols"])[0].size == pytest.approx(saved, abs=0.08)


def test_a_curve_in_few_subjects_gets_no_all_clear():
    random = np.random.default_rng(0)
    hours, who = np.tile([0, 0.3, 0.6, 1, 2, 3.5, 5, 7, 9, 12, 24], 10), np.repeat(range(10), 11)
    y = 10 * (np.exp(-hours / 9) - np.exp(-1.5 * hours)) + random.normal(size=110)
    data = {"who": who, "hours": hours, "dose": random.random(110), "y": y}
    found, errors = curvature(data, ["ols", "smooth"], group="who")
    assert found.material and found.columns == ("hours",)
    assert found.size == pytest.approx(1 - errors["smooth"] / errors["ols"])
    assert "no clear curve" not in curvature(data, ["ols"], group="who")[0].finding


def test_a_gain_that_a_penalty_gives_too_is_no_curve():
    random = np.random.default_rng(0)
    x = random.normal(size=(60, 38))
    data = pl.DataFrame(x).with_columns(y=3 * x[:, 0] + random.normal(size=60))
    found, errors = curvature(data, ["ols", "lasso", "terms"])
    assert errors["terms"] < 0.8 * errors["ols"] and not found.material


def test_a_yes_or_no_has_neither_uneven_errors_nor_far_off_rows():
    random = np.random.default_rng(0)
    x = random.normal(size=600)
    data = {"x": x, "y": 1.0 * (2 * x - 2 + random.logistic(size=600) > 0)}
    kinds = {check.kind for check in fitline.fit(data, "y", models="ols").checks}
    assert "curvature" in kinds and not kinds & {"spread", "outliers"}


@pytest.mark.parametrize(("share", "is_long"), [(0.04, True), (0.2, False)])
def test_a_tail_is_called_long_only_if_it_matters(share, is_long):
    data, random = clean(1000), np.random.default_rng(1)
    data["y"] += random.choice([-15, 15], 1000) * (random.random(1000) < share)
    (found,) = (c for c in fitline.fit(data, "y", models="ols").checks if c.kind == "outliers")
    assert "worst 5%" in found.finding
    assert found.material == ("long tail" in found.finding) == is_long
