"""The main job: fit every model in every fold, score them on the same rows, and pick one."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from fitline.arrays import Floats
from fitline.budgets import samples
from fitline.budgets.threads import FORMULA_WIDTH_FOR_BLAS_THREADS
from fitline.comparing.bounds import natural_bounds
from fitline.comparing.dependence import dependence_notices
from fitline.comparing.far_rows import FarRows, far_rows
from fitline.comparing.fitting import fit_folds
from fitline.comparing.flaws import flaws
from fitline.comparing.subjects import with_known_subjects
from fitline.comparing.suspects import suspects
from fitline.evaluation.metrics import Errors, Metrics
from fitline.evaluation.ranking import Gap, Ranking
from fitline.execution.threads import parallel_map, serial_blas
from fitline.models import registry
from fitline.models.method import DEVIANCE, Method
from fitline.models.scoring import UNBOUNDED, FoldModels, score_source
from fitline.predicting.model import Card, Predictor
from fitline.study.options import FitOptions
from fitline.study.split_table import SplitTable
from fitline.tables.profiles import ColumnProfile
from fitline.training.dataset import Dataset
from fitline.training.preparation import with_training_defaults
from fitline.training.rows import Rows
from fitline.training.training_set import TrainingSet

LEAST_SKILL = 0.01
"""A lead over the mean that is worth a word, as a share of the RMSE. That is an R² of 0.02."""


@dataclass(frozen=True)
class Entry:
    """One model of a comparison."""

    predictor: Predictor
    held_out: Metrics
    training: Metrics
    gap: Gap
    """To the model that was picked; negative where this one's error is lower."""
    folds: tuple[FoldModels, ...]
    """The same method, fitted without each held-out set in turn."""
    predictions: Floats
    """Of `Comparison.scored`, each made by the fold that had not seen the row."""
    flaw: str = ""
    """Why it may not be picked, whatever its held-out error."""

    @property
    def name(self) -> str:
        return self.predictor.card.name

    @property
    def is_line(self) -> bool:
        """Whether it is a line in the design's columns, and has a slope."""
        line = self.predictor.fitted.as_linear()
        return bool(line and line.coefficients.any())


@dataclass(frozen=True)
class Comparison:
    options: FitOptions
    origin: str
    files: tuple[Path, ...]
    target: str
    features: tuple[str, ...]
    profiles: dict[str, ColumnProfile]
    """Of the target and the features, in the rows used."""
    rows_read: int
    rows_used: int
    rows_scored: int
    validation: str
    split_reason: str
    """Why the rows were split so, if the table decided."""
    known_are_later: bool
    """Whether the pick's error on known subjects is that at later times."""
    entries: dict[str, Entry]
    """Lowest held-out error first."""
    best: str
    notices: tuple[str, ...]
    dataset: Dataset
    """Every row or a sample, in memory, for what is asked later."""
    scored: Rows
    """The held-out rows, or a sample of them."""
    far_rows: FarRows | None
    suspects: Rows | None
    """The rows that could sway least squares, if a pass was needed to find them."""

    @property
    def pick(self) -> Entry:
        return self.entries[self.best]

    @property
    def sound_entries(self) -> dict[str, Entry]:
        return {name: entry for name, entry in self.entries.items() if not entry.flaw}

    def held_out_sample(self, model: str, limit: int) -> tuple[Rows, Floats]:
        """At most `limit` of the scored rows, and the model's predictions of them."""
        rows = self.dataset.thinned(self.scored, limit)
        places = np.searchsorted(self.scored.positions, rows.positions)
        return rows, self.entries[model].predictions[places]

    def gathered(self) -> "Comparison":
        """With final models that no longer need the cluster that they were fitted on."""

        def gather(entry: Entry) -> Entry:
            fitted = entry.predictor.fitted.for_saving()
            return replace(entry, predictor=replace(entry.predictor, fitted=fitted))

        return replace(self, entries={name: gather(e) for name, e in self.entries.items()})


@dataclass(frozen=True)
class _Scores:
    folds: list[Errors]
    training: list[Metrics]
    rows: Rows
    predictions: Floats


def compare(study: SplitTable) -> Comparison:
    dataset, notices = study.dataset(study.options.degree)
    is_narrow = dataset.design.width <= FORMULA_WIDTH_FOR_BLAS_THREADS
    with serial_blas() if is_narrow and study.options.settings.formula else nullcontext():
        return _compared(study, dataset, notices)


def _compared(study: SplitTable, dataset: Dataset, notices: tuple[str, ...]) -> Comparison:
    options = study.options
    training = TrainingSet(dataset, dataset.plan.final, final=True)
    objections = {
        name: None if options.models else registry.method(name).objection(training)
        for name in options.model_names
        if options.models or registry.method(name).applies(training)
    }
    formula = options.settings.formula
    if not formula:  # A formula's own columns are what counts, and its fit speaks of those.
        notices += tuple(dependence_notices(training, study.target))
    notices += tuple(filter(None, objections.values()))
    names = [name for name, objection in objections.items() if not objection]
    methods = [registry.method(name) for name in names]
    # The models that a user names stay as the textbook has them.
    profile = study.table.profile(study.target)
    bounds = UNBOUNDED if options.models else natural_bounds(profile, dataset.sample.y)
    folds, final = fit_folds(training, names, options.settings, bounds)
    scores = _score(dataset, folds, final)
    ranking = Ranking(scores.folds, scores.rows.y - scores.predictions, scores.rows.weights)
    shown = _shown(methods, ranking) if not options.models else list(range(len(names)))
    examined = {} if options.models else {model: final.fits[model] for model in shown}
    flawed = flaws(training, ranking, examined, scores.training)
    best = _picked(methods, ranking, [model for model in shown if model not in flawed])
    design = with_training_defaults(dataset.design, dataset.summary(training.parts).x_mean)

    def entry(model: int) -> Entry:
        fitted, held_out = final.fits[model], ranking.total.metrics(model)
        card = Card(
            names[model],
            study.target,
            training.count,
            study.splitting.description,
            held_out,
            scores.training[model],
            fitted.findings(design, study.target, [fold.fits[model] for fold in folds]),
            study.weights,
            formula=formula.text if formula else None,
        )
        return Entry(
            Predictor(card, design, final.preparation, fitted, bounds=bounds),
            held_out,
            scores.training[model],
            ranking.gap(model, best),
            tuple(fold.only([model]) for fold in folds),
            scores.predictions[model],
            flawed.get(model, ""),
        )

    notices = (*study.notices, *notices, *(n for m in shown for n in final.fits[m].notices()))
    held_out = sum(dataset.count_in(fold.parts) for fold in folds)
    if ranking.total.count < held_out:
        notices += (
            f"To save time, every model was scored on the same sample of "
            f"{ranking.total.count:,} of the {held_out:,} held-out rows.",
        )
    entries = {names[model]: entry(model) for model in ranking.order(shown)}
    entries = _naming_readable(entries)
    known_are_later = False
    if study.splitting.group and not options.group:
        picked = entries[names[best]]
        known, known_are_later = with_known_subjects(study, dataset, picked.predictor)
        entries[names[best]] = replace(picked, predictor=known)
    return Comparison(
        options=options,
        origin=study.table.origin,
        files=study.table.files,
        target=study.target,
        features=design.sources,
        profiles={name: study.table.profile(name) for name in (study.target, *design.sources)},
        rows_read=study.rows_read,
        rows_used=dataset.count,
        rows_scored=ranking.total.count,
        validation=study.splitting.description,
        split_reason=study.splitting.reason,
        known_are_later=known_are_later,
        entries=entries,
        best=names[best],
        notices=tuple(dict.fromkeys(notices)),
        dataset=dataset.detached(),
        scored=scores.rows,
        suspects=suspects(dataset, (entry.predictor for entry in entries.values())),
        far_rows=_far_rows(dataset, entries.values(), ranking.total.count),
    )


def _picked(methods: Sequence[Method], ranking: Ranking, models: Sequence[int]) -> int:
    baselines = [model for model in models if methods[model].is_baseline]
    if forecasts := [m for m in models if methods[m].needs_timeline and m not in baselines]:
        return ranking.pick_forward(models, forecasts[0], baselines)
    return ranking.pick(models, [model for model in models if methods[model].loss == DEVIANCE])


def _naming_readable(entries: dict[str, Entry]) -> dict[str, Entry]:
    """Each model that cannot be written down learns which is the best one that can."""
    if len(entries) == 1:  # There is no other, and writing down many levels takes a while.
        return entries
    opaque = [
        name
        for name, entry in entries.items()
        if not entry.predictor.fitted.as_linear() and entry.predictor.expression() is None
    ]
    # One that does no better than the mean has nothing to read.
    bar = (1 - LEAST_SKILL) * entries["mean"].held_out.rmse if "mean" in entries else np.inf
    readable = (
        (name, entry.held_out.rmse)
        for name, entry in entries.items()
        if not (name in opaque or entry.flaw or registry.method(name).is_baseline)
        and entry.held_out.rmse < bar
    )
    best, told = next(readable, None), dict(entries)
    for name in opaque:
        predictor = entries[name].predictor
        card = replace(predictor.card, readable=best)
        told[name] = replace(entries[name], predictor=replace(predictor, card=card))
    return told


def _score(dataset: Dataset, folds: list[FoldModels], final: FoldModels) -> _Scores:
    """Where a model is slow to predict, all are compared on the rows that it can afford."""
    limits = [fit.scoring_limit() or dataset.count for fit in final.fits]
    slow = [model for model, limit in enumerate(limits) if limit < dataset.count]
    quick = [model for model in range(len(limits)) if model not in slow]
    held_out = dataset.rows_in(tuple(part for fold in folds for part in fold.parts))
    rows = dataset.thinned(held_out, min(limits))
    trained = dataset.thinned(dataset.rows_in(final.parts), min(limits))

    tasks = [(final.only(slow), trained), *((fold, rows) for fold in folds)]
    threads = None if rows.x.size > samples.FOLD_VALUES_FOR_THREADS else 1
    (slow_total, _), *scores = parallel_map(
        lambda t: t[0].score_sample(t[1], dataset), tasks, threads
    )
    predictions = np.empty((len(limits), len(rows)))
    for fold, (_, predicted) in zip(folds, scores, strict=True):
        predictions[:, rows.among(fold.parts)] = predicted
    totals = [total for total, _ in scores]
    training = {model: slow_total.metrics(place) for place, model in enumerate(slow)}

    if quick:
        unscored = [] if slow or dataset.in_memory else folds
        quick_total, *whole = score_source([final.only(quick), *unscored], dataset.source)
        training |= {model: quick_total.metrics(place) for place, model in enumerate(quick)}
        totals = whole or totals
    return _Scores(totals, [training[model] for model in range(len(limits))], rows, predictions)


def _far_rows(dataset: Dataset, entries: Iterable[Entry], rows_scored: int) -> FarRows | None:
    """The rows that dominate the first quick model's error, unless every row was examined."""
    quick = (entry for entry in entries if not entry.predictor.fitted.scoring_limit())
    held_out = sum(dataset.count_in(split.test) for split in dataset.plan.splits)
    if (dataset.in_memory and rows_scored == held_out) or not (entry := next(quick, None)):
        return None
    scores = (entry.held_out, rows_scored), (entry.training, dataset.count)
    return far_rows(dataset, entry.folds, scores)


def _shown(methods: Sequence[Method], ranking: Ranking) -> list[int]:
    plain = [model for model, method in enumerate(methods) if not method.only_if_clearly_best]
    gaps = [ranking.gap(ranking.order(plain)[0], model) for model in range(len(methods))]
    return [
        model
        for model, gap in enumerate(gaps)
        if model in plain or (gap.rmse > 0 and gap.clear and gap.material)
    ]
