"""A kernel works whatever has happened to its cache."""

import builtins
import errno
import os

import numba
import pytest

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
