"""Cycles, trends and special days, against the standard library's calendar."""

import datetime

import numpy as np
import polars as pl
import pytest
from dateutil.easter import easter

import fitline
from fitline.models.smooth.special_days import days_after_easter, find_special_days

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
EPOCH = datetime.date(1970, 1, 1)


def daily(first, last):
    days = pl.date_range(datetime.date(first, 1, 1), datetime.date(last, 12, 31), eager=True)
    time = days.to_physical().to_numpy() / 365.2425
    holidays = [
        -30 * ((day.month, day.day) == (12, 25))
        + 25 * (day.month == 11 and day.weekday() == 3 and 22 <= day.day <= 28)
        - 20 * ((easter(day.year) - day).days == 2)
        for day in days
    ]
    season, weekend = np.sin(2 * np.pi * time), days.dt.weekday().to_numpy() > 5
    truth = 5 * (time - 50) + 10 * season + weekend * (8 + 6 * season) + holidays
    y = truth + np.random.default_rng(first).normal(0, 2, len(days))
    return pl.DataFrame({"day": days, "y": y}), truth


@pytest.fixture(scope="module")
def model():
    return fitline.fit(daily(2012, 2019)[0], "y", models=["smooth"], holdout=0.05).best


def test_easter_is_dateutils():
    sundays = np.array([(easter(year) - EPOCH).days for year in range(1600, 3000)])
    assert not days_after_easter(sundays).any()


def test_special_days_are_found_and_named(model):
    names = set(model.parts["day (special days)"].axes[0].values)
    assert {"Dec 25", "fourth Thu of Nov", "Easter -2 days"} <= names
    assert len(names) <= 6
    assert "Dec 25 (-" in " ".join(str(model).split())


def test_later_years_follow_the_trend_the_cycle_and_the_holidays(model):
    new, truth = daily(2020, 2021)
    errors = model.predict(new) - truth
    assert np.sqrt(np.mean(errors**2)) < 1.2
    assert abs(errors).max() < 5


def test_noise_and_one_storm_make_no_special_days():
    found = 0
    for seed in range(10):
        residuals = np.random.default_rng(seed).normal(size=1500)
        residuals[700] = 40
        found += len(find_special_days(np.arange(15_000, 16_500), residuals, np.ones(1500)))
    assert found <= 2


def test_hours_differ_by_weekday():
    start = datetime.datetime(2024, 1, 1)
    times = pl.datetime_range(start, start + datetime.timedelta(84), "1h", eager=True)
    hour, is_working = times.dt.hour().to_numpy(), times.dt.weekday().to_numpy() < 6
    truth = 10.0 * is_working * np.isin(hour, [8, 17, 22]) + 5 * ~is_working * (hour == 14)
    table = pl.DataFrame(
        {"at": times, "y": truth + np.random.default_rng(0).normal(size=len(hour))}
    )
    fitted = fitline.fit(table, "y", models=["smooth"], folds=2).best
    assert np.sqrt(np.mean((fitted.predict(table) - truth) ** 2)) < 0.4
