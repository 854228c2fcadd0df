"""The six classes as scikit-learn estimators."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from optimality import correlated
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fitline import (
    ElasticNet,
    ElasticNetCV,
    FitlineError,
    Lasso,
    LassoCV,
    LinearRegression,
    Ridge,
    RidgeCV,
)

CLASSES = [Ridge, RidgeCV, Lasso, LassoCV, ElasticNet, ElasticNetCV]
MODELS = [Ridge(), RidgeCV(), RidgeCV(cv=3), Lasso(0.1), LassoCV(), ElasticNetCV(cv=4)]


@parametrize_with_checks([kind() for kind in CLASSES])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kind", CLASSES)
@pytest.mark.parametrize("targets", [None, 1, 3])
@pytest.mark.filterwarnings("ignore:A column-vector")
def test_parameters_and_attributes_are_scikit_learns(kind, targets):
    x, y = correlated(30, 4)
    y = np.tile(y[:, None], 1 if issubclass(kind, ElasticNetCV) else targets) if targets else y
    ours, theirs = kind().fit(x, y), getattr(linear_model, kind.__name__)().fit(x, y)
    assert set(theirs.get_params()) <= set(ours.get_params())
    assert ours.predict(x).shape == theirs.predict(x).shape
    for name, value in vars(theirs).items():
        if name.endswith("_") and value is not None:
            assert np.ndim(getattr(ours, name)) == np.ndim(value), name


@pytest.mark.parametrize("name", ["Ridge", "Lasso", "ElasticNet"])
def test_a_grid_search_over_a_pipeline_matches_scikit_learn(name):
    def search(model):
        grid = {f"{name.lower()}__alpha": [0.01, 0.1, 3]}
        return GridSearchCV(make_pipeline(StandardScaler(), model), grid).fit(*correlated(60, 9))

    ours, theirs = search(globals()[name]()), search(getattr(linear_model, name)(tol=1e-13))
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("columns", [4, 130])
def test_frames_pickles_and_threads(model, columns):
    x, y = correlated(50, columns)
    names, expected = [f"c{j}" for j in range(columns)], clone(model).fit(x, y).predict(x)
    frames = [pd.DataFrame(x, columns=names), pl.DataFrame(x, names, orient="row")] * 2
    with ThreadPoolExecutor(4) as pool:
        fits = list(pool.map(lambda frame: clone(model).fit(frame, y), frames))
    for fit, frame in zip(fits, frames, strict=True):
        assert_allclose(pickle.loads(pickle.dumps(fit)).predict(frame[names[::-1]]), expected)


@pytest.mark.parametrize("model", MODELS)
def test_dask_gives_the_fit_in_memory(model):
    import dask.array

    (x, y), weights = correlated(103, 5), np.arange(103) % 4 * 1.0
    lazy = [
        dask.array.from_array(values, chunks=(20, 3)[: values.ndim]) for values in (x, y, weights)
    ]
    ours, expected = clone(model).fit(*lazy), clone(model).fit(x, y, weights)
    assert_allclose(ours.predict(x), expected.predict(x))


@pytest.mark.parametrize("model", [LassoCV(cv=GroupKFold()), RidgeCV(scoring="r2")])
def test_what_dask_cannot_do_is_named(model):
    import dask.array

    with pytest.raises(FitlineError, match="Dask"):
        model.fit(*map(dask.array.from_array, correlated(20, 2)))


@pytest.mark.parametrize("shape", [(6, 24), (40, 60), (60, 12), (30, 120)])
@pytest.mark.parametrize("kind", [ElasticNetCV, LassoCV])
def test_sparse_and_dense_input_give_one_grid_and_one_alpha(kind, shape):
    random = np.random.default_rng(0)
    x = random.normal(size=shape) * (random.random(shape) < 0.6)
    y = x[:, :4].sum(axis=1) + random.normal(size=len(x))
    x *= 10 ** random.uniform(-2, 2, shape[1])
    dense, thin = kind().fit(x, y), kind().fit(sparse.csc_array(x), y)
    assert_allclose(thin.alphas_, dense.alphas_)
    assert thin.alpha_ == pytest.approx(dense.alpha_)


@pytest.mark.parametrize("kind", [RidgeCV, LassoCV])
def test_of_tied_alphas_the_strongest_wins(kind):
    x, _ = correlated(30, 3)
    assert kind(alphas=[1.0, 5.0, 0.1]).fit(x, np.full(30, 2.0)).alpha_ == 5


@pytest.mark.parametrize("model", [LinearRegression(), Ridge(), Lasso(0.1), ElasticNet(0.1)])
@pytest.mark.parametrize(
    ("method", "rows", "values"),
    [("fit", 400, 120 * 120 / 2), ("partial_fit", 400, 120 * 120), ("partial_fit", 20, 20 * 120)],
)
def test_a_pickle_holds_no_more_than_partial_fit_needs(model, method, rows, values):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(600, 120)), random.normal(size=(600, 2))
    fit = getattr(clone(model), method)(x[:rows], y[:rows])
    if isinstance(fit, LinearRegression) and rows > 120:
        fit.summary(target=0)
    saved = pickle.dumps(fit)
    assert len(saved) < 8 * (values + 20 * 120)
    whole = clone(model).fit(x, y).coef_
    for either in fit, pickle.loads(saved):
        assert_allclose(either.partial_fit(x[rows:], y[rows:]).coef_, whole, atol=1e-10)
