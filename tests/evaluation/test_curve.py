import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from fitline.evaluation.curve import ErrorCurve, best_curve

VALUES = np.array([1.0, 8.0, 4.0, 2.0])


def curve(*errors, **options):
    return ErrorCurve(VALUES, np.array(errors, float), **options)


@pytest.mark.parametrize("unit", [1, 1e200])
def test_mean_and_standard_error_are_the_textbook_ones(unit):
    errors = np.random.default_rng(0).random((5, 4))
    found = curve(*errors * unit)
    assert_allclose(found.mean, errors.mean(axis=0) * unit)
    assert_allclose(found.standard_error, stats.sem(errors) * unit)
    assert curve(errors[0]).standard_error is None


def test_shares_weight_the_splits():
    found = curve([1, 9, 9, 3], [5, 9, 9, 2], shares=np.array([3.0, 1.0]))
    assert (found.mean[0], found.best()) == (2, 0)
    assert found.standard_error[0] == pytest.approx(3**0.5)
    assert found.best_by_split().tolist() == [0, 3]


@pytest.mark.parametrize("sign", [1, -1])
def test_of_values_that_only_rounding_parts_the_simplest_wins(sign):
    errors = sign + np.array([2e-16, 1e-9, 4e-16, 0])
    assert VALUES[curve(errors).best()] == 4
    assert VALUES[curve(errors, simplest="smallest").best()] == 1


def test_exact_fits_tie_beside_the_variance_of_the_target():
    errors = [1e-31, 1, 1e-28, 1e-30]
    assert (curve(errors).best(), curve(errors, target_variance=1.0).best()) == (0, 2)


def test_nan_is_the_worst_error():
    assert curve([3, np.nan, np.inf, 2]).best() == 3
    assert curve([np.nan] * 4).best() == 1


def test_one_standard_error_takes_the_simplest_value_within_the_noise():
    found = curve([1, 3.1, 2.9, 2.5], [3, 3.1, 2.9, 2.5])
    assert (found.best(), found.best(one_standard_error=True)) == (0, 2)


def test_the_first_of_tied_curves_wins():
    assert best_curve([curve([3] * 4), curve([5, 1 + 2e-16, 5, 5]), curve([1, 2, 2, 2])]) == 1
