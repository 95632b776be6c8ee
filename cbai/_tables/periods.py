"""Giving each period one name, from its own column alone.

A day is named ``2026-03-04``, or ``--03-04`` if it has no year. A time adds ``T14:00:00``, and is
named in UTC if it has a zone. A midnight without a zone has the name of its day.
"""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time
from typing import Any, Literal, NamedTuple

import numpy as np

from cbai._tables.dates import NO_YEAR, read_dates
from cbai._tables.labels import plain_name
from cbai._tables.numbers import BadCell

Kind = Literal["days", "times", "numbers", "text"]

_NUMBER = re.compile(r"-?\d+(?:[.,]\d+)?")
_DAY = r"\d{4}-\d\d-\d\d"
# The forms of names, each with its kind. Names of two forms could stand for one period.
FORMS: dict[str, tuple[str, Kind]] = {
    "days": (_DAY, "days"),
    "days without a year": (r"--\d\d-\d\d", "days"),
    "times": (_DAY + r"T[\d:.]+", "times"),
    "times with a zone": (_DAY + r"T[\d:.]+\+00:00", "times"),
    "times without a year": (r"--\d\d-\d\dT[\d:.+]+", "times"),
    "months": (r"\d{4}-(0[1-9]|1[0-2])", "text"),
    "numbers": (_NUMBER.pattern, "numbers"),
    "text": (r"(?s:.*)", "text"),
}


class Periods(NamedTuple):
    """The distinct periods of a column. Their order never depends on that of the rows."""

    names: list[str]  # in time order if `ordered`, and else sorted as text
    kind: Kind
    ordinals: np.ndarray | None  # of days: each one's number in the calendar
    ordered: bool  # whether the names show their order; all but some text do
    midnights: dict[str, str]  # for each cell that says midnight: its name as a day, and as a time
    dayfirst: bool | None  # as given, or as the cells show


def read_periods(cells: Sequence[Any], dayfirst: bool | None) -> tuple[list[str], Periods]:
    """The name of each cell, and the distinct periods."""
    texts = [_text(cell) for cell in cells]
    moments, dayfirst = read_dates(texts, dayfirst)
    clocked = [moment for moment in moments if isinstance(moment, datetime)]
    midnights = {_day_name(at): _time_name(at) for at in clocked if at.time() == time()}
    by_day = all(moment.time() == time() for moment in clocked)
    names = [_name(text, moment, by_day) for text, moment in zip(texts, moments)]
    forms = forms_of(names)
    if len(forms) > 1:
        form, other, *_ = forms
        first = forms[form]
        at = forms[other]
        complaint = f"the column mixes {form}, such as {texts[first]!r}, with {other}"
        raise BadCell(at, f"{complaint}, such as {texts[at]!r}; periods must be of one kind")
    form = next(iter(forms), "text")
    _, kind = FORMS[form]
    in_order = _sorted(set(names), form)
    ordinals = _ordinals(in_order) if kind == "days" else None
    ordered = form != "text" or _numbered(in_order)
    return names, Periods(
        names=in_order,
        kind=kind,
        ordinals=ordinals,
        ordered=ordered,
        midnights=midnights,
        dayfirst=dayfirst,
    )


def forms_of(names: Sequence[str]) -> dict[str, int]:
    """The forms among these names, each with the position of its first."""
    forms: dict[str, int] = {}
    for at, name in enumerate(names):
        for form, (pattern, _) in FORMS.items():
            if re.fullmatch(pattern, name):
                forms.setdefault(form, at)
                break
    # Among times, the name of a day is that of its midnight.
    if "times" in forms or "times with a zone" in forms:
        forms.pop("days", None)
    if "times without a year" in forms:
        forms.pop("days without a year", None)
    return forms


def _text(cell: Any) -> str:
    text = cell.isoformat() if isinstance(cell, date) else plain_name(cell)
    return " ".join(text.casefold().split())


def _name(text: str, moment: date | str | None, by_day: bool) -> str:
    if moment is None:
        return text.replace(",", ".") if _NUMBER.fullmatch(text) else text
    if isinstance(moment, str):
        return moment
    if isinstance(moment, datetime) and not by_day:
        return _time_name(moment)
    return _day_name(moment)


def _day_name(moment: date) -> str:
    return _without_false_year(moment.isoformat()[:10])


def _time_name(moment: datetime) -> str:
    if moment.tzinfo:
        return _without_false_year(moment.astimezone(UTC).isoformat())
    return _without_false_year(moment.isoformat().removesuffix("T00:00:00"))


def _without_false_year(name: str) -> str:
    return re.sub(f"^{NO_YEAR:04}", "-", name)


def _sorted(names: set[str], form: str) -> list[str]:
    if form == "numbers":
        return sorted(names, key=lambda name: (float(name), name))
    if form == "text":  # week 9 comes before week 10
        return sorted(names, key=lambda name: (re.sub(r"\d+", _padded, name), name))
    in_order = sorted(names)
    if not form.endswith("without a year"):
        return in_order
    # Such days begin after their longest gap, which may span the new year.
    days = np.array([date.fromisoformat(f"{NO_YEAR:04}{name[1:7]}") for name in in_order])
    gaps = [gap.days for gap in days - np.roll(days, 1)]
    gaps[0] += 366
    start = int(np.argmax(gaps))
    return in_order[start:] + in_order[:start]


def _padded(digits: re.Match[str]) -> str:
    return digits[0].zfill(20)


def _ordinals(days: Sequence[str]) -> np.ndarray:
    """Days without a year are taken to pass a 29 February only if it is one of them."""
    if days[0].startswith("--"):
        year = 2001
        if "--02-29" in days:
            year = 2004 if days[0] <= "--02-29" else 2003
        years = [year + 1 if day < days[0] else year for day in days]
        days = [f"{own}{day[1:]}" for own, day in zip(years, days)]
    return np.array([date.fromisoformat(day).toordinal() for day in days])


def _numbered(texts: Sequence[str]) -> bool:
    """Whether texts differ by one number, as week 9 and week 10 do, or begin with their year."""
    if all(re.fullmatch(r"\d{4}[-wq][-\d/t:.+wq]+", text) for text in texts):
        return True
    without_number = {re.sub(r"\d+", "#", text, count=1) for text in texts}
    return len(without_number) == 1
