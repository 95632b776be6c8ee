"""Tables that are refused as a whole: every cell is fine, yet the answer could not be trusted."""

import numpy as np
import pandas as pd

from cbai._checks import InputError
from cbai._model.model import Model
from cbai._samples.double_summaries import refuse_double_summaries
from cbai._samples.rows import Columns, Rows
from cbai._samples.unused_columns import (
    has_several_arms,
    refuse_unused_count,
    refuse_unused_dates,
    refuse_unused_units,
)
from cbai._study.held_periods import held_periods
from cbai._study.reading import Reading
from cbai._study.state import State
from cbai._tables.periods import Periods

MOST_CELLS = 20_000_000  # pairs × metrics × periods, for each of which the evidence holds numbers


def refuse_unnamed_columns(state: State, rows: Rows, columns: Columns) -> None:
    """Of a whole table, since a unit's other rows may be among those that were told before."""
    model = state.rounds.model
    if model.paired or columns.count is not None:
        return
    if columns.unit is None:
        refuse_unused_count(rows.table, rows.pairs, model.metrics, state.rounds.planned)
    elif _has_unused_columns(rows):  # Larger units, such as schools, still show by their values.
        is_repeat = pd.Series(rows.units).duplicated().to_numpy()
        rows = rows.take(~is_repeat)
    refuse_unused_units(rows.table, rows.pairs, len(model.arms), by_name=columns.unit is None)


def refuse_periods(state: State, rows: Rows, column: str, periods: Periods) -> None:
    """Refuse periods that are too many, or too short."""
    _refuse_too_many_periods(state, periods)
    _refuse_fine_periods(state.rounds.model, rows, column, periods)


def refuse_suspect(state: State, rows: Rows, reading: Reading) -> None:
    """Of the rows that are about to make a round, or a round for each period."""
    model = state.rounds.model
    columns = reading.columns
    if columns.count is not None:
        refuse_double_summaries(model, rows, columns, each_its_own=reading.not_cumulative)
    # Paired arms are compared item by item, which drift cannot harm.
    if not model.paired and _has_unused_columns(rows):
        _refuse_changing_split(model, rows, columns)


def _has_unused_columns(rows: Rows) -> bool:
    return next(rows.table.unused(), None) is not None


def _refuse_changing_split(model: Model, rows: Rows, columns: Columns) -> None:
    n_arms = len(model.arms)
    samples = {
        "unit": np.arange(len(rows.pairs)) if columns.unit is None else rows.units,
        "arm": rows.pairs % n_arms,
        "count": rows.counts,
        "group": rows.periods * len(model.covariates) + rows.pairs // n_arms,
    }
    refuse_unused_dates(rows.table, pd.DataFrame(samples), by_period=columns.period is not None)


def _refuse_too_many_periods(state: State, periods: Periods) -> None:
    n_periods = len({*held_periods(state), *periods.names})
    n_pairs, n_channels = state.rounds.ledger.totals.shape[1:]
    most = max(MOST_CELLS // (n_pairs * n_channels), 1)
    if n_periods > most:
        raise InputError(
            f"period=: {n_periods:,} periods are past the limit of {most:,} for a problem with "
            f"{n_pairs:,} pairs and these metrics. Use longer periods, such as weeks, or give "
            "each group of covariates a problem of its own and a share of delta"
        )


def _refuse_fine_periods(model: Model, rows: Rows, column: str, periods: Periods) -> None:
    """Arms are compared within periods, so a period with one arm compares nothing."""
    arms = rows.pairs % len(model.arms)
    if len(periods.names) < 20 or arms.min() == arms.max():
        return
    alone = ~has_several_arms(rows.periods, arms)
    sizes = np.bincount(rows.periods, weights=rows.counts)
    # A long period of one arm is by design, as before a launch. Many short ones are too fine.
    lost = sizes[alone & (sizes < 30)].sum() / sizes.sum()
    if alone.mean() > 0.9 or (lost > 0.1 and periods.kind != "days"):
        complaint = (
            f"{sizes[alone].sum() / sizes.sum():.0%} of the samples are in periods with one arm "
            "only, which compare nothing. Use longer ones: round times to days, or days to weeks"
        )
        rows.table.refuse(int(alone[rows.periods].argmax()), column, complaint)
