"""Units that come back, each followed for the same number of periods."""

import numpy as np

from cbai._samples.rows import Rows
from cbai._samples.units import Units, group_rows, unit_keys
from cbai._study.reading import Reading
from cbai._study.state import OpenWindows, State
from cbai._study.told_units import refuse_unit, require_one_covariate
from cbai._tables.periods import Periods


def in_windows(state: State, rows: Rows, reading: Reading, periods: Periods) -> tuple[State, Rows]:
    """The rows in windows that have closed. A unit whose window is open can still change."""
    model = state.rounds.model
    column = str(reading.columns.period)
    unit_column = str(reading.columns.unit)
    if reading.window is None:
        _require_one_period(rows, unit_column)
        return state, rows
    if model.paired:
        units = group_rows(rows, unit_keys(rows.pairs, rows.units, len(model.arms)))
    else:
        units = group_rows(rows, rows.units)
        require_one_covariate(model, rows, units, unit_column)
    times = _clock(rows, column, periods, reading.window)[rows.periods]
    ends = times[units.first] + reading.window - 1
    if reading.whole_log:  # The log may have been exported during its last period.
        closed = ends < times.max()
    else:
        _require_waiting_rows(state, rows, column, periods)
        _require_finished(rows, units, column, periods)
        closed = ends <= times.max()
    inside = closed[units.of_row] & (times <= ends[units.of_row])
    waiting = rows.periods[units.first][~closed]
    return _with_note(state, waiting, periods, reading.whole_log), rows.take(inside)


def _require_one_period(rows: Rows, column: str) -> None:
    units = group_rows(rows, unit_keys(rows.pairs, rows.units))
    later = rows.periods != units.as_in_first_row(rows.periods)
    if later.any():
        complaint = (
            "comes back in a later period, and those who came first have had longer to. Pass "
            "window=, the number of days or periods for which each unit is followed"
        )
        refuse_unit(rows, int(later.argmax()), column, complaint)


def _clock(rows: Rows, column: str, periods: Periods, window: int) -> np.ndarray:
    """Each period's place in time. A day or a number counts even if it has no rows."""
    if periods.kind == "times":
        complaint = (
            f"these are times, and window={window} counts days. Round them down to days, as with "
            f"frame[{column!r}].dt.floor('D'). For a window of hours, number the hours 1, 2, 3"
        )
        rows.table.refuse(0, column, complaint)
    if window > 1 and not periods.ordered:
        complaint = "window= needs periods whose names show their order, such as dates or numbers"
        rows.table.refuse(0, column, complaint)
    if window == 1 or periods.kind == "text":
        return np.arange(len(periods.names))
    by_number = periods.ordinals is None
    clock = np.array(periods.names, float) if periods.ordinals is None else periods.ordinals
    steps = np.diff(clock)
    sparse = len(steps) > 0 and steps.min() >= 7  # weeks named by their Mondays, or seconds
    jumps = by_number and ((steps % 1).any() or (steps > 31).any())  # 202652 before 202701
    if sparse or jumps:
        complaint = (
            f"window={window} counts in steps of one {'' if by_number else 'day '}"
            f"along this column, and its periods lie up to {steps.max():g} apart. "
            "If each is one step, number them 1, 2, 3; else give each row its date"
        )
        rows.table.refuse(0, column, complaint)
    return clock


def _require_finished(rows: Rows, units: Units, column: str, periods: Periods) -> None:
    """A study is told periods that are over. One that has far too few new units may not be."""
    arrivals = np.bincount(rows.periods[units.first], minlength=len(periods.names))
    fewest = arrivals[:-1].min() if len(arrivals) > 1 else 0
    last_is_short = fewest >= 50 and 0 < arrivals[-1] < fewest / 2
    if periods.ordered and last_is_short:
        complaint = (
            f"the last period, {periods.names[-1]}, has {arrivals[-1]:,} new units and every other "
            f"at least {fewest:,}, so it may be unfinished, which would cut windows short. Leave "
            "it out until a later period has begun"
        )
        rows.table.refuse(int(rows.periods.argmax()), column, complaint)


def _require_waiting_rows(state: State, rows: Rows, column: str, periods: Periods) -> None:
    """Without their first rows, only those units that came back would be seen, and as new ones."""
    if state.open_windows is None:
        return
    since = state.open_windows.since
    if since is not None and since not in periods.names:
        complaint = (
            f"the units from {since} on had open windows in the last table, so their rows were "
            "not kept. Tell the whole log again; its closed periods add nothing"
        )
        rows.table.refuse(0, column, complaint)


def _with_note(state: State, waiting: np.ndarray, periods: Periods, whole_log: bool) -> State:
    """`waiting` holds the first period of each unit whose window is open."""
    if not len(waiting):
        return state._replace(open_windows=None)
    since = periods.names[waiting.min()]
    note = f"{len(waiting):,} units, from {since} on, do not count yet: their windows are open."
    if whole_log:
        note += " The log's last period is taken as unfinished."
    else:
        note += " Their rows were not kept, and must come again in the next table."
    return state._replace(open_windows=OpenWindows(since, note))
