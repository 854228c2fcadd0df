"""From a table and a job to the rows in use, their predictors and their folds."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fitline.errors import FitlineError
from fitline.execution.cluster import engine_for, is_dask
from fitline.execution.source import Source
from fitline.models import registry
from fitline.study.options import FitOptions
from fitline.study.splitting import Splitting, split_table
from fitline.tables.design.design import Design
from fitline.tables.design.planning import choose_predictors, plan_design, require_numbers
from fitline.tables.read import open_table
from fitline.tables.table import Batch, Table
from fitline.training.dataset import Dataset, summarized
from fitline.training.rows import Rows
from fitline.wording import counted, listed

_SAMPLE_ROWS = 20_000
_LARGE_SAMPLE_ROWS = 200_000
_SAMPLE_VALUES = 12_000_000
_PIECE_VALUES = 4_000_000


@dataclass(frozen=True)
class SplitTable:
    job: FitOptions
    table: Table
    """Only the rows in use."""
    rows_read: int
    target: str
    predictors: tuple[str, ...]
    weights: str | None
    splitting: Splitting
    notices: tuple[str, ...]

    def dataset(self, degree: int) -> tuple[Dataset, tuple[str, ...]]:
        """The rows in a design of this degree, and the design's notices."""
        design, notices = plan_design(self.table, self.predictors, degree)
        methods = map(registry.method, self.job.model_names)
        wanted = _LARGE_SAMPLE_ROWS if any(m.learns_from_sample for m in methods) else _SAMPLE_ROWS
        size = min(wanted, max(_SAMPLE_ROWS // 10, _SAMPLE_VALUES // max(len(design.names), 1)))
        plan, seed = self.splitting.plan, self.job.seed
        dataset = summarized(self._rows(design), self.table.rows, design, plan, seed, size)
        for split in plan.splits:
            if not (dataset.count_in(split.train) > 1 and dataset.count_in(split.test)):
                raise FitlineError(
                    f"Too few usable rows ({dataset.count}) for {self.splitting.description}: "
                    "one part has next to nothing in it. Bring more data, or use fewer --folds."
                )
        return dataset, tuple(notices)

    def _rows(self, design: Design) -> Source[Rows]:
        target, weights, cells_of = self.target, self.weights, self.splitting.cells_of
        mean_weight = self.table.profile(weights).mean if weights else None

        def encode(index: int, batch: Batch) -> Rows:
            frame = batch.frame
            scaled = frame[weights].to_numpy() / mean_weight if weights else None
            y = frame[target].to_numpy()
            rows = Rows(design.encode(frame), y, scaled, cells_of(batch), batch.positions)
            return rows if scaled is None else rows.take(scaled > 0)

        return in_pieces(self.table, design).map(encode)


def in_pieces(table: Table, design: Design) -> Source[Batch]:
    """The table's batches, cut finer if a column for every level would make them large."""
    columns = max(len(design.names), 1)
    most_rows = max(_PIECE_VALUES // columns, 4 * columns)
    pieces = math.ceil(table.rows / len(table.batches.parts) / most_rows)
    return table.batches.divided(pieces, _piece) if pieces > 1 else table.batches


def _piece(batch: Batch, piece: int, pieces: int) -> Batch:
    start, stop = (len(batch.frame) * edge // pieces for edge in (piece, piece + 1))
    original = None if batch.original is None else batch.original[start:stop]
    return Batch(
        batch.start + start, batch.frame[start:stop], original, batch.positions[start:stop]
    )


@contextmanager
def open_study(data: Any, job: FitOptions, cluster: Any = None) -> Iterator[SplitTable]:
    """The study can go over its rows until the block ends."""
    with engine_for(cluster) as engine:
        yield _study(open_table(data, job.reading, engine=engine), job, is_dask(data))


def _study(table: Table, job: FitOptions, partitioned: bool) -> SplitTable:
    target = table.find(job.target)
    group, time, weights = (
        None if name is None else table.find(name) for name in (job.group, job.time, job.weights)
    )
    for option, name in ("--group", group), ("--time", time), ("--weights", weights):
        if name == target:
            raise FitlineError(f"{option} cannot be the target, {target}. Name another column.")
    reserved = [name for name in (group, weights) if name is not None]
    predictors, choices = choose_predictors(table, target, job.features, job.exclude, reserved)
    notices = [*table.notices, *choices]
    required = [[name] for name in (target, time, weights) if name is not None]
    used = table
    for names in [*required, list(predictors)] if job.missing == "drop" else required:
        gaps = [name for name in names if used.profile(name).missing]
        before, used = used, used.complete(names)
        if not used.rows:
            raise FitlineError(
                f"Every row misses a value in {listed(gaps, 'or')}, so none is left to use. "
                "Use --missing fill, or leave such columns out."
            )
        if used.rows < before.rows:
            dropped = counted(before.rows - used.rows, "row")
            notices.append(f"Dropped {dropped} with no value in {listed(gaps, 'or')}.")
    if weights is not None:
        _check_weights(used, weights)
    if job.settings.k is not None and job.settings.k > used.rows:
        raise FitlineError(
            f"k = {job.settings.k} needs at least that many rows, but there are only {used.rows}. "
            "Choose a smaller --k."
        )
    splitting = split_table(used, job, partitioned=partitioned)
    return SplitTable(
        job, used, table.rows, target, tuple(predictors), weights, splitting, tuple(notices)
    )


def _check_weights(table: Table, column: str) -> None:
    profile = table.profile(require_numbers(table, column, "weights column"))
    if (profile.min or 0) < 0 or not profile.max:
        raise FitlineError(
            f"Weights cannot be negative or all zero, but {column} runs from "
            f"{profile.min:g} to {profile.max:g}."
        )
