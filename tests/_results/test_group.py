"""The records against the truth, on random problems. The truth is worked out here, by hand."""

from collections import Counter
from typing import NamedTuple

import numpy as np
import pandas as pd
import pytest

import cbai
from cbai._results.group import Group
from cbai._results.result import groups_of
from tests.helpers import assert_rate_at_most

DELTA = 0.1
# Each limit, as the multiple of the control's mean that it takes off, its side and its bound.
LIMITS = {
    "g <= 1.5": (0, 1, 1.5),
    "g >= 0.5": (0, -1, 0.5),
    "g <= control + 0.4": (1, 1, 0.4),
    "g >= 0.7 * control": (0.7, -1, 0),
}
MIXES = [[], [0], [1], [2], [3], [0, 2], [0, 1]]


class Case(NamedTuple):
    result: cbai.Result
    group: Group
    gain: np.ndarray  # by arm: the true objective, with higher better
    values: dict  # by arm and limit: what the limit is on. The control lacks those that name it.

    def excess(self, arm):
        """How far the arm truly is past its worst limit."""
        own = self.values[arm.label]
        return max((LIMITS[c][1] * (own[c] - LIMITS[c][2]) for c in own), default=-np.inf)

    def eligible(self):
        margin = self.result.problem.tolerance.get("g", 0)
        return [arm for arm in self.group.arms if self.excess(arm) <= -margin]

    def regret(self, arm):
        best = max((self.gain[other.label] for other in self.eligible()), default=-np.inf)
        return best - self.gain[arm.label]


def random_case(rng):
    n_arms = rng.integers(2, 6)
    limits = [list(LIMITS)[at] for at in MIXES[rng.integers(len(MIXES))]]
    has_control = any("control" in limit for limit in limits) or rng.random() < 0.5
    goal = rng.choice(["maximize", "minimize"])
    tolerance = {"f": rng.choice([0, 0.2]), "g": rng.choice([0, 0.3])}
    problem = cbai.Problem(
        range(n_arms),
        constraints=limits,
        control=0 if has_control else None,
        tolerance=tolerance if limits else {"f": tolerance["f"]},
        sigma=1,
        **{goal: "f"},
    )
    f = rng.normal(3, 0.4, n_arms)
    g = rng.normal(1, 0.5, n_arms) + rng.choice([0, 0, 0, -1, 1])
    # Each arm has its own ramp, so that under drift plain averages would rank the arms wrongly.
    counts = rng.choice([10, 40, 1000]) * rng.integers(1, 10, (3, n_arms))
    rise = rng.choice([0, 1]) * np.arange(3)[:, None]
    daily = {"f": f + rise, "g": g + 0.2 * rise * ("g >= 0.7 * control" not in limits)}
    day, arm = np.indices(counts.shape).reshape(2, -1)
    table = pd.DataFrame({"day": day, "arm": arm, "n": counts.ravel()})
    for metric in problem.metrics:
        table[metric] = rng.normal(daily[metric], counts**-0.5).ravel()
    study = cbai.Study(problem, DELTA)
    study.tell(table, count="n", period="day", cumulative=False)
    result = study.result()

    own_average = (daily["g"] * counts).sum(axis=0) / counts.sum(axis=0)
    values = {i: {} for i in range(n_arms)}
    for limit in limits:
        ratio = LIMITS[limit][0]
        for i in range(1 if ratio else 0, n_arms):
            values[i][limit] = g[i] - ratio * g[0] if ratio else own_average[i]
    gain = f if goal == "maximize" else -f
    return Case(result, groups_of(result).group(0), gain, values)


@pytest.fixture(scope="module")
def cases():
    rng = np.random.default_rng(0)
    return [random_case(rng) for _ in range(200)]


def rarely(failures, least):
    """Of at least so many cases in which a thing was said, it is false in a share δ at most."""
    assert len(failures) >= least
    assert_rate_at_most(np.array(failures), DELTA)


def test_the_cases_are_a_fair_mix(cases):
    situations = Counter(case.group.situation for case in cases)
    assert situations["chosen"] > 100
    for situation in ("none feasible", "limit in doubt", "race", "too close"):
        assert situations[situation] >= 3, situations


def test_a_choice_meets_the_limits_and_is_at_worst_as_far_behind_as_is_said(cases):
    for certified in (True, False):
        own = [c for c in cases if c.group.choice and c.result.certified == certified]
        rarely([case.excess(case.group.choice) > 0 for case in own], least=40)
        bounded = [case for case in own if case.group.worst_case is not None]
        rarely([c.regret(c.group.choice) > c.group.worst_case for c in bounded], least=30)


def test_the_promise_leaves_out_just_the_arms_within_a_margin_of_a_limit(cases):
    """Without the margins in the record, what is said of these cases would be false."""
    beaten = [
        case
        for case in cases
        if case.group.worst_case is not None
        for arm in case.group.arms
        if case.excess(arm) <= 0
        and case.gain[arm.label] - case.gain[case.group.choice.label] > case.group.worst_case
    ]
    assert sum(case.group.has_margins for case in beaten) >= 5
    for case in beaten:
        if case.group.has_margins:
            assert "with 0.3 to spare on g" in str(case.result)
    assert sum(not case.group.has_margins for case in beaten) <= 2


def test_no_feasible_arm_is_said_only_where_none_is_its_margin_inside(cases):
    rarely([bool(c.eligible()) for c in cases if c.group.situation == "none feasible"], least=10)


def test_ruling_out_loses_no_more_than_the_tolerance(cases):
    failures = []
    for case in cases:
        kept = [arm for arm in case.group.arms if arm.status != "out" and case.excess(arm) <= 0]
        if case.group.ruled_out and case.eligible():
            least = min(map(case.regret, kept), default=np.inf)
            failures.append(least > case.result.problem.tolerance["f"])
    rarely(failures, least=150)


@pytest.mark.parametrize("ground", ["breaks", "near", "worse", "no better"])
def test_the_ground_against_an_arm_is_true(cases, ground):
    def holds(case, arm):
        tolerance = case.result.problem.tolerance
        if ground in ("breaks", "near"):
            _, side, bound = LIMITS[str(arm.obstacle.limit)]
            excess = side * (case.values[arm.label][str(arm.obstacle.limit)] - bound)
            return excess > (0 if ground == "breaks" else -tolerance["g"])
        lead = case.gain[arm.label] - case.gain[case.group.leader.label]
        return lead < (0 if ground == "worse" else tolerance["f"])

    said = [(case, arm) for case in cases for arm in case.group.arms if arm.ground == ground]
    rarely([not holds(case, arm) for case, arm in said], least=15)


def test_an_arm_said_to_be_ahead_or_behind_is(cases):
    failures = []
    for case in cases:
        for said in case.group.comparisons:
            lead = case.gain[said.arm.label] - case.gain[said.other.label]
            if said.sure:
                failures.append((lead > 0) != (said.side == "ahead"))
    rarely(failures, least=80)


def test_a_figure_beside_a_limit_is_what_that_limit_is_on(cases):
    missed = []
    wrongly_within = []
    for case in cases:
        for arm in case.group.arms:
            assert [str(check.limit) for check in arm.checks] == list(case.values[arm.label])
            for check in arm.checks:
                _, side, bound = LIMITS[str(check.limit)]
                truth = case.values[arm.label][str(check.limit)]
                missed.append(not check.value.low <= truth <= check.value.high)
                ends = side * (np.array([check.value.low, check.value.high]) - bound)
                assert (check.met, check.broken) == (ends.max() <= 0, ends.min() > 0)
                if check.met:
                    wrongly_within.append(side * (truth - bound) > 0)
    rarely(missed, least=500)
    rarely(wrongly_within, least=300)


def test_a_record_agrees_with_the_results_tables(cases):
    for result, group, _, _ in cases:
        table = result.table.set_index("arm")
        better = 1 if result.problem.minimize is None else -1
        for arm in group.arms:
            assert (arm.status, arm.means["f"].estimate) == tuple(
                table.loc[arm.label, ["status", "f"]]
            )
        for said in group.comparisons:
            apart = table.f[said.arm.label] - table.f[said.other.label]
            assert (better * apart > 0) == (said.side == "ahead")
            assert said.difference.low < apart < said.difference.high
        for arm in group.passed_over:
            assert better * (table.f[arm.label] - table.f[group.leader.label]) > 0
        if group.worst_case is not None:
            assert group.choice is group.leader and result.shortfall["all"] <= group.worst_case


def test_nothing_is_said_for_sure_that_the_bounds_leave_open(cases):
    """Most cases are easy, so a guess would be right often enough to pass the tests of rates."""
    for _, group, _, _ in cases:
        for said in group.comparisons:
            assert said.sure != (said.difference.low <= 0 <= said.difference.high)
        if group.choice:
            assert all(check.met for check in group.choice.checks)
        for arm in group.ruled_out:
            assert arm.ground in ("breaks", "near") or group.leader.is_feasible


def test_what_is_said_to_be_in_the_way_is_open(cases):
    for result, group, _, _ in cases:
        assert (group.forecast is None) == result.certified
        if group.subject:
            assert group.subject.status == "open"
        if group.situation == "limit in doubt":
            assert not group.subject.obstacle.met and not group.subject.obstacle.broken
        if group.situation in ("race", "too close"):
            assert group.leader.is_feasible and len(group.still_open) >= 2
        if group.situation == "too close":
            assert group.subject.from_leader.low < 0 < group.subject.from_leader.high


def test_every_situation_can_be_worded(cases, tmp_path):
    for case in {case.group.situation: case for case in cases}.values():
        case.result.to_html(tmp_path / "page.html")
        for text in (str(case.result), (tmp_path / "page.html").read_text(encoding="utf-8")):
            assert not {"nan", "None", "inf"} & set(text.replace(",", " ").split())
