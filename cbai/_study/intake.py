"""A table on its way into a study: read, rid of rows told before, made into samples, checked."""

from typing import Any

import numpy as np

from cbai._checks import InputError, listing, position, whole_number
from cbai._model.model import Model, Samples
from cbai._samples.rows import Columns, Rows, on_offer, read_rows
from cbai._samples.units import read_aggregate
from cbai._study import grouping
from cbai._study.held_periods import beside_held, without_held_pairs, without_replaced_counts
from cbai._study.identity import check_identity, new_rows
from cbai._study.missing_rows import arrivals_of, read_shares
from cbai._study.reading import Reading
from cbai._study.returning_users import with_users
from cbai._study.running_totals import check_running_totals
from cbai._study.state import State
from cbai._study.suspect_tables import refuse_suspect, refuse_unnamed_columns
from cbai._study.told_units import as_units
from cbai._study.windows import in_windows


def take_in(before: State, table: Any, reading: Reading) -> State:
    """The state with the table in it. `before` stays as it was."""
    model = before.rounds.model
    columns = reading.columns
    ways, window = _check_arguments(model, reading)
    shares = None if reading.shares is None else read_shares(reading.shares, model)
    # A range is that of a unit's sample, so the rows of a sum need not keep to it.
    summed = np.array([[way == "sum"] for way in ways])
    of_rows = model._replace(ranges=np.where(summed, [-np.inf, np.inf], model.ranges))
    rows = read_rows(of_rows, table, columns, reading.decimal, reading.skip_unknown)
    state = before._replace(rounds=before.rounds.copy())
    periods = [""]
    refuse_unnamed_columns(state, rows, columns)
    found = None
    if len(rows.pairs) and columns.period is not None:
        codes, found = rows.table.periods(columns.period, reading.dayfirst)
        state, found = beside_held(state, found)
        periods = found.names
        rows = rows._replace(periods=codes)
    if len(rows.pairs) and not reading.whole_log:
        state, rows = new_rows(state, rows, reading, periods)
    refuse_suspect(state, rows, reading, found)
    if found is not None and columns.unit is not None:
        state, rows = in_windows(state, rows, reading, found, window)
    if found is not None and len(rows.pairs):
        rows = without_held_pairs(state, rows, reading, periods, ways)
    # Only now, since a file that was told before may hold the rows of an arm since withdrawn.
    rows = on_offer(model, rows, columns, reading.skip_unknown)
    if not len(rows.pairs):
        return state
    state = with_users(state, rows, reading)
    samples = rows
    if columns.unit is not None:
        state, samples = as_units(state, rows, reading, ways, window)
    samples = _checked(state, samples, columns)
    arrived = without_replaced_counts(state, samples, periods) if reading.replace else samples
    state = _with_arrivals(state, arrived, shares, window, columns)
    if columns.period is None:
        state = grouping.add_table(state, samples)
    else:
        state = grouping.add_periods(state, samples, periods)
    if columns.count is not None:
        check_running_totals(before, state, rows, reading)
        state = _note_unchecked_sigma(state, rows)
    complaint = state.misread_limit()
    if complaint:
        raise InputError(complaint)
    return state._replace(summaries=state.summaries or bool((rows.counts > 1).any()))


def _note_unchecked_sigma(state: State, rows: Rows) -> State:
    """A summary without its sd takes it from sigma, and so can never contradict it."""
    model = state.rounds.model
    relies = (model.sigma[rows.pairs] > 0) & np.isinf(model.ranges[:, 1])
    lacks_sd = np.isnan(rows.sd) & ~np.isnan(rows.values) & (rows.counts > 1)[:, None]
    metrics = [model.metrics[m] for m in np.flatnonzero((relies & lacks_sd).any(axis=0))]
    if not metrics:
        return state
    note = (
        f"The sigma of {listing(metrics)} is taken on trust, since summaries came without "
        f"{metrics[0]}_sd. If it is too small, the answer can be wrong: add that column."
    )
    return state if note in state.notes else state._replace(notes=(*state.notes, note))


def _check_arguments(model: Model, reading: Reading) -> tuple[list[str | None], int | None]:
    check_identity(reading)
    position("dayfirst", reading.dayfirst, [None, True, False])
    if reading.aggregate is not None and reading.columns.unit is None:
        raise InputError("aggregate= combines the rows of a unit, so it needs unit=")
    if reading.window is not None and None in (reading.columns.unit, reading.columns.period):
        raise InputError(
            "window= counts periods from a unit's first, so it needs unit= and period="
        )
    window = None if reading.window is None else whole_number("window", reading.window)
    return read_aggregate(reading.aggregate, model.metrics), window


def _checked(state: State, rows: Rows, columns: Columns) -> Rows:
    """Refuse samples that the problem rules out."""
    model = state.rounds.model
    outside = ~state.problem.design.ravel()[rows.pairs]
    if outside.any():
        complaint = f"{model.name(rows.pairs[outside][0])} is not in the problem's design"
        rows.table.refuse(outside.argmax(), columns.arm_header, complaint)
    fault = None if columns.unit is None else model.out_of_range(rows.values)
    if fault:
        rows.table.refuse(fault[0], model.metrics[fault[1]], f"this unit's sum of {fault[2]}")
    fault = model.varying(state.rounds.seen_values(), Samples(rows.pairs, rows.values))
    if fault:
        rows.table.refuse(fault[0], model.metrics[fault[1]], fault[2])
    constant = model.sigma[rows.pairs] == 0
    rounding = 1e-9 * np.abs(rows.values) + 1e-15
    scattered = np.argwhere(constant & (rows.sd > rounding))
    if scattered.size:
        row, m = scattered[0]
        rows.table.refuse(row, f"{model.metrics[m]}_sd", "the metric varies, yet its sigma is 0")
    return rows._replace(sd=np.where(constant, 0.0, rows.sd))


def _with_arrivals(
    state: State, samples: Rows, shares: np.ndarray | None, window: int | None, columns: Columns
) -> State:
    """Counts add up over the tables, since a small loss each day shows only in the sum."""
    model = state.rounds.model
    arrivals = state.arrivals.copy()
    if shares is None:  # Units whose longer windows close today came before the last split.
        shares = arrivals[0] * (window in (None, 1))
    if columns.period is None:
        # One arm's table joins no earlier round, so it cannot make up for rows lost from one.
        has_rows = np.bincount(samples.pairs, minlength=model.n_pairs) > 0
        shares = shares * (has_rows.reshape(model.shape).sum(axis=1) > 1).repeat(len(model.arms))
    if not shares.any():
        return state
    arrivals[1:] += arrivals_of(model, samples, shares)
    return state._replace(arrivals=arrivals)
