"""A cell that can be read in two ways stops a fit only if the fit depends on it."""

import io

import pytest

import fitline
from fitline import FitlineError

DAYS = ["03/04/2020", "05/01/2020", "11/02/2021", "02/07/2020", "09/12/2021", "06/03/2020"] * 2
AMOUNTS = ["1,234", "7", "2,345", "12", "3,456", "4,567"] * 2
THOUSANDS = [f"{i},{101 + 7 * i}" for i in range(1, 13)]


def table(**columns):
    columns = {"x": [i * i % 7 for i in range(12)], "y": range(12)} | columns
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("values", "option", "choice"),
    [
        (DAYS, "--date-order dmy", {"date_order": "dmy"}),
        (AMOUNTS, "--decimal ','", {"decimal": ","}),
        (["1.234", "850", "2.794"] * 4, "--decimal ','", {"decimal": ","}),
    ],
)
def test_a_guess_that_changes_the_fit_is_not_made(values, option, choice, fit):
    text = table(v=values)
    with pytest.raises(FitlineError, match=f"{values[0]}.*{option}"):
        fit(text)
    assert "v" in fit(text, **choice).best.features
    assert not any("two ways" in notice for notice in fit(text, exclude="v").notices)
    assert "12 rows" in repr(fitline.describe(io.StringIO(text)))


def test_the_column_that_orders_the_rows_is_in_use(fit):
    with pytest.raises(FitlineError, match="--date-order"):
        fit(table(v=DAYS), time="v", features="x", folds=2)


@pytest.mark.parametrize("column", ["v", "y"])
def test_a_slope_that_could_be_1000_times_larger_is_another_fit(column, fit):
    with pytest.raises(FitlineError, match="--decimal"):
        fit(table(**{column: THOUSANDS}))


@pytest.mark.parametrize(
    "days",
    [
        ["01/01/2020", "02/02/2020", "05/05/2021"],
        DAYS[:2],
        [f"01/07/{year}" for year in range(2000, 2012)],
    ],
)
def test_dates_that_give_the_same_fit_do_not_stop_it(days, fit):
    assert "v" in fit(table(v=(days * 6)[:12])).best.features


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1,234", "850"], [1234, 850]),
        (["$1,234", "$5,678"], [1234, 5678]),
        (["45,000", "52,500", "61,200"], [45_000, 52_500, 61_200]),
    ],
)
def test_the_column_may_settle_its_thousands(texts, values, column, cells):
    found = column(texts)
    assert (cells(found)["v"], found.columns[0].doubt) == (values, None)


def test_new_rows_are_settled_by_training_or_not_at_all(fit):
    days = [f"2020-{month:02}-20" for month in range(1, 13)]
    model = fit({"x": range(1000, 2200, 100), "y": range(12)}).best
    assert model.predict({"x": ["1,200"]}) == pytest.approx([2])
    model = fit({"x": [i / 5 for i in range(12)], "y": range(12)}).best
    assert model.predict({"x": ["1,200"]}) == pytest.approx([6])
    model = fit({"day": days, "y": range(12)}).best
    with pytest.raises(FitlineError, match="--date-order"):
        model.predict({"day": ["03/04/2020"]})
    assert model.predict({"day": ["03/04/2020"]}, date_order="dmy") == model.predict(
        {"day": ["2020-04-03"]}
    )
