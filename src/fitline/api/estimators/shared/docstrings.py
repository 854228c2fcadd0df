"""The parameters and attributes that several estimators share, described once."""

import inspect
from collections.abc import Callable
from typing import Any, TypeVar

from fitline.api.docstrings import documenting

_Documented = TypeVar("_Documented", bound=Callable[..., Any])

_PARAMETERS = """
X : array, data frame or sparse matrix of shape (rows, columns)
    The predictors, which are never changed. After fitting, a frame's columns are matched by name.
y : array of shape (rows,) or (rows, targets)
    The target, or several if the class takes them.
sample_weight : array of shape (rows,), optional
    How much each row counts. None may be negative, and 0 leaves a row out.
groups : array of shape (rows,), optional
    Each row's group, for a `cv` that keeps groups together, such as ``GroupKFold``.
fit_intercept : bool, default True
    Whether to fit an intercept, which is never penalised.
positive : bool, default False
    Allow no negative coefficient.
copy_X : bool, default True
    Changes nothing: `X` is never written to.
n_jobs : int, optional
    The most threads to use. By default, every core that is allowed.
l1_ratio : float, default 0.5
    The lasso's share of the penalty, from 0 (ridge) to 1 (the lasso).
max_iter : int, optional
    The most sweeps of coordinate descent, 10,000 by default. It applies only with thousands of
    non-zero coefficients; with fewer the solution is exact.
tol : float, optional
    Where those sweeps stop: at this duality gap relative to the objective, 1e-6 by default.
warm_start : bool, default False
    Start from the last fit, if that had the same shape.
precompute : bool, "auto" or array
    Changes nothing: the shape of `X` decides whether its products are made.
selection : {"cyclic", "random"}, default "cyclic"
    Changes nothing, since the solution does not depend on the order of the columns.
random_state : int or RandomState, optional
    Changes nothing: the solver draws no random numbers.
verbose : bool or int
    Changes nothing: nothing is printed.
check_input : bool, default True
    Changes nothing: the input is always checked.
alphas : int or array, optional
    The values of `alpha` to try, or how many. By default 100, falling from the one that leaves
    every coefficient at 0. Without `eps` too, more follow until columns in small units have had
    their chance, and for as long as the error still falls.
eps : float, optional
    The smallest `alpha` as a share of the largest. It is 1e-3 if only a count is given.
cv : int, splitter or list of (train, test) indices, optional
    How to split the rows. By default five folds, shuffled with a fixed seed; a number of folds is
    not shuffled.
one_standard_error : bool, default False
    Choose the strongest penalty whose error is within one standard error of the least.
weights : {"uniform", "distance"} or callable, default "uniform"
    How much each neighbour counts: equally, by one over its distance, or by a function from an
    array of distances to one of weights.
algorithm : {"auto", "kd_tree", "ball_tree", "brute"}, default "auto"
    How to search. It changes only the speed.
leaf_size : int, default 30
    Changes nothing: the leaves are sized for the processor.
p : float, default 2
    The power of the Minkowski distance: 1 is Manhattan and 2 is Euclidean.
metric : str, callable or DistanceMetric, default "minkowski"
    Any of scikit-learn's distances. With ``"precomputed"``, `X` is a dense array of distances to
    the training rows.
metric_params : dict, optional
    More arguments for the metric.
penalty : {"auto", "l2", "l1", "elasticnet"} or None, default "auto"
    The penalty, on the coefficients of the columns as they are given. ``"auto"`` is ``"l2"`` if
    `alpha` is given, and otherwise none.
coef_init : array of shape (columns,) or (targets, columns), optional
    The coefficients to start from. This overrides `warm_start`.
intercept_init : float or array of shape (targets,), optional
    The intercept to start from.
"""

_ATTRIBUTES = {
    "$coefficients": """\
coef_ : array of shape (columns,) or (targets, columns)
    The coefficients, in the columns' own units.
intercept_ : float or array of shape (targets,)
    The prediction for a row of zeros.""",
    "$lasso_solver": """\
dual_gap_ : float or array of shape (targets,)
    How far the objective can be above its minimum.
n_iter_ : int or list of int
    The steps that the solver took, for each target.""",
    "$lasso_curve": """\
alpha_ : float
    The chosen `alpha`. Of values whose errors only rounding parts, it is the largest.
alphas_ : array of shape (alphas,) or (ratios, alphas)
    The values that were tried, falling.
mse_path_ : array of shape (alphas, splits) or (ratios, alphas, splits)
    The held-out mean squared errors.""",
    "$glm_parameters": """\
alpha : float, default 1
    The strength of a ridge penalty on the columns as they are. 0 gives maximum likelihood.
solver : {"lbfgs", "newton-cholesky"}, default "lbfgs"
    Changes nothing: the steps are Newton's, solved in the way that suits the shape of `X`.
max_iter : int, default 100
    The most steps.
tol : float, default 1e-4
    Stop when no fitted mean is likely to be off by this share. Small tables get every digit.""",
    "$glm_attributes": """\
coef_ : array of shape (columns,)
    With the log link, one more unit of a column multiplies the mean by ``exp(coef_)``.
intercept_ : float
    The linear predictor for a row of zeros.
n_iter_ : int
    The steps taken on all the rows.""",
    "$neighbors": """\
effective_metric_ : str or callable
    The distance in use, such as ``"euclidean"`` for ``p=2``.
effective_metric_params_ : dict
    Its arguments.
n_samples_fit_ : int
    How many training rows there were.""",
    "$columns": """\
n_features_in_ : int
    How many columns `X` had.
feature_names_in_ : array of str
    Their names, if `X` was a data frame whose names are all text.""",
}

_with_parameters = documenting(_PARAMETERS)


def documented(thing: _Documented) -> _Documented:
    """Complete the docstring of an estimator or its method. A line `$name` is shared attributes."""
    lines = inspect.cleandoc(thing.__doc__ or "").split("\n")
    thing.__doc__ = "\n".join(_ATTRIBUTES.get(line, line) for line in lines)
    return _with_parameters(thing)
