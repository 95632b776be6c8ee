"""Choosing the next round. Planning affects what a study costs, never whether it is valid."""

from typing import NamedTuple

import numpy as np

from cbai._bounds.numerics.allocation import cheapest_spends
from cbai._bounds.numerics.ascent import rough_counts
from cbai._bounds.numerics.information import regression
from cbai._model.claims import Terms
from cbai._model.model import Model
from cbai._results.verdict import Intervals, cheapest_terms
from cbai._rounds.decision import Standing
from cbai._rounds.ledger import Ledger

# Each round supplies an open claim with a share of the precision that it lacks, kept within two
# shares of the precision that it has. Smaller steps save a few percent of samples, for more rounds.
_STRIDE = 0.25
_LEAST_GAIN = 0.03
_MOST_GAIN = 0.35
_FIRST_SAMPLES = 4
# With more design points than parameters, some samples go where they can expose misfit.
FIRST_PROBE_SAMPLES = 16
_FIRST_PROBES = 64
_PROBE_SHARE = 0.08
# An arm that is nearly free would get millions of samples, to save next to nothing. Planning as if
# it cost this share of the dearest gives it at most 50 for one, and adds about 2% to the spend.
_LEAST_COST = 1 / 50**2
_ACCURACY = 0.02
_GOLDEN = (5**0.5 - 1) / 2


class Allocation(NamedTuple):
    """How a round's samples are to be divided. Arrays are by pair."""

    shares: np.ndarray  # samples, not yet whole
    essential: np.ndarray  # the pairs that need a sample, for the open terms to be estimated


def allocate(ledger: Ledger, standing: Standing, rows: np.ndarray) -> Allocation:
    """The cheapest round that brings each open claim of `rows` a step nearer to its proof."""
    model = ledger.model
    leaders = standing.leaders[rows]
    if not ledger.rounds and model.geometry.redundant:
        return first_allocation(ledger)
    terms = model.comparisons.terms(rows, leaders)
    bounds = Intervals(*(x[rows] for x in standing.bounds))
    unproved = ~standing.proved[rows]

    # 1. A term with no bound yet gets samples to start on, unless its gap is plainly negative.
    with np.errstate(invalid="ignore"):
        plainly_false = bounds.gap * np.sqrt(bounds.precision) < -2
    unbounded = unproved & (bounds.below == np.inf) & ~plainly_false
    least = _starting_samples(ledger, terms.select(unbounded))
    # 2. One term proves a claim. Take the one that is nearest to it, and set the precision to gain.
    bounded = unproved & (bounds.below < np.inf) & (bounds.below > 0)
    chosen = cheapest_terms(terms, bounds, bounded, leaders)
    terms = terms.select(chosen)
    has = bounds.precision[chosen]
    gain = np.clip(_STRIDE * bounds.lacking[chosen], _LEAST_GAIN * has, _MOST_GAIN * has)
    # 3. Find the counts that bring every such gain at the least cost.
    points, loadings = model.geometry.loadings(terms)
    essential = least > 0
    essential[points[loadings != 0]] = True
    cost = _planning_cost(model, essential)
    if model.geometry.redundant:
        shares = _on_larger_design(ledger, terms, gain, cost)
        shares = np.maximum(shares, least)
        shares = _with_probes(model, shares, standing.leaders, cost)
    else:
        shares = _on_basis(ledger, terms, gain, cost)
        shares = np.maximum(shares, least)
    return Allocation(shares, essential)


def block_size(model: Model) -> int:
    """The pairs that complete their rounds together: a covariate's or, with features, a run's."""
    return len(model.arms) if model.geometry.tabular else model.n_pairs


def _planning_cost(model: Model, essential: np.ndarray) -> np.ndarray:
    n_runs = len(essential) // model.n_pairs
    cost = np.tile(model.cost, n_runs).reshape(-1, block_size(model))
    dearest = (cost * essential.reshape(cost.shape)).max(axis=1, keepdims=True)
    return np.maximum(cost, _LEAST_COST * dearest).ravel()


def _starting_samples(ledger: Ledger, terms: Terms) -> np.ndarray:
    """By pair, for terms without a bound: a few samples or, while noise is not trusted, more.

    A count that waits for trust doubles up to 32, and then grows by half in each round.
    """
    streams = ledger.channels.streams(ledger.model, terms)[0]
    counts = ledger.counts[streams // len(ledger.channels.metric)]
    waiting = np.where(ledger.noise.trusted[streams], 0, counts).max(axis=1)
    more = np.maximum(np.minimum(waiting, 16), waiting / 2)
    more = np.maximum(more, _first_samples(ledger))
    return _largest_by_pair(ledger, terms, more[:, None])


def _largest_by_pair(ledger: Ledger, terms: Terms, samples: np.ndarray) -> np.ndarray:
    """Give each pair the most `samples`, (terms, 1), that any term which uses it asks for."""
    points, loadings = ledger.model.geometry.loadings(terms)
    largest = np.zeros(len(ledger.counts))
    np.maximum.at(largest, points.ravel(), (samples * (loadings != 0)).ravel())
    return largest


def _on_basis(ledger: Ledger, terms: Terms, gain: np.ndarray, cost: np.ndarray) -> np.ndarray:
    """Minimise Σ_h cost_h n_h, where each term k needs Σ_h u_kh² σ_h² / n_h <= 1 / gain_k."""
    streams, loadings = ledger.channels.streams(ledger.model, terms)
    chi = loadings**2 * ledger.noise.plain[streams] / np.maximum(1 / gain[:, None], 1e-250)
    if ledger.model.paired:  # A difference is one stream, with a value where both arms have one.
        return _largest_by_pair(ledger, terms, chi)
    return rough_counts(streams // len(ledger.channels.metric), chi, cost)


def _on_larger_design(
    ledger: Ledger, terms: Terms, gain: np.ndarray, cost: np.ndarray
) -> np.ndarray:
    """The same over all design points, with the variances of the least squares fit."""
    geometry = ledger.model.geometry
    n_pairs = ledger.model.n_pairs
    cost = cost.reshape(ledger.n_runs, n_pairs)
    variance = ledger.noise.plain.reshape(ledger.n_runs, n_pairs, -1)
    variance = variance * cost[..., None]  # of the mean that one unit of cost buys
    run_of_term = terms.pairs[:, 0] // n_pairs
    runs = np.unique(run_of_term)
    fits = []
    for run in runs:
        own = run_of_term == run
        fit = regression(geometry, geometry.design, variance[run], terms.select(own))
        fits.append(fit._replace(vectors=fit.vectors * np.sqrt(gain[own, None])))
    spend = np.zeros(cost.shape)
    spend[np.ix_(runs, geometry.design)] = cheapest_spends(geometry, fits, _ACCURACY)
    return (spend / cost).ravel()


def _with_probes(
    model: Model, shares: np.ndarray, leaders: np.ndarray, cost: np.ndarray
) -> np.ndarray:
    """Add samples that can expose misfit: half anywhere, half where it would do most harm."""
    shares = shares.reshape(-1, model.n_pairs)
    cost = cost.reshape(shares.shape)
    in_design = np.zeros(shares.shape, bool)
    in_design[:, model.geometry.design] = True
    leading = np.arange(len(model.arms)) == leaders[:, None]
    spend = _PROBE_SHARE * (shares * cost).sum(axis=1, keepdims=True) / 2
    for probes in (in_design, in_design & leading.reshape(shares.shape)):
        n_probes = np.maximum(probes.sum(axis=1, keepdims=True), 1)
        shares = shares + np.where(probes, spend / n_probes / cost, 0)
    return shares.ravel()


def _first_samples(ledger: Ledger) -> int:
    return _FIRST_SAMPLES if ledger.model.sigma.any() else 1


def first_allocation(ledger: Ledger) -> Allocation:
    """With nothing to go on: the basis and, on a larger design, probes spread across it."""
    model = ledger.model
    shares = np.zeros(model.n_pairs)
    shares[model.geometry.basis] = _first_samples(ledger)
    if model.geometry.redundant:
        shares[first_probes(model)] = FIRST_PROBE_SAMPLES
    shares = np.tile(shares, ledger.n_runs)
    return Allocation(shares, shares > 0)


def first_probes(model: Model) -> np.ndarray:
    """The basis, and pairs spread across the design."""
    design = model.geometry.design
    most = max(_FIRST_PROBES, 3 * len(model.geometry.basis))
    if len(design) > most:
        fractions = np.arange(most) * _GOLDEN % 1
        design = design[(fractions * len(design)).astype(int)]
    return np.union1d(design, model.geometry.basis)


def rounded(wanted: Allocation, model: Model, turns: np.ndarray) -> np.ndarray:
    """(runs, pairs), whole. The rounding shifts with a run's turn, so small shares come in time."""
    alike = np.arange(model.n_pairs)
    if model.paired:  # A covariate's arms share their items, so they are rounded alike.
        alike //= len(model.arms)
    shift = (turns[:, None] + 1 + alike * 2**0.5) * _GOLDEN % 1
    plan = np.minimum(wanted.shares, 1e15).reshape(shift.shape) + shift
    return np.maximum(plan.astype(np.int64), wanted.essential.reshape(shift.shape))


def by_priority(wanted: Allocation, leaders: np.ndarray, turn: int) -> np.ndarray:
    """One run's essential pairs. Covariates take turns; in each, a rival is no use alone."""
    pairs = np.flatnonzero(wanted.essential)
    covariate, arm = np.divmod(pairs, len(wanted.shares) // len(leaders))
    place_in_turn = (covariate - turn) % len(leaders)
    is_rival = arm != leaders[covariate]
    order = np.lexsort((-wanted.shares[pairs], is_rival, place_in_turn))  # by the last key first
    return pairs[order]


def exactly(total: int, wanted: Allocation, leaders: np.ndarray, turn: int) -> np.ndarray:
    """One run's plan of `total` samples, with some on each essential pair if they suffice."""
    shares = np.maximum(wanted.shares, 1e-9 * wanted.essential)
    essential = wanted.essential
    plan = np.zeros(len(shares), np.int64)
    spare = total - int(essential.sum())
    if spare < 0:
        plan[by_priority(wanted, leaders, turn)[:total]] = 1
        return plan
    ideal = shares * (total / shares.sum())
    excess = np.maximum(ideal - essential, 0) + 1e-9 * essential
    running = excess.cumsum()
    shift = (turn + 1) * _GOLDEN % 1
    edges = (running / running[-1] * spare + shift).astype(np.int64)
    return essential + np.diff(np.minimum(edges, spare), prepend=0)
