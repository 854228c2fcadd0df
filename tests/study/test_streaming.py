"""The answer does not depend on how the rows are cut up."""

import numpy as np
import polars as pl
import pytest
from large_tables import LINEAR, assert_same_models, awkward_table, shrink
from reference import data_file, expected
from threadpoolctl import threadpool_limits

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
TABLE = awkward_table()


@pytest.fixture(params=["csv", "parquet", "folder"])
def stored(request, tmp_path):
    if request.param == "csv":
        TABLE.write_csv(tmp_path / "t.csv")
    elif request.param == "parquet":
        TABLE.write_parquet(tmp_path / "t.parquet", row_group_size=900)
    else:
        for number, part in enumerate(TABLE.iter_slices(2500)):
            part.write_csv(tmp_path / f"part-{number}.csv")
        return tmp_path
    return tmp_path / f"t.{request.param}"


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"holdout": 0.3, "weights": "w"},
        {"group": "shop"},
        {"time": "reading", "missing": "drop"},
    ],
    ids=str,
)
def test_a_streamed_fit_equals_one_in_memory(stored, options, monkeypatch):
    whole = fitline.fit(TABLE, "y", models=LINEAR, **options)
    shrink(monkeypatch)
    streamed = fitline.fit(stored, "y", models=LINEAR, **options)
    assert len(streamed.comparison.scored) < streamed.comparison.rows_scored
    assert_same_models(streamed, whole)


def test_batch_size_and_threads_change_nothing_even_with_samples(monkeypatch):
    shrink(monkeypatch, batch_rows=411)
    first = fitline.fit(TABLE, "y")
    shrink(monkeypatch, batch_rows=2500)
    with threadpool_limits(1):
        assert_same_models(fitline.fit(TABLE, "y"), first)
    said = " ".join(first.notices)
    assert "kNN learned from a sample" in said


def test_wide_batches_are_cut_without_changing_the_answer(monkeypatch):
    whole = fitline.fit(TABLE, "y", models=LINEAR)
    predicted = fitline.predict(whole.best, TABLE)
    monkeypatch.setattr("fitline.budgets.samples.PIECE_VALUES", 5000)
    assert_same_models(fitline.fit(TABLE, "y", models=LINEAR), whole)
    assert (
        fitline.predict(whole.best, TABLE).drop("prediction").equals(predicted.drop("prediction"))
    )


def test_knn_alone_uses_every_row(monkeypatch):
    whole = fitline.fit(TABLE, "y", models=["knn"], k=7).best
    shrink(monkeypatch)
    result = fitline.fit(TABLE, "y", models=["knn"], k=7)
    assert result.best.predict(TABLE[:300]) == pytest.approx(whole.predict(TABLE[:300]))
    assert "scored on the same sample" in " ".join(result.notices)


def test_predict_and_evaluate_stream(stored, tmp_path_factory, monkeypatch):
    model = fitline.fit(TABLE, "y", models=["ols"]).best
    wanted = model.predict(TABLE)
    shrink(monkeypatch)
    output = tmp_path_factory.mktemp("out") / "predicted.parquet"
    fitline.predict(model, stored, output=output)
    assert pl.read_parquet(output)["prediction"].to_numpy() == pytest.approx(wanted)
    assert fitline.evaluate(model, stored).metrics.mae == pytest.approx(model.training.mae)


@pytest.mark.parametrize("name", ["Wampler5", "Longley"])
def test_ill_conditioned_tables_stay_accurate_in_batches(name):
    certified = expected("nist")[name]
    table = pl.read_csv(data_file(f"nist/{name}.csv"))
    tiled = table[np.arange(len(table) * 20_000) % len(table)]
    model = fitline.fit(tiled, "y", models=["ols"], degree=certified["degree"]).best
    found = [model.intercept, *model.coefficients.values()]
    assert found == pytest.approx([float(c) for c in certified["coefficients"]], rel=1e-9)


def test_a_nearly_square_table_keeps_its_digits_though_its_folds_are_wide():
    random = np.random.default_rng(0)
    x = random.integers(-99, 99, (150, 120)).astype(float)
    x[:, 1] = 2.0**20 * x[:, 0] + random.integers(-2, 3, 150)
    slopes = random.integers(1, 9, 120)
    table = pl.DataFrame(x).with_columns(y=x @ slopes)
    model = fitline.fit(table, "y", models="ols").best
    np.testing.assert_allclose(list(model.coefficients.values()), slopes, rtol=1e-9)
