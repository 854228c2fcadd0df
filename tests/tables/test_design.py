import io
from datetime import datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from fitline import FitlineError
from fitline.tables import limits
from fitline.tables.design.new_rows import open_for_design
from fitline.tables.design.planning import choose_predictors, plan_design
from fitline.tables.options import ReadOptions

TRAINING = "id,x,region,same,y\n1,1,north,k,5\n2,,south,k,6\n3,3,north,k,7\n4,8,north,k,9\n"


def new_rows(data, design):
    data = io.BytesIO(data.encode()) if isinstance(data, str) else data
    table = open_for_design(data, design, ReadOptions())
    (batch,) = table.batches.stream(lambda batch: batch)
    notices = [*table.notices, *design.surprises(batch.frame).notices()]
    return np.asarray(design.encode(batch.frame)).tolist(), " ".join(notices)


@pytest.fixture
def design(read):
    return plan_design(read(TRAINING), ["x", "region"])[0]


def test_predictors(read):
    table = read(TRAINING)
    names, (notice,) = choose_predictors(table, "Y")
    assert names == ("x", "region")
    assert "id (identifier); same (constant)" in notice
    assert choose_predictors(table, "y", features=["ID"])[0] == ("id",)
    assert choose_predictors(table, "y", exclude=["x", "same"], reserved=["region"])[0] == ("id",)
    with pytest.raises(FitlineError, match="must hold numbers"):
        choose_predictors(table, "region")


def test_terms_and_defaults(design):
    assert design.names == ("x", "x (missing)", "region=north", "region=south")
    x, notices = new_rows("extra;REGION;X\na;South ;2,5\nb;west;\nc;;90\n", design)
    assert x == [[2.5, 0, 0, 1], [4, 1, 0.75, 0.25], [90, 0, 0.75, 0.25]]
    assert all(word in notices for word in ("'west'", "filled", "far outside"))


@pytest.mark.parametrize(
    "row",
    [
        "x,region\n2,south",
        {"region": "south", "x": 2},
        [{"x": "2", "region": "SOUTH"}],
        [[2, "south"]],
        pd.Series({"x": 2, "region": "south"}),
    ],
)
def test_one_row_in_any_form(row, design):
    assert new_rows(row, design) == ([[2, 0, 0, 1]], "")


def test_every_row_is_kept_or_the_file_is_refused(design, read):
    assert len(new_rows("x,region\n,\n1,north\n,\n\n2,north\n,\n", design)[0]) == 5
    assert new_rows("x,region\n", design)[0] == []
    assert len(new_rows("x,region\n,north\n,south\n", design)[0]) == 2
    single = plan_design(read(TRAINING), ["x"])[0]
    assert new_rows("x\n1,5\n\n2,5\n", single)[0] == [[1.5, 0], [4, 1], [2.5, 0]]
    for text, message in [
        ("x,region\n1,north\n2,a,b\n3,north\n", "line 3"),
        ("x,area\n1,north\n", "'region'"),
        ("x,region\nmany,north\n", "'many'"),
    ]:
        with pytest.raises(FitlineError, match=message):
            new_rows(text, design)


def test_conventions_and_marks_carry_over(read):
    table = read("x;day;zip\n1,5;01/01/2020;020\n-9;30/01/2020;A\n2,5;15/01/2020;B\n", na=["-9"])
    design, _ = plan_design(table, ["x", "day", "zip"])
    x, notices = new_rows("x\tday\tzip\n1,234\t03/01/2020\t20\n-9\t03/01/2020\t20.0\n", design)
    assert x == [[1.234, 0, 2, 1, 0, 0], [2, 1, 2, 1, 0, 0]]
    assert "two ways" not in notices


def test_row_order_does_not_change_the_design(read):
    labels = [f"L{i}" for i in range(80) for _ in range(1 + i % 9)] + ["l3", "l4"]
    one, other = (plan_design(read({"k": rows}), ["k"])[0] for rows in (labels, labels[::-1]))
    assert one.blocks == other.blocks
    assert one.names[-1] == "k=(other)"
    assert new_rows({"k": "l0"}, one) == ([[0] * (len(one.names) - 1) + [1]], "")


@pytest.mark.parametrize(
    ("step", "rows", "parts"),
    [
        (timedelta(hours=1), 24 * 20, ["days", "weekday", "hour"]),
        (timedelta(days=1), 800, ["days", "month", "weekday"]),
        (timedelta(days=7), 120, ["days", "month"]),
        (timedelta(days=1), 10, ["days"]),
    ],
)
def test_calendar_parts_follow_the_span(step, rows, parts, read):
    table = read({"t": [datetime(2021, 3, 1) + step * i for i in range(rows)]})
    design, _ = plan_design(table, ["t"])
    assert [block.part for block in design.blocks] == parts
    (x,), _ = new_rows({"t": "2021-03-08 00:00"}, design)
    labels = {name.split("=")[1] for name, v in zip(design.names[1:], x[1:], strict=True) if v}
    assert x[0] == 7
    assert labels == {{"month": "Mar", "weekday": "Mon", "hour": "00"}[p] for p in parts[1:]}


def test_two_valued_columns_get_no_powers(read):
    table = read({"flag": [0, 5, 5, 0, 5], "x": [1, 2, 3, 4, 5]})
    assert plan_design(table, ["flag", "x"], 3)[0].names == ("flag", "x", "x^2", "x^3")


def test_limits(read, monkeypatch):
    wide = read(np.arange(3000.0).reshape(3, -1))
    for degree in 11, 10**9:
        with pytest.raises(FitlineError, match="--degree"):
            plan_design(wide, wide.names, degree)
    with pytest.raises(FitlineError, match="too large"):
        plan_design(read({"x": [1, 1e99, 3e99]}), ["x"], 2)
    monkeypatch.setattr(limits, "MAX_LEVELS", 10)
    table = read({"k": [f"a{i}" for i in range(30)]})
    assert table.profile("k").role == "identifier"
    with pytest.raises(FitlineError, match="over 10 levels"):
        plan_design(table, ["k"])


def test_a_column_that_the_model_ignores_can_settle_the_decimal_mark(design):
    assert new_rows("x;region;other\n1.234;north;1.000,5\n", design)[0][0][0] == 1234


def test_a_count_in_one_column_is_given_once(design):
    assert new_rows("x,region\n,north\n,south\n", design)[1].endswith(": 2 values in x.")


@pytest.mark.parametrize("top", ["x,region\nyears,", "x,region\n(kg),-"])
def test_units_of_two_columns_are_no_row_to_predict(top, design):
    x, notices = new_rows(f"{top}\n1,north\n2,south\n3,north\n", design)
    assert [row[0] for row in x] == [1, 2, 3]
    assert "row of units" in notices


@pytest.mark.parametrize(
    ("values", "remedy"),
    [
        ("yes No", "y=boolean"),
        ("12:05:33 13:10:00", "y=number"),
        ("2WD 4WD", "y=number"),
        ("low high", r"another column\.$"),
    ],
)
def test_a_target_that_is_no_number_gets_a_remedy_that_fits(values, remedy, read):
    rows = "".join(f"{row},{value}\n" for row, value in enumerate(values.split() * 3))
    with pytest.raises(FitlineError, match=remedy):
        choose_predictors(read(f"x,y\n{rows}"), "y")
