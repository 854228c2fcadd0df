"""Formulas with a family, and absorbed effects, against statsmodels and pyfixest."""

import json
import re

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import fitline

LOG = sm.families.links.Log()
THEIRS = {
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LOG),
    "tweedie": sm.families.Tweedie(LOG, 1.5),
    "binomial": sm.families.Binomial(),
}


def panel(firms=40, count=500):
    """Unbalanced. Firms 0 and 1 have only zeros, and the last two have one row each."""
    random = np.random.default_rng(0)
    firm = (firms * random.random(count) ** 1.4).astype(int)
    firm[:2] = firms, firms + 1
    table = pd.DataFrame(
        {
            "firm": [f"f{number:03}" for number in firm],
            "sector": [f"s{number // 8}" for number in firm],
            "year": random.integers(2000, 2008, count),
            "x": random.normal(size=count),
            "z": random.uniform(1, 5, count),
            "size": np.sin(firm),
            "years": random.uniform(0.5, 3, count),
            "w": random.integers(1, 5, count),
        }
    )
    rate = np.exp(0.4 * table.x + 0.5 * table["size"] + 0.05 * (table.year - 2000))
    table["poisson"] = random.poisson(rate * table.years * random.gamma(3, 1 / 3, count)) * (
        firm > 1
    )
    table.loc[:1, "poisson"] = 2
    table["gamma"] = random.gamma(3, rate / 3)
    table["tweedie"] = random.gamma(table.poisson, 10.0)
    table["binomial"] = 1 * (table.poisson > 1)
    return table


def informative(table, family):
    """The rows of the firms whose effects are finite."""
    by_firm = table.groupby("firm")[family]
    return table[
        (by_firm.transform("max") > 0) & ((by_firm.transform("min") < 1) | (family != "binomial"))
    ]


def statsmodels_fit(formula, table, family, **options):
    model = smf.glm(formula, table, family=THEIRS[family], **options)
    return model.fit(tol=1e-11, tol_criterion="params")


@pytest.mark.parametrize("family", THEIRS)
@pytest.mark.parametrize("right", ["x * np.log(z) + sector", "x + z - 1"])
def test_a_formula_matches_statsmodels(family, right, tmp_path):
    table, formula = panel()[2:], f"{family} ~ {right}"
    theirs = statsmodels_fit(formula, table, family, var_weights=table.w)
    ours = formula.replace("np.", "")
    fitline.fit(table, formula=ours, family=family, weights="w", save=tmp_path / "m")
    model = fitline.load(tmp_path / "m")
    assert model.name == family
    assert model.predict(table) == pytest.approx(theirs.fittedvalues.values, rel=1e-8)
    assert sorted(model.summary().terms.std_error) == pytest.approx(sorted(theirs.bse), rel=1e-7)
    assert model.summary().model.deviance == pytest.approx(theirs.deviance)


def test_an_exposure_is_the_offset_of_its_log():
    table = panel()
    by_option = fitline.fit(table, formula="poisson ~ x", family="poisson", exposure="years").best
    by_term = fitline.fit(table, formula="poisson ~ x + offset(log(years))", family="poisson").best
    theirs = statsmodels_fit("poisson ~ x", table, "poisson", exposure=table.years)
    for model in by_option, by_term:
        assert model.predict(table) == pytest.approx(theirs.fittedvalues.values, rel=1e-8)


@pytest.mark.parametrize("family", THEIRS)
def test_absorbed_effects_give_the_fit_of_dummies(family):
    table = panel()
    result = fitline.fit(
        table, formula=f"{family} ~ x + z | firm + year", family=family, weights="w"
    )
    used = informative(table, family)
    theirs = statsmodels_fit(f"{family} ~ x + z + firm + C(year)", used, family, var_weights=used.w)
    terms = result.best.summary().terms
    assert terms.estimate == pytest.approx(theirs.params[["x", "z"]].values, rel=1e-8)
    assert terms.std_error == pytest.approx(theirs.bse[["x", "z"]].values, rel=1e-7)
    assert result.best.predict(used) == pytest.approx(theirs.fittedvalues.values, rel=1e-8)
    dropped = f"leaves out {len(table) - len(used)} rows in"
    assert (dropped in " ".join(result.notices)) == (family != "gamma")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("right", "clusters"),
    [
        ("x + z | firm", "firm"),
        ("x + z | firm + year", "firm"),
        ("x + z | firm + year", "firm,year"),
        ("x + size + z | firm + year", "sector"),
    ],
)
def test_clustered_errors_match_pyfixest(right, clusters, weights):
    pyfixest, table = pytest.importorskip("pyfixest"), panel()
    theirs = pyfixest.fepois(
        f"poisson ~ {right}", table, {"CRV1": clusters.replace(",", "+")}, weights=weights,
        fixef_tol=1e-12, iwls_tol=1e-13, iwls_maxiter=100,
    )  # fmt: skip
    options = {"family": "poisson", "weights": weights, "errors": f"cluster:{clusters}"}
    summary = fitline.fit(table, formula=f"poisson ~ {right}", **options).best.summary()
    ours = pd.DataFrame(summary.terms.to_dict()).set_index("term").loc[["x", "z"]]
    assert ours.estimate.values == pytest.approx(theirs.coef()[["x", "z"]].values, rel=1e-7)
    assert ours.robust_std_error.values == pytest.approx(theirs.se()[["x", "z"]].values, rel=1e-6)
    assert ours.robust_p.values == pytest.approx(theirs.pvalue()[["x", "z"]].values, rel=1e-4)


def test_an_effect_within_another_changes_nothing():
    table, options = panel(), {"family": "poisson", "errors": "classical"}
    one, both = (
        fitline.fit(table, formula=f"poisson ~ x | {absorbed}", **options).best.summary().terms
        for absorbed in ("firm", "firm + sector")
    )
    assert (*both.estimate, *both.std_error) == pytest.approx((*one.estimate, *one.std_error))


def test_a_level_of_zeros_gets_the_lowest_effect_and_a_new_one_a_middling_one():
    table = panel()
    model = fitline.fit(table, formula="poisson ~ x | firm", family="poisson").best
    each = model.predict({"firm": sorted(set(table.firm)), "x": [0.0] * table.firm.nunique()})
    with pytest.warns(fitline.FitlineWarning, match="Unseen"):
        (new,) = model.predict({"firm": ["other"], "x": [0.0]})
    assert 0 < each[0] == each[2:].min() < new < each.max()


def test_separation_beside_absorbed_effects_is_named():
    table = panel()
    table["closed"] = 1 * ((table.poisson == 0) & (table.x > 1))
    with pytest.raises(fitline.FitlineError, match="Separation: the values of closed mark out"):
        fitline.fit(table, formula="poisson ~ x + closed | firm + year", family="poisson")


def test_a_transformed_left_side_is_refused():
    with pytest.raises(fitline.FitlineError, match="left side cannot be 'log"):
        fitline.fit(panel(), formula="log(gamma) ~ x", family="gamma")


@pytest.mark.parametrize("firms", [60, 320])
def test_a_large_category_without_a_formula_gives_the_formula_s_fit(firms):
    table, options = panel(firms, 20 * firms)[2:], {"family": "gamma", "split": "shuffled"}
    plain = fitline.fit(table, "gamma", features=["x", "firm"], **options).best
    written = fitline.fit(table, formula="gamma ~ x | firm", **options).best
    assert plain.predict(table) == pytest.approx(written.predict(table), rel=1e-8)
    place = plain.summary().terms.term.index("x")
    error = plain.summary().terms.robust_std_error[place]
    assert error == pytest.approx(written.summary().terms.robust_std_error[0])


def test_by_default_a_large_category_is_shrunk():
    table = panel(320, 3000)
    models = fitline.fit(table, "poisson", features=["x", "firm", "years"], split="shuffled").models
    assert models["poisson"].held_out.rmse < models["ols"].held_out.rmse


@pytest.mark.parametrize(("family", "name"), [("poisson", "Chi-squared"), ("gamma", "F")])
def test_joint_tests_go_by_the_distribution_of_the_single_ones(family, name):
    table, formula = panel(count=120), f"{family} ~ x + sector"
    result = fitline.fit(table, formula=formula, family=family, errors="classical")
    peer = smf.glm(formula, table, family=THEIRS[family]).fit(tol=1e-12, use_t=name == "F")
    theirs = peer.wald_test_terms(scalar=True).table.loc["sector"]
    assert result.best.summary().joint_tests["sector"].p == pytest.approx(theirs["pvalue"], 1e-4)
    assert f"Joint test of {name} " in " ".join(str(result).split())
    json.dumps(result.to_dict(), allow_nan=False)


@pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
@pytest.mark.parametrize("size", [3, 40])
def test_the_bias_of_few_rows_for_each_level_is_told_and_sized(size):
    random, sets = np.random.default_rng(0), 3000 // size
    x, shift = random.normal(size=(sets, size)), random.normal(size=(sets, 1))
    y = 1 * (0.5 * x + shift + random.logistic(size=x.shape) > 0)
    data = {"set": np.repeat(range(sets), size), "x": x.ravel(), "y": y.ravel()}
    result = fitline.fit(data, formula="y ~ x | set", family="binomial", folds=2)
    said = re.search(r"roughly ([\d.]+) times", " ".join(result.notices))
    assert bool(said) == (size == 3)
    times = float(said[1]) if said else 1
    assert result.best.coefficients["x"] / times == pytest.approx(0.5, abs=0.08)
