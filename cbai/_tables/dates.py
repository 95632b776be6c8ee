"""Reading cells as dates. Only the spellings listed here are dates.

A general parser would also read ``Mar 2-8``, as a day in 2008.
"""

import re
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta
from typing import NamedTuple

from cbai._tables.numbers import BadCell

NO_YEAR = 4  # stands for a year that is not given; a leap year, so that 29 February exists
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_MONTH = (
    r"(?P<month>jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    r"|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_DAY = r"(?P<day>\d\d?)(st|nd|rd|th)?"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_WEEKDAY = r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_CLOCK = (
    r"((t|,? )(?P<hour>\d\d?)(?P<rest>(:\d\d){1,2}(\.\d+)?)( ?(?P<half>[ap])m)?"
    r"( ?(?P<zone>z|utc|gmt|[-+]\d\d(:?\d\d)?))?)?"
)
# Of `first` and `second`, one is the day and the other the month.
_DAYS = [
    r"(?P<year>\d{4})[-/.] ?(?P<month>\d\d?)[-/.] ?(?P<day>\d\d?)\.?",  # 2026-03-04
    r"(?P<year>(19|20)\d\d)(?P<month>0[1-9]|1[0-2])(?P<day>[0-3]\d)",  # 20260304
    rf"(?P<first>\d\d?)/(?P<second>\d\d?)(/{_YEAR})?",  # 3/4, 04/03/2026
    rf"(?P<first>\d\d?)[ -](?P<second>\d\d?)[ -]{_YEAR}",  # 04-03-26
    rf"(?P<first>\d\d?)(?P<dot>\.) ?(?P<second>\d\d?)\.( ?{_YEAR})?",  # 4.3.2026
    rf"{_DAY}\.?[ -]?{_MONTH}(,?[ -]?{_YEAR})?",  # 4 March 2026, 04-Mar-26
    rf"{_MONTH} {_DAY}(,? (?P<year>\d{{4}}))?",  # Mar 4, March 4th, 2026
]
_WHOLE_MONTHS = [
    r"(?P<year>\d{4})[-/](?P<month>0?[1-9]|1[0-2])",  # 2026-03
    r"(?P<month>0?[1-9]|1[0-2])/(?P<year>\d{4})",  # 3/2026
    rf"{_MONTH}[ -](?P<year>\d{{4}})",  # March 2026
]
_SPELLINGS = [re.compile(_WEEKDAY + day + _CLOCK) for day in _DAYS]
_SPELLINGS += [re.compile(month) for month in _WHOLE_MONTHS]
_SERIALS = range(43_831, 49_310)  # 2020 to 2034, as a spreadsheet counts days
_DAY_ZERO = date(1899, 12, 30)  # from which it counts them
_SAY_THE_ORDER = "Pass dayfirst=True or dayfirst=False, or write dates as 2026-03-04"

Parts = dict[str, str]


class Dates(NamedTuple):
    # For each cell: a datetime if it has a time of day, the name of a month, or None if no date.
    moments: list[date | str | None]
    dayfirst: bool | None  # as given, or as the cells show


def read_dates(texts: Sequence[str], dayfirst: bool | None) -> Dates:
    """Read a column of texts in lower case. Only its own cells can show that the day is first."""
    if all(_is_serial(text) for text in texts):
        return Dates([_DAY_ZERO + timedelta(days=int(text)) for text in texts], dayfirst)
    cells = [_parts(text) for text in texts]
    if dayfirst is None:
        _require_year_last(texts, cells)
        dayfirst = _order_shown(texts, cells)
    moments: list[date | str | None] = []
    for at, parts in enumerate(cells):
        if "first" in parts:
            if dayfirst is None and "dot" not in parts and _either_way(parts):
                complaint = f"in {texts[at]!r} the day or the month could come first"
                raise BadCell(at, f"{complaint}. {_SAY_THE_ORDER}")
            if dayfirst is False:
                parts = parts | {"month": parts["first"], "day": parts["second"]}
            else:
                parts = parts | {"day": parts["first"], "month": parts["second"]}
        try:
            moments.append(_moment(parts) if parts else None)
        except (ValueError, OverflowError) as error:
            read = f", with dayfirst={dayfirst}" if "first" in parts else ""
            raise BadCell(at, f"{texts[at]!r} is not a date{read}: {error}") from None
    return Dates(moments, dayfirst)


def is_date(text: str) -> bool:
    """Whether a text is spelled as a date, in any letter case."""
    return bool(_parts(" ".join(text.casefold().split())))


def _is_serial(text: str) -> bool:
    return text.isdecimal() and len(text) == 5 and int(text) in _SERIALS


def _parts(text: str) -> Parts:
    for spelling in _SPELLINGS:
        found = spelling.fullmatch(text)
        if found:
            return {name: part for name, part in found.groupdict().items() if part}
    return {}


def _either_way(parts: Parts) -> bool:
    return int(parts["first"]) != int(parts["second"])


def _require_year_last(texts: Sequence[str], cells: Sequence[Parts]) -> None:
    """26-04-01 is a day in 2026 to some, and in 2001 to others."""
    short = [at for at, parts in enumerate(cells) if "first" in parts and _has_short_year(parts)]
    if short and all(_could_begin_with_year(cells[at]) for at in short):
        raise BadCell(
            short[0],
            f"in {texts[short[0]]!r} the year could come first or last. Write the year in four "
            "digits or, if it comes last, pass dayfirst=True or dayfirst=False",
        )


def _has_short_year(parts: Parts) -> bool:
    return len(parts.get("year", "")) == 2


def _could_begin_with_year(parts: Parts) -> bool:
    return len(parts["first"]) == 2 and int(parts["second"]) <= 12 and int(parts["year"]) <= 31


def _order_shown(texts: Sequence[str], cells: Sequence[Parts]) -> bool | None:
    """True if a cell such as 13/04 shows that the day comes first, False if the month does."""
    shown = {}  # for each answer, the last cell that shows it
    for at, parts in enumerate(cells):
        if "first" not in parts:
            continue
        if int(parts["first"]) > 12:
            shown[True] = at
        elif int(parts["second"]) > 12:
            shown[False] = at
    if len(shown) > 1:
        complaint = f"the column has both {texts[shown[True]]!r} and {texts[shown[False]]!r}"
        raise BadCell(max(shown.values()), f"{complaint}; write all its dates in one way")
    return next(iter(shown), None)


def _moment(parts: Parts) -> date | str:
    year = int(parts.get("year", NO_YEAR))
    if _has_short_year(parts):
        year += 2000 if year < 69 else 1900  # as in strptime
    written = parts["month"]
    month = int(written) if written.isdecimal() else _MONTHS.index(written[:3]) + 1
    if "day" not in parts:
        return f"{year:04}-{month:02}"
    day = date(year, month, int(parts["day"]))
    if "hour" not in parts:
        return day
    hour = int(parts["hour"])
    if "half" in parts:
        hour %= 12
        if parts["half"] == "p":
            hour += 12
    zone = parts.get("zone", "")
    offset = "Z" if zone.isalpha() else zone
    clock = time.fromisoformat(f"{hour:02}{parts['rest']}{offset}")
    moment = datetime.combine(day, clock)
    if zone:
        moment.astimezone(UTC)  # It will be named in UTC, where it may fall off the calendar.
    return moment
