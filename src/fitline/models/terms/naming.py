"""Writes terms in the notation that `--term` reads."""

import math
from collections.abc import Sequence

from fitline.models.terms.factors import STEPS, Factor, Term
from fitline.tables.design.design import Design


class TermNames:
    """What the columns of a design are, and what they are called."""

    def __init__(self, design: Design) -> None:
        self.columns = design.names
        self.blocks = design.owners
        self.plain = design.plain_columns
        self.is_level = ~design.is_number

    def of_terms(self, terms: Sequence[Term]) -> list[str]:
        """With as many digits as tell the terms apart."""
        for digits in (4, 8, 17):
            names = [self.of_term(term, digits) for term in terms]
            if len(set(names)) == len(names):
                break
        return names

    def of_term(self, term: Term, digits: int = 4) -> str:
        factors = sorted(term, key=lambda factor: not self.is_level[factor.column])
        return " × ".join(self._factor(factor, digits, len(term) > 1) for factor in factors)

    def condition(self, factor: Factor, digits: int = 4) -> str:
        """A step or a level, without brackets."""
        if factor.shape in STEPS:
            threshold = self.value(factor.column, factor.at, digits)
            return f"{self.columns[factor.column]} {factor.shape} {threshold}"
        return self.level(factor.column, factor.shape == "line")

    def level(self, column: int, holds: bool) -> str:
        name, block = self.columns[column], self.blocks[column]
        if holds:
            return name
        if block.kind != "levels":
            return f"not {name}"
        if len(block.names) == 2:
            return block.names[1 - (column - block.start)]
        return name.replace("=", "!=", 1) if "=" not in block.source else f"not {name}"

    def value(self, column: int, value: float, digits: int = 4) -> str:
        """A value of a column, with more digits where its range is far from zero."""
        block = self.blocks[column]
        if value and block.high > block.low:
            digits += max(0, math.floor(math.log10(abs(value) / (block.high - block.low))))
        rounded = float(f"{value:.{digits}g}")
        return f"{rounded:.15g}" if digits <= 15 else repr(rounded)

    def _factor(self, factor: Factor, digits: int, in_product: bool) -> str:
        if factor.shape in STEPS:
            return f"({self.condition(factor, digits)})"
        if self.is_level[factor.column]:
            level = self.condition(factor)
            return f"({level})" if in_product and not level.isidentifier() else level
        name, size = self.columns[factor.column], self.value(factor.column, abs(factor.at), digits)
        shifted = f"{name} {'-' if factor.at > 0 else '+'} {size}" if factor.at else name
        if factor.shape == "line" and factor.power == 0.5:
            return f"sqrt({shifted})"
        base = {
            "line": f"({shifted})" if factor.at else name,
            "log": f"log({shifted})",
            "above": f"max(0, {shifted})",
            "below": f"max(0, {self.value(factor.column, factor.at, digits)} - {name})",
        }[factor.shape]
        return {1.0: base, -1.0: f"1/{base}"}.get(factor.power, f"{base}^{factor.power:g}")
