"""Whether the fit can be trusted: curvature, spread, outliers, influence and collinearity.

A check speaks only when a problem is both beyond chance and large enough to act on. An
all-clear says what was measured, and on which rows if not on all.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fitline.arrays import Floats, Ints
from fitline.budgets import samples
from fitline.comparing.comparison import Comparison, Entry
from fitline.comparing.dependence import relations
from fitline.comparing.suspects import LARGE_COOKS_DISTANCE
from fitline.diagnostics.held_out import HeldOut, held_out, steps_ahead
from fitline.diagnostics.influence import Pull, RowInfluence, influence
from fitline.diagnostics.standing import LARGE_SHARE, leads, standing
from fitline.evaluation.residuals import bend, evened, far_out
from fitline.evaluation.smoothing import PREDICTION, promising
from fitline.evaluation.spread import FEWEST_ROWS, Spread, Trend, fit_spread
from fitline.models import registry
from fitline.models.method import HUBER_LOSS
from fitline.training.training_set import TrainingSet
from fitline.wording import counted, listed, number

CheckKind: TypeAlias = Literal["curvature", "spread", "outliers", "influence", "collinearity"]

_CHANCE = 0.003
_BENT_COLUMNS = 24
_LEAST_GAIN = 0.03
_LEAST_RATIO = 2.0
_LEAST_OUTLYING_SHARE = 0.1
_DOMINANT = 0.2
"""One row's share of the squared error, past which no all-clear is given."""
_MANY_OUTLIERS = 0.02
_TAIL, _LONG_TAIL = 0.05, 0.5
"""The worst rows, and their share of the squared error. With normal errors it is 28%."""
_DRAGGED = 10.0
_LEAST_INFLATION = 10.0
_ROUNDING_INFLATION = 1e8
"""The other columns then give this one to four digits."""
_LEAST_DOUBT = 0.02
"""A standard error, in standard deviations of the target per standard deviation of the column."""
_MOST_ROWS_NAMED = 20
_ROUNDING = 1e-7
_QUOTE_INTERVALS = "Quote predict --interval, whose width follows this, and not one RMSE."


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
    best, entries, rank = comparison.best, comparison.entries, standing(comparison)
    # A line that loses to a baseline on a timeline is of no concern to anybody.
    names = [best, *rank.useful] if comparison.dataset.plan.in_time_order else entries
    lines = [name for name in names if entries[name].is_line]
    lines.sort(key=lambda name: (name != best, name != "ols"))
    pulled = influence(comparison) if lines else None
    swaying = pulled.pulls if pulled else []
    found: list[Check] = []
    bends: Floats | float = 0.0
    if lines and _has_errors(comparison, lines[0]):
        curvature, curve = _curvature(comparison, lines[0], swaying)
        # With nothing but time to look along, an all-clear would rest on nothing.
        is_blind = len(comparison.features) == 1 and not _curvable(comparison)
        found += [curvature] if curvature and not is_blind else []
        bends = curve if lines[0] == best else 0.0
    # The errors of a yes or no follow from its chance, so they are always uneven and never wild.
    if _has_errors(comparison, best) and len(np.unique(comparison.scored.y)) > 2:
        seen = held_out(comparison, best, _pattern_rows(comparison))
        residuals = evened(seen.residuals - bends, seen.rows.weights)
        # Predictions with no skill differ only by the accidents of their folds.
        predictions = seen.predictions * (rank.skill != "none")
        columns = _timeless(comparison, comparison.dataset.design.common_columns)
        centred = residuals - np.median(residuals)
        spread = fit_spread(seen.rows.x, columns, predictions, centred, _CHANCE, seen.units)
        # A line that one row has dragged away has uneven errors, whatever the noise is like.
        dragged = best in lines and swaying and swaying[0].standard_errors > _DRAGGED
        if len(seen.rows) >= FEWEST_ROWS and not dragged:
            found.append(_horizon(comparison, seen) or _spread(comparison, spread, seen, residuals))
        found.append(_outliers(comparison, spread))
    if lines:
        plain = "ols" if "ols" in lines else lines[0]
        found += [_influence(plain, pulled)] if pulled else []
        found += _collinearity(comparison, plain)
    return tuple(found)


def _timeless(comparison: Comparison, columns: Ints) -> Ints:
    """Along time, forecast errors drift by their nature: that is no curve and no funnel."""
    design = comparison.dataset.design
    in_time = {block.start for block in design.numbers if block.source in design.time_sources}
    return np.array([column for column in columns if column not in in_time], np.int64)


def _curvable(comparison: Comparison) -> dict[int, str]:
    """The source of each column in which a line could miss a curve."""
    design = comparison.dataset.design
    columns = _timeless(comparison, np.array([block.start for block in design.numbers], np.int64))
    return {column: design.owners[column].source for column in columns.tolist()}


def _has_errors(comparison: Comparison, model: str) -> bool:
    """An exact fit leaves only rounding to look at."""
    r2 = comparison.entries[model].held_out.r2
    return r2 is not None and 1 - r2 > _ROUNDING**2 and len(comparison.scored) > 0


def _pattern_rows(comparison: Comparison) -> int:
    return samples.PATTERNS.rows(comparison.dataset.design.width)


def _curvature(
    comparison: Comparison, model: str, swaying: list[Pull]
) -> tuple[Check | None, Floats]:
    """The check, and the clearest curve at each row. A few wild rows do not make a curve."""
    seen, sources = held_out(comparison, model, _pattern_rows(comparison)), _curvable(comparison)
    usual = ~np.isin(seen.rows.positions, [pull.position for pull in swaying])
    rows, predictions, curve = seen.rows.take(usual), seen.predictions[usual], np.zeros(len(usual))
    residuals, units = rows.y - predictions, None if seen.units is None else seen.units[usual]
    columns = promising(rows.x, np.array(list(sources), np.int64), residuals, _BENT_COLUMNS)
    chance = _CHANCE / (len(sources) + 1)
    bends = {c: bend(rows.x[:, c], residuals, chance, units) for c in columns.tolist()}
    is_dragged = bool(swaying) and swaying[0].standard_errors > _DRAGGED
    if len(comparison.features) > 1 and not is_dragged:
        bends[PREDICTION] = bend(predictions, residuals, chance, units)
    gains = {c: 1 - math.sqrt(1 - b.share) for c, b in bends.items()}
    ranked = sorted(gains, key=lambda c: -gains[c])
    bent = [c for c in ranked if bends[c].clear and gains[c] >= _LEAST_GAIN]
    if bent:
        curve[usual] = bends[bent[0]].curve
    gain = gains[bent[0]] if bent else 0.0
    # A large curve that the errors alone leave in doubt.
    likely = [c for c in ranked[:1] if c != PREDICTION and gains[c] >= 2 * LARGE_SHARE]
    names = tuple(dict.fromkeys(sources[c] for c in bent or likely if c != PREDICTION))
    where = f"in {listed(names, most=3)}" if names else "along its predictions"
    if pair := _line_and_curves(comparison, model, gain):
        if is_dragged and not bent:  # That gain may be all the wild row's doing.
            return None, curve
        straight, curved = (entry.held_out.rmse for entry in pair)
        what = f"a curve in {comparison.features[0]}, which costs"
        if len(comparison.features) > 1:
            what = f"curves or interactions{f', most clearly {where}' * bool(names)}, which cost"
        size, whose = 1 - curved / straight, f" for {pair[0].name}" * (pair[0].name != model)
        finding = (
            f"{model} misses {what} {_percent(size)} of the RMSE ({number(straight)}{whose} "
            f"against {number(curved)})."
        )
        remedy = f"{pair[1].name} already allows for that."
        return Check("curvature", model, True, size, finding, remedy, names), curve
    if not bent:
        size = max((gains[c] for c in gains if bends[c].clear or c in likely), default=0.0)
        finding = f"The errors of {model} show no clear curve that matters"
        if likely:
            finding = f"A curve {where} may cost {model} {size:.0%} of its RMSE, or be by chance"
        finding += f"{_among(comparison, seen)}."
        return Check("curvature", model, False, size, finding), curve
    finding = f"{model} misses a curve {where}, which costs about {gain:.0%} of its RMSE."
    # A curve along the predictions alone is an interaction, which powers do not give.
    ways = [f"--degree {comparison.options.degree + 1}"] * bool(names)
    ways.append("a --term of your own" if "terms" in comparison.entries else "--model terms")
    remedy = f"Try {listed(ways, 'or')}."
    return Check("curvature", model, True, gain, finding, remedy, names), curve


def _line_and_curves(comparison: Comparison, model: str, gain: float) -> tuple[Entry, Entry] | None:
    """A line, and a model of curves that clearly beats every line, or gets half of a known `gain`.

    The line is `model`, unless it has other faults, which a better line would show.
    """
    entries, own = comparison.entries, comparison.entries[model]
    lines = {name: entry for name, entry in entries.items() if entry.predictor.fitted.as_linear()}
    best = next(iter(lines.values()))
    line = own if best.held_out.rmse > (1 - _LEAST_GAIN) * own.held_out.rmse else best
    for entry in comparison.pick, *comparison.sound_entries.values():
        if entry.name in lines or registry.method(entry.name).needs_timeline:
            continue
        saved = 1 - entry.held_out.rmse / (line.held_out.rmse or 1)
        if 0 < gain / 2 < saved or (saved >= _LEAST_GAIN and leads(comparison, entry, line)):
            return line, entry
    return None


def _among(comparison: Comparison, seen: HeldOut) -> str:
    limit = min(_pattern_rows(comparison), len(comparison.scored))
    return f", in a sample of {len(seen.rows):,} rows" * (limit < _rows_held_out(comparison))


def _rows_held_out(comparison: Comparison) -> int:
    dataset = comparison.dataset
    share = sum(dataset.count_in(split.test) for split in dataset.plan.splits) / dataset.count
    return max(round(share * comparison.rows_used), comparison.rows_scored)


def _sizes_by_fifth(values: Floats, residuals: Floats) -> Floats:
    """The mean absolute error in each fifth of the values, or at each of two."""
    distinct = np.unique(values)
    edges = distinct[:1] if len(distinct) == 2 else np.quantile(values, [0.2, 0.4, 0.6, 0.8])
    if edges[0] == distinct[-1]:  # Four in five have the highest value.
        edges = distinct[-2:-1]
    fifths = np.searchsorted(edges, values)
    counts = np.bincount(fifths)
    sizes: Floats = np.bincount(fifths, np.abs(residuals))[counts > 0] / counts[counts > 0]
    return sizes


def _ratio(larger: float, smaller: float) -> float:
    return float(larger / max(smaller, _ROUNDING * larger)) if larger else 1.0


def _horizon(comparison: Comparison, seen: HeldOut) -> Check | None:
    """On a timeline, errors that grow with the distance ahead."""
    if not (timeline := comparison.dataset.design.timeline):
        return None
    ahead = steps_ahead(comparison, seen.rows).round()
    soon, late = np.quantile(ahead, [0.2, 0.8], method="nearest")
    sizes = [np.abs(seen.residuals[own]) for own in (ahead <= soon, ahead >= late)]
    near, far = (float(own.mean()) for own in sizes)
    doubt = 2 * math.sqrt(sum(own.var() / len(own) for own in sizes))
    if soon >= late or far - near < doubt or (ratio := _ratio(far, near)) < _LEAST_RATIO:
        return None
    finding = (
        f"Errors grow with the distance ahead: {number(near, 3)} on average up to "
        f"{counted(int(soon), timeline.step_name)} ahead, and {number(far, 3)} from {late:,.0f} on."
    )
    return Check("spread", comparison.best, True, ratio, finding, _QUOTE_INTERVALS)


def _spread(comparison: Comparison, spread: Spread, seen: HeldOut, residuals: Floats) -> Check:
    """`residuals` are without what weights or a missed curve explain. Sizes are the real ones."""
    model, design = comparison.best, comparison.dataset.design

    def measured(trend: Trend) -> tuple[float, Floats]:
        values = seen.predictions if trend.column == PREDICTION else seen.rows.x[:, trend.column]
        both = [_sizes_by_fifth(values, errors) for errors in (residuals, seen.residuals)]
        return min(_ratio(sizes.max(), sizes.min()) for sizes in both), both[1]

    found = [(trend, *measured(trend)) for trend in spread.trends]
    if not (large := [each for each in found if each[1] >= _LEAST_RATIO]):
        finding = f"The errors show no clear doubling in size anywhere{_among(comparison, seen)}."
        return Check("spread", model, False, max((f[1] for f in found), default=1.0), finding)
    trend, _, sizes = large[0]
    places = ["low", *["middling"] * (len(sizes) - 2), "high"]
    worst, least = places[sizes.argmax()], places[sizes.argmin()]
    block = None if trend.column == PREDICTION else design.owners[trend.column]
    if block is None:
        where, other = f"for {worst} predictions", f"for {least} ones"
    elif block.kind == "boolean" and trend.column == block.start:
        where, other = f"where {block.source} is {'yes' if worst == 'high' else 'no'}", "elsewhere"
    elif design.is_number[trend.column]:
        if len(distinct := np.unique(seen.rows.x[:, trend.column])) == 2 and not block.part:
            worst, least = (f"{distinct[int(place == 'high')]:g}" for place in (worst, least))
        where, other = f"where {block.source} is {worst}", f"where it is {least}"
    else:
        where = f"{'with' if worst == 'high' else 'without'} {design.names[trend.column]}"
        other = "elsewhere"
    ratio = _ratio(sizes.max(), sizes.min())
    finding = (
        f"Errors vary in size: {number(sizes.max(), 3)} on average {where}, and "
        f"{number(sizes.min(), 3)} {other if worst != least else 'where they are smallest'}."
    )
    remedy = _QUOTE_INTERVALS
    if inference := comparison.entries[model].predictor.fitted.inference:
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
    squares = rows.each_weight * residuals**2
    # A row with much of the error counts even where large errors are usual.
    heavy = np.flatnonzero(squares > _LEAST_OUTLYING_SHARE / 2 * squares.sum())
    far = np.union1d(far, np.intersect1d(far_out(evened(residuals, rows.weights), _CHANCE), heavy))
    far = far[np.argsort(-np.abs(residuals[far]), kind="stable")]
    found, share = rows.positions[far], float(squares[far].sum() / (squares.sum() or 1))
    is_sample = len(rows) < _rows_held_out(comparison)
    where = f" in a sample of {len(rows):,}" * is_sample
    if is_sample and (wild := comparison.far_rows) and wild.share >= _LEAST_OUTLYING_SHARE:
        found, share, where = wild.positions, wild.share, ""
    elif len(found) > max(_MANY_OUTLIERS * len(rows), min(10, len(rows) // 5)):
        return _long_tail(model, squares, rows.positions, where)
    if share < _LEAST_OUTLYING_SHARE:
        worst = squares.max() / (squares.sum() or 1)
        causes = f"causes {_percent(worst)} of the squared error"
        finding = f"No far-off rows dominate the error{where}: the worst row {causes}."
        if worst >= _DOMINANT:
            finding = f"One row {causes}, but it may be by chance."
        return Check("outliers", model, False, share, finding)
    named = _numbered(found)
    finding = (
        f"{counted(len(found), 'far-off row')}{where} ({_listed(named, len(found))}) "
        f"{'causes' if len(found) == 1 else 'cause'} {_percent(share)} of the squared error."
    )
    remedy = f"Check {'it' if len(found) < 2 else 'them'} for mistakes"
    if registry.method(model).loss == HUBER_LOSS:
        remedy += f"; {model} already gives such rows less say."
    else:
        options = comparison.options  # The default comparison has huber, if huber can work.
        has_no_use = "huber" in entries or options.settings.formula or not options.models
        remedy += ", and judge by MAE too." if has_no_use else ", or try --model huber."
    return Check("outliers", model, True, share, finding, remedy, rows=named)


def _long_tail(model: str, squares: Floats, positions: Ints, where: str) -> Check:
    """So many rows are far out that they are no mistakes, but the shape of the errors."""
    worst = np.argsort(-squares, kind="stable")[: math.ceil(_TAIL * len(squares))]
    share = float(squares[worst].sum() / squares.sum())
    lead = (
        "The errors have a long tail"
        if share >= _LONG_TAIL
        else "Large misses are spread over many rows"
    )
    finding = (
        f"{lead}: the worst {len(worst) / len(squares):.0%} of the rows{where} cause "
        f"{_percent(share)} of the squared error."
    )
    if share < _LONG_TAIL:
        return Check("outliers", model, False, share, finding)
    remedy = "Judge by MAE too, and look at what those rows share."
    return Check("outliers", model, True, share, finding, remedy, rows=_numbered(positions[worst]))


def _influence(model: str, pulled: RowInfluence) -> Check:
    found, table = pulled.pulls, pulled.leverage
    if not found:
        distances = np.nan_to_num(table.cooks_distance)
        where = f" in a sample of {len(distances):,}" * (not table.is_complete)
        finding = f"No unusual row{where} moves a least-squares slope by enough to matter."
        if distances.max() >= LARGE_COOKS_DISTANCE:
            finding = (
                f"Row {table.positions[distances.argmax()] + 1} has much say in the least-squares "
                f"line (Cook's distance {number(distances.max(), 2)}), but it does not clearly "
                "distort the slope of any number."
            )
        return Check("influence", model, False, 0.0, finding)
    worst, named = found[0], _numbered(np.array([pull.position for pull in found]))
    finding = (
        f"Without row {named[0]}, the least-squares slope of {worst.term} goes from "
        f"{number(worst.before, 3)} to {number(worst.after, 3)}"
    )
    if math.isnan(worst.after):
        finding = f"Row {named[0]} alone decides the least-squares slope of {worst.term}"
    if len(found) > 1:
        finding += f"; {_listed(named[1:], len(found) - 1)} can sway a slope too"
    remedy = f"Check {'that row' if len(found) == 1 else 'those rows'} before quoting slopes."
    columns = tuple(dict.fromkeys(pull.source for pull in found))
    size = worst.standard_errors
    return Check("influence", model, True, size, f"{finding}.", remedy, columns, named)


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
    is_material = bool(((inflation > _LEAST_INFLATION) & (doubt > _LEAST_DOUBT)).any())
    tangled = np.flatnonzero((inflation > _LEAST_INFLATION) & (doubt > _LEAST_DOUBT * is_material))
    if not len(tangled):
        if inflation.any() and not found.solution.redundant.any():
            size = float(inflation.max())
            finding = f"Other columns blur no number's slope much (VIF up to {number(size, 2)})."
            yield Check("collinearity", model, False, size, finding)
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
    if size > _ROUNDING_INFLATION:
        remedy = "That is as if one were a rounded total of the others: --exclude it, or use ridge."
    elif not is_material:
        remedy = "The rows still pin them down, but each is an effect with the others held fixed."
    yield Check("collinearity", model, is_material, size, finding, remedy, names)


def _percent(share: float) -> str:
    return "under 1%" if share < 0.01 else "over 99%" if share > 0.99 else f"{share:.0%}"


def _numbered(positions: Ints) -> tuple[int, ...]:
    return tuple((positions[:_MOST_ROWS_NAMED] + 1).tolist())


def _listed(rows: Sequence[int], count: int) -> str:
    names = [str(row) for row in rows[:3]]
    return f"row{'s' * (count > 1)} {listed(names) if count <= 3 else ', '.join([*names, '…'])}"
