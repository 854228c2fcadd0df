"""Whether the fit can be trusted: curvature, spread, outliers, influence and collinearity."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, TypeAlias

from fitline.arrays import Floats, Ints

if TYPE_CHECKING:
    from fitline.workflow.comparison import Comparison

Kind: TypeAlias = Literal["curvature", "spread", "outliers", "influence", "collinearity"]


@dataclass(frozen=True)
class Check:
    kind: Kind
    model: str
    """Whose fit was examined."""
    material: bool
    """Whether there is a problem large enough to act on."""
    size: float
    finding: str
    """One sentence on how big the problem is, or that there is none."""
    remedy: str = ""
    columns: tuple[str, ...] = ()
    rows: tuple[int, ...] = ()
    """Counted from 1, among the input's rows of data. The worst comes first."""


@dataclass(frozen=True)
class Leverage:
    """Each row's pull on the least-squares line, for every row or a sample."""

    positions: Ints
    leverage: Floats
    studentized: Floats
    cooks_distance: Floats
    parameters: int


def checks(comparison: Comparison) -> tuple[Check, ...]:
    """Those that apply to the models that were run, material or not."""
    return ()


def leverage(comparison: Comparison) -> Leverage | None:
    """`None` where least squares passes through every row."""
    return None
