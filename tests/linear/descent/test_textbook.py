"""Given a rate and a start, the steps are those that a student works out by hand."""

import re

import numpy as np
import pytest
from numpy.testing import assert_allclose
from reference import data_file

import fitline
from fitline import FitlineError, GradientDescentRegressor, SGDRegressor
from fitline.linear.descent.brute import loss_surface, search_grid
from fitline.linear.summary.moments import summarize

START = {"intercept_init": 0, "coef_init": [0.1, -0.1, 0.2]}
ONE_PASS = [14.8131267524, 3.2861381394, 3.2414789120, 0.6022733271]
ONE_STEP = [1.40225, 0.4955496387, 0.2014964065, 0.3015781412]
OLS = [2.9388893695, 0.0457646455, 0.1885300169, -0.0010374930]


@pytest.fixture
def path():
    return data_file("textbook/Advertising_cs109.csv")


@pytest.fixture
def advertising(path):
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, -4:-1], table[:, -1]


def standardised(x):
    return (x - x.mean(axis=0)) / x.std(axis=0, ddof=1)


def weights_of(model):
    return np.append(model.intercept_, model.coef_)


def constant_rate(rate, **options):
    return SGDRegressor(learning_rate="constant", eta0=rate, shuffle=False, tol=None, **options)


def test_batch_descent_on_advertising(advertising):
    model = GradientDescentRegressor(0.1, standardize=True).fit(*advertising, **START)
    weights, losses = model.history_.weights, model.history_.losses
    assert_allclose(weights[:2], [[0, 0.1, -0.1, 0.2], ONE_STEP], atol=1e-10)
    assert_allclose(losses[:2], [111.5375302035, 90.4286082609], atol=1e-10)
    assert_allclose(weights[-1], [14.0225, 3.9290886858, 2.7990691852, -0.0225951676], atol=1e-9)
    assert_allclose(weights_of(model), OLS, atol=1e-9)
    assert len(losses) == model.n_iter_ + 1


def test_one_step_on_five_houses():
    x = [[1000, 2, 1], [1400, 3, 2], [1800, 3, 2], [2200, 4, 2], [2600, 4, 3]]
    model = GradientDescentRegressor(0.1, max_iter=1, tol=None)
    model.fit(standardised(np.array(x)), [200, 290, 340, 410, 510], **START)
    assert_allclose(weights_of(model), [35, 9.445590, 8.731610, 8.951730], atol=1e-6)


def test_online_descent_on_advertising(advertising):
    x, y = advertising
    by_hand = constant_rate(0.1, max_iter=1).fit(standardised(x), y, **START)
    assert_allclose(weights_of(by_hand), ONE_PASS, atol=1e-10)
    built_in = constant_rate(0.1, max_iter=1, standardize=True).fit(x, y, **START)
    assert_allclose(built_in.history_.weights[-1], ONE_PASS, atol=1e-10)
    assert_allclose(built_in.predict(x), by_hand.predict(standardised(x)))


@pytest.mark.parametrize(
    "make",
    [
        lambda rate: GradientDescentRegressor(rate, max_iter=50, tol=None),
        lambda rate: constant_rate(rate, max_iter=1),
        lambda rate: constant_rate(rate, max_iter=50),
    ],
)
@pytest.mark.parametrize("rate", [0.1, 2e-4])
def test_divergence_names_a_rate_that_works_and_leaves_no_model(advertising, make, rate):
    model = make(1e-6).fit(*advertising).set_params(eta0=rate)
    with pytest.raises(FitlineError, match="diverges") as error:
        model.fit(*advertising, **START)
    assert not hasattr(model, "coef_")
    safe = float(re.search(r"A rate of (\S+) works", str(error.value))[1])
    assert make(safe).fit(*advertising).score(*advertising) > 0.3


def test_slow_divergence_is_caught(advertising):
    x, y = standardised(advertising[0]), advertising[1]
    limit = 2 / np.linalg.eigvalsh(x.T @ x / len(x))[-1]
    assert GradientDescentRegressor(0.99 * limit).fit(x, y).score(x, y) > 0.89
    with pytest.raises(FitlineError, match="diverges"):
        GradientDescentRegressor(1.01 * limit).fit(x, y)


def test_the_loss_surface_is_the_mean_of_half_the_squared_errors(advertising):
    x, y = advertising[0][:, :1], advertising[1]
    intercepts, slopes = np.linspace(-3, 12, 4), np.linspace(-0.1, 0.2, 5)
    direct = [[np.mean((y - b - w * x[:, 0]) ** 2) / 2 for w in slopes] for b in intercepts]
    assert_allclose(loss_surface(summarize(x, y), intercepts, slopes), direct)


@pytest.mark.parametrize(("unit", "offset"), [(1, 0), (1e-9, 0), (1e15, 0), (1, 1.7e9)])
def test_the_grid_finds_the_line_in_any_units(unit, offset):
    i, e = np.arange(8.0), np.array([1, -1, -1, 1, -1, 1, 1, -1])
    x = (offset + unit * i)[:, None]
    line = search_grid(summarize(x, 20 + 2 * i + e / 4))
    assert_allclose(line.predict(x), 20 + 2 * i, atol=1e-5)


def coefficients(path, model, **options):
    found = fitline.fit(path, target="Sales", models=[model], **options).to_dict()["models"][model]
    return [found["intercept"], *found["coefficients"].values()]


@pytest.mark.parametrize(("model", "expected"), [("gd", ONE_STEP), ("sgd", ONE_PASS)])
def test_the_workflow_takes_the_same_steps(path, advertising, model, expected):
    found = coefficients(path, model, rate=0.1, start=[0, 0.1, -0.1, 0.2], steps=1)
    assert_allclose(found[1:] * advertising[0].std(axis=0, ddof=1), expected[1:], atol=1e-9)
    with pytest.raises(FitlineError, match="diverges"):
        coefficients(path, model, rate=0.1, raw=True)
    with pytest.raises(FitlineError, match="needs 4"):
        coefficients(path, model, start=[0, 1])


@pytest.mark.parametrize(("model", "error"), [("gd", 1e-9), ("sgd", 1e-3)])
@pytest.mark.parametrize(
    ("ratio", "expected"),
    [(0, [0.0382683338, 0.1553969151, 0.0071896385]), (1, [0.0446450233, 0.1815766642, 0])],
)
def test_the_workflow_penalises_as_ridge_and_lasso_do(path, model, error, ratio, expected):
    found = coefficients(path, model, lambda_=0.1, l1_ratio=ratio)[1:]
    assert_allclose(found, expected, atol=error)
    assert (found[-1] == 0) == (ratio == 1)


def test_brute_force_in_the_workflow(path):
    found = coefficients(path, "brute", features=["TV"])
    assert_allclose(found, [7.0325935491, 0.0475366404], rtol=1e-7)
    for strength in 0.5, 50:
        options = {"features": ["TV"], "lambda_": strength}
        exact = coefficients(path, "elasticnet", **options)
        assert_allclose(coefficients(path, "brute", **options), exact, rtol=1e-7)
    with pytest.raises(FitlineError, match="one predictor"):
        coefficients(path, "brute")


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("columns", [1, 3, 4, 7, 8, 9, 16, 21])
def test_averaged_steps_on_rows_of_any_width(columns, dtype):
    random = np.random.default_rng(columns)
    stored = np.full((41, columns), np.nan, dtype)  # What follows the last row must not be read.
    stored[:40] = random.standard_normal((40, columns))
    x, y = stored[:40], random.standard_normal(40)
    weights, path = np.zeros(columns + 1), []
    for row, target in zip(np.column_stack([np.ones(40), x]), y, strict=True):
        weights = weights - 0.01 * (row @ weights - target) * row
        path.append(weights)
    for average, expected in (False, weights), (True, np.mean(path, axis=0)):
        model = constant_rate(0.01, max_iter=1, penalty=None, average=average).fit(x, y)
        assert_allclose(weights_of(model), expected, atol=1e-13)
