"""Rows that each sum up many samples, and the ways in which such a row can mislead."""

import re

import numpy as np

from cbai._checks import InputError
from cbai._model.model import Model
from cbai._tables.cells import Cells, may_hold_text
from cbai._tables.table import Table

_TOTAL = re.compile(r"(.* )?(sub)?totals?:?|\(?all\)?|overall|sum", re.IGNORECASE)
_MEANS_NOT_TOTALS = "with count=, a metric's column holds means, not totals: divide it by the count"
_LARGE = 30  # samples in a row, from which on its total is unlike its mean


def read_summaries(
    model: Model, table: Table, pairs: np.ndarray, count: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's means, standard deviations and count."""
    sd_names = [f"{metric}_sd" for metric in model.metrics]
    counts = table.counts(count, beside=[*model.metrics, *sd_names])
    has_samples = model.offered[pairs] & (counts > 0)
    needed = model.measured[pairs] & has_samples[:, None]
    ranged = np.isfinite(model.ranges[:, 1])
    noise_unknown = np.isnan(model.sigma[pairs]) & ~ranged
    needs_sd = needed & noise_unknown & (counts > 1)[:, None]
    for metric, name, wanted in zip(model.metrics, sd_names, needs_sd.any(axis=0)):
        if wanted and table.has(metric) and not table.has(name):
            raise InputError(
                f"{table.source} has no column {name!r}. With count=, {metric!r} must hold means, "
                "not totals, and needs that column, a sigma, or a range: "
                f"ranges={{{metric!r}: (0, 1)}} for a rate"
            )
    both = table.numbers([*model.metrics, *sd_names], np.hstack([needed, needs_sd]))
    both[counts == 0] = np.nan
    means, sd = np.hsplit(both, 2)
    if (sd < 0).any():
        row, m = np.argwhere(sd < 0)[0]
        table.refuse(row, sd_names[m], "an sd cannot be negative")
    outside = model.out_of_range(means)
    if outside:
        row, m, complaint = outside
        table.refuse(row, model.metrics[m], f"{complaint}; {_MEANS_NOT_TOTALS}")

    spread = np.where(np.isnan(sd), model.sigma[pairs], sd)
    for m, metric in enumerate(model.metrics):
        given = ~np.isnan(means[:, m])
        large = given & (counts >= _LARGE)
        # Values that keep to a range, with a stated noise, are means by the user's own word.
        vouched = ranged[m] and not np.isnan(spread[large, m]).any()
        are_totals = _are_event_counts(means[large, m], sd[large, m], counts[large])
        if not are_totals and not vouched:
            are_totals = _like_totals(means[large, m], spread[large, m], counts[large])
        if are_totals:
            advice = (
                f"If they are means, give {metric!r} a range, and its column {sd_names[m]!r}, "
                "which holds the sd of one sample and not a standard error"
            )
            complaint = f"these look like totals; {_MEANS_NOT_TOTALS}. {advice}"
            table.refuse(int(large.argmax()), metric, complaint)
        low, high = model.ranges[m]
        largest_sd = np.sqrt(np.abs((means[:, m] - low) * (high - means[:, m])))
        noise = np.fmin(spread[:, m], largest_sd)
        _refuse_rounding(table.take(given), metric, means[given, m], noise[given], counts[given])
    return means, sd, counts.astype(np.int64)


def totals_among(cells: Cells) -> np.ndarray:
    """By row: whether its cell is a word such as Total. Alone, such rows sum up nothing else."""
    if not may_hold_text(cells.distinct):
        return np.zeros(len(cells.codes), bool)
    texts = [str(cell).strip() for cell in cells.distinct.tolist()]
    codes = [code for code, text in enumerate(texts) if _TOTAL.fullmatch(text)]
    totals = np.isin(cells.codes, codes)
    return np.zeros_like(totals) if totals.all() else totals


def _are_event_counts(values: np.ndarray, sd: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the values are whole, and `sd` is that of a 0/1 outcome with so many ones."""
    if not (values > 1).any() or (values % 1).any():
        return False
    rate = values / counts
    return np.allclose(sd**2, rate * (1 - rate), rtol=0.05, atol=0)


def _like_totals(values: np.ndarray, spread: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the values would be odd as means, and ordinary once divided by their counts."""
    if len(values) < 2:
        return False
    divided = values / counts
    if (spread > 0).all():
        is_huge = np.abs(values) > 100 * spread
        # The total of a small group is fewer times its sd, but leaves a mean that is not tiny.
        is_small_total = (np.abs(values) > 10 * spread) & (np.abs(divided) > 0.05 * spread)
        mostly_large = (is_huge | is_small_total).mean() > 0.5
        # As means, they lie so far apart that no test is needed. Divided, they overlap.
        far_apart = np.ptp(values) > 5 * spread.max()
        overlap = np.ptp(divided) < 0.5 * spread.max()
        if mostly_large and far_apart and overlap:
            return True
    # True means can grow with their counts too, but are seldom ten times their sd.
    if len(values) < 3 or (values <= 1).any() or (values < 10 * spread).any():
        return False
    # Totals are in proportion to their counts, so dividing leaves little of the counts' variation.
    range_of_counts = np.ptp(np.log(counts))
    range_of_divided = np.ptp(np.log(divided))
    return range_of_counts > max(0.4, 4 * range_of_divided)


def _refuse_rounding(
    table: Table, metric: str, means: np.ndarray, noise: np.ndarray, counts: np.ndarray
) -> None:
    """Rounding that is coarser than the standard error can pass for a difference."""
    decimals = _decimals_shown(means)
    if decimals is None:
        return
    step = 10.0**-decimals
    standard_error = noise / np.sqrt(counts)
    # A whole number of events over the count is exact, however few digits it has.
    digits = np.rint(means / step)
    events = digits * counts / 10.0**decimals
    is_exact = events % 1 == 0
    varies = noise > 1e-9 * np.abs(means)
    coarse = (counts > 1) & varies & (step > standard_error) & ~is_exact
    if coarse.any():
        row = int(coarse.argmax())
        complaint = (
            f"{means[row]:g} is rounded to {step[row]:g}, yet the standard error of a mean of "
            f"{counts[row]:,.0f} is {standard_error[row]:.1g}, so rounding could pass for a "
            "difference. Export more digits, or divide the total by the count"
        )
        table.refuse(row, metric, complaint)


def _decimals_shown(values: np.ndarray) -> np.ndarray | None:
    """The decimals to which each was rounded, whether the column fixes those or its digits.

    A value may end in zeros by chance, so the longest speaks for all. None if that is very long.
    """
    decimals = np.full(len(values), np.inf)
    for places in range(9, -1, -1):
        rounded = np.round(values, places)
        same = np.isclose(rounded, values, rtol=1e-14, atol=0)
        with np.errstate(over="ignore"):
            same_as_float32 = rounded.astype(np.float32) == values
        decimals[same | same_as_float32] = places
    nonzero = values != 0
    if np.isinf(decimals).any() or not nonzero.any():
        return None
    sizes = np.where(nonzero, np.abs(values), 1)
    magnitude = np.floor(np.log10(sizes))
    significant = (decimals + magnitude)[nonzero].max()
    return np.clip(significant - magnitude, 0, decimals.max())
