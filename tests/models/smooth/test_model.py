"""The model smooth on tables whose truth is known."""

import numpy as np
import polars as pl
import pytest

import fitline
from fitline.budgets import samples
from fitline.budgets import smooth as budgets

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


def smooth(table, **options):
    return fitline.fit(table, "y", models=["smooth"], **{"folds": 2, **options}).best


def rmse(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2))


def curved(seed, rows=1500):
    random = np.random.default_rng(seed)
    a, b, c, idle = random.uniform(-2, 2, (4, rows))
    kind = random.choice([*"pqr"], rows)
    truth = np.sin(2 * a) + 1.5 * (b > 0.5) + 0.5 * b * c + (kind == "q") * (1 + a / 2)
    y = truth + random.normal(0, 0.3, rows)
    return pl.DataFrame({"a": a, "b": b, "c": c, "idle": idle, "kind": kind, "y": y}), truth


@pytest.fixture(scope="module")
def model():
    return smooth(curved(0)[0])


def test_it_finds_curves_steps_levels_and_pairs(model):
    new, truth = curved(1)
    assert rmse(model.predict(new), truth) < 0.15
    assert {name for name, part in model.parts.items() if part.size > 0.05} == {
        "a", "b", "kind", "b × c", "kind × a",
    }  # fmt: skip
    assert [part.size for part in model.parts.values()] == sorted(
        (part.size for part in model.parts.values()), reverse=True
    )


def test_it_prints_a_table_of_parts(model):
    lines = str(model).splitlines()
    assert any(line.split()[:3] == ["Part", "Size", "Shape"] for line in lines)
    assert any(line.split()[:1] == ["b"] and "rises, bent" in line for line in lines)
    assert model.coefficients == {}


def test_each_part_is_drawn_as_it_was_fitted(model):
    part, ax = model.parts["a"], fitline.plots.part(model, "a")
    assert np.array_equal(ax.lines[1].get_xydata().T, [part.axes[0].values, part.effect])
    assert fitline.plots.part(model, "c * b").get_ylabel() == "b"
    assert len(fitline.plots.part(model, "kind × a").lines) == 1 + 3
    assert len(fitline.plots.parts(model, most=3).patches) == 3
    with pytest.raises(fitline.FitlineError, match="no part 'q'"):
        fitline.plots.part(model, "q")


def test_pairs_can_be_limited():
    assert smooth(curved(0, 400)[0], pairs=0).settings["pairs"] == 0
    assert smooth(curved(0, 400)[0], pairs=1).settings["pairs"] == 1


def test_a_saved_model_has_the_same_predictions_and_parts(model, tmp_path):
    model.save(tmp_path / "m")
    loaded, new = fitline.load(tmp_path / "m"), curved(1)[0]
    assert np.array_equal(loaded.predict(new), model.predict(new))
    assert np.array_equal(loaded.parts["a"].upper, model.parts["a"].upper)


def test_bands_cover_the_true_curve():
    covered = []
    for seed in range(12):
        random = np.random.default_rng(seed)
        x = random.uniform(-2, 2, 300)
        part = smooth({"x": x, "y": np.sin(2 * x) + random.normal(0, 0.5, 300)}).parts["x"]
        truth = np.sin(2 * part.axes[0].values) - np.sin(2 * x).mean()
        covered.append(np.mean((part.lower <= truth) & (truth <= part.upper)))
    assert 0.9 <= np.mean(covered) < 1


@pytest.mark.parametrize(
    ("rows", "columns", "least"), [(30, 5, -0.3), (200, 10, -0.1), (2000, 30, -0.02)]
)
def test_noise_is_scored_as_noise(rows, columns, least):
    scores = []
    for seed in range(4):
        random = np.random.default_rng(seed)
        table = {f"x{j}": random.normal(size=rows) for j in range(columns)}
        table |= {"kind": random.choice([*"abcdef"], rows), "y": random.lognormal(0, 0.5, rows)}
        scores.append(smooth(table, folds=5).held_out.r2)
    assert least < np.mean(scores) < 0.02


def test_a_product_is_fitted_on_the_log_scale_and_keeps_its_mean():
    random = np.random.default_rng(0)
    a, b, c = random.uniform(0, 2, (3, 2000))
    mean = np.exp(a + b + c)
    table = {"a": a, "b": b, "c": c, "y": mean * random.lognormal(-0.045, 0.3, 2000)}
    fitted = smooth(table, pairs=0)
    assert fitted.settings["target scale"] == "log"
    assert np.mean(fitted.predict(table) / mean) == pytest.approx(1, abs=0.02)
    assert fitted.predict({"a": [1e6], "b": [1e6], "c": [1e6]}) < 2 * table["y"].max()


def test_a_target_that_rests_on_a_floor_is_fitted_exactly():
    a, b, c = np.random.default_rng(0).normal(size=(3, 1000))
    table = {"a": a, "b": b, "c": c, "y": np.maximum(a + b - c, 0)}
    fitted = smooth(table)
    assert fitted.held_out.r2 > 0.995
    assert fitted.predict({"a": [-2.0], "b": [-2.0], "c": [2.0]}) == 0


def test_a_line_goes_on_and_a_wave_is_held():
    random = np.random.default_rng(0)
    line, wave = random.uniform(0, 10, (2, 600))
    y = 2 * line + 3 * np.sin(wave) - 30 + random.normal(0, 0.3, 600)
    fitted = smooth({"line": line, "wave": wave, "y": y})
    rows = {"line": [10.0, 20, 5, 5], "wave": [5.0, 5, wave.max(), 20]}
    with pytest.warns(fitline.FitlineWarning, match="1 row"):
        found, lower, upper = fitted.predict(rows, interval=0.9)
    assert found[1] - found[0] == pytest.approx(20, abs=1)
    assert found[3] == pytest.approx(found[2])
    assert upper[3] - lower[3] > 2 * (upper[2] - lower[2])


def test_weights_decide_which_rows_count():
    x = np.tile(np.linspace(0, 1, 200), 2)
    y = np.sin(6 * x) + np.repeat([0, 4], 200) + np.random.default_rng(0).normal(0, 0.1, 400)
    fitted = smooth({"x": x, "y": y, "w": np.repeat([3.0, 1.0], 200)}, weights="w")
    assert rmse(fitted.predict({"x": x}), np.sin(6 * x) + 1) < 0.25


def test_rows_beyond_the_sample_are_learned_from(monkeypatch):
    table, (new, truth) = curved(0, 12_000)[0], curved(1)
    few = samples.RowBudget(1, 600, 600)
    monkeypatch.setattr(budgets, "SEARCH_SAMPLE", few)
    monkeypatch.setattr(samples, "SAMPLE", few)
    whole, head = smooth(table), smooth(table.head(600))
    assert rmse(whole.predict(new), truth) < 0.85 * rmse(head.predict(new), truth)
    assert "sample of" in whole.predictor.fitted.notices()[0]
    assert whole.predict(table).mean() == pytest.approx(table["y"].mean(), abs=1e-5)


@pytest.mark.parametrize("joint", [1_300, 10])
def test_levels_are_shrunken_as_in_a_mixed_model(monkeypatch, joint):
    monkeypatch.setattr(budgets, "JOINT_LEVELS", joint)
    random = np.random.default_rng(0)
    level, x = random.permutation(np.repeat(np.arange(200), 8)), random.normal(size=1600)
    left = random.normal(0, 0.5, 200)[level] + random.normal(size=1600)
    table = {"x": x, "level": [f"g{at:03}" for at in level], "y": 2 * x + left}
    part = smooth(table, split="shuffled", pairs=0).parts["level"]
    means = np.bincount(level, left - left.mean()) / 8
    within = np.sum((left - left.mean() - means[level]) ** 2) / 1400
    expected = means * (1 - within / 8 / means.var(ddof=1))
    assert rmse(part.effect[np.argsort(part.axes[0].values)], expected) < 0.03


@pytest.mark.parametrize(
    "table",
    [
        {"x": [1.0] * 9 + [2.0], "y": np.arange(10.0)},
        {"x": np.arange(10.0) % 7, "y": [3.0] * 9 + [4.0]},
        {"x": np.arange(20.0) % 11 * 1e-90, "y": np.arange(20.0) % 11 * 1e90},
        {"x": [*"aab"] * 2, "y": [1.0, 2, 5] * 2},
    ],
)
def test_degenerate_tables_give_finite_predictions(table):
    assert np.isfinite(smooth(table).predict(table)).all()


def test_tune_varies_the_smoothing():
    tuned = fitline.tune(curved(0, 300)[0], "y", "smooth", smoothing=[1e-4, 1, 1e4], folds=2)
    assert (tuned.parameter, tuned.best) == ("smoothing", 1)
    assert np.all(np.diff(tuned.training_mse) > 0)


def test_a_new_level_gets_the_average_of_the_training_rows():
    table, _ = curved(0)
    table = table.with_columns(kind=pl.when(pl.col("idle") > 0).then(pl.lit("q")).otherwise("kind"))
    model, rows = smooth(table), table[:50]
    shares = table["kind"].value_counts(normalize=True).iter_rows()
    average = sum(share * model.predict(rows.with_columns(kind=pl.lit(k))) for k, share in shares)
    assert model.predict(rows.with_columns(kind=pl.lit("new"))) == pytest.approx(average)


def test_copies_of_noise_make_no_curves():
    noise = pl.DataFrame(np.random.default_rng(0).normal(size=(150, 4)), ["a", "b", "c", "y"])
    assert smooth(pl.concat([noise] * 4), folds=5).held_out.r2 > -0.15


def test_a_size_counts_the_rows_at_a_floor_too():
    random = np.random.default_rng(0)
    x, works = random.normal(size=600), random.random(600) < 0.55
    y = works * (20 + 3 * x + random.normal(size=600)).clip(0)
    first, second = smooth({"x": x, "works": works, "y": y}, pairs=0).predictor.parts
    assert (first.name, second.name) == ("works", "x")
    assert first.size == pytest.approx(np.ptp(first.effect) * works.std())
    assert second.size == pytest.approx(np.interp(x, second.axes[0].values, second.effect).std())
