"""`whatif`: how a model's predictions change when some columns do."""

from typing import Any, Unpack

from fitline.api.docstrings import documented
from fitline.api.model import Model, show
from fitline.api.options import Names, ReadKeywords, read_options
from fitline.api.shown import Shown
from fitline.execution.cluster import engine_for
from fitline.execution.files import PathLike
from fitline.predicting.scenario import parse_edits
from fitline.predicting.whatif import WhatIf, what_if
from fitline.study.options import check_share
from fitline.tables.design.new_rows import open_for_design
from fitline.views.document import Document
from fitline.views.figures.saving import check_plot, save_plot
from fitline.views.text.whatif import whatif_document, whatif_record


@documented
class WhatIfResult(Shown):
    """The change in a model's predictions, as `whatif` returns it.

    Attributes
    ----------
    overall : Change
        Over all the `rows`: the `baseline` (the mean prediction before), the `mean` change, and its
        interval from `lower` to `upper`, which are ``None`` if unknown.
    changed : Change or None
        The same for the rows in which a value really changes, if any does.
    inside : Change or None
        The same for the rows whose changed columns end within the training range, if any do.
    rows_outside : int
        How many rows end outside that range.
    answer : WhatIf
        All of these, with the predictions `before` and `after` for every row, or a sample.

    Examples
    --------
    $ads
    >>> model = fitline.fit(ads, "sales", models="ols").best
    >>> answer = fitline.whatif(model, ads, "tv+=1")
    >>> answer.overall.rows == answer.inside.rows + answer.rows_outside
    True
    """

    def __init__(self, answer: WhatIf) -> None:
        self.answer = answer
        self.overall, self.inside = answer.overall, answer.inside
        self.changed, self.rows_outside = answer.changed, answer.rows_outside

    @property
    def notices(self) -> tuple[str, ...]:
        return self.answer.notices

    def document(self) -> Document:
        return whatif_document(self.answer)

    def _record(self) -> dict[str, object]:
        return whatif_record(self.answer)


@documented
def whatif(
    model: Model | PathLike,
    data: Any,
    set: Names,
    *,
    interval: float = 0.95,
    plot: PathLike | None = None,
    cluster: Any = None,
    **reading: Unpack[ReadKeywords],
) -> WhatIfResult:
    """Find the mean change in the prediction for `data` when some columns change.

    Parameters
    ----------
    set : str or list of str
        The changes, made in order, such as ``["TV*=2", "radio+=10", "region=north"]``. The
        operators are ``=``, ``+=``, ``-=``, ``*=`` and ``/=``.
    interval : float, default 0.95
        The level of the interval around the mean change.

    Returns
    -------
    WhatIfResult
        The change, over all rows and over those that stay within the training range.

    Examples
    --------
    $ads
    >>> model = fitline.fit(ads, "sales", models="ols").best
    >>> round(fitline.whatif(model, ads, ["tv+=1", "radio+=1"]).overall.mean)
    5
    """
    check_share("--interval", interval, example=0.95)
    predictor, options = show(model).with_intervals, read_options(reading)
    texts = [set] if isinstance(set, str) else [str(text) for text in set]
    edits = parse_edits(texts, predictor.design, options)
    with engine_for(cluster) as engine:
        table = open_for_design(data, predictor.design, options, engine=engine)
        if plot is not None:
            check_plot(plot, [*table.files, *([] if isinstance(model, Model) else [model])])
        answer = what_if(predictor, table, edits, interval)
    if plot is not None:
        save_plot(answer, plot)
    return WhatIfResult(answer)
