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
    n, apart = a[COUNT] + b[COUNT], b[MEAN] - a[MEAN]
    share = b[COUNT] / np.maximum(n, 1)
    out = np.zeros(a.shape)
    out[COUNT], out[MEAN] = n, a[MEAN] + apart * share
    for part, d in ((a, -apart * share), (b, apart * (1 - share))):
        shift = part[COUNT] * d * d
        out[M2] += part[M2] + shift
        out[M3] += part[M3] + d * (3 * part[M2] + shift)
        out[M4] += part[M4] + d * (4 * part[M3] + d * (6 * part[M2] + shift))
    out[LOW], out[HIGH] = np.minimum(a[LOW], b[LOW]), np.maximum(a[HIGH], b[HIGH])
    for empty, other in ((a[COUNT] == 0, b), (b[COUNT] == 0, a)):
        np.copyto(out, other, where=empty)
    return out


def added(total: np.ndarray, more: Round) -> np.ndarray:
    """A copy of moments that list every pair, with more values in them."""
    total, before = total.copy(), total.take(more.pairs, axis=1)
    total[:, more.pairs] = merged(before, more.moments) if before[COUNT].any() else more.moments
    return total


def summarise(pairs: np.ndarray, values: np.ndarray) -> Round:
    """The moments of each pair's rows. NaN is no value."""
    if not len(pairs):
        return Round(pairs, np.zeros((7, 0, values.shape[1])))
    if (pairs[1:] < pairs[:-1]).any():
        order = np.argsort(pairs, kind="stable")
        pairs, values = pairs[order], values[order]
    starts = np.flatnonzero(np.concatenate([[True], pairs[1:] != pairs[:-1]]))
    sizes, columns = np.diff(starts, append=len(pairs)), np.ascontiguousarray(values.T)
    absent = np.isnan(columns)

    def sums(addends: np.ndarray) -> np.ndarray:
        return np.add.reduceat(addends, starts, axis=1)

    def deviations(centres: np.ndarray) -> np.ndarray:
        apart = columns - centres.repeat(sizes, axis=1)
        apart[absent] = 0
        return apart

    low, high = (end.reduceat(columns, starts, axis=1) for end in (np.fmin, np.fmax))
    n = sizes - (sums(absent) if absent.any() else np.zeros(low.shape))
    # Summing differences from the least value keeps a constant's mean exact.
    mean = low + sums(deviations(low)) / np.maximum(n, 1)
    d = deviations(mean)
    square = d * d
    moments = np.array([n, mean, sums(square), sums(square * d), sums(square * square), low, high])
    return Round(pairs[starts], np.where(n > 0, moments, 0.0).transpose(0, 2, 1))


def summarise_rows(model: Model, rows: Rows) -> Round:
    """The moments of rows that each stand for `counts` samples."""
    if (rows.counts == 1).all():
        return summarise(rows.pairs, rows.values)
    order = np.argsort(rows.pairs, kind="stable")
    pairs, moments = rows.pairs[order], _implied_moments(model, rows)[:, order]
    # Merge neighbours of one pair, two by two, until each pair has one row.
    while (same := pairs[1:] == pairs[:-1]).any():
        rank = np.arange(len(pairs)) - np.searchsorted(pairs, pairs)
        left = np.flatnonzero(same & (rank[:-1] % 2 == 0))
        moments[:, left] = merged(moments[:, left], moments[:, left + 1])
        pairs, moments = pairs[rank % 2 == 0], moments[:, rank % 2 == 0]
    return Round(pairs, moments)


def _implied_moments(model: Model, rows: Rows) -> np.ndarray:
    """A summary is taken as two-valued if its range or its sd says so, and else as Gaussian.

    Only the third and fourth moments of a rare amount are larger than that.
    """
    n, mean = np.broadcast_arrays(rows.counts[:, None] * 1.0, rows.values)
    variance = np.where(np.isnan(rows.sd), np.nan, rows.sd**2)
    ranged = np.isfinite(model.ranges[:, 1])
    low, high = np.where(ranged, model.ranges.T, [[0.0], [1.0]])
    down, up = mean - low, high - mean
    # The slack allows for either divisor, n or n - 1, and for a few printed digits.
    at_ends = np.abs(variance - down * up) <= (0.005 + 1.01 / np.maximum(n - 1, 1)) * down * up
    at_ends &= ranged | (np.abs(n * mean - np.round(n * mean)) <= 1e-3 * n)
    at_ends = (at_ends | (np.isnan(variance) & ranged)) & (down * up > 0) & (n > 1)
    sigma = np.where(ranged, 0, model.sigma[rows.pairs])  # Beside a range, it only aims the bets.
    variance = np.nan_to_num(np.where(np.isnan(variance), sigma**2, variance))
    m2, reach = (n - 1) * variance, 3 * np.sqrt(variance) * (n > 1)
    gaussian = [m2, 0 * m2, 3 * m2**2 / n, mean - reach, mean + reach]
    is_rare = _seems_a_rare_amount(n, mean, variance) & ~ranged & np.isnan(sigma)
    jump = variance / np.where(is_rare, mean, 1)  # from the mean up to the one value besides 0
    gaussian[1] = np.where(is_rare, m2 * (jump - mean), gaussian[1])
    gaussian[2] = np.where(is_rare, m2 * (jump**2 - jump * mean + mean**2), gaussian[2])
    m2 = n * down * up
    ends = [m2, m2 * (up - down), m2 * (up**2 - up * down + down**2), 0 * m2 + low, 0 * m2 + high]
    moments = np.concatenate([[n, mean], np.where(at_ends, ends, gaussian)])
    return np.where(np.isnan(mean), 0.0, moments)


def _seems_a_rare_amount(n: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Where the sd is over five times the mean, of a metric that may never be negative.

    Such a mean rests on a few large values, as that of spend does. The lightest tails that it can
    have are those of a value that is mostly 0, and otherwise always the same.
    """
    # Without negative values, (Σx)² >= Σx². Half of that allows for rounded summaries.
    has_negatives = (mean < 0) | (n * mean**2 < variance / 2)
    return (variance > 25 * mean**2) & ~has_negatives.any(axis=0)
