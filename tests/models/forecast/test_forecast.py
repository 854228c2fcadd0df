import re

import numpy as np
import polars as pl
import pytest
from every_model import FOR_TIMELINES
from large_tables import shrink
from series import days, months, stores_by_day

import fitline
from fitline.budgets import samples

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


def forecast(table, name="forecast", **options):
    return fitline.fit(table, table.columns[-1], models=[name], **options).best


@pytest.fixture(scope="module")
def stores():
    table = stores_by_day(np.random.default_rng(0))
    is_later = table["date"] >= days(260)[230].item()
    return table.filter(~is_later), table.filter(is_later)


def test_the_baselines_repeat_each_series():
    y = np.random.default_rng(0).normal(size=(2, 72))
    table = pl.DataFrame(
        {"month": np.tile(months(72), 2), "k": ["a"] * 72 + ["b"] * 72, "y": y.ravel()}
    )
    past, new = (
        table.filter((pl.col("month").dt.year() > 2013) == is_new) for is_new in (False, True)
    )
    assert forecast(past, "last_value").predict(new).tolist() == np.repeat(y[:, 47], 24).tolist()
    assert (
        forecast(past, "last_season").predict(new).tolist()
        == np.tile(y[:, 36:48], 2).ravel().tolist()
    )


def test_a_trend_a_smooth_season_and_another_column_are_recovered():
    random, time = np.random.default_rng(0), np.arange(1200)
    price = random.normal(size=1200)
    truth = 0.05 * time + 10 * np.sin(2 * np.pi * time / 365.25) - 3 * price
    table = pl.DataFrame(
        {"date": days(1200), "price": price, "y": truth + random.normal(size=1200)}
    )
    model = forecast(table[:1000])
    assert model.settings == {"seasons": "yearly"}
    assert np.abs(model.predict(table[1000:]) - truth[1000:]).max() < 0.6
    assert model.training.rmse < 1.1
    assert fitline.whatif(model, table[1000:], "price+=1").overall.mean == pytest.approx(
        -3, abs=0.1
    )


def test_it_starts_from_where_the_series_has_got_to():
    y = np.random.default_rng(0).normal(size=300) + 30 * (np.arange(300) > 270)
    model = forecast(pl.DataFrame({"date": days(300), "y": y}))
    assert model.predict({"date": days(305)[300:]}) == pytest.approx(30, abs=1.5)


def test_noise_is_scored_as_noise():
    y = np.random.default_rng(0).normal(size=400)
    assert -0.1 < forecast(pl.DataFrame({"date": days(400), "y": y})).held_out.r2 < 0.02


@pytest.mark.parametrize("seed", range(3))
def test_a_column_that_is_constant_within_each_series_changes_no_forecast(seed):
    random, store = np.random.default_rng(seed), np.repeat(np.arange(12), 60)
    area, growth = random.uniform(100, 900, 12)[store], random.uniform(0, 1, 12)[store]
    table = pl.DataFrame(
        {
            "date": np.tile(days(60), 12),
            "store": [f"s{number}" for number in store],
            "area": area,
            "y": area / 10 + growth * np.tile(np.arange(60), 12) + random.normal(size=720),
        }
    )
    # The mean of three rows at one time is rounded.
    table = pl.concat([table, *(table[10::130].with_columns(pl.col("y") + by) for by in (1, 2))])
    with_area, without = forecast(table), forecast(table.drop("area"))
    assert with_area.predict(table) == pytest.approx(without.predict(table))
    assert with_area.held_out.rmse == pytest.approx(without.held_out.rmse)


def test_many_series_in_one_table(stores):
    past, later = stores
    result = fitline.fit(past, "sales")
    errors = {name: fitline.evaluate(m, later).metrics.rmse for name, m in result.models.items()}
    assert errors["forecast"] < 1.1 * errors.pop("smooth")  # Its calendar suits these sales too.
    assert result.best.name == min(errors, key=errors.get) == "forecast"
    assert errors["forecast"] < 0.7 * errors["last_season"]
    assert 1 / 1.5 < result.best.held_out.rmse / errors["forecast"] < 1.5
    _, lower, upper = result.best.predict(later.with_columns(store=999), interval=0.9)
    assert later["sales"].is_between(pl.Series(lower), pl.Series(upper)).mean() > 0.8


@pytest.mark.parametrize("name", FOR_TIMELINES)
def test_it_is_saved_and_reported_and_its_intervals_widen(name, stores, tmp_path):
    past, later = stores
    model = forecast(past, name, save=tmp_path / "m", report=tmp_path / "r.html")
    rows = later.filter(pl.col("store") == 101)[::7].with_columns(promotion=False)
    found = fitline.load(tmp_path / "m").predict(rows, interval=0.9)
    np.testing.assert_array_equal(found, model.predict(rows, interval=0.9))
    assert (np.diff(found.upper - found.lower) > 0).all()
    with pytest.raises(fitline.FitlineError, match="needs a timeline"):
        forecast(past, name, split="shuffled")


@pytest.mark.parametrize("count", [10, 13, 25])
@pytest.mark.parametrize("shape", [np.ones, np.arange, lambda count: np.arange(count) % 2 * 1e12])
def test_short_and_degenerate_series(count, shape):
    result = fitline.fit({"month": months(count), "y": shape(count) * 1.0}, "y")
    assert np.isfinite(result.best.predict({"month": months(count + 6)}, interval=0.9)).all()


def test_a_streamed_table_is_forecast_from_its_latest_rows(stores, tmp_path, monkeypatch):
    past, later = stores
    whole = fitline.evaluate(forecast(past), later).metrics.rmse
    past.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "past.csv")
    shrink(monkeypatch, sample_rows=500)
    monkeypatch.setattr(samples, "FORECAST", samples.RowBudget(0, 700, 700))
    model = fitline.fit(tmp_path / "past.csv", "sales", models=["forecast"]).best
    assert fitline.evaluate(model, later).metrics.rmse < 1.25 * whole


def test_a_walk_is_never_forecast_by_its_last_week():
    names = ["last_value", "last_season", "forecast"]
    walks = np.random.default_rng(0).normal(size=(25, 150)).cumsum(axis=1)
    picks = {fitline.fit({"date": days(150), "y": y}, "y", models=names).best.name for y in walks}
    assert picks == {"last_value", "forecast"}


def test_the_level_of_a_panel_is_the_average_of_its_series():
    random = np.random.default_rng(0)
    sizes, growth = np.repeat([10, 100, 1000], 60), np.tile(1.02 ** np.arange(-59, 1), 3)
    sales = sizes * growth * random.lognormal(0, 0.02, 180)
    table = {"month": np.tile(months(60), 3), "city": np.repeat([*"abc"], 60), "sales": sales}
    finding = fitline.fit(table, "sales", models=["forecast"]).best.predictor.card.findings[0]
    assert float(re.search(r"a level of (\d+)", finding)[1]) == pytest.approx(370, rel=0.05)


def figures_in(sentence):
    return [float(text.replace(",", "")) for text in re.findall(r"-?\d[\d,]*(?:\.\d+)?", sentence)]


def test_the_findings_are_those_of_the_forecasts():
    # A season that grows faster than the level, and a column that ends far from its mean.
    random, steps = np.random.default_rng(0), np.arange(120)
    driver = steps / 2 + random.normal(0, 1, 120)
    season = (1 + steps**2 / 200) * np.tile([1, -1, 0, 2, -2, 1, 0, -1, 2, -1, 0, -1], 10)
    y = 4 * driver - 100 + season + random.normal(0, 3, 120)
    model = forecast(pl.DataFrame({"month": months(120), "driver": driver, "y": y}))
    assert model.predictor.fitted.courses[0].states.profiles.any()
    future = pl.DataFrame({"month": months(144)[120:], "driver": [driver[-1]] * 24})
    soon, later = model.predict(future).reshape(2, 12)
    level, cycle, *_, effect = map(figures_in, model.predictor.card.findings)
    assert level == pytest.approx([soon.mean(), 12, 12, later.mean()], rel=0.005)
    # Real months are not quite evenly spaced.
    assert cycle == pytest.approx([12, np.ptp(soon), soon.min(), soon.max()], rel=0.01)
    moved = model.predict(future.with_columns(pl.col("driver") + effect[1]))[:12]
    assert effect[0] == pytest.approx((moved - soon).mean(), rel=0.02)
