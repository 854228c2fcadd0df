"""The clusters and times that `summary` is given, as keys for its standard errors."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from typing import Any

import numpy as np

from fitline.api.estimators.shared.dask_input import RowsOrSource, block_rows
from fitline.api.estimators.shared.input_checks import in_fitted_order
from fitline.arrays import Ints
from fitline.errors import FitlineError
from fitline.execution.cluster import dask_source, is_dask
from fitline.execution.source import Source
from fitline.linear.covariance.choice import ErrorChoice
from fitline.linear.covariance.totals import number_keys, order_keys
from fitline.linear.ols.sandwich import FittedRows
from fitline.linear.summary.moments import WeightedRows


@dataclass(frozen=True)
class RelatedRows:
    x: Any
    """Without the columns that only name clusters."""
    choice: ErrorChoice
    groups: list[Any]
    time: Any

    @classmethod
    def of(
        cls, estimator: Any, x: Any, choice: ErrorChoice, groups: Any, time: Any
    ) -> "RelatedRows":
        if groups is None and time is None and not choice.is_dependent:
            return cls(in_fitted_order(estimator, x), choice, [], None)
        ways = _ways(groups)
        if choice.clusters and groups is None:
            if absent := [n for n in choice.clusters if n not in getattr(x, "columns", ())]:
                raise FitlineError(f"X has no column {absent[0]!r}. Add it, or pass it as groups.")
            ways = {name: x[name] for name in choice.clusters}
            fitted = getattr(estimator, "feature_names_in_", ())
            x = x[[name for name in x.columns if name in fitted or name not in ways]]
        if choice.kind == "cluster" and not 1 <= len(ways) <= 2:
            raise FitlineError(
                'Clustered errors need one or two columns, as groups or as errors="cluster:firm".'
            )
        if len(ways) > {"cluster": 2, "hac": 1}.get(choice.kind, 0):
            raise FitlineError(f"{choice.name} errors cannot use these groups. Leave them out.")
        if time is not None and choice.kind != "hac":
            raise FitlineError('Only errors="hac" uses time. Leave it out.')
        named = replace(choice, clusters=tuple(ways), time=None if time is None else "time")
        return cls(in_fitted_order(estimator, x), named, list(ways.values()), time)

    def keyed(self, data: RowsOrSource, y: Any, weights: Any, target: int) -> Source[FittedRows]:
        """`data` is the checked form of `x`, `y` and `weights`."""
        kind = self.choice.kind

        def with_keys(index: int, rows: WeightedRows, time: Any, *groups: Any) -> FittedRows:
            count, keys = len(rows.y), list(map(_group_keys, groups))
            if kind == "hac":
                order = (index << 40) + np.arange(count) if time is None else _time_keys(time)
                keys = [*(keys or [np.zeros(count, np.int64)]), order]
            if any(key.shape != (count,) for key in keys):
                raise FitlineError(f"groups and time need one value for each of the {count} rows.")
            found = np.array(keys).T if keys else None
            return FittedRows(rows.x, rows.y[:, target], rows.weights, found)

        if isinstance(data, WeightedRows):
            return Source([with_keys(0, data, self.time, *self.groups)])
        blocks = dask_source(self.x, y, weights, self.time, *self.groups)
        return blocks.map(lambda i, block: with_keys(i, block_rows(i, block), *block[3:]))


def _ways(groups: Any) -> dict[str, Any]:
    if groups is None:
        return {}
    if hasattr(groups, "columns"):
        return {str(name): groups[name] for name in groups.columns}
    name = getattr(groups, "name", None) if hasattr(groups, "unique") else None
    values = groups if is_dask(groups) else np.asarray(groups)
    if values.ndim == 2:
        return {f"group {way + 1}": values[:, way] for way in range(values.shape[1])}
    return {str(name or "group"): values}


def _group_keys(groups: Any) -> Ints:
    values = np.asarray(groups)
    if values.dtype.kind not in "fiubMm":
        labels, codes = np.unique(values.astype(str), return_inverse=True)
        # Python's own hash would differ between the workers of a cluster.
        digests = b"".join(blake2b(label.encode(), digest_size=8).digest() for label in labels)
        gaps = values.dtype == object and np.isin(labels, ["None", "nan", "<NA>"]).any()
        keys = np.frombuffer(digests, np.int64)[codes]
    else:
        gaps, keys = np.isnan(values).any(), number_keys(values)
    if gaps:
        raise FitlineError("Some rows have no group. Leave them out of the fit, or give them one.")
    return keys


def _time_keys(time: Any) -> Ints:
    values = np.asarray(time)
    if values.dtype == object:  # Dates of Python, and those of pandas that have a zone.
        try:
            values = np.array(
                [v.timestamp() if hasattr(v, "hour") else v.toordinal() for v in values]
            )
        except (AttributeError, ValueError):
            values = np.array([np.nan])
    if values.dtype.kind not in "fiuMm" or np.isnan(values).any():
        raise FitlineError("time must hold a number or a date for every row.")
    return order_keys(values)
