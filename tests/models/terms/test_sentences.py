"""What a formula's findings say, against what the formula predicts."""

import re

import numpy as np
import pytest
from reference import data_file

import fitline
from fitline.models.terms.effects import main_effects

NUMBER = r"([-+]?[\d.,]+)"
CURVE = re.compile(
    rf"(\w+): a step from {NUMBER} to {NUMBER} goes with {NUMBER} in \w+, "
    rf"and from {NUMBER} to {NUMBER} with {NUMBER}"
)
random = np.random.default_rng(0)
X, NOISE = random.uniform(0, 20, 600), random.normal(0, 0.02, 600)


def curve_of(model):
    word, *numbers = CURVE.search(" ".join(model.predictor.card.findings)).groups()
    return word, np.reshape([float(text.replace(",", "")) for text in numbers], (2, 3))


@pytest.mark.parametrize(
    ("x", "y", "terms", "word"),
    [
        (X, np.sqrt(X), ["sqrt(x)"], "flattens"),
        (X / 1000, X**2, ["x^2"], "steepens"),
        (X.round() * 50, X.round() ** 2, ["x^2"], "steepens"),
        # The same slope at both ends, and another between them.
        (X, 0.1 * X + X.clip(8, 12), ["x", "max(0, x - 8)", "max(0, x - 12)"], "steepens|flattens"),
        (X, 0.1 * X + 3 * np.maximum(X - 19.2, 0), ["x", "max(0, x - 19.2)"], "steepens"),
    ],
)
def test_a_curves_two_steps_differ_and_are_what_it_predicts(x, y, terms, word):
    options = {"models": "terms", "terms": terms, "only_terms": True}
    model = fitline.fit({"x": x, "y": y + NOISE}, "y", **options).best
    said, steps = curve_of(model)
    assert re.fullmatch(word, said) and steps[0, 2] != pytest.approx(steps[1, 2], rel=0.1)
    for start, end, change in steps:
        assert x.min() <= start < end <= x.max()
        assert np.diff(model.predict({"x": [start, end]}))[0] == pytest.approx(change, rel=0.01)


def test_a_bend_too_slight_to_tell_is_not_described():
    options = {"models": "terms", "terms": ["x", "x^2"], "only_terms": True}
    model = fitline.fit({"x": X, "y": X + 1e-4 * X**2 + NOISE}, "y", **options).best
    assert "The effect of" not in " ".join(model.predictor.card.findings)


def test_the_step_occurs_in_the_data():
    model = fitline.fit(data_file("traps/new_rows/puromycin.csv"), "rate", models="terms").best
    start, end, change = curve_of(model)[1][0]
    rates = model.predict({"conc": [start, end], "state": ["treated"] * 2})
    assert 0.02 <= start < end <= 1.1 and rates[1] - rates[0] == pytest.approx(change, rel=0.01)


def product_of(model):
    pattern = rf"effect of (\w+) depends on \w+: {NUMBER} more goes with {NUMBER} .*?, and {NUMBER}"
    subject, *numbers = re.search(pattern, " ".join(model.predictor.card.findings)).groups()
    return subject, *(float(text.replace(",", "")) for text in numbers)


def test_a_products_step_is_usual_where_it_is_taken_and_its_change_is_predicted():
    random = np.random.default_rng(0)
    staff = np.exp(random.normal(6, 1.5, 600)).round() + 50
    members = (staff * random.uniform(0.5, 1, 600)).round()
    data = {"staff": staff, "members": members, "y": 100 * members / staff + NOISE}
    options = {"models": "terms", "terms": ["1/staff * members"], "only_terms": True}
    model = fitline.fit(data, "y", **options).best
    subject, step, change, _ = product_of(model)
    other = members if subject == "staff" else staff
    is_low = other <= np.quantile(other, 0.25, method="nearest")
    moved = model.predict(data | {subject: data[subject] + step}) - model.predict(data)
    assert step < data[subject][is_low].std()
    assert change == pytest.approx(moved[is_low].mean(), rel=0.01)


def test_a_change_stops_at_the_floor_of_the_predictions():
    x, z = np.random.default_rng(0).uniform(0, 200, (2, 600))
    formula = fitline.fit({"x": x, "z": z, "y": x * (z - 100)}, "y", models="terms").best
    rows, is_level = np.column_stack([x, z]), np.zeros(2, bool)
    (effect,) = main_effects(formula.predictor.fitted.formula, rows, is_level, (0, np.inf))
    own, other = rows.T[list(effect.columns)]
    start = rows.copy()
    start[:, effect.columns[0]] = np.minimum(own, own.max() - effect.step)
    end = start + effect.step * (np.arange(2) == effect.columns[0])
    before, after = (np.maximum(a * (b - 100), 0) for a, b in (start.T, end.T))
    is_low = other <= np.quantile(other, 0.25, method="nearest")
    assert effect.sizes[0] * effect.step == pytest.approx((after - before)[is_low].mean(), abs=0.1)
