"""`learn`: a model that keeps up with a file or a pipe."""

from collections.abc import Callable
from typing import Any, Unpack

from fitline.api.docstrings import documented
from fitline.api.model import Model
from fitline.api.options import Names, ReadKeywords, read_options
from fitline.api.shown import Shown
from fitline.execution.files import PathLike
from fitline.online.run import Learned, LearnOptions, learn_from
from fitline.views.document import Document
from fitline.views.text import learn as view
from fitline.wording import as_names


@documented
class OnlineResult(Shown):
    """What `learn` returns: a model, and how well it predicted each row before learning it.

    Attributes
    ----------
    model : Model
        The model after the last row.
    interrupted : bool
        Whether Ctrl-C or a signal stopped the learning before the data ended.

    Examples
    --------
    $ads
    >>> result = fitline.learn(ads, "sales")
    >>> result.model.features, result.interrupted
    (['tv', 'radio'], False)
    """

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


@documented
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

    Every error reported is on a row not yet seen, and memory does not grow with the rows.

    Parameters
    ----------
    data : path, list of paths, stream or table
        Files, ``"-"`` for standard input, an open stream, or a table.
    save : path, optional
        The model file, written about once a second. If it exists, learning goes on from it, and
        passes over the rows of a file that it already has.
    model : {"ridge", "sgd"}, optional
        The learner. By default ``ridge``, or ``sgd`` past 1,000 columns of numbers.
    half_life : float, optional
        Follow drift: a row counts half after this many more. By default nothing is forgotten.
    restart : bool, default False
        Replace the model in `save`, and do not go on from it.
    status : callable, optional
        Called after each batch with a line of text on the running error.

    Returns
    -------
    OnlineResult
        The model so far, and its errors.

    Examples
    --------
    $ads
    >>> result = fitline.learn(ads, "sales", save="sales.fitline")
    >>> round(result.model.coefficients["tv"])
    3
    """
    job = LearnOptions(
        str(target), save, as_names(features or ()), as_names(exclude or ()), model, half_life,
        restart, read_options(reading),
    )  # fmt: skip
    return OnlineResult(
        learn_from(data, job, status and (lambda now: status(view.status_line(now))))
    )
