import pickle
import tracemalloc

import numpy as np
import pytest
from exact import centred_products, rational
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fitline import FitlineError
from fitline.linear.fits import LinearFit
from fitline.linear.summary.columns import Columns
from fitline.linear.summary.maps import LinearMap
from fitline.linear.summary.moments import merged, needs_double_double, summarize, summarize_groups

seeds = st.integers(0, 2**32 - 1)


def assert_describes(summary, x, y, weights=None):
    weights = np.ones(len(x)) if weights is None else weights
    x, y = np.asarray(x, float), y.reshape(len(y), -1)
    x_mean, y_mean = (np.average(values, 0, weights) for values in (x, y))
    x, y = x - x_mean, y - y_mean
    assert summary.count == np.count_nonzero(weights)
    for ours, direct in [
        (summary.weight, weights.sum()),
        (summary.stored.log_weight, np.log(weights[weights > 0]).sum()),
        (summary.x_mean, x_mean),
        (summary.y_mean, y_mean),
        (summary.x_squares, weights @ x**2),
        (summary.xx, x.T * weights @ x),
        (summary.xy, x.T * weights @ y),
        (summary.yy, weights @ y**2),
    ]:
        assert_allclose(ours, direct, rtol=0, atol=1e-11 * (1 + np.abs(direct).max()))


def with_repeated_entries(x):
    half = sparse.csr_array(x / 2)
    return sparse.csr_array(
        (np.repeat(half.data, 2), np.repeat(half.indices, 2), 2 * half.indptr), x.shape
    )


FORMS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "strided": lambda x: np.repeat(np.repeat(x, 2, 0), 3, 1)[::2, ::3],
    "rows of a wider array": lambda x: np.hstack([x, x * np.nan])[:, : x.shape[1]],
    "reversed": lambda x: x[::-1, ::-1].copy()[::-1, ::-1],
    "columns": lambda x: Columns((x[:, :1].astype("i4"), x[:, 1:].astype("f4"))),
    "CSR": sparse.csr_array,
    "CSC": sparse.csc_matrix,
    "repeated entries": with_repeated_entries,
    **{code: lambda x, code=code: x.astype(code) for code in ("f4", "i8", "u1", "i2", ">f8")},
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("exact", [False, True])
@pytest.mark.parametrize("shape", [(1, 1, 1), (9, 2, 3), (777, 13, 1), (1100, 105, 9)])
def test_any_storage_gives_the_same_summary(form, exact, shape):
    rows, columns, targets = shape
    random = np.random.default_rng(rows)
    x = random.integers(1, 200, (rows, columns)) * (random.random((rows, columns)) < 0.04) * 1.0
    y, weights = random.normal(9, 1, (rows, targets)), random.choice([0, 0.3, 2], rows)
    weights[0] = 1
    assert_describes(summarize(FORMS[form](x), y, exact=exact), x, y)
    assert_describes(summarize(FORMS[form](x), y, weights, exact=exact, wide=True), x, y, weights)


@given(seeds, st.integers(1, 700), st.integers(1, 9), st.booleans(), st.booleans())
def test_merged_chunks_equal_the_whole(seed, rows, chunks, exact, wide):
    random = np.random.default_rng(seed)
    x, y = random.normal(5, 2, (rows, 4)), random.normal(size=rows)
    weights = random.choice([0, 0.1, 7], rows)
    weights[-1] = 1
    pieces = np.split(np.arange(rows), np.sort(random.integers(rows + 1, size=chunks)))
    parts = [summarize(x[i], y[i], weights[i], exact=exact, wide=wide) for i in pieces]
    whole = pickle.loads(pickle.dumps(merged(parts)))
    assert_describes(whole, x, y, weights)
    assert (whole.exact, whole.rows is not None) == (exact, wide)


@pytest.mark.parametrize("form", ["C", "Fortran", "CSR"])
def test_groups_are_summarised_apart_and_minus_one_is_skipped(form):
    random = np.random.default_rng(0)
    x = random.normal(size=(60_000, 11)) * (random.random((60_000, 11)) < 0.08)
    y, weights, groups = x[:, 0] + 1, random.random(60_000), random.integers(-1, 3, 60_000)
    x[groups == -1] *= np.where(x[groups == -1] != 0, np.nan, 1)
    *filled, empty = summarize_groups(FORMS[form](x), y, groups, 4, weights)
    assert empty.count == 0
    for group, summary in enumerate(filled):
        assert_describes(summary, x[groups == group], y[groups == group], weights[groups == group])


@given(seeds)
def test_exact_products_keep_their_digits_after_merging_and_mapping(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(30, 3)) * [1e-8, 1, 1e8] + [1, 1e3, 0]
    y, weights = random.normal(size=30), random.random(30)
    parts = summarize_groups(x, y, random.integers(3, size=30), 3, weights, exact=True)
    moments = merged(parts).mapped(LinearMap.select(3, [2, 0, 1])).stored
    products = centred_products(np.column_stack([x[:, [2, 0, 1]], y]), weights)[1]
    lengths = np.sqrt(products.diagonal().astype(float))
    errors = (rational(moments.products).sum(axis=1) - products[:, :3]).astype(float)
    assert np.abs(errors / np.outer(lengths, lengths[:3])).max() < 1e-22


@pytest.mark.parametrize("form", ["C", "CSR"])
@pytest.mark.parametrize("value", [0.1, 1.7e9 + 0.1, -1e100])
def test_a_constant_has_no_spread_at_all(form, value):
    random = np.random.default_rng(0)
    x, weights = np.zeros((3000, 20)), random.random(3000)
    x[:, 0] = value
    x[:1600, 0], weights[:1600] = 5, 0
    summary = merged(summarize_groups(FORMS[form](x), x[:, 0], np.arange(3000) % 7, 7, weights))
    assert (summary.x_sd[0], summary.yy[0], summary.x_mean[0]) == (0, 0, value)


def test_first_rows_far_from_the_mean_cost_no_digits():
    x, weights = np.random.default_rng(0).normal(size=(5000, 1)), np.ones(5000)
    x[:600], weights[:600] = 1e9, 1e-30
    assert_describes(summarize(x, x[:, 0], weights), x, x, weights)


@pytest.mark.parametrize("exact", [False, True])
def test_a_mapped_summary_is_the_summary_of_the_mapped_rows(exact):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(50, 4)), random.normal(size=(50, 2))
    change = LinearMap(4, 3, [0, 1, 1, 3], [0, 0, 2, 2], [2, -1, 0.5, 3], np.array([1.0, 2, 3]))
    mapped = summarize(x, y, exact=exact).mapped(change)
    assert_describes(mapped, change.apply(x), y)
    line = LinearFit(1, np.array([1.0, 2, 3]))
    assert_allclose(change.pull_back(line).predict(x), line.predict(change.apply(x)))


def test_a_map_cannot_point_outside_its_columns():
    with pytest.raises(ValueError, match="sources"):
        LinearMap(2, 1, [2], [0], [1])


@pytest.mark.parametrize("options", [{}, {"exact": True}, {"wide": True}])
def test_squared_errors_match_the_residuals(options):
    random = np.random.default_rng(0)
    x, y, weights = random.normal(size=(40, 3)), random.normal(size=40), random.random(40)
    intercepts, coefficients = random.normal(size=5), random.normal(size=(5, 3))
    direct = weights @ (y[:, None] - intercepts - x @ coefficients.T) ** 2
    summary = summarize(x, y, weights, **options)
    assert_allclose(summary.squared_errors(intercepts, coefficients), direct, rtol=1e-12)


def test_exact_squared_errors_survive_a_nearly_exact_fit():
    x = np.arange(8.0)[:, None]
    y = 3 * x[:, 0] + 2.0**-30 * np.array([1, -1, -1, 1, -1, 1, 1, -1])
    errors = summarize(x, y, exact=True).squared_errors(np.zeros(1), np.array([[3.0]]))
    assert_allclose(errors, 8 * 2.0**-60, rtol=1e-9)


@pytest.mark.parametrize("columns", [4, 80])
@pytest.mark.parametrize(
    ("blur", "noise", "careful"),
    [(1, 1, False), (0, 1, False), (1, 0, False), (1e-4, 1, True), (1e-10, 1, True),
     (1, 1e-6, True), (1, 1e-10, True)],
)  # fmt: skip
def test_care_is_for_near_dependence_but_not_exact_dependence(columns, blur, noise, careful):
    random = np.random.default_rng(0)
    numbers, levels = random.normal(3, 1, (20_000, columns)), random.integers(7, size=20_000)
    last = numbers[:, 0] / 3 - numbers[:, 1] + blur * random.normal(size=20_000)
    x = np.column_stack([numbers, np.eye(7)[levels], last])
    y = numbers.sum(axis=1) + levels + noise * random.normal(size=20_000)
    summary = merged(summarize_groups(x, y, np.arange(20_000) % 5, 5))
    assert needs_double_double(summary) == careful


@pytest.mark.parametrize("form", ["C", "Fortran", "CSR"])
@pytest.mark.parametrize(
    ("value", "word"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e200, "large")]
)
def test_values_that_cannot_be_summed_are_named(form, value, word):
    x = np.eye(600, 30)
    x[599, 7] = value
    with pytest.raises(FitlineError, match=word):
        summarize(FORMS[form](x), np.ones(600))


@pytest.mark.parametrize("form", ["C", "Fortran", "f4", "i8", "columns"])
def test_the_rows_are_never_copied(form):
    x, y = FORMS[form](np.ones((200_000, 10))), np.ones(200_000)
    summarize(x, y)  # Compiling the kernels that merge threads' sums takes memory too.
    tracemalloc.start()
    summary = summarize(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 500_000
    assert_array_equal(summary.x_mean, 1)
