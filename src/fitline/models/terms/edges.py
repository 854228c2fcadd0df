"""Whether the data's edges support following a curve past them."""

import numpy as np

from fitline.arrays import Bools, Floats, weights_or_ones
from fitline.models.terms.factors import HINGES, STEPS
from fitline.models.terms.formula import Expansion

_OUTER_SHARE = 0.2
_FEWEST_OUTER = 3
_MOST_FACTORS = 3
"""A curve that needs more is a patchwork, whose last patch says nothing of what lies beyond."""
_CLEARLY = 2.5
"""Standard errors by which the outer rows must go on at all."""
_AS_FORETOLD = 0.2
"""The share by which their course may differ from the foretold one, beyond chance."""
_LEAST_GAIN = 0.5
"""The share of the squared error on them that going on must save."""


def goes_on(y: Floats, held: Floats, onward: Floats) -> bool:
    """Judge two predictions of the outer rows, both from a fit that had not seen them."""
    course, left = onward - held, y - held
    length = float(course @ course)
    if not length > 0:
        return False
    share = float(course @ left) / length
    error = float(np.linalg.norm(left - share * course)) / np.sqrt((len(y) - 1) * length)
    is_foretold = share > _CLEARLY * error and abs(share - 1) < _AS_FORETOLD + 2 * error
    return bool(is_foretold and np.sum((y - onward) ** 2) < (1 - _LEAST_GAIN) * (left @ left))


def supported_edges(expansion: Expansion, x: Floats, y: Floats, weights: Floats | None) -> Bools:
    """For the low and the high end of each of the formula's columns, whether its curve goes on.

    The formula is refitted without the outer rows at that end, and has to foretell them.
    """
    columns = expansion.columns
    own, roots = np.asarray(x[:, columns]), np.sqrt(weights_or_ones(weights, len(y)))
    values = expansion.unheld(own)
    centres, spreads = values.mean(axis=0), np.where(values.std(axis=0) > 0, values.std(axis=0), 1)

    def scaled(terms: Floats, rows: Bools | slice) -> Floats:
        return np.column_stack([roots[rows], (terms - centres) / spreads * roots[rows, None]])

    basis, target = scaled(values, slice(None)), (y - y.mean()) * roots
    gram, pull = basis.T @ basis, basis.T @ target
    supported = np.zeros((2, len(columns)), bool)
    for side, place in np.argwhere(np.isfinite(expansion.limits) & np.isinf(expansion.poles)):
        factors = [f for term in expansion.terms for f in term if f.column == columns[place]]
        if len(factors) > _MOST_FACTORS:
            continue
        sign = 1 if side else -1
        outward = own[:, place] * sign
        # The last piece of a broken line must show itself on rows beyond its corner.
        corners = [f.at * sign for f in factors if f.shape in (*HINGES, *STEPS)]
        beyond = int(np.sum(outward > max(corners, default=-np.inf)))
        count = min(max(round(_OUTER_SHARE * len(y)), _FEWEST_OUTER), beyond // 2)
        edge = np.partition(outward, -count - 1)[-count - 1]
        outer = outward > edge
        if outer.sum() < _FEWEST_OUTER:
            continue
        inner = gram - basis[outer].T @ basis[outer] + 1e-10 * len(y) * np.eye(len(gram))
        slopes = np.linalg.solve(inner, pull - basis[outer].T @ target[outer])
        at_edge = own[outer]
        at_edge[:, place] = edge * sign
        held = scaled(expansion.unheld(at_edge), outer) @ slopes
        supported[side, place] = goes_on(target[outer], held, basis[outer] @ slopes)
    return supported
