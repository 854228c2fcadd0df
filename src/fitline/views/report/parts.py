"""What a report holds besides the parts of any document."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeAlias

from matplotlib.axes import Axes

from fitline.views.document import Document, Part, bullets

_COMMAND = re.compile(r"(?<![\w-])--[a-z]|\bfitline [a-z-]+ ")


@dataclass(frozen=True)
class Picture:
    title: str
    reading: str
    """How to read it."""
    alt: str
    """What it shows, for someone who cannot see it."""
    draw: Callable[[Axes], object]
    rows: int = 0
    """How many names run down its side, if any do."""
    is_wide: bool = False


@dataclass(frozen=True)
class Folded:
    """Detail that most readers will skip."""

    title: str
    document: Document


@dataclass(frozen=True)
class Verdict:
    kind: Literal["fine", "flagged", "aside"]
    title: str
    text: str


@dataclass(frozen=True)
class Headline:
    value: str
    meaning: str


SectionContent: TypeAlias = Iterator[Part | Picture | Folded | Verdict | Headline]


def reader_bullets(sentences: Iterable[str]) -> Document:
    return bullets([kept for sentence in sentences if (kept := without_commands(sentence))])


def without_commands(text: str) -> str:
    """A notice without its clauses on what to type: the report's reader may have no fitline."""
    sentences = []
    for sentence in re.split(r"(?<=\.) (?=[A-Z-])", text):
        clauses = sentence.split("; ")
        kept = [clause for clause in clauses if not _COMMAND.search(clause)]
        sentences += ["; ".join(kept) + "." * (kept[-1] != clauses[-1])] if kept else []
    return " ".join(sentences)
