"""A study's units: each is one sample, and is told once."""

from typing import NoReturn

import numpy as np
import pandas as pd

from cbai._checks import InputError
from cbai._model.model import Model
from cbai._samples.rows import Rows
from cbai._samples.units import Units, group_rows, require_aggregate, unit_keys, unit_samples
from cbai._study.reading import Reading
from cbai._study.state import State

_ONE_ROW_EACH = "one row each"  # for which every aggregate gives the same
_ONE_COVARIATE = (
    "A covariate must be fixed before the arm can change it: give each unit the one that it began "
    "with. If these are different units, give them different names"
)


def as_units(state: State, rows: Rows, reading: Reading) -> tuple[State, Rows]:
    """A unit is one sample of one pair or, if paired, of each arm in one round."""
    model = state.rounds.model
    column = str(reading.columns.unit)
    if model.paired:
        units = group_rows(rows, unit_keys(rows.pairs, rows.units))
    else:
        units = group_rows(rows, rows.units)
        require_one_covariate(model, rows, units, column)
        _require_one_arm(rows, units, column)
    samples = unit_samples(rows, reading.aggregates, units)
    keys = unit_keys(samples.pairs, samples.units, len(model.arms))
    if len(state.units):
        require_new = _require_new_items if model.paired else _require_new_units
        require_new(state, samples, keys, column)
    require_aggregate(model, rows, units, reading.aggregates)
    rule = _rule(state, reading, several_rows=len(samples.pairs) < len(rows.pairs))
    return state._replace(units=with_keys(state.units, keys), unit_rule=rule), samples


def refuse_unit(rows: Rows, row: int, column: str, complaint: str) -> NoReturn:
    one_row = rows.table.take(np.array([row]))
    _, names = one_row.identifiers(column)
    rows.table.refuse(row, column, f"the unit {names[0]!r} {complaint}")


def require_one_covariate(model: Model, rows: Rows, units: Units, column: str) -> None:
    """An arm that moves units to another covariate changes who is compared with whom."""
    if len(model.covariates) == 1:
        return
    covariates = rows.pairs // len(model.arms)
    first = units.as_in_first_row(covariates)
    has_moved = covariates != first
    if has_moved.any():
        row = int(has_moved.argmax())
        both = f"{model.covariates[first[row]]!r} and {model.covariates[covariates[row]]!r}"
        refuse_unit(rows, row, column, f"is under two covariates, {both}. {_ONE_COVARIATE}")


def _require_one_arm(rows: Rows, units: Units, column: str) -> None:
    elsewhere = rows.pairs != units.as_in_first_row(rows.pairs)
    if elsewhere.any():
        complaint = (
            "is under two arms. In an A/B test that is a fault of the assignment: put all of a "
            "user's rows under the arm first assigned. Only if every unit is run under every arm, "
            "as test items are, does the problem need paired=True"
        )
        refuse_unit(rows, int(elsewhere.argmax()), column, complaint)


def _require_new_items(state: State, samples: Rows, keys: np.ndarray, column: str) -> None:
    """Of paired arms. An item of the open round may still come for another arm."""
    held = state.rounds.all_held()
    items = np.asarray(held.items)
    open_keys = unit_keys(held.pairs, items, len(state.rounds.model.arms))
    in_finished_round = among(state.units, keys) & ~np.isin(keys, open_keys)
    for_same_arm = np.isin(unit_keys(samples.pairs, samples.units), unit_keys(held.pairs, items))
    again = in_finished_round | for_same_arm
    if again.any():
        complaint = "was told before; an item counts once for each arm, all in one round"
        refuse_unit(samples, int(again.argmax()), column, complaint)


def _require_new_units(state: State, samples: Rows, keys: np.ndarray, column: str) -> None:
    again = among(state.units, keys)
    if again.any():
        complaint = (
            "was told before. Tell only new units, or give a growing log its name= or period= "
            "from the first table on. For units that come back, pass the whole log to "
            "cbai.analyze, with period= and window="
        )
        refuse_unit(samples, int(again.argmax()), column, complaint)
    n_covariates = len(state.rounds.model.covariates)
    if n_covariates > 1:
        moved = np.isin(samples.units, _units_of(state.units, n_covariates))
        if moved.any():
            complaint = f"was told before, under another covariate. {_ONE_COVARIATE}"
            refuse_unit(samples, int(moved.argmax()), column, complaint)


def _units_of(keys: np.ndarray, n_covariates: int) -> np.ndarray:
    """Undo `unit_keys`. A unit has 53 bits, so the bits above sort the keys by covariate."""
    masks = unit_keys(np.arange(n_covariates), np.zeros(n_covariates, np.int64))
    low_bits = 2**53 - 1
    starts = np.searchsorted(keys, masks & ~low_bits)
    ends = np.searchsorted(keys, masks | low_bits, "right")
    return np.concatenate([keys[start:end] ^ mask for start, end, mask in zip(starts, ends, masks)])


def _rule(state: State, reading: Reading, several_rows: bool) -> str:
    """What makes samples of the units' rows, which must be the same in all of a study's tables."""
    by_metric = zip(state.rounds.model.metrics, reading.aggregates)
    not_means = {metric: how for metric, how in by_metric if how not in (None, "mean")}
    aggregate = f"aggregate={not_means or None}" if several_rows else _ONE_ROW_EACH
    window = f"window={reading.window}"
    rule = f"{aggregate}, {window}"
    if not len(state.units):
        return rule
    earlier_aggregate, earlier_window = state.unit_rule.rsplit(", ", 1)
    agree = aggregate == earlier_aggregate or _ONE_ROW_EACH in (aggregate, earlier_aggregate)
    if not agree or window != earlier_window:
        raise InputError(
            f"the earlier units were told with {state.unit_rule}, and these with {rule}"
        )
    return rule if several_rows else state.unit_rule


def among(in_order: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """`np.isin`, for an array that is sorted already."""
    return np.searchsorted(in_order, keys, "right") > np.searchsorted(in_order, keys)


def with_keys(in_order: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """`np.union1d`, likewise."""
    distinct = np.sort(pd.unique(keys))
    new = distinct[~among(in_order, distinct)]
    return np.insert(in_order, np.searchsorted(in_order, new), new)
