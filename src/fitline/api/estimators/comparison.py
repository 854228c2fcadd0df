"""`FitlineRegressor`: the whole of `fit` as a scikit-learn estimator."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.utils.validation import check_array, check_is_fitted

from fitline.api import docstrings
from fitline.api.comparing import fit
from fitline.api.estimators.shared.base import Regressor
from fitline.api.estimators.shared.docstrings import documented
from fitline.api.estimators.shared.input_checks import checked_target, checked_weights
from fitline.api.model import warn
from fitline.api.options import Names
from fitline.arrays import Array, Floats
from fitline.budgets.memory import DENSIFIED_VALUES
from fitline.errors import FitlineError
from fitline.linear.summary.columns import is_sparse
from fitline.tables.frames import to_frame
from fitline.tables.values.names import column_names


@docstrings.documented
class FitlineRegressor(Regressor):
    """Compare models as `fit` does, and predict with the best, on a table as it is.

    `X` may hold text, dates and gaps. Reading, filling, encoding, tuning and the choice of model
    all happen inside `fit`, so scores from ``cross_val_score`` are honest. An array's columns are
    called ``x0``, ``x1`` and so on. What was left out or filled comes as a `FitlineWarning`.

    Parameters
    ----------
    models : str or list of str, optional
        The models to compare, such as ``["ols", "lasso", "knn"]``. By default, the standard set.
    k : int, optional
        Make ``knn`` the textbook method with this many neighbours. By default it is tuned.
    lambda_ : float, optional
        The penalty of ``ridge``, ``lasso`` and ``elasticnet``. By default it is tuned.
    formula : str, optional
        Fit one regression of your own. Its left side is the name of `y`, or else ``y``.
    options : dict, optional
        Any other keywords of `fit`, such as ``{"date_order": "dmy"}``.

    Attributes
    ----------
    model_ : Model
        The best model, with its equation, intervals and `save`.
    result_ : Result
        The comparison. It holds training rows, so a pickle leaves it out.
    n_features_in_ : int
        How many columns `X` had.
    feature_names_in_ : array of str
        Their names, if `X` was a table with names and not numbers for its columns.

    Examples
    --------
    $ads
    >>> regressor = fitline.FitlineRegressor(models=["mean", "ols"])
    >>> regressor.fit(ads.drop("sales"), ads["sales"]).model_.name
    'ols'
    >>> regressor.predict(pl.DataFrame({"radio": [5.0, 5.0], "tv": [2.0, 6.0]})).round()
    array([21., 33.])
    """

    _takes_several_targets = False

    def __init__(
        self,
        models: Names | None = None,
        *,
        features: Names | None = None,
        exclude: Names | None = None,
        formula: str | None = None,
        degree: int | None = None,
        k: int | None = None,
        lambda_: float | None = None,
        l1_ratio: float | None = None,
        terms: Names | None = None,
        folds: int | None = None,
        holdout: float | None = None,
        seed: int | None = None,
        split: str | None = None,
        group: str | None = None,
        time: str | None = None,
        missing: str | None = None,
        na: str | float | Sequence[str | float] | None = None,
        roles: Mapping[str, str] | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> None:
        self.models, self.features, self.exclude = models, features, exclude
        self.formula, self.degree, self.terms = formula, degree, terms
        self.k, self.lambda_, self.l1_ratio = k, lambda_, l1_ratio
        self.folds, self.holdout, self.seed, self.split = folds, holdout, seed, split
        self.group, self.time = group, time
        self.missing, self.na, self.roles, self.options = missing, na, roles, options

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        """scikit-learn would take the parameter `lambda_` for a sign of a fit."""
        return "model_" in vars(self)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key != "result_"}

    @documented
    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """Compare the models on these rows, and fit the best on all of them.

        Parameters
        ----------
        X : table or array of shape (rows, columns)
            The predictors, of any types, such as a pandas or Polars frame.
        y : array of shape (rows,)
            The target.
        groups : array of shape (rows,), optional
            Each row's group. The comparison keeps a group's rows in one fold.

        Returns
        -------
        self
        """
        if y is None:
            raise FitlineError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        is_named = _has_names(X)
        if is_named:
            header, table = to_frame(X)
        else:
            array = _checked_array(X, fewest_rows=2)
            header, table = to_frame(array, [f"x{place}" for place in range(array.shape[1])])
        names, keywords = table.columns, self._keywords()
        target_name = name if isinstance(name := getattr(y, "name", None), str) and name else "y"
        columns = {
            "target": (target_name, checked_target(y, len(table), several=False, finite=True)),
            "weights": ("sample_weight", checked_weights(sample_weight, len(table))),
            "group": ("groups", _checked_groups(groups, len(table))),
        }
        for keyword, (name, values) in columns.items():
            if values is None:
                continue
            if keyword in keywords:
                raise FitlineError(f"Both {keyword} and {name} were given. Leave one out.")
            keywords[keyword] = own = column_names([*table.columns, name])[-1]
            table = table.hstack([pl.Series(own, values)])
            if keyword != "group":  # These are numbers as they stand: -999 is no code.
                keywords["roles"] = {**keywords.get("roles", {}), own: "number"}
        self.result_ = fit(table, **keywords)
        self.model_, self.n_features_in_ = self.result_.best, len(names)
        self._names, self._by_name = names, is_named
        self.__dict__.pop("feature_names_in_", None)
        if is_named and not any(isinstance(label, Real) for label in getattr(X, "columns", ())):
            self.feature_names_in_ = np.array(header, dtype=object)
        warn(self.result_.notices)
        return self

    def _keywords(self) -> dict[str, Any]:
        given = {key: value for key, value in self.get_params().items() if value is not None}
        more = given.pop("options", {})
        if twice := given.keys() & more.keys():
            raise FitlineError(f"{min(twice)} is a parameter and also in options. Leave one out.")
        return {**given, **more}

    @documented
    def predict(self, X: Any) -> Floats:
        """Predict with the best model.

        Parameters
        ----------
        X : table, dict or array of shape (rows, columns)
            After a fit on a table, columns are matched by name, and a dict may be one row. An
            array has every column of the fit, in that order.

        Returns
        -------
        array of shape (rows,)
        """
        check_is_fitted(self)
        if not (self._by_name and _has_names(X)):
            array = _checked_array(X)
            if array.shape[1] != self.n_features_in_:
                raise FitlineError(
                    f"X has {array.shape[1]} features, but {type(self).__name__} is expecting "
                    f"{self.n_features_in_} features as input."
                )
            X = dict(zip(self._names, array.T, strict=True))
        return self.model_.predict(X)


def _has_names(X: Any) -> bool:
    """Whether `X` is a table with named columns, or records."""
    if isinstance(X, list | tuple):
        return bool(X) and isinstance(X[0], Mapping)
    return (isinstance(X, Mapping) and not is_sparse(X)) or hasattr(X, "columns")


def _checked_array(X: Any, fewest_rows: int = 1) -> Array:
    """Two-dimensional and dense, with cells of any type."""
    if is_sparse(X):
        if X.shape[0] * X.shape[-1] > DENSIFIED_VALUES:
            raise FitlineError(
                f"FitlineRegressor makes sparse input dense, up to {DENSIFIED_VALUES:,} values. "
                "Give it the categories as text, not encoded, or use a class such as LassoCV."
            )
        X = X.toarray()
    array: Array = check_array(
        X, dtype=None, ensure_all_finite=False, ensure_min_samples=fewest_rows, input_name="X"
    )
    return array


def _checked_groups(groups: Any, rows: int) -> pl.Series | None:
    if groups is None:
        return None
    labels = to_frame({"groups": groups})[1].to_series()
    if len(labels) != rows:
        raise FitlineError(f"groups has {len(labels):,} values, but X has {rows:,} rows.")
    return labels
