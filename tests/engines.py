"""The real programs that exports are run on. Without one a test is skipped, or in CI fails."""

import datetime
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing, contextmanager
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import fitline

TYPES = {
    pl.Float64: "DOUBLE PRECISION",
    pl.Int64: "BIGINT",
    pl.String: "TEXT",
    pl.Boolean: "BOOLEAN",
    pl.Date: "DATE",
    pl.Time: "TIME",
    pl.Datetime: "TIMESTAMP",
}
TABLE = 'new "rows"; --'


def program(name, *folders):
    path = os.pathsep.join([os.environ["PATH"], *map(str, folders)])
    if not (found := shutil.which(name, path=path)):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
    return Path(found).resolve()


@contextmanager
def postgres():
    """A connection to a new server, which listens only on a socket in a temporary folder."""
    import psycopg

    tools = program("initdb", *Path("/usr/lib/postgresql").glob("*/bin")).parent
    user = "postgres" if os.geteuid() == 0 else None  # It refuses to run as root.
    with tempfile.TemporaryDirectory() as folder:

        def run(tool, *arguments):
            command = [tools / tool, "-D", f"{folder}/data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        if user:
            shutil.chown(folder, user)
        run("initdb", "--no-sync", "--no-locale", "-E", "UTF8", "-A", "trust", "-U", "tests")
        options = f"-c listen_addresses='' -k {folder} -c fsync=off -c timezone=Asia/Tokyo"
        run("pg_ctl", "start", "-w", "-l", f"{folder}/log", "-o", options)
        try:
            with psycopg.connect(host=folder, user="tests", dbname="postgres") as connection:
                yield connection
        finally:
            run("pg_ctl", "stop", "-m", "immediate")


def _quoted(name):
    return '"' + name.replace('"', '""') + '"'


def _create(frame):
    columns = (
        f"{_quoted(name)} {TYPES[kind.base_type()]}" + "TZ" * bool(getattr(kind, "time_zone", 0))
        for name, kind in frame.schema.items()
    )
    return f"CREATE TABLE {_quoted(TABLE)} ({', '.join(columns)})"


def _predictions(cursor, frame):
    assert [column[0] for column in cursor.description] == [*frame.columns, "prediction"]
    return np.array([row[-1] for row in cursor.fetchall()], float)


def on_sqlite(model, frame):
    temporal = datetime.date | datetime.time
    rows = [[str(c) if isinstance(c, temporal) else c for c in row] for row in frame.iter_rows()]
    with closing(sqlite3.connect(":memory:")) as database:
        database.execute(_create(frame))
        marks = ",".join("?" * frame.width)
        database.executemany(f"INSERT INTO {_quoted(TABLE)} VALUES ({marks})", rows)
        query = fitline.export(model, "sql", dialect="sqlite", table=TABLE)
        return _predictions(database.execute(query), frame)


def on_duckdb(model, frame, query=None):
    import duckdb

    with duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}) as database:
        database.execute("SET TimeZone = 'Asia/Tokyo'")
        database.register("given", frame.to_arrow())
        database.execute(f"CREATE TABLE {_quoted(TABLE)} AS FROM given")
        query = query or fitline.export(model, "sql", dialect="duckdb", table=TABLE)
        result = database.sql(query)
        assert result.columns == [*frame.columns, "prediction"]
        return np.array(result.select("prediction").fetchall(), float)[:, 0]


def on_postgres(connection, model, frame):
    with connection.transaction(force_rollback=True), connection.cursor() as cursor:
        cursor.execute(_create(frame))
        with cursor.copy(f"COPY {_quoted(TABLE)} FROM STDIN") as copy:
            for row in frame.iter_rows():
                copy.write_row(row)
        return _predictions(cursor.execute(fitline.export(model, "sql", table=TABLE)), frame)


def in_python(model, frame):
    exec(fitline.export(model, "python"), module := {})
    return np.array([module["predict"](row) for row in frame.iter_rows(named=True)])


def in_libreoffice(cases, folder):
    """For each model and frame, what its workbook shows once the rows are typed in."""
    import openpyxl

    office, paths = program("soffice"), []
    for model, frame in cases:
        paths.append(folder / f"{len(paths)}.xlsx")
        fitline.export(model, "excel", output=paths[-1])
        book = openpyxl.load_workbook(paths[-1])
        sheet = book["Predict"]
        names = [cell.value for cell in sheet[1]]
        sheet.delete_rows(len(frame) + 2, sheet.max_row)
        for column, name in enumerate(names[: names.index("prediction")], 1):
            for row, value in enumerate(frame[name], 2):
                cell = sheet.cell(row, column)
                cell.value = value
                if isinstance(value, str):
                    cell.data_type = "s"
        book.save(paths[-1])
    profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
    command = [office, profile, "--headless", "--convert-to", "xlsx", "--outdir", folder / "done"]
    subprocess.run([*command, *paths], check=True, capture_output=True, timeout=600)
    shown = []
    for path, (_, frame) in zip(paths, cases, strict=True):
        sheet = openpyxl.load_workbook(folder / "done" / path.name, data_only=True)["Predict"]
        columns = sheet.iter_cols(max_row=len(frame) + 1, values_only=True)
        shown.append(next(cells for name, *cells in columns if name == "prediction"))
    return [[np.nan if cell == "#N/A" else cell for cell in cells] for cells in shown]
