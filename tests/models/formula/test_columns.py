"""Formulas without absorbed effects, against statsmodels and against what R is known to do."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from panels import panel

import fitline
from fitline import FitlineError
from fitline.diagnostics.influence import leverage

TABLE = panel().assign(
    flag=lambda t: t["w"] > 2, side=lambda t: np.where(t["number"] % 2, "odd", "even")
)
X, Y, Z, W, KIND = (TABLE[name].to_numpy() for name in ("x", "y", "z", "w", "kind"))


def fit(formula, table=TABLE, **options):
    return fitline.fit(table, formula=formula, split="shuffled", folds=2, **options)


def our_name(theirs):
    name = re.sub(r"C\((\w+)\)", r"\1", theirs).replace("[T.True]", "").replace(" ** ", "^")
    return re.sub(r"\[(?:T\.)?(\w+)\]", r"=\1", name).replace("Intercept", "(intercept)")


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x + I(x^2) + kind * z",
        "y ~ kind * side * x - kind:side:x",
        "y ~ kind:x",
        "y ~ kind / x",
        "y ~ kind + side + x - 1",
        "y ~ 0 + x + z",
        "y ~ (x + z + kind)^2",
        "y ~ C(year) + x:flag + x",
        "log(y) ~ log(z) + sqrt(w) + I(x / 1000)",
    ],
)
def test_terms_and_errors_agree_with_statsmodels(formula, weights):
    statistics = fit(formula, weights=weights).best.summary()
    spelled = formula.replace("^", "**").replace("log", "np.log").replace("sqrt", "np.sqrt")
    peer = smf.wls(spelled, TABLE, weights=W if weights else 1.0).fit()
    ours = pd.DataFrame(statistics.terms.to_dict())
    ours.index = [frozenset(name.split(":")) for name in ours["term"]]
    names = [frozenset(our_name(n.replace("np.", "")).split(":")) for n in peer.params.index]
    assert set(names) == set(ours.index)
    found = ours.loc[names, ["estimate", "std_error", "robust_std_error"]].T
    assert_allclose(found, [peer.params, peer.bse, peer.HC3_se], rtol=1e-8)
    # Without an intercept R compares with 0, even where dummies add up to one.
    total = peer.centered_tss if "Intercept" in peer.params else peer.uncentered_tss
    assert_allclose(statistics.model.r2, 1 - peer.ssr / total)


@pytest.mark.parametrize(
    ("formula", "terms"),
    [
        ("x:z + w", "w x:z"),
        ("side * kind", "side=odd kind=b kind=c side=odd:kind=b side=odd:kind=c"),
        ("side + kind %in% side", "side=odd side=even:kind=b side=odd:kind=b"
         " side=even:kind=c side=odd:kind=c"),
        ("factor(kind, ref = 'B') + `x`", "kind=a kind=c x"),
        ("poly(x,2,raw=TRUE)", "poly(x,2,raw=TRUE)1 poly(x,2,raw=TRUE)2"),
        (". - firm - year - number - side - kind", "x z w flag"),
    ],
)  # fmt: skip
def test_terms_come_in_the_order_of_r(formula, terms):
    assert list(fit(f"y ~ {formula}").best.coefficients) == terms.split()


@pytest.mark.parametrize(
    ("term", "values"),
    [
        ("I(x + 2 * z^2 - w / 3)", X + 2 * Z**2 - W / 3),
        ("I(-x^2)", -(X**2)),
        ("log10(z / w)", np.log10(Z / W)),
        ("I((x - mean(x))^2)", (X - X.mean()) ** 2),
        ("scale(z)", (Z - Z.mean()) / Z.std(ddof=1)),
        ("I(x > 0 & kind != 'b')", (X > 0) & (KIND != "b")),
        ("I(flag == TRUE | x <= -1)", (W > 2) | (X <= -1)),
        ("pmin(abs(x), 1)", np.minimum(abs(X), 1)),
        ("sin(2 * pi * z / 12)", np.sin(2 * np.pi * Z / 12)),
    ],
)
def test_arithmetic_means_what_it_says(term, values):
    slope = np.polyfit(values.astype(float), TABLE["y"], 1)[0]
    assert fit(f"y ~ {term}").best.coefficients == pytest.approx({term: slope})


def test_poly_is_orthonormal_and_predicts_as_plain_powers_do():
    model = fit("y ~ poly(year, 3)").best
    centred = TABLE["year"].to_numpy() - 2005.0
    basis, triangle = np.linalg.qr(np.vander(centred, 4, increasing=True))
    expected = (basis * np.sign(triangle.diagonal())).T @ TABLE["y"]
    assert_allclose(list(model.coefficients.values()), expected[1:])
    with pytest.warns(fitline.FitlineWarning, match="far outside"):
        far = model.predict({"year": [2040]})
    assert_allclose(far, np.polyval(np.polyfit(centred, TABLE["y"], 3), 35))


def test_each_category_has_a_joint_test_by_the_chosen_errors():
    tests = fit("y ~ x * kind", errors="cluster:firm").best.summary().joint_tests
    clusters = {"groups": TABLE["number"]}
    peer = smf.ols("y ~ x * kind", TABLE).fit(cov_type="cluster", cov_kwds=clusters, use_t=True)
    theirs = peer.wald_test_terms(scalar=True).table.loc[list(tests)]
    assert list(tests) == ["kind", "x:kind"]
    assert_allclose([[t.f, t.p] for t in tests.values()], theirs[["statistic", "pvalue"]])


def test_rows_with_gaps_are_dropped_and_counted():
    gappy = TABLE.assign(x=TABLE["x"].mask(TABLE.index < 7), z=TABLE["z"].mask(TABLE.index > 99))
    result = fit("y ~ x + kind", gappy)
    assert "Dropped 7 rows with no value in x." in result.notices
    assert_allclose(result.best.coefficients["x"], smf.ols("y ~ x + kind", gappy).fit().params["x"])


def test_a_redundant_term_is_left_out_and_the_rest_are_tested():
    terms = fit("y ~ x + z + I(x - z)").best.summary().terms
    assert np.isnan(terms.estimate[-1])
    assert_allclose(terms.std_error[:-1], smf.ols("y ~ x + z", TABLE).fit().bse)


@pytest.mark.parametrize(
    "options", [{"formula": "y ~ kind"}, {"models": "ols", "features": "kind"}]
)
def test_the_base_is_the_one_asked_for_or_the_first_that_is_no_handful(options):
    def terms(table, **more):
        return list(fitline.fit(table, "y", split="shuffled", **options, **more).best.coefficients)

    assert terms(TABLE, reference={"Kind": "C"}) == ["kind=a", "kind=b"]
    ordered = pd.Categorical(KIND, ["c", "a", "b"], ordered=True)
    assert terms(TABLE.assign(kind=ordered)) == ["kind=a", "kind=b"]
    assert terms(pa.Table.from_pandas(TABLE.assign(kind=ordered))) == ["kind=a", "kind=b"]
    rare = np.where(TABLE.index < 3, "a", np.where(KIND == "b", "b", "c"))
    assert terms(TABLE.assign(kind=rare)) == ["kind=a", "kind=b"]
    with pytest.raises(FitlineError, match="no level 'd'"):
        terms(TABLE, reference="kind=d")


def test_a_level_without_weight_is_neither_a_term_nor_the_base():
    table = TABLE.assign(w=W * (KIND != "a"))
    assert list(fit("y ~ kind", table, weights="w").best.coefficients) == ["kind=c"]


def test_a_log_target_reads_in_percent_and_predicts_its_mean(tmp_path):
    result = fit("log(y) ~ kind + log(z)", save=tmp_path / "model")
    peer = smf.ols("np.log(y) ~ kind + np.log(z)", TABLE).fit()
    expected = np.exp(peer.fittedvalues) * Y.sum() / np.exp(peer.fittedvalues).sum()
    model = fitline.load(tmp_path / "model")
    prediction, lower, upper = model.predict(TABLE, interval=0.9)
    assert_allclose(prediction, expected)
    assert 0.85 < np.mean((lower < TABLE["y"]) & (TABLE["y"] < upper)) < 0.95
    assert_allclose(model.training.rmse, np.sqrt(np.mean((TABLE["y"] - expected) ** 2)))
    terms = result.to_dict()["models"]["ols"]["inference"]["terms"]
    assert_allclose(terms["kind=b"]["percent"], 100 * np.expm1(peer.params["kind[T.b]"]))
    assert_allclose(terms["log(z)"]["percent"], 100 * (1.01 ** peer.params["np.log(z)"] - 1))


@pytest.mark.parametrize(
    ("left", "values"),
    [
        ("log10(y + 1)", np.log10(Y + 1)),
        ("sqrt(y)", np.sqrt(Y)),
        ("I(y / z)", Y / Z),
        ("log(y / z)", np.log(Y / Z)),
        ("I(100 / y)", 100 / Y),
        ("scale(y)", Y),
    ],
)
def test_any_left_side_that_fits_exactly_gives_the_target_back(left, values):
    table = TABLE.assign(exact=values)
    assert_allclose(fit(f"{left} ~ exact", table).best.predict(table), Y)


def test_what_if_has_the_delta_method_s_interval():
    answer = fitline.whatif(fit("log(y) ~ x + I(x^2)").best, TABLE, "x+=1").to_dict()
    old, new = (sm.add_constant(np.column_stack([x, x**2])) for x in (X, X + 1))
    peer = sm.OLS(np.log(TABLE["y"].to_numpy()), old).fit(cov_type="HC3", use_t=True)
    factor = Y.sum() / np.exp(peer.fittedvalues).sum()
    before, after = (np.exp(x @ peer.params) * factor for x in (old, new))
    test = peer.t_test((after @ new - before @ old) / len(X))
    assert_allclose(answer["mean_change"], np.mean(after - before))
    assert_allclose(answer["upper"] - answer["lower"], np.ptp(test.conf_int()))


def test_a_row_at_which_a_term_is_undefined_gets_no_prediction():
    model = fit("y ~ log(z)").best
    with pytest.warns(fitline.FitlineWarning, match="1 row has no prediction"):
        found = model.predict({"z": [2.0, -0.5]}, interval=0.9)
    assert np.isnan(found).tolist() == [[False, True]] * 3
    with pytest.raises(FitlineError, match="undefined"):
        fitline.whatif(model, TABLE, "z-=3")


def test_ifelse_takes_one_branch_and_lets_the_other_be_undefined():
    model = fit("y ~ ifelse(z > 2, log(z - 2), x) + ifelse(kind == 'a', pmin(x, 0), 2)").best
    assert 0 < np.mean(Z > 2) < 1
    first = [np.log(z - 2) if z > 2 else x for x, z in zip(X, Z, strict=True)]
    second = np.where(KIND == "a", np.minimum(X, 0), 2)
    peer = smf.ols("y ~ first + second", TABLE.assign(first=first, second=second)).fit()
    assert_allclose(model.summary().terms.estimate, peer.params)
    assert_allclose(model.predict(TABLE), peer.fittedvalues)


def test_leverages_are_those_of_the_formula():
    found = leverage(fit("log(y) ~ x * kind").comparison)
    peer = smf.ols("np.log(y) ~ x * kind", TABLE).fit().get_influence()
    assert_allclose(found.cooks_distance, peer.cooks_distance[0])


def test_awkward_names_work_with_backticks_and_plain_ones_without():
    table = TABLE.rename(columns={"x": "a*b (m)", "z": "floor area", "y": "2024"})
    found = fit("`2024` ~ `a*b (m)` + log(Floor Area)", table).best.coefficients
    assert list(found) == ["a*b (m)", "log(Floor Area)"]


def test_named_terms_alone_get_the_whole_table():
    result = fitline.fit(
        TABLE, "y", models="terms", terms=["x", "x:z"], only_terms=True, group="firm"
    )
    peer = smf.ols("y ~ x + x:z", TABLE).fit(
        cov_type="cluster", cov_kwds={"groups": TABLE["number"]}
    )
    assert_allclose(result.best.summary().terms.robust_std_error, peer.bse)
    assert "clustered by firm" in " ".join(str(result).split())


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ x +", "a column is missing at the end"),
        ("y ~ log(x", "closing bracket"),
        ("y + x", "one ~"),
        ("y ~ x^2", r"write I\(x\^2\)"),
        ("y ~ x / 1000", r"inside I\(\)"),
        ("y ~ knid", "Did you mean 'kind'"),
        ("y ~ log(x)", r"'log\(x\)' is undefined .* row \d+, where x is -"),
        ("log(y - 15) ~ x", "undefined .* where y is"),
        ("y ~ log(kind)", "holds text"),
        ("kind ~ x", "must hold numbers"),
        ("abs(y) ~ x", "cannot be turned back"),
        ("y ~ x + log(y)", "is the target"),
        ("y ~ 1", "names no predictor"),
        ("y ~ x | firm^year", "cannot be absorbed"),
        ("y ~ print('x')", "Its functions are"),
        ("y ~ poly(flag, 2)", "more distinct values"),
        ("y ~ C(x):C(z)", "which is the limit"),
        ("y ~ " + "abs(" * 15 + "x" + ")" * 15, "too long"),
    ],
)
def test_a_bad_formula_gets_one_clear_message(formula, message):
    with pytest.raises(FitlineError, match=message):
        fit(formula)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": "ridge"}, "--formula has no effect on ridge"),
        ({"degree": 2}, "--degree"),
        ({"exclude": "z"}, "--exclude have no effect"),
        ({"target": "z"}, "--target can be left out"),
        ({"missing": "fill"}, "drops"),
    ],
)
def test_options_that_a_formula_would_ignore_are_refused(options, message):
    with pytest.raises(FitlineError, match=message):
        fit("y ~ x", **options)


PIECES = ["x", "kind", "flag", "log(", "I(", "C(", "poly(", "(", ")", *":*+-/^|.,=>12"]


@settings(max_examples=100)
@given(st.lists(st.sampled_from(PIECES), max_size=7).map("".join))
def test_any_text_is_either_fitted_or_refused(text):
    try:
        model = fit(f"y ~ {text}", TABLE[["y", "x", "kind", "flag"]]).best
    except FitlineError:
        return
    assert np.isfinite(model.training.rmse)
