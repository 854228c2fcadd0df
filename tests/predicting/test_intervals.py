import numpy as np
import polars as pl
import pytest
from every_model import FOR_ANY_TABLE
from hypothesis import given
from hypothesis import strategies as st
from reference import data_file

import fitline
from fitline.comparing import uncertainty
from fitline.evaluation.intervals import calibrate

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")

SPREADS = {
    "even": lambda rows: np.ones(len(rows["a"])),
    "with the prediction": lambda rows: 0.2 + 2 * rows["a"],
    "with a column": lambda rows: np.exp(2.5 * rows["b"]),
    "with a level": lambda rows: np.where(rows["shop"] == "wild", 5, 1),
}


def simulated(random, count, spread="even", skewed=False):
    rows = {"a": random.random(count), "b": random.random(count)}
    rows["shop"] = random.choice(["calm", "still", "wild"], count)
    noise = random.exponential(size=count) - 1 if skewed else random.standard_normal(count)
    return rows | {"y": 5 * rows["a"] + SPREADS[spread](rows) * noise}


def covered(model, rows, level):
    _, lower, upper = model.predict(rows, interval=level)
    return (lower <= rows["y"]) & (rows["y"] <= upper)


@pytest.mark.parametrize("skewed", [False, True])
@pytest.mark.parametrize("spread", SPREADS)
def test_coverage_overall_and_where_the_spread_is_least_and_most(spread, skewed):
    random, shares = np.random.default_rng(0), []
    for _ in range(20):
        model = fitline.fit(simulated(random, 400, spread, skewed), "y", models=["ols"]).best
        new = simulated(random, 1000, spread, skewed)
        sizes, inside = SPREADS[spread](new), covered(model, new, 0.95)
        calm, wild = sizes <= np.quantile(sizes, 0.25), sizes >= np.quantile(sizes, 0.75)
        parts = (
            covered(model, new, 0.5),
            covered(model, new, 0.8),
            inside,
            inside[calm],
            inside[wild],
        )
        shares.append([part.mean() for part in parts])
    np.testing.assert_allclose(np.mean(shares, axis=0), [0.5, 0.8, 0.95, 0.95, 0.95], atol=0.02)


@pytest.mark.parametrize("name", FOR_ANY_TABLE)
def test_every_model_keeps_its_intervals_in_its_file(name, tmp_path):
    random = np.random.default_rng(1)
    data, new = (simulated(random, n, "with the prediction", True) for n in (1500, 4000))
    model = fitline.fit(data, "y", models=[name], features="a", save=tmp_path / "m").best
    loaded = fitline.load(tmp_path / "m")
    np.testing.assert_array_equal(
        loaded.predict(new, interval=0.9), model.predict(new, interval=0.9)
    )
    assert covered(loaded, new, 0.9).mean() == pytest.approx(0.9, abs=0.025)


@pytest.mark.parametrize("count", [19, 30, 60])
def test_small_samples_cover(count):
    random, shares = np.random.default_rng(0), []
    for _ in range(400):
        y, new = random.exponential(size=count) - 1, random.exponential(size=200) - 1
        found = calibrate(np.empty((count, 0)), np.empty(0, int), np.zeros(count), y)
        lower, upper = found.bounds(np.empty((1, 0)), np.zeros(1), 0.95, np.zeros(1))
        shares.append(np.mean((lower <= new) & (new <= upper)))
    assert np.mean(shares) == pytest.approx(0.95, abs=0.01)


def test_too_few_rows_for_the_level_are_refused_before_anything_is_written(tmp_path):
    data = simulated(np.random.default_rng(0), 60)
    model = fitline.fit(data, "y", models=["ols"], features="a").best
    with pytest.raises(
        fitline.FitlineError, match=r"at least 99 .* has 60\. Use --interval 0\.983"
    ):
        fitline.predict(model, data, interval=0.99, output=tmp_path / "out.csv")
    assert not list(tmp_path.iterdir())
    assert (np.diff(model.predict(data, interval=0.983)[1:], axis=0) > 0).all()


def test_skewed_noise_gives_lopsided_intervals():
    data = simulated(np.random.default_rng(0), 1000, skewed=True)
    middle, lower, upper = fitline.fit(data, "y", models=["ols"]).best.predict(data, interval=0.95)
    assert np.median((upper - middle) / (middle - lower)) > 2


@pytest.mark.parametrize("name", ["ols", "terms"])
def test_insurance_charges_stay_sensible(name):
    data = pl.read_csv(data_file("wild/insurance.csv"))
    model = fitline.fit(data, "charges", models=[name]).best
    rows = fitline.predict(model, data, interval=0.95)
    assert (rows["lower"] >= rows["prediction"].clip(upper_bound=0)).all()
    inside = rows.group_by("smoker").agg(pl.col("charges").is_between("lower", "upper").mean())
    np.testing.assert_allclose(inside["charges"], 0.95, atol=0.035)


def test_weights_do_not_change_what_share_of_rows_is_covered():
    random = np.random.default_rng(0)
    data, new = (simulated(random, 3000, "with a column") for _ in range(2))
    data["w"] = SPREADS["with a column"](data) ** -2
    model = fitline.fit(data, "y", models=["ols"], features="a", weights="w").best
    assert covered(model, new, 0.9).mean() == pytest.approx(0.9, abs=0.02)


def test_intervals_widen_far_beyond_the_training_rows():
    model = fitline.fit(simulated(np.random.default_rng(0), 50), "y", models=["ols"], features="a")
    _, lower, upper = model.best.predict({"a": [0.5, 30]}, interval=0.9)
    assert upper[1] - lower[1] > 3 * (upper[0] - lower[0])


def test_a_fit_that_is_not_saved_does_not_calibrate(monkeypatch):
    monkeypatch.setattr(uncertainty, "calibrate", None)
    data = simulated(np.random.default_rng(0), 50)
    assert len(fitline.fit(data, "y", models=["ols"]).best.predict(data)) == 50


@given(
    st.lists(
        st.sampled_from([0, 0, 1, -2.5, 1e6]) | st.floats(-9, 9, width=32),
        min_size=20,
        max_size=300,
    ),
    st.floats(0.01, 0.94),
)
def test_intervals_are_finite_and_hold_their_prediction(errors, level):
    x = np.arange(len(errors), dtype=float)[:, None]
    found = calibrate(x, np.arange(1), x[:, 0], x[:, 0] + errors)
    lower, upper = found.bounds(x, x[:, 0], level, np.zeros(1))
    assert np.isfinite([lower, upper]).all()
    assert ((lower <= x[:, 0]) & (x[:, 0] <= upper)).all()
