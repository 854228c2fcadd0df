"""The base of the classes that learn from a summary: `fit`, an exact `partial_fit`, and Dask."""

from copy import deepcopy
from typing import Any, Self

from fitline.api.estimators.shared.base import STOPPED_SHORT, LinearRegressor, warn_unless
from fitline.api.estimators.shared.dask_input import RowsOrSource
from fitline.api.estimators.shared.docstrings import documented
from fitline.errors import FitlineError
from fitline.linear.fits import TargetFits
from fitline.linear.summary.moments import (
    Summary,
    WeightedRows,
    extended,
    is_wide,
    summarize,
    with_enough_precision,
)


class SummaryRegressor(LinearRegressor):
    """Subclasses provide the solvers. A fitted model keeps its summary, not the user's arrays."""

    _summary: Summary | None
    """`None` after a `fit` that worked on the rows themselves."""
    _unconverged = STOPPED_SHORT

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds no more than `partial_fit` needs: one triangle of the products."""
        state = dict(super().__getstate__())
        if summary := state.get("_summary"):
            state["_summary"] = summary.packed()
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if summary := state.get("_summary"):
            self._summary = summary.unpacked()

    def _solve(self, summary: Summary, rows: WeightedRows | None) -> bool:
        """Set the fitted attributes. Return False to be called again with an exact summary.

        If the `rows` are at hand, they may make up for what a float64 summary lacks.
        """
        raise NotImplementedError

    def _solve_rows(self, rows: WeightedRows) -> bool:
        """Set the fitted attributes without a summary if that is better, and say whether it was."""
        raise NotImplementedError

    def _keep(self, fits: TargetFits) -> bool:
        warn_unless(fits.converged, self._unconverged)
        self._set_coefficients(fits.coefficients, fits.intercepts, flat=self._flat)
        return fits.trusted

    @documented
    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to these rows alone, which may also be a Dask array or frame.

        Returns
        -------
        self
            The fitted estimator.
        """
        self.__dict__.pop("_summary", None)
        data = self._rows_or_source(X, y, sample_weight)
        rows = data if isinstance(data, WeightedRows) else None
        if rows and self._solve_rows(rows):
            self._summary = None
            return self
        wide = bool(rows and is_wide(*rows.x.shape))

        def attempt(exact: bool) -> tuple[Summary, bool]:
            summary = self._summarize(data, exact=exact, wide=wide)
            return summary, self._solve(summary, rows)

        summary, _ = with_enough_precision(attempt, rows and rows.x.shape, lambda done: not done[1])
        self._summary = None if wide else summary
        return self

    @documented
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. The result is the fit to all rows so far, however they were split.

        It also goes on from `fit`, unless that was on wide or large sparse data.

        Returns
        -------
        self
            The fitted estimator.

        Examples
        --------
        >>> import fitline
        >>> model = fitline.LinearRegression().partial_fit([[0], [1]], [1, 3])
        >>> model.partial_fit([[2], [3]], [5, 8]).coef_
        array([2.3])
        """
        first = "_summary" not in self.__dict__
        if not first and self._summary is None:
            raise FitlineError(
                "This model was fitted on wide or large sparse data and kept no summary of it. "
                "Give the first batch to partial_fit too."
            )
        data = self._rows_or_source(X, y, sample_weight, reset=first)
        earlier = None if first else self._summary
        # A batch cannot be read again, so it is always summed with care.
        count = earlier.count if earlier else 0
        wide = isinstance(data, WeightedRows) and is_wide(count + len(data.y), data.x.shape[1])
        if wide and not (earlier and earlier.rows):  # The caller may reuse its arrays.
            data = deepcopy(data)
        summary = self._summarize(data, exact=True, wide=wide)
        if earlier and len(summary.y_mean) != len(earlier.y_mean):
            raise FitlineError(
                f"y has {len(summary.y_mean)} targets, but had {len(earlier.y_mean)} before."
            )
        summary = extended(earlier, summary) if earlier else summary
        self._solve(summary, None)
        self._summary = summary
        return self

    def _summarize(self, data: RowsOrSource, *, exact: bool, wide: bool) -> Summary:
        if isinstance(data, WeightedRows):
            return summarize(*data, exact=exact, wide=wide, n_jobs=getattr(self, "n_jobs", None))
        summary = data.reduce(lambda rows: summarize(*rows, exact=exact), Summary.merge)
        if not summary.count:
            raise FitlineError("There are no rows of positive weight to fit.")
        return summary
