"""What the screen and the report both say of a comparison, worked out so that they need not."""

from dataclasses import dataclass

from fitline.comparing.comparison import Comparison, Entry
from fitline.diagnostics.checks import Check
from fitline.diagnostics.effects import groups_of
from fitline.diagnostics.standing import Standing, standing


@dataclass(frozen=True)
class Assessment:
    comparison: Comparison
    checks: tuple[Check, ...]
    standing: Standing
    equation: Entry | None
    """The pick if it has an equation, or else the best model with one that is of some use."""
    tangled_parts: list[tuple[str, ...]]
    """The parts of that equation that can offset each other, as their columns move together."""

    @property
    def best(self) -> Entry:
        return self.comparison.pick


def assess(comparison: Comparison, checks: tuple[Check, ...]) -> Assessment:
    rank = standing(comparison)
    useful = filter(_has_terms, (comparison.entries[name] for name in rank.useful))
    shown = comparison.pick if comparison.pick.predictor.equation else next(useful, None)
    parts = {part.name for part in shown.predictor.parts} if shown else set()
    groups = [tuple(n for n in own if n in parts) for own in groups_of(comparison)] if parts else []
    return Assessment(comparison, checks, rank, shown, [own for own in groups if len(own) > 1])


def _has_terms(entry: Entry) -> bool:
    equation = entry.predictor.equation
    return bool(equation and (equation.parts or any(equation.coefficients.values())))
