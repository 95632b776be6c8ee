"""The dual of the surrogate: its objective Q(λ), and the weights that λ implies (chapter 4)."""

import numpy as np
from numpy.typing import ArrayLike

from cbai._checks import InputError, finite_array


def dual_objective(multipliers: ArrayLike, chi: ArrayLike) -> float:
    """Q(λ) = -Σ_h sqrt(Σ_k λ_k χ_kh). For λ on the simplex 2 Q² <= U*, with equality at the best.

    Examples
    --------
    >>> cbai.dual_objective([0.5, 0.5], [[8, 0], [0, 2]])
    -3.0
    """
    mass, matrix = read_dual(multipliers, chi)
    return -float(np.sqrt(mass @ matrix).sum())


def dual_weights(multipliers: ArrayLike, chi: ArrayLike) -> np.ndarray:
    """The allocation over design points that λ implies: ω_h ∝ sqrt(Σ_k λ_k χ_kh).

    Examples
    --------
    >>> cbai.dual_weights([0.5, 0.5], [[8, 0], [0, 2]]).round(3)
    array([0.667, 0.333])
    """
    mass, matrix = read_dual(multipliers, chi)
    roots = np.sqrt(mass @ matrix)
    if not roots.any():
        return np.full(len(roots), 1 / len(roots))
    return roots / roots.sum()


def read_dual(multipliers: ArrayLike, chi: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """A user's λ and χ, checked and copied."""
    mass = finite_array("multipliers", multipliers)
    matrix = finite_array("chi", chi)
    if matrix.ndim != 2 or mass.shape != matrix.shape[:1] or not matrix.size:
        raise InputError(
            "chi must have shape (claims, points) and multipliers (claims,); "
            f"got {matrix.shape} and {mass.shape}"
        )
    if mass.min() < 0 or matrix.min() < 0 or not mass.any():
        raise InputError("multipliers and chi must not be negative, nor multipliers all zero")
    return mass, matrix
