"""The question being asked: which arm is best for each covariate, within the limits."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cbai._checks import InputError, broadcast, finite_array, listing, position, read_only
from cbai._model.criteria import build_criteria, parse_constraints, parse_tolerance
from cbai._model.geometry import linear_geometry, tabular_geometry

MOST_PAIRS = 200_000
MOST_ARMS = 5_000
MOST_FEATURES = 1_000
MOST_FEATURE_ENTRIES = 20_000_000
SOLE_COVARIATE = "all"
TABLE_COLUMNS = ("covariate", "arm", "n", "status", "reason")


class Problem:
    """Arms, covariates, an objective and limits. A problem does not change once made.

    Each argument is also an attribute, checked and in a standard form.

    Parameters
    ----------
    arms
        The K options, as distinct labels: strings, numbers or tuples of them.
    covariates
        The M groups that each get an answer. By default there is one, called ``"all"``.
    maximize, minimize
        The name of the objective. Give exactly one.
    constraints
        Limits on the means of metrics, such as ``"lead_time <= 3"``.
    tolerance
        By metric, a difference too small to matter; 0 where not named. The answer always meets
        every limit, and no arm that is a tolerance inside every limit beats it by more than the
        objective's tolerance.
    features
        An (M, K, D) array or a function ``(arm, covariate) -> vector``, if every metric's mean is
        linear in these features. By default each pair has means of its own (*tabular*).
    design
        An (M, K) boolean mask of the pairs that can be sampled; by default all.
    sigma
        The known standard deviation of one sample: a number, or a mapping from metric to a number
        or an (M, K) array. The noise of a metric that is not named is estimated.

    Attributes
    ----------
    objective : str
        Whichever of `maximize` and `minimize` was given.
    metrics : tuple of str
        The objective, then each constrained metric.
    sigma : dict or None
        An (M, K) array for each metric whose noise is known.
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
        constraints: Iterable[str] | None = None,
        tolerance: Mapping[str, float] | None = None,
        features: ArrayLike | Callable[[Any, Any], ArrayLike] | None = None,
        design: ArrayLike | None = None,
        sigma: ArrayLike | Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self.arms = _labels("arms", arms, MOST_ARMS)
        self.covariates = _labels(
            "covariates", [SOLE_COVARIATE] if covariates is None else covariates, MOST_PAIRS
        )
        self.shape = (len(self.covariates), len(self.arms))
        self._n_pairs = self.shape[0] * self.shape[1]
        if self._n_pairs > MOST_PAIRS:
            raise InputError(
                f"covariates × arms makes {self._n_pairs:,} pairs; the limit is {MOST_PAIRS:,}"
            )
        self.maximize, self.minimize = maximize, minimize
        self.objective = _objective(maximize, minimize)
        self._constraints = parse_constraints(constraints)
        self.constraints = tuple(map(str, self._constraints))
        self.metrics = _metrics([self.objective, *(c.metric for c in self._constraints)])
        self._tolerance = parse_tolerance(tolerance, self.metrics)
        self._criteria = build_criteria(
            self.objective, minimize is None, self._constraints, self._tolerance
        )
        self._sigma = self._checked_sigma(sigma)  # (pairs, metrics); NaN where estimated
        self.features = None if features is None else read_only(self._checked_features(features))
        self.design = read_only(self._checked_design(design))
        if self.features is None:
            self._geometry = tabular_geometry(self._n_pairs)
        else:
            rows = self.features.reshape(self._n_pairs, -1)
            self._geometry = linear_geometry(rows, np.flatnonzero(self.design))

    @property
    def tolerance(self) -> dict[str, float]:
        return dict(self._tolerance)

    @property
    def sigma(self) -> dict[str, np.ndarray] | None:
        by_metric = zip(self.metrics, self._sigma.T)
        known = {m: read_only(sd.reshape(self.shape)) for m, sd in by_metric if sd[0] > 0}
        return known or None

    def replace(self, **changes: Any) -> "Problem":
        """A copy with some of the constructor's arguments changed.

        Examples
        --------
        >>> problem = cbai.Problem(["a", "b"], maximize="revenue")
        >>> problem.replace(tolerance={"revenue": 5}).tolerance
        {'revenue': 5.0}
        """
        arguments = self._arguments()
        for name in changes:
            position("replace", name, list(arguments))
        if changes.keys() & {"maximize", "minimize"}:
            arguments.update(maximize=None, minimize=None)
        # What is the same for every pair also fits other arms and covariates.
        arguments["design"] = None if self.design.all() else self.design
        for metric, sd in (arguments["sigma"] or {}).items():
            arguments["sigma"][metric] = sd if np.ptp(sd) else sd[0, 0]
        arguments.update(changes)
        kept = {_objective(arguments["maximize"], arguments["minimize"])}
        constraints = parse_constraints(arguments["constraints"])
        arguments["constraints"] = map(str, constraints)  # An iterator given here is now used up.
        kept.update(c.metric for c in constraints)
        for name in {"tolerance", "sigma"} - changes.keys():
            arguments[name] = {m: v for m, v in (arguments[name] or {}).items() if m in kept}
        return Problem(**arguments)

    def __setattr__(self, name: str, value: Any) -> None:
        if "_geometry" in vars(self):  # The constructor sets it last.
            raise AttributeError(f"a Problem does not change; use problem.replace({name}=...)")
        super().__setattr__(name, value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Problem) and not self._differences(other)

    def __hash__(self) -> int:
        return hash((self.arms, self.covariates, self.metrics))

    def __repr__(self) -> str:
        goal = "maximize" if self.minimize is None else "minimize"
        limits = f" subject to {', '.join(self.constraints)}" if self.constraints else ""
        model = "tabular" if self.features is None else f"{self.features.shape[2]} features"
        size = f"{self.shape[0]} covariates × {self.shape[1]} arms"
        return f"<Problem: {goal} {self.objective}{limits}; {size}, {model}>"

    def _arguments(self) -> dict[str, Any]:
        names = "arms covariates maximize minimize constraints tolerance features design sigma"
        return {name: getattr(self, name) for name in names.split()}

    def _differences(self, other: "Problem") -> list[str]:
        """The constructor arguments in which two problems differ."""
        theirs = other._arguments()
        return [name for name, ours in self._arguments().items() if not _same(ours, theirs[name])]

    def _labels_of(self, pair: int) -> tuple[Any, Any]:
        covariate, arm = divmod(int(pair), len(self.arms))
        return self.arms[arm], self.covariates[covariate]

    def _name(self, pair: int) -> str:
        return "arm {!r}, covariate {!r}".format(*self._labels_of(pair))

    def _answers(self, leaders: np.ndarray) -> dict[Any, Any]:
        """Label arm numbers, where -1 stands for "no feasible arm"."""
        return {c: self.arms[a] if a >= 0 else None for c, a in zip(self.covariates, leaders)}

    def _checked_sigma(self, sigma: Any) -> np.ndarray:
        table = np.full((self._n_pairs, len(self.metrics)), np.nan)
        if sigma is None:
            return table
        by_metric = sigma if isinstance(sigma, Mapping) else dict.fromkeys(self.metrics, sigma)
        for metric, value in by_metric.items():
            column = position("sigma", metric, self.metrics)
            sd = broadcast(f"sigma[{metric!r}]", value, self.shape, "covariates, arms").ravel()
            if sd.min() < 1e-60:
                raise InputError(
                    f"sigma[{metric!r}] must be positive; got {sd.min():g} for "
                    f"{self._name(int(sd.argmin()))}. For a constant metric give a small number"
                )
            table[:, column] = sd
        return table

    def _checked_features(self, features: Any) -> np.ndarray:
        if callable(features):
            first = features(self.arms[0], self.covariates[0])
            self._check_feature_count(np.size(first))
            features = [[features(a, c) for a in self.arms] for c in self.covariates]
        array = finite_array("features", features)
        if array.ndim != 3 or array.shape[:2] != self.shape or array.size == 0:
            raise InputError(
                f"features must have shape ({self.shape[0]}, {self.shape[1]}, D) for "
                f"(covariates, arms, features); got shape {array.shape}"
            )
        self._check_feature_count(array.shape[2])
        return array

    def _check_feature_count(self, count: int) -> None:
        if count > MOST_FEATURES or count * self._n_pairs > MOST_FEATURE_ENTRIES:
            raise InputError(
                f"features: {count:,} for each of {self._n_pairs:,} pairs is past the limit of "
                f"{MOST_FEATURES:,} features or {MOST_FEATURE_ENTRIES:,} entries. "
                "For a mean per pair, leave features out"
            )

    def _checked_design(self, design: Any) -> np.ndarray:
        mask = np.ones(self.shape) if design is None else finite_array("design", design)
        if mask.shape != self.shape or not np.isin(mask, (0, 1)).all() or not mask.any():
            raise InputError(
                f"design must be a boolean mask of shape {self.shape} (covariates, arms) that "
                f"allows some pair; got shape {mask.shape} with values {np.unique(mask)[:4]}"
            )
        if self.features is None and not mask.all():
            raise InputError(
                f"design does not span the problem: without features, nothing can be learnt "
                f"about {self._name(int(mask.argmin()))}, which it leaves out"
            )
        return mask.astype(bool)


def _same(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, dict) and isinstance(theirs, dict):
        return ours.keys() == theirs.keys() and all(_same(ours[k], theirs[k]) for k in ours)
    if isinstance(ours, np.ndarray) or isinstance(theirs, np.ndarray):
        return np.array_equal(ours, theirs)
    return type(ours) is type(theirs) and ours == theirs


def _plain(label: Any) -> Any:
    if type(label) is tuple:
        return tuple(map(_plain, label))
    return label.item() if isinstance(label, np.number | np.str_ | np.bool_) else label


def _labels(argument: str, given: Any, most: int) -> tuple[Any, ...]:
    # A set's order changes between runs, and with it the meaning of every array and seed.
    if isinstance(given, str | bytes | set | frozenset) or not isinstance(given, Iterable):
        raise InputError(f"{argument} must be a list of labels; got {given!r}")
    labels = tuple(map(_plain, islice(given, most + 1)))
    if not labels:
        raise InputError(f"{argument} is empty; give at least one label")
    if len(labels) > most:
        raise InputError(f"{argument} has more labels than the limit of {most:,}")
    try:
        counts = Counter(labels)
    except TypeError as error:
        raise InputError(f"{argument}: labels must be hashable, such as tuples: {error}") from None
    for label, count in counts.items():
        if label is None or (label == label) is not True:
            raise InputError(f"{argument}: {label!r} cannot be a label; None and NaN mean no arm")
        if count > 1:
            raise InputError(
                f"{argument}: the label {label!r} is repeated; labels must be distinct"
            )
    return labels


def _objective(maximize: Any, minimize: Any) -> str:
    name = minimize if maximize is None else maximize
    if (maximize is None) == (minimize is None) or not isinstance(name, str) or not name.strip():
        raise InputError(
            "give one metric's name, as either maximize= or minimize=; "
            f"got maximize={maximize!r}, minimize={minimize!r}"
        )
    return name


def _metrics(names: list[str]) -> tuple[str, ...]:
    metrics = tuple(dict.fromkeys(names))
    taken = {*TABLE_COLUMNS, *(m + end for m in metrics for end in ("_low", "_high"))}
    if clashes := [metric for metric in metrics if metric in taken]:
        raise InputError(f"metric {listing(clashes)} clashes with a result's column; rename it")
    return metrics
