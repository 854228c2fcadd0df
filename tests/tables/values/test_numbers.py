"""Qualifiers, magnitudes, units, flags, codes for missing, and percentages."""

import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
from reference import data_file

import fitline
from fitline.tables.chunks import Text
from fitline.tables.design.new_rows import open_for_design
from fitline.tables.design.planning import plan_design
from fitline.tables.remarks import column_notices
from fitline.tables.values.cells import Marks
from fitline.tables.values.readings import Reading, convert

FILLER = [f"{10 + i}.5" for i in range(20)]


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["<0.5", "> 6", "≤2", ">=1,000.5", "~3", "ca. 4", "<-1"], [0.5, 6, 2, 1000.5, 3, 4, -1]),
        (["57.32K", "1.05M", "2.5B", "850", "3k"], [57320, 1.05e6, 2.5e9, 850, 3000]),
        (["$1.2m", "$3 bn", "($2.5M)", "$40k"], [1.2e6, 3e9, -2.5e6, 4e4]),
        (["1,5 Mio. €", "2 Mrd €", "300,5 €"], [1.5e6, 2e9, 300.5]),
        (["2 million", "45 Lakh", "1.2 Cr"], [2e6, 45e5, 1.2e7]),
        (["1.2K views", "3M views", "87 views"], [1200, 3e6, 87]),
        (["10,000+", "1,500,000+", "50+"], [1e4, 15e5, 50]),
        (
            ["13.39 p", "8.5 bep", "2.5 b", "7.5e", "1.5", "2", "3"],
            [13.39, 8.5, 2.5, 7.5, 1.5, 2, 3],
        ),
        (["3.5#", "4.1*", "2.0[1]", "6.5 (a)", "7.25¹", "9†"], [3.5, 4.1, 2, 6.5, 7.25, 9]),
        (["<0.5 mg/L*", "1.5 mg/L"], [0.5, 1.5]),
        (["0", "1", "2*", "0*"] * 3, [0, 1, 2, 0] * 3),
        (["6.9E", "2.5", ": c", "1.5"], [6.9, 2.5, None, 1.5]),
        (["850", "1.2 K", "970"], [850, 1200, 970]),
        (["1 year", "2 years", "10 years"], [1, 2, 10]),
        (["5 m", "7.5 m", "12 m"], [5, 7.5, 12]),
        (["300 K", "273.5 K"], [300, 273.5]),
    ],
)
def test_the_grammar(texts, values, column, cells):
    assert cells(column(texts))["v"] == values


@pytest.mark.parametrize("odd", ["500 m", "221B", "500 g", "3 t", "12 Main Street"])
def test_letters_that_may_change_the_scale_are_not_dropped(odd, column, cells):
    table = column([odd, *FILLER])
    assert cells(table)["v"][0] is None
    assert repr(odd) in column_notices(table.columns)[0]


@pytest.mark.parametrize(
    "texts",
    [
        ["1B", "2B", "3B"] * 9,
        ["2K", "4K", "8K"] * 9,
        ["3M", "6M", "12M"] * 9,
        ["100m", "400m", "5k", "10k"] * 9,
        ["10²", "10³", "10⁴"],
        ["<18", "18", "19", ">19"] * 9,
        [f"{i}.5 {'EW'[i % 2]}" for i in range(40)],
        [f"{i} {'m' if i % 2 else 'km'}" for i in range(40)],
    ],
)
def test_codes_and_mixed_units_stay_labels(texts, column):
    assert column(texts).columns[0].reading.kind == "label"


@pytest.mark.parametrize(
    ("name", "target", "term", "slope"),
    [
        ("k_m_suffix.csv", "income", "views", 1.00422e-4),
        ("flag_letters.tsv", "y", "x", 1.77476),
        ("flag_marks.csv", "y", "x", 1.99249),
        ("thousands.tsv", "y", "area", pytest.approx(2, abs=0.005)),
    ],
)
def test_trap_slopes(name, target, term, slope, fit, trap):
    expected = pytest.approx(slope, rel=1e-5) if isinstance(slope, float) else slope
    assert fit(trap(name), target).best.coefficients[term] == expected


@pytest.mark.parametrize(
    ("texts", "values"),
    [
        (["1 Bedroom", "4 BHK", "2BHK", "3 Bed Rooms"], [1, 4, 2, 3]),
        (["57.32K", "1.05M", "7"], [57320, 1.05e6, 7]),
        (["1,2", "1,3", "2,3", "1"] * 3, [1.2, 1.3, 2.3, 1] * 3),
        (["12:30", "13:45"], [12.5, 13.75]),
        (["0", "1", "2", "3+"] * 3, [0, 1, 2, 3] * 3),
    ],
)
def test_as_number_reads_every_cell_that_has_one(texts, values, column, cells):
    assert cells(column(texts, roles={"v": "number"}))["v"] == values


def test_one_k_does_not_turn_metres_into_millions(column, cells):
    assert cells(column([*(f"{i}m" for i in range(100, 160)), "5k"]))["v"][-2:] == [159, None]


def test_two_wordings_of_a_count(read, trap):
    assert read(trap("rooms_words.csv"), roles={"rooms": "number"}).profile("rooms").present == 40


def test_a_limit_in_new_rows_counts_as_the_limit(fit, trap):
    model = fit(trap("below_limit.csv"), "algae").best
    plain = model.predict({"nitrate": [0.5, 0.2, 6, 0.5]})
    np.testing.assert_array_equal(model.predict(trap("below_limit_new.csv")), plain)


@pytest.mark.parametrize(
    ("trained", "value"), [("{}k", 1.2e6), ("{}00000", 1.2e6), ("{}", 1.2), ("{} m", 1.2)]
)
def test_training_says_whether_m_is_a_million(trained, value, read, cells):
    design, _ = plan_design(read({"x": [trained.format(i) for i in range(1, 40)]}), ["x"])
    assert cells(open_for_design({"x": ["1.2m"]}, design))["x"] == [value]


def test_a_mark_of_the_user_goes_before_the_grammar(column, cells):
    assert cells(column(["<0.5", "1.5", "2"], na=["<0.5"]))["v"] == [None, 1.5, 2]


def test_a_reading_of_format_1_has_only_the_old_grammar():
    texts = Text.of(pl.Series(["<0.5", "57K", "57k", "3.5#", "2 p", "58%", "-999", "1:30"]))
    values, _ = convert(texts, Reading(units=("", "%")), Marks())
    np.testing.assert_array_equal(values, [*[np.nan] * 5, 58, -999, np.nan])
    assert convert(texts, Reading(units=("k",)), Marks())[0][2] == 57


def test_choices_from_a_list_are_labels(read, trap):
    levels = read(trap("multi_select.csv")).profile("channels").levels
    assert set(levels) == {"1", "2", "3", "1,2", "1,3", "2,3"}


def test_decimal_commas_in_a_comma_file_are_still_numbers(read, cells):
    ratings = 'r,n\n"1,5",1\n2,2\n"2,5",3\n"4,5",4\n' + '2,2\n"1,5",7\n' * 4
    assert cells(read(ratings))["r"][:3] == [1.5, 2, 2.5]


@pytest.mark.parametrize(
    ("values", "missing"),
    [
        ([-999, -999, 3, -5, 8], 2),
        ([9999, 9999, 30, 50, 800], 2),
        ([-999, -999, 0, 4000, 52_000], 2),
        ([-9999, -9999, -999, -999, 3, 5, 8], 4),
        ([99, 99, 1, 2, 5], 2),
        (["-999,0", "-999", "1,5", "2,5"], 2),
        ([-999, 3, 5, 8], 0),
        ([-999, -999, -850, 20, 700], 0),
        ([9999, 9999, 1200, 5400, 8000], 0),
        ([999, 999, 99, 199, 299], 0),
        ([99, 99, 20, 55, 80], 0),
        ([-200, -200, 0, 35, 90], 0),
    ],
)
def test_a_repeated_code_far_from_the_rest_is_missing(values, missing, column, small_batches):
    assert column(values).profile("v").missing == missing
    assert column(values, roles={"v": "number"}).profile("v").missing == 0
    small_batches(2)
    assert column(values).profile("v").missing == missing


def test_a_lone_code_is_pointed_out_or_follows_the_other_columns(column, read):
    assert "add --na -999" in column_notices(column([-999, 3, 5, 8]).columns)[0]
    table = read({"a": [-999, -999, 1, 2, 3], "b": [-999, 4, 5, 6, 7]})
    assert [column.missing for column in table.columns] == [2, 1]


@pytest.mark.parametrize("trained_with_codes", [True, False])
def test_codes_are_missing_in_new_rows_too(trained_with_codes, fit, tmp_path):
    x = np.arange(40.0)
    coded = np.where((x % 10 == 3) & trained_with_codes, -999, x)
    result = fit({"x": coded, "y": 2 * x})
    assert result.best.coefficients["x"] == pytest.approx(2)
    assert any("--as x=number" in notice for notice in result.notices) == trained_with_codes
    result.best.save(tmp_path / "m")
    model = fitline.load(tmp_path / "m")
    assert model.predict({"x": [-999, 5]}).tolist() == model.predict({"x": [None, 5]}).tolist()


def test_a_code_that_was_kept_stays_a_number_in_new_rows(fit):
    x = np.array([-999, -999, *range(20)])
    model = fit({"x": x, "y": 2 * x}, roles={"x": "number"}).best
    assert model.predict({"x": [-999, -999]}) == pytest.approx([-1998] * 2)


def test_a_model_of_fractions_takes_percent(fit, trap):
    model = fit(trap("frac.csv")).best
    assert (
        model.predict(trap("frac_new.csv")).tolist() == model.predict({"x": [0.58, 0.012]}).tolist()
    )


@pytest.mark.parametrize(
    ("trained", "new", "read_as"),
    [
        ([f"{i}%" for i in range(100)], pd.Series([0.58, 0.1]), [58, 10]),
        ([f"{i}%" for i in range(100)], ["0.58", "20%"], [58, 20]),
        ([f"{i}%" for i in range(100)], [58, 0.5], [58, 0.5]),
        ([f"{i / 10}%" for i in range(2, 50)], [0.035], [3.5]),
        ([f"{i / 10}%" for i in range(2, 50)], [0.5], [0.5]),
        (list(range(100)), ["58%", "0.5%"], [58, 0.5]),
    ],
)
def test_percent_in_new_rows_agrees_with_training(trained, new, read_as, fit):
    model = fit({"x": trained, "y": [float(str(x).rstrip("%")) for x in trained]}).best
    assert model.predict({"x": new}) == pytest.approx(read_as)


def test_a_scenario_does_not_guess_between_fraction_and_percent(fit):
    rows = {"x": [f"{i}%" for i in range(100)], "y": range(100)}
    with pytest.raises(fitline.FitlineError, match=r"58% or 0\.58%"):
        fitline.whatif(fit(rows).best, rows, "x=0.58")


def test_fractions_among_percent_are_on_one_scale(column, cells):
    table = column(["58%", "0.4", "12%"])
    assert cells(table)["v"] == [0.58, 0.4, 0.12]
    assert "only some cells" in column_notices(table.columns)[0]
    assert cells(column(["58%", "40", "12%"]))["v"] == [58, 40, 12]
    assert not column_notices(column(["58%", "-", "12%"]).columns)


def test_new_rows_are_scored_on_the_target_as_it_was_read(fit):
    model = fit("x,y\n" + "".join(f"{i},{i / 50}\n" for i in range(40))).best
    new = io.StringIO("x,y\n10,20%\n20,40%\n30,60%\n")
    assert fitline.evaluate(model, new).metrics.rmse == pytest.approx(0, abs=1e-9)


def test_a_code_that_many_columns_share_is_missing_in_all(read):
    air = read(data_file("wild/AirQualityUCI.csv"))
    assert all(column.min > -200 for column in air.columns if column.is_numeric)
