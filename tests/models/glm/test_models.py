"""Poisson, gamma, Tweedie and binomial regression as models of a table."""

import warnings

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf

import fitline
from fitline.budgets import samples
from fitline.models.glm.suitability import suited_family
from fitline.models.registry import FAMILIES

LOG = sm.families.links.Log()
THEIRS = {
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(LOG),
    "tweedie": sm.families.Tweedie(LOG, 1.5),
    "binomial": sm.families.Binomial(),
}


def made(family, count=400, seed=0):
    random = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "x": random.normal(size=count),
            "area": random.choice(list("abc"), count),
            "years": random.uniform(0.5, 3, count),
            "w": random.integers(1, 6, count),
            "firm": random.integers(0, 30, count),
        }
    )
    rate = np.exp(0.8 * table.x + 0.5 * (table.area == "b"))
    mean = rate * table.years
    table["y"] = {
        "poisson": lambda: random.poisson(mean),
        "gamma": lambda: random.gamma(4, mean / 4),
        "tweedie": lambda: random.gamma(random.poisson(mean), 50.0),
        "binomial": lambda: random.binomial(table.w, rate / (1 + rate)) / table.w,
    }[family]()
    return table


def fitted(table, family, **options):
    exposure = None if family == "binomial" else "years"
    options = {"features": ["x", "area"], "exposure": exposure, "split": "shuffled"} | options
    return fitline.fit(table, "y", family=family, **options)


def reference(table, family, **options):
    exposure = None if family == "binomial" else table.years
    model = smf.glm("y ~ x + area", table, family=THEIRS[family], exposure=exposure, **options)
    return model.fit(tol=1e-12, tol_criterion="params")


ORDER = [0, 3, 1, 2]  # statsmodels puts categories first.


@pytest.mark.parametrize("family", FAMILIES)
def test_the_table_and_deviance_match_statsmodels_with_weights(family):
    table = made(family)
    result, theirs = (
        fitted(table, family, weights="w"),
        reference(table, family, var_weights=table.w),
    )
    summary, record = result.best.summary(), result.to_dict()["models"][family]
    assert summary.terms.estimate == pytest.approx(theirs.params.iloc[ORDER].values, rel=1e-8)
    assert summary.terms.std_error == pytest.approx(theirs.bse.iloc[ORDER].values, rel=1e-7)
    assert result.best.predict(table) == pytest.approx(theirs.fittedvalues.values, rel=1e-8)
    assert record["deviance"] == summary.model.deviance == pytest.approx(theirs.deviance)
    assert record["null_deviance"] == pytest.approx(theirs.null_deviance)
    assert record["inference"]["terms"]["x"]["ratio"] == pytest.approx(np.exp(theirs.params["x"]))
    if family in ("poisson", "binomial"):
        assert summary.terms.p == pytest.approx(theirs.pvalues.iloc[ORDER].values, rel=1e-5)
    if family == "poisson":
        assert summary.model.aic == pytest.approx(theirs.aic)


@pytest.mark.parametrize("family", FAMILIES)
def test_hc3_is_the_sandwich_of_the_scores(family):
    table = made(family)
    theirs = reference(table, family)
    x, weights = theirs.model.exog, THEIRS[family].weights(theirs.mu)
    bread = np.linalg.inv(x.T * weights @ x)
    leverage = weights * np.einsum("ij,jk,ik->i", x, bread, x)
    scores = x * (weights * theirs.resid_working.values / (1 - leverage))[:, None]
    expected = np.sqrt(np.diag(bread @ scores.T @ scores @ bread))[ORDER]
    found = fitted(table, family).best.summary().terms.robust_std_error
    assert found == pytest.approx(expected, rel=1e-7)


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_clustered_and_newey_west_errors_match_statsmodels(family):
    table = made(family)
    model = reference(table, family).model
    for errors, kind, options, factor in [
        ("cluster:firm", "cluster", {"groups": table.firm}, 1),
        ("hac:3", "HAC", {"maxlags": 3, "use_correction": False}, 400 / 396),
    ]:
        theirs = model.fit(tol=1e-12, cov_type=kind, cov_kwds=options).bse.iloc[ORDER].values
        ours = fitted(table, family, errors=errors).best.summary().terms.robust_std_error
        assert ours == pytest.approx(theirs * factor**0.5, rel=1e-6)


def test_a_saved_model_needs_the_exposure_and_scales_with_it(tmp_path):
    fitted(made("poisson"), "poisson", save=tmp_path / "m")
    model, new = fitline.load(tmp_path / "m"), {"x": [0.2] * 3, "area": ["a"] * 3}
    one, none, two = model.predict(new | {"years": [1, 0, 2]})
    assert (none, two) == (0, pytest.approx(2 * one))
    assert "log(y / years) = " in str(model)
    with pytest.raises(fitline.FitlineError, match="years"):
        model.predict(new)
    with pytest.raises(fitline.FitlineError, match="exposure cannot be negative"):
        model.predict(new | {"years": [1, -0.1, 2]})


def test_rows_with_no_exposure_are_left_out_unless_something_happened_in_them():
    table = made("poisson")
    table.loc[:4, ["years", "y"]] = 0
    result = fitted(table, "poisson")
    estimates = result.best.summary().terms.estimate
    assert "leaves out 5 rows with no years" in " ".join(result.notices)
    assert estimates == pytest.approx(reference(table[5:], "poisson").params.iloc[ORDER].values)
    table.loc[2, "y"] = 3
    with pytest.raises(fitline.FitlineError, match="row 3 has an exposure of 0"):
        fitted(table, "poisson")


@pytest.mark.parametrize("family", ["poisson", "binomial"])
def test_what_if_uses_the_delta_method(family):
    table = made(family)
    theirs, model = reference(table, family), fitted(table, family, errors="classical").best
    x, link = theirs.model.exog, THEIRS[family].link
    offset = 0 if family == "binomial" else np.log(table.years.values)

    def change(b):
        return np.mean(link.inverse(x @ b + b[3] + offset) - link.inverse(x @ b + offset))

    b = theirs.params.values
    slopes = np.array([change(b + step) - change(b - step) for step in 1e-6 * np.eye(4)]) / 2e-6
    margin = 1.959963985 * np.sqrt(slopes @ theirs.cov_params().values @ slopes)
    found = fitline.whatif(model, table, "x+=1").overall
    assert (found.mean, found.upper) == pytest.approx((change(b), change(b) + margin))


@pytest.mark.parametrize("family", FAMILIES)
def test_a_saved_model_shows_the_same_and_its_intervals_cover(family, tmp_path):
    model, new = fitted(made(family, 1500), family, save=tmp_path / "m").best, made(family, 3000, 1)
    loaded = fitline.load(tmp_path / "m")
    assert repr(loaded) == repr(model)
    _, lower, upper = loaded.predict(new, interval=0.9)
    covered = np.mean((lower <= new.y) & (new.y <= upper))
    # An interval that reaches an end of the range takes in all the rows that pile up there.
    assert 0.87 < covered < (0.93 if family == "gamma" else 1)
    assert lower.min() >= 0
    assert family != "binomial" or upper.max() <= 1


@pytest.mark.parametrize("options", [{}, {"features": None, "formula": "y ~ x | firm"}])
def test_the_report_shows_ratios_and_how_to_repeat_the_fit(options, tmp_path):
    fitted(made("poisson", 200), "poisson", report=tmp_path / "r.html", **options)
    page = (tmp_path / "r.html").read_text("utf-8")
    assert all(part in page for part in ("Ratio", "deviance", "exposure="))


def test_separation_is_named_and_a_penalty_gives_a_fit():
    table = made("poisson")
    table.loc[table.area == "c", "y"] = 0
    with pytest.raises(fitline.FitlineError, match="Separation: the values of area=c mark out"):
        fitted(table, "poisson")
    model = fitted(table, "poisson", lambda_=0.001).best
    assert 0 < model.predict(table[table.area == "c"]).mean() < 0.1


def test_separation_in_one_fold_alone_does_not_stop_the_fit():
    table = made("poisson")
    table.loc[table.area == "c", "y"] = 0
    table.loc[table.index[table.area == "c"][0], "y"] = 1
    estimates = fitted(table, "poisson").best.summary().terms.estimate
    assert estimates == pytest.approx(reference(table, "poisson").params.iloc[ORDER].values)


@pytest.mark.parametrize("family", FAMILIES)
def test_the_default_comparison_has_only_the_family_that_suits(family):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        result = fitline.fit(made(family), "y", features=["x", "area", "years"])
    assert set(result.to_dict()["models"]) & set(FAMILIES) == {family}


@pytest.mark.parametrize("y", [[-1, 0, 3, 40], [101.5, 99.2, 100.3, 98.0], [2, 2, 2, 2]])
def test_other_targets_have_no_family(y):
    assert suited_family(np.array(y, float), has_exposure=False) is None


def test_an_amount_keeps_its_family_in_a_large_unit():
    assert suited_family(made("gamma").y.values / 1e6, has_exposure=False) == "gamma"


def test_by_default_neither_separation_nor_a_far_row_blows_up():
    table = made("poisson")
    table.loc[table.area == "c", "y"] = 0
    model = fitline.fit(table, "y", features=["x", "area"], exposure="years").models["poisson"]
    with pytest.warns(fitline.FitlineWarning):
        far = model.predict({"x": [500.0], "area": ["b"], "years": [1.0]})
    assert far[0] < 4 * model.predict(table.assign(years=1.0)).max()


def test_batches_give_the_fit_in_memory(monkeypatch):
    table = made("gamma", 3000)
    whole = fitted(table, "gamma", errors="cluster:firm").best.summary().terms
    monkeypatch.setattr(samples, "SAMPLE", samples.RowBudget(1, 500, 500))
    monkeypatch.setattr(samples, "PIECE_VALUES", 4000)
    streamed = fitted(table, "gamma", errors="cluster:firm").best.summary().terms
    assert streamed.estimate == pytest.approx(whole.estimate, rel=1e-10)
    assert streamed.robust_std_error == pytest.approx(whole.robust_std_error, rel=1e-9)


def test_tuning_scores_the_fits_that_a_fixed_penalty_gives():
    table, options = made("poisson"), {"features": ["x", "area"], "exposure": "years"}
    options["split"] = "shuffled"
    tuned = fitline.tune(table, "y", "poisson", lambda_=[0, 0.01, 1], **options)
    each = [fitted(table, "poisson", lambda_=value).best.held_out.mse for value in tuned.values]
    assert tuned.held_out_mse == pytest.approx(each, rel=1e-3)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "gamma"}, "values of y .* must be above 0"),
        ({"family": "normal"}, "--family must be poisson, gamma, tweedie or binomial"),
        ({"family": "poisson", "models": "ols"}, "Leave out --model or --family"),
        ({"models": "ols", "exposure": "years"}, "--exposure has no effect on ols"),
        ({"family": "poisson", "exposure": "x"}, "Exposures cannot be negative"),
        ({"family": "tweedie", "power": 2}, "--power must be between 1 and 2"),
    ],
)
def test_bad_requests_are_named(options, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.fit(made("poisson"), "y", **options)


def test_the_screen_hides_only_the_smallest_terms():
    random = np.random.default_rng(0)
    x = random.normal(size=(500, 14))
    table = {f"x{j}": x[:, j] for j in range(14)} | {"y": random.poisson(np.exp(x[:, -1]))}
    shown = str(fitline.fit(table, "y", models=["poisson"]))
    assert "× x13" in shown
    assert "+ 4 smaller terms" in shown
