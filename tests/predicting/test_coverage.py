"""90% intervals hold for the row in hand, over many seeds of each kind of table."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from series import days, months

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


def later(y, dates=None):
    table = pl.DataFrame({"date": days(len(y)) if dates is None else dates, "y": y})
    return table[: len(y) * 7 // 8], table[len(y) * 7 // 8 :]


def walk(random):
    return later(np.cumsum(random.normal(size=240)))


def trend_with_noise(random):
    return later(10 + 0.1 * np.arange(240) + random.normal(size=240))


def returning(random):
    y = random.normal(size=240)
    for step in range(1, 240):
        y[step] += 0.7 * y[step - 1]
    return later(y)


def seasonal_growth(random):
    time = np.arange(120)
    logs = 0.01 * time + 0.2 * np.sin(time * np.pi / 6) + np.cumsum(random.normal(0, 0.01, 120))
    return later(100 * np.exp(logs + random.normal(0, 0.03, 120)), months(120))


def grouped(random, column, labels):
    group, x = np.repeat(np.arange(40), 8), random.normal(size=320)
    y = x + random.normal(0, 2, 40)[group] + random.normal(size=320)
    return pl.DataFrame({column: labels[group], "x": x, "y": y}), group


def unseen_level(random):
    table, group = grouped(random, "kind", np.array([f"k{n}" for n in range(40)]))
    return table.filter(group < 12), table.filter(group >= 12)


def new_subject(random):
    table, group = grouped(random, "patient", np.arange(40))
    return table.filter(group < 25), table.filter(group >= 25)


def known_subject(random):
    table, _ = grouped(random, "patient", np.arange(40))
    is_new = np.arange(320) % 8 > 5
    return table.filter(~is_new), table.filter(is_new)


def halves(x, y):
    table = pl.DataFrame({"x": x, "y": y})
    return table[: len(y) // 2], table[len(y) // 2 :]


def past_the_range(shape):
    def tables(random):
        x = np.append(random.uniform(0, 10, 80), random.uniform(10, 14, 80))
        return halves(x, shape(x) + random.normal(0, 2, 160))

    return tables


def mostly_zero(share):
    def tables(random):
        x = random.normal(size=1000)
        claims = random.random(1000) > share - 0.08 * np.tanh(x)
        return halves(x, claims * np.exp(random.normal(5 + 0.3 * x, 1)))

    return tables


def zero_or_one(random):
    x = random.normal(size=1000)
    return halves(x, 1.0 * (random.random(1000) < 1 / (1 + np.exp(2 - 3 * x))))


ALONG_TIME = {"models": ["last_value", "ols", "forecast"]}
FAMILIES = {
    "a random walk": (walk, ALONG_TIME, 60, 0.95),
    "a trend": (trend_with_noise, ALONG_TIME, 30, 0.95),
    "a series that returns to its mean": (returning, ALONG_TIME, 40, 0.95),
    "seasonal growth": (seasonal_growth, ALONG_TIME, 60, 0.95),
    "an unseen level": (unseen_level, {"models": ["ols"]}, 40, 0.95),
    "a new subject": (new_subject, {}, 16, 0.95),
    "a new absorbed subject": (new_subject, {"formula": "y ~ x | patient"}, 30, 0.95),
    "a known subject": (known_subject, {}, 10, 0.95),
    "a line past the range": (past_the_range(lambda x: 3 * x), {"models": ["ols"]}, 40, 0.95),
    "a curve past the range": (past_the_range(np.square), {"models": ["terms"]}, 30, 0.95),
    "kNN past the range": (past_the_range(lambda x: 3 * x), {"models": ["knn"]}, 30, 0.95),
    "half zeros": (mostly_zero(0.5), {"models": ["ols"]}, 10, 0.95),
    "nine in ten zeros": (mostly_zero(0.9), {"models": ["ols"]}, 10, 0.95),
    "zeros and ones": (zero_or_one, {"models": ["ols", "knn"]}, 10, 1.0),
}


@pytest.mark.parametrize("family", FAMILIES)
def test_coverage(family):
    simulate, options, seeds, most = FAMILIES[family]
    shares = []
    for seed in range(seeds):
        table, new = simulate(np.random.default_rng(seed))
        _, lower, upper = fitline.fit(table, "y", **options).best.predict(new, interval=0.9)
        shares.append(np.mean((lower <= new["y"].to_numpy()) & (new["y"].to_numpy() <= upper)))
    assert 0.86 <= np.mean(shares) <= most


def test_a_line_on_a_dozen_rows_gives_the_classical_interval(tmp_path):
    random, new = np.random.default_rng(0), np.array([0.5, 6.0, 20.0])
    x = random.uniform(0, 10, 12)
    y = 2 * x - 5 + random.normal(size=12)
    fitline.fit({"x": x, "y": y}, "y", models=["ols"], save=tmp_path / "m")
    expected = sm.OLS(y, sm.add_constant(x)).fit().get_prediction(sm.add_constant(new))
    found = fitline.load(tmp_path / "m").predict({"x": new}, interval=0.95)
    np.testing.assert_allclose(np.array(found[1:]).T, expected.conf_int(obs=True))


def test_widths_do_not_follow_columns_in_which_subjects_differ_by_chance():
    followed = 0
    for random in map(np.random.default_rng, range(10)):
        table, group = grouped(random, "patient", np.arange(40))
        table = table.with_columns(age=random.random(40)[group], dose=random.random(40)[group])
        model = fitline.fit(table, "y", models="ols", group="patient").best
        followed += bool(model.with_intervals.calibration.spread.trends)
    assert followed <= 1
