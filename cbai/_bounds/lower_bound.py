"""The claims of the true answer, their evidence Γ, and the lower bound H* (chapter 2)."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cbai._bounds.numerics.allocation import cheapest_allocation
from cbai._bounds.true_claims import TrueClaims
from cbai._instances.instance import Instance
from cbai._model.frames import pair_frame
from cbai._model.problem import Problem

_ACCURACY = 1e-6
_PROMISED_ACCURACY = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class Bound:
    """A sample complexity, and the allocation that attains it.

    Attributes
    ----------
    value : float
        Samples per unit of log(1/δ), as δ goes to 0; with prices, their cost. Infinite on a tie.
    weights : ndarray, shape (M, K)
        Each pair's share ω of the samples; with prices, of the spend. Uniform if the value is 0 or
        infinite.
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
    <Bound: infinite, since arm 'b' ties with arm 'a' on gain>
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
        unit = "samples" if (self.problem.cost == 1).all() else "in cost"
        return f"<Bound: {self.value:.5g} {unit} per unit of log(1/delta)>"


def claims(instance: Instance) -> pd.DataFrame:
    """What must be shown to prove the true answer: a row a term, any one of which proves its claim.

    The columns are ``covariate``, ``arm``, ``claim`` (the numbering that :func:`gamma`, :func:`chi`
    and λ share), ``kind`` (the best arm is ``"feasible"``; a rival is ``"worse"`` or
    ``"infeasible"``), ``metric``, ``gap`` (Δ) and ``kept`` (by the surrogate). A claim that the
    features prove without any sample is left out.

    Examples
    --------
    >>> cbai.claims(cbai.example("two_by_four")).head(4)
       covariate  arm  claim        kind metric  gap   kept
    0          0    0      0    feasible     g1  0.1   True
    1          0    1      1       worse      f  1.0   True
    2          0    2      2       worse      f  0.8   True
    3          0    2      2  infeasible     g1  0.4  False
    """
    truth = TrueClaims(instance)
    model = truth.model
    terms = truth.terms
    covariate, arm = np.divmod(terms.pairs[:, 0], len(model.arms))
    limit_kind = np.where(arm == truth.leaders[covariate], "feasible", "infeasible")
    columns = {
        "claim": terms.claim,
        "kind": np.where(terms.lead, "worse", limit_kind),
        "metric": [model.metrics[m] for m in terms.metric],
        "gap": truth.gap,
        "kept": truth.kept(),
    }
    return pair_frame(model, terms.pairs[:, 0], columns)


def gamma(instance: Instance, weights: ArrayLike, *, surrogate: bool = False) -> np.ndarray:
    """Γ_k(ω) = ½ Σ_q Δ_q² / (v_qᵀ Λ(ω)⁻¹ v_q): the evidence that a sample brings to each claim.

    `weights` is (M, K) and need not sum to 1: given counts, Γ is the evidence in all of them. With
    prices, weights are spend. With `surrogate`, only the kept term of each claim counts. Γ is
    infinite for a claim that is settled by a metric without noise. A DataFrame of weights is read
    by its labels.

    Examples
    --------
    >>> instance = cbai.example("two_by_four")
    >>> print(round(1 / cbai.gamma(instance, cbai.lower_bound(instance).weights).min(), 1))
    434.8
    """
    truth = TrueClaims(instance)
    strength = truth.strength(truth.read_weights(weights))
    if surrogate:
        strength = np.where(truth.kept(), strength, 0)
    return truth.per_claim(strength) / 2


def lower_bound(instance: Instance) -> Bound:
    """H*: any method that errs with probability at most δ needs H* kl(δ, 1 - δ) samples on average.

    The bound assumes Gaussian noise of standard deviation ``instance.sd``, independent between
    metrics, and is for the exact answer: tolerances are ignored, and can make a problem cheaper.
    What has no noise is settled by one sample, and costs nothing as δ goes to 0.
    Source: Hu, Zhou and Hu (ICML 2026).

    Examples
    --------
    >>> round(cbai.lower_bound(cbai.example("two_by_four")).value, 1)
    434.8
    """
    return complexity(instance, surrogate=False)


def complexity(instance: Instance, surrogate: bool) -> Bound:
    """1 / max_ω min_k Γ_k(ω), which is the least cost of bringing every Γ_k to 1."""
    truth = TrueClaims(instance)
    model = truth.model
    strength = truth.strength(truth.uniform)
    rates = truth.per_claim(strength)
    tied = rates == 0
    noisy = np.isfinite(rates)
    if tied.any() or not noisy.any():  # No number of samples will do, or any will.
        value = np.inf if tied.any() else 0.0
        return Bound(
            value=value,
            weights=truth.uniform.reshape(model.shape),
            bracket=(value, value),
            multipliers=tied / max(tied.sum(), 1),
            ties=truth.ties(rates),
            problem=instance.problem,
        )

    counted = truth.kept() if surrogate else strength > 0
    used = counted & noisy[truth.terms.claim]
    cheapest = cheapest_allocation(
        model,
        points=model.geometry.design,
        variance=truth.variance,
        terms=truth.terms.select(used),
        worth=truth.gap[used] ** 2 / 2,
        accuracy=_ACCURACY,
    )
    spend = cheapest.counts * model.cost
    multipliers = np.zeros(len(rates))
    multipliers[noisy] = cheapest.multipliers / cheapest.multipliers.sum()
    low = cheapest.low
    high = float(spend.sum())
    # The margin covers rounding, where the two ends meet.
    bracket = (low * (1 - 1e-12), high * (1 + 1e-12))
    if not bracket[0] <= high <= low * (1 + _PROMISED_ACCURACY):
        warnings.warn(f"the bound is only known to lie between {low:g} and {high:g}", stacklevel=3)
    return Bound(
        value=high,
        weights=(spend / high).reshape(model.shape),
        bracket=bracket,
        multipliers=multipliers,
        ties=(),
        problem=instance.problem,
    )
