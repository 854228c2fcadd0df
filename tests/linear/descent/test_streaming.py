"""Least squares on a stream of numbers and flags."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitline.linear.descent.streaming import ExactStream


@pytest.mark.parametrize("levels", [(), (37,), (21, 13)])
@pytest.mark.parametrize("columns", [3, 6, 14])
def test_the_model_is_least_squares_whichever_columns_are_redundant(columns, levels):
    random, rows = np.random.default_rng(columns), 20_000
    numbers = random.standard_normal((columns, rows))
    numbers[1], numbers[2] = 2 * numbers[0], 7
    flags = random.integers(levels, size=(rows, len(levels))) + np.cumsum([0, *levels])[:-1]
    design = np.column_stack([numbers.T, np.eye(sum(levels))[flags].sum(axis=1)])
    y = 5 + design @ random.standard_normal(design.shape[1]) + random.normal(0, 0.1, rows)
    stream = ExactStream.start(columns)
    stream.learn(numbers, flags.astype(np.int32), y, None)
    best = design @ np.linalg.lstsq(design, y)[0]
    assert_allclose(stream.model()[0].predict(design), best, atol=1e-4)
