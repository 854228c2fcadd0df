"""The name of a format, from a file's first bytes or the members of its archive."""

import re
from collections.abc import Sequence

from fitline.errors import FitlineError

_READ = {
    "gzip": rb"\x1f\x8b",
    "bz2": rb"BZh[1-9]1AY",
    "lzma": rb"\xfd7zXZ",
    "zip": rb"PK\x03\x04",
    "workbook": rb"\xd0\xcf\x11\xe0",
    "Parquet": rb"PAR1\x15",
    "Arrow": rb"ARROW1\0",
    "Arrow stream": rb"\xff\xff\xff\xff",
    "SQLite": rb"SQLite format 3\0",
    "Stata": rb"<stata_dta>|[\x68-\x73][\x01\x02]\x01",
    "SPSS": rb"\$FL[23]@",
    "SPSS portable": rb".{40}ASCII SPSS PORT FILE",
    "SAS": rb"\0{12}\xc2\xea\x81\x60",
    "SAS transport": rb"HEADER RECORD\*{7}LIB(RARY|V8)",
}
_REFUSED = {
    "an R data file": rb"RD[ABX][23]\n|[ABX]\n\0\0\0[\x02\x03]",
    "a MATLAB file": rb"MATLAB \d\.\d MAT-file",
    "an HDF5 or NetCDF file": rb"\x89HDF\r\n|CDF[\x01\x02\x05]",
    "a NumPy file": rb"\x93NUMPY",
    "a Python pickle": rb"\x80[\x02-\x05][\x95c\](}]",
    "an Avro file": rb"Obj\x01",
    "an ORC file": rb"ORC[\0-\x08\n\x0b\x11]\W",
    "a Feather file of version 1": rb"FEA1.{0,64}\0",
    "an encrypted Parquet file": rb"PARE.{0,8}\0",
    "an Access database": rb"\0\x01\0\0Standard (Jet|ACE) DB",
    "a DuckDB database": rb".{8}DUCK.\0",
    "a dBase file": rb"[\x03\x30\x83].[\x01-\x0c][\x01-\x1f].{3}\0",
    "a GRIB file": rb"GRIB.{3}[\x01\x02]",
    "a FITS file": rb"SIMPLE  = {20}T",
    "a Zstandard archive": rb"\x28\xb5\x2f\xfd",
    "an LZ4 archive": rb"\x04\x22\x4d\x18",
    "a 7-Zip archive": rb"7z\xbc\xaf",
    "a RAR archive": rb"Rar!\x1a",
    "a tar archive": rb".{257}ustar[\0 ]",
    "a picture": rb"\x89PNG|\xff\xd8\xff|GIF8[79]a",
    "a PDF document": rb"%PDF",
    "a web page": rb"(?i)\s*<(!doctype|html|table)",
    "an XML document": rb"\s*<\?xml",
    "an RTF document": rb"\{\\rtf",
    "a Matrix Market file": rb"%%MatrixMarket",
    "an ARFF file": rb"(?i)(?:\s*+%[^\n]*+)*+\s*+@relation\s",
    # A target, and pairs of index and value that are not all times of day.
    "a LIBSVM file": rb"(?:#[^\n]*+\n)*+(?!\S++(?:[ \t]++\d\d?:\d\d)++\s*?\n)"
    rb"(?:[-+\d.,eE]++(?:[ \t]++(?:qid|\d++):[-+\d.eE]++){2,}(?: *+#[^\n]*+)?\s++){2}",
    "a PC-Axis file": rb'(CHARSET|AXIS-VERSION)="',
    "a Git LFS pointer to a file that was not fetched": rb"version https://git-lfs",
}
_REFUSED_MEMBERS = {
    "a binary Excel workbook (xlsb)": r"xl/workbook\.bin",
    "a Word document": r"word/document\.xml",
    "an Apple Numbers document": r"Index/Document\.iwa",
    "a NumPy file": r"[^/]*\.npy",
}


def format_of(head: bytes) -> str | None:
    """The binary format that can be read, if it is one."""
    return _first(_READ, head)


def refuse_other(name: str, head: bytes) -> None:
    """Stop at a format that is known and not read."""
    _refuse(name, _first(_REFUSED, head.removeprefix(b"\xef\xbb\xbf")))


def refuse_archive(name: str, members: Sequence[str]) -> None:
    for what, pattern in _REFUSED_MEMBERS.items():
        if any(re.fullmatch(pattern, member) for member in members):
            _refuse(name, what)


def _first(signatures: dict[str, bytes], head: bytes) -> str | None:
    return next((name for name, sign in signatures.items() if re.match(sign, head, re.S)), None)


def _refuse(name: str, what: str | None) -> None:
    if what:
        way = "Unpack it" if what.endswith("archive") else "Save its table as CSV or Parquet"
        raise FitlineError(f"{name} is {what}, which fitline does not read. {way} first.")
