"""A model whose held-out error hides a fault is not picked."""

import numpy as np
import polars as pl
import pytest

import fitline
from fitline.comparing.flaws import flaws
from fitline.evaluation.metrics import errors
from fitline.evaluation.ranking import Ranking
from fitline.training.training_set import TrainingSet

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


def budget(seed):
    """A total and its parts, each rounded to cents on its own."""
    random = np.random.default_rng(seed)
    parts = random.normal(9000, 3000, (200, 3))
    table = pl.DataFrame(parts.round(2), ["roads", "water", "power"])
    y = parts @ [1, 2, 3] + random.normal(0, 3000, 200)
    return table.with_columns(total=parts.sum(axis=1).round(2), y=y)


@pytest.mark.parametrize("seed", range(3))
def test_a_rounded_total_does_not_make_the_pick_fragile(seed):
    table = budget(seed)
    result = fitline.fit(table, "y")
    moved = result.best.predict(table.with_columns(pl.all().round())) - result.best.predict(table)
    assert np.abs(moved).max() < 100
    assert "huge and cancel" in result.to_dict()["models"]["ols"]["flaw"]


def test_a_small_difference_that_is_the_signal_is_kept():
    random = np.random.default_rng(0)
    start, length = random.uniform(0, 1e6, 200), random.uniform(0, 10, 200)
    result = fitline.fit({"a": start, "b": start + length, "y": length + random.random(200)}, "y")
    assert result.best.held_out.rmse < 0.35


def test_a_model_that_fails_on_its_own_rows_is_flawed():
    comparison = fitline.fit(budget(0).drop("total"), "y", models=["mean", "ols"]).comparison
    dataset, entries = comparison.dataset, list(comparison.entries.values())
    y, predictions = comparison.scored.y, np.array([entry.predictions for entry in entries])
    ranking = Ranking([errors(y, predictions, None)], y - predictions, None)
    training = TrainingSet(dataset, dataset.plan.final)
    fits = {place: entry.predictor.fitted for place, entry in enumerate(entries)}
    assert not flaws(training, ranking, fits, [entry.training for entry in entries])
    assert list(flaws(training, ranking, fits, [entries[1].training] * 2)) == [0]
