"""The row that every explanation starts from."""

import numpy as np

from fitline.arrays import Floats
from fitline.linear.categories.matrix import NO_LEVEL, CodedMatrix, Matrix
from fitline.predicting.model import Predictor


def average_row(predictor: Predictor) -> Floats:
    """Encoded: each number at its training mean and not missing, each level at its share."""
    design = predictor.design
    row, all_missing = design.defaults.copy(), design.defaults.copy()
    gappy = [block for block in design.blocks if block.indicator is not None]
    for block in gappy:
        row[block.indicator], all_missing[block.indicator] = 0, 1
    fills = predictor.preparation.apply(all_missing[None])[0]
    for block in gappy:
        row[block.span] = fills[block.span]
    return row


def encoded_average(predictor: Predictor) -> Matrix:
    """As a matrix of one row, of the kind that the design makes."""
    row, layout = average_row(predictor)[None], predictor.design.layout
    if layout is None:
        return row
    codes = np.full((1, len(layout.categories)), NO_LEVEL, np.int32)
    return CodedMatrix(row[:, layout.number_columns], codes, layout)
