from datetime import datetime, time

import pytest

from fitline.tables.remarks import column_notices


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1,234.5", "12", "1,234"], [1234.5, 12, 1234]),
        (["1.234,5", "12", "1.234"], [1234.5, 12, 1234]),
        (["0,123", "1,234"], [0.123, 1.234]),
        (["1,234,567", "1,234"], [1234567, 1234]),
        (["1\u202f234,5", "1'234", "12,34,567"], [1234.5, 1234, 1234567]),
        (["$1,200.50 ", "-$3", "($4.00)", "$-5"], [1200.5, -3, -4, -5]),
        ([" $ 12.50 ", " $ -   ", "$-", " $ (3.00)", "-"], [12.5, 0, 0, -3, None]),
        (["12,5 €", " -   € "], [12.5, 0]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["58.10%", "3 %"], [58.1, 3]),
        (["−2", "3-", "１２", "+1e3", "1,5E-1"], [-2, -3, 12, 1000, 0.15]),
        (["12 kg", "3.5kg", "7 KG", "2"], [12, 3.5, 7, 2]),
        (["1", "NA", "?", "-", "#DIV/0!", "None", "2", "."], [1, *[None] * 5, 2, None]),
        (["1", "oops", "2", "inf"], [1, None, 2, None]),
    ],
)
def test_numbers(texts, values, column, cells):
    assert cells(column(texts))["v"] == values


@pytest.mark.parametrize(
    ("texts", "moment"),
    [
        (["2020-04-03", "2020-04-30"], datetime(2020, 4, 3)),
        (["03/04/2020", "30/04/2020"], datetime(2020, 4, 3)),
        (["4/3/20", "4/30/20"], datetime(2020, 4, 3)),
        (["03.04.2020", "05.04.2020"], datetime(2020, 4, 3)),
        (["3-Apr-20", "5 Mai 2020"], datetime(2020, 4, 3)),
        (["Friday, April 3rd, 2020", "May 5 2020"], datetime(2020, 4, 3)),
        (["2020-04", "2020-05"], datetime(2020, 4, 1)),
        (["2020Q2", "2020Q3"], datetime(2020, 4, 1)),
        (["2020-04-03T01:02:03.5+05:30", "2020-04-04"], datetime(2020, 4, 3, 1, 2, 3, 500_000)),
        (["4/13/2020 12:05 AM", "4/14/2020 1:00 PM"], datetime(2020, 4, 13, 0, 5)),
        (["18.00.00", "19.00.00"], time(18)),
        (["6:30 pm", "7:15"], time(18, 30)),
    ],
)
def test_dates_and_times(texts, moment, column, cells):
    table = column(texts)
    assert cells(table)["v"][0] == moment
    assert not column_notices(table.columns)


@pytest.mark.parametrize("number", ["20200403", "43924"])
def test_numbers_named_date_are_dates(number, column, cells):
    assert cells(column([number] * 2, "sale date"))["sale date"][0] == datetime(2020, 4, 3)
    assert cells(column([number] * 2, "sales"))["sales"][0] == float(number)


def test_ambiguous_number_names_the_option(column, cells):
    table = column(["1,234", "5,678"])
    assert "--decimal ','" in column_notices(table.columns)[0]
    settled = column(["1,234", "5,678"], decimal=",")
    assert cells(settled)["v"] == [1.234, 5.678]
    assert not column_notices(settled.columns)


def test_ambiguous_date_names_the_option(column, cells):
    assert "--date-order dmy" in column_notices(column(["03/04/2020", "05/06/2020"]).columns)[0]
    assert cells(column(["03/04/2020"], date_order="dmy"))["v"] == [datetime(2020, 4, 3)]


def test_another_column_settles_the_decimal_mark(read, cells):
    assert cells(read("a;b\n1.234;0,5\n5.678;1,25\n"))["a"] == [1234, 5678]
    assert cells(read("a;b\n1.234;0.5\n5.678;1.25\n"))["a"] == [1.234, 5.678]
    late = read("a;b\n" + "7;0,5\n" * 500 + "1.234;2\n")
    assert cells(late)["a"][-1] == 1234


def test_marks_match_by_value(column, cells):
    table = column(["-200", "-200,0", "1,5", "gone", "2"], na=["-200", "GONE"])
    assert cells(table)["v"] == [None, None, 1.5, None, 2]
    assert not column_notices(table.columns)


def test_spellings_of_a_level_are_one(column):
    table = column(["North", "north ", "North", "020", "20.0", "20", "20", "None", "NA", "ＮORTH"])
    assert table.profile("v").levels == {"20": 4, "None": 1, "North": 4}


@pytest.mark.parametrize(
    ("name", "values", "role"),
    [
        ("x", range(50), "number"),
        ("humid", range(50), "number"),
        ("number of rooms", range(50), "number"),
        ("price index", range(50), "number"),
        ("order", [1, 2, 3] * 9, "number"),
        ("id", [0.5, 1.5, 7.25], "number"),
        ("PassengerId", range(50), "identifier"),
        ("Unnamed: 0", range(50), "identifier"),
        ("Serial No.", range(0, 500, 7), "identifier"),
        ("x", [f"A{i}" for i in range(50)], "identifier"),
        ("x", [f"what a day {i} this was" for i in range(50)], "text"),
        ("x", ["0", "1", "2", "3+"] * 9, "category"),
        ("x", ["2WD", "4WD"] * 9, "category"),
        ("x", [*range(30), *["not measured"] * 20], "number"),
        ("x", ["TRUE", "false"] * 3, "boolean"),
        ("x", ["yes", "no"] * 3, "category"),
        ("x", ["7"] * 3, "constant"),
        ("x", ["NA"] * 3, "empty"),
    ],
)
def test_roles(name, values, role, column):
    assert column(values, name).columns[0].role == role


def test_mixed_units_are_not_taken_for_one(column):
    table = column([f"{i} {'kg' if i % 2 else 'lb'}" for i in range(40)])
    assert "--as" in column_notices(table.columns)[0]


def test_a_role_can_be_given(column):
    table = column(["02134", "02134", "10001"], roles={"V": "category"})
    assert table.profile("v").levels == {"02134": 2, "10001": 1}
    assert column(["1", "a", "b"], roles={"v": "number"}).profile("v").missing == 2
