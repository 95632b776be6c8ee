"""For an undecided covariate: what is in the way, and what would end it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from cbai._bounds.numerics.ascent import rough_counts
from cbai._model.claims import NONE, Terms
from cbai._model.model import Model
from cbai._results.formats import round_up
from cbai._results.verdict import Verdict, by_claim, cheapest_terms, leading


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


def close_calls(model: Model, verdict: Verdict, means: np.ndarray) -> dict[Any, CloseCall]:
    """`means` holds the estimates, (M, K, metrics)."""
    undecided = np.flatnonzero(~verdict.certified).tolist()
    if not undecided:
        return {}
    gap, below, _, precision, lacking = verdict.bounds
    with np.errstate(divide="ignore", invalid="ignore"):
        # In standard errors, which also ranks the claims whose bounds are still infinite.
        score = np.nan_to_num(gap * np.sqrt(precision), nan=-np.inf)
        # A radius shrinks with about the root of the precision.
        hoped = precision * np.maximum((below / (gap + precision**-0.5)) ** 2 - 1, 0)
    hoped = np.where((gap >= 0) & (hoped < lacking), hoped, lacking)
    strength = by_claim(verdict.terms, score, verdict.leaders)
    more, pairs = _forecast(model, verdict, lacking)
    hopeful, _ = _forecast(model, verdict, hoped)
    largest = _largest_tolerances(model, verdict, means)
    calls = {}
    for j in undecided:
        unproved = ~verdict.proved[j]
        weakest = unproved & (strength[j] == strength[j][unproved].min())
        arm = int(weakest.any(axis=1).argmax())
        likeliest = np.where(weakest[arm], np.maximum(score[j, arm], -1e300), -np.inf).argmax()
        calls[model.covariates[j]] = CloseCall(
            question=_question(model, verdict, j, arm, int(likeliest)),
            more_samples=round_up(max(more[j], 10)),
            hopeful_samples=round_up(max(min(hopeful[j], more[j]), 10)),
            tolerance=_ending_tolerance(model, verdict, j, largest[j]),
            sample_next=tuple(map(model.labels, pairs[j])),
        )
    return calls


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
    rows = np.nonzero(chosen)[0]
    lacking = lacking[chosen]
    stuck = ~np.isfinite(lacking)
    wanted = np.where(stuck, 0, lacking)
    if model.paired:  # Pairing gives each sample more precision than the arms' variances imply.
        apart = terms.weights**2 * verdict.variance[terms.pairs, terms.metric[:, None]]
        implied = (apart / np.maximum(verdict.counts[terms.pairs], 1)).sum(axis=1)
        wanted /= np.maximum(implied * bounds.precision[chosen], 1e-100)
    # With features, sampling a covariate's own pairs can be cheaper than sampling the basis.
    plans = [_cheapest(model, verdict, terms, rows, wanted, *model.geometry.loadings(terms))]
    if model.geometry.redundant:
        plans.append(_cheapest(model, verdict, terms, rows, wanted, terms.pairs, terms.weights))
    more = np.zeros(len(verdict.leaders))
    main = []
    edges = np.searchsorted(rows, np.arange(len(more) + 1))
    for j, own in enumerate(map(slice, edges, edges[1:])):
        pairs, counts = min((plan[j] for plan in plans), key=lambda plan: plan[1].sum())
        more[j] = counts.sum()
        order = np.argsort(-counts, kind="stable")
        is_main = counts[order] > 0.1 * counts.max(initial=0)
        pairs = pairs[order[is_main]]
        if stuck[own].any():
            more[j] = np.nan if np.isnan(lacking[own]).any() else np.inf
            blocked = dict.fromkeys(terms.pairs[own][stuck[own]].ravel().tolist())
            pairs = np.array([p for p in blocked if p in model.geometry.design], int)
        main.append(pairs[:3])
    return more, main


def _cheapest(
    model: Model,
    verdict: Verdict,
    terms: Terms,
    rows: np.ndarray,
    wanted: np.ndarray,
    points: np.ndarray,
    loadings: np.ndarray,
) -> list[tuple[np.ndarray, np.ndarray]]:
    """By covariate, as if alone: pairs, and the cheapest counts that add the precision `wanted`."""
    chi = np.nan_to_num(loadings**2 * verdict.variance[points, terms.metric[:, None]])
    keys, at = np.unique(rows[:, None] * model.n_pairs + points, return_inverse=True)
    owners, pairs = np.divmod(keys, model.n_pairs)
    counts = rough_counts(at.reshape(points.shape), chi * wanted[:, None], model.cost[pairs])
    counts[(counts > 0) & ~np.isin(pairs, model.geometry.design)] = np.inf
    edges = np.searchsorted(owners, np.arange(1, len(verdict.leaders)))
    return list(zip(np.split(pairs, edges), np.split(counts, edges)))


def _largest_tolerances(model: Model, verdict: Verdict, means: np.ndarray) -> np.ndarray:
    """(M, comparisons): the most that may be suggested.

    That is no more than one sample's noise, or half of a limit, or half of an amount (a metric of
    one sign with no sigma, such as a rate). Nor may it bring any covariate's leader within half a
    tolerance of a limit, where it would not lead.
    """
    terms = verdict.terms
    metric = model.comparisons.metric
    bound = model.comparisons.bound
    informative = (verdict.counts > 0)[:, None] | (not model.geometry.tabular)
    variance = np.where(informative, verdict.variance, np.nan).reshape(*model.shape, -1)
    by_noise = np.fmax.reduce(variance, axis=1) ** 0.5
    has_both_signs = (means < 0).any(axis=1) & (means > 0).any(axis=1)
    amount = ~has_both_signs & np.isnan(model.sigma[0])
    by_amount = np.where(amount, np.fmax.reduce(np.abs(means), axis=1) / 2, np.inf)
    by_leaders = np.full(len(model.metrics), np.inf)
    own = terms.used & leading(verdict.leaders, model.shape[1])
    np.fmin.at(by_leaders, terms.metric[own], 2 * verdict.bounds.gap[own])
    by_metric = np.minimum(np.minimum(by_noise, by_amount), by_leaders)
    by_limit = np.where(bound == 0, np.inf, np.abs(bound) / 2)
    return np.minimum(np.take_along_axis(by_metric, metric, axis=1), by_limit)


def _ending_tolerance(
    model: Model, verdict: Verdict, j: int, largest: np.ndarray
) -> dict[str, float]:
    """Tolerances that would rule out every open rival. None lets an answer break a limit."""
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
        c = usable[(amounts[usable] / largest[usable]).argmin()]
        metric = model.metrics[terms.metric[j, i, c]]
        ending[metric] = max(ending.get(metric, 0.0), float(amounts[c]))
    return ending
