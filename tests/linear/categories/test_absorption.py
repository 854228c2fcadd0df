"""Absorbed least squares against least squares on a column for every level."""

import pickle
from functools import reduce

import numpy as np
import pytest

from fitline.linear.categories import equations
from fitline.linear.categories.absorption import absorb, absorb_rows
from fitline.linear.categories.matrix import CodedMatrix
from fitline.linear.categories.summary import CodedSummary, summarize_coded


def panel(seed, sizes, shape="crossed", rows=400):
    random = np.random.default_rng(seed)
    codes = [(random.random(rows) ** 3 * (size - 1)).astype(int) for size in sizes]
    if shape == "nested":
        codes[1] = codes[0] % sizes[1]
    if shape == "disconnected":
        codes[1] = codes[1] // 3 * 3 % (sizes[1] - 3) + codes[0] % 3
    numbers = random.normal(size=(rows, 3)) + np.sin(codes[0])[:, None]
    x = CodedMatrix.of(numbers, codes, sizes)
    y = x @ random.normal(size=x.shape[1]) + random.normal(size=rows) + 5
    weights = random.random(rows) * (random.random(rows) > 0.05) if seed % 2 else None
    return x, y, weights


def with_dummies(x, y, weights):
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
    scaled = np.asarray(x) * roots[:, None]
    coefficients, _, rank, _ = np.linalg.lstsq(scaled, y * roots, rcond=1e-10)
    return coefficients, rank, np.sum((y * roots - scaled @ coefficients) ** 2), roots


CASES = [
    ((90,), "crossed"),
    ((90, 12), "crossed"),
    ((60, 150), "crossed"),
    ((90, 12), "nested"),
    ((90, 30), "disconnected"),
    ((40, 12, 70), "crossed"),
    ((90, 12, 7), "nested"),
]


@pytest.mark.parametrize("iterates", [False, True])
@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(("sizes", "shape"), CASES)
def test_it_is_least_squares_on_dummies(sizes, shape, seed, iterates, monkeypatch):
    if iterates:
        monkeypatch.setattr(equations, "QUICKLY_FACTORED_SIDE", 0)
    x, y, weights = panel(seed, sizes, shape)
    coefficients, rank, squares, roots = with_dummies(x, y, weights)
    fit, used = absorb_rows(x, y, weights), roots > 0
    np.testing.assert_allclose(fit.slopes, coefficients[:3], rtol=1e-10)
    np.testing.assert_allclose(fit.line.predict(x)[used], (x @ coefficients)[used], atol=1e-8)
    assert fit.solution.factor.residual_squares[0] == pytest.approx(squares, rel=1e-10)
    assert fit.df_residual == used.sum() - rank
    numbers, target = fit.partial.apply(x, y)
    left = target - fit.solution.fit.predict(numbers)
    np.testing.assert_allclose(left[used], (y - x @ coefficients)[used], atol=1e-8)


@pytest.mark.parametrize(("sizes", "shape"), CASES)
def test_leverage_is_the_diagonal_of_the_levels_hat_matrix(sizes, shape):
    x, y, weights = panel(1, sizes, shape)
    dummies = x[:, 3:] * np.sqrt(weights)[:, None]
    expected = np.diag(dummies @ np.linalg.pinv(dummies, rcond=1e-10))
    fit = absorb_rows(x, y, weights)
    np.testing.assert_allclose(weights * fit.equations.leverage(x), expected, atol=1e-9)


def test_the_rough_leverage_is_right_for_a_balanced_panel(monkeypatch):
    monkeypatch.setattr(equations, "QUICKLY_FACTORED_SIDE", 2)
    x = CodedMatrix.of(np.empty((60, 0)), np.divmod(np.arange(60), 5), [12, 5])
    np.testing.assert_allclose(absorb_rows(x, np.arange(60.0)).equations.leverage(x), 16 / 60)


def test_numbers_that_the_levels_explain_are_redundant():
    x, y, _ = panel(0, (90, 12), rows=20_000)
    person, year = x.codes.T
    hours, born = x.numbers[:, 0], 1e5 * np.cos(person)
    numbers = np.column_stack([hours, born, year - born / 7, born + hours / 3, np.ones(len(y))])
    fit = absorb_rows(CodedMatrix.of(numbers, [person, year], [90, 12]), y)
    alone = absorb_rows(CodedMatrix.of(hours[:, None], [person, year], [90, 12]), y)
    assert fit.solution.redundant.tolist() == [False, True, True, True, True]
    assert fit.slopes[0] == pytest.approx(alone.slopes[0], rel=1e-10)
    assert fit.df_residual == alone.df_residual


def test_effects_that_dwarf_the_rest_cost_no_digits():
    x, y, weights = panel(1, (90, 12), rows=5000)
    person, year = x.codes.T
    numbers, y = np.round(x.numbers * 1024) / 1024, np.round(y * 1024) / 1024  # Sums stay exact.
    small = absorb_rows(CodedMatrix.of(numbers, [person, year], [90, 12]), y, weights)
    shifted = numbers + 2.0**20 * (person + year)[:, None]
    large = absorb_rows(
        CodedMatrix.of(shifted, [person, year], [90, 12]), y + 1e6 * person, weights
    )
    np.testing.assert_allclose(large.slopes, small.slopes, rtol=1e-7)
    assert large.solution.factor.residual_squares == pytest.approx(
        small.solution.factor.residual_squares, rel=1e-7
    )


def test_batches_give_the_same_fit_and_travel():
    x, y, weights = panel(1, (90, 30, 5), "disconnected")
    runs = [slice(start, start + 57) for start in range(0, 500, 57)]

    def one_pass(step):
        step = pickle.loads(pickle.dumps(step))
        return reduce(CodedSummary.merge, [step(x[run], y[run], weights[run]) for run in runs])

    fit, whole = absorb(one_pass(summarize_coded), one_pass), absorb_rows(x, y, weights)
    np.testing.assert_allclose(fit.line.coefficients, whole.line.coefficients, atol=1e-9)


def test_levels_alone_give_their_means():
    codes, y = np.array([0, 0, 2, 2, 2]), np.array([1.0, 3, 5, 6, 10])
    fit = absorb_rows(CodedMatrix.of(np.empty((5, 0)), [codes], [3]), y)
    assert fit.line.intercept == pytest.approx(5)
    np.testing.assert_allclose(fit.level_effects, [-3, 0, 2])
    assert (fit.solution.factor.residual_squares[0], fit.df_residual) == (pytest.approx(16), 3)
