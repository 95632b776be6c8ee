"""The question being asked: which arm is best for each covariate, within the limits."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import compress
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cbai._checks import InputError, position, read_only
from cbai._model import arguments as check
from cbai._model.arguments import MOST_ARMS, MOST_COMPARISONS, MOST_PAIRS
from cbai._model.carrying import carried_by_name, carried_by_pair
from cbai._model.claims import NONE, build_comparisons
from cbai._model.geometry import Geometry, linear_geometry, tabular_geometry
from cbai._model.labelled import SOLE_COVARIATE, Labels, as_mapping
from cbai._model.limits import Limit, by_covariate, parse_limits
from cbai._model.model import Model
from cbai._model.percentages import require_fit_to_ranges

_AS_WRITTEN = attrgetter("as_written")


class Problem:
    """Arms, covariates, an objective and limits. A problem does not change once made.

    Each argument is also an attribute, checked and in a standard form. A pandas Series or DataFrame
    is read by its labels, which must be the metrics, arms or covariates.

    Parameters
    ----------
    arms
        The K options, as distinct labels: strings, numbers or tuples of them.
    covariates
        The M groups that each get an answer. By default there is one, called ``"all"``.
    maximize, minimize
        The name of the objective. Give exactly one.
    constraints
        Limits on the means of metrics: one list, or a list for each covariate that has any. Write
        ``"wait <= 3"``, ``"1 <= cost <= 3"``, ``"errors < 5%"``, ``"load <= control + 20"``,
        ``"load <= control + 5% of control"`` (the same as ``1.05 * control``) or, for a rate from 0
        to 1, ``"errors <= control + 2 points"``, which adds 0.02. A percentage is refused once
        a range or the data show that the metric is no rate, or that the control is negative. ``<``
        differs from ``<=`` only where `sigma` is 0. Without features, a metric need be measured
        only where it is used.
    tolerance
        By metric, a difference too small to matter; 0 where not named. The answer always meets
        every limit, and no arm that is a tolerance inside every limit beats it by more than the
        objective's tolerance.
    features
        An (M, K, D) array or a function ``(arm, covariate) -> vector``, if every metric's mean is
        linear in these features. By default each pair has means of its own (*tabular*).
    design
        An (M, K) boolean mask of the pairs that can be sampled; by default all that are available.
    sigma
        The known standard deviation of one sample: a number, or a mapping from metric to a number
        or an (M, K) array. 0 says that a metric is the same in every run.
    ranges
        By metric, the (low, high) that no sample can leave. The default method then has a proof
        without `sigma`. The noise of a metric with neither is estimated.
    control
        The arm that ``control`` stands for in limits. It is itself exempt from those limits.
    available
        By covariate, the arms on offer there; every arm where not named.
    cost
        The price of one sample, by arm or as an (M, K) array; 1 where not named. Plans and bounds
        then minimise spend.
    paired
        Whether a covariate's arms are run on the same items or random numbers. Not with features.
    horizon
        About how many samples a covariate will have when you must decide: a number, or a mapping by
        covariate. The default method's bounds are tightest there. **Fix it before the data.**

    Attributes
    ----------
    objective : str
        Whichever of `maximize` and `minimize` was given.
    metrics : tuple of str
        The objective, then each constrained metric.
    sigma : dict or None
        An (M, K) array for each metric whose noise is known.
    cost : ndarray, shape (M, K)
    shape : tuple of int
        (M, K).

    Examples
    --------
    >>> problem = cbai.Problem(["lean", "deep"], ["quiet", "busy"], maximize="revenue",
    ...                        constraints=["lead_time <= 3"], tolerance={"revenue": 5})
    >>> problem.metrics, problem.shape
    (('revenue', 'lead_time'), (2, 2))
    """

    def __init__(
        self,
        arms: Iterable[Hashable],
        covariates: Iterable[Hashable] | None = None,
        *,
        maximize: str | None = None,
        minimize: str | None = None,
        constraints: Iterable[str] | Mapping[Any, Iterable[str]] | None = None,
        tolerance: Mapping[str, float] | None = None,
        features: ArrayLike | Callable[[Any, Any], ArrayLike] | None = None,
        design: ArrayLike | None = None,
        sigma: ArrayLike | Mapping[str, ArrayLike] | None = None,
        ranges: Mapping[str, tuple[float, float]] | None = None,
        control: Hashable | None = None,
        available: Mapping[Any, Iterable[Hashable]] | None = None,
        cost: ArrayLike | Mapping[Any, float] | None = None,
        paired: bool = False,
        horizon: float | Mapping[Any, float] | None = None,
    ) -> None:
        self.arms = check.labels("arms", arms, MOST_ARMS)
        self.covariates = _covariates(covariates)
        self.shape = (len(self.covariates), len(self.arms))
        self.maximize = maximize
        self.minimize = minimize
        self.objective = check.objective(maximize, minimize)
        constraints = as_mapping("constraints", constraints, self.covariates)
        limits = parse_limits(constraints, self.covariates)
        self._by_covariate = by_covariate(constraints)
        self.metrics = check.metrics(_metrics_named(self.objective, limits))
        self.paired = bool(position("paired", paired, [False, True]))
        self._require_moderate_size(limits)
        self._tolerance = check.tolerance(tolerance, self.metrics)
        offered = check.offered(available, self.arms, self.covariates)
        reference = self._find_control(control, limits, offered)
        self.control = None if control is None else self.arms[reference]
        self.cost = read_only(check.cost(cost, self.arms, self.covariates))
        self.features = None
        if features is not None:
            self.features = read_only(check.features(features, self.arms, self.covariates))
        self._allowed = check.design(design, self.arms, self.covariates)
        self.design = read_only(self._allowed & offered)
        geometry = self._lay_out(offered)
        comparisons = build_comparisons(
            minimize is None, limits, self._tolerance, offered, reference
        )
        # With features, one covariate's samples inform another's limits.
        measured = np.full((self.shape[0], len(self.metrics)), not geometry.tabular)
        np.put_along_axis(measured, comparisons.metric, True, axis=1)
        self._model = Model(
            arms=self.arms,
            covariates=self.covariates,
            metrics=self.metrics,
            limits=limits,
            comparisons=comparisons,
            geometry=geometry,
            offered=offered.ravel(),
            measured=measured.repeat(self.shape[1], axis=0),
            sigma=check.sigma(sigma, self.metrics, self.arms, self.covariates),
            ranges=check.ranges(ranges, self.metrics),
            cost=self.cost.ravel(),
            paired=self.paired,
            horizon=check.horizon(horizon, self.covariates),
        )
        require_fit_to_ranges(self._model)

    @property
    def constraints(self) -> tuple[str, ...] | dict[Any, tuple[str, ...]]:
        return _as_text(self._model.limits, self.covariates, self._by_covariate, str)

    @property
    def tolerance(self) -> dict[str, float]:
        return dict(self._tolerance)

    @property
    def sigma(self) -> dict[str, np.ndarray] | None:
        known = {}
        for metric, sd in zip(self.metrics, self._model.sigma.T):
            if not np.isnan(sd[0]):
                known[metric] = read_only(sd.reshape(self.shape))
        return known or None

    @property
    def ranges(self) -> dict[str, tuple[float, float]] | None:
        by_metric = zip(self.metrics, self._model.ranges.tolist())
        known = {metric: (low, high) for metric, (low, high) in by_metric if high < np.inf}
        return known or None

    @property
    def available(self) -> dict[Any, tuple[Any, ...]] | None:
        masks = self._model.offered.reshape(self.shape).tolist()
        restricted = {}
        for covariate, mask in zip(self.covariates, masks):
            if not all(mask):
                restricted[covariate] = tuple(compress(self.arms, mask))
        return restricted or None

    @property
    def horizon(self) -> float | dict[Any, float] | None:
        sizes = self._model.horizon.tolist()
        if min(sizes) == max(sizes):
            return sizes[0] or None
        return {covariate: size for covariate, size in zip(self.covariates, sizes) if size}

    def replace(self, **changes: Any) -> "Problem":
        """A copy with some of the constructor's arguments changed.

        If `arms` or `covariates` come in another order, or there are more or fewer, each keeps its
        own cost, sigma, features and so on. A new one takes a value that all the others share; give
        any other argument again. As many labels as before, all of them new, are new names.

        Examples
        --------
        >>> problem = cbai.Problem(["a", "b"], maximize="revenue")
        >>> problem.replace(tolerance={"revenue": 5}).tolerance
        {'revenue': 5.0}
        """
        given = arguments_of(self)
        for name in changes:
            position("replace", name, list(given))
        if changes.keys() & {"maximize", "minimize"}:
            given.update(maximize=None, minimize=None)
        given.update(changes)
        # The arms, the covariates and the constraints may be iterators, so each is read only once.
        arms = check.labels("arms", given["arms"], MOST_ARMS)
        covariates = _covariates(given["covariates"])
        given.update(arms=arms, covariates=covariates)
        given.update(carried_by_name(arguments_of(self), arms, covariates, changes))
        constraints = as_mapping("constraints", given["constraints"], covariates)
        limits = parse_limits(constraints, covariates)
        given["constraints"] = _as_text(limits, covariates, by_covariate(constraints), _AS_WRITTEN)

        objective = check.objective(given["maximize"], given["minimize"])
        metrics = set(_metrics_named(objective, limits))
        for name in ("tolerance", "sigma", "ranges"):
            if name not in changes and given[name]:
                given[name] = {m: value for m, value in given[name].items() if m in metrics}

        before = (self.covariates, self.arms)
        now = (covariates, arms)
        for name in ("cost", "design", "features"):
            if name not in changes:
                given[name] = carried_by_pair(name, given[name], before, now)
        if "sigma" not in changes:
            for metric, sd in given["sigma"].items():
                given["sigma"][metric] = carried_by_pair("sigma", sd, before, now)
        return Problem(**given)

    def __setattr__(self, name: str, value: Any) -> None:
        if "_model" in vars(self):  # The constructor sets it last.
            raise AttributeError(f"a Problem does not change; use problem.replace({name}=...)")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and not differences(self, other)

    def __hash__(self) -> int:
        return hash((self.arms, self.covariates, self.metrics))

    def __repr__(self) -> str:
        goal = "maximize" if self.minimize is None else "minimize"
        limits = "limits by covariate" if self._by_covariate else ", ".join(self.constraints)
        model = "tabular" if self.features is None else f"{self.features.shape[2]} features"
        size = f"{self.shape[0]} covariates × {self.shape[1]} arms"
        subject = f" subject to {limits}" if limits else ""
        return f"<Problem: {goal} {self.objective}{subject}; {size}, {model}>"

    def _require_moderate_size(self, limits: tuple[tuple[Limit, ...], ...]) -> None:
        n_pairs = self.shape[0] * self.shape[1]
        if n_pairs > MOST_PAIRS:
            raise InputError(
                f"covariates × arms makes {n_pairs:,} pairs; the limit is {MOST_PAIRS:,}"
            )
        size = n_pairs * max(1 + max(map(len, limits)), len(self.metrics))
        formula = "pairs × (1 + constraints)"
        if self.paired:
            size *= len(self.arms)
            formula += " × arms, as they are paired,"
        if size > MOST_COMPARISONS:
            raise InputError(
                f"{formula} is past the limit of {MOST_COMPARISONS:,}; use fewer constraints, arms "
                "or covariates"
            )

    def _find_control(
        self, control: Any, limits: tuple[tuple[Limit, ...], ...], offered: np.ndarray
    ) -> int:
        arm = NONE if control is None else position("control", control, self.arms)
        for j, own in enumerate(limits):
            for limit in own:
                if limit.ratio and control is None:
                    raise InputError(f"constraints: '{limit}' needs control=, the control's arm")
                if limit.ratio and not offered[j, arm]:
                    raise InputError(
                        f"constraints: '{limit}' needs the control, {control!r}, which is not "
                        f"available in {self.covariates[j]!r}"
                    )
        return arm

    def _lay_out(self, offered: np.ndarray) -> Geometry:
        design = np.flatnonzero(self.design)
        if self.features is not None:
            rows = self.features.reshape(offered.size, -1)
            geometry = linear_geometry(rows, design, offered.ravel())
            if self.paired and not geometry.tabular:
                raise InputError("paired=True compares arms item by item, so it takes no features")
            return geometry
        missing = np.argwhere(offered & ~self.design)
        if missing.size:
            j, i = missing[0]
            raise InputError(
                "design does not span the problem: without features, nothing can be learnt about "
                f"arm {self.arms[i]!r}, covariate {self.covariates[j]!r}, which it leaves out. "
                "For an arm that is not on offer, use available="
            )
        return tabular_geometry(design)


def model_of(problem: Problem) -> Model:
    return problem._model


def arguments_of(problem: Problem) -> dict[str, Any]:
    """The constructor's arguments. What is the same for every pair also fits another shape."""
    sigma = problem.sigma or {}
    limits = problem._model.limits
    return {
        "arms": problem.arms,
        "covariates": problem.covariates,
        "maximize": problem.maximize,
        "minimize": problem.minimize,
        "tolerance": problem.tolerance,
        "features": problem.features,
        "ranges": problem.ranges,
        "control": problem.control,
        "available": problem.available,
        "paired": problem.paired,
        "horizon": problem.horizon,
        "constraints": _as_text(limits, problem.covariates, problem._by_covariate, _AS_WRITTEN),
        "design": None if problem._allowed.all() else problem._allowed,
        "sigma": {metric: _one_number_if_constant(sd) for metric, sd in sigma.items()},
        "cost": _one_number_if_constant(problem.cost),
    }


def _one_number_if_constant(by_pair: np.ndarray) -> Any:
    return by_pair if np.ptp(by_pair) else by_pair[0, 0]


def differences(ours: Problem, theirs: Problem) -> list[str]:
    """The constructor arguments in which two problems differ, however their limits are spelled."""
    own = arguments_of(ours) | {"constraints": ours.constraints}
    others = arguments_of(theirs) | {"constraints": theirs.constraints}
    return [name for name in own if not _same(own[name], others[name])]


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(_same(ours[k], theirs[k]) for k in ours)
    if isinstance(ours, np.ndarray) or isinstance(theirs, np.ndarray):
        return np.array_equal(ours, theirs)
    return type(ours) is type(theirs) and ours == theirs


def _metrics_named(objective: str, limits: tuple[tuple[Limit, ...], ...]) -> list[str]:
    """In order, with repeats."""
    names = [objective]
    for own in limits:
        names += [limit.metric for limit in own]
    return names


def _covariates(given: Any) -> tuple[Any, ...]:
    return check.labels("covariates", [SOLE_COVARIATE] if given is None else given, MOST_PAIRS)


def _as_text(
    limits: tuple[tuple[Limit, ...], ...],
    covariates: Labels,
    separate: bool,
    write: Callable[[Limit], str],
) -> tuple[str, ...] | dict[Any, tuple[str, ...]]:
    if separate:
        return {covariate: tuple(map(write, own)) for covariate, own in zip(covariates, limits)}
    return tuple(map(write, limits[0]))
