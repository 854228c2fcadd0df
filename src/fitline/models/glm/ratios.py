"""What is said of a fit: its largest effects as ratios of means or of odds, and its deviance."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fitline.arrays import Bools, Floats
from fitline.linear.glm.reweighting import Deviances
from fitline.linear.summary.moments import Summary
from fitline.tables.design.design import Block, Design
from fitline.wording import number

_MOST_RATIOS = 4
_RARE = 0.25  # Of an even share of the rows. A rarer level's extreme effect is mostly chance.


@dataclass(frozen=True)
class Ratio:
    change: str
    """Such as "10 more in age", or "region=north, against region=south,"."""
    log_ratio: float

    def sentence(self, what: str) -> str:
        # A ratio near 1 needs more digits to show how far from 1 it is.
        digits = min(max(3, 2 - math.floor(math.log10(abs(self.log_ratio)))), 8)
        factor = number(math.exp(min(self.log_ratio, 700)), digits)
        return f"Other things equal, {self.change} multiplies {what} by {factor}."


def deviance_sentences(sums: Deviances | None) -> tuple[str, ...]:
    if not (sums and sums.null_deviance):
        return ()
    return (
        f"The deviance of the training rows is {number(sums.deviance, 5)}, against "
        f"{number(sums.null_deviance, 5)} with only an intercept (D² {sums.explained:.3f}).",
    )


def largest_ratios(
    design: Design, summary: Summary, coefficients: Floats, identified: Bools
) -> tuple[Ratio, ...]:
    """Of the blocks that move the linear predictor most. A curve has no one ratio."""
    found = [
        sized
        for block in design.blocks
        if identified[block.span].all()
        for sized in _ratio(block, summary, coefficients[block.span])
        if abs(sized[1].log_ratio) > 1e-8
    ]
    return tuple(ratio for _, ratio in sorted(found, key=lambda pair: -pair[0])[:_MOST_RATIOS])


def _ratio(block: Block, summary: Summary, effects: Floats) -> Iterator[tuple[float, Ratio]]:
    """With the standard deviation of the block's part of the linear predictor."""
    if block.kind == "levels":
        shares = summary.x_mean[block.span]
        common = np.flatnonzero(shares * len(shares) >= _RARE)
        high, low = common[effects[common].argmax()], common[effects[common].argmin()]
        change = f"{block.names[high]}, against {block.names[low]},"
        spread = math.sqrt(shares @ (effects - shares @ effects) ** 2)
        yield spread, Ratio(change, float(effects[high] - effects[low]))
    elif len(effects) == 1 and (spread := float(summary.x_sd[block.start])):
        step = 10.0 ** math.floor(math.log10(2 * spread))
        if block.low % 1 == block.high % 1 == 0:
            step = max(step, 1)
        change = f"each {step:,.12g} more in {block.label}"
        if block.kind == "boolean":
            step, change = 1, f"yes in {block.label}, against no,"
        yield abs(effects[0]) * spread, Ratio(change, float(effects[0] * step))
