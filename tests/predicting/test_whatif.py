import datetime
import json

import numpy as np
import polars as pl
import pytest
from every_model import FOR_ANY_TABLE
from hypothesis import given
from hypothesis import strategies as st
from reference import data_file

import fitline
from fitline.budgets import samples
from fitline.cli.main import main

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")


@pytest.fixture(scope="module")
def table():
    random = np.random.default_rng(0)
    size, plus = random.uniform(1, 9, (2, 200))
    kind, open_ = random.choice(["a=b", "North", "c"], 200), random.random(200) < 0.5
    days = [datetime.date(2020, 1, 1) + datetime.timedelta(day) for day in range(200)]
    y = size**2 + plus + 3 * (kind == "North") + open_ + random.normal(0, size / 4)
    gappy = pl.Series(plus).scatter(range(0, 200, 11), None)
    return pl.DataFrame(
        {"size": size, "C++": gappy, "kind": kind, "open": open_, "day": days, "y": y}
    )


@pytest.fixture(scope="module")
def model(table):
    return fitline.fit(table, "y", models=["ols"], degree=2).best


def test_doubling_tv_on_the_command_line(tmp_path, capsys):
    ads, saved = str(data_file("textbook/Advertising_cs109.csv")), str(tmp_path / "m")
    fitline.fit(ads, "Sales", models=["ols"], save=saved)
    assert main(["whatif", saved, ads, "--set", "TV*=2", "--json"]) == 0
    record = json.loads(capsys.readouterr().out)
    found = [record[key] for key in ("mean_change", "lower", "upper")]
    np.testing.assert_allclose(found, [6.73, 6.16, 7.30], atol=0.005)
    assert (record["rows_outside"], record["rows"], record["inside"]["rows"]) == (101, 200, 99)
    tv = pl.read_csv(ads)["TV"]
    inside = tv.filter(2 * tv <= tv.max()).mean() * 0.0457646455
    assert record["inside"]["mean_change"] == pytest.approx(inside)
    assert main(["whatif", saved, ads, "--set", "TV*=2"]) == 0
    assert "association" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("command", "key"), [(["tune", "--k", "1:9"], "best"), (["bias-variance"], "verdict")]
)
def test_the_other_commands_print_json_and_draw(command, key, tmp_path, capsys):
    ads, plot = str(data_file("textbook/Advertising_cs109.csv")), tmp_path / "plot.svg"
    options = ["--target", "sales", "--model", "knn", "--json", "--plot", str(plot)]
    assert main([*command, ads, *options]) == 0
    assert json.loads(capsys.readouterr().out)[key]
    assert "<svg" in plot.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("changes", "column", "new"),
    [
        ("size+=1", "size", pl.col("size") + 1),
        (" SIZE -= -.5 ", "size", pl.col("size") + 0.5),
        ("size/=4", "size", pl.col("size") / 4),
        (["size=2", "size*=3"], "size", pl.lit(6.0)),
        ("C++=2", "C++", pl.lit(2.0)),
        ("C+++=2", "C++", pl.col("C++") + 2),
        ("kind=a=b", "kind", pl.lit("a=b")),
        ("kind='north'", "kind", pl.lit("North")),
        ("open=yes", "open", pl.lit(True)),
        ("day+=10", "day", pl.col("day") + datetime.timedelta(10)),
        ("day=2020-03-02", "day", pl.lit(datetime.date(2020, 3, 2))),
    ],
)
def test_a_change_is_that_of_predicting_on_a_changed_table(table, model, changes, column, new):
    expected = model.predict(table.with_columns(new.alias(column))) - model.predict(table)
    found = fitline.whatif(model, table, changes).overall
    assert found.mean == pytest.approx(expected.mean())
    assert found.lower < found.mean < found.upper


def test_the_interval_is_statsmodels_hc3(table):
    import statsmodels.api as sm

    size, north = table["size"].to_numpy(), (table["kind"] == "North").to_numpy()
    other = (table["kind"] == "c").to_numpy()
    x = np.column_stack([np.ones(200), size, size**2, north, other])
    fit = sm.OLS(table["y"].to_numpy(), x).fit(cov_type="HC3", use_t=True)
    steps = [0, 1, 2 * size.mean() + 1, 1 - north.mean(), -other.mean()]
    model = fitline.fit(
        table, "y", models=["ols"], features=["size", "kind"], degree=2, split="shuffled"
    ).best
    found = fitline.whatif(model, table, ["size+=1", "kind=North"], interval=0.9).overall
    np.testing.assert_allclose([found.lower, found.upper], fit.t_test(steps).conf_int(0.1)[0])


@pytest.mark.parametrize("name", FOR_ANY_TABLE)
def test_every_saved_model_gives_an_interval(table, name, tmp_path):
    model = fitline.fit(table, "y", models=[name], features="size", save=tmp_path / "m").best
    found = fitline.whatif(tmp_path / "m", table, "size+=0.5").inside
    assert found == fitline.whatif(model, table, "size+=0.5").inside
    assert found.lower is None if name == "mean" else found.lower <= found.mean <= found.upper
    assert found.mean == pytest.approx(0 if name == "mean" else 4.9, abs=0.5)


@pytest.mark.parametrize(("name", "options"), [("ridge", {}), ("knn", {"k": 5, "holdout": 0.2})])
def test_intervals_from_refits_cover(name, options):
    random, hits, rows = np.random.default_rng(0), [], {"x": np.linspace(0.2, 0.6, 30)}
    for _ in range(150):
        x = random.random(150)
        data = {"x": x, "y": 5 * x + random.normal(0, 0.3 + x)}
        model = fitline.fit(data, "y", models=[name], **options).best
        found = fitline.whatif(model, rows, "x+=0.2", interval=0.9).overall
        hits.append(found.lower <= 1 <= found.upper)
    assert np.mean(hits) == pytest.approx(0.9, abs=0.06)


@pytest.mark.parametrize("name", ["ols", "knn"])
def test_batches_do_not_change_the_answer(table, name, monkeypatch):
    model = fitline.fit(table, "y", models=[name], features=["size", "C++"]).best
    whole = fitline.whatif(model, table, "size*=1.5")
    monkeypatch.setattr(samples, "PIECE_VALUES", 50)
    pieces = fitline.whatif(model, table, "size*=1.5")
    assert vars(pieces.overall) == pytest.approx(vars(whole.overall))
    assert vars(pieces.inside) == pytest.approx(vars(whole.inside))


def test_one_of_two_redundant_columns_has_no_interval(table):
    data = table.select("size", "y", twice=2 * pl.col("size"))
    model = fitline.fit(data, "y", models=["ols"]).best
    alone = fitline.whatif(model, data, "size+=1")
    assert alone.overall.lower is None
    assert "arbitrary" in alone.notices[-1]
    assert fitline.whatif(model, data, ["size+=1", "twice+=2"]).overall.lower > 9


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("sise+=1", "Did you mean 'size'"),
        ("y=1", "does not predict from 'y'"),
        ("size", "needs a column"),
        ("size=", "no value"),
        ("size=print(1)", "a number"),
        ("size*=2+2", "plain number"),
        ("size+=10%", r"\*=1.1"),
        ("size/=0", "zero"),
        ("size*=1e300", "too large"),
        ("kind=South", "They are .*'North'"),
        ("kind+=1", "not a number"),
        ("open=maybe", "yes or no"),
        ([], "--set"),
    ],
)
def test_mistakes_name_the_way_out(table, model, change, message):
    with pytest.raises(fitline.FitlineError, match=message):
        fitline.whatif(model, table, change)


@given(
    st.sampled_from(["size", "C++", "kind", "open", "day", ""]),
    st.sampled_from(["=", "+=", "*=", "/=", "=="]),
    st.text(max_size=6) | st.floats().map(repr),
)
def test_any_text_gives_an_answer_or_a_clear_error(table, model, column, sign, value):
    try:
        found = fitline.whatif(model, table.head(5), column + sign + value)
    except fitline.FitlineError:
        return
    assert np.isfinite(found.overall.mean)


@pytest.mark.parametrize("name", ["ols", "ridge"])
def test_the_rows_that_change_come_first(name):
    panel = pl.read_csv(data_file("traps/new_rows/wage_panel.csv"))
    model = fitline.fit(panel, "lwage", models=name).best
    answer, others = fitline.whatif(model, panel, "union=1"), (panel["union"] == 0).sum()
    effect = model.coefficients["union"]
    assert (answer.changed.rows, answer.changed.mean) == (others, pytest.approx(effect))
    assert answer.changed.lower < effect - 0.02 and answer.changed.upper > effect + 0.02
    assert answer.overall.mean == pytest.approx(effect * others / len(panel))
    assert f"{effect:.3f} higher over the {others:,} rows" in " ".join(str(answer).split())
    assert "that change" not in str(fitline.whatif(model, panel, "educ+=1"))
    assert "no row of" in " ".join(str(fitline.whatif(model, panel, "educ+=0")).split())


@pytest.mark.parametrize("edits", [["price*=1.1"], ["price*=1.1", "shop=a"]])
def test_a_column_that_the_model_does_not_use_is_not_said_to_have_no_effect(edits):
    price = np.random.default_rng(0).uniform(1, 2, 80)
    shops = {"year": np.tile(np.arange(1980, 2020), 2), "shop": np.repeat(["a", "b"], 40)}
    data = shops | {"price": price, "y": 50 - 9 * price}
    blind = fitline.whatif(fitline.fit(data, "y", models="last_value").best, data, edits)
    text = " ".join(str(blind).split())
    assert "does not use price" in text and "no evidence" in text and "0 to 0" not in text
    record = blind.to_dict()
    assert [*record["unused"]] == ["price"] and record["lower"] is record["interval_method"] is None
    assert blind.inside.lower is None and not any("interval" in n for n in blind.notices)
    aware = fitline.whatif(fitline.fit(data, "y", formula="y ~ price").best, data, edits[0])
    assert not aware.answer.unused and aware.overall.lower is not None


def test_a_column_counts_as_used_even_if_another_change_hides_it():
    x, z, noise = np.random.default_rng(0).uniform(1, 2, (3, 50))
    data = {"x": x, "z": z, "y": x * z + noise}
    model = fitline.fit(data, "y", formula="y ~ x:z").best
    assert not fitline.whatif(model, data, ["x*=2", "z=0"]).answer.unused
