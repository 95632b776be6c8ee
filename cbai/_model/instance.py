"""A problem together with its truth, for bounds and simulation."""

from collections.abc import Mapping
from typing import Any, NamedTuple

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
from cbai._model.claims import NONE, find_leader
from cbai._model.problem import Problem
from cbai._model.tables import read_rows


class Pool(NamedTuple):
    """Rows to resample, sorted by pair: pair p owns values[start[p]:start[p + 1]]."""

    start: np.ndarray
    values: np.ndarray


class Instance:
    """A problem whose true means are known.

    Parameters
    ----------
    problem
        What a method is told.
    means
        The true means: a mapping from metric to an (M, K) array, or an (M, K, metrics) array.
    sd
        The true standard deviation of the Gaussian noise, in the same forms or as a number. By
        default it is the problem's `sigma`. Give it to study noise that is estimated or misstated.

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
    ) -> None:
        require_type("problem", problem, Problem)
        if sd is None and np.isnan(problem._sigma).any():
            raise InputError("sd is needed, since the problem has no sigma for some metric")
        self.problem = problem
        shape = (*problem.shape, len(problem.metrics))
        if not isinstance(means, Mapping) and finite_array("means", means).ndim != 3:
            raise InputError(f"means must be a mapping from metric to array, or have shape {shape}")
        self.means = read_only(_by_metric("means", means, problem))
        self.sd = read_only(
            problem._sigma.reshape(shape) if sd is None else _by_metric("sd", sd, problem)
        )
        if self.sd.min() < 0:
            raise InputError(f"sd must not be negative; got {self.sd.min():g}")
        self._pool: Pool | None = None
        self._oriented = problem._criteria.orient(self.means)
        # Means that differ by rounding alone count as equal.
        self._rounding = np.maximum(1e-14 * np.abs(self._oriented).max(axis=(0, 1)), 1e-100)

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
        phi, objective = finite_array("features", features), finite_array("theta", theta)
        if phi.ndim != 3:
            raise InputError(f"features must have shape (M, K, D); got shape {phi.shape}")
        size = phi.shape[2]
        if objective.shape != (size,):
            raise InputError(f"theta must have shape ({size},); got shape {objective.shape}")
        slopes = finite_array("beta", [] if beta is None else beta)
        slopes = slopes if slopes.size else slopes.reshape(0, size)
        if slopes.ndim != 2 or slopes.shape[1] != size:
            raise InputError(f"beta must have shape (L, {size}); got shape {slopes.shape}")
        limits = finite_array("thresholds", [] if thresholds is None else thresholds)
        if limits.shape != (len(slopes),):
            raise InputError(
                f"thresholds must have shape ({len(slopes)},), one for each row of beta; "
                f"got shape {limits.shape}"
            )
        means = phi @ np.vstack([objective, slopes]).T
        metrics = ["f", *(f"g{number + 1}" for number in range(len(limits)))]
        sd = broadcast("sigma", sigma, means.shape, "covariates, arms, metrics")
        problem = Problem(
            range(phi.shape[1]),
            range(phi.shape[0]),
            maximize="f",
            constraints=[f"{name} <= {b!r}" for name, b in zip(metrics[1:], limits.tolist())],
            features=phi,
            design=design,
            sigma=dict(zip(metrics, np.moveaxis(sd, 2, 0))),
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
    ) -> "Instance":
        """A simulator that resamples real rows, whose means are then the truth.

        The arguments are as in :meth:`Study.tell`. Every pair needs at least one row.

        Examples
        --------
        >>> rows = {"arm": ["a", "a", "b", "b"], "gain": [1, 3, 0, 2]}
        >>> cbai.Instance.from_table(cbai.Problem(["a", "b"], maximize="gain"), rows).means.ravel()
        array([2., 1.])
        """
        require_type("problem", problem, Problem)
        pairs, values, _ = read_rows(problem, table, arm, covariate, decimal, design_only=False)
        counts = np.bincount(pairs, minlength=problem._n_pairs)
        if not counts.all():
            raise InputError(f"table has no rows for {problem._name(int(counts.argmin()))}")
        # Sorting by value too makes the simulator independent of the order of the rows.
        values = values[np.lexsort((*values.T, pairs))]
        start = np.concatenate([[0], np.cumsum(counts)])
        groups = np.split(values, start[1:-1])
        shape = (*problem.shape, -1)
        means = np.reshape([rows[0] + (rows - rows[0]).mean(axis=0) for rows in groups], shape)
        sd = np.reshape([(rows - rows[0]).std(axis=0) for rows in groups], shape)
        instance = cls(problem, means, sd)
        instance._pool = Pool(start, values)
        return instance

    @property
    def best(self) -> dict[Any, Any]:
        """Each covariate's true best arm (the first, on a tie), or None if none is feasible."""
        return self.problem._answers(self._leaders())

    def sample(self, arm: Any, covariate: Any, rng: np.random.Generator) -> dict[str, float]:
        """Draw one sample, as the ``sample`` argument of :func:`identify` does.

        Examples
        --------
        >>> sorted(cbai.example("two_by_four").sample(0, 1, np.random.default_rng(0)))
        ['f', 'g1']
        """
        j = position("covariate", covariate, self.problem.covariates)
        i = position("arm", arm, self.problem.arms)
        if self._pool is None:
            values = self.means[j, i] + self.sd[j, i] * rng.standard_normal(self.sd.shape[2])
        else:
            pair = j * len(self.problem.arms) + i
            values = self._pool.values[rng.integers(*self._pool.start[pair : pair + 2])]
        return dict(zip(self.problem.metrics, values.tolist()))

    def replace(self, **changes: Any) -> "Instance":
        """The same truth under ``problem.replace(**changes)``: other limits, say, or no `sigma`.

        Examples
        --------
        >>> cbai.example("two_by_four").replace(constraints=["g1 <= 0.8"]).best
        {0: 0, 1: 1}
        """
        problem = self.problem.replace(**changes)
        if problem.shape != self.problem.shape:
            raise InputError("replace can rename arms and covariates, but not change their number")
        kept = [position("metric", metric, self.problem.metrics) for metric in problem.metrics]
        instance = Instance(problem, self.means[..., kept], self.sd[..., kept])
        if self._pool is not None:
            instance._pool = Pool(self._pool.start, self._pool.values.take(kept, axis=1))
        return instance

    def __repr__(self) -> str:
        return f"<Instance of {self.problem!r}>"

    def _leaders(self) -> np.ndarray:
        limit, exact = self.problem._criteria.limit + self._rounding, np.zeros_like(self._rounding)
        covariates = range(len(self._oriented))
        return np.array([find_leader(self._oriented, j, limit, exact) for j in covariates])

    def _accepts(self, leaders: np.ndarray) -> np.ndarray:
        """Whether answers of shape (..., M) keep the promise, tolerances included."""
        _, _, limit, tolerance = self.problem._criteria
        objective, constrained = self._oriented[..., 0], self._oriented[..., 1:]
        limit = limit + self._rounding
        feasible = (constrained <= limit[1:]).all(axis=2)
        inside = (constrained <= (limit - tolerance)[1:]).all(axis=2)
        to_match = np.where(inside, objective, -np.inf).max(axis=1, keepdims=True)
        good = feasible & (objective >= to_match - tolerance[0] - self._rounding[0])
        chosen = good[np.arange(len(good)), leaders]
        return np.where(leaders == NONE, ~inside.any(axis=1), chosen).all(axis=-1)


def _by_metric(argument: str, given: Any, problem: Problem) -> np.ndarray:
    if not isinstance(given, Mapping):
        shape = (*problem.shape, len(problem.metrics))
        return broadcast(argument, given, shape, "covariates, arms, metrics")
    if set(given) != set(problem.metrics):
        raise InputError(
            f"{argument} must name the metrics {listing(problem.metrics)}; got {listing(given)}"
        )
    layers = [
        broadcast(f"{argument}[{metric!r}]", given[metric], problem.shape, "covariates, arms")
        for metric in problem.metrics
    ]
    return np.stack(layers, axis=2)
