"""The models that tests of every model go over."""

from fitline.models import registry

FOR_TIMELINES = [name for name in registry.NAMES if registry.method(name).needs_timeline]
_SPECIAL = (*FOR_TIMELINES, *registry.FAMILIES)  # A family needs its own kind of target.
FOR_ANY_TABLE = [name for name in registry.NAMES if name not in _SPECIAL]
