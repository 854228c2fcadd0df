"""Every model by name. A model's code is imported only when the model is used."""

from collections.abc import Iterable
from difflib import get_close_matches
from importlib import import_module
from typing import TYPE_CHECKING

from fitline.errors import FitlineError

if TYPE_CHECKING:
    from fitline.models.method import Method

# From simplest to hardest to explain. Each file has a dict `METHODS`.
_FILES = {
    "mean": "ols",
    "ols": "ols",
    "gd": "descent",
    "sgd": "descent",
    "brute": "descent",
    "lasso": "penalized",
    "ridge": "penalized",
    "elasticnet": "penalized",
    "huber": "huber",
    "terms": "terms.model",
    "knn": "knn",
    "terms_knn": "terms.model",
}
NAMES = tuple(_FILES)
DEFAULT = ("mean", "ols", "lasso", "ridge", "huber", "terms", "knn", "terms_knn")


def method(name: str) -> "Method":
    methods: dict[str, Method] = import_module(f"fitline.models.{_FILES[name]}").METHODS
    return methods[name]


def model_names(asked: Iterable[str]) -> tuple[str, ...]:
    """The names as the registry spells them, each once, simplest first."""
    wanted = {name.strip().lower() for names in asked for name in names.split(",")}
    for name in sorted(wanted - set(NAMES)):
        near = get_close_matches(name, NAMES, 1)
        hint = f" Did you mean {near[0]}?" if near else ""
        raise FitlineError(f"There is no model {name!r}.{hint} The models are {', '.join(NAMES)}.")
    return tuple(name for name in NAMES if name in wanted)
