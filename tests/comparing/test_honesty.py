"""Held-out scores are earned: nothing about a held-out row reaches the model that predicts it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import train_test_split

import fitline

BASIC = ["mean", "knn", "ols", "ridge", "lasso"]


def messy_table(rows=150, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame({"a": random.normal(size=rows), "b": random.uniform(1, 50, rows)})
    table["kind"] = random.choice(["red", "green", "blue"], rows)
    table["y"] = 2 * table.a + np.log(table.b) + (table.kind == "red") + random.normal(size=rows)
    table.loc[random.random(rows) < 0.2, "a"] = np.nan
    table.loc[:1, "kind"] = ["rare", "rarer"]
    return table


def test_no_model_looks_good_on_noise():
    random = np.random.default_rng(5)
    table = pd.DataFrame(
        random.normal(size=(120, 31)), columns=[*map("x{}".format, range(30)), "y"]
    )
    result = fitline.fit(table, "y")
    assert max(model.held_out.r2 for model in result.models.values()) < 0.03
    assert "No model does clearly better than predicting the mean" in result.to_dict()["verdict"]


@pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
def test_changing_held_out_rows_changes_no_model():
    table = messy_table()
    train, test = train_test_split(np.arange(len(table)), test_size=0.3, random_state=4)
    changed = table.copy()
    changed.loc[test, ["a", "b", "y"]] = changed.loc[test, ["a", "b", "y"]] * -30 + 500
    changed.loc[test[:20], "kind"] = "blue"
    models = [*BASIC, "elasticnet", "huber", "terms"]
    before, after = (
        fitline.fit(data, "y", holdout=0.3, seed=4, models=models) for data in (table, changed)
    )
    new_rows = pd.concat([table.iloc[train], pd.DataFrame({"a": [1.0], "kind": ["new"]})])
    for name in models:
        expected = before.models[name].predict(new_rows)
        assert after.models[name].predict(new_rows) == pytest.approx(expected, abs=1e-6), name


def test_folds_equal_filling_and_fitting_by_hand():
    table = messy_table()
    comparison = fitline.fit(table, "y", models=["ols"]).comparison
    parts = comparison.scored.parts
    expected = np.empty(len(table))
    for fold in range(5):
        train = table[parts != fold]
        shares = train.kind.value_counts(normalize=True)
        dummies = pd.DataFrame({level: 1.0 * (table.kind == level) for level in shares.index})
        dummies.loc[~table.kind.isin(shares.index)] = shares.to_numpy()
        x = np.column_stack([table.a.fillna(train.a.mean()), table.a.isna(), table.b, dummies])
        weights = np.linalg.lstsq(x[parts != fold], train.y)[0]
        expected[parts == fold] = x[parts == fold] @ weights
    assert comparison.entries["ols"].predictions == pytest.approx(expected)
    assert comparison.entries["ols"].held_out.mse == pytest.approx(
        np.mean((table.y - expected) ** 2)
    )


def test_sorted_rows_are_shuffled():
    result = fitline.fit({"x": range(50), "y": range(50)}, "y", models=["knn"])
    assert result.best.held_out.r2 > 0.98


def test_time_validates_only_on_later_rows():
    days = np.random.default_rng(0).permutation(120)
    table = pd.DataFrame(
        {"day": pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D"), "y": days}
    )
    comparison = fitline.fit(table, "y", models=["knn"], k=1, time="day").comparison
    assert comparison.rows_scored == 100
    assert (comparison.entries["knn"].predictions < comparison.scored.y // 20 * 20).all()


@pytest.mark.parametrize("options", [{}, {"folds": 2}, {"holdout": 0.3}])
def test_groups_stay_together(options):
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(40), 6)
    table = {
        "patient": [f"P{n}" if row % 2 else f" p{n}" for row, n in enumerate(patient)],
        "x": random.normal(size=40)[patient],
        "y": random.normal(size=40)[patient],
    }
    leaky = fitline.fit(
        table, "y", features=["x"], models=["knn"], k=1, split="shuffled", **options
    )
    honest = fitline.fit(table, "y", group="patient", models=["knn"], k=1, **options)
    assert leaky.best.held_out.r2 > 0.8
    assert honest.best.held_out.r2 < 0.2
    assert honest.best.features == ["x"]


@pytest.mark.parametrize("names", ["abc", "cab"])
@pytest.mark.parametrize(("model", "options"), [("ols", {}), ("ridge", {}), ("lasso", {})])
def test_an_unseen_level_gets_the_average(names, model, options):
    table = {"level": list(names) * 10, "y": [10, 20, 90] * 10}
    best = fitline.fit(table, "y", models=[model], **options).best
    with pytest.warns(fitline.FitlineWarning, match="Unseen"):
        assert best.predict({"level": ["z"]}) == pytest.approx([40])


def test_whole_weights_equal_repeated_rows():
    table = messy_table(60)
    table["w"] = np.random.default_rng(1).integers(0, 4, 60)
    repeated = table.loc[table.index.repeat(table.w)].drop(columns="w")
    weighted = fitline.fit(table, "y", weights="w", models=["ols"]).best
    plain = fitline.fit(repeated.reset_index(drop=True), "y", models=["ols"]).best
    assert weighted.coefficients == pytest.approx(plain.coefficients)
    assert weighted.training.mse == pytest.approx(plain.training.mse)


def test_rows_without_a_target_are_dropped_and_counted():
    table = messy_table()
    table.loc[[3, 9], "y"] = np.nan
    filled = fitline.fit(table, "y", models=["ols"]).to_dict()
    dropped = fitline.fit(table, "y", models=["ols"], missing="drop").to_dict()
    assert (filled["rows"]["read"], filled["rows"]["used"]) == (150, 148)
    assert "Dropped 2 rows with no value in y." in filled["notices"]
    assert dropped["rows"]["used"] == len(table.dropna())


def test_a_column_that_is_one_value_or_blank_in_a_fold_adds_no_noise():
    table = messy_table()
    table["flag"] = np.where(np.arange(150) % 3, np.nan, 0.3)
    table.loc[6, "flag"] = 1000.7
    result = fitline.fit(table, "y", features=["b", "flag"], models=["ols", "ridge", "knn"])
    assert all(model.held_out.max_error < 12 for model in result.models.values())


def test_a_constant_target_has_no_r2():
    record = fitline.fit({"x": range(20), "y": [0.1] * 20}, "y").to_dict()
    assert record["best"] == "mean"
    assert {model["held_out"]["r2"] for model in record["models"].values()} == {None}
