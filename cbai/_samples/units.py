"""The many rows of a user, or of another unit, as one sample."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbai._checks import InputError, position
from cbai._model.model import Model
from cbai._samples.rows import Rows

_AGGREGATES = ("mean", "sum", "max", "min")


class Units(NamedTuple):
    """Rows grouped by their unit and pair."""

    of_row: np.ndarray  # by row, the number of its group
    first: np.ndarray  # by group, a row of its earliest period

    def as_in_first_row(self, values: np.ndarray) -> np.ndarray:
        """By row: the value that its group's first row has."""
        return values[self.first][self.of_row]


def read_aggregate(given: Any, metrics: Sequence[str]) -> list[str | None]:
    """How each metric's rows become a unit's value, or None where that is not said."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"aggregate must map metrics to one of {_AGGREGATES}; got {given!r}")
    aggregates: list[str | None] = [None] * len(metrics)
    for metric, aggregate in (given or {}).items():
        at = position(f"aggregate[{metric!r}]", aggregate, _AGGREGATES)
        m = position("aggregate", metric, metrics)
        aggregates[m] = _AGGREGATES[at]
    return aggregates


def unit_keys(pairs: np.ndarray, units: np.ndarray, group_size: int = 1) -> np.ndarray:
    """One key for a unit in each group of pairs. Saved studies hold these: never change them."""
    groups = (pairs // group_size).astype(np.int64)
    return units ^ (groups * 0x2545F4914F6CDD1D)


def group_rows(rows: Rows, keys: np.ndarray) -> Units:
    """One group for each key."""
    of_row, distinct = pd.factorize(keys)
    n_rows = len(keys)
    rank = rows.periods * n_rows + np.arange(n_rows)  # by period, and then by position
    earliest = np.full(len(distinct), np.iinfo(np.int64).max)
    np.minimum.at(earliest, of_row, rank)
    return Units(of_row, first=earliest % max(n_rows, 1))


def unit_samples(rows: Rows, aggregates: Sequence[str | None], units: Units | None = None) -> Rows:
    """One row for each unit and pair, in the period of its first. None stands for the mean."""
    if units is None:
        units = group_rows(rows, unit_keys(rows.pairs, rows.units))
    samples = rows.take(units.first)
    combined = samples.values.T.copy()
    sizes = np.bincount(units.of_row)
    for aggregate, own, values in zip(aggregates, combined, rows.values.T):
        if aggregate == "sum":
            own[:] = np.bincount(units.of_row, weights=values)
        elif aggregate == "max":
            np.fmax.at(own, units.of_row, values)
        elif aggregate == "min":
            np.fmin.at(own, units.of_row, values)
        else:  # Summing differences from the first value keeps a constant's mean exact.
            from_first = values - own[units.of_row]
            own += np.bincount(units.of_row, weights=from_first) / sizes
    return samples._replace(values=combined.T)


def require_aggregate(
    model: Model, rows: Rows, units: Units, aggregates: Sequence[str | None]
) -> None:
    """The mean of a unit's rows can rank arms the other way from their sum. Neither is assumed."""
    if len(units.first) == len(rows.pairs):
        return
    unsaid = [m for m, aggregate in enumerate(aggregates) if aggregate is None]
    differs = {}
    for m in unsaid:
        values = rows.values[:, m]
        differs[m] = np.abs(values - units.as_in_first_row(values)) > 0  # False where NaN
    needed = [m for m in unsaid if differs[m].any()]
    if needed:
        metric = model.metrics[needed[0]]
        example = {model.metrics[m]: "sum" for m in needed}
        complaint = (
            f"{metric!r} differs among the rows of one unit. Say what they come to: "
            f"aggregate={example} for a total, 'max' for whether it ever happened, 'min', or 'mean'"
        )
        rows.table.refuse(int(differs[needed[0]].argmax()), metric, complaint)
    if len(unsaid) == len(aggregates) and not model.paired:
        _require_even_rows(model, rows, units)


def _require_even_rows(model: Model, rows: Rows, units: Units) -> None:
    """Rows that are all alike still have a sum, which grows with their number."""
    pairs = rows.pairs[units.first]
    sizes = pd.Series(np.bincount(units.of_row))
    start = rows.periods[units.first]
    # A cohort is a covariate's units that began in one period.
    cohort = sizes.groupby([pairs // len(model.arms), start])
    share = sizes.groupby([pairs, start]).transform("size") / cohort.transform("size")
    # Each pair's excess of rows, and its variance were a cohort's units dealt to arms at random.
    excess = np.bincount(pairs, weights=sizes - cohort.transform("mean"))
    cohort_variance = cohort.transform("var").fillna(0)
    variance = np.bincount(pairs, weights=cohort_variance * (1 - share))
    score = excess / np.sqrt(variance + 1e-9)
    threshold = np.sqrt(16 + 2 * np.log(model.n_pairs))  # passed by chance under 1 time in 10,000
    if score.max() >= threshold:
        raise InputError(
            f"{rows.table.source}: units have plainly more rows under "
            f"{model.name(int(score.argmax()))} than under the others, so the mean of a unit's "
            "rows can rank arms the other way from their sum. Say which is meant: "
            f"aggregate={{{model.metrics[0]!r}: 'sum'}}, or 'mean'"
        )
