"""Times fitline beside its peers and prints a Markdown table. Fails if answers disagree."""

import argparse
import importlib
import pkgutil
import sys
import warnings
from collections.abc import Iterator

from benchmarks import jobs, machine
from benchmarks.job import Contest, Job, Unavailable
from benchmarks.timing import OURS, Timing, race
from fitline import FitlineWarning

_HEADINGS = (
    "Job",
    "fitline",
    "Fastest peer",
    "Ratio",
    "Target",
    "Peak memory (peer's)",
    "Of the machine's limit",
    "Other peers",
)


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="a file in jobs/, or part of a job's name"
    )
    parser.add_argument("--wide", action="store_true", help="also run the further shapes")
    parser.add_argument("--list", action="store_true", help="name the jobs and run none")
    options = parser.parse_args()
    chosen = list(_find_jobs(options.names, options.wide))
    if not chosen:
        parser.error("no job matches; see --list --wide")
    if options.list:
        print("\n".join(job.name for job in chosen))
        return
    _print_row(*_HEADINGS)
    _print_row(*["---"] * len(_HEADINGS))
    warnings.simplefilter("ignore", FitlineWarning)
    failures = []
    for job in chosen:
        try:
            contest = job.prepare()
            _print_row(*_cells(job, contest, race(contest)))
            del contest
        except (ImportError, Unavailable) as reason:
            print(f"  skipped {job.name}: {reason}", file=sys.stderr)
        except AssertionError as error:
            failures.append(f"FAILED {job.name}: {error}")
    print(f"\n{machine.description()}")
    sys.exit("\n".join(failures) or 0)


def _find_jobs(names: list[str], wide: bool) -> Iterator[Job]:
    areas = [module.name for module in pkgutil.iter_modules(jobs.__path__)]
    for area in names if names and set(names) <= set(areas) else areas:
        for job in importlib.import_module(f"{jobs.__name__}.{area}").JOBS:
            named = area in names or any(name.lower() in job.name.lower() for name in names)
            if (named or not names) and (wide or not job.wide or job.name in names):
                yield job


def _cells(job: Job, contest: Contest, timings: dict[str, Timing]) -> list[str]:
    ours = timings.pop(OURS)
    ranked = sorted(timings, key=lambda name: timings[name].seconds)
    peers = [f"{name} {_time(timings[name].seconds)}" for name in ranked] or ["none"]
    ratio, target, memory = "", f"{job.target:g}×", _size(ours.peak_bytes)
    if job.budget:
        ratio, target = "(missed)" * (ours.seconds > job.budget), _time(job.budget)
    if ranked:
        times = timings[ranked[0]].seconds / ours.seconds
        ratio = f"{times:.{2 if times < 10 else 0}f}×" + (" (missed)" if times < job.target else "")
        memory += f" ({_size(timings[ranked[0]].peak_bytes)})"
    limits = _limits(contest, ours.seconds * contest.operations)
    others = ", ".join(peers[1:])
    return [
        job.name,
        _time(ours.seconds),
        peers[0],
        ratio,
        target,
        memory,
        limits,
        others,
    ]


def _limits(contest: Contest, seconds: float) -> str:
    shares = []
    if contest.bytes_read:
        share = contest.bytes_read / seconds / machine.memory_bandwidth()
        shares.append(f"{share:.0%} of bandwidth")
    if contest.flops:
        share = contest.flops / seconds / machine.blas_peak(contest.precision)
        shares.append(f"{share:.0%} of BLAS peak")
    return ", ".join(shares)


def _time(seconds: float) -> str:
    for unit, size in (("µs", 1e-6), ("ms", 1e-3)):
        if seconds < 999.5 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds:.3g} s"


def _size(size: float | None) -> str:
    return "?" if size is None else f"{size / 1e6:,.0f} MB"


def _print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
