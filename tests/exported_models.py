"""Models that between them have every part of an expression, each with awkward new rows."""

import datetime
import warnings
from functools import cache

import numpy as np
import polars as pl

import fitline
from fitline.models import registry

HOSTILE = ["O'Brien'); DROP TABLE t; --", '=1+1&"x"', "a*", "a?", "ab", "back\\", "{0} %s :x #"]
HOSTILE += [
    "<r>x</r>",
    "*/ /*",
    '"""',
    "Zürich",
    "ΟΔΟΣ",
    "İzmir",
    "two\nlines",
    "New  York",
    "東京",
]


def _moments(days, start=datetime.datetime(2018, 1, 1)):
    return pl.Series([start + datetime.timedelta(seconds=round(day * 86_400)) for day in days])


def _with_gaps(frame, random, names, share=0.1):
    gaps = {name: pl.Series(random.random(len(frame)) < share) for name in names}
    return frame.with_columns(pl.when(~gap).then(pl.col(name)) for name, gap in gaps.items())


def shop(seed, rows, reach=9, kinds=("north", "south", "east")):
    random = np.random.default_rng(seed)
    x, z = random.uniform(1, reach, rows), random.normal(size=rows)
    kind, member = random.choice(kinds, rows), random.random(rows) < 0.4
    log_y = np.log(x) * (1 + (kind == "north")) / 2 + (z > 0.5) + 0.3 * member + 0.1 * z * np.sin(x)
    y = np.exp(log_y + random.normal(0, 0.05, rows))
    frame = pl.DataFrame({"x": x, "z": z, "kind": kind, "member": member, "y": y})
    return _with_gaps(frame, random, ["z", "kind"])


def new_shop():
    frame = shop(1, 40, 30, ("north", " NORTH ", "South.", "east", "west", "n/a", ""))
    odd = [-999.0, -3.0, 0.0, None, 1e6]
    return _with_gaps(
        frame.with_columns(x=pl.Series([*odd, *frame["x"][len(odd) :]])),
        np.random.default_rng(2),
        ["member"],
    )


def series(seed, rows=150, start=0):
    random, days = np.random.default_rng(seed), np.arange(start, start + rows)
    price = random.uniform(1, 2, rows)
    y = 50 + days / 5 + 8 * (days % 7 == 2) - 9 * price + random.normal(size=rows)
    return pl.DataFrame({"day": _moments(days.tolist()).dt.date(), "price": price, "y": y})


def stamps(seed, rows, zone=None):
    random = np.random.default_rng(seed)
    days, hours = random.uniform(-400, 1100, rows), random.uniform(0, 24, rows)
    at = _moments(days, datetime.datetime(1970, 1, 1, microsecond=250_000))
    at = at.dt.replace_time_zone("UTC").dt.convert_time_zone(zone) if zone else at
    y = days / 100 + at.dt.month() + at.dt.weekday() + at.dt.hour() % 5 + np.cos(hours)
    frame = pl.DataFrame({"at": at, "opens": _moments(hours / 24).dt.time(), "y": y})
    return _with_gaps(frame, random, ["at", "opens"], 0.05)


def labelled(seed, rows, labels, name="label"):
    random = np.random.default_rng(seed)
    places, x = random.permutation(rows) % len(labels), random.normal(size=rows)
    y = np.sin(places * 5.0) * 3 + x + random.normal(0, 0.1, rows)
    return pl.DataFrame({name: [labels[place] for place in places], "x\"'`]{1}": x, "y": y})


def people(seed, count):
    random, person = np.random.default_rng(seed), np.repeat(np.arange(count), 6)
    x = random.normal(size=len(person))
    y = 3 * np.sin(person * 7.0) + x + random.normal(0, 0.2, len(person))
    return pl.DataFrame({"patient_id": [f"p{number}" for number in person], "x": x, "y": y})


def births(seed, start, days):
    """Fewer on Christmas Day and on Good Friday, and a season."""
    from dateutil.easter import easter

    day = _moments(range(start, start + days), datetime.datetime(2000, 1, 1)).dt.date()
    is_off = [(d.month, d.day) == (12, 25) or (d - easter(d.year)).days == -2 for d in day]
    noise = np.random.default_rng(seed).normal(size=days)
    season = 5 * np.sin(day.dt.ordinal_day().to_numpy() / 58)
    return pl.DataFrame({"day": day, "y": 100 + season - 40 * np.array(is_off) + noise})


def _holidays():
    """Around Easter in its earliest and latest years and its two exceptions, and at Christmas."""
    from dateutil.easter import easter

    days = [easter(year) for year in (1913, 1943, 1954, 1981, 2000, 2038, 2049, 2076, 2285)]
    days = [day - datetime.timedelta(before) for day in days for before in (1, 2, 3)]
    return pl.DataFrame({"day": [*days, datetime.date(2024, 12, 25), None]})


def wide(seed, rows, columns=1_005):
    x = np.random.default_rng(seed).normal(size=(rows, columns))
    return pl.DataFrame(x, [f"v{j}" for j in range(columns)]).with_columns(y=x.sum(axis=1))


def _of_registry(name):
    if name in ("last_value", "last_season", "forecast"):
        return series(0), series(1, 20, 150), {"models": name, "time": "day"}
    if name == "brute":
        return shop(0, 300)[["x", "y"]], new_shop(), {"models": name}
    is_large = (pl.col("y") > 4) ^ (pl.int_range(300) % 4 == 0)
    target = {"poisson": pl.col("y").round(), "binomial": is_large}
    table = shop(0, 300).with_columns(target.get(name, pl.col("y")).cast(float))
    return table, new_shop(), {"models": name}


def _labels(known, new, name="label", rows=300):
    options = {"models": "ridge", "lambda_": 0.01, "roles": {name: "category"}, "split": "shuffled"}
    return labelled(0, rows, known, name), labelled(1, len(new), new, name), options


def _formula(formula):
    def with_more(table, values):
        steps = np.arange(len(table))
        months = _moments((31 * (steps // 7 % values)).tolist()).dt.date()
        return table.with_columns(size=steps % values / 10, month=months)

    new = with_more(new_shop(), 5).with_columns(pl.when(pl.col("x") != 1e6).then("x"))
    return with_more(shop(0, 300), 4), new, {"formula": formula, "split": "shuffled"}


def _counts(**options):
    def with_years(table):
        return table.with_columns(years=0.5 + np.arange(len(table)) % 5)

    table = with_years(shop(0, 300)).with_columns((pl.col("y") * pl.col("years")).round())
    new = with_years(new_shop()).with_columns(pl.when(pl.col("years") < 4).then("years"))
    return table, new, {"exposure": "years", **options}


_SHUFFLED = {"models": "ols", "split": "shuffled"}
_ZONE = "America/New_York"
_TERMS = ["max(0, 4 - x) * z", "1/x", "x <= 3", "log(x) * member"]
_MANY = [f"shop {number}" for number in range(2_500)]
CASES = {
    **{name: lambda name=name: _of_registry(name) for name in registry.NAMES},
    "powers": lambda: (shop(0, 300), new_shop(), {"models": "ols", "degree": 3}),
    "own terms": lambda: (
        shop(0, 300), new_shop(), {"models": "terms", "terms": _TERMS, "only_terms": True},
    ),
    "own marks": lambda: (shop(0, 300), new_shop(), {"models": "ols", "na": ["east", -3]}),
    "formula": lambda: _formula("log(y) ~ log(x) * kind + poly(z, 2) + I(sin(x) / (x + 3))"),
    "branches": lambda: _formula("y ~ ifelse(x > 3, log(x - 3), sqrt(x)) + pmin(x, 5) + z"),
    "valued levels": lambda: _formula("sqrt(y) ~ C(size) + C(member) + sqrt(x) + I(x > 4) | month"),
    "exposure": lambda: _counts(models="poisson"),
    "formula of counts": lambda: _counts(formula="y ~ log(x) + z | kind", family="poisson"),
    "holidays": lambda: (births(0, 0, 3_000), _holidays(), _SHUFFLED | {"models": "smooth"}),
    "floor": lambda: (
        labelled(0, 200, "ab").with_columns(pl.col("y").clip(0)), labelled(1, 30, "abc"), {},
    ),
    "dates": lambda: (stamps(0, 1500), stamps(1, 40), _SHUFFLED),
    "zone": lambda: (stamps(0, 1500, _ZONE), stamps(1, 40, _ZONE), _SHUFFLED),
    "trend": lambda: (series(0, 800), series(1, 30, 790), {"models": "terms", "time": "day"}),
    "hostile": lambda: _labels(HOSTILE, [*HOSTILE, "ZÜRICH", "a", "ac", None], "=a\"; --'\\ #"),
    "case": lambda: _labels(["Aa", "aa", "AA", "none"], ["Aa", "aa ", "AA", "aA", "NONE", None]),
    "regions": lambda: _labels(["NA", "EU", "APAC", None], ["NA", "na", "eu", "null", None]),
    "codes": lambda: _labels(["007", "20", "3.5"], [7.0, 20.0, 3.5, 4.0, None]),
    "pooled": lambda: _labels([*"abc" * 80, *map(str, range(60))], [*"abz", "3", "99"]),
    "many levels": lambda: _labels(_MANY, [*_MANY[::100], "new"], rows=25_000),
    "subjects": lambda: (people(0, 60), people(1, 66)[::10], {}),
    "wide": lambda: (wide(0, 40), wide(1, 2), {"models": "ridge"}),
}  # fmt: skip


@cache
def case(name):
    """A model, new rows, and its predictions of them."""
    table, new, options = CASES[name]()
    with warnings.catch_warnings(action="ignore", category=fitline.FitlineWarning):
        result = fitline.fit(table, None if "formula" in options else "y", folds=2, **options)
        model = result.models[options.get("models", options.get("family", "ols"))]
        return model, new, model.predict(new)
