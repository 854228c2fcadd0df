"""A quoted cell may hold line ends, and lines that look like rows of their own."""

import csv
import io
import json
import random

import pytest

WORDS = ("north", "street", "see", "also", "price", "good")
TEXTS = {
    "words": lambda draw, lines: "\n".join(" ".join(draw.sample(WORDS, 3)) for _ in range(lines)),
    "prose": lambda draw, lines: "\n".join(", ".join(draw.sample(WORDS, 3)) for _ in range(lines)),
    "address": lambda draw, _: f"High Street, {draw.randint(1, 99)}\nFlat, {draw.randint(1, 9)}",
    "list": lambda draw, lines: "\n".join(f"{draw.choice(WORDS)},{n}" for n in range(lines)),
    "numbers": lambda _, lines: "\n".join(map(str, range(lines))),
    "JSON": lambda draw, lines: json.dumps({n: draw.random() for n in range(lines)}, indent=1),
}


@pytest.mark.parametrize("kind", TEXTS)
@pytest.mark.parametrize("seed", range(12))
def test_well_formed_cells_stay_whole(kind, seed, read, cells, small_batches):
    draw = random.Random(seed)
    small_batches(draw.choice([7, 1000]))
    numbers, share = draw.randint(2, 5), draw.choice([0.1, 1])
    place = draw.randint(0, numbers)
    names, rows = [f"x{j}" for j in range(numbers)], []
    names.insert(place, "note")
    for _ in range(40):
        rows.append([round(draw.gauss(0, 9), 2) for _ in range(numbers)])
        text = TEXTS[kind](draw, draw.choice([2, 3, 40]))
        rows[-1].insert(place, text if draw.random() < share else "none yet")
    file = io.StringIO()
    csv.writer(file, delimiter=draw.choice(",,;\t")).writerows([names, *rows])

    found = cells(read(file.getvalue()))

    expected = dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))
    assert found == expected | {"note": [" ".join(text.split()) for text in expected["note"]]}


@pytest.mark.parametrize("between", [[], ["2,plain,2.5"], ["", "2,plain,2.5", "short", ""]])
def test_two_stray_quotes_join_no_whole_rows(between, read, cells):
    others = [f"{i},plain,{i}.5" for i in range(4, 30)]
    lines = ["id,item,y", "0,plain,0.5", '1,"big box,1.5', *between, '3,tv 32",3.5', *others]
    found = cells(read("\n".join(lines) + "\n"))
    assert found["y"] == [i + 0.5 for i in range(30) if between or i != 2]


@pytest.mark.parametrize("count", [8, 30, 900])
@pytest.mark.parametrize(("opening", "closing"), [(0, 0), (0, 2), (2, 0)])
def test_stray_quotes_in_the_first_and_last_rows_join_none(opening, closing, count, read, cells):
    rows = [["box", f"{i}.5", "lamp"] for i in range(count)]
    rows[0][opening], rows[-1][closing] = '"big box', 'tv 32"'
    found = cells(read("item,y,kind\n" + "".join(",".join(row) + "\n" for row in rows)))
    assert found["y"] == [i + 0.5 for i in range(count)]
