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


def beside_held(state: State, periods: Periods) -> tuple[State, Periods]:
    """Refuse periods of another kind than the study's, and name midnights as the study does."""
    state = _decided(state, periods.dayfirst)
    held = held_periods(state)
    if not held:
        return state, periods
    periods = _with_midnights(periods, held)
    own = next(iter(forms_of(periods.names)))
    forms = forms_of(held)
    if len(forms) > 1 and any(map(_DATED.match, held)):
        _require_later(periods, held)
        return state, periods
    # A study by the hour may have begun at midnight, or have come to one.
    began_at_midnight = len(held) == 1 and held[0] in periods.names
    is_midnight = periods.kind == "times" and set(forms_of(held + periods.names)) == set(forms)
    if own not in forms and not began_at_midnight and not is_midnight:
        form, at = next(iter(forms.items()))
        raise InputError(
            f"period=: the study's periods are {form}, such as {held[at]!r}, and these are {own}, "
            f"such as {periods.names[0]!r}, so one period could count under two names. Write them "
            "as before, or give the whole log to a new study"
        )
    return state, periods


def without_held_pairs(
    state: State, rows: Rows, reading: Reading, names: list[str], ways: list[str | None]
) -> Rows:
    """Drop the rows of each period and pair that is held already, with the same moments.

    With other moments it is an error, unless `replace` lets the rows take their place.
    """
    model = state.rounds.model
    column = str(reading.columns.period)
    held = {old.period: old for old in state.rounds.ledger.rounds if old.period is not None}
    if not held:
        return rows
    has_units = reading.columns.unit is not None
    samples = unit_samples(rows, ways) if has_units else rows
    is_held = np.zeros(len(samples.pairs), bool)
    for own in by_period(samples):
        part = samples.take(own)
        name = names[part.periods[0]]
        if name not in held:
            for other in _misreadings(name):
                _refuse_misread_twin(state, part, other, held, column)
            continue
        old = _of_every_pair(state, held[name])
        new = _of_every_pair(state, summarise_rows(model, part))
        same = _same_moments(old, new)
        if has_units:  # Other units can have the same moments by chance.
            keys = unit_keys(part.pairs, part.units, len(model.arms))
            same[part.pairs[~among(state.units, keys)]] = False
        is_held[own] = same[part.pairs]
        n_old = old[COUNT, :, 0] * model.offered
        n_new = new[COUNT, :, 0]
        if reading.replace and (n_new < n_old).any():
            pair = int((n_new < n_old).argmax())
            complaint = (
                f"replace=True takes a whole period, which may not shrink; {model.name(pair)} has "
                f"{n_new[pair]:,.0f} samples in {name!r}, and had {n_old[pair]:,.0f}"
            )
            part.table.refuse(0, column, complaint)
        differs = ((n_old > 0) & ~same)[part.pairs]
        if differs.any() and not reading.replace:
            pair = part.pairs[differs.argmax()]
            advice = "To add late rows, tell the whole period again with replace=True"
            if has_units:
                advice = "With unit=, a period is told once, when it is over"
            complaint = (
                f"{model.name(pair)} was told before for the period {name!r}, with "
                f"{n_old[pair]:,.0f} samples, and these {n_new[pair]:,.0f} are not the same. "
                f"{advice}. {USE_ANALYZE}"
            )
            part.table.refuse(int(differs.argmax()), column, complaint)
    if has_units:
        skipped = np.sort(unit_keys(samples.pairs, samples.units)[is_held])
        is_held = among(skipped, unit_keys(rows.pairs, rows.units))
    return rows.take(~is_held)


def by_period(rows: Rows) -> list[np.ndarray]:
    """The positions of each period's rows, with the periods in their order."""
    order = np.argsort(rows.periods, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(rows.periods[order])) + 1)


def without_replaced_counts(state: State, rows: Rows, names: list[str]) -> Rows:
    """Rows whose counts add up to the samples that are more than those they replace."""
    counts = rows.counts.copy()
    held = {old.period: old for old in state.rounds.ledger.rounds}
    for own in by_period(rows):
        old = held.get(names[rows.periods[own[0]]])
        if old is not None:
            pairs, first = np.unique(rows.pairs[own], return_index=True)
            counts[own[first]] -= _of_every_pair(state, old)[COUNT, pairs, 0].astype(np.int64)
    return rows._replace(counts=counts)


def _of_every_pair(state: State, finished: Round) -> np.ndarray:
    """A round's moments by pair and metric."""
    empty = np.zeros(state.rounds.open.shape)
    return added(empty, finished._replace(moments=finished.moments[..., : empty.shape[2]]))


def _same_moments(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """By pair: whether it has samples, with the same count, means and scatter to nine digits."""
    n = old[COUNT]
    slack = 1e-9 * (np.abs(old[MEAN]) + np.sqrt(old[M2] / np.maximum(n, 1)))
    same = (n == new[COUNT]) & (np.abs(old[MEAN] - new[MEAN]) <= slack)
    same &= np.abs(np.sqrt(old[M2]) - np.sqrt(new[M2])) <= slack * np.sqrt(n)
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
    if any(other.startswith(day[:-2]) and not other.startswith(day) for other in held):
        return
    new = _of_every_pair(state, summarise_rows(state.rounds.model, part))
    if _same_moments(_of_every_pair(state, held[twin]), new)[part.pairs].all():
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
    of_times = any(form.startswith("times") for form in forms_of(held))
    if not of_times or periods.names != list(periods.midnights) or len(periods.names) > 1:
        return periods
    name = day if day in held else periods.midnights[day]
    if name not in held and any(other.startswith(f"{name}T") for other in held):
        return periods  # It comes after its own hours, so it may be their sum.
    return periods._replace(names=[name], kind="times", ordinals=None)


def _decided(state: State, dayfirst: bool | None) -> State:
    """Give an older study's undecided dates their names, once their order is known."""
    undecided = list(filter(_UNDECIDED.fullmatch, held_periods(state)))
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
        if name not in held and not (_DATED.match(name) and name[:10] > last):
            raise InputError(
                f"period=: the study holds periods of several kinds, and {name!r} could be one of "
                f"them. It can take only dates after {last}, written with their year"
            )
