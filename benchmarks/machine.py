"""What this machine is, and the most that it can do."""

import os
import platform
import re
import timeit
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_info

from fitline.execution.threads import parallel_map, thread_count


@cache
def memory_bandwidth() -> float:
    """Bytes a second that all threads together read from an array far larger than any cache."""
    parts = np.array_split(np.ones(100_000_000), thread_count())
    seconds = timeit.repeat(lambda: parallel_map(lambda p: p @ p, parts), number=1, repeat=7)
    return sum(part.nbytes for part in parts) / min(seconds)


@cache
def blas_peak(precision: type[np.floating[Any]]) -> float:
    """Floating-point operations a second in a large matrix product."""
    size = 2000
    left, right = np.ones((2, size, size), precision)
    return 2 * size**3 / min(timeit.repeat(lambda: left @ right, number=1, repeat=3))


def description() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    models = re.findall(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else []
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    blas = next(pool for pool in threadpool_info() if pool["user_api"] == "blas")
    pins = Path(__file__).with_name("requirements.txt").read_text()
    wanted = {"fitline", "numpy", "scipy", "numba", *re.findall(r"^[\w-]+", pins, re.MULTILINE)}
    installed = {package.name.lower().replace("_", "-") for package in metadata.distributions()}
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in sorted(wanted & installed))
    return (
        f"{models[0] if models else platform.machine()}, {thread_count()} threads, "
        f"{memory:.0f} GB, {platform.system()}, {blas['internal_api']} "
        f"{blas.get('architecture', '')}. Python {platform.python_version()}, {versions}."
    )
