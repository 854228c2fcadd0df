"""Terms that the user names."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fitline
from fitline.errors import FitlineError

RANDOM = np.random.default_rng(0)
TV, RADIO, ODD, YEAR, SIGNED = RANDOM.uniform(1, 9, (5, 80)) - np.array([[0], [0], [0], [0], [5]])
REGION = RANDOM.choice(["north", "south east", "west"], 80)
FLAG = RANDOM.random(80) < 0.4
Y = TV * RADIO + RANDOM.normal(size=80)
TABLE = pl.DataFrame(
    {
        "TV": TV,
        "radio": RADIO,
        "Rate: a*b (m/s^2)": ODD,
        "2016": YEAR,
        "net": SIGNED,
        "region": REGION,
        "flag": FLAG,
        "y": Y,
    }
)


def fit(*terms, only_terms=True):
    return fitline.fit(TABLE, "y", models="terms", terms=terms, only_terms=only_terms, folds=2)


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ("TV:radio", TV * RADIO),
        ("tv * RADIO", TV * RADIO),
        ("TV × radio × net", TV * RADIO * SIGNED),
        ("I(TV*radio)", TV * RADIO),
        ("TV/radio^2", TV / RADIO**2),
        ("log(TV)", np.log(TV)),
        ("log(net + 5):radio", np.log(SIGNED + 5) * RADIO),
        ("log(TV)^2", np.log(TV) ** 2),
        ("sqrt(TV)", np.sqrt(TV)),
        ("TV**3", TV**3),
        ("I(TV^2)", TV**2),
        ("TV^-0.5", TV**-0.5),
        ("1/TV", 1 / TV),
        ("radio × 1/TV", RADIO / TV),
        ("(TV - 4)^2", (TV - 4) ** 2),
        ("max(0, TV - 4.5)", np.maximum(TV - 4.5, 0)),
        ("max(4.5 - TV, 0)", np.maximum(4.5 - TV, 0)),
        ("max(0, -1 - net)", np.maximum(-1 - SIGNED, 0)),
        ("TV>4", TV > 4),
        ("(net <= -1e0):TV", (SIGNED <= -1) * TV),
        ("region=south east:TV", (REGION == "south east") * TV),
        ("(region != 'North') * TV", (REGION != "north") * TV),
        ("flag:TV", FLAG * TV),
        ("(flag = no):TV", ~FLAG * TV),
        ("(not flag) × TV", ~FLAG * TV),
        ("Rate: a*b (m/s^2):TV", ODD * TV),
        ("log(`Rate: a*b (m/s^2)`)", np.log(ODD)),
        ("2016^2", YEAR**2),
        ("max(0, 5 - 2016)", np.maximum(5 - YEAR, 0)),
    ],
)
def test_a_named_term_is_fitted_by_least_squares(text, values):
    model = fit(text).to_dict()["models"]["terms"]
    slope, intercept = np.polyfit(values.astype(float), Y, 1)
    assert model["coefficients"] == pytest.approx({text: slope})
    assert model["intercept"] == pytest.approx(intercept)


def test_a_category_stands_for_each_of_its_levels():
    levels = REGION[:, None] == np.unique(REGION)
    design = np.column_stack([levels, levels * TV[:, None]])
    expected = design @ np.linalg.lstsq(design, Y)[0]
    np.testing.assert_allclose(fit("region", "region:TV").best.predict(TABLE), expected)


def test_named_terms_are_kept_and_the_search_adds_to_them():
    model = fit("log(2016)", only_terms=False).to_dict()["models"]["terms"]
    first, second = model["coefficients"]
    assert (first, set(second.split(" × "))) == ("log(2016)", {"TV", "radio"})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("TV:radoi", "'radoi', which is not among the predictors. Did you mean 'radio'"),
        ("log(y)", "'y', which is not among the predictors"),
        ("region=nort", "Did you mean 'region=north'"),
        ("log(net)", "undefined for some values of 'net'"),
        ("TV/net", "undefined for some values of 'net'"),
        ("sqrt(net)", "undefined for some values of 'net'"),
        ("TV^90:radio^90", "too large"),
        ("log(region)", "Cannot read"),
        ("exp(TV)", "Cannot read"),
        ("TV + radio", "Cannot read"),
        ("TV:", "Cannot read"),
        ("", "Cannot read"),
        ("print('TV')", "Cannot read"),
        ("(" * 99 + "TV" + ")" * 99, "too long"),
        (":".join(["region"] * 9), "up to 1,000 terms"),
    ],
)
def test_a_bad_term_gets_one_clear_message(text, message):
    with pytest.raises(FitlineError, match=message):
        fit(text)


def test_only_terms_needs_a_term():
    with pytest.raises(FitlineError, match="at least one --term"):
        fit()


PIECES = [
    "TV",
    "net",
    "flag",
    "region",
    "log(",
    "max(0,",
    "(",
    ")",
    ":",
    "/",
    "^",
    "-",
    ">",
    "=",
    "2",
]


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_any_text_is_either_fitted_or_refused(text):
    try:
        model = fit(text).best
    except FitlineError as error:
        assert "term" in str(error)
    else:
        assert np.isfinite(model.predict(TABLE)).all()
