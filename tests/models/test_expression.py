"""A model's expression, worked out here from its documented meaning, is its prediction."""

import datetime
import operator
from functools import reduce

import numpy as np
import polars as pl
import pytest
from dateutil.easter import easter

import fitline
from fitline.models.expression import BrokenLine, ByLevel, IsLevel, Number, Sum

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
FUNCTIONS = {
    "add": lambda *values: sum(values),
    "multiply": lambda *values: reduce(operator.mul, values),
    "power": np.power,
    "divide": np.divide,
    "sin": np.sin,
    "cos": np.cos,
    "log": np.log,
    "exp": np.exp,
    "logistic": lambda value: 1 / (1 + np.exp(-value)),
    "square": np.square,
    "max": lambda *values: reduce(np.maximum, values),
    "floor": np.floor,
    "mod": np.mod,
    "month_day": np.vectorize(lambda day: 100 * on(day).month + on(day).day),
    "days_after_easter": np.vectorize(lambda day: (on(day) - easter(on(day).year)).days),
    ">": lambda a, b: 1.0 * (a > b),
    ">=": lambda a, b: 1.0 * (a >= b),
    "<": lambda a, b: 1.0 * (a < b),
    "<=": lambda a, b: 1.0 * (a <= b),
    "clamp": np.clip,
    "bound": np.clip,
    "choose": lambda a, b, condition: np.where(condition > 0, a, b),
    "fill": lambda value, default: np.where(np.isnan(value), default, value),
    "is_missing": lambda value: 1.0 * np.isnan(value),
}


def on(day):
    return datetime.date(1970, 1, 1) + datetime.timedelta(int(day))


def value(node, frame):
    if isinstance(node, float):
        return node
    if isinstance(node, Number):
        return node.block.values(frame[node.block.source])
    if isinstance(node, IsLevel):
        places = node.block.places(frame[node.block.source])
        return np.where(places < 0, node.default, places == node.place)
    if isinstance(node, ByLevel):
        places = node.block.places(frame[node.block.source])
        return np.where(places < 0, node.default, np.array(node.values)[np.maximum(places, 0)])
    if isinstance(node, BrokenLine):
        return np.interp(value(node.value, frame), node.knots, node.heights)
    if isinstance(node, Sum):
        return node.intercept + sum(t.coefficient * value(t.value, frame) for t in node.terms)
    return FUNCTIONS[node.function](*(value(argument, frame) for argument in node.arguments))


def table(seed, reach, kinds):
    random = np.random.default_rng(seed)
    x, z = random.uniform(1, reach, 300), random.normal(size=300)
    kind, days = random.choice(kinds, 300), random.integers(0, 900, 300)
    y = np.exp(np.log(x) * (1 + (kind == "a")) / 2 + (z > 0.5) + random.normal(0, 0.05, 300))
    born = [datetime.datetime(1990, 1, 1) + datetime.timedelta(int(day)) for day in days]
    columns = {"x": x, "z": np.where(z > 1.5, np.nan, z), "kind": kind, "born": born, "y": y}
    return pl.DataFrame(columns).fill_nan(None)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("mean", {}),
        ("ols", {"degree": 3}),
        ("ridge", {"holdout": 0.3}),
        ("smooth", {}),
        ("terms", {}),
        ("terms", {"terms": ["max(0, 4 - x) * z", "1/x", "x <= 3"], "only_terms": True}),
    ],
)
def test_with_gaps_new_levels_and_values_out_of_range(name, options):
    model = fitline.fit(table(0, 9, [*"abc"]), "y", models=[name], **options).best
    new = table(1, 30, [*"abcz"]).with_columns(pl.when(pl.col("x") < 28).then("x"))
    assert value(model.predictor.expression(), new) == pytest.approx(model.predict(new), rel=1e-9)
