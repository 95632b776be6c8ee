"""A record for each covariate: its situation, the claim that decides or blocks it, and the figures.

Whatever the printed result, the report and the plots say of a covariate is decided here. The
templates only put it into words.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np

from cbai._model.limits import Limit
from cbai._model.model import Model
from cbai._model.problem import SOLE_COVARIATE, Problem
from cbai._results.arms import Arm, arms_of
from cbai._results.close_calls import CloseCall
from cbai._results.formats import Interval, Span, Units, round_up, span_of
from cbai._results.reasons import LIMIT_GROUNDS, Rulings, rule_on_arms
from cbai._results.tables import Estimates
from cbai._results.verdict import Verdict

Situation = Literal[
    "chosen",
    "none feasible",
    "no data",
    "none seems feasible",
    "not compared",  # no open rival has run beside the leader
    "limit in doubt",  # the subject could be the answer, but is not shown to meet a limit
    "too close",  # the subject and the leader differ by too little to forecast an end
    "race",  # the leader meets the limits, and the subject could still beat it
]

# A forecast is not given if a gap one standard error wider would cut the whole study to a fifth.
_MOST_SPREAD = 5
_LARGEST_FORECAST = 1e12


class Comparison(NamedTuple):
    """Two arms on the objective. One of them is the leader."""

    arm: Arm
    other: Arm
    difference: Interval  # arm - other
    relative: float | None  # as a share of the other's mean, if that is plainly positive
    side: Literal["ahead", "behind", "level"]  # by the estimate
    sure: bool  # whether the whole interval is on that side


class Forecast(NamedTuple):
    kind: Literal["rough", "too close", "too early"]
    samples: float
    hopeful_samples: float
    time: int | None  # in the unit of the study's span, at the pace so far
    sample_next: tuple[tuple[Any, Any], ...]


class Rule(NamedTuple):
    """A limit, and what a reader needs to understand it."""

    limit: Limit
    tolerance: float
    relative: float | None  # what it allows beyond the control, as a share of the control's mean
    beyond_control: bool  # whether an arm that only matches the control breaks it
    drifts: bool  # whether its metric drifts, and that does not cancel in it
    latest: float  # under drift and a fixed limit, the focus's mean in the latest period; or NaN

    @property
    def has_latest(self) -> bool:
        return not math.isnan(self.latest)

    @property
    def latest_is_outside(self) -> bool:
        return self.limit.sign * (self.latest - self.limit.bound) > 0


class Group(NamedTuple):
    """`worst_case` is the promise. With x for it, and each rule's tolerance for its margin:

    the `choice` meets every limit, and no arm that is its margin inside every limit beats the
    choice by more than x. Without a worst case, only the first half is promised.
    """

    covariate: Any
    name: str | None  # None where the user named no covariates
    situation: Situation
    subject: Arm | None  # the arm whose claim is in the way
    choice: Arm | None  # the answer or, while undecided, the arm to take if one must
    focus: Arm  # the one arm that is shown against a limit that drifts
    worst_case: float | None
    comparisons: tuple[Comparison, ...]  # of the leader with the control, and with the subject
    passed_over: tuple[Arm, ...]  # ahead of the leader on the objective, but held back by a limit
    forecast: Forecast | None
    arms: tuple[Arm, ...]  # the leader, the control, then the closest first
    leader: Arm | None
    control: Arm | None
    reference: Arm  # the arm that the others are set against, in tables
    rules: tuple[Rule, ...]
    units: dict[str, Units]

    @property
    def has_margins(self) -> bool:
        return any(rule.tolerance for rule in self.rules)

    @property
    def drifting_rules(self) -> list[Rule]:
        """Those that drift, of the limits that the focus is held to."""
        held_to = [check.limit for check in self.focus.checks]
        return [rule for rule in self.rules if rule.drifts and rule.limit in held_to]

    @property
    def ruled_out(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.status == "out"]

    @property
    def still_open(self) -> list[Arm]:
        return [arm for arm in self.arms if arm.status == "open"]


@dataclass(frozen=True, eq=False)
class Groups:
    """A result's records. There may be 100,000 covariates, so each is worked out when asked for."""

    problem: Problem
    model: Model  # with the ranges that the method assumed
    verdict: Verdict
    estimates: Estimates
    shortfalls: np.ndarray
    close_calls: dict[Any, CloseCall]

    @cached_property
    def span(self) -> Span:
        return span_of(self.verdict.periods)

    @cached_property
    def _rulings(self) -> Rulings:
        return rule_on_arms(self.verdict)

    def at_most(self, most: int) -> list[Group]:
        """Where the covariates are too many to show, the undecided ones are kept."""
        undecided_first = np.argsort(self.verdict.certified, kind="stable")
        return [self.group(j) for j in sorted(undecided_first[:most].tolist())]

    def group(self, j: int) -> Group:
        covariate = self.model.covariates[j]
        offered = arms_of(self.model, self.verdict, self.estimates, self._rulings, j)
        by_position = {arm.position: arm for arm in offered}
        leader = by_position.get(self.verdict.leaders[j])
        control = next((arm for arm in offered if arm.label == self.problem.control), None)
        closest_first = sorted(offered, key=self._distance)
        rivals = [arm for arm in closest_first if arm is not leader]
        arms = sorted(closest_first, key=lambda arm: (arm is not leader, arm is not control))

        forecast = self._forecast(covariate, offered)
        situation, subject = self._situation(j, leader, rivals, forecast)
        choice, worst_case = self._advice(j, leader, control, offered)
        passed_over = self._passed_over(rivals, control)
        focus = choice or subject or arms[0]
        return Group(
            covariate=covariate,
            name=covariate_name(self.problem, covariate),
            situation=situation,
            subject=subject,
            choice=choice,
            focus=focus,
            worst_case=worst_case,
            comparisons=self._comparisons(leader, control, subject, rivals),
            passed_over=tuple(arm for arm in passed_over if arm is not subject),
            forecast=forecast,
            arms=tuple(arms),
            leader=leader,
            control=control,
            reference=by_position[self.estimates.from_reference.minus[j]],
            rules=tuple(self._rule(j, limit, control, focus) for limit in self.model.limits[j]),
            units={metric: self._units(metric, offered) for metric in self.model.metrics},
        )

    def _gain(self, change: float) -> float:
        """A change in the objective, with higher better. NaN is the worst."""
        if math.isnan(change):
            return -math.inf
        return change if self.problem.minimize is None else -change

    def _lead(self, arm: Arm) -> float:
        """How far an arm seems ahead of the leader."""
        return self._gain(arm.from_leader.estimate)

    def _score(self, arm: Arm) -> float:
        return self._gain(arm.means[self.problem.objective].estimate)

    def _distance(self, arm: Arm) -> tuple[bool, bool, float, float]:
        """Open arms come first, then those that seem within the limits, then the nearest."""
        seems_outside = any(check.excess > 0 for check in arm.checks)
        return arm.status == "out", seems_outside, abs(self._lead(arm)), -self._score(arm)

    def _situation(
        self, j: int, leader: Arm | None, rivals: list[Arm], forecast: Forecast | None
    ) -> tuple[Situation, Arm | None]:
        """The situation, and its subject: the arm whose claim is in the way, if there is one."""
        if self.verdict.certified[j]:
            if leader is None:
                return "none feasible", None
            return "chosen", None
        if np.isnan(self.estimates.point_estimates[j, :, 0]).all():
            return "no data", None
        if leader is None:
            return "none seems feasible", None
        open_rivals = [arm for arm in rivals if arm.status == "open"]
        compared = [arm for arm in open_rivals if arm.from_leader.is_known]
        if open_rivals and not compared:
            return "not compared", open_rivals[0]
        if not leader.is_feasible:
            return "limit in doubt", leader
        ahead = [arm for arm in compared if self._lead(arm) > 0 and not arm.is_feasible]
        if ahead:
            return "limit in doubt", max(ahead, key=self._lead)
        closest = min(compared, key=lambda arm: abs(self._lead(arm)), default=None)
        has_no_end = forecast is not None and forecast.kind == "too close"
        if closest and has_no_end and _is_tied(closest.from_leader):
            return "too close", closest
        return "race", closest

    def _advice(
        self, j: int, leader: Arm | None, control: Arm | None, arms: list[Arm]
    ) -> tuple[Arm | None, float | None]:
        """The arm to take, and its worst case."""
        if self.verdict.certified[j]:
            if leader is None:
                return None, None
            return leader, self.problem.tolerance[self.problem.objective]
        least, most = self.model.ranges[0]
        if self.shortfalls[j] < most - least:
            return leader, round_up(self.shortfalls[j])
        # An arm that no limit applies to has shown nothing, so of those only the control will do.
        candidates = [arm for arm in arms if arm.checks or arm is control]
        safe = [arm for arm in candidates if arm.is_feasible and arm.status == "open"]
        return max(safe, key=self._score, default=None), None

    def _comparisons(
        self, leader: Arm | None, control: Arm | None, subject: Arm | None, rivals: list[Arm]
    ) -> tuple[Comparison, ...]:
        if leader is None:
            return ()
        others = []
        if control is not None and control is not leader:
            others.append(control)
        if subject is not None and subject is not leader and subject is not control:
            others.append(subject)
        if not others:
            # An arm that a limit rules out is no rival, however near it is on the objective.
            contenders = [arm for arm in rivals if arm.ground not in LIMIT_GROUNDS]
            others = contenders[:1]
        found = []
        for other in others:
            if not other.from_leader.is_known:
                continue
            if other is subject and self._lead(other) > 0:
                found.append(self._compare(other, leader, other.from_leader))
            else:
                found.append(self._compare(leader, other, other.from_leader.negated()))
        return tuple(found)

    def _compare(self, arm: Arm, other: Arm, difference: Interval) -> Comparison:
        base = other.means[self.problem.objective]
        gain = self._gain(difference.estimate)
        side: Literal["ahead", "behind", "level"] = "ahead" if gain > 0 else "behind"
        if abs(gain) <= 1e-12 * abs(base.estimate):
            side = "level"
        return Comparison(
            arm=arm,
            other=other,
            difference=difference,
            relative=difference.estimate / base.estimate if base.low > 0 else None,
            side=side,
            sure=difference.excludes_zero,
        )

    def _passed_over(self, rivals: list[Arm], control: Arm | None) -> list[Arm]:
        """Of the arms that look better but for a limit: the best, and the control."""
        held_back = [arm for arm in rivals if self._lead(arm) > 0 and arm.obstacle]
        best = max(held_back, key=self._lead, default=None)
        return [arm for arm in held_back if arm is best or arm is control]

    def _forecast(self, covariate: Any, arms: list[Arm]) -> Forecast | None:
        call = self.close_calls.get(covariate)
        if call is None:
            return None
        so_far = sum(arm.n for arm in arms)
        hopeful_total = so_far + call.hopeful_samples
        largest_credible = _MOST_SPREAD * hopeful_total - so_far
        kind: Literal["rough", "too close", "too early"] = "rough"
        time = None
        if math.isnan(call.more_samples):
            kind = "too early"
        elif call.more_samples > min(largest_credible, _LARGEST_FORECAST):
            kind = "too close"
        elif self.span.length and so_far:
            time = math.ceil(round_up(call.more_samples / so_far * self.span.length))
        return Forecast(kind, call.more_samples, call.hopeful_samples, time, call.sample_next)

    def _rule(self, j: int, limit: Limit, control: Arm | None, focus: Arm) -> Rule:
        level = math.nan  # the control's, if the limit is set against it
        if limit.ratio and control:
            level = control.means[limit.metric].estimate
        allowed = limit.bound + (limit.ratio - 1) * level  # as a difference from the control
        # Under drift the control has no one level for the limit to be a share of.
        steady = limit.metric not in self.verdict.drifting
        has_share = limit.bound != 0 and abs(level) > 0 and steady
        return Rule(
            limit=limit,
            tolerance=self.problem.tolerance[limit.metric],
            relative=allowed / abs(level) if has_share else None,
            beyond_control=limit.sign * allowed < 0,
            drifts=limit.ratio != 1 and not steady,
            latest=math.nan if limit.ratio else self._latest(j, focus, limit.metric),
        )

    def _latest(self, j: int, arm: Arm, metric: str) -> float:
        """An arm's mean in the latest period; NaN unless the metric drifts and the arm ran then."""
        means = self.verdict.period_means
        if means is None or metric not in self.verdict.drifting or not self.span.names:
            return math.nan
        pair = j * len(self.model.arms) + arm.position
        by_period = means[pair, self.model.metrics.index(metric)]
        is_latest = np.array(self.verdict.periods) == self.span.names[-1]
        found = by_period[is_latest & ~np.isnan(by_period)]
        return float(found[0]) if len(found) == 1 else math.nan

    def _units(self, metric: str, arms: list[Arm]) -> Units:
        """The last digit worth showing is a tenth of the narrowest interval."""
        widths = [arm.means[metric].width for arm in arms]
        narrowest = min((width for width in widths if 0 < width < math.inf), default=0)
        return Units(is_rate(self.model, metric), narrowest / 10)


def _is_tied(difference: Interval) -> bool:
    """Whether it is within about a standard error of 0. An interval spans about six."""
    return 6 * abs(difference.estimate) <= difference.width < math.inf


def is_rate(model: Model, metric: str) -> bool:
    low, high = model.ranges[model.metrics.index(metric)]
    return bool(low == 0 and high == 1)


def covariate_name(problem: Problem, covariate: Any) -> str | None:
    """None where the user named no covariates."""
    return None if problem.covariates == (SOLE_COVARIATE,) else str(covariate)
