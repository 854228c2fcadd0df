"""One row as a dict gets the prediction and the notices of a table of that row."""

import pickle
import warnings
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
from exported_models import CASES, case, shop

import fitline
from fitline.predicting.model import Predictor

ODD = [
    *(None, float("nan"), float("inf"), True, False, 0, 1, -0.0, 0.5, 7, -3, -999, 9999, 1e6),
    *(2**70, np.float32(2.5), np.int64(3), "", " ", "NA", "n/a", "new", "EAST", "yes", "1,234"),
    *("58%", "3", "a\0b", "\ud800", "2019-03-04", "2019-02-30", "2019-03-04T05:06", "3/4/19"),
    *("2019-03-04 24:00", date(2019, 12, 25), date(1900, 1, 1), date(9999, 12, 31), time(5)),
    *(datetime(1969, 3, 9, 2, 30, 1, 5), datetime(2019, 1, 1, tzinfo=UTC), timedelta(1), [1, 2]),
]
SLOW_OR_ALIKE = {"wide", "many levels", "gd", "sgd", "brute", "elasticnet", "huber", "terms_knn"}


def outcome(model, data):
    with warnings.catch_warnings(record=True, action="always") as caught:
        try:
            predictions = model.predict(data)
        except fitline.FitlineError as error:
            return [], [str(error)]
    return predictions, [str(warning.message) for warning in caught]


def assert_as_in_a_table(model, row):
    columns = {name: cell if isinstance(cell, list) else [cell] for name, cell in row.items()}
    (found, notices), (expected, expected_notices) = outcome(model, row), outcome(model, columns)
    assert notices == expected_notices, row
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-9, err_msg=repr(row))


def assert_on_odd_rows(model, rows):
    random = np.random.default_rng(0)
    for row in rows:
        assert_as_in_a_table(model, row)
    for name in list(rows[0])[:4]:
        for cell in ODD:
            assert_as_in_a_table(model, rows[random.integers(len(rows))] | {name: cell})


@pytest.mark.parametrize("name", [name for name in CASES if name not in SLOW_OR_ALIKE])
def test_every_kind_of_model_on_every_kind_of_cell(name):
    model, new, _ = case(name)
    assert_on_odd_rows(model, new.drop("y", strict=False).to_dicts())


@pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
@pytest.mark.parametrize("na", [None, ["true", 0, "2019-03-04", "new"]])
def test_columns_with_conventions_after_loading(na):
    random = np.random.default_rng(0)
    share, days = random.integers(20, 90, 120), random.integers(0, 900, 120)
    dates = [date(2018, 1, 1) + timedelta(int(day)) for day in days]
    table = pl.DataFrame(
        {
            "share": [f"{value}%" for value in share],
            "day": [f"{day:%d/%m/%Y}" for day in dates],
            "depth": np.where(np.arange(120) % 9, random.uniform(0, 9, 120), -999),
            "is_new": days % 2 == 0,
            "y": share + days / 50 + random.normal(size=120),
        }
    )
    model = pickle.loads(pickle.dumps(fitline.fit(table, "y", models="ridge", na=na).best))
    assert_on_odd_rows(model, [{"share": 58, "day": dates[0], "depth": 3.5, "is_new": True}])


def test_a_known_subjects_effect_is_added_to_a_prediction_that_is_at_its_floor():
    model = fitline.Model(replace(case("subjects")[0].predictor, bounds=(0.0, np.inf)))
    for number in range(12):
        assert_as_in_a_table(model, {"patient_id": f"p{number}", "x": -1.0})


def test_keys_are_matched_as_names_are():
    model, row = case("ols")[0], {"x": 2.0, "z": 0.5, "kind": "east", "member": True}
    for other in {" x": 5.0}, {"X": 5.0}, {"note": "text"}, {1: 2}, {"more": [1, 2]}:
        assert_as_in_a_table(model, other | row)
    assert_as_in_a_table(model, {name.upper(): cell for name, cell in row.items()})
    assert_as_in_a_table(model, {"x": 2.0})
    assert_as_in_a_table(case("subjects")[0], {"x": 2.0})


@pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
@pytest.mark.parametrize("name", ["ols", "ridge", "terms", "formula"])
def test_usual_rows_with_gaps_need_no_table(name, monkeypatch):
    model, rows = case(name)[0], shop(0, 300).head(40)
    expected = model.predict(rows)
    monkeypatch.delattr(Predictor, "predicted")
    np.testing.assert_allclose([model.predict(row)[0] for row in rows.to_dicts()], expected)


@pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
@pytest.mark.parametrize("name", ["knn", "kernel", "blend"])
def test_models_that_hold_rows_answer_as_in_a_batch(name, monkeypatch):
    random = np.random.default_rng(0)
    (x, z), (kinds, shops) = (
        random.normal(size=(2, 900)),
        random.integers([[3], [60]], size=(2, 900)),
    )
    table = pl.DataFrame(
        {
            "x": x,
            "z": pl.Series(np.where(np.arange(900) % 9, z, np.nan), nan_to_null=True),
            "kind": [f"kind {kind}" for kind in kinds],
            "shop": [f"shop {shop}" for shop in shops],
            "y": np.sin(2 * x * z) + x**2 + kinds + np.sin(shops) + random.normal(0, 0.2, 900),
        }
    )
    model = fitline.fit(table, "y", models=name, split="shuffled").best
    assert model.predictor.design.layout, "The shops should travel as codes."
    assert model.predictor.fitted.stored_rows()
    rows = table.drop("y").head(40).with_columns(pl.col("x") / 2).to_dicts()
    rows += [rows[1] | {"shop": "new"}, rows[2] | {"kind": "new"}, dict.fromkeys(rows[0])]
    expected = model.predict(pl.DataFrame(rows))
    assert_as_in_a_table(model, rows[1] | {"x": 50.0})
    monkeypatch.delattr(Predictor, "predicted")
    np.testing.assert_allclose([model.predict(row)[0] for row in rows], expected, atol=1e-12)
