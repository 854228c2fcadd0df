from itertools import pairwise

import dask.array as da
import numpy as np
import pyfixest as pf
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from panels import fixest_columns, panel, robust_columns

import fitline
from fitline.budgets import inference as budgets
from fitline.execution.source import Source
from fitline.linear.covariance.choice import ErrorChoice
from fitline.linear.covariance.meat import dependent_meat
from fitline.linear.covariance.totals import KeyedScores, KeyTotals, number_keys, order_keys

TABLE = panel()
SERIES = TABLE.assign(t=np.random.default_rng(0).permutation(len(TABLE)) - 100.5)
OLS = {"features": ["x", "z"], "models": "ols"}


def newey_west(lags, **ids):
    return {"vcov": "NW", "vcov_kwargs": {"lag": lags, **ids}}


@pytest.mark.parametrize("weights", [None, "w"])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"errors": "classical"}, {"vcov": "iid"}),
        ({"group": "firm"}, {"vcov": {"CRV1": "firm"}}),
        ({"errors": "cluster:Firm, year"}, {"vcov": {"CRV1": "firm+year"}}),
        ({"errors": "hac:5", "time": "t"}, newey_west(5, time_id="t")),
    ],
)
def test_fit_agrees_with_pyfixest_after_saving(ours, theirs, weights, tmp_path):
    fitline.fit(SERIES, "y", weights=weights, **ours, **OLS).best.save(tmp_path / "model")
    terms = fitline.load(tmp_path / "model").summary().terms
    peer = pf.feols("y ~ x + z", SERIES, weights=weights, **theirs)
    assert_allclose(robust_columns(terms), fixest_columns(peer), rtol=1e-7, atol=1e-14)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"groups": TABLE["firm"]}, {"vcov": {"CRV1": "firm"}}),
        ({"groups": TABLE[["firm", "year"]]}, {"vcov": {"CRV1": "firm+year"}}),
        (
            {"errors": "hac:3", "groups": TABLE["firm"], "time": TABLE["year"]},
            newey_west(3, time_id="year", panel_id="number"),
        ),
        (
            {"errors": "hac:2", "time": TABLE["year"]},
            newey_west(2, time_id="year", panel_id="number") | {"vcov": "DK"},
        ),
    ],
)
def test_the_class_agrees_with_pyfixest(ours, theirs):
    rows = TABLE[["x", "z"]], TABLE["y"], TABLE["w"]
    terms = fitline.LinearRegression().fit(*rows).summary(*rows, **ours).terms
    peer = pf.feols("y ~ x + z", TABLE, weights="w", **theirs)
    assert_allclose(robust_columns(terms), fixest_columns(peer), rtol=1e-7, atol=1e-14)


def test_the_class_takes_clusters_by_name_or_on_dask_and_skips_rows_of_no_weight():
    x, y, weights = TABLE[["x", "z"]], TABLE["y"], (TABLE["firm"] != "f3").to_numpy(float)
    used = TABLE[weights > 0]
    peer = smf.ols("y ~ x + z", used).fit(cov_type="cluster", cov_kwds={"groups": used["year"]})
    model = fitline.LinearRegression().fit(x, y, weights)
    named = model.summary(TABLE[["year", "z", "x"]], y, weights, errors="cluster:year")
    assert_allclose(named.covariance(robust=True), peer.cov_params())
    assert named.errors == "clustered by year"
    lazy = da.from_array(x.to_numpy(), chunks=(100, 2)), y.to_numpy(), weights
    model = fitline.LinearRegression().fit(*lazy)
    assert_allclose(model.summary(*lazy, groups=TABLE["year"]).terms.robust_std_error, peer.bse)
    kept = {"maxlags": 4, "use_correction": True}
    peer = smf.ols("y ~ x + z", used).fit(cov_type="HAC", cov_kwds=kept)
    assert_allclose(model.summary(*lazy, errors="hac:4").terms.robust_std_error, peer.bse)


@given(st.integers(0, 999), st.sampled_from(["cluster", "hac"]), st.integers(0, 30), st.booleans())
def test_any_batches_and_budget_give_the_sum_over_pairs(seed, kind, lags, tight):
    rng = np.random.default_rng(seed)
    keys = np.column_stack([rng.integers(-2, 3, 90) * 10**15, rng.integers(0, 25, 90)])
    scores = KeyedScores(rng.normal(size=(90, 2)), keys)
    edges = [0, *np.sort(rng.integers(0, 90, 4)), 90]
    source = Source([scores.take(slice(*ends)) for ends in pairwise(edges)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budgets, "KEY_TOTAL_VALUES", 30 if tight else 10**6)
        choice = ErrorChoice(kind, ("a", "b"), lags=lags)
        runs = source.reduce(KeyTotals.of, KeyTotals.merge).runs(source)
        meat, _ = dependent_meat(choice, runs, 90, 1)
    same = keys[:, None] == keys[None]
    if kind == "cluster":
        pairs, units = same.any(axis=2), len(set(keys[:, 0]))
    else:
        ranks = np.array([len(set(keys[(keys[:, 0] == a) & (keys[:, 1] < t), 1])) for a, t in keys])
        pairs = same[..., 0] * np.maximum(1 - abs(ranks[:, None] - ranks) / (lags + 1), 0)
        units = len(set(keys[:, 1]))
    expected = scores.values.T @ pairs @ scores.values * units / (units - 1)
    assert_allclose(meat.matrix, expected, atol=1e-9)


@given(st.lists(st.floats(allow_nan=False, allow_subnormal=False), min_size=2, max_size=2))
def test_keys_keep_equality_and_order(pair):
    same, order = number_keys(np.array(pair)), order_keys(np.array(pair))
    assert (same[0] == same[1]) == (order[0] == order[1]) == (pair[0] == pair[1])
    assert (order[0] < order[1]) == (pair[0] < pair[1])


def test_the_default_lags_follow_how_long_errors_last():
    rng = np.random.default_rng(0)
    x, shocks = rng.normal(size=(500, 1)), rng.normal(size=600)
    lasting = np.convolve(shocks, 0.9 ** np.arange(101), "valid")
    lags = [
        fitline.LinearRegression().fit(x, y).summary(x, y, errors="hac").to_dict()["errors"]["lags"]
        for y in (shocks[:500], lasting)
    ]
    assert lags[0] == 5 and 20 < lags[1] < 80


def test_the_screen_what_if_and_json_use_the_same_errors():
    result = fitline.fit(TABLE, "y", group="firm", **OLS)
    assert "Standard errors are clustered by firm (40 clusters)." in " ".join(str(result).split())
    record = result.to_dict()["models"]["ols"]["inference"]
    slope = record["terms"]["x"]
    assert record["errors"]["kind"] == "cluster" and record["errors"]["df"] == 39
    answer = fitline.whatif(result.best, TABLE, "x+=1").to_dict()
    assert answer["interval_method"] == "clustered"
    assert_allclose(
        [answer["lower"], answer["upper"]], [slope["robust_lower"], slope["robust_upper"]]
    )


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        ("robust", "must be classical, hc3"),
        ("hac:-1", "whole number of lags"),
        ("cluster:a,b,c", "must be classical, hc3"),
        ("cluster:frim", "firm"),
        ("cluster:one", "Every row has the same one"),
    ],
)
def test_a_wrong_choice_is_named(errors, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.fit(TABLE.assign(one=1), "y", errors=errors, **OLS)
