"""What a model needs for its intervals. It is made from a comparison only when asked for."""

from dataclasses import replace

import numpy as np

from fitline.budgets import samples
from fitline.comparing.comparison import Comparison, Entry
from fitline.evaluation.folds import FoldParts
from fitline.evaluation.intervals import calibrate
from fitline.models import registry
from fitline.models.method import Fitted
from fitline.models.scoring import FoldModels
from fitline.predicting.jackknife import Jackknife
from fitline.predicting.model import Predictor
from fitline.training.training_set import TrainingSet
from fitline.tuning.grids import over

_REFITS = 5, 10


def with_uncertainty(comparison: Comparison, model: str) -> Predictor:
    entry, design = comparison.entries[model], comparison.dataset.design
    limit = samples.CALIBRATION.rows(len(design.names))
    rows, predictions = comparison.held_out_sample(model, limit)
    return replace(
        entry.predictor,
        calibration=calibrate(rows.x, design.plain_columns, predictions, rows.y),
        jackknife=_jackknife(comparison, entry),
    )


def _jackknife(comparison: Comparison, entry: Entry) -> Jackknife[Fitted] | None:
    """The folds are one already, unless they are too few or too many, in time order, or bulky."""
    dataset, predictor, folds = comparison.dataset, entry.predictor, list(entry.folds)
    stored = max(fit.stored_rows() for fit in (predictor.fitted, *(p.fits[0] for p in folds)))
    most = samples.STORED_REFITS.rows(len(dataset.design.names))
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
            return FoldModels(training.preparation, (method.fit(training, own),))

        folds = over(refit, sets, dataset)
    fits = tuple(fold.fits[0].for_saving() for fold in folds)
    return Jackknife(tuple(fold.preparation for fold in folds), fits, share)
