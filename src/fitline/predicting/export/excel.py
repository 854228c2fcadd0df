"""A model as a workbook with live formulas: type a row, and read its prediction."""

import io
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xlsxwriter
from xlsxwriter.utility import xl_col_to_name

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.predicting.export.columns import DAY, Column
from fitline.predicting.export.program import Code, Program, lowered
from fitline.predicting.model import Predictor
from fitline.tables.write import SHEET_COLUMNS, SHEET_ROWS, write_cell

_DAY_OF_1970 = 25_569
_TEMPLATES = {
    "if": "IF({2},{0},{1})",
    "missing": '""',
    "undefined": "NA()",
    "is_missing": '{0}=""',
    "fill": 'IF({0}="",{1},{0})',
    "max": "MAX({0},{1})",
    "min": "MIN({0},{1})",
    "power": "POWER({0},{1})",
    "log": "LN({0})",
    **{name: f"{name.upper()}({{0}})" for name in ("exp", "sin", "cos")},
    "floor": "INT({0})",
    **{name: f"{name.upper()}({_DAY_OF_1970}+{{0}})" for name in ("year", "month", "day")},
}
_ROW = "#"
"""Stands for the row's number. No text of the user's is ever part of a formula."""
_MOST_ROWS, _MOST_CELLS = 200, 20_000
"""Made ready to type in. Rows can be copied down, and more would only slow the file's opening."""
_LAYOUTS = {"label": "@", "date": "yyyy-mm-dd hh:mm", "time": "hh:mm:ss"}


class Workbook(Program):
    """The sheet Predict has the model's columns, then the prediction, then the hidden steps."""

    templates = _TEMPLATES
    longest_formula = 300  # Twenty of these in a sum are within Excel's 8,192 characters.

    def __init__(self, predictor: Predictor) -> None:
        super().__init__(predictor)
        self._places = {name: place for place, name in enumerate(self.columns)}
        self._steps: list[tuple[str, str]] = []
        self._lookups: list[tuple[object, ...]] = []

    def keys_of(self, cell: str) -> Iterable[str]:
        return lowered(cell.removesuffix("."))

    def read(self, what: str, column: Column) -> str:
        cell = f"${xl_col_to_name(self._places[column.name])}{_ROW}"
        if what in ("number", "seconds"):
            # Text that is no number stays an error, and is not filled in as if it were missing.
            value = f"1*{cell}"
            if what == "seconds":
                start = _DAY_OF_1970 * (column.reading.kind == "date")
                value = f"ROUND(({cell}-{start})*{DAY},{3 if start else 6})"
            elif column.codes:
                codes = ",".join(map(self.constant, column.codes))
                value = f'IF(ISNUMBER(MATCH({value},{{{codes}}},0)),"",{value})'
            return f'IF(TRIM({cell})="","",{value})'
        text = cell
        for space in "CHAR(9)", "CHAR(10)", "CHAR(13)", '"\xa0"':
            text = f'SUBSTITUTE({text},{space}," ")'
        if what == "text":
            return f"TRIM({text})"
        text = self.step(f"{column.name} tidied", Code(f"LOWER(TRIM({text}))"))
        return f'LEFT({text},LEN({text})-(RIGHT({text},1)="."))'

    def lookup(self, name: str, key: str, table: Mapping[str | float, float], default: str) -> str:
        """By EXACT, since MATCH ignores case and takes * and ? for wildcards."""
        above = len(self._lookups) + 1
        keys, values, _ = self._listed(name, table.items())
        if not re.fullmatch(rf"\$[A-Z]+{_ROW}", key):
            key = self.step(f"{name} key", Code(key))
        is_equal = f"EXACT({keys},{key})" if isinstance(min(table), str) else f"({keys}={key})"
        found = Code(f"SUMPRODUCT({is_equal}*(ROW({keys})-{above}))")
        place = self.step(f"{name} place", found)
        return f"IF({place}=0,{default},INDEX({values},{place}))"

    def broken_line(self, name: str, value: str, knots: Floats, heights: Floats) -> str:
        slopes = np.append(np.diff(heights) / np.diff(knots), 0)
        ranges = self._listed(name, np.column_stack([knots, heights, slopes]).tolist())
        held = f"MAX({value},INDEX({ranges[0]},1))"
        place = self.step(f"{name} place", Code(f"MATCH({held},{ranges[0]},1)"))
        knot, height, slope = (f"INDEX({cells},{place})" for cells in ranges)
        return f"({height}+{slope}*({held}-{knot}))"

    def _listed(self, name: str, rows: Iterable[Iterable[object]]) -> list[str]:
        """Add rows to the sheet Lookups, and give the range of each of their columns."""
        first = len(self._lookups) + 2
        self._lookups += [(name, *row) for row in rows]
        return [f"Lookups!${column}${first}:${column}${len(self._lookups) + 1}" for column in "BCD"]

    def step(self, name: str, code: Code) -> str:
        self._steps.append((name, code.text))
        return f"${xl_col_to_name(len(self.columns) + len(self._steps))}{_ROW}"

    def content(self) -> bytes:
        formulas = [self.prediction().text, *(formula for _, formula in self._steps)]
        if len(self.columns) + len(formulas) > SHEET_COLUMNS or len(self._lookups) > SHEET_ROWS:
            raise FitlineError(
                "This model is too large for a worksheet. Export it to sql or python."
            )
        file = io.BytesIO()
        with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
            bold = book.add_format({"bold": True, "bottom": 1})
            self._write_rows(book, bold, [re.sub(r"\n *", "", formula) for formula in formulas])
            notes = [
                *self.about(),
                "Type or paste rows on the sheet Predict, and leave a missing value empty.",
                "For more rows, copy a whole row down: the steps are in hidden columns.",
            ]
            expected = [(name, column.expected) for name, column in self.columns.items()]
            about = [("Column", "Takes"), *expected, (), *zip(notes)]
            _write_table(book.add_worksheet("About"), about, bold)
            if self._lookups:
                lookups = [("Lookup", "Level or knot", "Value", "Slope"), *self._lookups]
                _write_table(book.add_worksheet("Lookups"), lookups, bold)
        return file.getvalue()

    def _write_rows(self, book: Any, bold: Any, formulas: list[str]) -> None:
        sheet, inputs = book.add_worksheet("Predict"), len(self.columns)
        rows = min(max(_MOST_CELLS // len(formulas), 1), _MOST_ROWS)
        sheet.freeze_panes(1, 0)
        sheet.set_row(0, None, bold)
        for place, name in enumerate([*self.columns, "prediction", *(n for n, _ in self._steps)]):
            write_cell(sheet, 0, place, name, None)
        for place, (name, column) in enumerate(self.columns.items()):
            layout = _LAYOUTS.get(column.reading.kind, "General")
            width = min(max(len(name) + 2, len(layout) + 2, 12), 40)
            sheet.set_column(place, place, width, book.add_format({"num_format": layout}))
            hint = {"validate": "any", "input_message": column.expected[:255]}
            sheet.data_validation(1, place, rows, place, hint)
        sheet.set_column(inputs, inputs, 16, book.add_format({"bold": True, "bg_color": "#e8f2f8"}))
        if self._steps:
            hidden = {"hidden": True, "level": 1}
            sheet.set_column(inputs + 1, inputs + len(self._steps), 16, None, hidden)
        for row in range(1, rows + 1):
            for place, formula in enumerate(formulas, inputs):
                # With no stored result, every program works it out on opening.
                sheet.write_formula(row, place, "=" + formula.replace(_ROW, str(row + 1)), None, "")
        if inputs and rows > 1:  # Empty rows all have the same prediction, which shows just once.
            is_empty = f"=COUNTA($A3:${xl_col_to_name(inputs - 1)}3)=0"
            blank = book.add_format({"num_format": ";;;"})
            rule = {"type": "formula", "criteria": is_empty, "format": blank}
            sheet.conditional_format(2, inputs, rows, inputs, rule)


def _write_table(sheet: Any, rows: Iterable[Iterable[object]], heading: Any) -> None:
    sheet.set_column(0, 3, 30)
    sheet.set_row(0, None, heading)
    for row, cells in enumerate(rows):
        for place, cell in enumerate(cells):
            write_cell(sheet, row, place, cell, None)
