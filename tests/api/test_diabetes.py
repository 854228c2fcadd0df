import numpy as np
from sklearn.datasets import load_diabetes

from fitline.api.diabetes import diabetes_table


def test_the_demo_table_is_scikit_learns():
    x, y = load_diabetes(return_X_y=True, scaled=False)
    np.testing.assert_array_equal(list(diabetes_table().values()), [*x.T, y])
