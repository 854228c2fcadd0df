"""Numbers that name subjects are told from amounts, whatever they are called."""

import numpy as np
import polars as pl
import pytest

import fitline
from fitline.study.options import FitOptions
from fitline.study.split_table import open_study

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


@pytest.fixture(params=range(3))
def random(request):
    return np.random.default_rng(request.param)


def subject_of(columns):
    """The same in any order of the rows."""
    table = pl.DataFrame(columns)
    found = set()
    for rows in table, table.sample(fraction=1, shuffle=True, seed=0):
        with open_study(rows, FitOptions("y")) as study:
            found.add(study.splitting.group)
            assert study.splitting.group not in study.predictors
    (subject,) = found
    return subject


def ragged(sizes):
    """Each row's group, and its place in the group, both from 1."""
    places = np.concatenate([np.arange(size) for size in sizes])
    return np.repeat(np.arange(len(sizes)), sizes) + 1, places + 1


def test_a_dozen_subjects_numbered_by_arm(random):
    rat, week = np.divmod(np.arange(12 * 11), 11)
    diet = np.array([0] * 6 + [1] * 3 + [2] * 3)[rat]
    y = 200 * diet + random.normal(0, 25, 12)[rat] + 2 * week + random.normal(0, 3, len(rat))
    assert subject_of({"rat": rat + 1, "week": week, "diet": diet, "y": y}) == "rat"


def test_neighbouring_codes_may_be_alike_and_errors_are_clustered(random):
    town, year = np.divmod(np.arange(200 * 9), 9)
    own = random.normal(size=20).repeat(10) + random.normal(size=200)
    x = random.normal(size=200)[town]
    code = np.sort(random.choice(3000, 200, replace=False))[town]
    table = {"town": code, "year": 1980 + year, "x": x, "y": x + own[town] + random.random(1800)}
    assert subject_of(table) == "town"
    with open_study(table, FitOptions("y", features=("x",))) as study:
        assert study.errors.choice.description == "clustered by town"


def test_an_unbalanced_subject_is_known_by_what_is_constant_within_it(random):
    prof, _ = ragged(random.integers(1, 10, 90))
    looks, rank, own = random.normal(size=(3, 91))[:, prof]
    x, noise = random.normal(size=(2, len(prof)))
    table = {"prof": prof, "looks": looks, "senior": rank > 0, "x": x, "y": own + x + noise}
    assert subject_of(table) == "prof"


def test_subjects_may_differ_in_another_column_than_the_target(random):
    herd, period = ragged([4] * 12 + [3, 3, 1])
    size = random.uniform(5, 30, 16)[herd] + random.normal(size=len(herd))
    table = {"herd": herd, "period": period, "size": size, "y": random.poisson(2, len(herd))}
    assert subject_of(table) == "herd"


@pytest.mark.parametrize("spell", [int, "f{}".format], ids=["numbers", "text"])
@pytest.mark.parametrize("name", ["childNum", "k"])
def test_a_number_that_restarts_is_an_occasion_of_the_subject(random, name, spell):
    home, order = ragged([12, *random.integers(1, 9, 99)])
    y = random.normal(size=101)[home] - order / 4 + random.normal(size=len(home))
    table = {"home": [spell(number) for number in home], name: order, "y": y}
    assert subject_of(table) == "home"
    assert name in fitline.fit(table, "y", models=["ols"]).best.features


@pytest.mark.parametrize(
    "curve",
    [lambda d: d / 20, lambda d: d, lambda d: 9.0 * (d > 6), lambda d: 50 * np.sin(d / 4)],
    ids=["weak", "line", "step", "hump"],
)
@pytest.mark.parametrize("occasion", ["week", "rep"])
def test_a_dose_crossed_with_occasions_stays_a_number(random, occasion, curve):
    dose, when = ragged([6] * 12)
    y = curve(dose) + when + random.normal(size=72)
    assert subject_of({"dose": dose, occasion: when, "high": dose > 6, "y": y}) is None


def test_an_amount_that_determines_its_own_square_and_log_stays_a_number(random):
    educ, x = random.integers(6, 21, 3000), random.normal(size=3000)
    y = educ / 5 + random.normal(0, 0.3, 21)[educ] + x + random.normal(size=3000)
    table = {"educ": educ, "square": educ**2, "log": np.log(educ), "high": educ == 12}
    assert subject_of(table | {"x": x, "y": y}) is None


def test_treatments_in_numbered_blocks_stay_a_category(random):
    variety, block = ragged([4] * 40)
    y = random.normal(size=41)[variety] + random.normal(size=160)
    assert subject_of({"variety": [f"v{n}" for n in variety], "block": block, "y": y}) is None
