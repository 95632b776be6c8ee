"""Features rewritten in the coordinates of a basis of design points.

Pairs are numbered covariate * K + arm. Each pair's mean is a combination u of the means at D
basis points, u = Φ⁻ᵀφ. These coordinates do not depend on the units of the features, and they are
sparse whenever the model has blocks.
"""

from typing import NamedTuple

import numpy as np

from cbai._checks import InputError
from cbai._compile import inlined

_ROUNDING = 1e-10


class Coordinates(NamedTuple):
    """Every pair's u, as compressed sparse rows."""

    start: np.ndarray
    point: np.ndarray
    value: np.ndarray


class Geometry(NamedTuple):
    design: np.ndarray  # the pairs that can be sampled
    basis: np.ndarray  # D of them, in order
    sparse: Coordinates
    dense: np.ndarray  # (pairs, D); empty if tabular, where it would be the identity

    @property
    def tabular(self) -> bool:
        return self.dense.size == 0

    @property
    def redundant(self) -> bool:
        """Whether there are more design points than parameters."""
        return len(self.design) > len(self.basis)


def tabular_geometry(n_pairs: int) -> Geometry:
    pairs = np.arange(n_pairs)
    identity = Coordinates(np.arange(n_pairs + 1), pairs, np.ones(n_pairs))
    return Geometry(pairs, pairs, identity, np.empty((0, 0)))


def linear_geometry(features: np.ndarray, design: np.ndarray) -> Geometry:
    """Pick a well-conditioned basis by pivoted QR. `features` has a row a pair."""
    from scipy.linalg import qr

    size = np.abs(features).max(axis=0)
    scaled = features / np.where(size > 0, size, 1)
    left, singular, _ = np.linalg.svd(scaled, full_matrices=False)
    rank = int(np.sum(singular > 1e-12 * singular[0]))
    if rank == 0:
        raise InputError("features: every entry is zero, so no pair differs from another")
    if rank == len(features) == len(design):
        return tabular_geometry(rank)
    spanned = np.linalg.matrix_rank(left[design, :rank], tol=_ROUNDING)
    if spanned < rank:
        raise InputError(
            f"design does not span the features: its {len(design)} pairs cover {spanned} of "
            f"{rank} dimensions, so some means could never be estimated; allow more pairs"
        )
    # Symmetric designs tie in the pivoting; the slope keeps rounding from choosing between them.
    slope = np.linspace(1, 1 - 1e-6, len(design))
    order = qr(scaled[design].T * slope, mode="r", pivoting=True)[1]
    basis = np.sort(design[order[:rank]])
    # Solving from the features themselves is exact when the basis is one-hot, on any machine. That
    # matters to a per-sample run, whose path can turn on the last bit.
    rows = scaled[:, np.sort(qr(scaled[basis], mode="r", pivoting=True)[1][:rank])]
    dense = np.ascontiguousarray(np.linalg.solve(rows[basis].T, rows.T).T)
    dense[np.abs(dense) < _ROUNDING] = 0
    dense[basis] = np.eye(rank)
    pair, point = np.nonzero(dense)
    start = np.searchsorted(pair, np.arange(len(dense) + 1))
    return Geometry(design, basis, Coordinates(start, point.copy(), dense[pair, point]), dense)


@inlined
def contrast_support(
    sparse: Coordinates, pair: int, minus: int, point: np.ndarray, value: np.ndarray
) -> int:
    """Write the nonzeros of u(pair) - u(minus), and return their number. `minus` may be -1."""
    a, a_end = sparse.start[pair], sparse.start[pair + 1]
    b, b_end = (sparse.start[minus], sparse.start[minus + 1]) if minus >= 0 else (0, 0)
    width = 0
    while a < a_end or b < b_end:
        from_a = b == b_end or (a < a_end and sparse.point[a] <= sparse.point[b])
        here = sparse.point[a] if from_a else sparse.point[b]
        entry = 0.0
        if from_a:
            entry += sparse.value[a]
            a += 1
        if b < b_end and sparse.point[b] == here:
            entry -= sparse.value[b]
            b += 1
        if abs(entry) >= _ROUNDING:
            point[width], value[width] = here, entry
            width += 1
    return width
