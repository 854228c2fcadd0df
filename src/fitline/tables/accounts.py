"""The account of an input's lines. Each is a row, is blank, or is counted in a notice."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fitline.errors import FitlineError
from fitline.tables.chunks import Aside, Input, Parsed, Sighting
from fitline.tables.values.names import find_name, quoted
from fitline.wording import counted, listed

SHOWN_LINES = 5
KEEPING_TOTALS = "If such a row is data, add --keep-totals."
_LEFT_OUT = ("note", "repeated header", "total", "other table")
_NOTICES: dict[Aside, str] = {
    "note": "Left out {lines} of comments or notes within {name}, such as {example}.",
    "repeated header": "Left out {lines} in which {name} repeats its header.",
    "total": "Left out {rows} of totals, which add up other rows of {name}, such as {example}. "
    + KEEPING_TOTALS,
    "other table": (
        "Left out {lines} of {name}, where another table follows the first. To read that one, "
        "use --header {next_table}."
    ),
    "remark": "Kept {rows} of {name} without the words after the last column, such as {example}.",
    "stray quote": (
        "Took the quote as plain text in {rows} of {name} where it is never closed, such as "
        "{example}."
    ),
    "windows-1252": (
        "{name} is not UTF-8, and was read as Windows-1252. If its letters look wrong, name its "
        "encoding with --encoding."
    ),
}


@dataclass(frozen=True)
class Account:
    """What became of some consecutive lines. It is small, and it merges."""

    rows: int = 0
    lines: int = 0
    ragged: tuple[tuple[int, int], ...] = ()
    """The first few rows of the wrong length, as in `Parsed`."""
    ragged_count: int = 0
    short_count: int = 0
    asides: Mapping[Aside, Sighting] = field(default_factory=dict)
    next_table: int | None = None
    """Once another table has begun, no later row belongs to this one."""

    @classmethod
    def of(cls, parsed: Parsed) -> "Account":
        return cls(
            parsed.frame.height,
            parsed.lines,
            tuple(parsed.ragged[:SHOWN_LINES]),
            len(parsed.ragged),
            sum(cells < parsed.frame.width for _, cells in parsed.ragged),
            parsed.asides,
            parsed.next_table,
        )

    def merge(self, later: "Account") -> "Account":
        if self.next_table is not None:
            gone = sum(seen.count for kind, seen in later.asides.items() if kind in _LEFT_OUT)
            count = later.rows + later.ragged_count + gone
            later = Account(lines=later.lines, asides={"other table": Sighting(count)})
        asides = dict(self.asides)
        for kind, seen in later.asides.items():
            asides[kind] = asides.get(kind, Sighting()).merge(seen)
        ragged = (*self.ragged, *((self.lines + at, cells) for at, cells in later.ragged))
        return Account(
            self.rows + later.rows,
            self.lines + later.lines,
            ragged[:SHOWN_LINES],
            self.ragged_count + later.ragged_count,
            self.short_count + later.short_count,
            asides,
            self.next_table if later.next_table is None else self.lines + later.next_table,
        )

    def aside_notices(self, about: Input) -> list[str]:
        """What was set aside. It is an error if that may be the table that the user wants."""
        next_table = about.first_line + (self.next_table or 0)
        rival = self.asides.get("other table", Sighting(0)).count
        if about.header_line is not None and rival > 3 + self.rows / 2:
            raise two_tables(about.name, about.header_line, next_table)
        return [
            _NOTICES[kind].format(
                name=about.name,
                lines=counted(seen.count, "line"),
                rows=counted(seen.count, "row"),
                example=quoted(seen.example),
                next_table=next_table,
            )
            for kind, seen in self.asides.items()
        ]

    def ragged_notices(self, about: Input, must_keep: bool) -> Iterator[str]:
        """The rows of the wrong length. It is an error if they are many, or if all must be kept."""
        if not (count := self.ragged_count):
            return
        shown = [(about.first_line + at, cells) for at, cells in self.ragged]
        if about.separator:
            lines = listed([f"line {at} has {cells}" for at, cells in shown])
            where = f"{about.name} has {counted(len(about.names), 'column')}, but {lines}"
            advice = (
                f"A cell that holds {quoted(about.separator)} needs quotes. If the table was "
                "misread, use --separator or --header."
            )
        else:
            lines = listed([f"line {at}" for at, _ in shown])
            where = f"{about.name} has no JSON object on {lines}"
            advice = "Each line needs one whole object."
        where += f" ({count:,} such rows in all)" * (count > len(shown))
        padded = self.short_count if about.pads else 0
        lost = count - padded
        if lost and (must_keep or lost > max(2, self.rows / 10) or lost >= self.rows):
            raise FitlineError(f"{where}. Mend those lines. {advice}")
        fates = [f"left out {counted(lost, 'ragged row')}"] * bool(lost)
        fates += [f"took the end of {counted(padded, 'short row')} as missing"] * bool(padded)
        yield f"{where}. {listed(fates).capitalize()}."


def two_tables(name: str, first: int, second: int) -> FitlineError:
    """`first` and `second` are the lines of their names, or 0 for a table that has none."""
    return FitlineError(
        f"{name} holds more than one table: another begins on line {second}. Choose the first "
        f"with --header {first}, or that one with --header {second}. If they belong together, "
        "remove the lines between them."
    )


def may_be_unfinished(name: str) -> str:
    return (
        f"The last line of {name} has no line end, so it may be half written and was not learned. "
        "Once it has one, run this again."
    )


def with_encoding_notice(found: Input, encoding: str | None, given: str | None) -> Input:
    """Text that was read as Windows-1252 without being told to says so."""
    if encoding != "cp1252" or given:
        return found
    notices = *found.notices, _NOTICES["windows-1252"].format(name=found.name)
    return replace(found, format=f"{found.format}, Windows-1252", notices=notices)


def encoding_advice(format: str) -> str:
    """For a message about a name that was not found, which may only be garbled."""
    advice = " The file was read as Windows-1252. If it is in another encoding, use --encoding."
    return advice * ("Windows-1252" in format)


def find_column(name: str, present: Sequence[str], format: str) -> str:
    try:
        return find_name(name, present)
    except FitlineError as error:
        raise FitlineError(f"{error}{encoding_advice(format)}") from None
