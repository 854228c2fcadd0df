"""The report: one HTML file with its figures inside, and no scripts."""

import base64
import io
from collections.abc import Iterable
from importlib.resources import files
from itertools import count, groupby

import jinja2
import matplotlib

from fitline.diagnostics.report_data import ReportData
from fitline.execution.files import PathLike, atomic_write
from fitline.execution.progress import tracked
from fitline.version import __version__
from fitline.views.document import as_html, printable
from fitline.views.figures.canvas import MOST_ROWS, new_axes
from fitline.views.figures.saving import text_as_text
from fitline.views.report.answer import answer
from fitline.views.report.appendix import appendix
from fitline.views.report.drivers import drivers
from fitline.views.report.parts import Folded, Headline, Picture, Verdict
from fitline.views.report.trust import trust

# As wide as a phone, so that the lettering is never scaled down.
_SIZE, _WIDE_SIZE = (4.8, 3.3), (6.4, 3.3)
_DOTS_PER_INCH = 180
_STYLE = {"font.size": 10.5, "axes.edgecolor": "#777777", "text.color": "#222222"}
_SECTIONS = {
    "The answer": answer,
    "What drives it": drivers,
    "How far to trust it": trust,
    "Appendix": appendix,
}
_KINDS = {Picture: "pictures", Folded: "folded", Verdict: "verdicts", Headline: "headlines"}


def write_report(data: ReportData, path: PathLike) -> None:
    page = report_html(data)
    with atomic_write(path) as file:
        file.write(page.encode())


def report_html(data: ReportData) -> str:
    parts = {title: content for title, write in _SECTIONS.items() if (content := [*write(data)])}
    pictures = [each for content in parts.values() for each in content if isinstance(each, Picture)]
    defaults = {key: value for key, value in matplotlib.rcParamsDefault.items() if key != "backend"}
    with text_as_text(defaults | _STYLE):
        sources = {id(each): _source(each) for each in tracked(pictures, "Drawing", len(pictures))}
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, lstrip_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {"text": printable, "document": as_html}
    template = files("fitline.views.report").joinpath("page.html").read_text("utf-8")
    return environment.from_string(template).render(
        comparison=data.comparison,
        version=__version__,
        sections=[(title, _runs(content)) for title, content in parts.items()],
        source=lambda picture: sources[id(picture)],
        next_number=count(1).__next__,
    )


def _runs(content: Iterable[object]) -> list[tuple[str, list[object]]]:
    """Neighbours of one kind are laid out together."""
    runs = groupby(content, lambda part: _KINDS.get(type(part), "document"))
    return [(kind, list(parts)) for kind, parts in runs]


def _source(picture: Picture) -> str:
    size = _WIDE_SIZE if picture.is_wide else _SIZE
    (ax,) = new_axes(size=size, rows=min(picture.rows, MOST_ROWS))
    picture.draw(ax)
    svg, blank = io.BytesIO(), dict.fromkeys(["Creator", "Date", "Format", "Type"])
    ax.figure.savefig(svg, format="svg", dpi=_DOTS_PER_INCH, metadata=blank)  # type: ignore[union-attr]
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
