"""A table's periods beside those that a study holds. Each period and pair is told once."""

import copy
import re

import numpy as np

from cbai._checks import InputError
from cbai._rounds.moments import COUNT, M2, MEAN, Round, added, summarise_rows
from cbai._samples.rows import Rows
from cbai._samples.units import unit_keys, unit_samples
from cbai._study.logs import USE_ANALYZE
from cbai._study.reading import Reading
from cbai._study.state import State
from cbai._study.told_units import among
from cbai._tables.numbers import BadCell
from cbai._tables.periods import Periods, forms_of, read_periods

# Up to format 3, a date kept this spelling while nothing showed whether its day came first.
_UNDECIDED = re.compile(r"\d\d/\d\d(?:/\d{4})?(?: [\d:.+]+)?")
_DATED = re.compile(r"\d{4}-\d\d-\d\d")


def held_periods(state: State) -> list[str]:
    return [old.period for old in state.rounds.ledger.rounds if old.period is not None]


def _held_rounds(state: State) -> dict[str, Round]:
    return {old.period: old for old in state.rounds.ledger.rounds if old.period is not None}


def beside_held(state: State, periods: Periods) -> tuple[State, Periods]:
    """Refuse periods of another kind than the study's, and name midnights as the study does."""
    state = _with_decided_dates(state, periods.dayfirst)
    held = held_periods(state)
    if not held:
        return state, periods
    periods = _with_midnights(periods, held)
    new_form = next(iter(forms_of(periods.names)))
    held_forms = forms_of(held)
    if len(held_forms) > 1 and any(_DATED.match(name) for name in held):
        _require_later(periods, held)
        return state, periods
    # A study by the hour may have begun at midnight, or have come to one.
    began_at_midnight = len(held) == 1 and held[0] in periods.names
    all_forms = forms_of(held + periods.names)
    is_midnight = periods.kind == "times" and set(all_forms) == set(held_forms)
    if new_form not in held_forms and not began_at_midnight and not is_midnight:
        form, at = next(iter(held_forms.items()))
        raise InputError(
            f"period=: the study's periods are {form}, such as {held[at]!r}, and these are "
            f"{new_form}, such as {periods.names[0]!r}, so one period could count under two names. "
            "Write them as before, or give the whole log to a new study"
        )
    return state, periods


def without_held_pairs(state: State, rows: Rows, reading: Reading) -> Rows:
    """Drop the rows of each period and pair that is held already, with the same moments.

    With other moments it is an error, unless `replace` lets the rows take their place.
    """
    if not len(rows.pairs) or not held_periods(state):
        return rows
    if reading.columns.unit is None:
        return rows.take(~_are_held(state, rows, reading))
    samples = unit_samples(rows, reading.aggregates)
    is_held = _are_held(state, samples, reading)
    held_units = np.sort(unit_keys(samples.pairs, samples.units)[is_held])
    return rows.take(~among(held_units, unit_keys(rows.pairs, rows.units)))


def _are_held(state: State, samples: Rows, reading: Reading) -> np.ndarray:
    """By sample: whether the study holds it."""
    held = _held_rounds(state)
    is_held = np.zeros(len(samples.pairs), bool)
    for name, positions in samples.by_period():
        part = samples.take(positions)
        if name in held:
            is_held[positions] = _compare_with_round(state, part, held[name], reading)
        else:
            for twin in _misreadings(name):
                _refuse_misread_twin(state, part, twin, held, str(reading.columns.period))
    return is_held


def _compare_with_round(state: State, part: Rows, held: Round, reading: Reading) -> np.ndarray:
    """By sample of a period that is held: whether its pair is the same as before."""
    model = state.rounds.model
    column = str(reading.columns.period)
    has_units = reading.columns.unit is not None
    old = _of_every_pair(state, held)
    new = _of_every_pair(state, summarise_rows(model, part))
    same = _same_moments(old, new)
    if has_units:  # Other units can have the same moments by chance.
        keys = unit_keys(part.pairs, part.units, len(model.arms))
        is_new_unit = ~among(state.units, keys)
        same[part.pairs[is_new_unit]] = False

    n_old = np.where(model.offered, old[COUNT, :, 0], 0)
    n_new = new[COUNT, :, 0]
    shrinks = n_new < n_old
    if reading.replace and shrinks.any():
        pair = int(shrinks.argmax())
        complaint = (
            f"replace=True takes a whole period, which may not shrink; {model.name(pair)} has "
            f"{n_new[pair]:,.0f} samples in {held.period!r}, and had {n_old[pair]:,.0f}"
        )
        part.table.refuse(0, column, complaint)
    differs = (n_old[part.pairs] > 0) & ~same[part.pairs]
    if differs.any() and not reading.replace:
        row = int(differs.argmax())
        pair = part.pairs[row]
        advice = "To add late rows, tell the whole period again with replace=True"
        if has_units:
            advice = "With unit=, a period is told once, when it is over"
        complaint = (
            f"{model.name(pair)} was told before for the period {held.period!r}, with "
            f"{n_old[pair]:,.0f} samples, and these {n_new[pair]:,.0f} are not the same. "
            f"{advice}. {USE_ANALYZE}"
        )
        part.table.refuse(row, column, complaint)
    return same[part.pairs]


def added_counts(state: State, rows: Rows) -> np.ndarray:
    """By pair: the samples of these rows, less those that they replace in their periods."""
    counts = rows.counts_by_pair(state.rounds.model)
    held = _held_rounds(state)
    for name, positions in rows.by_period():
        if name in held:
            pairs = np.unique(rows.pairs[positions])
            counts[pairs] -= _of_every_pair(state, held[name])[COUNT, pairs, 0]
    return counts


def _of_every_pair(state: State, finished: Round) -> np.ndarray:
    """A round's moments by pair and metric."""
    empty = np.zeros(state.rounds.open.shape)
    n_metrics = empty.shape[2]  # Paired arms' differences come after these.
    return added(empty, finished._replace(moments=finished.moments[..., :n_metrics]))


def _same_moments(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """By pair: whether it has samples, with the same count, means and scatter to nine digits."""
    n = old[COUNT]
    sd = np.sqrt(old[M2] / np.maximum(n, 1))
    slack = 1e-9 * (np.abs(old[MEAN]) + sd)
    same_count = n == new[COUNT]
    same_mean = np.abs(old[MEAN] - new[MEAN]) <= slack
    same_scatter = np.abs(np.sqrt(old[M2]) - np.sqrt(new[M2])) <= slack * np.sqrt(n)
    same = same_count & same_mean & same_scatter
    return same.all(axis=1) & (n[:, 0] > 0)


def _misreadings(name: str) -> list[str]:
    """The names of this date with its day taken for its month, or for its year."""
    return [
        re.sub(r"^(\d{4}|-)-(\d\d)-(\d\d)", r"\1-\3-\2", name),
        re.sub(r"^20(\d\d)-(\d\d)-(\d\d)", r"20\3-\2-\1", name),
    ]


def _refuse_misread_twin(
    state: State, part: Rows, twin: str, held: dict[str, Round], column: str
) -> None:
    """Dates that were first read in the wrong order would all come in again."""
    if twin not in held:
        return
    # Days that were so misread lie far apart. Beside its neighbours, a match is chance.
    day = twin.partition("T")[0]
    month = day[:-2]
    if any(other.startswith(month) and not other.startswith(day) for other in held):
        return
    new = _of_every_pair(state, summarise_rows(state.rounds.model, part))
    old = _of_every_pair(state, held[twin])
    if _same_moments(old, new)[part.pairs].all():
        complaint = (
            f"these samples were told before as the period {twin!r}, with the date read the other "
            "way round. Give the whole log to a new study, with its dates written as 2026-03-04"
        )
        part.table.refuse(0, column, complaint)


def _with_midnights(periods: Periods, held: list[str]) -> Periods:
    """A column of one midnight looks like a day, and in a study of times it is a time."""
    if periods.kind == "times":
        as_days = {time: day for day, time in periods.midnights.items() if day in held}
        return periods._replace(names=[as_days.get(name, name) for name in periods.names])
    day = periods.names[0]
    holds_times = any(form.startswith("times") for form in forms_of(held))
    is_one_midnight = len(periods.names) == 1 and list(periods.midnights) == [day]
    if not (holds_times and is_one_midnight):
        return periods
    name = day if day in held else periods.midnights[day]
    if name not in held and any(other.startswith(f"{name}T") for other in held):
        return periods  # It comes after its own hours, so it may be their sum.
    return periods._replace(names=[name], kind="times", ordinals=None)


def _with_decided_dates(state: State, dayfirst: bool | None) -> State:
    """Give an older study's undecided dates their names, once their order is known."""
    undecided = [name for name in held_periods(state) if _UNDECIDED.fullmatch(name)]
    if not undecided:
        return state
    try:
        names, _ = read_periods(undecided, dayfirst)
    except BadCell:
        raise InputError(
            f"period=: the study holds the period {undecided[0]!r}, in which the day or the month "
            "could come first. Say which, with dayfirst=True or dayfirst=False"
        ) from None
    decided: dict[str | None, str] = dict(zip(undecided, names))
    rounds = state.rounds.copy()
    rounds.ledger = copy.copy(rounds.ledger)
    rounds.ledger.rounds = tuple(
        old._replace(period=decided.get(old.period, old.period)) for old in rounds.ledger.rounds
    )
    return state._replace(rounds=rounds)


def _require_later(periods: Periods, held: list[str]) -> None:
    """An older study may hold several kinds. Only a later date is then sure to be new."""
    last = max(name[:10] for name in held if _DATED.match(name))
    for name in periods.names:
        is_later = _DATED.match(name) and name[:10] > last
        if name not in held and not is_later:
            raise InputError(
                f"period=: the study holds periods of several kinds, and {name!r} could be one of "
                f"them. It can take only dates after {last}, written with their year"
            )
