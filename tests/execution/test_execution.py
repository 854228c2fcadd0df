import multiprocessing
import operator
import threading
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from fitline.errors import FitlineError
from fitline.execution.files import atomic_write
from fitline.execution.source import Source
from fitline.execution.threads import parallel_map, thread_count


def test_batches_merge_in_order():
    source = Source(range(50)).map(lambda index, part: [index, part])
    assert source.reduce(lambda batch: batch[:1], operator.add) == list(range(50))


def test_divided_batches_cover_each_row_once():
    source = Source([np.arange(7), np.arange(7, 9)])
    pieces = source.divided(3, lambda rows, piece, count: np.array_split(rows, count)[piece])
    assert pieces.reduce(list, operator.add) == list(range(9))


def test_spilled_batches_come_back_and_leave_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    kept, sizes = Source([0, 5, 9000]).keep(lambda n: ({"x": np.arange(n)}, n), spill=True)
    assert sizes == [0, 5, 9000]
    assert list(kept.stream(lambda batch: batch["x"].sum())) == [0, 10, 9000 * 8999 // 2]
    assert not list(tmp_path.iterdir())


def test_limits_on_threads_are_respected(monkeypatch):
    def threads_used():
        return len(set(parallel_map(lambda _: threading.get_ident(), range(200))))

    with threadpool_limits(1):
        assert (thread_count(), threads_used()) == (1, 1)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert (thread_count(), threads_used()) == (1, 1)


def test_work_inside_a_thread_starts_no_more_and_blas_is_restored():
    before = threadpool_info()
    assert parallel_map(lambda _: thread_count(), range(8)) == [1] * 8
    assert threadpool_info() == before


def test_an_error_in_a_thread_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        parallel_map(lambda n: 1 / (n - 17), range(40))


@pytest.mark.filterwarnings("ignore:.*fork.*")
def test_the_pool_works_after_a_fork():
    parallel_map(abs, range(10))
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert pool.submit(parallel_map, abs, [-1, -2, -3]).result(60) == [1, 2, 3]


def test_an_interrupted_write_changes_nothing(tmp_path):
    (path := tmp_path / "kept").write_text("old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_a_folder_is_not_replaced(tmp_path):
    with pytest.raises(FitlineError, match="is a folder"), atomic_write(tmp_path):
        pass


def test_joined_batches_keep_their_order_and_their_numbers():
    numbered = Source("abcde").map(lambda index, part: f"{index}{part}")
    assert list(numbered.joined(2, "".join).stream(str)) == ["0a1b", "2c3d", "4e"]
