"""Files of Stata, SPSS and SAS, with their value labels."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from fitline.errors import FitlineError
from fitline.tables import limits
from fitline.tables.chunks import Input, ReadRequest
from fitline.tables.formats.content import Content
from fitline.tables.frames import frame_input, to_frame
from fitline.tables.values.names import match_names, shortened
from fitline.tables.values.numbers import spell_number
from fitline.wording import listed

_READERS = {
    "Stata": "read_dta",
    "SPSS": "read_sav",
    "SPSS portable": "read_por",
    "SAS": "read_sas7bdat",
    "SAS transport": "read_xport",
}


def open_statistical(content: Content, format: str, request: ReadRequest) -> Input:
    """A column whose codes have labels becomes a category, unless --as makes it a number."""
    import pyreadstat

    options: dict[str, Any] = {"output_format": "dict"}
    if request.options.encoding and format != "SPSS portable":
        options["encoding"] = request.options.encoding
    catalog = _catalog(content) if format == "SAS" else None
    labels = catalog and pyreadstat.read_sas7bcat(catalog, output_format="dict")[1].value_labels

    def read(**more: Any) -> Any:
        with content.open() as file:
            try:
                return getattr(pyreadstat, _READERS[format])(file, **options, **more)
            except (UnicodeError, pyreadstat.ReadstatError) as error:
                if not isinstance(error, UnicodeError) and "encoding" not in str(error):
                    raise
                raise FitlineError(
                    f"{content.name} has text in another encoding than it says. Name the right "
                    "one with --encoding."
                ) from None

    about = read(metadataonly=True)[1]
    limits.check_cells(content.name, about.number_rows or 0, about.number_columns)
    columns, about = read()
    header, frame = to_frame(columns)
    roles = request.options.roles
    numbers = [name for name, role in roles.items() if role == "number"]
    numbers += [name for name in request.expected if name not in request.labels]
    kept, unlabelled = set(match_names(numbers, header).values()), []
    for name, cells in zip(header, frame.get_columns(), strict=True):
        own = (labels or about.value_labels).get(about.variable_to_label.get(name))
        if not own or name in kept:
            continue
        if name in request.labels or _are_levels(cells, own):
            frame = frame.with_columns(_labelled(cells, own))
        elif any(code in own for code in cells.unique()):
            unlabelled.append(shortened(name))
    found = frame_input(header, frame, content.name, format)
    if not unlabelled:
        return found
    notice = (
        f"Only some values of {listed(unlabelled)} have labels, so all are read as numbers. If a "
        "labelled code means that there is no value, name it with --na."
    )
    return replace(found, notices=(notice,))


def _catalog(content: Content) -> Path | None:
    """SAS keeps labels in a file of their own, named like the table or else `formats`."""
    if not isinstance(path := content.place, Path):
        return None
    beside = path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")
    return next(filter(Path.is_file, beside), None)


def _are_levels(cells: pl.Series, labels: Mapping[Any, str]) -> bool:
    """Whether most values have labels. On a scale or an age, only the ends or special codes do."""
    values = cells.drop_nulls().unique().to_list()
    labelled = sum(value in labels for value in values)
    return not cells.dtype.is_numeric() or labelled > 0.7 * len(values)


def _labelled(cells: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    """With the levels in the order of their codes."""
    codes = cells.drop_nulls().unique().sort()
    spell = spell_number if cells.dtype.is_numeric() else str
    words = [labels.get(code) or spell(code) for code in codes]
    levels = pl.Enum(list(dict.fromkeys(words)))
    return cells.replace_strict(codes, words, default=None, return_dtype=pl.String).cast(levels)
