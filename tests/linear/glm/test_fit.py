"""Reweighted least squares against statsmodels, and where there is no fit."""

import numpy as np
import pytest
import statsmodels.api as sm

from fitline.errors import FitlineError
from fitline.execution.source import Source
from fitline.linear.categories.matrix import CodedMatrix
from fitline.linear.glm.families import BINOMIAL, GAMMA, POISSON, Tweedie
from fitline.linear.glm.fit import Glm, Separation
from fitline.linear.glm.in_memory import fit_arrays
from fitline.linear.glm.reweighting import Deviances, Observations
from fitline.linear.glm.steps import FromCodedSummary

LOG = sm.families.links.Log()
FAMILIES = {
    POISSON: sm.families.Poisson(),
    GAMMA: sm.families.Gamma(LOG),
    Tweedie(1.5): sm.families.Tweedie(LOG, 1.5),
    Tweedie(1.2): sm.families.Tweedie(LOG, 1.2),
    Tweedie(3.0): sm.families.InverseGaussian(LOG),
    BINOMIAL: sm.families.Binomial(),
}


def made(family, count=300, seed=0, strength=0.4):
    random = np.random.default_rng(seed)
    x, weights = random.normal(size=(count, 3)), random.integers(1, 6, count).astype(float)
    offset = None if family == BINOMIAL else random.normal(0, 0.5, count)
    mean = family.mean(x @ random.normal(0, strength, 3) + (0 if offset is None else offset))
    if family == BINOMIAL:
        y = random.binomial(weights.astype(int), mean) / weights
    elif family.power < 2:
        y = random.poisson(mean) * (1.0 if family == POISSON else random.gamma(2, 0.5, count))
    else:
        y = random.gamma(2, mean / 2)
    return Observations(x, y, weights, offset)


def fitted(family, rows, batches=1, **options):
    glm = Glm(family, **options)
    source = Source([rows.take(run) for run in np.array_split(np.arange(len(rows.y)), batches)])
    return glm.fit(source, glm.totals(source), rows.x.shape[1])


def terms(fit):
    return np.r_[fit.line.intercept, fit.line.coefficients]


@pytest.mark.parametrize("family", FAMILIES, ids=str)
@pytest.mark.parametrize("batches", [1, 7])
def test_estimates_and_deviances_match_statsmodels(family, batches):
    rows = made(family)
    theirs = sm.GLM(
        rows.y, sm.add_constant(rows.x), FAMILIES[family], rows.offset, var_weights=rows.weights
    ).fit(tol=1e-12, tol_criterion="params")
    fit = fitted(family, rows, batches)
    assert fit.converged
    assert terms(fit) == pytest.approx(theirs.params, rel=1e-8)
    sums = Deviances.of(rows, family, rows.along(fit.line), fit.null)
    assert (sums.deviance, sums.null_deviance, sums.pearson) == pytest.approx(
        (theirs.deviance, theirs.null_deviance, theirs.pearson_chi2), rel=1e-7
    )


@pytest.mark.parametrize("family", [POISSON, GAMMA, Tweedie(1.7), BINOMIAL], ids=str)
def test_the_penalised_score_vanishes_even_for_steep_effects(family):
    for seed in range(15):
        rows = made(family, 80, seed, strength=2.5)
        ridge = np.array([0.01, 1, 30.0])
        fit = fitted(family, rows, ridge=ridge)
        eta = rows.with_offset(rows.along(fit.line))
        score = rows.weights * family.derivatives(rows.y, eta).score
        slack = 1e-9 * (abs(score).sum() + rows.weights @ rows.y)
        assert fit.converged
        assert abs(score.sum()) < slack
        assert score @ rows.x == pytest.approx(ridge * fit.line.coefficients, abs=slack)


@pytest.mark.parametrize("family", [POISSON, GAMMA, Tweedie(1.5)], ids=str)
@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_units_and_origins_change_nothing(family, unit):
    rows = made(family)
    moved = rows._replace(x=rows.x * unit + [0, 1e6 * unit, 0], y=rows.y * unit)
    slopes = fitted(family, moved).line.coefficients * unit
    assert slopes == pytest.approx(fitted(family, rows).line.coefficients, rel=1e-7)


def test_raw_powers_of_a_year_give_the_fit_of_centred_ones():
    year = np.repeat(np.arange(1990.0, 2020), 5)
    y = np.random.default_rng(0).poisson(np.exp(2 + np.sin(year / 5))).astype(float)
    raw, centred = (Observations((year[:, None] - origin) ** [1, 2, 3], y) for origin in (0, 2005))
    expected = centred.along(fitted(POISSON, centred).line)
    assert raw.along(fitted(POISSON, raw).line) == pytest.approx(expected, abs=1e-6)


def test_a_row_of_weight_zero_may_hold_anything():
    rows = made(GAMMA)
    rows.weights[0], rows.x[0], rows.y[0] = 0, 1e9, -5
    assert terms(fitted(GAMMA, rows)) == pytest.approx(terms(fitted(GAMMA, rows.take(np.s_[1:]))))


@pytest.mark.parametrize("family", [POISSON, Tweedie(1.5), BINOMIAL], ids=str)
@pytest.mark.parametrize("level", [0, 1])
def test_a_level_of_only_zeros_is_separation_and_a_penalty_ends_it(family, level):
    rows = made(family)
    rows.x[:, 1] = (np.arange(300) < 2) == level
    rows.y[:2] = 0
    with pytest.raises(Separation) as raised:
        fitted(family, rows, 3)
    assert raised.value.columns.tolist() == [1]
    assert fitted(family, rows, ridge=1e-3).converged


@pytest.mark.parametrize("seed", range(10))
def test_separation_by_a_combination_is_found(seed):
    x = np.random.default_rng(seed).normal(size=(40 * (seed + 1), 3))
    with pytest.raises(Separation):
        fitted(BINOMIAL, Observations(x, (x[:, 0] + x[:, 1] > 0.3) * 1.0))


def test_one_overlapping_pair_or_a_far_row_is_not_separation():
    x = np.arange(200.0)[:, None]
    y = (x[:, 0] >= 100) * 1.0
    y[99], y[100], x[0] = 1, 0, -1e6
    fit = fitted(BINOMIAL, Observations(x, y))
    assert fit.converged
    assert (y - BINOMIAL.mean(fit.line.predict(x))) @ x == pytest.approx(0, abs=1e-7)


def test_too_few_steps_are_not_called_converged():
    assert not fitted(POISSON, made(POISSON), most_steps=2).converged


@pytest.mark.parametrize(
    ("family", "y", "message"),
    [
        (POISSON, [1, -1], "must be 0 or more, but run from -1 to 1"),
        (GAMMA, [0, 2], "must be above 0"),
        (BINOMIAL, [0, 2], "must be from 0 to 1"),
        (POISSON, [0, 0], "mean of y is 0"),
        (BINOMIAL, [1, 1], "mean of y is 1"),
    ],
)
def test_a_target_outside_the_family_is_refused(family, y, message):
    with pytest.raises(FitlineError, match=message):
        fitted(family, Observations(np.eye(2), np.array(y, float)))


@pytest.mark.parametrize("family", [POISSON, GAMMA], ids=str)
def test_a_start_from_a_sample_that_lacks_a_level_ends_within_the_tolerance(family):
    rows = made(family, 60_000)
    rows.x[:, 2] = np.arange(60_000) == 7
    rows.y[7] = 40
    glm = Glm(family, tolerance=1e-4)
    quick = fit_arrays(glm, rows, glm.totals(Source([rows])))
    assert terms(quick) == pytest.approx(terms(fitted(family, rows)), abs=1e-4)


@pytest.mark.parametrize("family", [POISSON, GAMMA, BINOMIAL], ids=str)
@pytest.mark.parametrize("strength", [0, 1e-7, 3])
def test_codes_give_the_fit_of_dummies(family, strength):
    rows, random = made(family), np.random.default_rng(1)
    coded = CodedMatrix.of(rows.x, [random.integers(0, n, 300) for n in (4, 9)], [4, 10])
    glm = Glm(family, strength * random.uniform(0.5, 2, 17))
    source = Source([rows._replace(x=coded).take(run) for run in (np.s_[:100], np.s_[100:])])
    fit = glm.fit(source, glm.totals(source), 17, FromCodedSummary(glm.ridge))
    dummies = rows._replace(x=np.asarray(coded))
    expected = dummies.along(fitted(family, dummies, ridge=glm.ridge).line)
    assert dummies.along(fit.line) == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("family", [POISSON, GAMMA, Tweedie(1.5), BINOMIAL], ids=str)
@pytest.mark.parametrize("far_row", [0, 40])
def test_a_sample_s_curvature_ends_within_the_tolerance(family, far_row):
    rows = made(family, 50_000)
    rows.x[1, 0] += far_row
    glm = Glm(family, ridge=500.0, tolerance=1e-6)
    quick = fit_arrays(glm, rows, glm.totals(Source([rows])))
    assert terms(quick) == pytest.approx(terms(fitted(family, rows, ridge=500.0)), abs=1e-6)
