import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as formulas
from numpy.testing import assert_allclose
from reference import data_file

import fitline


def least_squares(table, target, **options):
    return fitline.fit(table, target=target, models=["ols"], **options).best


def test_levels_weights_and_hc3_agree_with_statsmodels_after_saving(tmp_path):
    table = pd.read_csv(data_file("wild/insurance.csv"))
    table["weight"] = np.random.default_rng(0).uniform(1, 9, len(table))
    features = ["region", "smoker", "age"]
    least_squares(table, "charges", features=features, weights="weight").save(tmp_path / "model")
    terms = pd.DataFrame(fitline.load(tmp_path / "model").summary().terms.to_dict())
    theirs = formulas.wls("charges ~ region + smoker + age", table, weights=table["weight"]).fit()
    names = [name.replace("[T.", "=").rstrip("]") for name in theirs.params.index[1:]]
    ours = terms.set_index("term").loc[["(intercept)", *names]]
    assert len(ours) == len(terms)
    assert_allclose(
        ours[["estimate", "std_error", "hc3_std_error"]].T,
        [theirs.params, theirs.bse, theirs.HC3_se],
    )


def test_redundant_columns_are_named_and_have_no_tests():
    features = ["X2", "X3", "X4", "X7"]
    model = least_squares(data_file("wild/ENB2012_data.xlsx"), "Y1", features=features)
    statistics = model.summary()
    assert statistics.redundant == ("X4",) and model.coefficients["X4"] == 0
    assert list(np.isnan(statistics.terms.p)) == [False, True, True, True, False]


def test_a_wide_table_gives_the_same_predictions_in_any_units():
    table = pd.read_csv(data_file("wild/peach_spectra_brix.csv"))
    rescaled = table.assign(wl100=table["wl100"] * 1e6)
    first, second = (least_squares(t[:40], "Brix").predict(t[40:]) for t in (table, rescaled))
    assert_allclose(first, second, rtol=1e-6)


def test_only_least_squares_has_a_summary():
    table = pd.DataFrame({"x": np.arange(20.0) ** 0.5, "y": np.arange(20.0) % 7})
    model = fitline.fit(table, target="y", models=["mean"]).best
    assert (model.intercept, model.coefficients) == (pytest.approx(table["y"].mean()), {})
    with pytest.raises(fitline.FitlineError, match="no standard errors"):
        model.summary()
