"""The picture of a command's result."""

from typing import cast

from matplotlib.figure import Figure

from fitline.predicting.whatif import WhatIf
from fitline.tuning.bias_variance import BiasVariance
from fitline.tuning.curves import Tuning
from fitline.views.figures import changes, curves
from fitline.views.figures.canvas import new_axes


def overview(record: Tuning | BiasVariance | WhatIf) -> Figure:
    match record:
        case Tuning():
            axes = new_axes(2 if record.coefficients else 1)
            curves.tuning(axes[0], record)
            for ax in axes[1:]:
                curves.paths(ax, record)
        case BiasVariance():
            axes = new_axes(2)
            curves.bias_variance(axes[0], record)
            curves.learning(axes[1], record.learning)
        case WhatIf():
            axes = new_axes()
            changes.whatif(axes[0], record)
    return cast(Figure, axes[0].figure)
