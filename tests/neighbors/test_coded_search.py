"""A search on codes gives what a direct search on dummies gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fitline.execution.source import Source
from fitline.neighbors.index import Mismatches
from fitline.neighbors.model import Neighbors, Question
from fitline.neighbors.shards import predict_from_shards

LEVELS = 40


@pytest.mark.parametrize("numbers", [0, 1, 3, 8])
@pytest.mark.parametrize("steps", [[1.5], [0.25, 0.5, 2.0]])
@pytest.mark.parametrize("skews", [[1, 1, 1], [3, 3, 3], [30, 1, 3]])
def test_codes_find_the_neighbours_of_dummies(numbers, steps, skews):
    """A greater skew makes the first levels more common."""
    random, steps = np.random.default_rng(numbers), np.array(steps)
    x = np.round(random.normal(size=(700, numbers)), 1)  # Coarse, so that many rows tie.
    codes = (random.random((700, len(steps))) ** skews[: len(steps)] * (LEVELS - 1)).astype(int)
    codes[-5:, 0], codes[-3:, -1] = -1, LEVELS - 1  # Levels that training lacks.
    y, weights = random.normal(size=600), random.integers(0, 3, 600).astype(float)
    dummies = [
        np.eye(LEVELS)[own] * step / 2**0.5 for own, step in zip(codes.T, steps, strict=True)
    ]
    coded, plain = np.hstack([x, codes * steps]), np.hstack([x, *dummies])
    question, distance = Question.of([1, 5, 60], 0, 1), Mismatches(steps)
    expected = Neighbors(plain[:600], y, weights, algorithm="scan").predict(plain[600:], question)
    for algorithm in "auto", "scan", "tiles":
        model = Neighbors(coded[:600], y, weights, distance=distance, algorithm=algorithm)
        assert_allclose(model.predict(coded[600:], question).means, expected.means, atol=1e-9)
        assert_allclose(
            model.predict(coded[-1:], question).means, expected.means[:, -1:], atol=1e-9
        )
    runs = np.s_[:250], np.s_[250:600]
    shards = [Neighbors(coded[r], y[r], weights[r], distance=distance, shard=True) for r in runs]
    found = predict_from_shards(Source(shards), coded[600:], question)
    assert_allclose(found.means, expected.means, atol=1e-9)
