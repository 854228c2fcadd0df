"""A kernel works whatever has happened to its cache."""

import builtins
import errno
import os
import subprocess
import sys

import numba
import pytest
from numba.core import caching

from fitline.kernels.llvm import backend
from fitline.kernels.llvm.compiler import kernel


def twice(x):
    return 2 * x


def compiles(value=1.5):
    """Call the kernel as a new process would, and tell whether it had to be compiled."""
    fresh = kernel(twice)
    assert fresh(value) == 2 * value
    return not fresh.built.stats.cache_hits


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    return tmp_path


def flipped(content):
    middle = len(content) // 4
    return content[:middle] + bytes([content[middle] ^ 255]) + content[middle + 1 :]


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
@pytest.mark.parametrize("damage", [lambda _: b"", lambda content: content[:50], flipped])
def test_a_damaged_cache_is_replaced(folder, files, damage):
    assert compiles()
    (file,) = folder.rglob(files)
    file.write_bytes(damage(file.read_bytes()))
    assert compiles()
    assert not compiles()


def test_code_for_other_arguments_is_never_run(folder):
    assert compiles(1.5) and compiles(3)
    first, second = folder.rglob("*.nbc")
    first.write_bytes(second.read_bytes())
    assert sorted([compiles(1.5), compiles(3)]) == [False, True]


@pytest.mark.parametrize(
    ("module", "name", "code"), [(builtins, "open", errno.ENOSPC), (os, "replace", errno.EACCES)]
)
def test_a_cache_that_cannot_be_written_is_done_without(monkeypatch, module, name, code):
    real = getattr(module, name)

    def refuse(path, *arguments, **options):
        if ".nb" in str(path):
            raise OSError(code, os.strerror(code))
        return real(path, *arguments, **options)

    monkeypatch.setattr(module, name, refuse)
    assert compiles() and compiles()


_ALLOCATING = """
import numpy as np
from fitline.kernels.llvm.compiler import allocating_kernel

@allocating_kernel
def ones(count):
    return np.ones(count)

print(ones(3).sum(), len(ones.built.stats.cache_hits))
"""


def test_a_new_process_gets_the_allocator_that_its_cached_code_needs(folder):
    (script := folder / "script.py").write_text(_ALLOCATING)
    runs = [subprocess.check_output([sys.executable, script], text=True) for _ in range(2)]
    assert [run.split() for run in runs] == [["3.0", "0"], ["3.0", "1"]]


def notices(value, caplog, monkeypatch):
    """What a new process says when it has to compile a kernel of fitline's."""
    caplog.clear()
    monkeypatch.setattr(backend._notice, "said", False)
    monkeypatch.setattr(twice, "__module__", "fitline.kernels")
    assert compiles(value)
    return caplog.messages


def test_one_notice_serves_later_jobs_too(caplog, monkeypatch):
    (notice,) = notices(1.5, caplog, monkeypatch)
    assert notice.endswith("Later runs reuse them.")
    assert notices(3, caplog, monkeypatch) == []


def test_each_run_says_so_when_no_folder_is_writable(caplog, monkeypatch):
    monkeypatch.setattr(caching.CacheImpl, "_locator_classes", [])
    for _ in range(2):
        (notice,) = notices(1.5, caplog, monkeypatch)
        assert "NUMBA_CACHE_DIR" in notice
