"""A record for each arm of a covariate: its figures, and what has been shown of it."""

from typing import Any, NamedTuple

import numpy as np

from cbai._model.claims import NONE
from cbai._model.limits import Limit
from cbai._model.model import Model
from cbai._results.formats import Interval
from cbai._results.reasons import Rulings
from cbai._results.tables import Estimates
from cbai._results.verdict import Verdict


class Check(NamedTuple):
    """An arm against a limit, on the footing that it was decided on.

    `value` is the arm's mean less `limit.ratio` times the control's, taken within rounds. For a
    fixed limit that is the arm's own average. Either way it is to be held against `limit.bound`.
    """

    limit: Limit
    value: Interval
    met: bool
    broken: bool

    @property
    def excess(self) -> float:
        """How far past the limit the estimate is; negative inside it."""
        return self.limit.sign * (self.value.estimate - self.limit.bound)


class Arm(NamedTuple):
    position: int
    label: Any
    n: int
    status: str  # as in `Rulings`
    ground: str  # likewise
    means: dict[str, Interval]  # as in the result's table
    from_leader: Interval  # in the objective
    from_reference: Interval
    checks: tuple[Check, ...]  # one for each limit that it is held to
    obstacle: Check | None  # the limit that rules it out, or else one that it is not shown to meet

    @property
    def is_feasible(self) -> bool:
        """Whether it is shown to meet every limit."""
        return all(check.met for check in self.checks)


def arms_of(
    model: Model, verdict: Verdict, estimates: Estimates, rulings: Rulings, j: int
) -> list[Arm]:
    """The arms on offer in covariate j, in the problem's order."""
    counts = verdict.counts.reshape(model.shape)[j]
    offered = model.offered.reshape(model.shape)[j]
    arms = []
    for i in np.flatnonzero(offered).tolist():
        held_to = np.flatnonzero(model.comparisons.applies[j, i, 1:]).tolist()
        checks = {place: _check(model, verdict, j, i, place) for place in held_to}
        ground = str(rulings.ground[j, i])
        if ground in ("breaks", "near"):
            obstacle: Check | None = checks[rulings.limit[j, i]]
        else:
            unmet = [check for check in checks.values() if not check.met]
            obstacle = max(unmet, key=_doubt, default=None)
        means = estimates.means[:, j, i].T.tolist()
        from_reference = estimates.from_reference.intervals[:, j, i, 0].tolist()
        arm = Arm(
            position=i,
            label=model.arms[i],
            n=int(counts[i]),
            status=str(rulings.status[j, i]),
            ground=ground,
            means={metric: Interval(*own) for metric, own in zip(model.metrics, means)},
            from_leader=_from_leader(model, verdict, j, i),
            from_reference=Interval(*from_reference),
            checks=tuple(checks.values()),
            obstacle=obstacle,
        )
        arms.append(arm)
    return arms


def _doubt(check: Check) -> tuple[float, float]:
    """Ranks unmet limits: by the excess in widths of its interval, so that metrics compare.

    Without bounds that is 0, and the excess itself decides.
    """
    if not check.value.is_known:
        return -np.inf, -np.inf
    if check.value.width > 0:
        return check.excess / check.value.width, check.excess
    return np.inf, check.excess


def _contrast(model: Model, verdict: Verdict, j: int, i: int, comparison: int) -> Interval:
    """mean - ratio × the reference's mean, read back from the bounds on that term's gap."""
    at = (j, i, comparison)
    gap = verdict.bounds.gap[at]
    if verdict.void or np.isnan(gap):
        ends = np.array([gap, -np.inf, np.inf])
    else:
        ends = np.array([gap, gap - verdict.bounds.below[at], gap + verdict.bounds.above[at]])
    contrast = Interval(*(ends - verdict.terms.offset[at]))
    if verdict.terms.weights[at][0] < 0:
        contrast = contrast.negated()
    least, most = model.ranges[verdict.terms.metric[at]]
    ratio = model.comparisons.ratio[j, comparison]
    if ratio:
        possible = np.clip(contrast, least - ratio * most, most - ratio * least)
    else:
        possible = np.clip(contrast, least, most)
    possible += 0.0  # This turns -0.0 into 0.0.
    return Interval(*possible.tolist())


def _from_leader(model: Model, verdict: Verdict, j: int, i: int) -> Interval:
    if i == verdict.leaders[j]:
        return Interval(0.0, 0.0, 0.0)
    if verdict.leaders[j] == NONE:
        return Interval(np.nan, -np.inf, np.inf)
    return _contrast(model, verdict, j, i, 0)


def _check(model: Model, verdict: Verdict, j: int, i: int, place: int) -> Check:
    limit = model.limits[j][place]
    at = (j, i, 1 + place)
    value = _contrast(model, verdict, *at)
    if verdict.void:
        return Check(limit, value, met=False, broken=False)
    if i == verdict.leaders[j]:
        return Check(limit, value, met=bool(verdict.proved[at]), broken=False)
    # A rival's gap is its excess over the limit, plus the tolerance.
    excess = verdict.bounds.gap[at] - verdict.terms.tolerance[at]
    least = excess - verdict.bounds.below[at]
    most = excess + verdict.bounds.above[at]
    if limit.strict:
        return Check(limit, value, met=bool(most < 0), broken=bool(least >= 0))
    return Check(limit, value, met=bool(most <= 0), broken=bool(least > 0))
