"""A coded matrix and its summary, against the array that they stand for."""

import numpy as np
import pytest

from fitline.linear.categories.matrix import CodedCategory, CodedLayout, CodedMatrix, stacked
from fitline.linear.categories.summary import summarize_coded_groups
from fitline.linear.summary.moments import merged, summarize

FILL = np.array([0.2, 0.3, 0.5])


def both_ways(rows, lowest_code):
    random = np.random.default_rng(0)
    numbers = random.normal(1e3, 1, (rows, 2))
    a, b = random.integers(lowest_code, 3, rows), random.integers(0, 4, rows)
    layout = CodedLayout(10, (CodedCategory(1, 3, FILL), CodedCategory(5, 5)))
    x = CodedMatrix(np.asfortranarray(numbers), np.array([a, b], np.int32).T, layout)
    parts = numbers[:, 0], np.vstack([np.eye(3), FILL])[a], numbers[:, 1], np.eye(5)[b]
    return x, np.column_stack(parts)


@pytest.mark.parametrize(
    "key",
    [
        np.s_[3:9],
        np.s_[[4, 1, 1]],
        np.s_[np.arange(30) % 3 == 0],
        np.s_[:0],
        np.s_[5],
        np.s_[5, 2],
        np.s_[:, 2],
        np.s_[:, -2],
        np.s_[:, 3:7],
        np.s_[2:20, [9, 0, 2, 4]],
        np.s_[:, np.arange(10) > 6],
    ],
)
def test_it_is_indexed_like_the_array(key):
    x, array = both_ways(30, -1)
    np.testing.assert_array_equal(np.asarray(x[key]), array[key], strict=True)


def test_it_multiplies_and_stacks_like_the_array():
    x, array = both_ways(30, -1)
    factors = np.random.default_rng(1).normal(size=(30, 10))
    for right in factors[0], factors[:4].T:
        np.testing.assert_allclose(x @ right, array @ right)
        np.testing.assert_allclose(x[:1] @ right, array[:1] @ right)
    for left in factors[:, 0], factors.T:
        np.testing.assert_allclose(left @ x, left @ array)
    np.testing.assert_array_equal(stacked([x[:7], x[7:]]), array)


def test_merged_groups_equal_the_summary_of_the_array():
    x, array = both_ways(200, 0)
    random = np.random.default_rng(1)
    y, weights, groups = random.normal(size=200), random.random(200), random.integers(-1, 3, 200)
    weights[:9] = 0
    found = merged(summarize_coded_groups(x, y, groups, 4, weights))
    expected = summarize(array, y, weights * (groups >= 0))
    for name in "count", "weight", "x_mean", "y_mean", "x_squares", "yy", "xx", "xy":
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-11)
    lines = random.normal(size=3), random.normal(size=(3, 10))
    np.testing.assert_allclose(found.squared_errors(*lines), expected.squared_errors(*lines))
    np.testing.assert_allclose(summarize(x, y).xx, summarize(array, y).xx, atol=1e-11)
