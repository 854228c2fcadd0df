"""The split follows the table."""

import calendar

import numpy as np
import polars as pl
import pytest
from reference import data_file
from series import days, months

import fitline
from fitline.models import registry

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(2, 240))
SHUFFLED, FORWARD = "5 shuffled folds", "each predicted from earlier rows"
BIRTHS = np.datetime64("1950-01-01") + RANDOM.integers(0, 18_000, 240)
PEOPLE = np.repeat(RANDOM.permutation(5000)[:40], 6)
OWN = np.repeat(RANDOM.normal(0, 2, 40), 6)


def validation(table, **options):
    return fitline.fit(table, "y", models=["mean"], **options).to_dict()["validation"]


@pytest.mark.parametrize(
    "columns",
    [
        {"when": days(240)},
        {"signup_date": days(240)},
        {"week ending": days(240, step=7)},
        {"period": months(240)},
        {"traded": np.busday_offset("2020-01-01", np.arange(240))},
        {"sold": np.datetime64("2020-01-01") + RANDOM.integers(0, 900, 240)},
        {"stamp": np.datetime64("2020-01-01T00", "us") + np.arange(240) * 3_600_000_000},
        {"Year": 1780 + np.arange(240)},
        {"yyyy": 2000 + np.arange(240) // 12, "mm": 1 + np.arange(240) % 12},
        {"week": np.arange(240) % 60, "store": np.arange(240) // 60},
        {"born": BIRTHS, "date": days(240)},
        {"when": [f"{1960 + n // 4} Q{n % 4 + 1}" for n in range(240)]},
        {"fiscal_year": 2000 + np.arange(240) // 12, "name": list(calendar.month_abbr)[1:] * 20},
        {"year": 1960 + np.arange(240) // 4, "part": ["Q1", "Q2", "Q3", "Q4"] * 60},
        {"year": 2000 + np.arange(240) // 52, "week_no": np.arange(240) % 52 + 1},
        {"clock": [f"{8 + n // 60:02}:{n % 60:02}" for n in range(240)]},
        {"timestamp": 1_600_000_000 + 3600 * np.arange(240)},
        {"created_at": 1_600_000_000 + np.cumsum(np.arange(240) ** 2 % 9973)},
        {"ts": 1_600_000_000_000 + np.cumsum(1 + np.arange(240) ** 3 % 99_999_989)},
    ],
    ids=" and ".join,
)
def test_timelines_are_validated_forward_in_any_order(columns):
    table = pl.DataFrame(columns | {"x": X, "y": Y + np.arange(240) / 50})
    results = [
        fitline.fit(rows, "y", models=["ols", "forecast"]).to_dict()
        for rows in (table, table.sample(fraction=1, shuffle=True, seed=1))
    ]
    assert FORWARD in results[0]["validation"]
    assert "born" not in results[0]["validation"]
    for name, model in results[0]["models"].items():
        assert model["held_out"] == pytest.approx(results[1]["models"][name]["held_out"])
    assert validation(table, split="shuffled") == SHUFFLED


@pytest.mark.parametrize(
    "columns",
    [
        {"birth_date": np.datetime64("2001-01-01") + RANDOM.integers(0, 900, 240), "x": X},
        {"d": BIRTHS, "x": X},
        {"hired": np.datetime64("2020-01-01") + np.arange(240) ** 2 % 900, "x": X},
        {"year": RANDOM.integers(1970, 2020, 240), "x": X},
        {"x": np.arange(240.0)},
        {"birth_timestamp": 1_000_000_000 + np.arange(240) ** 3, "x": X},
        {"signup_time": 1_600_000_000 + np.arange(240) ** 3, "x": X},
        {"run_time": np.arange(240) ** 3, "x": X},
        {
            "clock": [f"{8 + n % 60 // 6:02}:{n % 6}0" for n in range(240)],
            "k": np.arange(240) // 60,
        },
        {"a": RANDOM.integers(0, 4, 240), "b": RANDOM.choice([*"abc"], 240), "y": Y.round()},
        {"age": RANDOM.integers(20, 60, 240)},
        {"length": X.round(1), "y": (X + Y).round(1)},
        {"school": np.arange(240) % 12 + 8, "x": X, "y": np.arange(240) % 12 + Y},
        {"dose": np.arange(240) // 20, "time": np.arange(240) % 10, "y": np.arange(240) // 20 + Y},
        {"town": [f"t{n}" for n in PEOPLE], "x": X, "y": OWN + Y},
    ],
    ids=" and ".join,
)
def test_other_tables_are_shuffled_without_a_word(columns):
    result = fitline.fit(pl.DataFrame({"y": Y} | columns), "y", models=["mean"])
    assert result.to_dict()["validation"] == SHUFFLED
    assert not result.notices


@pytest.mark.parametrize(
    "columns",
    [
        {"nr": PEOPLE},
        {"patient": [f"p{n}" for n in PEOPLE]},
        {"q": PEOPLE},
        {"country": [f"c{n}" for n in PEOPLE], "year": 2000 + np.arange(240) % 6},
        {"name": [f"n{n}" for n in PEOPLE], "visit": np.arange(240) % 6},
    ],
    ids=" and ".join,
)
def test_subjects_have_one_error_when_new_and_one_when_known(columns, tmp_path):
    table, subject = pl.DataFrame(columns | {"x": X, "y": X + OWN + Y / 2}), next(iter(columns))
    result = fitline.fit(table, "y", save=tmp_path / "m")
    found, model = result.to_dict(), fitline.load(tmp_path / "m")
    assert found["validation"] == f"5 folds, keeping each {subject} together"
    assert subject not in found["features"]
    assert model.held_out.rmse == pytest.approx(np.hypot(OWN.std(), 0.5), rel=0.15)
    assert found["models"][model.name]["known_subjects"]["rmse"] == pytest.approx(0.57, rel=0.25)
    assert fitline.evaluate(model, table).metrics.rmse < 0.7
    assert fitline.evaluate(model, table.drop(subject)).metrics.rmse > 1.5


@pytest.mark.parametrize(("name", "prefix"), [("store", ""), ("customer_id", ""), ("user_id", "u")])
def test_subjects_that_recur_along_a_timeline_are_learned(name, prefix):
    random = np.random.default_rng(1)
    who, when = random.integers(0, 20, 240), random.choice(days(60), 240)
    labels = [f"{prefix}{number}" for number in who]
    table = {"date": when, name: labels, "y": random.normal(0, 5, 20)[who] + Y}
    result = fitline.fit(table, "y", models=["ridge"])
    assert FORWARD in result.to_dict()["validation"]
    assert not any("Left out" in notice for notice in result.notices)
    assert result.best.held_out.rmse < 1.5
    assert fitline.evaluate(result.best, table).metrics.rmse < 1.5


def test_subjects_are_found_despite_growth_and_numbering_by_arm():
    number, week = np.divmod(np.arange(240), 6)
    columns = {"week": week, "diet": number // 14}
    shared = 30 * week + 25 * (number // 14) + Y / 2
    chicks = pl.DataFrame(columns | {"chick": number, "y": shared + OWN})
    assert validation(chicks) == "5 folds, keeping each chick together"
    assert validation(pl.DataFrame(columns | {"dose": number, "y": shared + number})) == SHUFFLED


@pytest.mark.parametrize("times", [2, 3])
def test_copies_cannot_give_each_other_away(times):
    rows = pl.DataFrame({"a": X, "area": RANDOM.integers(0, 5000, 240), "y": Y})
    table = pl.concat([rows] * times).sample(fraction=1, shuffle=True, seed=0).with_row_index("id")
    honest = fitline.fit(table, "y", models=["knn"], k=1)
    assert honest.best.features == ["a", "area"]
    assert honest.best.held_out.r2 < 0
    leaky = fitline.fit(table, "y", models=["knn"], k=1, split="shuffled")
    assert leaky.best.held_out.r2 > 0.4
    assert any("are copies of another" in notice for notice in leaky.notices)
    assert fitline.tune(table, "y", "knn").best > 10


def test_copies_are_found_whatever_their_identifier_is_called():
    table = pl.concat([pl.DataFrame({"a": X, "b": OWN, "y": Y})] * 2).with_row_index("Zeile")
    assert validation(table) == "5 folds, keeping copies together"


def test_uneven_replicates_stay_together():
    x = np.repeat(X[:60].round(4), RANDOM.integers(1, 5, 60))
    assert "keeping replicates together" in validation({"x": x, "y": Y[: len(x)]})


def test_options_decide_as_before():
    table = {"date": days(240), "g": PEOPLE, "x": X, "y": Y}
    assert validation(table, holdout=0.2) == "a random 20% held out"
    assert validation(table, group="g") == "5 folds, keeping each g together"
    assert validation(table, exclude=["date", "g"]) == SHUFFLED
    with pytest.raises(fitline.FitlineError, match="auto or shuffled"):
        validation(table, split="time")


def test_rows_with_no_date_are_learned_from_and_never_scored():
    dates = pl.Series(days(240)).scatter([5, 230], None)
    rows = fitline.fit({"date": dates, "x": X, "y": Y}, "y").to_dict()["rows"]
    assert (rows["used"], rows["scored"]) == (240, 143)


def trap(name, target=None):
    path = data_file(f"traps/new_rows/{name}.csv")
    return fitline.fit(path, target or pl.read_csv(path).columns[-1])


def on_new_rows(name):
    model, new = trap(name).best, pl.read_csv(data_file(f"traps/new_rows/{name}_new.csv"))
    prediction, lower, upper = model.predict(new, interval=0.9)
    y = new[model.target].to_numpy()
    return model, np.sqrt(np.mean((y - prediction) ** 2)), np.mean((lower <= y) & (y <= upper))


@pytest.mark.parametrize(
    ("name", "worst", "covered"),
    [
        ("daily", 8, 0.8),
        ("airline", 47, 0.8),
        ("walk", 5, 0.8),
        ("copies", 1.1, 0.87),
        ("claims", 950, 0.87),
    ],
)
def test_the_error_on_screen_is_the_error_on_new_rows(name, worst, covered):
    model, error, share = on_new_rows(name)
    assert error < worst
    assert share >= covered
    assert 1 / 1.5 < model.held_out.rmse / error < 1.5


def test_the_other_traps():
    assert trap("growth").best.predict({"month": ["2024-12-01"]}) == pytest.approx(775, rel=0.02)
    assert trap("walk").best.name == "last_value"
    assert trap("copies_with_id").best.held_out.r2 < 0.1
    assert trap("assay").best.predict({"conc": [9, 2]}) == pytest.approx([1.56, 0.75], abs=0.05)
    assert "one more unit" not in str(trap("puromycin", "rate"))
    wages = trap("wage_panel", "lwage").best
    assert "nr" not in wages.features
    assert wages.held_out.r2 == pytest.approx(0.18, abs=0.02)


def test_subjects_followed_over_years_are_scored_on_later_ones():
    random = np.random.default_rng(2)
    firm, year = np.divmod(np.arange(100 * 13), 13)
    y = random.normal(size=(100, 13)).cumsum(axis=1).ravel()
    table = pl.DataFrame({"firm": firm, "year": 2000 + year, "x": random.random(1300), "y": y})
    result = fitline.fit(table.filter(year < 11), "y")
    shown = result.to_dict()["models"][result.best.name]["known_subjects"]["rmse"]
    real = fitline.evaluate(result.best, table.filter(year >= 11)).metrics.rmse
    assert shown == pytest.approx(real, rel=0.2)
    assert "at later times" in " ".join(str(result).split())


def test_a_model_that_repeats_its_rows_still_learns_each_subject(monkeypatch):
    monkeypatch.setattr(registry, "DEFAULT", ("mean", "knn"))
    random = np.random.default_rng(3)
    x, person = random.uniform(-3, 3, (2, 600)), np.tile(np.arange(60), 10)
    own = random.normal(0, 2, 60)
    table = {"person": person, "a": x[0], "b": x[1], "y": 8 * np.sin(x[0]) * x[1] + own[person]}
    model = fitline.fit(table, "y").best
    assert "weighting" in model.settings
    at_one_point = model.predict({"person": np.arange(60), "a": np.ones(60), "b": np.ones(60)})
    assert np.polyfit(own, at_one_point, 1)[0] == pytest.approx(1, abs=0.25)


def test_an_identifier_that_names_the_subject_is_not_said_to_be_left_out():
    table = {"id": PEOPLE, "x": X, "y": X + OWN + Y}
    text = " ".join(str(fitline.fit(table, "y")).split())
    assert "Rows of the same id are alike" in text
    assert "Left out" not in text


@pytest.mark.parametrize("share", [0.1, 0.2, 0.5])
def test_a_block_of_odd_rows_is_no_series(share):
    x, z, noise = np.random.default_rng(0).normal(size=(3, 5000))
    y = x + 0.3 * noise + 50 * (np.arange(5000) < share * 5000)
    assert validation({"x": x, "z": z, "y": y}) == SHUFFLED
