import json

import pytest

import fitline
from fitline.cli.main import main

TEXT = "day,x,kind\n2020-01-01,1,a\n2020-01-03,,\x1b[2Ja\n2020-01-05,4,b\n"


def test_json(tmp_path, capsys):
    (tmp_path / "a.csv").write_text(TEXT)
    assert main(["describe", str(tmp_path / "a.csv"), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    day, x, _ = found["columns"]
    assert (found["rows"], day["role"], day["mean"]) == (3, "date", "2020-01-03")
    assert (x["missing"], x["mean"], x["sd"]) == (1, 2.5, pytest.approx(4.5**0.5))
    assert found["first_rows"][0] == {"day": "2020-01-01", "x": 1, "kind": "a"}


def test_text_shows_every_column_and_no_escape(tmp_path):
    (tmp_path / "a.csv").write_text(TEXT)
    text = repr(fitline.describe(tmp_path / "a.csv"))
    assert all(word in text for word in ("3 rows, 3 columns", "date", "number", "category"))
    assert "\x1b" not in text


def test_a_missing_file_is_one_message(capsys):
    assert main(["describe", "nowhere.csv"]) == 2
    assert "nowhere.csv" in capsys.readouterr().err
