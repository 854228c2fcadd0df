import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from direct_search import direct_predictions, distances_between
from numpy.testing import assert_allclose, assert_array_equal
from reference import data_file
from scipy import sparse
from sklearn import neighbors as theirs
from sklearn.base import clone
from sklearn.metrics import DistanceMetric
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneOut,
    PredefinedSplit,
    ShuffleSplit,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from fitline import FitlineError, KNeighborsRegressor, KNeighborsRegressorCV

random = np.random.default_rng(0)
X, QUERIES = random.normal(size=(120, 4)), random.normal(size=(30, 4))
Y = np.sin(X.sum(axis=1)) + random.normal(size=120) / 3


@parametrize_with_checks([KNeighborsRegressor(), KNeighborsRegressorCV()])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("unit", [1, 1000, 0.001, 1 / 3, 2.54])
@pytest.mark.parametrize("seed", range(3))
def test_advertising_in_any_order_and_unit(unit, seed):
    table = pd.read_csv(data_file("textbook/Advertising_cs109.csv"))
    fold = np.full(200, -1)
    fold[np.random.RandomState(66).permutation(200)[:80]] = 0
    order = np.random.default_rng(seed).permutation(200)
    model = KNeighborsRegressorCV(cv=PredefinedSplit(fold[order]))
    model.fit(table[["TV"]].iloc[order] * unit, table["Sales"].iloc[order])
    assert model.n_neighbors_ == 9
    expected = [22.134375, 13.0758645833, 13.739438125, 15.8055805102]
    assert_allclose(model.mse_path_[[0, 8, 9, 69], 0], expected, rtol=1e-10)


def test_tied_rows_share_the_last_places():
    x, y = np.array([[1.0], [1], [1], [1], [5], [6]]), np.array([10, 20, 30, 100, 0, 0])
    for order in (np.random.default_rng(seed).permutation(6) for seed in range(10)):
        assert KNeighborsRegressor(2).fit(x[order], y[order]).predict([[1]]) == pytest.approx(40)


@pytest.mark.parametrize("rows", [8, 3000])
def test_timestamps_among_columns_of_zeros(rows):
    times = 1.7e9 + np.arange(rows)[:, None]
    padded, y = np.pad(times, ((0, 0), (0, 15))), np.arange(rows) ** 2
    alone = KNeighborsRegressor(3).fit(times, y).kneighbors(times + 0.25)
    among = KNeighborsRegressor(3).fit(padded, y).kneighbors(padded + np.eye(16)[0] / 4)
    assert_array_equal(among, alone)
    assert_array_equal(alone[1][1], [1, 2, 0])


def test_too_many_neighbours_is_an_error_when_fitting():
    with pytest.raises(FitlineError, match=r"k = 5 .* 3 training rows"):
        KNeighborsRegressor(5).fit(X[:3], Y[:3])
    with pytest.raises(FitlineError, match=r"k = 100 .* 96 training rows"):
        KNeighborsRegressorCV([1, 100]).fit(X, Y)
    with pytest.raises(FitlineError, match=r"k = 120 .* 119 training rows"):
        KNeighborsRegressor(120).fit(X, Y).predict(None)


def test_k_of_n_is_the_mean():
    assert_allclose(KNeighborsRegressor(120).fit(X, Y).predict(QUERIES), Y.mean())


def test_sorted_rows_are_shuffled_into_folds():
    line = np.arange(50.0)
    assert -KNeighborsRegressorCV().fit(line[:, None], line).best_score_ < 0.01 * line.var()


@pytest.mark.parametrize(
    "form",
    [np.float32, np.int32, np.asfortranarray, pd.DataFrame, sparse.csr_matrix, sparse.csc_array],
)
def test_storage_does_not_matter(form):
    x, queries = np.round(3 * X), np.round(3 * QUERIES)
    found = KNeighborsRegressor().fit(form(x), Y).predict(form(queries))
    assert_allclose(found, direct_predictions(x, Y, queries, 5))


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"weights": "distance", "algorithm": "kd_tree", "leaf_size": 5},
        {"weights": lambda distances: np.exp(-distances), "algorithm": "brute", "n_jobs": 1},
        {"p": 1, "algorithm": "ball_tree"},
        {"p": 2.5, "weights": "distance"},
        {"p": 7},
        {"metric": "chebyshev", "p": 1},
        {"metric": "cosine"},
        {"metric": "sqeuclidean", "weights": "distance"},
        {"p": None, "metric_params": {"p": 3, "w": np.array([1, 2, 0.1, 5])}},
        {"metric": "mahalanobis", "metric_params": {"VI": np.eye(4) + 0.5}},
        {"metric": DistanceMetric.get_metric("manhattan")},
        {"metric": lambda a, b: abs(a[0] - b[0])},
    ],
)
def test_parameters_mean_what_they_do_in_scikit_learn(parameters):
    y = np.column_stack([Y, Y**2])
    ours = KNeighborsRegressor(7, **parameters).fit(X, y)
    other = theirs.KNeighborsRegressor(7, **parameters).fit(X, y)
    for queries in QUERIES, None:
        assert_allclose(ours.predict(queries), other.predict(queries), atol=1e-9)
        assert_allclose(ours.kneighbors(queries, 3), other.kneighbors(queries, 3), atol=1e-9)
        for mode in "connectivity", "distance":
            graphs = [model.kneighbors_graph(queries, mode=mode) for model in (ours, other)]
            assert type(graphs[0]) is type(graphs[1])
            assert_allclose(graphs[0].toarray(), graphs[1].toarray(), atol=1e-9)


def test_precomputed_distances():
    within, between = distances_between(X, X), distances_between(QUERIES, X)
    for kind in KNeighborsRegressor, KNeighborsRegressorCV:
        found = kind(metric="precomputed").fit(within, Y).predict(between)
        assert_allclose(found, kind().fit(X, Y).predict(QUERIES))


@pytest.mark.parametrize("parameters", [{"metric": "nearest"}, {"p": 0}, {"weights": "gauss"}])
def test_impossible_parameters_are_refused(parameters):
    with pytest.raises(ValueError, match=next(iter(parameters))):
        KNeighborsRegressor(**parameters).fit(X, Y)


@pytest.mark.parametrize("weights", ["uniform", "distance", lambda distances: 1 / (1 + distances)])
def test_sample_weights_are_repeats(weights):
    x, counts = np.round(X), np.random.default_rng(1).integers(4, size=120)
    weighted = KNeighborsRegressor(weights=weights).fit(x, Y, counts)
    repeated = clone(weighted).fit(x.repeat(counts, axis=0), Y.repeat(counts))
    assert_allclose(weighted.predict(np.round(QUERIES)), repeated.predict(np.round(QUERIES)))
    assert counts[weighted.kneighbors(QUERIES)[1]].all()


@pytest.mark.parametrize("cv", [4, LeaveOneOut(), ShuffleSplit(3, random_state=0), GroupKFold(3)])
@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_choice_of_k_equals_a_grid_search(cv, weights):
    x, y, ks = X[:30], Y[:30], [1, 4, 9]
    groups = np.arange(30) // 4 if isinstance(cv, GroupKFold) else None
    ours = KNeighborsRegressorCV(ks, cv=cv, weights=weights).fit(x, y, groups=groups)
    other = theirs.KNeighborsRegressor(weights=weights)
    grid = GridSearchCV(other, {"n_neighbors": ks}, cv=cv, scoring="neg_mean_squared_error")
    grid.fit(x, y, groups=groups)
    assert_allclose(ours.mse_path_.mean(axis=1), -grid.cv_results_["mean_test_score"])
    assert ours.n_neighbors_ == grid.best_params_["n_neighbors"]
    assert_allclose(ours.predict(QUERIES), grid.predict(QUERIES))


def test_default_candidates_stop_at_the_training_size():
    assert_array_equal(KNeighborsRegressorCV().fit(X[:10], Y[:10]).candidates_, range(1, 9))
    assert_array_equal(KNeighborsRegressorCV(cv="loo").fit(X, Y).candidates_, range(1, 71))


def test_in_a_pipeline_and_a_grid_search():
    scores = [
        GridSearchCV(make_pipeline(StandardScaler(), kind()), {"kneighborsregressor__p": [1, 2]})
        .fit(X, Y)
        .cv_results_["mean_test_score"]
        for kind in (KNeighborsRegressor, theirs.KNeighborsRegressor)
    ]
    assert_allclose(*scores)


@pytest.mark.parametrize("metric", ["minkowski", "cosine"])
@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_later_edits_to_the_input_do_not_reach_the_model(metric, form):
    x, y, weights = form(np.pad(X, ((0, 0), (0, 100)))), Y.copy(), np.ones(120)
    queries = np.pad(QUERIES, ((0, 0), (0, 100)))
    expected = KNeighborsRegressor(metric=metric).fit(x, y).predict(queries)
    model = KNeighborsRegressor(metric=metric).fit(x, y, weights)
    (x.data if sparse.issparse(x) else x)[:], y[:], weights[:60] = 1, 0, 9
    assert_allclose(model.predict(queries), expected)


@pytest.mark.parametrize("columns", [1, 3, 12])
def test_pickled_and_shared_between_threads(columns):
    x = np.random.default_rng(2).normal(size=(3000, columns))
    model = KNeighborsRegressor().fit(x, x.sum(axis=1))
    expected = model.predict(x[:400] + 0.1)
    copy = pickle.loads(pickle.dumps(model))
    with ThreadPoolExecutor(4) as pool:
        parts = list(pool.map(copy.predict, np.split(x[:400] + 0.1, 80)))
    assert_allclose(np.concatenate(parts), expected)


def test_dask_blocks_are_shards():
    import dask.array

    x, queries, counts = np.round(X) / 10, np.round(QUERIES) / 10, np.arange(120) % 3.0
    counts[50:70] = 0
    blocks = dask.array.from_array(x, chunks=((50, 20, 0, 2, 48), 2))
    sharded = KNeighborsRegressor(9, weights="distance").fit(blocks, Y, counts)
    whole = clone(sharded).fit(x, Y, counts)
    assert_allclose(sharded.predict(queries), whole.predict(queries))
    assert_allclose(sharded.kneighbors(queries)[0], whole.kneighbors(queries)[0])
    assert_array_equal(sharded.kneighbors(QUERIES)[1], whole.kneighbors(QUERIES)[1])
    with pytest.raises(FitlineError, match="k = 500"):
        KNeighborsRegressor(500).fit(blocks, Y)


def test_dask_frames_keep_their_column_names():
    import dask.dataframe

    table = pd.DataFrame(X, columns=list("abcd")).assign(y=Y)
    parts = dask.dataframe.from_pandas(table, npartitions=3)
    model = KNeighborsRegressor().fit(parts[list("abcd")], parts["y"])
    reordered = pd.DataFrame(QUERIES, columns=list("abcd"))[list("dcba")]
    assert_allclose(model.predict(reordered), direct_predictions(X, Y, QUERIES, 5))


def test_shards_stay_on_worker_processes():
    import dask.array
    from distributed import Client

    x, queries = np.round(X) / 10, np.round(QUERIES) / 10
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with Client(n_workers=2, **options) as client:
        model = KNeighborsRegressor(9).fit(dask.array.from_array(x, chunks=(25, 4)), Y)
        assert sum(map(len, client.has_what().values())) >= 5
        found = model.predict(queries)
    assert_allclose(found, direct_predictions(np.round(X), Y, np.round(QUERIES), 9))


def test_leave_one_out_does_not_ignore_groups():
    with pytest.raises(FitlineError, match="groups needs a cv"):
        KNeighborsRegressorCV(cv="loo").fit(np.eye(4), np.arange(4), groups=[0, 0, 1, 1])


@pytest.mark.parametrize("method", ["predict", "kneighbors", "kneighbors_graph"])
def test_a_sparse_precomputed_query_is_refused_by_name(method):
    distances = abs(np.subtract.outer(*[np.arange(6.0)] * 2))
    model = KNeighborsRegressor(2, metric="precomputed").fit(distances, np.arange(6))
    with pytest.raises(FitlineError, match="must be a dense array"):
        getattr(model, method)(sparse.csr_array(distances))


def test_of_tied_candidates_the_largest_k_wins():
    x, y = np.repeat([[0.0], [1.0]], 20, axis=0), np.repeat([0.1, 5.3], 20) + np.arange(40) % 3
    assert KNeighborsRegressorCV([1, 3, 8, 30]).fit(x, y).n_neighbors_ == 8
