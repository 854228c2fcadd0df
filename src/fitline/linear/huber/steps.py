"""Minimises Huber's objective by damped Newton steps.

With many columns the curvature costs as much as many slopes. It is then worked out only when
progress slows, and in between is corrected from the last steps, as in L-BFGS.
"""

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fitline.arrays import Floats
from fitline.kernels.solvers.huber import solve_within
from fitline.linear.huber.loss import Local, Measure

_LEAST_DAMPING = 1e-8
_LEAST_SCALE = 1e-12  # Of the spread, like the next.
_CORNER, _STEPS_IN_A_CORNER = 1e-5, 50
"""With so small a σ the loss is all corners, and steps can stick in one."""


@dataclass(frozen=True)
class HuberProblem:
    measure: Measure
    alpha: float
    squares: Floats
    """The curvature's diagonal if every row counted in full."""
    spread: float
    """Of the target."""
    curvature_cost: float
    """In slopes; 0 to have it at every step, infinite to do without."""
    solve_in_full: Callable[[Floats], Floats] | None = None
    """Divides by the curvature that there would be if every row counted in full."""

    def at(self, point: Floats, damping: float) -> Local:
        local = self.measure(point, damping)
        if not self.alpha:
            return local
        pull = self.alpha * point[1:-1]
        local.slope[1:-1] += 2 * pull
        return Local(local.loss + float(pull @ point[1:-1]), local.slope, local.curvature)


class Reached(NamedTuple):
    point: Floats
    local: Local
    """At that point, or a negligible step before it."""
    steps: int
    converged: bool


def minimise(
    problem: HuberProblem, point: Floats, damping: float, tolerance: float, steps: int
) -> Reached:
    """The best point that so many steps can reach."""
    weight, least = problem.squares[-1], _LEAST_SCALE * problem.spread
    end = _descend(problem, point, damping, tolerance, steps, least)
    # Without the curvature at each step, progress can cease while σ is still wrong.
    is_sloping = abs(end.local.slope[-1]) > max(10 * tolerance, 1e-3) * weight
    if end.local.loss <= 1000 * least * weight:  # No loss is below 0.
        return end._replace(converged=True)
    if end.steps == steps or (end.converged and not (problem.curvature_cost and is_sloping)):
        return end
    point = np.append(np.zeros(len(point) - 1), problem.spread)
    again = _follow_scale(problem, point, tolerance, steps - end.steps)
    best = again if again.local.loss <= end.local.loss else end
    return best._replace(steps=end.steps + again.steps, converged=again.converged)


def _follow_scale(problem: HuberProblem, point: Floats, tolerance: float, steps: int) -> Reached:
    """The slow, sure way: σ falls tenfold only once the coefficients are the best for it."""
    taken, before = 0, None
    while True:
        end = _descend(problem, point, 0.1, max(tolerance, 1e-3), steps - taken, None)
        taken, scale = taken + end.steps, end.point[-1]
        if not end.converged or scale < 2000 * _LEAST_SCALE * problem.spread:
            return end._replace(steps=taken)
        if end.local.slope[-1] <= 0:  # The best σ is no smaller.
            end = _descend(problem, end.point, 0.1, tolerance, steps - taken, scale / 2)
            return end._replace(steps=taken + end.steps)
        # While the same rows are outliers, the best coefficients are linear in σ.
        point = end.point + (0 if before is None else (end.point - before) / 10)
        point[-1], before = scale / 10, end.point


def _descend(
    problem: HuberProblem, point: Floats, damping: float, tolerance: float, steps: int,
    least_scale: float | None,
) -> Reached:  # fmt: skip
    """Without a `least_scale`, σ stays as it is."""
    weight, is_free = problem.squares[-1], least_scale is not None
    point[-1] = max(point[-1], least_scale or 0)
    here, lower, share = problem.at(point, damping), None, 1.0
    recent: deque[tuple[Floats, Floats]] = deque(maxlen=10)
    setbacks, gain, cornered = 0, math.inf, 0
    for step in range(1, steps + 1):
        scale, gain_before = float(point[-1]), gain
        cornered += is_free and scale < _CORNER * problem.spread
        if cornered > _STEPS_IN_A_CORNER:
            return Reached(point, here, step, False)
        if setbacks >= problem.curvature_cost:
            lower, setbacks = _factor(here.curvature(damping), problem.alpha * scale), 0
            recent.clear()
        # An exact fit drives σ to 0. The coefficients must keep up, or they stick at a corner.
        fall = min(0.9 * scale * (share == 1), scale - (least_scale or scale))
        bounds, move = (-fall, 10 * scale * is_free), here.slope * (-scale / 2)
        move[-1] *= is_free
        if lower is None or recent:
            move = _corrected_move(problem, move, scale, lower, recent, bounds)
        else:
            solve_within(lower, move, *bounds)
        gain = -float(here.slope @ move)
        # Without the curvature, a nearly flat direction hides most of its gain.
        wanted = tolerance**2 * scale * (1 if lower is not None else 1e-3)
        if gain <= weight * (wanted + 1e-15 * problem.spread):
            if share == 1:
                return Reached(point + move, here, step, True)
            share = 1.0
            continue
        share = 1.0
        while True:
            there = problem.at(point + share * move, damping / 10)
            rise = float(there.slope @ move)
            # With a wild outlier the loss cannot show a small fall, but its slope can.
            if rise <= 0 or (there.loss < here.loss and rise < 0.9 * gain):
                break
            share *= min(max(gain / (gain + rise), 0.1), 0.6)
            if not share > 1e-12:
                return Reached(point, here, step, share > 0)
        point = point + share * move
        if problem.curvature_cost:
            setbacks += 1 + (share < 1) if gain > gain_before / 5 else 0
            turn = (there.slope - here.slope) * (math.sqrt(scale * point[-1]) / 2)
            turn[-1] *= is_free
            if turn @ move > 1e-10 * gain * scale:
                recent.append((share * move, turn))
        here = there
        damping = max(damping / 10, _LEAST_DAMPING) if share == 1 else min(damping / share, 1)
    return Reached(point, here, steps, False)


def _factor(curvature: Floats, ridge: float) -> Floats:
    diagonal = curvature.reshape(-1)[:: len(curvature) + 1]
    # A trace more on the diagonal makes redundant columns harmless, and does not move the minimum.
    diagonal += 1e-11 * diagonal + (diagonal == 0)
    if ridge:
        diagonal[1:-1] += ridge
    return np.asarray(np.linalg.cholesky(curvature))


def _corrected_move(
    problem: HuberProblem, move: Floats, scale: float, lower: Floats | None,
    recent: deque[tuple[Floats, Floats]], bounds: tuple[float, float],
) -> Floats:  # fmt: skip
    """The two-loop recursion of L-BFGS, around the last curvature or else a stand-in."""
    pull, amounts = move.copy(), []
    for step, turn in reversed(recent):
        amounts.append(step @ move / (step @ turn))
        move -= amounts[-1] * turn
    if lower is None:
        diagonal = problem.squares.copy()
        diagonal[1:-1] += problem.alpha * scale
        solved = problem.solve_in_full or (lambda slope: slope / diagonal)
        move = solved(move)
        if recent:
            step, turn = recent[-1]
            move *= (step @ turn) / (turn @ solved(turn))
    else:
        solve_within(lower, move, *((-math.inf, math.inf) if any(bounds) else bounds))
    for step, turn in recent:
        move += (amounts.pop() - turn @ move / (step @ turn)) * step
    allowed = min(max(move[-1], bounds[0]), bounds[1])
    if allowed:
        return move * float(allowed / move[-1])
    move[-1] = 0
    if move @ pull <= 0 and recent:
        recent.clear()
        return _corrected_move(problem, pull, scale, lower, recent, bounds)
    return move
