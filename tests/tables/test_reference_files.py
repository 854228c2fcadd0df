from fractions import Fraction

import numpy as np
import polars as pl
import pytest
from reference import data_file, expected

from fitline.tables.design.new_rows import open_for_design
from fitline.tables.design.planning import choose_predictors, plan_design
from fitline.tables.options import ReadOptions
from fitline.tables.read import open_table

WILD = [
    *("winequality-red.csv", "AirQualityUCI.csv", "SeoulBikeData.csv", "auto-mpg.data"),
    *("worldbank_rural_percent.csv", "Concrete_Data.xls", "ENB2012_data.xlsx", "bike_day.csv"),
    *("world-data-2023.csv", "insurance.csv", "peach_spectra_brix.csv"),
]


def encoded(table, design):
    return np.vstack(list(table.batches.stream(lambda batch: design.encode(batch.frame))))


@pytest.mark.parametrize("name", WILD)
def test_wild_file_gives_its_least_squares_answer(name, cells):
    known = expected("wild")[name]
    answer, marks = known["ols"], [known["missing_marker"]] if "missing_marker" in known else []
    table = open_table(data_file(f"wild/{name}"), ReadOptions(na=marks))
    assert table.rows == known["rows"]
    used = table.complete([answer["target"], *answer["predictors"]])
    design, _ = plan_design(used, answer["predictors"])
    assert (used.rows, list(design.names)) == (answer["n"], answer["predictors"])
    x, y = encoded(used, design), np.array(cells(used)[answer["target"]])
    slopes = np.linalg.lstsq((x - x.mean(0)) / x.std(0), y - y.mean())[0] / x.std(0)
    np.testing.assert_allclose(slopes, answer["coefficients"], rtol=1e-8)


@pytest.mark.parametrize("name", WILD)
def test_wild_file_is_encoded_alike_for_training_and_prediction(name):
    path, target = data_file(f"wild/{name}"), expected("wild")[name]["ols"]["target"]
    table = open_table(path)
    design, _ = plan_design(table, choose_predictors(table, target)[0])
    again = open_for_design(path, design, with_cells=True)
    np.testing.assert_array_equal(encoded(again, design), encoded(table, design))
    assert pl.concat(again.batches.stream(lambda batch: batch.original)).height == table.rows


def test_ames_roles():
    table = open_table(data_file("wild/AmesHousing.csv"))
    assert [c.name for c in table.columns if c.role == "identifier"] == ["Order", "PID"]
    assert sum(column.role == "category" for column in table.columns) == 43
    assert table.profile("mas vnr type").levels["None"] == 1752


def test_a_marker_is_pointed_out():
    air = open_table(data_file("wild/AirQualityUCI.csv"))
    assert any("--na -200" in notice for notice in choose_predictors(air, "T")[1])


def test_powers_are_correctly_rounded():
    table = open_table(data_file("nist/Filip.csv"))
    x = encoded(table, plan_design(table, ["x"], 10)[0])
    exact = [[float(Fraction(value) ** power) for power in range(1, 11)] for value in x[:, 0]]
    np.testing.assert_array_equal(x, exact)
