import io

import pytest
from reference import data_file

import fitline


@pytest.fixture
def column(read):
    """Opens cells as the column `v` of a file that says nothing else about its conventions."""

    def open_column(values, name="v", **options):
        rows = "".join(f"{value}\tk{row % 2}\n" for row, value in enumerate(values))
        return read(f"{name}\tk\n{rows}", header=1, separator="tab", **options)

    return open_column


@pytest.fixture
def fit():
    """Least squares on text, a frame or a file. The target is `y` unless another is named."""

    def least_squares(data, target="y", **options):
        data = io.StringIO(data) if isinstance(data, str) else data
        return fitline.fit(data, target, models="ols", **options)

    return least_squares


@pytest.fixture
def trap():
    return lambda name: data_file(f"traps/files/{name}")
