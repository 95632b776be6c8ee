"""The claims that make an answer right, and the terms that can prove each.

Terms are laid out like the means, (covariate, arm, column):

- the leader's own row holds its margin inside each limit, each a claim of its own;
- a rival's row holds the leader's lead over it and its excess over each limit. Any one of these
  proves the one claim that the rival is out.

The leader is -1 where no arm is feasible. Each covariate has K - 1 + L numbered slots for claims:
first the leader's limits, then the rivals in order.
"""

from typing import NamedTuple

import numpy as np

from cbai._checks import InputError
from cbai._compile import inlined, kernel
from cbai._model.geometry import Coordinates, contrast_support
from cbai._model.problem import Problem

NONE = -1


def risk_per_bound(problem: Problem, delta: float) -> float:
    """α: δ shared among the one-sided bounds of which a wrong answer needs one to fail."""
    n_covariates, n_arms = problem.shape
    return delta / (n_covariates * (n_arms - 1 + max(len(problem.constraints), 1)))


def require_separate_terms(problem: Problem, purpose: str) -> None:
    """Adding the evidence of a claim's terms is valid only if they are on different metrics."""
    metric, _, limit, tolerance = problem._criteria
    for first, second in zip(*np.nonzero(np.triu(metric[:, None] == metric, 1))):
        if first == 0 or limit[first] + limit[second] < 2 * tolerance[first]:
            raise InputError(
                f"{purpose} cannot take {problem.metrics[metric[first]]!r} both as the objective "
                "and in a constraint, or between limits less than two tolerances apart; "
                "method='rounds' can"
            )


@inlined
def find_leader(means: np.ndarray, j: int, limit: np.ndarray, tolerance: np.ndarray) -> int:
    """The best arm of covariate j among those half a tolerance inside every limit.

    An arm nearer to a limit may never be certified, and the tolerance allows passing it over.
    """
    leader = NONE
    for arm in range(means.shape[1]):
        eligible = leader == NONE or means[j, arm, 0] > means[j, leader, 0]
        for column in range(1, means.shape[2]):
            eligible &= means[j, arm, column] <= limit[column] - tolerance[column] / 2
        if eligible:
            leader = arm
    return leader


@inlined
def claim_in_slot(slot: int, leader: int, n_arms: int, n_limits: int) -> tuple[int, int, int]:
    """The arm that a claim is about, and the range of its columns (empty in an unused slot)."""
    if leader == NONE:
        return (slot, 1, n_limits + 1) if slot < n_arms else (0, 0, 0)
    if slot < n_limits:
        return leader, slot + 1, slot + 2
    rival = slot - n_limits
    return rival + (rival >= leader), 0, n_limits + 1


@inlined
def term_gap(value: float, column: int, is_leader: bool, limit: float, tolerance: float) -> float:
    """Δ: how far a contrast is on the side that proves its term. Negative on the wrong side.

    The contrast `value` is the rival's objective minus the leader's, or a constrained mean.
    """
    if column == 0:
        return tolerance - value
    return limit - value if is_leader else value - (limit - tolerance)


@inlined
def proves(gap: float, radius: float, column: int, is_leader: bool) -> bool:
    """Whether a gap known to within `radius` proves its term. A mean on its limit is feasible."""
    return gap > radius or (gap == radius and (column == 0 or is_leader))


@inlined
def gap_in_means(
    means: np.ndarray, j: int, leader: int, arm: int, column: int, limit: float, tolerance: float
) -> float:
    value = means[j, arm, column] - (means[j, leader, 0] if column == 0 else 0.0)
    return term_gap(value, column, arm == leader, limit, tolerance)


class Terms(NamedTuple):
    """A flat list of terms, in the order of their claims."""

    slot: np.ndarray  # covariate * slots + slot
    claim: np.ndarray  # numbered 0, 1, ... without holes
    column: np.ndarray
    pair: np.ndarray
    minus: np.ndarray  # the leader's pair in an objective term; otherwise -1


@kernel
def list_terms(leaders: np.ndarray, worth: np.ndarray) -> Terms:
    """List the terms whose `worth` is positive."""
    n_covariates, n_arms, n_columns = worth.shape
    n_slots = n_arms + n_columns - 2
    out = np.empty((5, worth.size), np.int64)
    count, claim = 0, 0
    for j in range(n_covariates):
        for slot in range(n_slots):
            arm, first, stop = claim_in_slot(slot, leaders[j], n_arms, n_columns - 1)
            before = count
            for column in range(first, stop):
                if worth[j, arm, column] > 0:
                    out[0, count], out[1, count], out[2, count] = j * n_slots + slot, claim, column
                    out[3, count] = j * n_arms + arm
                    out[4, count] = j * n_arms + leaders[j] if column == 0 else -1
                    count += 1
            claim += count > before
    return Terms(out[0, :count], out[1, :count], out[2, :count], out[3, :count], out[4, :count])


@kernel
def positive_gaps(
    sparse: Coordinates,
    means: np.ndarray,
    leaders: np.ndarray,
    limit: np.ndarray,
    tolerance: np.ndarray,
    floor: np.ndarray,
) -> np.ndarray:
    """Every term's gap, raised to `floor` if it is within `floor` of zero and could prove a claim.

    Zero marks what is not a term. A claim that the features alone prove (v = 0) has no terms.
    """
    n_covariates, n_arms, n_columns = means.shape
    gaps = np.zeros(means.shape)
    point, value = np.empty(len(sparse.point), np.int64), np.empty(len(sparse.point))
    for j in range(n_covariates):
        leader = leaders[j]
        for slot in range(n_arms + n_columns - 2):
            arm, first, stop = claim_in_slot(slot, leader, n_arms, n_columns - 1)
            free = False
            for c in range(first, stop):
                gap = gap_in_means(means, j, leader, arm, c, limit[c], tolerance[c])
                if proves(0.0 if abs(gap) <= floor[c] else gap, 0.0, c, arm == leader):
                    gaps[j, arm, c] = max(gap, floor[c])
                    minus = j * n_arms + leader if c == 0 else -1
                    free |= contrast_support(sparse, j * n_arms + arm, minus, point, value) == 0
            for c in range(first, stop if free else first):
                gaps[j, arm, c] = 0.0
    return gaps
