"""Lines that are copied to the output whole are just what writing their cells would give."""

import csv

import numpy as np
import polars as pl
import pytest

import fitline
from fitline.budgets import reading
from fitline.tables.chunks import Original
from fitline.tables.write import write_table

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")

HEADER = "x,kind,prediction,note"
USUAL = [f"{row / 4 - 9:.2f},{'ab'[row % 2]},00{row},café {row}" for row in range(150)]
ODD_LINES = [
    *("1,a,1,=1+1", "1,a,1, @x", "1,a,1,-2+3", "1,a,1,＝1", "-inf,a,1,n", "1,a,-inf,n"),
    *("\t1,a,1,n", '1,a,1,"n, o"', '"1",a,1,n', '1,a,1,5" nail', "1,a,1,n\r2,b,1,o"),
    *("\ufeff1,a,1,n", "1,a,1,+cmd"),
    *("-nan,a,1,n", "", ",,,", "NA,a,1,", " 1 , a ,+1,-", "1e3,a,1,#n", "# a comment", HEADER),
]  # fmt: skip


@pytest.fixture(scope="module")
def model():
    x = np.linspace(-9, 9, 40)
    table = pl.DataFrame({"x": x, "kind": ["a", "b"] * 20, "y": x + np.cos(9 * x)})
    return fitline.fit(table, "y", models="ols").best


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(reading, "BATCH_ROWS", 30)
    monkeypatch.setattr(reading, "MEMORY_BYTES", 0)


def assert_as_from_cells(model, data, folder, suffix="csv", **options):
    found, expected = folder / f"found.{suffix}", folder / f"expected.{suffix}"
    fitline.predict(model, data, output=found, interval=0.8, **options)
    write_table([fitline.predict(model, data, interval=0.8, **options)], expected)
    assert found.read_bytes() == expected.read_bytes()


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("odd", ODD_LINES)
def test_with_an_odd_line(model, tmp_path, odd, end):
    (tmp_path / "new.csv").write_bytes(end.join([HEADER, *USUAL[:75], odd, *USUAL[75:]]).encode())
    assert_as_from_cells(model, tmp_path / "new.csv", tmp_path)


def test_files_with_other_columns_and_other_separators(model, tmp_path):
    paths = [tmp_path / name for name in ("a.csv", "b.csv", "c.csv")]
    paths[0].write_text("\n".join([HEADER, *USUAL]), "utf-8")
    paths[1].write_text("\n".join(["x,kind,other,note", *USUAL]), "utf-8")
    paths[2].write_text("\n".join([HEADER, *USUAL]).replace(",", ";"), "utf-8")
    for data in paths[:2], paths[::2]:
        assert_as_from_cells(model, data, tmp_path)
    assert_as_from_cells(model, paths[0], tmp_path, "tsv")


def test_a_new_column_of_text_is_quoted(tmp_path):
    (path := tmp_path / "new.csv").write_text("\n".join([HEADER, *USUAL]), "utf-8")
    model = fitline.fit(path, "x", models="knn", k=2, features="kind").best
    assert_as_from_cells(model, path, tmp_path, nearest=2)


def test_usual_lines_are_not_split_again(model, tmp_path, monkeypatch):
    (tmp_path / "new.csv").write_text("\n".join([HEADER, *USUAL]), "utf-8")
    split, frame = [], Original.frame
    monkeypatch.setattr(Original, "frame", lambda self: split.append(self) or frame(self))
    fitline.predict(model, tmp_path / "new.csv", output=tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    assert header == ["x", "kind", "prediction (input)", "note", "prediction"]
    assert [",".join(row[:-1]) for row in rows] == USUAL
    assert len(split) == 1
