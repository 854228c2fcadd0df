import json

import polars as pl
import pytest

import fitline
from fitline.cli.main import main
from fitline.tables.write import write_table

ROWS = [("a", 101.25, 7.5), ("b", 230.5, 11.25), ("c", 57.75, 3.5), ("d", 410.25, 19.75)]
SUMS = 799.75, 42.0
TABLES = {
    "found by arithmetic": [("Zed", *SUMS), *ROWS],
    "called a total": [*ROWS, ("Total", 12.5, 1.0)],
    "with a colon": [*ROWS, ("Total:", 12.5, 1.0)],
    "called a mean": [*ROWS, ("Average", 199.94, 10.5)],
}


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("kind", TABLES)
def test_the_notice_names_the_option_that_keeps_the_row(kind, suffix, tmp_path):
    path = tmp_path / f"firms.{suffix}"
    write_table([pl.DataFrame(TABLES[kind], ["firm", "x", "y"], orient="row")], path)
    usual, kept = fitline.describe(path), fitline.describe(path, keep_totals=True)
    assert (usual.rows, kept.rows) == (4, 5)
    assert "add --keep-totals" in usual.notices[0]
    assert not kept.notices


def test_notes_are_still_left_out(tmp_path, capsys):
    path = tmp_path / "firms.csv"
    lines = [",".join(map(str, row)) for row in TABLES["called a total"]]
    path.write_text("\n".join(["firm,x,y", *lines, "Source: the register", ""]))
    assert main(["describe", str(path), "--keep-totals", "--json"]) == 0
    shown = capsys.readouterr()
    assert json.loads(shown.out)["rows"] == 5
    assert "'Source: the register'" in shown.out + shown.err
    assert "--keep-totals" not in shown.out + shown.err
