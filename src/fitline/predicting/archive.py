"""The model file: a zip of one JSON record and its arrays. See docs/model-file.md."""

import json
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from fitline.arrays import Array
from fitline.errors import FitlineError
from fitline.execution.files import PathLike, atomic_write
from fitline.version import __version__

T = TypeVar("T")

FORMAT_VERSION = 1
_FORMAT = "fitline model"
_RECORD = "model.json"


def write_archive(path: PathLike, content: dict[str, object]) -> None:
    """Write dataclasses, plain values and arrays."""
    arrays: dict[str, Array] = {}

    def plain(value: object) -> object:
        if isinstance(value, np.ndarray):
            name = f"arrays/{len(arrays)}.npy"
            arrays[name] = value
            return {"array": name}
        if isinstance(value, np.generic):
            return value.item()
        raise NotImplementedError(f"a model file cannot hold {type(value)}")

    record = {"format": _FORMAT, "version": FORMAT_VERSION, "written_by": __version__}
    record |= msgspec.to_builtins(content, enc_hook=plain)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_RECORD), json.dumps(record))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


class Archive:
    def __init__(self, file: zipfile.ZipFile) -> None:
        self._file = file
        # Members are stored as they are, so reading one never takes more memory than the file.
        if any(member.compress_type != zipfile.ZIP_STORED for member in file.infolist()):
            raise ValueError("it is compressed")
        self.record: dict[str, Any] = json.loads(file.read(_RECORD))

    def read(self, key: str, kind: type[T]) -> T:
        """An entry of the record, checked against the annotations of `kind`."""
        return msgspec.convert(self.record[key], kind, dec_hook=self._array)

    def _array(self, kind: type, reference: Any) -> Array:
        with self._file.open(reference["array"]) as member:
            array: Array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # The checksum is tested at the end.
        return array


@contextmanager
def read_archive(path: PathLike) -> Iterator[Archive]:
    try:
        with Path(path).open("rb") as raw:
            try:
                with zipfile.ZipFile(raw) as file:
                    archive = Archive(file)
                    _check_version(path, archive.record)
                    yield archive
            except FitlineError:
                raise
            except _DAMAGE as error:
                raise FitlineError(
                    f"{path} is not a fitline model, or is damaged or cut short. Model files are "
                    "written by fitline fit DATA --target COLUMN --save MODEL."
                ) from error
    except OSError as error:
        raise FitlineError(f"Cannot read the model {path}: {error.strerror or error}.") from error


_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, MemoryError),
    *(msgspec.ValidationError, LookupError, TypeError, ValueError),
)


def _check_version(path: PathLike, record: dict[str, Any]) -> None:
    if record["format"] != _FORMAT or record["version"] < 1:
        raise ValueError("another format")
    if record["version"] > FORMAT_VERSION:
        raise FitlineError(
            f"{path} was saved by a newer fitline, in format {record['version']}; this one reads "
            f"up to format {FORMAT_VERSION}. Upgrade fitline to open it."
        )
