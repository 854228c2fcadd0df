"""The whole job, as a process and through `fitline.fit`, on one machine and on Dask."""

import atexit
import json
import os
import sys
import warnings
from functools import cache, partial
from pathlib import Path
from unittest.mock import patch
from zipfile import ZipFile

import numpy as np
import polars as pl

import fitline
from benchmarks.job import Contest, Job, close, fitline_command, linear_data, process, scratch

_SCRIPTS = Path(__file__).parents[1] / "scripts"
_LINEAR = ("mean", "ols", "ridge", "lasso")
_BASIC = (*_LINEAR, "knn")


def _table(rows, columns):
    x, y = linear_data(rows, columns)
    return pl.DataFrame(x, [f"x{column}" for column in range(columns)]).with_columns(y=y)


@cache
def _file(rows, columns, suffix="csv"):
    path = scratch() / f"{rows}x{columns}.{suffix}"
    if suffix == "csv":
        _table(rows, columns).write_csv(path, float_precision=5)
    else:
        _table(rows, columns).write_parquet(path)
    return path


def _script(name, *arguments):
    return partial(process, sys.executable, _SCRIPTS / f"{name}.py", *arguments)


def _same_coefficients(ours, theirs):
    coefficients = json.loads(ours)["models"]["ols"]["coefficients"]
    close()(list(coefficients.values()), json.loads(theirs))


def command(rows, columns, models, peer, suffix="csv"):
    path = _file(rows, columns, suffix)
    peers = {
        "pandas": {"pandas and scikit-learn, one OLS": _script("one_ols", "pandas", path)},
        "polars": {"Polars and polars-ds, one OLS": _script("one_ols", "polars", path)},
        "same": {"scikit-learn, the same job": _script("same_job", path, *models)},
    }
    options = [f"--model={model}" for model in models]
    ours = partial(fitline_command, "fit", path, "--target", "y", "--json", *options)
    return Contest(ours, peers[peer], _same_coefficients)


def in_memory(rows, columns):
    table = _table(rows, columns).to_pandas()

    def scikit_learn():
        from sklearn.linear_model import LinearRegression
        from sklearn.model_selection import cross_val_predict

        x = table.drop(columns="y")
        cross_val_predict(LinearRegression(), x, table["y"])
        return LinearRegression().fit(x, table["y"]).coef_

    return Contest(
        lambda: list(fitline.fit(table, "y", models=["ols"]).best.coefficients.values()),
        {"scikit-learn": scikit_learn},
    )


def predict_file(rows, columns):
    import joblib
    from sklearn.linear_model import LinearRegression

    path, training = _file(rows, columns), _table(1000, columns)
    ours, theirs = scratch() / "model.fitline", scratch() / "model.joblib"
    fitline.fit(training, "y", models=["ols"], save=ours)
    joblib.dump(LinearRegression().fit(training.drop("y").to_numpy(), training["y"]), theirs)
    outputs = scratch() / "ours.csv", scratch() / "theirs.csv"
    script = (
        "import sys, joblib, polars as pl; table = pl.read_csv(sys.argv[2]); "
        "prediction = joblib.load(sys.argv[1]).predict(table.drop('y').to_numpy()); "
        "table.with_columns(prediction=prediction).write_csv(sys.argv[3])"
    )

    def same_files(*_):
        close()(*(pl.read_csv(output, columns=["prediction"]).to_numpy() for output in outputs))

    peer = partial(process, sys.executable, "-c", script, theirs, path, outputs[1])
    return Contest(
        partial(fitline_command, "predict", ours, path, "--output", outputs[0]),
        {"Polars and scikit-learn": peer},
        same_files,
    )


def one_row(model):
    """A service's job: rows arrive one at a time, as dicts, and a tenth of the cells are empty."""
    import pandas as pd
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LinearRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    random, table = np.random.default_rng(0), _table(2000, 8).to_pandas()
    y, numbers = table.pop("y") + table["x0"] ** 2, list(table)
    labels = {"kind": 4, "region": 12, "shop": 60}
    for name, count in labels.items():
        codes = random.integers(0, count, len(y))
        table[name], y = [f"{name} {code}" for code in codes], y + np.sin(codes)
    table = table.mask(random.random(table.shape) < 0.1)
    fitline.fit(table.assign(y=y), "y", models=model, save=scratch() / "row.fitline")
    ours, rows = fitline.load(scratch() / "row.fitline"), table[:200].to_dict("records")
    columns = make_column_transformer(
        (SimpleImputer(add_indicator=True), numbers),
        (OneHotEncoder(handle_unknown="ignore", sparse_output=False), list(labels)),
    )
    theirs = make_pipeline(columns, LinearRegression()).fit(table, y)

    def with_fitline():
        with warnings.catch_warnings(action="ignore", category=fitline.FitlineWarning):
            return [ours.predict(row) for row in rows]

    def with_pipeline():
        return [theirs.predict(pd.DataFrame([row], dtype=object)) for row in rows]

    def as_near(*answers):
        own, peer = (np.linalg.norm(np.ravel(answer) - y[: len(rows)]) for answer in answers)
        assert own <= peer

    check = close() if model == "ols" else as_near
    return Contest(with_fitline, {"scikit-learn": with_pipeline}, check, operations=len(rows))


def save_and_load(rows, columns, safely=False):
    """`safely` has the peer's file, too, appear whole or not at all, and carry a checksum."""
    import joblib
    from sklearn.neighbors import KNeighborsRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    table, path = _table(rows, columns), scratch() / "neighbours"
    x = table.drop("y").to_numpy()
    ours = fitline.fit(table, "y", models=["knn"], k=5).best
    theirs = make_pipeline(StandardScaler(), KNeighborsRegressor(5)).fit(x, table["y"])

    def with_fitline():
        ours.save(path)
        return fitline.load(path).predict(table.head(10))

    def with_joblib():
        joblib.dump(theirs, path)
        return joblib.load(path).predict(x[:10])

    def with_joblib_in_a_zip():
        draft = path.with_suffix(".draft")
        with draft.open("wb") as file:
            with ZipFile(file, "w") as archive, archive.open("model", "w") as member:
                joblib.dump(theirs, member)
            file.flush()
            os.fsync(file.fileno())
        with ZipFile(draft.replace(path)) as archive, archive.open("model") as member:
            return joblib.load(member).predict(x[:10])

    return Contest(with_fitline, {"joblib": with_joblib_in_a_zip if safely else with_joblib})


def on_dask(rows, columns):
    import dask.array
    from distributed import Client, wait

    with patch.dict(os.environ):  # Dask leaves its workers' thread limits there.
        client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    atexit.register(client.shutdown)
    random = dask.array.random.default_rng(0)
    x = random.standard_normal((rows, columns), chunks=(250_000, columns))
    y = x.sum(axis=1) + random.standard_normal(rows, chunks=250_000)
    x, y = client.persist([x, y])
    wait([x, y])

    def dask_ml():
        from dask_ml.linear_model import LinearRegression

        # Its quickest solver here. A huge C turns off the penalty that it applies by default.
        return LinearRegression(solver="lbfgs", C=1e12).fit(x, y).coef_

    def least_squares():
        ones = dask.array.ones((rows, 1), chunks=(250_000, 1))
        design = dask.array.hstack([x, ones]).rechunk({1: -1})
        return dask.array.linalg.lstsq(design, y)[0].compute()[:-1]

    return Contest(
        lambda: fitline.LinearRegression().fit(x, y).coef_,
        {"dask-ml": dask_ml, "dask.array.linalg.lstsq": least_squares},
        close(1e-3),
    )


JOBS = [
    Job("fit command, 200 rows", partial(command, 200, 3, _BASIC, "pandas"), 1.2),
    Job("fit command, 200 rows, same job", partial(command, 200, 3, _BASIC, "same"), 4),
    Job("fit command, 3M x 20 CSV", partial(command, 3_000_000, 20, _LINEAR, "pandas"), 1.2),
    Job("fit command, 3M x 20 CSV, same job", partial(command, 3_000_000, 20, _LINEAR, "same"), 10),
    Job(
        "fit command, 3M x 20 Parquet",
        partial(command, 3_000_000, 20, _LINEAR, "pandas", "parquet"),
        1.2,
    ),
    Job(
        "fit command, 3M x 20 CSV, beside Polars",
        partial(command, 3_000_000, 20, _LINEAR, "polars"),
        1,
        wide=True,
    ),
    Job("fitline.fit, ols in 5 folds, 300 x 5", partial(in_memory, 300, 5), wide=True),
    Job("fitline.fit, ols in 5 folds, 1M x 30", partial(in_memory, 1_000_000, 30), wide=True),
    Job("predict command, 200 rows", partial(predict_file, 200, 3), wide=True),
    Job("predict command, 1M x 20 CSV", partial(predict_file, 1_000_000, 20), wide=True),
    Job("one row as a dict, ols", partial(one_row, "ols"), 20),
    Job("one row as a dict, terms", partial(one_row, "terms"), 20, wide=True),
    Job("one row as a dict, smooth", partial(one_row, "smooth"), 20, wide=True),
    Job("one row as a dict, knn", partial(one_row, "knn"), 20, wide=True),
    Job("one row as a dict, kernel", partial(one_row, "kernel"), 20, wide=True),
    Job("one row as a dict, blend", partial(one_row, "blend"), 20, wide=True),
    Job("save, load and predict, knn 100k x 20", partial(save_and_load, 100_000, 20), wide=True),
    Job(
        "save, load and predict, knn 100k x 20, equal safety",
        partial(save_and_load, 100_000, 20, safely=True),
        wide=True,
    ),
    Job("ols on Dask, 8M x 20", partial(on_dask, 8_000_000, 20), 3),
]
