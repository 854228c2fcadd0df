"""Penalised fits on sparse products, against the exact solvers on dummies."""

import numpy as np
import polars as pl
import pytest

import fitline
from fitline.linear.categories.matrix import CodedMatrix
from fitline.linear.categories.summary import summarize_coded
from fitline.linear.penalized import sparse_gram
from fitline.linear.penalized.standardised import fit_penalized, penalized_path, penalty_grid
from fitline.linear.summary.moments import summarize


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_nested_levels_and_collinear_numbers_are_fitted_in_full(l1_ratio):
    random = np.random.default_rng(0)
    town, year, z = (
        random.integers(400, size=4000),
        random.uniform(1990, 2020, 4000),
        random.normal(size=4000),
    )
    numbers = np.column_stack([year, year**2, z, z + random.normal(0, 0.01, 4000), np.sin(town)])
    y = ((year - 2005) / 9) ** 2 + z + np.cos(town) + np.sin(town % 60) + random.normal(size=4000)
    x = CodedMatrix.of(numbers, [town, town % 60], [400, 60])
    summaries = coded, dummies = summarize_coded(x, y), summarize(np.asarray(x), y, exact=True)
    for strength in 1e-2, 1e-4, 1e-5, 1e-6:
        fits = [fit_penalized(summary, l1_ratio, strength) for summary in summaries]
        assert all(fit.converged for fit in fits)
        np.testing.assert_allclose(*(fit.last.predict(x) for fit in fits), atol=1e-6)
    paths = (
        penalized_path(summary, l1_ratio, penalty_grid(coded, l1_ratio)) for summary in summaries
    )
    np.testing.assert_allclose(*(path.mean_squared_errors(dummies) for path in paths), rtol=2e-3)


def test_a_lasso_that_runs_out_of_steps_says_so(monkeypatch, tmp_path):
    random = np.random.default_rng(0)
    town = random.integers(400, size=4000)
    y = np.cos(town) + random.normal(size=4000)
    table = pl.DataFrame({"town": [f"t{code}" for code in town], "x": np.sin(town), "y": y})

    def fitted():
        return fitline.fit(table, "y", models="lasso", lambda_=1e-4, split="shuffled")

    assert "converged" not in str(fitted())
    for limit in "_SWEEPS", "_ROUNDS", "_NEWTON_STEPS":
        monkeypatch.setattr(sparse_gram, limit, 1)
    result = fitted()
    assert "stopped before it had converged" in " ".join(str(result).split())
    result.best.save(tmp_path / "model")
    np.testing.assert_array_equal(
        fitline.load(tmp_path / "model").predict(table), result.best.predict(table)
    )
