"""A verdict's numbers: each pair's means, its differences from a reference, and the shortfall.

Arms need not be sampled in the same rounds. If all means drift, an arm's own average says as much
about when it ran as about the arm, and only differences taken within rounds compare arms fairly.
So arms are set side by side as one reference arm's average plus each arm's difference from it.

An array of intervals begins with an axis for the estimate, the lower bound and the upper bound.
"""

from typing import Any

import numpy as np
import pandas as pd

from cbai._model.claims import NONE, contrasts
from cbai._model.frames import pair_frame
from cbai._model.model import Model
from cbai._results.findings import Details
from cbai._results.reasons import explain_arms
from cbai._results.verdict import Method, Verdict

# How many standard errors the arms' own averages may be from the differences, and still be shown.
# Periods are expected to drift; between other rounds, what chance explains is let stand.
_ERRORS_WITH_PERIODS, _ERRORS_WITHOUT = 0.1, 3.0


def build_tables(
    model: Model, verdict: Verdict, method: Method, control: Any
) -> tuple[pd.DataFrame, pd.DataFrame, Details, np.ndarray]:
    """A result's `table`, `differences` and details, and the estimates as (pairs, metrics)."""
    n_arms, baselines = len(model.arms), verdict.leaders
    if control is not None:
        arm = model.arms.index(control)
        baselines = np.where(model.offered[arm::n_arms], arm, baselines)
    own = _intervals(model, verdict, method)[0]
    differences, errors = _intervals(model, verdict, method, baselines)
    frame = _difference_frame(model, differences, baselines)
    references = _references(model, verdict, own[0, ..., 0], differences[0, ..., 0], baselines)
    if (references != baselines).any():
        differences, errors = _intervals(model, verdict, method, references)
    means = _side_by_side(model, verdict, own, differences, errors, references)
    by_pair = means.reshape(3, model.n_pairs, -1)
    details = Details(
        references, differences[..., 0], _excess(verdict), _ranges(model, verdict), verdict.periods
    )
    return _pair_frame(model, verdict, by_pair), frame, details, by_pair[0]


def _ranges(model: Model, verdict: Verdict) -> np.ndarray:
    return model.ranges if verdict.ranges is None else verdict.ranges


def _intervals(
    model: Model, verdict: Verdict, method: Method, minus: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's means or, given an arm for each covariate, its differences from that arm.

    The intervals, (3, M, K, metrics), stay within what the ranges allow. Standard errors follow.
    """
    wanted = np.ones((*model.shape, len(model.metrics)), bool)
    wanted &= model.offered.reshape(*model.shape, 1)
    found, (least, most) = np.full((4, *wanted.shape), np.nan), _ranges(model, verdict).T
    if minus is not None:
        found[:, np.arange(len(minus)), minus] = 0
        wanted &= _compared(model, minus)
        least, most = least - most, most - least
    j, i, metric = np.nonzero(wanted)
    first = j * len(model.arms)
    terms = contrasts(metric, first + i, None if minus is None else first + minus[j])
    gap, below, above, precision, _ = method.bound(terms)
    unknown = np.isnan(gap) | verdict.void
    low, high = np.where(unknown, -np.inf, gap - below), np.where(unknown, np.inf, gap + above)
    found[:3, wanted] = np.clip([gap + 0.0, low, high], least[metric], most[metric])
    found[3, wanted] = np.maximum(precision, 1e-300) ** -0.5
    return found[:3], found[3]


def _compared(model: Model, minus: np.ndarray) -> np.ndarray:
    """(M, K, metrics): what has a difference from the covariate's arm in `minus`."""
    others = (np.arange(len(model.arms)) != minus[:, None]) & (minus[:, None] != NONE)
    return others[..., None] & (model.offered[:, None] & model.measured).reshape(*model.shape, -1)


def _misranks(model: Model, verdict: Verdict, objective: np.ndarray) -> np.ndarray:
    """By covariate: whether these (M, K) values deny how an arm compares with the leader."""
    lead = verdict.bounds.gap[..., 0] - verdict.terms.tolerance[..., 0]
    scores = -model.comparisons.sign[0, 0] * objective
    implied = np.take_along_axis(scores, verdict.leaders[:, None], axis=1) - scores
    return np.asarray(((implied * lead < 0) | (np.isnan(implied) & ~np.isnan(lead))).any(axis=1))


def _references(
    model: Model, verdict: Verdict, own: np.ndarray, differences: np.ndarray, baselines: np.ndarray
) -> np.ndarray:
    """By covariate, the arm that the others are set against, given the objective's estimates.

    It is the control, unless the few rounds that it ran in would misrank the leader; then it is
    the leader. Where that arm has no estimate, it is the most sampled one.
    """
    chosen = np.where(_misranks(model, verdict, differences), verdict.leaders, baselines)
    usable = (chosen != NONE) & ~np.isnan(own[np.arange(len(chosen)), chosen])
    sampled = model.offered + (verdict.counts + 1) * ~np.isnan(own.ravel())
    return np.where(usable, chosen, sampled.reshape(model.shape).argmax(axis=1))


def _side_by_side(
    model: Model,
    verdict: Verdict,
    own: np.ndarray,
    differences: np.ndarray,
    errors: np.ndarray,
    references: np.ndarray,
) -> np.ndarray:
    """The arms' own averages or, where those mislead, the reference's plus the differences.

    `own` and `differences` are intervals, and `errors` the standard errors of the differences. The
    sum's bound adds the two bounds, so it fails with probability at most 2α, where α <= δ / 2 is
    the risk of one. An arm that never ran beside the reference keeps its own average, and so does
    a metric under a fixed limit, since the limit is on that average.
    """
    rows, comparisons = np.arange(len(references)), model.comparisons
    adjusted = np.clip(own[:, rows, references, None] + differences, *_ranges(model, verdict).T)
    allowed = errors * (_ERRORS_WITH_PERIODS if verdict.periods else _ERRORS_WITHOUT)
    misleads = (np.abs(adjusted[0] - own[0]) > allowed + 1e-9 * np.abs(own[0])).any(axis=1)
    j, fixed = np.nonzero((comparisons.ratio == 0) & (comparisons.metric != 0))
    misleads[j, comparisons.metric[j, fixed]] = False
    misleads[:, 0] |= _misranks(model, verdict, own[0, ..., 0])
    return np.where(misleads[:, None] & ~np.isnan(adjusted[0]), adjusted, own)


def _excess(verdict: Verdict) -> np.ndarray:
    """(3, M, K, L): how far each arm is past each limit, by the bounds that the verdict used."""
    gap, below, above, _, _ = verdict.bounds
    if verdict.void:
        below = above = np.full(gap.shape, np.inf)
    past = np.array([gap, gap - below, gap + above]) - verdict.terms.tolerance
    # The leader's terms say how far inside it is.
    leading = np.arange(gap.shape[1]) == verdict.leaders[:, None]
    return np.where(leading[..., None], -past[[0, 2, 1]], past)[..., 1:]


def _pair_frame(model: Model, verdict: Verdict, means: np.ndarray) -> pd.DataFrame:
    pairs = np.flatnonzero(model.offered)
    statuses, reasons = zip(*explain_arms(model, verdict, means[0]))
    columns: dict[str, Any] = {"n": verdict.counts[pairs], "status": statuses, "reason": reasons}
    for m, metric in enumerate(model.metrics):
        columns |= zip((metric, f"{metric}_low", f"{metric}_high"), means[:, pairs, m])
    return pair_frame(model, pairs, columns)


def _difference_frame(model: Model, differences: np.ndarray, minus: np.ndarray) -> pd.DataFrame:
    j, i, metric = np.nonzero(_compared(model, minus))
    columns: dict[str, Any] = {"metric": [model.metrics[m] for m in metric]}
    columns |= zip(("difference", "low", "high"), differences[:, j, i, metric])
    return pair_frame(model, j * len(model.arms) + i, columns)


def shortfalls(verdict: Verdict) -> np.ndarray:
    """The least tolerance on the objective at which each leader would be certified."""
    terms, (gap, below, _, _, _), leaders = verdict.terms, verdict.bounds, verdict.leaders
    behind = np.nan_to_num(terms.tolerance + below - gap, nan=np.inf, posinf=np.inf)
    behind = np.where(verdict.proved, np.minimum(behind, terms.tolerance), behind)
    infeasible = (terms.proved(gap, below) & ~terms.lead).any(axis=2, keepdims=True)
    worst = np.where(terms.used & terms.lead & ~infeasible, behind, 0).max(axis=(1, 2))
    feasible = verdict.proved[np.arange(len(leaders)), leaders].all(axis=1) & (leaders != NONE)
    return np.where(feasible & (not verdict.void), np.maximum(worst, 0), np.inf)
