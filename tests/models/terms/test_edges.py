"""Past the training range."""

import warnings

import numpy as np
import pytest
from reference import data_file

import fitline

X = np.random.default_rng(0).uniform(1, 10, 200)
NOISE = np.random.default_rng(1).normal(size=200)


def predicted(model, rows):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        found = model.predict(rows, interval=0.9)
    return found, " ".join(str(warning.message) for warning in caught)


def test_a_square_goes_on_and_its_interval_takes_in_the_held_value():
    model = fitline.fit(data_file("traps/new_rows/square.csv"), "y").best
    (prediction, lower, upper), said = predicted(model, {"x": [11, 12, 14.5]})
    assert prediction == pytest.approx([121, 144, 210.25], rel=0.02)
    assert (lower < 110).all()
    assert (upper > [121, 144, 210.25]).all()
    assert "Held" not in said


def test_a_curve_that_the_edge_does_not_support_is_held_and_counted():
    model = fitline.fit({"x": X, "y": 10 * np.sin(1.5 * X) + NOISE}, "y", models=["terms"]).best
    (prediction, lower, upper), said = predicted(model, {"x": [5.0, 20.0, 30.0]})
    assert prediction[1] == prediction[2]
    assert "Held 2 rows" in said
    assert np.all(np.diff(upper - lower) > 0)


def test_a_named_formula_is_never_clamped():
    path, terms = data_file("traps/new_rows/cars.csv"), ["speed", "speed^2"]
    model = fitline.fit(path, "dist", models=["terms"], terms=terms, only_terms=True).best
    assert predicted(model, {"speed": [28, 30, 35]})[0][0].round().tolist() == [106, 120, 157]


def test_a_named_log_is_held_only_where_it_is_undefined():
    options = {"models": ["terms"], "terms": ["log(x)"], "only_terms": True}
    model = fitline.fit({"x": X, "y": 3 * np.log(X) + NOISE / 10}, "y", **options).best
    (prediction, _, _), said = predicted(model, {"x": [1e-3, 1e3, -1.0]})
    expected = model.intercept + model.coefficients["log(x)"] * np.log([1e-3, 1e3])
    assert prediction[:2] == pytest.approx(expected)
    assert np.isfinite(prediction[2])
    assert "Held 1 row" in said
