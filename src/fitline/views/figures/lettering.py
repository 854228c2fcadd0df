"""Users' names as plain text in a figure, and numbers as short tick labels."""

from collections.abc import Iterable, Sequence
from functools import cache

from matplotlib import font_manager
from matplotlib.text import Text
from matplotlib.ticker import ScalarFormatter

from fitline.views.document import printable, shortened

_UNITS = (1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")
_LAST_WESTERN_LETTER = "\u058f"
# Matplotlib's own font has no Chinese, Japanese or Korean. These come with the usual systems.
_WIDER_FONTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "WenQuanYi Zen Hei", "Droid Sans Fallback"),
    *("Arial Unicode MS", "Hiragino Sans", "Microsoft YaHei", "Yu Gothic", "Malgun Gothic"),
)


def fitted(name: str, width: int) -> str:
    """At most `width` letters wide, on one line."""
    return shortened(printable(name), width)


def keep_literal(texts: Iterable[Text]) -> None:
    """Neither mathematics nor TeX, whatever the texts hold and whatever the user's settings."""
    for text in texts:
        text.set(parse_math=False, usetex=False)
        if any(letter > _LAST_WESTERN_LETTER and letter.isalpha() for letter in text.get_text()):
            text.set_fontfamily([*text.get_fontfamily(), *_installed_wider_fonts()])


@cache
def _installed_wider_fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return [name for name in _WIDER_FONTS if name in installed]


class ShortNumbers(ScalarFormatter):
    """250k and 1.5M. Years, small numbers and ticks that need an offset stay as they are."""

    def __init__(self) -> None:
        super().__init__(useMathText=False)
        self.set_powerlimits((-5, 15))

    def format_ticks(self, values: Sequence[float]) -> list[str]:
        usual = super().format_ticks(list(values))
        size = max(map(abs, values), default=0)
        if self.get_offset() or size < 1e4:
            return usual
        unit, suffix = next(pair for pair in _UNITS if size >= pair[0])
        return [self.fix_minus(f"{v / unit:.8g}{suffix}") if v else "0" for v in values]
