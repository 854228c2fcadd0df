"""What a reader of a formula's coefficients needs to be told."""

from fitline.models.formula.coding import CodedFormula
from fitline.models.formula.fitted import FittedFormula
from fitline.wording import counted, listed, number

ROUGH_LEVERAGES = (
    "With so many absorbed levels, the leverages in HC3 errors are approximate. Clustered errors "
    "need none."
)


def formula_sentences(coded: CodedFormula, fitted: FittedFormula, rows: int) -> tuple[str, ...]:
    sentences, absorbed = [], coded.layout.absorbed
    if coded.bases:
        sentences.append(
            f"Levels are measured from {listed(coded.bases)}; --reference picks others."
        )
    if absorbed:
        each = [f"{name} ({counted(levels, 'level')})" for name, levels in absorbed.items()]
        sentences.append(
            f"Absorbed: an effect for each {listed(each)}. A new level gets the average effect."
        )
    if fitted.inference and (alone := rows - fitted.inference.count):
        sentences.append(
            f"The tests leave out {counted(alone, 'singleton')}: a row that has an absorbed level "
            "to itself says nothing about the coefficients."
        )
    if fitted.redundant:
        sentences.append(
            f"Left out as redundant, given {'the absorbed effects and ' * bool(absorbed)}the "
            f"earlier terms: {listed(fitted.redundant)}."
        )
    return tuple(sentences)


def correction_sentence(coded: CodedFormula, correction: float) -> str:
    is_factor = coded.scale.correction and coded.scale.correction.is_factor
    return (
        f"Predictions and their errors are in the units of {coded.parsed.target}. So that they are "
        f"right on average, undoing {coded.parsed.response.name} includes a "
        f"{'factor' if is_factor else 'shift'} of {number(correction)}."
    )
