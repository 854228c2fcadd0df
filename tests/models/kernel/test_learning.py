"""The slopes that the distance is learned by."""

import numpy as np
import pytest

from fitline.models.kernel.learning import DistanceLearner, Parameters


@pytest.mark.parametrize("part", Parameters._fields)
def test_slopes_match_differences_of_the_held_out_error(part):
    random = np.random.default_rng(0)
    values, codes = random.normal(size=(700, 3)), random.integers(4, size=(700, 2))
    y = np.sin(2 * values[:, 0]) * values[:, 1] + codes[:, 0] + random.normal(0, 0.3, 700)
    learner = DistanceLearner(values, codes.astype(np.float32), y, random.uniform(0.5, 1.5, 700))
    at = Parameters(*(random.normal(0, 0.2, start.shape) for start in learner.start()))
    rows = np.arange(120)
    splits = [(rows % 5 != fold, rows % 5 == fold) for fold in (0, 1)]
    slope = getattr(learner.slopes(at, rows, splits)[0], part)
    step = 0.01 * slope / np.linalg.norm(slope)
    up, down = (
        learner.slopes(at._replace(**{part: getattr(at, part) + sign * step}), rows, splits)[1] / 2
        for sign in (1, -1)
    )
    assert np.sum(slope * step) == pytest.approx((up - down) / 2, rel=0.02)
