import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from fitline import FitlineError, GradientDescentRegressor, HuberRegressor, SGDRegressor

BOTH = pytest.mark.parametrize("kind", [GradientDescentRegressor, SGDRegressor])


def problem(rows=300, columns=4, seed=0, noise=0.5):
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, columns)) + 0.5 * random.standard_normal((rows, 1))
    return x, 3 + x @ np.linspace(-2, 2, columns) + noise * random.standard_normal(rows)


def least_squares(x, y):
    design = np.column_stack([np.ones(len(x)), x])
    return design @ np.linalg.lstsq(design, y)[0]


def failing_checks(estimator):
    kinds = ("dense", "sparse") if isinstance(estimator, SGDRegressor) else ()
    reason = "one weighted step is not several steps"
    return {f"check_sample_weight_equivalence_on_{kind}_data": reason for kind in kinds}


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks(
    [GradientDescentRegressor(), SGDRegressor(), HuberRegressor()],
    expected_failed_checks=failing_checks,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@BOTH
@pytest.mark.filterwarnings("error")
def test_defaults_converge_on_raw_data(kind):
    x = 500 + 400 * np.arange(8.0)[:, None]
    model = kind().fit(x, 50 + 0.1 * x[:, 0])
    assert_allclose(np.append(model.intercept_, model.coef_), [50, 0.1], rtol=1e-9)
    x = np.array([[1, 5, 3, 9, 2, 7, 4, 8], [3, 1, 4, 8, 7, 2, 6, 5]]).T * [1e5, 0.01]
    model = kind().fit(x, 10 + x @ [1e-5, 500])
    assert_allclose(np.append(model.intercept_, model.coef_), [10, 1e-5, 500], rtol=1e-9)


@BOTH
@given(
    units=st.lists(st.sampled_from([1e-12, 1e-3, 1, 1e15]), min_size=5, max_size=5),
    offset=st.sampled_from([0, 1e3, 1e7]),
    seed=st.integers(0, 99),
)
def test_defaults_ignore_units_and_offsets(kind, units, offset, seed):
    x, y = problem(seed=seed)
    raw = (x + offset) * units[1:]
    found = kind().fit(raw, (y + offset) * units[0]).predict(raw) / units[0] - offset
    assert_allclose(found, least_squares(x, y), atol=0.02 if kind is SGDRegressor else 1e-6)


@BOTH
@pytest.mark.parametrize("options", [{}, {"eta0": 0.05, "standardize": True}])
def test_the_unit_of_the_weights_does_not_matter(kind, options):
    x, y = problem()
    heavy = kind(**options).fit(x, y, sample_weight=np.full(len(y), 1000.0))
    assert_allclose(heavy.coef_, kind(**options).fit(x, y).coef_, rtol=1e-8)


@BOTH
def test_weights_count_as_repeats(kind):
    x, y = problem(noise=2)
    repeats = np.arange(len(y)) % 4
    y[repeats == 0] = 1e6
    found = kind().fit(x, y, sample_weight=repeats).predict(x.repeat(repeats, 0))
    assert_allclose(found, least_squares(x.repeat(repeats, 0), y.repeat(repeats)), atol=0.1)


@BOTH
@pytest.mark.parametrize(
    "store",
    [np.asfortranarray, np.float32, np.int64, pd.DataFrame, sparse.csr_array, sparse.csc_matrix],
)
def test_storage_does_not_matter(kind, store):
    x, y = problem()
    x = np.round(10 * x)
    assert_allclose(kind().fit(store(x), y).coef_, kind().fit(x, y).coef_, rtol=1e-9)


@BOTH
def test_a_wide_sparse_matrix_with_a_column_of_timestamps(kind):
    random = np.random.default_rng(0)
    x = sparse.random_array((3000, 200), density=0.02, rng=random).toarray()
    x[:, 0], x[:, 1] = np.arange(3000), 2000 + random.integers(20, size=3000)
    x[5, 1] = 0
    y = x[:, 0] / 1000 + x[:, 2:] @ random.standard_normal(198) + random.normal(0, 0.1, 3000)
    best = least_squares(x, y)
    x[:, 0] += 1.7e9
    found = kind().fit(sparse.csr_array(x), y).predict(x)
    assert np.mean((found - y) ** 2) < 1.02 * np.mean((best - y) ** 2)


@pytest.mark.parametrize(
    ("kind", "error"), [(GradientDescentRegressor, 1e-8), (SGDRegressor, 0.02)]
)
@pytest.mark.parametrize("ratio", [0.01, 0.5, 1])
@pytest.mark.parametrize("intercept", [True, False])
def test_penalties_apply_to_the_columns_as_given(kind, error, ratio, intercept):
    x, y = problem(columns=5)
    x *= [1, 30, 1, 1e-3, 0.5]
    options = {"alpha": 0.2, "l1_ratio": ratio, "fit_intercept": intercept}
    exact = linear_model.ElasticNet(**options, tol=1e-14, max_iter=10**5).fit(x, y)
    model = kind(penalty="elasticnet", **options).fit(x, y)
    assert_allclose(model.predict(x), exact.predict(x), atol=5 * error)
    assert model.coef_[3] == 0


@pytest.mark.parametrize(
    "options",
    [
        {"learning_rate": "invscaling"},
        {"power_t": 0.4},
        {"learning_rate": "invscaling", "power_t": 0.5, "fit_intercept": False},
        {"learning_rate": "constant", "penalty": "l1", "alpha": 0.1},
        {"learning_rate": "constant", "penalty": "elasticnet", "alpha": 0.1},
        {"learning_rate": "constant", "average": True, "penalty": None},
        {"learning_rate": "constant", "average": 400, "penalty": None},
        {"learning_rate": "optimal", "loss": "huber", "alpha": 0.1},
        {"learning_rate": "constant", "loss": "squared_epsilon_insensitive"},
        {"learning_rate": "pa1", "loss": "epsilon_insensitive", "penalty": None},
        {"learning_rate": "pa2", "loss": "epsilon_insensitive", "penalty": None},
        {"learning_rate": "adaptive", "tol": 1e-3, "max_iter": 1000, "penalty": None},
    ],
    ids=str,
)
def test_a_given_rate_takes_the_steps_of_scikit_learn(options):
    x, y = problem(columns=11)
    options = {"alpha": 0.01, "shuffle": False, "tol": None, "max_iter": 3} | options
    ours, theirs = SGDRegressor(**options).fit(x, y), linear_model.SGDRegressor(**options).fit(x, y)
    assert (ours.n_iter_, ours.t_) == (theirs.n_iter_, theirs.t_)
    assert_allclose(ours.coef_, theirs.coef_, atol=1e-9)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=1e-9, strict=True)


def test_sparse_rows_take_the_steps_of_dense_ones():
    x = sparse.random_array((400, 60), density=0.1, rng=0)
    model = SGDRegressor(eta0=0.1, alpha=0.05, max_iter=3, tol=None)
    dense = model.fit(x.toarray(), x.sum(axis=1)).coef_
    assert_allclose(model.fit(x, x.sum(axis=1)).coef_, dense, rtol=1e-9)


@pytest.mark.parametrize("loss", ["huber", "epsilon_insensitive"])
@pytest.mark.parametrize("unit", [1, 1e6])
def test_robust_losses_need_no_rate(loss, unit):
    x, y = problem(2000)
    y[:100] += 30
    found = SGDRegressor(loss).fit(x * 1e3, y * unit).coef_ * 1e3 / unit
    assert_allclose(found, np.linspace(-2, 2, 4), atol=0.06)


@pytest.mark.parametrize("options", [{}, {"eta0": 0.02, "alpha": 0.01}])
@given(cuts=st.lists(st.integers(1, 299), unique=True, max_size=5))
def test_batches_and_single_rows_learn_alike(options, cuts):
    x, y = problem()
    whole = SGDRegressor(shuffle=False, **options).partial_fit(x, y)
    mixed = SGDRegressor(shuffle=False, **options)
    for number, rows in enumerate(np.split(np.arange(len(y)), sorted(cuts))):
        if number % 2:
            mixed = pickle.loads(pickle.dumps(mixed)).partial_fit(x[rows], y[rows])
        else:
            for i in rows:
                mixed.learn_one(x[i], y[i])
    assert_allclose(mixed.predict(x), whole.predict(x), atol=1e-9)
    assert_allclose(mixed.predict_one(list(x[0])), whole.predict(x[:1])[0])


def test_dicts_may_come_in_any_order_and_bring_new_keys():
    random, model = np.random.default_rng(0), SGDRegressor()
    assert model.predict_one({"year": 2000}) == 0
    for i in range(6000):
        year, size, city = 2000 + random.random(), random.random(), random.integers(1 + i // 2000)
        row = {"year": year, "size": size} if i % 2 else {"size": size, "year": year}
        model.learn_one(row | ({f"city={city}": 1} if city else {}), 3 * year + size + 5 * city)
        if i == 3000:
            model = pickle.loads(pickle.dumps(model))
    assert_allclose(model.coef_, [1, 3, 5, 10], atol=0.01)
    assert model.predict_one({"year": 2000, "city=2": 1, "new": 7}) == pytest.approx(6010, abs=0.01)


def test_dicts_are_matched_to_the_columns_of_a_frame():
    x, y = problem(columns=2)
    frame = pd.DataFrame(x, columns=["a", "b"])
    model = SGDRegressor().fit(frame, y)
    for row in {"b": x[0, 1], "a": x[0, 0]}, frame.iloc[0][::-1]:
        assert model.predict_one(row) == pytest.approx(model.predict(frame[:1])[0])
    with pytest.raises(FitlineError, match="columns b, c"):
        model.learn_one({"a": 1, "c": 2}, 0)


@pytest.mark.parametrize("row", [[1, np.nan], [np.inf, 1], [1, "a"], [1, None], [1], {"a": 1}, 3])
def test_a_bad_row_is_refused_and_changes_nothing(row):
    model = SGDRegressor().fit(*problem(columns=2))
    before = model.predict_one([1, 2])
    with pytest.raises(FitlineError):
        model.learn_one(row, 1)
    with pytest.raises(FitlineError):
        model.predict_one(row)
    with pytest.raises(FitlineError):
        model.learn_one([1, 2], np.nan)
    with pytest.raises(FitlineError):
        model.set_params(shuffle=False).partial_fit(np.array([[1, 2], [3, np.nan]]), [9, 9])
    assert model.predict_one([1, 2]) == before


def test_single_rows_report_divergence():
    model = SGDRegressor(eta0=0.1)
    with pytest.raises(FitlineError, match="diverges"):
        for i in range(50):
            model.learn_one([500 + i], 3)
    assert not hasattr(model, "coef_")


def test_a_half_life_follows_drift():
    x, y = problem(40_000)
    y[-3000:] *= -1
    model = SGDRegressor(half_life=200, shuffle=False).partial_fit(x, y)
    assert_allclose(model.coef_, np.linspace(2, -2, 4), atol=0.1)


@BOTH
def test_several_targets_warm_starts_and_a_limit_on_passes(kind):
    x, y = problem()
    both = kind().fit(x, np.column_stack([y, -y]))
    assert_array_equal(both.coef_[0], kind().fit(x, y).coef_)
    model = kind(warm_start=True).fit(x, y)
    start = np.append(model.intercept_, model.coef_)
    assert_allclose(model.fit(x, y).history_.weights[0], start)
    with pytest.warns(ConvergenceWarning):
        kind(max_iter=2).fit(x, y)


@pytest.mark.parametrize("kind", [GradientDescentRegressor, SGDRegressor, HuberRegressor])
def test_one_column_of_y_is_one_target(kind):
    x, y = problem()
    assert_array_equal(
        kind().fit(x, y[:, None]).predict(x), kind().fit(x, y).predict(x), strict=True
    )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [300, 5000])
@pytest.mark.parametrize("store", [np.asarray, sparse.csc_array])
def test_online_defaults_tell_nearly_equal_columns_apart(rows, store):
    noise, time = problem(rows, 1)[0][:, 0], np.linspace(-1, 1, rows)
    x = np.column_stack([2010 + 10 * time, (2010 + 10 * time) ** 2, np.ones(rows)])
    y = time**2 + noise / 20
    best = least_squares(np.column_stack([time, time**2]), y)
    model = SGDRegressor().fit(store(x), y)
    assert_allclose(model.predict(x), best, atol=0.005)
    assert_allclose(model.partial_fit(x, y).predict(x), best, atol=0.02)


def test_very_heavy_rows_count_in_full():
    x, y = problem(noise=2)
    weights = np.exp(3 * np.random.default_rng(1).standard_normal(len(y)))
    exact = linear_model.LinearRegression().fit(x, y, weights)
    found = SGDRegressor().fit(x, y, sample_weight=weights)
    assert found.score(x, y, weights) == pytest.approx(exact.score(x, y, weights), abs=1e-3)


def test_rows_without_a_weight_count_once_among_rows_with_one():
    single, batches = SGDRegressor(), SGDRegressor()
    for y, weight in [(0, None), (10, 9)] * 500:
        single.learn_one([1], y, weight)
        batches.partial_fit(np.ones((1, 1)), np.array([y]), weight)
    assert_allclose([single.predict_one([1]), batches.predict_one([1])], 9, atol=0.2)


def test_partial_fit_goes_on_from_assigned_coefficients():
    x, y = problem()
    options = {"eta0": 0.01, "alpha": 0.01, "shuffle": False}
    models = SGDRegressor(**options), linear_model.SGDRegressor(**options)
    for model in models:
        model.partial_fit(x, y)
        model.coef_, model.intercept_ = np.ones(4), np.zeros(1)
        model.partial_fit(x[:9], y[:9])
    assert_allclose(models[0].predict(x), models[1].predict(x))


def test_early_stopping_learns_nothing_from_the_rows_it_judges_by():
    x, y = problem()
    model = SGDRegressor(early_stopping=True, validation_fraction=0.2).fit(x, y)
    assert model.t_ - 1 == 240 * model.n_iter_
    assert model.score(x, y) > 0.95


def test_batch_descent_on_wide_and_nearly_collinear_data():
    x, y = problem(30, 400)
    assert_allclose(GradientDescentRegressor().fit(x, y).predict(x), y, atol=1e-7)
    i, e = np.arange(8) - 3.5, np.array([1, -1, -1, 1, -1, 1, 1, -1])
    lasso = GradientDescentRegressor(penalty="l1", alpha=0.01)
    assert_allclose(
        lasso.fit(np.column_stack([i + e / 50, i]), 3 * i).coef_, [0, 2.998095], atol=1e-6
    )
