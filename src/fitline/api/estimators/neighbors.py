"""k nearest neighbours as scikit-learn estimators."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import partial
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn import get_config
from sklearn.model_selection import LeaveOneOut
from sklearn.utils.validation import check_array, check_is_fitted

from fitline.api.estimators.shared.base import Regressor
from fitline.api.estimators.shared.dask_input import with_checked_columns
from fitline.api.estimators.shared.distances import distance_of, is_precomputed
from fitline.api.estimators.shared.docstrings import documented
from fitline.api.estimators.shared.folds import refuse_groups, splits_of
from fitline.api.estimators.shared.input_checks import checked_target, checked_weights
from fitline.api.estimators.shared.sklearn_private import Interval, StrOptions
from fitline.arrays import Array, Floats, Ints, weights_at, weights_or_ones
from fitline.budgets.threads import ROWS_FOR_THREADED_SPLITS, SPLITS_FOR_THREADS
from fitline.errors import FitlineError
from fitline.evaluation.curve import ErrorCurve
from fitline.execution.cluster import dask_source, is_dask
from fitline.execution.threads import parallel_map
from fitline.neighbors.index import Algorithm
from fitline.neighbors.model import Answer, Neighbors, Question, check_k, largest_k
from fitline.neighbors.shards import Shards
from fitline.neighbors.tuning import LARGEST_K
from fitline.neighbors.validation import mean_squared_errors

_ALGORITHMS: dict[str, Algorithm] = {
    "auto": "auto",
    "kd_tree": "tree",
    "ball_tree": "auto",
    "brute": "tiles",
}


class _NeighborsRegressor(Regressor, ABC):
    _parameter_constraints: ClassVar[dict[str, Any]] = {
        "weights": [StrOptions({"uniform", "distance"}), callable, None],
        "algorithm": [StrOptions(set(_ALGORITHMS))],
        "leaf_size": [Interval(Integral, 1, None, closed="left")],
        "p": [Interval(Real, 0, None, closed="right"), None],
        "metric": "no_validation",
        "metric_params": [dict, None],
        "n_jobs": [Integral, None],
    }
    _model: Neighbors | Shards

    def __init__(
        self, n_neighbors: int = 5, *, weights: Any = "uniform", algorithm: str = "auto",
        leaf_size: int = 30, p: float | None = 2, metric: Any = "minkowski",
        metric_params: dict[str, Any] | None = None, n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self.n_neighbors, self.weights, self.algorithm = n_neighbors, weights, algorithm
        self.leaf_size, self.p, self.metric = leaf_size, p, metric
        self.metric_params, self.n_jobs = metric_params, n_jobs

    @property
    @abstractmethod
    def _k(self) -> int: ...

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = is_precomputed(self.metric)
        return tags

    def _builder(self, **options: Any) -> Callable[..., Neighbors]:
        distance, self.effective_metric_, self.effective_metric_params_ = distance_of(
            self.metric, self.p, self.metric_params
        )
        algorithm = _ALGORITHMS[self.algorithm]
        return partial(
            Neighbors, distance=distance, algorithm=algorithm, n_jobs=self.n_jobs, **options
        )

    def _points(self, x: Any) -> Any:
        """With precomputed distances, a training row is known by its column in them."""
        if not is_precomputed(self.metric):
            return x
        if x.shape[0] != x.shape[1]:
            raise FitlineError(f"Precomputed distances must be square, but X has shape {x.shape}.")
        return np.column_stack([self._dense_if_precomputed(x), np.arange(x.shape[0])])

    def _dense_if_precomputed(self, x: Any) -> Any:
        """What a sparse graph leaves out is far away, and would be read as a distance of 0."""
        if is_precomputed(self.metric) and sparse.issparse(x):
            raise FitlineError(
                "Precomputed distances must be a dense array, not a sparse graph. "
                "Give the distance to every training row."
            )
        return x

    def _keep(self, model: Neighbors | Shards, y: Any) -> Self:
        check_k(self._k, model.available, model.weight)
        self._model, self._flat, self.n_samples_fit_ = model, np.ndim(y) == 1, model.rows
        return self

    def _means(self, ask: Callable[[Question], Answer], ks: Array) -> Floats:
        """By query, k and target."""
        if not callable(self.weights):
            return ask(Question.of(ks, self.weights == "distance")).means[0, ...]
        # The function sees the distance at each of the k places, and weights the mean target there.
        places = np.arange(1, ks[-1] + 1)
        answer = ask(Question.of(places, radii=True))
        targets = np.diff(answer.means[0] * places[:, None], axis=1, prepend=0)
        means = np.empty((len(targets), len(ks), targets.shape[2]))
        for slot, k in enumerate(ks):
            pull = np.asarray(self.weights(answer.radii[:, :k].copy()), np.float64)
            means[:, slot] = np.einsum("ij,ijt->it", pull, targets[:, :k]) / pull.sum(1)[:, None]
        return means

    def _whole(self) -> Neighbors:
        check_is_fitted(self, "_model")
        if isinstance(self._model, Shards) or self._model.available < self._model.rows:
            raise FitlineError(
                "X cannot be None after fitting on Dask or with weights of 0. "
                "Pass the rows to search for."
            )
        return self._model

    @documented
    def predict(self, X: Any) -> Floats:
        """Predict the mean target of the nearest training rows.

        Parameters
        ----------
        X : array, data frame, sparse matrix or None
            The rows to search for. `None` is the training rows, each among all the others.

        Returns
        -------
        array of shape (rows,) or (rows, targets)
            The means, weighted as `weights` says.
        """
        if X is None:
            model = self._whole()
            check_k(self._k, model.rows - 1, model.weight_of_others)
            ask = partial(model.leave_out, np.arange(model.rows))
        else:
            queries = self._dense_if_precomputed(self._predict_input(X))
            check_k(self._k, self._model.available, self._model.weight)
            ask = partial(self._model.predict, queries)
        means = self._means(ask, np.array([self._k]))[:, 0]
        return means[:, 0] if self._flat else means

    @documented
    def kneighbors(
        self, X: Any = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> tuple[Floats, Ints] | Ints:
        """Find the nearest training rows, nearest first; of tied rows, the earliest.

        Parameters
        ----------
        X : array, data frame, sparse matrix or None
            The rows to search for. `None` is the training rows, each among all the others.
        n_neighbors : int, optional
            How many to find. By default, as many as the model averages.
        return_distance : bool, default True
            Whether to return the distances too.

        Returns
        -------
        distances : array of shape (rows, n_neighbors)
            Only with `return_distance`.
        indices : array of shape (rows, n_neighbors)
            The numbers of the training rows.
        """
        queries = None if X is None else self._dense_if_precomputed(self._predict_input(X))
        model = self._whole() if X is None else self._model
        k = self._k if n_neighbors is None else n_neighbors
        if not isinstance(k, Integral) or k < 1:
            raise FitlineError(f"n_neighbors must be a whole number of at least 1, not {k!r}.")
        distances, rows = model.nearest(queries, int(k))
        return (distances, rows) if return_distance else rows

    @documented
    def kneighbors_graph(
        self, X: Any = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """Find the nearest training rows, as a sparse matrix.

        Parameters
        ----------
        X : array, data frame, sparse matrix or None
            The rows to search for. `None` is the training rows, each among all the others.
        n_neighbors : int, optional
            How many to find. By default, as many as the model averages.
        mode : {"connectivity", "distance"}, default "connectivity"
            Whether a neighbour's entry is 1 or its distance.

        Returns
        -------
        CSR matrix of shape (rows, training rows)
            An entry for each neighbour that `kneighbors` finds.
        """
        if mode not in ("connectivity", "distance"):
            raise FitlineError(f"mode must be 'connectivity' or 'distance', not {mode!r}.")
        distances, rows = self.kneighbors(X, n_neighbors)
        values = distances.ravel() if mode == "distance" else np.ones(rows.size)
        as_array = get_config()["sparse_interface"] == "sparray"
        kind = sparse.csr_array if as_array else sparse.csr_matrix
        starts = np.arange(0, rows.size + 1, rows.shape[1])
        return kind((values, rows.ravel(), starts), (len(rows), self.n_samples_fit_))


@documented
class KNeighborsRegressor(_NeighborsRegressor):
    """The mean target of the `n_neighbors` nearest training rows, found exactly.

    Rows tied at the last distance share the places that are left, so the order of the rows does not
    matter. A sample weight counts as that many repeats of the row. Distances are measured on the
    columns as they are given, so scale them first.

    Parameters
    ----------
    n_neighbors : int, default 5
        How many neighbours to average: k.

    Attributes
    ----------
    $neighbors
    $columns

    Examples
    --------
    >>> import fitline
    >>> X, y = [[1], [1], [1], [1], [5]], [10, 20, 30, 100, 0]
    >>> model = fitline.KNeighborsRegressor(2).fit(X, y)
    >>> model.predict([[1]])
    array([40.])
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_NeighborsRegressor._parameter_constraints,
        "n_neighbors": [Interval(Integral, 1, None, closed="left")],
    }

    @property
    def _k(self) -> int:
        return self.n_neighbors

    @documented
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Keep a copy of the rows. Dask arrays stay on their workers, a shard in each block.

        Returns
        -------
        self
            The fitted estimator.
        """
        if is_dask(X) and y is not None and not is_precomputed(self.metric):
            return self._fit_shards(X, y, sample_weight)
        x, y, weights = self._fit_input(X, y, sample_weight)
        model = self._builder()(self._points(x), y, weights, copy=True)
        return self._keep(model, y)

    def _fit_shards(self, X: Any, y: Any, sample_weight: Any) -> Self:
        self._check_parameters()
        X = with_checked_columns(self, X, reset=True)
        step = partial(_shard, self._builder(shard=True, copy=True))
        source, sizes = dask_source(X, y, sample_weight).keep(step, spill=False)
        rows, available, weights = zip(*sizes, strict=True)
        return self._keep(Shards(source, rows, sum(available), sum(weights)), y)


def _shard(
    build: Callable[..., Neighbors], block: tuple[Any, Any, Any]
) -> tuple[Neighbors | None, tuple[int, int, float]]:
    x, y, weights = block
    rows = x.shape[0]
    if not rows or (weights is not None and not np.any(weights)):
        return None, (rows, 0, 0.0)
    x = check_array(x, accept_sparse="csr", dtype=(np.float64, np.float32), input_name="X")
    y = checked_target(y, rows, several=True, finite=True)
    model = build(x, y, checked_weights(weights, rows))
    return model, (rows, model.available, model.weight)


@documented
class KNeighborsRegressorCV(_NeighborsRegressor):
    """`KNeighborsRegressor` with k chosen by the least held-out mean squared error.

    One search for each split scores all the candidates.

    Parameters
    ----------
    n_neighbors : list of int, optional
        The candidates. By default 1 to 70, as far as the training sets allow.
    cv : int, splitter, list of (train, test) indices or "loo", optional
        How to split the rows. By default five folds, shuffled with a fixed seed; a number of folds
        is not shuffled. ``"loo"`` or ``LeaveOneOut()`` leaves out each row, in one search.

    Attributes
    ----------
    n_neighbors_ : int
        The chosen k. Of candidates whose errors only rounding parts, it is the largest.
    candidates_ : array of int
        Those that were tried, rising.
    mse_path_ : array of shape (candidates, splits)
        The held-out mean squared errors. Leave-one-out counts as one split.
    best_score_ : float
        Minus the mean of those at `n_neighbors_`.
    $neighbors
    $columns

    Examples
    --------
    >>> import fitline
    >>> X, y = [[0], [1], [2], [3], [4], [5]], [0, 1, 2, 3, 4, 5]
    >>> model = fitline.KNeighborsRegressorCV([1, 2, 4], cv="loo").fit(X, y)
    >>> model.n_neighbors_
    1
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **_NeighborsRegressor._parameter_constraints,
        "n_neighbors": ["array-like", range, None],
        "cv": ["cv_object", StrOptions({"loo"})],
    }

    def __init__(
        self, n_neighbors: Any = None, *, cv: Any = None, weights: Any = "uniform",
        algorithm: str = "auto", leaf_size: int = 30, p: float | None = 2,
        metric: Any = "minkowski", metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:  # fmt: skip
        self.cv = cv
        super().__init__(
            n_neighbors, weights=weights, algorithm=algorithm, leaf_size=leaf_size, p=p,
            metric=metric, metric_params=metric_params, n_jobs=n_jobs,
        )  # fmt: skip

    @property
    def _k(self) -> int:
        return self.n_neighbors_

    @documented
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Choose k, and keep a copy of all the rows.

        Returns
        -------
        self
            The fitted estimator.
        """
        x, y, weights = self._fit_input(X, y, sample_weight)
        x, build = x.tocsr() if sparse.issparse(x) else x, self._builder()
        points = self._points(x)
        model = build(points, y, weights, copy=True)
        counted = weights_or_ones(weights, len(y))

        def errors(ask: Callable[[Ints, Question], Answer], rows: Ints) -> Floats:
            def predict(some: Ints) -> Floats:
                return self._means(partial(ask, some), ks)

            return mean_squared_errors(predict, len(ks), rows, y, weights)

        def split_errors(split: tuple[Ints, Ints]) -> Floats:
            train, test = split
            part = build(points[train], y[train], weights_at(weights, train))
            return errors(lambda rows, question: part.predict(x[rows], question), test)

        if isinstance(self.cv, str) or type(self.cv) is LeaveOneOut:
            refuse_groups(groups)
            ks = self._candidates(model.available - 1, model.weight_of_others)
            path = [errors(model.leave_out, np.flatnonzero(counted))]
        else:
            splits = [
                (train[counted[train] > 0], test[counted[test] > 0])
                for train, test in splits_of(self.cv, x, y, groups).indices()
            ]
            splits = [(train, test) for train, test in splits if len(test)]
            if not splits:
                raise FitlineError("No split holds out a row of positive weight.")
            lightest = min((train for train, _ in splits), key=lambda rows: counted[rows].sum())
            ks = self._candidates(len(lightest), counted[lightest].sum())
            side_by_side = len(y) > ROWS_FOR_THREADED_SPLITS and len(splits) >= SPLITS_FOR_THREADS
            path = parallel_map(split_errors, splits, self.n_jobs if side_by_side else 1)
        self.candidates_, self.mse_path_ = ks, np.column_stack(path)
        curve = ErrorCurve(ks, self.mse_path_.T)
        best = curve.best()
        self.n_neighbors_, self.best_score_ = int(ks[best]), -float(curve.mean[best])
        return self._keep(model, y)

    def _candidates(self, rows: int, weight: float) -> Ints:
        """For the smallest training set of the splits."""
        if self.n_neighbors is None:
            check_k(1, rows, weight)
            return np.arange(1, min(LARGEST_K, largest_k(weight)) + 1)
        ks = np.unique(self.n_neighbors)
        if not len(ks) or ks.dtype.kind not in "iuf" or ks[0] < 1 or (ks % 1).any():
            raise FitlineError("n_neighbors must list whole numbers of at least 1.")
        check_k(int(ks[-1]), rows, weight)
        return ks.astype(np.int64)
