"""What makes a told row new: its period, its unit, its place in a named log, or a plan.

Counting a row twice would fake certainty. This file has the rules for names and plans;
`held_periods.py` has those for periods, and `told_units.py` those for units. Where the rules say
that rows are new, `copies.py` may still refuse them.
"""

import numpy as np

from cbai._checks import InputError
from cbai._samples.rows import Rows
from cbai._study import copies
from cbai._study.logs import USE_ANALYZE, Digests, Incoming, Key, Log, fingerprints, log_of
from cbai._study.reading import Reading
from cbai._study.state import State

_HOW = {
    "name": "without period= or unit=",
    "period": "with period= and without unit=",
    "unit": "with unit=",
}
_IF_ALL_NEW = "Only if every row is a new sample, pass another name="


def with_table_of_periods(state: State, rows: Rows, reading: Reading) -> State:
    """Remember a table with periods. No row is dropped here: its period shows if it is new."""
    table = _incoming(state, rows, reading)
    _require_same_key(state, table, reading)
    copies.refuse_copied_periods(state, table)
    return _remembering(state, table.log)


def new_rows(state: State, rows: Rows, reading: Reading) -> tuple[State, Rows]:
    """Remember a table without periods, and drop the rows that were told before."""
    table = _incoming(state, rows, reading)
    _require_same_key(state, table, reading)
    log = table.log
    start = _count_old_rows(state, table)
    tail = rows.take(np.arange(start, log.rows))
    if start == log.rows:
        return state, tail
    copies.refuse_copied_rows(state, table, start, reading)
    if start:  # The tail too, in case it comes again as a table of its own.
        tail_log = log_of(log.name, log.key, table.with_units, table.outcomes, start)
        state = _remembering(state, tail_log)
    # A few rows without a name could come again by chance, so a record would show nothing.
    if log.name is not None or reading.columns.count is not None or log.rows >= copies.MANY:
        state = _remembering(state, log)
    return state, tail


def _count_old_rows(state: State, table: Incoming) -> int:
    """How many rows at the top of the table were told before."""
    known = _known_log(state, table)
    if known is not None:
        _require_same_beginning(known, table)
    if _is_exact_copy(state, table):
        return table.log.rows
    if known is not None:
        return known.rows
    if table.log.key == "unit":
        return 0  # Each unit is looked up later.
    if table.log.name is not None:
        return _rows_told_without_a_name(state, table)
    _require_planned_or_first(state, table.rows)
    return 0


def _incoming(state: State, rows: Rows, reading: Reading) -> Incoming:
    name = reading.name
    if name is None and rows.table.path is not None:
        name = rows.table.path.name
    pair_ids = state.pair_ids[rows.pairs]
    cells = [rows.values]
    if reading.columns.count is not None:
        cells += [rows.sd, rows.counts]
    outcomes = Digests(fingerprints(pair_ids, np.column_stack(cells)))
    with_units = outcomes
    if reading.columns.unit is not None:
        with_units = Digests(fingerprints(pair_ids, np.column_stack([*cells, rows.units])))
    log = log_of(name, _key(reading), with_units, outcomes)
    ends = copies.ends_of(pair_ids, outcomes.fingerprints)
    return Incoming(rows, log._replace(ends=ends), with_units, outcomes)


def _key(reading: Reading) -> Key:
    if reading.columns.unit is not None:
        return "unit"
    return "name" if reading.columns.period is None else "period"


def _remembering(state: State, log: Log) -> State:
    others = tuple(other for other in state.logs if other != log)
    return state._replace(logs=(*others, log))


def _known_log(state: State, table: Incoming) -> Log | None:
    """The last record under the table's name, which is that of the whole log so far."""
    if table.log.name is None:
        return None
    for log in reversed(state.logs):
        if log.name == table.log.name:
            return log
    return None


def _require_same_key(state: State, table: Incoming, reading: Reading) -> None:
    known = _known_log(state, table)
    key = _key(reading)
    if known is not None and known.key not in (key, None):
        raise InputError(
            f"{known.name} was told {_HOW[known.key]}, and now {_HOW[key]}, so its rows could "
            "count twice. Tell it as before, or give the whole log to a new study. "
            f"{_IF_ALL_NEW}"
        )


def _require_same_beginning(known: Log, table: Incoming) -> None:
    if table.with_units.of(0, known.rows) != known.digest:
        raise InputError(
            f"{known.name} does not begin with the {known.rows:,} rows that were told under that "
            "name. A log may only grow at its end: restore the rows that were changed, rounded, "
            f"moved or removed. {USE_ANALYZE}. {_IF_ALL_NEW}"
        )


def _is_exact_copy(state: State, table: Incoming) -> bool:
    own = table.log
    if not any(log.digest == own.digest and log.rows == own.rows for log in state.logs):
        return False
    return own.key == "unit" or copies.is_varied(table, 0, own.rows)


def _rows_told_without_a_name(state: State, table: Incoming) -> int:
    """A study's only table may get its name when it is told for the second time."""
    if len(state.logs) != 1:
        return 0
    first = state.logs[0]
    if first.name is not None or first.key != "name" or first.rows >= table.log.rows:
        return 0
    if table.outcomes.of(0, first.rows) != first.digest:
        return 0
    is_whole_study = table.rows.counts[: first.rows].sum() == state.rounds.counts().sum()
    if is_whole_study and copies.is_varied(table, 0, first.rows):
        return first.rows
    raise InputError(
        f"{table.log.name} begins with {first.rows:,} rows like those that were told without a "
        "name, and they could count twice. Begin a new study, and give name= from the first "
        "table on"
    )


def _require_planned_or_first(state: State, rows: Rows) -> None:
    """Nothing else shows that the rows of a table without a period, a unit or a name are new."""
    rounds = state.rounds
    model = rounds.model
    counts = np.where(model.offered, rows.counts_by_pair(model), 0)
    unexplained = (counts > rounds.owed()) & (rounds.counts() > 0)
    if unexplained.any():
        pair = int(unexplained.argmax())
        raise InputError(
            f"the table has {counts[pair]:,.0f} samples of {model.name(pair)}, which has samples "
            f"already and is owed {rounds.owed()[pair]:,}, so nothing shows that they are new. "
            "Pass period=, unit= or name=: one name for a log that grows at its end, or a new name "
            f"for each batch of new rows. {USE_ANALYZE}"
        )
