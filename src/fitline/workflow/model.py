"""A fitted model with all that it needs to predict from a table, and its file."""

from dataclasses import dataclass

from fitline.arrays import Floats
from fitline.evaluation.metrics import Metrics
from fitline.execution.files import PathLike
from fitline.linear.maps import LinearMap
from fitline.tables.design import Design
from fitline.workflow import registry
from fitline.workflow.archive import read_archive, write_archive
from fitline.workflow.method import Chosen, Equation, Fitted
from fitline.workflow.scoring import Panel


@dataclass(frozen=True)
class Card:
    """What a model is and how it did."""

    name: str
    target: str
    rows: int
    """How many it learned from."""
    validation: str
    """How the held-out rows were chosen."""
    held_out: Metrics | None
    training: Metrics | None
    findings: tuple[str, ...] = ()
    weights: str | None = None
    """The column that weighted the rows."""


@dataclass(frozen=True)
class Predictor:
    card: Card
    design: Design
    preparation: LinearMap
    fitted: Fitted

    @property
    def title(self) -> str:
        return registry.method(self.card.name).title

    @property
    def settings(self) -> Chosen:
        return self.fitted.settings(self.design)

    @property
    def equation(self) -> Equation | None:
        return self.fitted.equation(self.design)

    def predict(self, x: Floats) -> Floats:
        """From rows as the design encodes them."""
        prediction: Floats = Panel(self.preparation, (self.fitted,), ()).predict(x)[0]
        return prediction

    def columns(self, x: Floats, interval: float | None) -> dict[str, Floats]:
        """`prediction` and, given an interval's level, `lower` and `upper`."""
        return {"prediction": self.predict(x)}


def save_predictor(predictor: Predictor, path: PathLike) -> None:
    content = {
        "card": predictor.card,
        "design": predictor.design,
        "preparation": predictor.preparation,
        "fitted": predictor.fitted.for_saving(),
    }
    write_archive(path, content)


def load_predictor(path: PathLike) -> Predictor:
    with read_archive(path) as archive:
        card = archive.read("card", Card)
        (name,) = registry.model_names([card.name])
        return Predictor(
            card,
            archive.read("design", Design),
            archive.read("preparation", LinearMap),
            archive.read("fitted", registry.method(name).fitted),
        )
