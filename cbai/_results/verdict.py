"""What a method concludes. Text, tables and plots are all drawn from a verdict."""

from typing import NamedTuple

import numpy as np

from cbai._model.claims import NONE, Terms

# In a reason to withhold an answer, what comes before these words is for any reader.
FOR_THE_ANALYST = "For the analyst:"


class Intervals(NamedTuple):
    """What is known of each term's gap."""

    gap: np.ndarray  # NaN if it has no estimate, or is not a term
    below: np.ndarray  # the gap is at least gap - below; infinite without evidence
    above: np.ndarray  # and at most gap + above
    precision: np.ndarray  # of the estimate, whether or not it counts as evidence yet
    lacking: np.ndarray  # the precision that would prove the gap as estimated; NaN if unknown

    def standing(self) -> np.ndarray:
        """Each gap over its confidence radius: above 1 once proved, -inf without an estimate."""
        with np.errstate(divide="ignore", invalid="ignore"):
            share = np.where(self.below > 0, self.gap / self.below, np.copysign(np.inf, self.gap))
        return np.where(np.isnan(self.gap), -np.inf, share)


def leading(leaders: np.ndarray, n_arms: int) -> np.ndarray:
    """(rows, K, 1): whether each arm is its row's leader."""
    return (np.arange(n_arms) == leaders[:, None])[..., None]


def by_claim(terms: Terms, strength: np.ndarray, leaders: np.ndarray) -> np.ndarray:
    """Give each term the strength of its claim's strongest; infinite if it is not a term."""
    strongest = np.where(terms.used, strength, -np.inf).max(axis=2, keepdims=True)
    claimed = np.where(leading(leaders, strength.shape[1]), strength, strongest)
    return np.where(terms.used, claimed, np.inf)


def cheapest_terms(
    terms: Terms, bounds: Intervals, among: np.ndarray, leaders: np.ndarray
) -> np.ndarray:
    """Mark each claim's term, `among` those given, that is nearest to being proved.

    That is the one whose precision must grow by the least factor. Where no growth would prove any,
    it is the leader's lead on the objective, if the claim has that term.
    """
    _, n_arms, n_comparisons = among.shape
    last_resort = np.where(terms.lead, 1e200, 1e250)  # after every finite factor, the lead first
    with np.errstate(divide="ignore", invalid="ignore"):
        growth = np.fmin(bounds.lacking / bounds.precision, last_resort)
    cheapest = np.where(among, growth, np.inf).argmin(axis=2)
    is_cheapest = np.arange(n_comparisons) == cheapest[..., None]
    # Each of the leader's terms is a claim of its own.
    return among & (leading(leaders, n_arms) | is_cheapest)


class Verdict(NamedTuple):
    """One run, as it stands."""

    leaders: np.ndarray  # (M,)
    terms: Terms  # around the leaders
    bounds: Intervals  # on those terms
    proved: np.ndarray  # like the terms: whether the claim is proved; True if it is not a term
    counts: np.ndarray  # (pairs,)
    variance: np.ndarray  # (pairs, metrics): of one sample, as far as it is known; else NaN
    guarantee: str
    notes: tuple[str, ...] = ()
    misfit: bool = False
    pending: int = 0  # of the counts, those that are not evidence yet
    rounds: int | None = None
    ranges: np.ndarray | None = None  # the model's, if the method assumed more
    periods: tuple[str, ...] = ()  # the names of the rounds that are periods
    drifting: tuple[str, ...] = ()  # the metrics whose means plainly move between rounds
    period_means: np.ndarray | None = None  # (pairs, metrics, periods), if any metric drifts
    withheld: tuple[str, ...] = ()  # why the samples themselves are suspect

    @property
    def void(self) -> bool:
        """Whether no bound can be trusted, so that nothing is proved."""
        return self.misfit or bool(self.withheld)

    @property
    def certified(self) -> np.ndarray:
        """By covariate: whether all its claims are proved."""
        if self.void:
            return np.zeros(len(self.leaders), bool)
        return np.asarray(self.proved.all(axis=(1, 2)))

    @property
    def leader_is_feasible(self) -> np.ndarray:
        """By covariate: whether it has a leader that is shown to meet every limit."""
        if self.void:
            return np.zeros(len(self.leaders), bool)
        own_claims = self.proved[np.arange(len(self.leaders)), self.leaders]
        return np.asarray(own_claims.all(axis=1) & (self.leaders != NONE))

    def proved_alone(self) -> np.ndarray:
        """The terms that their own bound proves. A per-sample rule also adds up a claim's terms."""
        return self.terms.proved(self.bounds.gap, self.bounds.below)

    def proved_outright(self) -> np.ndarray:
        """The terms that are proved even without their tolerance."""
        return self.terms.proved(self.bounds.gap - self.terms.tolerance, self.bounds.below)
