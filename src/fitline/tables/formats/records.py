"""JSON: an object on each line, or one document that holds the rows."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import polars as pl

from fitline.budgets.reading import JSON_BATCH_BYTES
from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.chunks import Input, Parsed
from fitline.tables.formats.content import Content, Span, as_utf8, forgiven
from fitline.tables.formats.delimited import first_lines, row_starts
from fitline.tables.frames import frame_input, named, to_frame
from fitline.tables.values.names import match_names, name_key

_PREAMBLE = rb"(?:\xef\xbb\xbf)?\s*+(?:(?:#|//|```)[^\n]*+\s*+)*+"
_START = re.compile(_PREAMBLE + rb'(?:\[\s*+)?\{\s*+["}]')
_SECOND_OBJECT = re.compile(_PREAMBLE + rb"\{[^\n]*+(?<!\[)(?<!\[\r)\s*+\{")


def is_json(head: bytes) -> bool:
    return bool(_START.match(head))


def open_json(content: Content, encoding: str | None, forgiving: bool = False) -> Input:
    name = content.name
    if _SECOND_OBJECT.match(content.read(0, limits.MAX_CELL_BYTES)):
        read = partial(json_lines, name, encoding, forgiving=forgiving)
        names = tuple(read((), partial(first_lines, content)).frame.columns)
        cuts = [0, *row_starts(content, 0, content.size, JSON_BATCH_BYTES, None), content.size]
        parts = [partial(read, names, Span(content, *cut)) for cut in pairwise(cuts)]
        return Input(name, "JSON Lines", names, parts, content.size, open_ended=True)
    text = as_utf8(content.read(0, content.size), encoding, name).decode("utf-8-sig")
    try:
        document = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise FitlineError(f"{name} is not valid JSON: {error}.") from None
    frame = _document(document, name)
    return frame_input(frame.columns, frame, name, "JSON")


def _document(document: Any, name: str) -> pl.DataFrame:
    if isinstance(document, list):
        return _frame(document, name)
    lists = [value for value in document.values() if isinstance(value, list)]
    if tables := [rows for rows in lists if rows and isinstance(rows[0], dict)]:
        return _frame(max(tables, key=len), name)
    if len(lists) == len(document):
        return to_frame(document)[1]
    if all(isinstance(column, dict) for column in document.values()):  # As pandas writes it.
        return to_frame({key: list(column.values()) for key, column in document.items()})[1]
    return _frame([document], name)


def json_lines(
    name: str,
    encoding: str | None,
    names: Sequence[str],
    span: Callable[[], bytes],
    forgiving: bool = False,
) -> Parsed:
    """A line that is no JSON object is reported as a ragged row is."""
    data = forgiven(span(), encoding, b"...") if forgiving else as_utf8(span(), encoding, name)
    lines = data.decode("utf-8-sig").split("\n")
    records, broken = [], []
    for number, line in enumerate(lines):
        try:
            record = json.loads(line.strip().removesuffix(","))
        except (ValueError, RecursionError):
            record = None
        if isinstance(record, dict):
            records.append(record)
        elif line.strip() and not line.lstrip().startswith(("#", "//", "```")):
            broken.append((number, 0))
    frame = _frame(records, name)
    known = {own: first for first, own in match_names(names, frame.columns).items()}
    frame = named(frame, [known.get(own, own) for own in frame.columns])
    return Parsed(frame, None, len(lines) - 1, broken)


def _flattened(record: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in record.items():
        if isinstance(value, dict) and prefix.count(".") < 8:
            yield from _flattened(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _frame(records: Sequence[Any], name: str) -> pl.DataFrame:
    if not all(isinstance(record, dict) for record in records):
        raise FitlineError(f"Each row of {name} must be a JSON object, but some are not.")
    records = [dict(_flattened(r)) if dict in map(type, r.values()) else r for r in records]
    keys = list({key: None for record in records for key in record})
    limits.check_columns(len(keys))
    limits.check_cells(name, len(records), len(keys))
    columns: dict[str, list[Any]] = {}
    spellings: dict[str, str] = {}
    for key in keys:
        cells = [record.get(key) for record in records]
        first = spellings.setdefault(name_key(key), key)
        # A key that some rows spell in another case is the same column.
        if first != key and not any(first in record and key in record for record in records):
            key, cells = first, [record.get(key, record.get(first)) for record in records]
        columns[key] = cells
    return to_frame(columns)[1]
