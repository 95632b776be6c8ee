"""Why each arm is in, out or open."""

from collections.abc import Iterator

import numpy as np

from cbai._model.claims import NONE
from cbai._model.model import Model
from cbai._results.verdict import Verdict


def explain_arms(
    model: Model, verdict: Verdict, estimates: np.ndarray
) -> Iterator[tuple[str, str]]:
    """The status and the reason of each pair on offer."""
    terms, (gap, below, _, _, _) = verdict.terms, verdict.bounds
    # 2 where a term is proved even without its tolerance, 1 where it is proved with it.
    alone = terms.proved(gap, below)
    strength = (alone * (1 + ((gap - below >= terms.tolerance) & (gap > 0)))).tolist()
    beaten, certified = np.asarray(verdict.proved.all(axis=2)), verdict.certified.tolist()
    for pair in np.flatnonzero(model.offered).tolist():
        j, i = divmod(pair, len(model.arms))
        if verdict.misfit:
            yield "open", "the linear model does not fit, so its estimates are void"
        elif verdict.withheld:
            yield "open", "the answer is withheld"
        elif np.isnan(estimates[pair, 0]) and not certified[j]:
            yield "open", "no estimate yet"
        elif i == verdict.leaders[j]:
            yield _explain_leader(model, verdict, j, certified[j])
        elif beaten[j][i]:
            yield _explain_beaten(model, verdict, j, i, strength[j][i])
        elif terms.claim[j, i, 0] != NONE and np.isnan(gap[j, i, 0]):
            yield "open", f"not yet sampled side by side with {model.arms[verdict.leaders[j]]}"
        else:
            yield "open", "not yet ruled out"


def _explain_leader(model: Model, verdict: Verdict, j: int, certified: bool) -> tuple[str, str]:
    if certified:
        within = " among arms within the limits" if model.limits[j] else ""
        slack = ", up to the tolerances" if model.comparisons.tolerance[j].any() else ""
        return "best", f"best {model.metrics[0]}{within}{slack}"
    shown = verdict.proved[j, verdict.leaders[j], 1:]
    if doubts := [str(limit) for limit, met in zip(model.limits[j], shown) if not met]:
        return "open", f"leads, but is not yet shown to meet {' and '.join(doubts)}"
    return "open", "leads, but a rival is not yet ruled out"


def _explain_beaten(
    model: Model, verdict: Verdict, j: int, i: int, strength: list[int]
) -> tuple[str, str]:
    leader, (lead, *by_limit) = verdict.leaders[j], strength
    objective, tolerance = model.metrics[0], model.comparisons.tolerance[j]
    if any(by_limit):
        at = by_limit.index(max(by_limit))
        limit, inside = model.limits[j][at], tolerance[1 + at]
        clear = by_limit[at] == 2 or not inside
        return "out", f"breaks {limit}" if clear else f"is not {inside:g} inside {limit}"
    if leader == NONE or not (lead or verdict.bounds.gap[j, i, 0] >= 0):
        return "out", "is not inside all the limits, on their evidence taken together"
    name = model.arms[leader]
    reason = [
        f"does not both beat {name} and stay inside the limits, on the joint evidence",
        f"{objective} does not beat {name} by more than {tolerance[0]:g}",
        f"worse {objective} than {name}",
    ][lead]
    if not verdict.proved[j, leader].all():
        return "open", f"{reason}, which may yet break a limit"
    return "out", reason
