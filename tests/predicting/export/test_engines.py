"""Every export predicts as `predict` does, on the real programs."""

import datetime

import engines
import numpy as np
import polars as pl
import pytest
import sqlglot
from exported_models import CASES, case, stamps

import fitline
from fitline.predicting.export.sql import DIALECTS

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
WITHOUT_EXPRESSION = {
    "knn",
    "kernel",
    "blend",
    "terms_knn",
    "last_value",
    "last_season",
    "forecast",
}
READABLE = [name for name in CASES if name not in WITHOUT_EXPRESSION]


def close_to(expected):
    return pytest.approx(expected, rel=1e-9, abs=1e-9, nan_ok=True)


@pytest.fixture(scope="module")
def server():
    with engines.postgres() as connection:
        yield connection


@pytest.fixture(params=["python", "sqlite", "duckdb", "postgres"])
def run(request):
    if request.param == "postgres":
        connection = request.getfixturevalue("server")
        return lambda model, frame: engines.on_postgres(connection, model, frame)
    return {"python": engines.in_python, "sqlite": engines.on_sqlite}.get(
        request.param, engines.on_duckdb
    )


@pytest.fixture(scope="module")
def recalculated(tmp_path_factory):
    # A cell holds no zone, so its moments are typed on the model's clock.
    local = pl.selectors.datetime().dt.replace_time_zone(None)
    cases = [(model, new.with_columns(local)) for model, new, _ in map(case, READABLE)]
    shown = engines.in_libreoffice(cases, tmp_path_factory.mktemp("books"))
    return dict(zip(READABLE, shown, strict=True))


@pytest.mark.parametrize("name", READABLE)
def test_code_and_queries(name, run):
    model, new, expected = case(name)
    assert run(model, new) == close_to(expected)


@pytest.mark.parametrize("name", READABLE)
def test_workbooks(name, recalculated):
    assert list(recalculated[name]) == close_to(case(name)[2].tolist())


@pytest.mark.parametrize("name", sorted(WITHOUT_EXPRESSION))
def test_every_other_model_is_refused(name):
    model, new, expected = case(name)
    if name in ("terms_knn", "blend") and not model.predictor.fitted.stored_rows():
        assert engines.in_python(model, new) == close_to(expected)
        return
    with pytest.raises(fitline.FitlineError, match="cannot be exported"):
        fitline.export(model, "sql")


def test_the_cases_have_what_they_are_named_for():
    def design(name):
        return case(name)[0].predictor.design

    assert case("floor")[0].predictor.bounds[0] == 0 == case("floor")[2].min()
    assert case("subjects")[0].predictor.subjects.effects.any()
    assert {b.part for b in design("dates").blocks} == {"days", "hours", "month", "weekday", "hour"}
    assert design("case").readings["label"].keeps_case
    assert design("regions").readings["label"].na_is_level
    assert np.isnan(case("formula")[2]).sum() == 2
    assert (case("holidays")[2][1:27:3] < case("holidays")[2][0:27:3] - 20).all()
    assert design("pooled").categories[0].pooled
    assert len(design("many levels").names) > 2_000


def test_nan_and_infinity_are_missing(run):
    model, new, _ = case("ols")
    new = new[:3].with_columns(z=pl.Series([np.nan, np.inf, -np.inf]))
    assert run(model, new) == close_to(model.predict(new))


def test_yes_and_no_as_text_and_whole_numbers(run):
    model, new, _ = case("terms")
    answers = pl.Series(["Yes", "no", "1", "0", "TRUE", "", None])
    new = new[:7].with_columns(member=answers, x=pl.Series(range(1, 8)))
    assert run(model, new) == close_to(model.predict(new))


def test_moments_in_utc_are_moved_to_the_offset_of_training(run):
    table = stamps(0, 1500).with_columns(pl.col("at").dt.strftime("%F %T+05:30"))
    model = fitline.fit(table, "y", models="ols", split="shuffled", folds=2).best
    new = stamps(1, 30, "UTC")
    assert model.predictor.design.readings["at"].clock.offset == 330
    assert run(model, new) == close_to(model.predict(new))


def test_moments_in_utc_are_moved_to_the_zone_of_training(run):
    model, new = case("zone")[0], stamps(1, 30, "UTC")
    assert run(model, new) == close_to(model.predict(new))


def test_sqlite_gives_null_for_text_that_it_would_misread():
    new = pl.DataFrame(
        {"day": ["2020-03-04", "03/04/2020", "2020-03-04", ""], "price": ["1.5", "1", "$1.5", "NA"]}
    )
    model = case("trend")[0]
    found = engines.on_sqlite(model, new)
    assert np.isnan(found).tolist() == [False, True, True, False]
    typed = pl.DataFrame({"day": [datetime.date(2020, 3, 4), None], "price": [1.5, None]})
    assert found[[0, 3]] == close_to(model.predict(typed))


@pytest.mark.parametrize("dialect", DIALECTS)
def test_every_dialect_is_one_select_that_keeps_text_as_text(dialect):
    for name in "hostile", "dates":
        (query,) = sqlglot.parse(fitline.export(case(name)[0], "sql", dialect=dialect), dialect)
        assert isinstance(query, sqlglot.exp.Select)
        assert query.named_selects[-1] == "prediction"
        assert {*case(name)[0].features} <= {c.name for c in query.find_all(sqlglot.exp.Column)}


@pytest.mark.parametrize("dialect", ["mysql", "snowflake", "bigquery", "spark", "tsql"])
def test_other_dialects_predict_the_same_when_carried_back(dialect):
    model, new, expected = case("own terms")
    query = fitline.export(model, "sql", dialect=dialect, table=engines.TABLE)
    (back,) = sqlglot.transpile(query, dialect, "duckdb")
    # SQL Server's FLOAT has eight bytes, and DuckDB's four.
    back = back.replace("AS REAL", "AS DOUBLE")
    assert engines.on_duckdb(model, new, back) == close_to(expected)
