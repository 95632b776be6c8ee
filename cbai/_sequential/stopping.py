"""The thresholds that a claim's evidence must pass."""

from functools import lru_cache

import numpy as np

THRESHOLDS = ("heuristic", "proven")


@lru_cache(maxsize=64)
def allowances(risk: float, most_streams: int) -> np.ndarray:
    """|S| C(log(1/risk) / |S|) for |S| = 0, 1, ...: Kaufmann and Koolen (JMLR 2021), Gaussian case.

    Every y gives a valid threshold, so minimising over a grid errs on the safe side.
    """
    from scipy.special import zeta

    y = 1 - np.geomspace(1e-6, 0.499, 2000)
    g = 2 * y - 2 * y * np.log(4 * y) + np.log(zeta(2 * y)) - np.log(1 - y) / 2
    return np.array([np.min((size * g - np.log(risk)) / y) for size in range(most_streams + 1)])
