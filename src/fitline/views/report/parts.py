"""What a report holds besides the parts of any document."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from matplotlib.axes import Axes

from fitline.views.document import Document, Part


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


SectionContent: TypeAlias = list[Part | Picture | Folded | Verdict | Headline]


@dataclass(frozen=True)
class Section:
    title: str
    content: SectionContent
