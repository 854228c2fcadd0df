"""The cross-products and the learned penalties, against dense arithmetic."""

import numpy as np
import pytest

from fitline.budgets import smooth as budgets
from fitline.models.smooth import basis, variances
from fitline.models.smooth.covariates import Axis, Covariate
from fitline.models.smooth.products import CrossProducts, Located, StraightLines
from fitline.models.smooth.variances import EXACTLY, Equations, Posterior, Priors, learn_sizes
from fitline.tables.design.design import Block


def hats(values, knots):
    return np.column_stack([np.interp(values, knots, unit) for unit in np.eye(len(knots))])


def test_cross_products_are_those_of_the_columns_written_out():
    random = np.random.default_rng(0)
    a, b, y = random.normal(size=(3, 200))
    dummies, weights = np.eye(4)[random.integers(0, 3, 200)], random.uniform(size=200)
    rows = Located(np.column_stack([a, b, dummies[:, :3]]))
    one, other = (
        Axis(Covariate(Block(name, "number", at, (name,))), np.linspace(-1.5, 2, 4 + at))
        for at, name in enumerate("ab")
    )
    levels = Axis(Covariate(Block("c", "levels", 2, (*"pqr",))), np.arange(3.0))
    grids = {one: hats(a, one.knots), other: hats(b, other.knots), levels: dummies}
    components = [basis.curve(one, rows.position(one)), basis.effects(levels)]
    columns = [np.ones(200), y, (a - a.mean()) / a.std()]
    columns += [grids[one] @ components[0].columns, dummies[:, :3]]
    for pair in (one, other), (levels, other):
        own = [basis.axis_columns(axis, rows.position(axis)) for axis in pair]
        components.append(basis.surface(pair, *own, 7))
        cells = np.einsum("ni,nj->nij", *map(grids.get, pair)).reshape(200, -1)
        columns.append(cells @ components[-1].columns)
    products = CrossProducts(rows, weights, y[:, None], StraightLines.of([one.covariate], rows))
    products.extend(components[:2])
    products.extend(components[2:])
    dense = np.column_stack(columns)
    assert products.matrix == pytest.approx(dense.T * weights @ dense, abs=1e-10)


@pytest.fixture
def problem():
    random = np.random.default_rng(0)
    x = random.normal(size=(120, 30)) + random.normal(size=(120, 1))
    y = x @ (np.repeat([1, 0.2], 15) * random.normal(size=30)) + random.normal(size=120)
    every = np.column_stack([np.ones(120), y, x])
    return x - x.mean(axis=0), y - y.mean(), Equations.of(every.T @ every, 2, 120)


def test_columns_outside_the_core_are_still_solved_for(problem, monkeypatch):
    monkeypatch.setattr(budgets, "CORE", 8)
    x, y, equations = problem
    priors = np.geomspace(1e-4, 1, 30)
    found = Posterior(equations, priors, 0).solve(0, np.zeros(30), EXACTLY._replace(gain=1e-16))
    assert found == pytest.approx(np.linalg.solve(x.T @ x + np.diag(1 / priors), x.T @ y), abs=1e-7)


def test_the_sizes_maximise_the_restricted_likelihood(problem, monkeypatch):
    monkeypatch.setattr(variances, "_PRICE", 0.0)
    x, y, equations = problem

    def likelihood(sizes):
        covariance = np.eye(120) + x * np.repeat(sizes, 15) @ x.T
        return -np.linalg.slogdet(covariance)[1] - 119 * np.log(y @ np.linalg.solve(covariance, y))

    priors = Priors.of(0, [np.ones((1, 15))] * 2)
    sizes, *_ = learn_sizes(equations, priors, 0, np.ones(2), np.zeros(30), 40)
    for factors in (1.02, 1), (0.98, 1), (1, 1.02), (1, 0.98):
        assert likelihood(sizes) > likelihood(sizes * factors)


@pytest.mark.parametrize("bend", [0.3, 1, 3])
@pytest.mark.parametrize("groups", [20, 40, 80])
def test_curves_that_fit_a_few_groups_exactly_use_the_freedom_that_the_svd_gives(groups, bend):
    random = np.random.default_rng(groups)
    curves = np.tanh((random.normal(size=(groups, 10, 1)) - np.linspace(-2, 2, 20)) / bend)
    x = curves.reshape(groups, -1)[random.integers(0, groups, 600)]
    columns = np.column_stack([np.ones(600), x[:, 0], x])
    posterior = Posterior(Equations.of(columns.T @ columns, 2, 600), np.full(200, 1e12), 0)
    squares = np.linalg.svdvals((x - x.mean(axis=0)) * np.sqrt(posterior.variances)) ** 2
    assert posterior.freedom.sum() == pytest.approx(np.sum(squares / (1 + squares)), abs=0.2)
