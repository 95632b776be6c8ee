"""What makes a told row new: its period, its unit, its place in a named log, or a plan.

Counting a row twice would fake certainty. This file has the rules for names and plans;
`held_periods.py` has those for periods, and `told_units.py` those for units.
"""

import numpy as np

from cbai._checks import InputError, position
from cbai._samples.rows import Rows
from cbai._study import copies
from cbai._study.held_periods import held_periods
from cbai._study.logs import USE_ANALYZE, Digests, Key, Log, fingerprints, log_of
from cbai._study.reading import Reading
from cbai._study.state import State

_HOW = {
    "name": "without period= or unit=",
    "period": "with period= and without unit=",
    "unit": "with unit=",
}
_IF_ALL_NEW = "Only if every row is a new sample, pass another name="


def check_identity(reading: Reading) -> None:
    """The arguments that say which rows are new."""
    columns = reading.columns
    position("cumulative", reading.cumulative, [None, True, False])
    position("replace", reading.replace, [True, False])
    if reading.cumulative or (reading.cumulative is not None and columns.count is None):
        raise InputError(
            "cumulative= can only be False, with count=, for summaries that are no running totals. "
            "To tell a table again, pass period=, unit= or name=: one name for a log that grows at "
            "its end, or a new name for each batch of new rows"
        )
    if reading.name is not None and not (isinstance(reading.name, str) and reading.name):
        raise InputError(f"name must be a text that is not empty; got {reading.name!r:.80}")
    if reading.replace and columns.period is None:
        raise InputError("replace=True takes the place of whole periods, so it needs period=")
    if reading.replace and columns.unit is not None:
        raise InputError(
            f"replace=True cannot go with unit=: a told unit cannot be taken back. {USE_ANALYZE}"
        )


def new_rows(state: State, rows: Rows, reading: Reading, periods: list[str]) -> tuple[State, Rows]:
    """Drop the rows that this log has brought before, and remember the table."""
    name = reading.name
    if name is None and rows.table.path is not None:
        name = rows.table.path.name
    key = _key(reading)
    labelled, outcomes = _digests(state, rows, reading)
    ends = copies.ends_of(state.pair_ids[rows.pairs], outcomes.fingerprints)
    whole = log_of(name, key, labelled, outcomes)._replace(ends=ends)
    # A name's last record is that of its whole log.
    known = next((log for log in reversed(state.logs) if name and log.name == name), None)
    if known is not None and known.key not in (key, None):
        raise InputError(
            f"{name} was told {_HOW[known.key]}, and now {_HOW[key]}, so its rows could count "
            f"twice. Tell it as before, or give the whole log to a new study. {_IF_ALL_NEW}"
        )
    if reading.columns.period is not None:
        copies.refuse_earlier_tables(state.logs, rows, whole, outcomes, 0)
        held = held_periods(state)
        if key == "period" and set(held).isdisjoint(periods):
            copies.refuse_shared_ends(state.logs, rows, whole)
            if not held:
                copies.refuse_altered_copy(state.rounds, rows)
        return _remembering(state, whole), rows

    start = 0 if known is None else _rows_told(known, labelled)
    if start == whole.rows or _is_exact_copy(state, rows, whole, outcomes):
        return state, rows.take(np.arange(0))
    if name is None and key == "name":
        _require_planned_or_first(state, rows)
    if known is None and name is not None:
        start = _rows_told_without_a_name(state, rows, whole, outcomes)
    copies.refuse_earlier_tables(state.logs, rows, whole, outcomes, start)
    if key == "name" and not start:
        copies.refuse_shared_ends(state.logs, rows, whole)
    tail = rows.take(np.arange(start, whole.rows))
    if key == "name" and reading.cumulative is not False:
        if reading.columns.count is not None:
            copies.refuse_repeated_summary(state, tail, whole)
        if name is not None and not start:
            copies.refuse_altered_copy(state.rounds, tail)
    if start:
        state = _remembering(state, log_of(name, key, labelled, outcomes, start))
    if name is not None or reading.columns.count is not None or whole.rows >= copies.MANY:
        state = _remembering(state, whole)
    return state, tail


def _key(reading: Reading) -> Key:
    if reading.columns.unit is not None:
        return "unit"
    return "name" if reading.columns.period is None else "period"


def _digests(state: State, rows: Rows, reading: Reading) -> tuple[Digests, Digests]:
    """Of the rows with their units, and without."""
    ids = state.pair_ids[rows.pairs]
    cells = [rows.values]
    if reading.columns.count is not None:
        cells += [rows.sd, rows.counts]
    outcomes = Digests(fingerprints(ids, np.column_stack(cells)))
    if reading.columns.unit is None:
        return outcomes, outcomes
    return Digests(fingerprints(ids, np.column_stack([*cells, rows.units]))), outcomes


def _remembering(state: State, log: Log) -> State:
    others = tuple(other for other in state.logs if other != log)
    return state._replace(logs=(*others, log))


def _rows_told(known: Log, labelled: Digests) -> int:
    """A known name must begin with the rows that it had."""
    if labelled.of(0, known.rows) != known.digest:
        raise InputError(
            f"{known.name} does not begin with the {known.rows:,} rows that were told under that "
            "name. A log may only grow at its end: restore the rows that were changed, rounded, "
            f"moved or removed. {USE_ANALYZE}. {_IF_ALL_NEW}"
        )
    return known.rows


def _is_exact_copy(state: State, rows: Rows, whole: Log, outcomes: Digests) -> bool:
    if not any(log.digest == whole.digest and log.rows == whole.rows for log in state.logs):
        return False
    return whole.key == "unit" or copies.beyond_chance(rows.pairs, outcomes.fingerprints)


def _rows_told_without_a_name(state: State, rows: Rows, whole: Log, outcomes: Digests) -> int:
    """A study's only table may get its name when it is told for the second time."""
    if len(state.logs) != 1 or whole.key != "name":
        return 0
    first = state.logs[0]
    if first.name is not None or first.key != "name" or first.rows >= whole.rows:
        return 0
    if outcomes.of(0, first.rows) != first.digest:
        return 0
    is_all = rows.counts[: first.rows].sum() == state.rounds.counts().sum()
    if is_all and copies.beyond_chance(
        rows.pairs[: first.rows], outcomes.fingerprints[: first.rows]
    ):
        return first.rows
    raise InputError(
        f"{whole.name} begins with {first.rows:,} rows like those that were told without a name, "
        "and they could count twice. Begin a new study, and give name= from the first table on"
    )


def _require_planned_or_first(state: State, rows: Rows) -> None:
    """Nothing else shows that the rows of a table without a period, a unit or a name are new."""
    rounds = state.rounds
    model = state.rounds.model
    counts = np.bincount(rows.pairs, rows.counts, model.n_pairs) * model.offered
    unexplained = (counts > rounds.owed()) & (rounds.counts() > 0)
    if unexplained.any():
        pair = int(unexplained.argmax())
        raise InputError(
            f"the table has {counts[pair]:,.0f} samples of {model.name(pair)}, which has samples "
            f"already and is owed {rounds.owed()[pair]:,}, so nothing shows that they are new. "
            "Pass period=, unit= or name=: one name for a log that grows at its end, or a new name "
            f"for each batch of new rows. {USE_ANALYZE}"
        )
