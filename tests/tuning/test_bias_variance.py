import numpy as np
import pytest

import fitline
from fitline.diagnostics import effects
from fitline.tuning import bias_variance

NOISE = 0.5


def wave(rows):
    return np.sin(3 * np.asarray(rows["x"]))


def waves(count, seed=0):
    random = np.random.default_rng(seed)
    rows = {"x": random.uniform(-1, 1, count)}
    return rows | {"y": wave(rows) + random.normal(0, NOISE, count)}


def planes(count, columns, used):
    random = np.random.default_rng(0)
    x = random.standard_normal((count, columns))
    named = {f"x{j}": x[:, j] for j in range(columns)}
    return named | {"y": x[:, :used].sum(axis=1) + random.standard_normal(count)}


def decomposed(data, model, **options):
    """Without the search for better models."""
    comparison = fitline.fit(data, "y", models=[model], **options).comparison
    return bias_variance.bias_variance(comparison.dataset, model, comparison.options, rivals={})


def with_truth(model, **options):
    """The result, and the training and held-out x that it used."""
    data = waves(200)
    held_out, train = np.split(data["x"][np.random.RandomState(0).permutation(200)], [100])
    found = fitline.bias_variance(
        data, "y", model, truth=wave, noise=NOISE, repeats=500, holdout=0.5, **options
    )
    return found.decomposition, train, held_out


def test_least_squares_matches_its_closed_form():
    parts, train, held_out = with_truth("ols", degree=[1, 2, 5])
    for place, degree in enumerate([1, 2, 5]):
        smoother = np.vander(held_out, degree + 1) @ np.linalg.pinv(np.vander(train, degree + 1))
        bias = np.mean((smoother @ wave({"x": train}) - wave({"x": held_out})) ** 2)
        variance = NOISE**2 * np.mean(np.sum(smoother**2, axis=1))
        assert parts.bias_squared[place] == pytest.approx(bias, rel=0.02, abs=1e-4)
        assert parts.variance[place] == pytest.approx(variance, rel=0.1)
    assert parts.noise == NOISE**2
    np.testing.assert_allclose(parts.total, parts.bias_squared + parts.variance + parts.noise)


def test_knn_matches_its_closed_form():
    parts, train, held_out = with_truth("knn", k=[1, 5, 40])
    nearest = train[np.argsort(np.abs(held_out[:, None] - train), axis=1)]
    for place, k in enumerate([1, 5, 40]):
        bias = np.mean((wave({"x": nearest[:, :k]}).mean(axis=1) - wave({"x": held_out})) ** 2)
        assert parts.bias_squared[place] == pytest.approx(bias, rel=0.03, abs=3e-4)
        assert parts.variance[place] == pytest.approx(NOISE**2 / k, rel=0.1)


def test_without_the_truth_k_keeps_its_meaning():
    parts = decomposed(waves(3000), "knn").decomposition
    for k in 1, 2, 10:
        assert parts.variance[k - 1] == pytest.approx(NOISE**2 / k, rel=0.12)
        assert parts.bias_and_noise[k - 1] == pytest.approx(NOISE**2, rel=0.08)


def test_without_the_truth_least_squares_has_its_variance_at_that_size():
    found = decomposed(planes(600, 30, 30), "ols")
    parts, curve = found.decomposition, found.learning
    assert parts.variance[0] == pytest.approx(31 / (parts.rows - 32), rel=0.2)
    assert curve.rows[-1] == 480
    assert curve.held_out_mse[-1] == pytest.approx(found.held_out_mse[0])
    assert curve.held_out_mse[0] > 1.5 * curve.held_out_mse[-1]
    assert curve.training_mse[0] < 0.6 * curve.training_mse[-1]


@pytest.mark.parametrize(
    ("data", "model", "options", "verdict", "remedy"),
    [
        (waves(300), "ols", {}, "underfitting", "--degree"),
        (waves(300), "ols", {"degree": 5}, "about right", ""),
        (waves(300), "knn", {"k": 1}, "overfitting", "--k"),
        (waves(300), "knn", {"k": 200}, "underfitting", "--k"),
        (waves(300), "knn", {}, "about right", ""),
        (waves(300), "mean", {}, "underfitting", "--model"),
        (waves(300), "ridge", {}, "underfitting", "--model"),
        (planes(300, 3, 3), "ols", {}, "about right", "new columns"),
        (planes(300, 3, 3), "huber", {}, "about right", ""),
        (planes(300, 3, 3), "lasso", {"lambda_": 0.9}, "underfitting", "--lambda"),
        (planes(80, 40, 2), "ols", {}, "overfitting", "more rows"),
    ],
)
def test_verdicts(data, model, options, verdict, remedy):
    record = fitline.bias_variance(data, "y", model, **options).to_dict()
    assert record["verdict"] == verdict
    assert remedy in record["remedy"]


def test_halves_never_share_a_group():
    """Were a group in both halves, or held out as well, one neighbour would find its twin."""
    rows = {name: np.repeat(values, 5) for name, values in waves(300).items()}
    found = decomposed(rows | {"who": np.arange(1500) // 5}, "knn", group="who", k=1)
    assert found.decomposition.variance[0] == pytest.approx(NOISE**2, rel=0.25)


def test_a_wrong_truth_is_refused():
    with pytest.raises(fitline.FitlineError, match="one finite number"):
        fitline.bias_variance(waves(50), "y", "ols", truth=lambda rows: [1, 2])


@pytest.mark.parametrize("model", ["ols", "knn"])
def test_importance_and_effects_are_by_original_column(model):
    random = np.random.default_rng(0)
    x, junk = random.uniform(-1, 1, (2, 600))
    shop = random.choice(["a", "b", "c"], 600)
    y = 6 * x**2 + (shop == "b") + random.normal(0, 0.1, 600)
    data = {"junk": junk, "shop": shop, "x": x, "y": y}
    comparison = fitline.fit(data, "y", models=[model], degree=2).comparison
    found = effects.importances(comparison)
    assert [each.column for each in found] == ["x", "shop", "junk"]
    # A shuffle adds twice the variance of the column's part.
    assert found[0].increase == pytest.approx(np.sqrt(2 * np.var(6 * x**2)) - 0.1, rel=0.1)
    curve, levels = effects.effects(comparison, ["x", "shop"])
    assert np.std(curve.mean - 6 * curve.values**2) < 0.15
    assert levels.levels == ("a", "b", "c")
    np.testing.assert_allclose(levels.mean - levels.mean[0], [0, 1, 0], atol=0.15)


def test_plain_knn_is_not_called_right_when_weighing_its_columns_does_far_better():
    x = np.random.default_rng(0).uniform(-2, 2, (400, 7))
    data = {f"x{j}": x[:, j] for j in range(7)} | {"y": np.sin(2 * x[:, 0] * x[:, 1])}
    found = fitline.bias_variance(data, "y", "knn")
    tuned = fitline.fit(data, "y", models="knn").best.held_out.mse
    assert tuned < found.analysis.held_out_mse.min() / 2
    assert found.verdict != "about right" and "Nothing tried" not in str(found)
    assert found.analysis.better[-1].held_out_mse <= tuned * 1.01


def test_on_a_timeline_the_last_value_is_tried_and_no_history_is_promised():
    walk = {"t": np.arange(200), "y": np.random.default_rng(3).normal(size=200).cumsum()}
    line = fitline.bias_variance(walk, "y", "mean", time="t").analysis
    assert line.better[-1].model in ("last_value", "forecast")
    remedy = fitline.bias_variance(walk, "y", "last_value", time="t").to_dict()["remedy"]
    assert "says nothing of a longer history" in remedy
