"""The shape of an effect, as far as a sentence can tell it."""

from dataclasses import dataclass

import numpy as np

from fitline.diagnostics.effects import Effect

_TURN = 0.25
"""A curve that goes back by this share of its height has a peak or a trough worth naming."""
_STRAIGHT = 0.03
_JUMP, _JUMP_WIDTH, _MOSTLY = 0.08, 0.015, 0.7
"""A jump is this share of the height within that of the width. Jumps may make up most of it."""
_STEEPER = 4.0


@dataclass(frozen=True)
class EffectShape:
    effect: Effect
    highest: int
    lowest: int
    """These are places in the effect's values, as are `turns` and `jumps`."""
    turns: tuple[int, ...]
    """Of the highest and the lowest, those that stand clear of both ends."""
    jumps: tuple[int, ...]
    """The last place before each, if the curve moves mostly by jumps."""
    is_straight: bool


def shape_of(effect: Effect) -> EffectShape:
    mean, values = effect.mean, effect.values
    top, bottom, height = int(mean.argmax()), int(mean.argmin()), np.ptp(mean)
    ends = mean[[0, -1]]
    clearances = {top: mean[top] - ends.max(), bottom: ends.min() - mean[bottom]}
    rises, runs = np.abs(np.diff(mean)), np.diff(values)
    # A jump is far steeper than the curve on either side, which the start of a log is not.
    slopes = np.pad(rises / np.maximum(runs, np.finfo(float).eps * np.ptp(values)), 1, "edge")
    is_jump = (rises > _JUMP * height) & (runs < _JUMP_WIDTH * np.ptp(values))
    is_jump &= slopes[1:-1] > _STEEPER * np.maximum(slopes[:-2], slopes[2:])
    is_stepped = rises[is_jump].sum() > _MOSTLY * rises.sum()
    line = np.interp(values, values[[0, -1]], ends)
    return EffectShape(
        effect,
        top,
        bottom,
        tuple(sorted(place for place, size in clearances.items() if size > _TURN * height)),
        tuple(np.flatnonzero(is_jump & is_stepped).tolist()),
        is_straight=bool(np.abs(mean - line).max() <= _STRAIGHT * height),
    )
