"""Rows that each sum up many samples, and the ways in which such a row can mislead."""

import re

import numpy as np

from cbai._checks import InputError
from cbai._model.model import Model
from cbai._tables.cells import Cells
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
    needed = model.measured[pairs] & (model.offered[pairs] & (counts > 0))[:, None]
    ranged = np.isfinite(model.ranges[:, 1])
    needs_sd = needed & np.isnan(model.sigma[pairs]) & ~ranged & (counts > 1)[:, None]
    for metric, name, wanted in zip(model.metrics, sd_names, needs_sd.any(axis=0)):
        if wanted and table.has(metric) and not table.has(name):
            raise InputError(
                f"{table.source} has no column {name!r}. With count=, {metric!r} must hold means, "
                "not totals, and needs that column, a sigma, or a range: "
                f"ranges={{{metric!r}: (0, 1)}} for a rate"
            )
    both = table.numbers([*model.metrics, *sd_names], np.hstack([needed, needs_sd]))
    means, sd = np.hsplit(np.where(counts[:, None] > 0, both, np.nan), 2)
    for row, m in np.argwhere(sd < 0):
        table.refuse(row, sd_names[m], "an sd cannot be negative")
    outside = model.out_of_range(means)
    if outside:
        table.refuse(outside[0], model.metrics[outside[1]], f"{outside[2]}; {_MEANS_NOT_TOTALS}")
    spread = np.where(np.isnan(sd), model.sigma[pairs], sd)
    for m, metric in enumerate(model.metrics):
        given = ~np.isnan(means[:, m])
        large = given & (counts >= _LARGE)
        # Values that keep to a range, with a stated noise, are means by the user's own word.
        vouched = ranged[m] and not np.isnan(spread[large, m]).any()
        if _count_events(means[large, m], sd[large, m], counts[large]) or (
            not vouched and _like_totals(means[large, m], spread[large, m], counts[large])
        ):
            advice = (
                f"If they are means, give {metric!r} a range, and its column {sd_names[m]!r}, "
                "which holds the sd of one sample and not a standard error"
            )
            complaint = f"these look like totals; {_MEANS_NOT_TOTALS}. {advice}"
            table.refuse(int(large.argmax()), metric, complaint)
        low, high = model.ranges[m]
        widest = np.sqrt(np.abs((means[:, m] - low) * (high - means[:, m])))
        noise = np.fmin(spread[:, m], widest)
        _refuse_rounding(table.take(given), metric, means[given, m], noise[given], counts[given])
    return means, sd, counts.astype(np.int64)


def totals_among(cells: Cells) -> np.ndarray:
    """By row: whether its cell is a word such as Total. Alone, such rows sum up nothing else."""
    if cells.distinct.dtype.kind in "biufM":
        return np.zeros(len(cells.codes), bool)
    words = [bool(_TOTAL.fullmatch(str(cell).strip())) for cell in cells.distinct.tolist()]
    totals = np.isin(cells.codes, np.flatnonzero(words))
    return totals & ~totals.all()


def _count_events(values: np.ndarray, sd: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the values are whole, and `sd` is that of a 0/1 outcome with so many ones."""
    if not (values > 1).any() or (values % 1).any():
        return False
    rate = values / counts
    return np.allclose(sd**2, rate * (1 - rate), rtol=0.05, atol=0)


def _like_totals(values: np.ndarray, spread: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the values would be odd as means, and ordinary once divided by their counts."""
    if len(values) < 2:
        return False
    each = values / counts
    if (spread > 0).all():
        # The total of a small group is fewer times its sd, but leaves a mean that is not tiny.
        is_small_total = (np.abs(values) > 10 * spread) & (np.abs(each) > 0.05 * spread)
        huge = (is_small_total | (np.abs(values) > 100 * spread)).mean() > 0.5
    else:
        huge = False
    # As means, they lie so far apart that no test is needed. Divided, they overlap.
    if huge and np.ptp(values) > 5 * spread.max() and np.ptp(each) < 0.5 * spread.max():
        return True
    # True means can grow with their counts too, but are seldom ten times their sd.
    if len(values) < 3 or (values <= 1).any() or (values < 10 * spread).any():
        return False
    return np.ptp(np.log(counts)) > max(0.4, 4 * np.ptp(np.log(each)))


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
    varies = noise > 1e-9 * np.abs(means)
    coarse = (counts > 1) & varies & (step > standard_error) & (events % 1 != 0)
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
            decimals[same | (rounded.astype(np.float32) == values)] = places
    nonzero = values != 0
    if np.isinf(decimals).any() or not nonzero.any():
        return None
    magnitude = np.floor(np.log10(np.abs(np.where(nonzero, values, 1))))
    significant = (decimals + magnitude)[nonzero].max()
    return np.clip(significant - magnitude, 0, decimals.max())
