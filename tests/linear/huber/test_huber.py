import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from reference import data_file
from scipy import optimize, sparse
from sklearn import linear_model

import fitline
from fitline import HuberRegressor

pytestmark = pytest.mark.filterwarnings("error::sklearn.exceptions.ConvergenceWarning")


def problem(rows=200, columns=3, noise=1.0, wild=50.0, seed=0):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, columns)) + 0.5 * random.standard_normal((rows, 1))
    y = 3 + x @ np.linspace(1, 2, columns) + noise * random.standard_normal(rows)
    y[: rows // 20] += wild
    return x, y


def assert_optimal(model, x, y, weights=None):
    """Every slope of the objective vanishes."""
    weights = np.ones(len(y)) if weights is None else weights
    clipped = np.clip((y - model.predict(x)) / model.scale_, -model.epsilon, model.epsilon)
    slopes = [
        *(x.T @ (weights * clipped) - model.alpha * model.coef_),
        model.fit_intercept * weights @ clipped,
        weights @ (1 - clipped**2),
    ]
    assert_allclose(np.array(slopes) / weights.sum(), 0, atol=2e-5)


@given(
    rows=st.integers(40, 300),
    columns=st.integers(1, 6),
    alpha=st.sampled_from([0, 1, 100]),
    epsilon=st.sampled_from([1.2, 1.35, 3]),
    intercept=st.booleans(),
    weighted=st.booleans(),
)
def test_the_optimality_conditions_hold(rows, columns, alpha, epsilon, intercept, weighted):
    x, y = problem(rows, columns, seed=rows)
    weights = np.arange(rows) % 5 / 2 if weighted else None
    model = HuberRegressor(alpha=alpha, epsilon=epsilon, fit_intercept=intercept)
    assert_optimal(model.fit(x, y, weights), x, y, weights)


@pytest.mark.parametrize(
    ("rows", "columns", "alpha"), [(30_000, 3, 9), (1500, 120, 0), (40, 300, 300)]
)
@pytest.mark.parametrize("store", [np.asarray, np.float32, sparse.csr_array])
def test_long_broad_and_wide_data(rows, columns, alpha, store):
    x, y = problem(rows, columns)
    x, weights = np.round(8 * x) / 8, 1.0 + np.arange(rows) % 2
    assert_optimal(HuberRegressor(alpha=alpha).fit(store(x), y, weights), x, y, weights)


def test_it_agrees_with_scikit_learn():
    x, y = problem()
    ours, theirs = HuberRegressor(alpha=2).fit(x, y), linear_model.HuberRegressor(alpha=2).fit(x, y)
    for name in "coef_", "intercept_", "scale_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-4)
    assert_array_equal(ours.outliers_, theirs.outliers_)


@pytest.mark.parametrize("wild", [1e3, -1e9, 9.99e37])
def test_the_size_of_an_outlier_does_not_matter(wild):
    expected = HuberRegressor().fit(*problem(wild=np.copysign(50, wild))).coef_
    assert_allclose(HuberRegressor().fit(*problem(wild=wild)).coef_, expected, rtol=1e-6)


@pytest.mark.parametrize(("units", "offset"), [([1e-9, 1, 1e15], 0), (1, 1.7e9)])
def test_units_and_offsets_do_not_matter(units, offset):
    x, y = problem()
    found = HuberRegressor().fit(x * units + offset, y * 1e12).coef_ * units / 1e12
    assert_allclose(found, HuberRegressor().fit(x, y).coef_, rtol=1e-6)


@pytest.mark.parametrize("rows", [200, 20_000])
def test_an_exact_line_is_found_among_outliers(rows):
    model = HuberRegressor().fit(*problem(rows, noise=0))
    assert_allclose(model.coef_, [1, 1.5, 2], rtol=1e-10)
    assert_array_equal(np.flatnonzero(model.outliers_), np.arange(rows // 20))


@pytest.mark.parametrize(
    ("rows", "columns", "alpha"), [(2000, 300, 0), (2000, 300, 1), (200, 40_000, 0), (60, 300, 1)]
)
def test_many_columns_do_not_stick_short_of_an_exact_fit(rows, columns, alpha):
    random = np.random.default_rng(0)
    x = sparse.random_array((rows, columns), density=max(3 / columns, 10 / rows**2), rng=random)
    x.data += 0.5
    x = random.standard_normal(x.shape) if rows < 100 else x
    y = x @ random.standard_normal(columns)
    assert_allclose(HuberRegressor(alpha=alpha / 10).fit(x, y).predict(x), y, atol=1e-6)


def test_a_warm_start_from_an_exact_fit_finds_the_new_scale():
    x, y = problem(40, 20)
    model = HuberRegressor(warm_start=True, epsilon=2).fit(x, x.sum(axis=1))
    assert_optimal(model.fit(x, y), x, y)


def test_epsilon_one_is_least_absolute_deviations():
    x, y = problem()
    constraints = np.column_stack([np.ones(len(y)), x]).T
    least = -optimize.linprog(-y, A_eq=constraints, b_eq=np.zeros(4), bounds=(-1, 1)).fun
    assert abs(y - HuberRegressor(epsilon=1).fit(x, y).predict(x)).sum() == pytest.approx(least)


def test_redundant_and_constant_columns_change_no_prediction():
    x, y = problem()
    more = np.column_stack([x, x[:, 0] - x[:, 1], np.full(len(y), 0.1)])
    expected = HuberRegressor().fit(x, y).predict(x)
    assert_allclose(HuberRegressor().fit(more, y).predict(more), expected, atol=1e-6)


def test_a_warm_start_needs_no_more_steps():
    model = HuberRegressor(warm_start=True).fit(*problem())
    assert model.fit(*problem()).n_iter_ == 1


@pytest.mark.parametrize("rows", [200, 30_000])
def test_the_workflow_names_the_rows_that_it_discounts(rows, tmp_path):
    x, y = problem(rows, wild=0)
    y[0], y[6], y[150] = np.nan, y[6] - 900, y[150] + 70
    result = fitline.fit(
        {"a": x[:, 0], "b": x[:, 1], "c": x[:, 2], "y": y}, target="y", models=["huber"]
    )
    assert "residual: 7 (-" in str(result).replace("\n  ", " ")
    result.best.save(tmp_path / "model")
    found = fitline.load(tmp_path / "model").predict(x)
    assert_allclose(found, HuberRegressor().fit(x[1:], y[1:]).predict(x), atol=1e-5)


def test_a_wide_table_can_be_fitted_on_request():
    path = data_file("wild/peach_spectra_brix.csv")
    found = fitline.fit(path, target="Brix", models=["huber"]).to_dict()["models"]["huber"]
    assert np.isfinite(found["held_out"]["rmse"])
