"""A real scheduler and two worker processes, on loopback."""

import multiprocessing
import os
import signal
import sys

import dask.array
import dask.dataframe
import numpy as np
import polars as pl
import pytest
from commands import run
from distributed import Client, LocalCluster
from large_tables import LINEAR, assert_same_models, awkward_table, shrink
from series import stores_by_day
from threadpoolctl import threadpool_info

import fitline
from fitline.execution.cluster import Cluster
from fitline.execution.progress import watched_by
from fitline.execution.source import Source
from fitline.execution.threads import thread_count

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
TABLE = awkward_table()


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
    with LocalCluster(n_workers=2, **options) as cluster, Client(cluster) as connection:
        yield connection


@pytest.fixture
def path(tmp_path, monkeypatch):
    shrink(monkeypatch)
    TABLE.write_csv(tmp_path / "t.csv")
    return tmp_path / "t.csv"


@pytest.mark.parametrize(
    "options",
    [{}, {"models": LINEAR, "holdout": 0.25, "weights": "w"}, {"models": ["ols"], "group": "shop"}],
    ids=str,
)
def test_a_file_gives_the_local_answer(client, path, options):
    remote = fitline.fit(path, "y", cluster=client.scheduler.address, **options)
    assert_same_models(remote, fitline.fit(path, "y", **options))


def test_large_categories_give_the_local_answer(client, tmp_path, monkeypatch):
    shrink(monkeypatch)
    people = [f"person {row * 7 % 400}" for row in range(len(TABLE))]
    TABLE.with_columns(person=pl.Series(people)).write_csv(tmp_path / "t.csv")
    options = {"models": LINEAR, "errors": "cluster:person"}
    remote = fitline.fit(tmp_path / "t.csv", "y", cluster=client, **options)
    assert remote.models["ols"].predictor.fitted.absorbed == ("person",)
    assert_same_models(remote, fitline.fit(tmp_path / "t.csv", "y", **options))


def test_a_timeline_and_a_panel_are_found_as_they_are_locally(client, tmp_path, monkeypatch):
    table = stores_by_day(np.random.default_rng(0), stores=10, count=150)
    for rows in table, table.drop("date").filter(pl.int_range(pl.len()) % 3 == 0):
        rows.write_csv(tmp_path / "stores.csv")
        local = fitline.fit(tmp_path / "stores.csv", "sales", models=["ols"])
        with monkeypatch.context() as patch:
            shrink(patch, batch_rows=200)
            found = fitline.fit(tmp_path / "stores.csv", "sales", models=["ols"], cluster=client)
        assert "shuffled" not in found.to_dict()["validation"]
        assert_same_models(found, local)


def test_the_commands_take_an_address(client, path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # The workers stay in another folder.
    path = path.name
    model, cluster = tmp_path / "m", ["--cluster", client.scheduler.address]
    assert run("fit", path, "--target", "y", "--model", "ols", "--save", model, *cluster).code == 0
    assert run("predict", model, path, *cluster).out == run("predict", model, path).out
    remote, local = (run("evaluate", model, path, "--json", *how).json for how in (cluster, []))
    assert remote["metrics"] == pytest.approx(local["metrics"])


def test_a_dask_frame_is_fitted_and_predicted_where_it_lies(client):
    frame = dask.dataframe.from_pandas(TABLE.to_pandas(), npartitions=7)
    remote, local = (
        fitline.fit(data, "y", models=LINEAR, split="shuffled") for data in (frame, TABLE)
    )
    assert_same_models(remote, local)
    assert remote.best.predict(frame) == pytest.approx(local.best.predict(TABLE))


@pytest.mark.parametrize("name", ["LinearRegression", "Ridge", "Lasso", "ElasticNet", "LassoCV"])
def test_estimators_take_dask_arrays(client, name):
    random = np.random.default_rng(0)
    x = random.normal(size=(3000, 4))
    y = x @ [1, 2, 3, 0] + random.normal(size=3000)
    chunked = dask.array.from_array(x, chunks=(700, 2))
    remote = getattr(fitline, name)().fit(chunked, dask.array.from_array(y, chunks=450))
    local = getattr(fitline, name)().fit(x, y)
    # Dask deals its own folds, so the tuned penalty may differ.
    tolerance = 0.05 if name.endswith("CV") else 1e-9
    assert remote.coef_ == pytest.approx(local.coef_, abs=tolerance)
    assert remote.predict(chunked).compute() == pytest.approx(remote.predict(x))


def test_sharded_neighbours_keep_their_ties(client, tmp_path, monkeypatch):
    table = TABLE.select("kind", "shop", "y").drop_nulls()
    table.write_parquet(tmp_path / "t.parquet", row_group_size=500)
    whole = fitline.fit(table, "y", models=["knn"], k=5).best
    shrink(monkeypatch)
    sharded = fitline.fit(tmp_path / "t.parquet", "y", models=["knn"], k=5, cluster=client).best
    assert sharded.predict(table[:200]) == pytest.approx(whole.predict(table[:200]))


def test_dask_knows_the_size_of_kept_rows(client):
    source = Source(list(range(8)), lambda _, part: np.full(200_000, part), Cluster(client))
    kept, _ = source.keep(lambda rows: (rows, None), spill=False)
    assert kept.reduce(np.sum, np.add) == 200_000 * 28
    sizes = client.nbytes(summary=False)
    assert all(sizes[part.key] >= 1_600_000 for part in kept.parts)


def test_a_task_uses_one_thread(client):
    def threads(batch):
        blas = [pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"]
        return max(thread_count(), *blas)

    assert Source(range(6), engine=Cluster(client)).reduce(threads, max) == 1


def test_a_workers_mistake_reaches_the_user(client, path):
    done = run(
        "fit", path, "--target", "y", "--time", "kind", "--cluster", client.scheduler.address
    )
    assert done.code == 2
    assert "dates or numbers" in done.err


def test_a_killed_worker_changes_nothing(client, path):
    victims = [min(client.run(os.getpid).values())]

    def kill_once(label, done, total):
        if label == "Summarising" and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    with watched_by(kill_once):
        remote = fitline.fit(path, "y", models=LINEAR, cluster=client)
    assert not victims
    assert_same_models(remote, fitline.fit(path, "y", models=LINEAR))
    client.wait_for_workers(2)


def test_a_local_cluster_of_one_is_stopped_afterwards(path, monkeypatch):
    monkeypatch.setenv("FITLINE_NUM_THREADS", "1")
    before, environment = set(multiprocessing.active_children()), dict(os.environ)
    remote = fitline.fit(path, "y", models=["ols"], cluster="local")
    assert set(multiprocessing.active_children()) <= before
    assert dict(os.environ) == environment
    assert_same_models(remote, fitline.fit(path, "y", models=["ols"]))


def test_without_dask_one_message_says_what_to_install(path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    done = run("fit", path, "--target", "y", "--cluster", "local")
    assert (done.code, done.err.count("\n")) == (2, 1)
    assert "[cluster]" in done.err
