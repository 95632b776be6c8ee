"""A design with more points than parameters, prepared for least squares one sample at a time.

Covariates that share no parameter fall into separate *blocks*, each with a fit of its own. Within a
block, each metric gets coordinates in which one sample at every point gives Λ = I. Later samples
then keep Λ well conditioned, whatever the units of the features and of σ. Directions that a point
without noise settles are left out, and the coordinates are padded with zeros.
"""

from typing import NamedTuple

import numpy as np

from cbai._bounds.numerics.information import blind_directions
from cbai._model.model import Model

CANCELLED = 1e-24  # A squared length that falls to this share of its parts is rounding.


class Block(NamedTuple):
    pairs: np.ndarray  # all those of its covariates
    features: np.ndarray  # (its distinct features, its parameters), in the basis's coordinates
    row_of_pair: np.ndarray  # Pairs with equal features share a row, so their estimates are equal.
    sampled: np.ndarray  # which of its pairs are in the design


def block_of_covariate(model: Model) -> np.ndarray:
    """(M,): numbered from 0."""
    from scipy.sparse import block_array, csr_array
    from scipy.sparse.csgraph import connected_components

    uses = csr_array(model.geometry.coordinates.reshape(*model.shape, -1).any(axis=1))
    graph = block_array([[None, uses], [uses.T, None]])  # of covariates, and then parameters
    component = connected_components(graph, directed=False)[1]
    return np.unique(component[: model.shape[0]], return_inverse=True)[1]


def split_into_blocks(model: Model, block_of_pair: np.ndarray) -> list[Block]:
    in_design = np.isin(np.arange(model.n_pairs), model.geometry.design)
    blocks = []
    for number in range(block_of_pair.max() + 1):
        pairs = np.flatnonzero(block_of_pair == number)
        features = model.geometry.coordinates[pairs]
        features = features[:, features.any(axis=0)]
        _, first, row = np.unique(
            features.round(12), return_index=True, return_inverse=True, axis=0
        )
        blocks.append(Block(pairs, features[first], row.ravel(), in_design[pairs]))
    return blocks


def whitened(block: Block, sd: np.ndarray) -> np.ndarray:
    """(its pairs, directions with noise): features in which Λ = I, given `sd` by pair."""
    sd = sd[block.pairs]
    exact = block.row_of_pair[block.sampled & (sd == 0)]
    noisy = block.sampled & (sd > 0)
    features = block.features @ blind_directions(block.features[exact]).T
    settled = (features**2).sum(axis=1) <= CANCELLED * (block.features**2).sum(axis=1)
    features[settled] = 0
    rows = features[block.row_of_pair[noisy]] / sd[noisy, None]
    triangle = np.linalg.qr(rows).R
    return np.linalg.solve(triangle.T, features.T).T[block.row_of_pair]


def settled_means(block: Block, sd: np.ndarray, values: np.ndarray) -> np.ndarray:
    """(its pairs,): means that are linear in the features, and meet the values without noise."""
    exact = block.sampled & (sd[block.pairs] == 0)
    if not exact.any():
        return np.zeros(len(block.pairs))
    rows = block.row_of_pair[exact]
    seen = values[block.pairs[exact]]
    means = block.features @ np.linalg.lstsq(block.features[rows], seen, rcond=1e-7)[0]
    means = means[block.row_of_pair]
    means[exact] = seen  # to the last bit, since such a value may sit on its limit
    return means
