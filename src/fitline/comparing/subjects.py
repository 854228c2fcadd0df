"""The picked model on further rows of subjects that it has seen, where folds showed it new ones."""

from dataclasses import replace

import numpy as np
import polars as pl

from fitline.arrays import Floats, Ints
from fitline.budgets import samples
from fitline.evaluation.folds import RowParts, Split, fold_plan
from fitline.evaluation.intervals import calibrate
from fitline.evaluation.metrics import errors
from fitline.models import registry
from fitline.models.scoring import FoldModels
from fitline.predicting.model import Predictor
from fitline.predicting.subjects import KnownSubjects, shrunken_means
from fitline.study.options import DEFAULT_FOLDS
from fitline.study.sampling import whole_groups
from fitline.study.split_table import SplitTable, in_pieces
from fitline.tables.design.design import Block
from fitline.tables.table import Batch
from fitline.tables.values.readings import Reading
from fitline.training.dataset import Dataset
from fitline.training.training_set import TrainingSet
from fitline.tuning.grids import over


def with_known_subjects(study: SplitTable, dataset: Dataset, predictor: Predictor) -> Predictor:
    """With its error on known subjects. Unless the user named the models, it adds their effects."""
    column, options = study.splitting.group, study.options
    assert column
    adds_effects = not options.models and column not in dataset.design.sources
    (sample,) = whole_groups(study.table, [[column]])
    sample = Batch(0, sample.frame, None, sample.positions)
    rows, plan = (
        study.encoder(dataset.design)(0, sample),
        fold_plan(DEFAULT_FOLDS, len(sample.frame)),
    )
    rows = replace(
        rows, parts=RowParts(len(rows), plan.parts, None, options.seed).between(0, len(rows))
    )
    ranks = sample.frame[column].rank("dense").fill_null(0).to_numpy().astype(np.int64)
    subjects = ranks[np.searchsorted(sample.positions, rows.positions)]
    shuffled, method = dataset.of_rows(rows, plan), registry.method(predictor.card.name)

    def held_out(split: Split) -> Floats:
        """NaN but for the held-out rows whose subject is in training."""
        training, seen = TrainingSet(shuffled, split.train), rows.among(split.train)
        fits = (method.fit(training, options.settings),)
        predictions = FoldModels(training.preparation, fits, bounds=predictor.bounds).predict(
            rows.x
        )[0]
        counts, sums, squares = _totals(
            subjects[seen], (rows.y - predictions)[seen], ranks.max() + 1
        )
        predictions += adds_effects * shrunken_means(counts, sums, squares)[subjects]
        is_scored = ~seen & (counts[subjects] > 0) & (subjects > 0)
        return np.where(is_scored, predictions.clip(*predictor.bounds), np.nan)

    # Of a large table this is only a sample, and folds past a known error would add little.
    needed = len(plan.splits)
    if len(sample.frame) < study.table.rows:
        needed = max(round(needed * samples.FEWEST_SCORED_ROWS / len(rows)), 1)
    predictions = np.fmax.reduce(over(held_out, plan.splits[:needed], shuffled))
    if not (scored := ~np.isnan(predictions)).any():
        return predictor
    rows, predictions = rows.take(scored), predictions[scored]
    own = [b for b in dataset.design.categories if b.source == column and not (b.part or b.pooled)]
    block, effects = (
        (Block(column, "levels", 0, (), levels=own[0].levels), np.zeros(len(own[0].levels)))
        if own
        else _effects(study, column, predictor if adds_effects else None)
    )
    calibration = calibrate(rows.x, dataset.design.common_columns, predictions, rows.y)
    metrics = errors(rows.y, predictions[None], rows.weights).metrics()
    design = predictor.design
    if column not in design.sources:
        design = replace(design.with_reading(column, Reading("label")), subject=column)
    return replace(
        predictor,
        card=replace(predictor.card, known_subjects=metrics),
        design=design,
        subjects=KnownSubjects(block, effects, calibration),
    )


def _totals(subjects: Ints, residuals: Floats, count: int) -> tuple[Floats, Floats, float]:
    counts = np.bincount(subjects, minlength=count).astype(float)
    return (
        counts,
        np.bincount(subjects, residuals, count).astype(float),
        float(residuals @ residuals),
    )


def _effects(study: SplitTable, column: str, predictor: Predictor | None) -> tuple[Block, Floats]:
    """Every subject, and its effect, from one pass over the residuals of `predictor`, if any."""
    target = study.target

    def step(batch: Batch) -> pl.DataFrame:
        residuals = np.zeros(len(batch.frame))
        if predictor:
            x = predictor.design.encode(batch.frame)
            residuals = batch.frame[target].to_numpy() - predictor.predict(x)
        labels = batch.frame[column]
        labels = labels.cast(pl.Int64) if labels.dtype.is_numeric() else labels
        each = {
            "label": labels.cast(pl.String),
            "count": 1.0,
            "sum": residuals,
            "square": residuals**2,
        }
        return pl.DataFrame(each).drop_nulls().group_by("label").sum()

    def merge(earlier: pl.DataFrame, later: pl.DataFrame) -> pl.DataFrame:
        return pl.concat([earlier, later]).group_by("label").sum()

    batches = in_pieces(study.table, predictor.design) if predictor else study.table.batches
    totals = batches.reduce(step, merge, "Measuring subjects").sort("label")
    counts, sums, squares = (totals[name].to_numpy() for name in ("count", "sum", "square"))
    block = Block(column, "levels", 0, (), levels=tuple(totals["label"]))
    return block, shrunken_means(counts, sums, float(squares.sum()))
