"""Poisson, gamma and Tweedie regression, each at its peers' default tolerance."""

from functools import partial

import numpy as np

import fitline
from benchmarks.job import Contest, Job, linear_data

POWERS = {"poisson": 1.0, "gamma": 2.0, "tweedie": 1.5}
ALPHA = 1e-4


def _outcomes(power, eta):
    random, mean = np.random.default_rng(1), np.exp(eta)
    if power == 2:
        return random.gamma(2, mean / 2)
    if power == 1:
        return random.poisson(mean).astype(float)
    return random.gamma(random.poisson(np.sqrt(mean)), np.sqrt(mean))


def _contest(power, x, y, alpha, frame=None):
    """`frame` is the same table with its category unexpanded, which is glum's quickest input."""

    def line(model):
        return np.r_[model.intercept_, model.coef_]

    def scikit_learn(solver):
        from sklearn import linear_model

        return line(_estimator(linear_model, power, alpha=alpha, solver=solver).fit(x, y))

    def glum():
        from glum import GeneralizedLinearRegressor, TweedieDistribution

        model = GeneralizedLinearRegressor(
            family=TweedieDistribution(power), link="log", alpha=alpha, l1_ratio=0
        )
        return line(model.fit(x if frame is None else frame, y))

    def objective(found):
        from sklearn.metrics import mean_tweedie_deviance

        deviance = mean_tweedie_deviance(y, np.exp(x @ found[1:] + found[0]), power=power)
        return deviance + alpha * found[1:] @ found[1:]

    def no_worse(ours, theirs):
        assert objective(ours) <= objective(theirs) * (1 + 1e-10)

    peers = {f"scikit-learn {s}": partial(scikit_learn, s) for s in ("lbfgs", "newton-cholesky")}
    return Contest(
        ours=lambda: line(_estimator(fitline, power, alpha=alpha).fit(x, y)),
        peers={**peers, "glum": glum},
        check=no_worse,
    )


def _estimator(module, power, **options):
    if power == 1.5:
        return module.TweedieRegressor(power=power, **options)
    return (module.PoissonRegressor if power == 1 else module.GammaRegressor)(**options)


def dense(power, correlation, alpha=ALPHA):
    x, signal = linear_data(1_000_000, 20, correlation=correlation)
    eta = x @ np.linalg.lstsq(x[:5000], signal[:5000] - 3)[0]
    return _contest(power, x, _outcomes(power, 0.5 + 0.6 * eta / eta.std()), alpha)


def large_category(power, alpha=ALPHA, rows=200_000, levels=2000):
    import pandas as pd
    from scipy import sparse

    random = np.random.default_rng(0)
    numbers = random.standard_normal((rows, 5))
    shares = 1 / np.arange(10, levels + 10)  # A few levels are common and most are rare.
    codes = random.choice(levels, rows, p=shares / shares.sum())
    eta = 0.5 + numbers @ random.normal(0, 0.2, 5) + random.normal(0, 0.4, levels)[codes]
    dummies = sparse.csr_array((np.ones(rows), (np.arange(rows), codes)), (rows, levels))
    x = sparse.hstack([sparse.csr_array(numbers), dummies], format="csr")
    frame = pd.DataFrame(numbers).add_prefix("x")
    frame["level"] = pd.Categorical(codes, range(levels))
    return _contest(power, x, _outcomes(power, eta), alpha, frame)


JOBS = [
    job
    for name, power in POWERS.items()
    for job in (
        Job(f"{name} 1M x 20", partial(dense, power, 0), target=2.5),
        Job(f"{name} 1M x 20, correlated", partial(dense, power, 0.7), target=2.5, wide=True),
        Job(f"{name} 200k, 2,000 levels", partial(large_category, power), target=2.5),
    )
]
