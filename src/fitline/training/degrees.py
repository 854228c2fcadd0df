"""The same rows at another degree."""

from dataclasses import replace

import numpy as np

from fitline.arrays import Ints
from fitline.execution.source import Source
from fitline.linear.summary.maps import LinearMap
from fitline.tables.design.design import Block, Design
from fitline.tables.design.powers import raise_to_powers
from fitline.training.dataset import Dataset, summarized
from fitline.training.rows import Rows


def curvable(dataset: Dataset) -> list[Block]:
    """The numbers with more than two values, which are the ones that get powers."""
    x = dataset.sample.x

    def takes_powers(block: Block) -> bool:
        values = block.observed(x)
        return len(block.names) > 1 or bool(((block.low < values) & (values < block.high)).any())

    return list(filter(takes_powers, dataset.design.numbers))


def lowered(dataset: Dataset, degree: int) -> tuple[Dataset, LinearMap]:
    """The dataset without its higher powers, and the map to it. No row is read again."""
    widths = {b: min(len(b.names), degree) for b in dataset.design.numbers}
    design, kept = _resized(dataset.design, widths)
    selection = LinearMap.select(len(dataset.design.names), kept)
    if selection.is_identity:
        return dataset, selection

    def selected(index: int, rows: Rows) -> Rows:
        return rows.with_x(selection.apply(rows.x))

    summaries = [summary.mapped(selection) for summary in dataset.summaries]
    sample, source = selected(0, dataset.sample), dataset.source.map(selected)
    return replace(
        dataset, design=design, summaries=summaries, sample=sample, source=source
    ), selection


def raised(dataset: Dataset, degree: int) -> Dataset:
    """The dataset's sample with powers up to `degree`, or the dataset itself if it has them."""
    blocks = [] if degree <= dataset.design.degree else curvable(dataset)
    if not blocks:
        return dataset
    design, origins = _resized(dataset.design, dict.fromkeys(blocks, degree))
    x = LinearMap.select(len(dataset.design.names), origins).apply(dataset.sample.x)
    for block in design.numbers:
        if len(block.names) > 1:
            powers = x[:, block.span]
            raise_to_powers(x[:, block.start], powers)
            x[:, block.span] = powers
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
