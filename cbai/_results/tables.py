"""A verdict's numbers: each pair's means, its differences from a reference, and the shortfall.

Arms need not be sampled in the same rounds. If all means drift, an arm's own average says as much
about when it ran as about the arm, and only differences taken within rounds compare arms fairly.
So arms are set side by side as one reference arm's average plus each arm's difference from it.

An array of intervals begins with an axis for the estimate, the lower bound and the upper bound.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbai._model.claims import NONE, contrasts
from cbai._model.frames import pair_frame
from cbai._model.model import Model
from cbai._results.method import Method
from cbai._results.reasons import explain_arms
from cbai._results.verdict import Intervals, Verdict

# How many standard errors the arms' own averages may be from the differences, and still be shown.
# Periods are expected to drift; between other rounds, what chance explains is let stand.
_ERRORS_WITH_PERIODS = 0.1
_ERRORS_WITHOUT = 3.0

_ESTIMATE = 0  # on the first axis of an array of intervals
_OBJECTIVE = 0  # among the metrics, and among the comparisons


class Differences(NamedTuple):
    """Each arm's means, less those of one arm of its covariate."""

    minus: np.ndarray  # (M,): that arm, or NONE
    intervals: np.ndarray  # (3, M, K, metrics)
    errors: np.ndarray  # (M, K, metrics): the standard errors


class Estimates(NamedTuple):
    means: np.ndarray  # (3, M, K, metrics)
    from_baseline: Differences  # from the control or, without one, the leader
    from_reference: Differences  # the same, unless the baseline would misrank the arms

    @property
    def point_estimates(self) -> np.ndarray:
        """(M, K, metrics): the means without their bounds."""
        return self.means[_ESTIMATE]


def estimate(model: Model, verdict: Verdict, method: Method, control: Any) -> Estimates:
    baselines = verdict.leaders
    if control is not None:
        arm = model.arms.index(control)
        is_offered = model.offered.reshape(model.shape)[:, arm]
        baselines = np.where(is_offered, arm, baselines)
    own = _own_averages(model, verdict, method)
    from_baseline = _differences(model, verdict, method, baselines)
    references = _references(model, verdict, own, from_baseline)
    from_reference = from_baseline
    if (references != baselines).any():
        from_reference = _differences(model, verdict, method, references)
    means = _side_by_side(model, verdict, own, from_reference)
    return Estimates(means, from_baseline, from_reference)


def _own_averages(model: Model, verdict: Verdict, method: Method) -> np.ndarray:
    """Intervals for the means of each pair on offer, within the metrics' ranges."""
    shape = (*model.shape, len(model.metrics))
    wanted = np.broadcast_to(model.offered.reshape(*model.shape, 1), shape)
    j, i, metric = np.nonzero(wanted)
    bounds = method.bound(contrasts(metric, j * len(model.arms) + i))
    least, most = model.ranges[metric].T
    intervals = np.full((3, *shape), np.nan)
    intervals[:, wanted] = np.clip(_as_intervals(bounds, verdict), least, most)
    return intervals


def _differences(model: Model, verdict: Verdict, method: Method, minus: np.ndarray) -> Differences:
    """From each covariate's arm in `minus`. No difference is wider than its metric's range."""
    wanted = _compared(model, minus)
    j, i, metric = np.nonzero(wanted)
    first_pair = j * len(model.arms)
    bounds = method.bound(contrasts(metric, first_pair + i, first_pair + minus[j]))
    least, most = model.ranges[metric].T
    widest = most - least

    intervals = np.full((3, *wanted.shape), np.nan)
    errors = np.full(wanted.shape, np.nan)
    # An arm differs from itself by exactly 0.
    covariates = np.arange(len(minus))
    intervals[:, covariates, minus] = 0
    errors[covariates, minus] = 0
    intervals[:, wanted] = np.clip(_as_intervals(bounds, verdict), -widest, widest)
    errors[wanted] = np.maximum(bounds.precision, 1e-300) ** -0.5
    return Differences(minus, intervals, errors)


def _as_intervals(bounds: Intervals, verdict: Verdict) -> np.ndarray:
    unknown = np.isnan(bounds.gap) | verdict.void
    low = np.where(unknown, -np.inf, bounds.gap - bounds.below)
    high = np.where(unknown, np.inf, bounds.gap + bounds.above)
    return np.array([bounds.gap + 0.0, low, high])  # Adding 0.0 turns -0.0 into 0.0.


def _compared(model: Model, minus: np.ndarray) -> np.ndarray:
    """(M, K, metrics): what has a difference from the covariate's arm in `minus`."""
    others = (np.arange(len(model.arms)) != minus[:, None]) & (minus[:, None] != NONE)
    measured = model.offered[:, None] & model.measured
    return others[..., None] & measured.reshape(*model.shape, -1)


def _misranks(model: Model, verdict: Verdict, objective: np.ndarray) -> np.ndarray:
    """By covariate: whether these (M, K) values deny how an arm compares with the leader."""
    lead = verdict.bounds.gap[..., _OBJECTIVE] - verdict.terms.tolerance[..., _OBJECTIVE]
    scores = -model.comparisons.sign[0, _OBJECTIVE] * objective  # Higher is better.
    leaders_score = np.take_along_axis(scores, verdict.leaders[:, None], axis=1)
    implied = leaders_score - scores
    opposed = implied * lead < 0
    missing = np.isnan(implied) & ~np.isnan(lead)
    return np.asarray((opposed | missing).any(axis=1))


def _references(
    model: Model, verdict: Verdict, own: np.ndarray, from_baseline: Differences
) -> np.ndarray:
    """By covariate, the arm that the others are set against.

    It is the control, unless the few rounds that it ran in would misrank the leader; then it is
    the leader. Where that arm has no estimate, it is the most sampled one.
    """
    misranks = _misranks(model, verdict, from_baseline.intervals[_ESTIMATE, ..., _OBJECTIVE])
    chosen = np.where(misranks, verdict.leaders, from_baseline.minus)
    has_estimate = ~np.isnan(own[_ESTIMATE, ..., _OBJECTIVE])
    usable = (chosen != NONE) & has_estimate[np.arange(len(chosen)), chosen]
    # An arm without an estimate comes last, but for those that are not on offer.
    rank = np.where(has_estimate, verdict.counts.reshape(model.shape), -1)
    rank = np.where(model.offered.reshape(model.shape), rank, -2)
    return np.where(usable, chosen, rank.argmax(axis=1))


def _side_by_side(
    model: Model, verdict: Verdict, own: np.ndarray, differences: Differences
) -> np.ndarray:
    """The arms' `own` averages or, where those mislead, the reference's plus the differences.

    The sum's bound adds the two bounds, so it fails with probability at most 2α, where α <= δ / 2
    is the risk of one. An arm that never ran beside the reference keeps its own average, and so
    does a metric under a fixed limit, since the limit is on that average.
    """
    comparisons = model.comparisons
    of_reference = own[:, np.arange(model.shape[0]), differences.minus, None]
    least, most = model.ranges.T
    adjusted = np.clip(of_reference + differences.intervals, least, most)

    # By covariate and metric: whether the own averages mislead.
    errors_allowed = _ERRORS_WITH_PERIODS if verdict.periods else _ERRORS_WITHOUT
    allowed = differences.errors * errors_allowed + 1e-9 * np.abs(own[_ESTIMATE])
    apart = np.abs(adjusted[_ESTIMATE] - own[_ESTIMATE])
    misleads = (apart > allowed).any(axis=1)
    j, fixed_limit = np.nonzero((comparisons.ratio == 0) & (comparisons.metric != _OBJECTIVE))
    misleads[j, comparisons.metric[j, fixed_limit]] = False
    misleads[:, _OBJECTIVE] |= _misranks(model, verdict, own[_ESTIMATE, ..., _OBJECTIVE])

    ran_beside_reference = ~np.isnan(adjusted[_ESTIMATE])
    return np.where(misleads[:, None] & ran_beside_reference, adjusted, own)


def pair_table(model: Model, verdict: Verdict, estimates: Estimates) -> pd.DataFrame:
    pairs = np.flatnonzero(model.offered)
    statuses, reasons = explain_arms(model, verdict, estimates.point_estimates)
    columns: dict[str, Any] = {"n": verdict.counts[pairs], "status": statuses, "reason": reasons}
    means = estimates.means.reshape(3, model.n_pairs, -1)
    for m, metric in enumerate(model.metrics):
        mean, low, high = means[:, pairs, m]
        columns[metric] = mean
        columns[f"{metric}_low"] = low
        columns[f"{metric}_high"] = high
    return pair_frame(model, pairs, columns)


def difference_table(model: Model, estimates: Estimates) -> pd.DataFrame:
    differences = estimates.from_baseline
    j, i, metric = np.nonzero(_compared(model, differences.minus))
    difference, low, high = differences.intervals[:, j, i, metric]
    names = [model.metrics[m] for m in metric]
    columns = {"metric": names, "difference": difference, "low": low, "high": high}
    return pair_frame(model, j * len(model.arms) + i, columns)


def shortfalls(verdict: Verdict) -> np.ndarray:
    """The least tolerance on the objective at which each leader would be certified.

    So it leaves out the rivals that a limit rules out, be it only by that limit's tolerance.
    """
    terms = verdict.terms
    behind = terms.tolerance + verdict.bounds.below - verdict.bounds.gap
    behind = np.nan_to_num(behind, nan=np.inf, posinf=np.inf)
    behind = np.where(verdict.proved, np.minimum(behind, terms.tolerance), behind)
    out_by_limit = (verdict.proved_alone() & ~terms.lead).any(axis=2, keepdims=True)
    against_rivals = terms.used & terms.lead & ~out_by_limit
    worst = np.where(against_rivals, behind, 0).max(axis=(1, 2))
    return np.where(verdict.leader_is_feasible, np.maximum(worst, 0), np.inf)
