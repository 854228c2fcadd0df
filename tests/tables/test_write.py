import csv
from datetime import date

import openpyxl
import polars as pl
import pytest

from fitline import FitlineError
from fitline.tables.write import write_table

RISKY = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", " =1", "{=A1}", "<r><t>x</t></r>"]
SAFE = ["-1.5", "-1,5", "+44 20 7946", "-", "a=b", "007"]
FRAME = pl.DataFrame({"=name": RISKY + SAFE}).with_columns(prediction=-1.5)


def test_csv_holds_no_formula(tmp_path):
    write_table([FRAME[:3], FRAME[3:]], tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'=name", "prediction"]
    assert [row[0] for row in rows] == [f"'{cell}" for cell in RISKY[:6]] + RISKY[6:] + SAFE
    assert {row[1] for row in rows} == {"-1.5"}


def test_workbook_holds_text_as_text(tmp_path):
    write_table([FRAME.with_columns(day=date(2020, 1, 2))], tmp_path / "out.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "out.xlsx").active
    assert [(cell.value, cell.data_type) for cell in sheet["A"]] == [
        (text, "s") for text in ["=name", *RISKY, *SAFE]
    ]
    assert (sheet["B2"].value, sheet["C2"].value.date()) == (-1.5, date(2020, 1, 2))


def test_parquet_types_text_only_where_nothing_is_lost(tmp_path):
    first = pl.DataFrame({"whole": ["1"], "late": ["2"], "code": ["3"]})
    second = pl.DataFrame({"whole": [None], "late": ["2.5"], "code": ["007"]}, first.schema)
    write_table([first, second], tmp_path / "out.parquet", from_text=True)
    assert pl.read_parquet(tmp_path / "out.parquet").rows() == [(1, 2.0, "3"), (None, 2.5, "007")]


def test_nothing_is_written_if_the_rows_do_not_fit(tmp_path):
    with pytest.raises(FitlineError, match="worksheet"):
        write_table([pl.DataFrame({"x": range(2**20)})], tmp_path / "out.xlsx")
    assert not list(tmp_path.iterdir())
