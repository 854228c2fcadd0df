"""Brief notices about columns that could fool the user."""

from collections.abc import Mapping, Sequence

from fitline.tables.names import quoted, shortened
from fitline.tables.numbers import spell_number
from fitline.tables.profiles import ColumnProfile
from fitline.wording import counted, listed


def with_counts(counts: Mapping[str, int]) -> str:
    """ "a (12) and b (3)", the largest first."""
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
            f"{with_counts(counts)}."
        )
    notices += [
        f"{spell_number(value)} looks like a mark for a missing value in {with_counts(counts)}, "
        f"but was used as a number. If it is one, add --na {spell_number(value)}."
        for value, counts in markers.items()
    ]
    return notices
