"""The level that a category's other levels are measured from."""

from collections.abc import Iterable, Sequence

import numpy as np

from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.tables.design.design import Block, Design
from fitline.tables.values.cells import as_flag, level_key
from fitline.tables.values.names import match_names, quoted, quoted_list

_HANDFUL = 10
"""Fewer rows make a base whose own noise is in every comparison with it."""


def asked_bases(pairs: Sequence[str] | None, design: Design) -> dict[str, int]:
    """By the label of each block that `--reference` names, the place of its base level.

    Yes and no are at places 1 and 0.
    """
    blocks = {block.label: block for block in design.blocks if block.kind != "number"}
    bases = {}
    for pair in pairs or ():
        cuts = [place for place, letter in enumerate(pair) if letter == "="]
        named = [(match_names([pair[:cut].strip()], list(blocks)), pair[cut + 1 :]) for cut in cuts]
        found = [(blocks[name], level) for names, level in named for name in names.values()]
        if not found:
            raise FitlineError(
                f"--reference {quoted(pair)} names no category of the model"
                f"{f', which has {quoted_list(list(blocks))}' if blocks else ''}. A column of "
                "numbers becomes one with C(COLUMN) in a formula, or with --as COLUMN=category."
            )
        block, level = found[0]
        bases[block.label] = level_place(block, level.strip().strip("'\""))
    return bases


def level_place(block: Block, label: str) -> int:
    labels = block.level_labels if block.kind == "levels" else ("no", "yes")
    return labels.index(find_level(block.label, labels, label))


def find_level(name: str, levels: Iterable[str] | None, label: str) -> str:
    """The column's own spelling of a level."""
    labels, key = list(levels or ()), level_key(label)
    alike = [own for own in labels if own == label] or [o for o in labels if level_key(o) == key]
    if not alike and len(labels) == 2 and as_flag(key) is not None:
        alike = [own for own in labels if as_flag(level_key(own)) == as_flag(key)]
    if not alike:
        raise FitlineError(
            f"{quoted(name)} has no level {quoted(label)} in the rows that are used. "
            f"Its levels are {quoted_list(labels, 12)}."
        )
    return alike[0]


def usual_base(block: Block, rows: Floats) -> int:
    """Given the rows at each level: the first that has any or, if those are few, the commonest."""
    own = rows[: len(block.levels)]  # Pooled and missing values make no base, if another can.
    own = own if own.any() else rows
    first = int(np.argmax(own > 0))
    is_handful = round(own[first]) < min(_HANDFUL, round(own.max()) / 2)
    return int(own.argmax()) if is_handful else first
