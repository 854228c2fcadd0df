"""Brief notices about columns that could fool the user."""

import shlex
from collections.abc import Iterable, Iterator, Mapping, Sequence

from fitline.errors import FitlineError
from fitline.tables.profiles import ColumnProfile
from fitline.tables.values.names import quoted, shortened
from fitline.tables.values.numbers import spell_number
from fitline.wording import counted, listed

_TOTALS = ("Total", "TOTAL", "total", "Subtotal", "SUBTOTAL", "subtotal", "Sub-total")


def with_counts(counts: Mapping[str, int], *, after_total: bool = False) -> str:
    """ "a (12) and b (3)", the largest first. After their total, a lone name needs no count."""
    if after_total and len(counts) == 1:
        return shortened(*counts)
    names = sorted(counts, key=counts.__getitem__, reverse=True)
    return listed([f"{shortened(name)} ({counts[name]:,})" for name in names], most=5)


class UnsettledError(FitlineError):
    """The file lets a column be read in two ways, and the result depends on which."""


def require_settled(columns: Iterable[ColumnProfile], *, on_any_scale: bool = False) -> None:
    """Stop if these columns rest on a guess. `on_any_scale` allows one that only rescales."""
    for column in columns:
        if (doubt := column.doubt) and (doubt.changes_fit or not on_any_scale):
            ways = " or ".join(f"{doubt.option} {v} ({meaning})" for v, meaning in doubt.meanings)
            raise UnsettledError(
                f"In {shortened(column.name)}, {quoted(doubt.example)} can be read in two ways, "
                f"and nothing in the table says which. Add {ways}."
            )


def as_option(name: str, role: str) -> str:
    """The option that gives a column a role, as a shell takes it."""
    return f"--as {shlex.quote(f'{name}={role}')}"


def _notes(column: ColumnProfile) -> Iterator[tuple[str, str]]:
    """Each note, after what it has in common with those of other columns."""
    if doubt := column.doubt:
        (_, meaning), (other, _) = doubt.meanings
        yield (
            doubt.option,
            f"{quoted(doubt.example)} can be read two ways. It was taken as {meaning}; if that "
            f"is wrong, use {doubt.option} {other}.",
        )
    for note in column.notes:
        own = note.replace("--as COLUMN=number", as_option(column.name, "number"))
        yield note.partition(", such as")[0], own


def column_notices(columns: Sequence[ColumnProfile]) -> list[str]:
    """Guesses, stray words and codes for missing, one notice for each kind."""
    notes: dict[str, dict[str, str]] = {}
    codes: dict[float, dict[str, int]] = {}
    markers: dict[float, dict[str, int]] = {}
    for column in columns:
        for kind, note in _notes(column):
            notes.setdefault(kind, {})[shortened(column.name)] = note
        for code in column.coded:
            codes.setdefault(code.value, {})[column.name] = code.rows
        if column.marker:
            markers.setdefault(column.marker.value, {})[column.name] = column.marker.rows
    notices = [f"In {listed([*own])}, {next(iter(own.values()))}" for own in notes.values()]
    notices += [
        f"{spell_number(value)} stands apart from the other values in {with_counts(counts)}, so it "
        f"counts as missing, as with --na {spell_number(value)}. If it is a real value, add "
        f"{as_option(next(iter(counts)), 'number')}{', and so on' * (len(counts) > 1)}."
        for value, counts in codes.items()
    ]
    if odd := [column for column in columns if column.strays.count]:
        counts = {column.name: column.strays.count for column in odd}
        notices.append(
            f"Counted as missing: {counted(sum(counts.values()), 'cell')} that could not be read "
            f"like the rest of the column, such as {quoted(odd[0].strays.example)}, in "
            f"{with_counts(counts, after_total=True)}."
        )
    notices += [
        f"{spell_number(value)} looks like a mark for a missing value in {with_counts(counts)}, "
        f"but was used as a number. If it is one, add --na {spell_number(value)}."
        for value, counts in markers.items()
    ]
    return notices


def row_notices(columns: Sequence[ColumnProfile]) -> Iterator[str]:
    """Rows that may not be observations of their own."""
    for column in columns:
        if labels := [label for label in _TOTALS if label in (column.levels or ())]:
            count = sum((column.levels or {})[label] for label in labels)
            yield (
                f"{shortened(column.name)} is {quoted(labels[0])} in {counted(count, 'row')}. "
                "Rows that add up other rows distort a fit, so remove any from the table."
            )
            break
