"""How surprising some residuals are. The tests of fit and of drift both ask."""

import numpy as np

from cbai._rounds.moments import COUNT, M2, M4


def chance_of_scores(
    scores: np.ndarray,
    df: np.ndarray | int,
    n_scores: np.ndarray | int,
    total: np.ndarray,
    total_df: np.ndarray,
) -> np.ndarray:
    """Of chi-squared scores so large, all together or at their largest, along the last axis."""
    from scipy.special import chdtrc

    together = chdtrc(total_df, total)
    at_largest = n_scores * chdtrc(df, scores).min(axis=-1)
    return np.asarray(2 * np.minimum(together, at_largest))


def jump_size(moments: np.ndarray) -> np.ndarray:
    """The size of the rare values that make a metric's tails heavier than a Gaussian's.

    It is pooled over the pairs, on the last axis but one. A mean of n values that is d off is no
    more surprising than with a variance larger by jump × d / 3, as in Bernstein's inequality.
    """
    df = np.maximum(moments[COUNT] - 1, 0).sum(axis=-2, keepdims=True)
    m2 = moments[M2].sum(axis=-2, keepdims=True)
    m4 = moments[M4].sum(axis=-2, keepdims=True)
    excess = m4 / np.maximum(m2, 1e-300) - 3 * m2 / np.maximum(df, 1)
    return np.sqrt(np.maximum(excess, 0))
