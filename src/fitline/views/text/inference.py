"""The coefficient table of least squares or a generalised linear model, and its statistics."""

import math
from collections.abc import Iterator

import numpy as np

from fitline.arrays import Floats
from fitline.linear.glm.inference import GlmInference
from fitline.linear.ols.inference import Inference
from fitline.linear.ols.records import JointTest, TermTable
from fitline.views.document import Document, Grid
from fitline.wording import counted, listed, number, signed

_ABSENT = "-"
_ENOUGH_CLUSTERS = 20
"""Below about this many, tests reject far too often (Cameron and Miller, 2015)."""
_OVERDISPERSED = 1.5
"""From here classical standard errors are a fifth too small."""


def inference_document(inference: Inference, level: float = 0.95) -> Document:
    """Every term with its tests, then the model's statistics."""
    terms = inference.terms(level)
    further = {
        "VIF": number_cells(terms.vif, 3),
        "Standardised": number_cells(terms.standardized, 3),
    }
    if inference.has_robust_errors and inference.errors.kind != "classical":
        further = {
            "Classical std. error": number_cells(terms.std_error, 4),
            "Classical p": list(map(_probability, terms.p)),
            **further,
        }
    return [*_tables(inference, terms, level), term_grid(terms.term, further), *_whole(inference)]


def coefficients_document(inference: Inference) -> Document:
    """For terms that the user chose: all of them, with only what a study would quote."""
    return _tables(inference, inference.terms(), 0.95) + _whole(inference)


def _whole(inference: Inference) -> Document:
    """What is said of the fit as a whole."""
    return [*filter(None, [_model_sentences(inference), " ".join(_cautions(inference))])]


def _tables(inference: Inference, terms: TermTable, level: float) -> Document:
    columns, sentence = _test_columns(inference, terms, level), errors_sentence(inference)
    if percents := _percents(inference, terms):
        steps = (1.0,) * inference.has_intercept + inference.layout.steps
        columns["In percent"] = [
            f"{signed(size)}%{' per 1%' * (step != 1)}" if math.isfinite(size) else ""
            for size, step in zip(percents["percent"], steps, strict=True)
        ]
        sentence += " In percent is the change in what is under the log, for one more of the term."
    if not terms.term:
        return []
    document: Document = [term_grid(terms.term, columns), sentence]
    if tests := {name: test for name, test in inference.joint_tests().items() if test.df}:
        is_normal = any(math.isinf(test.df_residual) for test in tests.values())
        rows = []
        for name, t in tests.items():
            size, df = (t.f * t.df, f"{t.df}") if is_normal else (t.f, f"{t.df}, {t.df_residual}")
            rows.append([name, *number_cells(np.array([size]), 4), df, _probability(t.p)])
        statistic = "Chi-squared" if is_normal else "F"
        document.append(Grid(["Joint test of", statistic, "Degrees of freedom", "p"], rows))
    return document


@np.errstate(over="ignore")
def _percents(inference: Inference, terms: TermTable) -> dict[str, Floats]:
    """For a log target, its change for one more of each term, or for 1% more of a logarithm's."""
    layout = inference.layout
    if not layout.log_base:
        return {}
    steps = layout.log_base * np.array((np.nan,) * inference.has_intercept + layout.steps)
    steps[steps == 0] = np.nan
    return {f"percent{end}": 100 * np.expm1(own * steps) for end, own in _with_ends(terms).items()}


def brief_document(inference: Inference, most: int) -> Document:
    """The intercept and the `most` terms of largest standardised size."""
    terms = inference.terms()
    sizes = np.nan_to_num(abs(terms.standardized))
    sizes[: inference.has_intercept] = np.inf
    shown = np.sort(np.argsort(-sizes, kind="stable")[: most + inference.has_intercept])
    columns = _test_columns(inference, terms, 0.95)
    kept = {title: cells for title, cells in columns.items() if title not in ("t", "z")}
    grid, sentence = term_grid(terms.term, kept), errors_sentence(inference)
    if hidden := len(sizes) - len(shown):
        smaller = counted(hidden, "smaller term")
        sentence = f"With {smaller}; fitline show lists them all. {sentence}"
    return [Grid(grid.header, [grid.rows[term] for term in shown]), sentence]


def _test_columns(inference: Inference, terms: TermTable, level: float) -> dict[str, list[str]]:
    prefix = "robust_" * inference.has_robust_errors
    error, t, p, lower, upper = (
        getattr(terms, prefix + name) for name in ("std_error", "t", "p", "lower", "upper")
    )
    statistic, ratios = "t", {}
    if isinstance(inference, GlmInference):  # The interval is then the ratio's.
        ratio, lower, upper = _ratios(terms).values()
        statistic = "z" if inference.has_unit_dispersion else "t"
        ratios = {inference.ratio_name: number_cells(ratio, 4)}
    return {
        "Estimate": number_cells(terms.estimate, 5),
        "Std. error": number_cells(error, 4),
        statistic: number_cells(t, 3),
        "p": list(map(_probability, p)),
        **ratios,
        f"{100 * level:g}% from": number_cells(lower, 4),
        "to": number_cells(upper, 4),
    }


@np.errstate(over="ignore")
def _ratios(terms: TermTable) -> dict[str, Floats]:
    return {f"ratio{end}": np.exp(values) for end, values in _with_ends(terms).items()}


def _with_ends(terms: TermTable) -> dict[str, Floats]:
    """The estimates and their interval, by what their keys in JSON end with."""
    return {"": terms.estimate, "_lower": terms.robust_lower, "_upper": terms.robust_upper}


def errors_sentence(inference: Inference) -> str:
    """Which standard errors the tests and intervals rest on."""
    errors, meat = inference.errors, inference.meat
    if not inference.has_robust_errors:
        return "Standard errors are classical. For robust ones, call summary(X, y)."
    if meat is None:
        if errors.kind == "classical" and isinstance(inference, GlmInference):
            return _classical_glm_sentence(inference)
        if errors.kind == "classical":
            return "Standard errors are classical: they assume independent errors of one spread."
        sentence = "Standard errors are HC3, which hold even if the spread varies."
        lacking = inference.identified & np.isnan(inference.terms().robust_std_error)
        if lacking.any() and inference.df_residual > 0:
            sentence += " A term that rests on a single row has none."
        return sentence
    counts = listed([f"{count:,}" for count in meat.counts])
    units = "clusters" if errors.kind == "cluster" else "periods"
    sentence = f"Standard errors are {errors.description} ({counts} {units})."
    if meat.df + 1 < _ENOUGH_CLUSTERS:
        sentence += f" With so few {units} they are rough, and tend to be too small."
    return sentence


def _classical_glm_sentence(inference: GlmInference) -> str:
    sentence = (
        "Standard errors are classical: they assume independent rows that vary as the family's do."
    )
    if inference.has_unit_dispersion and inference.dispersion > _OVERDISPERSED:
        sentence += (
            f" These vary {number(inference.dispersion, 2)} times as much, so the errors are too "
            "small. Use --errors hc3."
        )
    return sentence


def inference_record(inference: Inference, level: float = 0.95) -> dict[str, object]:
    terms = inference.terms(level)
    columns = terms.to_dict() | (_ratios(terms) if isinstance(inference, GlmInference) else {})
    columns |= _percents(inference, terms)
    names = columns.pop("term")
    return {
        "level": level,
        "errors": _errors_record(inference),
        "terms": {
            name: {key: values[row] for key, values in columns.items()}
            for row, name in enumerate(names)
        },
        "joint_tests": inference.joint_tests(),
        "absorbed": inference.layout.absorbed,
        "model": inference.model(),
        "redundant": [inference.names[column] for column in inference.redundant],
    }


def _errors_record(inference: Inference) -> dict[str, object] | None:
    errors, meat = inference.errors, inference.meat
    record: dict[str, object] = {
        "kind": errors.kind,
        "description": errors.description,
        "columns": errors.clusters,
        "time": errors.time,
        "lags": errors.lags,
        "counts": meat.counts if meat else (),
        "df": inference.df_robust,
    }
    return record if inference.has_robust_errors else None


def term_grid(names: tuple[str, ...], columns: dict[str, list[str]]) -> Grid:
    return Grid(["Term", *columns], list(zip(names, *columns.values(), strict=True)))


def number_cells(values: Floats, digits: int) -> list[str]:
    return [number(value, digits) if math.isfinite(value) else _ABSENT for value in values]


def _probability(p: float) -> str:
    return _ABSENT if math.isnan(p) else "<0.0001" if p < 1e-4 else f"{p:.4f}"


def _glm_sentences(inference: GlmInference) -> str:
    model = inference.model()
    sentences = (
        f"Deviance {number(model.deviance, 5)} on {model.df_residual:,} degrees of freedom, from "
        f"{counted(model.rows, 'row')}; null deviance {number(model.null_deviance, 5)}. Pearson's "
        f"dispersion {number(model.dispersion)}."
    )
    if inference.has_unit_dispersion:
        sentences += f" AIC {number(model.aic, 5)}, BIC {number(model.bic, 5)}."
    return sentences


def _model_sentences(inference: Inference) -> str:
    if isinstance(inference, GlmInference):
        return _glm_sentences(inference)
    model = inference.model()
    test, name = JointTest(model.f, model.df_model, model.df_residual, model.f_p), "Classical"
    if inference.meat:  # The classical test would count related rows as separate evidence.
        slopes = np.arange(inference.has_intercept, len(inference.term_names))
        test, name = inference.joint_test(slopes), "Wald"
    p = _probability(test.p)
    chance = f", p {p.replace('<', '< ') if '<' in p else f'= {p}'}" if p != _ABSENT else ""
    f = "infinite" if test.f == math.inf else number(test.f)
    overall = "" if math.isnan(test.f) else f" {name} F({test.df}, {test.df_residual}) {f}{chance}."
    within = " within the absorbed effects" * bool(inference.absorbed)
    if model.df_model:
        overall = f" R²{within} {number(model.r2)}, adjusted {number(model.adjusted_r2)}.{overall}"
    return (
        f"Residual standard error {number(model.residual_std_error)} on {model.df_residual:,} "
        f"degrees of freedom, from {counted(model.rows, 'row')}.{overall} "
        f"AIC {number(model.aic, 5)}, BIC {number(model.bic, 5)}."
    )


def _cautions(inference: Inference) -> Iterator[str]:
    if len(inference.redundant) and not inference.layout.is_written:
        redundant = [inference.names[column] for column in inference.redundant]
        unknown = [inference.term_names[i] for i in np.flatnonzero(~inference.identified)]
        yield f"Redundant, given the other columns: {listed(redundant)}."
        yield f"So the data cannot identify {listed(unknown, 'or')}, for which there are no tests."
    if inference.df_residual <= 0:
        yield "No rows are left over to estimate the error from."
    elif not inference.residual_squares:
        yield "The fit is exact, so there is nothing to test."
    if inference.model().weighted:
        yield "Weights are taken as precisions, and rows of weight 0 are not counted."
    if not (inference.has_intercept or inference.absorbed):
        yield "With no intercept, R² and F compare the model with 0, not the mean."
