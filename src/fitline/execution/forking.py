"""Polars' threads do not survive a fork, and a child that waits for them waits for ever."""

import os

from fitline.errors import FitlineError

_owner: int | None = None
"""The process that started them."""


def claim_polars_threads() -> None:
    """Call before work that needs Polars' threads. It refuses where they were lost in a fork."""
    global _owner
    _owner = _owner or os.getpid()
    if _owner != os.getpid():
        raise FitlineError(
            "This process was forked from one that had read a table, and Polars, which reads "
            "tables, would hang in it. Start processes with "
            'multiprocessing.get_context("spawn"), or fork before reading the first table.'
        )
