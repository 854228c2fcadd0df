from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from exact import least_squares
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import optimize, sparse
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fitline import FitlineError, LinearRegression, MeanRegressor

seeds = st.integers(0, 2**32 - 1)


def sample(rows=200, columns=4, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(1, 1, (rows, columns))
    return x, 3 + x @ random.normal(size=columns) + random.normal(size=rows), random.random(rows)


def line(model):
    return np.append(model.intercept_, model.coef_)


def shortest(x, y, weights, intercept=True):
    x_mean, y_mean = (np.average(values, 0, weights) * intercept for values in (x, y))
    roots = np.sqrt(weights)
    slopes = np.linalg.lstsq(roots[:, None] * (x - x_mean), roots * (y - y_mean), rcond=1e-11)[0]
    return np.append(y_mean - x_mean @ slopes, slopes)


@parametrize_with_checks([LinearRegression(), LinearRegression(positive=True), MeanRegressor()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@given(seeds, st.integers(0, 11))
def test_fits_match_rational_arithmetic_in_any_units_offsets_and_order(seed, closeness):
    x, y, weights = sample(20, 3, seed)
    random = np.random.default_rng(seed)
    x[:, 2] = x[:, 0] + 10.0**-closeness * x[:, 2]
    x = (x + 10.0 ** random.integers(0, [3, 12, 3])) * 10.0 ** random.integers(-20, 20, 3)
    order = random.permutation(20)
    model = LinearRegression().fit(x[order], y[order], weights[order])
    wanted, squares = least_squares(x, y, weights)
    tolerance = 1e-13 + 10.0 ** (2 * closeness - 28)
    assert_allclose(line(model), wanted, rtol=tolerance)
    assert model.summary().model.residual_std_error ** 2 == pytest.approx(squares / 16, tolerance)


@pytest.mark.parametrize(
    ("blur", "noise", "offset"),
    [(1, 1, 1.7e9), (1e-3, 1, 0), (1e-9, 1, 0), (1, 1e-5, 0), (1, 1e-11, 0), (1, 1e-5, 1.7e9)],
)
@pytest.mark.parametrize("n_jobs", [1, None])
def test_many_rows_keep_nine_digits(blur, noise, offset, n_jobs):
    x, _, errors = sample(30, 3)
    x[:, 1] = x[:, 0] + blur * x[:, 1]
    y = x @ [1, 2, 3] + noise * errors
    x[:, 2] += offset
    wanted, squares = least_squares(x, y)
    model = LinearRegression(n_jobs=n_jobs).fit(np.tile(x, (5000, 1)), np.tile(y, 5000))
    assert_allclose(line(model), wanted, rtol=1e-9)
    variance = model.summary().model.residual_std_error ** 2
    tolerance = max(1e-9, 1e-26 / noise**2)  # Past that, even 32 digits cancel.
    assert variance == pytest.approx(5000 * squares / (150_000 - 4), rel=tolerance, abs=0)


def test_dollars_beside_a_rate():
    x = np.random.default_rng(0).uniform([1e5, 0.01], [9e5, 0.08], (50, 2))
    assert_allclose(line(LinearRegression().fit(x, 10 + x @ [1e-5, 500])), [10, 1e-5, 500], 1e-12)


def test_values_whose_squares_underflow_are_refused():
    x, y, _ = sample()
    with pytest.raises(FitlineError, match="underflow"):
        LinearRegression().fit(x * [1, 1, 1, 1e-170], y)


FORMS = {
    "float32": lambda x: x.astype(np.float32),
    "integers": lambda x: x.astype(np.int64),
    "int16": lambda x: x.astype(np.int16),
    "objects": lambda x: x.astype(object),
    "Fortran": np.asfortranarray,
    "sparse": sparse.coo_array,
    "pandas": lambda x: pd.DataFrame(x).add_prefix("x"),
    "mixed pandas": lambda x: pd.DataFrame(x).astype({0: "i4", 1: "f4", 2: "i1"}).add_prefix("x"),
    "nullable pandas": lambda x: pd.DataFrame(x).astype("Int64").add_prefix("x"),
    "Polars": lambda x: pl.DataFrame(x, orient="row").cast({"column_1": pl.Int16}),
    "Dask array": lambda x: da.from_array(x, chunks=(len(x) // 3, 7)),
    "Dask frame": lambda x: dd.from_pandas(pd.DataFrame(x).add_prefix("x"), npartitions=3),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("rows", [50, 20_003])
def test_storage_does_not_change_the_fit(form, rows):
    x, y, weights = sample(rows, 11)
    x, weights[: rows // 2] = np.round(10 * x), 0
    model, wanted = LinearRegression().fit(FORMS[form](x), y, weights), shortest(x, y, weights)
    assert_allclose(line(model), wanted, atol=1e-12)
    assert_allclose(
        np.asarray(model.predict(FORMS[form](x))), wanted[0] + x @ wanted[1:], atol=1e-10
    )


@pytest.mark.parametrize(
    "form", ["pandas", "mixed pandas", "nullable pandas", "Polars", "Dask frame"]
)
def test_columns_are_matched_by_name(form):
    x, y, _ = sample()
    frame = FORMS[form](np.round(x))
    model, names = LinearRegression().fit(frame, y), list(frame.columns)
    assert list(model.feature_names_in_) == names
    assert_allclose(np.asarray(model.predict(frame[names[::-1]])), np.asarray(model.predict(frame)))
    with pytest.raises(ValueError, match=names[0]):
        model.predict(frame[names[1:]])


@pytest.mark.parametrize("rows", [1, 50, 20_003])
@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array, FORMS["Polars"]])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_missing_values_are_refused_even_where_the_coefficient_is_zero(rows, form, value):
    x, y, _ = sample(20_003, 11)
    x[:, 3] = 1
    model = LinearRegression().fit(form(x), y)
    x[rows - 1, 3] = value
    with pytest.raises(FitlineError, match=r"X contains (NaN|infinity)"):
        model.predict(form(x[:rows]))
    with pytest.raises(FitlineError, match=r"X contains (NaN|infinity)"):
        model.fit(form(x[:rows]), y[:rows])


def test_a_missing_target_and_a_negative_weight_are_refused():
    x, y, weights = sample()
    with pytest.raises(FitlineError, match="y contains NaN"):
        LinearRegression().fit(x, np.append(y[1:], np.nan))
    with pytest.raises(FitlineError, match="Negative"):
        LinearRegression().fit(x, y, weights - 0.5)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize(
    "shape", [(1, 3), (8, 30), (40, 8), (30_000, 8), (3000, 90), (1, 150), (40, 150), (149, 150)]
)
@pytest.mark.parametrize("repeated_rows", [False, True])
def test_of_many_best_fits_the_shortest_is_given(shape, intercept, repeated_rows):
    x, y, weights = sample(*shape)
    x[:, 0], x[:, -1] = 7, 3 * x[:, 1] - 1
    if repeated_rows:
        x[-1] = x[0]
    model = LinearRegression(fit_intercept=intercept).fit(x, y, weights)
    wanted = shortest(x - x[0] * intercept, y, weights, intercept)
    assert_allclose(model.coef_, wanted[1:], atol=1e-8)
    assert_allclose(model.predict(x), wanted[0] + (x - x[0] * intercept) @ wanted[1:], atol=1e-8)
    assert model.rank_ == np.linalg.matrix_rank(x - x[0] * intercept, rtol=1e-11)


def test_a_wide_fit_interpolates_whatever_the_units():
    x, y, _ = sample(30, 120)
    x[:, :2] *= [1e12, 1e-12]
    model = LinearRegression().fit(x, y)
    assert model.rank_ == 29
    assert_allclose(model.predict(x), y, atol=1e-9)


@pytest.mark.parametrize("shape", [(3000, 720), (300, 900)])
@pytest.mark.parametrize("kind", ["even", "uneven", "timestamp"])
def test_large_sparse_input_gets_the_dense_answer(shape, kind):
    random = np.random.default_rng(0)
    x = random.random(shape) * (random.random(shape) < 0.02)
    x[:, 5] = x[:, 4]
    x[:, 0] = {
        "even": x[:, 0],
        "uneven": x[:, 0] * 1e6,
        "timestamp": 1.7e9 + np.round(x[:, 0] * 8) / 8,
    }[kind]
    y, weights = random.normal(size=(shape[0], 2)), random.uniform(0.5, 2, shape[0])
    model, dense = (LinearRegression().fit(form, y, weights) for form in (sparse.csr_array(x), x))
    assert_allclose(model.coef_, dense.coef_, atol=1e-6)
    assert_allclose(model.intercept_, dense.intercept_, rtol=1e-6, atol=1e-6)


@given(seeds, st.integers(1, 6), st.sampled_from([3, 110]))
def test_partial_fits_equal_one_fit(seed, batches, columns):
    x, y, weights = sample(130, columns, seed)
    model, buffer = LinearRegression(), np.empty_like(x)
    for rows in np.array_split(np.arange(130), batches):
        buffer[: len(rows)] = x[rows]
        model.partial_fit(buffer[: len(rows)], y[rows], weights[rows])
    assert_allclose(line(model), shortest(x, y, weights), atol=1e-10)


def test_partial_fit_continues_a_fit_even_with_distant_rows():
    x, y, _ = sample(100, 2)
    far = x[:5] + 1e8
    model = LinearRegression().fit(np.tile(x, (200, 1)), np.tile(y, 200)).partial_fit(far, y[:5])
    wanted = least_squares(np.vstack([x, far]), np.append(y, y[:5]), [200] * 100 + [1] * 5)[0]
    assert_allclose(line(model), wanted, rtol=1e-10)


@pytest.mark.parametrize("rows", [30, 20_000])
@pytest.mark.parametrize("targets", [1, 40])
def test_several_targets_are_fitted_each_alone(rows, targets):
    x, _, weights = sample(rows)
    y = np.random.default_rng(1).normal(size=(rows, targets))
    model = LinearRegression().fit(x, y, weights)
    theirs = linear_model.LinearRegression().fit(x, y, weights)
    for name in "coef_", "intercept_", "singular_", "rank_":
        assert_allclose(
            getattr(model, name), getattr(theirs, name), atol=1e-12, strict=name == "coef_"
        )
    assert_allclose(model.predict(x), theirs.predict(x), atol=1e-12, strict=True)
    assert model.score(x, y, weights) == pytest.approx(theirs.score(x, y, weights))


@pytest.mark.parametrize("shape", [(200, 6), (20, 130)])
def test_a_given_tol_drops_the_directions_that_scikit_learn_drops(shape):
    x, y, _ = sample(*shape)
    x[:, 3:] *= 1e-4
    ours, theirs = (
        make(tol=1e-2).fit(x, y) for make in (LinearRegression, linear_model.LinearRegression)
    )
    assert ours.rank_ == theirs.rank_ == 3
    assert_allclose(line(ours), line(theirs), atol=1e-10)


def test_numbered_columns_are_matched_by_their_numbers():
    x, y, _ = sample(30, 3)
    model, frame = LinearRegression().fit(pd.DataFrame(x), y), pd.DataFrame(x)[[2, 0, 1]]
    assert_allclose(model.predict(frame), model.predict(x))
    assert_allclose(model.fit(x, y).predict(frame), model.predict(frame.to_numpy()))


def test_positive_coefficients_stay_so_with_a_dummy_for_both_levels():
    model = LinearRegression(positive=True).fit(np.eye(2)[[0, 1, 1, 0, 1]], [1, 4, 6, 3, 5])
    assert_allclose([model.intercept_, *model.coef_], [2, 0, 3])


def test_positive_coefficients_are_those_of_nnls():
    x, y, _ = sample(columns=12)
    wanted = optimize.nnls(x - x.mean(axis=0), y - y.mean())[0]
    assert_allclose(LinearRegression(positive=True).fit(x, y).coef_, wanted, atol=1e-10)


def test_dask_input_is_read_again_for_care_and_for_hc3():
    x, y, _ = sample()
    x[:, 1] = x[:, 0] + 1e-8 * x[:, 1]
    lazy = da.from_array(x, chunks=(70, 4)), da.from_array(y, chunks=50)
    model = LinearRegression().fit(*lazy)
    assert_allclose(line(model), least_squares(x, y)[0], rtol=1e-11)
    assert_allclose(model.summary(*lazy).terms.hc3_p, model.summary(x, y).terms.hc3_p)


def test_score_is_undefined_on_a_constant_and_ignores_the_shape_of_y():
    x, y, _ = sample()
    model = LinearRegression().fit(x, y)
    assert np.isnan(model.score(x, np.full(200, 0.1)))
    assert model.score(x, y[:, None]) == model.score(x, y)


def test_a_search_over_a_pipeline_runs_in_other_processes():
    x, y, _ = sample()
    pipeline = make_pipeline(StandardScaler(), LinearRegression())
    grid = {"linearregression__fit_intercept": [False, True]}
    search = GridSearchCV(pipeline, grid, n_jobs=2, cv=2).fit(x, y)
    assert_allclose(search.predict(x), LinearRegression().fit(x, y).predict(x))


def test_threads_fit_side_by_side():
    problems = [sample(60_000, 8, seed) for seed in range(4)]
    with ThreadPoolExecutor(4) as pool:
        models = list(pool.map(lambda problem: LinearRegression().fit(*problem), problems))
    for model, problem in zip(models, problems, strict=True):
        assert_allclose(line(model), shortest(*problem))


def test_the_baseline_is_the_weighted_mean_of_all_batches():
    x, y, weights = sample()
    model = MeanRegressor().fit(x[:70], y[:70], weights[:70])
    model.partial_fit(x[70:], y[70:], weights[70:])
    assert_allclose(model.predict(x[:3]), [np.average(y, weights=weights)] * 3)
