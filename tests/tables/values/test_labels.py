"""Which spellings are one level, when NA is one, and the order of levels."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from fitline.tables.remarks import column_notices


def test_merged_spellings_are_told_of(column):
    table = column(["North", "north", "South", "SOUTH", "North"] * 9)
    assert table.profile("v").levels == {"North": 27, "SOUTH": 18}
    assert "'SOUTH' and 'South'" in column_notices(table.columns)[0]
    assert not column_notices(column(["North", "North ", "South"]).columns)


def test_genotypes_are_three_levels(fit, trap):
    model = fit(trap("genotype.csv")).best
    predicted = model.predict({"g": ["AA", " Aa", "aa", "aA"], "x": [5] * 4})
    assert predicted == pytest.approx([0, 10, 20, 10], abs=0.5)
    assert predicted[3] != predicted[1]


@pytest.mark.parametrize(("effect", "levels"), [(0, 2), (3, 4)])
def test_the_numbers_say_whether_case_matters_in_short_codes(effect, levels, read, small_batches):
    small_batches(30)
    random = np.random.default_rng(0)
    codes = random.choice(["A", "a", "B", "b"], 100)
    y = random.normal(size=100) + effect * np.char.islower(codes) + 5 * np.isin(codes, ["B", "b"])
    assert len(read({"g": codes.tolist(), "y": y}).profile("g").levels) == levels


def test_a_second_typist_makes_no_new_levels(read):
    table = read({"row": range(80), "sex": ["M", "F"] * 20 + ["m", "f"] * 20})
    assert len(table.profile("sex").levels) == 2


def test_na_can_be_a_region(fit, trap):
    model = fit(trap("na_level.csv")).best
    for times in 1, 300:
        regions = ["NA", "EU", None, *map(str, range(times))]
        na, eu, blank, *_ = model.predict({"region": regions, "x": [1] * len(regions)})
        assert na - eu == pytest.approx(29.97, abs=0.005)
        assert abs(na - blank) > 10


@pytest.mark.parametrize(
    ("texts", "options", "is_level"),
    [
        (["EMEA", "APAC", "NA"], {}, True),
        (["DE", "FR", "NA", ""], {}, True),
        (["NY", "CA", "NA"], {}, False),
        (["North", "South", "NA", ""], {}, False),
        (["YES", "NO", "NA", ""], {}, False),
        (["EU", "AS", "NA"], {"na": ["NA"]}, False),
    ],
)
def test_when_na_is_a_level(texts, options, is_level, column):
    assert ("NA" in column(texts * 3, **options).profile("v").levels) == is_level


def test_typed_levels_keep_their_order(read, small_batches):
    small_batches(2)
    sizes = pl.Series(["high", "low", "mid", "low"], dtype=pl.Enum(["low", "none", "mid", "high"]))
    assert list(read(pl.DataFrame({"size": sizes})).profile("size").levels) == [
        "low",
        "mid",
        "high",
    ]


@pytest.mark.parametrize("ordered", [True, False])
def test_a_pandas_categorical_keeps_its_order(ordered, fit):
    sizes = pd.Categorical(["high", "low", "mid", None] * 5, ["low", "mid", "high"], ordered)
    model = fit(pd.DataFrame({"size": sizes, "y": [3, 1, 2, 9] * 5})).best
    assert model.predictor.design.blocks[0].levels == ("low", "mid", "high")
    assert model.predict(pd.DataFrame({"size": sizes[:4]})) == pytest.approx([3, 1, 2, 9])


@pytest.mark.parametrize("ordered", [True, False])
@pytest.mark.parametrize("write", ["to_parquet", "to_feather"])
def test_a_pandas_categorical_keeps_its_order_in_a_file(ordered, write, fit, tmp_path):
    sizes = pd.Categorical(["high", "low", "mid", None] * 5, ["low", "mid", "high"], ordered)
    getattr(pd.DataFrame({"size": sizes, "y": [3, 1, 2, 9] * 5}), write)(tmp_path / "sizes")
    model = fit(tmp_path / "sizes").best
    assert model.predictor.design.blocks[0].levels == ("low", "mid", "high")


@pytest.mark.parametrize("kind", ["new_file", "new_stream"])
def test_categoricals_with_gaps_are_no_damage(kind, fit, tmp_path):
    codes = pd.Categorical([1, 2, 4, None] * 5)
    table = pa.table(pd.DataFrame({"code": codes, "y": [1, 2, 4, 9] * 5}))
    with getattr(pa.ipc, kind)(tmp_path / "codes", table.schema) as writer:
        writer.write_table(table)
    assert fit(tmp_path / "codes").best.training.rmse == pytest.approx(0, abs=1e-9)
