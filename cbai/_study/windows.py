"""Units that come back, each followed for the same number of periods."""

import numpy as np

from cbai._samples.rows import Rows
from cbai._study.logs import USE_ANALYZE
from cbai._study.reading import Reading
from cbai._study.state import State
from cbai._study.told_units import unit_keys
from cbai._tables.periods import Periods


def in_windows(
    state: State, rows: Rows, reading: Reading, periods: Periods, window: int | None
) -> tuple[State, Rows]:
    keys = unit_keys(rows.pairs, rows.units, len(state.problem.arms))
    if window is None:
        if reading.whole_log and len(within_windows(rows, keys, 1)[0].pairs) < len(keys):
            note = (
                "Units come back in later periods, so a longer log changes earlier samples. To "
                "look more than once, give window=."
            )
            state = state._replace(notes={**state.notes, "window": note})
        return state, rows
    if window > 1 and not periods.ordered:
        complaint = "window= needs periods whose names show their order, such as dates or numbers"
        rows.table.refuse(0, str(reading.columns.period), complaint)
    rows, waiting = within_windows(rows, keys, window)
    note = f"{waiting:,} units do not count yet, since their window of {window} periods is open."
    if waiting and reading.whole_log:
        return state._replace(notes={**state.notes, "window": note}), rows
    advice = f"{note} Their rows were not kept, and must all be told again. {USE_ANALYZE}."
    return state.cleared("window").warned("window", advice if waiting else None), rows


def within_windows(rows: Rows, keys: np.ndarray, window: int) -> tuple[Rows, int]:
    """The rows in windows that have closed, and the number of units whose window is still open.

    `keys` tells the units apart. A unit in an open window can still change, so it is no evidence.
    """
    distinct, unit = np.unique(keys, return_inverse=True)
    last = rows.periods.max()
    first = np.full(len(distinct), last)
    np.minimum.at(first, unit, rows.periods)
    ends = first + window - 1
    inside = (ends[unit] <= last) & (rows.periods <= ends[unit])
    return rows.take(inside), int((ends > last).sum())
