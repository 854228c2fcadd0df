"""The one parser of `--term` and `--formula`. It turns text into a tree, and never runs it.

A column's name may hold spaces or the notation's own signs, so wherever a value can start, the
longest known name is taken first.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, TypeAlias

from fitline.errors import FitlineError
from fitline.tables.values.names import name_key, quoted

Precedence: TypeAlias = Sequence[Sequence[str]]
"""The signs that join values, from the loosest to the tightest. Powers are tighter than all."""

COMPARISONS = ("==", "!=", ">=", "<=", ">", "<", "=")
_DEEPEST = 20
_LONGEST_NAME = 400
_SPACE = re.compile(r"\s*")
_NUMBER = re.compile(r"(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:e[-+]?[0-9]+)?(?![\w.])", re.IGNORECASE)
_QUOTED = re.compile(r"`[^`]+`|'[^']*'|\"[^\"]*\"")
_CALL = re.compile(r"([^\W\d][\w.]*)\s*\(")
_WORDS = re.compile(r"[\w.]+(?: [\w.]+)*")
_WORD_END = re.compile(r"[\w.]+|\S")
_NOT = re.compile(r"not\s+|!(?!=)", re.IGNORECASE)


class SyntaxNode(NamedTuple):
    kind: Literal["name", "number", "call", "brackets", "chain", "power", "minus", "not"]
    text: str
    """As it was typed."""
    word: str = ""
    """A name without its quotes, or the function of a call."""
    parts: tuple["SyntaxNode", ...] = ()
    signs: tuple[str, ...] = ()
    """Between the parts of a chain. All are of one precedence."""

    @property
    def bare(self) -> "SyntaxNode":
        """Without brackets or `I()` around it."""
        node = self
        while node.kind == "brackets" or (node.word in ("I", "i") and len(node.parts) == 1):
            node = node.parts[0]
        return node

    @property
    def number(self) -> float | None:
        """Its value, if it is a plain number with or without a sign."""
        node = self.bare
        if node.kind == "minus" and (size := node.parts[0].number) is not None:
            return -size
        return float(node.text) if node.kind == "number" else None

    @property
    def label(self) -> str:
        """As the name of a column or a level."""
        return self.word if self.kind == "name" else self.text

    def is_chain(self, *signs: str) -> bool:
        return self.kind == "chain" and self.signs[0] in signs


class UnreadableError(FitlineError):
    """Its message says where the text went wrong, and follows "Cannot read ...:"."""


class TermParser:
    def __init__(self, names: Iterable[str], precedence: Precedence) -> None:
        self._keys, self._precedence = set(map(name_key, names)), precedence
        self._longest = min(max(map(len, self._keys), default=0), _LONGEST_NAME)
        self._text, self._at, self._depth = "", 0, 0

    def parse(self, text: str) -> SyntaxNode:
        self._text, self._at, self._depth = " ".join(text.replace("−", "-").split()), 0, 0
        node = self._chain()
        if self._start() < len(self._text):
            raise self._unexpected("a sign such as +")
        return node

    def _chain(self, level: int = 0) -> SyntaxNode:
        if level == len(self._precedence):
            return self._signed()
        start, parts, signs = self._start(), [self._chain(level + 1)], []
        while sign := self._take(*self._precedence[level]):
            signs.append(sign)
            parts.append(self._chain(level + 1))
        return (
            SyntaxNode("chain", self._since(start), "", (*parts,), (*signs,)) if signs else parts[0]
        )

    def _signed(self) -> SyntaxNode:
        self._depth += 1
        if self._depth > _DEEPEST:
            raise UnreadableError(f"it is too long, with over {_DEEPEST} brackets in each other")
        start = self._start()
        has_name = self._name_end() > start
        if not has_name and (sign := self._take("-", "+")):
            node = self._signed()
            node = SyntaxNode("minus", self._since(start), parts=(node,)) if sign == "-" else node
        elif not has_name and self._match(_NOT):
            node = self._signed()
            node = SyntaxNode("not", self._since(start), parts=(node,))
        else:
            node = self._value()
            if self._take("^", "**"):
                parts = node, self._signed()
                node = SyntaxNode("power", self._since(start), parts=parts)
        self._depth -= 1
        return node

    def _value(self) -> SyntaxNode:
        start, text = self._start(), self._text
        named, number, call = self._name_end(), _NUMBER.match(text, start), _CALL.match(text, start)
        if named > max(found.end() if found else start for found in (number, call)):
            self._at = named
            return SyntaxNode("name", text[start:named], text[start:named])
        if call:
            self._at = call.end()
            parts = [self._chain()]
            while self._take(","):
                parts.append(self._chain())
            return SyntaxNode("call", self._closed(start), call[1], (*parts,))
        if self._take("("):
            inner = self._chain()
            return SyntaxNode("brackets", self._closed(start), parts=(inner,))
        if found := self._match(_QUOTED):
            return SyntaxNode("name", found, found[1:-1])
        if found := self._match(_NUMBER):
            return SyntaxNode("number", found)
        if found := self._match(_WORDS):
            return SyntaxNode("name", found, found)
        raise self._unexpected("a column")

    def _name_end(self) -> int:
        """Where the longest known name that starts here ends."""
        start = longest = self._start()
        for word in _WORD_END.finditer(self._text, start):
            if word.end() - start > self._longest:
                break
            if name_key(self._text[start : word.end()]) in self._keys:
                longest = word.end()
        return longest

    def _closed(self, start: int) -> str:
        if not self._take(")"):
            raise self._unexpected("a closing bracket")
        return self._since(start)

    def _start(self) -> int:
        self._match(_SPACE)
        return self._at

    def _since(self, start: int) -> str:
        return self._text[start : self._at].strip()

    def _match(self, pattern: re.Pattern[str]) -> str:
        found = pattern.match(self._text, self._at)
        self._at = found.end() if found else self._at
        return found[0] if found else ""

    def _take(self, *signs: str) -> str:
        start = self._start()
        sign = next((sign for sign in signs if self._text.startswith(sign, start)), "")
        self._at += len(sign)
        return sign

    def _unexpected(self, wanted: str) -> UnreadableError:
        rest = self._text[self._start() :]
        return UnreadableError(
            f"{wanted} is missing {f'before {quoted(rest)}' if rest else 'at the end'}"
        )
