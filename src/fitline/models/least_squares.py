"""Least squares on any columns that a model makes from its training rows."""

from collections.abc import Callable, Sequence

from fitline.arrays import Floats
from fitline.execution.source import Source
from fitline.linear.categories.matrix import Matrix
from fitline.linear.ols.inference import Inference, infer
from fitline.linear.ols.sandwich import FittedRows
from fitline.linear.ols.solution import solve
from fitline.linear.summary.maps import LinearMap
from fitline.linear.summary.moments import (
    Summary,
    needs_double_double,
    summarize,
    with_enough_precision,
)
from fitline.training.training_set import TrainingSet


def made_rows(
    training: TrainingSet,
    columns: Callable[[Matrix], Matrix] = lambda x: x,
    target: Callable[[Floats], Floats] = lambda y: y,
) -> Source[FittedRows]:
    """Every training row, with the columns and the target that these make of its own."""
    source = training.source()
    return source.map(lambda _, r: FittedRows(columns(r.x), target(r.y), r.weights, r.keys))


def precise_summary(
    source: Source[FittedRows], shape: tuple[int, int], selection: LinearMap | None = None
) -> Summary:
    """With enough digits to solve for all the columns, or for the selected ones."""

    def summary(exact: bool) -> Summary:
        def step(rows: FittedRows) -> Summary:
            return summarize(rows.x, rows.y, rows.weights, exact=exact)

        whole = source.reduce(step, Summary.merge, "Summarising")
        return whole.mapped(selection) if selection else whole

    return with_enough_precision(summary, shape, needs_double_double)


def classical_inference(
    summary: Summary, names: Sequence[str], has_intercept: bool = True
) -> Inference:
    """Of the line that leaves redundant columns at 0."""
    solution = solve(summary, fit_intercept=has_intercept, shortest=False)
    return infer(summary, solution, names, fit_intercept=has_intercept)
