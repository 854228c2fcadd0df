"""What a file in `jobs/` is written with.

def least_squares(rows, columns):
    x, y = linear_data(rows, columns)

    def scikit_learn():
        from sklearn.linear_model import LinearRegression
        return LinearRegression().fit(x, y).coef_

    return Contest(
        ours=lambda: fitline.LinearRegression().fit(x, y).coef_,
        peers={"scikit-learn": scikit_learn},
        bytes_read=x.nbytes,
    )

JOBS = [Job("ols 4M x 3", lambda: least_squares(4_000_000, 3), target=3)]
"""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from fitline.arrays import Floats

Contender: TypeAlias = Callable[[], Any]
"""Does the job once, and returns its answer or, having timed itself, a `Measured`."""


class Unavailable(Exception):
    """Skips a peer or a whole job, as an `ImportError` does."""


@dataclass(frozen=True)
class Measured:
    answer: Any
    seconds: float
    peak_bytes: float | None = None


def close(tolerance: float = 1e-6) -> Callable[[Any, Any], None]:
    """A check that two arrays differ by at most this share of the largest entry."""

    def check(ours: Any, theirs: Any) -> None:
        ours, theirs = np.ravel(ours), np.ravel(theirs)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * np.abs(theirs).max())

    return check


@dataclass(frozen=True)
class Contest:
    ours: Contender
    peers: Mapping[str, Contender]
    check: Callable[[Any, Any], None] = close()  # noqa: RUF009
    """Given our answer and one peer's, raises `AssertionError` unless ours is as good."""
    operations: int = 1
    """Times are shown for one of this many operations in a call, such as rows learned."""
    bytes_read: float = 0
    """For a kernel bound by memory: shown as a share of the measured bandwidth."""
    flops: float = 0
    """For a kernel bound by arithmetic: shown as a share of the measured BLAS peak."""
    precision: type[np.floating[Any]] = np.float64
    """The type in which those flops are done."""


@dataclass(frozen=True)
class Job:
    name: str
    prepare: Callable[[], Contest]
    """Makes the data. Not timed."""
    target: float = 2
    """The fastest peer's time over ours."""
    wide: bool = False
    """One of the further shapes that only `--wide` runs."""
    budget: float | None = None
    """For a job with no peer, the seconds that it may take."""


# A child's peak memory starts from its parent's, so a bare interpreter stands between the two.
_LAUNCHER = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
print("\\n", time.perf_counter() - start, usage.ru_maxrss, file=sys.stderr)
sys.exit(os.waitstatus_to_exitcode(status))
"""


def process(*command: str | Path) -> Measured:
    """Run a whole process. Its answer is its standard output.

    A script that times itself is wrapped: `Measured(answer, seconds, process(...).peak_bytes)`.
    """
    program = shutil.which(command[0])
    if program is None:
        raise Unavailable(f"{command[0]} is not installed")
    launch = [sys.executable, "-S", "-c", _LAUNCHER, program, *command[1:]]
    done = subprocess.run(launch, capture_output=True, text=True, check=False)
    if done.returncode:
        missing = ("ModuleNotFoundError", "there is no package called")
        for line in done.stderr.splitlines():
            if any(sign in line for sign in missing):
                raise Unavailable(line)
        raise RuntimeError(f"{command[0]} failed:\n{done.stderr}")
    seconds, peak = map(float, done.stderr.split()[-2:])
    return Measured(done.stdout, seconds, peak * (1 if sys.platform == "darwin" else 1024))


def fitline_command(*arguments: str | Path) -> Measured:
    return process(Path(sys.executable).with_name("fitline"), *arguments)


@cache
def scratch() -> Path:
    """A folder for generated files, removed at exit."""
    folder = Path(tempfile.mkdtemp(prefix="fitline-benchmarks-"))
    atexit.register(shutil.rmtree, folder)
    return folder


def reference_file(name: str) -> Path:
    """One of the public tables that the tests also read."""
    path = Path(os.environ.get("FITLINE_DATA", Path(__file__).parents[2] / "shared/data")) / name
    if not path.exists():
        raise Unavailable(f"{name} is not in FITLINE_DATA")
    return path


def linear_data(
    rows: int, columns: int, *, correlation: float = 0, nonzero: int | None = None, seed: int = 0
) -> tuple[Floats, Floats]:
    """Standard normal columns with one pairwise correlation, and a linear target plus noise."""
    random = np.random.default_rng(seed)
    x = random.standard_normal((rows, columns))
    if correlation:
        x *= np.sqrt(1 - correlation)
        x += np.sqrt(correlation) * random.standard_normal((rows, 1))
    truth = random.standard_normal(columns)
    truth[columns if nonzero is None else nonzero :] = 0
    return x, 3 + x @ truth + random.standard_normal(rows)
