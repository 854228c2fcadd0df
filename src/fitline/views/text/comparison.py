"""The screen that `fit` prints, and its JSON."""

import math
from collections.abc import Iterator, Sequence

from fitline.comparing.comparison import Comparison, Entry
from fitline.diagnostics.assessment import Assessment
from fitline.diagnostics.checks import Check
from fitline.diagnostics.standing import LARGE_SHARE, Standing
from fitline.models import registry
from fitline.models.method import FittedLine
from fitline.views.document import (
    WIDEST_CELL,
    Bullets,
    Document,
    Grid,
    Heading,
    Lines,
    Part,
    bullets,
    starred,
)
from fitline.views.text.inference import brief_document, coefficients_document
from fitline.views.text.model import (
    METRIC_NAMES,
    equation_lines,
    metric_cells,
    model_record,
    settings_text,
)
from fitline.views.text.parts import parts_document
from fitline.wording import counted, listed, number

_MOST_TERMS = 10
_MOST_TESTED = 8
_MOST_CHECKS = 3
_MOST_MODELS = 10
_NO_COST = 1e-3
_NO_SKILL = "No model does clearly better than predicting the mean."


def comparison_document(found: Assessment) -> Document:
    comparison = found.comparison
    has_formula = bool(comparison.options.settings.formula)
    parts: Document = [
        introduction(comparison),
        *(explanation(found) if has_formula else ()),
        split_sentence(comparison),
        Heading(f"Error on rows that each model had not seen ({comparison.validation})"),
        *_short_ranking(comparison),
        verdict(comparison, found.standing),
        readable_sentence(comparison),
        subject_sentence(comparison),
        *(() if has_formula else explanation(found)),
        *problems(comparison, found.checks),
    ]
    return [part for part in parts if part]


def problems(comparison: Comparison, checks: Sequence[Check]) -> Document:
    """Those of the best model come first and, among them, a row that may be a mistake."""
    found = [check for check in checks if check.material]
    found.sort(key=lambda check: (check.model != comparison.best, check.kind != "influence"))
    items = [f"{check.finding} {check.remedy}" for check in found[:_MOST_CHECKS]]
    if rest := [check.kind for check in found[_MOST_CHECKS:]]:
        items.append(f"Also found: {listed(rest)}. See --report or --json.")
    return [Heading("Checks"), Bullets(items)] if found else []


def introduction(comparison: Comparison) -> str:
    used, read = comparison.rows_used, comparison.rows_read
    rows = counted(read, "row") if used == read else f"{used:,} of {read:,} rows"
    features = comparison.features
    inputs = listed(features) if len(features) <= 6 else counted(len(features), "column")
    if weights := comparison.pick.predictor.card.weights:
        rows += f" weighted by {weights}"
    return f"{comparison.origin}: {rows}, predicting {comparison.target} from {inputs}."


def split_sentence(comparison: Comparison) -> str:
    reason = comparison.split_reason
    return reason and f"{reason} --split shuffled deals the rows at random."


def subject_sentence(comparison: Comparison) -> str:
    predictor = comparison.pick.predictor
    new, known = predictor.card.held_out, predictor.card.known_subjects
    if not (new and known and predictor.subjects):
        return ""
    subject = predictor.subjects.block.source
    own = ", whose own effect is added" * bool(predictor.subjects.effects.any())
    when = " at later times" * comparison.known_are_later
    return (
        f"For a new {subject} its RMSE is {number(new.rmse)} (R² {metric_cells(new)[-1]}). For a "
        f"known one{when}{own}, it is {number(known.rmse)} (R² {metric_cells(known)[-1]})."
    )


def _short_ranking(comparison: Comparison) -> Document:
    """Of a long default comparison, the models furthest behind are only named."""
    names = list(comparison.entries)
    if comparison.options.models or len(names) <= _MOST_MODELS + 1:
        return [ranking_grid(comparison)]
    kept = comparison.best, "mean", "ols"
    spare = [name for name in names if name not in kept and not registry.method(name).is_baseline]
    hidden = spare[_MOST_MODELS - len(names) :]
    behind = f"{listed(hidden, most=len(hidden))} did worse than {spare[-len(hidden) - 1]}."
    return [ranking_grid(comparison, hidden), f"{behind} --json has every model."]


def ranking_grid(comparison: Comparison, hidden: Sequence[str] = ()) -> Grid:
    rows = [
        [
            starred(name, name == comparison.best),
            *metric_cells(entry.held_out),
            settings_text(entry.predictor.settings, WIDEST_CELL),
        ]
        for name, entry in comparison.entries.items()
        if name not in hidden
    ]
    return Grid(["  Model", *METRIC_NAMES, "Settings"], rows, left=(0, 5))


def verdict(comparison: Comparison, found: Standing) -> str:
    """Which model was picked, and how sure its lead is."""
    entries, best, pick = comparison.entries, comparison.best, comparison.pick
    sentences = [
        f"{'Best' if len(entries) > 1 else 'Model'}: {best} ({pick.predictor.title}), "
        f"off by {number(pick.held_out.mae, 3)} on average."
    ]
    if pick.held_out.r2 is None:
        return f"{sentences[0]} {comparison.target} is constant, so there is nothing to predict."
    if found.is_exact:
        sentences.append("That is exact, but for rounding.")
    elif best != "mean":
        sentences += [*_lead(comparison, found), *_skill(comparison, found)]
    elif len(entries) > 1:
        sentences.append(_NO_SKILL)
    for name, entry in entries.items():
        if entry.flaw and entry.gap.rmse < 0:
            sentences.append(f"{name} scores better, but {entry.flaw}.")
    return " ".join(sentences)


def readable_sentence(comparison: Comparison) -> str:
    """If the pick has no equation, the best model that has one, and what it would cost."""
    pick = comparison.pick
    if not pick.predictor.card.readable:
        return ""
    name, rmse = pick.predictor.card.readable
    gap, own = comparison.entries[name].gap, pick.held_out.rmse
    both = _against(rmse, own)
    if gap.rmse < -_NO_COST * own:
        return f"Best readable model: {name}, which also scored better here ({both})."
    if gap.rmse <= _NO_COST * own:
        return f"Best readable model: {name}. Choosing it would cost nothing that shows ({both})."
    times = rmse / own if own else math.inf
    cost = f"{100 * (times - 1):.2g}% more error" if times < 1.995 else "twice the error or more"
    doubt = "" if gap.clear else ", though that could be luck"
    return f"Best readable model: {name}. Choosing it would cost {cost} ({both}){doubt}."


def _against(rmse: float, other: float) -> str:
    return f"RMSE {number(rmse)} against {number(other)}"


def _lead(comparison: Comparison, found: Standing) -> Iterator[str]:
    """The pick against the models that tie with it, and the nearest that does not."""
    entries, best, tied = comparison.sound_entries, comparison.best, found.tied
    if tied:
        yield f"{listed(tied)} {'score' if len(tied) > 1 else 'scores'} all but the same."
    rival = next((name for name in entries if name not in (best, *tied)), None)
    if rival is None or (rival == "mean" and found.skill != "clear"):
        return
    gap, rmse = entries[rival].gap, entries[best].held_out.rmse
    size = f"{number(abs(gap.rmse), 2)} ± {number(gap.uncertainty, 2)} in RMSE"
    both = _against(rmse, entries[rival].held_out.rmse)
    if gap.rmse < 0 and gap.clear:
        yield f"{rival} has a lower error, but {best} is preferred ({both})."
    elif gap.rmse < 0 and not gap.material and registry.model_names([best, rival])[0] == best:
        yield (
            f"{rival} scores a little better, but the gap ({size}) is within its uncertainty "
            "and too small to matter, so the simpler model is preferred."
        )
    elif gap.rmse < 0:
        units = "these few periods" if comparison.dataset.plan.in_time_order else "a few rows"
        yield (
            f"{rival} scores better, but the gap ({size}) could be luck with {units}, so {best} "
            "is preferred."
        )
    elif rival in found.beaten:
        yield f"Its lead over {rival} ({size if gap.clear else both}) is clear."
    elif gap.rmse > LARGE_SHARE * rmse:
        yield f"Its lead over {rival} ({both}) is large, but too uneven to rule out luck."
    else:
        yield f"Its lead over {rival} ({size}) is within its uncertainty."


def _skill(comparison: Comparison, found: Standing) -> Iterator[str]:
    pick = comparison.pick
    both = _against(pick.held_out.rmse, found.mean_rmse)
    if found.is_unbeaten_baseline:
        yield f"No model forecasts clearly better than {pick.predictor.title}."
    elif found.skill == "none":
        yield _NO_SKILL
    elif found.skill == "slight":
        yield f"It does only slightly better than predicting the mean ({both})."
    elif found.skill == "unsure":
        yield f"It is ahead of predicting the mean ({both}), but too unevenly to rule out luck."


def explanation(found: Assessment) -> Iterator[Part]:
    """What the best model found, and the best equation. Findings stay with their own model."""
    comparison, shown, card = found.comparison, found.equation, found.best.predictor.card
    if card.formula and (inference := found.best.predictor.fitted.inference):
        yield from (Heading(card.formula), *coefficients_document(inference))
        yield from bullets(card.findings)
        return
    if findings := own_findings(found):
        yield from (Heading(f"What {comparison.best} found"), Bullets(findings))
    if shown:
        yield from (equation_heading(shown, found.best), main_terms(comparison, shown))
        yield from parts_document(shown.predictor, _MOST_TERMS)
        yield from map(tangled_sentence, found.tangled_parts)
        if (inference := shown.predictor.fitted.inference) and not inference.layout.is_written:
            yield from brief_document(inference, _MOST_TESTED)
        yield from bullets(shown.predictor.card.findings)
    for name, entry in comparison.entries.items():
        if (inference := entry.predictor.fitted.inference) and inference.layout.is_written:
            yield from (Heading(f"Your own terms ({name})"), *coefficients_document(inference))


def tangled_sentence(names: Sequence[str]) -> str:
    return (
        f"{listed(names)} move together, so their parts can offset each other: only their sum can "
        "be read."
    )


def own_findings(found: Assessment) -> list[str]:
    """The pick's, without those that it shares with the model whose equation follows."""
    told = found.equation.predictor.card.findings if found.equation else ()
    return [finding for finding in found.best.predictor.card.findings if finding not in told]


def main_terms(comparison: Comparison, entry: Entry) -> Lines:
    """The entry's equation, with only the largest of many terms."""
    dataset, sizes = comparison.dataset, None
    if isinstance(fitted := entry.predictor.fitted, FittedLine):
        effects = abs(fitted.line.coefficients) * dataset.summary(dataset.plan.final).x_sd
        sizes = dict(zip(dataset.design.names, effects, strict=True))
    return equation_lines(entry.predictor, 4, _MOST_TERMS, sizes)


def equation_heading(shown: Entry, best: Entry) -> Heading:
    both = _against(shown.held_out.rmse, best.held_out.rmse)
    other = f"The best equation, from {shown.name} ({both})"
    return Heading("Its equation" if shown is best else other)


def comparison_record(found: Assessment) -> dict[str, object]:
    comparison = found.comparison
    return {
        "target": comparison.target,
        "features": comparison.features,
        "rows": {
            "read": comparison.rows_read,
            "used": comparison.rows_used,
            "scored": comparison.rows_scored,
        },
        "source": comparison.origin,
        "validation": comparison.validation,
        "split_reason": comparison.split_reason or None,
        "best": comparison.best,
        "verdict": verdict(comparison, found.standing),
        "checks": found.checks,
        "models": {
            name: model_record(entry.predictor)
            | {"gap_to_best": entry.gap, "flaw": entry.flaw or None}
            for name, entry in comparison.entries.items()
        },
    }
