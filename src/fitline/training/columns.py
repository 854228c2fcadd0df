"""A design's columns traced back to the table's, and the same rows at another degree."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Bools, Floats, Ints
from fitline.execution.source import Source
from fitline.linear.summary.maps import LinearMap
from fitline.tables.design.design import Block, Design, raise_to_powers
from fitline.training.dataset import Dataset, summarized
from fitline.training.rows import Rows

_CLEARLY = 0.1
"""As a share of the range."""


def block_columns(block: Block) -> range:
    """Its value columns, and its indicator if it has one."""
    return range(block.start, block.stop + (block.indicator is not None))


def source_columns(design: Design) -> dict[str, Ints]:
    """For each column of the table, every column that the design makes of it."""
    found: dict[str, list[int]] = {source: [] for source in design.sources}
    for block in design.blocks:
        found[block.source] += block_columns(block)
    return {source: np.array(columns) for source, columns in found.items()}


def number_blocks(design: Design) -> list[Block]:
    return [block for block in design.blocks if block.kind == "number"]


def plain_columns(design: Design) -> Ints:
    """Every column but the higher powers."""
    powers = [range(block.start + 1, block.stop) for block in number_blocks(design)]
    return np.delete(np.arange(len(design.names)), [column for run in powers for column in run])


def observed(x: Floats, block: Block) -> Floats:
    """A number's first power in unprepared rows, with NaN where it was missing."""
    values = x[:, block.start]
    return values if block.indicator is None else np.where(x[:, block.indicator], np.nan, values)


def beyond_range(design: Design, x: Floats) -> Bools:
    """The rows with a number that is clearly outside its training range."""
    beyond = np.zeros(len(x), bool)
    for block in number_blocks(design):
        values, margin = x[:, block.start], _CLEARLY * (block.high - block.low)
        beyond |= (values < block.low - margin) | (values > block.high + margin)
    return beyond


def degree_of(design: Design) -> int:
    return max((len(block.names) for block in number_blocks(design)), default=1)


def curvable(dataset: Dataset) -> list[Block]:
    """The numbers with more than two values, which are the ones that get powers."""
    x = dataset.sample.x

    def takes_powers(block: Block) -> bool:
        values = observed(x, block)
        return len(block.names) > 1 or bool(((block.low < values) & (values < block.high)).any())

    return list(filter(takes_powers, number_blocks(dataset.design)))


def lowered(dataset: Dataset, degree: int) -> tuple[Dataset, LinearMap]:
    """The dataset without its higher powers, and the map to it. No row is read again."""
    widths = {b: min(len(b.names), degree) for b in number_blocks(dataset.design)}
    design, kept = _resized(dataset.design, widths)
    selection = LinearMap.select(len(dataset.design.names), kept)
    if selection.is_identity:
        return dataset, selection

    def selected(index: int, rows: Rows) -> Rows:
        return rows.with_x(rows.x.T[kept].T)

    summaries = [summary.mapped(selection) for summary in dataset.summaries]
    sample, source = selected(0, dataset.sample), dataset.source.map(selected)
    return replace(
        dataset, design=design, summaries=summaries, sample=sample, source=source
    ), selection


def raised(dataset: Dataset, degree: int) -> Dataset:
    """The dataset's sample with powers up to `degree`, or the dataset itself if it has them."""
    blocks = [] if degree <= degree_of(dataset.design) else curvable(dataset)
    if not blocks:
        return dataset
    design, origins = _resized(dataset.design, dict.fromkeys(blocks, degree))
    x = dataset.sample.x.T[origins].T
    for block in number_blocks(design):
        if len(block.names) > 1:
            raise_to_powers(x[:, block.start], x[:, block.start : block.stop])
    rows = dataset.sample.with_x(x)
    return summarized(Source([rows]), len(rows), design, dataset.plan, dataset.seed)


def _resized(design: Design, widths: dict[Block, int]) -> tuple[Design, Ints]:
    """A design whose blocks have these many powers, and the old column behind each new one."""
    blocks, names, defaults, origins = [], list[str](), list[float](), list[int]()
    for block in design.blocks:
        start, width = len(names), widths.get(block, len(block.names))
        kept = range(block.start, min(block.stop, block.start + width))
        added = range(len(kept) + 1, width + 1)
        own = (*block.names[:width], *(f"{block.names[0]}^{power}" for power in added))
        marks = [] if block.indicator is None else [block.indicator]
        indicator = start + width if marks else None
        blocks.append(replace(block, start=start, names=own, indicator=indicator))
        names += [*own, *(design.names[mark] for mark in marks)]
        powers = design.defaults[block.start] ** np.array(added)
        defaults += [*design.defaults[kept], *powers, *design.defaults[marks]]
        origins += [*kept, *[block.start] * len(added), *marks]
    resized = replace(design, blocks=tuple(blocks), names=tuple(names), defaults=np.array(defaults))
    return resized, np.array(origins)
