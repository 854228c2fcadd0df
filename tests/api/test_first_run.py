"""The processes that compile beside a first fit."""

import subprocess
import sys

import pytest

from fitline.api import first_run
from fitline.api.first_run import compiling_ahead


@pytest.fixture
def started(monkeypatch, tmp_path):
    """The processes, on two cores with an empty cache."""
    processes, popen = [], subprocess.Popen

    def start(*arguments, **options):
        processes.append(popen(*arguments, **options))
        return processes[-1]

    monkeypatch.setattr(subprocess, "Popen", start)
    monkeypatch.setattr(first_run, "thread_count", lambda: 2)
    monkeypatch.setattr(first_run.usual, "are_due", lambda: True)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path))
    return processes


def test_one_process_serves_nested_fits_and_ends_with_them(started):
    with pytest.raises(KeyboardInterrupt), compiling_ahead({}), compiling_ahead({}):
        raise KeyboardInterrupt
    (process,) = started
    assert process.returncode is not None


def test_it_leaves_when_its_parent_is_gone(started, tmp_path):
    with compiling_ahead({}):
        started[0].stdin.close()
        assert started[0].wait() == 0
    assert not list(tmp_path.rglob("*.nbc"))


def test_it_fills_the_cache_and_runs_nothing_from_the_working_folder(
    started, tmp_path, monkeypatch
):
    (tmp_path / "numpy.py").write_text("raise SystemExit(3)")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [folder for folder in sys.path if folder])
    with first_run._compiler(0, 3) as process:
        assert process.wait() == 0
    assert list(tmp_path.rglob("active_set.follow_path*.nbc"))


@pytest.mark.parametrize("keywords", [{"models": ["ols"]}, {"formula": "y ~ x"}])
def test_none_starts_for_chosen_models(started, keywords):
    with compiling_ahead(keywords):
        assert not started


def test_none_starts_on_one_core(started, monkeypatch):
    monkeypatch.setattr(first_run, "thread_count", lambda: 1)
    with compiling_ahead({}):
        assert not started


def test_another_program_is_never_taken_for_python(started, monkeypatch):
    monkeypatch.setattr(sys, "executable", "/opt/app/server")
    with compiling_ahead({}):
        assert not started
