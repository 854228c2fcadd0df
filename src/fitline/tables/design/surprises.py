"""What new rows hold that the training rows did not, and the notices that tell of it."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from fitline.tables.remarks import with_counts
from fitline.tables.values.names import quoted
from fitline.wording import counted


@dataclass(frozen=True)
class Surprises:
    """Unseen levels, filled gaps and far values, counted by column. It merges."""

    unseen: Mapping[str, int] = field(default_factory=dict)
    filled: Mapping[str, int] = field(default_factory=dict)
    far: Mapping[str, int] = field(default_factory=dict)
    example: str = ""
    """The first unseen level."""
    held: int = 0
    """The rows whose prediction was held short of what the equation gives."""
    undefined: int = 0
    """The rows at which a formula has no value."""

    def merge(self, later: "Surprises") -> "Surprises":
        return Surprises(
            Counter(self.unseen) + Counter(later.unseen),
            Counter(self.filled) + Counter(later.filled),
            Counter(self.far) + Counter(later.far),
            self.example or later.example,
            self.held + later.held,
            self.undefined + later.undefined,
        )

    def notices(self) -> list[str]:
        kinds = (
            (self.unseen, f"Unseen levels, such as {quoted(self.example)}, got the average level"),
            (self.filled, "Missing values were filled from the training rows"),
            (self.far, "Values far outside the training range make predictions less sure"),
        )
        notices = [
            f"{what}: {counted(sum(counts.values()), 'value')} in "
            f"{with_counts(counts, after_total=True)}."
            for counts, what in kinds
            if counts
        ]
        if self.held:
            notices.append(
                f"Held {counted(self.held, 'row')} short of what the equation gives, since the "
                "training rows do not show that its curves go on so far."
            )
        if self.undefined:
            notices.append(
                f"{counted(self.undefined, 'row')} {'has' if self.undefined == 1 else 'have'} no "
                "prediction, since a term of the formula is undefined there."
            )
        return notices


def as_typed(level: object) -> str:
    """A level for a notice: a whole number without its point, and a day without its midnight."""
    if isinstance(level, str):
        return level
    return str(level).removesuffix(".0").removesuffix(" 00:00:00")
