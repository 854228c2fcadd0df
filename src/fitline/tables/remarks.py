"""Brief notices about columns that could fool the user."""

from collections.abc import Iterator, Mapping, Sequence

from fitline.tables.profiles import ColumnProfile, RowHashes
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


def column_notices(columns: Sequence[ColumnProfile]) -> list[str]:
    """Guesses, stray words and likely marks for missing, one notice for each kind."""
    notices = []
    doubts: dict[str, list[ColumnProfile]] = {}
    markers: dict[float, dict[str, int]] = {}
    for column in columns:
        if column.doubt:
            doubts.setdefault(column.reading.kind, []).append(column)
        if column.marker:
            markers.setdefault(column.marker[0], {})[column.name] = column.marker[1]
    for alike in doubts.values():
        notices.append(f"In {listed([shortened(c.name) for c in alike])}, {alike[0].doubt}")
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


def row_notices(columns: Sequence[ColumnProfile], rows: int, repeats: int) -> Iterator[str]:
    """Rows that may not be observations of their own."""
    if repeats >= max(3, rows / 20) and len(columns) > 1:
        about = "About " if rows - repeats >= RowHashes.SIZE else ""
        yield (
            f"{about}{counted(repeats, 'row')} ({repeats / rows:.0%}) duplicate another row. If "
            "they are copies, held-out scores look better than they are."
        )
    for column in columns:
        if labels := [label for label in _TOTALS if label in (column.levels or ())]:
            count = sum((column.levels or {})[label] for label in labels)
            yield (
                f"{shortened(column.name)} is {quoted(labels[0])} in {counted(count, 'row')}. "
                "Rows that add up other rows distort a fit, so remove any from the table."
            )
            break
