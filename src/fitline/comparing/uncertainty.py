"""What a model needs for its intervals. It is made from a comparison only when asked for."""

from dataclasses import replace

import numpy as np

from fitline.comparing.comparison import Comparison, Entry
from fitline.evaluation.folds import FoldParts
from fitline.evaluation.intervals import calibrate
from fitline.models import registry
from fitline.models.method import Fitted
from fitline.models.scoring import FoldModels
from fitline.predicting.jackknife import Jackknife
from fitline.predicting.model import Predictor
from fitline.training.columns import plain_columns
from fitline.training.training_set import TrainingSet
from fitline.tuning.grids import over

_CALIBRATION_ROWS = 2_000, 20_000
_CALIBRATION_VALUES = 4_000_000
_PARTS = 5, 10
_STORED_VALUES = 200_000
_FEWEST_STORED_ROWS = 500


def with_uncertainty(comparison: Comparison, model: str) -> Predictor:
    entry, design = comparison.entries[model], comparison.dataset.design
    limit = int(np.clip(_CALIBRATION_VALUES // len(design.names), *_CALIBRATION_ROWS))
    rows, predictions = comparison.held_out_sample(model, limit)
    return replace(
        entry.predictor,
        calibration=calibrate(rows.x, plain_columns(design), predictions, rows.y),
        jackknife=_jackknife(comparison, entry),
    )


def _jackknife(comparison: Comparison, entry: Entry) -> Jackknife[Fitted] | None:
    """The folds are one already, unless they are too few or too many, in time order, or bulky."""
    dataset, predictor, panels = comparison.dataset, entry.predictor, list(entry.folds)
    stored = max(fit.stored_rows() for fit in (predictor.fitted, *(p.fits[0] for p in panels)))
    most = max(_STORED_VALUES // len(dataset.design.names), _FEWEST_STORED_ROWS)
    share = 1.0
    if dataset.plan.in_time_order or not _PARTS[0] <= len(panels) <= _PARTS[1] or stored > most:
        dataset = dataset.detached(most if stored else None)
        cells = [cell for cell in dataset.plan.final if dataset.summaries[cell].count]
        parts = np.array_split(cells, len(cells) if len(cells) <= _PARTS[1] else _PARTS[0])
        sets = [tuple(cell for cell in cells if cell not in part) for part in parts]
        if len(sets) < 2 or min(map(dataset.count_in, sets)) < 2:
            return None
        method, settings = registry.method(predictor.card.name), comparison.job.settings
        # A model that averages a few stored rows is no steadier for having more of them.
        share = 1.0 if stored else min(dataset.count_in(tuple(cells)) / predictor.card.rows, 1.0)

        def refit(cells: FoldParts) -> FoldModels:
            training = TrainingSet(dataset, cells)
            k = settings.k and max(1, min(settings.k, int(training.summary.weight)))
            return FoldModels(
                training.preparation, (method.fit(training, replace(settings, k=k)),), ()
            )

        panels = over(refit, sets, dataset)
    fits = tuple(panel.fits[0].for_saving() for panel in panels)
    return Jackknife(tuple(panel.preparation for panel in panels), fits, share)
