"""The Poisson, gamma and Tweedie classes in place of scikit-learn's."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

import fitline

CASES = [
    ("PoissonRegressor", {}),
    ("GammaRegressor", {}),
    ("TweedieRegressor", {}),
    ("TweedieRegressor", {"power": 1.5}),
    ("TweedieRegressor", {"power": 3}),
    ("TweedieRegressor", {"power": 0, "link": "log"}),
    ("TweedieRegressor", {"power": 1, "link": "identity"}),
    ("TweedieRegressor", {"power": -1}),
]


def made(rows=200, columns=4):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, columns))
    return x, random.gamma(6, np.exp(0.15 * x[:, :3].sum(axis=1)) / 3), random.uniform(0, 2, rows)


def theirs(name, **options):
    return getattr(linear_model, name)(solver="newton-cholesky", tol=1e-12, **options)


@parametrize_with_checks([getattr(fitline, name)(**options) for name, options in CASES[:4]])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("name", "options"), CASES)
@pytest.mark.parametrize("alpha", [0, 1])
def test_the_answers_are_scikit_learns(name, options, alpha):
    x, y, weights = made()
    ours = getattr(fitline, name)(alpha=alpha, **options).fit(x, y, weights)
    other = theirs(name, alpha=alpha, **options).fit(x, y, weights)
    assert ours.get_params() == getattr(linear_model, name)(alpha=alpha, **options).get_params()
    assert ours.coef_ == pytest.approx(other.coef_, rel=1e-7)
    assert ours.predict(x) == pytest.approx(other.predict(x), rel=1e-7)
    assert ours.score(x, y, weights) == pytest.approx(other.score(x, y, weights), rel=1e-7)


@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("shape", [(400, 5), (1500, 220), (40, 220)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, sparse.csc_matrix])
def test_sparse_and_wide_input(form, shape, fit_intercept):
    x, y, weights = made(*shape)
    x[abs(x) < 1.8] = 0
    options = {"alpha": 0.01, "fit_intercept": fit_intercept}
    ours = fitline.PoissonRegressor(**options).fit(form(x), y, weights)
    other = theirs("PoissonRegressor", **options).fit(x, y, weights)
    assert ours.coef_ == pytest.approx(other.coef_, abs=1e-8)
    assert ours.intercept_ == pytest.approx(other.intercept_, abs=1e-8)


def test_dask_gives_the_same_fit():
    x, y, weights = made()
    lazy = [da.from_array(part, chunks=60) for part in (x, y, weights)]
    model = fitline.GammaRegressor(alpha=0.1).fit(*lazy)
    expected = fitline.GammaRegressor(alpha=0.1).fit(x, y, weights).predict(x)
    assert model.predict(lazy[0]).compute() == pytest.approx(expected, rel=1e-10)


def test_a_repeated_column_shares_its_coefficient():
    x, y, _ = made()
    once = fitline.PoissonRegressor(alpha=0).fit(x, y).coef_
    twice = fitline.PoissonRegressor(alpha=0).fit(np.hstack([x, x]), y).coef_
    assert twice == pytest.approx(np.r_[once, once] / 2)


def test_separation_is_named():
    frame = pd.DataFrame({"age": [1, 5, 2, 4, 3, 6], "closed": [0, 0, 0, 0, 1, 1]})
    with pytest.raises(fitline.FitlineError, match="Separation: the values of closed mark"):
        fitline.PoissonRegressor(alpha=0).fit(frame, [2, 3, 0, 4, 0, 0])


def test_max_iter_warns_and_a_warm_start_goes_on():
    x, y, _ = made()
    model = fitline.PoissonRegressor(max_iter=1, warm_start=True)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        model.fit(x, y)
    cold = fitline.PoissonRegressor().fit(x, y)
    assert model.set_params(max_iter=100).fit(x, y).coef_ == pytest.approx(cold.coef_)
    assert model.n_iter_ < cold.n_iter_
