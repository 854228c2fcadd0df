"""What the plots draw, read back from their axes."""

import re
import subprocess
import sys
import warnings
from xml.etree import ElementTree

import matplotlib
import numpy as np
import polars as pl
import pytest
from commands import run
from hostile import LONG, NAMES, hostile_table
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy import stats

import fitline
from fitline import FitlineError, FitlineWarning, plots

random = np.random.default_rng(0)
X, Z = random.uniform(0, 300, 200), random.normal(size=200)
Y = 7 + 0.05 * X + Z + random.normal(size=200)
TABLE = pl.DataFrame({"x": X, "z": Z, "kind": random.choice(["a", "b", "c"], 200), "y": Y})


@pytest.fixture(scope="module")
def result():
    return fitline.fit(TABLE, "y", models=["mean", "ols", "lasso", "knn"])


def every_plot(result, table, column):
    target, best = result.best.target, result.models["ols"]
    descent = fitline.GradientDescentRegressor().fit(table.select(column), table[target])
    found = fitline.bias_variance(table, target, "ridge")
    arguments = dict.fromkeys(["distribution", "models", "tuning", "paths"], (result,))
    arguments |= dict.fromkeys(["coefficients", "importance", "predictions"], (result,))
    arguments |= dict.fromkeys(["qq", "leverage"], (result,))
    arguments |= dict.fromkeys(["target", "split", "neighbors", "line"], (result, column))
    arguments |= dict.fromkeys(["loss_surface", "effect", "residuals"], (result, column))
    arguments |= dict.fromkeys(["bias_variance", "learning_curve"], (found,))
    arguments["loss"] = ({column: descent},)
    arguments["whatif"] = (fitline.whatif(best, table, f"{column}*=2"),)
    arguments["explanation"] = (fitline.predict(best, table, explain=True),)
    return [(getattr(plots, name), given) for name, given in arguments.items()]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().get_texts()]


def note(ax):
    return ax.get_legend().get_title().get_text()


def names_down(ax):
    return [label.get_text() for label in ax.get_yticklabels()]


def segments(ax):
    return np.array(next(c for c in ax.collections if isinstance(c, LineCollection)).get_segments())


def test_every_plot_draws_on_the_axes_given_and_changes_no_setting(result):
    before, cases = dict(dict.items(matplotlib.rcParams)), []
    for plot, given in every_plot(result, TABLE, "x"):
        ax = Figure().add_subplot()
        assert plot(*given, ax=ax) is ax
        assert ax.has_data() and ax.get_xlabel() and ax.figure.axes == [ax]
        cases.append(plot.__name__)
    curves = fitline.fit(TABLE, "y", models="smooth")
    for plot in plots.parts, plots.part:
        ax = Figure().add_subplot()
        assert plot(curves, ax=ax) is ax and ax.has_data() and ax.get_xlabel()
        cases.append(plot.__name__)
    assert set(cases) == set(plots.__all__) - {"save"}
    assert dict(dict.items(matplotlib.rcParams)) == before


def test_hostile_and_long_names_stay_text_inside_the_figure(tmp_path):
    table = hostile_table()
    result = fitline.fit(table, LONG, models=["ols", "lasso"])
    cases = every_plot(result, table, "$a^$")
    cases += [(plot, (result, "kind")) for plot in (plots.target, plots.effect, plots.residuals)]
    texts = {}
    for plot, given in cases:
        ax = plot(*given)
        plots.save(ax, tmp_path / "plot.svg")
        texts[plot.__name__] = "\n".join(
            ElementTree.parse(tmp_path / "plot.svg").getroot().itertext()
        )
        with warnings.catch_warnings(action="ignore"):
            box = ax.figure.get_tightbbox()
        width, height = ax.figure.get_size_inches()
        assert min(box.x0, box.y0, width - box.x1, height - box.y1) > -0.05, plot.__name__
        assert ax.get_position().width > 0.45
    for name in "importance", "coefficients", "paths", "target", "effect":
        assert all(hostile in texts[name] for hostile in NAMES), name


def test_drawing_needs_neither_a_screen_nor_pyplot(tmp_path):
    code = (
        "import sys, fitline; assert 'matplotlib' not in sys.modules\n"
        "ax = fitline.plots.target(([1, 2, 3], [2, 4, 5]))\n"
        "assert ax._repr_png_().startswith(b'\\x89PNG')\n"
        "assert 'matplotlib.pyplot' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True, cwd=tmp_path)


def test_neighbours_are_the_means_of_the_nearest_rows():
    ax = plots.neighbors((X, Y))
    assert legend(ax) == ["k = 1", "k = 10", "k = 70", "line", "mean"]
    for k, curve in zip((1, 10, 70), ax.lines[1:], strict=False):
        nearest = np.argsort(abs(curve.get_xdata()[:, None] - X), axis=1)[:, :k]
        assert curve.get_ydata() == pytest.approx(Y[nearest].mean(axis=1))
    assert ax.lines[-1].get_ydata() == pytest.approx([Y.mean()] * 2)
    assert legend(plots.neighbors((X[:20], Y[:20]))) == ["k = 1", "k = 10", "line", "mean"]


def test_residual_segments_join_the_rows_to_the_line():
    ends = segments(plots.line((X, Y)))
    assert ends[:, 0, 1] == pytest.approx(np.polyval(np.polyfit(X, Y, 1), X))
    assert ends[:, 1] == pytest.approx(np.column_stack([X, Y]))
    assert segments(plots.line((X, Y), intercept=1, slope=2))[:, 0, 1] == pytest.approx(1 + 2 * X)


def test_the_surface_marks_the_grids_best_the_exact_best_and_the_descent():
    descent = fitline.GradientDescentRegressor(0.2, standardize=True).fit(X[:, None], Y)
    grid = {"intercepts": [5, 6, 7, 8], "slopes": [0.02, 0.04, 0.06]}
    *_, path, _, brute, exact = plots.loss_surface((X, Y), descent=descent, **grid).lines
    tried = [(b, a) for a in grid["intercepts"] for b in grid["slopes"]]
    assert tuple(brute.get_xydata()[0]) == min(
        tried, key=lambda w: sum((Y - np.polyval(w, X)) ** 2)
    )
    assert exact.get_xydata()[0] == pytest.approx(np.polyfit(X, Y, 1))
    assert path.get_xydata()[-1] == pytest.approx(np.polyfit(X, Y, 1), rel=1e-5)
    assert "standardised" in plots.loss_surface((X + 1.7e9, Y)).get_xlabel()


def test_a_holdout_shows_its_rows_and_fits_to_the_others():
    result = fitline.fit(TABLE, "y", features=["x"], models=["ols"], holdout=0.4, seed=66)
    held_out = np.random.RandomState(66).permutation(200)[:80]
    assert sorted(plots.split(result).lines[1].get_xdata()) == sorted(X[held_out])
    assert len(segments(plots.line(result))) == 120
    predicted, residuals = plots.residuals(result).lines[0].get_data()
    assert np.mean(residuals**2) == pytest.approx(result.best.held_out.mse)
    assert sorted(predicted + residuals) == pytest.approx(sorted(Y[held_out]))


def test_coefficients_have_hc3_intervals_per_standard_deviation():
    import statsmodels.api as sm

    result = fitline.fit(TABLE, "y", features=["x", "z"], models=["ols"])
    fit = sm.OLS(Y, sm.add_constant(np.column_stack([X, Z]))).fit(cov_type="HC3", use_t=True)
    spreads = np.array([[X.std(ddof=1)], [Z.std(ddof=1)]])
    for fitted in result, result.best:
        assert segments(plots.coefficients(fitted))[..., 0] == pytest.approx(
            fit.conf_int()[1:] * spreads
        )
    ax = plots.coefficients(result, standardize=False)
    assert names_down(ax) == ["z", "x"]
    assert segments(ax)[::-1, :, 0] == pytest.approx(fit.conf_int()[1:])


def test_estimators_draw_their_own_curves():
    columns = np.column_stack([X, Z])
    for estimator in fitline.LassoCV(), fitline.ElasticNetCV(l1_ratio=[0.2, 0.9]):
        values, errors = plots.tuning(estimator.fit(columns, Y)).lines[0].get_data()
        assert values[errors.argmin()] == estimator.alpha_
    knn = fitline.KNeighborsRegressorCV().fit(columns, Y)
    assert legend(plots.tuning(knn))[-1] == f"best: k = {knn.n_neighbors_}"
    assert names_down(plots.coefficients(fitline.Ridge().fit(columns, Y))) == ["x1", "x0"]
    assert legend(plots.coefficients(fitline.LinearRegression().fit(columns, Y))) == [
        "95% interval"
    ]


def test_quantiles_are_those_of_the_residuals():
    expected, observed = plots.qq((Y, Y - Z)).lines[1].get_data()
    assert observed == pytest.approx(np.sort(Z))
    assert expected == pytest.approx(stats.norm.ppf((np.arange(200) + 0.5) / 200))


def test_a_million_rows_are_counted_or_sampled(tmp_path):
    x = np.random.default_rng(1).lognormal(size=1_000_000)
    y = np.log(x) + np.resize(Z, len(x))
    ax = plots.target((x, y))
    assert ax.collections[0].get_array().sum() == len(x)
    plots.save(ax, tmp_path / "many.svg")
    assert (tmp_path / "many.svg").stat().st_size < 200_000
    assert note(plots.line((x, y))) == "a sample of 300 of 1,000,000 rows"
    observed = plots.qq((y, np.zeros(len(y)))).lines[1].get_ydata()
    assert len(observed) < 500 and (observed[0], observed[-1]) == (y.min(), y.max())


def test_of_300_predictors_the_largest_are_named():
    x = np.random.default_rng(2).normal(size=(400, 300))
    table = pl.DataFrame(x).with_columns(y=5 * x[:, 250] + 3 * x[:, 7] + np.resize(Z, 400))
    result = fitline.fit(table, "y", models=["lasso"])
    for plot in plots.importance, plots.coefficients:
        ax = plot(result)
        assert names_down(ax)[:2] == ["column_250", "column_7"]
        assert note(ax).startswith("the 15 largest of 300")
    assert legend(plots.paths(result))[-2] == "294 more"


def test_filled_values_are_not_drawn_as_data():
    gappy = TABLE.with_columns(x=pl.when(pl.col("x") > 100).then("x"))
    ax = plots.target(fitline.fit(gappy, "y", models=["ols"]), "X")
    assert sorted(ax.lines[0].get_xdata()) == sorted(X[X > 100])
    assert note(ax) == f"{sum(X <= 100)} with no value left out"


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda r: plots.target(r), "Name the predictor"),
        (lambda r: plots.target(r, "kidn"), "Did you mean"),
        (lambda r: plots.line(r, "kind"), "is a category"),
        (lambda r: plots.line(r, "x", slope=1), "both intercept and slope"),
        (lambda r: plots.neighbors(r, "x", k=500), "k = 500"),
        (lambda r: plots.qq(r, model="ridge"), "no ridge"),
        (lambda r: plots.coefficients(r, model="knn"), "no coefficients"),
        (lambda r: plots.paths(r, model="knn"), "tuning λ"),
        (lambda r: plots.importance(r.best), "result of fitline.fit, not this Model"),
        (lambda r: plots.loss(fitline.SGDRegressor()), "after fit"),
        (lambda r: plots.target((X, Y[:5])), "200 values but y has 5"),
        (lambda r: plots.target(([], [])), "No row"),
        (lambda r: plots.target((["a"], [1])), "must be numbers"),
        (lambda r: plots.save(plots.models(r), "plot.gif"), "ends in .png"),
    ],
)
def test_mistakes_get_a_message(result, draw, message):
    with pytest.raises(FitlineError, match=re.escape(message)):
        draw(result)


def test_a_letter_that_no_font_has_gets_one_notice(tmp_path):
    with pytest.warns(FitlineWarning, match="as .svg") as caught:
        plots.save(plots.target((pl.Series("\U00013000\U00013001", X), Y)), tmp_path / "a.png")
    assert len(caught) == 1


def test_commands_save_each_format_and_leave_no_draft(result, tmp_path):
    data, model = tmp_path / "data.csv", tmp_path / "model.fitline"
    TABLE.write_csv(data)
    result.models["ols"].save(model)
    for name, start, command in (
        ("a.png", b"\x89PNG", ["tune", data, "--target", "y", "--model", "lasso"]),
        ("b.svg", b"<?xml", ["bias-variance", data, "--target", "y", "--model", "knn"]),
        ("c.PDF", b"%PDF", ["whatif", model, data, "--set", "x*=2"]),
    ):
        assert run(*command, "--plot", tmp_path / name).code == 0
        assert (tmp_path / name).read_bytes().startswith(start)
    assert len(list(tmp_path.iterdir())) == 5
