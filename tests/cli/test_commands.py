import csv
import io
import shlex
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from commands import FITLINE, run, run_process
from reference import data_file, expected

import fitline

METRICS = {"mse", "rmse", "mae", "max_error", "r2"}
WILD = [
    *("winequality-red.csv", "AirQualityUCI.csv", "SeoulBikeData.csv", "auto-mpg.data"),
    *("worldbank_rural_percent.csv", "Concrete_Data.xls", "ENB2012_data.xlsx", "bike_day.csv"),
    *("world-data-2023.csv", "insurance.csv", "peach_spectra_brix.csv"),
]


@pytest.fixture
def houses(tmp_path, monkeypatch):
    random = np.random.default_rng(0)
    area, town = random.uniform(40, 200, 60).round(), random.choice(["Ash", "Elm"], 60)
    price = (3 * area + 40 * (town == "Elm") + random.normal(0, 10, 60)).round()
    pd.DataFrame({"area": area, "town": town, "price": price}).to_csv(
        tmp_path / "houses.csv", index=False
    )
    monkeypatch.chdir(tmp_path)
    return "houses.csv"


def test_the_main_job_on_advertising():
    path = data_file("textbook/Advertising.csv")
    record = run("fit", path, "--target", "sales", "--json").json
    assert record["features"] == ["TV", "radio", "newspaper"]
    assert record["rows"] == {"read": 200, "used": 200, "scored": 200}
    assert {"mean", "knn", "ols", "ridge", "lasso", record["best"]} <= record["models"].keys()
    for model in record["models"].values():
        assert model["held_out"].keys() == model["training"].keys() == METRICS
    screen = run("fit", path, "--target", "sales").out.splitlines()
    assert len(screen) <= 50
    assert max(len(line) for line in screen[:-1]) <= 100


def test_question_marks_in_auto_are_missing_values():
    record = run("fit", data_file("textbook/Auto.csv"), "--target", "mpg", "--json").json
    assert "horsepower (missing)" in record["models"]["ols"]["coefficients"]


@pytest.mark.parametrize("name", WILD)
def test_real_files_from_fit_to_predict(name, tmp_path):
    path, answer = data_file(f"wild/{name}"), expected("wild")[name]
    marks = ["--na", answer["missing_marker"]] if "missing_marker" in answer else []
    ols = answer["ols"]
    common = ["fit", path, "--target", ols["target"], "--json", *marks]
    features = [part for feature in ols["predictors"] for part in ("--feature", feature)]
    record = run(*common, *features, "--model", "ols", "--missing", "drop").json
    assert (record["rows"]["read"], record["rows"]["used"]) == (answer["rows"], ols["n"])
    assert record["models"]["ols"]["training"]["r2"] == pytest.approx(ols["r2"])
    assert list(record["models"]["ols"]["coefficients"].values()) == pytest.approx(
        ols["coefficients"]
    )

    assert_default_job_works(common, path, answer["rows"], tmp_path / "m")


def test_ames_from_fit_to_predict(tmp_path):
    path = data_file("wild/AmesHousing.csv")
    command = ["fit", path, "--target", "SalePrice", "--json"]
    record = assert_default_job_works(command, path, 2930, tmp_path / "m")
    assert not {"Order", "PID"} & set(record["features"])
    basic = [record["models"][name] for name in ("mean", "knn", "ols", "ridge", "lasso")]
    assert min(model["held_out"]["rmse"] for model in basic) <= 29_000


def assert_default_job_works(fit_command, path, rows, model):
    record = run(*fit_command, "--save", model).json
    assert record["models"][record["best"]]["held_out"]["r2"] > 0.2
    predicted = pd.read_csv(io.StringIO(run("predict", model, path).out))
    assert np.isfinite(predicted["prediction"]).sum() == rows
    return record


def test_the_next_commands_work(houses):
    def next_command(done):
        return shlex.split(done.out.splitlines()[-1].replace("NEW_ROWS.csv", houses))[1:]

    saved = run(*next_command(run("fit", houses, "--target", "PRICE")))
    rows = list(csv.reader(io.StringIO(run(*next_command(saved)).out)))
    with open(houses) as file:  # noqa: PTH123
        assert [row[:3] for row in rows] == list(csv.reader(file))
    assert rows[0][3] == "prediction"
    shown = run("show", "price.fitline", "--json").json
    evaluated = run("evaluate", "price.fitline", houses, "--json").json
    assert evaluated["metrics"] == pytest.approx(shown["training"])
    assert "price = " in run("show", "price.fitline").out


def test_models_may_be_listed_with_commas_and_weights_are_named(houses):
    command = ["fit", houses, "--target", "price", "--model", "ols,mean", "--weights", "area"]
    assert run(*command, "--json").json["models"].keys() == {"ols", "mean"}
    assert "60 rows weighted by area" in run(*command).out


def test_rounding_in_an_exact_fit_is_not_shown_as_a_finding():
    screen = run("fit", data_file("wild/bike_day.csv"), "--target", "cnt").out
    assert "within its uncertainty" not in " ".join(screen.split())
    assert screen.count(" × ") == 2


def test_predict_cannot_steer_a_terminal(houses, tmp_path, monkeypatch, capsys):
    run("fit", houses, "--target", "price", "--model", "ols", "--save", "m")
    (tmp_path / "new.csv").write_text("area,town,note\n50,Ash,a\x1b[2J\n")
    assert "\x1b" in run("predict", "m", "new.csv").out
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    fitline.predict("m", "new.csv", output="-")
    assert "\n50,Ash,a\\x1b[2J," in capsys.readouterr().out


def test_an_earlier_prediction_is_kept(houses):
    run("fit", houses, "--target", "price", "--model", "ols", "--save", "m")
    assert run("predict", "m", houses, "--output", "once.csv").code == 0
    header = run("predict", "m", "once.csv").out.splitlines()[0]
    assert header == "area,town,price,prediction (input),prediction"


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ("fit houses.csv --target prise", "Did you mean 'price'"),
        ("fit nothing.csv --target price", "nothing.csv"),
        ("fit empty.csv --target price", "empty.csv"),
        ("fit houses.csv --target town", "must hold numbers"),
        ("fit short.csv --target y", "Too few usable rows: there are 3"),
        (
            "fit short.csv --target y --k 5",
            "k = 5 needs at least that many rows, but there are only 3",
        ),
        ("fit houses.csv --target price --k 55 --model knn", "55"),
        ("fit houses.csv --target price --k 0", "--k"),
        ("fit houses.csv --target price --lambda -1", "--lambda"),
        ("fit houses.csv --target price --lambda nan", "--lambda"),
        ("fit houses.csv --target price --holdout 20", "between 0 and 1"),
        ("fit houses.csv --target price --holdout 0.99", "fewer than 2"),
        ("fit houses.csv --target price --folds 1", "--folds"),
        ("fit houses.csv --target price --folds 3 --holdout 0.2", "only one"),
        ("fit houses.csv --target price --model laso", "Did you mean lasso"),
        ("fit houses.csv --target price --model ols --k 3", "--k has no effect on ols"),
        ("fit houses.csv --target price --group town", "Too few groups in town"),
        ("fit houses.csv --target price --time town", "dates or numbers"),
        ("fit houses.csv --target price --weights town", "must hold numbers"),
        ("fit short.csv --target y --weights w --folds 3", "negative"),
        ("fit houses.csv --target price --save houses.csv", "is an input"),
        ("fit houses.csv --target price --save no/folder", "does not exist"),
        ("fit houses.csv --target price --save a.html --report a.html", "both"),
        ("fit houses.csv --target price --report a.pdf", ".html"),
        ("fit houses.csv --target price --feature area,town", "one column at a time"),
        ("show houses.csv", "not a fitline model"),
        ("predict nothing houses.csv", "Cannot read the model"),
    ],
)
def test_a_mistake_gets_one_message_and_exit_code_2(arguments, said, houses, tmp_path):
    (tmp_path / "empty.csv").touch()
    (tmp_path / "short.csv").write_text("x,w,y\n1,1,2\n2,-1,4\n3,1,7\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = run(*arguments.split())
    assert (done.code, done.out) == (2, "")
    assert done.err.startswith("Error: ")
    assert done.err.count("\n") == 1
    assert said in done.err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_names_stay_text_in_a_terminal_and_a_notebook():
    names = ["[/b]", "<script>x</script>", "a\x1b]0;title\x07b", "{0}"]
    random = np.random.default_rng(0)
    table = dict(zip(names, random.normal(size=(4, 40)), strict=True))
    table["{y}"] = sum(table.values()) + random.normal(0, 0.1, 40)
    table["level"] = ["\x1b[2J\x9b", "plain"] * 20
    result = fitline.fit(table, "{y}", models=["ols"])
    assert "× [/b]" in repr(result)
    assert not {"\x1b", "\x07", "\x9b"} & {*repr(result), *repr(result.best)}
    assert "<script>" not in result._repr_html_()
    assert "&lt;script&gt;" in result._repr_html_()


def test_the_demo_needs_no_file():
    record = run("demo", "--json").json
    assert record["rows"]["used"] == 442
    assert 0.45 < record["models"][record["best"]]["held_out"]["r2"] < 0.55


def test_help_and_version_load_nothing_heavy():
    assert run_process("--version").out == f"fitline {fitline.__version__}\n"
    command = [sys.executable, "-X", "importtime", "-m", "fitline", "fit", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "Examples:" in done.stdout
    assert not [name for name in ("numpy", "polars", "numba") if name in done.stderr]


def test_fit_leaves_slow_libraries_alone(houses):
    command = [sys.executable, "-X", "importtime", "-m", "fitline", "fit", houses]
    done = subprocess.run(
        [*command, "--target", "price"], capture_output=True, text=True, check=True
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert not imported & {"sklearn", "pandas", "matplotlib", "dask", "scipy.stats"}


def test_ctrl_c_is_clean(tmp_path):
    command = [*FITLINE, "fit", "-", "--target", "y", "--save", tmp_path / "m"]
    # A shell makes its background jobs ignore Ctrl-C, and children inherit that.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    pipes = {"stdin": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, preexec_fn=heed, **pipes) as process:
        # A pipe holds far less than this, so once it is written the command is at work.
        process.stdin.write(b"x,y\n" + b"1,2\n" * 500_000)
        process.stdin.flush()
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
        assert process.stderr.read().decode().strip() == "Interrupted."
    assert not list(tmp_path.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_full_disk_behind_standard_output_gets_one_message(houses):
    with Path("/dev/full").open("wb") as full:
        command = [*FITLINE, "describe", houses]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert done.returncode == 2
    assert done.stderr == "Error: [Errno 28] No space left on device.\n"
