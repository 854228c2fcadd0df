"""Numbers as people write them: `1.234,5`, `$1,234`, `(12)`, `58.1%`, `<0.5`, `57.3K`, `12 kg*`.

The parts, in order, are a qualifier, a sign, a currency, the digits, a magnitude, a unit, and a
footnote mark or status flag. Only the digits are required. A margin, as in `14.7 ± 0.2`, may come
before the unit or after it.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.tables.values.cells import by_shape, shapes

_CURRENCY = (
    r"(?:US|[ACRS]|AU|CA|NZ|HK)?\$|[€£¥₹₩₽₺₪₫₱฿¢￥]|Rs\.?|kr\.?|zł|Kč|"
    r"USD|EUR|GBP|JPY|CHF|CAD|AUD|INR|CNY|BRL|SEK|NOK|DKK|PLN|MXN|ZAR"
)
_MAGNITUDES = {
    name: power
    for power, names in {
        3: "k thousand tsd",
        5: "lakh lakhs lac lacs",
        6: "m mm mn mio mln million millions",
        7: "cr crore crores",
        9: "b bn bln mrd billion billions",
        12: "t tn trillion",
    }.items()
    for name in names.split()
}
# The status letters of statistical offices, such as p for provisional, come in this order.
_FLAG = re.compile(r"b?c?d?e?f?n?p?r?s?u?z?|[EPR]")
_FOOTNOTE = r"[*#†‡§]{1,3}|\[\w{1,8}\]|\([^\W\d_]\)|[ᵃᵇᶜᵈᵉ]\)?|[¹²³⁴-⁹]\)"
# After a whole number, as in 10³, a raised digit is a power.
_FOOTNOTE += "".join(f"|(?<=[.,][09]{{{places}}})[¹²³⁴-⁹]" for places in (1, 2, 3))
# Capitals joined to a number are more often a code (4WD, 12B) than a unit.
_UNIT = (
    r"(?<=\ )(?:[^\W\d_]|°)[\w/°²³.]{0,11}|(?!st|nd|rd|th|am|pm)[a-zµ][a-z/²³]{0,4}|"
    r"°[CF]?|[KMGT]B|k?Wh?|[kMG]?Hz|[LV]"
)
_DIGITS = r"[.,]?[09](?:[09.,]|[ '](?=[09]))*+(?:[eE][-+]?[09]++)?"
_NUMBER = re.compile(
    rf"""\ *+'?(?P<qualifier>[<>]=?|[≤≥~≈]|(?i:ca?|approx)\.(?=\ ))?\ *+
    (?P<open>\()?(?P<sign>[-+])?\ *+(?P<before>{_CURRENCY})?\ *+(?P<inner>[-+(])?\ *+
    (?P<body>{_DIGITS})(?P<after>[-)])?\ *+
    (?:(?P<magnitude>(?i:{"|".join(_MAGNITUDES)})|[EPR])(?![\w/])\.?\ *+)??(?P<plus>\+\ *+)?
    (?:(?P<symbol>[%‰]|{_CURRENCY})|(?P<word>{_UNIT}))?(?P<close>\))?\ *+
    (?P<footnote>{_FOOTNOTE})?\ *+""",
    re.VERBOSE,
)
_MARGIN = re.compile(rf" *+(?:±|\+/?-) *+(?:{_CURRENCY})?{_DIGITS}(?: ?%)?")
_CODE = re.compile(r" *+(?P<body>[09][09.,]*+)[- ]?(?P<word>[^\W\d_][^\d]{0,24}?) *+")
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


class Affixes(NamedTuple):
    """What stands around the digits of a number. Letters are in lower case."""

    unit: str = ""
    is_word: bool = False
    """The unit is a word, not a currency or a percent sign."""
    letters: str = ""
    """Letters after the digits that may be a magnitude, a status flag, or else a unit."""
    power: int = 0
    """Of ten, if the letters are a magnitude."""
    is_sure: bool = False
    """The letters are hardly ever anything else: `57k` and `2 million`, but not `5 m`."""
    is_flag: bool = False
    is_extended: bool = False
    """There is a qualifier, a footnote mark, or a magnitude that cannot be a unit as well."""
    is_limit: bool = False
    """The true value lies beyond this one, as for `<0.5` and `100+`."""
    has_margin: bool = False
    is_code: bool = False
    """Such as `4WD` or `12 Main Street`, which is a number only if the user says so."""


@dataclass(frozen=True)
class NumberForm:
    """How to read the cells of one shape."""

    body: slice
    sign: float
    """Or 0 for a zero that is written without digits."""
    affixes: Affixes
    decimals: str
    """The decimal marks under which the shape is a number."""
    is_ambiguous: bool
    """It is another number under each mark, as `1,234` is."""

    @property
    def is_word(self) -> bool:
        """Whether there is more to it than digits, signs and symbols."""
        return self.affixes.is_word or self.affixes.is_extended or bool(self.affixes.letters)


def _affixes(found: re.Match[str]) -> Affixes:
    symbol, word, letters = found["symbol"] or found["before"] or "", found["word"] or "", ""
    if found["magnitude"]:
        letters = found["magnitude"]
    elif word and (word.lower() in _MAGNITUDES or _FLAG.fullmatch(word)):
        letters, word = word, ""
    gap = found.string[found.end("body") :].startswith(" ")
    has_mark = not found["body"].isdigit()
    is_sure = letters.lower() in _MAGNITUDES and (
        bool(symbol)
        or letters == "k"
        or (len(letters) > 1 and letters.lower() != "mm")
        or (not gap and (letters in ("K", "M") or (letters.isupper() and has_mark)))
    )
    return Affixes(
        (word or symbol).lower(),
        bool(word),
        letters.lower(),
        _MAGNITUDES.get(letters.lower(), 0),
        is_sure,
        bool(letters and _FLAG.fullmatch(letters)) and (gap or has_mark),
        any(found[part] for part in ("qualifier", "magnitude", "plus", "footnote")),
        bool(found["plus"] or (found["qualifier"] or "~")[0] in "<>≤≥"),
    )


def _without_margin(shape: str) -> str:
    """`14.7 kg` for both `14.7 ± 0.2 kg` and `14.7 kg ± 0.2 kg`."""
    value, *after = _MARGIN.split(shape, maxsplit=1)
    rest = "".join(after)
    return value if value.endswith(rest.strip()) else value + rest


@lru_cache(maxsize=4096)
def _any_form(shape: str) -> NumberForm | None:
    if zero := _ZERO.fullmatch(shape):
        unit = (zero["before"] or zero["after"]).lower()
        return NumberForm(slice(0), 0.0, Affixes(unit), ".,", False)
    plain = _without_margin(shape)
    if (found := _NUMBER.fullmatch(plain)) and shape.startswith(plain[: found.end("body")]):
        signs = "".join(found[part] or "" for part in ("open", "sign", "inner", "after", "close"))
        affixes = _affixes(found)
        if plain != shape:  # The brackets of (14.7 ± 0.2) kg are not an accountant's minus.
            signs, affixes = signs.strip("()"), affixes._replace(is_extended=True, has_margin=True)
    elif found := _CODE.fullmatch(shape):
        signs, affixes = "", Affixes(found["word"].lower(), True, is_extended=True, is_code=True)
    else:
        return None
    body = found["body"]
    decimals = "".join(mark for mark, pattern in _BODIES.items() if pattern.fullmatch(body))
    if not decimals or signs not in ("", "+", "-", "()"):
        return None
    return NumberForm(
        slice(*found.span("body")),
        1.0 if signs in ("", "+") else -1.0,
        affixes,
        decimals,
        len(decimals) == 2 and ("." in body or "," in body),
    )


def number_form(shape: str, *, codes: bool = False) -> NumberForm | None:
    form = _any_form(shape) if len(shape) <= _LONGEST else None
    return form if form and (codes or not form.affixes.is_code) else None


def _symbols_only(affixes: Affixes) -> int | None:
    return None if affixes.is_word or affixes.letters else 0


def parse_numbers(
    cells: Sequence[str],
    decimal: str = ".",
    power_of: Callable[[Affixes], int | None] = _symbols_only,
) -> Floats:
    """The value of each cell, or NaN. `decimal` settles only the cells that could be either.

    `power_of` gives the power of ten that a cell's affixes stand for, or `None` to refuse them.
    """
    values = np.full(len(cells), np.nan)
    for shape, places, alike in by_shape(cells):
        form = number_form(shape, codes=True)
        if not form or (power := power_of(form.affixes)) is None:
            continue
        if not form.sign:
            values[places] = 0
            continue
        mark = decimal if decimal in form.decimals else form.decimals
        if power and "e" in shape[form.body].lower():
            continue
        # As an exponent, so that 57.32K is 57320 to the last bit.
        end = f"e{power}\0" if power else "\0"
        bodies = (end.join(map(itemgetter(form.body), alike)) + end).translate(_FOR_FLOAT[mark])
        values[places] = form.sign * np.fromiter(map(float, bodies.split("\0")[:-1]), float)
    values[np.isinf(values)] = np.nan
    return values


def decimals_shown(cells: Sequence[str]) -> set[str]:
    """The decimal marks that a column's cells settle, if most of them are numbers."""
    forms = [number_form(shape) for shape in shapes(cells)[1] if shape]
    if 2 * forms.count(None) >= len(forms):
        return set()
    return {form.decimals for form in forms if form and len(form.decimals) == 1}


def spell_number(value: float) -> str:
    """The shortest text that reads back as the value, with no ".0" and no sign on zero."""
    return repr(float(value) + 0.0).removesuffix(".0")
