"""The report, as text and in a browser."""

import base64
import html
import os
import re
import shlex
import shutil
from datetime import date, timedelta
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from commands import run
from every_model import FOR_ANY_TABLE
from hostile import LONG, NAMES, hostile_table
from reference import data_file

import fitline

SECTIONS = [
    "The answer",
    "The data",
    "Model comparison",
    "Tuning",
    "Drivers",
    "Checks",
    "Bias and variance",
    "How to reproduce this",
]
random = np.random.default_rng(0)
X, NOISE = random.uniform(1, 10, 60), random.normal(size=60)
LINE = {"x": X, "y": 3 + 2 * X + NOISE}


def report_of(data, target, folder, **options):
    fitline.fit(data, target, report=folder / "report.html", **options)
    return (folder / "report.html").read_text("utf-8")


def words(page, section):
    found = re.search(f"<h2>{section}</h2>(.*?)</section>", page, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<.*?>", " ", found)).split())


def drawings(page):
    return [
        ElementTree.fromstring(base64.b64decode(source))
        for source in re.findall('src="data:image/svg\\+xml;base64,(.*?)"', page)
    ]


def assert_whole(page):
    assert re.findall("<h2>(.*?)</h2>", page) == SECTIONS
    figures = re.findall("<figure>.*?</figure>", page, re.DOTALL)
    assert len(figures) == len(drawings(page)) >= 8
    assert all(re.search('alt="[^"]{20,}".*</b> [^<]{30,}', f, re.DOTALL) for f in figures)
    assert not re.search(r"\b(nan|inf|None)\b", " ".join(words(page, s) for s in SECTIONS))
    assert len(page.encode()) < 5_000_000


@pytest.mark.parametrize("model", [name for name in FOR_ANY_TABLE if name not in ("gd", "ridge")])
def test_any_model_alone_gets_a_whole_report(model, tmp_path):
    assert_whole(report_of(LINE, "y", tmp_path, models=[model]))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        ({"x": X[:5], "y": NOISE[:5]}, {}),
        ({"x": X, "y": 2 * X}, {}),
        ({"x": X, "y": np.full(60, 0.1)}, {}),
        ({"x": X * 1e-12, "y": 1e15 + 1e9 * LINE["y"]}, {"holdout": 0.3}),
        ({"kind": ["a", "b", "c"] * 20, "y": np.tile([1, 5, 9], 20) + NOISE}, {}),
        (LINE | {"day": [date(2020, 1, 1) + timedelta(9 * d) for d in range(60)]}, {"time": "day"}),
        (LINE | {"w": X.round() - 1, "g": np.arange(60) // 6}, {"weights": "w", "group": "g"}),
        (LINE | {f"z{j}": random.normal(size=60) for j in range(90)}, {}),
    ],
    ids=["tiny", "exact", "constant", "units", "levels", "dates", "weighted groups", "wide"],
)
@pytest.mark.filterwarnings("error")
def test_awkward_tables_get_a_whole_report(table, options, tmp_path):
    models = ["mean", "ols", "lasso", "knn"]
    assert_whole(report_of(table, "y", tmp_path, models=models, **options))


def test_the_answer_states_the_error_and_the_drivers(tmp_path):
    path = data_file("textbook/Advertising.csv")
    result = fitline.fit(path, "sales", models=["mean", "ols"], report=tmp_path / "report.html")
    answer = words((tmp_path / "report.html").read_text("utf-8"), "The answer")
    assert answer.startswith(f"Predictions of sales are off by {result.best.held_out.mae:.2f} on")
    assert "matters most is TV, followed by radio" in answer
    assert "little from newspaper" in answer and "not proof of cause" in answer
    ends = re.search(r"TV goes from (\d+) to (\d+), .*? rises from (\d+\.\d) to (\d+\.\d)", answer)
    low, high, before, after = map(float, ends.groups())
    assert (after - before) / (high - low) == pytest.approx(0.04576, rel=0.02)


def test_noise_is_not_sold_as_a_finding(tmp_path):
    page = report_of({"x": X, "y": NOISE}, "y", tmp_path, models=["mean", "ols", "knn"])
    assert words(page, "The answer").startswith("No model tried here predicts y clearly better")
    assert "matters most" not in words(page, "The answer")


def test_a_column_that_gives_the_target_away_is_in_the_answer(tmp_path):
    page = report_of(LINE | {"tax": 0.2 * LINE["y"]}, "y", tmp_path, models=["ols"])
    assert "Too good to be true? tax gives the target away" in words(page, "The answer")


def test_a_folder_of_files_is_not_named(tmp_path):
    folder = tmp_path / "secret-client"
    (folder / "inner").mkdir(parents=True)
    for name in "a.csv", "inner/b.csv":
        pl.DataFrame(LINE).write_csv(folder / name)
    with (folder / "a.csv").open("a") as file:
        file.write("1,2,3\n")
    (folder / "notes.docx").write_bytes(b"\0")
    page = report_of(folder, "y", tmp_path, models=["ols"])
    assert "secret-client" not in page and "a.csv" in page


def test_many_rows_give_a_small_file_that_says_where_it_sampled(tmp_path):
    x = np.random.default_rng(1).normal(size=(3, 300_000))
    page = report_of({"a": x[0], "b": x[1], "y": x.sum(axis=0)}, "y", tmp_path, models=["ols"])
    assert_whole(page)
    assert re.search("a sample of .* of 300,000 rows", "".join(drawings(page)[1].itertext()))


def test_the_command_shown_gives_the_same_report_and_names_no_folder(tmp_path, monkeypatch):
    folder = tmp_path / "secret-client"
    folder.mkdir()
    table = pl.DataFrame(LINE | {"it's": NOISE**2, "zip": np.arange(60) % 3, "other": X**2})
    table.write_csv(folder / "my data.csv", separator="\t")
    options = {"exclude": ["it's"], "roles": {"zip": "category"}, "na": ["-200"], "separator": "\t"}
    options |= {"models": ["ols", "elasticnet"], "lambda_": 0.1, "l1_ratio": 0.3, "seed": 4}
    page = report_of(folder / "my data.csv", "y", tmp_path, folds=3, missing="drop", **options)
    assert "secret-client" not in page and str(tmp_path) not in page
    monkeypatch.chdir(folder)
    _, *arguments = shlex.split(html.unescape(re.findall("<pre>(.*?)</pre>", page)[-1]))
    assert run(*arguments).code == 0
    assert (folder / "report.html").read_text("utf-8") == page


def test_the_call_shown_gives_the_same_report_whatever_the_users_style(tmp_path, monkeypatch):
    page = report_of(LINE, "y", tmp_path, models=["ridge"], lambda_=0.5, holdout=0.25)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "report.html").unlink()
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        exec(
            html.unescape(re.findall("<pre>(.*?)</pre>", page)[-1]),
            {"fitline": fitline, "data": LINE},
        )
        assert matplotlib.rcParams["axes.facecolor"] == "black"
    assert (tmp_path / "report.html").read_text("utf-8") == page


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


def test_in_a_browser_it_is_offline_fits_a_phone_and_keeps_names_as_text(browser, tmp_path):
    text = report_of(hostile_table(), LONG, tmp_path, models=["mean", "ols", "lasso", "knn"])
    page, requests = browser.new_page(offline=True), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert [url for url in requests if not url.startswith("data:")] == [page.url]
    assert page.title() == page.inner_text("h1") == f"Predicting {LONG}"
    assert page.locator("script, img:not(figure > img)").count() == 0
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 300)")
    lettering = "\n".join(part for drawing in drawings(text) for part in drawing.itertext())
    assert all(name in page.inner_text("body") and name in lettering for name in NAMES)
    for media, width in ("screen", 320), ("screen", 390), ("screen", 1400), ("print", 680):
        page.emulate_media(media=media)
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    clipped = "[...document.querySelectorAll('div, pre')].some(e => e.scrollWidth > e.clientWidth)"
    assert not page.evaluate(clipped), "paper cannot scroll"
