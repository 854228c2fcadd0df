"""Formulas with absorbed effects, against pyfixest and against least squares on dummies."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyfixest as pf
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from panels import fixest_columns, panel, robust_columns
from reference import data_file

import fitline
from fitline.budgets import inference as budgets

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*(singleton|multicollinearity)")
TABLE = panel().assign(industry=lambda t: t["number"] // 8, size=lambda t: t["number"] % 7.0)
# The first row is alone in its year. Without it, the second is alone in its firm.
LONELY = TABLE.head(3).assign(firm=["g", "g", "h"], number=[98, 98, 99], year=[1990, 2003, 2004])
WITH_SINGLETONS = pd.concat([TABLE, LONELY], ignore_index=True)


def fit(formula, table=TABLE, **options):
    return fitline.fit(table, formula=formula, folds=2, **options)


def clustered(formula, table, columns, **options):
    """By copies of the columns: where a cluster has an effect's name, pyfixest 0.60 may take
    another effect for the nested one, depending on their order."""
    copies = {f"by_{name}": table[name] for name in columns.split(",")}
    return pf.feols(formula, table.assign(**copies), vcov={"CRV1": "+".join(copies)}, **options)


def assert_agrees(model, peer):
    ours = robust_columns(model.summary().terms)
    assert_allclose(ours[:, np.isfinite(ours[0])], fixest_columns(peer), rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize("clusters", [None, "firm", "kind", "firm,year"])
@pytest.mark.parametrize(
    ("formula", "weights"),
    [
        ("y ~ x + z | firm", None),
        ("y ~ x + z | firm + year", "w"),
        ("y ~ x + size + x:z | number + year + kind", None),
    ],
)
def test_unbalanced_panels_with_singletons_agree_with_pyfixest(formula, weights, clusters):
    errors = f"cluster:{clusters}" if clusters else "classical"
    model = fit(formula, WITH_SINGLETONS, weights=weights, errors=errors).best
    if clusters:
        assert_agrees(model, clustered(formula, WITH_SINGLETONS, clusters, weights=weights))
    else:
        assert_agrees(model, pf.feols(formula, WITH_SINGLETONS, weights=weights, vcov="iid"))


@pytest.mark.parametrize("cluster", ["firm", "industry", "year"])
def test_clustered_errors_count_collinear_effects_as_fixest_does(cluster):
    formula = "y ~ x + z | firm + industry"
    peer = clustered(formula, TABLE, cluster)
    assert_agrees(fit(formula, errors=f"cluster:{cluster}").best, peer)


@pytest.mark.parametrize("split", [{"time": "year"}, {"group": "firm"}, {}])
def test_newey_west_runs_within_the_series_of_a_panel(split):
    model = fit("y ~ x + z | firm", errors="hac:2", **split).best
    within = {"lag": 2, "time_id": "year", "panel_id": "number"}
    assert_agrees(model, pf.feols("y ~ x + z | firm", TABLE, vcov="NW", vcov_kwargs=within))


def test_classical_and_hc3_errors_and_predictions_are_those_of_dummies(tmp_path):
    formula = "log(y) ~ x + kind | firm + year + industry"
    fit(formula, weights="w", split="shuffled", save=tmp_path / "model")
    model = fitline.load(tmp_path / "model")
    peer = smf.wls("np.log(y) ~ x + kind + firm + C(year)", TABLE, weights=TABLE["w"]).fit()
    terms, names = model.summary().terms, ["x", "kind[T.b]", "kind[T.c]"]
    assert_allclose(
        [terms.std_error, terms.robust_std_error], [peer.bse[names], peer.HC3_se[names]]
    )
    factor = TABLE["w"] @ TABLE["y"] / (TABLE["w"] @ np.exp(peer.fittedvalues))
    assert_allclose(model.predict(TABLE), np.exp(peer.fittedvalues) * factor)
    assert_allclose(model.summary().model.aic, peer.aic)


def test_a_column_can_be_absorbed_and_be_a_number_and_dates_can_be_levels():
    table = TABLE.assign(day=pd.to_datetime(TABLE["year"].astype(str)))
    peer = smf.ols("y ~ x + year:x + C(year)", table).fit()
    for absorbed in "year", "day":
        model = fit(f"y ~ x + year:x | {absorbed}", table, split="shuffled").best
        assert_allclose(model.predict(table), peer.fittedvalues)


def test_a_new_level_gets_the_average_effect():
    model = fit("y ~ x | firm").best
    with pytest.warns(fitline.FitlineWarning, match="Unseen levels"):
        assert_allclose(
            model.predict({"x": [TABLE["x"].mean()], "firm": ["new"]}), TABLE["y"].mean()
        )


def test_what_if_follows_the_table_and_knows_what_it_cannot_tell():
    model = fit("y ~ x + size | firm + year", group="firm").best
    terms, answer = model.summary().terms, fitline.whatif(model, TABLE, "x+=1").to_dict()
    assert_allclose(
        [answer["lower"], answer["upper"]], [terms.robust_lower[0], terms.robust_upper[0]]
    )
    assert fitline.whatif(model, TABLE, "size+=1").to_dict()["lower"] is None
    moved = fitline.whatif(model, TABLE, "year=2003").to_dict()
    assert moved["interval_method"] == "jackknife" and moved["lower"] < moved["upper"]
    logged = fit("log(y) ~ x + size | firm + year", group="firm").best
    assert fitline.whatif(logged, TABLE, "x+=1").to_dict()["interval_method"] == "clustered"


def test_small_batches_and_dask_give_the_same_table(monkeypatch):
    formula, options = "log(y) ~ poly(x, 2) + kind | firm + year", {"errors": "cluster:firm,year"}
    whole = robust_columns(fit(formula, WITH_SINGLETONS, **options).best.summary().terms)
    monkeypatch.setattr(budgets, "FORMULA_BLOCK_VALUES", 500)
    monkeypatch.setattr(budgets, "KEY_TOTAL_VALUES", 1000)
    for table in WITH_SINGLETONS, dd.from_pandas(WITH_SINGLETONS, npartitions=3):
        assert_allclose(robust_columns(fit(formula, table, **options).best.summary().terms), whole)


@pytest.mark.parametrize(
    ("formula", "union"),
    [
        ("lwage ~ union + educ + exper + I(exper^2)", [0.173462, 0.028167]),
        ("lwage ~ union + married | nr + year", [0.083370, 0.023060]),
    ],
)
def test_the_wage_panel_is_clustered_by_person_without_being_told(formula, union):
    result = fitline.fit(data_file("traps/new_rows/wage_panel.csv"), formula=formula)
    found = result.to_dict()["models"]["ols"]["inference"]["terms"]["union"]
    assert_allclose([found["estimate"], found["robust_std_error"]], union, atol=1e-6)
    text = str(result)
    assert text.index("Std. error") < text.index("clustered by nr") < text.index("RMSE")
