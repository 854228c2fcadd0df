import numpy as np
import polars as pl
import pytest

from fitline.budgets import reading
from fitline.tables.formats.layout.totals import find_totals

GROUPS = ["Nord", "Süd", "Ost", "West"]


def parts(group, rows=6):
    random = np.random.default_rng(GROUPS.index(group))
    return [(group, *random.uniform(10, 900, 2), 0.1 * random.integers(9)) for _ in range(rows)]


def total(label, rows):
    """Its last column is a rate, which does not add up."""
    return (label, *(sum(row[at] for row in rows) for at in (1, 2)), 0.4)


ALL = [row for group in GROUPS for row in parts(group)]
BELOW = [row for g in GROUPS for row in (*parts(g), total(f"{g} Ergebnis", parts(g)))]
ABOVE = [row for g in GROUPS for row in (total(g, parts(g)), *parts(g))]
TABLES = {
    "last": [*ALL, total("Yhteensä", ALL)],
    "first": [total("Всего", ALL), *ALL],
    "in the middle": [*ALL[:9], total("Suisse", ALL), *ALL[9:]],
    "below groups": BELOW,
    "nested": [*BELOW, total("Razem", ALL)],
    "above groups": [total("Land", ALL), *ABOVE],
    "unlabelled": [row for g in GROUPS for row in (*parts(g), total("", parts(g)))],
    "some groups": [*parts("Nord"), *BELOW[7:]],
    "a block below": [*ALL, *(total(f"{g} 2020", parts(g)) for g in GROUPS)],
    "a level apart": [*ALL, *(total("T", ALL[at::6]) for at in range(6))],
}  # fmt: skip
FORMS = {
    "plain": lambda row: "{},{:.2f},{:.2f},{:.1f}".format(*row),
    "rounded": lambda row: "{},{:.0f},{:.0f},{:.1f}".format(*row),
    "money": lambda row: '{},"${:,.2f}","{:,.1f}",{:.1f}'.format(*row),
    "german": lambda row: "{};{:,.2f};{:,.2f};{:.1f}".format(*row).translate({44: 46, 46: 44}),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("place", TABLES)
def test_totals_are_left_out_in_any_place_and_language(place, form, read, cells):
    def text(rows):
        header = "k;x;y;rate" if form == "german" else "k,x,y,rate"
        return "\n".join([header, *map(FORMS[form], rows), ""])

    table = read(text(TABLES[place]))
    assert cells(table) == cells(read(text(ALL)))
    assert f"Left out {len(TABLES[place]) - len(ALL)} row" in table.notices[0]


@pytest.mark.parametrize("batch_rows", [700, 10**5])
@pytest.mark.parametrize("is_first", [False, True])
def test_total_of_a_long_table(batch_rows, is_first, read, small_batches, monkeypatch):
    small_batches(batch_rows)
    monkeypatch.setattr(reading, "TOTALS_ROWS", 2500)
    rows = parts("Ost", 4000)
    rows.insert(0 if is_first else 4000, total("Alle", rows))
    assert read("k,x,y,rate\n" + "\n".join(map(FORMS["plain"], rows))).rows == 4000


ORDINARY = {
    "counts": lambda random, n: random.poisson(2, n),
    "rare counts": lambda random, n: random.poisson(0.2, n) * 499.99,
    "long tail": lambda random, n: random.lognormal(3, 2, n).round(),
    "returns": lambda random, n: random.uniform(-5, 5, n).round(2),
    "signed": lambda random, n: random.normal(0, 3, n).round(1),
    "prices": lambda random, n: (random.integers(1, 6, n) * 9.99).round(2),
    "round sums": lambda random, n: random.integers(1, 20, n) * 500,
    "grid": lambda random, n: np.resize(np.linspace(0, 1, 8), n),
    "doubling": lambda random, n: 2.0 ** np.arange(n).clip(max=40),
    "fibonacci": lambda random, n: np.resize([1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144], n),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_rows_are_no_totals(kind):
    random = np.random.default_rng(1)
    for rows in [4, 6, 12, 40, 300, 1500] * 3:
        x, other = (ORDINARY[kind](random, rows).astype(float) for _ in range(2))
        frame = pl.DataFrame({"x": x, "y": x * np.pi, "z": other, "k": random.choice(GROUPS, rows)})
        assert not len(find_totals(frame))
        assert not len(find_totals(frame.select("x", "k")))


def test_differences_that_telescope_are_no_totals():
    random = np.random.default_rng(2)
    frame = pl.DataFrame(random.normal(size=(30, 4)))
    level = random.normal(size=31)
    level[0], level[9] = 0, 2 * level[8]
    assert not len(find_totals(frame.with_columns(change=np.diff(level))))
