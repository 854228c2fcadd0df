"""What a user can say about how a table is read."""

import codecs
from collections.abc import Mapping
from dataclasses import dataclass, field

from fitline.errors import FitlineError

ROLES = ("number", "boolean", "category", "date", "time", "identifier", "text")
"""The roles that a user can give to a column."""
DATE_ORDERS = ("dmy", "mdy", "ymd")

_SEPARATOR_NAMES = {
    "tab": "\t",
    "\\t": "\t",
    "space": " ",
    "whitespace": " ",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
}


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is left as `None` is worked out from the file."""

    na: tuple[str, ...] = ()
    """More marks for a missing value. A number matches by value, however it is written."""
    sheet: str | None = None
    encoding: str | None = None
    separator: str | None = None
    """One character; a space stands for any run of spaces and tabs."""
    decimal: str | None = None
    date_order: str | None = None
    header: int | None = None
    """The line that holds the column names, counted from 1, or 0 if none does."""
    keep_totals: bool = False
    roles: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        marks = (self.na,) if isinstance(self.na, str | int | float) else self.na
        object.__setattr__(self, "na", tuple(map(str, marks)))
        if self.separator is not None:
            separator = _SEPARATOR_NAMES.get(self.separator.lower(), self.separator)
            object.__setattr__(self, "separator", separator)
            if len(separator) != 1 or not separator.isascii() or separator in '"\r\n':
                raise FitlineError(
                    f"--separator takes one ASCII character, tab or space, not {separator!r}."
                )
        if self.decimal not in (None, ".", ","):
            raise FitlineError(f"--decimal takes '.' or ',', not {self.decimal!r}.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise FitlineError(f"--date-order takes dmy, mdy or ymd, not {self.date_order!r}.")
        if self.header is not None and self.header < 0:
            raise FitlineError("--header takes the line of the column names, or 0 for none.")
        for name, role in self.roles.items():
            if role not in ROLES:
                raise FitlineError(
                    f"{role!r} is no role for {name!r}. --as takes one of: {', '.join(ROLES)}."
                )
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, ValueError):
                raise FitlineError(
                    f"{self.encoding!r} is no known encoding. Try utf-8, cp1252 or shift_jis."
                ) from None
