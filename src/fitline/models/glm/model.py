"""The four families as methods: by maximum likelihood when asked for, and otherwise with care."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from fitline.arrays import Floats
from fitline.budgets import samples
from fitline.errors import FitlineError
from fitline.linear.fits import LinearFit
from fitline.linear.glm.families import BINOMIAL, GAMMA, POISSON, Family, Tweedie
from fitline.linear.glm.fit import FULL_PRECISION, GlmFit, Separation, check_target
from fitline.linear.ols.inference import Inference
from fitline.models.glm.caution import careful_penalty, ceiling_of
from fitline.models.glm.design_terms import DesignTerms, FittedGlm
from fitline.models.glm.formula_terms import FittedGlmFormula, FormulaTerms
from fitline.models.glm.problem import GlmProblem
from fitline.models.glm.suitability import suited_family
from fitline.models.glm.terms import NO_CEILING, Estimate
from fitline.models.method import DEVIANCE, Chosen, Fitted, Method, Sweep
from fitline.models.penalized import PENALTY
from fitline.models.settings import (
    ERRORS,
    EXPOSURE,
    FORMULA,
    REFERENCE,
    Option,
    Settings,
    number_that,
)
from fitline.training.training_set import TrainingSet
from fitline.wording import counted

POWER = Option("power", "--power", number_that(lambda p: 1 < p < 2, "between 1 and 2"))
_SCORED_ONLY = 1e-3  # The tolerance of a fold's fit, which changes its RMSE by far less.
_FEW_ANSWERS = 10  # For each coefficient. With more, their bias is under about a tenth.
_PENALTY_STEPS = 10.0 ** np.arange(-3, 3.1, 0.5)


class GeneralisedLinear(Method):
    fitted = FittedGlm
    fitted_from_formula = FittedGlmFormula
    parameter = PENALTY
    loss = DEVIANCE

    def __init__(self, title: str, family: Family, *options: Option[Any]) -> None:
        self.title, self._family = title, family
        self.options = (PENALTY, ERRORS, FORMULA, REFERENCE, *options)

    def applies(self, training: TrainingSet) -> bool:
        name = suited_family(training.sample().y, has_exposure=bool(training.design.exposure))
        if name is None or METHODS[name] is not self:
            return False
        problem = self._problem(training, Settings(), is_penalised=True)
        columns, layout = len(problem.terms.names), problem.terms.layout
        factored = columns - (max(c.size for c in layout.categories) if layout else 0)
        return (
            0 < columns <= training.count // 2
            and factored <= samples.DEFAULT_GLM_COLUMNS
            and problem.family.allows(problem.totals.smallest, problem.totals.largest)
            and careful_penalty(problem)[1] is not None
        )

    def fit(self, training: TrainingSet, settings: Settings) -> Fitted:
        penalty = None if settings.by_default else settings[PENALTY] or 0.0
        problem, start = self._problem(training, settings, is_penalised=penalty != 0), None
        if limit := _limit(problem):
            return self._fitted(problem, settings, limit, 0.0)
        if penalty == 0:
            try:
                problem = problem.without_settled_levels()
                return self._fitted(problem, settings, _maximum_likelihood(problem), 0.0)
            except FitlineError:
                # A fold may have no fit though all the rows do, as when a rare level loses a row.
                if training.final:
                    raise
            problem, penalty = self._problem(training, settings, is_penalised=True), None
        if penalty is None:
            penalty, start = careful_penalty(problem)
        return self._fitted(problem, settings, _converged(problem, penalty, start), penalty)

    def candidates(self, training: TrainingSet, settings: Settings) -> Floats:
        problem = self._problem(training, settings, is_penalised=True)
        check_target(problem.family, problem.totals, problem.terms.target)
        return np.asarray(careful_penalty(problem)[0] * _PENALTY_STEPS)

    def sweep(self, training: TrainingSet, settings: Settings, values: Floats) -> Sweep:
        """Each fit starts from that of the next stronger penalty."""
        problem, start = self._problem(training, settings, is_penalised=True), None
        fits, limit = list[Fitted](), _limit(problem)
        for penalty in values[::-1].tolist():
            if limit or not penalty:
                fits.append(
                    self.fit(training, replace(settings, by_default=False).fixing(PENALTY, 0))
                )
            else:
                fit = _converged(problem, penalty, start)
                start = fit.line
                fits.append(self._fitted(problem, settings, fit, penalty))
        return Sweep(lambda x: np.column_stack([fit.predict(x) for fit in reversed(fits)]))

    def _problem(
        self, training: TrainingSet, settings: Settings, *, is_penalised: bool
    ) -> GlmProblem:
        power = settings[POWER] if POWER in self.options else None
        family = Tweedie(power) if power else self._family
        if settings.formula:
            return GlmProblem(FormulaTerms(training, settings.formula), family)
        has_exposure = EXPOSURE in self.options
        terms = DesignTerms(training, is_penalised=is_penalised, has_exposure=has_exposure)
        return GlmProblem(terms, family)

    def _fitted(
        self, problem: GlmProblem, settings: Settings, fit: GlmFit, penalty: float
    ) -> Fitted:
        family, training = problem.family, problem.training
        chosen: Chosen = {PENALTY.name: penalty} if penalty else {}
        if POWER in self.options and isinstance(family, Tweedie):
            chosen["power"] = family.power
        if problem.terms.exposure is not None:
            chosen["exposure"] = training.design.exposure
        is_held = settings.by_default and family != BINOMIAL
        ceiling = ceiling_of(problem, fit.line) if is_held else NO_CEILING
        inference = deviances = None
        if training.final:
            inference = None if penalty else problem.inference(fit)
            deviances = inference.deviances if inference else problem.deviances(fit)
        line, rows = problem.with_unfitted_levels(fit.line), problem.totals.count
        notices = _left_out_notices(problem) if training.final else ()
        notices += _bias_notices(problem, inference) if inference else ()
        estimate = Estimate(line, chosen, ceiling, rows, deviances, inference, notices)
        return problem.terms.fitted(family, estimate)


def _limit(problem: GlmProblem) -> GlmFit | None:
    """Checks the target. A fold of only zeros, or only ones, gets the limit of its fits."""
    family, totals = problem.family, problem.totals
    check_target(family, totals, problem.terms.target, has_intercept=problem.training.final)
    if math.isfinite(null := family.link(totals.rate)):
        return None
    line = LinearFit(math.copysign(NO_CEILING, null), np.zeros(len(problem.terms.names)))
    return GlmFit(line, line.intercept, 0, converged=True)


def _converged(problem: GlmProblem, penalty: float, start: LinearFit | None = None) -> GlmFit:
    fit = problem.fit(penalty, FULL_PRECISION if problem.training.final else _SCORED_ONLY, start)
    if not fit.converged:
        raise FitlineError(
            f"The fit did not converge in {counted(fit.steps, 'step')}, so there is no model. "
            "Look for extreme values, use fewer predictors, or add a penalty with --lambda."
        )
    return fit


def _maximum_likelihood(problem: GlmProblem) -> GlmFit:
    terms, count = problem.terms, problem.totals.count
    if count <= len(terms.number_columns):
        raise FitlineError(
            f"Only {counted(count, 'row')} can tell anything of "
            f"{counted(len(terms.number_columns), 'term')}. Use fewer predictors, or add a penalty "
            "with --lambda."
        )
    try:
        return _converged(problem, 0.0)
    except Separation as separation:
        raise FitlineError(
            f"{separation.described(terms.names, problem.family, terms.target)} Leave out those "
            "rows or columns, or add a penalty, such as --lambda 0.001."
        ) from None


def _bias_notices(problem: GlmProblem, inference: Inference) -> tuple[str, ...]:
    """With k coefficients for n answers, log odds ratios are about n / (n − k) times too large."""
    fitted = inference.count - inference.df_residual
    answers = max(inference.count, problem.totals.weight)
    is_binary = problem.family == BINOMIAL and np.isin(problem.sample.y, (0, 1)).all()
    if not (is_binary and fitted < answers <= _FEW_ANSWERS * fitted):
        return ()
    levels = ", absorbed levels included" * bool(inference.absorbed)
    remedy = "Conditional logistic regression, which fitline does not fit, is free of this."
    return (
        f"The odds ratios lie too far from 1, and their intervals do not allow for it: with only "
        f"{answers / fitted:.2g} rows for each coefficient{levels}, logistic regression overstates "
        f"coefficients roughly {answers / (answers - fitted):.2g} times. "
        + (remedy if inference.absorbed else "Use fewer terms, or a penalty with --lambda."),
    )


def _left_out_notices(problem: GlmProblem) -> tuple[str, ...]:
    training, notices = problem.training, []
    if idle := training.count - problem.totals.count - problem.rows_left_out:
        exposure = training.design.exposure
        notices.append(f"The fit leaves out {counted(idle, 'row')} with no {exposure}.")
    if problem.left_out is not None:
        ends = ", or always 1", " or highest"
        always, extreme = ends if problem.family == BINOMIAL else ("", "")
        notices.append(
            f"The fit leaves out {counted(problem.rows_left_out, 'row')} in "
            f"{counted(int(np.count_nonzero(problem.left_out)), 'absorbed level')} where "
            f"{problem.terms.target} is always 0{always}. Their own effects would be infinite "
            f"(separation), so they are predicted with the lowest{extreme} of the others."
        )
    return tuple(notices)


METHODS: dict[str, Method] = {
    "poisson": GeneralisedLinear("Poisson regression", POISSON, EXPOSURE),
    "gamma": GeneralisedLinear("gamma regression", GAMMA, EXPOSURE),
    "tweedie": GeneralisedLinear("Tweedie regression", Tweedie(1.5), EXPOSURE, POWER),
    "binomial": GeneralisedLinear("logistic regression", BINOMIAL),
}
