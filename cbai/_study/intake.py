"""A table on its way into a study: read, rid of rows told before, made into samples, checked."""

import warnings
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from cbai._checks import InputError, listing, position, whole_number
from cbai._model.model import Model, Samples
from cbai._samples.rows import Columns, Rows, digests, on_offer, read_rows
from cbai._samples.units import read_aggregate
from cbai._study import grouping
from cbai._study.duplicates import ALL_NEW, USE_ANALYZE, ToldFile, fingerprints, new_rows, place_of
from cbai._study.held_periods import beside_held
from cbai._study.missing_rows import arrivals_of, read_shares
from cbai._study.overlap import stretches
from cbai._study.reading import Reading
from cbai._study.running_totals import check_running_totals
from cbai._study.state import State
from cbai._study.told_units import among, as_units
from cbai._study.windows import in_windows


def take_in(before: State, table: Any, reading: Reading) -> State:
    """The state with the table in it. `before` stays as it was."""
    model, columns = before.rounds.model, reading.columns
    ways, window = _check_arguments(model, reading)
    shares = None if reading.shares is None else read_shares(reading.shares, model)
    # A range is that of a unit's sample, so the rows of a sum need not keep to it.
    summed = np.array([[way == "sum"] for way in ways])
    of_rows = model._replace(ranges=np.where(summed, [-np.inf, np.inf], model.ranges))
    rows = read_rows(of_rows, table, columns, reading.decimal, reading.skip_unknown)
    state, periods = before._replace(rounds=before.rounds.copy()), [""]
    if len(rows.pairs) and columns.period is not None:
        codes, found = rows.table.periods(columns.period, reading.dayfirst)
        state, found = beside_held(state, found)
        periods = found.names
        rows = rows._replace(periods=codes)
        if columns.unit is not None:
            state, rows = in_windows(state, rows, reading, found, window)
    if len(rows.pairs) and not reading.whole_log:
        state, rows = _without_told_rows(state, rows, reading, periods)
    # Only now, since a file that was told before may hold the rows of an arm since withdrawn.
    if not len((rows := on_offer(model, rows, columns, reading.skip_unknown)).pairs):
        return state
    samples = rows
    if columns.unit is not None:
        state, samples = as_units(state, rows, reading, ways, window)
    samples = _checked(state, samples, columns)
    if not reading.whole_log:
        state = _check_overlap(state, rows, reading, periods)
    state = _with_arrivals(state, samples, shares, window)
    if columns.period is None:
        state = grouping.pool(state, samples)
    else:
        # The earlier rows of a file are skipped by now, and a unit cannot come twice.
        sure = reading.cumulative is not None or columns.unit is not None
        sure |= any(file.place == state.files[-1].place for file in before.files if rows.table.path)
        state = grouping.add_periods(state, samples, columns, periods, sure)
    if columns.count is not None:
        state = check_running_totals(before, state, rows, reading)
        state = _note_unchecked_sigma(state, rows)
    if complaint := state.misread_limit():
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
    return state._replace(notes={**state.notes, "unchecked sigma": note})


def announce(before: State, after: State) -> None:
    """Issue the new warnings."""
    for note in after.notes.values():
        if note.startswith("WARNING: ") and note not in before.notes.values():
            warnings.warn(note.removeprefix("WARNING: "), stacklevel=3)


def _check_arguments(model: Model, reading: Reading) -> tuple[list[str], int | None]:
    position("cumulative", reading.cumulative, [None, True, False])
    position("dayfirst", reading.dayfirst, [None, True, False])
    if reading.aggregate is not None and reading.columns.unit is None:
        raise InputError("aggregate= combines the rows of a unit, so it needs unit=")
    if reading.window is not None and None in (reading.columns.unit, reading.columns.period):
        raise InputError(
            "window= counts periods from a unit's first, so it needs unit= and period="
        )
    window = None if reading.window is None else whole_number("window", reading.window)
    return read_aggregate(reading.aggregate, model.metrics), window


def _without_told_rows(
    state: State, rows: Rows, reading: Reading, periods: list[str]
) -> tuple[State, Rows]:
    """Drop the rows that earlier files have brought, and remember the others by fingerprint.

    `cumulative` is True if the table holds earlier rows, False if all its rows are new, and None if
    that is to be worked out. A table in memory is taken to be new, and forgotten, if it is None.
    """
    path, columns = rows.table.path, reading.columns
    if path is None and reading.cumulative is None:
        return state, rows
    cells = [rows.values, rows.sd, rows.counts] if columns.count is not None else [rows.values]
    labels = [rows.units] if columns.unit is not None else []
    labels += [digests(periods)[rows.periods]] if columns.period is not None else []
    ids = state.pair_ids[rows.pairs]
    if labels and state.files and reading.cumulative is not False:
        _require_same_reading(state, rows, fingerprints(ids, np.column_stack(cells)))
    marks = fingerprints(ids, np.column_stack(cells + labels))
    place, name = (place_of(path), path.name) if path else ("memory", "the cumulative table")
    file = ToldFile(place, name, marks)
    new = new_rows(state.files, file, rows.pairs, reading.cumulative)
    if reading.cumulative and not state.files and state.rounds.counts().any():
        state = state.warned(
            "cumulative",
            f"A cumulative table of {len(new):,} rows was added whole, since the tables before it "
            "were not called cumulative and so were not remembered. If it holds their rows, those "
            f"now count twice. {USE_ANALYZE}.",
        )
    # Rows that were skipped while their arm was not on offer come back with the arm.
    offered, old = state.rounds.model.offered[rows.pairs], np.ones(len(marks), bool)
    old[new] = False
    candidates = np.flatnonzero(old & offered & np.isin(marks, state.skipped))
    here, waiting = _numbered(marks[candidates]), _numbered(state.skipped)
    _, back, found = np.intersect1d(here, waiting, return_indices=True)
    skipped = np.append(np.delete(state.skipped, found), marks[~old & ~offered])
    files = state.files + (file._replace(rows=marks[new]),) * bool(len(new))
    return state._replace(files=files, skipped=skipped), rows.take(
        np.union1d(new, candidates[back])
    )


def _require_same_reading(state: State, rows: Rows, unlabelled: np.ndarray) -> None:
    """Rows that were told without their unit and period cannot be given them afterwards."""
    told = 0
    with suppress(InputError):  # A match that could be chance says nothing here.
        told = len(unlabelled) - len(
            new_rows(state.files, ToldFile("", "", unlabelled), rows.pairs, None)
        )
    if told:
        raise InputError(
            f"{rows.table.source} holds {told:,} rows that were told before without unit= and "
            f"period=, and they would count twice. {ALL_NEW}"
        )


def _numbered(marks: np.ndarray) -> np.ndarray:
    """Equal fingerprints told apart by their number, so that they match one for one."""
    return marks + pd.Series(marks).groupby(marks).cumcount().to_numpy(np.uint64)


def _checked(state: State, rows: Rows, columns: Columns) -> Rows:
    """Refuse samples that the problem rules out."""
    model = state.rounds.model
    if (outside := ~state.problem.design.ravel()[rows.pairs]).any():
        complaint = f"{model.name(rows.pairs[outside][0])} is not in the problem's design"
        rows.table.refuse(outside.argmax(), columns.arm or "arm", complaint)
    if columns.unit is not None and (fault := model.out_of_range(rows.values)):
        rows.table.refuse(fault[0], model.metrics[fault[1]], f"this unit's sum of {fault[2]}")
    if fault := model.varying(state.rounds.seen_values(), Samples(rows.pairs, rows.values)):
        rows.table.refuse(fault[0], model.metrics[fault[1]], fault[2])
    constant, rounding = model.sigma[rows.pairs] == 0, 1e-9 * np.abs(rows.values) + 1e-15
    if (scattered := np.argwhere(constant & (rows.sd > rounding))).size:
        row, m = scattered[0]
        rows.table.refuse(row, f"{model.metrics[m]}_sd", "the metric varies, yet its sigma is 0")
    return rows._replace(sd=np.where(constant, 0.0, rows.sd))


def _check_overlap(state: State, rows: Rows, reading: Reading, periods: list[str]) -> State:
    """Rows in memory may be repeated on purpose, as in a demonstration, so those only warn."""
    own, kept = stretches(rows.pairs, fingerprints(state.pair_ids[rows.pairs], rows.values))
    if reading.cumulative is not False and among(own, state.stretches).any():
        complaint = (
            f"{rows.table.source} ({len(rows.pairs):,} rows) repeats a stretch of rows that was "
            f"told before, and they would count twice. {ALL_NEW}."
        )
        late = any(old.period in periods for old in state.rounds.ledger.rounds)
        if rows.table.path or reading.cumulative or late:
            raise InputError(complaint)
        state = state.warned("overlap", complaint.replace("would", "now"))
    return state._replace(stretches=np.append(state.stretches, kept))


def _with_arrivals(
    state: State, samples: Rows, shares: np.ndarray | None, window: int | None
) -> State:
    """Counts add up over the tables, since a small loss each day shows only in the sum."""
    model, arrivals = state.rounds.model, state.arrivals.copy()
    if shares is None:  # Units whose longer windows close today came before the last split.
        shares = arrivals[0] * (window in (None, 1))
    if not shares.any():
        return state
    arrivals[1:] += arrivals_of(model, samples, shares)
    return state._replace(arrivals=arrivals)
