"""`learn` reads what `fit` reads, or stops where it has learned from a wrong guess."""

import io
import time
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

import fitline
from fitline import FitlineError
from fitline.budgets import reading

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


def stamps(pattern, rows=3000):
    """Ten minutes apart, so the first 1,000 fit either order. `y` rises by 1 a day."""
    moments = (datetime(2020, 1, 1) + timedelta(minutes=10 * row) for row in range(rows))
    return ["time,y\n", *(f"{at:{pattern}},{row / 144}\n" for row, at in enumerate(moments))]


def thousands():
    numbers = [row // 2 + 1 for row in range(3200)]
    return ["x;y\n", *(f"{x:,};{2 * x}\n".replace(",", ".") for x in numbers)]


class Pipe(io.RawIOBase):
    """Sends some lines, and the rest once those have been taken."""

    def __init__(self, lines, cut):
        self._blocks = ["".join(lines[:cut]).encode(), "".join(lines[cut:]).encode(), b""]

    def read(self, _=-1):
        time.sleep(0.25 * (len(self._blocks) == 2))
        return self._blocks.pop(0)


def written(path, lines):
    path.write_text("".join(lines))
    return path


def slope(result):
    return next(iter(result.model.coefficients.values()))


@pytest.mark.parametrize("is_large", [False, True])
@pytest.mark.parametrize(
    ("lines", "expected"), [(stamps("%d/%m/%Y %H:%M"), 1), (thousands(), 2)], ids=["dates", "1.000"]
)
def test_later_rows_of_a_file_settle_its_first(lines, expected, is_large, tmp_path, monkeypatch):
    if is_large:
        monkeypatch.setattr(reading, "BATCH_ROWS", 500)
        monkeypatch.setattr(reading, "SURVEY_BYTES", 0)
    result = fitline.learn(written(tmp_path / "a.csv", lines), "y")
    assert result.to_dict()["rows"]["used"] == len(lines) - 1
    assert slope(result) == pytest.approx(expected, rel=1e-4)


def test_what_only_late_rows_show_is_read_as_fit_reads_it(tmp_path):
    random, rows = np.random.default_rng(0), 3000
    is_late, x = np.arange(rows) > 1500, random.uniform(0, 9, rows).round(2)
    gene = np.where(is_late, random.integers(3, size=rows), 0)
    table = {
        "x": np.where(is_late & (random.random(rows) < 0.05), -999, x),
        "gene": np.array(["AA", "Aa", "aa"])[gene],
        "day": [f"2020-01-{row % 9 + 1:02}" if row > 1500 else None for row in range(rows)],
        "y": x + 10 * gene + random.normal(0, 0.1, rows),
    }
    pl.DataFrame(table).write_csv(data := tmp_path / "a.csv")
    learned, fitted = fitline.learn(data, "y").model, fitline.fit(data, "y", models=["ols"]).best
    assert learned.predictor.design.readings == fitted.predictor.design.readings
    assert_allclose(learned.predict(data), fitted.predict(data), atol=0.01)


def test_a_column_that_starts_late_on_a_pipe_may_hold_dates():
    days = [datetime(2020, 1, 1) + timedelta(row % 9) for row in range(500)]
    lines = ["x,day,y\n", *["1,,0\n", "2,,0\n"] * 1100]
    lines += [f"1,{day:%Y-%m-%d},{day.day}\n" for day in days]
    found = fitline.learn(Pipe(lines, 2100), "y").model.coefficients
    assert found["day (days since 2020-01-01)"] == pytest.approx(1, abs=1e-3)


def test_a_pipe_stops_where_a_guess_is_disproved_and_the_option_mends_it(tmp_path):
    lines = ["time,y\n", *["01.02.2020,1\n", "01.03.2020,2\n"] * 1100, "01.13.2020,12\n"]
    with pytest.raises(FitlineError, match="--date-order mdy and --restart"):
        fitline.learn(Pipe(lines, 2100), "y", save=tmp_path / "m")
    result = fitline.learn(
        Pipe(lines, 2100), "y", save=tmp_path / "m", date_order="mdy", restart=True
    )
    assert slope(result) == pytest.approx(1, abs=1e-3)


def test_a_pipe_stops_at_a_cell_that_reads_two_ways_and_goes_on_with_the_option(tmp_path):
    lines, save = ["x;y\n", *["1;2\n", "2;4\n"] * 1100, "1.000;2000\n"], tmp_path / "m"
    with pytest.raises(FitlineError, match="--decimal ','"):
        fitline.learn(Pipe(lines, 2201), "y", save=save)
    result = fitline.learn(io.StringIO(lines[0] + lines[-1]), "y", save=save, decimal=",")
    assert result.to_dict()["rows"]["used"] == 2201
    assert slope(result) == pytest.approx(2, abs=1e-3)


def test_a_pipe_takes_a_decimal_mark_that_no_earlier_row_needed():
    lines = ["x;y\n", *["1;2\n", "2;4\n"] * 1100, *["1,5;3\n"] * 9]
    result = fitline.learn(Pipe(lines, 2201), "y")
    assert result.to_dict()["rows"]["used"] == 2209
    assert slope(result) == pytest.approx(2, abs=1e-3)


def test_one_odd_date_among_proven_ones_is_a_bad_line():
    lines = ["time,y\n", *["13/01/2020,1\n", "14/01/2020,2\n"] * 1100, "01/15/2020,3\n"]
    assert fitline.learn(Pipe(lines, 2201), "y").to_dict()["rows"]["bad"] == 1


def test_rows_added_to_a_file_can_disprove_a_guess_too(tmp_path):
    lines, save = ["time,y\n", *["01.02.2020,1\n", "01.03.2020,2\n"] * 10], tmp_path / "m"
    fitline.learn(written(tmp_path / "a.csv", lines), "y", save=save)
    with pytest.raises(FitlineError, match="--date-order mdy"):
        fitline.learn(written(tmp_path / "a.csv", [*lines, "01.13.2020,12\n"]), "y", save=save)


def test_a_code_for_missing_that_comes_late_on_a_pipe_is_no_number():
    lines = ["x,y\n", *["1,2\n", "2,4\n"] * 1100, "-999,3\n", "1.5,-9999\n"]
    result = fitline.learn(Pipe(lines, 2201), "y")
    assert slope(result) == pytest.approx(2, abs=1e-3)
    assert "-999 stands apart from the other values in x" in "".join(result.notices)
    assert result.to_dict()["rows"]["bad"] == 1


@pytest.mark.parametrize("kind", ["csv", "ndjson"])
@pytest.mark.parametrize("columns", [["x", "k", "y"], ["y", "x", "k"], ["k", "y", "x"]])
def test_a_file_cut_anywhere_in_its_last_line_resumes_exactly(kind, columns, tmp_path):
    x = np.arange(60) * 37 % 200
    table = pl.DataFrame({"x": x, "k": np.array(["nö", "north"])[x % 2], "y": (x / 7).round(2)})
    text = getattr(table[columns], f"write_{kind}")().encode()
    data, ends = tmp_path / "log", [at for at, byte in enumerate(text) if byte == ord("\n")]
    data.write_bytes(text)
    expected = fitline.learn(data, "y").to_dict()
    for cut in range(ends[-6] + 1, ends[-5] + 1):
        data.write_bytes(text[:cut])
        first = fitline.learn(data, "y", save=tmp_path / "m", restart=True).to_dict()
        assert first["rows"]["used"] == 55 or cut == ends[-5]
        if first["rows"]["used"] == 55 and cut > ends[-6] + 1:
            assert "half written" in "".join(first["notices"])
        data.write_bytes(text)
        found = fitline.learn(data, "y", save=tmp_path / "m").to_dict()
        assert (found["coefficients"], found["rows"]["bad"]) == (expected["coefficients"], 0)


def test_a_whole_last_line_needs_no_line_end(tmp_path):
    data = written(tmp_path / "a.csv", ["x,y", *(f"\n{x},{30 - x:.2f}" for x in range(30))])
    assert fitline.learn(data, "y", save=tmp_path / "m").to_dict()["rows"]["used"] == 30


@pytest.mark.parametrize("batch", [100, 10_000])
def test_a_second_table_and_comments_are_left_out_and_counted(batch, tmp_path, monkeypatch):
    monkeypatch.setattr(reading, "BATCH_ROWS", batch)
    lines = ["x,y\n", *(f"{x % 97},{2 * (x % 97)}\n" for x in range(2500))]
    lines[900] = "# the sensor was cleaned\n"
    lines += ["\n", "depth,load\n", *(f"{x},{-x}\n" for x in range(400))]
    result = fitline.learn(written(tmp_path / "a.csv", lines), "y")
    assert result.to_dict()["rows"]["used"] == 2499
    assert all(word in "".join(result.notices) for word in ("another table", "comments"))
    with pytest.raises(FitlineError, match="more than one table"):
        fitline.learn(Pipe(lines, 2100), "y")


def test_a_file_of_two_like_tables_is_refused_before_a_row_is_learned(tmp_path):
    rows = [f"{x},{x * x % 17}\n" for x in range(40)]
    data = written(tmp_path / "a.csv", ["x,y\n", *rows, "\n", "depth,load\n", *rows])
    with pytest.raises(FitlineError, match="more than one table"):
        fitline.learn(data, "y", save=tmp_path / "m")
    assert not (tmp_path / "m").exists()
