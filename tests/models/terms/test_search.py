"""The search on arrays: its running sums against direct ones, and what it finds."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fitline.models.terms.factors import Factor, evaluate, is_linear
from fitline.models.terms.search.candidates import Candidates
from fitline.models.terms.search.catalogue import Catalogue
from fitline.models.terms.search.finding import find_terms
from fitline.models.terms.search.projection import Projection


def find(x, y, weights=None):
    return find_terms(x, y, weights, np.arange(x.shape[1]), x[:, :0])


def curves(terms):
    return [term for term in terms if not is_linear(term)]


def shapes(term):
    return sorted((factor.column, factor.shape, factor.power) for factor in term)


def hat_matrix(columns):
    design = np.column_stack([np.ones(len(columns)), columns])
    return design @ np.linalg.pinv(design)


@settings(max_examples=25, derandomize=True, deadline=None)
@given(st.integers(0, 10**6), st.lists(st.integers(0, 9), max_size=5))
def test_adding_and_dropping_columns_equals_a_fresh_fit(seed, drops):
    random = np.random.default_rng(seed)
    x, y = random.normal(3, 1, (30, 6)), random.normal(size=30)
    fit, kept = Projection.start(np.ones(30), y), list(range(6))
    for column in x.T:
        fit, _ = fit.add(column)
    for drop in drops:
        fit, _ = fit.drop(drop % len(kept))
        del kept[drop % len(kept)]
    hat = hat_matrix(x[:, kept])
    np.testing.assert_allclose(fit.residuals * fit.length, y - hat @ y, atol=1e-10)
    np.testing.assert_allclose(fit.leverages, hat.diagonal(), atol=1e-10)
    lost = (hat - hat_matrix(x[:, kept[1:]])) @ y
    assert fit.strengths()[0] * fit.length**2 == pytest.approx(lost @ lost, abs=1e-10)


def test_sums_by_bin_give_each_candidates_true_gain():
    random = np.random.default_rng(0)
    x = np.column_stack([random.integers(1, 9, (90, 2)), random.random(90) < 0.3]).astype(float)
    y = random.normal(size=90)
    catalogue, fit = Catalogue(x), Projection.start(np.ones(90), y)
    candidates = Candidates(catalogue, np.ones(90))
    candidates.set_parents([(), (Factor(0, "log"),)], fit)
    fit, direction = fit.add(x[:, 0] * x[:, 1])
    candidates.follow(direction, fit, gained=True)
    promises = candidates.promises(fit, None)
    before = y - hat_matrix(x[:, 0] * x[:, 1]) @ y
    for index, factor in enumerate(catalogue.factors):
        if factor.column:
            both = np.column_stack(
                [x[:, 0] * x[:, 1], np.log(x[:, 0]) * factor.of(x[:, factor.column])]
            )
            after = y - hat_matrix(both) @ y
            gain = 88 * np.log(before @ before / (after @ after))
            assert promises[index, 1] == pytest.approx(gain, abs=1e-7)


@pytest.mark.parametrize(
    ("truth", "expected"),
    [
        (lambda x: 3 * np.log(x[:, 1]), [(1, "log", 1)]),
        (lambda x: 4 * np.sqrt(x[:, 1]), [(1, "line", 0.5)]),
        (lambda x: 4 / x[:, 1], [(1, "line", -1)]),
        (lambda x: x[:, 1] ** 2 / 9, [(1, "line", 2)]),
        (lambda x: 2 * np.maximum(x[:, 1] - 6.3, 0), [(1, "above", 1)]),
        (lambda x: 2 * np.maximum(3.3 - x[:, 1], 0), [(1, "below", 1)]),
        (lambda x: 3.0 * (x[:, 1] > 4.4), [(1, ">", 1)]),
        (lambda x: x[:, 1] * x[:, 2] / 5, [(1, "line", 1), (2, "line", 1)]),
    ],
)
def test_each_shape_is_recovered_alone(truth, expected):
    # Chance now and then adds a small term, or bends a line at its very end.
    present = alone = 0
    for seed in range(10):
        random = np.random.default_rng(seed)
        x = random.uniform(0.3, 10, (500, 5))
        terms, _ = find(x, x[:, 0] - 20 + truth(x) + random.normal(0, 0.2, 500))
        present += expected in map(shapes, terms)
        alone += sorted(map(shapes, terms)) == [[(0, "line", 1)], expected]
    assert present >= 9
    assert alone >= 6


def test_a_step_is_placed_between_the_rows_that_it_parts():
    random = np.random.default_rng(2)
    x = random.random((600, 2))
    (term,), _ = find(x, 5 * (x[:, 0] > 0.371) + random.normal(0, 0.1, 600))
    np.testing.assert_array_equal(evaluate([term], x)[:, 0], x[:, 0] > 0.371)


@pytest.mark.parametrize(("columns", "offset"), [(6, 0), (6, 5), (300, 0)])
def test_a_product_is_found_although_neither_column_matters_alone(columns, offset):
    random = np.random.default_rng(3)
    x = random.normal(size=(400, columns))
    terms, _ = find(x + offset, x[:, 2] * x[:, 5] + random.normal(0, 0.3, 400))
    assert [[factor.column for factor in term] for term in curves(terms)] in ([[2, 5]], [[5, 2]])


@pytest.mark.parametrize("noise", ["normal", "heavy", "skewed", "uneven"])
def test_linear_truth_gets_lines_and_noise_gets_nothing(noise):
    curved = invented = 0
    for seed in range(15):
        random = np.random.default_rng(seed)
        x = random.uniform(1, 10, (250, 6))
        errors = {
            "normal": random.normal(size=250),
            "heavy": random.standard_t(2, 250),
            "skewed": random.lognormal(size=250),
            "uneven": random.normal(size=250) * x[:, 0] / 3,
        }[noise]
        terms, scale = find(x, 100 + x[:, :3] @ [3, -2, 1] + errors)
        assert {0, 1, 2} <= {factor.column for term in terms for factor in term}
        curved += bool(curves(terms)) or scale != "own"
        invented += bool(find(x, errors)[0])
    assert curved <= 1
    assert invented <= 1


def test_an_exact_line_stays_a_line():
    x = np.random.default_rng(4).uniform(1, 9, (100, 4))
    assert find(x, 50 + 2 * x[:, 0] - x[:, 3]) == ([(Factor(0),), (Factor(3),)], "own")


def test_one_wild_row_buys_no_term():
    random = np.random.default_rng(5)
    x = random.normal(size=(200, 4))
    y = 30 * x[:, 0] + random.normal(size=200)
    y[x[:, 1].argmax()] += 200
    assert find(x, y)[0] == [(Factor(0),)]


def test_rows_of_tiny_weight_do_not_shape_the_formula():
    random = np.random.default_rng(6)
    x = random.normal(size=(600, 2))
    faint = np.arange(600) % 2 == 0
    y = x[:, 0] + 3 * faint * x[:, 1] ** 2 + random.normal(0, 0.3, 600)
    assert curves(find(x, y)[0])
    assert not curves(find(x, y, np.where(faint, 1e-9, 1.0))[0])


@pytest.mark.parametrize("size", [1e-140, 1e140])
def test_extreme_units_do_not_break_the_search(size):
    random = np.random.default_rng(7)
    x = random.uniform(1, 2, (200, 3))
    y = 4 * x[:, 0] + 3 * (x[:, 1] > 1.5) + random.normal(0, 0.1, 200)
    terms, _ = find(x * size, y - 10)
    assert sorted(map(shapes, terms)) == [[(0, "line", 1)], [(1, ">", 1)]]


def test_two_odd_rows_that_share_two_levels_get_no_term_of_their_own():
    random = np.random.default_rng(0)
    x = np.column_stack([random.random((1000, 2)) < (0.3, 0.05), random.normal(size=1000)])
    x[x[:, 0] == 1, 1] = 0
    x[:2, :2] = 1
    y = 3 * x[:, 0] + x[:, 2] + random.normal(0, 0.3, 1000)
    y[:2] -= 40
    terms, _ = find(x, y)
    assert not curves(terms)


def test_a_level_with_filled_gaps_gets_no_curve():
    level = np.tile([0.0, 1.0, 0.0, 0.3], 30)
    y = 5.0 * (level == 1) + np.random.default_rng(0).normal(0, 0.1, 120)
    terms, _ = find_terms(level[:, None], y, None, np.arange(1), np.empty((120, 0)), levels=[0])
    assert terms == [(Factor(0),)]
