"""The coefficient table of a least-squares model, and its statistics."""

import math

import numpy as np

from fitline.arrays import Floats
from fitline.linear.ols.inference import Inference
from fitline.linear.ols.records import ModelStatistics
from fitline.views.document import Document, Grid
from fitline.wording import counted, listed, number

_ABSENT = "-"


def inference_document(inference: Inference, level: float = 0.95) -> Document:
    """Every term with its tests, then the model's statistics."""
    terms, share = inference.terms(level), f"{100 * level:g}%"
    classical = {
        "Estimate": [number(value, 5) for value in terms.estimate],
        "Std. error": _cells(terms.std_error, 4),
        "t": _cells(terms.t, 3),
        "p": list(map(_probability, terms.p)),
        f"{share} from": _cells(terms.lower, 4),
        "to": _cells(terms.upper, 4),
    }
    further = {"VIF": _cells(terms.vif, 3), "Standardised": _cells(terms.standardized, 3)}
    if inference.sandwich:
        further = {
            "HC3 std. error": _cells(terms.hc3_std_error, 4),
            "HC3 p": list(map(_probability, terms.hc3_p)),
            f"HC3 {share} from": _cells(terms.hc3_lower, 4),
            "to": _cells(terms.hc3_upper, 4),
            **further,
        }
    return [
        _grid(terms.term, classical),
        _grid(terms.term, further),
        _model_sentences(inference.model()),
        *_cautions(inference),
    ]


def brief_document(inference: Inference, most: int) -> Document:
    """The intercept and the `most` terms of largest standardised size."""
    terms = inference.terms()
    sizes = np.nan_to_num(abs(terms.standardized))
    sizes[: inference.has_intercept] = np.inf
    shown = np.sort(np.argsort(-sizes, kind="stable")[: most + inference.has_intercept])
    columns = {
        "Estimate": _cells(terms.estimate[shown], 4),
        "Std. error": _cells(terms.std_error[shown], 3),
        "p": list(map(_probability, terms.p[shown])),
        "HC3 std. error": _cells(terms.hc3_std_error[shown], 3),
        "HC3 p": list(map(_probability, terms.hc3_p[shown])),
    }
    document: Document = [_grid(tuple(terms.term[i] for i in shown), columns)]
    if hidden := len(sizes) - len(shown):
        document.append(f"With {counted(hidden, 'smaller term')}; fitline show lists them all.")
    return document


def inference_record(inference: Inference, level: float = 0.95) -> dict[str, object]:
    columns = inference.terms(level).to_dict()
    names = columns.pop("term")
    return {
        "level": level,
        "terms": {
            name: {key: values[row] for key, values in columns.items()}
            for row, name in enumerate(names)
        },
        "model": inference.model(),
        "redundant": [inference.names[column] for column in inference.redundant],
    }


def _grid(names: tuple[str, ...], columns: dict[str, list[str]]) -> Grid:
    return Grid(["Term", *columns], list(zip(names, *columns.values(), strict=True)))


def _cells(values: Floats, digits: int) -> list[str]:
    return [number(value, digits) if math.isfinite(value) else _ABSENT for value in values]


def _probability(p: float) -> str:
    return _ABSENT if math.isnan(p) else "<0.0001" if p < 1e-4 else f"{p:.4f}"


def _model_sentences(model: ModelStatistics) -> str:
    p = _probability(model.f_p)
    test = f", p {p.replace('<', '< ') if '<' in p else f'= {p}'}" if p != _ABSENT else ""
    f = "infinite" if model.f == math.inf else number(model.f)
    return (
        f"Residual standard error {number(model.residual_std_error)} on {model.df_residual:,} "
        f"degrees of freedom, from {counted(model.rows, 'row')}. R² {number(model.r2)}, adjusted "
        f"{number(model.adjusted_r2)}. F({model.df_model}, {model.df_residual}) {f}{test}. "
        f"AIC {number(model.aic, 5)}, BIC {number(model.bic, 5)}."
    )


def _cautions(inference: Inference) -> list[str]:
    sentences = []
    if len(inference.redundant):
        redundant = [inference.names[column] for column in inference.redundant]
        unknown = [inference.term_names[i] for i in np.flatnonzero(~inference.identified)]
        sentences.append(
            f"Redundant, given the other columns: {listed(redundant)}. So the data cannot "
            f"identify {listed(unknown, 'or')}, for which there are no tests."
        )
    if inference.df_residual <= 0:
        sentences.append("No rows are left over to estimate the error from.")
    elif not inference.residual_squares:
        sentences.append("The fit is exact, so there is nothing to test.")
    if inference.model().weighted:
        sentences.append("Weights are taken as precisions, and rows of weight 0 are not counted.")
    if not inference.has_intercept:
        sentences.append("With no intercept, R² and F compare the model with 0, not the mean.")
    if inference.sandwich:
        sentences.append("HC3 errors hold even if the spread varies; the others are classical.")
    else:
        sentences.append("Standard errors are classical. For HC3 too, call summary(X, y).")
    return [" ".join(sentences)]
