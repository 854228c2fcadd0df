"""What a model needs for its intervals. It is made from a comparison only when asked for."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Floats
from fitline.budgets import samples
from fitline.comparing.comparison import Comparison, Entry
from fitline.evaluation.folds import FoldParts
from fitline.evaluation.horizon import effective_freedom, fit_horizon
from fitline.evaluation.intervals import FEW_ERRORS, Calibration, calibrate
from fitline.models import registry
from fitline.models.combination import FittedCombination
from fitline.models.forecast.history import TimeReader
from fitline.models.method import SQUARED_ERROR, Fitted
from fitline.models.scoring import FoldModels
from fitline.predicting.jackknife import Jackknife
from fitline.predicting.model import Predictor
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet
from fitline.tuning.grids import over

_REFITS = 5, 10


def with_uncertainty(comparison: Comparison, model: str) -> Predictor:
    entry, design = comparison.entries[model], comparison.dataset.design
    limit = samples.CALIBRATION.rows(design.width)
    rows, predictions = comparison.held_out_sample(model, limit)
    if comparison.dataset.plan.in_time_order:
        calibration = _forward_calibration(comparison, entry, rows, predictions)
    else:
        units = None if comparison.dataset.plan.is_shuffled else rows.units
        calibration = calibrate(rows.x, design.common_columns, predictions, rows.y, units=units)
    # A few rows tell their errors' quantiles far less well than theory does, if it holds.
    is_classical = (
        comparison.rows_used < FEW_ERRORS
        and not comparison.dataset.plan.in_time_order
        and not (
            comparison.options.group or entry.predictor.subjects or entry.predictor.card.weights
        )
        and registry.method(model).loss == SQUARED_ERROR
    )
    calibration = replace(calibration, is_classical=is_classical)
    return replace(entry.predictor, calibration=calibration, jackknife=jackknife(comparison, entry))


def _forward_calibration(
    comparison: Comparison, entry: Entry, rows: Rows, predictions: Floats
) -> Calibration:
    """From the errors that each fold made on later rows, by how much later they were."""
    dataset, horizon, scale = comparison.dataset, None, np.ones(len(rows))
    folds = np.argmax([rows.among(fold.parts) for fold in entry.folds], axis=0)
    if dataset.design.timeline:
        steps = TimeReader.of(dataset.design).steps
        sets = [*(split.train for split in dataset.plan.splits), dataset.plan.final]
        *ends, end = (np.nanmax(steps(dataset.rows_in(parts).x), initial=-np.inf) for parts in sets)
        ahead = np.nan_to_num(steps(rows.x) - np.array(ends)[folds], posinf=0)
        horizon = fit_horizon(ahead, predictions, rows.y - predictions, float(end))
        scale = horizon.scale(ahead, predictions)
    freedom = effective_freedom((rows.y - predictions) / scale, folds)
    # Every later row is past the end of time, so no trend along time could be followed.
    design = dataset.design
    columns = [
        c for c in design.common_columns if design.owners[c].source not in design.time_sources
    ]
    found = calibrate(rows.x, np.array(columns, np.int64), predictions, rows.y, scale, freedom)
    return replace(found, horizon=horizon)


def jackknife(comparison: Comparison, entry: Entry) -> Jackknife[Fitted] | None:
    """The folds are one already, unless they are too few or too many, in time order, or bulky."""
    dataset, predictor, folds = comparison.dataset, entry.predictor, list(entry.folds)
    stored = max(fit.stored_rows() for fit in (predictor.fitted, *(p.fits[0] for p in folds)))
    most = samples.STORED_REFITS.rows(dataset.design.width)
    share = 1.0
    if dataset.plan.in_time_order or not _REFITS[0] <= len(folds) <= _REFITS[1] or stored > most:
        dataset = dataset.detached(most if stored else None)
        parts = [part for part in dataset.plan.final if dataset.summaries[part].count]
        runs = np.array_split(parts, len(parts) if len(parts) <= _REFITS[1] else _REFITS[0])
        sets = [tuple(part for part in parts if part not in run) for run in runs]
        if len(sets) < 2 or min(map(dataset.count_in, sets)) < 2:
            return None
        method, settings = registry.method(predictor.card.name), comparison.options.settings
        # A model that averages a few stored rows is no steadier for having more of them.
        share = 1.0 if stored else min(dataset.count_in(tuple(parts)) / predictor.card.rows, 1.0)

        def refit(parts: FoldParts) -> FoldModels:
            training = TrainingSet(dataset, parts)
            most, own = max(1, int(training.summary.weight)), settings
            for parameter, count in settings.row_counts().items():
                own = own.fixing(parameter, min(count, most))
            whole = predictor.fitted
            fit = whole.refitted if isinstance(whole, FittedCombination) else method.fit
            return FoldModels(training.preparation, (fit(training, own),))

        folds = over(refit, sets, dataset)
    fits = tuple(fold.fits[0].for_saving() for fold in folds)
    return Jackknife(tuple(fold.preparation for fold in folds), fits, share)
