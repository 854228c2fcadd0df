"""The screen that `fit` prints, and its JSON."""

from collections.abc import Sequence

from fitline.comparing.comparison import Comparison, Entry
from fitline.diagnostics.checks import Check
from fitline.views.document import WIDEST_CELL, Bullets, Document, Grid, Heading
from fitline.views.text.inference import brief_document
from fitline.views.text.model import (
    METRIC_NAMES,
    equation_lines,
    metric_cells,
    model_record,
    settings_text,
)
from fitline.wording import counted, listed, number

_MOST_TERMS = 10
_MOST_TESTED = 8
_MOST_CHECKS = 3
_NO_SKILL = 0.02


def comparison_document(comparison: Comparison, checks: Sequence[Check]) -> Document:
    return [
        introduction(comparison),
        *filter(None, [split_sentence(comparison)]),
        Heading(f"Error on rows that each model had not seen ({comparison.validation})"),
        ranking_grid(comparison),
        verdict(comparison),
        *filter(None, [subject_sentence(comparison)]),
        *explanation(comparison),
        *problems(comparison, checks),
    ]


def problems(comparison: Comparison, checks: Sequence[Check]) -> Document:
    """Those of the best model come first."""
    found = [check for check in checks if check.material]
    found.sort(key=lambda check: check.model != comparison.best)
    items = [f"{check.finding} {check.remedy}" for check in found[:_MOST_CHECKS]]
    if rest := [check.kind for check in found[_MOST_CHECKS:]]:
        items.append(f"Also found: {listed(rest)}. See --report or --json.")
    return [Heading("Checks"), Bullets(items)] if found else []


def introduction(comparison: Comparison) -> str:
    used, read = comparison.rows_used, comparison.rows_read
    rows = counted(read, "row") if used == read else f"{used:,} of {read:,} rows"
    features = comparison.features
    inputs = listed(features) if len(features) <= 6 else counted(len(features), "column")
    if weights := comparison.entries[comparison.best].predictor.card.weights:
        rows += f" weighted by {weights}"
    return f"{comparison.origin}: {rows}, predicting {comparison.target} from {inputs}."


def split_sentence(comparison: Comparison) -> str:
    reason = comparison.split_reason
    return reason and f"{reason} --split shuffled deals the rows at random."


def subject_sentence(comparison: Comparison) -> str:
    predictor = comparison.entries[comparison.best].predictor
    new, known = predictor.card.held_out, predictor.card.known_subjects
    if not (new and known and predictor.subjects):
        return ""
    subject = predictor.subjects.block.source
    own = ", whose own effect is added" * bool(predictor.subjects.effects.any())
    return (
        f"For a new {subject} its RMSE is {number(new.rmse)} (R² {metric_cells(new)[-1]}). For a "
        f"known one{own}, it is {number(known.rmse)} (R² {metric_cells(known)[-1]})."
    )


def ranking_grid(comparison: Comparison) -> Grid:
    rows = [
        [
            f"{'*' if name == comparison.best else ' '} {name}",
            *metric_cells(entry.held_out),
            settings_text(entry.predictor.settings, WIDEST_CELL),
        ]
        for name, entry in comparison.entries.items()
    ]
    return Grid(["  Model", *METRIC_NAMES, "Settings"], rows, left=(0, 5))


def verdict(comparison: Comparison) -> str:
    """Which model was picked, and how sure its lead is."""
    entries, best = comparison.entries, comparison.best
    pick = entries[best]
    sentences = [
        f"{'Best' if len(entries) > 1 else 'Model'}: {best} ({pick.predictor.title}), "
        f"off by {number(pick.held_out.mae, 3)} on average."
    ]
    if pick.held_out.r2 is None:
        return f"{sentences[0]} {comparison.target} is constant, so there is nothing to predict."
    if rival := next((name for name in entries if name != best), None):
        gap = entries[rival].gap
        size = f"{number(abs(gap.rmse), 2)} ± {number(gap.uncertainty, 2)} in RMSE"
        if not gap.clear and abs(gap.rmse) > gap.uncertainty:
            sentences.append(f"{rival} scores all but the same, and the simpler is preferred.")
        elif gap.rmse < 0 and gap.material:
            sentences.append(
                f"{rival} scores better, but the gap ({size}) could be luck with these few "
                f"periods, so {best} is preferred."
            )
        elif gap.rmse < 0:
            sentences.append(
                f"{rival} scores a little better, but the gap ({size}) is within its uncertainty "
                "and too small to matter, so the simpler model is preferred."
            )
        elif gap.clear:
            sentences.append(f"Its lead over {rival} ({size}) is clear.")
        else:
            sentences.append(f"Its lead over {rival} ({size}) is within its uncertainty.")
    if not beats_the_mean(comparison):
        sentences.append("No model does clearly better than predicting the mean.")
    return " ".join(sentences)


def beats_the_mean(comparison: Comparison) -> bool:
    r2, baseline = comparison.entries[comparison.best].held_out.r2, comparison.entries.get("mean")
    return r2 is not None and r2 >= _NO_SKILL and (not baseline or baseline.gap.clear)


def explanation(comparison: Comparison, most: int | None = _MOST_TERMS) -> Document:
    """What the best model found, and the best equation."""
    best, document = comparison.entries[comparison.best], Document()
    candidates = [best, *comparison.entries.values()]
    with_equation = [entry for entry in candidates if entry.predictor.equation]
    shown = next(filter(_has_terms, with_equation), None) if comparison.best != "mean" else best
    if shown and (equation := shown.predictor.equation):
        dataset, name = comparison.dataset, shown.predictor.card.name
        sizes = None
        if line := shown.predictor.fitted.as_linear():
            effects = abs(line.coefficients) * dataset.summary(dataset.plan.final).x_sd
            sizes = dict(zip(dataset.design.names, effects, strict=True))
        document += [
            Heading("Its equation" if shown is best else f"The best equation, from {name}"),
            equation_lines(equation, comparison.target, 4, most, sizes),
        ]
        if inference := shown.predictor.fitted.statistics():
            document += brief_document(inference, _MOST_TESTED if most else len(inference.names))
    if best.predictor.card.findings:
        document.append(Bullets(best.predictor.card.findings))
    return document


def _has_terms(entry: Entry) -> bool:
    equation = entry.predictor.equation
    return bool(equation and any(equation.coefficients.values()))


def comparison_record(comparison: Comparison, checks: Sequence[Check]) -> dict[str, object]:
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
        "verdict": verdict(comparison),
        "checks": checks,
        "models": {
            name: model_record(entry.predictor) | {"gap_to_best": entry.gap}
            for name, entry in comparison.entries.items()
        },
    }
