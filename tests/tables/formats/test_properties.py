import csv
import io
from contextlib import suppress
from datetime import datetime

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline
from fitline import FitlineError
from fitline.tables.design.new_rows import open_for_design
from fitline.tables.design.planning import plan_design
from fitline.tables.values.dates import parse_dates
from fitline.tables.values.numbers import parse_numbers

PIECES = [
    *",,,;\t| \"'\n\n\n\r.-%$(#{}[]:\0",
    *("1", "2", "0", "234", "1e400", "a", "id", "NA", "Total", "true", "date", "é", "\ufeff"),
    *("2020-01-31", "03/04/20", "12:30", "kg", '{"a":', "2019", "PK\x03\x04", "PAR1"),
]
texts = st.lists(st.sampled_from(PIECES), max_size=60).map("".join)
cell_texts = st.lists(st.sampled_from(PIECES[11:]), max_size=2).map("".join)
grids = st.lists(st.lists(cell_texts, min_size=3, max_size=3).map(",".join), max_size=9).map(
    "\n".join
)
any_bytes = st.one_of(st.binary(), texts.map(str.encode), grids.map(str.encode))


@settings(max_examples=300)
@given(any_bytes)
def test_any_bytes_give_a_table_or_a_clear_error(read, data):
    with suppress(FitlineError):
        assert repr(fitline.describe(io.BytesIO(data)))
        table = read(data)
        design, _ = plan_design(table, table.names, 2)
        for rows in table, open_for_design(io.BytesIO(data), design, with_cells=True):
            for batch in rows.batches.stream(lambda batch: batch):
                assert np.isfinite(design.encode(batch.frame)).all()
                assert rows is table or batch.original.height == batch.frame.height


@given(
    st.integers(-(10**13), 10**13),
    st.sampled_from([(",", "."), (".", ","), ("\u00a0", ","), ("'", "."), ("", ",")]),
    st.sampled_from(["{}", "${}", "{} €", " {}% "]),
)
def test_numbers_read_back_as_written(cents, marks, frame):
    text = f"{cents / 100:,.2f}".translate(str.maketrans({",": marks[0], ".": marks[1]}))
    assert parse_numbers([frame.format(text)]).tolist() == [cents / 100]


@given(
    st.datetimes(datetime(1000, 1, 1)).map(lambda moment: moment.replace(microsecond=0)),
    st.sampled_from(["%Y-%m-%dT%H:%M:%S", "%d/%m/%Y %H.%M.%S", "%a, %b %d, %Y %I:%M:%S %p"]),
)
def test_dates_read_back_as_written(moment, layout):
    assert parse_dates([moment.strftime(layout)], "dmy").tolist() == [moment]


@given(st.lists(st.text('ab,;" \n', max_size=8), min_size=4, max_size=30), st.sampled_from(",;\t"))
def test_quoted_cells_survive_any_cut_into_batches(read, cells, small_batches, notes, separator):
    small_batches(2)
    file = io.StringIO()
    rows = [[i, note, i / 4] for i, note in enumerate(notes)]
    csv.writer(file, delimiter=separator).writerows([["n", "note", "x"], *rows])
    found = cells(read(file.getvalue()))
    assert found["x"] == [row[2] for row in rows]
    assert [cell or "" for cell in found["note"]] == [" ".join(note.split()) for note in notes]
