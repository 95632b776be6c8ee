"""The variance of each term's contrast, vᵀΛ⁻¹v, where Λ = Σ_h n_h φ_h φ_hᵀ / σ_h².

On a basis it is Σ_h χ_h / n_h. With more points than parameters, Λ has to be inverted. A point with
σ = 0 counts as known whatever its count, since one sample settles it.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cbai._model.claims import Terms
from cbai._model.geometry import Geometry

# A contrast counts as estimable if less than this share of its squared length is out of reach.
UNREACHED = 1e-14

Matrix = Any  # a NumPy array, or a SciPy sparse array


def _directions(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Orthonormal rows that span everything, and which of them `rows` say nothing about."""
    *leading, _, size = rows.shape
    padded = np.concatenate([rows, np.zeros((*leading, size, size))], axis=-2)
    _, singular, directions = np.linalg.svd(padded, full_matrices=False)
    is_blind = singular <= 1e-7 * singular.max(axis=-1, keepdims=True, initial=0)
    return directions, is_blind


def blind_directions(rows: np.ndarray) -> np.ndarray:
    """Orthonormal rows that span the directions which samples at `rows` say nothing about."""
    directions, is_blind = _directions(rows)
    return directions[is_blind]


def blind_projector(rows: np.ndarray) -> np.ndarray:
    """Projects on those directions. `rows` may have a leading axis for runs."""
    directions, is_blind = _directions(rows)
    return directions.mT @ (directions * is_blind[..., None])


def basis_loadings(
    geometry: Geometry, variance: np.ndarray, terms: Terms
) -> tuple[np.ndarray, np.ndarray]:
    """The basis points that each term uses, and its σ²u² at each: both (terms, width)."""
    pairs, u = geometry.loadings(terms)
    chi = u**2 * variance[pairs, terms.metric[:, None]]
    return pairs, np.where(u == 0, 0.0, chi)  # A point that is not used may have no variance.


class Regression(NamedTuple):
    """Terms that are estimated by least squares. Directions that σ = 0 settles are taken out."""

    rows: np.ndarray  # (metrics, points, D): φ / σ
    idle: np.ndarray  # (metrics, D, D): projects onto the directions that `rows` leave out
    vectors: np.ndarray  # (terms, D)
    metric: np.ndarray  # (terms,)

    def restrict(self, points: np.ndarray | slice, terms: np.ndarray) -> "Regression":
        return Regression(self.rows[:, points], self.idle, self.vectors[terms], self.metric[terms])

    def roots(self, counts: np.ndarray) -> np.ndarray:
        """By metric, an R with R Rᵀ = Λ⁻¹. All arrays may have a leading axis for runs."""
        weighted = self.rows * np.sqrt(counts)[..., None, :, None]
        # Filling the idle directions makes Λ invertible, and leaves other contrasts alone.
        largest = np.abs(weighted).max(axis=(-2, -1), keepdims=True, initial=0)
        filling = self.idle * np.where(largest > 0, largest, 1)
        filled = np.concatenate([weighted, filling], axis=-2)
        # QR, unlike Cholesky, survives the singular limit of an optimal design.
        return np.linalg.inv(np.linalg.qr(filled, mode="r"))

    def _whitened(self, counts: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """By metric: which terms it has, their vectors where Λ = I, and the map to there."""
        used = counts > 0
        roots = self._replace(rows=self.rows[:, used]).roots(counts[used])
        for metric, root in enumerate(roots):
            own = self.metric == metric
            yield own, self.vectors[own] @ root, root

    def spread(self, counts: np.ndarray) -> np.ndarray:
        """vᵀΛ⁻¹v, for counts that can estimate every term."""
        spread = np.empty(len(self.metric))
        for own, vectors, _ in self._whitened(counts):
            spread[own] = (vectors**2).sum(axis=1)
        return spread

    def slopes(self, counts: np.ndarray) -> np.ndarray:
        """(terms, points): -∂(vᵀΛ⁻¹v)/∂n_h = (φ_hᵀΛ⁻¹v / σ_h)², which is χ_h / n_h²."""
        slopes = np.empty((len(self.metric), len(counts)))
        for rows, (own, vectors, root) in zip(self.rows, self._whitened(counts)):
            slopes[own] = (vectors @ root.T @ rows.T) ** 2
        return slopes


def regression(
    geometry: Geometry, points: np.ndarray, variance: np.ndarray, terms: Terms
) -> Regression:
    """The terms of a problem with features, as samples at `points` estimate them."""
    features = geometry.coordinates[points]
    noise = variance[points].T
    vectors = geometry.vectors(terms)
    size = features.shape[1]
    sigma = np.sqrt(np.where(noise > 0, noise, np.inf))  # A point without noise gets a zero row.
    rows = features / sigma[..., None]
    idle = np.zeros((len(noise), size, size))
    for metric in np.flatnonzero((noise == 0).any(axis=1)):
        unknown = blind_projector(features[noise[metric] == 0])
        own = terms.metric == metric
        rows[metric] = rows[metric] @ unknown
        idle[metric] = np.eye(size) - unknown
        is_uncertain = _reaches_into(vectors[own], unknown)
        vectors[own] = vectors[own] @ unknown * is_uncertain[:, None]
    return Regression(rows, idle, vectors, terms.metric)


def contrast_variances(
    geometry: Geometry, variance: np.ndarray, terms: Terms, counts: np.ndarray
) -> np.ndarray:
    """vᵀΛ⁻¹v for any counts by pair: infinite where they cannot estimate v."""
    if not geometry.redundant:
        pairs, chi = basis_loadings(geometry, variance, terms)
        with np.errstate(divide="ignore"):
            return (chi / np.where(chi > 0, counts[pairs], 1)).sum(axis=1)
    design = geometry.design
    fit = regression(geometry, design, variance, terms)
    unreached = np.zeros(len(terms.claim), bool)
    for metric, noise in enumerate(variance[design].T):
        informative = design[(counts[design] > 0) | (noise == 0)]
        blind = blind_projector(geometry.coordinates[informative])
        fit.idle[metric] += blind
        own = terms.metric == metric
        unreached[own] = _reaches_into(fit.vectors[own], blind)
    return np.where(unreached, np.inf, fit.spread(counts[design]))


def _reaches_into(vectors: np.ndarray, projector: np.ndarray) -> np.ndarray:
    """By vector: whether more of it than rounding lies in the projector's space."""
    inside = ((vectors @ projector) ** 2).sum(axis=1)
    whole = (vectors**2).sum(axis=1)
    return inside > UNREACHED * whole
