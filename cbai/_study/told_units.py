"""A study's units: each is one sample, and is told once."""

import numpy as np

from cbai._checks import InputError
from cbai._samples.rows import Rows
from cbai._samples.units import uneven_rows, unit_samples
from cbai._study.logs import USE_ANALYZE
from cbai._study.reading import Reading
from cbai._study.state import State


def unit_keys(pairs: np.ndarray, units: np.ndarray, group_size: int = 1) -> np.ndarray:
    """One key for a unit in each group of pairs. Saved studies hold these: never change them."""
    return units ^ ((pairs // group_size).astype(np.int64) * 0x2545F4914F6CDD1D)


def as_units(
    state: State, rows: Rows, reading: Reading, ways: list[str], window: int | None
) -> tuple[State, Rows]:
    """A unit is one sample of one arm or, if paired, of each arm in one round."""
    model, held, column = state.rounds.model, state.rounds.all_held(), str(reading.columns.unit)
    others = {metric: way for metric, way in zip(model.metrics, ways) if way != "mean"}
    rule = f"aggregate={others or None}, window={window}"
    if len(state.units) and rule != state.unit_rule:
        raise InputError(
            f"the earlier units were told with {state.unit_rule}, and these with {rule}"
        )
    units = unit_samples(rows, ways)
    if reading.aggregate is None and not model.paired and len(units.pairs) < len(rows.pairs):
        state = state.warned("rows a unit", uneven_rows(model, rows))
    keys = unit_keys(units.pairs, units.units, len(model.arms))
    distinct, first = np.unique(keys, return_index=True)
    again = among(state.units, keys)
    complaint = f"was told before. For units that come back, {USE_ANALYZE}; give it window="
    if model.paired:
        items = np.asarray(held.items)
        again &= ~np.isin(keys, unit_keys(held.pairs, items, len(model.arms)))
        again |= np.isin(unit_keys(units.pairs, units.units), unit_keys(held.pairs, items))
        complaint = "was told before; an item counts once for each arm, all in one round"
    elif not again.any():
        again = np.bincount(first, minlength=len(keys)) == 0
        complaint = (
            "is under two arms. In an A/B test that is a fault of the assignment: put all of a "
            "user's rows under the arm first assigned. Only if every unit is run under every arm, "
            "as test items are, does the problem need paired=True"
        )
    if again.any():
        codes, names = units.table.identifiers(column)
        row = int(again.argmax())
        units.table.refuse(row, column, f"the unit {names[codes[row]]!r} {complaint}")
    distinct = distinct[~among(state.units, distinct)]
    told = np.insert(state.units, np.searchsorted(state.units, distinct), distinct)
    return state._replace(units=told, unit_rule=rule), units


def among(in_order: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """`np.isin`, for an array that is sorted already."""
    return np.searchsorted(in_order, keys, "right") > np.searchsorted(in_order, keys)
