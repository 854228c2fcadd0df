"""The bytes that a local Dask cluster sends as a file grows: `python -m benchmarks.traffic`."""

import time

import psutil

import fitline
from benchmarks.jobs.budgets import generated_file

COLUMNS = 20


def sent() -> int:
    """Over loopback, by any process. Dask's own count uses its guesses of sizes."""
    interfaces = psutil.net_io_counters(pernic=True)
    return sum(one.bytes_sent for name, one in interfaces.items() if name in ("lo", "lo0"))


def main() -> None:
    print("| Rows | File | Sent | Time |\n| --- | --- | --- | --- |")
    for rows in 1_000_000, 4_000_000, 16_000_000:
        path, before, start = generated_file(rows, COLUMNS), sent(), time.perf_counter()
        fitline.fit(path, "y", models=["mean", "ols", "ridge", "lasso"], cluster="local")
        size, traffic = path.stat().st_size / 1e6, (sent() - before) / 1e6
        seconds = time.perf_counter() - start
        print(f"| {rows:,} | {size:,.0f} MB | {traffic:,.0f} MB | {seconds:.0f} s |", flush=True)


if __name__ == "__main__":
    main()
