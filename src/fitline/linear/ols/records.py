"""The results of inference: tables per term, per model and per row. NaN means undefined."""

from dataclasses import dataclass, field, fields
from typing import Any

from fitline.arrays import Floats


@dataclass(frozen=True)
class _ColumnTable:
    def to_dict(self) -> dict[str, Any]:
        """The columns by name, as `pandas.DataFrame` and `polars.DataFrame` take them."""
        return {column.name: getattr(self, column.name) for column in fields(self)}


@dataclass(frozen=True)
class TermTable(_ColumnTable):
    """The intercept, if any, then each column. Tests and intervals use Student's t."""

    term: tuple[str, ...]
    estimate: Floats
    std_error: Floats
    t: Floats
    p: Floats
    lower: Floats
    upper: Floats
    hc3_std_error: Floats
    """Valid when the spread of the errors varies. NaN if the rows were not seen again."""
    hc3_t: Floats
    hc3_p: Floats
    hc3_lower: Floats
    hc3_upper: Floats
    vif: Floats
    standardized: Floats
    """The change in the target, in standard deviations, for one of the column."""
    robust_std_error: Floats
    """By the chosen errors, which are HC3 unless the rows come in clusters or in time order."""
    robust_t: Floats
    robust_p: Floats
    robust_lower: Floats
    robust_upper: Floats


@dataclass(frozen=True)
class TermLayout:
    """How a model's named columns came about, which decides how they are tested and read."""

    groups: dict[str, tuple[int, ...]] = field(default_factory=dict)
    """The columns of each category, or other term with several. They are also tested together."""
    steps: tuple[float, ...] = ()
    """For each column the rise that its effect is quoted for: 1, that of 1% for a logarithm, or 0
    if it has no unit."""
    log_base: float = 0.0
    """If the target is fitted as a logarithm, the natural logarithm of its base."""
    absorbed: dict[str, int] = field(default_factory=dict)
    """The levels of each category that has no columns, since it was absorbed."""
    is_written: bool = False
    """The user wrote the terms. As in R, all are then shown, a redundant one has no estimate, and
    the others are tested without it."""


@dataclass(frozen=True)
class JointTest(_ColumnTable):
    """Wald's test that several terms are all 0."""

    f: float
    df: int
    df_residual: float
    """Infinite where single terms are tested by z. The test is then of `f × df` by chi-squared."""
    p: float


@dataclass(frozen=True)
class ModelStatistics(_ColumnTable):
    """Without an intercept, R² and F compare the model with 0 and not with the mean."""

    rows: int
    df_model: int
    df_residual: int
    residual_std_error: float
    r2: float
    adjusted_r2: float
    f: float
    f_p: float
    log_likelihood: float
    aic: float
    bic: float
    weighted: bool


@dataclass(frozen=True)
class RowTable(_ColumnTable):
    """One entry for each training row."""

    fitted: Floats
    residual: Floats
    leverage: Floats
    standardized_residual: Floats
    studentized_residual: Floats
    """Scaled by the residual standard error of the fit without this row."""
    cooks_distance: Floats


@dataclass(frozen=True)
class IntervalTable(_ColumnTable):
    """For new rows. The confidence interval is for their mean, the other for one observation."""

    prediction: Floats
    std_error: Floats
    confidence_lower: Floats
    confidence_upper: Floats
    prediction_lower: Floats
    prediction_upper: Floats


@dataclass(frozen=True)
class Contrast(_ColumnTable):
    """A weighted sum of the terms, and its test against 0."""

    estimate: float
    std_error: float
    t: float
    p: float
    lower: float
    upper: float
