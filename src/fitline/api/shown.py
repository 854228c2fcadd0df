"""The base of every result: it displays itself in a terminal or notebook, and as JSON."""

from abc import ABC, abstractmethod
from typing import Any

from fitline.views.document import Bullets, Document, Heading, as_html, as_text
from fitline.views.plain import plain


class Shown(ABC):
    @property
    def notices(self) -> tuple[str, ...]:
        """What was left out, filled in or guessed on the way."""
        return ()

    @abstractmethod
    def document(self) -> Document:
        """The result for people, without its notices. Its form may change."""

    @abstractmethod
    def _record(self) -> dict[str, object]: ...

    def to_dict(self) -> dict[str, Any]:
        """Every number and notice as plain dicts and lists: what ``--json`` prints."""
        record: dict[str, Any] = plain(self._record() | {"notices": self.notices})
        return record

    def __repr__(self) -> str:
        return as_text(self._with_notices())

    def _repr_html_(self) -> str:
        return as_html(self._with_notices())

    def _with_notices(self) -> Document:
        notes: Document = [Heading("Notes"), Bullets(self.notices)] if self.notices else []
        return self.document() + notes
