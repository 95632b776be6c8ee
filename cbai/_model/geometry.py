"""Features rewritten in the coordinates of a basis of design points.

Each pair's mean is a combination u of the means at D basis points, u = Φ⁻ᵀφ. These coordinates do
not depend on the units of the features, and they are sparse whenever the model has blocks.
"""

from typing import NamedTuple

import numpy as np

from cbai._checks import InputError
from cbai._model.claims import Terms

_ROUNDING = 1e-10


class UncentredFeatures(InputError):
    """Rounding hides how many dimensions the features have."""


class Geometry(NamedTuple):
    design: np.ndarray  # the pairs that can be sampled
    basis: np.ndarray  # D of them, in order
    coordinates: np.ndarray  # (pairs, D); empty if tabular, where it would be the identity
    width: int  # the most basis points that a term can use

    @property
    def tabular(self) -> bool:
        return self.coordinates.size == 0

    @property
    def redundant(self) -> bool:
        """Whether there are more design points than parameters."""
        return len(self.design) > len(self.basis)

    def rounding(self, means: np.ndarray) -> np.ndarray:
        """How far means of shape (..., pairs, metrics) can be off by rounding alone."""
        sizes = np.nan_to_num(np.abs(means))
        if not self.tabular:
            sizes = np.abs(self.coordinates) @ sizes[..., self.basis, :]
        return np.maximum(1e-14 * scale_of_rounding(sizes), 1e-100)

    def vectors(self, terms: Terms) -> np.ndarray:
        """Each term's v in basis coordinates, along a last axis. Not for tabular problems."""
        rows = self.coordinates[terms.pairs % len(self.coordinates)]
        vectors = (terms.weights[..., None] * rows).sum(axis=-2)
        return np.where(np.abs(vectors) < _ROUNDING, 0.0, vectors)

    def loadings(self, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        """Each term's contrast as basis points (by pair number) and their u, padded with u = 0."""
        if self.tabular:
            return terms.pairs, terms.weights
        vectors = self.vectors(terms)
        nonzero_first = np.argsort(vectors == 0, axis=-1, kind="stable")
        used = nonzero_first[..., : self.width]
        pair = terms.pairs[..., :1]
        first_of_run = pair - pair % len(self.coordinates)
        points = first_of_run + self.basis[used]
        return points, np.take_along_axis(vectors, used, axis=-1)


def scale_of_rounding(sizes: np.ndarray) -> np.ndarray:
    """The size to which a value's rounding error is proportional. `sizes` is (..., pairs, metrics).

    A value near 0 may be what is left of larger ones, so it takes the size of the metric's largest.
    But it takes no more than 1, or one arm's huge penalty would erase the others' differences.
    """
    largest = sizes.max(axis=-2, keepdims=True)
    return np.maximum(sizes, np.minimum(largest, 1))


def tabular_geometry(pairs: np.ndarray) -> Geometry:
    return Geometry(design=pairs, basis=pairs, coordinates=np.empty((0, 0)), width=2)


def linear_geometry(features: np.ndarray, design: np.ndarray, offered: np.ndarray) -> Geometry:
    """Pick a well-conditioned basis by pivoted QR. `features` has a row a pair."""
    features = features * offered[:, None]
    size = np.abs(features).max(axis=0)
    scaled = features / np.where(size > 0, size, 1)
    left, singular, _ = np.linalg.svd(scaled, full_matrices=False)
    rank = int(np.sum(singular > 1e-12 * singular[0]))
    if rank == 0:
        raise InputError("features: every entry is zero, so no pair differs from another")
    if rank == offered.sum() == len(design):
        return tabular_geometry(design)
    _require_clear_rank(scaled[offered], singular / singular[0], rank)
    spanned = np.linalg.matrix_rank(left[design, :rank], tol=_ROUNDING)
    if spanned < rank:
        raise InputError(
            f"design does not span the features: its {len(design)} pairs cover {spanned} of "
            f"{rank} dimensions, so some means could never be estimated; allow more pairs"
        )
    # Symmetric designs tie in the pivoting; the slope keeps rounding from choosing between them.
    slope = np.linspace(1, 1 - 1e-6, len(design))
    basis = design[_independent_columns(scaled[design].T * slope, rank)]
    # Solving from the features themselves is exact when the basis is one-hot, on any machine. That
    # matters to a per-sample run, whose path can turn on the last bit.
    rows = scaled[:, _independent_columns(scaled[basis], rank)]
    coordinates = np.ascontiguousarray(np.linalg.solve(rows[basis].T, rows.T).T)
    coordinates[np.abs(coordinates) < _ROUNDING] = 0
    coordinates[basis] = np.eye(rank)
    longest = int(np.count_nonzero(coordinates, axis=1).max())
    return Geometry(design, basis, coordinates, width=min(2 * longest, rank))


def _independent_columns(matrix: np.ndarray, count: int) -> np.ndarray:
    """The positions, in order, of `count` columns that are far from depending on each other."""
    from scipy.linalg import qr

    _, pivots = qr(matrix, mode="r", pivoting=True)
    return np.sort(pivots[:count])


def _require_clear_rank(scaled: np.ndarray, singular: np.ndarray, rank: int) -> None:
    """A dimension may be dropped only if it plainly repeats the others.

    Powers of a date differ by less than rounding, one after another. Dropping the last would fit a
    smaller model than the user's, in silence.
    """
    columns = scaled[:, scaled.any(axis=0)]
    spread = np.ptp(columns, axis=0)
    nearly_constant = (spread > 5e-16) & (spread < 1e-9)
    is_faint = singular[rank - 1] < 1e-5 or nearly_constant.any()
    if not is_faint:
        return
    n_distinct_rows = len(np.unique(columns, axis=0))
    if rank < min(columns.shape[1], n_distinct_rows):
        raise UncentredFeatures(
            f"features: rounding hides whether they have more than {rank} dimensions, since some "
            "are large beside their spread; centre them (subtract a typical value before taking "
            "powers or products)"
        )
