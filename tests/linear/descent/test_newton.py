"""With default settings, online descent reaches the fit however alike the columns are."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.metrics import r2_score

import fitline
from fitline import SGDRegressor
from fitline.linear.descent.streaming import DescentStream


def years(rows=2000, others=0, is_sorted=False):
    """Other columns, then a year and its square. Least squares has an R² of about 0.99."""
    random = np.random.default_rng(0)
    year, x = random.integers(2000, 2021, rows), random.standard_normal((rows, others))
    year = np.sort(year) if is_sorted else year
    y = 0.03 * (year - 2010) ** 2 + x[:, :3].sum(axis=1) / 5 + random.normal(0, 0.1, rows)
    return np.column_stack([x, year, year**2]).astype(float), y


def whole(x, y, **options):
    return SGDRegressor(**options).fit(x, y)


def in_batches(x, y, **options):
    model = SGDRegressor(**options)
    for first in range(0, len(y), 100):
        model.partial_fit(x[first : first + 100], y[first : first + 100])
    return model


def by_rows(x, y, **options):
    model = SGDRegressor(**options)
    for row, target in zip(x, y, strict=True):
        model.learn_one(row, target)
    return model


WAYS = pytest.mark.parametrize("learn", [whole, in_batches, by_rows])


@WAYS
@pytest.mark.parametrize("table", [{}, {"others": 99}, {"is_sorted": True}, {"rows": 100}], ids=str)
def test_a_year_and_its_square(learn, table):
    x, y = years(**table)
    assert learn(x, y).score(x, y) > 0.985


@WAYS
@pytest.mark.parametrize("options", [{"loss": "huber"}, {"half_life": 500}, {"average": True}])
def test_other_losses_and_memories(learn, options):
    x, y = years(others=2)
    assert learn(x, y, **options).score(x, y) > 0.985


@WAYS
@pytest.mark.parametrize("ratio", [0, 0.5, 1])
def test_a_penalised_fit_reaches_the_minimum(learn, ratio):
    (x, y), alpha = years(others=4), 1e-4
    exact = fitline.ElasticNet(alpha, l1_ratio=ratio).fit(x, y)

    def objective(model):
        penalty = ratio * abs(model.coef_).sum() + (1 - ratio) * model.coef_ @ model.coef_ / 2
        return np.mean((model.predict(x) - y) ** 2) / 2 + alpha * penalty

    found = learn(x, y, penalty="elasticnet", alpha=alpha, l1_ratio=ratio)
    assert objective(found) == pytest.approx(objective(exact), rel=5e-3)


@pytest.mark.parametrize("seed", range(60))
def test_random_problems_of_any_condition_units_and_tails(seed):
    random = np.random.default_rng(seed)
    rows, columns = random.integers(600, 2000), random.integers(2, 25)
    causes = random.standard_normal((rows, columns))
    causes = causes if seed % 3 else np.exp(causes)
    turn = np.linalg.qr(random.standard_normal((columns, columns)))[0]
    x = causes * np.geomspace(1, 10 ** -random.uniform(0, 4), columns) @ turn
    y = causes @ random.standard_normal(columns) + random.normal(
        0, 10 ** random.uniform(-3, 0), rows
    )
    best = linear_model.LinearRegression().fit(x, y).score(x, y)
    x = (x + random.choice([0, 100])) * 10 ** random.uniform(-3, 3, columns)
    assert whole(x, y).score(x, y) > best - 1e-3
    assert in_batches(x, y).score(x, y) > best - 1e-2


def test_beside_many_sparse_columns():
    x, y = years(5000)
    words = sparse.random_array((5000, 400), density=0.01, rng=0)
    x, y = sparse.hstack([words, x]).tocsr(), y + words @ np.linspace(-2, 2, 400)
    assert np.std(whole(x, y).predict(x) - y) < 0.105


def test_without_an_intercept():
    x, y = years()
    x = np.column_stack([np.ones(len(y)), x - [1900, 0]])
    assert in_batches(x, y, fit_intercept=False).score(x, y) > 0.985


@pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
def test_the_commands():
    x, y = years(others=1)
    shop = np.arange(len(y)) % 3
    table = pl.DataFrame(x).with_columns(shop=np.array(list("abc"))[shop], y=y + shop)
    for model in (
        fitline.learn(table, "y", model="sgd").model,
        fitline.fit(table, "y", models="sgd").best,
        fitline.fit(table, "y", models="sgd", lambda_=1e-9).best,
    ):
        assert r2_score(table["y"], model.predict(table)) > 0.99


@pytest.mark.parametrize("rows", [200, 2000])
def test_the_fading_ridge_of_the_default_learner_hides_nothing(rows):
    x, y = years(rows, others=30)
    table = pl.DataFrame(x).with_columns(y=y)
    assert r2_score(y, fitline.learn(table, "y").model.predict(table)) > 0.985


def test_cutting_the_rows_differently_changes_nothing():
    x, y = years(600)
    model = pickle.loads(pickle.dumps(by_rows(x[:250], y[:250], shuffle=False)))
    assert_allclose(model.partial_fit(x[250:], y[250:]).predict(x), by_rows(x, y).predict(x))
    once, twice, flags = DescentStream.start(2), DescentStream.start(2), np.empty((600, 0), int)
    once.learn(x.T, flags, y, None)
    for rows in slice(250), slice(250, None):
        twice = DescentStream(**vars(twice))
        twice.learn(x[rows].T, flags[rows], y[rows], None)
    assert_array_equal(once.model()[0].coefficients, twice.model()[0].coefficients)


@pytest.mark.parametrize("options", [{}, {"eta0": 0.01}, {"penalty": "l1"}])
def test_an_average_changes_nothing_before_it_begins(options):
    x = np.random.default_rng(0).standard_normal((700, 3))
    y = x[:, 0] + np.sin(5 * x[:, 1])
    late, never = (by_rows(x[:600], y[:600], average=first, **options) for first in (600, False))
    assert_array_equal(late.coef_, never.coef_)
    for model in late, never:
        model.partial_fit(x[600:], y[600:])
    assert not np.allclose(late.coef_, never.coef_)
