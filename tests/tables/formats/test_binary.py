"""Files of other programs, written here by those programs' own libraries."""

import gzip
import io
import pickle
import sqlite3
import sys
import zipfile
from contextlib import closing, suppress
from datetime import date, datetime, timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyreadstat
import pytest
import xlsxwriter
from pyarrow import parquet

from fitline import FitlineError
from fitline.tables.design.new_rows import open_for_design
from fitline.tables.design.planning import plan_design

SURVEY = pd.DataFrame(
    {
        "region": [1.0, 2, 3, 1, 2, np.nan] * 2,
        "age": [20.0, 31, 45, 52, 67, 98] * 2,
        "day": [date(2020, 1, day) for day in range(1, 13)],
    }
)
LABELS = {"region": {1: "North", 2: "South", 3: "East"}, "age": {98: "Refused"}}


@pytest.mark.parametrize("write", [pyreadstat.write_dta, pyreadstat.write_sav])
def test_value_labels_make_a_category_unless_few_codes_have_them(write, tmp_path, read, cells):
    write(SURVEY, path := tmp_path / "survey", variable_value_labels=LABELS)
    table = read(path)
    assert cells(table)["region"] == ["North", "South", "East", "North", "South", None] * 2
    assert cells(table)["age"] == SURVEY["age"].tolist()
    assert cells(table)["day"][1] == datetime(2020, 1, 2)
    assert "--na" in table.notices[0]
    assert read(path, na=["98"]).profile("age").missing == 2
    as_codes = read(path, roles={"region": "number"})
    assert cells(as_codes)["region"][:3] == [1, 2, 3]
    for trained in table, as_codes:
        again = open_for_design(path, plan_design(trained, ["region"])[0])
        assert cells(again)["region"] == cells(trained)["region"]


def test_codes_that_spss_calls_missing_are_missing(tmp_path, read):
    pyreadstat.write_sav(SURVEY, path := tmp_path / "survey", missing_ranges={"age": [98]})
    assert read(gzip.compress(path.read_bytes())).profile("age").missing == 2


@pytest.mark.parametrize(
    "write",
    [
        pyreadstat.write_xport,
        pyreadstat.write_por,
        lambda frame, path: frame.to_stata(path, version=114, write_index=False),
    ],
)
def test_older_statistical_formats(write, tmp_path, read, cells):
    write(SURVEY[["age"]], path := tmp_path / "survey")
    assert list(cells(read(path)).values()) == [SURVEY["age"].tolist()]


def test_sqlite_table_is_the_only_one_or_is_named(tmp_path, read, cells):
    with closing(sqlite3.connect(path := tmp_path / "my #1?.db")) as database:
        database.executescript(
            'PRAGMA journal_mode = WAL; CREATE TABLE "a""b" (x, y);'
            """INSERT INTO "a""b" VALUES (1, 2.5), ('3', NULL), (4.5, 1);"""
        )
    answer = {"x": [1, 3, 4.5], "y": [2.5, None, 1]}
    assert cells(read(path)) == cells(read(path.read_bytes())) == answer
    design, _ = plan_design(read(path), ["x"])
    with closing(sqlite3.connect(path)) as database:
        database.executescript("CREATE TABLE notes (z); INSERT INTO notes VALUES (7);")
    with pytest.raises(FitlineError, match="--sheet"):
        read(path)
    assert cells(read(path, sheet="notes")) == {"z": [7]}
    assert open_for_design(path, design).rows == 3


def workbook(sheets, formats=(), **options):
    with xlsxwriter.Workbook(file := io.BytesIO(), options) as book:
        styles = [book.add_format({"num_format": form}) for form in formats]
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for line, row in enumerate(rows):
                for at, cell in enumerate(row):
                    sheet.write(line, at, cell, styles[at] if at < len(styles) else None)
    return file.getvalue()


@pytest.mark.parametrize("date_1904", [False, True])
@pytest.mark.parametrize("form", ["[h]:mm:ss", "h:mm"])
def test_durations_in_either_date_system(form, date_1904, read, cells):
    hours = [6, 27.5, 49.25, 24, 3]
    rows = [["took", "y"], *([hour / 24, at] for at, hour in enumerate(hours))]
    found = cells(read(workbook({"runs": rows}, [form], date_1904=date_1904)))["took"]
    text = "took,y\n6:00:00,0\n27:30:00,1\n49:15:00,2\n24:00:00,3\n3:00:00,4\n"
    assert found == cells(read(text))["took"]
    assert np.divide(found, found[0]) == pytest.approx(np.divide(hours, 6))


ROWS = [[1.5, 2], [2.5, 7], [4, 3], [8, 1]]


@pytest.mark.parametrize("header", [[["x", "y"]], [["x", "x"]], []])
@pytest.mark.parametrize(
    "cover", [[["No warranty is given."]], [["x"], ["is a length"]], [["x", "y"], ["m", "kg"]]]
)
def test_prediction_takes_the_sheet_that_fitting_took(cover, header, read):
    data = workbook({"about": cover, "data": [*header, *ROWS]})
    table = read(data)
    for name in table.names:
        again = open_for_design(io.BytesIO(data), plan_design(table, [name])[0])
        assert (again.origin, again.rows) == (table.origin, len(ROWS))


def test_sheet_with_a_repeated_header_totals_and_a_second_table(read, cells):
    rows = [[f"k{i}", 1.25 * i * i + 3, 100 - 7.5 * i] for i in range(12)]
    totals = ["Yhteensä", *(sum(row[at] for row in rows) for at in (1, 2))]
    names, other = ["k", "x", "y"], [[], ["By year"], ["year", "sum"], [2020, 5]]
    table = read(workbook({"data": [names, *rows[:5], names, *rows[5:], totals, *other]}))
    assert cells(table)["x"] == [row[1] for row in rows]
    assert "--header 18" in " ".join(table.notices)


def parquet_bytes(table):
    parquet.write_table(table, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize("frequency", ["M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-WED", "D", "h"])
def test_a_period_is_its_start(frequency, read, cells):
    periods = pd.Series([*pd.period_range("1968-11-20", periods=30, freq=frequency), pd.NaT])
    frame = pd.DataFrame({"p": periods, "y": 1})
    starts = [*periods[:-1].dt.start_time.tolist(), None]
    assert cells(read(frame.to_parquet()))["p"] == cells(read(frame))["p"] == starts


@pytest.mark.parametrize("in_file", [False, True])
def test_arrow_types_that_polars_lacks(in_file, read, cells, capfd):
    def opened(**columns):
        return read(parquet_bytes(pa.table(columns)) if in_file else pa.table(columns))

    india = pa.array([0, 3600], pa.timestamp("s", "+05:30"))
    assert cells(opened(t=india))["t"] == [datetime(1970, 1, 1, hour, 30) for hour in (5, 6)]
    west = pa.array([0, 3_600_000], pa.timestamp("ms", "-03:30"))
    assert cells(opened(t=west))["t"][0] == datetime(1969, 12, 31, 20, 30)
    for kind in pa.decimal128(38, 2), pa.decimal256(38, 2), pa.decimal256(76, 38):
        numbers = pa.array([Decimal("1e35"), Decimal("2.5")], kind)
        assert cells(opened(d=numbers))["d"] == pytest.approx([1e35, 2.5])
    short, long = cells(opened(w=pa.array([5, 500], pa.duration("ns"))))["w"]
    assert long == pytest.approx(100 * short, abs=0) and short > 0
    nested = [{"a": 1, "b": {"c": "p"}}, None, {"a": 3, "b": {"c": "p"}}]
    assert cells(opened(s=nested)) == {"s.a": [1, None, 3], "s.b.c": ["p", None, "p"]}
    assert not capfd.readouterr().err


def test_wide_decimals_name_the_extra_that_reads_them(read, monkeypatch):
    data = parquet_bytes(pa.table({"d": pa.array([Decimal(1)], pa.decimal256(60, 2))}))
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(FitlineError, match=r"fitline\[arrow\]"):
        read(data)


@pytest.mark.parametrize("writer", ["write_ipc", "write_parquet", "write_ipc_stream"])
def test_a_corrupt_file_is_read_or_refused_without_a_panic(writer, read, capfd):
    frame = pl.DataFrame({"x": np.arange(40.0), "k": ["a", "b"] * 20, "w": timedelta(1)})
    getattr(frame, writer)(file := io.BytesIO())
    random = np.random.default_rng(0)
    for place in random.integers(8, file.tell() - 8, 80):
        data = bytearray(file.getvalue())
        data[place] ^= 0xFF
        with suppress(FitlineError):
            read(bytes(data))
    assert not capfd.readouterr().err


def zipped(name):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr(name, "x")
    return file.getvalue()


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (gzip.compress(b"X\n\0\0\0\3\0\4\3\1"), "R data"),
        (b"\x89HDF\r\n\x1a\n\0\0", "HDF5"),
        (b"MATLAB 5.0 MAT-file, Platform", "MATLAB"),
        (pickle.dumps([1.5]), "pickle"),
        (b"\x28\xb5\x2f\xfd\0\0", "Zstandard"),
        (b"<!DOCTYPE html><table>", "web page"),
        (zipped("word/document.xml"), "Word"),
        (zipped("x.npy"), "NumPy"),
    ],
)
def test_other_formats_are_refused_by_name(data, name, read):
    with pytest.raises(FitlineError, match=name):
        read(data)


@pytest.mark.parametrize("pattern", ["**/*.csv", "**", "*", "year=*/**/part.csv", "**/**/*.csv"])
def test_a_pattern_finds_every_file_and_keeps_the_columns_of_folders(
    pattern, tmp_path, read, cells
):
    root = tmp_path / "run=7"
    for at, folder in enumerate(["year=2019", "year=2020/a", "year=2021/a/b"]):
        (root / folder).mkdir(parents=True)
        (root / folder / "part.csv").write_text(f"x\n{at}\n")
    (root / "_SUCCESS").touch()
    assert cells(read(root / pattern)) == {"x": [0, 1, 2], "year": [2019, 2020, 2021]}
    as_a_shell_gives_them = sorted(root.rglob("*.csv"))
    table = read(as_a_shell_gives_them)
    assert cells(table)["year"] == [2019, 2020, 2021]
    one_year = open_for_design(root / "year=2019", plan_design(table, ["year"])[0])
    assert cells(one_year) == {"year": [2019]}
