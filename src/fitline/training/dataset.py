"""A table as numbers: a summary of each part, a sample in memory, and every row on demand."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from threading import RLock
from typing import Any, TypeVar

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.evaluation.folds import FoldParts, Plan, draws
from fitline.execution.source import Source
from fitline.linear.categories.summary import summarize_coded_groups
from fitline.linear.covariance.choice import HC3, ErrorChoice
from fitline.linear.summary.moments import (
    Summary,
    is_wide,
    merged,
    needs_double_double,
    summarize_groups,
    with_enough_precision,
)
from fitline.tables.design.design import Block, Design
from fitline.tables.design.references import usual_base
from fitline.training.rows import Rows, joined

T = TypeVar("T")
_SHARING = RLock()
"""Folds are fitted side by side, and all but the first to ask must wait."""
_INNER_SHARE = 0.6
"""Of the rows, that tuning learns from inside one of five folds."""


@dataclass(frozen=True)
class Dataset:
    """Rows are unprepared (see `TrainingSet`), and all have a positive weight."""

    design: Design
    plan: Plan
    seed: int
    summaries: list[Summary]
    sample: Rows
    source: Source[Rows]
    errors: ErrorChoice = HC3
    """The standard errors that the rows' keys are for."""
    bases: Mapping[str, int] = field(default_factory=dict)
    """By a block's label, the place of the level that the user wants the others measured from."""

    def shared(self, key: str, make: Callable[[], T]) -> T:
        """Work that every fold needs, done once."""
        with _SHARING:
            if key not in self._shared:
                self._shared[key] = make()
        value: T = self._shared[key]
        return value

    @cached_property
    def _shared(self) -> dict[str, Any]:
        return {}

    def base_level(self, block: Block, present: Bools) -> int:
        """The place of a category's reference level, among the levels that are `present`."""
        asked = self.bases.get(block.label)
        if asked is not None and present[asked]:
            return asked
        return usual_base(block, self.design.defaults[block.span] * self.count * present)

    @property
    def count(self) -> int:
        return sum(summary.count for summary in self.summaries)

    def count_in(self, parts: FoldParts) -> int:
        return sum(self.summaries[part].count for part in parts)

    def weight_in(self, parts: FoldParts) -> float:
        return sum(self.summaries[part].weight for part in parts)

    def rows_in(self, parts: FoldParts) -> Rows:
        """Those of the sample."""
        return self.sample.take(self.sample.among(parts))

    @property
    def in_memory(self) -> bool:
        """Whether the sample is every row."""
        return len(self.sample) == self.count

    def summary(self, parts: FoldParts) -> Summary:
        return _whole([self.summaries[part] for part in parts])

    def thinned(self, rows: Rows, limit: int | None) -> Rows:
        """At most `limit` of the rows. A smaller sample lies within a larger one."""
        if limit is None or len(rows) <= limit:
            return rows
        lowest = np.argpartition(_chances(rows, self.seed), limit)[:limit]
        return rows.take(np.sort(lowest))

    def of_rows(self, rows: Rows, plan: Plan | None = None) -> "Dataset":
        """A dataset of other rows in the same design, such as a resample."""
        return summarized(Source([rows]), len(rows), self.design, plan or self.plan, self.seed)

    def detached(self, limit: int | None = None) -> "Dataset":
        """The sample as a dataset of its own, which needs no file or cluster."""
        rows = self.thinned(self.sample, limit)
        return self if len(rows) == self.count else replace(self.of_rows(rows), errors=self.errors)


def summarized(
    source: Source[Rows],
    count: int,
    design: Design,
    plan: Plan,
    seed: int,
    sample_size: int | None = None,
    *,
    is_tuned: bool = True,
) -> Dataset:
    """One pass over `count` rows, or two if the first shows that float64 is not enough.

    If nothing is tuned, a lone split of streamed rows needs just one summary for each side, which
    its first part then holds.
    """
    columns = len(design.names)
    # Most fits are to the inner training sets, so their shape decides.
    wide, is_coded = is_wide(int(_INNER_SHARE * count), columns), design.layout is not None
    share = 1.0 if sample_size is None else sample_size / count
    holders = np.arange(plan.parts)
    if len(plan.splits) == 1 and share < 1 and not is_tuned:
        for side in plan.splits[0].train, plan.splits[0].test:
            holders[list(side)] = side[0]

    def one_pass(exact: bool) -> tuple[list[Summary], list[Rows]]:
        def step(rows: Rows) -> tuple[list[Summary], list[Rows]]:
            given = rows.x, rows.y, holders[rows.parts], plan.parts, rows.weights
            summaries: list[Summary] = (
                [*summarize_coded_groups(*given)]
                if is_coded
                else summarize_groups(*given, exact=exact, wide=wide)
            )
            return summaries, [rows if share >= 1 else rows.take(_chances(rows, seed) < share)]

        return source.reduce(step, _merge, "Summarising")

    def falls_short(found: tuple[list[Summary], list[Rows]]) -> bool:
        # With codes, the fit that needs more digits reads the rows again itself.
        return not is_coded and needs_double_double(_whole(found[0]))

    summaries, sample = with_enough_precision(one_pass, (count, columns), falls_short)
    rows = joined(sample)
    return Dataset(design, plan, seed, summaries, rows, Source([rows]) if share >= 1 else source)


def _whole(parts: list[Summary]) -> Summary:
    """Parts that hold their rows may have enough between them for products to be the better."""
    whole = merged(parts)
    is_long = whole.rows and whole.count > whole.columns
    return Summary(whole.moments, whole.columns) if is_long else whole


def _merge(
    earlier: tuple[list[Summary], list[Rows]], later: tuple[list[Summary], list[Rows]]
) -> tuple[list[Summary], list[Rows]]:
    return [a.merge(b) for a, b in zip(earlier[0], later[0], strict=True)], earlier[1] + later[1]


def _chances(rows: Rows, seed: int) -> Floats:
    return draws(rows.positions, seed + 1)  # Not the stream that deals the folds.
