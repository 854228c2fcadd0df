"""Made-up numbers, laid out as agencies, instruments and programs lay out theirs."""

import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitline import FitlineError

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(1, 30, (40, 3)).round(1)
NAMES = ["a", "b", "c"]
HEADLESS = ["column_1", "column_2", "column_3"]


def body(form="{},{},{}", rows=X):
    return "".join(form.format(*row, i=i) + "\n" for i, row in enumerate(rows.tolist()))


ALIGNED = "{:8.1f}{:8.1f}{:8.1f}"
PROSE = (
    "Hill top\nLocation: 2241E 2521N, Lat 52.1 Lon -4.5, 133 metres up\n"
    "Gaps (more than 2 days in a month) are marked by  ---.\nThree words here\n"
)
STATION = PROSE + "       a       b       c\n            degC      mm\n"
LAYOUTS = {
    "station": (STATION + body(ALIGNED) + "Site closed\n", NAMES),
    "station with remarks": (
        STATION + body(ALIGNED, X[:15]) + body(ALIGNED + "  Provisional", X[15:]),
        NAMES,
    ),
    "remarks of several words": (
        STATION + body(ALIGNED, X[:9]) + body(ALIGNED + " moved to a new site", X[9:10])
        + body(ALIGNED, X[10:]),
        NAMES,
    ),
    "remarks after commas": ("a,b,c\n" + body(rows=X[:30]) + body("{},{},{},est", X[30:]), NAMES),
    "buoy": ("#a  b  c\n#m  m/s  degC\n" + body("{} {} {}"), ["#a", "b", "c"]),
    "long comments": ("# some words, and a comma\n" * 9000 + "a,b,c\n" + body(), NAMES),
    "comments alone": ("# one two\n# and so on and on\n#\n" + body(ALIGNED), HEADLESS),
    "percent comments": ("% made by hand\n% today\n%\n% a, b, c\n" + body(), NAMES),
    "names between rules": ("# Log\n# ------\n# a b c\n# ------\n" + body("{} {} {}"), NAMES),
    "comments within": ("a,b,c\n" + body(rows=X[:9]) + "# paused,,\n" + body(rows=X[9:]), NAMES),
    "river gauge": ("# gauge\n#\na\tb\tc\n14n\t14n\t10s\n" + body("{}\t{}\t{}"), NAMES),
    "logger": ('"TOA5","hut","CR1","12","os"\na,b,c\nV,degC,mm\nSmp,Avg,Tot\n' + body(), NAMES),
    "place above": ("lat,lon,height,zone\n52.5,13.4,38,GMT\n\na,b,c\n" + body(), NAMES),
    "place above, as wide": ("lat,lon,height\n52.5,13.4,38\n\na,b,c\n" + body(), NAMES),
    "keys and values": (
        "".join(f"key {i},{i}\n" for i in range(25)) + "\na,b,c\n" + body(),
        NAMES,
    ),
    "summary above": ("a,mean,sd\n" + body(rows=X[:4]) + "\na,b,c\n" + body(), NAMES),
    "header block": (
        "-BEGIN HEADER-\nDaily values, by day\nLatitude 1.5 Longitude 2.5\n-END HEADER-\n"
        "a,b,c\n" + body(),
        NAMES,
    ),
    "pages": (
        "Report, page 1\na,b,c\n" + body(rows=X[:20])
        + "\nReport, page 2\na,b,c\n" + body(rows=X[20:]),
        NAMES,
    ),
    "joined logs": (
        "# day one\na,b,c\nm,kg,%\n" + body(rows=X[:20])
        + "# day two\na,b,c\nm,kg,%\n" + body(rows=X[20:]),
        NAMES,
    ),
    "yearly table below": ("a,b,c\n" + body() + "\nBy year\na,b,c\n" + body(rows=X[:5]), NAMES),
    "narrower table below": ("a,b,c\n" + body() + "p,q\n" + body("{},{}", X[:9]), NAMES),
    "table right below": ("a,b,c\n" + body() + "year,sum_b,sum_c\n" + body(rows=X[:5]), NAMES),
    "years below": ("a,b,c\n" + body() + "\nBy year\nplace,2020,2021\nhill,7.5,8.5\n", NAMES),
    "long prose": ("key: some words\n" * 100 + "a b c\n" + body("{} {} {}"), NAMES),
    "a longer title": ("Source: the hill station\na b c\n" + body("{} {} {}"), NAMES),
    "a share as a name": ("% a,b,c\n" + body(), ["% a", "b", "c"]),
    "hashes between cells": ("a#b#c\n" + body("{}#{}#{}"), NAMES),
    "colons between cells": ("a:b:c\n" + body("{}:{}:{}"), NAMES),
    "half a last line": ("a,b,c\n" + body() + "1.5,2.5,1", NAMES),
}  # fmt: skip


@pytest.mark.parametrize("batch_rows", [None, 9])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_table_is_found_by_its_body(layout, batch_rows, read, cells, small_batches):
    if batch_rows:
        small_batches(batch_rows)
    text, names = LAYOUTS[layout]
    assert cells(read(text)) == dict(zip(names, X.T.tolist(), strict=True))


@pytest.mark.parametrize(
    "label", ["Ann B Lee", '"Lee, Ann B"', "12 34 Main St", "Model 3 2020 long range"]
)
@pytest.mark.parametrize("header", ["who,x", "full name here,x", ""])
def test_a_comma_file_is_not_split_at_spaces(label, header, read, cells):
    found = cells(read(header + "\n" + body(label + ",{}")))
    assert list(found.values()) == [[label.strip('"')] * len(X), X[:, 0].tolist()]


@pytest.mark.parametrize(
    ("text", "lines"),
    [
        ("a,b,c\n" + body(rows=X[:20]) + "\nSite B\na,b,c\n" + body(rows=X[20:]), (1, 24)),
        ("lat,lon,height\n52.5,13.4,38\na,b,c\n" + body(), (1, 3)),
    ],
)
def test_rival_tables_stop_with_options_that_work(text, lines, read):
    with pytest.raises(FitlineError, match="more than one table") as error:
        read(text)
    assert tuple(map(int, re.findall(r"--header (\d+)", str(error.value)))) == lines
    first, second = (read(text, header=line) for line in lines)
    assert second.names == tuple(NAMES)
    assert second.head(99)["c"].to_list() == X[-second.rows :, 2].tolist()
    assert first.head(1).row(0) in (tuple(X[0]), (52.5, 13.4, 38))


def test_a_table_far_down_can_be_chosen(read):
    text = "x,y\n" + "1.5,2\n3,4.5\n" * 30_000 + "\nOther\na,b,c\n" + body()
    assert "--header 60004" in read(text).notices[0]
    assert read(text, header=60004).rows == len(X)


def saved(frame, form):
    file = io.BytesIO()
    if form == "csv":
        frame.to_csv(file)
    else:
        frame.to_excel(file, engine={"xlsx": "openpyxl", "ods": "odf"}[form])
    return file.getvalue()


@pytest.mark.parametrize("form", ["csv", "xlsx", "ods"])
@pytest.mark.parametrize(
    ("columns", "names"),
    [
        ([("x", "mean"), ("x", "sd"), ("y", "max")], ["x mean", "x sd", "y max"]),
        ([("x", "mean"), ("y", "mean"), ("z", "sum")], ["x", "y", "z"]),
        ([("x", 2019), ("x", 2020), ("y", 2019)], ["x 2019", "x 2020", "y 2019"]),
        ([("v", "p", "a"), ("v", "p", "b"), ("v", "q", "a")], ["p a", "p b", "q a"]),
    ],
)
def test_pandas_levels_of_rows_and_columns(form, columns, names, read, cells):
    index = pd.MultiIndex.from_product([list("NESW"), range(10)], names=["site", "plot"])
    frame = pd.DataFrame(X, index, pd.MultiIndex.from_tuples(columns))
    found = cells(read(saved(frame, form)))
    assert found.pop("site") == list(index.get_level_values(0))
    assert found.pop("plot") == list(index.get_level_values(1))
    assert found == dict(zip(names, X.T.tolist(), strict=True))


ODDITIES = {
    "row": "{i},plain,{i}.5",
    "opening quote": '{i},"big box,{i}.5',
    "closing quote": '{i},tv 32",{i}.5',
    "ditto": '{i},",{i}.5',
    "remark": "{i},plain,{i}.5,estimated",
    "short": "{i},plain",
    "long": "{i},plain,1,2",
    "comment": "# paused for lunch",
    "note": "The sensor was moved here",
    "header": "id,item,y",
    "blank": "",
}
ROWS = ("row", "opening quote", "closing quote", "ditto", "remark")
COUNTED = re.compile(r"(?:Left out|Skipped) (\d+) (?:ragged )?(?:line|row)")


@settings(max_examples=150)
@given(
    st.dictionaries(st.integers(4, 59), st.sampled_from(list(ODDITIES)), max_size=5),
    st.sampled_from(["", "Title\n\n", "# a\n# b\n"]),
    st.sampled_from(["", "\nSource: us\n", "\nSums\nid,item,y\n7,all,9.5\n8,all,3.5\n", "60,pla"]),
    st.sampled_from([5, 1000]),
)
def test_every_line_is_a_row_or_names_or_counted(read, cells, small_batches, odd, top, end, batch):
    small_batches(batch)
    kinds = [odd.get(i, "row") for i in range(60)]
    lines = [ODDITIES[kind].format(i=i) for i, kind in enumerate(kinds)]
    text = top + "id,item,y\n" + "\n".join(lines) + "\n" + end
    try:
        table = read(text)
    except FitlineError as error:  # Names under a note begin another table, which may be larger.
        assert "more than one table" in str(error)
        assert "header" in kinds
        return
    left_out = sum(map(int, COUNTED.findall(" ".join(table.notices))))
    assert table.rows + 1 + left_out == sum(map(bool, text.splitlines()))
    if "header" not in kinds:
        assert cells(table)["y"] == [i + 0.5 for i, kind in enumerate(kinds) if kind in ROWS]
