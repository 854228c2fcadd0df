"""A baseline and each column's effect, against answers worked out by hand or by brute force."""

import itertools
import math
from dataclasses import replace
from pathlib import Path

import engines
import numpy as np
import polars as pl
import pytest
from exported_models import CASES, case, labelled, people, wide

import fitline
from fitline.budgets.explaining import PREDICTIONS_PER_ROW
from fitline.models.blend import FittedBlend
from fitline.predicting.model import Predictor

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
FORMAT_1 = Path(__file__).parent / "format_1"


def effects(rows):
    return rows.select(pl.selectors.starts_with("effect: ")).to_numpy()


def table(columns=3, rows=300, truth=lambda x: x[:, 0] * x[:, 1] + np.sin(x[:, 2])):
    x = np.random.default_rng(0).uniform(1, 4, (rows, columns))
    return pl.DataFrame(x, list("abcdefghijklmnop"[:columns])).with_columns(y=truth(x))


def shapley_values(model, training, new):
    """From their definition, with each column that is left out at its training mean."""
    names, found = model.features, np.zeros((len(new), len(model.features)))
    for size in range(len(names) + 1):
        for moved in itertools.combinations(names, size):
            means = {name: pl.lit(training[name].mean()) for name in names if name not in moved}
            worth = model.predict(new.with_columns(**means))
            for place, name in enumerate(names):
                sign, others = (1, size - 1) if name in moved else (-1, size)
                found[:, place] += sign * worth / len(names) / math.comb(len(names) - 1, others)
    return found


@pytest.mark.parametrize("name", CASES)
def test_the_parts_of_every_model_sum_to_its_prediction(name):
    model, new, expected = case(name)
    rows = fitline.predict(model, new, explain=True)
    assert rows["prediction"].to_numpy() == pytest.approx(expected, rel=1e-12, nan_ok=True)
    assert rows["baseline"].n_unique() == 1
    assert {f"effect: {column}" for column in model.features} <= set(rows.columns)
    total = rows["baseline"].to_numpy() + effects(rows).sum(axis=1)
    assert total == pytest.approx(expected, rel=1e-9, abs=1e-9, nan_ok=True)
    alone = fitline.predict(model, new[6 % len(new)], explain=True)
    assert effects(alone) == pytest.approx(effects(rows[6 % len(new)]), rel=1e-9, abs=1e-9)


def test_a_line_has_the_mean_for_baseline_and_slope_times_distance_for_effects():
    data = labelled(0, 90, "abc")
    model, number = fitline.fit(data, "y", models="ols").best, data.columns[1]
    rows = fitline.predict(model, data, explain=True)
    assert rows["baseline"][0] == pytest.approx(data["y"].mean())
    by_hand = model.coefficients[number] * (data[number] - data[number].mean())
    assert rows[f"effect: {number}"].to_numpy() == pytest.approx(by_hand.to_numpy())
    assert rows["effect: label"].mean() == pytest.approx(0, abs=1e-12)


def test_a_filled_value_and_an_unseen_level_have_no_effect():
    data = labelled(0, 90, "abc")
    model = fitline.fit(data, "y", models="ols").best
    new = pl.DataFrame({"label": ["z", "a"], data.columns[1]: [None, 1.0]})
    assert effects(fitline.predict(model, new, explain=True))[0] == pytest.approx([0, 0], abs=1e-12)


def test_in_a_column_with_gaps_the_effect_is_from_the_mean_of_the_rest():
    data = table().with_columns(pl.when(pl.col("a") < 3.5).then("a"))
    model = fitline.fit(data, "y", models="ols").best
    rows = fitline.predict(model, data[:1].with_columns(a=data["a"].mean()), explain=True)
    assert rows["effect: a"][0] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    "options",
    [
        {"models": "terms", "terms": ["a * b * c", "log(a) * b", "c > 2"], "only_terms": True},
        {"models": "knn"},
    ],
)
def test_effects_are_shapley_values(options):
    data = table()
    model = fitline.fit(data, "y", folds=2, **options).best
    found = effects(fitline.predict(model, data[:20], explain=True))
    assert found == pytest.approx(shapley_values(model, data, data[:20]), abs=1e-9)


def test_on_a_log_scale_the_change_is_shared_as_the_log_effects_are():
    data = table(truth=lambda x: np.exp(x @ [1, -0.5, 0.2]))
    model = fitline.fit(data, "y", models="terms", folds=2).best
    assert model.settings["target scale"] == "log"
    rows = fitline.predict(model, data[:20], explain=True)
    logs = (data[:20, :3].to_numpy() - data[:, :3].mean().to_numpy()) * [1, -0.5, 0.2]
    change = (rows["prediction"] - rows["baseline"]).to_numpy()
    assert effects(rows) == pytest.approx(logs * (change / logs.sum(axis=1))[:, None], rel=1e-6)


def test_effects_that_cancel_on_a_log_scale_are_still_shown():
    data = table(truth=lambda x: np.exp(x @ [1, -1, 0]))
    model = fitline.fit(data, "y", models="terms", folds=2).best
    new = data.mean().with_columns(pl.col("a", "b") + 0.5)
    rows = fitline.predict(model, new, explain=True)
    half = rows["baseline"][0] / 2
    assert effects(rows)[0] == pytest.approx([half, -half, 0], rel=1e-3, abs=1e-9)


def test_a_known_subject_has_an_effect_and_a_table_without_subjects_has_none():
    model, new, _ = case("subjects")
    own = fitline.predict(model, new, explain=True)["effect: patient_id"]
    assert own[:30].abs().mean() > 1 and own[-1] == 0
    rows = fitline.predict(model, new.drop("patient_id"), explain=True)
    assert not rows["effect: patient_id"].to_numpy().any()


def test_many_columns_cost_a_bounded_number_of_predictions(monkeypatch):
    data, calls = wide(0, 200, 12), []
    model, predict = fitline.fit(data, "y", models="knn", k=5, folds=2).best, Predictor.predict
    monkeypatch.setattr(Predictor, "predict", lambda *given: calls.append(1) or predict(*given))
    with pytest.warns(fitline.FitlineWarning, match="Shapley values.*estimated from 10 orders"):
        rows = fitline.predict(model, data[:50], explain=True)
    assert len(calls) <= PREDICTIONS_PER_ROW
    assert np.corrcoef(effects(rows).ravel(), data[:50, :12].to_numpy().ravel())[0, 1] > 0.6


def test_neighbours_with_a_category_of_many_levels():
    data = labelled(0, 3000, [f"shop {number}" for number in range(300)])
    model = fitline.fit(data, "y", models="knn", k=3, folds=2, roles={"label": "category"}).best
    assert model.predictor.design.layout
    rows = fitline.predict(model, data[:50], explain=True, nearest=1)
    assert rows["nearest rows"].to_list() == [str(row) for row in range(1, 51)]
    total = rows["baseline"].to_numpy() + effects(rows).sum(axis=1)
    assert total == pytest.approx(rows["prediction"].to_numpy())


@pytest.mark.parametrize("path", sorted(FORMAT_1.glob("*.fitline")), ids=lambda path: path.stem)
def test_released_models(path):
    rows = fitline.predict(path, FORMAT_1 / "expected.csv", explain=True)
    total = rows["baseline"].to_numpy() + effects(rows).sum(axis=1)
    assert total == pytest.approx(rows["prediction"].to_numpy(), rel=1e-9)


def test_columns_of_an_earlier_explanation_are_kept_and_the_plot_shows_the_new_one():
    data = table().rename({"a": "Area"})
    model = fitline.fit(data, "y", models="ols").best
    rows = fitline.predict(model, fitline.predict(model, data, explain=True), explain=True)
    assert {"baseline (input)", "effect: Area (input)", "effect: Area"} <= set(rows.columns)
    ax = fitline.plots.explanation(rows, 5, most=2)
    largest = max(model.features, key=lambda name: abs(rows[f"effect: {name}"][5]))
    assert [label.get_text() for label in ax.get_yticklabels()] == [
        "baseline", f"{largest} = {data[largest][5]:.6g}", "2 other columns", "prediction",
    ]  # fmt: skip
    widths = sum(bar.get_width() for bar in ax.patches)
    assert widths == pytest.approx(rows["prediction"][5] - rows["baseline"][5])
    with pytest.raises(fitline.FitlineError, match="explain=True"):
        fitline.plots.explanation(data)
    with pytest.raises(fitline.FitlineError, match="from 0 to 299"):
        fitline.plots.explanation(rows, 300)


def test_the_nearest_rows_are_numbered_as_in_the_training_file(tmp_path):
    data = table().with_columns(pl.when(pl.int_range(300) % 7 > 0).then("y"))
    data.write_csv(tmp_path / "known.csv")
    model, used = tmp_path / "knn.fitline", data.with_row_index(offset=1).drop_nulls()
    fitline.fit(tmp_path / "known.csv", "y", models="knn", k=3, folds=2, save=model)
    new = data[:10].with_columns(pl.col("a") + 0.3)
    rows = fitline.predict(model, new, nearest=3)
    x = used["a", "b", "c"].to_numpy()
    distances = (((new[:, :3].to_numpy()[:, None] - x) / x.std(axis=0)) ** 2).sum(axis=2)
    closest = used["index"].to_numpy()[distances.argsort(axis=1)[:, :3]]
    assert rows["nearest rows"].to_list() == [", ".join(map(str, row)) for row in closest]
    assert rows["prediction"].to_numpy() == pytest.approx(data["y"].to_numpy()[closest - 1].mean(1))
    for other in case("ols")[0], FORMAT_1 / "knn.fitline":
        with pytest.raises(fitline.FitlineError, match="--nearest needs a knn"):
            fitline.predict(other, new, nearest=3)


def test_a_level_of_smooth_is_measured_from_the_average_level():
    data = labelled(0, 600, "aaaaaaaabc").with_columns(pl.col("y") + 9 * (pl.col("label") == "b"))
    rows = fitline.predict(
        fitline.fit(data, "y", models="smooth", folds=2).best, data, explain=True
    )
    assert abs(rows["effect: label"].mean()) < 0.1


def test_a_floor_and_subjects_come_after_a_model_with_no_equation():
    known, new, _ = case("subjects")
    knn = fitline.fit(people(0, 60), "y", models="knn", k=9, folds=2).best.predictor
    model = fitline.Model(replace(known.predictor, fitted=knn.fitted, bounds=(0.5, math.inf)))
    rows = fitline.predict(model, new, explain=True)
    assert rows["baseline"][0] == 0.5 == rows["prediction"].min() < rows["prediction"].max()
    total = rows["baseline"].to_numpy() + effects(rows).sum(axis=1)
    assert total == pytest.approx(rows["prediction"].to_numpy())
    assert rows["effect: patient_id"][-1] == 0 < rows["effect: patient_id"].max()


def test_a_blend_weighs_its_members_effects_and_is_exported_if_they_are():
    data = table()
    models = fitline.fit(data, "y", models=["ridge", "smooth", "knn", "blend"], folds=2).models
    fits = {name: model.predictor.fitted for name, model in models.items()}
    own = {name: effects(fitline.predict(models[name], data[:9], explain=True)) for name in models}
    for other in "knn", "ridge":
        fitted = FittedBlend.of({"smooth": 0.7, other: 0.3}, fits)
        blend = fitline.Model(replace(models["blend"].predictor, fitted=fitted))
        found = effects(fitline.predict(blend, data[:9], explain=True))
        assert found == pytest.approx(0.7 * own["smooth"] + 0.3 * own[other])
    assert blend.coefficients is None
    assert engines.in_python(blend, data[:9]) == pytest.approx(blend.predict(data[:9]), rel=1e-9)


def test_the_nearest_rows_of_a_formula_with_neighbours():
    data = table(rows=600, truth=lambda x: np.sin(3 * x[:, 0] * x[:, 1]))
    model = fitline.fit(data, "y", models="terms_knn", folds=2).best
    assert fitline.predict(model, data[:3], nearest=1)["nearest rows"].to_list() == ["1", "2", "3"]
