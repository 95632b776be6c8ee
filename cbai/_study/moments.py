"""All that is kept of the samples: seven numbers for each pair and metric."""

import numpy as np

from cbai._compile import inlined, kernel

# M2, M3 and M4 are sums of powers of the deviations from the mean.
FIELDS = ("count", "mean", "m2", "m3", "m4", "low", "high")
COUNT, MEAN, M2, M3, M4, LOW, HIGH = range(len(FIELDS))


def no_moments(n_pairs: int, n_metrics: int) -> np.ndarray:
    return np.zeros((n_pairs, n_metrics, len(FIELDS)))


@inlined
def _merge(a: np.ndarray, b: np.ndarray) -> None:
    """Add the moments b to a, expanding both about their common mean."""
    if a[COUNT] == 0:
        a[MEAN], a[LOW], a[HIGH] = b[MEAN], b[LOW], b[HIGH]
    n, apart = a[COUNT] + b[COUNT], b[MEAN] - a[MEAN]
    mean = a[MEAN] + apart * b[COUNT] / n
    m2 = m3 = m4 = 0.0
    for part, d in ((a, -apart * b[COUNT] / n), (b, apart * a[COUNT] / n)):
        m2 += part[M2] + part[COUNT] * d**2
        m3 += part[M3] + 3 * d * part[M2] + part[COUNT] * d**3
        m4 += part[M4] + 4 * d * part[M3] + 6 * d**2 * part[M2] + part[COUNT] * d**4
    a[COUNT], a[MEAN], a[M2], a[M3], a[M4] = n, mean, m2, m3, m4
    a[LOW], a[HIGH] = min(a[LOW], b[LOW]), max(a[HIGH], b[HIGH])


@kernel
def add_moments(total: np.ndarray, pairs: np.ndarray, moments: np.ndarray) -> None:
    """Add moments[at] to total[pairs[at]]."""
    for at in range(len(pairs)):
        for m in range(total.shape[1]):
            if moments[at, m, COUNT] > 0:
                _merge(total[pairs[at], m], moments[at, m])


@kernel
def summarise(counts: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The moments of consecutive groups of rows, whose sizes are `counts` (all positive)."""
    out = np.zeros((len(counts), values.shape[1], len(FIELDS)))
    first = 0
    for at in range(len(counts)):
        stop = first + counts[at]
        for m in range(values.shape[1]):
            # Summing differences from the first value keeps a constant's mean exact.
            low = high = origin = values[first, m]
            offset = m2 = m3 = m4 = 0.0
            for row in range(first, stop):
                offset += values[row, m] - origin
                low, high = min(low, values[row, m]), max(high, values[row, m])
            offset /= counts[at]
            for row in range(first, stop):
                d = values[row, m] - origin - offset
                m2, m3, m4 = m2 + d * d, m3 + d * d * d, m4 + d * d * d * d
            for field, value in enumerate(
                (1.0 * counts[at], origin + offset, m2, m3, m4, low, high)
            ):
                out[at, m, field] = value
        first = stop
    return out
