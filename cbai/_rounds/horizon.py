"""Aiming the bounds at the size that a study is expected to reach (chapters 10 and 11).

Any ρ and any weights on the bets give valid bounds, provided that they are fixed before the data.
So nothing here reads a sample.
"""

import numpy as np

from cbai._model.model import Model

BETS = 0.75 / 2.0 ** np.arange(26)
USUAL_WEIGHTS = (np.arange(26) + 3.0) ** -1.5 / ((np.arange(26) + 3.0) ** -1.5).sum()
_LIKELY_VARIANCES = np.geomspace(0.005, 0.5, 9)


def samples_a_point(model: Model) -> np.ndarray:
    """By covariate: n, the samples of one basis point at the horizon; 0 if there is no horizon.

    Arms that are not on offer count too, so that withdrawing one cannot move the bounds.
    """
    if model.geometry.tabular:
        return model.horizon / len(model.arms)
    return (model.horizon > 0) * model.horizon.sum() / len(model.geometry.basis)


def bet_weights(n: np.ndarray, variance: np.ndarray, risk: float) -> np.ndarray:
    """(terms, bets), from each term's n and the variance v of one sample, in ranges squared.

    The bet that gives the tightest bound at n is γ* = sqrt(2 log(1 / risk) / (n v)). Nine tenths of
    the weight go to a bell around it, or to several if v is NaN. The bell lies a little above γ*,
    since larger bets win sooner. The other tenth stays as usual, in case the aim is wrong.
    """
    bells = np.zeros((len(n), len(BETS)))
    for likely in _LIKELY_VARIANCES:
        v = np.where(np.isnan(variance), likely, variance)
        best = np.sqrt(-2 * np.log(risk) / np.maximum(n * v, 1e-200))
        best = best.clip(BETS[-1], BETS[0])
        octaves_above = np.log2(BETS / best[:, None])
        bells += np.exp(-((octaves_above - 0.4) ** 2))
    aimed = 0.9 * bells / bells.sum(axis=1, keepdims=True) + 0.1 * USUAL_WEIGHTS
    return np.where(n[:, None] > 0, aimed, USUAL_WEIGHTS)
