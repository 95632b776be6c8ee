"""Limits written with a percentage, set against what the metric turns out to be.

`75%` and `2 points` are 0.75 and 0.02, which presumes a rate from 0 to 1. `5% of control` presumes
a positive control. Where that is false, the limit would answer a question that nobody asked.
"""

import numpy as np

from cbai._checks import InputError
from cbai._model.limits import Limit
from cbai._model.model import Model

_STANDARD_ERRORS = 4  # by which a mean must be off, since it is looked at again and again
_ENOUGH = 10  # samples, to go by their own scatter


def require_fit_to_ranges(model: Model) -> None:
    """Refuse a limit that its metric's declared range shows to be misread."""
    for limit in _with_percentages(model):
        low, high = model.ranges[model.metrics.index(limit.metric)]
        if high == np.inf:
            continue
        found = f"its range is {low:g} to {high:g}"
        if limit.presumes_rate and max(-low, high) > _largest_rate(limit):
            raise InputError(_not_a_rate(limit, found))
        if limit.presumes_positive and high <= 0:
            raise InputError(_negative_control(limit, found))


def has_percentages(model: Model) -> bool:
    return bool(_with_percentages(model))


def misread_by_means(model: Model, means: np.ndarray) -> str | None:
    """Why a limit is misread, given true means as (pairs, metrics)."""
    known = model.offered[:, None] & ~np.isnan(means)
    counts = known.astype(float)  # A true mean is like one sample without noise.
    return _misread(model, counts, np.where(known, means, 0), variance=np.zeros(means.shape))


def misread_by_samples(
    model: Model, counts: np.ndarray, means: np.ndarray, m2: np.ndarray
) -> str | None:
    """The same from samples, with their sums of squared deviations. All are (pairs, metrics)."""
    own = np.where(counts >= _ENOUGH, m2 / np.maximum(counts - 1, 1), np.nan)
    variance = np.where(np.isnan(model.sigma), own, np.fmax(own, model.sigma**2))
    usable = (counts > 0) & ~np.isnan(variance)
    counts = np.where(usable, counts, 0)
    means = np.where(usable, means, 0)
    variance = np.where(usable, variance, 0)
    return _misread(model, counts, means, variance)


def _misread(
    model: Model, counts: np.ndarray, means: np.ndarray, variance: np.ndarray
) -> str | None:
    for limit, (j, c) in _with_percentages(model).items():
        m = model.metrics.index(limit.metric)
        total = counts[:, m].sum()
        if limit.presumes_rate and total:
            mean = counts[:, m] @ means[:, m] / total
            error = np.sqrt(counts[:, m] @ variance[:, m]) / total
            if abs(mean) - _STANDARD_ERRORS * error > _largest_rate(limit):
                return _not_a_rate(limit, f"its mean is {mean:.4g}")
        if limit.presumes_positive:
            controls = j * len(model.arms) + model.comparisons.reference[j, c]
            errors = np.sqrt(variance[controls, m] / np.maximum(counts[controls, m], 1))
            plainly_negative = means[controls, m] + _STANDARD_ERRORS * errors < 0
            if plainly_negative.any():
                pair = controls[plainly_negative.argmax()]
                found = f"the mean of {model.name(pair)} is {means[pair, m]:.4g}"
                return _negative_control(limit, found)
    return None


def _with_percentages(model: Model) -> dict[Limit, np.ndarray]:
    """Each such limit, with the covariates that have it and its number as a comparison in each."""
    places: dict[Limit, list[tuple[int, int]]] = {}
    for j, own in enumerate(model.limits):
        for c, limit in enumerate(own, start=1):
            if limit.presumes_rate or limit.presumes_positive:
                places.setdefault(limit, []).append((j, c))
    return {limit: np.transpose(own) for limit, own in places.items()}


def _largest_rate(limit: Limit) -> float:
    """A ratio that is limited to 120%, say, may well pass 1."""
    return max(1, 2 * abs(limit.bound))


def _without_rounding_error(number: float) -> float:
    return float(f"{number:.12g}")


def _not_a_rate(limit: Limit, found: str) -> str:
    in_hundredths = limit._replace(bound=_without_rounding_error(100 * limit.bound))
    return (
        f"constraints: '{limit.as_written}' is for a rate from 0 to 1, which {limit.metric} is "
        f"not: {found}. Write the limit in the metric's own units, as in '{in_hundredths}' on a "
        f"scale of 0 to 100, or '{limit}' if that is meant."
    )


def _negative_control(limit: Limit, found: str) -> str:
    mirrored = limit._replace(ratio=_without_rounding_error(max(2 - limit.ratio, 0)))
    return (
        f"constraints: '{limit.as_written}' takes a share of the control's {limit.metric}, which "
        f"is negative: {found}. That moves the limit to the other side of the control. Write the "
        f"multiple that is meant: '{mirrored}' or '{limit}'."
    )
