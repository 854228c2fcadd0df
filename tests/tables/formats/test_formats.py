import gzip
import io
import json
import zipfile
from datetime import date, datetime, time
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest

from fitline import FitlineError
from fitline.tables import limits

FRAME = pl.DataFrame(
    {
        "x": [1 / 3, None, 1e-12, 4.0],
        "n": [1, 2, 3, 5],
        "kind": ["a", "b", None, "a"],
        "ok": [True, False, True, None],
        "day": [date(2020, 1, day) for day in (1, 2, 3, 20)],
    }
)
ANSWER = FRAME.cast({"day": pl.Datetime("us"), "ok": pl.Float64}).to_dict(as_series=False)


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


def zipped(file):
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("data/table.csv", FRAME.write_csv())


WRITERS = {
    "parquet": FRAME.write_parquet,
    "arrow": FRAME.write_ipc,
    "arrows": FRAME.write_ipc_stream,
    "jsonl": FRAME.write_ndjson,
    "json": FRAME.write_json,
    "zip": zipped,
    "xlsx": lambda path: path.write_bytes(workbook(data=[FRAME.columns, *FRAME.rows()])),
}


@pytest.mark.parametrize("kind", WRITERS)
def test_format_is_told_from_the_bytes(kind, tmp_path, read, cells):
    path = tmp_path / "table [1].bin"
    WRITERS[kind](path)
    assert cells(read(path)) == cells(read(path.read_bytes())) == ANSWER
    with pytest.raises(FitlineError):
        read(path.read_bytes()[:40])


@pytest.mark.parametrize(
    "convert",
    [
        pl.DataFrame.lazy,
        pl.DataFrame.to_pandas,
        pl.DataFrame.to_arrow,
        pl.DataFrame.to_dicts,
        lambda frame: frame.to_dict(as_series=False),
        lambda frame: frame.to_pandas().convert_dtypes(),
        lambda frame: frame.to_pandas().astype(object),
        lambda frame: frame.to_pandas(use_pyarrow_extension_array=True),
    ],
)
def test_tables_in_memory(convert, read, cells):
    assert cells(read(convert(FRAME))) == ANSWER


def test_types_in_memory(read, cells):
    frame = pd.DataFrame(
        {
            "code": pd.Categorical([1, 2, 1]),
            "money": [Decimal("1.5"), Decimal(2), None],
            "wait": pd.to_timedelta([1, 2, None], unit="min"),
            "when": pd.to_datetime(["2020-01-01 12:00"] * 3).tz_localize("Europe/Oslo"),
            "mixed": [1, "2.5", np.nan],
            7: np.float32([1, 2, 3]),
        }
    )
    assert cells(read(frame)) == {
        "code": ["1", "2", "1"],
        "money": [1.5, 2, None],
        "wait": [60, 120, None],
        "when": [datetime(2020, 1, 1, 12)] * 3,
        "mixed": [1, 2.5, None],
        "7": [1, 2, 3],
    }


def test_floats_in_memory_are_not_copied(read):
    values = np.arange(1000.0)
    table = read(pl.DataFrame({"x": values}))
    assert np.shares_memory(table.head(5)["x"].to_numpy(), values)


def test_workbook_with_cover_title_and_totals(read, cells):
    rows = [[None, 1.5, time(6), "007"], [None, "n/a", time(7), "A"], [None, 2, time(8), "A"]]
    sheet = [["Report"], [], [None, 2020, "at", "code"], *rows, [], [None, "Total", None, 3]]
    data = workbook(cover=[["Read me"], ["Made by", "Ann"]], data=sheet, other=[["z"], [1]])
    table = read(data)
    assert "'data'" in table.origin
    assert cells(table) == {
        "2020": [1.5, None, 2],
        "at": [time(6), time(7), time(8)],
        "code": ["007", "A", "A"],
    }
    assert read(data, sheet="OTHER").names == ("z",)
    with pytest.raises(FitlineError, match="'cover', 'data' and 'other'"):
        read(data, sheet="nope")


def test_json_lines_with_changing_keys_and_a_broken_line(read, cells):
    records = [{"a": 1, "b": {"c": 2}}, {"A": "3"}, {"a": 4, "late": "x"}]
    table = read("\n".join([*map(json.dumps, records), '{"a": ']))
    assert cells(table) == {"a": [1, 3, 4], "b.c": [2, None, None], "late": [None, None, "x"]}
    assert "line 4" in table.notices[0]


def test_folder_of_files_in_other_dialects(tmp_path, read, cells):
    (tmp_path / "part-2.csv").write_text("a,b\n1.5,2\n3,4\n")
    (tmp_path / "part-10.csv").write_text("B;A\n6;5,5\n")
    (tmp_path / "README.txt").write_text("Not a table.")
    assert cells(read(tmp_path)) == {"a": [1.5, 3, 5.5], "b": [2, 4, 6]}
    (tmp_path / "part-11.csv").write_text("a,c\n1,2\n")
    with pytest.raises(FitlineError, match="'b' and 'c'"):
        read(tmp_path)


def test_partitioned_parquet_keeps_its_partition_column(tmp_path, read, cells):
    pd.DataFrame({"x": [1, 2], "k": ["a", "b"]}).to_parquet(tmp_path, partition_cols=["k"])
    assert cells(read(tmp_path)) == {"x": [1, 2], "k": ["a", "b"]}


def far_cell():
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    "make",
    [
        lambda: "1," * limits.MAX_COLUMNS + "1\n",
        lambda: "a,b\n1,2\n2," + "x" * (limits.MAX_CELL_BYTES + 1) + "\n3,4\n",
        lambda: (
            "a,b\n"
            + "1,y\n" * 40_000
            + "2,"
            + "x" * (limits.MAX_CELL_BYTES + 1)
            + "\n"
            + "1,y\n" * 9999
        ),
        lambda: "x" * (limits.MAX_LINE_BYTES + 9),
        lambda: gzip.compress(b"1,2\n" * 2**18) * 70,
        far_cell,
    ],
)
def test_input_past_a_limit_is_refused(make, read):
    with pytest.raises(FitlineError, match="limit"):
        read(make())
