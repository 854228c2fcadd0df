"""Counts, lists and numbers as they appear in sentences."""

import math
from collections.abc import Iterable, Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], conjunction: str = "and", most: int = 6) -> str:
    """ "a, b and c", or past `most` names "a, b and 3 more"."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return (
        f"{', '.join(names[:-1])} {conjunction} {names[-1]}" if len(names) > 1 else "".join(names)
    )


def number(value: float | None, digits: int = 4) -> str:
    """At least `digits` significant digits, with an exponent only at the extremes."""
    if value is None or not math.isfinite(value):
        return "undefined"
    if value == 0:
        return "0"
    size = math.floor(math.log10(abs(float(f"{value:.{digits}g}"))))
    if not -4 <= size < 12:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - size)}f}"


def signed(value: float, digits: int = 3) -> str:
    """A change, with its sign."""
    return f"{'+' * bool(value > 0)}{number(value, digits)}"


def as_names(value: object) -> tuple[str, ...]:
    """One name or several, as users give them."""
    if isinstance(value, Iterable) and not isinstance(value, str):
        return tuple(map(str, value))
    return (str(value),)
