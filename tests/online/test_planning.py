"""`learn` gives a column the terms that `fit` gives it, though it plans from the first rows."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


def seasonal(rows, hours):
    when = np.datetime64("2020-01-01T00", "us") + (60 * hours * np.arange(rows)).astype("m8[m]")
    table, moment = pl.DataFrame({"when": when}), pl.col("when").dt
    signal = 10 * (moment.month() / 2).sin() + 3 * (moment.weekday() > 5) + moment.hour() / 5
    return table.with_columns(y=signal + np.random.default_rng(0).normal(size=rows))


def times():
    minutes = np.random.default_rng(0).integers(1440, size=1500)
    cells = [f"{minute // 60:02}:{minute % 60:02}" for minute in minutes]
    return pl.DataFrame({"at": cells, "y": minutes / 10 + 20 * (minutes // 60 == 8)})


TABLES = {
    "days of years": seasonal(1500, 24),
    "hours, whose first rows span no year": seasonal(20_000, 1),
    "hours of a season": seasonal(2400, 1),
    "minutes of a week": seasonal(2000, 1 / 12),
    "weeks": seasonal(300, 168),
    "shuffled": seasonal(1500, 24).sample(fraction=1, shuffle=True, seed=0),
    "times of day": times(),
}


@pytest.mark.parametrize("name", TABLES)
def test_ridge_has_the_terms_and_predictions_of_least_squares(name):
    table = TABLES[name]
    learned, fitted = fitline.learn(table, "y").model, fitline.fit(table, "y", models=["ols"]).best
    assert learned.predictor.design.names == fitted.predictor.design.names
    assert_allclose(learned.predict(table), fitted.predict(table), atol=0.02 * table["y"].std())


@pytest.mark.parametrize("model", ["ridge", "sgd"])
def test_the_seasons_are_learned(model):
    table = seasonal(6000, 24).sample(fraction=1, shuffle=True, seed=0)
    assert fitline.learn(table, "y", model=model).to_dict()["recent"]["model"]["rmse"] < 1.15


def test_months_get_terms_once_a_growing_file_spans_a_year(tmp_path):
    table, data = seasonal(10_000, 1), tmp_path / "log.csv"
    for rows in 2000, 10_000:
        table.head(rows).write_csv(data)
        terms = fitline.learn(data, "y", save=tmp_path / "m").model.coefficients
        assert ("when (month)=Feb" in terms) == (rows == 10_000)
    assert terms == fitline.learn(data, "y").model.coefficients
