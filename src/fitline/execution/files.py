"""Files appear whole or not at all, and never in place of an input."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from fitline.errors import FitlineError
from fitline.execution.temporary import draft_of

PathLike: TypeAlias = str | os.PathLike[str]


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a destination that cannot work, before the work is done."""
    path = Path(path)
    if path.is_dir():
        raise FitlineError(f"{path} is a folder. Give the name of a file to write.")
    if not path.parent.is_dir():
        raise FitlineError(f"Cannot write {path}: the folder {path.parent} does not exist.")
    if path.exists() and any(Path(other).exists() and path.samefile(other) for other in inputs):
        raise FitlineError(f"{path} is an input, and would be overwritten. Choose another name.")


def check_outputs_differ(paths: Sequence[PathLike]) -> None:
    for path in paths:
        check_output(path)
    if len({Path(path).resolve() for path in paths}) < len(paths):
        raise FitlineError(f"Two outputs would both be written to {paths[0]}. Name them apart.")


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only once it is complete and on disk."""
    check_output(path)
    try:
        if Path(path).exists() and not Path(path).is_file():  # A pipe or device is not replaced.
            with Path(path).open("wb") as device:
                yield device
            return
        final = Path(path).resolve()
        with draft_of(final) as file:
            yield file
    except OSError as error:
        raise FitlineError(f"Cannot write {path}: {error.strerror or error}.") from error
