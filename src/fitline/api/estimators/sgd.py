"""Online gradient descent as a scikit-learn estimator."""

import copy
from functools import cached_property
from numbers import Integral, Real
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.utils import check_random_state

from fitline.api.estimators.descent import AUTO, COUNT, NOT_NEGATIVE, DescentRegressor
from fitline.api.estimators.shared.docstrings import documented
from fitline.api.estimators.shared.sklearn_private import Interval, StrOptions
from fitline.arrays import Floats, weights_or_ones
from fitline.errors import FitlineError
from fitline.linear.descent.epochs import EarlyStopping, Feed, descend_online, feed_of, hold_out
from fitline.linear.descent.history import (
    Descended,
    DivergenceError,
    Scaling,
    as_fit,
    centres_and_scales,
    in_scaled_units,
)
from fitline.linear.descent.online import LOSSES, Learner, Rule, check_usable
from fitline.linear.descent.single_rows import SingleRows
from fitline.linear.summary.moments import summarize

_SCHEDULES = {"auto", "constant", "optimal", "invscaling", "adaptive", "pa1", "pa2"}


@documented
class SGDRegressor(DescentRegressor):
    """Linear regression by online descent, which learns one row at a time.

    Minimises ``(1/n) Σ loss(intercept + x·w − y) + alpha (r ‖w‖₁ + (1 − r) ‖w‖₂² / 2)``, where `r`
    is 0 for the ``"l2"`` penalty, 1 for ``"l1"``, and otherwise `l1_ratio`. For the squared loss
    a step is ``w ← w − η (w·x − y) x``.

    By default it works on raw data in any units: it standardises as it goes, picks a rate that
    cannot diverge, averages its weights when that predicts better, and adds Newton's steps where
    columns are nearly alike. Given a rate it takes scikit-learn's steps, and one that diverges is
    an error.

    Parameters
    ----------
    loss : str, default "squared_error"
        ``"squared_error"`` is half the squared error, and ``"huber"`` turns linear beyond
        `epsilon`. ``"epsilon_insensitive"`` is the error's size beyond `epsilon`, and
        ``"squared_epsilon_insensitive"`` the square of that.
    alpha : float, optional
        The strength of the penalty: 1e-4 if only `penalty` is given.
    l1_ratio : float, default 0.15
        The lasso's share of the ``"elasticnet"`` penalty.
    max_iter : int, default 1000
        The most passes that `fit` makes over the rows.
    tol : float, "auto" or None, default "auto"
        ``"auto"`` stops when the loss falls by less than 0.01%. A number is in the loss's units,
        and `None` makes every pass.
    shuffle : bool, default True
        Take the rows of each pass, and of each `partial_fit`, in a random order.
    verbose : int, default 0
        If not 0, print the losses after fitting.
    epsilon : float, default 0.1
        Where the losses other than the squared one change their form, in the target's units.
    random_state : int or RandomState, optional
        For shuffling and for `early_stopping`. By default the seed is fixed.
    learning_rate : str, default "auto"
        The rate at step `t`: `eta0` for ``"constant"``; ``eta0 / t**power_t`` for
        ``"invscaling"``; ``1 / (alpha (t0 + t))`` for ``"optimal"``; and for ``"adaptive"``,
        `eta0` divided by 5 whenever the loss stalls. ``"pa1"`` and ``"pa2"`` are the
        passive-aggressive rules. ``"auto"`` chooses the rate, but is ``"invscaling"`` with `eta0`,
        `power_t` or ``standardize=False``.
    eta0 : float, optional
        The first rate of a schedule: 0.01 if it is needed and not given.
    power_t : float, optional
        The power of ``"invscaling"``: 0.25 if it is needed and not given.
    early_stopping : bool, default False
        Judge progress on rows that are held out.
    validation_fraction : float, default 0.1
        The share of the rows that `early_stopping` holds out.
    n_iter_no_change : int, optional
        Stop after this many passes without progress: by default 5, or with the automatic rate and
        `tol`, 2 rounds of ever more passes.
    warm_start : bool, default False
        Start `fit` from the last coefficients.
    average : bool or int, default False
        Predict with the mean of the weights from the first step on, or from this step on. Until
        then it changes nothing.
    standardize : bool or "auto", default "auto"
        ``"auto"`` standardises only with the automatic rate. With `True`, a given rate, the start
        and the history refer to columns standardised by the first rows given.
    half_life : float, optional
        With the automatic rate, forget old rows: one this many rows back counts half.

    Attributes
    ----------
    coef_ : array of shape (columns,) or (targets, columns)
        The coefficients, in the columns' own units.
    intercept_ : array of shape (targets,)
        The prediction for a row of zeros.
    n_iter_ : int
        The passes of the last `fit`, or 1 after `partial_fit`.
    t_ : float
        One more than the steps taken.
    history_ : History, or a list with one for each target
        After `fit`, the way down: `steps`, `weights` (the intercept first) and `losses`.
    $columns

    Examples
    --------
    >>> import fitline
    >>> area, price = [[500], [900], [1300], [1700]], [100, 140, 180, 220]
    >>> model = fitline.SGDRegressor().fit(area, price)
    >>> model.predict([[1000]]).round(3)
    array([150.])

    Or from a stream:

    >>> online = fitline.SGDRegressor()
    >>> for i in range(2000):
    ...     online.learn_one({"hour": i % 24}, 5 + 2 * (i % 24))
    >>> round(online.predict_one({"hour": 10}), 3)
    25.0
    """

    _parameter_constraints: ClassVar[dict[str, Any]] = {
        **DescentRegressor._parameter_constraints,
        "loss": [StrOptions(set(LOSSES))],
        "tol": [NOT_NEGATIVE, AUTO, None],
        "shuffle": ["boolean"],
        "verbose": ["verbose"],
        "epsilon": [NOT_NEGATIVE],
        "random_state": ["random_state"],
        "learning_rate": [StrOptions(_SCHEDULES)],
        "power_t": [NOT_NEGATIVE, None],
        "early_stopping": ["boolean"],
        "validation_fraction": [Interval(Real, 0, 1, closed="neither")],
        "n_iter_no_change": [COUNT, None],
        "average": [Interval(Integral, 0, None, closed="left"), "boolean"],
        "half_life": [Interval(Real, 1, None, closed="left"), None],
    }
    _learners: list[Learner]
    _single: SingleRows | None = None
    _published: tuple[Any, Any] = (None, None)

    def __init__(
        self, loss: str = "squared_error", *, penalty: str | None = "auto",
        alpha: float | None = None, l1_ratio: float | None = 0.15, fit_intercept: bool = True,
        max_iter: int = 1000, tol: float | str | None = "auto", shuffle: bool = True,
        verbose: int = 0, epsilon: float = 0.1, random_state: Any = None,
        learning_rate: str = "auto", eta0: float | None = None, power_t: float | None = None,
        early_stopping: bool = False, validation_fraction: float = 0.1,
        n_iter_no_change: int | None = None, warm_start: bool = False,
        average: bool | int = False, standardize: bool | str = "auto",
        half_life: float | None = None,
    ) -> None:  # fmt: skip
        self.loss, self.epsilon = loss, epsilon
        self.penalty, self.alpha, self.l1_ratio = penalty, alpha, l1_ratio
        self.fit_intercept, self.standardize = fit_intercept, standardize
        self.max_iter, self.tol, self.n_iter_no_change = max_iter, tol, n_iter_no_change
        self.shuffle, self.random_state, self.verbose = shuffle, random_state, verbose
        self.learning_rate, self.eta0, self.power_t = learning_rate, eta0, power_t
        self.early_stopping, self.validation_fraction = early_stopping, validation_fraction
        self.warm_start, self.average, self.half_life = warm_start, average, half_life

    @documented
    def fit(
        self, X: Any, y: Any, coef_init: Any = None, intercept_init: Any = None,
        sample_weight: Any = None,
    ) -> Self:  # fmt: skip
        """Pass over the rows until the loss stops falling, for each target on its own.

        Returns
        -------
        self
            The fitted estimator.
        """
        x, target, weights = self._fit_input(X, y, sample_weight, finite=False)
        columns, scaling = target.reshape(len(target), -1).T, self._scaling(x, weights)
        starts = self._starts(coef_init, intercept_init, len(columns), scaling)
        learners = [self._start(x.shape[1], start, scaling) for start in starts]
        try:
            results = [
                self._descend(learner, x, column, weights, scaling)
                for learner, column in zip(learners, columns, strict=True)
            ]
        except FitlineError:
            self._forget()
            raise
        self._learners, self._single = learners, None
        self._keep(results)
        return self

    def _descend(
        self, learner: Learner, x: Any, y: Floats, weights: Floats | None, scaling: Scaling | None
    ) -> Descended:
        random, judge = self._random(0), None
        if self.early_stopping:
            weights, judge = hold_out(x, y, weights, self.validation_fraction, random)
        slows_down = self.learning_rate == "adaptive"
        stopping = EarlyStopping(self.max_iter, self.tol, self.n_iter_no_change, slows_down)
        feed = _weighed_feed(learner, x, y, weights, random if self.shuffle else None)
        result = descend_online(learner, feed, stopping, judge)
        path = result.history
        if self.verbose:
            for steps, loss in zip(path.steps[1:], path.losses[1:], strict=True):
                print(f"{steps} steps, mean loss {loss:.6g}")
        return result.with_path(in_scaled_units(path.weights, *scaling)) if scaling else result

    @documented
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """One pass over these rows. A batch with an unusable value changes nothing.

        Returns
        -------
        self
            The fitted estimator.
        """
        is_first = "_learners" not in vars(self)
        x, target, weights = self._fit_input(X, y, sample_weight, reset=is_first, finite=False)
        if self.early_stopping:
            raise FitlineError("early_stopping should be False with partial_fit.")
        columns = target.reshape(len(target), -1).T
        if is_first:
            scaling = self._scaling(x, weights)
            learners = [self._start(x.shape[1], None, scaling) for _ in columns]
        elif len(columns) != len(self._learners):
            raise FitlineError(
                f"y has {len(columns)} targets, but the model has {len(self._learners)}."
            )
        elif isinstance(x, np.ndarray) and x.size > self._learners[0].moments.size:
            learners = [copy.copy(learner) for learner in self._learners]
        else:  # Reading the values twice costs less than copying a wide model.
            check_usable(x if isinstance(x, np.ndarray) else x.data)
            check_usable(target)
            learners = self._learners
        for learner, column, start in zip(learners, columns, self._assigned(learners), strict=True):
            if start is not None:
                learner.move_to(as_fit(start))
            learner.follow(self._rule())
            random = self._random(learner.steps) if self.shuffle and len(column) > 1 else None
            _weighed_feed(learner, x, column, weights, random).give(1)
            try:
                learner.check_divergence(len(column))
            except DivergenceError:
                self._forget()
                raise
        if self._single:
            self._single.learner = learners[0]
        self._learners, self.n_iter_ = learners, 1
        self._publish()
        return self

    def learn_one(self, x: Any, y: float, w: float | None = None) -> None:
        """Learn one row.

        Parameters
        ----------
        x : dict or sequence of numbers
            The row. If the first is a dict, later ones may bring new keys, and a key that is left
            out counts as 0.
        y : float
            Its target.
        w : float, optional
            Its weight.
        """
        single = self._single or self._single_rows(x)
        try:
            single.learn(x, y, w)
        except FitlineError as error:
            if isinstance(error, DivergenceError) or not single.learner.steps:
                self._forget()
            raise
        known = self.__dict__
        if "coef_" in known or "intercept_" in known:
            known.pop("coef_", None), known.pop("intercept_", None)
        if single.has_grown:
            self.n_features_in_ = single.learner.columns
            known.pop("feature_names_in_", None)

    def predict_one(self, x: Any) -> float:
        """Predict one row.

        Parameters
        ----------
        x : dict or sequence of numbers
            The row, as for `learn_one`.

        Returns
        -------
        float
            The prediction, which before any learning is 0.
        """
        if self._single:
            return self._single.predict(x)
        return self._single_rows(x).predict(x) if "_learners" in vars(self) else 0.0

    def set_params(self, **params: Any) -> Self:
        """Change parameters, which then apply from the next row on.

        Parameters
        ----------
        **params
            The new values, by name.

        Returns
        -------
        self
            The estimator.
        """
        super().set_params(**params)
        if self._single:
            self._check_parameters()
            self._single.learner.follow(self._rule())
        return self

    # After `learn_one` these two are worked out only when they are asked for.
    @cached_property
    def coef_(self) -> Floats:  # type: ignore[override]
        return self._publish().coef_

    @cached_property
    def intercept_(self) -> Floats:
        return self._publish().intercept_

    @property
    def t_(self) -> float:
        return self._learners[0].steps + 1.0

    def _publish(self) -> Self:
        self._show([learner.model() for learner in self._learners])
        return self

    def _set_coefficients(self, coefficients: Floats, intercepts: Floats, *, flat: bool) -> None:
        # scikit-learn's intercept is an array here, even for one target.
        self.coef_, self.intercept_ = coefficients[0] if flat else coefficients, intercepts
        self._published = self.coef_, self.intercept_

    def _assigned(self, learners: list[Learner]) -> list[Any]:
        """The starts in `coef_` and `intercept_` if the user has replaced either, else `None`s."""
        shown = vars(self).get("coef_"), vars(self).get("intercept_")
        for now, before in zip(shown, self._published, strict=True):
            if not (now is None or now is before or np.array_equal(now, before)):
                return self._starts(*shown, len(learners), None)
        return [None] * len(learners)

    def _rule(self) -> Rule:
        l1, l2 = self._penalties()
        schedule, rate, delay = self.learning_rate, self.eta0 or 0.01, 0.0
        power = 0.25 if self.power_t is None else self.power_t
        if schedule == "auto" and (self.eta0 or self.power_t is not None or not self.standardize):
            schedule = "invscaling"
        elif schedule == "optimal":  # Bottou's 1 / (alpha (t0 + t)), with his choice of t0.
            alpha = 1e-4 if self.alpha is None else self.alpha
            if not alpha:
                raise FitlineError('learning_rate="optimal" divides by alpha, so it cannot be 0.')
            schedule, rate, power, delay = "invscaling", 1 / alpha, 1.0, alpha**-0.75 - 1
        elif schedule in ("pa1", "pa2") and self.loss != "epsilon_insensitive":
            raise FitlineError(f'learning_rate="{schedule}" needs loss="epsilon_insensitive".')
        if self.half_life and schedule != "auto":
            raise FitlineError(
                "half_life needs the automatic rate. A constant rate forgets by itself."
            )
        return Rule(
            schedule, rate, power, delay, l1, l2, self.loss, self.epsilon, self.fit_intercept,
            int(self.average) or None, self.half_life,
        )  # fmt: skip

    def _scaling(self, x: Any, weights: Floats | None) -> Scaling | None:
        if not self._in_scaled_units:
            return None
        summary = summarize(x, np.zeros(x.shape[0]), weights, wide=True)
        return centres_and_scales(summary, self.fit_intercept)

    def _start(self, columns: int, start: Any, scaling: Scaling | None) -> Learner:
        learner = Learner(self._rule(), columns, None if start is None else as_fit(start))
        if scaling and not learner.is_automatic:
            learner.standardise(*scaling)
        return learner

    def _random(self, steps: int) -> np.random.Generator:
        seed = self.random_state or 0
        if not isinstance(seed, Integral):
            seed = check_random_state(seed).randint(2**31)
        return np.random.default_rng([int(seed), steps])

    def _single_rows(self, x: Any) -> SingleRows:
        self._check_parameters()
        names, is_first = vars(self).get("feature_names_in_"), "_learners" not in vars(self)
        if is_first:
            if self._in_scaled_units and self._rule().schedule != "auto":
                raise FitlineError(
                    "One row cannot be standardised. Call partial_fit first, or give no rate."
                )
            names = list(x.keys()) if hasattr(x, "keys") else None
            self._learners = [self._start(len(x), None, None)]
            self.n_features_in_ = len(x)
            if names and all(isinstance(name, str) for name in names):
                self.feature_names_in_ = np.array(names, dtype=object)
        elif len(self._learners) > 1:
            raise FitlineError("Single rows are for models of one target.")
        self._learners[0].follow(self._rule())
        self._single = SingleRows(self._learners[0], names, is_first and names is not None)
        return self._single


def _weighed_feed(learner: Learner, x: Any, y: Floats, weights: Floats | None, random: Any) -> Feed:
    """Once any rows have had weights, a row without one has a weight of 1."""
    if weights is not None or learner.weighted_rows:
        weights = learner.relative(weights_or_ones(weights, len(y)))
    return feed_of(learner, x, y, weights, random)
