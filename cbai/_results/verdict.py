"""What a method concludes, as arrays. Text, table and plots are all drawn from this alone."""

from typing import NamedTuple

import numpy as np


class Verdict(NamedTuple):
    """Arrays are (M, K, columns) unless noted, with terms laid out as in `_model.claims`."""

    counts: np.ndarray  # (M, K)
    estimate: np.ndarray  # of each pair's mean; NaN if there is none
    margin: np.ndarray  # from the estimate to either of its bounds
    leaders: np.ndarray  # (M,)
    gap: np.ndarray  # of each term; NaN if it is not a term, or has no estimate
    precision: np.ndarray
    radius: np.ndarray  # the gap that would prove the term by itself
    proved: np.ndarray  # whether the claim that owns the term is proved; True if not a term
    needed: np.ndarray  # more precision, were the gap as estimated; NaN if unknown
    variance: np.ndarray  # (pairs, columns), of one more sample

    @property
    def certified(self) -> np.ndarray:
        return np.asarray(self.proved.all(axis=(1, 2)))


def term_standing(gap: np.ndarray, radius: np.ndarray) -> np.ndarray:
    """Each term's gap as a share of its radius; -inf if it is not a term."""
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(radius > 0, gap / radius, np.copysign(np.inf, gap))
    return np.where(np.isnan(gap), -np.inf, ratio)


def claim_standing(gap: np.ndarray, radius: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """(M, K): a rival's strongest term, and the leader's weakest limit."""
    standing = term_standing(gap, radius)
    by_arm = standing.max(axis=2)
    led = np.flatnonzero(leaders >= 0)
    by_arm[led, leaders[led]] = standing[led, leaders[led], 1:].min(axis=1, initial=np.inf)
    return by_arm
