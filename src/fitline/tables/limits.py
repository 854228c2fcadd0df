"""Sizes past which a table is refused."""

from fitline.errors import FitlineError

MAX_COLUMNS = 100_000
MAX_CELL_BYTES = 2**20
MAX_LINE_BYTES = 2**24
MAX_LEVELS = 100_000
MAX_DEGREE = 30
MAX_POLYNOMIAL_TERMS = 10_000
MAX_TERMS = 200_000
MAX_SHEET_CELLS = 50_000_000
MAX_EXPANSION = 200
"""How many times its size a compressed file may unpack to, once that is over `FREE_BYTES`."""
FREE_BYTES = 2**26


def check_columns(count: int) -> None:
    if count > MAX_COLUMNS:
        raise FitlineError(
            f"The table has {count:,} columns or more, and the limit is {MAX_COLUMNS:,}. "
            "Keep fewer columns, or check --separator and the line ends."
        )


def check_line(size: int, file: str) -> None:
    if size > MAX_LINE_BYTES:
        raise FitlineError(
            f"{file} has a line of over {MAX_LINE_BYTES:,} bytes, which is the limit. "
            "A table has one row on each line."
        )


def check_expansion(name: str, packed: int, unpacked: int) -> None:
    if unpacked > max(FREE_BYTES, MAX_EXPANSION * packed):
        raise FitlineError(
            f"{name} unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
            "If it is a real table, save it as plain CSV."
        )


def check_cells(name: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_SHEET_CELLS:
        raise FitlineError(
            f"{name} spans {rows:,} rows by {columns:,} columns, and the limit is "
            f"{MAX_SHEET_CELLS:,} cells. Remove what lies outside the table, or save it as CSV "
            "with every cell in every row."
        )
