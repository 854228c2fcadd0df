import io
import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import fitline
from fitline import FitlineError
from fitline.budgets import reading
from fitline.cli.main import main
from fitline.online import growing

MODELS = pytest.mark.parametrize("model", ["ridge", "sgd"])
COMMAND = [Path(sys.executable).with_name("fitline"), "learn", "--target", "y", "--save"]


def table(rows=3000, seed=0):
    """Offsets, gaps, a level that comes late, and a column that starts empty."""
    random = np.random.default_rng(seed)
    a, b, late = random.standard_normal((3, rows))
    city = np.where(
        np.arange(rows) < rows // 2, random.integers(2, size=rows), random.integers(3, size=rows)
    )
    late[: rows // 2] = np.nan
    y = 5 + 2 * a - 3 * b + 4 * city + np.nan_to_num(late) + random.normal(0, 0.1, rows)
    columns = {"a": 1.7e9 + 1e3 * a, "b": 1e-6 * b, "city": np.array(["x", "y", "z"])[city]}
    return pl.DataFrame(columns | {"late": late, "y": y}, nan_to_null=True)


def record(data, **options):
    return fitline.learn(data, "y", **options).to_dict()


def same_model(path, other):
    ours, theirs = fitline.load(path), fitline.load(other)
    return (ours.intercept, ours.coefficients) == (theirs.intercept, theirs.coefficients)


def wait_for_rows(path, least):
    for _ in range(3000):
        if path.exists() and (rows := fitline.load(path).to_dict()["rows"]["used"]) >= least:
            return rows
        time.sleep(0.02)
    pytest.fail(f"{path} never held {least} rows")


@MODELS
def test_it_learns_raw_columns_new_levels_and_late_columns(model, tmp_path, capsys):
    table(20_000).write_csv(tmp_path / "a.csv")
    found = record(tmp_path / "a.csv", model=model, save=tmp_path / "m")
    weights = found["coefficients"]
    assert_allclose([weights["a"], weights["b"], weights["late"]], [2e-3, -3e6, 1], rtol=0.01)
    assert weights["city=z"] - weights["city=x"] == pytest.approx(8, abs=0.03)
    assert found["recent"]["model"]["rmse"] < 0.12 < 4 < found["running"]["mean"]["rmse"]
    new = table(seed=1)
    if model == "sgd":  # Descent forgets the gaps, which ended half-way through.
        new = new.drop_nulls()
    predicted, lower, upper = fitline.load(tmp_path / "m").predict(new, interval=0.9)
    assert np.std(predicted - new["y"].to_numpy()) < 0.11
    assert np.mean((lower < new["y"].to_numpy()) & (new["y"].to_numpy() < upper)) > 0.85
    assert main(["show", str(tmp_path / "m")]) == 0
    assert "city=z" in capsys.readouterr().out


def test_the_order_of_the_rows_does_not_matter():
    rows = table().drop("late")
    x = np.column_stack([rows["a"] - 1.7e9, rows["b"] * 1e6, rows["city"].to_dummies()])
    exact = x @ np.linalg.lstsq(x, rows["y"])[0]
    assert_allclose(fitline.learn(rows.sort("y"), "y").model.predict(rows), exact, atol=1e-4)


@MODELS
def test_each_row_is_predicted_before_it_is_learned(model):
    x, y = np.random.default_rng(0).standard_normal((2, 400))
    y[-1] = 1e6
    running = record({"x": x, "y": y}, model=model)["running"]
    assert running["model"]["max_error"] == pytest.approx(1e6, abs=3)
    means = np.cumsum(y)[:-1] / np.arange(1, len(y))
    assert running["mean"]["mae"] == pytest.approx(np.mean(abs(y[1:] - means)))


@MODELS
@pytest.mark.parametrize("half_life", [None, 50])
@pytest.mark.parametrize("resting", [0, 0.1, 1e6])
def test_a_long_constant_column_does_not_blow_up(model, half_life, resting):
    a, b, noise = np.random.default_rng(0).standard_normal((3, 70_000))
    b[100 * (resting == 0.1) : 60_000], b[59_000] = 0, 1e-9
    rows = {"a": a, "b": resting + 1e3 * b, "y": 2 * a + b + 0.1 * noise}
    found = record(rows, model=model, half_life=half_life)
    assert found["running"]["model"]["max_error"] < 10
    assert found["coefficients"]["b"] == pytest.approx(1e-3, rel=0.06)


def test_a_half_life_weights_the_rows_as_it_says():
    x, noise = np.random.default_rng(0).standard_normal((2, 4000))
    y = np.where(np.arange(4000) < 3500, 3, -3) * x + noise
    expected = np.polyfit(x, y, 1, w=np.sqrt(0.5 ** (np.arange(4000)[::-1] / 400)))
    found = record({"x": x, "y": y}, half_life=400)
    assert_allclose([found["coefficients"]["x"], found["intercept"]], expected, atol=1e-4)


@MODELS
@settings(max_examples=8)
@given(
    cuts=st.lists(st.integers(1000, 2999), min_size=1, max_size=3), batch=st.integers(1000, 1500)
)
def test_resuming_a_growing_file_gives_the_uninterrupted_model(
    model, cuts, batch, tmp_path, monkeypatch
):
    lines = table().write_csv().splitlines(keepends=True)
    lines[1200], lines[2500] = "oops\n", "1,x,x,1,2\n"
    data, parts, whole = tmp_path / "a.csv", tmp_path / "parts", tmp_path / "whole"
    options = {"model": model, "half_life": 700}
    monkeypatch.setattr(reading, "BATCH_ROWS", batch)
    parts.unlink(missing_ok=True)
    for cut in [*sorted(cuts), 3000]:
        data.write_text("".join(lines[: cut + 1]))
        resumed = record(data, save=parts, **options)
    monkeypatch.undo()
    at_once = record(data, save=whole, restart=True, **options)
    assert same_model(parts, whole)
    assert resumed["rows"]["used"] == at_once["rows"]["used"] == 2998
    assert resumed["running"]["model"] == pytest.approx(at_once["running"]["model"])


def test_files_are_known_by_their_rows(tmp_path):
    one, other, save = tmp_path / "1.csv", tmp_path / "2.parquet", tmp_path / "m"
    table(100).write_csv(one)
    table(50, seed=1).reverse()[:, ::-1].write_parquet(other)
    assert record(one, save=save)["rows"]["new"] == 100
    assert record([one.rename(tmp_path / "moved.csv"), other], save=save)["rows"]["new"] == 50
    table(100).with_columns(y=pl.col("y").cum_sum()).write_csv(one)
    with pytest.raises(FitlineError, match="has changed within the 100 rows"):
        record(one, save=save)


def test_a_file_with_a_new_first_row_is_learned_whole_with_a_notice(tmp_path):
    log, save = tmp_path / "log.csv", tmp_path / "m"
    for seed in 0, 1:
        table(100, seed).write_csv(log)
        found = record(log, save=save)
        assert found["rows"]["new"] == 100
        assert ("taken as new" in "".join(found["notices"])) == bool(seed)


def test_no_other_file_is_overwritten(tmp_path):
    data, save = tmp_path / "a.csv", tmp_path / "m"
    table(100).write_csv(data)
    fitline.fit(data, target="y", models=["ols"]).best.save(save)
    before = data.read_bytes(), save.read_bytes()
    for options in {"save": save}, {"save": data}, {"save": data, "restart": True}:
        with pytest.raises(FitlineError):
            record(data, **options)
    assert (data.read_bytes(), save.read_bytes()) == before
    record(data, save=save, restart=True)
    for options in {"target": "a"}, {"features": ["a"]}, {"exclude": "b"}, {"model": "sgd"}:
        with pytest.raises(FitlineError, match="already holds a model"):
            fitline.learn(data, **{"target": "y", "save": save, **options})


@pytest.mark.parametrize("piped", [False, True])
def test_bad_lines_are_counted_and_change_nothing(piped, tmp_path):
    lines = table(6000).write_csv().encode().splitlines(keepends=True)
    (tmp_path / "clean.csv").write_bytes(b"".join(lines))
    bad = [
        b"oops",
        b"1,2",
        b"1,2,x,3,4,5",
        b"1,two,x,3,4",
        b"1,2,x,3,",
        b"1,inf,x,3,4",
        b"1,2,x,3,1e300",
    ]
    bad += [b'1,"2,x,3,4', b"\xff\xfe\x81\x00", b"9" * 2_000_000]
    for place, line in enumerate(bad):
        lines.insert(3 + 550 * place, line + b"\n")
    (tmp_path / "dirty.csv").write_bytes(b"".join(lines))
    found = record(io.BytesIO(b"".join(lines)) if piped else tmp_path / "dirty.csv")
    assert found["rows"] == {"read": 6010, "used": 6000, "bad": 10, "new": 6000}
    assert "line 4 has 1 cell" in found["notices"][-1]
    assert found["coefficients"] == record(tmp_path / "clean.csv")["coefficients"]


def test_a_bad_byte_in_a_pipe_does_not_garble_the_levels_near_it():
    text = table(20_000).with_columns(pl.col("city") + "ü").write_csv().encode()
    lines = text.splitlines(keepends=True)
    rows = iter([b"".join(lines[:3000]), b"\xe9\n" + b"".join(lines[3000:]), b""])

    class Pipe(io.RawIOBase):
        def read(self, _=-1):
            time.sleep(0.3)  # The first rows arrive on their own.
            return next(rows)

    found = record(Pipe())
    assert found["rows"]["bad"] == 1
    assert found["coefficients"].keys() == record(io.BytesIO(text))["coefficients"].keys()


def test_levels_past_the_limit_are_pooled(monkeypatch):
    monkeypatch.setattr(growing, "MOST_LEVELS", 2)
    result = fitline.learn(table(), "y")
    assert "pooled as (other) in city" in "".join(result.notices)
    assert np.std(result.model.predict(table()) - table()["y"].to_numpy()) < 0.11


def test_dates_and_lines_of_json():
    hours = np.arange(3000)
    moments = np.datetime64("2024-01-01T00:00") + hours.astype("m8[h]")
    rows = pl.DataFrame({"when": moments.astype(str), "y": hours / 240 + 5.0 * (hours % 24 == 7)})
    model = fitline.learn(io.StringIO(rows.write_ndjson() + "{broken\n"), "y").model
    assert_allclose(model.predict(rows), rows["y"], atol=1e-4)


@pytest.mark.parametrize("text", ["", "a,y\n", "a,y\n1,\n2,\n", "a,b\n1,2\n", "a,y\n1,x\n2,z\n"])
def test_nothing_to_learn_is_an_error(text, tmp_path):
    with pytest.raises(FitlineError):
        record(io.StringIO(text), save=tmp_path / "m")
    assert not (tmp_path / "m").exists()


def test_a_slow_pipe_is_saved_while_it_is_silent(tmp_path):
    text = table(30).with_columns(pl.col("city") + "\nnorth").drop("late").write_csv().encode()
    (reading, writing), save = os.pipe(), tmp_path / "m"
    with os.fdopen(reading, "rb") as pipe:
        learner = threading.Thread(target=record, args=[pipe], kwargs={"save": save})
        learner.start()
        cut = text.index(b"north", len(text) // 2)  # Within a quoted cell.
        try:
            os.write(writing, text[:cut])
            assert wait_for_rows(save, 10) < 20
            os.write(writing, text[cut:])
            wait_for_rows(save, 30)
        finally:
            os.close(writing)
            learner.join()
    assert fitline.load(save).coefficients == record(io.BytesIO(text))["coefficients"]


def test_ctrl_c_saves_and_reports(tmp_path):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*COMMAND, tmp_path / "m", "-", "--json"], **pipes) as process:
        process.stdin.write(table(50).write_csv().encode())
        process.stdin.flush()
        wait_for_rows(tmp_path / "m", 50)
        process.send_signal(signal.SIGINT)
        assert json.loads(process.stdout.read())["rows"]["used"] == 50
        assert process.wait() == 130


def test_after_kill_9_resuming_gives_the_uninterrupted_model(tmp_path):
    data, rows = tmp_path / "a.csv", 1_000_000
    table(rows).write_csv(data, float_precision=9)
    with subprocess.Popen(
        [*COMMAND, tmp_path / "killed", data], stdout=subprocess.DEVNULL
    ) as process:
        wait_for_rows(tmp_path / "killed", 1)
        process.kill()
    assert record(data, save=tmp_path / "killed")["rows"]["used"] == rows
    record(data, save=tmp_path / "whole")
    assert same_model(tmp_path / "killed", tmp_path / "whole")
