"""A result as headings, sentences and tables, which print as text or as HTML.

Names and cells come from users' files, so both forms treat every string as plain text.
"""

import codecs
import html
import re
import shutil
import sys
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from rich.cells import cell_len, set_cell_size

_WIDEST_PAGE = 100
WIDEST_CELL = 44
# Control characters, and those that reverse the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_SPELLINGS = {
    "λ": "lambda", "²": "^2", "³": "^3", "×": "*", "−": "-", "–": "-", "±": "+/-", "…": "...",
    "≤": "<=", "≥": ">=", "≈": "~", "√": "sqrt", "·": "*", "→": "->",
}  # fmt: skip


def _spell(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end]
    return "".join(_SPELLINGS.get(sign) or ascii(sign)[1:-1] for sign in lacking), error.end


SPELLED = "fitline.spelled"
"""As an encoding's `errors`, it spells out the signs that the encoding lacks, such as λ."""
codecs.register_error(SPELLED, _spell)


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Grid:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: tuple[int, ...] = (0,)
    """The columns of words. The others hold numbers, and align right."""


@dataclass(frozen=True)
class Lines:
    """A formula or command, which is not wrapped."""

    lines: Sequence[str]


@dataclass(frozen=True)
class Bullets:
    items: Sequence[str]


Part: TypeAlias = str | Heading | Grid | Lines | Bullets
Document: TypeAlias = list[Part]


def bullets(items: Sequence[str]) -> Document:
    """Nothing, if there are none."""
    return [Bullets(items)] if items else []


def starred(name: str, is_chosen: bool) -> str:
    """The first cell of a row, in a grid that marks one of them."""
    return f"{'*' if is_chosen else ' '} {name}"


def printable(text: str) -> str:
    """Text that cannot move a terminal's cursor or change its colours."""
    return _UNPRINTABLE.sub(
        lambda found: " " if found[0] in "\t\r\n" else ascii(found[0])[1:-1], text
    )


def _encodable(text: str) -> str:
    """Printable text that standard output can take, even in a Windows code page."""
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    return printable(text).encode(encoding, SPELLED).decode(encoding)


def as_text(document: Document) -> str:
    width = min(shutil.get_terminal_size((_WIDEST_PAGE, 0)).columns, _WIDEST_PAGE)
    lines: list[str] = []
    for before, part in zip([None, *document], document, strict=False):
        if before is not None and not isinstance(before, Heading):
            lines.append("")
        lines += _text_lines(part, width)
    return "\n".join(lines)


def _text_lines(part: Part, width: int) -> list[str]:
    match part:
        case Heading(text):
            return _wrapped(text, width)
        case Lines(lines):
            return [f"  {_encodable(line)}" for line in lines]
        case Bullets(items):
            return [line for item in items for line in _wrapped(item, width, "  - ")]
        case Grid():
            return _grid_lines(part)
    return _wrapped(part, width)


def _wrapped(text: str, width: int, mark: str = "") -> list[str]:
    return textwrap.wrap(
        _encodable(text),
        width,
        initial_indent=mark,
        subsequent_indent=" " * len(mark),
        break_long_words=False,
        break_on_hyphens=False,
    )


def _grid_lines(grid: Grid) -> list[str]:
    rows = [
        [_encodable(shortened(printable(cell), WIDEST_CELL)) for cell in row]
        for row in [grid.header, *grid.rows]
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - cell_len(cell))
        return cell + padding if column in grid.left else padding + cell

    return [("  " + "  ".join(padded(*cell) for cell in enumerate(row))).rstrip() for row in rows]


def shortened(name: str, width: int) -> str:
    """Long names tend to differ at their ends, so the middle goes."""
    if cell_len(name) <= width:
        return name
    end = name[-width // 3 :]
    return f"{set_cell_size(name, width - cell_len(end) - 1)}…{end}"


def as_html(document: Document) -> str:
    # The classes keep a notebook from reading text between dollar signs as mathematics.
    body = "\n".join(map(_html, document))
    return f'<div class="fitline tex2jax_ignore mathjax_ignore">\n{body}\n</div>'


def _html(part: Part) -> str:
    match part:
        case Heading(text):
            return _element("h3", text)
        case Lines(lines):
            return "<pre>" + "\n".join(html.escape(printable(line)) for line in lines) + "</pre>"
        case Bullets(items):
            return "<ul>" + "".join(_element("li", item) for item in items) + "</ul>"
        case Grid(header, rows, left):
            body = "".join(_html_row("td", row, left) for row in rows)
            return (
                f'<div style="overflow-x:auto"><table><thead>{_html_row("th", header, left)}'
                f"</thead><tbody>{body}</tbody></table></div>"
            )
    return _element("p", part)


def _html_row(tag: str, cells: Sequence[str], left: tuple[int, ...]) -> str:
    sides = ("left" if column in left else "right" for column in range(len(cells)))
    styled = (
        _element(tag, cell, f' style="text-align:{side}"')
        for cell, side in zip(cells, sides, strict=True)
    )
    return f"<tr>{''.join(styled)}</tr>"


def _element(tag: str, text: str, attributes: str = "") -> str:
    return f"<{tag}{attributes}>{html.escape(printable(text))}</{tag}>"
