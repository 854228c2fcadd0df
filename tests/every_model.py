"""The models that tests of every model go over."""

from fitline.models import registry

FOR_TIMELINES = [name for name in registry.NAMES if registry.method(name).needs_timeline]
FOR_ANY_TABLE = [name for name in registry.NAMES if name not in FOR_TIMELINES]
