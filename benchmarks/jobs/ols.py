"""Least squares: fitting, prediction and inference."""

import logging
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np

import fitline
from benchmarks.job import Contender, Contest, Job, close, linear_data


def _scikit_learn(**settings: Any) -> Any:
    from sklearn.linear_model import LinearRegression

    return LinearRegression(**settings)


def _intelex(**settings: Any) -> Any:
    from sklearnex.linear_model import LinearRegression

    logging.getLogger("sklearnex").setLevel(logging.ERROR)
    return LinearRegression(**settings)


_PEERS = {"scikit-learn": _scikit_learn, "intelex": _intelex}


def _as_pandas(x: Any) -> Any:
    import pandas as pd

    return pd.DataFrame(x).add_prefix("x")


def _as_mixed_pandas(x: Any) -> Any:
    frame = _as_pandas(x)
    return frame.assign(**{name: (frame[name] * 100).astype(int) for name in frame.columns[::2]})


def _as_polars(x: Any) -> Any:
    import polars as pl

    return pl.DataFrame({f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(x.T)})


_FORMS: dict[str, Callable[[Any], Any]] = {
    "Fortran": np.asfortranarray,
    "float32": lambda x: x.astype(np.float32),
    "integers": lambda x: (x * 100).astype(np.int64),
    "pandas": _as_pandas,
    "mixed pandas": _as_mixed_pandas,
    "Polars": _as_polars,
}


def _fits(x: Any, y: Any, weights: Any = None, **settings: Any) -> Contest:
    """Answers are compared as predictions, which are the same in every best fit."""
    first = x[:50]

    def contender(make: Callable[..., Any]) -> Contender:
        return lambda: make(**settings).fit(x, y, weights)

    def check(ours: Any, theirs: Any) -> None:
        close(1e-3)(ours.predict(first), theirs.predict(first))

    rows, columns = x.shape
    # Either peer takes many seconds on the shapes where it is far behind the other.
    peers = dict(_PEERS)
    if isinstance(x, np.ndarray) and columns > rows:
        del peers["intelex"]
    elif isinstance(x, np.ndarray) and x.size * columns > 1e11:
        del peers["scikit-learn"]
    dense = isinstance(x, np.ndarray)
    return Contest(
        contender(fitline.LinearRegression),
        {name: contender(make) for name, make in peers.items()},
        check,
        bytes_read=x.nbytes if dense and columns < 100 else 0,
        flops=rows * columns * min(rows, columns) if dense and columns >= 100 else 0,
    )


def fit(rows: int, columns: int, form: str = "", correlation: float = 0) -> Contest:
    x, y = linear_data(rows, columns, correlation=correlation)
    return _fits(_FORMS[form](x) if form else x, y)


def clustered(rows: int, columns: int) -> Contest:
    """Correlated columns, in rows that come cluster by cluster and far from the origin."""
    x, y = linear_data(rows, columns, correlation=0.8)
    random = np.random.default_rng(1)
    centres = 20 + 5 * random.standard_normal((50, columns))
    shifts = centres[np.sort(random.integers(50, size=rows))]
    return _fits(x + shifts, y + shifts @ random.standard_normal(columns))


def weighted(rows: int, columns: int) -> Contest:
    return _fits(*linear_data(rows, columns), np.random.default_rng(1).uniform(0.5, 2, rows))


def several_targets(rows: int, columns: int, targets: int) -> Contest:
    x, y = linear_data(rows, columns)
    return _fits(x, y[:, None] + np.random.default_rng(1).standard_normal((rows, targets)))


def positive(rows: int, columns: int) -> Contest:
    return _fits(*linear_data(rows, columns), positive=True)


def dummies(rows: int, levels: int) -> Contest:
    """Five numbers, and a column for every level of three categories."""
    x, y = linear_data(rows, 5)
    codes = np.random.default_rng(1).integers(levels, size=(3, rows))
    return _fits(np.hstack([x, *np.eye(levels)[codes]]), y + codes[0])


def nearly_exact(rows: int, columns: int) -> Contest:
    """Needs a second pass for its residual to be right."""
    x, y = linear_data(rows, columns)
    return _fits(x, x.sum(axis=1) + 1e-6 * y)


def polynomial(rows: int, degree: int, equally_accurate: bool = False) -> Contest:
    """Ill-conditioned, so it needs the pass in double-double.

    intelex's coefficients have five digits right, so it is no peer at equal accuracy.
    """
    x, y = linear_data(rows, 1)
    powers = (x / 4 + 2) ** np.arange(1, degree + 1)

    def check(ours: Any, theirs: Any) -> None:
        assert ours.score(powers, y) >= theirs.score(powers, y) - 1e-12

    contest = _fits(powers, y)
    if not equally_accurate:
        return replace(contest, check=check)
    peers = {"scikit-learn": contest.peers["scikit-learn"]}
    return replace(contest, peers=peers, check=_same_coefficients)


def _same_coefficients(ours: Any, theirs: Any) -> None:
    close(1e-8)(ours.coef_, theirs.coef_)


def sparse(rows: int, columns: int, share: float, tol: float | None = None) -> Contest:
    """By default fitline iterates to 1e-10 and its peers to 1e-6. `tol` is given to all."""
    from scipy.sparse import random_array

    random = np.random.default_rng(0)
    x = random_array((rows, columns), density=share, format="csr", rng=random)
    y = x @ random.standard_normal(columns) + random.standard_normal(rows)
    return replace(_fits(x, y, tol=tol), check=_same_coefficients) if tol else _fits(x, y)


def one_hot(rows: int, levels: int) -> Contest:
    """Four sparse categories whose levels are as uneven as words."""
    from sklearn.preprocessing import OneHotEncoder

    random, shares = np.random.default_rng(0), 1 / np.arange(1, levels + 1)
    x = OneHotEncoder().fit_transform(random.choice(levels, (rows, 4), p=shares / shares.sum()))
    return _fits(x, x @ random.standard_normal(x.shape[1]) + random.standard_normal(rows))


def predict(rows: int, columns: int, form: str = "", repeats: int = 1) -> Contest:
    shape = _FORMS.get(form, np.asarray)
    x, y = linear_data(max(rows, 2000), columns)
    new = shape(x[:rows])

    def contender(make: Callable[..., Any]) -> Contender:
        model = cache(lambda: make().fit(shape(x[:2000]), y[:2000]))
        return lambda: [method(new) for method in [model().predict] * repeats][-1]

    peers = {name: contender(make) for name, make in _PEERS.items()}
    return Contest(contender(fitline.LinearRegression), peers, close(1e-4), operations=repeats)


def inference(rows: int, columns: int, kind: str) -> Contest:
    x, y = linear_data(rows, columns)
    with_constant = np.column_stack([np.ones(rows), x])

    def ours() -> Any:
        model = fitline.LinearRegression().fit(x, y)
        if kind == "intervals":
            return model.predict_interval(x).prediction_upper
        if kind == "HC3":
            terms = model.summary(x, y).terms
            return terms.hc3_std_error, terms.hc3_p, terms.hc3_lower
        terms = model.summary().terms
        return terms.std_error, terms.p, terms.lower

    def statsmodels() -> Any:
        from statsmodels.regression.linear_model import OLS

        errors = "HC3" if kind == "HC3" else "nonrobust"
        result = OLS(y, with_constant).fit(cov_type=errors, use_t=True)
        if kind == "intervals":
            return result.get_prediction().conf_int(obs=True)[:, 1]
        return result.bse, result.pvalues, result.conf_int()[:, 0]

    return Contest(ours, {"statsmodels": statsmodels})


def _size(rows: int, columns: int) -> str:
    unit, name = next((u, n) for u, n in ((10**6, "M"), (1000, "k"), (1, "")) if rows % u == 0)
    return f"{rows // unit}{name} x {columns}"


def _wide(
    name: str, make: Callable[..., Contest], rows: int, columns: int, *more: Any, target: float = 2
) -> Job:
    title = f"ols {_size(rows, columns)} {name}".strip()
    return Job(title, partial(make, rows, columns, *more), target, wide=True)


_TARGETS = {
    (200, 3): 3,
    (4_000_000, 3): 3,
    (2_000_000, 20): 2.5,
    (500_000, 100): 2,
    (50_000, 1000): 1.3,
}
_SHAPES = [
    *((50, 1), (50, 30), (1000, 10), (1000, 100), (10_000, 10), (10_000, 50), (100_000, 1)),
    *((100_000, 10), (1_000_000, 8), (50_000_000, 1), (200_000, 64), (100_000, 200)),
]
_BOUND_BY_PRODUCTS = [
    (100, 5000),
    (1000, 5000),
    (2000, 500),
    (2010, 2000),
    (3000, 2000),
    (12_000, 5000),
]

JOBS = [
    *(Job(f"ols {_size(*shape)}", partial(fit, *shape), t) for shape, t in _TARGETS.items()),
    Job("ols 3M x 7, correlated and clustered", partial(clustered, 3_000_000, 7), 2.5),
    Job("predict one row", partial(predict, 1, 20, repeats=200), target=15),
    *(_wide("", fit, *shape) for shape in _SHAPES),
    *(_wide("", fit, *shape, target=1) for shape in _BOUND_BY_PRODUCTS),
    *(_wide(form, fit, 1_000_000, 20, form) for form in _FORMS),
    _wide("float32", fit, 200_000, 100, "float32"),
    _wide("pandas", fit, 200, 3, "pandas"),
    _wide("correlated", fit, 500_000, 50, "", 0.99),
    _wide("weights", weighted, 1_000_000, 20),
    _wide("10 targets", several_targets, 500_000, 20, 10),
    _wide("500 targets", several_targets, 20_000, 20, 500),
    _wide("positive", positive, 100_000, 50),
    _wide("levels, all dummies", dummies, 200_000, 20),
    _wide("nearly exact", nearly_exact, 1_000_000, 20, target=1),
    _wide("powers", polynomial, 1_000_000, 5, target=1),
    _wide("powers, equal accuracy", polynomial, 1_000_000, 5, True),
    _wide("sparse", sparse, 500_000, 200, 0.02),
    _wide("sparse", sparse, 200_000, 5000, 0.002),
    _wide("sparse", sparse, 5000, 50_000, 0.001),
    _wide("sparse, equal accuracy", sparse, 5000, 50_000, 0.001, 1e-10),
    _wide("levels, one-hot", one_hot, 200_000, 300),
    _wide("levels, one-hot", one_hot, 200_000, 3000),
    _wide("predict", predict, 1, 20, "pandas", 20),
    *(_wide("predict", predict, *s) for s in ((1000, 10), (4_000_000, 3), (100_000, 200))),
    *(_wide(f"predict {f}", predict, 1_000_000, 20, f) for f in ("", "float32", "Polars")),
    *(
        _wide(kind, inference, *shape, kind)
        for kind in ("standard errors", "HC3", "intervals")
        for shape in ((200, 3), (500_000, 20))
    ),
]
