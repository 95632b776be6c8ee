"""Why each arm is in, out or open."""

from typing import NamedTuple

import numpy as np

from cbai._model.claims import NONE
from cbai._model.model import Model
from cbai._results.verdict import Verdict, leading

LIMIT_GROUNDS = ("breaks", "near", "limits")


class Rulings(NamedTuple):
    """Arrays are (M, K). The ground is what has been shown against an arm:

    breaks      it breaks a limit
    near        it is less than the tolerance inside a limit
    limits      one of those two holds, on the evidence of several limits together
    worse       it is behind the leader
    no better   it does not beat the leader by more than the tolerance
    joint       one of all these holds, on their evidence together
    ""          nothing
    """

    status: np.ndarray  # "best", "out" or "open"
    ground: np.ndarray
    limit: np.ndarray  # which limit, for the first two grounds


def rule_on_arms(verdict: Verdict) -> Rulings:
    alone = verdict.proved_alone()
    outright = verdict.proved_outright()
    # The first limit that an arm breaks, or else the first that it is too near.
    strength = np.select([outright, alone], [2, 1], 0)
    strength[..., 0] = 0  # Comparison 0 is the objective, and comparison c is limit c - 1.
    limit = strength.argmax(axis=2) - 1

    is_leader = leading(verdict.leaders, alone.shape[1])[..., 0]
    beaten = verdict.proved.all(axis=2) & ~is_leader
    if verdict.void:
        beaten[:] = False
    lead = verdict.bounds.gap[..., 0]
    lead_adds_nothing = (verdict.leaders[:, None] == NONE) | ~(lead >= 0)
    is_behind = lead - verdict.terms.tolerance[..., 0] > verdict.bounds.below[..., 0]
    first_that_holds = {
        "": ~beaten,
        "breaks": outright[..., 1:].any(axis=2),
        "near": alone[..., 1:].any(axis=2),
        "limits": lead_adds_nothing,
        "worse": is_behind,
        "no better": alone[..., 0],
    }
    ground = np.select(list(first_that_holds.values()), list(first_that_holds), "joint")

    # To lose to a leader that may yet break a limit rules nothing out.
    by_limit = np.isin(ground, LIMIT_GROUNDS)
    is_out = by_limit | (beaten & verdict.leader_is_feasible[:, None])
    is_best = is_leader & verdict.certified[:, None]
    status = np.select([is_best, is_out], ["best", "out"], "open")
    return Rulings(status, ground, limit)


def explain_arms(model: Model, verdict: Verdict, means: np.ndarray) -> tuple[list[str], list[str]]:
    """The statuses and the reasons of the pairs on offer. `means` is (M, K, metrics)."""
    rulings = rule_on_arms(verdict)
    offered = model.offered.reshape(model.shape)
    statuses = rulings.status[offered].tolist()
    grounds = rulings.ground[offered].tolist()
    reasons = []
    for (j, i), status, ground in zip(np.argwhere(offered).tolist(), statuses, grounds):
        if verdict.misfit:
            reason = "the linear model does not fit, so its estimates are void"
        elif verdict.withheld:
            reason = "the answer is withheld"
        elif status == "open" and np.isnan(means[j, i, 0]):
            reason = "no estimate yet"
        elif i == verdict.leaders[j]:
            reason = _explain_leader(model, verdict, j, status)
        elif ground:
            reason = _explain_ground(model, verdict, j, ground, rulings.limit[j, i])
            if status == "open":
                reason += ", which may yet break a limit"
        elif verdict.leaders[j] != NONE and np.isnan(verdict.bounds.gap[j, i, 0]):
            reason = f"not yet sampled side by side with {model.arms[verdict.leaders[j]]}"
        else:
            reason = "not yet ruled out"
        reasons.append(reason)
    return statuses, reasons


def _explain_leader(model: Model, verdict: Verdict, j: int, status: str) -> str:
    if status == "best":
        within = " among arms within the limits" if model.limits[j] else ""
        slack = ", up to the tolerances" if model.comparisons.tolerance[j].any() else ""
        return f"best {model.metrics[0]}{within}{slack}"
    shown = verdict.proved[j, verdict.leaders[j], 1:]
    doubts = [str(limit) for limit, met in zip(model.limits[j], shown) if not met]
    if doubts:
        return f"leads, but is not yet shown to meet {' and '.join(doubts)}"
    return "leads, but a rival is not yet ruled out"


def _explain_ground(model: Model, verdict: Verdict, j: int, ground: str, limit: int) -> str:
    objective = model.metrics[0]
    tolerance = model.comparisons.tolerance[j]
    leader = model.arms[verdict.leaders[j]]
    match ground:
        case "breaks":
            return f"breaks {model.limits[j][limit]}"
        case "near":
            return f"is not {tolerance[1 + limit]:g} inside {model.limits[j][limit]}"
        case "limits":
            return "is not inside all the limits, on their evidence taken together"
        case "worse":
            return f"worse {objective} than {leader}"
        case "no better":
            return f"{objective} does not beat {leader} by more than {tolerance[0]:g}"
    return f"does not both beat {leader} and stay inside the limits, on the joint evidence"
