"""The many rows of a user, or of another unit, as one sample."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbai._checks import InputError, position
from cbai._model.model import Model
from cbai._samples.rows import Rows

_AGGREGATES = ("mean", "sum", "max", "min")


def read_aggregate(given: Any, metrics: Sequence[str]) -> list[str]:
    """How each metric's rows become a unit's value."""
    if not isinstance(given, Mapping | None):
        raise InputError(f"aggregate must map metrics to one of {_AGGREGATES}; got {given!r}")
    ways = ["mean"] * len(metrics)
    for metric, way in (given or {}).items():
        known = _AGGREGATES[position(f"aggregate[{metric!r}]", way, _AGGREGATES)]
        ways[position("aggregate", metric, metrics)] = known
    return ways


def unit_samples(rows: Rows, ways: Sequence[str] = ()) -> Rows:
    """One row for each unit and pair, in the period of its first; their mean, if not `ways`."""
    order = np.lexsort((rows.periods, rows.units, rows.pairs))
    keys = np.column_stack([rows.pairs, rows.units])[order]
    starts = np.flatnonzero(np.diff(keys, axis=0, prepend=-1).any(axis=1))
    sizes, values = np.diff(starts, append=len(order)), rows.values[order]
    # Summing differences from the first value keeps a constant's mean exact.
    apart = values - values[starts].repeat(sizes, axis=0)
    combined = values[starts] + np.add.reduceat(apart, starts) / sizes[:, None]
    for m, way in enumerate(ways):
        if combine := {"sum": np.add, "max": np.maximum, "min": np.minimum}.get(way):
            combined[:, m] = combine.reduceat(values[:, m], starts)
    return rows.take(order[starts])._replace(values=combined)


def uneven_rows(model: Model, rows: Rows) -> str | None:
    """A warning if an arm's units have plainly more rows than others that began beside them."""
    frame = pd.DataFrame({"pair": rows.pairs, "unit": rows.units, "period": rows.periods})
    units = frame.groupby(["pair", "unit"], as_index=False)["period"].agg(["min", "size"])
    cohort = units["size"].groupby([units["pair"] // len(model.arms), units["min"]])
    share = units.groupby(["pair", "min"])["size"].transform("size") / cohort.transform("size")
    # Each pair's excess of rows, and its variance were a cohort's units dealt to arms at random.
    excess = np.bincount(units["pair"], units["size"] - cohort.transform("mean"))
    variance = np.bincount(units["pair"], cohort.transform("var").fillna(0) * (1 - share))
    score = excess / np.sqrt(variance + 1e-9)
    if score.max() < np.sqrt(16 + 2 * np.log(model.n_pairs)):  # by chance, under 1 in 10,000
        return None
    return (
        f"Units have plainly more rows under {model.name(int(score.argmax()))} than under the "
        "others. A unit's sample is the mean of its rows, which can rank arms the other way from "
        f"their sum. Say which is meant: aggregate={{{model.metrics[0]!r}: 'sum'}}, or 'mean'."
    )
