"""A what-if, row by row."""

from matplotlib.axes import Axes

from fitline.predicting.whatif import WhatIf
from fitline.views.figures.canvas import BLUE, INK, RED, Key, finished, guide
from fitline.views.figures.points import dots
from fitline.views.text.whatif import interval_name
from fitline.wording import number


def whatif(ax: Axes, answer: WhatIf) -> Axes:
    changes, overall, key = answer.after - answer.before, answer.overall, Key()
    for rows, count, place, colour, marker in (
        (~answer.outside, overall.rows - answer.rows_outside, "within", BLUE, "o"),
        (answer.outside, answer.rows_outside, "outside", RED, "^"),
    ):
        if count:
            drawn = dots(ax, answer.before[rows], changes[rows], colour, marker)
            key.append((drawn, f"{place} the training range ({count:,})"))
    guide(ax, y=0)
    key.append((ax.axhline(overall.mean, color=INK), f"mean of all rows {number(overall.mean, 3)}"))
    if overall.lower is not None and overall.upper is not None:
        band = ax.axhspan(overall.lower, overall.upper, color=INK, alpha=0.12, linewidth=0)
        key.append((band, interval_name(answer)))
    notes = [answer.description]
    if len(changes) < overall.rows:
        notes.append(f"a sample of {len(changes):,} of {overall.rows:,} rows")
    return finished(ax, f"Predicted {answer.target}, before", "Change in prediction", key, notes)
