"""A run's history."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, eq=False, repr=False)
class Path:
    """The state of a run at T moments: after each round, or at the recorded sample counts.

    Arrays by claim have K - 1 + L entries for each covariate: its leader's limits, then its rivals
    in order. That is the numbering of :func:`claims` whenever each leader is the true best arm.

    Attributes
    ----------
    samples : ndarray, shape (T,)
    counts : ndarray, shape (T, M, K)
    leaders : ndarray, shape (T, M)
        Each current answer's position in ``problem.arms``; -1 for "no feasible arm".
    progress : ndarray, shape (T, M)
        The evidence for each covariate's weakest claim, as a share of what would prove it.
    evidence : ndarray, shape (T, claims), or None
        Z, for the per-sample rules.
    threshold : ndarray, shape (T, claims), or None
        What the evidence must pass, likewise.
    multipliers : ndarray, shape (T, claims), or None
        λ, for ``dsr``, ``exact`` and ``track-and-stop``.
    weights : ndarray, shape (T, M, K), or None
        The allocation ω being tracked, likewise.
    informed : ndarray, shape (T, M)
        Whether the leader rests on data, and not on its position among arms that have no estimate
        or the same one.

    Examples
    --------
    >>> instance = cbai.example("two_by_four")
    >>> result = cbai.identify(instance.problem, instance.sample, method="dsr", rng=0,
    ...                        max_samples=100, record=[10, 50])
    >>> result.path.samples
    array([ 10,  50, 100])
    """

    samples: np.ndarray
    counts: np.ndarray
    leaders: np.ndarray
    progress: np.ndarray
    evidence: np.ndarray | None = None
    threshold: np.ndarray | None = None
    multipliers: np.ndarray | None = None
    weights: np.ndarray | None = None
    informed: np.ndarray | None = None

    def __repr__(self) -> str:
        return f"<Path: {len(self.samples):,} moments over {self.samples[-1]:,} samples>"


def stack_path(notes: Sequence[dict[str, Any]]) -> Path:
    """A path from its moments, each of which maps the fields' names to their values then."""
    fields = {}
    for name in notes[0]:
        fields[name] = np.array([note[name] for note in notes])
    return Path(**fields)
