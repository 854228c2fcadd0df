"""What one cell of text means: missing, true or false, or a level."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Ints
from fitline.tables.values.names import name_key

_MISSING = frozenset(
    {"", "na", "n/a", "nan", "null", "?", "<na>", "nat", "\\n", "#n/a", "#na", "#nv", "#null!"}
    | {"#div/0!", "#value!", "#ref!", "#name?", "#num!", "#wert!"}
)
# Among words these may be real levels: a house with no garage has the garage type "None".
_NO_VALUE = _MISSING | frozenset(
    {"none", "nil", "missing", "unknown", "n.a", "n.d", "nd", "n/d", "k.a", "(null)", "(blank)"}
    | {"-", "--", "---", "–", "—", ".", "..", "...", "*", ":", "??", "-nan"}
)
TRUTH = dict.fromkeys(["true", "t", "yes", "y", "wahr", "vrai", "verdadero"], 1.0)
TRUTH |= dict.fromkeys(["false", "f", "no", "n", "falsch", "faux", "falso"], 0.0)
_PLAIN_NUMBER = re.compile(r"(?:\+|(-))?([0-9]++)(?:[.,]([0-9]*+))?")

_SHAPE = str.maketrans("012345678\x01\t\r\n", "9999999990   ")
_TO_ASCII = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | str.maketrans(
    "\u00a0\u2007\u2009\u202f\u3000\u200b\ufeff−–’", "       --'"
)


def level_key(cell: str) -> str:
    """Equal for spellings of one level: `North` and `north `, or `020`, `20` and `20.0`."""
    key = name_key(cell)
    if number := _PLAIN_NUMBER.fullmatch(key):
        sign, whole, fraction = number.groups("")
        if "," not in key or len(fraction) != 3:  # "1,000" is not 1.
            return f"{sign}{whole.lstrip('0') or 0}.{fraction}".rstrip("0").rstrip(".")
    return key.rstrip(".") or key


def level_order(key: str) -> tuple[bool, float, str]:
    """Numbers by value, then words by the alphabet."""
    is_number = "," not in key and bool(_PLAIN_NUMBER.fullmatch(key))
    return not is_number, float(key) if is_number else 0.0, key


def truth(key: str) -> float | None:
    return TRUTH.get(key)


def as_flag(key: str) -> float | None:
    """Where a column is known to say yes or no, 1 and 0 do so too."""
    return float(key) if key in ("0", "1") else truth(key)


@dataclass(frozen=True)
class Marks:
    """The marks for a missing value: the usual ones and the user's."""

    keys: frozenset[str] = frozenset()
    numbers: tuple[float, ...] = ()

    @classmethod
    def of(cls, na: Iterable[str]) -> "Marks":
        keys, numbers = frozenset(map(level_key, na)), []
        for key in keys:
            try:
                numbers.append(float(key))
            except ValueError:
                continue
        return cls(keys, tuple(numbers))

    def level_marks(self) -> list[str]:
        return [*_MISSING, *self.keys]

    def hides_level(self, key: str) -> bool:
        return key in _MISSING or key in self.keys

    def hides_value(self, cell: str) -> bool:
        """Whether a cell among numbers or dates says that there is none."""
        key = level_key(cell)
        # Eurostat's colon may have a flag after it.
        return key in _NO_VALUE or key in self.keys or (key[:2] == ": " and len(key) <= 5)


def shapes(cells: Sequence[str]) -> tuple[list[str], list[str]]:
    """The cells in plain characters, and their shapes, in which a digit is 9.

    A column has few shapes however long it is, and a shape tells where the fields of a number or
    date lie. A zero before a point or comma stays, since `0,123` has no thousands.
    """
    if not cells:
        return [], []
    text = "\0".join(cells)
    if text.count("\0") >= len(cells) or "\x01" in text:
        text = "\0".join(cell.replace("\0", " ").replace("\x01", "?") for cell in cells)
    if not text.isascii():
        text = text.translate(_TO_ASCII)
    marked = text.replace("0,", "\x01,").replace("0.", "\x01.")
    return text.split("\0"), marked.translate(_SHAPE).split("\0")


def by_shape(cells: Sequence[str]) -> Iterator[tuple[str, Ints, list[str]]]:
    """Each shape, with the places of the cells that have it, and those in plain characters."""
    plain, cell_shapes = shapes(cells)
    numbers = {shape: number for number, shape in enumerate(dict.fromkeys(cell_shapes))}
    if len(numbers) == 1:
        yield cell_shapes[0], np.arange(len(plain)), plain
        return
    codes = np.fromiter(map(numbers.__getitem__, cell_shapes), np.int64, len(plain))
    order, ends = np.argsort(codes, kind="stable"), np.bincount(codes).cumsum().tolist()
    ordered = list(map(plain.__getitem__, order.tolist()))
    for shape, start, end in zip(numbers, [0, *ends], ends, strict=False):
        yield shape, order[start:end], ordered[start:end]
