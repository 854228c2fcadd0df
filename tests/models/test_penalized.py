"""The `ridge`, `lasso` and `elasticnet` models, whose λ applies to standardised columns."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from optimality import correlated
from reference import data_file, expected
from sklearn import linear_model

import fitline
from fitline.linear.penalized.standardised import (
    best_strength,
    fit_penalized,
    penalized_curve,
    penalized_path,
)
from fitline.linear.summary.moments import is_wide, merged, summarize, summarize_groups

RATIOS = {"ridge": 0, "elasticnet": 0.5, "lasso": 1}


def folds(x, y):
    parts = summarize_groups(x, y, np.arange(len(y)) % 4, 4, wide=is_wide(*x.shape))
    return merged(parts), [(merged(parts[:i] + parts[i + 1 :]), parts[i]) for i in range(4)]


@pytest.mark.parametrize(
    ("name", "coefficients"),
    [
        ("ridge", [0.0382683338, 0.1553969151, 0.0071896385]),
        ("lasso", [0.0446450233, 0.1815766642, 0]),
    ],
)
def test_reference_values(name, coefficients):
    path = data_file("textbook/Advertising_cs109.csv")
    result = fitline.fit(path, target="Sales", models=[name], lambda_=0.1)
    found = list(result.best.coefficients.values())
    assert_allclose(found, coefficients, rtol=1e-8)


@pytest.mark.parametrize("ratio", RATIOS.values())
def test_without_a_penalty_the_prostate_table_is_reproduced(ratio):
    table, values = pd.read_csv(data_file("textbook/prostate.csv")), expected("textbook")
    x = table.iloc[:, 1:9]
    x, y, train = ((x - x.mean()) / x.std()).to_numpy(), table.lpsa.to_numpy(), table.train == "T"
    book = values["ESL_table_3.3_LS"]["values"]
    fit = fit_penalized(summarize(x[train], y[train]), ratio, 1e-13).last
    assert_allclose([fit.intercept, *fit.coefficients], list(book.values())[:9], rtol=1e-9)
    assert np.mean((y - fit.predict(x))[~train] ** 2) == pytest.approx(book["test_error"])


@pytest.mark.parametrize("ratio", RATIOS.values())
@pytest.mark.parametrize("columns", [5, 120])
def test_lambda_is_scikit_learns_alpha_on_standardised_columns(ratio, columns):
    x, y = correlated(40, columns, correlation=0.1)
    sd, strengths = x.std(axis=0, ddof=1), np.array([0.1, 0.5, 0.2])
    summary = summarize(x * 1e3 + 50, y, wide=columns > 100)
    path = penalized_path(summary, ratio, strengths)
    for strength, coefficients in zip(strengths, path.coefficients, strict=True):
        options = {"l1_ratio": ratio / (2 - ratio), "tol": 1e-14, "max_iter": 10**5}
        theirs = linear_model.ElasticNet(strength * (2 - ratio), **options)
        theirs = theirs if ratio else linear_model.Ridge(2 * 40 * strength)
        assert_allclose(coefficients * 1e3 * sd, theirs.fit(x / sd, y).coef_, atol=1e-8)
        assert_allclose(fit_penalized(summary, ratio, strength).last.coefficients, coefficients)


@pytest.mark.parametrize("ratio", RATIOS.values())
@pytest.mark.parametrize("columns", [6, 150])
def test_the_curve_holds_the_errors_of_fits_scaled_within_each_split(ratio, columns):
    x, y = correlated(42, columns)
    whole, splits = folds(x, y)
    curve = penalized_curve(whole, splits, ratio)
    held, at = np.arange(42) % 4 == 1, curve.best()
    fit = fit_penalized(summarize(x[~held], y[~held]), ratio, curve.values[at]).last
    assert curve.errors[1, at] == pytest.approx(np.mean((y - fit.predict(x))[held] ** 2))
    assert best_strength(whole, splits, ratio) == curve.values[at]


@pytest.mark.parametrize("ratio", RATIOS.values())
@pytest.mark.parametrize("unit", [1e-9, 1, 1e12])
def test_tuning_finds_a_clear_signal_in_any_units(ratio, unit):
    x, noise = correlated(100, 3, nonzero=0)
    y = unit * (x @ [1000, 1, -2] + noise / 100)
    whole, splits = folds(x * [1e-9, 1, 1e9], y)
    fit = fit_penalized(whole, ratio, best_strength(whole, splits, ratio)).last
    assert_allclose(fit.coefficients * [1e-9, 1, 1e9] / unit, [1000, 1, -2], rtol=0.01)


@pytest.mark.parametrize("name", RATIOS)
def test_level_names_and_column_order_change_nothing(name):
    random = np.random.default_rng(1)
    codes = {"a": np.arange(60) % 4, "b": np.arange(60) % 2, "c": random.integers(0, 9, 60)}
    y = np.array([0, 1, 3, 7])[codes["a"]] + codes["c"] % 3 + random.standard_normal(60)

    def fitted(names, order):
        table = {column: [names[code] for code in codes[column]] for column in order}
        return fitline.fit({**table, "y": y}, target="y", models=[name]).best, table

    (first, table), (second, renamed) = fitted("pqrstuvwx", "abc"), fitted("wsxpvqurt", "cba")
    assert_allclose(first.predict(table), second.predict(renamed), rtol=1e-9)
    assert_allclose(*(sorted(fit.coefficients.values()) for fit in (first, second)), atol=1e-9)
