import io

import numpy as np
import pytest

from fitline.tables.remarks import column_notices

VALUES = [14.7, 3.25, 120.0, -0.5, 8.125, 61.0]


@pytest.mark.parametrize(
    "form",
    [
        "{} ± 0.2",
        "{}±2",
        "{} ± 2 500",
        "{} +/- 0.25",
        "{} +- .2",
        "{} ± 4e-05",
        "{} ± 0.2 kg",
        "{} kg ± 0.2 kg",
        "({} ± 0.2) kg",
        "({} ± 0.2)",
        "{} V ± 5%",
        "{} ± 5%",
        "{}% ± 2%",
        "${} ± $2",
        "{} ± 0.2*",
        "{} ± 0.2[1]",
        "{} ± 0.2 m2",
    ],
)
def test_a_margin_is_dropped(form, column, cells):
    table = column([form.format(value) for value in VALUES])
    assert cells(table)["v"] == VALUES
    assert "without its margin" in column_notices(table.columns)[0]


def test_margins_in_some_cells_and_with_decimal_commas(column, cells):
    assert cells(column(["14,7 ± 0,2", "3,5", "", "0,25 ± 0,01"]))["v"] == [14.7, 3.5, None, 0.25]


@pytest.mark.parametrize(
    "form", ["± {}", "{} ± much", "{} ± 1 - 2", "{} ± 2%5555", "{} m ± 2 or so, on foot"]
)
def test_other_uses_of_the_sign_are_labels(form, column):
    assert column([form.format(value) for value in VALUES]).profile("v").reading.kind == "label"


def test_new_rows_may_have_margins_or_not(fit):
    model = fit("x,y\n" + "".join(f"{x}.5 ± 0.{x},{2 * x + 1}\n" for x in range(1, 20))).best
    with pytest.warns(match="without its margin"):
        np.testing.assert_allclose(model.predict(io.StringIO("x\n4\n7.5 ± 3\n")), [8, 15])
