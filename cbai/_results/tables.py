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
from cbai._results.verdict import Verdict

# How many standard errors the arms' own averages may be from the differences, and still be shown.
# Periods are expected to drift; between other rounds, what chance explains is let stand.
_ERRORS_WITH_PERIODS = 0.1
_ERRORS_WITHOUT = 3.0


class Differences(NamedTuple):
    """Each arm's means, less those of one arm of its covariate."""

    minus: np.ndarray  # (M,): that arm, or NONE
    intervals: np.ndarray  # (3, M, K, metrics)
    errors: np.ndarray  # (M, K, metrics): the standard errors


class Estimates(NamedTuple):
    means: np.ndarray  # (3, M, K, metrics)
    from_baseline: Differences  # from the control or, without one, the leader
    from_reference: Differences  # the same, unless the baseline would misrank the arms


def estimate(model: Model, verdict: Verdict, method: Method, control: Any) -> Estimates:
    baselines = verdict.leaders
    if control is not None:
        arm = model.arms.index(control)
        is_offered = model.offered.reshape(model.shape)[:, arm]
        baselines = np.where(is_offered, arm, baselines)
    own, _ = _intervals(model, verdict, method)
    from_baseline = Differences(baselines, *_intervals(model, verdict, method, baselines))
    references = _references(model, verdict, own, from_baseline)
    from_reference = from_baseline
    if (references != baselines).any():
        from_reference = Differences(references, *_intervals(model, verdict, method, references))
    means = _side_by_side(model, verdict, own, from_reference)
    return Estimates(means, from_baseline, from_reference)


def _intervals(
    model: Model, verdict: Verdict, method: Method, minus: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's means or, given an arm for each covariate, its differences from that arm.

    The intervals, (3, M, K, metrics), stay within what the ranges allow. Standard errors follow.
    """
    wanted = np.ones((*model.shape, len(model.metrics)), bool)
    wanted &= model.offered.reshape(*model.shape, 1)
    found = np.full((4, *wanted.shape), np.nan)
    least, most = model.ranges.T
    if minus is not None:
        found[:, np.arange(len(minus)), minus] = 0
        wanted &= _compared(model, minus)
        most = most - least
        least = -most
    j, i, metric = np.nonzero(wanted)
    first = j * len(model.arms)
    terms = contrasts(metric, first + i, None if minus is None else first + minus[j])
    bounds = method.bound(terms)
    unknown = np.isnan(bounds.gap) | verdict.void
    low = np.where(unknown, -np.inf, bounds.gap - bounds.below)
    high = np.where(unknown, np.inf, bounds.gap + bounds.above)
    found[:3, wanted] = np.clip([bounds.gap + 0.0, low, high], least[metric], most[metric])
    found[3, wanted] = np.maximum(bounds.precision, 1e-300) ** -0.5
    return found[:3], found[3]


def _compared(model: Model, minus: np.ndarray) -> np.ndarray:
    """(M, K, metrics): what has a difference from the covariate's arm in `minus`."""
    others = (np.arange(len(model.arms)) != minus[:, None]) & (minus[:, None] != NONE)
    measured = model.offered[:, None] & model.measured
    return others[..., None] & measured.reshape(*model.shape, -1)


def _misranks(model: Model, verdict: Verdict, objective: np.ndarray) -> np.ndarray:
    """By covariate: whether these (M, K) values deny how an arm compares with the leader."""
    lead = verdict.bounds.gap[..., 0] - verdict.terms.tolerance[..., 0]
    scores = -model.comparisons.sign[0, 0] * objective
    implied = np.take_along_axis(scores, verdict.leaders[:, None], axis=1) - scores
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
    misranks = _misranks(model, verdict, from_baseline.intervals[0, ..., 0])
    chosen = np.where(misranks, verdict.leaders, from_baseline.minus)
    has_estimate = ~np.isnan(own[0, ..., 0])
    usable = (chosen != NONE) & has_estimate[np.arange(len(chosen)), chosen]
    sampled = model.offered + (verdict.counts + 1) * has_estimate.ravel()
    return np.where(usable, chosen, sampled.reshape(model.shape).argmax(axis=1))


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
    adjusted = np.clip(of_reference + differences.intervals, *model.ranges.T)
    allowed = differences.errors * (_ERRORS_WITH_PERIODS if verdict.periods else _ERRORS_WITHOUT)
    misleads = (np.abs(adjusted[0] - own[0]) > allowed + 1e-9 * np.abs(own[0])).any(axis=1)
    j, fixed = np.nonzero((comparisons.ratio == 0) & (comparisons.metric != 0))
    misleads[j, comparisons.metric[j, fixed]] = False
    misleads[:, 0] |= _misranks(model, verdict, own[0, ..., 0])
    return np.where(misleads[:, None] & ~np.isnan(adjusted[0]), adjusted, own)


def pair_table(model: Model, verdict: Verdict, estimates: Estimates) -> pd.DataFrame:
    pairs = np.flatnonzero(model.offered)
    statuses, reasons = zip(*explain_arms(model, verdict, estimates.means[0]))
    columns: dict[str, Any] = {"n": verdict.counts[pairs], "status": statuses, "reason": reasons}
    means = estimates.means.reshape(3, model.n_pairs, -1)
    for m, metric in enumerate(model.metrics):
        columns |= zip((metric, f"{metric}_low", f"{metric}_high"), means[:, pairs, m])
    return pair_frame(model, pairs, columns)


def difference_table(model: Model, estimates: Estimates) -> pd.DataFrame:
    differences = estimates.from_baseline
    j, i, metric = np.nonzero(_compared(model, differences.minus))
    columns: dict[str, Any] = {"metric": [model.metrics[m] for m in metric]}
    columns |= zip(("difference", "low", "high"), differences.intervals[:, j, i, metric])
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
    worst = np.where(terms.used & terms.lead & ~out_by_limit, behind, 0).max(axis=(1, 2))
    return np.where(verdict.leader_is_feasible, np.maximum(worst, 0), np.inf)
