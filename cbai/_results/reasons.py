"""Why each arm is in, out or open."""

import numpy as np

from cbai._model.claims import NONE
from cbai._model.problem import Problem
from cbai._results.verdict import Verdict, term_standing


def explain_arms(problem: Problem, verdict: Verdict) -> tuple[list[str], list[str]]:
    """The status and the reason of every pair."""
    alone = (term_standing(verdict.gap, verdict.radius) >= 1).tolist()
    proved, certified = verdict.proved.tolist(), verdict.certified.tolist()
    statuses, reasons = [], []
    for j, leader in enumerate(verdict.leaders.tolist()):
        for i in range(len(problem.arms)):
            if i == leader:
                status, reason = _explain_leader(problem, verdict, j, certified[j])
            elif all(proved[j][i]):
                status, reason = _explain_beaten(problem, verdict, j, i, alone[j][i])
            else:
                status, reason = "open", "not yet ruled out"
            if status == "open" and np.isnan(verdict.estimate[j, i, 0]):
                reason = "no estimate yet"
            statuses.append(status)
            reasons.append(reason)
    return statuses, reasons


def _explain_leader(problem: Problem, verdict: Verdict, j: int, certified: bool) -> tuple[str, str]:
    if certified:
        within = " among arms within the limits" if problem.constraints else ""
        slack = ", up to the tolerances" if problem._criteria.tolerance.any() else ""
        return "best", f"best {problem.objective}{within}{slack}"
    shown = verdict.proved[j, verdict.leaders[j], 1:]
    if doubts := [text for text, met in zip(problem.constraints, shown) if not met]:
        return "open", f"leads, but is not yet shown to meet {' and '.join(doubts)}"
    return "open", "leads, but a rival is not yet ruled out"


def _explain_beaten(
    problem: Problem, verdict: Verdict, j: int, i: int, alone: list[bool]
) -> tuple[str, str]:
    gap, radius, tolerance = verdict.gap[j, i], verdict.radius[j, i], problem._criteria.tolerance
    leader = verdict.leaders[j]
    clear = gap - radius >= tolerance
    for c in sorted(np.flatnonzero(alone[1:]) + 1, key=lambda c: not clear[c]):
        limit = problem.constraints[c - 1]
        return "out", f"breaks {limit}" if clear[c] else f"is not {tolerance[c]:g} inside {limit}"
    if not alone[0] and not gap[0] >= 0:
        return "out", "is not inside all the limits, on their evidence taken together"
    name = problem.arms[leader]
    if not alone[0]:
        reason = f"does not both beat {name} and stay inside the limits, on the joint evidence"
    elif clear[0] and gap[0] > 0:
        reason = f"worse {problem.objective} than {name}"
    else:
        reason = f"{problem.objective} does not beat {name} by more than {tolerance[0]:g}"
    if leader != NONE and not verdict.proved[j, leader].all():
        return "open", f"{reason}, which may yet break a limit"
    return "out", reason
