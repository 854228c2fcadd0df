"""The left side of a formula, and the way back from it to the target's own units."""

from dataclasses import dataclass

from fitline.errors import FitlineError
from fitline.models.formula.computation import STATISTICS, Computation, column, computed, difference
from fitline.tables.values.names import quoted

TARGET, FITTED, CORRECTION = -1, -2, -3
"""In place of a design's column: the target, the line's value, and the correction to the mean."""


@dataclass(frozen=True)
class MeanCorrection:
    """The log of a mean is above the mean of the logs, so merely undoing a log predicts too little.

    What is undone is given the mean that it has in the training rows: by a factor after a log, and
    by a shift after a root or a power. The mean of `exp(residual)` would do that only where the
    residuals are alike in every row.
    """

    wanted: Computation
    """From the target: what the log or the power was taken of."""
    found: Computation
    """The same, from the line."""
    is_factor: bool


@dataclass(frozen=True)
class TargetScale:
    forward: Computation
    """What the line is fitted to."""
    back: Computation
    """The prediction, from `FITTED` and `CORRECTION`."""
    correction: MeanCorrection | None = None
    """How to find `CORRECTION`. A straight rescaling needs none."""

    @classmethod
    def of(cls, forward: Computation, text: str) -> "TargetScale":
        """Undoes each step, from the outermost in."""
        steps, node = [], forward
        while node.arguments:
            holders = [p for p, part in enumerate(node.arguments) if _varies(part)]
            if len(holders) != 1 or not _can_undo(node, holders[0]):
                raise FitlineError(
                    f"The left side {quoted(text)} cannot be turned back into the target. Use the "
                    "likes of log(y), log(y + 1), sqrt(y) or I(y / x), or make it a column first."
                )
            steps.append((node, holders[0]))
            node = node.arguments[holders[0]]
        curved = [node for node, place in steps if _is_curved(node, place)]
        back, correction = column(FITTED), None
        for node, place in steps:
            back = _undone(node, place, back)
            if curved and node is curved[-1]:
                correction = MeanCorrection(node.arguments[place], back, node.function == "log")
                function = "multiply" if correction.is_factor else "add"
                back = computed(function, back, column(CORRECTION))
        return cls(forward, back, correction)

    @property
    def is_own(self) -> bool:
        return self.forward == column(TARGET)


def _varies(node: Computation) -> bool:
    """With each row's target, as its mean does not."""
    if node.function in STATISTICS:
        return False
    return node == column(TARGET) or any(map(_varies, node.arguments))


def _can_undo(node: Computation, place: int) -> bool:
    if node.function == "power":
        power = node.arguments[1]
        return place == 0 and power.function == "constant" and bool(power.number)
    return node.function in ("add", "multiply", "divide", "log", "exp")


def _is_curved(node: Computation, place: int) -> bool:
    return node.function in ("log", "exp", "power") or (node.function, place) == ("divide", 1)


def _undone(node: Computation, place: int, result: Computation) -> Computation:
    """The argument at `place`, from the node's result and its other arguments."""
    others = node.arguments[:place] + node.arguments[place + 1 :]
    match node.function:
        case "add":
            return difference(result, computed("add", *others))
        case "multiply":
            return computed("divide", result, computed("multiply", *others))
        case "divide" if place == 0:
            return computed("multiply", result, *others)
        case "divide":
            return computed("multiply", computed("power", result, -1), *others)
        case "power":  # A root is never negative, so a line below 0 stands for 0.
            power = others[0].number
            return computed("power", computed("max", result, 0) if power > 0 else result, 1 / power)
    return computed("exp" if node.function == "log" else "log", result)
