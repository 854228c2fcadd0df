import numpy as np
import polars as pl
import pytest

LEVELS = ["west", "North", "north ", "n/a", "east", "unused"]


@pytest.mark.parametrize("dtype", [pl.Categorical, pl.Enum(LEVELS)])
@pytest.mark.parametrize("batch_rows", [300, 10_000])
def test_a_categorical_is_read_as_its_text_is(dtype, batch_rows, read, cells, small_batches):
    small_batches(batch_rows)
    labels = np.random.default_rng(0).choice([*LEVELS[:-1], None], 1000).tolist()
    text = pl.DataFrame({"k": [None] * 300 + labels, "none": "n/a"}, {"k": str, "none": str})
    coded, plain = read(text.cast(dtype)), read(text)
    assert cells(coded) == cells(plain)
    assert coded.profile("none").role == plain.profile("none").role == "empty"
    north = labels.count("North") + labels.count("north ")
    assert sorted(coded.profile("k").levels.values()) == sorted(
        [north, labels.count("west"), labels.count("east")]
    )
