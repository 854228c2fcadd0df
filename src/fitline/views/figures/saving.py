"""Pictures as files. Matplotlib is imported only once there is something to draw."""

from __future__ import annotations

import re
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fitline.errors import FitlineError, FitlineWarning
from fitline.execution.files import PathLike, atomic_write, check_output

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from fitline.predicting.whatif import WhatIf
    from fitline.tuning.bias_variance import BiasVariance
    from fitline.tuning.curves import Tuning

_FORMATS = "png", "svg", "pdf"
_DOTS_PER_INCH = 160
_LACKING = "Glyph .* missing from font"
_settings_lock = threading.RLock()


def check_plot(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Refuse a destination that cannot work, before the work is done."""
    if _format(path) not in _FORMATS:
        raise FitlineError(f"Cannot draw to {path}. Give a name that ends in .png, .svg or .pdf.")
    check_output(path, inputs)


def _format(path: PathLike) -> str:
    return Path(path).suffix[1:].lower()


@contextmanager
def text_as_text(settings: dict[str, Any] | None = None) -> Iterator[list[str]]:
    """In SVG the viewer's fonts draw the letters. Gives Matplotlib's reports of those it lacks."""
    import matplotlib

    svg: Any = {"svg.fonttype": "none", "svg.hashsalt": "fitline", "svg.image_inline": True}
    lacking: list[str] = []
    with _settings_lock, matplotlib.rc_context((settings or {}) | svg), warnings.catch_warnings():
        show = warnings.showwarning
        warnings.filterwarnings("always", _LACKING)
        warnings.showwarning = lambda message, *rest, **more: (
            lacking.append(str(message))
            if re.match(_LACKING, str(message))
            else show(message, *rest, **more)
        )
        yield lacking


def save_figure(figure: Figure, path: PathLike, dpi: float | None = None) -> None:
    check_plot(path)
    with text_as_text() as lacking, atomic_write(path) as file:
        figure.savefig(file, format=_format(path), dpi=dpi or _DOTS_PER_INCH)
    if lacking and _format(path) != "svg":
        notice = f"No installed font has every letter in {path}. Save it as .svg to keep them all."
        warnings.warn(notice, FitlineWarning, stacklevel=3)


def save_plot(record: Tuning | BiasVariance | WhatIf, path: PathLike) -> None:
    """The picture that a command draws for `--plot`."""
    from fitline.views.figures.overview import overview

    save_figure(overview(record), path)
