from datetime import date, datetime

import pandas as pd
import pytest

import cbai
from tests.cases import column


def periods_of(cells, dayfirst=None):
    return column(cells).periods("x", dayfirst)[1]


@pytest.mark.parametrize(
    "cell",
    [
        *("2026-03-04", "2026/3/4", "20260304", 20260304, "2026-03-04T00:00:00Z", "4.3.2026"),
        *("4 March 2026", "Wed, March 4th, 2026", "04-Mar-26", "2026.03.04", "4.3.26"),
        *("4. 3. 2026", "2026. 3. 4.", 46085, "Mar. 4, 2026 12:00 AM"),
        *(date(2026, 3, 4), datetime(2026, 3, 4), pd.Timestamp("2026-03-04", tz="Asia/Tokyo")),
    ],
    ids=str,
)
def test_a_day_has_one_name(cell):
    periods = periods_of([cell])
    assert (periods.names, periods.kind) == (["2026-03-04"], "days")


@pytest.mark.parametrize("cell", ["04/03/2026", "4/3/26 12:00 AM", "04-03-26", "04 03 2026"])
def test_dayfirst_settles_what_the_column_leaves_open(cell):
    assert periods_of([cell], dayfirst=True).names == ["2026-03-04"]
    assert periods_of([cell], dayfirst=False).names == ["2026-04-03"]
    with pytest.raises(cbai.InputError, match="row 0, column 'x': .*dayfirst=True"):
        periods_of([cell])


@pytest.mark.parametrize(
    ("cells", "names", "kind"),
    [
        (["03/04/2026", "13/04/2026"], ["2026-04-03", "2026-04-13"], "days"),
        (["3/4/26", "04/13/26"], ["2026-03-04", "2026-04-13"], "days"),
        (["30 Dec", "Jan 2", "3.1."], ["--12-30", "--01-02", "--01-03"], "days"),
        (["2026-03", "April 2026", "5/2026"], ["2026-03", "2026-04", "2026-05"], "text"),
        (["2026-03-03", "3 Mar 2026 2:00 PM"], ["2026-03-03", "2026-03-03T14:00:00"], "times"),
        (
            ["2026-03-04T00:00+01:00", "4 Mar 2026 9:00 UTC"],
            ["2026-03-03T23:00:00+00:00", "2026-03-04T09:00:00+00:00"],
            "times",
        ),
        ([9.0, "9,5", 10], ["9", "9.5", "10"], "numbers"),
        (["week  9", "Week 10"], ["week 9", "week 10"], "text"),
        (["2025-W52", "2026-W9", "2026-W10"], ["2025-w52", "2026-w9", "2026-w10"], "text"),
    ],
)
def test_periods_come_in_time_order(cells, names, kind):
    codes, periods = column(cells[::-1]).periods("x")
    assert (periods.names, periods.kind, periods.ordered) == (names, kind, True)
    assert list(codes[::-1]) == list(range(len(cells)))


@pytest.mark.parametrize(
    ("cells", "apart"),
    [
        (["2026-02-27", "2026-03-02"], 3),
        (["Dec 30", "Jan 2"], 3),
        (["Feb 28", "Mar 1"], 1),
        (["Dec 31", "Feb 29", "Mar 1"], 61),
    ],
)
def test_days_are_counted_by_the_calendar(cells, apart):
    ordinals = periods_of(cells).ordinals
    assert ordinals[-1] - ordinals[0] == apart


@pytest.mark.parametrize(
    ("cells", "dayfirst", "message"),
    [
        (["26-04-01", "26-04-13"], None, "year in four digits"),
        (["26/04/01"], None, "year in four digits"),
        (["26.04.01"], None, "year in four digits"),
        (["26-04-01"], False, "not a date, with dayfirst=False"),
        (["04/13/2026"], True, "not a date, with dayfirst=True"),
        (["2026-02-30"], None, "not a date"),
        (["0001-01-01 00:00+01:00"], None, "not a date.*out of range"),
        (["9999-12-31 23:30-01:00"], None, "not a date.*out of range"),
        (["03/04/2026", "2026-03-04"], None, "dayfirst="),
        (["13/04/2026", "04/14/2026"], None, "has both"),
        (["2026-03-03", "Mar 4"], None, "mixes days.* without a year"),
        (["2026-03-03", "n/a"], None, "mixes days.* with text"),
        ([1, "launch"], None, "mixes numbers"),
        (["2026-03-03 10:00", "2026-03-03 10:00Z"], None, "with a zone"),
    ],
)
def test_a_doubtful_column_is_refused(cells, dayfirst, message):
    with pytest.raises(cbai.InputError, match=f"column 'x': .*{message}"):
        periods_of(cells, dayfirst)


@pytest.mark.parametrize("spelling", ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%y", "%a %d %B %Y", "%Y%m%d"])
def test_every_day_of_a_leap_year_is_read_as_it_was_written(spelling):
    days = pd.date_range("2028-01-01", "2028-12-31")
    periods = periods_of(days.strftime(spelling), dayfirst="%m/%d" not in spelling)
    assert periods.names == list(days.strftime("%Y-%m-%d"))


@pytest.mark.parametrize(
    "cells",
    [
        ["Mar 2-8", "Mar 9-15", "Mar 30-Apr 5"],
        ["2026-07-04 10:00 EST", "2026-07-04 10:00 PST"],
        ["launch", "marketing 2", "May"],
    ],
)
def test_other_spellings_stay_text_in_one_order(cells):
    periods = periods_of(cells[::-1])
    assert periods.names == periods_of(cells).names == [cell.lower() for cell in cells]
    assert (periods.kind, periods.ordered) == ("text", False)


def test_weeks_of_pandas_have_an_order():
    weeks = pd.period_range("2026-05-04", periods=3, freq="W")
    periods = periods_of(weeks[::-1])
    assert periods.ordered and periods.names == list(map(str, weeks))
