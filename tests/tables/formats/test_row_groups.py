import numpy as np
import polars as pl
import pytest


@pytest.mark.parametrize(("group", "batch"), [(30, 90), (100, 100), (250, 250), (400, 200)])
def test_parquet_is_cut_between_row_groups_that_fit(group, batch, tmp_path, read, small_batches):
    small_batches(100)
    frame = pl.DataFrame({"x": np.sin(np.arange(1000)), "k": ["a", "b"] * 500})
    frame.to_pandas().to_parquet(tmp_path / "a.parquet", row_group_size=group)
    frames = list(read(tmp_path / "a.parquet").batches.stream(lambda rows: rows.frame))
    assert {len(rows) for rows in frames[:-1]} == {batch}
    assert pl.concat(frames).rows() == frame.rows()
