"""The picture of a command's result."""

from typing import cast

from matplotlib.figure import Figure

from fitline.views.plots import changes, curves
from fitline.views.plots.canvas import new_axes
from fitline.workflow.bias_variance import BiasVariance
from fitline.workflow.tuning import Tuning
from fitline.workflow.whatif import WhatIf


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
