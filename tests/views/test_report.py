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

SECTIONS = ["The answer", "What drives it", "How far to trust it", "Appendix"]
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
    titles = re.findall("<h2>(.*?)</h2>", page)
    assert titles in (SECTIONS, [SECTIONS[0], *SECTIONS[2:]])
    figures = re.findall("<figure.*?</figure>", page, re.DOTALL)
    assert len(figures) == len(drawings(page))
    assert all(re.search('alt="[^"]{20,}".*</b> [^<]{30,}', f, re.DOTALL) for f in figures)
    text = " ".join(words(page, title) for title in titles)
    assert not re.search(r"\b(nan|inf|None)\b", text)
    assert not re.search(r"--[a-z]|fitline [a-z]", text.partition("How this was made")[0])
    assert len(page.encode()) < 5_000_000


def table_rows(page, section):
    found = re.search(f"<h2>{section}</h2>(.*?)</section>", page, re.DOTALL)[1]
    rows = (re.findall("<td.*?>(.*?)</td>", row) for row in re.findall("<tr>.*?</tr>", found))
    return {html.unescape(row[0]): row[1:] for row in rows if row}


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
    ends = re.search(
        r"TV goes from ([\d.]+) to (\d+), .*? rises from (\d+\.\d) to (\d+\.\d)", answer
    )
    low, high, before, after = map(float, ends.groups())
    assert (after - before) / (high - low) == pytest.approx(0.04576, rel=0.02)


def test_noise_is_not_sold_as_a_finding(tmp_path):
    page = report_of({"x": X, "y": NOISE}, "y", tmp_path, models=["mean", "ols", "knn"])
    assert words(page, "The answer").startswith("No model tried here predicts y clearly better")
    assert "matters most" not in words(page, "The answer")


def test_a_column_that_gives_the_target_away_is_in_the_answer(tmp_path):
    page = report_of(LINE | {"tax": 0.2 * LINE["y"]}, "y", tmp_path, models=["ols"])
    assert "Too good to be true? tax gives the target away" in words(page, "The answer")


@pytest.mark.parametrize("model", ["ols", "ridge", "huber", "terms"])
def test_every_coefficient_has_an_interval_like_that_of_least_squares(model, tmp_path):
    x = np.random.default_rng(2).normal(size=(400, 30 if model == "ols" else 3))
    table = pl.DataFrame(x).with_columns(y=x.sum(axis=1) + np.resize(NOISE, 400))
    rows = table_rows(report_of(table, "y", tmp_path, models=[model]), "What drives it")
    assert rows.keys() == {"(intercept)", *table.columns[:-1]}
    lower, upper = np.array([rows[name][-2:] for name in table.columns[:-1]], float).T
    assert np.mean((lower < 1) & (upper > 1)) >= 2 / 3
    assert np.mean(upper - lower) == pytest.approx(4 * NOISE.std() / 20, rel=0.6)


def test_a_penalised_generalised_linear_model_has_intervals_too(tmp_path):
    import statsmodels.api as sm

    counts = np.random.default_rng(4).poisson(np.exp(0.3 * X))
    page = report_of({"x": X, "y": counts}, "y", tmp_path, models="poisson", lambda_=1e-4)
    lower, upper = map(float, table_rows(page, "What drives it")["x"][-2:])
    plain = sm.GLM(counts, sm.add_constant(X), sm.families.Poisson()).fit()
    assert (lower + upper) / 2 == pytest.approx(plain.params[1], rel=0.01)
    assert 0.5 < (upper - lower) / np.ptp(plain.conf_int()[1]) < 2.5


def test_a_term_that_every_refit_leaves_out_is_not_called_certain(tmp_path):
    page = report_of(data_file("wild/peach_spectra_brix.csv"), "Brix", tmp_path, models="lasso")
    ends = np.array([cells[-2:] for cells in table_rows(page, "What drives it").values()], float)
    assert (np.diff(ends) > 1).all()
    assert "All 600 predictors move together" in words(page, "The answer")


def test_a_model_that_scored_better_than_the_pick_is_named(tmp_path):
    path, models = data_file("traps/new_rows/airline.csv"), ["last_value", "ols", "forecast"]
    result = fitline.fit(path, "passengers", models=models, report=tmp_path / "report.html")
    is_behind = result.best.held_out.rmse > 1.01 * result.models["ols"].held_out.rmse
    answer = words((tmp_path / "report.html").read_text("utf-8"), "The answer")
    assert ("ols scored better" in answer) == is_behind
    assert "last_value" not in answer, "far behind is not just as good"


def test_a_series_is_drawn_with_its_forecasts_and_says_how_it_was_split(tmp_path):
    path, models = data_file("traps/new_rows/airline.csv"), ["mean", "last_season", "forecast"]
    page = report_of(path, "passengers", tmp_path, models=models)
    assert_whole(page)
    assert words(page, "The answer").startswith("Forecasts of passengers, up to 15 months ahead")
    assert {"actual", "forecast"} <= set(drawings(page)[0].itertext())
    assert "lie along a timeline in month" in words(page, "How far to trust it")
    assert "Bias and variance" not in page and "Which columns matter" not in page


def test_a_forecast_says_that_it_needs_its_drivers_in_advance(tmp_path):
    page = report_of(data_file("traps/new_rows/daily.csv"), "y", tmp_path, models="forecast")
    assert "Apart from date, the column that matters most is promo" in words(page, "The answer")
    assert "only if the drivers are known" in words(page, "The answer")
    assert "averaged" not in page


def test_a_panel_gives_the_errors_of_new_and_known_subjects(tmp_path):
    path = data_file("traps/new_rows/wage_panel.csv")
    result = fitline.fit(path, "lwage", models="ols", report=tmp_path / "report.html")
    page, card = (tmp_path / "report.html").read_text("utf-8"), result.best.predictor.card
    assert_whole(page)
    rows = table_rows(page, "How far to trust it")
    assert float(rows["A new nr"][0]) == pytest.approx(card.held_out.rmse, rel=1e-3)
    assert float(rows["A known nr"][0]) == pytest.approx(card.known_subjects.rmse, rel=1e-3)
    assert "The numbers in nr are labels, not amounts." in words(page, "Appendix")


def test_one_predictor_gets_its_curve_and_no_lone_bar(tmp_path):
    page = report_of(data_file("traps/new_rows/assay.csv"), "density", tmp_path)
    assert_whole(page)
    assert "density by conc" in words(page, "The answer")
    assert "Which columns matter" not in page and "Tuning" not in page


def test_only_the_models_that_matter_are_tuned(tmp_path):
    x = np.random.default_rng(3).normal(size=(40, 60))
    table = pl.DataFrame(x).with_columns(y=3 * x[:, 0] + NOISE[:40])
    page = report_of(table, "y", tmp_path, models=["mean", "ols", "lasso", "ridge"])
    assert re.findall("Tuning (\\w+)", page) == ["lasso"]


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
    assert re.search("a sample of .* of 300,000 rows", "".join(drawings(page)[-1].itertext()))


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
