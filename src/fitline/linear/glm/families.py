"""The families of generalised linear models: each one's link, variance and deviance.

A family's loss is half its deviance, less a term in `y` alone. `eta` is the linear predictor.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats


class Derivatives(NamedTuple):
    """For each row of weight 1: its loss, and how that changes with `eta`."""

    loss: Floats
    score: Floats
    """Minus the slope."""
    information: Floats
    """The curvature that is expected at this mean (Fisher's)."""
    curvature: Floats
    """The curvature at this `y`. It is `information` itself if the link is canonical."""


class Family(ABC):
    is_convex = True
    """Whether the loss is convex in `eta`, so that Newton's steps can be trusted."""
    is_canonical = True
    """Whether the curvature of the loss is the same whatever `y` is."""
    is_linear = False
    """Whether the link is the identity, which leaves `eta` in the target's units."""
    highest = math.inf
    """The largest target allowed."""
    ratio_name = "Ratio"

    @property
    @abstractmethod
    def support(self) -> str:
        """The targets allowed, to follow "must be"."""

    @abstractmethod
    def allows(self, smallest: float, largest: float) -> bool: ...

    @abstractmethod
    def link(self, mean: float) -> float: ...

    @abstractmethod
    def mean(self, eta: Floats) -> Floats: ...

    @abstractmethod
    def derivatives(self, y: Floats, eta: Floats) -> Derivatives: ...

    @abstractmethod
    def saturated_loss(self, y: Floats) -> Floats:
        """The loss of a mean that equals `y`."""

    @abstractmethod
    def saturated_log_likelihood(self, y: Floats, weights: Floats | None) -> Floats:
        """Of that mean, for each unit of weight. NaN if it depends on an unknown dispersion."""

    def null_sums(self, y: Floats, offset: Floats | None) -> tuple[Floats, Floats | None]:
        """The weighted sum of the first over that of the second is the best mean at offset 0."""
        return y, None

    def deviances(self, y: Floats, eta: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            return np.maximum(2 * (self.derivatives(y, eta).loss - self.saturated_loss(y)), 0)


@dataclass(frozen=True)
class Tweedie(Family):
    """The variance is `mean ** power`: 0 is normal, 1 Poisson, 2 gamma and 3 inverse Gaussian.

    Between 1 and 2 it is a Poisson number of gamma amounts, and so may be exactly 0.
    """

    power: float
    is_linear: bool = False

    @property
    def is_convex(self) -> bool:  # type: ignore[override]
        return self.power == 0 if self.is_linear else 1 <= self.power <= 2

    @property
    def is_canonical(self) -> bool:  # type: ignore[override]
        return self.power == (0 if self.is_linear else 1)

    @property
    def support(self) -> str:
        return "any number" if self.power <= 0 else "0 or more" if self.power < 2 else "above 0"

    def allows(self, smallest: float, largest: float) -> bool:
        return self.power <= 0 or smallest > 0 or (smallest == 0 and self.power < 2)

    def link(self, mean: float) -> float:
        return mean if self.is_linear else math.log(mean) if mean > 0 else -math.inf

    def mean(self, eta: Floats) -> Floats:
        return eta if self.is_linear else np.exp(eta)

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        if not self.is_linear:
            return self._in_logs(y, eta)
        if self.power == 0:
            ones = np.ones(len(y))
            return Derivatives((y - eta) ** 2 / 2, y - eta, ones, ones)
        loss, score, information, curvature = self._in_logs(y, np.log(eta))
        return Derivatives(loss, score / eta, information / eta**2, (curvature + score) / eta**2)

    def _in_logs(self, y: Floats, eta: Floats) -> Derivatives:
        """The loss is `μ^(2−p) / (2−p) − y μ^(1−p) / (1−p)`, with `log μ` for a power of 0."""
        p = self.power
        if p == 1:
            mean = np.exp(eta)
            return Derivatives(mean - y * eta, y - mean, mean, mean)
        observed = np.exp((1 - p) * eta)
        if p == 2:
            observed *= y
            return Derivatives(eta + observed, observed - 1, np.ones(len(y)), observed)
        expected = 1 / observed if p == 1.5 else np.exp((2 - p) * eta)
        observed *= y
        score = observed - expected
        loss = expected * (1 / (2 - p)) + observed * (1 / (p - 1))
        return Derivatives(loss, score, expected, expected + (p - 1) * score)

    def saturated_loss(self, y: Floats) -> Floats:
        if self.power == 0:
            return np.zeros(len(y)) if self.is_linear else -(y**2) / 2
        loss = self._in_logs(y, np.log(np.where(y > 0, y, 1))).loss
        return np.where(y > 0, loss, 0)

    def saturated_log_likelihood(self, y: Floats, weights: Floats | None) -> Floats:
        from scipy.special import gammaln

        if self.power != 1:
            return np.full(len(y), np.nan)
        return np.asarray(-self.saturated_loss(y) - gammaln(y + 1))

    def null_sums(self, y: Floats, offset: Floats | None) -> tuple[Floats, Floats | None]:
        if offset is None:
            return y, None
        return y * np.exp((1 - self.power) * offset), np.exp((2 - self.power) * offset)


@dataclass(frozen=True)
class Binomial(Family):
    """Shares and 0/1 outcomes, with the logit link. A share's weight is its number of trials."""

    highest = 1.0
    ratio_name = "Odds ratio"

    @property
    def support(self) -> str:
        return "from 0 to 1"

    def allows(self, smallest: float, largest: float) -> bool:
        return smallest >= 0 and largest <= 1

    def link(self, mean: float) -> float:
        return math.log(mean / (1 - mean)) if 0 < mean < 1 else math.copysign(math.inf, mean - 0.5)

    def mean(self, eta: Floats) -> Floats:
        with np.errstate(over="ignore"):
            return np.asarray(1 / (1 + np.exp(-eta)))

    def derivatives(self, y: Floats, eta: Floats) -> Derivatives:
        # In terms of the less likely outcome, whose probability keeps its digits near 0.
        size, odds = abs(eta), np.exp(-abs(eta))
        chance, share = odds / (1 + odds), np.where(eta > 0, 1 - y, y)
        information = chance * (1 - chance)
        score = (share - chance) * np.where(eta > 0, -1.0, 1.0)
        return Derivatives(np.log1p(odds) + share * size, score, information, information)

    def saturated_loss(self, y: Floats) -> Floats:
        inner = np.where((y > 0) & (y < 1), y, np.nan)
        return np.asarray(np.nan_to_num(-inner * np.log(inner) - (1 - inner) * np.log1p(-inner)))

    def saturated_log_likelihood(self, y: Floats, weights: Floats | None) -> Floats:
        from scipy.special import gammaln

        trials = 1.0 if weights is None else np.where(weights > 0, weights, 1)
        ways = gammaln(trials + 1) - gammaln(trials * y + 1) - gammaln(trials * (1 - y) + 1)
        return np.asarray(ways / trials - self.saturated_loss(y))


POISSON, GAMMA, BINOMIAL = Tweedie(1.0), Tweedie(2.0), Binomial()
