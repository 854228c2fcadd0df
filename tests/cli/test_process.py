"""Signals, closed streams and code pages."""

import io
import os
import signal
import subprocess
import sys
import time
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import psutil
import pytest
from commands import FITLINE, run_process

import fitline
from fitline.views.document import Grid, as_text

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and descriptors")
# A shell makes its background jobs ignore Ctrl-C, and children inherit that.
heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)


@pytest.fixture
def path(tmp_path):
    x, noise = np.random.default_rng(0).normal(size=(2, 60))
    np.savetxt(tmp_path / "t.csv", np.c_[x, x + noise], delimiter=",", header="x,y", comments="")
    return tmp_path / "t.csv"


def run_after(setup, *arguments):
    script = f"import os, signal, sys, time\nfrom fitline.cli import main\n{setup}\nmain.run()"
    command = [sys.executable, "-c", script, *arguments]
    done = subprocess.run(
        command, capture_output=True, text=True, check=False, preexec_fn=heed_ctrl_c, timeout=100
    )
    return done.returncode, done.stderr


@posix
@pytest.mark.parametrize("module", ["click", "numpy._core._multiarray_umath", "polars"])
def test_ctrl_c_during_an_import(module, path):
    setup = f"""
def interrupt(event, details):
    if event == "import" and details[0] == {module!r}:
        os.kill(os.getpid(), signal.SIGINT)
sys.addaudithook(interrupt)
"""
    assert run_after(setup, "fit", path, "--target", "y") == (130, "Interrupted.\n")


@posix
@pytest.mark.parametrize(
    "work",
    [
        "type('Lost', (), {'__del__': lambda _: interrupt()})(); time.sleep(60)",
        "try: interrupt()\n    finally: raise SystemError",
    ],
)
def test_ctrl_c_that_a_library_drops_or_disguises(work):
    setup = f"""
def interrupt():
    os.kill(os.getpid(), signal.SIGINT)
    time.sleep(60)
def work(arguments):
    {work}
main.main = work
"""
    assert run_after(setup) == (130, "Interrupted.\n")


@posix
def test_ctrl_c_while_local_workers_start(path):
    command = [*FITLINE, "describe", path, "--cluster", "local"]
    options = {"stderr": subprocess.PIPE, "text": True, "start_new_session": True}
    with subprocess.Popen(command, preexec_fn=heed_ctrl_c, **options) as process:
        family = psutil.Process(process.pid)
        while process.poll() is None and len(family.children()) < 2:  # A tracker, then workers.
            time.sleep(0.01)
        time.sleep(0.2)
        os.killpg(process.pid, signal.SIGINT)  # As a terminal does.
        # The pipe ends only once every worker has.
        assert process.communicate(timeout=100)[1] == "Interrupted.\n"
    assert process.returncode == 130


@posix
@pytest.mark.parametrize("descriptor", [1, 2])
def test_a_stream_closed_from_the_start(descriptor, path):
    saved = path.with_suffix(".fitline")
    arguments = ["fit", path, "--target", "y", "--model", "ols", "--save", saved]
    done = run_process(*arguments, preexec_fn=partial(os.close, descriptor))
    assert (done.code, "Traceback" in done.err, "Saved" in done.out) == (0, False, False)
    assert fitline.load(saved).name == "ols"


@posix
@pytest.mark.parametrize("before", ["", "sys.modules['distributed'] = sys"])
def test_a_pipe_whose_reader_has_gone(before):
    setup = f"{before}\nreader, writer = os.pipe(); os.close(reader); os.dup2(writer, 1)"
    assert run_after(setup, "--help") == (141, "")


@posix
def test_a_closed_pipe_as_windows_reports_it():
    setup = """
def work(arguments):
    import fitline.cli.group
    sys.platform = "win32"
    raise OSError(22, "Invalid argument")
main.main = work
"""
    assert run_after(setup) == (141, "")


@pytest.mark.parametrize("encoding", ["cp1252", "cp437", "cp932", "ascii", "utf-8"])
def test_a_result_prints_in_any_code_page(encoding, path):
    result = fitline.fit(path, "y", models="ridge")
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), encoding)) as out:
        print(result, result.best, flush=True)
    text = out.buffer.getvalue().decode(encoding)
    assert ("λ" if encoding in ("cp932", "utf-8") else "lambda") in text
    assert "\\" not in text.replace(str(path), "")


def test_spelled_signs_keep_a_table_aligned():
    with redirect_stdout(io.TextIOWrapper(io.BytesIO(), "cp1252")):
        text = as_text([Grid(["λ", "R²"], [["größe", "1"]])])
    assert text.splitlines() == ["  lambda  R²", "  größe    1"]


def test_redirected_output_spells_its_signs(path):
    options = {"env": os.environ | {"PYTHONIOENCODING": "cp1252"}, "encoding": "cp1252"}
    for arguments in [path, "--target", "y", "--model", "ridge"], ["--help"]:
        done = run_process("tune", *arguments, **options)
        assert (done.code, "lambda" in done.out, "\\u" in done.out) == (0, True, False)
