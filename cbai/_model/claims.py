"""The claims that make an answer right, and the terms that can prove each (chapter 2).

An arm faces *comparisons*: with the leader on the objective, and with each limit. The leader must
pass each limit, and each of those is a claim. A rival must fail some comparison: that is one claim,
with a term for each way of failing.

Arrays run over *rows*. A row is one covariate of one run, numbered run × M + covariate, and its
pairs are numbered row × K + arm.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbai._model.limits import Limit

NONE = -1  # the leader where no arm is feasible, and the claim of an entry that is no term
_LEADER = -2  # as a comparison's reference: whichever arm leads


class Terms(NamedTuple):
    """What must be proved. A term says that its gap, Σ weights × means[pairs] + offset, is above 0.

    Arrays are (rows, K, comparisons) as laid out, or flat once selected; `pairs` and `weights` add
    an axis of length 2. Each covariate has K - 1 + L slots for claims: first its leader's limits,
    then the rivals in order.
    """

    claim: np.ndarray  # the slot within its row, or NONE
    metric: np.ndarray
    pairs: np.ndarray
    weights: np.ndarray
    offset: np.ndarray
    tolerance: np.ndarray  # the part of the offset that is a tolerance
    inclusive: np.ndarray  # whether a gap of exactly 0 will do
    lead: np.ndarray  # whether it is the leader's lead on the objective, and not about a limit

    @property
    def used(self) -> np.ndarray:
        return self.claim != NONE

    def select(self, which: np.ndarray | slice) -> "Terms":
        return Terms(*(column[which] for column in self))

    def gaps(self, means: np.ndarray) -> np.ndarray:
        """Δ, from means of shape (pairs, metrics). It is negative on the wrong side."""
        parts = self.weights * means[self.pairs, self.metric[..., None]]
        return parts[..., 0] + parts[..., 1] + self.offset

    def rounding(self, by_pair: np.ndarray) -> np.ndarray:
        """How far from 0 each gap can be by rounding alone, given how far each mean can be off."""
        return by_pair[self.pairs, self.metric[..., None]].max(axis=-1)

    def snapped_gaps(self, means: np.ndarray, rounding: np.ndarray) -> np.ndarray:
        """A gap within rounding is 0, so that a value without noise can sit on its limit."""
        gaps = self.gaps(means)
        return np.where(np.abs(gaps) <= self.rounding(rounding), 0.0, gaps)

    def proved(self, gap: np.ndarray, radius: np.ndarray | float = 0.0) -> np.ndarray:
        """Whether each term holds, given a gap that may be `radius` too high."""
        just_enough = (gap == radius) & self.inclusive
        return self.used & ((gap > radius) | just_enough)


def contrasts(metric: np.ndarray, pairs: np.ndarray, minus: np.ndarray | None = None) -> Terms:
    """Pairs' means, or their differences from those of `minus`, as terms that can be bounded."""
    weights = [1.0, -1.0]
    if minus is None:  # The pair itself stands in, with a weight of 0.
        minus = pairs
        weights = [1.0, 0.0]
    metric, pairs, minus = np.broadcast_arrays(metric, pairs, minus)
    return Terms(
        claim=np.zeros(pairs.shape, int),
        metric=metric,
        pairs=np.stack([pairs, minus], axis=-1),
        weights=np.broadcast_to(weights, (*pairs.shape, 2)),
        offset=np.zeros(pairs.shape),
        tolerance=np.zeros(pairs.shape),
        inclusive=np.zeros(pairs.shape, bool),
        lead=np.zeros(pairs.shape, bool),
    )


class Comparisons(NamedTuple):
    """An arm fails a comparison if sign × (its mean - ratio × the reference's) is above the bound.

    Arrays are (M, 1 + L), or (M, K, 1 + L) for `applies`; L is the most limits in a covariate.
    """

    applies: np.ndarray
    metric: np.ndarray
    sign: np.ndarray
    reference: np.ndarray
    ratio: np.ndarray
    bound: np.ndarray
    tolerance: np.ndarray
    strict: np.ndarray  # whether an arm exactly on the bound fails

    @property
    def slots(self) -> int:
        """How many claims a covariate can have."""
        _, n_arms, n_comparisons = self.applies.shape
        n_rivals = n_arms - 1
        n_limits = n_comparisons - 1
        return n_rivals + n_limits

    def terms(self, rows: np.ndarray, leaders: np.ndarray) -> Terms:
        """The terms of the answer that `leaders` are the best arms of `rows`.

        There is an entry for each row, arm and comparison. With μ the means of the comparison's
        metric, the amount by which the arm fails the comparison is

            excess = sign × (μ[arm] - ratio × μ[reference]) - bound.

        The reference is the leader for the objective (comparison 0), and the control for a limit.
        A rival must fail, or come within a tolerance of it. The leader must pass outright:

            a rival's gap = excess + tolerance,        the leader's gap = -excess.
        """
        n_covariates, n_arms, _ = self.applies.shape
        covariates = rows % n_covariates
        # All that follows broadcasts to (rows, K, comparisons).
        metric = self.metric[covariates, None]
        sign = self.sign[covariates, None]
        reference = self.reference[covariates, None]
        ratio = self.ratio[covariates, None]
        bound = self.bound[covariates, None]
        tolerance = self.tolerance[covariates, None]
        strict = self.strict[covariates, None]
        arm = np.arange(n_arms)[:, None]
        leader = leaders[:, None, None]
        is_leader = arm == leader
        is_objective = reference == _LEADER

        # 1. The claim that each entry can prove. The objective has no term for the leader itself,
        # nor for any arm where there is no leader.
        claim = self._claim_slots(arm, leader)
        has_no_lead = is_objective & (is_leader | (leader == NONE))
        claim[~self.applies[covariates] | has_no_lead] = NONE

        # 2. The two pairs whose means it compares. A limit without a control gives the second a
        # weight of 0, so the arm itself stands in; arm 0 stands in for a leader that is NONE.
        reference_arm = np.where(is_objective, np.maximum(leader, 0), reference)
        reference_arm = np.where(ratio == 0, arm, reference_arm)
        first_pair = rows[:, None, None] * n_arms
        pairs = np.broadcast_arrays(first_pair + arm, first_pair + reference_arm)

        # 3. Its gap, direction × excess + allowance, as weights on those means and an offset.
        direction = np.where(is_leader, -1.0, 1.0)
        allowance = np.where(is_leader, 0.0, tolerance)
        return Terms(
            claim=claim,
            metric=np.broadcast_to(metric, claim.shape),
            pairs=np.stack(pairs, axis=-1),
            weights=np.stack([direction * sign, -direction * sign * ratio], axis=-1),
            offset=allowance - direction * bound,
            tolerance=allowance,
            # On the bound, a rival fails a strict comparison and the leader passes any other.
            inclusive=is_leader != strict,
            lead=np.broadcast_to(is_objective, claim.shape),
        )

    def _claim_slots(self, arm: np.ndarray, leader: np.ndarray) -> np.ndarray:
        """The leader's L limits are the claims 0 to L - 1, and then each rival has one claim.

        Where there is no leader, every arm is a rival, and its claim has the arm's own number.
        """
        n_limits = self.applies.shape[2] - 1
        limit = np.arange(-1, n_limits)  # Comparison c is limit c - 1.
        place_among_rivals = np.where(arm > leader, arm - 1, arm)
        rival = np.where(leader == NONE, arm, n_limits + place_among_rivals)
        return np.where(arm == leader, limit, rival)

    def limit_terms(self, rows: np.ndarray) -> Terms:
        """The terms of the answer "no feasible arm": each says that an arm breaks a limit."""
        return self.terms(rows, np.full(len(rows), NONE))

    def scores(self, rows: np.ndarray, means: np.ndarray) -> np.ndarray:
        """(rows, K): the objective, with higher better. -inf if not on offer, NaN if unknown."""
        n_covariates, n_arms, _ = self.applies.shape
        objective = means[:, self.metric[0, 0]].reshape(-1, n_arms)[rows]
        offered = self.applies[rows % n_covariates, :, 0]
        return np.where(offered, -self.sign[0, 0] * objective, -np.inf)

    def leaders(self, rows: np.ndarray, means: np.ndarray, rounding: np.ndarray) -> np.ndarray:
        """Each row's leader, were these the means. `rounding` has their shape."""
        limits = self.limit_terms(rows)
        gap = limits.snapped_gaps(means, rounding)
        return find_leaders(self.scores(rows, means), eligible(limits, gap))

    def without_tolerances(self) -> "Comparisons":
        return self._replace(tolerance=np.zeros_like(self.tolerance))

    def count_bounds(self) -> int:
        """The one-sided bounds of which a wrong answer needs one to fail. δ is shared among them.

        There is one for each wrong arm, and one for each limit that the true best could seem to
        break; without limits, one stands for the bounds on show.
        """
        n_rivals = self.applies[..., 0].sum(axis=1) - 1
        n_limits = self.applies[..., 1:].any(axis=1).sum(axis=1)
        by_covariate = n_rivals + np.maximum(n_limits, 1)
        return int(by_covariate.sum())


def eligible(limits: Terms, gap: np.ndarray) -> np.ndarray:
    """(rows, K): the arms that may lead, being half a tolerance inside every limit, or unknown.

    An arm nearer to a limit may never be certified, and the tolerance allows passing it over.
    """
    too_near = limits.proved(gap, limits.tolerance / 2)
    return np.asarray(~too_near.any(axis=2))


def find_leaders(scores: np.ndarray, allowed: np.ndarray) -> np.ndarray:
    """The first allowed arm with the highest score, or NONE. An unknown score comes last."""
    ranked = np.where(np.isnan(scores), -1e300, scores)
    ranked = np.where(allowed, ranked, -np.inf)
    has_leader = ranked.max(axis=1) > -np.inf
    return np.where(has_leader, ranked.argmax(axis=1), NONE)


def informed(scores: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """By row: False where the leader was picked by a tie or by missing data."""
    leaders_score = np.take_along_axis(scores, leaders[:, None], axis=1)
    n_level = (scores == leaders_score).sum(axis=1)
    untied = (n_level == 1) | (leaders == NONE)
    return untied & ~np.isnan(scores).any(axis=1)


def build_comparisons(
    maximize: bool,
    limits: Sequence[tuple[Limit, ...]],
    tolerance: dict[str, float],
    offered: np.ndarray,
    control: int,
) -> Comparisons:
    """`tolerance` lists every metric in order, the objective first. `offered` is (M, K)."""
    metrics = list(tolerance)
    width = 1 + max(map(len, limits))
    # To pass, an arm must strictly beat the leader.
    objective = Limit(metrics[0], ">" if maximize else "<", 1.0, 0.0)
    filler = objective._replace(ratio=0.0)  # for a covariate with fewer limits than the most
    described = {}
    for own in set(limits):  # Most covariates share theirs.
        padded = [objective, *own] + [filler] * (width - 1 - len(own))
        described[own] = [_as_numbers(limit, metrics) for limit in padded]
    table = np.array([described[own] for own in limits], float)
    metric, sign, ratio, bound, strict = np.moveaxis(table, 2, 0)

    place = np.arange(width)
    reference = np.broadcast_to(np.where(place == 0, _LEADER, control), metric.shape)
    n_limits = np.array([len(own) for own in limits])
    exists = place <= n_limits[:, None]
    # The control is exempt from the limits that are set against it.
    arm = np.arange(offered.shape[1])[:, None]
    exempt = (arm == reference[:, None]) & (ratio[:, None] != 0)
    return Comparisons(
        applies=offered[..., None] & exists[:, None] & ~exempt,
        metric=metric.astype(int),
        sign=sign,
        reference=reference,
        ratio=ratio,
        bound=bound,
        tolerance=np.array(list(tolerance.values()))[metric.astype(int)],
        strict=strict == 1,
    )


def _as_numbers(limit: Limit, metrics: list[str]) -> tuple[float, ...]:
    metric = metrics.index(limit.metric)
    return metric, limit.sign, limit.ratio, limit.sign * limit.bound, limit.strict
