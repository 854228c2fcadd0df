"""Column names: how they are tidied, matched, and listed in messages."""

import difflib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

from fitline.errors import FitlineError
from fitline.wording import listed

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f\u200b\ufeff]")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|#")
_NO_NAME = re.compile(r"unnamed: ?\d+(\.\d+)?|\.\.\.\d+|__index_level_\d+__|", re.IGNORECASE)
_ID_WORDS = {"id", "uid", "uuid", "guid", "pid", "identifier", "rownames"}
_THING = (
    "(user|cust|customer|client|order|row|record|item|product|patient|subject|sample|case|employee"
    "|emp|student|person|passenger|account|transaction|session|object|member|store|invoice|ticket"
    "|serial|policy|phone|parcel|reference|ref)"
)
_COUNTER_WORDS = {"index", "idx", "row", "order", "instant", "obs", "observation", "record", "case"}
_SERIAL_WORDS = {"no", "nr", "num", "number", "#", "key", "code", "serial", "sno", "rownum"}


def tidy(text: str) -> str:
    """Without invisible characters, and with single spaces between words and none around."""
    if not text.isprintable():
        text = _INVISIBLE.sub("", text)
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(name: str) -> str:
    """Equal for names that differ only in case, spacing or the form of their letters."""
    return unicodedata.normalize("NFKC", tidy(name)).casefold()


def is_blank(name: str) -> bool:
    """Whether a name is empty, or what another program writes for an empty one."""
    return bool(_NO_NAME.fullmatch(tidy(name)))


def distinct(names: Iterable[str]) -> tuple[str, ...]:
    """The names, with `_2`, `_3` and so on after those that repeat."""
    names = list(names)
    if len(taken := set(names)) == len(names):
        return tuple(names)
    uses, result = dict.fromkeys(names, 0), []
    for name in names:
        unique = name
        while uses[name] and unique in taken:
            uses[name] += 1
            unique = f"{name}_{uses[name]}"
        uses[name] = uses[name] or 1
        taken.add(unique)
        result.append(unique)
    return tuple(result)


def _name(cell: str) -> str:
    """On one line, but otherwise spaced as it was typed."""
    return unicodedata.normalize("NFC", cell).strip() if cell.isprintable() else tidy(cell)


def column_names(header: Iterable[str]) -> tuple[str, ...]:
    """A usable name for every cell of a header."""
    names = (_name(cell) or f"column_{place}" for place, cell in enumerate(header, 1))
    # Polars takes "*" and "^...$" for patterns wherever it is given a name.
    return distinct(
        f"{name}_" if name == "*" or (name[0], name[-1]) == ("^", "$") else name for name in names
    )


def match_names(wanted: Iterable[str], present: Sequence[str]) -> dict[str, str]:
    """For each wanted name, the present one that is spelled the same or else is alone in being
    alike. No present name serves twice."""
    wanted, free = list(wanted), set(present)
    found = {name: name for name in wanted if name in free}
    for key in (tidy, name_key, lambda name: re.sub(r"[ _]", "", name_key(name))):
        if len(found) == len(wanted):
            break
        alike: dict[str, list[str]] = {}
        for name in free.difference(found.values()):
            alike.setdefault(key(name), []).append(name)
        for name in wanted:
            if name not in found and len(alike.get(key(name), ())) == 1:
                found[name] = alike.pop(key(name))[0]
    return found


def find_name(name: str, present: Sequence[str]) -> str:
    name = str(name)
    if found := match_names([name], present):
        return found[name]
    if len(alike := [other for other in present if name_key(other) == name_key(name)]) > 1:
        raise FitlineError(
            f"{quoted(name)} could be any of {quoted_list(alike)}. Spell it exactly."
        )
    raise FitlineError(f"There is no column {quoted(name)}. {suggestion(name, present)}")


def suggestion(name: str, present: Sequence[str]) -> str:
    keys = {name_key(other)[:80]: other for other in present[:5000]}
    near = difflib.get_close_matches(name_key(name)[:80], keys, n=1)
    guess = f"Did you mean {quoted(keys[near[0]])}? " if near else ""
    if len(match_names(name.split(","), present)) > 1:
        guess = "Name one column at a time, and repeat the option for more. "
    return f"{guess}The columns are {quoted_list(present, 12)}."


def name_words(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


def id_likeness(name: str) -> Literal["id", "serial", "counter", ""]:
    """An "id" is surely one; a "serial" if its values differ; a "counter" if they also run on."""
    words = name_words(name) or [""]
    if _ID_WORDS & {words[0], words[-1]} or re.fullmatch(f"{_THING}id", words[-1]):
        return "id"
    if words[-1] in _SERIAL_WORDS:
        return "serial" if re.match(_THING, " ".join(words[-2:])) else "counter"
    return "counter" if _COUNTER_WORDS.issuperset(words) else ""


def shortened(text: str) -> str:
    return text if len(text) <= 60 else text[:57] + "..."


def quoted(text: str) -> str:
    return repr(shortened(text))


def quoted_list(names: Sequence[str], most: int = 6) -> str:
    return listed([*map(quoted, names[:most]), *names[most:]], most=most)
