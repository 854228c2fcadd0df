"""Shortens the first default fit by compiling its kernels on the other cores.

Numba compiles one function at a time in a process, so this takes other processes.
"""

import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from fitline.execution.threads import thread_count
from fitline.kernels import usual

_under_way = threading.Lock()


@contextmanager
def compiling_ahead(keywords: Mapping[str, Any]) -> Iterator[None]:
    """Around a fit with these keywords. Nothing waits for the processes, and they end with it."""
    by_default = not any(keywords.get(name) for name in ("models", "formula", "family"))
    # Where Python is frozen or embedded, the executable is another program.
    can_start = Path(sys.executable or "").name.lower().startswith("python")
    with ExitStack() as stack:
        if by_default and can_start and _under_way.acquire(blocking=False):
            stack.callback(_under_way.release)
            shares = min(thread_count() - 1, len(usual.batches())) if usual.are_due() else 0
            for share in range(shares):
                with suppress(OSError):
                    stack.callback(stack.enter_context(_compiler(share, shares)).kill)
        yield


def _compiler(share: int, shares: int) -> "subprocess.Popen[bytes]":
    """It imports from where this process does, and never from the working folder otherwise."""
    path = os.pathsep.join(map(str, sys.path))
    return subprocess.Popen(
        [sys.executable, "-P", "-m", usual.__name__, str(share), str(shares)],
        env={**os.environ, "PYTHONPATH": path, "OPENBLAS_NUM_THREADS": "1"},
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
