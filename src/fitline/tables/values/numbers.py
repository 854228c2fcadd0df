"""Numbers as people write them: `1.234,5`, `$1,234`, `(12)`, `58.1%`, `12 kg`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter

import numpy as np

from fitline.arrays import Floats
from fitline.tables.values.cells import by_shape, shapes

_CURRENCY = (
    r"(?:US|[ACRS]|AU|CA|NZ|HK)?\$|[€£¥₹₩₽₺₪₫₱฿¢￥]|Rs\.?|kr\.?|zł|Kč|"
    r"USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|CNY|BRL|SEK|NOK|DKK|PLN|MXN|ZAR"
)
# Capitals joined to a number are more often a code (4WD, 12B) than a unit.
_UNIT = (
    r"(?<=\ )(?:[^\W\d_]|°)[\w/°²³.]{0,11}|(?!st|nd|rd|th|am|pm)[a-zµ][a-z/²³]{0,4}|"
    r"°[CF]?|[KMGT]B|k?Wh?|[kMG]?Hz|[LV]"
)
_NUMBER = re.compile(
    rf"""\ *+'?(?P<open>\()?(?P<sign>[-+])?\ *+(?P<before>{_CURRENCY})?\ *+
    (?P<inner>[-+(])?\ *+
    (?P<body>[.,]?[09](?:[09.,]|[\ '](?=[09]))*+(?:[eE][-+]?[09]++)?)
    (?P<after>[-)])?\ *+(?:(?P<symbol>[%‰]|{_CURRENCY})|(?P<word>{_UNIT}))?(?P<close>\))?\ *+""",
    re.VERBOSE,
)
# How a spreadsheet's accounting format shows zero.
_ZERO = re.compile(rf" *+(?:(?P<before>{_CURRENCY}) *+-|- *+(?P<after>{_CURRENCY})) *+")
_BODIES = {
    decimal: re.compile(
        rf"(?:[09]*|9[09]{{0,2}}(?:{group}[09]{{3}})+|9[09]?(?:,[09]{{2}})+{group}[09]{{3}})"
        rf"(?:[{decimal}][09]*)?(?:[eE].*)?"
    )
    for decimal, group in ((".", "[, ']"), (",", "[. ']"))
}
# Python's float skips underscores between digits.
_FOR_FLOAT = {".": str.maketrans(", '", "___"), ",": str.maketrans(",. '", ".___")}
_LONGEST = 400


@dataclass(frozen=True)
class NumberForm:
    """How to read the cells of one shape."""

    body: slice
    sign: float
    """Or 0 for a zero that is written without digits."""
    unit: str
    is_word: bool
    """The unit is a word, not a currency or a percent sign."""
    decimals: str
    """The decimal marks under which the shape is a number."""
    is_ambiguous: bool
    """It is another number under each mark, as `1,234` is."""


@lru_cache(maxsize=4096)
def _number_form(shape: str) -> NumberForm | None:
    if zero := _ZERO.fullmatch(shape):
        unit = (zero["before"] or zero["after"]).lower()
        return NumberForm(slice(0), 0.0, unit, False, ".,", False)
    found = _NUMBER.fullmatch(shape)
    if not found:
        return None
    body = found["body"]
    signs = "".join(found[part] or "" for part in ("open", "sign", "inner", "after", "close"))
    decimals = "".join(mark for mark, pattern in _BODIES.items() if pattern.fullmatch(body))
    if not decimals or signs not in ("", "+", "-", "()"):
        return None
    return NumberForm(
        slice(*found.span("body")),
        1.0 if signs in ("", "+") else -1.0,
        (found["word"] or found["symbol"] or found["before"] or "").lower(),
        bool(found["word"]),
        decimals,
        len(decimals) == 2 and ("." in body or "," in body),
    )


def number_form(shape: str) -> NumberForm | None:
    return _number_form(shape) if len(shape) <= _LONGEST else None


def parse_numbers(
    cells: Sequence[str], decimal: str = ".", units: Sequence[str] | None = None
) -> Floats:
    """The value of each cell, or NaN. `decimal` settles only the cells that could be either.

    `units` lists those accepted, "" standing for none. By default any symbol is, but no word.
    """
    values = np.full(len(cells), np.nan)
    for shape, places, alike in by_shape(cells):
        form = number_form(shape)
        if not form or (form.is_word if units is None else form.unit not in units):
            continue
        if not form.sign:
            values[places] = 0
        else:
            mark = decimal if decimal in form.decimals else form.decimals
            bodies = "\0".join(map(itemgetter(form.body), alike)).translate(_FOR_FLOAT[mark])
            values[places] = form.sign * np.fromiter(map(float, bodies.split("\0")), float)
    values[np.isinf(values)] = np.nan
    return values


def decimals_shown(cells: Sequence[str]) -> set[str]:
    """The decimal marks that a column's cells settle, if most of them are numbers."""
    forms = [number_form(shape) for shape in shapes(cells)[1] if shape]
    if 2 * forms.count(None) >= len(forms):
        return set()
    return {form.decimals for form in forms if form and len(form.decimals) == 1}


def spell_number(value: float) -> str:
    """The shortest text that reads back as the value, with no ".0"."""
    return repr(float(value)).removesuffix(".0")
