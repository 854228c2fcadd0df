"""From a table and the options to the rows in use, their predictors and their folds."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from fitline.budgets import samples
from fitline.errors import FitlineError
from fitline.execution.cluster import engine_for, is_dask
from fitline.execution.source import Source
from fitline.linear.covariance.choice import ErrorChoice
from fitline.models import registry
from fitline.models.settings import ERRORS, EXPOSURE, FORMULA, REFERENCE
from fitline.study.error_keys import ErrorKeys, error_keys
from fitline.study.formulas import plan_formula, read_formula
from fitline.study.options import FitOptions
from fitline.study.splitting import Splitting, split_table
from fitline.study.structure import find_structure
from fitline.tables.design.design import Design
from fitline.tables.design.planning import choose_predictors, plan_design, require_numbers
from fitline.tables.design.references import asked_bases
from fitline.tables.read import open_table
from fitline.tables.remarks import require_settled
from fitline.tables.table import Batch, Table
from fitline.training.dataset import Dataset, summarized
from fitline.training.rows import Rows, joined
from fitline.wording import counted, listed


@dataclass(frozen=True)
class SplitTable:
    options: FitOptions
    table: Table
    """Only the rows in use."""
    rows_read: int
    target: str
    predictors: tuple[str, ...]
    weights: str | None
    splitting: Splitting
    notices: tuple[str, ...]
    errors: ErrorKeys
    exposure: str | None = None

    def dataset(self, degree: int) -> tuple[Dataset, tuple[str, ...]]:
        """The rows in a design of this degree, and the design's notices."""
        settings, notices = self.options.settings, tuple[str, ...]()
        if settings.formula:
            design = plan_formula(self.table, settings.formula, self.exposure)
        else:
            design, notices = plan_design(self.table, self.predictors, degree)
        unit = (self.weights and self.table.profile(self.weights).mean) or 1.0
        design = replace(design, exposure=self.exposure or "", target=self.target, weight_unit=unit)
        bases = asked_bases(settings[REFERENCE], design)
        # So that new rows are scored on the target as it was read here.
        design = design.with_reading(self.target, self.table.profile(self.target).reading)
        timeline = self.splitting.timeline
        if timeline and {*timeline.columns} <= {*design.sources}:
            known = {*timeline.series} <= {*design.sources}
            design = replace(design, timeline=timeline if known else replace(timeline, series=()))
        size = self._sample_size(design)
        plan, seed = self.splitting.plan, self.options.seed
        rows = self._rows(design, is_streamed=size < self.table.rows)
        dataset = summarized(
            rows, self.table.rows, design, plan, seed, size, is_tuned=not settings.formula
        )
        for split in plan.splits:
            if not (dataset.count_in(split.train) > 1 and dataset.count_in(split.test)):
                raise FitlineError(
                    f"Too few usable rows ({dataset.count}) for {self.splitting.description}: "
                    "one part has next to nothing in it. Bring more data, or use fewer --folds."
                )
        return replace(dataset, errors=self.errors.choice, bases=bases), notices

    def _sample_size(self, design: Design) -> int:
        methods = list(map(registry.method, self.options.model_names))
        if not any(method.learns_from_sample for method in methods):
            return samples.SAMPLE.rows(design.width)
        size = samples.LEARNING_SAMPLE.rows(design.width)
        is_shared = size < self.table.rows and len(methods) > 1
        return min(size, samples.COMPARED_SAMPLE.rows(design.width)) if is_shared else size

    def _rows(self, design: Design, is_streamed: bool) -> Source[Rows]:
        """Finding levels, groups or periods costs more than most passes, so it is done once."""
        table, layout, formula = self.table, design.layout, self.options.settings.formula
        wanted = _rows_wanted(design) if formula else 0  # Other models copy their batches often.

        def encoded(piece_values: int) -> Source[Rows]:
            rows = in_pieces(table, design, piece_values).map(self.encoder(design))
            return rows.joined(round(wanted * len(rows.parts) / table.rows), joined)

        if formula and table.rows * design.width <= samples.KEPT_VALUES:
            return encoded(samples.PIECE_VALUES).keep(_as_it_is, spill=False)[0]
        is_costly = design.categories or not self.splitting.plan.is_shuffled
        is_compact = design.width <= samples.KEPT_WIDTH_FOR_A_COLUMN * len(table.columns)
        if not (is_streamed and is_costly and is_compact and table.batches.is_local):
            return encoded(samples.PIECE_VALUES)
        rows = encoded(samples.KEPT_PIECE_VALUES).keep(_as_it_is, spill=True, label="Encoding")[0]
        # Summaries keep their layout, and a batch's own copy would hold the batch in memory.
        return rows.map(lambda _, r: r.with_x(replace(r.x, layout=layout))) if layout else rows

    def encoder(self, design: Design) -> Callable[[int, Batch], Rows]:
        target, weights, parts_of = self.target, self.weights, self.splitting.parts_of
        mean_weight = self.table.profile(weights).mean if weights else None
        keys_of = self.errors.keys_of

        def encode(index: int, batch: Batch) -> Rows:
            frame = batch.frame
            scaled = frame[weights].to_numpy() / mean_weight if weights else None
            y = frame[target].to_numpy()
            x, parts = design.encode(frame), parts_of(batch)
            rows = Rows(x, y, scaled, parts, batch.positions, keys_of(batch))
            return rows if scaled is None else rows.take(scaled > 0)

        return encode


def in_pieces(table: Table, design: Design, values: int | None = None) -> Source[Batch]:
    """The table's batches, cut finer if a column for every level would make them large."""
    columns = max(design.width, 1)
    most_rows = max((values or samples.PIECE_VALUES) // columns, 4 * columns)
    pieces = math.ceil(table.rows / len(table.batches.parts) / most_rows)
    return table.batches.divided(pieces, _piece) if pieces > 1 else table.batches


def _as_it_is(rows: Rows) -> tuple[Rows, None]:
    return rows, None


def _rows_wanted(design: Design) -> int:
    """A batch's summary has totals for every coded level, which few rows would not repay."""
    levels = len(design.names) - design.width
    return min(samples.ROWS_FOR_A_LEVEL * levels, samples.PIECE_VALUES // max(design.width, 1))


def _piece(batch: Batch, piece: int, pieces: int) -> Batch:
    start, stop = (len(batch.frame) * edge // pieces for edge in (piece, piece + 1))
    original = None if batch.original is None else batch.original[start:stop]
    return Batch(
        batch.start + start, batch.frame[start:stop], original, batch.positions[start:stop]
    )


@contextmanager
def open_study(data: Any, options: FitOptions, cluster: Any = None) -> Iterator[SplitTable]:
    """The study can go over its rows until the block ends."""
    with engine_for(cluster) as engine:
        yield _study(open_table(data, options.reading, engine=engine), options, is_dask(data))


def _study(table: Table, options: FitOptions, partitioned: bool) -> SplitTable:
    group, time, weights, exposure = (
        None if name is None else table.find(name)
        for name in (options.group, options.time, options.weights, options.settings[EXPOSURE])
    )
    reserved = [name for name in (group, weights, exposure) if name is not None]
    if options.settings[FORMULA] is None:
        target = table.find(options.target)
    else:
        formula, said = read_formula(table, options, reserved)
        target = formula.target
        options = replace(
            options, target=target, settings=replace(options.settings, formula=formula)
        )
        table = replace(table, notices=(*table.notices, *said))
    named = {"--group": group, "--time": time, "--weights": weights, "--exposure": exposure}
    for option, name in named.items():
        if name == target:
            raise FitlineError(f"{option} cannot be the target, {target}. Name another column.")
    predictors, choices = choose_predictors(
        table,
        target,
        options.named_predictors,
        () if options.settings.formula else options.exclude,
        reserved,
    )
    require_settled([table.profile(time)] if time is not None else [], on_any_scale=True)
    notices = []
    asked = ErrorChoice.parse(text) if (text := options.settings[ERRORS]) else None
    clusters = map(table.find, asked.clusters if asked else ())
    required = [[name] for name in (target, time, weights, exposure, *clusters) if name is not None]
    used = table
    for names in [*required, list(predictors)] if options.missing == "drop" else required:
        gaps = [name for name in names if used.profile(name).missing]
        before, used = used, used.complete(names)
        if not used.rows:
            raise FitlineError(
                f"Every row misses a value in {listed(gaps, 'or')}, so none is left to use. "
                "Leave such columns out or, without a formula, use --missing fill."
            )
        if used.rows < before.rows:
            dropped = counted(before.rows - used.rows, "row")
            notices.append(f"Dropped {dropped} with no value in {listed(gaps, 'or')}.")
    if weights is not None:
        _check_amounts(used, weights, "weights")
    if exposure is not None:
        _check_amounts(used, exposure, "exposures")
    for parameter, count in options.settings.row_counts().items():
        if count > used.rows:
            raise FitlineError(
                f"{parameter.symbol} = {count} needs at least that many rows, but there are only "
                f"{used.rows}. Choose a smaller {parameter.flag}."
            )
    found = find_structure(used, target, predictors, options)
    in_use = [*found.predictors, *filter(None, [found.subject])]
    taken_up = [name for name in in_use if name not in predictors]
    if taken_up and not options.named_predictors:
        # An identifier that names series or subjects is not left out after all.
        _, choices = choose_predictors(table, target, None, options.exclude, reserved + taken_up)
    splitting = split_table(found, options, partitioned=partitioned)
    errors = error_keys(found.table, asked, splitting)
    return SplitTable(
        options,
        found.table,
        table.rows,
        target,
        tuple(dict.fromkeys([*found.predictors, *filter(None, [exposure])])),
        weights,
        splitting,
        (*table.notices, *choices, *notices, *found.notices),
        errors,
        exposure,
    )


def _check_amounts(table: Table, column: str, what: str) -> None:
    profile = table.profile(require_numbers(table, column, f"{what} column"))
    if (profile.min or 0) < 0 or not profile.max:
        raise FitlineError(
            f"{what.capitalize()} cannot be negative or all zero, but {column} runs from "
            f"{profile.min:g} to {profile.max:g}."
        )
