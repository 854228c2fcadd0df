"""What a model file's keys are, and how older formats become this one. See docs/model-file.md.

To add a field to a saved dataclass, give it a default with the old meaning; nothing changes here.
To rename one, write `key=new_name` in `KEYS`. For anything else, add a step to `MIGRATIONS`.
"""

import os
import zlib
from collections.abc import Callable
from typing import Any, TypeAlias

from fitline.arrays import Array

VERSION = 2
CHECKPOINT = "learning"
"""The key, beside those of `Predictor`, under which `learn` keeps its state."""

KEYS = {
    "Predictor": "card design preparation fitted calibration jackknife",
    "Card": "name target rows validation held_out training findings weights",
    "Metrics": "mse rmse mae max_error r2",
    "Design": "blocks names defaults readings na",
    "Block": "source kind start names indicator part low high origin levels pooled missing_level",
    "Reading": "kind decimal date_order units",
    "LinearMap": "inputs outputs sources targets factors offset",
    # Intervals
    "Calibration": "spread bands positive_from",
    "Spread": "size trends",
    "Trend": "column knots logs",
    "Band": "low high scores",
    "Jackknife": "preparations fits share",
    # Models
    "LinearFit": "intercept coefficients",
    "FittedLine": "line chosen",
    "FittedLeastSquares": "columns references redundant inference warnings",
    "Inference": "names columns line has_intercept count weight log_weight x_mean y_mean x_squares "
    "y_squares residual_squares spread_ratios whitening whitened_mean redundant dependencies "
    "sandwich",
    "Sandwich": "count residual_squares meat blind=full_leverage",
    "FittedDescent": "history warning",
    "History": "steps weights losses",
    "FittedHuber": "converged discounted discounted_rows discounted_residuals",
    "FittedNeighbors": "k falloff factors scales x y weights training_rows",
    "FittedTerms": "formula named effects searched_rows training_rows",
    "FittedTermsWithNeighbors": "terms neighbors",
    "Formula": "expansion line response span",
    "Expansion": "terms limits term_limits",
    "Response": "scale lowest highest correction",
    "TermEffect": "kind columns places sizes conditions",
    # Checkpoints
    "Learning": "design exact descent witnesses half_life used bad bad_examples scores y_mean "
    "recent bookmarks",
    "GrowingDesign": "target readings undecided na features numbers counts",
    "Feature": "source part has_levels first low high flags labels",
    "ExactStream": "state table products numbers",
    "DescentStream": "state table numbers columns",
    "Errors": "count weight y_mean y_squares squared absolute largest",
    "Bookmark": "path=path_checksum first rows lines checksum",
}
"""The released keys of each record, by its class. `key=field` is read into a field of another
name. A field that is not listed is stored under its own name."""


def stored_keys(record: type) -> dict[str, str]:
    """The key of each listed field of a dataclass, inherited ones included."""
    entries = " ".join(KEYS.get(base.__name__, "") for base in record.__mro__).split()
    return {entry.rpartition("=")[2]: entry.partition("=")[0] for entry in entries}


def path_checksum(path: str) -> int:
    """What a checkpoint keeps of a path: enough to know it again, and no folder's name."""
    return zlib.crc32(os.fsencode(path))


Record: TypeAlias = dict[str, Any]
ReadArray: TypeAlias = Callable[[Any], Array]


def _hide_paths(record: Record, array: ReadArray) -> None:
    for bookmark in record.get(CHECKPOINT, {}).get("bookmarks", ()):
        bookmark["path"] = path_checksum(bookmark["path"])


MIGRATIONS: dict[int, list[Callable[[Record, ReadArray], None]]] = {
    1: [
        _hide_paths,
    ],
}
"""For each older format, the steps that turn its `model.json`, in place, into the next one's.

`array(value)` reads an array that the record refers to, and a step may put arrays in the record.
"""
