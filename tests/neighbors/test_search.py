"""Every way of searching gives what a direct search gives."""

import numpy as np
import pytest
from direct_search import direct_mean, direct_predictions, distances_between
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import KDTree

from fitline.execution.source import Source
from fitline.neighbors.line import sorting_order
from fitline.neighbors.model import Neighbors, Question
from fitline.neighbors.shards import predict_from_shards

PATHS = ["scan", "line", "tree", "tiles", "sparse"]
seeds = st.integers(0, 2**32 - 1)
powers = st.sampled_from([2, 2, 1, np.inf, 3])


def fitted(path, x, y, weights=None, power=2, **options):
    algorithm = "auto" if path in ("line", "sparse") else path
    return Neighbors(stored(path, x), y, weights, distance=power, algorithm=algorithm, **options)


def stored(path, x):
    if path != "sparse":
        return x
    return sparse.hstack([sparse.csr_array(x), sparse.csr_array((len(x), 500))], format="csr")


def predicted(path, model, queries, ks, falloff=0):
    return model.predict(stored(path, queries), Question.of(ks, falloff)).means[0]


def whole_numbers(path, seed, most_rows=400):
    """Training rows and queries, from full of ties to almost without."""
    random = np.random.default_rng(seed)
    rows, columns = random.integers(2, most_rows), 1 if path == "line" else random.integers(1, 12)
    both = random.integers(random.choice([2, 5, 1000]), size=(rows + 15, columns)).astype(float)
    return random, both[:rows], random.normal(size=(rows, 2)), both[rows:]


def some_weights(random, rows):
    kinds = [None, random.integers(4, size=rows) * 1.0, 2.0 ** random.integers(-6, 3, size=rows)]
    weights = kinds[random.integers(3)]
    if weights is not None:
        weights[:2] = 1
    return weights


@pytest.mark.parametrize("path", PATHS)
@given(seeds, powers, st.sampled_from([0, 1, 2]))
def test_every_k_equals_a_direct_search(path, seed, power, falloff):
    random, x, y, queries = whole_numbers(path, seed)
    weights = some_weights(random, len(x))
    total = int(len(x) if weights is None else weights.sum())
    ks = np.unique(random.integers(1, min(total, random.choice([8, 1000])) + 1, size=3))
    means = predicted(path, fitted(path, x, y, weights, power), queries, ks, falloff)
    for place, k in enumerate(ks):
        expected = direct_predictions(x, y, queries, k, weights, power, falloff)
        assert_allclose(means[:, place], expected, atol=1e-11)


@pytest.mark.parametrize("path", PATHS)
@given(seeds, powers, st.sampled_from([0.1, 1 / 3, 1e-9, 2.54e7, 1e-200, 1e200]), st.booleans())
def test_ties_ignore_row_order_units_and_offsets(path, seed, power, unit, offset):
    random, x, y, queries = whole_numbers(path, seed)
    k, order = random.integers(1, min(len(x), 20) + 1), random.permutation(len(x))
    shift = 1000.7 * offset
    model = fitted(path, (x[order] + shift) * unit, y[order], power=power)
    means = predicted(path, model, (queries + shift) * unit, [k])[:, 0]
    assert_allclose(means, direct_predictions(x, y, queries, k, power=power), atol=1e-11)


@pytest.mark.parametrize("path", PATHS)
@given(seeds, powers)
def test_nearest_rows_come_in_order_of_distance_then_of_row(path, seed, power):
    random, x, y, queries = whole_numbers(path, seed)
    k, model = random.integers(1, len(x)), fitted(path, x / 10, y, power=power)
    others = distances_between(x, x, power) + np.diag(np.full(len(x), np.inf))
    cases = (stored(path, queries / 10), distances_between(queries, x, power)), (None, others)
    for asked, matrix in cases:
        distances, rows = model.nearest(asked, k)
        assert_array_equal(rows, np.argsort(matrix, axis=1, kind="stable")[:, :k])
        assert_allclose(10 * distances, np.sort(matrix, axis=1)[:, :k], rtol=1e-11)


@pytest.mark.parametrize("path", PATHS)
@given(seeds, st.sampled_from([0, 1]))
def test_leaving_out_drops_the_row_but_not_its_twins(path, seed, falloff):
    random, x, y, _ = whole_numbers(path, seed, most_rows=4000)
    weights = some_weights(random, len(x))
    counts = np.ones(len(x)) if weights is None else weights
    rows, model = np.flatnonzero(counts)[:15], fitted(path, x, y, weights)
    k = random.integers(1, min(30, int(model.weight_of_others)) + 1)
    means = model.leave_out(rows, Question.of([k], falloff)).means[0, :, 0]
    for row, mean, distances in zip(rows, means, distances_between(x[rows], x), strict=True):
        others = counts * (np.arange(len(x)) != row)
        assert_allclose(mean, direct_mean(distances, y, k, others, falloff), atol=1e-10)


@pytest.mark.parametrize("path", PATHS)
@given(seeds, powers, st.sampled_from([0, 1]))
def test_shards_merge_with_ties_intact(path, seed, power, falloff):
    random, x, y, queries = whole_numbers(path, seed)
    weights = some_weights(random, len(x))
    counts = np.ones(len(x)) if weights is None else weights
    k = random.integers(1, min(40, int(counts.sum())) + 1)
    shards = [
        fitted(path, x[rows] / 10 + 50, y[rows], counts[rows], power, shard=True)
        if counts[rows].any()
        else None
        for rows in np.split(np.arange(len(x)), np.sort(random.integers(len(x), size=3)))
    ]
    asked = stored(path, queries / 10 + 50)
    means = predict_from_shards(Source(shards), asked, Question.of([k], falloff)).means[0, :, 0]
    expected = direct_predictions(x, y, queries, k, weights, power, falloff)
    assert_allclose(means, expected, atol=1e-10)


def far_clusters(random, rows, columns):
    centres = 1e7 * random.normal(size=(7, columns))
    return centres[random.integers(7, size=rows)] + random.normal(size=(rows, columns))


def one_outlier(random, rows, columns):
    x = random.normal(size=(rows, columns))
    x[[7, -1]] *= 1e40
    return x


def near_twins(random, rows, columns):
    """Distances that float32 cannot tell apart."""
    x = random.normal(size=(100, columns))[random.integers(100, size=rows)]
    return x + 1e-9 * random.normal(size=x.shape)


SHAPES = {
    "normal": lambda random, *shape: random.normal(size=shape),
    "float32": lambda random, *shape: random.normal(size=shape).astype(np.float32),
    "heavy tails": lambda random, *shape: random.standard_cauchy(shape),
    "sorted": lambda random, *shape: random.normal(size=shape).cumsum(axis=0),
    "mixed units": lambda random, n, p: (
        random.normal(size=(n, p)) * 10.0 ** random.integers(-9, 9, p)
    ),
    "ten points": lambda random, n, p: random.integers(99, size=(10, p))[
        random.integers(10, size=n)
    ],
    "bits": lambda random, *shape: random.integers(2, size=shape),
    "far clusters": far_clusters,
    "near twins": near_twins,
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize(("columns", "power"), [(1, 2), (3, 2), (4, 1.5), (9, 2), (40, 2), (20, 1)])
def test_large_sets_of_awkward_shapes(shape, columns, power):
    random = np.random.default_rng(columns)
    both = SHAPES[shape](random, 24_000, columns)
    x, queries, y = both[:-14], both[-14:].copy(), random.normal(size=len(both) - 14)
    queries[:5] = x[:5]
    means = Neighbors(x, y, distance=power).predict(queries, Question.of([1, 12])).means[0, ..., 0]
    for query, found in zip(queries.astype(float), means, strict=True):
        distances = distances_between(query[None], x, power)[0]
        assert_allclose(found, [direct_mean(distances, y, k) for k in (1, 12)], atol=1e-11)


@pytest.mark.parametrize("path", ["tree", "tiles"])
def test_an_enormous_value_disturbs_no_other_row(path):
    random = np.random.default_rng(0)
    both, y = one_outlier(random, 3030, 8), random.normal(size=3000)
    x, queries = both[:3000], both[3000:]
    means = predicted(path, fitted(path, x, y), queries, [4])[:, 0, 0]
    assert_allclose(means[:-1], direct_predictions(x, y, queries[:-1], 4))
    assert np.isfinite(means[-1])


@pytest.mark.parametrize("path", ["scan", "tree", "tiles", "sparse"])
def test_every_other_row_may_tie(path):
    y = np.arange(700.0)
    means = predicted(path, fitted(path, np.eye(700), y), np.eye(700)[:20], [3])[:, 0, 0]
    assert_allclose(means, (y[:20] + 2 * (y.sum() - y[:20]) / 699) / 3)


@pytest.mark.parametrize("path", ["scan", "tree", "tiles", "sparse"])
@pytest.mark.parametrize("dates", [1, 3])
def test_a_huge_coordinate_that_rows_share_makes_no_false_ties(path, dates):
    random = np.random.default_rng(1)
    both = np.column_stack(
        [1.7e18 + 8.64e13 * random.integers(dates, size=3020), random.random(3020)]
    )
    x, queries, y = both[:3000], both[3000:], random.normal(size=3000)
    means = predicted(path, fitted(path, x, y), queries, [5])[:, 0, 0]
    assert_allclose(means, direct_predictions(x, y, queries, 5))


@pytest.mark.parametrize("path", PATHS)
def test_a_real_difference_far_below_float32_is_no_tie(path):
    x = np.array([[1.0], [-1 - 1e-13], *([5.0 + i] for i in range(100))])
    model = fitted(path, x, np.arange(102.0))
    assert_array_equal(predicted(path, model, np.zeros((20, 1)), [1]), 0)


def test_repeated_rows_become_one_point():
    random = np.random.default_rng(0)
    x = random.integers(10, size=(50_000, 1)) * np.ones(3)
    for rows in x, stored("sparse", x):
        model = Neighbors(rows, np.ones(len(x)))
        assert model.index.size == 10
        distances, found = model.nearest(rows[:3000], 4)
        assert not distances.any()
        assert_array_equal(found[0], np.flatnonzero(x[:, 0] == x[0, 0])[:4])


def test_the_answer_is_the_same_before_and_after_the_index_is_built():
    random = np.random.default_rng(0)
    x, y, queries = (
        random.normal(size=(900, 20)),
        random.normal(size=900),
        random.normal(size=(30, 20)),
    )
    model = Neighbors(x, y)
    one_by_one = [model.predict(query[None], Question.of([5])).means.item() for query in queries]
    assert_allclose(one_by_one, direct_predictions(x, y, queries, 5))


@given(seeds, st.sampled_from([0, 1e15]), st.sampled_from([1, 1e-12]))
def test_sorting_order(seed, offset, spread):
    values = offset + spread * np.random.default_rng(seed).normal(size=5000)
    values[0] = -1e6
    order = sorting_order(values)
    assert_array_equal(np.sort(order), np.arange(5000))
    assert_array_equal(values[order], np.sort(values))


@pytest.mark.parametrize("columns", [1, 3, 7])
def test_many_queries_on_several_threads(columns):
    random = np.random.default_rng(0)
    x, y = random.normal(size=(45_000, columns)), random.normal(size=45_000)
    queries = random.normal(size=(25_000, columns))
    means = Neighbors(x, y).predict(queries, Question.of([3])).means.ravel()
    assert_allclose(means, y[KDTree(x).query(queries, 3)[1]].mean(axis=1), atol=1e-12)
