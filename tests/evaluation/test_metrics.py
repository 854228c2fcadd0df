from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from fitline.evaluation.metrics import errors
from fitline.evaluation.ranking import Ranking


@given(st.integers(0, 1000), st.integers(0, 60))
def test_merged_parts_give_scikit_learns_metrics(seed, cut):
    random = np.random.default_rng(seed)
    y, weights = 1e6 + random.normal(size=60), random.uniform(0.1, 3, 60)
    guess = y + random.normal(size=60)
    first, second = (
        errors(y[part], guess[None, part], weights[part]) for part in (slice(cut), slice(cut, 60))
    )
    mse = metrics.mean_squared_error(y, guess, sample_weight=weights)
    assert astuple(first.merge(second).metrics()) == pytest.approx(
        (
            mse,
            mse**0.5,
            metrics.mean_absolute_error(y, guess, sample_weight=weights),
            metrics.max_error(y, guess),
            metrics.r2_score(y, guess, sample_weight=weights),
        ),
        abs=1e-8,
    )


def test_r2_of_a_constant_target_is_undefined():
    part = errors(np.full(7, 0.1), np.zeros((1, 7)))
    assert part.merge(errors(np.full(3, 0.1), np.zeros((1, 3)))).metrics().r2 is None


def ranking(residuals):
    y = np.random.default_rng(0).normal(0, 3, residuals.shape[1])
    parts = np.array_split(np.arange(len(y)), 5)
    return Ranking([errors(y[p], y[p] - residuals[:, p]) for p in parts], residuals, None)


@pytest.mark.parametrize(
    ("rows", "factor", "picked", "clear"),
    [(200, 0.995, 0, False), (200, 0.97, 1, False), (200, 0.5, 1, True), (10**6, 0.995, 1, True)],
)
def test_the_simpler_model_wins_only_an_uncertain_and_small_gap(rows, factor, picked, clear):
    residuals = np.random.default_rng(1).normal(size=(2, rows))
    residuals *= np.array([[1], [factor]]) / np.linalg.norm(residuals, axis=1, keepdims=True)
    ranked = ranking(residuals)
    assert ranked.order([0, 1]) == [1, 0]
    assert (ranked.pick([0, 1]), ranked.gap(0, 1).clear) == (picked, clear)


def test_rounding_does_not_decide_between_exact_fits():
    residuals = np.random.default_rng(1).normal(size=(2, 500)) * [[1e-14], [1e-16]]
    assert ranking(residuals).pick([0, 1]) == 0
