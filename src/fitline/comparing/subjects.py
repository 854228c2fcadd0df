"""The picked model on further rows of subjects that it has seen, where folds showed it new ones."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitline.arrays import Bools, Floats, Ints
from fitline.budgets import samples
from fitline.evaluation.folds import RowParts
from fitline.evaluation.intervals import calibrate
from fitline.evaluation.metrics import errors
from fitline.models import registry
from fitline.models.scoring import FoldModels
from fitline.predicting.model import Predictor
from fitline.predicting.subjects import KnownSubjects, shrunken_means
from fitline.study.options import DEFAULT_FOLDS
from fitline.study.sampling import whole_groups
from fitline.study.split_table import SplitTable, in_pieces
from fitline.study.timelines import possible_timelines
from fitline.tables.design.design import Block
from fitline.tables.table import Batch
from fitline.tables.values.readings import Reading
from fitline.training.dataset import Dataset
from fitline.training.training_set import TrainingSet
from fitline.tuning.grids import over

_LATEST_SHARE = 0.2
_FEWEST_TIMES = 3
"""For each subject, on average, so that two are left to learn its effect from."""


def with_known_subjects(
    study: SplitTable, dataset: Dataset, predictor: Predictor
) -> tuple[Predictor, bool]:
    """With its error on known subjects, and whether that is at later times than it learned from.

    Unless the user named the models, it adds the subjects' effects.
    """
    column, options = study.splitting.group, study.options
    assert column
    adds_effects = not options.models and column not in dataset.design.sources
    (sample,) = whole_groups(study.table, [[column]])
    rows = study.encoder(dataset.design)(0, sample)
    frame = sample.frame[np.searchsorted(sample.positions, rows.positions)]
    subjects = frame[column].rank("dense").fill_null(0).to_numpy().astype(np.int64)
    method, is_whole = registry.method(predictor.card.name), len(sample.frame) == study.table.rows

    def predicted_without(held_out: Bools) -> Floats:
        """Tuned on whole subjects, as the final model was."""
        training = TrainingSet(dataset.of_rows(rows.take(~held_out)), dataset.plan.final)
        fits = (method.fit(training, options.settings),)
        return FoldModels(training.preparation, fits, (), predictor.bounds).predict(rows.x).ravel()

    parts = RowParts(len(rows), DEFAULT_FOLDS, None, options.seed).between(0, len(rows))
    shuffled = [parts == part for part in range(DEFAULT_FOLDS)]
    later = _later_rows(study, frame, subjects)
    # Of a large table this is only a sample, and folds past a known error would add little.
    needed = max(round(DEFAULT_FOLDS * samples.FEWEST_SCORED_ROWS / len(rows)), 1)
    tests = [later] if later is not None else shuffled if is_whole else shuffled[:needed]
    fitted, crossed = over(predicted_without, tests, dataset), None
    if adds_effects and is_whole and predictor.fitted.stored_rows():
        # It all but repeats its training rows, so only held-out residuals show the effects.
        folds = fitted if later is None else over(predicted_without, shuffled, dataset)
        crossed = rows.y - np.choose(parts, folds)
    predictions = np.full(len(rows), np.nan)
    for test, own in zip(tests, fitted, strict=True):
        residuals = rows.y - own if crossed is None else crossed
        counts, sums, squares = _totals(subjects[~test], residuals[~test], subjects.max() + 1)
        own += adds_effects * shrunken_means(counts, sums, squares)[subjects]
        is_scored = test & (counts[subjects] > 0) & (subjects > 0)
        predictions[is_scored] = own[is_scored].clip(*predictor.bounds)
    if not (scored := ~np.isnan(predictions)).any():
        return predictor, False
    if own_blocks := [
        b for b in dataset.design.categories if b.source == column and not (b.part or b.pooled)
    ]:
        levels, effects = own_blocks[0].levels, np.zeros(len(own_blocks[0].levels))
    elif crossed is None:
        levels, effects = _effects(_all_totals(study, column, predictor if adds_effects else None))
    else:
        levels, effects = _effects(_labelled_totals(frame[column], crossed))
    rows, predictions = rows.take(scored), predictions[scored]
    calibration = calibrate(rows.x, dataset.design.common_columns, predictions, rows.y)
    metrics = errors(rows.y, predictions[None], rows.weights).metrics()
    design = predictor.design
    if column not in design.sources:
        design = replace(design.with_reading(column, Reading("label")), subject=column)
    card = replace(predictor.card, known_subjects=metrics)
    known = KnownSubjects(Block(column, "levels", 0, (), levels=levels), effects, calibration)
    return replace(predictor, card=card, design=design, subjects=known), later is not None


def _later_rows(study: SplitTable, frame: pl.DataFrame, subjects: Ints) -> Bools | None:
    """The latest rows, if subjects are followed over years or dates: the next come after them."""
    columns = [study.table.profile(name) for name in study.predictors]
    for timeline in possible_timelines(columns, study.table.rows):
        if timeline.units[0] not in ("date", "year"):
            continue
        times = timeline.times_in(frame)
        if len(np.unique(subjects + 1j * times)) >= _FEWEST_TIMES * subjects.max():
            later: Bools = times > np.nanquantile(times, 1 - _LATEST_SHARE)
            return later if later.any() else times == np.nanmax(times)
    return None


def _totals(subjects: Ints, residuals: Floats, count: int) -> tuple[Floats, Floats, float]:
    counts = np.bincount(subjects, minlength=count).astype(float)
    return (
        counts,
        np.bincount(subjects, residuals, count).astype(float),
        float(residuals @ residuals),
    )


def _labelled_totals(labels: pl.Series, residuals: Floats) -> pl.DataFrame:
    text = (labels.cast(pl.Int64) if labels.dtype.is_numeric() else labels).cast(pl.String)
    each = {"label": text, "count": 1.0, "sum": residuals, "square": residuals**2}
    return pl.DataFrame(each).drop_nulls().group_by("label").sum()


def _all_totals(study: SplitTable, column: str, predictor: Predictor | None) -> pl.DataFrame:
    """Of every subject, from one pass over the residuals of `predictor`, if any."""
    target = study.target

    def step(batch: Batch) -> pl.DataFrame:
        residuals = np.zeros(len(batch.frame))
        if predictor:
            x = predictor.design.encode(batch.frame)
            residuals = batch.frame[target].to_numpy() - predictor.predict(x)
        return _labelled_totals(batch.frame[column], residuals)

    def merge(earlier: pl.DataFrame, later: pl.DataFrame) -> pl.DataFrame:
        return pl.concat([earlier, later]).group_by("label").sum()

    batches = in_pieces(study.table, predictor.design) if predictor else study.table.batches
    return batches.reduce(step, merge, "Measuring subjects")


def _effects(totals: pl.DataFrame) -> tuple[tuple[str, ...], Floats]:
    labels, *sums = totals.sort("label")
    counts, residuals, squares = (column.to_numpy() for column in sums)
    return tuple(labels), shrunken_means(counts, residuals, float(squares.sum()))
