"""Online and batch descent, Huber regression, and `fitline learn`."""

import json
import sys
from functools import partial

import numpy as np
import polars as pl
from scipy import sparse
from threadpoolctl import ThreadpoolController

import fitline
from benchmarks.job import (
    Contest,
    Job,
    Measured,
    close,
    fitline_command,
    linear_data,
    process,
    scratch,
)


def data(rows, columns, form="", correlation=0.0):
    if form == "sparse":
        random = np.random.default_rng(0)
        x = sparse.random_array((rows, columns), density=30 / columns, format="csr", rng=random)
        return x, x @ random.standard_normal(columns) + random.standard_normal(rows)
    x, y = linear_data(rows, columns, correlation=correlation)
    return {"float32": np.float32, "Fortran": np.asfortranarray, "": np.asarray}[form](x), y


def no_worse(x, y, slack=1.001):
    """Of two models, ours has no larger a squared error."""

    def check(ours, theirs):
        mine, other = (np.mean((model.predict(x) - y) ** 2) for model in (ours, theirs))
        assert mine <= slack * other, f"MSE {mine} against {other}"

    return check


def one_pass(rows, columns, form="", **rate):
    """With no rate, each takes its own default steps. With one, the steps are the same."""
    from sklearn.linear_model import SGDRegressor

    x, y = data(rows, columns, form)
    options = {"shuffle": False, "max_iter": 1, "tol": None, **rate}
    same = close(1e-3 if form else 1e-8)
    return Contest(
        ours=lambda: fitline.SGDRegressor(**options).fit(x, y),
        peers={"scikit-learn": lambda: SGDRegressor(**options).fit(x, y)},
        check=(lambda a, b: same(a.coef_, b.coef_)) if rate else no_worse(x, y),
        bytes_read=0 if form == "sparse" else x.nbytes,
    )


def beside_passes(rows, columns, passes):
    """One default pass on sparse rows, beside several of the peer's that still fit no better."""
    from sklearn.linear_model import SGDRegressor

    x, y = data(rows, columns, "sparse")
    options = {"shuffle": False, "tol": None}
    return Contest(
        ours=lambda: fitline.SGDRegressor(max_iter=1, **options).fit(x, y),
        peers={"scikit-learn": lambda: SGDRegressor(max_iter=passes, **options).fit(x, y)},
        check=no_worse(x, y),
    )


def to_convergence(kind, rows, columns, form="", correlation=0.0):
    from sklearn.linear_model import SGDRegressor

    x, y = data(rows, columns, form, correlation)
    return Contest(
        ours=lambda: getattr(fitline, kind)().fit(x, y),
        peers={"scikit-learn's SGD": lambda: SGDRegressor(random_state=0).fit(x, y)},
        check=no_worse(x, y),
    )


def single_rows(columns, predict=False):
    x, y = linear_data(5000, columns)
    names = [f"x{j}" for j in range(columns)]
    pairs = list(
        zip([dict(zip(names, row, strict=True)) for row in x.tolist()], y.tolist(), strict=True)
    )

    def run(model):
        for row, target in pairs:
            if predict:
                model.predict_one(row)
            model.learn_one(row, target)
        return model

    def river():
        from river import linear_model

        return run(linear_model.LinearRegression())

    def check(*models):
        ours, theirs = (
            np.mean([(m.predict_one(row) - t) ** 2 for row, t in pairs]) for m in models
        )
        assert ours <= 1.001 * theirs, f"MSE {ours} against {theirs}"

    return Contest(lambda: run(fitline.SGDRegressor()), {"river": river}, check, len(pairs))


def huber(rows, columns, form="", correlation=0.0, units=False):
    from sklearn.linear_model import HuberRegressor

    x, y = data(rows, columns, form, correlation)
    x = x * np.geomspace(0.1, 100, columns) + 10 if units else x
    y[::20] += 50

    pools = ThreadpoolController()

    def serial():
        with pools.limit(limits=1):
            return HuberRegressor().fit(x, y)

    def objective(model):
        sizes = abs(y - model.predict(x)) / model.scale_
        losses = np.where(sizes <= 1.35, sizes**2, 2.7 * sizes - 1.35**2)
        return model.scale_ * (1 + losses).sum() + 1e-4 * model.coef_ @ model.coef_

    def check(ours, theirs):
        assert objective(ours) <= objective(theirs) * (1 + 1e-9)

    return Contest(
        ours=lambda: fitline.HuberRegressor(alpha=1e-4).fit(x, y),
        peers={
            "scikit-learn": lambda: HuberRegressor().fit(x, y),
            "scikit-learn, one thread": serial,
        },
        check=check,
    )


_RIVER = """
import sys
from river import linear_model, metrics, stream
model, error = linear_model.LinearRegression(), metrics.MSE()
for row, y in stream.iter_csv(sys.argv[1], target="y"):
    row = {(k + v if k == "group" else k): 1 if k == "group" else float(v) for k, v in row.items()}
    error.update(float(y), model.predict_one(row))
    model.learn_one(row, float(y))
print(error.get())
"""
_VOWPAL_WABBIT = """
import sys
from vowpalwabbit import Workspace
model = Workspace(arg_list=["--quiet", "--data", sys.argv[1], "--final_regressor", sys.argv[2]])
print(model.get_sum_loss() / model.get_weighted_examples())
model.finish()
"""


def learn(rows, columns, levels=0, river=True):
    """Whole processes. Vowpal Wabbit reads its own format, and the conversion is not timed."""
    x, y = linear_data(rows, columns)
    frame = pl.DataFrame(x.round(6), [f"x{j}" for j in range(columns)], orient="row")
    words = [pl.format(f"{name}:{{}}", name) for name in frame.columns]
    if levels:
        group = np.random.default_rng(1).integers(levels, size=rows)
        y += np.sin(group)
        frame = frame.with_columns(group="g" + pl.Series(group).cast(pl.String))
        words.append(pl.col("group"))
    frame = frame.with_columns(y=y.round(6))
    csv, own, model = (scratch() / f"learn.{kind}" for kind in ("csv", "vw", "model"))
    frame.write_csv(csv)
    lines = frame.select(pl.concat_str(pl.col("y"), pl.lit("|"), *words, separator=" "))
    lines.write_csv(own, include_header=False)

    def ours():
        run = fitline_command("learn", csv, "--target", "y", "--save", model, "--restart", "--json")
        return Measured(
            json.loads(run.answer)["running"]["model"]["mse"], run.seconds, run.peak_bytes
        )

    def check(mine, theirs):
        assert mine <= 1.01 * float(theirs), f"running MSE {mine} against {theirs}"

    peers = {"Vowpal Wabbit": partial(process, sys.executable, "-c", _VOWPAL_WABBIT, own, model)}
    if river:
        peers["river"] = partial(process, sys.executable, "-c", _RIVER, csv)
    return Contest(ours, peers, check)


def wide(name, prepare, *arguments, target=2, **options):
    return Job(name, partial(prepare, *arguments, **options), target, wide=True)


CONSTANT = {"learning_rate": "constant", "eta0": 1e-3, "penalty": None}
SGD, GD = "SGDRegressor", "GradientDescentRegressor"
JOBS = [
    Job("Online descent, one pass, 2M x 20", partial(one_pass, 2_000_000, 20)),
    Job(
        "Online descent, one pass at a given rate, 2M x 20",
        partial(one_pass, 2_000_000, 20, **CONSTANT),
    ),
    Job("learn_one, 20 columns", partial(single_rows, 20)),
    Job("Huber 200k x 20", partial(huber, 200_000, 20), 5),
    Job("fitline learn, 3M x 20 CSV", partial(learn, 3_000_000, 20, river=False)),
    wide("Online descent, one pass, 4M x 3", one_pass, 4_000_000, 3),
    wide("Online descent, one pass, 2M x 5", one_pass, 2_000_000, 5),
    wide("Online descent, one pass, 2M x 12", one_pass, 2_000_000, 12),
    wide("Online descent, one pass, 200k x 200", one_pass, 200_000, 200),
    wide("Online descent, one pass, 1M x 20 float32", one_pass, 1_000_000, 20, "float32"),
    wide("Online descent, one pass, 1M x 20 Fortran", one_pass, 1_000_000, 20, "Fortran"),
    wide("Online descent, one pass, 300k x 10k sparse", one_pass, 300_000, 10_000, "sparse"),
    wide("Online descent, 300k x 10k sparse, equal accuracy", beside_passes, 300_000, 10_000, 16),
    wide(
        "Online descent, one pass with L1, 1M x 20",
        one_pass,
        1_000_000,
        20,
        eta0=0.01,
        penalty="l1",
    ),
    wide(
        "Online descent, one pass at a given rate, sparse",
        one_pass,
        300_000,
        10_000,
        "sparse",
        fit_intercept=False,
        **CONSTANT,
    ),
    wide(
        "Online descent to convergence, 100k x 10k sparse",
        to_convergence,
        SGD,
        100_000,
        10_000,
        "sparse",
    ),
    wide("Online descent to convergence, 200 x 3", to_convergence, SGD, 200, 3),
    wide("Online descent to convergence, 500k x 20", to_convergence, SGD, 500_000, 20),
    wide("Batch descent 200 x 3", to_convergence, GD, 200, 3),
    wide("Batch descent 500k x 50, correlated", to_convergence, GD, 500_000, 50, correlation=0.5),
    wide("Batch descent 100k x 10k sparse", to_convergence, GD, 100_000, 10_000, "sparse"),
    wide("learn_one, 3 columns", single_rows, 3),
    wide("learn_one, 200 columns", single_rows, 200),
    wide("predict_one and learn_one, 20 columns", single_rows, 20, predict=True),
    wide("Huber 200 x 3", huber, 200, 3, target=5),
    wide("Huber 2,000 x 10, raw units", huber, 2000, 10, units=True, target=5),
    wide("Huber 5,000 x 10", huber, 5000, 10, target=5),
    wide("Huber 2M x 3", huber, 2_000_000, 3, target=5),
    wide("Huber 20k x 300, correlated", huber, 20_000, 300, correlation=0.5, target=5),
    wide("Huber 50k x 5,000 sparse", huber, 50_000, 5000, "sparse", target=5),
    wide("fitline learn, 200k x 20 CSV", learn, 200_000, 20),
    wide("fitline learn, 2M x 5 and 300 levels", learn, 2_000_000, 5, 300, river=False),
    wide("fitline learn, 100k x 300 CSV", learn, 100_000, 300, river=False),
]
