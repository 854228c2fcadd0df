"""kNN: fit and predict, and the choice of k."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import fitline
from benchmarks.job import Contender, Contest, Job, close
from fitline.arrays import Array

Maker = Callable[[np.random.Generator, int, int], Any]


def normal(random: np.random.Generator, rows: int, columns: int) -> Array:
    return random.standard_normal((rows, columns))


def single(random: np.random.Generator, rows: int, columns: int) -> Array:
    return random.standard_normal((rows, columns), np.float32)


def clustered(random: np.random.Generator, rows: int, columns: int) -> Array:
    centres = 10 * normal(random, 50, columns)
    return centres[random.integers(50, size=rows)] + normal(random, rows, columns)


def correlated(random: np.random.Generator, rows: int, columns: int) -> Array:
    """Three hidden factors and a little noise."""
    return (
        normal(random, rows, 3) @ normal(random, 3, columns) + normal(random, rows, columns) / 100
    )


def skewed(random: np.random.Generator, rows: int, columns: int) -> Array:
    return np.exp(2 * normal(random, rows, columns))


def ordered(random: np.random.Generator, rows: int, columns: int) -> Array:
    return normal(random, rows, columns).cumsum(axis=0)


def ten_points(random: np.random.Generator, rows: int, columns: int) -> Array:
    return normal(random, 10, columns)[random.integers(10, size=rows)]


def lattice(random: np.random.Generator, rows: int, columns: int) -> Array:
    return random.integers(10, size=(rows, columns)) / 10


def dummies(random: np.random.Generator, rows: int, columns: int) -> Array:
    """Four categories."""
    return np.eye(columns // 4)[random.integers(columns // 4, size=(rows, 4))].reshape(rows, -1)


def sparse(random: np.random.Generator, rows: int, columns: int) -> Any:
    from scipy.sparse import random_array

    return random_array((rows, columns), density=0.005, format="csr", rng=random)


def mostly_equal(ours: Array, theirs: Array) -> None:
    """Peers that work in float32 take a wrong neighbour now and then."""
    assert np.isclose(ours, theirs, rtol=0, atol=1e-5).mean() > 0.98


def same_error(truth: Array, ours: Array, theirs: Array) -> None:
    """Peers take tied rows by their order, so only the quality can be compared."""
    assert np.mean((ours - truth) ** 2) < 1.02 * np.mean((theirs - truth) ** 2)


def peers(x: Any, y: Array, queries: Any, k: int, p: float) -> dict[str, Contender]:
    def estimator(module: str) -> Array:
        kind = __import__(module, fromlist=["_"]).KNeighborsRegressor
        return np.asarray(kind(k, p=p, n_jobs=-1).fit(x, y).predict(queries))

    def pykdtree() -> Array:
        from pykdtree.kdtree import KDTree

        return np.asarray(y[KDTree(x).query(queries, k)[1].reshape(-1, k)].mean(axis=1))

    def faiss() -> Array:
        import faiss

        metric = faiss.METRIC_L2 if p == 2 else faiss.METRIC_L1
        index = faiss.IndexFlat(x.shape[1], metric)
        index.add(x)
        return np.asarray(y[index.search(queries, k)[1]].mean(axis=1))

    dense, columns = isinstance(x, np.ndarray), x.shape[1]
    found: dict[str, Contender] = {
        "scikit-learn": partial(estimator, "sklearn.neighbors"),
        "intelex": partial(estimator, "sklearnex.neighbors"),
    }
    # Each is left out where it is known to take many times as long as the others.
    if dense and p == 2 and columns <= 12:
        found["pykdtree"] = pykdtree
    if dense and p in (1, 2) and columns >= 8:
        found["faiss"] = faiss
    return found


def fit_and_predict(
    rows: int, columns: int, count: int, k: int = 10, make: Maker = normal, p: float = 2
) -> Contest:
    random = np.random.default_rng(0)
    both = make(random, rows + count, columns)
    targets = np.sin(both @ np.ones(columns)) + random.standard_normal(rows + count)
    held = np.zeros(rows + count, bool)
    held[random.choice(len(held), count, replace=False)] = True
    x, y, queries = both[~held], targets[~held], both[held]
    tied = make in (ten_points, lattice, dummies)
    return Contest(
        ours=lambda: fitline.KNeighborsRegressor(k, p=p).fit(x, y).predict(queries),
        peers=peers(x, y, queries, k, p),
        check=partial(same_error, targets[held]) if tied else mostly_equal,
        flops=2 * rows * columns * count if columns >= 32 and make is normal and p == 2 else 0,
        precision=np.float32,
    )


def one_query(rows: int, columns: int) -> Contest:
    from sklearn.neighbors import KNeighborsRegressor

    random = np.random.default_rng(0)
    x, y = normal(random, rows, columns), random.standard_normal(rows)
    queries = normal(random, 50, columns)[:, None]

    def asked(model: Any) -> Contender:
        model.fit(x, y)
        return lambda: [model.predict(query) for query in queries]

    return Contest(
        ours=asked(fitline.KNeighborsRegressor(10)),
        peers={"scikit-learn": asked(KNeighborsRegressor(10))},
        operations=len(queries),
    )


def best_k(rows: int, columns: int) -> Contest:
    random = np.random.default_rng(0)
    x = normal(random, rows, columns)
    y = np.sin(x.sum(axis=1)) + random.standard_normal(rows)

    def grid_search() -> Any:
        from sklearn.model_selection import GridSearchCV
        from sklearn.neighbors import KNeighborsRegressor

        grid = {"n_neighbors": range(1, 71)}
        search = GridSearchCV(
            KNeighborsRegressor(), grid, scoring="neg_mean_squared_error", cv=5, n_jobs=-1
        )
        return -search.fit(x, y).cv_results_["mean_test_score"]

    return Contest(
        ours=lambda: fitline.KNeighborsRegressorCV(cv=5).fit(x, y).mse_path_.mean(axis=1),
        peers={"GridSearchCV": grid_search},
        check=close(1e-9),
    )


def _short(count: int) -> str:
    size, unit = (
        (1_000_000, "M") if count >= 1_000_000 else (1000, "k") if count >= 1000 else (1, "")
    )
    return f"{count / size:g}{unit}"


def _job(
    rows: int,
    columns: int,
    count: int,
    k: int = 10,
    make: Maker = normal,
    p: float = 2,
    target: float = 0,
) -> Job:
    name = f"knn {_short(rows)} x {columns}, {_short(count)} queries"
    name += f", k = {k}" * (k != 10) + f", p = {p:g}" * (p != 2)
    name += f", {make.__name__.replace('_', ' ')}" * (make is not normal)
    contest = partial(fit_and_predict, rows, columns, count, k, make, p)
    return Job(name, contest, target or (2 if columns <= 64 else 1), wide=not target)


JOBS = [
    _job(1_000_000, 1, 200_000, target=3),
    _job(500_000, 3, 200_000, target=2.5),
    _job(100_000, 8, 20_000, target=2),
    _job(100_000, 32, 10_000, target=2),
    _job(50_000, 256, 5_000, target=1.2),
    Job("knn best k of 70, 20k x 4", partial(best_k, 20_000, 4), target=100),
    _job(50, 2, 20, k=3),
    _job(2_000, 5, 500),
    _job(5_000_000, 2, 500_000),
    _job(500_000, 3, 200_000, k=1),
    _job(200_000, 3, 10_000, k=500),
    _job(1_000_000, 3, 100),
    _job(50_000, 9, 10_000),
    _job(50_000, 16, 5_000, k=100),
    _job(200_000, 50, 5),
    _job(10_000, 1_000, 2_000),
    _job(500_000, 3, 200_000, make=single),
    _job(100_000, 64, 5_000, make=single),
    _job(200_000, 5, 50_000, make=clustered),
    _job(100_000, 40, 5_000, make=clustered),
    _job(200_000, 12, 20_000, make=correlated),
    _job(200_000, 4, 50_000, make=skewed),
    _job(500_000, 3, 100_000, make=ordered),
    _job(1_000_000, 3, 2_000, make=ten_points),
    _job(200_000, 5, 50_000, make=lattice),
    _job(50_000, 60, 5_000, make=dummies),
    _job(20_000, 5_000, 2_000, make=sparse),
    _job(200_000, 4, 50_000, p=1),
    _job(30_000, 32, 2_000, p=1),
    _job(100_000, 4, 20_000, p=3),
    Job("knn one query, 500k x 3", partial(one_query, 500_000, 3), wide=True),
    Job("knn one query, 100k x 50", partial(one_query, 100_000, 50), wide=True),
]
