"""Known answers on the Advertising table, through the whole workflow."""

import pytest
from reference import data_file

import fitline


def fit(model, **options):
    data = data_file("textbook/Advertising_cs109.csv")
    return fitline.fit(data, "Sales", models=[model], **options).best


def test_line_on_tv():
    model = fit("ols", features=["TV"])
    assert model.intercept == pytest.approx(7.0325935491, abs=1e-10)
    assert model.coefficients == pytest.approx({"TV": 0.0475366404}, abs=1e-10)
    assert model.training.r2 == pytest.approx(0.611875, abs=1e-6)


def test_a_holdout_model_learns_from_the_training_rows_only():
    model = fit("ols", features=["TV"], holdout=0.2, seed=310)
    assert (model.intercept, model.coefficients["TV"]) == pytest.approx(
        (7.08543108, 0.04665056), abs=1e-8
    )
    assert model.predict({"TV": [100]}) == pytest.approx([11.75048733], abs=1e-8)


def test_held_out_metrics():
    held_out = fit("ols", features=["TV"], holdout=0.4, seed=66).held_out
    assert (held_out.mse, held_out.mae, held_out.max_error, held_out.r2) == pytest.approx(
        (12.7530745853, 2.8512091556, 8.2158759141, 0.5593925134), abs=1e-10
    )


@pytest.mark.parametrize(
    ("k", "mse"), [(1, 22.134375), (9, 13.0758645833), (10, 13.739438125), (70, 15.8055805102)]
)
def test_knn(k, mse):
    model = fit("knn", features=["TV"], holdout=0.4, seed=66, k=k)
    assert model.held_out.mse == pytest.approx(mse, abs=1e-10)


@pytest.mark.parametrize(
    ("model", "penalty", "coefficients"),
    [
        ("ols", None, [0.0457646455, 0.1885300169, -0.0010374930]),
        ("ridge", 0.1, [0.0382683338, 0.1553969151, 0.0071896385]),
        ("lasso", 0.1, [0.0446450233, 0.1815766642, 0]),
    ],
)
def test_linear_models_on_every_column(model, penalty, coefficients):
    found = list(fit(model, lambda_=penalty).coefficients.values())
    assert found == pytest.approx(coefficients, abs=1e-10)
    assert (found[2] == 0) == (model == "lasso")
