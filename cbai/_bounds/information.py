"""Inverting Λ = Σ n_h φ_h φ_hᵀ / σ_h² when the sampled points may not span the features."""

import numpy as np

# A contrast counts as estimable if less than this share of its squared length is out of reach.
UNREACHED = 1e-14


def blind_projector(rows: np.ndarray) -> np.ndarray:
    """The projector onto the directions that samples at `rows` say nothing about."""
    size = rows.shape[1]
    _, singular, right = np.linalg.svd(np.vstack([rows, np.zeros((size, size))]), False)
    blind = right[singular <= 1e-7 * singular[0]]
    return blind.T @ blind


def covariances(rows: np.ndarray, precision: np.ndarray, blind: np.ndarray) -> np.ndarray:
    """For each column of `precision`, a matrix C with vᵀCv = vᵀΛ⁻¹v for every estimable v.

    Filling Λ's blind directions makes it invertible and leaves estimable contrasts as they were.
    """
    information = (rows.T * precision.T[:, None, :]) @ rows
    filling = precision.min(axis=0) if len(rows) else np.ones(precision.shape[1])
    return np.linalg.inv(information + filling[:, None, None] * blind)
