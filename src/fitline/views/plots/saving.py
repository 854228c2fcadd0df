"""Pictures as files. Matplotlib is imported only once there is something to draw."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError
from fitline.execution.files import PathLike, atomic_write, check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fitline.workflow.bias_variance import BiasVariance
    from fitline.workflow.tuning import Tuning
    from fitline.workflow.whatif import WhatIf

_FORMATS = "png", "svg", "pdf"
_DOTS_PER_INCH = 160
_settings_lock = threading.RLock()


def check_plot(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a destination that cannot work, before the work is done."""
    if _format(path) not in _FORMATS:
        raise FitlineError(f"Cannot draw to {path}. Give a name that ends in .png, .svg or .pdf.")
    check_output(path, inputs)


def _format(path: PathLike) -> str:
    return Path(path).suffix[1:].lower()


@contextmanager
def text_as_text(settings: dict[str, Any] | None = None) -> Iterator[None]:
    """In SVG the viewer's fonts draw the letters, so it is no loss that Matplotlib lacks some."""
    import matplotlib

    svg = {"svg.fonttype": "none", "svg.hashsalt": "fitline", "svg.image_inline": True}
    with _settings_lock, matplotlib.rc_context((settings or {}) | svg), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def save_figure(figure: Figure, path: PathLike, dpi: float | None = None) -> None:
    check_plot(path)
    with text_as_text(), atomic_write(path) as file:
        figure.savefig(file, format=_format(path), dpi=dpi or _DOTS_PER_INCH)


def save_plot(record: Tuning | BiasVariance | WhatIf, path: PathLike) -> None:
    """The picture that a command draws for `--plot`."""
    from fitline.views.plots.overview import overview

    save_figure(overview(record), path)
