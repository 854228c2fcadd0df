"""Ridge, lasso and elastic net. adelie needs NumPy 1, so it is looked for in `.venv-adelie`."""

from functools import partial
from importlib import import_module
from pathlib import Path

import numpy as np

import fitline
from benchmarks.job import (
    Contest,
    Job,
    Measured,
    close,
    linear_data,
    process,
    reference_file,
    scratch,
)

_ADELIE_PYTHON = Path(__file__).parents[2] / ".venv-adelie/bin/python"

# Each script takes a file of columns then the target, its rows, and the ratio of the smallest
# penalty to the largest. It prints seconds, the chosen penalty, the intercept and the coefficients.
_ADELIE = """
import os, sys, time
import adelie, numpy as np
data = np.fromfile(sys.argv[1]).reshape(-1, int(sys.argv[2])).T
x, target = data[:, :-1], adelie.glm.gaussian(data[:, -1].copy())
options = dict(min_ratio=float(sys.argv[3]), n_threads=os.cpu_count(), progress_bar=False)
start = time.perf_counter()
tuned = adelie.cv_grpnet(x, target, n_folds=5, seed=0, **options)
fit = tuned.fit(x, target, n_threads=os.cpu_count(), progress_bar=False)
seconds = time.perf_counter() - start
print(seconds, fit.lmdas[-1], fit.intercepts[-1], *fit.betas[-1].toarray()[0])
"""
_GLMNET = """
suppressMessages(library(glmnet))
given <- commandArgs(TRUE)
data <- matrix(readBin(given[1], "double", file.size(given[1]) / 8), as.integer(given[2]))
x <- data[, -ncol(data)]; y <- data[, ncol(data)]
seconds <- system.time(fit <- cv.glmnet(
    x, y, nfolds = 5, standardize = FALSE, lambda.min.ratio = as.numeric(given[3])))[[3]]
cat(sprintf("%.17g", c(seconds, fit$lambda.min, as.numeric(coef(fit, s = "lambda.min")))))
"""


def _contenders(name, x, y, answer, **options):
    """Our class of this name, and those of scikit-learn and, where it has one, intelex."""

    def run(module):
        return answer(getattr(import_module(module), name)(**options).fit(x, y))

    peers = {"scikit-learn": partial(run, "sklearn.linear_model")}
    if not name.endswith("CV") and isinstance(x, np.ndarray):
        home = "sklearnex" if name == "Ridge" else "daal4py.sklearn"
        peers["intelex"] = partial(run, f"{home}.linear_model")
    return partial(run, "fitline"), peers


def _line(model):
    return np.r_[getattr(model, "alpha_", None) or model.alpha, model.intercept_, model.coef_]


def _no_worse(x, y, l1_ratio):
    """At the peer's alpha, our objective is no higher than the peer's."""

    def objective(alpha, intercept, w):
        penalty = l1_ratio * np.abs(w).sum() + (1 - l1_ratio) / 2 * w @ w
        return np.mean((y - intercept - x @ w) ** 2) / 2 + alpha * penalty

    def check(ours, theirs):
        if ours[0] != theirs[0]:
            ours = _line(fitline.ElasticNet(theirs[0], l1_ratio=l1_ratio).fit(x, y))
        mine, other = (objective(line[0], line[1], line[2:]) for line in (ours, theirs))
        assert mine <= other * (1 + 1e-10), f"our objective is {mine}, the peer's {other}"

    return check


def _script(*command):
    done = process(*command)
    seconds, *line = map(float, done.answer.split())
    return Measured(np.array(line), seconds, done.peak_bytes)


def correlated(rows, columns, nonzero=20):
    return linear_data(rows, columns, correlation=0.5, nonzero=nonzero)


def sparse(rows, columns, per_row=30):
    """Like word counts: a few columns are common, and most are rare."""
    from scipy.sparse import csr_array

    random = np.random.default_rng(0)
    places = np.repeat(np.arange(rows), per_row), columns * random.random(rows * per_row) ** 3
    x = csr_array((np.ones(rows * per_row), np.array(places, np.int32)), shape=(rows, columns))
    truth = random.standard_normal(columns) * (random.random(columns) < 0.1)
    return x, x @ truth + random.standard_normal(rows)


def spectra():
    table = np.loadtxt(reference_file("wild/peach_spectra_brix.csv"), delimiter=",", skiprows=1)
    return table[:, 1:].copy(), table[:, 0].copy()


def houses():
    """Ames with a column for every level. Some columns are exact sums of others."""
    import pandas as pd

    table = pd.read_csv(reference_file("wild/AmesHousing.csv")).drop(columns=["Order", "PID"])
    y, x = table.pop("SalePrice").to_numpy(float), pd.get_dummies(table).astype(float)
    return np.ascontiguousarray(x.fillna(x.mean())), y


def tuned_lasso(data, eps=1e-3, scripts=False):
    x, y = data()
    options = {"cv": 5, "alphas": 100, "eps": eps, "n_jobs": -1}
    ours, peers = _contenders("LassoCV", x, y, _line, **options)
    if scripts:
        if x.shape[1] > len(y):
            del peers["scikit-learn"]  # It takes minutes, where the others take seconds.
        np.vstack([x.T, y]).tofile(file := scratch() / "lasso.bin")
        arguments = file, str(len(y)), str(eps)
        peers["glmnet"] = partial(_script, "Rscript", "-e", _GLMNET, *arguments)
        peers["adelie"] = partial(_script, _ADELIE_PYTHON, "-c", _ADELIE, *arguments)
    return Contest(ours, peers, _no_worse(x, y, 1))


def tuned_net(data, eps=1e-3):
    x, y = data()
    options = {"cv": 5, "alphas": 100, "eps": eps, "n_jobs": -1}
    return Contest(*_contenders("ElasticNetCV", x, y, _line, **options), _no_worse(x, y, 0.5))


def net(data, alpha, l1_ratio=1.0):
    x, y = data()
    contenders = _contenders("ElasticNet", x, y, _line, alpha=alpha, l1_ratio=l1_ratio)
    return Contest(*contenders, _no_worse(x, y, l1_ratio))


def converged_lasso(data, alpha):
    """At this `tol`, scikit-learn's duality gap is about as small as fitline's by default."""
    x, y = data()
    ours = _contenders("Lasso", x, y, _line, alpha=alpha)[0]
    peers = _contenders("Lasso", x, y, _line, alpha=alpha, tol=1e-8)[1]
    return Contest(ours, peers, _no_worse(x, y, 1))


def ridge(data):
    x, y = data()
    no_worse = _no_worse(x, y, 0)

    def line(model):
        return np.r_[model.alpha / len(y), model.intercept_, model.coef_]

    return Contest(*_contenders("Ridge", x, y, line, alpha=1.0), no_worse)


def tuned_ridge(data, points=100, cv=None):
    x, y = data()
    options = {"alphas": np.geomspace(1e-2, 1e5, points), "cv": cv}
    return Contest(*_contenders("RidgeCV", x, y, lambda model: model.coef_, **options), close(1e-5))


def _job(name, contest, data, *arguments, target=2, wide=True):
    return Job(name, partial(contest, data, *arguments), target, wide)


def _shape(rows, columns, nonzero=20):
    return partial(correlated, rows, columns, nonzero)


_WORDS = partial(sparse, 100_000, 50_000)

JOBS = [
    _job("lasso cv 500k x 50", tuned_lasso, _shape(500_000, 50), 1e-3, True, target=25, wide=False),
    _job("lasso cv 20k x 500", tuned_lasso, _shape(20_000, 500), 1e-3, True, target=8, wide=False),
    _job("lasso cv 500 x 10k", tuned_lasso, _shape(500, 10_000), 1e-2, True, wide=False),
    _job("ridge leave-one-out 500k x 50", tuned_ridge, _shape(500_000, 50), target=25, wide=False),
    _job("lasso cv 200 x 10", tuned_lasso, _shape(200, 10)),
    _job("lasso cv 1k x 1k", tuned_lasso, _shape(1000, 1000, 200), 1e-2),
    _job("lasso cv spectra", tuned_lasso, spectra),
    _job("lasso cv sparse 5k x 3k", tuned_lasso, partial(sparse, 5000, 3000), 1e-2),
    _job("elastic net cv 20k x 500", tuned_net, _shape(20_000, 500)),
    _job("elastic net cv 200 x 5k", tuned_net, _shape(200, 5000), 1e-2),
    _job("lasso 200 x 10", net, _shape(200, 10), 0.05),
    _job("lasso 500k x 50", net, _shape(500_000, 50), 0.01),
    _job("lasso 20k x 2k", net, _shape(20_000, 2000), 0.05),
    _job("lasso 10k x 2k, all in use", net, partial(linear_data, 10_000, 2000), 0.01),
    _job(
        "lasso 10k x 2k, all in use, equal accuracy",
        converged_lasso,
        partial(linear_data, 10_000, 2000),
        0.01,
    ),
    _job("lasso 500 x 10k", net, _shape(500, 10_000), 0.05),
    _job("lasso sparse 100k x 50k", net, _WORDS, 3e-5),
    _job("elastic net 500 x 10k", net, _shape(500, 10_000), 0.1, 0.1),
    _job("ridge 200 x 10", ridge, _shape(200, 10)),
    _job("lasso Ames", net, houses, 100),
    _job("ridge Ames", ridge, houses),
    _job("ridge leave-one-out Ames", tuned_ridge, houses),
    _job("ridge 1M x 50", ridge, _shape(1_000_000, 50)),
    _job("ridge 500 x 10k", ridge, _shape(500, 10_000)),
    _job("ridge sparse 100k x 50k", ridge, _WORDS),
    _job("ridge leave-one-out 200 x 10", tuned_ridge, _shape(200, 10)),
    _job("ridge leave-one-out 10k x 500", tuned_ridge, _shape(10_000, 500), 20),
    _job("ridge leave-one-out 500 x 10k", tuned_ridge, _shape(500, 10_000)),
    _job("ridge cv 50k x 50", tuned_ridge, _shape(50_000, 50), 20, 5),
]
