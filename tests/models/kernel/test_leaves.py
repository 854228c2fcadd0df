"""Kernel ridge regression on leaves, against the textbook's equations."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.distance import cdist

from fitline.budgets import kernel as budget
from fitline.models.kernel.distance import Distance
from fitline.models.kernel.leaves import fit_leaves

KNOTS = np.array([[-99.0, -99.0], [99.0, 99.0]])
DISTANCE = Distance(KNOTS, np.array([[1.0, 0.5]]), np.eye(2), np.array([0.7]), 0.3)


def drawn(rows, seed):
    random = np.random.default_rng(seed)
    values, codes = random.normal(size=(rows, 2)).round(1), random.integers(3, size=(rows, 1))
    y = np.sin(values[:, 0]) + 0.3 * codes[:, 0] + random.normal(0, 0.1, rows)
    return values, codes, y, random.uniform(0.5, 2, rows)


def textbook(values, codes, y, weights, new_values, new_codes):
    def similarities(these, their_codes):
        squares = cdist(these * [1, 0.5], values * [1, 0.5], "sqeuclidean")
        squares += 0.49 * (their_codes != codes.T)
        return 0.3 / (1 + np.sqrt(squares)) + 0.7 / (1 + squares)

    coefficients = np.linalg.solve(similarities(values, codes) + np.diag(0.1 / weights), y)
    return similarities(new_values, new_codes) @ coefficients


def fitted(values, codes, y, weights):
    return fit_leaves(DISTANCE, DISTANCE.points(values, codes), y, weights, 0.1)


def test_one_leaf_is_exact_with_weights_and_equal_rows():
    training, new = drawn(400, 0), drawn(50, 1)[:2]
    leaves = fitted(*training)
    assert len(leaves.leaves) == 1
    assert len(leaves.points) < 400
    predictions = leaves.predict(DISTANCE, DISTANCE.points(*new))
    assert_allclose(predictions, textbook(*training, *new), atol=1e-4)


@pytest.fixture
def small_leaves(monkeypatch):
    monkeypatch.setattr(budget, "CELL_ROWS", 90)
    monkeypatch.setattr(budget, "LEAF_ROWS", 150)


def test_leaves_are_of_one_size_and_near_the_exact_fit(small_leaves):
    training, new = drawn(1000, 0), drawn(200, 1)[:2]
    leaves = fitted(*training)
    assert {len(leaf.rows) for leaf in leaves.leaves} == {150}
    assert len(leaves.leaves) <= 12
    assert len(np.unique([leaf.rows for leaf in leaves.leaves])) == len(leaves.points)
    gaps = leaves.predict(DISTANCE, DISTANCE.points(*new)) - textbook(*training, *new)
    assert gaps.std() < 0.03


def test_predictions_do_not_jump_between_leaves(small_leaves):
    line = np.linspace([-3, -2], [3, 2], 6000)
    points = DISTANCE.points(line, np.zeros((6000, 1)))
    assert np.abs(np.diff(fitted(*drawn(1000, 0)).predict(DISTANCE, points))).max() < 0.004
