"""Looking into one model: `tune` and `bias_variance`."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Unpack

import numpy as np
import polars as pl

from fitline.api.docstrings import SHARED, documented, documenting
from fitline.api.options import TuneKeywords, fit_options
from fitline.api.shown import Shown
from fitline.arrays import Floats, Ints
from fitline.errors import FitlineError
from fitline.execution.files import PathLike
from fitline.models import registry
from fitline.models.settings import DEGREE, Parameter, whole_number
from fitline.study.options import FitOptions
from fitline.study.split_table import SplitTable, open_study
from fitline.training.dataset import Dataset
from fitline.tuning import bias_variance as decomposing
from fitline.tuning import curves
from fitline.tuning.ranges import Values, parse_values
from fitline.tuning.refits import Truth
from fitline.views.document import Document
from fitline.views.figures.saving import check_plot, save_plot
from fitline.views.text.bias_variance import bias_variance_document, bias_variance_record
from fitline.views.text.tuning import tuning_document, tuning_record
from fitline.wording import counted, listed

_MOST_REPEATS = 100_000


_documented = documenting(f"""{SHARED}
model : str, optional
    The model, such as ``"knn"``, ``"ridge"`` or ``"ols"``. It may be left out with `k`, for
    ``knn``, or with `degree` alone, for ``ols``.
k : int, str or list of int, optional
    Numbers of neighbours: one, a list, or text such as ``"1:70"`` or ``"5:100:5"``.
lambda_ : float, str or list of float, optional
    Penalties: one, a list, or a range on a log scale such as ``"0.001:10"``.
degree : int, str or list of int, optional
    Highest powers of each number: one, a list, or a range such as ``"1:8"``.
""")


@dataclass(frozen=True)
class _Asked:
    """A table that is open, and what to vary."""

    study: SplitTable
    dataset: Dataset
    notices: tuple[str, ...]
    parameter: Parameter | None
    values: Floats | None

    @property
    def arguments(self) -> tuple[Dataset, str, FitOptions, Parameter | None, Floats | None]:
        options = self.study.options
        return self.dataset, options.model_names[0], options, self.parameter, self.values


class _Diagnosis(Shown):
    """It keeps what it says of the table, and none of the rows."""

    def __init__(self, asked: _Asked, model: str, rows: int) -> None:
        study, used, names = asked.study, asked.dataset.count, asked.dataset.design.sources
        sample = f"To keep this quick, it used a sample of {rows:,} of the {used:,} rows."
        self._notices = (*study.notices, *asked.notices) + (sample,) * (rows < used)
        self._validation = study.splitting.description
        inputs = listed(names) if len(names) <= 6 else counted(len(names), "column")
        self._introduction = (
            f"{study.table.origin}: {counted(used, 'row')}, predicting {study.target} from "
            f"{inputs} with {model}."
        )
        counts = {"read": study.rows_read, "used": used}
        self._table = {"target": study.target, "features": names, "rows": counts}

    @property
    def notices(self) -> tuple[str, ...]:
        return self._notices

    def _record(self) -> dict[str, object]:
        return {**self._table, "validation": self._validation}


@documented
class TuningResult(_Diagnosis):
    """A model's error against k, λ or the degree, as `tune` returns it.

    Attributes
    ----------
    parameter : str
        What was varied, such as ``"k"``, ``"lambda"`` or ``"degree"``.
    values : numpy.ndarray
        The values tried, rising.
    best : int or float
        The value with the lowest held-out error.
    held_out_mse : numpy.ndarray
        For each value. The lowest is optimistic, because these same rows chose it.
    training_mse : numpy.ndarray
        For each value, on the rows learned from.
    tuning : Tuning
        All of these, with each error's `standard_error`, the range `near_best`, the `other_bests`
        on other splits, and the paths of the `coefficients` along λ.

    Examples
    --------
    $ads
    >>> tuned = fitline.tune(ads, "sales", "knn", k=[1, 3, 30])
    >>> tuned.parameter, tuned.values.tolist()
    ('k', [1.0, 3.0, 30.0])
    """

    def __init__(self, asked: _Asked, found: curves.Tuning) -> None:
        super().__init__(asked, found.model, found.rows)
        self.tuning = found
        self.parameter, self.values = found.parameter.name, found.values
        self.best = found.parameter.exact(found.best)
        self.held_out_mse, self.training_mse = found.held_out_mse, found.training_mse

    def document(self) -> Document:
        return [self._introduction, *tuning_document(self.tuning, self._validation)]

    def _record(self) -> dict[str, object]:
        return super()._record() | tuning_record(self.tuning)


@documented
class BiasVarianceResult(_Diagnosis):
    """A model's bias, variance and learning curve, as `bias_variance` returns them.

    Attributes
    ----------
    parameter : str or None
        What was varied, or ``None`` for a model with nothing to vary.
    values : numpy.ndarray
        The values compared.
    verdict : str
        Whether the model underfits, overfits or does neither.
    decomposition : Decomposition
        For each value, the `total` mean squared error, its `variance` and its `bias_and_noise`.
        Given `truth`, also `bias_squared` and `noise` apart.
    learning : LearningCurve
        `training_mse` and `held_out_mse` for each number of training `rows`.
    analysis : BiasVariance
        All of these, with the settings and models that do clearly `better`.

    Examples
    --------
    $ads
    >>> found = fitline.bias_variance(ads, "sales", "knn", k=[1, 30])
    >>> flexible, smooth = found.decomposition.variance
    >>> bool(flexible > smooth)
    True
    """

    def __init__(self, asked: _Asked, found: decomposing.BiasVariance) -> None:
        super().__init__(asked, found.model, found.rows)
        self.analysis = found
        self.parameter = found.parameter.name if found.parameter else None
        self.values, self.verdict = found.values, found.verdict
        self.decomposition, self.learning = found.decomposition, found.learning

    def document(self) -> Document:
        return [self._introduction, *bias_variance_document(self.analysis)]

    def _record(self) -> dict[str, object]:
        return super()._record() | bias_variance_record(self.analysis)


@_documented
def tune(
    data: Any,
    target: str,
    model: str | None = None,
    *,
    k: Values | None = None,
    lambda_: Values | None = None,
    plot: PathLike | None = None,
    cluster: Any = None,
    **options: Unpack[TuneKeywords],
) -> TuningResult:
    """Find the training and held-out error of one model against k, λ or the degree.

    Without values it varies the model's own parameter, or else the degree.

    Returns
    -------
    TuningResult
        The two curves, and the best value.

    Examples
    --------
    $ads
    >>> fitline.tune(ads, "sales", "knn", k=[3, 20, 40]).best
    3
    """
    given = {**options, "k": k, "lambda_": lambda_}
    with _opened(data, target, model, given, plot, cluster, lone_is_varied=True) as asked:
        found = curves.tune(*asked.arguments)
    if plot is not None:
        save_plot(found, plot)
    return TuningResult(asked, found)


@_documented
def bias_variance(
    data: Any,
    target: str,
    model: str | None = None,
    *,
    k: Values | None = None,
    lambda_: Values | None = None,
    truth: Callable[[pl.DataFrame], Any] | None = None,
    noise: float | None = None,
    repeats: int = 100,
    plot: PathLike | None = None,
    cluster: Any = None,
    **options: Unpack[TuneKeywords],
) -> BiasVarianceResult:
    """Split a model's error into bias and variance, and say whether it underfits or overfits.

    One value of `k`, `lambda_` or `degree` is the setting to judge; several are those to compare.

    Parameters
    ----------
    truth : callable, optional
        For simulated data: takes the table as a Polars frame, and gives the target without its
        noise. The model is then refitted on fresh noise, and bias is told from noise.
    noise : float, optional
        With `truth`, the standard deviation of that noise, which is then drawn as normal.
    repeats : int, default 100
        With `truth`, how many times to refit.

    Returns
    -------
    BiasVarianceResult
        The parts of the error, the learning curve and the verdict.

    Examples
    --------
    $ads
    >>> def truth(rows):
    ...     return 5 + 3 * rows["tv"] + 2 * rows["radio"]
    >>> found = fitline.bias_variance(ads, "sales", "knn", k=5, truth=truth, noise=0.5, repeats=10)
    >>> round(found.decomposition.noise, 2)
    0.25
    """
    whole_number("repeats", repeats, 2, _MOST_REPEATS)
    if noise is not None and not (truth and 0 <= noise < np.inf):
        raise FitlineError("noise is a standard deviation, 0 or more, and needs truth as well.")
    given = {**options, "k": k, "lambda_": lambda_}
    with _opened(data, target, model, given, plot, cluster, lone_is_varied=False) as asked:
        known = Truth(_signal(asked.study, truth), noise, repeats) if truth else None
        found = decomposing.bias_variance(*asked.arguments, truth=known)
    if plot is not None:
        save_plot(found, plot)
    return BiasVarianceResult(asked, found)


@contextmanager
def _opened(
    data: Any,
    target: str,
    model: str | None,
    options: Mapping[str, Any],
    plot: PathLike | None,
    cluster: Any,
    lone_is_varied: bool,
) -> Iterator[_Asked]:
    model = model or options.get("family")
    name = registry.model_names([model])[0] if model else _implied_model(options)
    own = registry.method(name).parameter
    lists = {
        parameter: parse_values(parameter, options[parameter.keyword])
        for parameter in (own, DEGREE)
        if parameter and options.get(parameter.keyword) is not None
    }
    varied = [parameter for parameter, values in lists.items() if len(values) > 1]
    if len(varied) > 1:
        raise FitlineError(f"Only one of {varied[0].flag} and --degree can have several values.")
    if lone_is_varied and not varied:
        varied = [parameter for parameter in lists if parameter is (own or DEGREE)]
    # The design needs the highest degree. A varied parameter overrides its value later.
    fixed = {p.keyword: p.exact(values[-1 if p is DEGREE else 0]) for p, values in lists.items()}
    chosen = fit_options(target, {**options, **fixed, "models": [name]})
    if plot is not None:
        check_plot(plot)
    with open_study(data, chosen, cluster) as study:
        if plot is not None:
            check_plot(plot, study.table.files)
        dataset, notices = study.dataset(chosen.degree)
        parameter = varied[0] if varied else None
        yield _Asked(study, dataset, notices, parameter, lists[parameter] if parameter else None)


def _implied_model(options: Mapping[str, Any]) -> str:
    """The one model whose own parameter was given. The degree decides only if nothing else does."""
    owners = {n: p for n in registry.NAMES if (p := registry.method(n).parameter)}
    given = [name for name, own in owners.items() if options.get(own.keyword) is not None]
    names = [name for name in given if owners[name] is not DEGREE] or given
    if len(names) != 1:
        raise FitlineError("Name the model with --model, such as knn, ridge, lasso or ols.")
    return names[0]


def _signal(study: SplitTable, truth: Callable[[pl.DataFrame], Any]) -> Callable[[Ints], Floats]:
    def at(positions: Ints) -> Floats:
        batches = study.table.batches
        frames = batches.stream(lambda b: b.frame.filter(np.isin(b.positions, positions)))
        values = np.asarray(truth(pl.concat(frames)), float).ravel()
        if values.shape != positions.shape or not np.isfinite(values).all():
            raise FitlineError(
                f"truth must give one finite number for each of the {len(positions):,} rows."
            )
        return values

    return at
