"""Durations, compact stamps, the local clock, centuries, and the order of day and month."""

from datetime import date, datetime, time, timedelta, timezone

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fitline.tables.chunks import Text
from fitline.tables.values.cells import Marks
from fitline.tables.values.durations import parse_durations
from fitline.tables.values.readings import Reading, convert

THIS_YEAR = date.today().year


@pytest.mark.parametrize(
    ("name", "texts", "values"),
    [
        ("v", ["27:30:00", "2:15:00", "-0:30:00"], [27.5, 2.25, -0.5]),
        ("v", ["19:30", "25:15"], [19.5, 25.25]),
        ("v", ["5:30", "4:45"], [5.5, 4.75]),
        ("v", ["1:30.75", "12:00.00"], [1.5125, 12]),
        ("v", ["45:00", "1:30:36"], [0.75, 1.51]),
        ("v", ["00:05:30", "00:45:00"], [5.5, 45]),
        ("v", ["2h 30m", "45m", "19h", "1h30"], [2.5, 0.75, 19, 1.5]),
        ("v", ["1 hr 30 min", "2 days", "1.5 hours"], [1.5, 48, 1.5]),
        ("v", ["PT1H30M", "P1DT6H"], [1.5, 30]),
        ("v", ["0 days 01:30:00", "1 day, 2:00:00", "-1 days +23:00:00"], [1.5, 26, -1]),
        ("Call duration", ["12:30", "19:45"], [12.5, 19.75]),
        ("start", ["5:30", "4:45"], [time(5, 30), time(4, 45)]),
        ("v", ["9:30", "17:45"], [time(9, 30), time(17, 45)]),
        ("v", ["5:30 am", "4:45 am"], [time(5, 30), time(4, 45)]),
    ],
)
def test_durations_are_numbers(name, texts, values, column, cells):
    assert cells(column(texts, name))[name] == values


def test_a_t_begins_a_duration_only_after_a_p(column, cells):
    teams = ["T1S", "T2H", "T1H", "T3M"]
    assert cells(column(teams))["v"] == teams


@given(st.timedeltas(timedelta(-9999), timedelta(9999)))
def test_durations_read_back_as_python_and_pandas_write_them(length):
    seconds = parse_durations([str(length), str(pd.Timedelta(length))])
    np.testing.assert_allclose(seconds, length.total_seconds(), atol=1e-6, rtol=1e-14)


@pytest.mark.parametrize(
    ("name", "target", "slope"),
    [
        ("duration_over_24h.csv", "fuel", 3.0),
        ("duration_over_24h.xlsx", "fuel", 3.0),
        ("mmss_few.csv", "cost", 0.498),
        ("pace.csv", "pulse", -11.94),
    ],
)
def test_trap_slopes(name, target, slope, fit, trap):
    [found] = fit(trap(name), target).best.coefficients.values()
    assert found == pytest.approx(slope, rel=2e-3)


def test_new_durations_are_in_the_unit_of_training(fit):
    hours = np.arange(1, 40)
    text = fit({"t": [f"{hour}:00:00" for hour in hours], "y": hours}).best
    typed = fit(pd.DataFrame({"t": pd.to_timedelta(hours, "h"), "y": hours})).best
    for model in text, typed:
        for new in (
            ["0:30:00"],
            ["0:30"],
            ["30 min"],
            [time(0, 30)],
            pd.to_timedelta(["30min"]).to_numpy(),
        ):
            assert model.predict({"t": new}) == pytest.approx([0.5])


@pytest.mark.parametrize(
    "text",
    [
        "20220502:0130",
        "20220502T013000Z",
        "20220502 01:30",
        "20220502_013000",
        "2022-05-02 0130",
        "202205020130",
        "20220502013000",
    ],
)
def test_compact_stamps(text, column, cells):
    assert cells(column([text] * 2, "timestamp"))["timestamp"][0] == datetime(2022, 5, 2, 1, 30)


def test_other_long_numbers_are_no_stamps(column):
    assert column(["1651455000", "1651458600"], "timestamp").columns[0].role == "number"
    assert column(["202205020130", "202205020140"], "amount").columns[0].role == "number"
    assert column(["20220502-01", "20220502-02"]).columns[0].reading.kind == "label"


def test_weekdays_are_those_of_the_local_clock(fit, trap):
    week = [f"2023-05-{day}T00:00+09:00" for day in range(22, 29)]
    predicted = fit(trap("tz_daily.csv"), "sales").best
    assert predicted.predict({"day": week}) == pytest.approx([100] * 5 + [150, 100], abs=2)
    assert predicted.predict({"day": ["2023-05-27"]}) == pytest.approx([150], abs=2)


def test_new_stamps_are_put_on_the_clock_of_training(fit, trap):
    model = fit(trap("tz_train.csv"), "kw").best
    naive = model.predict(trap("tz_new_naive.csv"))
    assert naive == pytest.approx([50, 50, 20], abs=2)
    same = ["2023-01-30T17:00Z", "2023-01-30T21:00+01:00", "2023-01-30T20:00-07:00"]
    assert model.predict({"when": same}).tolist() == naive.tolist()
    in_summer = ["2023-01-30T10:00-06:00"]
    assert model.predict({"when": in_summer})[0] == naive[0]


def test_a_named_zone_keeps_its_summer_time(fit):
    when = pl.datetime_range(
        datetime(2023, 3, 10), datetime(2023, 4, 10), "1h", time_zone="Europe/Berlin", eager=True
    )
    model = fit(pl.DataFrame({"when": when, "y": 30.0 * (when.dt.hour() == 8)})).best
    new = ["2023-03-12 08:00", "2023-03-12T07:00Z", "2023-04-02T06:00Z", "2023-04-02T07:00Z"]
    assert model.predict({"when": new}) == pytest.approx([30, 30, 30, 0], abs=1e-6)


@pytest.mark.parametrize("minutes", [540, 330, -420])
def test_typed_moments_are_on_their_own_clock(minutes, read, cells):
    local = [datetime(2023, 1, 7, hour) for hour in (0, 23)]
    aware = [moment.replace(tzinfo=timezone(timedelta(minutes=minutes))) for moment in local]
    assert cells(read({"when": aware}))["when"] == local
    assert cells(read(pd.DataFrame({"when": aware})))["when"] == local


def test_a_reading_of_format_1_keeps_utc_its_century_and_seconds():
    texts = Text.of(pl.Series(["2023-01-02T00:00+09:00", "10/03/47", "20220502:0100"]))
    moments, _ = convert(texts, Reading("date"), Marks())
    assert moments.tolist() == [datetime(2023, 1, 1, 15), datetime(2047, 3, 10), None]
    zoned = pl.Series([datetime(2023, 1, 2)]).dt.replace_time_zone("Asia/Tokyo")
    assert convert(zoned, Reading("date"), Marks())[0].tolist() == [datetime(2023, 1, 1, 15)]
    assert convert(pl.Series([timedelta(hours=1)]), Reading(), Marks())[0].tolist() == [3600]


@pytest.mark.parametrize(
    ("name", "years"),
    [
        ("v", range(1947, 2000)),
        ("v", range(1955, 1966)),
        ("v", range(1995, 2021)),
        ("v", [1965, 2020]),
        ("v", range(THIS_YEAR - 3, THIS_YEAR + 30)),
        ("v", range(THIS_YEAR + 1, THIS_YEAR + 4)),
        ("v", range(THIS_YEAR - 97, THIS_YEAR - 20)),
        ("date of birth", range(THIS_YEAR - 99, THIS_YEAR - 70)),
        ("maturity", range(THIS_YEAR + 10, THIS_YEAR + 30)),
    ],
)
@pytest.mark.parametrize("layout", ["%m/%d/%y", "%d-%b-%y"])
def test_two_digit_years_follow_the_column(name, years, layout, column, cells):
    days = [datetime(year, 3, 15) for year in years]
    assert cells(column([day.strftime(layout) for day in days], name))[name] == days


def test_new_rows_keep_the_century(fit, trap):
    model = fit(trap("two_digit_years.csv"), "premium").best
    short, full = (model.predict({"born": [day]}) for day in ("03/10/40", "1940-03-10"))
    assert short == full


@pytest.mark.parametrize(
    ("start", "step", "count"),
    [("2015-01-01", "MS", 30), ("2015-01-01", "QS", 12), ("2020-03-02", "h", 24 * 9)],
)
@pytest.mark.parametrize("layout", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%d/%m/%y %H:%M"])
def test_even_spacing_settles_the_order(start, step, count, layout, column, cells, small_batches):
    small_batches(50)
    moments = pd.date_range(start, periods=count, freq=step)
    table = column(moments.strftime(layout))
    assert cells(table)["v"] == moments.to_pydatetime().tolist()
    assert table.columns[0].doubt is None


def test_one_impossible_date_does_not_put_the_year_first(column, cells):
    days = [f"{day:02}/01/21" for day in range(1, 29)]
    assert cells(column([*days, "30/02/21"]))["v"][-2:] == [datetime(2021, 1, 28), None]


def test_a_series_may_have_the_year_first(column, cells):
    days = pd.date_range("2021-01-20", periods=90)
    assert cells(column(days.strftime("%y-%m-%d")))["v"] == days.to_pydatetime().tolist()


@pytest.mark.parametrize(
    ("name", "texts", "days"),
    [
        ("v", ["2020 Q2", "2021 Q1"], [(2020, 4, 1), (2021, 1, 1)]),
        ("v", ["2020 APR", "2021 JAN"], [(2020, 4, 1), (2021, 1, 1)]),
        ("v", ["2020-W01", "2020-W53", "2021W01"], [(2019, 12, 30), (2020, 12, 28), (2021, 1, 4)]),
        ("year_month", ["202004", "202101"], [(2020, 4, 1), (2021, 1, 1)]),
    ],
)
def test_periods_are_dates(name, texts, days, column, cells):
    assert cells(column(texts, name))[name] == [datetime(*day) for day in days]


@pytest.mark.parametrize(("name", "first"), [("sales", 202004), ("month", 202013)])
def test_amounts_that_look_like_months_are_numbers(name, first, column, cells):
    assert cells(column([f"{first:.0f}", f"{first + 1:.0f}"], name))[name] == [first, first + 1]
