"""The model `blend`, and its place in the default comparison."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize

import fitline
from fitline.models.blend import best_weights
from fitline.models.kernel.model import KernelRidge

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


def drawn(rows, seed=0):
    """Steps suit the curves, and a twist of three columns suits the kernel."""
    random = np.random.default_rng(seed)
    x = random.uniform(-1, 1, (rows, 5))
    y = np.sin(2 * x[:, :3].sum(axis=1)) + (x[:, 3] > 0) + (x[:, 4] > 0.3)
    return pl.DataFrame(x).with_columns(y=y + random.normal(0, 0.2, rows))


@pytest.fixture(scope="module")
def result():
    return fitline.fit(drawn(250), "y", models=["smooth", "kernel", "blend"])


def test_weights_are_those_of_a_constrained_solver():
    random = np.random.default_rng(0)
    shared = random.normal(size=20_000)
    errors = shared * [[1], [1], [3]] + random.normal(size=(3, 20_000)) * [[1], [1.5], [1]]
    rows = random.uniform(0.5, 2, 20_000)
    expected = minimize(
        lambda weights: np.average((weights @ errors) ** 2, weights=rows),
        np.ones(3) / 3,
        bounds=[(0, 1)] * 3,
        constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
    ).x
    assert_allclose(best_weights(errors, rows), expected, atol=0.003)


def test_it_takes_at_most_three_models_and_none_that_failed():
    errors = np.random.default_rng(1).normal(size=(6, 200))
    errors[0, 3] = np.inf
    weights = best_weights(errors, np.ones(200))
    assert (np.count_nonzero(weights), weights[0], weights.sum()) == (3, 0, pytest.approx(1))


def test_it_is_the_weighted_average_that_it_says_it_is(result):
    new, blend = drawn(30, seed=1), result.models["blend"]
    members = fitline.fit(drawn(250), "y", models=list(blend.settings), holdout=None).models
    expected = sum(weight * members[name].predict(new) for name, weight in blend.settings.items())
    assert len(blend.settings) > 1
    assert_allclose(blend.predict(new), expected, atol=1e-6)


def test_its_members_are_not_fitted_again(monkeypatch):
    calls, fit = [], KernelRidge.fit
    monkeypatch.setattr(KernelRidge, "fit", lambda *given: calls.append(1) or fit(*given))
    fitline.fit(drawn(60), "y", models=["kernel", "blend"])
    assert len(calls) == 6


@pytest.mark.parametrize("options", [{"holdout": 0.2}, {"time": "t"}])
def test_the_last_held_out_rows_do_not_move_their_own_predictions(options):
    table = drawn(120).with_columns(t=np.arange(120.0))

    def entry(table):
        features = table.columns[:5]
        compared = fitline.fit(table, "y", models="blend", features=features, **options).comparison
        return compared.entries["blend"].predictions, compared.scored.positions

    before, positions = entry(table)
    after, _ = entry(table.with_columns(y=table["y"].scatter(positions[-5:], 1.0)))
    assert_allclose(after, before)


def test_noise_scores_as_noise_and_the_blend_is_not_shown():
    random = np.random.default_rng(2)
    table = pl.DataFrame(random.normal(size=(120, 6))).with_columns(y=random.normal(size=120))
    entries = fitline.fit(table, "y", models="blend").comparison.entries
    assert list(entries) == ["blend"]
    assert -0.15 < entries["blend"].held_out.r2 < 0.02
    assert "blend" not in fitline.fit(table, "y").models


def test_it_is_saved_and_gives_intervals_and_what_if(result, tmp_path):
    blend, new = result.models["blend"], drawn(400, seed=1)
    with pytest.warns(fitline.FitlineWarning, match="contains its 250 training rows"):
        blend.save(tmp_path / "m")
    loaded = fitline.load(tmp_path / "m")
    assert_allclose(loaded.predict(new), blend.predict(new), rtol=0)
    ranges = fitline.predict(loaded, new, interval=0.9)
    assert 0.84 < new["y"].is_between(ranges["lower"], ranges["upper"]).mean() < 0.98
    change = fitline.whatif(loaded, new, "column_3=0.8").answer.overall
    assert change.lower < change.mean < change.upper
    assert change.mean == pytest.approx(0.5, abs=0.2)
