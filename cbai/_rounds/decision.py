"""The answer that the bounds certify for each covariate or, failing one, its leader."""

from typing import NamedTuple

import numpy as np

from cbai._model.claims import NONE, contrasts, eligible, find_leaders, informed
from cbai._results.verdict import Intervals, by_claim
from cbai._rounds.ledger import Ledger


class Standing(NamedTuple):
    """By row. The bounds, and whether each claim is proved, are laid out like the terms."""

    leaders: np.ndarray
    informed: np.ndarray
    proved: np.ndarray
    stacked_bounds: np.ndarray  # (rows, 5, K, comparisons)

    @property
    def bounds(self) -> Intervals:
        return Intervals(*self.stacked_bounds.swapaxes(0, 1))

    @property
    def certified(self) -> np.ndarray:
        return np.asarray(self.proved.all(axis=(1, 2)))

    def updated(self, rows: np.ndarray, newer: "Standing") -> "Standing":
        columns = [column.copy() for column in self]
        for column, values in zip(columns, newer):
            column[rows] = values
        return Standing(*columns)


def assess(ledger: Ledger, rows: np.ndarray) -> Standing:
    """Each row's certified answer or, if it has none, its leader and the claims proved so far.

    An arm is certified when it is shown to meet every limit, and each rival is ruled out: shown to
    be no better, or to break a limit, both within the tolerances.
    """
    candidates = _Candidates(ledger, rows)
    arms = np.arange(len(ledger.model.arms))
    may_lead = candidates.may_lead

    # 1. Try the arm with the best mean, among those that seem to meet the limits.
    leaders = find_leaders(candidates.scores, may_lead)
    standing, lead, could_win = candidates.trial(np.arange(len(rows)), leaders)
    # 2. Where means drift, differences within rounds can favour another arm: try that one.
    leaders = find_leaders(lead, may_lead)
    some = np.flatnonzero((leaders != standing.leaders) & ~standing.certified)
    if len(some):
        newer, lead[some], could_win[some] = candidates.trial(some, leaders[some])
        standing = standing.updated(some, newer)
    # 3. With tolerances, a runner-up may be certified first. Try those that are shown to meet the
    # limits, best first. Each that fails leaves only the arms that rule it out.
    untried = candidates.feasible & could_win & ~standing.certified[:, None]
    untried &= arms != standing.leaders[:, None]
    while untried.any():
        some = np.flatnonzero(untried.any(axis=1))
        runners_up = find_leaders(lead[some], untried[some])
        tried, _, could_win = candidates.trial(some, runners_up)
        won = tried.certified
        winners = Standing(*(column[won] for column in tried))
        standing = standing.updated(some[won], winners)
        untried[some] &= could_win & (arms != tried.leaders[:, None]) & ~won[:, None]
    # 4. If every arm is shown to break a limit, the answer is "no feasible arm".
    some = np.flatnonzero(candidates.infeasible.all(axis=1) & ~standing.certified)
    if len(some):
        no_arm, _, _ = candidates.trial(some, np.full(len(some), NONE))
        standing = standing.updated(some, no_arm)
    return standing


class _Candidates:
    """What is known of each arm, whichever one leads. Masks and scores are (rows, K).

    For a limit g <= b with tolerance ε, an arm is `infeasible` if a lower bound on g is above
    b - ε, and `feasible` if, for every limit, an upper bound on g is at most b.
    """

    def __init__(self, ledger: Ledger, rows: np.ndarray) -> None:
        model = ledger.model
        comparisons = ledger.model.comparisons
        self.ledger = ledger
        self.rows = rows
        self.arms = np.arange(len(model.arms))
        offered = model.offered.reshape(model.shape)[rows % model.shape[0]]
        breaks = comparisons.limit_terms(rows)  # Their gap is g - b + ε.
        bounds = ledger.bound(breaks, rival=True)
        self.at_limits = bounds
        self.infeasible = breaks.proved(bounds.gap, bounds.below).any(axis=2) | ~offered
        meets = breaks._replace(inclusive=~breaks.inclusive)
        met = meets.proved(breaks.tolerance - bounds.gap, bounds.above)  # This gap is b - g.
        self.feasible = (met == breaks.used).all(axis=2) & offered
        self.may_lead = (eligible(breaks, bounds.gap) & offered) | self.feasible
        pairs = rows[:, None] * len(self.arms) + self.arms
        objective = ledger.bound(contrasts(comparisons.metric[0, 0], pairs)).gap
        self.scores = np.where(offered, -comparisons.sign[0, 0] * objective, -np.inf)

    def trial(
        self, some: np.ndarray, leaders: np.ndarray
    ) -> tuple[Standing, np.ndarray, np.ndarray]:
        """The standing of `some` of the rows, were `leaders` their answers.

        With it come, for each arm i and the leader a, the estimate of f_i - f_a and whether i has
        ruled a out, as it must to be certified instead.
        """
        terms = self.ledger.model.comparisons.terms(self.rows[some], leaders)
        is_leader = (self.arms == leaders[:, None])[..., None]
        # That a rival breaks a limit has nothing to do with the leader, and is bounded already.
        anew = terms.lead | is_leader
        fresh = terms._replace(claim=np.where(anew, terms.claim, NONE))
        at_limits = np.array(self.at_limits)[:, some]
        new_bounds = self.ledger.bound(fresh, rival=~is_leader)
        stacked = np.where(anew, new_bounds, at_limits)
        bounds = Intervals(*stacked)
        proved_terms = terms.proved(bounds.gap, bounds.below)
        proved = by_claim(terms, proved_terms, leaders) > 0
        known = informed(self.scores[some], leaders) | proved.all(axis=(1, 2))
        standing = Standing(leaders, known, proved, stacked.swapaxes(0, 1))
        # On the objective the gap is f_a - f_i + ε. With the roles swapped, it is 2ε less that.
        lead = np.where(terms.lead & ~is_leader, terms.tolerance - bounds.gap, 0).sum(axis=2)
        swapped_gap = 2 * terms.tolerance - bounds.gap
        no_worse = (terms.lead & (swapped_gap >= bounds.above)).any(axis=2)
        could_win = no_worse | self.infeasible[some, leaders, None]
        return standing, lead, could_win
