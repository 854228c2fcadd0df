"""Certified and published answers: NIST's reference sets and the textbooks' tables."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import data_file, expected

import fitline
from fitline import LinearRegression

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{number}" for number in range(1, 6)]


def digits(found, certified):
    """NIST's log relative error, which is absolute where the certified value is 0."""
    certified = np.array(certified, float)
    errors = np.abs(found - certified) / np.where(certified == 0, 1, np.abs(certified))
    return -np.log10(max(errors.max(), 1e-15))


def nist(name):
    answer = expected("nist")[name]
    table = np.loadtxt(data_file(f"nist/{answer['file']}"), delimiter=",", skiprows=1)
    x = table[:, 1:] ** np.arange(1, answer["degree"] + 1)
    return x, table[:, 0], answer


def assert_certified(statistics, answer):
    wanted, model = answer["attainable_digits"] - 0.5, statistics.model
    assert digits(statistics.terms.estimate, answer["coefficients"]) >= wanted
    wanted = min(wanted, 13)
    assert digits(statistics.terms.std_error, answer["coefficient_sd"]) >= wanted
    assert digits(model.residual_std_error, answer["residual_sd"]) >= wanted
    assert digits(model.r2, answer["r2"]) >= wanted
    assert (
        model.f == np.inf if answer["f"] == "Infinity" else digits(model.f, answer["f"]) >= wanted
    )


@pytest.mark.parametrize("name", NIST)
def test_nist_through_the_class(name):
    x, y, answer = nist(name)
    model = LinearRegression(fit_intercept=answer["intercept"]).fit(x, y)
    assert_certified(model.summary(x, y), answer)


@pytest.mark.parametrize("name", NIST)
def test_nist_one_row_at_a_time(name):
    x, y, answer = nist(name)
    model = LinearRegression(fit_intercept=answer["intercept"])
    for row in range(len(y)):
        model.partial_fit(x[row : row + 1], y[row : row + 1])
    assert_certified(model.summary(), answer)


@pytest.mark.parametrize("name", [name for name in NIST if not name.startswith("NoInt")])
def test_nist_through_fit(name):
    answer = expected("nist")[name]
    path = data_file(f"nist/{answer['file']}")
    result = fitline.fit(
        path, target="y", features=answer["predictors"], degree=answer["degree"], models=["ols"]
    )
    assert_certified(result.best.summary(), answer)


@pytest.mark.parametrize("name", NIST)
@pytest.mark.parametrize("arrange", [np.tile, np.repeat])
def test_nist_repeated_to_two_million_rows(name, arrange):
    x, y, answer = nist(name)
    repeats, terms = 2_000_000 // len(y), len(answer["coefficients"])
    rows = arrange(np.arange(len(y)), repeats)
    statistics = LinearRegression(fit_intercept=answer["intercept"]).fit(x[rows], y[rows]).summary()
    wanted = min(9, answer["attainable_digits"] - 0.5)
    errors = statistics.terms.std_error * np.sqrt((len(rows) - terms) / (len(y) - terms))
    assert digits(statistics.terms.estimate, answer["coefficients"]) >= wanted
    assert digits(errors, answer["coefficient_sd"]) >= wanted


def textbook_values(model, x, y):
    statistics, values = model.summary(x, y), {}
    for i, term in enumerate(statistics.terms.term):
        for name in ("Intercept", "const") if i == 0 else (term,):
            for key, column in {"coef": "estimate", "se": "std_error", "t": "t", "p": "p"}.items():
                values[f"{name}.{key}"] = getattr(statistics.terms, column)[i]
        values["intercept" if i == 0 else term] = statistics.terms.estimate[i]
    fit = statistics.model
    return values | {"rse": fit.residual_std_error, "r2": fit.r2, "f": fit.f}


def assert_table(name, values):
    for key, value in expected("textbook")[name]["values"].items():
        assert values[key] == pytest.approx(value, rel=1e-9, abs=0), key


@pytest.mark.parametrize(
    "name", ["table_3.1", "table_3.2", "table_3.4", "table_3.6", "section_3.2.2"]
)
def test_advertising_tables(name):
    table = pd.read_csv(data_file("textbook/Advertising.csv"))
    answer = expected("textbook")[f"ISLR_{name}"]
    x, y = table[answer["model"].split(" ~ ")[1].split(" + ")], table["sales"]
    model = LinearRegression().fit(x, y)
    values = textbook_values(model, x, y)
    if "at" in answer:
        found = model.predict_interval(pd.DataFrame([answer["at"]]), answer["level"]).to_dict()
        names = ["prediction", "", "ci_low", "ci_high", "pi_low", "pi_high"]
        values |= {name: column[0] for name, column in zip(names, found.values(), strict=True)}
    assert_table(f"ISLR_{name}", values)


def test_the_quadratic_in_horsepower():
    table = pd.read_csv(data_file("textbook/Auto.csv"), na_values="?").dropna()
    x = table[["horsepower"]].assign(**{"I(horsepower ** 2)": table["horsepower"] ** 2})
    model = LinearRegression().fit(x, table["mpg"])
    assert_table("ISLR_table_3.10", textbook_values(model, x, table["mpg"]))


PROSTATE = ["lcavol", "lweight", "age", "lbph", "svi", "lcp", "gleason", "pgg45"]


@pytest.mark.parametrize(("name", "used"), [("3.2", 8), ("3.3_LS", 8), ("3.3_best_subset", 2)])
def test_prostate_tables(name, used):
    table = pd.read_csv(data_file("textbook/prostate.csv"), sep=None, engine="python")
    x, y = table[PROSTATE[:used]], table["lpsa"]
    x, train = (x - x.mean()) / x.std(), table["train"].astype(str).str.startswith("T")
    model = LinearRegression().fit(x[train], y[train])
    squares = (y[~train] - model.predict(x[~train])) ** 2
    values = dict.fromkeys(PROSTATE, 0) | textbook_values(model, x[train], y[train])
    assert_table(
        f"ESL_table_{name}", values | {"test_error": squares.mean(), "test_error_se": squares.sem()}
    )


@pytest.mark.parametrize(("name", "columns"), [("one", ["sqft"]), ("two", ["sqft", "bedrooms"])])
def test_portland_houses(name, columns):
    path = data_file("textbook/portland_housing.txt")
    table = pd.read_csv(path, names=["sqft", "bedrooms", "price"])
    x, y = table[columns], table["price"] / 1000
    assert_table(f"CS229_notes_{name}", textbook_values(LinearRegression().fit(x, y), x, y))


def test_the_course_values_through_fit():
    path = data_file("textbook/Advertising_cs109.csv")
    statistics = fitline.fit(path, target="Sales", models=["ols"]).best.summary()
    estimates = [2.9388893695, 0.0457646455, 0.1885300169, -0.0010374930]
    errors = [0.3119082363, 0.0013948968, 0.0086112340, 0.0058710096]
    assert_allclose(
        [statistics.terms.estimate, statistics.terms.std_error], [estimates, errors], 0, 1e-10
    )
    assert statistics.model.f == pytest.approx(570.2707, abs=1e-4)
    options = {"features": ["TV"], "holdout": 0.2, "seed": 310}
    line = fitline.fit(path, target="Sales", models=["ols"], **options).best.summary().terms
    assert_allclose(line.estimate, [7.08543108, 0.04665056], 0, 1e-8)
