"""A generalised linear model of arrays: the solver that suits their shape, and a quick start."""

import numpy as np

from fitline.budgets.memory import GLM_BATCH_VALUES
from fitline.budgets.solvers import GLM_ITERATES_FROM_COLUMNS
from fitline.errors import FitlineError
from fitline.execution.source import Source
from fitline.execution.threads import even_slices, serial_blas
from fitline.linear.categories.matrix import CodedMatrix
from fitline.linear.fits import LinearFit
from fitline.linear.glm.fit import Glm, GlmFit
from fitline.linear.glm.reweighting import Observations, TargetTotals
from fitline.linear.glm.scoring import scored
from fitline.linear.glm.steps import FromCodedSummary, FromRows
from fitline.linear.summary.columns import is_sparse
from fitline.linear.summary.moments import is_wide

_ROUGH = 1e-2  # A sample's own error is larger.
_MOST_ROUGH_STEPS = 25  # Twice what steep effects take.


def sample_size(columns: int) -> int:
    """Enough rows for a start from which two of Newton's steps usually give five digits."""
    return max(10_000, 1500 * columns)


def fit_arrays(
    glm: Glm, rows: Observations, totals: TargetTotals, start: LinearFit | None = None
) -> GlmFit:
    """The rows are read in place."""
    count, columns = rows.x.shape
    if sparse := is_sparse(rows.x):
        rows = rows._replace(x=rows.x.tocsr().astype(np.float64, copy=False))
    if is_wide(count, columns) or (sparse and columns >= GLM_ITERATES_FROM_COLUMNS):
        # Iterations stop on the average row's error, and a rare level's is many times that.
        tolerance = max(min(glm.tolerance, glm.wanted) * 1e-3, 1e-13)
        solver = FromRows(float(glm.ridge), glm.fit_intercept, tolerance)
        return glm.fit(Source([rows]), totals, start or columns, solver)
    with serial_blas():  # Its idle threads spin, and would hold up the batches.
        source = in_batches(rows)
        if start is None and count > 4 * (size := sample_size(columns)):
            sample = rows.take(np.sort(np.random.default_rng(0).integers(count, size=size)))
            start = rough_start(glm, sample, totals)
            if start and glm.family.is_convex and not glm.family.is_linear:
                fit = scored(glm, source, totals, sample, start)
                if fit.converged:
                    return fit
                start = fit.line
        return glm.fit(source, totals, start or columns)


def in_batches(rows: Observations) -> Source[Observations]:
    """Views that are small enough to stay in the cache while a step reads them several times."""
    count, columns = rows.x.shape
    values = getattr(rows.x, "size", count * columns) + 8 * count
    runs = even_slices(count, 1 + values // max(GLM_BATCH_VALUES, 50 * columns**2))
    return Source([rows] if len(runs) == 1 else [rows.take(run) for run in runs])


def rough_start(glm: Glm, sample: Observations, totals: TargetTotals) -> LinearFit | None:
    """The fit to a sample of the rows, unless that has none."""
    source = in_batches(sample)
    try:
        own = glm.totals(source)
        ridge = glm.ridge * own.weight / totals.weight
        rough = Glm(glm.family, ridge, glm.fit_intercept, _ROUGH, _MOST_ROUGH_STEPS)
        solver = FromCodedSummary(np.asarray(ridge)) if isinstance(sample.x, CodedMatrix) else None
        fit = rough.fit(source, own, sample.x.shape[1], solver)
    except FitlineError:
        return None
    return fit.line if fit.converged else None
