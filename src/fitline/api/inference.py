"""What `summary()` returns."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from fitline.api.shown import Shown
from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.linear.ols.inference import Inference
from fitline.linear.ols.records import Contrast, ModelStatistics, RowTable
from fitline.views.document import Document
from fitline.views.text.inference import inference_document, inference_record
from fitline.wording import listed


class Statistics(Shown):
    """Inference for least squares, as tables per term (`terms`), `model` and row (`rows`).

    Each table has `to_dict()`, which `pandas.DataFrame` and `polars.DataFrame` take. `rows` is
    `None` unless the training rows were given.
    """

    def __init__(self, inference: Inference, level: float, rows: RowTable | None = None) -> None:
        self.terms, self.rows, self.level = inference.terms(level), rows, level
        self.redundant = tuple(inference.names[column] for column in inference.redundant)
        self._inference = inference

    @cached_property
    def model(self) -> ModelStatistics:
        return self._inference.model()

    def covariance(self, *, robust: bool = False) -> Floats:
        """Of the estimates, in the order of `terms`: classical, or with `robust` HC3."""
        return self._inference.covariance(robust=robust)

    def contrast(
        self, factors: Mapping[str, float] | Sequence[float], *, robust: bool = False
    ) -> Contrast:
        """Test a weighted sum of terms against 0, such as `{"TV": 1, "radio": -1}`."""
        names = self.terms.term
        if isinstance(factors, Mapping):
            if unknown := [repr(name) for name in factors if name not in names]:
                raise FitlineError(f"There is no term {unknown[0]}. They are {listed(names)}.")
            factors = [factors.get(name, 0) for name in names]
        if np.shape(factors) != (len(names),):
            raise FitlineError(f"Give {len(names)} factors, one for each of {listed(names)}.")
        return self._inference.contrast(np.array(factors, float), level=self.level, robust=robust)

    def document(self) -> Document:
        return inference_document(self._inference, self.level)

    def _record(self) -> dict[str, object]:
        return inference_record(self._inference, self.level)
