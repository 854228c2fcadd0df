import numpy as np
import pytest

from fitline import FitlineError
from fitline.linear.summary.columns import check_finite

LAYOUTS = [np.asarray, np.asfortranarray, lambda x: x[:, ::2], lambda x: x.reshape(-1)]


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("rows", [2, 700_001])
def test_one_unusable_value_is_found_at_either_end(layout, rows):
    x = layout(np.full((rows, 3), 1e308))
    check_finite(x, "X")
    for place, value, name in (0, np.nan, "NaN"), (-1, -np.inf, "infinity"):
        x.flat[place] = value
        with pytest.raises(FitlineError, match=f"X contains {name}"):
            check_finite(x, "X")
        x.flat[place] = 0
