import numpy as np
import polars as pl
import pytest
from reference import data_file

import fitline

pytestmark = pytest.mark.filterwarnings("ignore::fitline.FitlineWarning")
RANDOM = np.random.default_rng(0)
X, NOISE = RANDOM.normal(size=(2, 300))
FAR = {"x": [-30.0, 30.0]}


@pytest.mark.parametrize(
    ("y", "ends"),
    [
        (np.maximum(3 * X + NOISE, 0), (0, None)),
        (RANDOM.poisson(np.maximum(8 + 2 * X, 0)), (0, None)),
        (np.clip(0.5 + 0.15 * (X + NOISE), 0.01, 0.99), (0, 1)),
        (20 + 2 * X + NOISE, (None, None)),
    ],
)
def test_the_default_keeps_to_the_targets_ends_and_a_named_line_does_not(y, ends):
    result = fitline.fit({"x": X, "y": y}, "y")
    line = result.to_dict()["models"]["ols"]
    assert (line["floor"], line["ceiling"]) == ends
    assert ("with a floor of 0" in str(result.models["ols"])) == (ends[0] == 0)
    for model in result.models.values():
        found = np.array(model.predict(FAR, interval=0.9))
        assert np.array_equal(found, found.clip(*ends))
    textbook = fitline.fit({"x": X, "y": y}, "y", models=["ols"]).best.predict(FAR)
    assert textbook == pytest.approx(np.polyval(np.polyfit(X, y, 1), FAR["x"]))


def test_no_medical_bill_is_below_zero():
    table = pl.read_parquet(data_file("accuracy/medical_spend.parquet"))[:2000]
    assert fitline.fit(table, table.columns[0]).best.predict(table).min() >= 0
