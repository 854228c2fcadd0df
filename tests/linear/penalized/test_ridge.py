import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from optimality import assert_optimal, correlated, exact_ridge, word_counts
from reference import data_file
from scipy import sparse
from sklearn import linear_model, model_selection
from sklearn.exceptions import ConvergenceWarning

from fitline import FitlineError, Ridge, RidgeCV


def line(model):
    return np.r_[model.intercept_, model.coef_]


def dual_ridge(x, y, alpha):
    """For wide rows, in 120 digits: the intercept's equation borders `XX' + alpha I`."""
    import mpmath

    with mpmath.workdps(120):
        rows, design = len(y), mpmath.matrix(x.tolist())
        system = mpmath.ones(rows + 1)
        system[:rows, :rows], system[rows, rows] = design * design.T + alpha * mpmath.eye(rows), 0
        solution = mpmath.lu_solve(system, mpmath.matrix([*y, 0]))
        return np.array([solution[rows], *design.T * solution[:rows, 0]], float)


@pytest.mark.parametrize("alpha", [1e-20, 1e-8, 1, 1e8])
def test_any_units_and_offsets(alpha):
    x, y = correlated(30, 5)
    x = x * [1e-9, 1e-3, 1, 1e5, 1e15] + [0, 0, 1.7e9, 0, 0]
    assert_allclose(line(Ridge(alpha).fit(x, y)), exact_ridge(x, y, alpha), rtol=1e-10)


@pytest.mark.parametrize("copies", [1, 400])
@pytest.mark.parametrize("alpha", [1e-14, 1e-6])
def test_a_tiny_alpha_on_ill_conditioned_columns(alpha, copies):
    table = np.genfromtxt(data_file("nist/Filip.csv"), delimiter=",", names=True)
    x, y = table["x"][:, None] ** np.arange(1, 11), table["y"]
    model = Ridge(alpha * copies).fit(np.tile(x, (copies, 1)), np.tile(y, copies))
    assert_allclose(line(model), exact_ridge(x, y, alpha), rtol=1e-9)


@pytest.mark.parametrize("copies", [1, 500])
@pytest.mark.parametrize("alpha", [1e-30, 1e-11, 1e-4])
def test_a_tiny_alpha_on_a_dummy_for_every_level(alpha, copies):
    x = np.column_stack([np.eye(3)[np.arange(20) % 7 % 3], np.sin(np.arange(20))])
    y = np.cos(np.arange(20))
    model = Ridge(alpha * copies).fit(np.tile(x, (copies, 1)), np.tile(y, copies))
    assert_allclose(line(model), exact_ridge(x, y, alpha), rtol=1e-8)


@pytest.mark.parametrize("alpha", [1e-12, 1])
@pytest.mark.parametrize("change", ["none", "units", "offset", "repeated row", "smooth"])
def test_wide_rows(alpha, change):
    x, y = correlated(8, 120)
    if change == "units":
        x[:, :3] *= [1e14, 1e7, 1e-7]
    elif change == "offset":
        x[:, 0] += 1.7e9
    elif change == "repeated row":
        x[1] = x[0]
    elif change == "smooth":
        x = np.exp(np.outer(np.linspace(1, 3, 8), np.linspace(0, 1, 120)))
    tolerance = 1e-5 if change == "smooth" else 1e-8
    assert_allclose(
        line(Ridge(alpha).fit(x, y)),
        dual_ridge(x, y, alpha),
        rtol=tolerance,
        atol=1e-14 * (change == "smooth"),
    )


@pytest.mark.parametrize("offset", [0, 100, 1e4])
def test_wide_rows_far_from_the_origin_keep_their_digits(offset):
    x, y = (values + offset for values in correlated(10, 130))
    exact = dual_ridge(x, y, 1)
    assert_allclose(Ridge().fit(x, y).coef_, exact[1:], rtol=0, atol=1e-12 * abs(exact[1:]).max())


@pytest.mark.parametrize(("bad", "message"), [(np.nan, "X contains NaN"), (1e200, "overflow")])
def test_large_sparse_input_is_checked(bad, message):
    x, y = word_counts(3000, 2500)
    x.data[7] = bad
    with pytest.raises(FitlineError, match=message):
        Ridge().fit(x, y)


@given(
    shape=st.sampled_from([(30, 4), (6, 12), (10, 130)]),
    seed=st.integers(0, 1000),
    flags=st.tuples(*[st.booleans()] * 3),
)
def test_solutions_meet_the_optimality_conditions(shape, seed, flags):
    (x, y), (positive, fit_intercept, as_sparse) = correlated(*shape, seed), flags
    x, weights = x * (x > 1.2), np.r_[2, np.random.default_rng(seed).integers(0, 3, len(y) - 1)]
    model = Ridge(0.7, positive=positive, fit_intercept=fit_intercept)
    model.fit(sparse.csr_array(x) if as_sparse else x, y, weights)
    assert_optimal(model, x, y, 0, 0.7 / weights.sum(), weights)


@pytest.mark.parametrize("positive", [False, True])
@pytest.mark.parametrize("shape", [(4000, 2500), (1500, 9000)])
def test_large_sparse_input(shape, positive):
    x, y = word_counts(*shape)
    weights = np.arange(len(y)) % 3 * 1.0
    model = Ridge(0.5, positive=positive, tol=1e-12).fit(x, y, weights)
    assert_optimal(model, x, y, 0, 0.5 / weights.sum(), weights, tolerance=1e-8)


def test_running_out_of_steps_is_said():
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        Ridge(max_iter=2).fit(*word_counts(3000, 2500))


@pytest.mark.parametrize("columns", [4, 150])
def test_an_alpha_for_each_target(columns):
    x, y = correlated(30, columns)
    both, alphas = np.column_stack([y, y**2]), np.array([0.1, 30])
    ours, theirs = Ridge(alphas).fit(x, both), linear_model.Ridge(alphas).fit(x, both)
    assert_allclose(ours.coef_, theirs.coef_)
    assert_allclose(ours.intercept_, theirs.intercept_)
    with pytest.raises(FitlineError, match="2 values of alpha for 1"):
        ours.fit(x, y)


@given(cuts=st.sets(st.integers(1, 39), max_size=4), columns=st.sampled_from([5, 120]))
def test_partial_fit_equals_one_fit(cuts, columns):
    (x, y), model = correlated(40, columns), Ridge(2)
    for rows in np.split(np.arange(40), sorted(cuts)):
        model.partial_fit(x[rows], y[rows])
    assert_allclose(line(model), line(Ridge(2).fit(x, y)), rtol=1e-9)


@pytest.mark.parametrize("kind", ["plain", "units", "lone level", "square", "wide", "wide units"])
def test_leave_one_out_equals_refitting(kind):
    x, y = correlated(9, {"square": 12, "wide": 110, "wide units": 110}.get(kind, 4))
    if "units" in kind:
        x[:, :3] *= [1e-6, 1e12, 1e4]
    if kind == "lone level":
        x[:, 0] = np.arange(9) == 2
    alphas, solve = [1e-13, 1e-3, 10], exact_ridge if x.shape[1] < 9 else dual_ridge
    results = RidgeCV(alphas, store_cv_results=True).fit(x, y).cv_results_
    for row in 0, 2:
        fits = [solve(np.delete(x, row, 0), np.delete(y, row), alpha) for alpha in alphas]
        assert_allclose(results[row], (y[row] - np.array(fits) @ np.r_[1, x[row]]) ** 2, rtol=1e-7)


@pytest.mark.parametrize("cv", [None, model_selection.LeaveOneOut()])
def test_tiny_alphas_are_judged_rightly_on_ill_conditioned_columns(cv):
    table = np.genfromtxt(data_file("nist/Filip.csv"), delimiter=",", names=True)[::2]
    x, y, scoring = table["x"][:, None] ** np.arange(1, 11), table["y"], "neg_mean_squared_error"
    refits = model_selection.cross_val_score(Ridge(1e-12), x, y, cv=len(y), scoring=scoring)
    model = RidgeCV([1e-12], cv=cv, scoring=scoring).fit(x, y)
    assert model.best_score_ == pytest.approx(refits.mean(), rel=1e-4)
    assert_allclose(line(model), exact_ridge(x, y, 1e-12), rtol=1e-9)


def coefficient_size(model, x, y):
    return -abs(np.abs(model.coef_).sum() - 1)


@pytest.mark.parametrize("targets", [None, 1, 2])
@pytest.mark.parametrize("columns", [5, 140])
@pytest.mark.parametrize(
    "options",
    [
        {"store_cv_results": True},
        {"store_cv_results": True, "scoring": "neg_mean_absolute_error", "fit_intercept": False},
        {"alpha_per_target": True},
        {"alpha_per_target": True, "scoring": "r2"},
        {"cv": 4},
        {"cv": model_selection.ShuffleSplit(2, random_state=0), "fit_intercept": False},
        {"cv": 3, "scoring": "neg_median_absolute_error"},
        {"cv": 3, "scoring": coefficient_size},
    ],
)
@pytest.mark.filterwarnings("ignore:::sklearn")
def test_tuning_matches_scikit_learn(options, columns, targets):
    x, y = correlated(40, columns)
    if targets or "alpha_per_target" in options:
        y = np.column_stack([y, np.sin(7 * y)])[:, :targets]
    weights, alphas = np.random.default_rng(0).uniform(0.5, 2, 40), [30, 0.1, 3, 1000]
    ours = RidgeCV(alphas, **options).fit(x, y, weights)
    theirs = linear_model.RidgeCV(alphas, **options).fit(x, y, weights)
    for name in {"alpha_", "best_score_", "coef_", "intercept_", "cv_results_"} & set(vars(theirs)):
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=1e-7, err_msg=name)
    assert ours.predict(x).shape == theirs.predict(x).shape


@pytest.mark.parametrize("shape", [(30_000, 30), (40, 300)])
def test_leave_one_out_on_sparse_input_and_many_tiles(shape):
    x, y = word_counts(*shape, per_row=3)
    ours = RidgeCV([0.1, 5]).fit(x.tocsc(), y)
    assert_allclose(
        ours.best_score_, linear_model.RidgeCV([0.1, 5]).fit(x.toarray(), y).best_score_
    )


def test_large_sparse_input_is_tuned_on_folds():
    x, y = word_counts(2500, 1500)
    model = RidgeCV(cv=2).fit(x, y)
    scores = model_selection.cross_val_score(Ridge(model.alpha_), x, y, cv=2)
    assert model.best_score_ == pytest.approx(scores.mean(), abs=1e-3)
    assert 0.2 < model.alpha_ < 5  # The coefficients and the noise have equal variances.
    with pytest.raises(FitlineError, match="cv=5"):
        RidgeCV().fit(*word_counts(16_000, 16_000, 1))


@pytest.mark.parametrize("cv", [None, 4, model_selection.LeaveOneOut()])
@pytest.mark.parametrize("unit", [1e-3, 1e-12, 1e9])
def test_the_default_range_comes_from_the_data(unit, cv):
    x = (np.arange(8.0) - 3.5)[:, None]
    y = 2 * x[:, 0] + np.array([1, -1, -1, 1, -1, 1, 1, -1]) / 10
    assert RidgeCV(cv=cv).fit(x * unit, y).coef_[0] == pytest.approx(2 / unit, rel=0.01)


def test_the_default_range_widens_for_a_nearly_exact_fit():
    x, noise = correlated(50, 3, correlation=0.9999, nonzero=0)
    assert_allclose(RidgeCV().fit(x, x @ [1, -2, 3] + 1e-8 * noise).coef_, [1, -2, 3], rtol=1e-5)


@pytest.mark.parametrize("cv", [None, 3])
@pytest.mark.parametrize("columns", [2, 300])
def test_constant_input_gives_the_mean(columns, cv):
    x, y = correlated(12, columns)
    assert_allclose(RidgeCV(cv=cv).fit(x, 0 * y + 0.1).predict(x), 0.1)
    assert_allclose(RidgeCV(cv=cv).fit(0 * x + 0.3, y).predict(x), y.mean())


@pytest.mark.parametrize("fit_intercept", [True, False])
def test_exact_dependence_is_refined_without_exact_products(fit_intercept):
    random = np.random.default_rng(0)
    floors = np.round(random.normal(1000, 400, (3000, 3)) * 1024) / 1024
    x = np.hstack(
        [floors, floors.sum(axis=1, keepdims=True), np.eye(70)[random.integers(0, 70, 3000)]]
    )
    y, weights = x @ random.normal(50, 20, 74) + random.normal(0, 2e4, 3000), random.random(3000)
    model = Ridge(fit_intercept=fit_intercept).fit(x, y, weights)
    assert not model._summary.exact
    exact = Ridge(fit_intercept=fit_intercept).partial_fit(x, y, weights)
    np.testing.assert_allclose(model.coef_, exact.coef_, rtol=1e-9)
    # The penalty alone settles how the total shares with its parts.
    assert model.coef_[3] == pytest.approx(model.coef_[:3].sum(), rel=1e-9)
