"""Every model by name. A model's code is imported only when the model is used."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import TYPE_CHECKING

from fitline.errors import FitlineError

if TYPE_CHECKING:
    from fitline.models.method import Method

MODULES = {
    "mean": "fitline.models.ols",
    "last_value": "fitline.models.forecast.baselines",
    "last_season": "fitline.models.forecast.baselines",
    "ols": "fitline.models.ols",
    "gd": "fitline.models.descent",
    "sgd": "fitline.models.descent",
    "brute": "fitline.models.descent",
    "lasso": "fitline.models.penalized",
    "ridge": "fitline.models.penalized",
    "elasticnet": "fitline.models.penalized",
    "huber": "fitline.models.huber",
    "poisson": "fitline.models.glm.model",
    "gamma": "fitline.models.glm.model",
    "tweedie": "fitline.models.glm.model",
    "binomial": "fitline.models.glm.model",
    "terms": "fitline.models.terms.model",
    "smooth": "fitline.models.smooth.model",
    "forecast": "fitline.models.forecast.model",
    "knn": "fitline.models.knn",
    "kernel": "fitline.models.kernel.model",
    "terms_knn": "fitline.models.terms.model",
    "blend": "fitline.models.blend",
}
"""From simplest to hardest to explain. Each module has a dict `METHODS`."""
NAMES = MODULES.keys()
FAMILIES = ("poisson", "gamma", "tweedie", "binomial")
DEFAULT = (
    "mean",
    "last_value",
    "last_season",
    "forecast",
    "ols",
    "lasso",
    "ridge",
    "huber",
    *FAMILIES,
    "terms",
    "smooth",
    "knn",
    "kernel",
    "blend",
)


def method(name: str) -> "Method":
    methods: dict[str, Method] = import_module(MODULES[name]).METHODS
    return methods[name]


def takers(keyword: str) -> list[str]:
    """The models that have this option. Finding them imports every model."""
    return [name for name in NAMES if any(o.keyword == keyword for o in method(name).options)]


def model_names(asked: Iterable[str]) -> tuple[str, ...]:
    """The names as the registry spells them, each once, simplest first."""
    wanted = {name.strip().lower() for names in asked for name in names.split(",")}
    for name in sorted(wanted - set(NAMES)):
        near = get_close_matches(name, NAMES, 1)
        hint = f" Did you mean {near[0]}?" if near else ""
        raise FitlineError(f"There is no model {name!r}.{hint} The models are {', '.join(NAMES)}.")
    return tuple(name for name in NAMES if name in wanted)
