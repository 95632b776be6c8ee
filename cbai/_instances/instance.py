"""A problem together with its truth, for bounds and simulation."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from cbai._checks import (
    InputError,
    broadcast,
    finite_array,
    listing,
    position,
    read_only,
    require_type,
)
from cbai._instances.truth import Pool, Truth, widest_sd
from cbai._model.labelled import NEW, Labels, aligned, as_mapping, earlier_positions
from cbai._model.percentages import misread_by_means
from cbai._model.problem import Problem, model_of
from cbai._samples.rows import Columns, on_offer, read_rows
from cbai._samples.units import unit_samples
from cbai._samples.unused_columns import refuse_unused_count


class Instance:
    """A problem whose true means are known.

    Parameters
    ----------
    problem
        What a method is told.
    means
        The true means: a mapping from metric to an (M, K) array, or an (M, K, metrics) array.
        A pandas Series or DataFrame is read by its labels.
    sd
        The true standard deviation of the Gaussian noise, in the same forms or as a number. By
        default it is the problem's `sigma`. Give it to study noise that is estimated or misstated.
        A metric with a range takes two values instead: the ends of its range, as a 0/1 outcome
        does, or two nearer ones if `sd` is smaller.
    correlation
        In a paired problem, the correlation between two arms' Gaussian noises on the same item.

    Attributes
    ----------
    problem : Problem
    means : ndarray, shape (M, K, metrics)
        The true means, with metrics in the order of ``problem.metrics``.
    sd : ndarray, shape (M, K, metrics)
        The true standard deviations.

    Examples
    --------
    >>> problem = cbai.Problem(["a", "b"], maximize="gain", constraints=["risk <= 1"], sigma=1)
    >>> cbai.Instance(problem, {"gain": [[2, 3]], "risk": [[0.5, 1.5]]}).best
    {'all': 'a'}
    """

    def __init__(
        self,
        problem: Problem,
        means: ArrayLike | Mapping[str, ArrayLike],
        sd: ArrayLike | Mapping[str, ArrayLike] | None = None,
        *,
        correlation: float = 0.0,
    ) -> None:
        require_type("problem", problem, Problem)
        self.problem = problem
        model = model_of(problem)
        shape = (*problem.shape, len(problem.metrics))
        means = as_mapping("means", means, problem.metrics)
        sd = as_mapping("sd", sd, problem.metrics)
        is_array = not isinstance(means, Mapping)
        if is_array and finite_array("means", means, allow_nan=True).ndim != 3:
            raise InputError(f"means must be a mapping from metric to array, or have shape {shape}")
        true_means = _by_metric("means", means, problem)
        outside = model.out_of_range(true_means)
        if outside:
            raise InputError(f"means: {problem.metrics[outside.metric]}'s {outside.complaint}")
        complaint = misread_by_means(model, true_means)
        if complaint:
            raise InputError(complaint)

        low, high = model.ranges.T
        widest = widest_sd(true_means, low, high)
        true_sd = np.fmin(model.sigma, widest) if sd is None else _by_metric("sd", sd, problem)
        if np.isinf(true_sd).any():
            raise InputError("sd is needed, since the problem has no sigma for some metric")
        if (true_sd < 0).any():
            raise InputError(f"sd must not be negative; got {np.nanmin(true_sd):g}")
        true_sd = np.minimum(true_sd, widest)

        number = finite_array("correlation", correlation)
        if number.ndim or not 0 <= number <= 1:
            raise InputError(f"correlation must be a number from 0 to 1; got {correlation!r}")
        if correlation and not problem.paired:
            raise InputError("correlation is between paired arms, so the problem needs paired=True")
        self.means = read_only(true_means.reshape(shape))
        self.sd = read_only(true_sd.reshape(shape))
        self._truth = Truth(model, true_means, true_sd, pool=None, correlation=float(correlation))

    @classmethod
    def linear(
        cls,
        features: ArrayLike,
        theta: ArrayLike,
        beta: ArrayLike | None = None,
        thresholds: ArrayLike | None = None,
        sigma: ArrayLike = 1.0,
        design: ArrayLike | None = None,
    ) -> "Instance":
        """The paper's model: maximise f = θᵀφ subject to g_l = β_lᵀφ <= b_l, with Gaussian noise.

        Arms and covariates are labelled 0, 1, ...; the metrics are ``f``, ``g1``, ``g2``, ...

        Parameters
        ----------
        features : shape (M, K, D)
        theta : shape (D,)
        beta : shape (L, D)
        thresholds : shape (L,)
        sigma : a number, or an array that broadcasts to (M, K, 1 + L)
        design : an (M, K) boolean mask, or None for every pair

        Examples
        --------
        >>> cbai.Instance.linear([[[1, 0], [0, 1], [0.5, 0.5]]], [1, 2], [[0, 1]], [0.7]).best
        {0: 2}
        """
        phi = finite_array("features", features)
        objective = finite_array("theta", theta)
        if phi.ndim != 3:
            raise InputError(f"features must have shape (M, K, D); got shape {phi.shape}")
        n_covariates, n_arms, size = phi.shape
        if objective.shape != (size,):
            raise InputError(f"theta must have shape ({size},); got shape {objective.shape}")
        slopes = finite_array("beta", [] if beta is None else beta)
        if not slopes.size:
            slopes = slopes.reshape(0, size)
        if slopes.ndim != 2 or slopes.shape[1] != size:
            raise InputError(f"beta must have shape (L, {size}); got shape {slopes.shape}")
        limits = finite_array("thresholds", [] if thresholds is None else thresholds)
        if limits.shape != (len(slopes),):
            raise InputError(
                f"thresholds must have shape ({len(slopes)},), one for each row of beta; "
                f"got shape {limits.shape}"
            )
        means = phi @ np.vstack([objective, slopes]).T
        constrained = [f"g{number + 1}" for number in range(len(limits))]
        metrics = ["f", *constrained]
        sd = finite_array("sigma", sigma)
        sd = broadcast("sigma", sd, means.shape, "covariates, arms, metrics")
        problem = Problem(
            arms=range(n_arms),
            covariates=range(n_covariates),
            maximize="f",
            constraints=[f"{name} <= {b!r}" for name, b in zip(constrained, limits.tolist())],
            features=phi,
            design=design,
            sigma={metric: sd[..., m] for m, metric in enumerate(metrics)},
        )
        return cls(problem, means)

    @classmethod
    def from_table(
        cls,
        problem: Problem,
        table: Any,
        *,
        arm: str | None = None,
        covariate: str | None = None,
        decimal: str | None = None,
        unit: str | None = None,
        skip_unknown: bool = False,
    ) -> "Instance":
        """A simulator that resamples real rows, whose means are then the truth.

        The arguments are as in :meth:`Study.tell`, and a unit's value is the mean of its rows.
        Every pair needs at least one row. A paired problem needs `unit`, and each unit under every
        arm of its covariate.

        Examples
        --------
        >>> rows = {"arm": ["a", "a", "b", "b"], "gain": [1, 3, 0, 2]}
        >>> cbai.Instance.from_table(cbai.Problem(["a", "b"], maximize="gain"), rows).means.ravel()
        array([2., 1.])
        """
        require_type("problem", problem, Problem)
        model = model_of(problem)
        columns = Columns(arm, covariate, unit=unit)
        rows = read_rows(model, table, columns, decimal, skip_unknown)
        rows = on_offer(model, rows, columns, skip_unknown, stacklevel=3)
        if unit is None:
            refuse_unused_count(rows.table, rows.pairs, model.metrics, np.zeros(model.n_pairs))
        else:
            rows = unit_samples(rows, ["mean"] * len(model.metrics))
        counts = np.bincount(rows.pairs, minlength=model.n_pairs)
        missing = model.offered & (counts == 0)
        if missing.any():
            raise InputError(f"table has no rows for {model.name(int(missing.argmax()))}")
        # Sorting by value too makes the simulator independent of the order of the rows.
        within = [rows.units] if problem.paired else list(rows.values.T)
        order = np.lexsort((*within, rows.pairs))
        start = np.concatenate([[0], np.cumsum(counts)])
        if problem.paired:
            _require_every_unit(problem, np.split(rows.units[order], start[1:-1]))
        values = np.where(model.measured[rows.pairs], rows.values, np.nan)[order]
        means = np.full(model.sigma.shape, np.nan)
        sd = np.full(model.sigma.shape, np.nan)
        for pair in np.flatnonzero(counts):
            own = values[start[pair] : start[pair + 1]]
            from_first = own - own[0]  # This keeps a constant's mean exact, and its sd 0.
            means[pair] = own[0] + from_first.mean(axis=0)
            sd[pair] = from_first.std(axis=0)
        shape = (*problem.shape, len(problem.metrics))
        instance = cls(problem, means.reshape(shape), sd.reshape(shape))
        pool = Pool(start, values, aligned=problem.paired)
        instance._truth = instance._truth._replace(pool=pool)
        return instance

    @property
    def best(self) -> dict[Any, Any]:
        """Each covariate's true best arm (the first, on a tie), or None if none is feasible."""
        return self._truth.model.answers(self._truth.leaders())

    def sample(self, arm: Any, covariate: Any, rng: np.random.Generator) -> dict[str, float]:
        """Draw one sample, as the ``sample`` argument of :func:`identify` does.

        Examples
        --------
        >>> sorted(cbai.example("two_by_four").sample(0, 1, np.random.default_rng(0)))
        ['f', 'g1']
        """
        j = position("covariate", covariate, self.problem.covariates)
        i = position("arm", arm, self.problem.arms)
        truth = self._truth
        _, n_arms, n_metrics = self.means.shape
        draw = rng.standard_normal if truth.pool is None else rng.random
        if self.problem.paired:  # Every arm is handed the same random numbers.
            noise = draw((1 + n_arms, 1, n_metrics))
            noise = truth.blend(shared=noise[0], own=noise[1 + i])
        else:
            noise = draw((1, n_metrics))
        pair = j * n_arms + i
        if not truth.model.offered[pair]:
            raise InputError(f"{truth.model.name(pair)} is not available")
        values = truth.values(np.array([pair]), noise)[0].tolist()
        by_metric = zip(self.problem.metrics, values)
        return {metric: value for metric, value in by_metric if not math.isnan(value)}

    def replace(self, **changes: Any) -> "Instance":
        """The same truth under ``problem.replace(**changes)``: other limits, say, or no `sigma`.

        Examples
        --------
        >>> cbai.example("two_by_four").replace(constraints=["g1 <= 0.8"]).best
        {0: 0, 1: 1}
        """
        problem = self.problem.replace(**changes)
        rows = earlier_positions(self.problem.covariates, problem.covariates)
        columns = earlier_positions(self.problem.arms, problem.arms)
        for label, place in zip(problem.covariates + problem.arms, rows + columns):
            if place == NEW:
                raise InputError(
                    f"replace: the true means of {label!r} are unknown; make a new Instance or, if "
                    "it is only a new name, rename all at once"
                )
        metrics = [position("metric", metric, self.problem.metrics) for metric in problem.metrics]
        cells = np.ix_(rows, columns, metrics)
        instance = Instance(problem, self.means[cells], self.sd[cells])
        pool = self._truth.pool
        if pool is not None:
            pairs = np.ravel_multi_index(np.ix_(rows, columns), self.problem.shape)
            pool = pool.of(pairs.ravel(), metrics)
            outside = model_of(problem).out_of_range(pool.values)
            if outside:
                raise InputError(f"ranges: {problem.metrics[outside.metric]}'s {outside.complaint}")
        instance._truth = instance._truth._replace(pool=pool, correlation=self._truth.correlation)
        return instance

    def __repr__(self) -> str:
        return f"<Instance of {self.problem!r}>"


def truth_of(instance: Instance) -> Truth:
    require_type("instance", instance, Instance)
    return instance._truth


def _numbers(argument: str, given: Any, **axes: Labels) -> np.ndarray:
    """An array over the labels of `axes`, in which NaN is allowed."""
    array = finite_array(argument, aligned(argument, given, **axes), allow_nan=True)
    shape = tuple(len(labels) for labels in axes.values())
    if "metric" in axes and array.shape == shape[:2] and array.size > 1:
        # Broadcasting would take its covariates for arms, and its arms for metrics.
        raise InputError(
            f"{argument} of shape {array.shape} names no metric. Give a mapping from each metric "
            f"to a (covariates, arms) array, or an array of shape {shape}"
        )
    names = ", ".join(f"{axis}s" for axis in axes)
    return broadcast(argument, array, shape, names)


def _by_metric(argument: str, given: Any, problem: Problem) -> np.ndarray:
    """(pairs, metrics). Only what is never measured may be NaN."""
    model = model_of(problem)
    axes = {"covariate": problem.covariates, "arm": problem.arms}
    if not isinstance(given, Mapping):
        array = _numbers(argument, given, **axes, metric=problem.metrics)
    elif set(given) != set(problem.metrics):
        raise InputError(
            f"{argument} must name the metrics {listing(problem.metrics)}; got {listing(given)}"
        )
    else:
        layers = [_numbers(f"{argument}[{m!r}]", given[m], **axes) for m in problem.metrics]
        array = np.stack(layers, axis=2)
    array = array.reshape(model.sigma.shape)
    holes = np.argwhere(np.isnan(array) & model.measured & model.offered[:, None])
    if holes.size:
        pair, m = holes[0]
        raise InputError(
            f"{argument} must be finite; got NaN for {problem.metrics[m]!r} at {model.name(pair)}"
        )
    return array


def _require_every_unit(problem: Problem, units: list[np.ndarray]) -> None:
    model = model_of(problem)
    first: dict[int, int] = {}
    for pair in np.flatnonzero(model.offered).tolist():
        other = first.setdefault(pair // len(model.arms), pair)
        if not np.array_equal(units[pair], units[other]):
            raise InputError(
                f"table: paired arms need the same units, and those of {model.name(pair)} differ "
                f"from those of arm {model.labels(other)[0]!r}"
            )
