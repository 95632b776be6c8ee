"""Testing whether the means are linear in the features."""

import numpy as np

from cbai._model.problem import Problem
from cbai._study.moments import COUNT, MEAN
from cbai._study.noise import Noise, typical_variance

# The test is repeated after every round, and a false alarm costs the user a whole run.
_LEVEL = 2e-5


def check_fit(problem: Problem, totals: np.ndarray, noise: Noise) -> tuple[bool, list[str]]:
    """Whether the model is contradicted, and what to tell the user.

    The pairs' own means are set against their weighted least squares fit, all together (a
    chi-squared test of lack of fit) and one by one (the largest standardised residual).
    """
    geometry = problem._geometry
    if geometry.tabular:
        return False, []
    trust = "The answers hold only if the model is right."
    if not geometry.redundant:
        reason = "the design has only as many pairs as the model has parameters"
        return False, [f"The linear model cannot be tested: {reason}. {trust}"]
    from scipy.special import chdtrc

    seen = np.flatnonzero(totals[:, 0, COUNT])
    rows, moments = geometry.dense[seen], totals[seen]
    rank = np.linalg.matrix_rank(rows) if len(seen) else 0
    if len(seen) == rank or not noise.trusted.all():
        return False, [f"The linear model has not been tested yet: too little data. {trust}"]
    variance = noise.variance[seen]
    if (estimated := np.isnan(problem._sigma[0])).any():
        typical = typical_variance(moments)
        variance = np.where(estimated & (typical > 0), typical, variance)
    weight = np.sqrt(moments[..., COUNT] / np.maximum(variance, noise.rounding**2))
    for m, metric in enumerate(problem.metrics):
        span = np.linalg.svd(rows * weight[:, m, None], full_matrices=False)[0][:, :rank]
        observed = moments[:, m, MEAN] * weight[:, m]
        residual = observed - span @ (span.T @ observed)
        score = residual**2 / np.maximum(1 - (span**2).sum(axis=1), 1e-6)
        p = min(chdtrc(len(seen) - rank, residual @ residual), len(seen) * chdtrc(1, score.max()))
        if 2 * len(problem.metrics) * p < _LEVEL:
            worst = score.argmax()
            return True, [
                f"{metric} at {problem._name(seen[worst])} is {np.sqrt(score[worst]):.1f} standard "
                "errors from the model, so no answer can be trusted.",
                "Add features, or drop them: problem.replace(features=None, design=None). "
                "Study.revise carries the samples over.",
            ]
    return False, [
        f"No misfit of the linear model was found on {len(seen):,} of {problem._n_pairs:,} pairs. "
        f"One too small to detect, or at another pair, could still change an answer."
    ]
