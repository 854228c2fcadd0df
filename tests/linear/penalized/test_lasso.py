from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from optimality import assert_optimal, correlated, word_counts
from reference import data_file
from scipy import optimize, sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning

from fitline import ElasticNet, FitlineError, Lasso, Ridge

STEPS = np.arange(8.0)
WOBBLE = np.array([1.0, -1, -1, 1, -1, 1, 1, -1])


@pytest.mark.parametrize("order", [[0, 1], [1, 0]])
@pytest.mark.parametrize("closeness", [50, 5000])
def test_nearly_equal_columns_do_not_stop_it_early(order, closeness):
    x = np.column_stack([STEPS - 3.5 + WOBBLE / closeness, STEPS - 3.5])
    model = Lasso(0.01).fit(x[:, order], 3 * x[:, 1])
    assert_allclose(model.coef_[order], [0, 3 - 0.01 / 5.25], rtol=0, atol=1e-7)


@given(
    rows=st.integers(2, 60),
    columns=st.sampled_from([1, 2, 5, 30, 150]),
    seed=st.integers(0, 10**6),
    correlation=st.sampled_from([0, 0.5, 0.9999]),
    alpha=st.sampled_from([1e-7, 1e-3, 0.1, 10]),
    l1_ratio=st.sampled_from([0, 0.1, 0.9, 1]),
    flags=st.tuples(*[st.booleans()] * 4),
)
def test_solutions_meet_the_optimality_conditions(
    rows, columns, seed, correlation, alpha, l1_ratio, flags
):
    positive, fit_intercept, weighted, coarse = flags
    x, y = correlated(rows, columns, seed, correlation)
    x = x.round() if coarse else x  # Duplicate, constant and dependent columns.
    weights = np.r_[1, np.random.default_rng(seed).integers(0, 4, rows - 1)] if weighted else None
    model = ElasticNet(alpha, l1_ratio=l1_ratio, positive=positive, fit_intercept=fit_intercept)
    model.fit(x, y, weights)
    assert_optimal(model, x, y, alpha * l1_ratio, alpha * (1 - l1_ratio), weights)
    assert 0 <= model.dual_gap_ < 1e-5 * np.mean(y**2)


@pytest.mark.parametrize(
    ("shape", "alpha", "l1_ratio", "positive"),
    [
        ((100, 3000), 0.01, 1, False),
        ((100, 3000), 0.01, 1, True),
        ((100, 3000), 1e-6, 1, False),
        ((100, 3000), 0.05, 0.02, False),
        ((100, 3000), 0.01, 0.01, True),
        ((1500, 600), 0.002, 1, False),
    ],
)
def test_working_sets_miss_no_column(shape, alpha, l1_ratio, positive):
    x, y = correlated(*shape)
    model = ElasticNet(alpha, l1_ratio=l1_ratio, positive=positive).fit(x, y)
    assert_optimal(model, x, y, alpha * l1_ratio, alpha * (1 - l1_ratio))


def test_spectra_are_solved_exactly():
    table = np.loadtxt(data_file("wild/peach_spectra_brix.csv"), delimiter=",", skiprows=1)
    x, y = table[:, 1:], table[:, 0]
    for alpha in 1e-2, 1e-4, 1e-6:
        assert_optimal(Lasso(alpha).fit(x, y), x, y, alpha, tolerance=1e-12)


@pytest.mark.parametrize("options", [{}, {"l1_ratio": 1, "positive": True, "fit_intercept": False}])
def test_large_sparse_input_is_solved_to_the_tolerance(options):
    x, y = word_counts(8000, 9000)
    weights = np.random.default_rng(0).random(8000)
    model = ElasticNet(1e-4, tol=1e-10, **options).fit(x, y, weights)
    l1 = 1e-4 * model.l1_ratio
    assert np.count_nonzero(model.coef_) > 1500
    assert_optimal(model, x, y, l1, 1e-4 - l1, weights)


def test_running_out_of_sweeps_is_said():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        Lasso(1e-6, max_iter=1).fit(*word_counts(8000, 9000))


@pytest.mark.parametrize("shape", [(60, 8), (40, 700)])
def test_storage_and_offsets_change_nothing(shape):
    x, y = correlated(*shape)
    x = (4 * x).round() * (np.abs(x) > 1.5)
    x[:, 0] = np.arange(len(y))
    expected = Lasso(0.05).fit(x, y).coef_
    shifted = x + 1.7e9 * (np.arange(shape[1]) == 0)
    forms = [x.astype(np.float32), x.astype(int), np.asfortranarray(x), x.repeat(2, 1)[:, ::2]]
    for form in (
        *forms,
        sparse.csr_array(x),
        sparse.csc_matrix(x),
        shifted,
        sparse.csr_array(shifted),
    ):
        assert_allclose(Lasso(0.05).fit(form, y).coef_, expected, atol=1e-9)


def test_columns_in_very_different_units():
    random = np.random.default_rng(0)
    x = random.uniform([1e5, 0.01], [9e5, 0.08], (50, 2))
    model = Lasso(1e-12).fit(x, 10 + x @ [1e-5, 500])
    assert_allclose([model.intercept_, *model.coef_], [10, 1e-5, 500], rtol=1e-9)


@pytest.mark.parametrize("columns", [3, 2000])
def test_equal_columns_share_their_coefficient(columns):
    x, y = correlated(50, columns)
    alone = Lasso(0.05).fit(x, y).coef_
    strongest = np.abs(alone).argmax()
    shared = Lasso(0.05).fit(np.column_stack([x, x[:, strongest], 7 - x[:, strongest]]), y).coef_
    assert_allclose(shared[[strongest, -2, -1]], alone[strongest] / 3 * np.array([1, 1, -1]))


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("means", [[0, 1, 3, 7], [0, 5, 6, 30], [0, 1, 1, 2]])
def test_a_dummy_for_every_level_gives_the_shortest_solution_in_any_order(means, positive):
    x = np.eye(4)[np.arange(40) % 4]
    y = x @ means + 0.1 * np.sin(np.arange(40))
    limit = ElasticNet(0.01, l1_ratio=1 - 1e-6, positive=positive).fit(x, y).coef_
    first = Lasso(0.01, positive=positive).fit(x, y).coef_
    assert_allclose(first, limit, atol=1e-5)
    for order in map(list, permutations(range(4))):
        coefficients = Lasso(0.01, positive=positive).fit(x[:, order], y).coef_
        assert_allclose(coefficients, first[order], atol=1e-11)


@given(seed=st.integers(0, 10**6), rows=st.integers(6, 40))
def test_paths_on_crossed_dummies_ignore_column_order(seed, rows):
    random = np.random.default_rng(seed)
    x = np.hstack([np.eye(levels)[random.integers(0, levels, rows)] for levels in (2, 4, 6, 9)])
    x, y, order = x - x.mean(axis=0), random.standard_normal(rows), random.permutation(21)
    assert_allclose(Lasso.path(x[:, order], y)[1], Lasso.path(x, y)[1][order], atol=1e-8)


@pytest.mark.parametrize(("shape", "l1_ratio"), list(product([(80, 20), (30, 1500)], [1, 0.5])))
def test_paths_match_scikit_learn(shape, l1_ratio):
    x, y = correlated(*shape, correlation=0.1)
    options = {"l1_ratio": l1_ratio, "eps": 0.05, "alphas": 40}
    alphas, coefficients, gaps = ElasticNet.path(x, y, **options)
    theirs = linear_model.enet_path(x, y, tol=1e-14, max_iter=10**6, **options)
    assert_allclose(alphas, theirs[0])
    assert_allclose(coefficients, theirs[1], atol=1e-7)
    assert gaps.max() < 1e-9


@pytest.mark.parametrize("shape", [(200, 60), (40, 2000)])
def test_a_warm_start_saves_steps_and_changes_no_answer(shape):
    x, y = correlated(*shape)
    cold, warm = Lasso(0.01).fit(x, y), Lasso(0.0101, warm_start=True).fit(x, y)
    warm.set_params(alpha=0.01).fit(x, y)
    assert warm.n_iter_ < cold.n_iter_
    assert_allclose(warm.coef_, cold.coef_, atol=1e-10)
    assert_allclose(warm.fit(x[:, :5], y).coef_, cold.fit(x[:, :5], y).coef_)


def test_no_penalty_is_least_squares():
    x, y = correlated(40, 6)
    plain, positive = (Lasso(0, fit_intercept=False, positive=p).fit(x, y) for p in (False, True))
    assert_allclose(plain.coef_, np.linalg.lstsq(x, y)[0])
    assert_allclose(positive.coef_, optimize.nnls(x, y)[0], atol=1e-12)
    assert_allclose(ElasticNet(0.1, l1_ratio=0).fit(x, y).coef_, Ridge(4).fit(x, y).coef_)


def test_partial_fit_equals_one_fit():
    x, y = correlated(90, 7)
    model = Lasso(0.05)
    for rows in np.array_split(np.arange(90), [2, 50]):
        model.partial_fit(x[rows], y[rows])
    assert_allclose(model.coef_, Lasso(0.05).fit(x, y).coef_, atol=1e-12)


@pytest.mark.parametrize(("bad", "name"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_wide_input_must_be_finite(bad, name):
    x, y = correlated(10, 400)
    x[3, 300] = bad
    with pytest.raises(FitlineError, match=name):
        Lasso().fit(x, y, np.arange(10) != 4)


def test_a_path_may_start_from_given_coefficients():
    x, y = correlated(30, 4)
    assert_allclose(Lasso.path(x, y, coef_init=[5, -5, 5, 0])[1], Lasso.path(x, y)[1], atol=1e-12)
    with pytest.raises(FitlineError, match="4 finite numbers"):
        Lasso.path(x, y, coef_init=[1, 2])
