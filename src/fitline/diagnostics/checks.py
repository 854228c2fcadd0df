"""Whether the fit can be trusted: curvature, spread, outliers, influence and collinearity.

A check speaks only when a problem is both beyond chance and large enough to act on.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets import samples
from fitline.comparing.comparison import Comparison
from fitline.comparing.dependence import relations
from fitline.diagnostics.influence import Pull, pulls
from fitline.evaluation.residuals import bend, evened, far_out
from fitline.evaluation.smoothing import PREDICTION, promising
from fitline.evaluation.spread import FEWEST_ROWS, Spread, fit_spread
from fitline.models import registry
from fitline.models.method import HUBER_LOSS
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet
from fitline.wording import counted, listed, number

CheckKind: TypeAlias = Literal["curvature", "spread", "outliers", "influence", "collinearity"]

_CHANCE = 0.003
_BENT_COLUMNS = 24
_LEAST_GAIN = 0.03
_LEAST_RATIO = 2.0
_LEAST_OUTLYING_SHARE = 0.1
_MANY_OUTLIERS = 0.02
_DRAGGED = 10.0
_LEAST_INFLATION = 10.0
_LEAST_DOUBT = 0.02
"""A standard error, in standard deviations of the target per standard deviation of the column."""
_MOST_ROWS_NAMED = 20
_ROUNDING = 1e-7


@dataclass(frozen=True)
class Check:
    kind: CheckKind
    model: str
    """Whose fit was examined."""
    material: bool
    """Whether there is a problem large enough to act on."""
    size: float
    """By kind: the share of the RMSE that a curve would save; how many times larger
    the errors get; the outliers' share of the squared error; how many standard errors one row
    moves a coefficient; the largest variance inflation factor."""
    finding: str
    """One sentence on how big the problem is, or that there is none."""
    remedy: str = ""
    columns: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    """Counted from 1, among the input's rows of data. The worst comes first."""


def checks(comparison: Comparison) -> tuple[Check, ...]:
    """Those that apply to the models that were run, material or not."""
    best, entries = comparison.best, comparison.entries
    lines = [
        name
        for name in sorted(entries, key=lambda name: (name != best, name != "ols"))
        if (line := entries[name].predictor.fitted.as_linear()) and line.coefficients.any()
    ]
    swaying = pulls(comparison) if lines else None
    found: list[Check] = []
    bends: Floats | float = 0.0
    if lines and _has_errors(comparison, lines[0]):
        curvature, curve = _curvature(comparison, lines[0], swaying or [])
        found.append(curvature)
        bends = curve if lines[0] == best else 0.0
    if _has_errors(comparison, best):
        rows, predictions = comparison.held_out_sample(best, _pattern_rows(comparison))
        residuals = evened(rows.y - predictions - bends, rows.weights)
        columns = comparison.dataset.design.common_columns
        spread = fit_spread(rows.x, columns, predictions, residuals - np.median(residuals), _CHANCE)
        # A line that one row has dragged away has uneven errors, whatever the noise is like.
        dragged = best in lines and swaying and swaying[0].standard_errors > _DRAGGED
        if len(rows) >= FEWEST_ROWS and not dragged:
            found.append(_spread(comparison, spread, rows, predictions))
        found.append(_outliers(comparison, spread))
    if lines:
        plain = "ols" if "ols" in lines else lines[0]
        found += [*_influence(plain, swaying), *_collinearity(comparison, plain)]
    return tuple(found)


def _has_errors(comparison: Comparison, model: str) -> bool:
    """An exact fit leaves only rounding to look at."""
    r2 = comparison.entries[model].held_out.r2
    return r2 is not None and 1 - r2 > _ROUNDING**2 and len(comparison.scored) > 0


def _pattern_rows(comparison: Comparison) -> int:
    return samples.PATTERNS.rows(comparison.dataset.design.width)


def _curvature(comparison: Comparison, model: str, swaying: list[Pull]) -> tuple[Check, Floats]:
    """The check, and the clearest curve at each row. A few wild rows do not make a curve."""
    rows, predictions = comparison.held_out_sample(model, _pattern_rows(comparison))
    usual = ~np.isin(rows.positions, [pull.position for pull in swaying])
    rows, predictions, curve = rows.take(usual), predictions[usual], np.zeros(len(rows))
    residuals = rows.y - predictions
    sources = {block.start: block.source for block in comparison.dataset.design.numbers}
    columns = promising(rows.x, np.array(list(sources), np.int64), residuals, _BENT_COLUMNS)
    chance = _CHANCE / (len(sources) + 1)
    bends = {column: bend(rows.x[:, column], residuals, chance) for column in columns.tolist()}
    if len(comparison.features) > 1 and not (swaying and swaying[0].standard_errors > _DRAGGED):
        bends[PREDICTION] = bend(predictions, residuals, chance)
    gains = {c: 1 - math.sqrt(1 - b.share) for c, b in bends.items() if b.clear}
    bent = sorted((c for c in gains if gains[c] >= _LEAST_GAIN), key=lambda c: -gains[c])
    if not bent:
        finding = f"The errors of {model} show no clear curve that matters."
        size = max(gains.values(), default=0.0)
        return Check("curvature", model, False, size, finding), curve
    names = tuple(dict.fromkeys(sources[column] for column in bent if column != PREDICTION))
    gain = gains[bent[0]]
    where = f"in {listed(names, most=3)}" if names else "along its predictions"
    finding = f"{model} misses a curve {where}, which costs about {gain:.0%} of its RMSE."
    entries = comparison.entries
    enough = entries[model].held_out.rmse * (1 - gain / 2)
    flexible = (
        n for n in (comparison.best, *entries) if not entries[n].predictor.fitted.as_linear()
    )
    if fix := next((name for name in flexible if entries[name].held_out.rmse < enough), None):
        remedy = f"{fix} already allows for it."
    else:
        # A curve along the predictions alone is an interaction, which powers do not give.
        ways = [f"--degree {comparison.options.degree + 1}"] * bool(names)
        ways.append("a --term of your own" if "terms" in entries else "--model terms")
        remedy = f"Try {listed(ways, 'or')}."
    curve[usual] = bends[bent[0]].curve
    return Check("curvature", model, True, gain, finding, remedy, names), curve


def _spread(comparison: Comparison, spread: Spread, rows: Rows, predictions: Floats) -> Check:
    model, design = comparison.best, comparison.dataset.design
    ratio = 1.0
    if spread.trends:
        trend = spread.trends[0]
        logs = np.log(spread.at(rows.x, predictions))
        values = predictions if trend.column == PREDICTION else rows.x[:, trend.column]
        two = len(trend.knots) == 2 and np.isin(values, trend.knots).all()
        edges = trend.knots[:1] if two else np.quantile(values, [0.2, 0.4, 0.6, 0.8])
        fifths = np.searchsorted(edges, values)
        counts = np.bincount(fifths)
        means = np.bincount(fifths, logs)[counts > 0] / counts[counts > 0]
        ratio = math.exp(np.ptp(means))
    if ratio < _LEAST_RATIO:
        return Check(
            "spread", model, False, ratio, "The errors are of much the same size throughout."
        )
    place = ("low", "middling", "high")[round(2 * int(means.argmax()) / (len(means) - 1))]
    block = None if trend.column == PREDICTION else design.owners[trend.column]
    if block is None:
        where = f"for {place} predictions"
    elif block.kind == "boolean" and trend.column == block.start:
        where = f"where {block.source} is {'yes' if place == 'high' else 'no'}"
    elif design.is_number[trend.column]:
        where = f"where {block.source} is {place}"
    else:
        where = f"{'with' if place == 'high' else 'without'} {design.names[trend.column]}"
    finding = f"Errors are up to {number(ratio, 2)} times as large {where} as elsewhere."
    remedy = "Quote predict --interval, whose width follows this, and not one RMSE."
    if inference := comparison.entries[model].predictor.fitted.statistics():
        if inference.errors.kind == "classical":
            remedy += " Classical standard errors do not allow for it; use --errors hc3."
        else:
            remedy += f" The coefficients' {inference.errors.name} standard errors allow for it."
    return Check("spread", model, True, ratio, finding, remedy, (block.source,) if block else ())


def _outliers(comparison: Comparison, spread: Spread) -> Check:
    model, entries = comparison.best, comparison.entries
    limit = samples.OUTLIERS.rows(comparison.dataset.design.width)
    rows, predictions = comparison.held_out_sample(model, limit)
    residuals = rows.y - predictions
    far = far_out(evened(residuals, rows.weights) / spread.at(rows.x, predictions), _CHANCE)
    far = far[np.argsort(-np.abs(residuals[far]), kind="stable")]
    squares = rows.each_weight * residuals**2
    found, share = rows.positions[far], float(squares[far].sum() / (squares.sum() or 1))
    where = f" in a sample of {len(rows):,}" * (len(rows) < comparison.rows_scored)
    if (wild := comparison.far_rows) and wild.share >= _LEAST_OUTLYING_SHARE:
        found, share, where = wild.positions, wild.share, ""
    if share < _LEAST_OUTLYING_SHARE:
        return Check("outliers", model, False, share, "No few rows dominate the error.")
    named = _numbered(found)
    finding = (
        f"{counted(len(found), 'far-off row')}{where} ({_listed(named, len(found))}) "
        f"{'causes' if len(found) == 1 else 'cause'} {share:.0%} of the squared error."
    )
    remedy = f"Check {'it' if len(found) < 2 else 'them'} for mistakes"
    if len(found) > max(_MANY_OUTLIERS * len(rows), 10):
        remedy = (
            "So many are a long tail, or a group that no column marks; look at what they share."
        )
    elif registry.method(model).loss == HUBER_LOSS:
        remedy += f"; {model} already gives such rows less say."
    else:
        has_no_use = "huber" in entries or comparison.options.settings.formula
        remedy += ", and judge by MAE too." if has_no_use else ", or try --model huber."
    return Check("outliers", model, True, share, finding, remedy, rows=named)


def _influence(model: str, found: list[Pull] | None) -> Iterator[Check]:
    if found == []:
        yield Check("influence", model, False, 0.0, "No single row sways the least-squares line.")
    elif found:
        worst, named = found[0], _numbered(np.array([pull.position for pull in found]))
        finding = (
            f"Without row {named[0]}, the least-squares slope of {worst.term} goes from "
            f"{number(worst.before, 3)} to {number(worst.after, 3)}"
        )
        if len(found) > 1:
            finding += f"; {_listed(named[1:], len(found) - 1)} can sway a slope too"
        remedy = f"Check {'that row' if len(found) == 1 else 'those rows'} before quoting slopes."
        columns = tuple(dict.fromkeys(pull.source for pull in found))
        size = worst.standard_errors
        yield Check("influence", model, True, size, f"{finding}.", remedy, columns, named)


def _collinearity(comparison: Comparison, model: str) -> Iterator[Check]:
    dataset = comparison.dataset
    found = relations(TrainingSet(dataset, dataset.plan.final))
    if not found or not found.solution.factor or len(comparison.features) < 2:
        return
    summary, factor = found.summary, found.solution.factor
    inflation = (factor.inverse().root ** 2).sum(axis=0) * summary.x_squares
    # Exact dependencies have their own notice, and a rare level is always like its reference.
    inflation[~found.solution.identified] = 0
    pairs = zip(found.blocks, found.columns, strict=True)
    inflation[[block.kind == "levels" or block.start != column for block, column in pairs]] = 0
    spare = max(comparison.entries[model].predictor.card.rows - found.solution.rank - 1, 1)
    doubt = np.sqrt(inflation * factor.residual_squares[-1] / (summary.yy[0] or 1) / spare)
    tangled = np.flatnonzero((inflation > _LEAST_INFLATION) & (doubt > _LEAST_DOUBT))
    if not len(tangled):
        finding = "No coefficient is left in doubt by columns that move together."
        yield Check("collinearity", model, False, float(inflation.max()), finding)
        return
    size = float(inflation[tangled].max())
    ranked = tangled[np.argsort(-inflation[tangled], kind="stable")]
    names = tuple(dict.fromkeys(found.blocks[place].source for place in ranked))
    who = f"{listed(names, most=3)} move" if len(names) > 1 else f"{names[0]} moves"
    finding = (
        f"{who} with other columns, which makes slopes up to {number(math.sqrt(size), 2)} times "
        f"less certain (VIF {number(size, 2)})."
    )
    remedy = "Predictions are fine; to read the slopes, --exclude some, or use ridge."
    yield Check("collinearity", model, True, size, finding, remedy, names)


def _numbered(positions: Ints) -> tuple[int, ...]:
    return tuple((positions[:_MOST_ROWS_NAMED] + 1).tolist())


def _listed(rows: Sequence[int], count: int) -> str:
    names = [str(row) for row in rows[:3]]
    return f"row{'s' * (count > 1)} {listed(names) if count <= 3 else ', '.join([*names, '…'])}"
