"""The target as the model may fit it: on its own scale, its root or its log, within its bounds."""

from dataclasses import dataclass

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.models.terms.formula import Response, Scale

_LEAST_RATIO = 1.3
"""Where the largest target is less than this many times the smallest, the scales hardly differ."""
_MASS, _FEWEST_AT_A_BOUND = 0.1, 15
"""The share and the number of rows that make the smallest or the largest target a bound."""


@dataclass(frozen=True)
class Target:
    response: Response
    mean: float
    spread: float
    bounds: tuple[float, float]
    """Where many rows lie at an end, as with no sales or a full mark. Otherwise infinite."""

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.bounds).any())

    def forward(self, y: Floats) -> Floats:
        """On its scale, and standardised."""
        return (self.response.forward(y) - self.mean) / self.spread

    def is_settled(self, y: Floats, residuals: Floats) -> Bools:
        """The rows at a bound whose fit is past it. Held at the bound, it has no error there."""
        return (y <= self.bounds[0]) & (residuals > 0) | (y >= self.bounds[1]) & (residuals < 0)


def possible_targets(y: Floats, lowest: float, highest: float) -> tuple[Target, ...]:
    """From a sample, and the range of all rows. The first is the one to start from: the root, if
    that is possible, as it lies between the others."""
    scales: list[Scale] = ["own"]
    bounds = [-np.inf, np.inf]
    if ((y > lowest) & (y < highest)).any():  # With two values, no row could say how far past.
        if lowest >= 0 and highest > _LEAST_RATIO * lowest:
            scales = ["sqrt", "own", "log"] if lowest > 0 else ["sqrt", "own"]
        for side, end in enumerate((lowest, highest)):
            if np.count_nonzero(y == end) >= max(_MASS * len(y), _FEWEST_AT_A_BOUND):
                bounds[side] = end
    responses = [Response.of(scale, np.array([lowest, highest])) for scale in scales]
    return tuple(
        Target(
            r, float(r.forward(y).mean()), float(r.forward(y).std()) or 1.0, (bounds[0], bounds[1])
        )
        for r in responses
    )
