"""All that is kept of the samples: seven numbers for each pair and channel."""

from typing import NamedTuple

import numpy as np

from cbai._model.model import Model
from cbai._samples.rows import Rows

# The first axis of an array of moments. M2 to M4 are sums of powers of deviations from the mean.
COUNT, MEAN, M2, M3, M4, LOW, HIGH = range(7)


class Round(NamedTuple):
    pairs: np.ndarray  # those that were sampled, in order
    moments: np.ndarray  # (7, len(pairs), channels); all zero where the count is
    period: str | None = None


def merged(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The moments of two sets of values together, each expanded about their common mean."""
    n = a[COUNT] + b[COUNT]
    apart = b[MEAN] - a[MEAN]
    share = b[COUNT] / np.maximum(n, 1)
    out = np.zeros(a.shape)
    out[COUNT] = n
    out[MEAN] = a[MEAN] + apart * share
    for part, d in ((a, -apart * share), (b, apart * (1 - share))):
        shift = part[COUNT] * d * d
        out[M2] += part[M2] + shift
        out[M3] += part[M3] + d * (3 * part[M2] + shift)
        out[M4] += part[M4] + d * (4 * part[M3] + d * (6 * part[M2] + shift))
    out[LOW] = np.minimum(a[LOW], b[LOW])
    out[HIGH] = np.maximum(a[HIGH], b[HIGH])
    for empty, other in ((a[COUNT] == 0, b), (b[COUNT] == 0, a)):
        np.copyto(out, other, where=empty)
    return out


def added(total: np.ndarray, more: Round) -> np.ndarray:
    """A copy of moments that list every pair, with more values in them."""
    before = total.take(more.pairs, axis=1)
    total = total.copy()
    if before[COUNT].any():
        total[:, more.pairs] = merged(before, more.moments)
    else:
        total[:, more.pairs] = more.moments
    return total


def summarise(pairs: np.ndarray, values: np.ndarray) -> Round:
    """The moments of each pair's rows. NaN is no value."""
    if not len(pairs):
        return Round(pairs, np.zeros((7, 0, values.shape[1])))
    if (pairs[1:] < pairs[:-1]).any():
        order = np.argsort(pairs, kind="stable")
        pairs = pairs[order]
        values = values[order]
    starts = np.flatnonzero(np.concatenate([[True], pairs[1:] != pairs[:-1]]))
    sizes = np.diff(starts, append=len(pairs))
    columns = np.ascontiguousarray(values.T)
    absent = np.isnan(columns)
    has_gaps = absent.any()

    def sums(addends: np.ndarray) -> np.ndarray:
        return np.add.reduceat(addends, starts, axis=1)

    def deviations(centres: np.ndarray) -> np.ndarray:
        apart = centres.repeat(sizes, axis=1)
        np.subtract(columns, apart, out=apart)  # A new array would take longer than the sum.
        if has_gaps:
            apart[absent] = 0
        return apart

    low = np.fmin.reduceat(columns, starts, axis=1)
    high = np.fmax.reduceat(columns, starts, axis=1)
    n = np.broadcast_to(sizes, low.shape)
    if has_gaps:
        n = n - sums(absent)
    # Summing differences from the least value keeps a constant's mean exact.
    mean = low + sums(deviations(low)) / np.maximum(n, 1)
    d = deviations(mean)
    square = d * d
    m2 = sums(square)
    m3 = sums(np.multiply(square, d, out=d))
    m4 = sums(np.multiply(square, square, out=square))
    moments = np.where(n > 0, [n, mean, m2, m3, m4, low, high], 0.0)
    return Round(pairs[starts], moments.transpose(0, 2, 1))


def summarise_rows(model: Model, rows: Rows) -> Round:
    """The moments of rows that each stand for `counts` samples."""
    if (rows.counts == 1).all():
        return summarise(rows.pairs, rows.values)
    order = np.argsort(rows.pairs, kind="stable")
    pairs = rows.pairs[order]
    moments = _implied_moments(model, rows)[:, order]
    # Merge neighbours of one pair, two by two, until each pair has one row.
    while True:
        same_as_next = pairs[1:] == pairs[:-1]
        if not same_as_next.any():
            return Round(pairs, moments)
        rank = np.arange(len(pairs)) - np.searchsorted(pairs, pairs)
        kept = rank % 2 == 0
        left = np.flatnonzero(same_as_next & kept[:-1])
        moments[:, left] = merged(moments[:, left], moments[:, left + 1])
        pairs = pairs[kept]
        moments = moments[:, kept]


def _implied_moments(model: Model, rows: Rows) -> np.ndarray:
    """A summary is taken as two-valued if its range or its sd says so, and else as Gaussian.

    Only the third and fourth moments of a rare amount are larger than that.
    """
    n, mean = np.broadcast_arrays(rows.counts[:, None] * 1.0, rows.values)
    ranged = np.isfinite(model.ranges[:, 1])
    low = np.where(ranged, model.ranges[:, 0], 0.0)
    high = np.where(ranged, model.ranges[:, 1], 1.0)
    widest = (mean - low) * (high - mean)  # the variance, were every value `low` or `high`

    # The slack allows for either divisor, n or n - 1, and for a few printed digits.
    slack = (0.005 + 1.01 / np.maximum(n - 1, 1)) * widest
    sd_says_so = np.abs(rows.sd**2 - widest) <= slack
    whole_total = np.abs(n * mean - np.round(n * mean)) <= 1e-3 * n
    at_ends = np.where(ranged, sd_says_so | np.isnan(rows.sd), sd_says_so & whole_total)
    at_ends &= (widest > 0) & (n > 1)

    sigma = np.where(ranged, 0, model.sigma[rows.pairs])  # Beside a range, it only aims the bets.
    sd = np.nan_to_num(np.where(np.isnan(rows.sd), sigma, rows.sd))
    higher = _gaussian(n, mean, sd)

    is_rare = _seems_a_rare_amount(n, mean, sd**2) & ~ranged & np.isnan(sigma)
    jump = sd**2 / np.where(is_rare, mean, 1)  # from the mean up to the one value besides 0
    m2 = higher[0]
    higher[1] = np.where(is_rare, m2 * (jump - mean), higher[1])
    higher[2] = np.where(is_rare, m2 * (jump**2 - jump * mean + mean**2), higher[2])

    higher = np.where(at_ends, _two_valued(n, mean, low, high), higher)
    return np.where(np.isnan(mean), 0.0, np.concatenate([[n, mean], higher]))


def _two_valued(n: np.ndarray, mean: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """M2, M3, M4, LOW and HIGH of n values that are each `low` or `high`."""
    down = mean - low
    up = high - mean
    m2 = n * down * up
    m3 = m2 * (up - down)
    m4 = m2 * (up**2 - up * down + down**2)
    return np.array(np.broadcast_arrays(m2, m3, m4, low, high))


def _gaussian(n: np.ndarray, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """The same of n Gaussian values, which are taken to reach three sd."""
    m2 = (n - 1) * sd**2
    m4 = 3 * m2**2 / n
    reach = np.where(n > 1, 3 * sd, 0)
    return np.array([m2, np.zeros_like(m2), m4, mean - reach, mean + reach])


def _seems_a_rare_amount(n: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Where the sd is over five times the mean, of a metric that may never be negative.

    Such a mean rests on a few large values, as that of spend does. The lightest tails that it can
    have are those of a value that is mostly 0, and otherwise always the same.
    """
    # Without negative values, (Σx)² >= Σx². Half of that allows for rounded summaries.
    has_negatives = (mean < 0) | (n * mean**2 < variance / 2)
    return (variance > 25 * mean**2) & ~has_negatives.any(axis=0)
