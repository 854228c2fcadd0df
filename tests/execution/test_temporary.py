import os
import subprocess
import sys
from pathlib import Path

import pytest

from fitline.execution import temporary
from fitline.execution.files import atomic_write

KILLED = """
import os, sys
from fitline.execution import files, temporary
if sys.argv[2] == "named":
    temporary._open_nameless = lambda folder: None
with files.atomic_write(sys.argv[1]) as file, temporary.scratch_folder() as folder:
    file.write(b"half" * 100_000)
    open(os.path.join(folder, "rows"), "w").close()
    os._exit(9)  # As kill -9 does, this runs no clean-up.
"""


@pytest.fixture
def scratch(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("scratch")
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setattr("tempfile.tempdir", str(folder))
    return folder


def kill_while_writing(path, how):
    assert subprocess.run([sys.executable, "-c", KILLED, path, how], check=False).returncode == 9


def age(folder):
    for path in folder.rglob("*"):
        os.utime(path, (0, 0))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has files without a name")
def test_a_killed_write_leaves_nothing(tmp_path, scratch):
    (path := tmp_path / "kept").write_text("old")
    kill_while_writing(path, "nameless")
    assert (path.read_text(), list(tmp_path.iterdir())) == ("old", [path])


def test_what_a_killed_process_left_is_cleared_by_the_next(tmp_path, scratch):
    kill_while_writing(tmp_path / "lost", "named")
    assert len([*tmp_path.iterdir(), *scratch.iterdir()]) == 2
    (tmp_path / ".fitline-mine.tmp").touch()
    age(tmp_path), age(scratch)
    with atomic_write(tmp_path / "next"), temporary.scratch_folder():
        pass
    assert {path.name for path in tmp_path.iterdir()} == {"next", ".fitline-mine.tmp"}
    assert not list(scratch.iterdir())


def test_a_slow_writer_keeps_its_files(tmp_path, scratch, monkeypatch):
    monkeypatch.setattr(temporary, "_open_nameless", lambda folder: None)
    with atomic_write(tmp_path / "slow") as file, temporary.scratch_folder() as folder:
        file.write(b"whole")
        age(tmp_path), age(scratch)
        with atomic_write(tmp_path / "quick"), temporary.scratch_folder():
            assert Path(folder).is_dir()
    assert (tmp_path / "slow").read_bytes() == b"whole"


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")
def test_a_file_has_the_usual_permissions_or_those_of_the_one_it_replaces(tmp_path):
    (usual := tmp_path / "usual").touch()
    (private := tmp_path / "private").touch(0o600)
    with atomic_write(tmp_path / "new"), atomic_write(private):
        pass
    assert (tmp_path / "new").stat().st_mode == usual.stat().st_mode
    assert private.stat().st_mode & 0o777 == 0o600
