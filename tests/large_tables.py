"""A small table made to take the paths of a large one."""

import numpy as np
import polars as pl
import pytest

from fitline.budgets import reading, samples

LINEAR = ["mean", "ols", "ridge", "lasso"]


def awkward_table(rows=6000):
    """With gaps, a large offset, weights, and a level that comes only at the end."""
    random = np.random.default_rng(0)
    x, stamp = random.normal(size=rows), 1.7e9 + random.integers(0, 500, rows)
    kind = random.choice(["a", "b", "c"], rows)
    kind[-9:] = "d"
    y = 2 * x + (stamp - 1.7e9) / 100 + 3 * (kind == "b") + random.normal(size=rows)
    return pl.DataFrame(
        {
            "x": np.where(random.random(rows) < 0.1, np.nan, x),
            "reading": stamp,
            "kind": kind,
            "shop": random.integers(0, 40, rows),
            "w": random.integers(0, 4, rows),
            "y": np.where(random.random(rows) < 0.02, np.nan, y),
        }
    ).fill_nan(None)


def shrink(monkeypatch, batch_rows=700, sample_rows=1000):
    """Small batches that are spilled to disk, and a sample that is not the whole table."""
    monkeypatch.setattr(reading, "BATCH_ROWS", batch_rows)
    monkeypatch.setattr(reading, "BATCH_BYTES", 50 * batch_rows)
    monkeypatch.setattr(reading, "MEMORY_BYTES", 0)
    monkeypatch.setattr(samples, "SAMPLE", samples.RowBudget(0, sample_rows, sample_rows))
    monkeypatch.setattr(samples, "LEARNING_SAMPLE", samples.SAMPLE)


def numbers(record, path=""):
    """Every number in a JSON record, by its path."""
    if isinstance(record, list):
        record = dict(enumerate(record))
    if isinstance(record, dict):
        parts = (numbers(value, f"{path}/{key}") for key, value in record.items())
        return {key: value for part in parts for key, value in part.items()}
    return {path: record} if isinstance(record, int | float) else {}


def assert_same_models(result, reference):
    """But for the uncertainty of gaps, which comes from the sample."""
    found, wanted = (
        {key: value for key, value in numbers(r.to_dict()["models"]).items() if "/gap" not in key}
        for r in (result, reference)
    )
    assert found == pytest.approx(wanted, rel=1e-6, abs=1e-9)
