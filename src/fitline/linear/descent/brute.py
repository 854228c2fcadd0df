"""Brute force: the loss of a line with one predictor, at every point of a grid."""

import math

import numpy as np

from fitline.arrays import Floats
from fitline.linear.fits import LinearFit
from fitline.linear.summary.moments import Summary

_POINTS = np.arange(-50, 51) / 50
_ZOOMS, _ZOOM = 6, 25


def loss_surface(
    summary: Summary, intercepts: Floats, slopes: Floats, l1: float = 0.0, l2: float = 0.0
) -> Floats:
    """`J + l1 |w| + l2 w² / 2`, with a row for each intercept and a column for each slope."""
    biases = intercepts[:, None] + slopes * summary.x_mean[0] - summary.y_mean[0]
    flat = float(summary.yy[0]) / summary.weight / 2
    return np.maximum(flat + _change(summary, biases, 0.0, slopes, l1, l2), 0)


def search_grid(summary: Summary, l1: float = 0.0, l2: float = 0.0) -> LinearFit:
    """The best point of a grid that covers every possible line, then of finer ones around it.

    The grid's axes are the slope and the height at the mean of x. With the intercept as an axis,
    the valley would run between the points whenever x is far from zero.
    """
    y_sd, x_sd = (math.sqrt(s[0] / summary.weight) for s in (summary.yy, summary.x_squares))
    slope = bias = 0.0
    for zoom in range(_ZOOMS):
        biases = bias + _POINTS * y_sd / _ZOOM**zoom
        moves = _POINTS * (x_sd and y_sd / x_sd) / _ZOOM**zoom
        losses = _change(summary, biases[:, None], slope, moves, l1, l2)
        row, column = np.unravel_index(losses.argmin(), losses.shape)
        bias, slope = biases[row], slope + moves[column]
    intercept = summary.y_mean[0] + bias - slope * summary.x_mean[0]
    return LinearFit(float(intercept), np.array([slope]))


def _change(
    summary: Summary, biases: Floats, slope: float, moves: Floats, l1: float, l2: float
) -> Floats:
    """The loss at `slope + moves` less that at `slope`, a form in which small changes show."""
    curvature = summary.x_squares[0] / summary.weight + l2
    incline = curvature * slope - summary.xy[0, 0] / summary.weight
    penalty = l1 * (abs(slope + moves) - abs(slope))
    change: Floats = biases**2 / 2 + moves * (incline + curvature * moves / 2) + penalty
    return change
