"""Which model is picked."""

import numpy as np
import pytest

import fitline
from fitline.evaluation.metrics import errors
from fitline.evaluation.ranking import Ranking


def ranked(*residuals):
    residuals = np.array(residuals)
    y = np.random.default_rng(0).normal(0, 5, residuals.shape[1])
    folds = [errors(y[fold::5], (y - residuals)[:, fold::5]) for fold in range(5)]
    return Ranking(folds, residuals, None)


def noise(rows):
    return np.random.default_rng(1).normal(size=rows)


def test_a_lead_that_rests_on_two_rows_does_not_win():
    lucky, steady = 1.15 * noise(120), noise(120)
    lucky[:2], steady[:2] = 6, 9
    ranking = ranked(lucky, steady)
    assert ranking.order([0, 1]) == [0, 1]
    assert ranking.pick([0, 1]) == 1
    assert ranking.pick([0, 1], unbounded=[1]) == 0


def test_a_model_far_behind_is_not_picked_however_few_rows_put_it_there():
    wild, tame = noise(120), 1.15 * noise(120)
    wild[0] = 30
    ranking = ranked(tame, wild)
    assert not ranking.gap(0, 1).clear
    assert ranking.pick([0, 1]) == 0


@pytest.mark.parametrize(("rows", "expected"), [(12, 0), (100, 1)])
def test_a_tenth_lower_error_wins_unless_the_table_is_tiny(rows, expected):
    assert ranked(noise(rows), 0.9 * noise(rows)).pick([0, 1]) == expected


def test_a_dozen_rows_of_a_straight_line_get_least_squares():
    picks = []
    for seed in range(10):
        x = np.arange(12.0)
        y = 3 + 2 * x + np.random.default_rng(seed).normal(size=12)
        picks.append(
            fitline.fit({"x": np.roll(x, 5)[::-1], "y": np.roll(y, 5)[::-1]}, "y").best.name
        )
    assert picks == ["ols"] * 10


def test_the_screen_says_what_the_best_readable_model_would_cost():
    random = np.random.default_rng(0)
    x = random.uniform(-1, 1, 150)
    table = {"x": x, "y": x + 0.2 * np.sin(6 * x) + random.normal(0, 0.1, 150)}
    result = fitline.fit(table, "y", models=["mean", "ols", "knn"])
    rmse = {name: entry.held_out.rmse for name, entry in result.comparison.entries.items()}
    cost = f"would cost {rmse['ols'] / rmse['knn'] - 1:.0%} more error"
    assert f"Best readable model: ols. Choosing it {cost}" in " ".join(str(result).split())
    assert "readable" not in str(fitline.fit(table, "y", models=["mean", "ols"]))


def test_a_long_comparison_shows_ten_models_and_names_the_rest():
    months = np.arange("2010-01", "2016-01", dtype="datetime64[M]").astype("datetime64[D]")
    y = 50 + np.arange(72) + 9 * np.sin(np.arange(72) * np.pi / 6) + noise(72)
    result = fitline.fit({"month": months, "y": y}, "y")
    lines = [line.replace("*", " ").split() for line in str(result).splitlines()]
    rows = [line[0] for line in lines if len(line) > 4 and line[0] in result.models]
    shown = [name for name in result.models if name in rows[:10]]
    assert len(result.models) > 11
    assert len(shown) == 10
    named = next(line for line in lines if "worse" in line)
    assert set(result.models) - set(shown) <= {word.strip(",") for word in named}


@pytest.mark.parametrize("seed", range(8))
def test_aiming_below_the_mean_of_a_skewed_target_does_not_win(seed):
    y = np.random.default_rng(seed).negative_binomial(0.4, 0.06, 300)
    assert ranked(y - y.mean(), y - 0.6 * y.mean()).pick([0, 1]) == 0


def test_the_mean_is_no_readable_model():
    x = np.random.default_rng(0).uniform(-1, 1, 200)
    result = fitline.fit({"x": x, "y": np.cos(9 * x)}, "y", models=["mean", "lasso", "knn"])
    assert result.best.name == "knn" and "readable" not in str(result)
