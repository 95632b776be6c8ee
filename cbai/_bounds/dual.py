"""The pieces of the lower bound and its dual, one function each, for study and teaching."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cbai._bounds.step import Dual, empty_dual, move_mass, update_roots
from cbai._bounds.truth import TrueClaims
from cbai._checks import InputError, finite_array, whole_number
from cbai._model.frames import pair_frame
from cbai._model.instance import Instance

_MOST_CHI_ENTRIES = 20_000_000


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
    problem, terms = truth.problem, truth.terms
    covariate, arm = np.divmod(terms.pair, len(problem.arms))
    limit_kind = np.where(arm == truth.leaders[covariate], "feasible", "infeasible")
    columns = {
        "claim": terms.claim,
        "kind": np.where(terms.column == 0, "worse", limit_kind),
        "metric": [problem.metrics[m] for m in problem._criteria.metric[terms.column]],
        "gap": truth.gap,
        "kept": truth.kept(),
    }
    return pair_frame(problem, terms.pair, columns)


def gamma(instance: Instance, weights: ArrayLike, *, surrogate: bool = False) -> np.ndarray:
    """Γ_k(ω) = ½ Σ_t Δ_t² / (v_tᵀ Λ(ω)⁻¹ v_t): the evidence that a sample brings to each claim.

    `weights` is (M, K) and need not sum to 1: given counts, Γ is the evidence in all of them. With
    `surrogate`, only the kept term of each claim counts.

    Examples
    --------
    >>> instance = cbai.example("two_by_four")
    >>> print(round(1 / cbai.gamma(instance, cbai.lower_bound(instance).weights).min(), 1))
    434.8
    """
    truth = TrueClaims(instance)
    strength = truth.gap**2 / truth.spread(_allocation(truth, weights))
    return truth.per_claim(strength * truth.kept() if surrogate else strength) / 2


def chi(
    instance: Instance, weights: ArrayLike | None = None, *, surrogate: bool = True
) -> np.ndarray:
    """χ, of shape (claims, design points), such that 1 / (2 Γ_k(ω)) = Σ_h χ_kh / ω_h.

    Design points are in the order of ``weights[problem.design]``. For the surrogate on a basis, χ
    is the same for every allocation. Otherwise the equality holds at `weights` (by default uniform;
    positive on the design), and the right side is an upper bound elsewhere.

    Examples
    --------
    >>> cbai.chi(cbai.example("two_by_four"))[:2].round(1)
    array([[100.,   0.,   0.,   0.,   0.,   0.,   0.],
           [  1.,   1.,   0.,   0.,   0.,   0.,   0.]])
    """
    truth = TrueClaims(instance)
    terms, design = truth.terms, truth.geometry.design
    if len(terms.claim) * len(design) > _MOST_CHI_ENTRIES:
        raise InputError(f"instance: χ would be past the limit of {_MOST_CHI_ENTRIES:,} entries")
    if ties := truth.ties():
        raise InputError(f"instance: χ is infinite, since {ties[0]}")
    omega = truth.uniform() if weights is None else _allocation(truth, weights)
    if not omega[design].all():
        raise InputError("weights must be positive on every pair of the design")
    strength = truth.kept() if surrogate else truth.gap**2 / truth.spread(omega)
    alpha = strength / truth.per_claim(strength)[terms.claim]
    scale = np.divide(alpha, truth.gap, out=np.zeros(len(alpha)), where=alpha > 0)
    by_term = truth.variance[design].T[terms.column] * (truth.loadings(omega) * scale[:, None]) ** 2
    result = np.zeros((len(truth.per_claim(alpha)), len(design)))
    np.add.at(result, terms.claim, by_term)
    return result


def dual_objective(multipliers: ArrayLike, chi: ArrayLike) -> float:
    """Q(λ) = -Σ_h sqrt(Σ_k λ_k χ_kh). For λ on the simplex 2 Q² <= U*, with equality at the best.

    Examples
    --------
    >>> cbai.dual_objective([0.5, 0.5], [[8, 0], [0, 2]])
    -3.0
    """
    return -float(_loaded(multipliers, chi)[1])


def dual_weights(multipliers: ArrayLike, chi: ArrayLike) -> np.ndarray:
    """The allocation over design points that λ implies: ω_h ∝ sqrt(Σ_k λ_k χ_kh).

    Examples
    --------
    >>> cbai.dual_weights([0.5, 0.5], [[8, 0], [0, 2]]).round(3)
    array([0.667, 0.333])
    """
    dual, total = _loaded(multipliers, chi)
    return dual.root / total


def dual_step(multipliers: ArrayLike, chi: ArrayLike, claim: int) -> np.ndarray:
    """λ after one step of the decomposition algorithm, in which `claim` is the one drawn.

    Mass moves between `claim` and the partner with the best slope × available mass, as far as
    lowers Q most. If Q would hardly fall, λ is returned as it was.

    Examples
    --------
    >>> cbai.dual_step([0.5, 0.5], [[8, 0], [0, 2]], claim=0).round(3)
    array([0.8, 0.2])
    """
    dual, total = _loaded(multipliers, chi)
    move_mass(dual, whole_number("claim", claim, 0, len(dual.width) - 1), total)
    return dual.multipliers


def _allocation(truth: TrueClaims, weights: ArrayLike) -> np.ndarray:
    array, problem = finite_array("weights", weights), truth.problem
    if array.shape != problem.shape:
        raise InputError(f"weights must have shape {problem.shape}; got shape {array.shape}")
    if array.min() < 0 or array[~problem.design].any():
        raise InputError("weights must not be negative, and must be 0 outside the design")
    return array.ravel()


def _loaded(multipliers: ArrayLike, chi: ArrayLike) -> tuple[Dual, float]:
    mass, matrix = finite_array("multipliers", multipliers), finite_array("chi", chi)
    if matrix.ndim != 2 or mass.shape != matrix.shape[:1] or not matrix.size:
        raise InputError(
            "chi must have shape (claims, points) and multipliers (claims,); "
            f"got {matrix.shape} and {mass.shape}"
        )
    if mass.min() < 0 or matrix.min() < 0 or not mass.any():
        raise InputError("multipliers and chi must not be negative, nor multipliers all zero")
    n_claims, n_points = matrix.shape
    dual = empty_dual(n_claims, n_points, n_points)
    dual.width[:], dual.point[:] = n_points, np.arange(n_points)
    dual.chi[:], dual.multipliers[:] = matrix, mass
    return dual, update_roots(dual)[0]
