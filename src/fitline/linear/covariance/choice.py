"""Which standard errors are wanted, and what they are called."""

import re
from dataclasses import dataclass
from typing import Literal

from fitline.errors import FitlineError
from fitline.wording import listed


@dataclass(frozen=True)
class ErrorChoice:
    kind: Literal["classical", "hc3", "cluster", "hac"] = "hc3"
    clusters: tuple[str, ...] = ()
    """What the one or two ways of clustering are called. For Newey-West, a panel's series."""
    time: str | None = None
    """What puts the rows in order for Newey-West, if not their places in the input."""
    lags: int | None = None
    """`None` leaves them to be chosen from the scores."""

    @classmethod
    def parse(cls, text: object, flag: str = "--errors") -> "ErrorChoice":
        kind, _, detail = (part.strip() for part in str(text).partition(":"))
        names = tuple(dict.fromkeys(n.strip().strip("`") for n in detail.split(",") if n.strip()))
        match kind.lower():
            case "classical" if not detail:
                return cls("classical")
            case "hc3" if not detail:
                return cls("hc3")
            case "cluster" if len(names) <= 2:
                return cls("cluster", names)
            case "hac" if re.fullmatch(r"[0-9]{0,9}", detail):
                return cls("hac", lags=int(detail) if detail else None)
        raise FitlineError(
            f"{flag} must be classical, hc3, cluster:COLUMN, cluster:COLUMN,COLUMN, hac or "
            f"hac:LAGS with a whole number of lags, not {text!r}."
        )

    @property
    def is_dependent(self) -> bool:
        """Whether rows may share their errors, so that each needs keys that say with which."""
        return self.kind in ("cluster", "hac")

    @property
    def name(self) -> str:
        return {"hc3": "HC3", "cluster": "clustered", "hac": "Newey-West"}.get(self.kind, self.kind)

    @property
    def description(self) -> str:
        """Completes "Standard errors are ..."."""
        if self.kind == "cluster":
            return f"clustered by {listed(self.clusters)}"
        if self.kind != "hac":
            return self.name
        within = f" within each {listed(self.clusters)}" if self.clusters else ""
        lags = f"{self.lags:,} lag{'s' * (self.lags != 1)}" if self.lags is not None else "lags"
        return f"Newey-West, with {lags} in the order of {self.time or 'the rows'}{within}"


HC3 = ErrorChoice()
