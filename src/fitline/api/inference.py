"""What `summary()` returns."""

from collections.abc import Mapping, Sequence
from functools import cached_property

import numpy as np

from fitline.api.docstrings import documented
from fitline.api.shown import Shown
from fitline.arrays import Floats
from fitline.errors import FitlineError
from fitline.linear.ols.inference import Inference
from fitline.linear.ols.records import Contrast, JointTest, ModelStatistics, RowTable
from fitline.linear.ols.sandwich import Influence
from fitline.views.document import Document
from fitline.views.text.inference import inference_document, inference_record
from fitline.wording import listed


@documented
class Statistics(Shown):
    """Inference for least squares, as `summary` returns it: tables per term, model and row.

    Each table has `to_dict()`, which `pandas.DataFrame` and `polars.DataFrame` take.

    Attributes
    ----------
    terms : TermTable
        For each `term`, intercept first: `estimate`, `std_error`, `t`, `p`, `lower` and `upper`;
        the last five again after ``hc3_``, valid when the spread of the errors varies; the
        variance inflation factor `vif`; the `standardized` coefficient; and the five once more
        after ``robust_``, by the chosen errors.
    errors : str
        The chosen standard errors in words, such as ``"clustered by firm"``.
    level : float
        The level of the intervals.
    redundant : tuple of str
        The terms that are linear combinations of others.

    Examples
    --------
    $ads
    >>> model = fitline.fit(ads, "sales", models="ols").best
    >>> statistics = model.summary()
    >>> statistics.terms.estimate[1:].round(1)
    array([3., 2.])
    >>> statistics.model.df_residual
    77
    """

    def __init__(self, inference: Inference, level: float, rows: Influence | None = None) -> None:
        self.terms, self.level = inference.terms(level), level
        self.redundant = tuple(inference.names[column] for column in inference.redundant)
        self.errors = inference.errors.description if inference.has_robust_errors else "classical"
        self._inference, self._rows = inference, rows

    @cached_property
    def rows(self) -> RowTable | None:
        """The table of the training rows, if they were given.

        It has `fitted`, `residual`, `leverage`, `standardized_residual`, `studentized_residual` and
        `cooks_distance`.
        """
        return self._rows and self._rows.table(self._inference)

    @cached_property
    def model(self) -> ModelStatistics:
        """The statistics of the whole fit.

        They are `rows`, `df_model`, `df_residual`, `residual_std_error`, `r2`, `adjusted_r2`, `f`,
        `f_p`, `log_likelihood`, `aic`, `bic`, and whether the fit is `weighted`.
        """
        return self._inference.model()

    @cached_property
    def joint_tests(self) -> dict[str, JointTest]:
        """For each category, the test that all its terms are 0, by the chosen errors.

        Each has `f`, its degrees of freedom `df` and `df_residual`, and `p`. Where terms are
        tested by z, `df_residual` is infinite, and `p` is that of `f * df` by chi-squared.
        """
        return self._inference.joint_tests()

    @documented
    def covariance(self, *, robust: bool = False) -> Floats:
        """The covariance matrix of the estimates.

        Parameters
        ----------
        robust : bool, default False
            Give that of the chosen errors (by default HC3), not the classical one.

        Returns
        -------
        numpy.ndarray
            A row and a column for each term, in the order of `terms`.

        Examples
        --------
        $ads
        >>> model = fitline.fit(ads, "sales", models="ols").best
        >>> model.summary().covariance(robust=True).shape
        (3, 3)
        """
        return self._inference.covariance(robust=robust)

    @documented
    def contrast(
        self, factors: Mapping[str, float] | Sequence[float], *, robust: bool = False
    ) -> Contrast:
        """Test a weighted sum of the terms against 0.

        Parameters
        ----------
        factors : dict or list of float
            The weights by term, or one for each term in the order of `terms`.
        robust : bool, default False
            Use the chosen standard errors (by default HC3), not the classical ones.

        Returns
        -------
        Contrast
            The sum's `estimate`, `std_error`, `t`, `p`, `lower` and `upper`.

        Examples
        --------
        $ads
        >>> model = fitline.fit(ads, "sales", models="ols").best
        >>> round(model.summary().contrast({"tv": 1, "radio": -1}).estimate, 1)
        1.0
        """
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
