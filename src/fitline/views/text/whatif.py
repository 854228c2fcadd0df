"""The answer to a what-if, in words and as JSON."""

from fitline.predicting.whatif import Change, WhatIf
from fitline.views.document import Document, Grid
from fitline.wording import counted, listed, number, signed

_METHODS = {
    "HC3": "from robust (HC3) standard errors",
    "jackknife": "from refits that each leave out part of the training rows",
}


def whatif_document(answer: WhatIf) -> Document:
    if answer.unused and not answer.overall.mean and (answer.before == answer.after).all():
        return [f"With {answer.description}, no prediction changes. {_unused(answer)}"]
    groups = {"All": answer.overall}
    if answer.changed and answer.changed.rows < answer.overall.rows:
        groups = {"Those that change": answer.changed} | groups
    if answer.inside and answer.rows_outside:
        groups["Within the training range"] = answer.inside
    rows = [[name, *_cells(change)] for name, change in groups.items()]
    header = ["Rows", "Count", "Before", "After", "Change", interval_name(answer)]
    caution = "This is an association in the training rows: making the change may not cause it."
    if answer.method:
        source = _METHODS.get(answer.method, f"from {answer.method} standard errors")
        caution += f" The interval, {source}, assumes that the model is right."
    lead = f"{_headline(answer)} {_unused(answer)}" if answer.unused else _headline(answer)
    return [lead, Grid(header, rows), _reach(answer), caution]


def _unused(answer: WhatIf) -> str:
    names = listed(answer.unused, "or")
    return (
        f"The {answer.model} model does not use {names}, at least at these values. That is no "
        f"evidence that {names} has no effect on {answer.target}, so there is no interval. To "
        "estimate the effect, fit a --formula that has it."
    )


def interval_name(answer: WhatIf) -> str:
    return f"{100 * answer.level:.10g}% interval"


def _headline(answer: WhatIf) -> str:
    change, every = answer.changed, answer.overall
    if change is None:
        return f"With {answer.description}, no row of {answer.origin} changes."
    start = f"With {answer.description}, the {answer.model} model's prediction of {answer.target}"
    rows = f"{counted(change.rows, 'row')} of {answer.origin}"
    if change.rows < every.rows:
        rows = f"the {rows} that {'changes' if change.rows == 1 else 'change'}"
    if not change.mean:
        return f"{start} is on average the same over {rows}."
    size = f"{number(abs(change.mean), 3)} {'higher' if change.mean > 0 else 'lower'}"
    sentence = f"{start} is on average {size} over {rows}."
    if change.lower is not None and change.upper is not None and change.lower < 0 < change.upper:
        sentence += " That cannot be told from no change."
    if change.rows < every.rows:
        sentence += (
            f" Over all {every.rows:,}, counting those that stay as they are, the change is "
            f"{signed(every.mean)}."
        )
    return sentence


def _reach(answer: WhatIf) -> str:
    outside, rows = answer.rows_outside, answer.overall.rows
    if not outside:
        return "Every changed value stays within the range that the model learned from."
    if outside == rows:
        return "Every row ends outside the range that the model learned from, so this is a guess."
    return (
        f"{outside:,} of {rows:,} rows ({100 * outside / rows:.3g}%) "
        f"{'ends' if outside == 1 else 'end'} outside the range that the model learned from, "
        "where it can only guess. The last line is the safer answer."
    )


def _cells(change: Change) -> list[str]:
    before, after = number(change.baseline), number(change.baseline + change.mean)
    span = " to ".join(signed(end) for end in (change.lower, change.upper) if end is not None)
    return [f"{change.rows:,}", before, after, signed(change.mean), span or "none"]


def whatif_record(answer: WhatIf) -> dict[str, object]:
    def described(change: Change) -> dict[str, object]:
        return {"mean_change" if key == "mean" else key: own for key, own in vars(change).items()}

    return {
        "model": answer.model,
        "target": answer.target,
        "scenario": answer.description,
        **described(answer.overall),
        "level": answer.level,
        "interval_method": answer.method,
        "unused": answer.unused,
        "rows_outside": answer.rows_outside,
        "share_outside": answer.rows_outside / answer.overall.rows,
        "changed": answer.changed and described(answer.changed),
        "inside": answer.inside and described(answer.inside),
    }
