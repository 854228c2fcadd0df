"""Files that releases wrote from synthetic tables, and their answers. Never write either again.

`messy/table.csv` has stamps with offsets, two-digit years, times, percents, prices, spellings that
were merged, gaps and -999. Its models saw the first 240 rows, and a new level comes after those.
`messy/new.csv` adds other offsets, unseen levels and values far outside the training range.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
RELEASED = Path(__file__).with_name("format_1")
MESSY = RELEASED / "messy"
WHATIF = json.loads((RELEASED / "whatif.json").read_text())
ANSWERS = json.loads((MESSY / "answers.json").read_text())
BOUNDED = ("prediction", "lower", "upper")


def check_whatif(model, rows, answers):
    for answer in answers["whatif"]:
        found = fitline.whatif(model, rows, answer["set"], interval=0.9).to_dict()
        expected = {key: value for key, value in answer.items() if key != "set"}
        if expected["lower"] == expected["upper"] == 0:  # A model that ignores the column has none.
            expected |= {"lower": None, "upper": None}
        assert {key: found[key] for key in expected} == pytest.approx(expected), answer["set"]


def check_messy(model, answers):
    found = model.predict(MESSY / "new.csv", interval=0.9)
    np.testing.assert_allclose(found, [answers[key] for key in BOUNDED])
    check_whatif(model, MESSY / "new.csv", answers)


@pytest.mark.parametrize("name", WHATIF)
def test_each_model_gives_the_same_predictions_intervals_and_whatif(name):
    expected = pl.read_csv(RELEASED / "expected.csv").filter(model=name)
    model, rows = fitline.load(RELEASED / f"{name}.fitline"), expected.select("x", "z", "kind")
    np.testing.assert_allclose(model.predict(rows, interval=0.9), expected[BOUNDED].to_numpy().T)
    check_whatif(model, rows, WHATIF[name])
    assert model.to_dict()["target"] == "y"


@pytest.mark.parametrize("name", ANSWERS)
def test_cells_are_read_as_they_were_also_after_saving_again(name, tmp_path):
    model = fitline.load(MESSY / f"{name}.fitline")
    check_messy(model, ANSWERS[name])
    model.save(tmp_path / "again")
    check_messy(fitline.load(tmp_path / "again"), ANSWERS[name])


@pytest.mark.parametrize("name", ["learn_ridge", "learn_sgd"])
def test_a_checkpoint_resumes_as_it_did(name, tmp_path):
    checkpoint, expected = (
        shutil.copy(MESSY / f"{name}.fitline", tmp_path),
        ANSWERS[name]["resumed"],
    )
    found = fitline.learn(MESSY / "table.csv", "y", save=checkpoint).to_dict()
    assert found["rows"] == expected["rows"]
    assert found["running"]["model"]["rmse"] == pytest.approx(expected["rmse"])
    assert found["coefficients"] == pytest.approx(expected["coefficients"])
    # Learning on gives a model of today, whose intervals allow for a level that is new.
    model, rows = fitline.load(checkpoint), MESSY / "new.csv"
    prediction, lower, upper = model.predict(rows, interval=0.9)
    np.testing.assert_allclose(prediction, expected["prediction"])
    changed = ~(np.isclose(lower, expected["lower"]) & np.isclose(upper, expected["upper"]))
    assert np.flatnonzero(changed).tolist() == [7]
    assert lower[7] < expected["lower"][7] < expected["upper"][7] < upper[7]
    check_whatif(model, rows, expected)


FORMAT_2 = RELEASED.with_name("format_2")
FORMAT_2_ANSWERS = json.loads((FORMAT_2 / "answers.json").read_text())


@pytest.mark.parametrize("name", FORMAT_2_ANSWERS)
def test_a_model_of_format_2_gives_the_same_predictions_and_intervals(name):
    found = fitline.load(FORMAT_2 / f"{name}.fitline").predict(FORMAT_2 / "new.csv", interval=0.9)
    # kernel computes in single precision, which another processor may round otherwise.
    np.testing.assert_allclose(found, FORMAT_2_ANSWERS[name], rtol=1e-3)
