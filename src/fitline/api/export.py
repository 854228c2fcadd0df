"""Taking a model elsewhere: `export`."""

from pathlib import Path

from fitline.api.docstrings import documented
from fitline.api.model import Model, show
from fitline.errors import FitlineError
from fitline.execution.files import PathLike, atomic_write, check_output
from fitline.tables.write import write_to_standard_output

_LANGUAGES = ("sql", "python", "excel")


@documented
def export(
    model: Model | PathLike,
    to: str,
    *,
    dialect: str | None = None,
    table: str | None = None,
    output: PathLike | None = None,
) -> str | None:
    """Write a model as SQL, Python or a workbook that predicts as it does, without fitline.

    The export has the model's fills, levels, dates and limits, and says what each column must hold.

    Parameters
    ----------
    to : {"sql", "python", "excel"}
        One ``SELECT`` of the table's columns and ``prediction``; a module with
        ``predict(row: dict) -> float``; or a workbook with live formulas.
    dialect : str, default "postgres"
        Of SQL: ``"sqlite"``, ``"duckdb"``, ``"postgres"``, or another that SQLGlot writes.
    table : str, default "data"
        The table that the SQL reads, such as ``"sales"`` or ``"shop.sales"``.
    output : path, optional
        The file to write, or ``"-"`` for standard output. A workbook needs an .xlsx file.

    Returns
    -------
    str or None
        The SQL or the module's source. With `output`, nothing.

    Raises
    ------
    FitlineError
        If the model has no equation or curves, as kNN has none. The message names the best
        model that has.

    Examples
    --------
    $ads
    >>> model = fitline.fit(ads, "sales", models="ols").best
    >>> fitline.export(model, "python", output="sales_model.py")
    >>> import runpy
    >>> round(runpy.run_path("sales_model.py")["predict"]({"tv": 2.0, "radio": 5.0}))
    21
    >>> print(fitline.export(model, "sql", dialect="sqlite", table="ads"))
    -- Predicts sales with the model ols, ...
    FROM "ads" AS new_row
    <BLANKLINE>
    """
    language, path = str(to).lower(), None if output in (None, "-") else output
    if language not in _LANGUAGES:
        raise FitlineError(f"--to takes sql, python or excel, not {to!r}.")
    if language != "sql" and (dialect, table) != (None, None):
        raise FitlineError("--dialect and --table are for SQL. Leave them out, or use --to sql.")
    if (language == "excel") != (path is not None and Path(path).suffix.lower() == ".xlsx"):
        raise FitlineError("A workbook needs both --to excel and an --output such as price.xlsx.")
    predictor = show(model).predictor
    if path is not None:
        check_output(path, model._files if isinstance(model, Model) else [model])
    if language == "excel":
        from fitline.predicting.export.excel import Workbook

        content = Workbook(predictor).content()
    elif language == "python":
        from fitline.predicting.export.python import PythonModule

        content = PythonModule(predictor).text().encode()
    else:
        from fitline.predicting.export.sql import Query, dialect_named

        name = dialect_named("postgres" if dialect is None else dialect)
        content = Query(predictor, name, "data" if table is None else table).text().encode()
    if output is None:
        return content.decode()
    if path is None:
        write_to_standard_output([content])
    else:
        with atomic_write(path) as file:
            file.write(content)
    return None
