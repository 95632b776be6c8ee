"""What every rule does with a sample: observe it, weigh the claims that it touches, and test."""

import numpy as np

from cbai._rules import stopping
from cbai._rules.kernels.records import (
    GAP_FLOOR,
    HAS_LEADERS,
    NEEDS_CHOICE,
    NEEDS_LEADERS,
    NEEDS_SAMPLE,
    PAUSED,
    READY,
    STOPPED,
    Run,
    tolerance_scale,
)


def take_sample(run: Run) -> int:
    """Returns what the run needs next. Once it has its leaders, it goes on where it left off."""
    head = run.head
    resuming = head.status == HAS_LEADERS
    if not resuming:
        point = run.points[head.next]
        if head.samples == head.until:
            return PAUSED
        if point.count == point.received:
            return NEEDS_SAMPLE
        observe(run, head.next)
        head.first_claim = point.first_claim
        head.end_claim = point.end_claim
        if head.samples < len(run.points):
            head.next += 1
            return READY
        if head.samples == len(run.points):
            head.first_claim = 0
            head.end_claim = len(run.claims)
            return NEEDS_LEADERS
    run.find_variances()
    leaders_stand = True
    for k in range(head.first_claim, head.end_claim):
        weigh_claim(run, k)
        leaders_stand &= run.claims[k].stands
    if not (leaders_stand or resuming):
        return NEEDS_LEADERS
    return STOPPED if all_proved(run) else NEEDS_CHOICE


def observe(run: Run, h: int) -> None:
    """Move point h's next sample from its queue into the estimates."""
    point = run.points[h]
    values = run.queue[h, point.count & (run.queue.shape[1] - 1)]
    run.head.samples += 1
    point.count += 1
    point.inverse_count = 1 / point.count
    for m in range(len(values)):
        run.means[h, m] += (values[m] - run.means[h, m]) * point.inverse_count
    if run.head.samples > len(run.points):  # The first fit, to one sample each, is made in NumPy.
        run.refit(h, values)


def weigh_claim(run: Run, k: int) -> None:
    """Estimate claim k's gaps, and its evidence Z = ½ Σ Δ² / variance over those above 0."""
    floor = (GAP_FLOOR * tolerance_scale(run)) ** 2
    evidence = 0.0
    stands = False
    empty = True
    for c in range(run.terms.shape[1]):
        term = run.terms[k, c]
        term.square = 0.0
        term.evidence = 0.0
        if not term.used:
            continue
        empty = False
        gap, variance = run.estimate(k, c)
        if abs(gap) <= term.rounding:
            gap = 0.0
        stands |= gap > term.slack or (gap == term.slack and term.wins_ties)
        if variance > 0 and gap >= 0:
            term.square = max(gap * gap, floor * term.first_variance)
            term.precision = 1 / variance
            term.evidence = gap * gap * term.precision / 2
            evidence += term.evidence
        elif gap > 0 or (gap == 0 and term.inclusive):  # It holds, and no noise can hide that.
            evidence = np.inf
    claim = run.claims[k]
    claim.evidence = np.inf if empty else evidence
    claim.stands = stands or empty
    if evidence == np.inf:
        for c in range(run.terms.shape[1]):
            run.terms[k, c].square = 0.0


def all_proved(run: Run) -> bool:
    """Starts at the claim that blocked last time, which nearly always blocks again."""
    k = run.head.blocker
    for _ in range(len(run.claims)):
        if surely_open(run, k) or not run.claims[k].evidence > threshold(run, k):
            run.head.blocker = k
            return False
        k = k + 1 if k + 1 < len(run.claims) else 0
    return True


def surely_open(run: Run, k: int) -> bool:
    """A quick test that spares the logarithms. Volumes only grow, so old ones ask for less."""
    head = run.head
    evidence = run.claims[k].evidence
    if head.threshold != stopping.PROVEN:
        return False
    if evidence <= min(head.level, head.level_together):
        return True
    return head.volumes_of == k and evidence <= proven_threshold(run, k)


def threshold(run: Run, k: int) -> float:
    """What claim k's evidence must pass. The formulas are in `stopping.py`."""
    head = run.head
    if head.samples < len(run.points):
        return np.inf
    if head.threshold == stopping.HEURISTIC:
        return stopping.heuristic_threshold(head.samples, head.level)
    if head.threshold == stopping.USERS:
        return run.table[head.samples]
    for c in range(run.terms.shape[1]):
        if run.terms[k, c].first_variance > 0:
            run.find_volumes(k, c)
    head.volumes_of = k
    return proven_threshold(run, k)


def proven_threshold(run: Run, k: int) -> float:
    """The claim's evidence over its progress, which passes 1 by one term or by the sum of all."""
    lowest = np.inf
    progress = 0.0
    credits = 0.0
    penalties = run.head.level_together
    for c in range(run.terms.shape[1]):
        term = run.terms[k, c]
        if term.first_variance > 0:
            spread = run.spread(k, c)
            alone = stopping.term_threshold(spread, run.volumes[c], run.head.level)
            lowest = min(lowest, alone)
            progress = max(progress, term.evidence / alone)
            credit, penalty = stopping.score(term.evidence, spread, run.volumes[c])
            credits += credit
            penalties += penalty
    progress = max(progress, credits / penalties)
    if progress > 0 and run.claims[k].evidence < np.inf:
        return run.claims[k].evidence / progress
    return lowest if lowest < np.inf else run.head.level


def report_thresholds(run: Run) -> None:
    for k in range(len(run.claims)):
        run.claims[k].threshold = threshold(run, k)
