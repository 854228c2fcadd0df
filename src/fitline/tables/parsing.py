"""The one pass that parses the inputs and keeps their rows for every later pass."""

import math
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from fitline.budgets import reading
from fitline.errors import FitlineError
from fitline.execution.cluster import Cluster, dask_source, is_dask
from fitline.execution.source import Engine, Source, Threads
from fitline.tables import limits
from fitline.tables.accounts import Account, encoding_advice
from fitline.tables.chunks import (
    Chunk,
    Findings,
    Input,
    Original,
    Parsed,
    ReadRequest,
    as_series,
    store,
)
from fitline.tables.formats.detect import is_file_like, open_files
from fitline.tables.frames import memory_input, named, to_frame
from fitline.tables.profiles import Tally, merge_tallies, tally
from fitline.tables.table import without_empty
from fitline.tables.values.cells import Marks
from fitline.tables.values.names import match_names, quoted_list, suggestion
from fitline.wording import counted, listed

_SHOWN_FILES = 3


@dataclass(frozen=True)
class _Report:
    account: Account = field(default_factory=Account)
    names: Sequence[str] = ()
    findings: Findings = field(default_factory=Findings)
    tallies: Mapping[str, Tally] = field(default_factory=dict)
    outline: pl.DataFrame | None = None


@dataclass(frozen=True)
class Kept:
    """Parsed rows, and what parsing showed."""

    chunks: Source[Chunk]
    sizes: list[int]
    names: tuple[str, ...]
    findings: Findings
    tallies: Mapping[str, Tally]
    """Of the numbers, taken while each batch was still in the cache. Not for prediction."""
    inputs: Sequence[Input]
    files: tuple[Path, ...]
    notices: tuple[str, ...]
    is_large: bool
    outline: pl.DataFrame | None
    """For prediction: no rows, but the columns and types that suit the cells of every batch."""


def parse(
    data: Any,
    request: ReadRequest,
    engine: Engine | None,
    extra: Sequence[str] = (),
    optional: Sequence[str] = (),
) -> Kept:
    """For prediction, only the expected and `extra` columns are stored, under those names.

    So are those of the `optional` columns that the input has.
    """
    files: tuple[Path, ...] = ()
    source: Source[Parsed]
    if is_dask(data):
        outline = data._meta if hasattr(data, "columns") else np.empty((0, *data.shape[1:]))
        inputs = [memory_input(outline, request)]
        source = dask_source(data).map(partial(_partition, inputs[0].names))
        if isinstance(engine, Cluster):
            source = replace(source, engine=engine)
    else:
        if is_file_like(data):
            files, inputs = open_files(data, request)
        else:
            inputs = [data if isinstance(data, Input) else memory_input(data, request)]
        parts = [part for one in inputs for part in _aligned(one, inputs[0], request)]
        source = Source(parts, lambda _, part: part(), engine or Threads())
    wanted = (*request.expected, *extra, *match_names(optional, inputs[0].names))
    if not inputs[0].open_ended:
        _require(wanted, inputs[0].names, inputs[0])

    is_large = sum(one.size for one in inputs) > reading.MEMORY_BYTES
    step = partial(_store, wanted, Marks.of(request.options.na), inputs[0].unnamed)
    chunks, reports = source.keep(step, spill=is_large, label="Reading")
    reports, notices = _settled(inputs, reports, must_keep=bool(wanted))
    names = tuple(dict.fromkeys(name for report in reports for name in report.names))
    limits.check_columns(len(names))
    _require(wanted, names, inputs[0])
    sizes = [report.account.rows for report in reports]
    outlines = [report.outline for report in reports if report.outline is not None]
    return Kept(
        without_empty(chunks, sizes),
        [size for size in sizes if size] or [0],
        wanted or names,
        reduce(Findings.merge, (report.findings for report in reports)),
        reduce(merge_tallies, (report.tallies for report in reports)),
        inputs,
        files,
        tuple(notices),
        is_large,
        _common_types(outlines) if wanted else None,
    )


def _partition(names: Sequence[str], index: int, part: tuple[Any]) -> Parsed:
    return Parsed(named(to_frame(part[0], names)[1], names))


def _require(wanted: Sequence[str], names: Sequence[str], origin: Input) -> None:
    found = match_names(wanted, names)
    if absent := [name for name in wanted if name not in found]:
        raise FitlineError(
            f"{origin.name} lacks the column{'s' * (len(absent) > 1)} {quoted_list(absent, 10)}, "
            f"which the model needs. {suggestion(absent[0], names)}"
            + encoding_advice(origin.format)
        )


def _aligned(one: Input, first: Input, request: ReadRequest) -> Sequence[Callable[[], Parsed]]:
    """The parts of a later file, with its columns named as in the first."""
    if one.names == first.names:
        return one.parts
    found = match_names(first.names, one.names)
    if request.expected:
        _require(request.expected, one.names, one)
    elif not (one.open_ended and first.open_ended):
        odd = [name for name in first.names if name not in found and name not in first.unnamed]
        odd += sorted({*one.names} - {*found.values()} - one.unnamed)
        if odd:
            raise FitlineError(
                f"{first.name} and {one.name} must have the same columns, but only one of them "
                f"has {quoted_list(odd)}. Name the files that belong together."
            )
    renames = {own: name for name, own in found.items()}
    return [partial(_renamed, part, renames) for part in one.parts]


def _renamed(part: Callable[[], Parsed], renames: dict[str, str]) -> Parsed:
    return part().changed(lambda frame: named(frame, [renames.get(n, n) for n in frame.columns]))


def _store(
    wanted: Sequence[str], marks: Marks, unnamed: Collection[str], parsed: Parsed
) -> tuple[Chunk, _Report]:
    frame, findings, columns, tallies = parsed.frame, Findings(), {}, {}
    for name, own in match_names(wanted or frame.columns, frame.columns).items():
        cells = frame.get_column(own).rechunk()  # Else sums would depend on Polars' threads.
        columns[name] = store(cells, name, marks, findings)
        if not wanted and name not in findings.not_numbers:
            if marks.numbers or cells.dtype != pl.Float64 or not math.isfinite(cells.sum()):
                cells = as_series(np.asarray(columns[name]), name)  # Storing has changed them.
            tallies[name] = tally(cells, name in unnamed)
    original = outline = None
    if wanted:
        original = parsed.original or Original(frame)
        outline = frame.clear().cast(pl.String) if parsed.original else frame.clear()
    report = _Report(Account.of(parsed), frame.columns, findings, tallies, outline)
    return Chunk(frame.height, columns, original), report


def _common_types(empty: Sequence[pl.DataFrame]) -> pl.DataFrame:
    try:
        return empty[0] if len(empty) == 1 else pl.concat(empty, how="diagonal_relaxed")
    except pl.exceptions.PolarsError:
        return pl.DataFrame(schema={name: pl.String for one in empty for name in one.columns})


def _settled(
    inputs: Sequence[Input], reports: Sequence[_Report], must_keep: bool
) -> tuple[list[_Report], list[str]]:
    """The reports, emptied where they are of another table, and what became of the other lines."""
    kept, told = list(reports), []
    places = iter(range(len(reports)))
    for one in inputs:
        account = Account()
        for at in islice(places, len(one.parts)):
            if account.next_table is not None:
                kept[at] = _Report()
            account = account.merge(reports[at].account)
        own = [*one.notices, *account.aside_notices(one), *account.ragged_notices(one, must_keep)]
        told += [(one.name, own)] * bool(own)
    notices = [notice for _, own in told[:_SHOWN_FILES] for notice in own]
    if more := [name for name, _ in told[_SHOWN_FILES:]]:
        notices.append(
            f"There are notices for {counted(len(more), 'more file')}: {listed(more)}. "
            "Describe one of them to see its own."
        )
    return kept, notices
