"""Fits every model of a comparison to each training set, with none fitted twice."""

from collections.abc import Sequence
from dataclasses import replace

from fitline.budgets import samples
from fitline.evaluation.folds import FoldParts
from fitline.execution.progress import tracked
from fitline.execution.threads import parallel_map, parallel_stream
from fitline.models import registry
from fitline.models.combination import Combination
from fitline.models.method import Fitted
from fitline.models.scoring import Bounds, FoldModels
from fitline.models.settings import Settings
from fitline.training.training_set import TrainingSet


def fit_folds(
    final: TrainingSet, names: Sequence[str], settings: Settings, bounds: Bounds
) -> tuple[list[FoldModels], FoldModels]:
    """The models for each held-out set, and the final ones."""
    dataset, plan = final.dataset, final.dataset.plan
    methods = {name: registry.method(name) for name in names}
    combinations = {n: method for n, method in methods.items() if isinstance(method, Combination)}
    members = {name: method.members(final) for name, method in combinations.items()}
    plain = list(dict.fromkeys(own for name in names for own in members.get(name, [name])))
    settings = replace(settings, every_row=len(plain) == 1, bounds=bounds)

    def training_set(parts: FoldParts) -> TrainingSet:
        return final if parts == plan.final else TrainingSet(dataset, parts)

    def fit(parts: FoldParts) -> FoldModels:
        training = training_set(parts)
        # Sets take the models in opposite orders, so that threads seldom both want the interpreter.
        order = plain[::-1] if side_by_side and sets.index(parts) % 2 else plain
        done = {name: registry.method(name).fit(training, settings) for name in order}
        training.drop_shared()  # The final set outlives the other folds' fits.
        return FoldModels(training.preparation, tuple(map(done.__getitem__, plain)), parts, bounds)

    sets = list(dict.fromkeys([plan.final, *(split.train for split in plan.splits)]))
    # Out of memory, the threads are better spent on each pass over the rows.
    side_by_side = dataset.in_memory and dataset.sample.x.size > samples.FOLD_VALUES_FOR_THREADS
    stream = parallel_stream(fit, sets) if side_by_side and len(sets) > 1 else map(fit, sets)
    fitted = dict(zip(sets, tracked(stream, "Fitting", len(sets)), strict=True))
    fits: dict[FoldParts, dict[str, Fitted]] = {
        parts: dict(zip(plain, models.fits, strict=True)) for parts, models in fitted.items()
    }

    for name, method in combinations.items():
        places = [plain.index(member) for member in members[name]]
        folds = [replace(fitted[s.train].only(places), parts=s.test) for s in plan.splits]
        found = parallel_map(
            lambda f: f.held_out_errors(dataset), folds, None if side_by_side else 1
        )
        errors = {fold.parts: each for fold, each in zip(folds, found, strict=True)}
        for parts, own in fits.items():
            # It may learn only from the errors on its own training rows.
            is_own = set(parts).issuperset
            within = [each for test in filter(is_own, errors) for each in errors[test]]
            taken = {member: own[member] for member in members[name]}
            own[name] = method.combine(training_set(parts), settings, taken, within)

    def asked(parts: FoldParts, scored: FoldParts) -> FoldModels:
        return replace(fitted[parts], fits=tuple(fits[parts][name] for name in names), parts=scored)

    return [asked(split.train, split.test) for split in plan.splits], asked(plan.final, plan.final)
