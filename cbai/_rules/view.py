"""What a researcher's own rule is shown."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from cbai._checks import read_only
from cbai._rules.run_batch import RunBatch


@dataclass(frozen=True, eq=False, repr=False)
class View:
    """A run as it stands, read-only: the first argument of a rule of your own.

    ``rule(view, rng)`` returns the position in ``view.points`` of the point to sample next. It is
    first called once every point has one sample, and nothing is explored on its behalf. To change
    only one step of the paper's rule, subclass :class:`DSR`.

    Attributes
    ----------
    points : list of (arm, covariate)
        What may be sampled: every pair of the design.
    basis : ndarray, shape (D,)
        The positions of points that are enough to estimate every mean: all of them, unless there
        are more points than parameters.
    counts : ndarray, shape (points,)
    samples : int
        Their sum, t.
    cost : ndarray, shape (points,)
        The price of one sample; 1 unless the problem has a `cost`.
    means : ndarray, shape (M, K, metrics)
        Every pair's estimates, in the order of ``problem.metrics``; NaN where there is none.
    leaders : ndarray, shape (M,)
        Each current answer's position in ``problem.arms``; -1 for "no feasible arm".
    evidence : ndarray, shape (claims,)
        Z, which must pass the threshold. Claims are numbered as :func:`claims` would number them
        if the estimates were true; those that hold without noise are left out.
    chi : ndarray, shape (claims, points)
        The surrogate's χ at the estimates, as from :func:`chi` with the spend so far as weights.
        It includes each point's cost.

    Examples
    --------
    >>> def help_the_weakest(view, rng):
    ...     return (view.chi[view.evidence.argmin()] / view.counts**2).argmax()
    >>> instance = cbai.example("two_by_four")
    >>> result = cbai.identify(instance.problem, instance.sample, method=help_the_weakest,
    ...                        max_samples=100, rng=0)
    >>> result.method, result.samples
    ('help_the_weakest', 100)
    """

    points: list[tuple[Any, Any]]
    basis: np.ndarray
    counts: np.ndarray
    samples: int
    cost: np.ndarray
    leaders: np.ndarray
    evidence: np.ndarray
    _open: np.ndarray  # which slots hold a claim that needs samples
    _means: Callable[[], np.ndarray]
    _chi: Callable[[], np.ndarray]

    def __repr__(self) -> str:
        return f"<View: {self.samples:,} samples at {len(self.points):,} points>"

    @cached_property
    def means(self) -> np.ndarray:
        """Worked out only when asked for."""
        means = self._means()
        return read_only(means.reshape(len(self.leaders), -1, means.shape[-1]))

    @cached_property
    def chi(self) -> np.ndarray:
        """Built only when asked for, since it has claims × points entries."""
        return read_only(self._chi().compress(self._open, axis=0))


def view_of(batch: RunBatch, run: int, points: tuple[tuple[Any, Any], ...]) -> View:
    """A copy, so that a view which a rule keeps does not change."""
    state = batch.state
    evidence = state.claims["evidence"][run]
    is_open = evidence < np.inf
    return View(
        points=list(points),
        basis=batch.basis,
        counts=read_only(state.points["count"][run].copy()),
        samples=int(state.head["samples"][run]),
        cost=batch.cost,
        leaders=read_only(batch.leaders[run].copy()),
        evidence=read_only(evidence[is_open]),
        _open=is_open,
        _means=batch.estimator.means(state, slice(run, run + 1)),
        _chi=batch.estimator.chi(state, run),
    )
