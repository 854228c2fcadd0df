"""A model defined in this one file goes through every command."""

from dataclasses import dataclass

import numpy as np
import pytest

import fitline
from fitline.arrays import Floats
from fitline.models import registry
from fitline.models.method import Fitted, Method
from fitline.models.settings import Parameter, whole_number

ROUNDS = Parameter(
    "rounds",
    "--rounds",
    whole_number,
    symbol="rounds",
    meaning="how many steps are added up",
    axis="Rounds (more is more flexible)",
    is_whole=True,
    smooths=False,
)


@dataclass(frozen=True)
class FittedSteps(Fitted):
    mean: float
    steps: Floats
    """A row for each: its column, its threshold, and the heights below and above."""

    def predict(self, x):
        parts = (np.where(x[:, int(j)] > at, high, low) for j, at, low, high in self.steps)
        return self.mean + sum(parts)

    def settings(self, design):
        return {"rounds": len(self.steps)}


class Boosting(Method):
    title = "boosted steps"
    fitted = FittedSteps
    options = (ROUNDS,)
    parameter = ROUNDS

    def fit(self, training, settings):
        rows, steps = training.sample(), []
        left = rows.y - rows.y.mean()
        for turn in range(settings[ROUNDS] or 12):
            column = turn % rows.x.shape[1]
            at = np.quantile(rows.x[:, column], (0.5 + 0.618 * (turn // 2)) % 1, method="lower")
            above = rows.x[:, column] > at
            low, high = left[~above].mean(), left[above].sum() / max(above.sum(), 1)
            steps.append([column, at, low, high])
            left = left - np.where(above, high, low)
        return FittedSteps(float(rows.y.mean()), np.array(steps))

    def candidates(self, training, settings):
        return np.array([1.0, 4.0, 12.0])


METHODS = {"boost": Boosting()}


@pytest.fixture
def table(monkeypatch):
    monkeypatch.setitem(registry.MODULES, "boost", __name__)
    random = np.random.default_rng(0)
    x, z = random.uniform(size=(2, 200))
    return {"x": x, "z": z, "y": 4 * (x > np.median(x)) + 2 * z + random.normal(0, 0.2, 200)}


def test_it_is_compared_saved_and_asked_what_if(table, tmp_path):
    result = fitline.fit(table, "y", models=["ols", "boost"], rounds=8, save=tmp_path / "m")
    assert (result.best.name, result.best.settings) == ("boost", {"rounds": 8})
    loaded = fitline.load(tmp_path / "m")
    assert np.array_equal(loaded.predict(table), result.best.predict(table))
    change = fitline.whatif(loaded, table, "x=0.9").answer.overall
    assert change.lower < change.mean < change.upper
    assert change.mean == pytest.approx(2, abs=0.3)


def test_its_parameter_is_tuned_and_judged(table):
    tuned = fitline.tune(table, "y", "boost", rounds="1:9:4")
    assert (tuned.parameter, tuned.values.tolist()) == ("rounds", [1, 5, 9])
    assert tuned.held_out_mse[0] > tuned.held_out_mse[1]
    assert f"Best: rounds = {tuned.best}," in str(tuned)
    judged = fitline.bias_variance(table, "y", "boost", rounds=1)
    assert judged.values.tolist() == [1, 4, 12]
    assert "boost at rounds = 1 is underfitting" in str(judged)


def test_the_report_explains_its_parameter(table, tmp_path):
    fitline.fit(table, "y", models=["boost"], rounds=8, report=tmp_path / "r.html")
    page = (tmp_path / "r.html").read_text("utf-8")
    assert "boost: rounds, how many steps are added up" in page
    assert "rounds=8" in page


def test_its_option_is_checked(table):
    with pytest.raises(fitline.FitlineError, match="--rounds must be a whole number"):
        fitline.fit(table, "y", models=["boost"], rounds=0)
    with pytest.raises(fitline.FitlineError, match="add --model boost"):
        fitline.fit(table, "y", models=["ols"], rounds=3)
