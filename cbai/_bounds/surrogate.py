"""The surrogate U*, which keeps one term of each claim, and its coefficients χ (chapter 3)."""

import numpy as np
from numpy.typing import ArrayLike

from cbai._bounds.lower_bound import Bound, complexity
from cbai._bounds.numerics.information import basis_loadings, regression
from cbai._bounds.true_claims import TrueClaims
from cbai._checks import InputError
from cbai._instances.instance import Instance

_MOST_CHI_ENTRIES = 20_000_000


def surrogate_bound(instance: Instance) -> Bound:
    """U* >= H*: the complexity when each claim must be proved by one term, chosen in advance.

    The term kept is the one that is cheapest under uniform weights. The assumptions are those of
    :func:`lower_bound`.

    Examples
    --------
    >>> round(cbai.surrogate_bound(cbai.example("two_by_four")).value, 1)
    484.4
    """
    return complexity(instance, surrogate=True)


def chi(
    instance: Instance, weights: ArrayLike | None = None, *, surrogate: bool = True
) -> np.ndarray:
    """χ, of shape (claims, design points), such that 1 / (2 Γ_k(ω)) = Σ_h χ_kh / ω_h.

    Design points are in the order of ``weights[problem.design]``. For the surrogate on a basis, χ
    is the same for every allocation. Otherwise the equality holds at `weights` (by default uniform;
    positive on the design), and the right side is an upper bound elsewhere. With prices, ω is spend
    and χ includes the price. A claim that a metric without noise settles has χ = 0.

    Examples
    --------
    >>> cbai.chi(cbai.example("two_by_four"))[:2].round(1)
    array([[100.,   0.,   0.,   0.,   0.,   0.,   0.],
           [  1.,   1.,   0.,   0.,   0.,   0.,   0.]])
    """
    truth = TrueClaims(instance)
    geometry = truth.model.geometry
    claim = truth.terms.claim
    design = geometry.design
    if len(claim) * len(design) > _MOST_CHI_ENTRIES:
        raise InputError(f"instance: χ would be past the limit of {_MOST_CHI_ENTRIES:,} entries")
    uniform_rates = truth.per_claim(truth.strength(truth.uniform))
    ties = truth.ties(uniform_rates)
    if ties:
        raise InputError(f"instance: χ is infinite, since {ties[0]}")
    omega = truth.uniform if weights is None else truth.read_weights(weights)
    strength = truth.strength(omega)
    if surrogate:
        strength = np.where(truth.kept(), strength, 0)
    rates = truth.per_claim(strength)
    has_exact_metric = (truth.variance == 0).any(axis=1)
    left_out = (omega == 0) & ~has_exact_metric
    if not rates.all() or left_out[design].any():
        raise InputError("weights must be positive on every pair of the design")

    used = (strength > 0) & np.isfinite(rates)[claim]
    terms = truth.terms.select(used)
    variance = truth.variance * truth.model.cost[:, None]
    # A term's share of its claim is π ∝ 1 / A, and χ_k = Σ_q π_q² χ_q.
    share = strength[used] / rates[terms.claim]
    scale = (share / truth.gap[used])[:, None] ** 2
    result = np.zeros((len(rates), len(design)))
    if geometry.redundant:
        fit = regression(geometry, design, variance, terms)
        by_term = scale * fit.slopes(omega[design]) * omega[design] ** 2
        np.add.at(result, terms.claim, by_term)
    else:
        pairs, loadings = basis_loadings(geometry, variance, terms)
        points = np.searchsorted(design, pairs)
        np.add.at(result, (terms.claim[:, None], points), scale * loadings)
    return result
