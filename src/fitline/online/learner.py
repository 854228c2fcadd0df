"""A model that learns from a stream, predicting each row first, and its checkpoint."""

from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from fitline.arrays import Floats
from fitline.budgets.samples import RECENT_ERRORS
from fitline.errors import FitlineError
from fitline.evaluation.intervals import calibrate
from fitline.evaluation.metrics import Errors, errors
from fitline.execution.files import PathLike
from fitline.linear.descent.streaming import DescentStream, ExactStream
from fitline.linear.fits import LinearFit
from fitline.linear.summary.maps import LinearMap
from fitline.models import registry
from fitline.models.method import Chosen
from fitline.online.growing import GrowingDesign, UsableRows
from fitline.predicting.archive import read_archive
from fitline.predicting.format import CHECKPOINT
from fitline.predicting.model import Card, Predictor, save_predictor
from fitline.wording import number

MOST_EXACT_NUMBERS = 1000
_MOST_EXAMPLES = 5
_VALIDATION = "each row, before learning it"


@dataclass
class Bookmark:
    """How much of a file has been learned. Its checksums know it again under any name."""

    path_checksum: int
    first: int
    """The checksum of its first row."""
    rows: int = 0
    lines: int = 0
    checksum: int = 0


@dataclass
class Learning:
    """All that a checkpoint holds."""

    design: GrowingDesign
    exact: ExactStream | None
    descent: DescentStream | None
    witnesses: list[str]
    """The columns from which checksums are made."""
    half_life: float | None = None
    used: int = 0
    bad: int = 0
    bad_examples: list[str] = field(default_factory=list)
    scores: Errors = field(default_factory=lambda: errors(np.empty(0), np.empty((2, 0))))
    """Of the model and of the running mean, on every row but the first."""
    y_mean: float = 0.0
    recent: Floats = field(default_factory=lambda: np.empty((3, 0)))
    """The last targets, with what the model and the mean predicted for them."""
    bookmarks: list[Bookmark] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.learner.numbers != len(self.design.numbers) or self.recent.shape[:-1] != (3,):
            raise ValueError("the learner is for other columns")

    @classmethod
    def start(cls, design: GrowingDesign, model: str | None) -> "Learning":
        numbers = len(design.numbers)
        if model == "ridge" and numbers > MOST_EXACT_NUMBERS:
            raise FitlineError(
                f"There are {numbers:,} columns of numbers, and the limit for learning ridge is "
                f"{MOST_EXACT_NUMBERS:,}. Use --model sgd, or choose fewer with --feature."
            )
        plain = (
            n
            for n, how in design.readings.items()
            if how.kind == "number" and n not in design.undecided
        )
        witnesses = list(dict.fromkeys([design.target, *islice(plain, 3)]))
        if model == "sgd" or numbers > MOST_EXACT_NUMBERS:
            return cls(design, None, DescentStream.start(numbers), witnesses)
        return cls(design, ExactStream.start(numbers), None, witnesses)

    @property
    def learner(self) -> ExactStream | DescentStream:
        learner = self.exact or self.descent
        if learner is None:
            raise ValueError("there is no learner")
        return learner

    @property
    def model_name(self) -> str:
        return "ridge" if self.exact else "sgd"

    def learn(self, cells: UsableRows) -> None:
        y = np.array(cells.y)
        if not len(y):
            return
        predictions = self.learner.learn(*self.design.encode(cells), y, self.half_life)
        before = self.y_mean if self.used else y[0]
        means = before + np.cumsum(y - before) / (self.used + np.arange(1, len(y) + 1))
        scored = np.array([y, predictions, np.append(before, means[:-1])])[:, not self.used :]
        self.scores = self.scores.merge(errors(scored[0], scored[1:]))
        self.recent = np.hstack([self.recent, scored[:, -RECENT_ERRORS:]])[:, -RECENT_ERRORS:]
        self.used, self.y_mean = self.used + len(y), float(means[-1])

    def note_bad(self, count: int, examples: list[str]) -> None:
        self.bad += count
        self.bad_examples = [*self.bad_examples, *examples][:_MOST_EXAMPLES]

    @property
    def _settled_rows(self) -> Floats:
        """Recent rows, but never the first half, in which there was little to predict from."""
        return self.recent[:, max(0, self.recent.shape[1] - self.used // 2) :]

    def recent_scores(self) -> Errors:
        rows = self._settled_rows[:, -1000:]
        return errors(rows[0], rows[1:])

    def predictor(self) -> Predictor:
        # Descent's weights lean on each other, so only least squares can do without some.
        without = self.design.unsupported() if self.exact else []
        flags = [flag for feature in without for flag in feature.flags.values()]
        line, means, found = self.exact.model(flags) if self.exact else self.learner.model()
        design, places, offsets = self.design.settled(means, self.used, without)
        coefficients = line.coefficients[places]
        line = LinearFit(float(line.intercept - coefficients @ offsets), coefficients)
        chosen: Chosen = {**found, "half_life": self.half_life}
        fitted = registry.method(self.model_name).fitted(line, chosen)  # type: ignore[call-arg]
        card = Card(self.model_name, self.design.target, self.used, _VALIDATION, None, None)
        if self.scores.count:
            baseline = number(self.scores.metrics(1).rmse)
            finding = f"It learned online. The running mean's RMSE was {baseline}."
            card = replace(card, held_out=self.scores.metrics(), findings=(finding,))
        y, predictions, _ = self._settled_rows
        calibration = (
            calibrate(np.empty((len(y), 0)), np.empty(0, int), predictions, y) if len(y) else None
        )
        return Predictor(card, design, LinearMap.identity(len(places)), fitted, calibration)

    def save(self, path: PathLike) -> None:
        save_predictor(self.predictor(), path, **{CHECKPOINT: self})

    @classmethod
    def load(cls, path: PathLike) -> "Learning":
        with read_archive(path) as archive:
            if CHECKPOINT not in archive.record:
                raise FitlineError(
                    f"{path} was not saved by fitline learn, so learning cannot go on from it. "
                    "Save under another name, or add --restart to replace it."
                )
            return archive.read(archive.record[CHECKPOINT], cls)
