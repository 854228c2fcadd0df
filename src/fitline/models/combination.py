"""What a model that is made of other models provides, so that a comparison fits those only once."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from fitline.arrays import Floats
from fitline.models.expression import Expression, call
from fitline.models.method import Fitted, Method
from fitline.models.settings import Settings
from fitline.tables.design.design import Design
from fitline.training.training_set import TrainingSet


class FittedCombination(Fitted):
    """A weighted sum of its members' predictions."""

    @abstractmethod
    def members(self) -> list[tuple[float, Fitted]]:
        """Each with its weight."""

    @abstractmethod
    def refitted(self, training: TrainingSet, settings: Settings) -> "FittedCombination":
        """With the same weights, and its members fitted to other rows."""

    def predict(self, x: Floats) -> Floats:
        return predict_once(self, x, {})

    def expression(self, design: Design, columns: Sequence[Expression]) -> Expression | None:
        parts = []
        for weight, member in self.members():
            if (own := member.expression(design, columns)) is None:
                return None
            parts.append(call("multiply", weight, own))
        return call("add", *parts)


def predict_once(fit: Fitted, x: Floats, known: dict[int, Floats]) -> Floats:
    """`known` keeps the predictions of `x` by the identity of their model, for reuse."""
    if id(fit) not in known:
        if isinstance(fit, FittedCombination):
            first, *rest = (weight * predict_once(own, x, known) for weight, own in fit.members())
            known[id(fit)] = sum(rest, first)
        else:
            known[id(fit)] = fit.predict(x)
    return known[id(fit)]


class HeldOutErrors(NamedTuple):
    errors: Floats
    """A row for each member, on rows that it had not seen."""
    weights: Floats


class Combination(Method):
    @abstractmethod
    def members(self, training: TrainingSet) -> list[str]:
        """The models that it may take, by name."""

    @abstractmethod
    def combine(
        self,
        training: TrainingSet,
        settings: Settings,
        fits: Mapping[str, Fitted],
        held_out: Sequence[HeldOutErrors],
    ) -> FittedCombination:
        """From the members' `fits` to `training`, and their errors on any of its rows that were
        held out. Given no errors, it holds out some rows itself."""
