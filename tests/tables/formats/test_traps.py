"""Small files on which rows were once lost, against their known answers."""

import numpy as np
import pytest
from reference import data_file

from fitline import FitlineError
from fitline.tables.design.new_rows import open_for_design
from fitline.tables.design.planning import plan_design

SURVEY = ["StartDate", "Progress", "Duration (in seconds)", "Finished", "ResponseId"]
TRAPS = {
    "quote.csv": (200, ["item", "x", "y"], {}),
    "ditto.csv": (200, ["item", "x", "y"], {}),
    "two_tables.csv": (30, ["column_1", "x", "y"], {"x": 1.77476}),
    "trailing_word.txt": (600, ["year", "mm", "tmax", "rain"], {}),
    "metadata_block.csv": (30, ["x", "z", "y"], {"x": 1.99249, "z": -0.99751}),
    "hash_comments.txt": (30, ["first", "second", "result"], {}),
    "hash_comments_long.txt": (30, ["column_1", "column_2", "column_3"], {}),
    "title_as_header.txt": (30, ["year", "mm", "tmax", "rain"], {}),
    "survey_three_headers.csv": (30, [*SURVEY, "Q1", "Q2", "Q3", "arm"], {}),
    "ticker_three_headers.csv": (40, ["Date", "Close", "High", "Low", "Open", "Volume"], {}),
    "merged_labels.xlsx": (40, ["site", "dose", "growth"], {"dose": 2.00262}),
    "subtotals.csv": (80, ["region", "x", "y"], {}),
    "total_first.csv": (20, ["area", "before", "after"], {}),
    "small.dta": (30, ["x", "z", "y"], {"x": 1.99249, "z": -0.99751}),
    "small.sav": (30, ["x", "z", "y"], {"x": 1.99249, "z": -0.99751}),
    "small.sqlite": (30, ["x", "z", "y"], {"x": 1.99249, "z": -0.99751}),
}


def trap(name):
    return data_file(f"traps/files/{name}")


@pytest.mark.parametrize("batch_rows", [None, 7])
@pytest.mark.parametrize("name", TRAPS)
def test_rows_names_and_slopes(name, batch_rows, read, cells, small_batches):
    if batch_rows:
        small_batches(batch_rows)
    rows, names, slopes = TRAPS[name]
    table = read(trap(name))
    assert (table.rows, list(table.names)) == (rows, names)
    assert not any(column.missing for column in table.columns)
    if slopes:
        found = cells(table)
        x = np.column_stack([*(found[name] for name in slopes), np.ones(rows)])
        fitted = np.linalg.lstsq(x, found[names[-1]])[0][:-1]
        assert fitted == pytest.approx(list(slopes.values()), abs=1e-5)
    design, _ = plan_design(table, names[1:2])
    assert open_for_design(trap(name), design).rows == rows


def test_merged_label_covers_its_rows(read):
    assert set(read(trap("merged_labels.xlsx")).profile("site").levels.values()) == {10}


def test_another_code_page_is_not_guessed_but_the_option_is_named(read):
    table = read(trap("gbk_names.csv"))
    assert "--encoding" in table.notices[0]
    with pytest.raises(FitlineError, match="--encoding"):
        table.find("价格")
    table = read(trap("gbk_names.csv"), encoding="gbk")
    assert (table.names, table.notices) == (("城市", "面积", "价格"), ())


@pytest.mark.parametrize(("name", "format"), [("small.arff", "ARFF"), ("small.libsvm", "LIBSVM")])
def test_text_formats_are_refused_by_name(name, format, read):
    with pytest.raises(FitlineError, match=format):
        read(trap(name))
