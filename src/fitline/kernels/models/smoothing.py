"""Exponential smoothing of many series. Each is a run of entries, from one of `starts` to the next.

`steps` is each entry's place in time, which rises within a series and may skip.
"""

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.kernels.llvm.compiler import kernel


@kernel
def earlier_levels(values: Floats, starts: Ints, gain: float, levels: Floats) -> None:
    """Each column's level before each entry. It is the running mean until that moves slower."""
    for series in range(len(starts) - 1):
        first = starts[series]
        for column in range(values.shape[1]):
            levels[first, column] = values[first, column]
        for entry in range(first + 1, starts[series + 1]):
            share = max(gain, 1 / (entry - first))
            for column in range(values.shape[1]):
                level = levels[entry - 1, column]
                levels[entry, column] = level + share * (values[entry - 1, column] - level)


@kernel
def follow_season(
    values: Floats,
    phases: Ints,
    starts: Ints,
    gains: Floats,
    profiles: Floats,
    adjusted: Floats,
) -> float:
    """Holt and Winters' seasonal states, from zero. Returns the squared one-step errors.

    `gains` are the level's, the season's, and the weight of the season's running mean.
    `adjusted` gets each value less the season that was expected of it.
    """
    squares, period = 0.0, profiles.shape[1]
    for series in range(len(starts) - 1):
        first, level = starts[series], values[starts[series]]
        for entry in range(first, starts[series + 1]):
            adjusted[entry] = values[entry] - profiles[series, phases[entry]]
            error, share = adjusted[entry] - level, max(gains[0], 1 / (entry - first + 1))
            squares += error * error
            level += share * error
            gain = max(gains[1], gains[2] / ((entry - first) // period + 1))
            profiles[series, phases[entry]] += gain * (1 - share) * error
    return squares


@kernel
def follow_trends(
    values: Floats,
    steps: Ints,
    starts: Ints,
    rules: Floats,
    leads: Ints,
    stride: int,
    errors: Floats,
    states: Floats,
) -> None:
    """Run each rule along each series, and forecast from every `stride`-th entry.

    A rule is (α, β, φ, ρ, share). Its forecast h steps ahead is

        level + drift h + bend (1 − φʰ) + pull (1 − ρʰ)

    `drift` is `share` of the slope of the line through the entries so far, and `pull` is the way
    back to that line. `bend` is what a local slope adds up to as φ damps it. α and β are the gains
    of the level and of the local slope. `errors` (series, rules, leads) sums squared errors;
    `states` (series, rules, 4) gets the last level, drift, bend and pull.
    """
    for series in range(len(starts) - 1):
        first, end = starts[series], starts[series + 1]
        for rule in range(len(rules)):
            alpha, beta, phi, rho = rules[rule, 0], rules[rule, 1], rules[rule, 2], rules[rule, 3]
            level = mean = values[first]
            drift = bend = pull = middle = spread = product = 0.0
            for entry in range(first + 1, end):
                gap, count = steps[entry] - steps[entry - 1], entry - first + 1
                damped = phi if gap == 1 else phi**gap
                level += (
                    drift * gap + bend * (1 - damped) + pull * (1 - (rho if gap == 1 else rho**gap))
                )
                error = values[entry] - level
                level += max(alpha, 1 / count) * error
                bend = bend * damped + alpha * beta * error * phi / (1 - phi)
                time = steps[entry] - steps[first] - middle
                middle += time / count
                mean += (values[entry] - mean) / count
                spread += time * time * (1 - 1 / count)
                product += time * (values[entry] - mean)
                drift = rules[rule, 4] * product / spread * min(1.0, (count - 1) / 4)
                pull = mean + drift * time * (1 - 1 / count) - level
                if 4 * count >= end - first and (end - 2 - entry) % stride == 0:
                    for lead in range(len(leads)):
                        later = min(entry + leads[lead], end - 1)
                        ahead = float(steps[later] - steps[entry])
                        change = drift * ahead + bend * (1 - np.power(phi, ahead))
                        miss = values[later] - level - change - pull * (1 - np.power(rho, ahead))
                        errors[series, rule, lead] += miss * miss * (later > entry)
            states[series, rule, 0], states[series, rule, 1] = level, drift
            states[series, rule, 2], states[series, rule, 3] = bend, pull
