"""The rules that `dsr` is compared with. Each returns the next point."""

from typing import Any

import numpy as np

from cbai._rules.dsr import PLAINLY
from cbai._rules.kernels import dsr_twin
from cbai._rules.kernels.records import NO_CLAIM, NO_POINT, Run, draw, tolerance_scale


def uniform(run: Run) -> int:
    return run.head.samples % len(run.points)


def exact(run: Run) -> int:
    """`dsr` with every term of a claim in χ, so that it aims at H* and not U*."""
    blend_terms(run)
    dsr_twin.restart_multipliers(run)
    giver, taker = dsr_twin.dual_update(run, dsr_twin.draw_claim(run))
    dsr_twin.one_step_gradient_descent(run, giver, taker, tolerance_scale(run))
    dsr_twin.recover_sampling_ratio(run)
    return dsr_twin.sampling_rule(run)


def track_and_stop(run: Run) -> int:
    """Unless exploration is forced, `per_sample.py` solves for the optimal allocation."""
    return dsr_twin.forced_point(run)


def users(run: Run) -> int:
    """A rule of the user's is called from Python, and is shown the surrogate's χ."""
    dsr_twin.estimate_instance(run)
    return NO_POINT


def greedy(run: Run) -> int:
    """The point that adds most evidence to the weakest claim, for its price: argmax χ_kh / N_h²."""
    blend_terms(run)
    run.add_row(weakest_claim(run), 1.0)
    choice = NO_POINT
    most = 0.0
    for i in range(run.head.n_moved):
        h = run.points[i].moved
        point = run.points[h]
        gain = point.change * (point.inverse_count / point.price) ** 2
        if gain > PLAINLY * most:
            choice = h
            most = gain
    dsr_twin.clear_rows(run)
    return explored(run, choice)


def optimality_only(run: Run) -> int:
    return one_kind_only(run, True)


def feasibility_only(run: Run) -> int:
    return one_kind_only(run, False)


def one_kind_only(run: Run, lead: bool) -> int:
    """Greedy for the weakest term on the objective (`lead`), or for the weakest on a limit."""
    claim = NO_CLAIM
    comparison = 0
    least = np.inf
    for k in range(len(run.claims)):
        for c in range(run.terms.shape[1]):
            term = run.terms[k, c]
            if term.square > 0 and term.lead == lead and PLAINLY * strength(term) < least:
                claim = k
                comparison = c
                least = strength(term)
    if claim == NO_CLAIM:
        return explored(run, NO_POINT)
    first, end = run.entries_of(claim, comparison)
    return explored(run, most_useful(run, first, end, 0.0))


def top_two(run: Run) -> int:
    """The leader or its closest challenger, by the toss of a coin.

    They are the two sides of the weakest claim's strongest term. A fixed limit has one side, and
    with features a side is several points, of which the most useful is taken.
    """
    k = weakest_claim(run)
    strongest = 0
    for c in range(run.terms.shape[1]):
        if strength(run.terms[k, c]) > strength(run.terms[k, strongest]):
            strongest = c
    first, end = run.entries_of(k, strongest)
    choice = most_useful(run, first, end, 2.0 * draw(run, 2) - 1)
    if choice == NO_POINT:
        choice = most_useful(run, first, end, 0.0)
    return explored(run, choice)


def strength(term: Any) -> float:
    """Twice the term's evidence, at its floored gap."""
    return term.square * term.precision


def blend_terms(run: Run) -> None:
    """χ_k = Σ_q π_q² χ_q, where π_q is a term's share of its claim's evidence (chapter 9)."""
    for k in range(run.head.first_claim, run.head.end_claim):
        total = 0.0
        for c in range(run.terms.shape[1]):
            total += strength(run.terms[k, c])
        run.clear_row(k)
        for c in range(run.terms.shape[1]):
            term = run.terms[k, c]
            if term.square > 0:
                run.scale_term(k, c, term.square * (term.precision / total) ** 2)


def weakest_claim(run: Run) -> int:
    weakest = 0
    for k in range(len(run.claims)):
        if PLAINLY * run.claims[k].evidence < run.claims[weakest].evidence:
            weakest = k
    return weakest


def most_useful(run: Run, first: int, end: int, side: float) -> int:
    """The point of a term that cuts its variance most. If `side` is not 0, u must have its sign."""
    choice = NO_POINT
    most = 0.0
    for e in range(first, end):
        entry = run.entries[e]
        point = run.points[entry.point]
        gain = entry.variance * point.inverse_count**2 / point.price
        if gain > PLAINLY * most and entry.u * side >= 0:
            choice = entry.point
            most = gain
    return choice


def explored(run: Run, choice: int) -> int:
    """Forced exploration comes before a rule's choice. A rule that has none samples uniformly."""
    forced = dsr_twin.forced_point(run)
    if forced != NO_POINT:
        return forced
    if choice == NO_POINT:
        return dsr_twin.least_sampled(run, False)
    return choice
