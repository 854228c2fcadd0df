"""Huber regression, and the rows that it discounts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fitline.arrays import Floats
from fitline.linear.fits import LinearFit
from fitline.linear.huber.fit import EPSILON, Huber, HuberFit, sample_size
from fitline.linear.summary import moments
from fitline.models.method import HUBER_LOSS, Chosen, Fitted, FittedLine, Method
from fitline.models.ols import absorbed_fit
from fitline.models.settings import Settings
from fitline.tables.design.design import Design
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet
from fitline.wording import counted, listed, signed

# With normal errors the scale is about 0.64 sd and a third of the rows lie beyond ε scales. Only
# those with less than this weight, beyond about 3.5 sd, are worth a look.
_DISCOUNTED = 0.25
_MOST_KEPT, _MOST_NAMED = 1000, 10


@dataclass(frozen=True)
class FittedHuber(FittedLine):
    converged: bool = True
    discounted: int | None = None
    """How many rows got under a quarter of the usual weight. Counted in the final fit only."""
    discounted_rows: tuple[int, ...] = ()
    """The first data row is 1. The farthest comes first."""
    discounted_residuals: tuple[float, ...] = ()

    def findings(self, design: Design, target: str, folds: Sequence[Fitted]) -> tuple[str, ...]:
        if self.discounted is None:
            return ()
        if not self.discounted:
            return ("No row is far enough off to be discounted.",)
        pairs = zip(self.discounted_rows[:_MOST_NAMED], self.discounted_residuals, strict=False)
        named = [f"{row} ({signed(residual)})" for row, residual in pairs]
        if self.discounted > len(named):
            named.append(f"{self.discounted - len(named):,} more")
        return (
            f"It gave under a quarter of the usual weight to {counted(self.discounted, 'row')} "
            f"whose {target} is far from the fit. By data row, with the residual: "
            f"{listed(named, most=len(named))}.",
        )

    def notices(self) -> tuple[str, ...]:
        return () if self.converged else ("Huber regression stopped before it had converged.",)


class Robust(Method):
    title = "Huber regression"
    fitted = FittedHuber
    loss = HUBER_LOSS

    def objection(self, training: TrainingSet) -> str | None:
        columns = int(np.count_nonzero(training.summary.x_squares))
        if 2 * columns <= training.count:
            return None
        return (
            f"Huber regression was left out: with {counted(columns, 'column')} and "
            f"{counted(training.count, 'row')}, it cannot tell outliers from the fit."
        )

    def fit(self, training: TrainingSet, settings: Settings) -> Fitted:
        # A fold's fit is only scored, so it need not be exact to the last digit.
        huber = Huber(tolerance=1e-4 if training.final else 1e-2)
        fit = (_fit_coded if training.design.layout else _fit_dense)(huber, training)
        fit = replace(fit, line=_about_the_average_level(fit.line, training))
        chosen: Chosen = {"epsilon": EPSILON, "scale": float(fit.scale)}
        if not training.final:
            return FittedHuber(fit.line, chosen, fit.converged)
        count, (rows, residuals) = training.source().reduce(
            lambda rows: _discounted(fit, rows),
            lambda a, b: (a[0] + b[0], _farthest(np.hstack([a[1], b[1]]))),
        )
        numbers = tuple(int(row) + 1 for row in rows)
        return FittedHuber(
            fit.line, chosen, fit.converged, count, numbers, tuple(residuals.tolist())
        )


def _fit_dense(huber: Huber, training: TrainingSet) -> HuberFit:
    size = sample_size(training.summary.columns)
    sample = training.sample(size if training.count > 4 * size else None)
    if len(sample) == training.count:
        return huber.fit(_plain(0, sample), training.summary)
    return huber.fit_large(training.source().map(_plain), training.summary, _plain(0, sample))


def _fit_coded(huber: Huber, training: TrainingSet) -> HuberFit:
    selection, least_squares = absorbed_fit(training)

    def selected(index: int, rows: Rows) -> moments.WeightedRows:
        return _plain(index, rows.with_x(selection.apply(rows.x)))

    source, sample = training.source().map(selected), selected(0, training.sample())
    fit = huber.fit_coded(source, least_squares, sample)
    return replace(fit, line=selection.pull_back(fit.line))


def _about_the_average_level(line: LinearFit, training: TrainingSet) -> LinearFit:
    """A constant can move between the intercept and a column's levels. This settles where it is."""
    intercept, coefficients = line.intercept, line.coefficients.copy()
    for block in training.design.categories:
        shares = training.summary.x_mean[block.span]
        average = float(shares @ coefficients[block.span])
        coefficients[block.span] -= average * (shares > 0)
        intercept += average
    return LinearFit(intercept, coefficients)


def _plain(index: int, rows: Rows) -> moments.WeightedRows:
    return moments.WeightedRows(rows.x, rows.y, rows.weights)


def _discounted(fit: HuberFit, rows: Rows) -> tuple[int, Floats]:
    residuals = rows.y - fit.line.predict(rows.x)
    rounding = 1e-9 * abs(rows.y) + 1e-13 * abs(fit.line.intercept)
    far = abs(residuals) > EPSILON * fit.scale / _DISCOUNTED + rounding
    return int(far.sum()), _farthest(np.array([rows.positions[far], residuals[far]]))


def _farthest(found: Floats) -> Floats:
    """`found` has the rows' positions, and under them their residuals."""
    return found[:, np.argsort(-abs(found[1]), kind="stable")[:_MOST_KEPT]]


METHODS: dict[str, Method] = {"huber": Robust()}
