import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from statsmodels.regression.linear_model import OLS, WLS
from statsmodels.stats.outliers_influence import variance_inflation_factor
from threadpoolctl import threadpool_limits

from fitline import FitlineError, LinearRegression

I = np.arange(8.0)  # noqa: E741
E = np.array([1, -1, -1, 1, -1, 1, 1, -1.0])


def sample(rows=60, columns=3):
    random = np.random.default_rng(0)
    x = random.normal(2, 1, (rows, columns)) + random.normal(size=(rows, 1))
    return x, 1 + x[:, 0] + random.normal(size=rows) * x[:, 1], random.uniform(0.2, 3, rows)


def with_ones(x):
    return np.column_stack([np.ones(len(x)), x])


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("shape", [(60, 3), (2500, 70)])
@threadpool_limits.wrap(1)  # On a busy machine, threads make small decompositions slow.
def test_terms_and_model_agree_with_statsmodels(intercept, weighted, shape):
    x, y, weights = sample(*shape)
    weights = weights if weighted else None
    model = LinearRegression(fit_intercept=intercept).fit(x, y, weights)
    ours = model.summary(x, y, weights, level=0.9)
    peer = WLS(y, with_ones(x) if intercept else x, weights if weighted else 1.0)
    plain, robust = peer.fit(), peer.fit(cov_type="HC3", use_t=True)
    for prefix, result in ("", plain), ("hc3_", robust):
        found = [getattr(ours.terms, prefix + n) for n in ("std_error", "t", "p", "lower", "upper")]
        wanted = [result.bse, result.tvalues, result.pvalues, *result.conf_int(0.1).T]
        assert_allclose(found, wanted, rtol=1e-7)
        assert_allclose(ours.covariance(robust=bool(prefix)), result.cov_params(), 1e-7, 1e-14)
        factors = np.linspace(-1, 2, len(result.params))
        contrast = ours.contrast(factors, robust=bool(prefix))
        assert contrast.p == pytest.approx(result.t_test(factors).pvalue, rel=1e-7)
    names = "nobs df_model df_resid scale rsquared rsquared_adj fvalue f_pvalue llf aic bic"
    wanted = np.array([getattr(plain, name) for name in names.split()]) ** (
        [1] * 3 + [0.5] + [1] * 7
    )
    assert_allclose(list(ours.model.to_dict().values()), [*wanted, weighted], rtol=1e-8)


def test_inflation_factors_and_standardised_coefficients():
    x, y, _ = sample()
    terms = LinearRegression().fit(x, y).summary().terms
    assert_allclose(terms.vif[1:], [variance_inflation_factor(with_ones(x), j) for j in (1, 2, 3)])
    assert_allclose(
        terms.standardized[1:], OLS(y / y.std(), with_ones(x / x.std(0))).fit().params[1:]
    )


@pytest.mark.parametrize("form", [np.asarray, pd.DataFrame, sparse.csc_array])
def test_rows_agree_with_statsmodels(form):
    x, y, weights = sample()
    rows = LinearRegression().fit(form(x), y, weights).summary(form(x), y, weights).rows
    roots = np.sqrt(weights)
    influence = OLS(roots * y, roots[:, None] * with_ones(x)).fit().get_influence()
    assert_allclose(rows.residual * roots, influence.resid)
    assert_allclose(rows.leverage, influence.hat_matrix_diag)
    assert_allclose(rows.standardized_residual, influence.resid_studentized_internal)
    assert_allclose(rows.studentized_residual, influence.resid_studentized_external)
    assert_allclose(rows.cooks_distance, influence.cooks_distance[0])


def test_the_table_of_rows_outlives_the_arrays_that_it_was_made_from():
    x, y, weights = sample()
    model = LinearRegression().fit(x, y, weights)
    wanted, later = model.summary(x, y, weights).rows, model.summary(x, y, weights)
    x[:], y[:], weights[:] = 0, 0, 1
    assert_allclose(pickle.loads(pickle.dumps(later)).rows.cooks_distance, wanted.cooks_distance)


def test_intervals_agree_with_statsmodels():
    x, y, weights = sample()
    model = LinearRegression().fit(x, y, weights)
    ours = model.predict_interval(x[:9] + 3, 0.8, sample_weight=weights[:9])
    theirs = (
        WLS(y, with_ones(x), weights)
        .fit()
        .get_prediction(with_ones(x[:9] + 3), weights=weights[:9])
    )
    assert_allclose(list(ours.to_dict().values()), theirs.summary_frame(0.2).T)


def test_the_scale_of_the_weights_changes_no_interval():
    x, y, _ = sample()
    light, heavy = (LinearRegression().fit(x, y, w).predict_interval(x) for w in (None, 1000.0))
    assert_allclose(light.prediction_upper, heavy.prediction_upper)


@pytest.mark.parametrize("unit", [1, 1e-9, 1e15, 1e-100, 1e100])
def test_units_do_not_change_a_p_value(unit):
    terms = LinearRegression().fit(unit * I[:, None], 5 + 0.1 * I + E).summary().terms
    assert terms.p[1] == pytest.approx(0.594953, abs=1e-6)


@pytest.mark.parametrize("offset", [1.7e9, 1e15])
def test_offsets_do_not_change_a_standard_error(offset):
    terms = LinearRegression().fit(offset + I[:, None], 20 + 2 * I + E / 4).summary().terms
    assert (terms.estimate[1], terms.std_error[1]) == pytest.approx((2, 0.0445435), abs=1e-7)


def test_rows_of_zero_weight_are_not_counted():
    statistics = LinearRegression().fit(I[:, None], 1 + 2 * I + E, I < 4).summary()
    assert statistics.model.df_residual == 2
    assert statistics.terms.p[1] == pytest.approx(0.0871, abs=1e-4)


@pytest.mark.parametrize(("rows", "levels"), [(60, 3), (20_000, 3), (20_000, 80)])
def test_only_what_the_data_identifies_is_tested(rows, levels):
    numbers, y, _ = sample(rows, 2)
    dummies = np.eye(levels)[np.arange(rows) % levels]
    x = np.column_stack([dummies, numbers])
    model = LinearRegression().fit(x, y)
    ours, reduced = model.summary(x, y), OLS(y, with_ones(x[:, 1:])).fit()
    assert ours.redundant == (f"x{levels - 1}",)
    assert ours.model.df_residual == reduced.df_resid
    assert np.isnan([ours.terms.p[:-2], ours.terms.hc3_p[:-2], ours.terms.lower[:-2]]).all()
    assert_allclose(ours.terms.std_error[-2:], reduced.bse[-2:])
    assert ours.contrast({"x1": 1, "x0": -1}).p == pytest.approx(reduced.pvalues[1])
    assert np.isnan(ours.contrast({"x1": 1}).p)
    assert np.isfinite(model.predict_interval(x).prediction_upper).all()
    assert np.isnan(model.predict_interval(x[:1] * 2).prediction_upper).all()
    assert "cannot identify" in " ".join(repr(ours).split())


def test_a_repeat_in_other_units_leaves_the_intercept_identified():
    x, y, _ = sample()
    ours = LinearRegression().fit(np.column_stack([x, x[:, 0] * 2.54]), y).summary()
    assert_allclose(ours.terms.p[[0, 2, 3]], OLS(y, with_ones(x)).fit().pvalues[[0, 2, 3]])
    assert np.isnan(ours.terms.p[[1, 4]]).all()


def test_a_row_with_a_column_to_itself_leaves_only_that_column_without_hc3():
    x, y, _ = sample()
    alone = np.column_stack([x, np.arange(60) == 0])
    ours = LinearRegression().fit(alone, y).summary(alone, y)
    assert_allclose(ours.terms.hc3_std_error[:4], OLS(y[1:], with_ones(x[1:])).fit().HC3_se)
    assert np.isnan([ours.terms.hc3_p[4], ours.rows.cooks_distance[0]]).all()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("y", [np.full(8, 0.1), 1 + 2 * I, np.array([1.0, 5]), np.array([3.0])])
def test_without_residuals_there_is_nothing_to_test(y):
    x = I[: len(y), None]
    statistics = LinearRegression().fit(x, y).summary(x, y)
    assert np.isnan([statistics.terms.p, statistics.terms.hc3_p]).all()
    assert np.isnan(statistics.model.r2) == (np.ptp(y) == 0)
    assert statistics.to_dict()["terms"]["x0"]["p"] is None
    assert "nan" not in repr(statistics)


def test_other_rows_than_the_training_rows_are_refused():
    x, y, weights = sample()
    model = LinearRegression().fit(x, y)
    for wrong in (x[1:], y[1:]), (x, y[::-1]), (x, y, weights):
        with pytest.raises(FitlineError, match="not the rows"):
            model.summary(*wrong)


def test_restricted_and_wide_fits_have_no_tests():
    x, y, _ = sample()
    with pytest.raises(FitlineError, match="restricted"):
        LinearRegression(positive=True).fit(x, y).summary()
    with pytest.raises(FitlineError, match="more columns than rows"):
        LinearRegression().fit(*sample(5, 200)[:2]).summary()


def test_one_of_several_targets_is_chosen():
    x, y, other = sample()
    both = np.column_stack([other, y])
    model = LinearRegression().fit(x, both)
    assert_allclose(
        model.summary(x, both, target=1).terms.hc3_std_error, OLS(y, with_ones(x)).fit().HC3_se
    )
    with pytest.raises(FitlineError, match="Choose one target"):
        model.summary()


def test_a_summary_needs_no_rows_and_shows_names_as_text():
    x, y, _ = sample(20_000)
    saved = pickle.dumps(
        LinearRegression().fit(pd.DataFrame(x, columns=["<b>", "TV", "\x1b[31m"]), y)
    )
    statistics = pickle.loads(saved).summary()
    assert len(saved) < 3000
    assert "&lt;b&gt;" in statistics._repr_html_()
    assert "TV" in repr(statistics) and "\x1b" not in repr(statistics)
