"""The model file: a zip of one JSON record and its arrays. See docs/model-file.md."""

import json
import zipfile
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import fields, is_dataclass
from functools import cache, reduce
from io import BytesIO
from pathlib import Path
from typing import Any, TypeVar, get_origin

import msgspec
import numpy as np
from msgspec import inspect as schema

from fitline.arrays import Array
from fitline.errors import FitlineError
from fitline.execution.files import PathLike, atomic_write
from fitline.predicting.format import MIGRATIONS, VERSION, Record, stored_keys
from fitline.version import __version__

T = TypeVar("T")

_FORMAT = "fitline model"
_RECORD = "model.json"
_AS_IN_JSON = {str, int, float, bool, type(None)}
_schema_of: Callable[[type], schema.Type] = cache(schema.type_info)


def write_archive(path: PathLike | BytesIO, content: object, **more: object) -> None:
    """Write a dataclass of dataclasses, plain values and arrays, and `more` beside its fields."""
    arrays: dict[str, Array] = {}

    @cache  # A wide model has thousands of records of a few kinds.
    def keyed_fields(kind: Any) -> list[tuple[str, str]]:
        keys = stored_keys(kind)
        return [(keys.get(field.name, field.name), field.name) for field in fields(kind)]

    def plain(value: Any) -> Any:
        kind: type = type(value)
        if kind in _AS_IN_JSON:
            return value
        if is_dataclass(value):
            return {key: plain(getattr(value, name)) for key, name in keyed_fields(kind)}
        if isinstance(value, Mapping):
            return {key: plain(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [plain(item) for item in value]
        if isinstance(value, np.ndarray):
            name = f"arrays/{len(arrays)}.npy"
            arrays[name] = value
            return {"array": name}
        return value.item() if isinstance(value, np.generic) else msgspec.to_builtins(value)

    record = {"format": _FORMAT, "version": VERSION, "written_by": __version__}
    record |= plain(content) | plain(more)
    opened = nullcontext(path) if isinstance(path, BytesIO) else atomic_write(path)
    with opened as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_RECORD), json.dumps(record))
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, allow_pickle=False)


class Archive:
    """An open model file. Its `record` is in the present format, whichever it was written in."""

    def __init__(self, file: zipfile.ZipFile, path: PathLike) -> None:
        self._file, self._path = file, path
        # Members are stored as they are, so reading one never takes more memory than the file.
        if any(member.compress_type != zipfile.ZIP_STORED for member in file.infolist()):
            raise ValueError("it is compressed")
        self.record: Record = dict(json.loads(file.read(_RECORD)))
        name, version, _ = map(self.record.pop, ("format", "version", "written_by"))
        if name != _FORMAT:
            raise ValueError("another format")
        if version > VERSION:
            raise self._too_new(f"in format {version}; this one reads up to format {VERSION}")
        for older in range(version, VERSION):
            for step in MIGRATIONS[older]:
                step(self.record, self._array)

    def read(self, value: object, kind: type[T], concrete: Mapping[type, type] = {}) -> T:
        """A part of the record, checked against the annotations of `kind`.

        `concrete` gives the dataclass to read for each abstract class among them.
        """

        def custom(wanted: type, value: object) -> object:
            if wanted in concrete:
                return self.read(value, concrete[wanted], concrete)
            return self._array(value)

        named = self._by_field(value, _schema_of(kind))
        return msgspec.convert(named, kind, dec_hook=custom, str_keys=True)

    def _by_field(self, value: object, kind: schema.Type) -> object:
        """The value with the names of fields in place of its stored keys."""
        match kind, value:
            case schema.DataclassType(), dict():
                keys = stored_keys(get_origin(kind.cls) or kind.cls)
                known = {keys.get(field.name, field.name): field for field in kind.fields}
                # To pass over a key would be to predict with a part of the model missing.
                if unknown := value.keys() - known.keys():
                    raise self._too_new(f"with {min(unknown)!r}, which this one does not know")
                return {known[k].name: self._by_field(v, known[k].type) for k, v in value.items()}
            case schema.DictType(), dict():
                return {key: self._by_field(item, kind.value_type) for key, item in value.items()}
            case schema.CollectionType(), list():
                return [self._by_field(item, kind.item_type) for item in value]
            case schema.TupleType(), list():
                return [self._by_field(*pair) for pair in zip(value, kind.item_types, strict=True)]
            case schema.UnionType(), _:
                return reduce(self._by_field, kind.types, value)  # At most one has its shape.
        return value

    def _array(self, reference: Any) -> Array:
        if isinstance(reference, np.ndarray):  # From a migration.
            return reference
        with self._file.open(reference["array"]) as member:
            array: Array = np.lib.format.read_array(member, allow_pickle=False)
            member.read()  # The checksum is tested at the end.
        return array

    def _too_new(self, sign: str) -> FitlineError:
        return FitlineError(
            f"{self._path} was saved by a newer fitline, {sign}. Upgrade fitline to open it."
        )


@contextmanager
def read_archive(source: PathLike | BytesIO) -> Iterator[Archive]:
    path = "This pickle" if isinstance(source, BytesIO) else source
    try:
        with source if isinstance(source, BytesIO) else Path(source).open("rb") as raw:
            try:
                with zipfile.ZipFile(raw) as file:
                    yield Archive(file, path)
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
    *(msgspec.ValidationError, LookupError, TypeError, ValueError, AttributeError),
)
