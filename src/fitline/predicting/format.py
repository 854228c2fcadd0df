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
    "Axis": "covariate knots",
    "Band": "low high scores",
    "Block": "source kind start names indicator part low high origin levels pooled missing_level "
    "coded",
    "Bookmark": "path=path_checksum first rows lines checksum",
    "Calibration": "spread bands positive_from widens horizon freedom masses is_classical",
    "Card": "name target rows validation held_out training findings weights known_subjects "
    "formula readable",
    "Clock": "offset local_offsets zone",
    "Computation": "function arguments number",
    "Course": "response slopes cycles states weight",
    "Covariate": "block aspect rules",
    "Cycle": "name period coefficients",
    "DescentStream": "state table numbers columns moments",
    "Design": "blocks names defaults readings na timeline subject exposure target weight_unit",
    "Deviances": "deviance null_deviance pearson",
    "Distance": "knots slopes mixing mismatches roughness",
    "Edge": "slope goes_on",
    "ErrorChoice": "kind clusters time lags",
    "Errors": "count weight y_mean y_squares squared absolute largest",
    "ExactStream": "state table products numbers",
    "Expansion": "terms limits term_limits",
    "Feature": "source part has_levels first low high flags labels is_fixed",
    "FittedBlend": "weights lasso ridge terms smooth knn kernel",
    "FittedDescent": "history warning",
    "FittedForecast": "index columns centres spreads courses",
    "FittedFormula": "matrix line level_effects back response redundant inference sentences",
    "FittedGlm": "line is_logistic columns chosen exposure ceiling references absorbed deviances "
    "ratios inference warnings",
    "FittedGlmFormula": "matrix line level_effects back response redundant inference sentences "
    "chosen exposure deviances warnings",
    "FittedHuber": "converged discounted discounted_rows discounted_residuals",
    "FittedKernel": "centre spread response surface penalty rows training_rows",
    "FittedLeastSquares": "columns references redundant inference warnings absorbed",
    "FittedLine": "line chosen",
    "FittedNeighbors": "k falloff factors scales x y weights training_rows categories positions",
    "FittedPart": "axes heights size freedom errors edges",
    "FittedRepeat": "index values",
    "FittedSmooth": "intercept parts response floor ceiling smoothing searched_rows",
    "FittedTerms": "formula named effects searched_rows training_rows inference",
    "FittedTermsWithNeighbors": "terms neighbors",
    "Formula": "expansion line response span edges is_named",
    "GlmInference": "errors meat absorbed layout deviances log_likelihood ratio_name weighted",
    "GrowingDesign": "target readings undecided na features numbers counts unproven",
    "History": "steps weights losses",
    "Horizon": "end reach share power level_power lowest",
    "Inference": "names columns line has_intercept count weight log_weight x_mean y_mean "
    "x_squares y_squares residual_squares spread_ratios whitening whitened_mean "
    "redundant dependencies sandwich errors meat absorbed layout",
    "Inputs": "numbers gaps centres spreads axes categories",
    "Jackknife": "preparations fits share",
    "KernelSurface": "inputs distance leaves",
    "KnownSubjects": "block effects calibration",
    "Leaf": "normals offsets reach rows coefficients",
    "Learning": "design exact descent witnesses half_life used bad bad_examples scores y_mean "
    "recent bookmarks",
    "Leaves": "points leaves",
    "LinearFit": "intercept coefficients",
    "LinearMap": "inputs outputs sources targets factors offset",
    "Mass": "value side predictions shares",
    "Meat": "matrix counts",
    "Metrics": "mse rmse mae max_error r2",
    "ModelMatrix": "names columns offset absorbed",
    "Predictor": "card design preparation fitted calibration jackknife bounds subjects",
    "Ratio": "change log_ratio",
    "Reading": "kind decimal date_order units is_extended short_magnitudes percent_power "
    "fraction_limit bare_power missing_codes finds_codes duration_unit pair_unit "
    "packed_stamps last_year clock keeps_case na_is_level",
    "Response": "scale lowest highest correction",
    "Sandwich": "count residual_squares meat blind=full_leverage",
    "SeriesIndex": "reader keys end",
    "SpecialDay": "first last since until by_easter",
    "Spread": "size trends",
    "States": "ends levels drifts bends rates profiles past start",
    "TermEffect": "kind columns places sizes conditions step",
    "TermLayout": "groups steps log_base absorbed is_written",
    "TimeReader": "timeline time_blocks series_blocks",
    "Timeline": "columns units step series",
    "Trend": "column knots logs",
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


MIGRATIONS: dict[int, list[Callable[[Record, ReadArray], None]]] = {1: [_hide_paths]}
"""For each older format, the steps that turn its `model.json`, in place, into the next one's.

`array(value)` reads an array that the record refers to, and a step may put arrays in the record.
"""
