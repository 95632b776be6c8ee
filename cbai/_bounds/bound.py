"""H* and U*."""

import warnings
from dataclasses import dataclass

import numpy as np

from cbai._bounds.allocation import cheapest_allocation
from cbai._bounds.truth import TrueClaims
from cbai._model.instance import Instance
from cbai._model.problem import Problem

_ACCURACY = 1e-6
_PROMISED_ACCURACY = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class Bound:
    """A sample complexity, and the allocation that attains it.

    Attributes
    ----------
    value : float
        Samples per unit of log(1/δ), as δ goes to 0. Infinite if there is a tie.
    weights : ndarray, shape (M, K)
        The share of samples for each pair, ω. Uniform if the value is 0 or infinite.
    bracket : (float, float)
        The dual's bound from below and the allocation's from above, within 1e-4 of each other.
    multipliers : ndarray
        The dual's solution λ, numbered as in :func:`claims`. It is positive on claims that bind.
    ties : tuple of str
        What makes the value infinite.
    problem : Problem

    Examples
    --------
    >>> problem = cbai.Problem(["a", "b"], maximize="gain", sigma=1)
    >>> cbai.lower_bound(cbai.Instance(problem, {"gain": [1, 1]}))
    <Bound: infinite, since arm 'b', covariate 'all' ties with arm 'a' on gain>
    """

    value: float
    weights: np.ndarray
    bracket: tuple[float, float]
    multipliers: np.ndarray
    ties: tuple[str, ...]
    problem: Problem

    def __repr__(self) -> str:
        if self.ties:
            return f"<Bound: infinite, since {'; '.join(self.ties[:3])}>"
        return f"<Bound: {self.value:.5g} samples per unit of log(1/δ)>"


def lower_bound(instance: Instance) -> Bound:
    """H*: any method that errs with probability at most δ needs H* kl(δ, 1 - δ) samples on average.

    The bound assumes Gaussian noise of standard deviation ``instance.sd``, independent between
    metrics, and is for the exact answer: tolerances are ignored, and can make a problem cheaper.
    Source: Hu, Zhou and Hu (ICML 2026).

    Examples
    --------
    >>> round(cbai.lower_bound(cbai.example("two_by_four")).value, 1)
    434.8
    """
    return _solve(TrueClaims(instance), surrogate=False)


def surrogate_bound(instance: Instance) -> Bound:
    """U* >= H*: the complexity when each claim must be proved by one term, chosen in advance.

    The term kept is the one that is cheapest under uniform sampling. The assumptions are those of
    :func:`lower_bound`.

    Examples
    --------
    >>> round(cbai.surrogate_bound(cbai.example("two_by_four")).value, 1)
    484.4
    """
    return _solve(TrueClaims(instance), surrogate=True)


def _solve(truth: TrueClaims, surrogate: bool) -> Bound:
    problem, terms = truth.problem, truth.terms
    strength = truth.per_claim(truth.gap)
    if not len(strength) or not strength.all():
        value, tied = np.inf if len(strength) else 0.0, strength == 0
        uniform = truth.uniform().reshape(problem.shape)
        return Bound(
            value, uniform, (value, value), tied / max(tied.sum(), 1), truth.ties(), problem
        )
    worth = np.zeros_like(truth.gaps)
    gap = truth.gap * truth.kept() if surrogate else truth.gap
    worth.reshape(problem._n_pairs, -1)[terms.pair, terms.column] = gap**2 / 2
    counts, by_slot, low = cheapest_allocation(
        truth.geometry, truth.geometry.design, truth.variance, truth.leaders, worth, _ACCURACY
    )
    high = float(counts.sum())
    if not high <= low * (1 + _PROMISED_ACCURACY):
        warnings.warn(f"the bound is only known to lie in [{low:g}, {high:g}]", stacklevel=3)
    multipliers = np.zeros(len(strength))
    multipliers[terms.claim] = by_slot[terms.slot] / by_slot.sum()
    weights = (counts / high).reshape(problem.shape)
    # The margin covers rounding, where the two ends meet.
    bracket = (min(float(low), high) * (1 - 1e-12), high * (1 + 1e-12))
    return Bound(high, weights, bracket, multipliers, (), problem)
