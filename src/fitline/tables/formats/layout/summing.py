"""An opened text or sheet without its rows of totals."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from fitline.arrays import Ints
from fitline.budgets import reading
from fitline.tables.chunks import Aside, Input, Parsed, Sighting
from fitline.tables.formats.layout.totals import find_totals, may_have_totals, numbers_and_labels


def without_totals(found: Input, places: Sequence[int], ends: Callable[[], pl.DataFrame]) -> Input:
    """`places` are its columns of numbers, and `ends` gives its first and last rows."""
    if not places:
        return found
    if len(found.parts) == 1:
        return replace(found, parts=[partial(_searched, found.parts[0], places)])
    if not may_have_totals(numbers_and_labels(ends(), places)):
        return found
    # A sum spans batches, so this takes a pass of its own.
    frames = []
    for part in found.parts:
        frames.append(numbers_and_labels((parsed := part()).frame, places))
        if parsed.next_table is not None:
            break
    totals, parts, start = find_totals(pl.concat(frames)), list(found.parts), 0
    for at, frame in enumerate(frames):
        own = totals[(totals >= start) & (totals < start + frame.height)] - start
        parts[at], start = partial(_loaded_without, parts[at], own), start + frame.height
    return replace(found, parts=parts)


def ends_of(frame: pl.DataFrame) -> pl.DataFrame:
    some = reading.TOTALS_END_ROWS
    return frame[:some].vstack(frame[some:][-some:])


def _searched(part: Callable[[], Parsed], places: Sequence[int]) -> Parsed:
    parsed = part()
    is_long = parsed.frame.height > reading.TOTALS_ROWS
    if is_long and not may_have_totals(numbers_and_labels(ends_of(parsed.frame), places)):
        return parsed
    return _without(parsed, find_totals(numbers_and_labels(parsed.frame, places)))


def _loaded_without(part: Callable[[], Parsed], totals: Ints) -> Parsed:
    return _without(part(), totals)


def _without(parsed: Parsed, totals: Ints) -> Parsed:
    if not len(totals):
        return parsed
    kept = np.ones(parsed.frame.height, bool)
    kept[totals] = False
    cells = [cell for cell in parsed.frame.row(int(totals[0]))[:4] if cell is not None]
    example = ", ".join(str(cell).removesuffix(".0") for cell in cells)
    asides: dict[Aside, Sighting] = {**parsed.asides, "total": Sighting(len(totals), example)}
    return replace(parsed.changed(lambda frame: frame.filter(kept)), asides=asides)
