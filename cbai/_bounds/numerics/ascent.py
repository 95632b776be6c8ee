"""The surrogate's dual, solved roughly and for many problems at once, to plan and to forecast."""

import numpy as np

_PASSES = 12


def rough_counts(points: np.ndarray, chi: np.ndarray, price: np.ndarray) -> np.ndarray:
    """About the cheapest counts n, by point, with Σ_h χ_kh / n_h <= 1 for every claim k.

    Claim k uses `points[k]`, with `chi[k]`. The dual gives n_h = sqrt(Σ_k λ_k χ_kh / price_h), and
    each pass raises λ on the claims that fall short, as in chapter 4. Problems that share no point
    do not affect each other.
    """
    used, at = np.unique(points, return_inverse=True)
    at = at.reshape(points.shape)
    priced = chi / price[points]
    multipliers = np.ones(len(chi))
    for _ in range(_PASSES):
        weighted = multipliers[:, None] * priced
        roots = np.sqrt(np.bincount(at.ravel(), weighted.ravel(), len(used)))
        reciprocals = 1 / np.maximum(roots, 1e-150)
        shortfall = np.einsum("kw,kw->k", chi, reciprocals[at])  # Σ_h χ_kh / n_h
        multipliers *= shortfall**2
    counts = np.zeros(len(price))
    counts[used] = roots
    return counts
