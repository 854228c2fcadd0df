"""`fitline export` as users call it."""

import re
import subprocess
import sys
from pathlib import Path

import engines
import numpy as np
import openpyxl
import polars as pl
import pytest
from exported_models import HOSTILE, case, shop

import fitline
from fitline.cli.group import invoke

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
FORMAT_1 = Path(__file__).parents[1] / "predicting" / "format_1"


@pytest.fixture
def saved(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    case("ols")[0].save("shop.fitline")
    return "shop.fitline"


def test_sql_goes_to_standard_output_and_says_what_it_expects(saved, capsys):
    assert (
        invoke(["export", saved, "--to", "sql", "--dialect", "PostgreSQL", "--table", "a.b"]) == 0
    )
    text = capsys.readouterr().out
    assert text == fitline.export(saved, "sql", table="a.b")
    assert "--     x: a number\n--     kind: text, such as 'east'" in text.replace(
        "--     z: a number\n", ""
    )
    assert text.endswith('FROM "a"."b" AS new_row\n')


def test_the_module_runs_with_the_standard_library_alone(saved):
    model, new, _ = case("zone")
    fitline.export(model, "python", output="model.py")
    row = {name: str(cell) for name, cell in new.drop_nulls().row(0, named=True).items()}
    command = [sys.executable, "-S", "-E", "-c", f"import model; print(model.predict({row}))"]
    printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
    assert float(printed) == pytest.approx(model.predict(new.drop_nulls())[0], rel=1e-9)


def test_the_module_raises_for_a_lost_key_or_text_that_is_no_number():
    model, new, _ = case("ols")
    with pytest.raises(KeyError):
        engines.in_python(model, new.drop("x"))
    with pytest.raises(ValueError, match="1,5"):
        engines.in_python(model, new.with_columns(x=pl.lit("1,5")))


@pytest.mark.parametrize("name", ["hostile", "terms", "wide", "many levels"])
def test_a_workbook_keeps_text_out_of_formulas_and_formulas_within_excels_limit(name, tmp_path):
    model = case(name)[0]
    fitline.export(model, "excel", output=tmp_path / "model.xlsx")
    book = openpyxl.load_workbook(tmp_path / "model.xlsx", read_only=True)
    names, first = book["Predict"].iter_rows(max_row=2)
    assert [cell.value for cell in names][: len(model.features) + 1] == [
        *model.features,
        "prediction",
    ]
    formulas = [cell.value for cell in first if cell.value]
    assert 0 < max(map(len, formulas)) <= 8192
    assert not any(text.lower() in formula for text in HOSTILE for formula in formulas)
    others = [cell for sheet in book.worksheets[1:] for row in sheet.iter_rows() for cell in row]
    assert all(cell.data_type != "f" for cell in [*names, *others])
    book.close()


def test_a_saved_model_that_holds_rows_names_the_best_readable_one(tmp_path):
    result = fitline.fit(shop(0, 300), "y", models=["mean", "ols", "terms", "knn"], folds=2)
    result.models["knn"].save(tmp_path / "knn.fitline")
    error = f"{result.models['terms'].held_out.rmse:.4g}"
    with pytest.raises(fitline.FitlineError, match=rf"training rows.*{error}.*--model terms,"):
        fitline.export(tmp_path / "knn.fitline", "python")


@pytest.mark.parametrize("name", ["ols", "lasso", "terms", "learn"])
def test_released_models(name):
    model = fitline.load(FORMAT_1 / f"{name}.fitline")
    new = pl.read_csv(FORMAT_1 / "expected.csv", try_parse_dates=True).select(model.features)
    assert engines.in_python(model, new) == pytest.approx(model.predict(new), rel=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--to r", "takes sql, python or excel"),
        ("--to excel", "price.xlsx"),
        ("--to sql -o a.xlsx", "needs both --to excel"),
        ("--to python --table t", "are for SQL"),
        ("--to sql --dialect access", "The dialects are athena"),
        ("--to sql --table a..b", "--table takes a name"),
        ("--to sql -o shop.fitline", "would be overwritten"),
    ],
)
def test_mistakes(saved, capsys, arguments, message):
    assert invoke(["export", saved, *arguments.split()]) == 2
    assert message in " ".join(capsys.readouterr().err.split())
    assert [path.name for path in Path().iterdir()] == [saved]


def test_the_refusals_advice_gives_the_error_that_it_quotes_on_a_table_of_subjects():
    random = np.random.default_rng(0)
    who, (a, b) = np.repeat(range(40), 8), random.uniform(-2, 2, (2, 320))
    y = 6 * np.sin(2 * a * b) + random.normal(0, 2, 40)[who] + random.normal(0, 0.2, 320)
    data = {"patient": [f"p{each}" for each in who], "a": a, "b": b, "y": y}
    with pytest.raises(fitline.FitlineError) as refusal:
        fitline.export(fitline.fit(data, "y").best, "python")
    pattern = r"RMSE of (\S+) .* --model (\w+) --group patient,"
    error, name = re.search(pattern, str(refusal.value)).groups()
    again = fitline.fit(data, "y", models=name, group="patient").best
    assert again.held_out.rmse == pytest.approx(float(error), rel=1e-3)
