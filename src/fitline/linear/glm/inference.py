"""Standard errors and tests for a generalised linear model, which are those of its last step."""

import math
from dataclasses import dataclass
from typing import Any

from fitline.arrays import Floats
from fitline.linear.glm.families import Family
from fitline.linear.glm.reweighting import Deviances
from fitline.linear.ols.inference import Inference
from fitline.linear.ols.records import ModelStatistics


@dataclass(frozen=True)
class GlmStatistics(ModelStatistics):
    """Those of least squares that have no counterpart, such as R², are NaN."""

    deviance: float
    null_deviance: float
    deviance_explained: float
    dispersion: float
    """Pearson's χ² for each residual degree of freedom, even where the family takes it to be 1."""


@dataclass(frozen=True, kw_only=True)
class GlmInference(Inference):
    """That of weighted least squares on the working response, with Fisher's weights."""

    deviances: Deviances
    log_likelihood: float | None
    """Only a family whose dispersion is 1 has one that needs no further estimate."""
    ratio_name: str
    """What the exponential of a coefficient is called."""
    weighted: bool

    @classmethod
    def of(
        cls, step: Inference, family: Family, deviances: Deviances, saturated: float,
        spreads: Floats, *, weighted: bool,
    ) -> "GlmInference":  # fmt: skip
        """`saturated` is the log-likelihood of a perfect fit, and `spreads` are the columns'."""
        own: dict[str, Any] = {name: getattr(step, name) for name in Inference.__dataclass_fields__}
        own["spread_ratios"] = spreads
        likelihood = saturated - deviances.deviance / 2
        return cls(
            **own,
            deviances=deviances,
            log_likelihood=likelihood if math.isfinite(likelihood) else None,
            ratio_name=family.ratio_name,
            weighted=weighted,
        )

    @property
    def has_unit_dispersion(self) -> bool:
        return self.log_likelihood is not None

    @property
    def dispersion(self) -> float:
        return self.deviances.pearson / self.df_residual if self.df_residual > 0 else math.nan

    @property
    def variance(self) -> float:
        return 1.0 if self.has_unit_dispersion else self.dispersion

    def _df_of_tests(self, *, robust: bool) -> float:
        """With no dispersion to estimate, tests are by the normal distribution."""
        return math.inf if self.has_unit_dispersion else super()._df_of_tests(robust=robust)

    def _log_likelihood(self) -> float:
        return math.nan if self.log_likelihood is None else self.log_likelihood

    def model(self) -> GlmStatistics:
        own = super().model().to_dict()
        own |= dict.fromkeys(["residual_std_error", "r2", "adjusted_r2", "f", "f_p"], math.nan)
        own["weighted"] = self.weighted
        return GlmStatistics(
            **own,
            deviance=self.deviances.deviance,
            null_deviance=self.deviances.null_deviance,
            deviance_explained=self.deviances.explained,
            dispersion=self.dispersion,
        )
