"""For an undecided covariate: what is in the way, and what would end it."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from cbai._bounds.numerics.ascent import rough_counts
from cbai._model.claims import NONE, Terms
from cbai._model.model import Model
from cbai._results.formats import round_up
from cbai._results.verdict import Intervals, Verdict, by_claim, cheapest_terms, leading

_LEAST_FORECAST = 10  # samples
_MOST_PAIRS_NAMED = 3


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
        Tolerances, by metric, at which today's evidence would certify today's leader. Empty if
        there are none that are small beside the limits and the data.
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


class _Plan(NamedTuple):
    """The samples that one covariate still needs."""

    pairs: np.ndarray
    counts: np.ndarray


def close_calls(model: Model, verdict: Verdict, means: np.ndarray) -> dict[Any, CloseCall]:
    """`means` holds the estimates, (M, K, metrics)."""
    undecided = np.flatnonzero(~verdict.certified).tolist()
    if not undecided:
        return {}
    bounds = verdict.bounds
    with np.errstate(divide="ignore", invalid="ignore"):
        # In standard errors, which also ranks the claims whose bounds are still infinite.
        score = np.nan_to_num(bounds.gap * np.sqrt(bounds.precision), nan=-np.inf)
    strength = by_claim(verdict.terms, score, verdict.leaders)
    more, main_pairs = _forecast(model, verdict, bounds.lacking)
    hopeful, _ = _forecast(model, verdict, _lacking_if_wider(bounds))
    largest = _largest_tolerances(model, verdict, means)
    calls = {}
    for j in undecided:
        arm, comparison = _term_in_the_way(~verdict.proved[j], strength[j], score[j])
        hopeful_samples = min(hopeful[j], more[j])
        calls[model.covariates[j]] = CloseCall(
            question=_question(model, verdict, j, arm, comparison),
            more_samples=round_up(max(more[j], _LEAST_FORECAST)),
            hopeful_samples=round_up(max(hopeful_samples, _LEAST_FORECAST)),
            tolerance=_ending_tolerance(model, verdict, j, largest[j]),
            sample_next=tuple(model.labels(pair) for pair in main_pairs[j]),
        )
    return calls


def _lacking_if_wider(bounds: Intervals) -> np.ndarray:
    """The precision that each term would lack, were its gap one standard error wider."""
    with np.errstate(divide="ignore", invalid="ignore"):
        wider_gap = bounds.gap + bounds.precision**-0.5
        # A radius shrinks with about the root of the precision.
        growth = (bounds.below / wider_gap) ** 2
        lacking = bounds.precision * np.maximum(growth - 1, 0)
    helps = (bounds.gap >= 0) & (lacking < bounds.lacking)
    return np.where(helps, lacking, bounds.lacking)


def _term_in_the_way(
    unproved: np.ndarray, strength: np.ndarray, score: np.ndarray
) -> tuple[int, int]:
    """The arm and the comparison of the best term of one covariate's weakest claim."""
    weakest = unproved & (strength == strength[unproved].min())
    arm = int(weakest.any(axis=1).argmax())
    finite_score = np.maximum(score[arm], -1e300)  # so that a term without an estimate can be best
    comparison = np.where(weakest[arm], finite_score, -np.inf).argmax()
    return arm, int(comparison)


def _question(model: Model, verdict: Verdict, j: int, arm: int, comparison: int) -> str:
    if verdict.terms.lead[j, arm, comparison]:
        leader = model.arms[verdict.leaders[j]]
        return f"whether {model.arms[arm]} beats {leader} on {model.metrics[0]}"
    return f"whether {model.arms[arm]} meets {model.limits[j][comparison - 1]}"


def _forecast(
    model: Model, verdict: Verdict, lacking: np.ndarray
) -> tuple[np.ndarray, list[np.ndarray]]:
    """By covariate: the fewest samples that would prove its open claims, and the main pairs."""
    bounds = verdict.bounds._replace(lacking=lacking)
    chosen = cheapest_terms(verdict.terms, bounds, ~verdict.proved, verdict.leaders)
    terms = verdict.terms.select(chosen)
    covariates = np.nonzero(chosen)[0]
    lacking = lacking[chosen]
    stuck = ~np.isfinite(lacking)  # No number of samples is known to prove these.
    wanted = np.where(stuck, 0, lacking)
    if model.paired:
        wanted /= _gain_from_pairing(verdict, terms, bounds.precision[chosen])

    points, loadings = model.geometry.loadings(terms)
    plans = _cheapest(model, verdict, terms, wanted, points, loadings)
    if model.geometry.redundant:
        # Sampling a covariate's own pairs can be cheaper than sampling the basis.
        direct_plans = _cheapest(model, verdict, terms, wanted, terms.pairs, terms.weights)
        for j, direct in enumerate(direct_plans):
            if direct.counts.sum() < plans[j].counts.sum():
                plans[j] = direct

    more = np.zeros(len(plans))
    main_pairs = []
    starts = np.searchsorted(covariates, np.arange(len(plans) + 1))
    for j, plan in enumerate(plans):
        own = slice(starts[j], starts[j + 1])
        if stuck[own].any():
            more[j] = np.nan if np.isnan(lacking[own]).any() else np.inf
            stuck_pairs = terms.pairs[own][stuck[own]]
            distinct = dict.fromkeys(stuck_pairs.ravel().tolist())
            pairs = np.array([pair for pair in distinct if pair in model.geometry.design], int)
        else:
            more[j] = plan.counts.sum()
            pairs = _most_needed(plan)
        main_pairs.append(pairs[:_MOST_PAIRS_NAMED])
    return more, main_pairs


def _gain_from_pairing(verdict: Verdict, terms: Terms, precision: np.ndarray) -> np.ndarray:
    """By term: how many times as precise its estimate is as the arms' own variances imply."""
    of_one_sample = terms.weights**2 * verdict.variance[terms.pairs, terms.metric[:, None]]
    unpaired_variance = (of_one_sample / np.maximum(verdict.counts[terms.pairs], 1)).sum(axis=1)
    return np.maximum(unpaired_variance * precision, 1e-100)


def _most_needed(plan: _Plan) -> np.ndarray:
    """The pairs with over a tenth of the largest count, the largest first."""
    order = np.argsort(-plan.counts, kind="stable")
    is_large = plan.counts[order] > 0.1 * plan.counts.max(initial=0)
    return plan.pairs[order[is_large]]


def _cheapest(
    model: Model,
    verdict: Verdict,
    terms: Terms,
    wanted: np.ndarray,
    points: np.ndarray,
    loadings: np.ndarray,
) -> list[_Plan]:
    """By covariate, as if alone: the cheapest samples at `points` to add the precision `wanted`."""
    chi = np.nan_to_num(loadings**2 * verdict.variance[points, terms.metric[:, None]])
    # So that covariates share no samples, each gets a copy of every point that it uses.
    covariates = terms.pairs[:, :1] // len(model.arms)
    copies, copy_used = np.unique(covariates * model.n_pairs + points, return_inverse=True)
    owners, pairs = np.divmod(copies, model.n_pairs)
    counts = rough_counts(copy_used.reshape(points.shape), chi * wanted[:, None], model.cost[pairs])
    outside_design = ~np.isin(pairs, model.geometry.design)
    counts[(counts > 0) & outside_design] = np.inf
    starts = np.searchsorted(owners, np.arange(1, len(verdict.leaders)))
    return list(map(_Plan, np.split(pairs, starts), np.split(counts, starts)))


def _largest_tolerances(model: Model, verdict: Verdict, means: np.ndarray) -> np.ndarray:
    """(M, comparisons): the most that may be suggested.

    That is no more than one sample's noise, or half of a limit, or half of an amount (a metric of
    one sign with no sigma, such as a rate). Nor may it bring any covariate's leader within half a
    tolerance of a limit, where it would not lead.
    """
    terms = verdict.terms
    variance = verdict.variance
    if model.geometry.tabular:  # Without features, a pair that has no samples says nothing.
        variance = np.where(verdict.counts[:, None] > 0, variance, np.nan)
    by_noise = np.fmax.reduce(variance.reshape(*model.shape, -1), axis=1) ** 0.5

    has_both_signs = (means < 0).any(axis=1) & (means > 0).any(axis=1)
    is_amount = ~has_both_signs & np.isnan(model.sigma[0])
    largest_mean = np.fmax.reduce(np.abs(means), axis=1)
    by_amount = np.where(is_amount, largest_mean / 2, np.inf)

    by_leaders = np.full(len(model.metrics), np.inf)
    of_leaders = terms.used & leading(verdict.leaders, len(model.arms))
    np.fmin.at(by_leaders, terms.metric[of_leaders], 2 * verdict.bounds.gap[of_leaders])

    bound = model.comparisons.bound
    by_limit = np.where(bound == 0, np.inf, np.abs(bound) / 2)

    by_metric = np.minimum(np.minimum(by_noise, by_amount), by_leaders)
    by_comparison = np.take_along_axis(by_metric, model.comparisons.metric, axis=1)
    return np.minimum(by_comparison, by_limit)


def _ending_tolerance(
    model: Model, verdict: Verdict, j: int, largest: np.ndarray
) -> dict[str, float]:
    """Tolerances that would rule out every open rival, or {} if there are none up to `largest`.

    No tolerance excuses the leader from a limit, so it must be shown to meet them all.
    """
    terms = verdict.terms
    leader = verdict.leaders[j]
    if leader != NONE and not verdict.proved[j, leader].all():
        return {}
    wanted = terms.tolerance[j] + verdict.bounds.below[j] - verdict.bounds.gap[j]
    ending: dict[str, float] = {}
    for i in np.flatnonzero(~verdict.proved[j].all(axis=1)):
        amounts = np.array([round_up(amount * (1 + 1e-9)) for amount in wanted[i]])
        usable = np.flatnonzero((terms.claim[j, i] != NONE) & (amounts <= largest))
        if not len(usable):
            return {}
        share_of_largest = amounts[usable] / largest[usable]
        mildest = usable[share_of_largest.argmin()]
        metric = model.metrics[terms.metric[j, i, mildest]]
        ending[metric] = max(ending.get(metric, 0.0), float(amounts[mildest]))
    return ending
