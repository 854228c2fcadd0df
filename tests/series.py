"""Simulated series, with dates."""

import numpy as np
import polars as pl


def days(count, start="2020-01-01", step=1):
    return np.datetime64(start) + step * np.arange(count)


def months(count, start="2010-01"):
    return (np.datetime64(start) + np.arange(count)).astype("datetime64[D]")


def stores_by_day(random, stores=12, count=260):
    """Each store has its own size, weekly pattern and drift, and promotions add 15%."""
    time = np.tile(np.arange(count), stores)
    store = np.repeat(np.arange(stores), count)
    promotion = random.random(len(time)) < 0.2
    logs = (
        random.normal(5, 0.6, stores)[store] + random.normal(0, 0.15, (stores, 7))[store, time % 7]
    )
    logs += np.cumsum(random.normal(0, 0.01, (stores, count)), axis=1).ravel() + 0.14 * promotion
    sales = np.exp(logs + random.normal(0, 0.03, len(time)))
    columns = {"date": days(count)[time], "store": store + 101, "promotion": promotion}
    return pl.DataFrame(columns | {"sales": sales})
