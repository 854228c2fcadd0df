"""Temporary files that need a name, and the clearing of those that a killed process left.

Their owner holds a lock on them, which the system releases however the process ends.
"""

import os
import secrets
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_GRACE_SECONDS = 10
"""A younger file may be about to be locked or renamed by its owner."""
_MARK = "in-use"


@contextmanager
def draft_of(final: Path) -> Iterator[BinaryIO]:
    """A file that replaces `final` once it is complete. On Linux it has no name until then."""
    for other in final.parent.glob(f".fitline-{'[0-9a-f]' * 12}.tmp"):
        _remove_if_abandoned(other)
    draft = final.with_name(f".fitline-{secrets.token_hex(6)}.tmp")
    nameless = _open_nameless(final.parent)
    try:
        with nameless or draft.open("xb") as file:
            with suppress(OSError):  # Some network drives have no locks.
                _lock(file)
            if final.exists():
                os.chmod(file.fileno() if nameless else draft, stat.S_IMODE(final.stat().st_mode))  # noqa: PTH101
            yield file
            file.flush()
            os.fsync(file.fileno())
            if nameless:
                # Any src_dir_fd makes Python call linkat, which follows the link in /proc.
                os.link(f"/proc/self/fd/{file.fileno()}", draft, src_dir_fd=file.fileno())
        draft.replace(final)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def scratch_folder() -> Iterator[str]:
    """A private folder, for a library that makes named files of its own."""
    for mark in Path(tempfile.gettempdir()).glob(f"fitline-scratch-*/{_MARK}"):
        if _remove_if_abandoned(mark):
            shutil.rmtree(mark.parent, ignore_errors=True)
    with (
        tempfile.TemporaryDirectory(prefix="fitline-scratch-") as folder,
        Path(folder, _MARK).open("xb") as file,
    ):
        with suppress(OSError):
            _lock(file)
        yield folder


def _open_nameless(folder: Path) -> BinaryIO | None:
    """`None` where the system or the drive cannot give such a file a name later."""
    if sys.platform == "linux" and Path("/proc/self/fd").is_dir():
        with suppress(OSError):
            return os.fdopen(os.open(folder, os.O_TMPFILE | os.O_WRONLY, 0o666), "wb")
    return None


def _lock(file: BinaryIO) -> None:
    if sys.platform != "win32":  # There, an open file cannot be removed anyway.
        import fcntl

        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_if_abandoned(path: Path) -> bool:
    with suppress(OSError):
        facts = path.lstat()
        if stat.S_ISREG(facts.st_mode) and time.time() - facts.st_mtime > _GRACE_SECONDS:
            with path.open("r+b") as file:
                _lock(file)
            path.unlink()
            return True
    return False
