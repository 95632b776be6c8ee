"""A table on its way into a study: read, rid of rows told before, made into samples, checked."""

from typing import Any

import numpy as np

from cbai._checks import InputError, listing
from cbai._model.model import Model, Samples
from cbai._samples.rows import Columns, Rows, on_offer, read_rows
from cbai._study import grouping, identity
from cbai._study.held_periods import added_counts, beside_held, held_periods, without_held_pairs
from cbai._study.missing_rows import Arrivals, off_its_shares
from cbai._study.reading import Reading
from cbai._study.returning_users import with_users
from cbai._study.running_totals import check_running_totals
from cbai._study.state import State
from cbai._study.suspect_tables import refuse_periods, refuse_suspect, refuse_unnamed_columns
from cbai._study.told_units import as_units
from cbai._study.windows import in_windows


def take_in(before: State, table: Any, reading: Reading) -> State:
    """The state with the table in it. `before` stays as it was."""
    model = before.rounds.model
    columns = reading.columns
    state = before._replace(rounds=before.rounds.copy())

    # Find the rows that are new.
    rows = _read(model, table, reading)
    if len(rows.pairs):
        refuse_unnamed_columns(state, rows, columns)
        if columns.period is None:
            state, rows = _new_rows_without_periods(state, rows, reading)
        else:
            state, rows = _new_rows_by_period(state, rows, reading, columns.period)
    # Only now, since a file that was told before may hold the rows of an arm since withdrawn.
    rows = on_offer(model, rows, columns, reading.skip_unknown, stacklevel=4)
    if not len(rows.pairs):
        return state

    # Make samples of them.
    if columns.unit is None:
        state = with_users(state, rows, reading)
        samples = rows
    else:
        state, samples = as_units(state, rows, reading)
    samples = _checked(state, samples, columns)

    # Add those to the rounds.
    state = _with_arrivals(state, samples, reading)
    if columns.period is None:
        state = grouping.add_table(state, samples)
    else:
        state = grouping.add_periods(state, samples)

    # Check what shows only beside the earlier samples.
    if columns.count is not None:
        check_running_totals(before, state, rows, reading)
        state = _note_unchecked_sigma(state, rows)
    complaint = state.misread_limit()
    if complaint:
        raise InputError(complaint)
    if (rows.counts > 1).any():
        state = state._replace(summaries=True)
    return state


def _read(model: Model, table: Any, reading: Reading) -> Rows:
    """A range is that of a unit's sample, so the rows of a sum need not keep to it."""
    is_summed = np.array([aggregate == "sum" for aggregate in reading.aggregates])
    ranges = np.where(is_summed[:, None], [-np.inf, np.inf], model.ranges)
    model = model._replace(ranges=ranges)
    return read_rows(model, table, reading.columns, reading.decimal, reading.skip_unknown)


def _new_rows_without_periods(state: State, rows: Rows, reading: Reading) -> tuple[State, Rows]:
    if not reading.whole_log:
        state, rows = identity.new_rows(state, rows, reading)
    if len(rows.pairs):
        refuse_suspect(state, rows, reading)
    return state, rows


def _new_rows_by_period(
    state: State, rows: Rows, reading: Reading, column: str
) -> tuple[State, Rows]:
    codes, periods = rows.table.periods(column, reading.dayfirst)
    state, periods = beside_held(state, periods)
    rows = rows._replace(periods=codes, period_names=periods.names)
    if not reading.whole_log:
        state = identity.with_table_of_periods(state, rows, reading)
    refuse_periods(state, rows, column, periods)
    refuse_suspect(state, rows, reading)
    if reading.columns.unit is not None:
        state, rows = in_windows(state, rows, reading, periods)
    return state, without_held_pairs(state, rows, reading)


def _note_unchecked_sigma(state: State, rows: Rows) -> State:
    """A summary without its sd takes it from sigma, and so can never contradict it."""
    model = state.rounds.model
    rests_on_sigma = (model.sigma[rows.pairs] > 0) & np.isinf(model.ranges[:, 1])
    lacks_sd = np.isnan(rows.sd) & ~np.isnan(rows.values) & (rows.counts > 1)[:, None]
    unchecked = (rests_on_sigma & lacks_sd).any(axis=0)
    metrics = [model.metrics[m] for m in np.flatnonzero(unchecked)]
    if not metrics:
        return state
    note = (
        f"The sigma of {listing(metrics)} is taken on trust, since summaries came without "
        f"{metrics[0]}_sd. If it is too small, the answer can be wrong: add that column."
    )
    return state if note in state.notes else state._replace(notes=(*state.notes, note))


def _checked(state: State, rows: Rows, columns: Columns) -> Rows:
    """Refuse samples that the problem rules out."""
    model = state.rounds.model
    outside = ~state.problem.design.ravel()[rows.pairs]
    if outside.any():
        complaint = f"{model.name(rows.pairs[outside][0])} is not in the problem's design"
        rows.table.refuse(outside.argmax(), columns.arm_header, complaint)
    if columns.unit is not None:  # Rows were checked as they were read, but not their sums.
        fault = model.out_of_range(rows.values)
        if fault:
            row, m, complaint = fault
            rows.table.refuse(row, model.metrics[m], f"this unit's sum of {complaint}")
    fault = model.varying(state.rounds.seen_values(), Samples(rows.pairs, rows.values))
    if fault:
        row, m, complaint = fault
        rows.table.refuse(row, model.metrics[m], complaint)
    constant = model.sigma[rows.pairs] == 0
    rounding = 1e-9 * np.abs(rows.values) + 1e-15
    scattered = np.argwhere(constant & (rows.sd > rounding))
    if scattered.size:
        row, m = scattered[0]
        rows.table.refuse(row, f"{model.metrics[m]}_sd", "the metric varies, yet its sigma is 0")
    return rows._replace(sd=np.where(constant, 0.0, rows.sd))


def _with_arrivals(state: State, samples: Rows, reading: Reading) -> State:
    """Counts add up over the tables, since a small loss each day shows only in the sum."""
    model = state.rounds.model
    shares = reading.shares
    if shares is None:
        if reading.window not in (None, 1):
            return state  # Units whose windows close today came before the last split.
        shares = state.arrivals.shares
    counts = added_counts(state, samples) if reading.replace else samples.counts_by_pair(model)
    if reading.columns.period is None:
        # One arm's table joins no earlier round, so it cannot make up for rows lost from one.
        arms_present = np.count_nonzero(counts.reshape(model.shape), axis=1)
        has_several_arms = np.repeat(arms_present > 1, len(model.arms))
        shares = np.where(has_several_arms, shares, 0)
    arrivals = state.arrivals.plus(model, counts, shares)
    if reading.replace and reading.shares is None:
        _refuse_late_rows_off_the_last_split(state, samples, arrivals)
    return state._replace(arrivals=arrivals)


def _refuse_late_rows_off_the_last_split(state: State, samples: Rows, arrivals: Arrivals) -> None:
    """They may have come under an earlier split, and once in, they would withhold for good."""
    model = state.rounds.model
    was_off = off_its_shares(model, state.arrivals.came, state.arrivals.intended)
    is_off = off_its_shares(model, arrivals.came, arrivals.intended)
    if was_off or not is_off:
        return
    held = held_periods(state)
    for name, _ in samples.by_period():
        if name in held:
            raise InputError(
                f"{samples.table.source} has late rows for the period {name!r}, and its counts are "
                "off the last split, which may not be that period's. Tell each period by itself, "
                "with the shares= that were meant for it"
            )
