"""The verdict's sentences, each against the scores that it speaks of."""

import re

import numpy as np
import pytest
from reference import data_file

import fitline

NO_SKILL = "No model does clearly better than predicting the mean"
LINES = ["mean", "ols", "ridge"]


def verdict(data, target="y", **options):
    return fitline.fit(data, target, **options).to_dict()["verdict"]


def line(count, seed=0, noise=1.0):
    x, errors = np.random.default_rng(seed).normal(size=(2, count))
    return {"x": x, "y": 3 * x + noise * errors}


@pytest.mark.parametrize("options", [{}, {"holdout": 0.3}, {"models": ["ols"]}])
@pytest.mark.parametrize("seed", range(4))
def test_one_huge_row_does_not_hide_a_good_fit(seed, options):
    data = line(40, seed, 0.3)
    data["x"][seed], data["y"][seed] = 1e4, 3e4
    found = verdict(data, **{"models": LINES} | options)
    assert "predicting the mean" not in found


def test_a_lead_that_grows_with_time_is_clear():
    steps = np.arange(120.0)
    data = {"t": steps, "x": 1.06**steps, "y": 1.06**steps + 0.1 * line(120)["y"]}
    result = fitline.fit(data, "y", time="t", features="x", models=["mean", "ols"])
    assert not result.to_dict()["models"]["mean"]["gap_to_best"]["clear"]
    assert re.search(r"Its lead over mean \(.*\) is clear", result.to_dict()["verdict"])


@pytest.mark.parametrize("count", [20, 200])
def test_noise_is_seldom_said_to_beat_the_mean(count):
    tables = (line(count, seed) | {"x": line(count, 99 + seed)["x"]} for seed in range(30))
    assert sum(NO_SKILL in verdict(table, models=LINES) for table in tables) >= 28


def test_a_sure_but_tiny_lead_is_called_slight():
    found = verdict(line(50_000, noise=30), models=["mean", "ols"])
    assert "only slightly better than predicting the mean" in found and NO_SKILL not in found


def test_a_tie_is_not_a_lead():
    found = verdict(line(3000), models=LINES)
    assert "ridge scores all but the same" in found and "lead over ridge" not in found
    assert "lead" not in verdict(data_file("traps/new_rows/claims.csv"), models=LINES)


def test_rounding_is_no_lead():
    found = verdict(line(50, noise=0), models=LINES)
    assert "exact, but for rounding" in found and "lead" not in found
    assert "exact" not in verdict(line(50, noise=1e-4), models=LINES)


def test_a_random_walk_gets_no_equation_from_a_model_that_loses():
    models = ["mean", "last_value", "ols", "lasso"]
    text = str(fitline.fit(data_file("traps/new_rows/walk.csv"), "level", models=models))
    assert "No model forecasts clearly better than the last value" in " ".join(text.split())
    assert "equation" not in text


def test_findings_stay_with_their_own_model():
    path = data_file("traps/new_rows/airline.csv")
    text = str(fitline.fit(path, "passengers", models=["ols", "forecast"]))
    marks = "What forecast found", "yearly cycle", "equation, from ols (RMSE", "Levels are measured"
    places = [text.index(mark) for mark in marks]
    assert places == sorted(places)
