"""`learn`: a model that keeps up with a file or a pipe."""

from collections.abc import Callable
from typing import Any, Unpack

from fitline.api.options import Names, ReadKeywords, as_names, read_options
from fitline.api.predicting import Model
from fitline.api.shown import Shown
from fitline.execution.files import PathLike
from fitline.online.run import Learned, LearnOptions, learn_from
from fitline.views.document import Document
from fitline.views.text import learn as view


class OnlineResult(Shown):
    """The `model` so far, and how well it predicted each row before learning it."""

    def __init__(self, learned: Learned) -> None:
        self.model = Model(learned.learning.predictor(), learned.files)
        self.interrupted = learned.interrupted
        self._learned = learned

    @property
    def notices(self) -> tuple[str, ...]:
        return self._learned.notices

    def document(self) -> Document:
        return view.learned_document(self._learned, self.model.predictor)

    def _record(self) -> dict[str, object]:
        return view.learned_record(self._learned, self.model.predictor)


def learn(
    data: Any,
    target: str,
    *,
    save: PathLike | None = None,
    features: Names | None = None,
    exclude: Names | None = None,
    model: str | None = None,
    half_life: float | None = None,
    restart: bool = False,
    status: Callable[[str], None] | None = None,
    **reading: Unpack[ReadKeywords],
) -> OnlineResult:
    """Predict each row, then learn from it, until the data ends or Ctrl-C.

    `data` is files, "-", an open stream or a table. `save` is written about once a second, and if
    it exists learning goes on from it, passing over the rows of a file that it already has.
    A row counts half after `half_life` more. `status` gets the running error after each batch.
    """
    job = LearnOptions(
        str(target), save, as_names(features or ()), as_names(exclude or ()), model, half_life,
        restart, read_options(reading),
    )  # fmt: skip
    return OnlineResult(
        learn_from(data, job, status and (lambda now: status(view.status_line(now))))
    )
