"""What is compiled ahead is what default fits ask for."""

import numba
import numpy as np
import pytest

import fitline
from fitline.kernels import usual
from fitline.kernels.llvm.compiler import built


@pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
def test_fits_use_each_kernel_with_the_listed_arguments():
    rng = np.random.default_rng(0)
    a, b = rng.integers(0, 30, (2, 200)) / 10
    kind = rng.choice(["red", "green", "blue"], 200)
    y = np.sin(2 * a) * b + (kind == "red") * a + rng.normal(0, 0.1, 200)
    fitline.fit({"a": a, "b": b, "kind": kind, "y": y}, "y")
    steps = np.arange(96)
    months = (np.datetime64("2010-01") + steps).astype("datetime64[D]")
    sales = 50 + steps + 10 * np.sin(steps * np.pi / 6) + rng.normal(size=96)
    fitline.fit({"month": months, "sales": sales}, "sales")
    unused = [
        kernel.__name__
        for batch in usual.batches()
        for kernel, arguments in batch
        if tuple(map(numba.typeof, arguments)) not in built(kernel).signatures
    ]
    assert unused == []
    assert not usual.are_due()
