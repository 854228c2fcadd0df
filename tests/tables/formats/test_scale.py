import gzip
import pickle

import numpy as np
import polars as pl
import pytest

from fitline.execution.cluster import Cluster
from fitline.tables.chunks import ReadRequest
from fitline.tables.formats.detect import open_files
from fitline.tables.options import ReadOptions
from fitline.tables.read import open_table


def awkward_text(rows=300):
    """Each column shows what it is only near its end, and some cells hold rows of their own."""
    lines = ["n,code,day,note,money,rare"]
    for i in range(rows):
        late = i > rows - 20
        note = ['"a\n1,2,3,4,5,6\nb"', "plain", '""', '"say ""x"",\n"', '5" nail'][
            i % 5 if late else i % 4
        ]
        lines.append(
            f"{i + 0.5 * late},{'x' if late else i % 3},{13 if late else 1 + i % 9}/02/2020,"
            f'{note},"1,{i:03}{".5" * late}",{"new" * late}'
        )
    return "\n".join(lines) + "\n"


def assert_same(one, other, cells):
    assert cells(one) == cells(other)
    assert one.notices == other.notices
    for a, b in zip(one.columns, other.columns, strict=True):
        assert (a.role, a.missing, a.levels, a.min, a.max) == (
            b.role,
            b.missing,
            b.levels,
            b.min,
            b.max,
        )
        assert (a.mean or 0, a.sd or 0) == pytest.approx((b.mean or 0, b.sd or 0), rel=1e-10)


@pytest.mark.parametrize("rows", [1, 7, 100])
def test_batch_size_changes_nothing(rows, read, cells, small_batches):
    whole = read(awkward_text())
    assert [c.role for c in whole.columns] == [
        "number",
        "category",
        "date",
        "category",
        "number",
        "category",
    ]
    small_batches(rows)
    cut = read(awkward_text())
    assert len(cut.batches.parts) > 1
    assert_same(cut, whole, cells)


def test_complete_rows_keep_their_places(read, small_batches):
    small_batches()
    x = np.arange(50.0)
    table = read({"x": x, "y": np.where((x % 3 == 0) | (x < 20), np.nan, x)}).complete(["y"])
    batches = list(table.batches.stream(lambda batch: batch))
    wanted = [i for i in range(20, 50) if i % 3]
    assert np.concatenate([batch.positions for batch in batches]).tolist() == wanted
    sizes = [batch.frame.height for batch in batches]
    assert all(sizes)
    assert [batch.start for batch in batches] == [0, *np.cumsum(sizes)[:-1]]
    assert table.profile("x").mean == pytest.approx(np.mean(wanted))


def test_parts_of_a_file_are_small_and_parts_of_a_stream_carry_their_rows(tmp_path, small_batches):
    small_batches(1000)
    text = "x,y\n" + "".join(f"{i},{i / 7}\n" for i in range(5000))
    (tmp_path / "a.csv").write_text(text)
    (tmp_path / "a.gz").write_bytes(gzip.compress(text.encode()))
    for name in "a.csv", "a.gz":
        sent = list(
            map(pickle.dumps, open_files(tmp_path / name, ReadRequest(ReadOptions()))[1][0].parts)
        )
        assert (max(map(len, sent)) < 2000) == (name == "a.csv")
        assert sum(pickle.loads(part)().frame.height for part in sent) == 5000


def test_dask_gives_the_local_table(tmp_path, cells, small_batches):
    import dask.dataframe

    small_batches(100)
    path = tmp_path / "a.csv"
    path.write_text(awkward_text())
    assert_same(open_table(path, engine=Cluster()), open_table(path), cells)
    frame = pl.read_csv(awkward_text().replace('5" ', "").encode(), infer_schema=False).to_pandas()
    partitioned = dask.dataframe.from_pandas(frame, npartitions=4)
    assert_same(open_table(partitioned), open_table(frame), cells)
