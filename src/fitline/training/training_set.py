"""A training set: all that a method may learn from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.evaluation.folds import FoldParts, Split
from fitline.execution.source import Source
from fitline.linear.categories.summary import CodedSummary
from fitline.linear.fits import LinearFit
from fitline.linear.summary.moments import Summary
from fitline.training.dataset import Dataset, summarized
from fitline.training.preparation import prepare
from fitline.training.rows import Rows

T = TypeVar("T")


class TrainingSet:
    """Some parts of a dataset, prepared with what those parts alone say.

    Prepared columns are the design's, with missing numbers at their training mean and levels that
    these rows lack spread over the others. Such a level's own column is zero. Nothing is scaled.
    Coded levels stay as they are, in a `CodedMatrix` with a `CodedSummary`.
    """

    def __init__(self, dataset: Dataset, parts: FoldParts, *, final: bool = False) -> None:
        self.dataset = dataset
        self.design = dataset.design
        self.parts = parts
        self.final = final
        """Whether this fit is the one shown and saved, and so worth its statistics."""
        self.seed = dataset.seed
        self.preparation, self.summary = prepare(self.design, dataset.summary(parts))
        self._shared: dict[str, Any] = {}

    @property
    def count(self) -> int:
        """The rows of positive weight."""
        return self.summary.count

    def shared(self, key: str, make: Callable[[], T]) -> T:
        """Work that several methods need, done once for this training set."""
        if key not in self._shared:
            self._shared[key] = make()
        value: T = self._shared[key]
        return value

    def drop_shared(self) -> None:
        self._shared.clear()

    def with_target(
        self, target: Callable[[Rows], Floats], limit: int | None = None
    ) -> TrainingSet:
        """These rows, or a sample of at most `limit`, with a target made from the prepared rows."""
        dataset, parts, preparation = self.dataset, self.parts, self.preparation

        def retargeted(index: int, rows: Rows) -> Rows:
            rows = rows.take(rows.among(parts))
            return replace(rows, y=target(rows.with_x(preparation.apply(rows.x))))

        if limit is not None:
            dataset = dataset.of_rows(retargeted(0, dataset.thinned(dataset.rows_in(parts), limit)))
        else:
            about = dataset.design, dataset.plan, dataset.seed, len(dataset.rows_in(parts))
            dataset = summarized(dataset.source.map(retargeted), self.count, *about)
        return TrainingSet(dataset, parts, final=self.final)

    def splits(self) -> list[Split]:
        """The inner splits to tune on; they respect groups and time. Tiny sets may have none."""
        count = self.dataset.count_in
        return [s for s in self.dataset.plan.inner(self.parts) if count(s.train) and count(s.test)]

    def summary_splits(self) -> list[tuple[Summary, Summary]]:
        """A training and a validation summary for each inner split."""

        def summaries(split: Split) -> tuple[Summary, Summary]:
            preparation, train = prepare(self.design, self.dataset.summary(split.train))
            return train, self.dataset.summary(split.test).mapped(preparation)

        return self.shared("summary splits", lambda: [summaries(s) for s in self.splits()])

    def row_splits(self, rows: Rows) -> list[tuple[Ints, Ints]]:
        """Indices into `rows` of the training and validation rows of each inner split."""
        pairs = [
            (np.flatnonzero(rows.among(split.train)), np.flatnonzero(rows.among(split.test)))
            for split in self.splits()
        ]
        return [(train, test) for train, test in pairs if len(train) and len(test)]

    def sample(self, limit: int | None = None) -> Rows:
        """Prepared rows in memory, in input order, all of positive weight.

        They are all the rows (`len(rows) == count`) unless `limit` or the dataset's own sample is
        smaller. A sample is seeded, and does not depend on batches.
        """
        whole = self.shared("sample", lambda: self._preparer()(0, self.dataset.sample))
        return self.dataset.thinned(whole, limit)

    def without_copies(self, rows: Rows) -> Rows:
        """For a method that weighs evidence by counting rows, and not on the inner splits."""
        return rows.take(rows.first_copies()) if self.dataset.plan.has_copies else rows

    def source(self) -> Source[Rows]:
        """Every prepared row of positive weight, in batches, some of which may be empty.

        Steps may run on a cluster, so they must not capture the training set or its dataset.
        """
        if self.dataset.in_memory:
            return Source([self.sample()])
        return self.dataset.source.map(self._preparer())

    def with_absent_at_average(self, line: LinearFit) -> LinearFit:
        """The line, in which the coded levels that these rows lack have the average effect."""
        if not isinstance(self.summary, CodedSummary):
            return line
        return replace(line, coefficients=self.summary.with_absent_at_average(line.coefficients))

    def _preparer(self) -> Callable[[int, Rows], Rows]:
        parts, preparation = self.parts, self.preparation

        def prepared(index: int, rows: Rows) -> Rows:
            rows = rows.take(rows.among(parts))
            return rows.with_x(preparation.apply(rows.x))

        return prepared
