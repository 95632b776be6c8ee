"""When a per-sample rule stops: once each claim's evidence has passed its threshold (chapter 6).

A term with contrast v and estimated gap Δ > 0 has the evidence Z = Δ² / 2V, where V = vᵀΛ⁻¹v is the
gap's variance. A claim's evidence adds up those of its terms.

The proven threshold comes from normal mixtures whose prior information is ρΛ₀. A term meets each
through two things that depend on the counts alone:

    spread = yᵀΛ₀y / V with y = Λ⁻¹v,        volume = ½ log det(I + Λ₀⁻¹Λ / ρ).

On a basis, Λ₀ is one sample at each point, and only the points that the term uses count. So for the
mean of N samples the spread is 1/N, and the volume is ½ log(1 + N/ρ). On a larger design, Λ₀ is D
samples spread evenly, and the whole block of parameters counts.

The compiled loop calls these formulas as they stand here, so they use loops.
"""

from typing import Any

import numpy as np

THRESHOLDS = ("heuristic", "proven")
HEURISTIC, PROVEN, USERS = range(3)

# Each mixture's ρ, and its weight w. The best ρ grows with the counts and with the number of
# parameters, so the first serves clear contests, and the last close ones with many parameters.
RHOS = (2.0, 60.0, 600.0, 6000.0, 60_000.0)
WEIGHTS = (0.1, 0.55, 0.1, 0.2, 0.05)
LOG_WEIGHTS = tuple(np.log(WEIGHTS).tolist())

# The share of δ for claims that one term proves. The rest is for those whose terms are added up.
SHARE_ALONE = 0.9


def heuristic_threshold(samples: int, log_inverse_delta: float) -> float:
    """log((1 + log t) / δ): the custom in experiments, which can err more often than δ."""
    return np.log(1 + np.log(samples)) + log_inverse_delta


def proven_levels(delta: float, martingales: int, pairs: int) -> tuple[float, float]:
    """What the score of one term must pass, and what the scores of a claim's terms must add up to.

    A wrong answer rests on a false claim. To prove that by one term, one of a fixed list of
    `martingales` must grow large. To prove it by a sum, a product of them must, and there is one
    product for each wrong answer: no more than the `pairs` on offer.
    """
    alone = np.log(martingales / SHARE_ALONE) - np.log(delta)
    together = np.log(pairs / (1 - SHARE_ALONE)) - np.log(delta)
    return alone, together


def score(evidence: float, spread: float, volumes: np.ndarray) -> tuple[float, float]:
    """The two parts of a term's score, max over ρ of Z / (1 + ρ spread) - (volume - log w).

    If the term is false, its score is at most the log of a martingale, under any sampling rule.
    """
    credit = 0.0
    penalty = np.inf
    for j in range(len(RHOS)):
        own_credit = evidence / (1 + RHOS[j] * spread)
        own_penalty = volumes[j] - LOG_WEIGHTS[j]
        if own_credit - own_penalty > credit - penalty:
            credit = own_credit
            penalty = own_penalty
    return credit, penalty


def term_threshold(spread: Any, volumes: np.ndarray, level: float) -> Any:
    """The evidence at which a term's score reaches `level`. `volumes` has a row for each ρ."""
    least = np.inf
    for j in range(len(RHOS)):
        needed = (1 + RHOS[j] * spread) * (level + volumes[j] - LOG_WEIGHTS[j])
        least = np.minimum(least, needed)
    return least
