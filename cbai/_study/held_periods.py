"""A table's periods beside those that a study holds. No period may come in under a second name."""

import copy
import re

from cbai._checks import InputError
from cbai._study.state import State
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
    if len(forms) > 1:
        _require_later(periods, held)
    return state, periods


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
    last = max((name[:10] for name in held if _DATED.match(name)), default=None)
    if last is None:
        return
    for name in periods.names:
        if name not in held and not (_DATED.match(name) and name[:10] > last):
            raise InputError(
                f"period=: the study holds periods of several kinds, and {name!r} could be one of "
                f"them. It can take only dates after {last}, written with their year"
            )
