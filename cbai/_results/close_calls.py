"""For an undecided covariate: what is in the way, and what would end it."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from cbai._bounds.allocation import cheapest_allocation
from cbai._model.claims import NONE
from cbai._model.problem import Problem
from cbai._results.verdict import Verdict, claim_standing, term_standing

_ROUGHLY = 0.2  # the relative accuracy to which a forecast is solved


@dataclass(frozen=True)
class CloseCall:
    """Why a covariate is undecided.

    Attributes
    ----------
    question : str
        The claim that is furthest from being proved.
    more_samples : float
        A rough forecast, were today's estimates the truth. Infinite if too close to tell; NaN if
        there is too little data to say.
    hopeful_samples : float
        The same, were every gap one standard error wider. Far below `more_samples`, it means that
        the gap is hardly known yet, and neither is the cost.
    tolerance : dict
        Tolerances, by metric, at which today's evidence would decide. Empty if none is known to.
    sample_next : tuple
        The (arm, covariate) pairs that the forecast needs most.

    Examples
    --------
    >>> study = cbai.Study(cbai.Problem(["a", "b"], maximize="gain", sigma=1))
    >>> _ = study.tell({"arm": ["a", "b"] * 50, "gain": [1.0, 0.9] * 50})
    >>> call = study.result().close_calls["all"]
    >>> call.question, call.tolerance
    ('whether b beats a on gain', {'gain': 0.54})
    """

    question: str
    more_samples: float
    hopeful_samples: float
    tolerance: dict[str, float]
    sample_next: tuple[tuple[Any, Any], ...]


def close_calls(problem: Problem, verdict: Verdict, points: np.ndarray) -> dict[Any, CloseCall]:
    standing = term_standing(verdict.gap, verdict.radius)
    by_arm = claim_standing(verdict.gap, verdict.radius, verdict.leaders)
    calls, hopeful = {}, _with_wider_gaps(verdict)
    for j in np.flatnonzero(~verdict.certified).tolist():
        unproved = np.flatnonzero(~verdict.proved[j].all(axis=1))
        arm = int(unproved[by_arm[j, unproved].argmin()])
        more, pairs = _forecast(problem, verdict, points, j, unproved)
        calls[problem.covariates[j]] = CloseCall(
            _question(problem, verdict, j, arm, standing[j, arm]),
            more,
            min(_forecast(problem, hopeful, points, j, unproved)[0], more),
            _ending_tolerance(problem, verdict, j),
            tuple(map(problem._labels_of, pairs)),
        )
    return calls


def _with_wider_gaps(verdict: Verdict) -> Verdict:
    """Each gap one standard error wider; a radius shrinks with about the root of the precision."""
    with np.errstate(divide="ignore", invalid="ignore"):
        gap = verdict.gap + verdict.precision**-0.5
        needed = verdict.precision * np.maximum((verdict.radius / gap) ** 2 - 1, 0)
        # A term that is on the wrong side, or has no evidence, stays as it was.
        lower = (verdict.gap >= 0) & (needed < verdict.needed)
    return verdict._replace(needed=np.where(lower, needed, verdict.needed))


def _question(problem: Problem, verdict: Verdict, j: int, arm: int, standing: np.ndarray) -> str:
    leader, name = verdict.leaders[j], problem.arms[arm]
    if arm == leader:
        column = 1 + int(np.where(verdict.proved[j, arm], np.inf, standing)[1:].argmin())
    else:
        first = int(leader == NONE)
        # Among terms with no evidence yet, the likeliest is one whose estimate is on its side.
        likely = np.where(verdict.gap[j, arm] > 0, np.maximum(standing, 1e-300), standing)
        column = first + int(likely[first:].argmax())
    if column == 0:
        return f"whether {name} beats {problem.arms[leader]} on {problem.objective}"
    return f"whether {name} meets {problem.constraints[column - 1]}"


def _forecast(
    problem: Problem, verdict: Verdict, points: np.ndarray, j: int, unproved: np.ndarray
) -> tuple[float, np.ndarray]:
    """The cheapest samples that would prove covariate j's open claims, and the main pairs."""
    geometry, (_, n_arms, n_columns) = problem._geometry, verdict.gap.shape
    leader, own = verdict.leaders[j], j * n_arms + np.arange(n_arms)
    worth, unknown = np.zeros((1, n_arms, n_columns)), []
    for i in unproved:
        needed = np.where(verdict.proved[j, i], np.nan, verdict.needed[j, i])
        columns = np.flatnonzero(~np.isnan(needed))
        if i != leader and len(columns):
            columns = columns[[(needed * verdict.variance[own[i]])[columns].argmin()]]
        if not len(columns) or np.isinf(needed[columns]).any():
            unknown.append((not len(columns), i))
        else:
            worth[0, i, columns] = 1 / np.maximum(needed[columns], 1e-150)
    if unknown:
        arms = dict.fromkeys([*(i for _, i in unknown), *([] if leader == NONE else [leader])])
        pairs = own[list(arms)]
        more = math.nan if any(blind for blind, _ in unknown) else math.inf
        return more, pairs[problem.design.ravel()[pairs]][:3]
    # The covariate is solved as a problem of its own, with the basis as its other points.
    if geometry.tabular:
        pairs, usable, alone = own, own, geometry
    else:
        others = np.setdiff1d(geometry.basis, own)
        pairs = np.concatenate([own, others])
        usable = np.flatnonzero(np.isin(pairs, points))
        in_basis = np.flatnonzero(np.isin(pairs, geometry.basis))
        alone = geometry._replace(basis=in_basis, dense=geometry.dense[pairs])
    counts = cheapest_allocation(
        alone, usable, verdict.variance[pairs], verdict.leaders[j : j + 1], worth, _ROUGHLY
    ).counts
    order = np.argsort(-counts, kind="stable")[:3]
    return _round_up(max(counts.sum(), 10)), pairs[order[counts[order] > 0.1 * counts.max()]]


def _ending_tolerance(problem: Problem, verdict: Verdict, j: int) -> dict[str, float]:
    """Tolerances that would rule out every rival of the leader, or else every arm.

    No tolerance lets an answer break a limit. So a leader that may break one is passed over, and
    the best arm known to be feasible stands in, compared through the bounds on the two means.
    """
    criteria, leader = problem._criteria, verdict.leaders[j]
    estimate, margin = verdict.estimate[j], verdict.margin[j]
    wanted = criteria.tolerance + verdict.radius[j] - verdict.gap[j]
    wanted[:, 1:] = (criteria.limit - estimate + margin)[:, 1:]
    if leader != NONE and not verdict.proved[j, leader].all():
        feasible = (estimate + margin <= criteria.limit)[:, 1:].all(axis=1)
        feasible &= np.isfinite(estimate[:, 0] + margin[:, 0])
        leader = np.where(feasible, estimate[:, 0], -np.inf).argmax() if feasible.any() else NONE
        wanted[:, 0] = estimate[:, 0] + margin[:, 0] - (estimate - margin)[leader, 0]
    if leader == NONE:
        wanted[:, 0] = np.nan
    ending: dict[str, float] = {}
    for i in np.flatnonzero(np.arange(len(wanted)) != leader):
        usable = np.flatnonzero(np.isfinite(wanted[i]))
        if not len(usable):
            return {}
        if (wanted[i] < criteria.tolerance)[usable].any():
            continue
        column = usable[(wanted[i, usable] / np.maximum(margin[i, usable], 1e-150)).argmin()]
        metric = problem.metrics[criteria.metric[column]]
        ending[metric] = max(ending.get(metric, 0.0), _round_up(wanted[i, column] * (1 + 1e-9)))
    return ending


def _round_up(value: float) -> float:
    """To two significant digits."""
    unit = 10.0 ** (math.floor(math.log10(max(value, 1e-150))) - 1)
    return float(f"{math.ceil(value / unit) * unit:.2g}")
