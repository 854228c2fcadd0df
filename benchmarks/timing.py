"""Runs one contest fairly: warmed up, in turns, on a quiet process, with the answers compared."""

import ctypes
import gc
import platform
import re
import sys
import time
from dataclasses import dataclass
from pathlib import Path

from benchmarks.job import Contender, Contest, Measured, Unavailable

OURS = "fitline"
_ROUNDS = 7
_SECONDS_EACH = 1.0  # A contender sits out the later rounds once it has had this long.
_SHORTEST_TURN = 0.02
_NEEDS_NO_WARM_UP = 5.0  # A peer this slow is run once.


@dataclass(frozen=True)
class Timing:
    """The quickest call, and the most memory that any call added to its input."""

    seconds: float
    peak_bytes: float | None


def race(contest: Contest) -> dict[str, Timing]:
    """The timing of `OURS` and of every peer that is installed."""
    contenders = {OURS: contest.ours, **contest.peers}
    answer = _turn(contest.ours).answer
    turns: dict[str, list[Timing]] = {OURS: []}
    for name, peer in contest.peers.items():
        try:
            first = _turn(peer)
        except (ImportError, Unavailable) as reason:
            print(f"  skipped {name}: {reason}", file=sys.stderr)
            continue
        try:
            contest.check(answer, first.answer)
        except AssertionError as error:
            raise AssertionError(f"the answer disagrees with {name}'s: {error}") from error
        is_slow = first.seconds > _NEEDS_NO_WARM_UP
        turns[name] = [Timing(first.seconds, first.peak_bytes)] if is_slow else []
    for _ in range(_ROUNDS):
        for name, taken in turns.items():
            least = 2 if name == OURS else 1
            if len(taken) < least or sum(turn.seconds for turn in taken) < _SECONDS_EACH:
                turn = _turn(contenders[name], afresh=not taken)
                taken.append(Timing(turn.seconds, turn.peak_bytes))
    return {
        name: Timing(
            min(turn.seconds for turn in taken) / contest.operations,
            max((turn.peak_bytes for turn in taken if turn.peak_bytes is not None), default=None),
        )
        for name, taken in turns.items()
    }


def _turn(contender: Contender, afresh: bool = True) -> Measured:
    """`afresh` first gives back freed memory, whose reuse would not show in the peak."""
    gc.collect(1)
    if afresh and platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)
    _wait_until_quiet()
    before = _peak_memory(reset=True)
    quickest, end = float("inf"), time.perf_counter() + _SHORTEST_TURN
    while True:
        start = time.perf_counter()
        answer = contender()
        now = time.perf_counter()
        if isinstance(answer, Measured):
            return answer
        quickest = min(quickest, now - start)
        if now > end:
            return Measured(answer, quickest, _peak_memory() - before if before else None)


def _wait_until_quiet() -> None:
    """OpenMP and BLAS threads spin on after their work, and would slow whoever runs next."""
    for _ in range(100):
        used = time.process_time()
        time.sleep(0.01)
        if time.process_time() - used < 0.001:
            return


def _peak_memory(reset: bool = False) -> float:
    """Bytes resident at most since the last reset, or 0 where the system does not say."""
    if sys.platform != "linux":
        return 0
    if reset:
        Path("/proc/self/clear_refs").write_text("5")
    return 1024 * float(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
