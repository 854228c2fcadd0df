import gzip
import lzma

import pytest

from fitline import FitlineError
from fitline.tables.chunks import ReadRequest
from fitline.tables.formats.delimited import read_head
from fitline.tables.options import ReadOptions

CLEAN = "city,size,price\nNew York,1.5,10\nOslo,2.25,20\nNew York,3,35\nOslo,4,41\n"
ANSWER = {
    "city": ["New York", "Oslo", "New York", "Oslo"],
    "size": [1.5, 2.25, 3, 4],
    "price": [10, 20, 35, 41],
}
HEADER, BODY = CLEAN.split("\n", 1)
SAME = {
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "tildes": CLEAN.replace(",", "~"),
    "spaces after commas": CLEAN.replace(",", ", ").replace("New York", '"New York"'),
    "spaces and quotes": CLEAN.replace(",", " ").replace("New York", '"New York"'),
    "single quotes": CLEAN.replace("Oslo", "'Oslo'").replace("New York", "'New York'"),
    "aligned": "city      size  price\nNew York   1.5     10\nOslo      2.25     20\n"
    "New York     3     35\nOslo         4     41\n",
    "markdown": "".join(
        f"| {line.replace(',', ' | ')} |\n" for line in [HEADER, "---,---,---", *BODY.splitlines()]
    ),
    "windows": CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.rstrip(),
    "mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 little": CLEAN.encode("utf-16-le"),
    "utf-16 big": CLEAN.encode("utf-16-be"),
    "gzip": gzip.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
    "title": "Prices, by city\n\n" + CLEAN,
    "padded title": "Prices by city,,\n,,\n" + CLEAN,
    "metadata": "Author,Ann,\nRows,4,\nMade,2024-01-05,\n\n" + CLEAN,
    "comments": "# made, by hand, today\n# twice\n" + CLEAN,
    "commented names": "# " + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "group names": "Place,Measures,\n" + CLEAN,
    "units": f"{HEADER}\n,m2,USD\n{BODY}",
    "empty rows": CLEAN.replace("20\n", "20\n\n,,\n  \n") + ",,\n\n",
    "empty columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "separator after data only": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "separator after names only": HEADER + ",\n" + BODY,
    "repeated header": CLEAN.replace("20\n", f"20\n{HEADER}\n"),
    "notes": CLEAN + "\nSource: a survey, 2020\n* provisional\n",
    "padded note": CLEAN + ",,\nFigures are provisional,,\n",
    "row count": CLEAN + "(4 rows)\n",
    "totals": CLEAN + "Total,10.75,106\n",
    "totals and mean": CLEAN + "Total,10.75,106\nAverage,2.7,26.5\n",
    "mean": CLEAN + "Mean,2.7,26.5\n",
    "totals with no label": CLEAN + ",10.75,106\n",
    "code fence": f"```csv\n{CLEAN}```\n",
}


@pytest.mark.parametrize("data", SAME.values(), ids=SAME)
def test_a_file_as_people_save_it_reads_as_the_clean_one(data, read, cells):
    assert cells(read(data)) == ANSWER


@pytest.mark.parametrize(
    ("text", "names", "rows"),
    [
        ("1,2.5\n3,4.5\n5,1.5\n", ["column_1", "column_2"], 3),
        ("a,1,?\nb,2,5\nc,7,6\nd,3,1\n", ["column_1", "column_2", "column_3"], 4),
        ("1,5;2,5\n3,5;4,5\n", ["column_1", "column_2"], 2),
        ("0,1,2\n.5,.1,.7\n.2,.3,.9\n.4,.8,.6\n", ["0", "1", "2"], 3),
        ("land,2019,2020\na,1.5,2.5\nb,3.5,1.5\nc,2,2\n", ["land", "2019", "2020"], 3),
        ("y,1100,1102\n1,.5,.6\n2,.4,.7\n3,.3,.2\n", ["y", "1100", "1102"], 3),
        ("land,1/22/20,1/23/20\na,1,2\nb,3,4\n", ["land", "1/22/20", "1/23/20"], 2),
        ("x,x,X,x_2\n1,2,3,4\n5,6,7,9\n", ["x", "x_3", "X", "x_2"], 2),
        ('"a" "b"\n"1" 5 6\n"2" 7 9\n"3" 1 2\n', ["column_1", "a", "b"], 3),
        ("a,b\nx,y\nz,w\n", ["a", "b"], 2),
        ("a,b\n1,2\n\x1a", ["a", "b"], 1),
        ("Exported,2024-01-01\nRows,3\nx,y\n1,2\n3,5\n4,4\n", ["x", "y"], 3),
        ("k,A,,B,\n,x,y,x,y\np,1,2,3,4\nq,2,3,4,6\n", ["k", "A x", "A y", "B x", "B y"], 2),
        ("a,b\n1,x;y\n2,x;z\n3,y;z\n", ["a", "b"], 3),
        ("a,b\n1,Total\n2,Part\n3,Total\n", ["a", "b"], 3),
        ("a,b\nlow,1\nhigh,2\nAverage,7\n", ["a", "b"], 3),
        ("a,b,c\nx,1,2\ny,3,5\nz,,\n", ["a", "b", "c"], 3),
        ("a,b\n1,1\n2,2\n3,3\n6,6\n", ["a", "b"], 4),
        ("*,^a$\n1,2\n3,5\n", ["*_", "^a$_"], 2),
    ],
)
def test_names_and_rows(text, names, rows, read):
    table = read(text)
    assert (list(table.names), table.rows) == (names, rows)


def test_header_option_overrides(read):
    assert read("1,2\n3,4\n5,7\n", header=1).names == ("1", "2")
    assert read("a,b\nc,d\n", header=0).rows == 2
    assert read("x,y\na,b\n1,2\n", header=2).names == ("a", "b")


def test_names_match_in_any_case_and_a_near_one_is_suggested(read):
    table = read("T, t ,Sale Price\n1,2,3\n4,5,7\n")
    assert [table.find(name) for name in ("T", "t", " sale  PRICE")] == ["T", "t", "Sale Price"]
    with pytest.raises(FitlineError, match="Did you mean 'Sale Price'"):
        table.find("sales price")


@pytest.mark.parametrize("rows", [None, 7])
def test_ragged_rows_are_reported_by_line(rows, read, small_batches):
    if rows:
        small_batches(rows)
    lines = ["Title", "a,b,c", '0,"two\nlines",0', *(f"{i},x,{i}" for i in range(60))]
    lines[20], lines[50], lines[-1] = "1,x,2,3", "1,x", "59,x"
    table = read("\n".join(lines))
    assert table.rows == 58
    assert "line 22 has 4, line 52 has 2 and line 64 has 2" in table.notices[-1]


def test_mostly_ragged_file_is_refused(read):
    with pytest.raises(FitlineError, match="line 2 has 4"):
        read("x,y\n1,5,2,5\n2,5,3,5\n3,5,4,5\n")


def test_rows_that_habitually_omit_empty_cells_are_kept(read, cells):
    table = read("a\tb\tc\n" + "1\t2\t3\n4\t5\n" * 4)
    assert cells(table)["c"] == [3, None] * 4
    assert "4 short rows" in table.notices[0]


def test_stray_quotes_swallow_no_rows(read, cells):
    text = 'a,b\n1,5" nail\n2,"open\n3,"say \\"hi\\", ok"\n4,"fine"\n5,6" nail\n'
    assert cells(read(text))["b"] == ['5" nail', '"open', 'say "hi", ok', "fine", '6" nail']


def test_encodings(read):
    text = "größe,цена\n1,2\n3,5\n"
    assert read(text.replace("цена", "€").encode("cp1252")).names == ("größe", "€")
    assert read(text[5:].encode("cp1251"), encoding="cp1251").names[1] == "цена"
    with pytest.raises(FitlineError, match="--encoding"):
        read(text[5:].encode("cp1251"), encoding="utf-8")


def test_first_accent_may_come_late(read):
    table = read(("x,kind\n" + "1,tea\n2,milk\n" * 20_000 + "3,café\n").encode("cp1252"))
    assert "café" in table.profile("kind").levels


@pytest.mark.parametrize(
    ("last", "is_kept"),
    [("Celkem,{},{}", False), ("Total sales,1,2", False), ("Max,25,", True), ("big,9e9,1", True)],
)
@pytest.mark.parametrize("rows", [20, 9000])
def test_last_row_is_left_out_only_if_it_sums_up(last, is_kept, rows, read):
    body = "".join(f"n{i},{i},{i % 7}\n" for i in range(rows))
    totals = last.format(sum(range(rows)), sum(i % 7 for i in range(rows)))
    assert read(f"name,a,b\n{body}{totals}\n").rows == rows + is_kept


def test_rows_that_begin_with_a_hash_are_data(read):
    table = read("order,x\n" + "".join(f"#{i},{i}\n" for i in range(30)) + "#7\n#8,1\n")
    assert table.rows == 31
    assert "line 32" in table.notices[0]


def test_a_forgiving_parser_survives_any_line():
    parser = read_head(CLEAN.encode(), "pipe", ReadRequest(ReadOptions(), forgiving=True)).parser
    parsed = parser.parse(b"a\x81,1,2\nb,1," + b"x" * 2**21 + b"\nc,3,4\n")
    assert parsed.frame["price"].to_list() == [2, 4]
    assert [line for line, _ in parsed.ragged] == [1]


def test_subtotals_within_the_table_are_pointed_out(read):
    table = read("k,x\na,1\nb,2\nSubtotal,3\nc,4\n")
    assert "'Subtotal' in 1 row" in table.notices[0]
