"""The report's charts, laid out: a bar for each arm, and a line that it is held against."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cbai._model.limits import Limit
from cbai._results.arms import Arm, Check
from cbai._results.formats import Interval
from cbai._results.group import Group

_MOST_LIMITS = 6
_PADDING = 0.06  # on each side, as a share of what is drawn


class _Row(NamedTuple):
    arm: Arm
    check: Check | None
    interval: Interval


class Bar(NamedTuple):
    arm: Arm
    check: Check | None  # None in the chart of the objective
    across: Interval  # in percent of the chart's width
    is_bounded: bool


class Chart(NamedTuple):
    limit: Limit | None  # None for the objective
    line: float  # in percent of the width
    bars: list[Bar]


def charts_of(group: Group, arms: Sequence[Arm]) -> list[Chart]:
    """The objective's difference from the reference, and then each limit, where there are data."""
    others = [arm for arm in arms if arm is not group.reference]
    rows = [_Row(arm, None, arm.from_reference) for arm in others]
    charts = [_chart(None, rows)]
    for rule in group.rules[:_MOST_LIMITS]:
        # Under drift, averages over each arm's own periods do not compare with each other.
        shown = [group.focus] if rule.drifts else arms
        rows = []
        for arm in shown:
            for check in arm.checks:
                if check.limit == rule.limit:
                    rows.append(_Row(arm, check, check.value))
        charts.append(_chart(rule.limit, rows))
    return [chart for chart in charts if chart.bars]


def _chart(limit: Limit | None, rows: list[_Row]) -> Chart:
    rows = [row for row in rows if row.interval.is_known]
    line = 0.0 if limit is None else limit.bound
    ends = np.append([row.interval for row in rows], line)
    ends = ends[np.isfinite(ends)]
    width = np.ptp(ends) or 1.0

    def across(value: float) -> float:
        share = ((value - ends.min()) / width + _PADDING) / (1 + 2 * _PADDING)
        return round(100 * float(np.clip(share, 0, 1)), 2)

    bars = []
    for arm, check, interval in rows:
        placed = Interval(across(interval.estimate), across(interval.low), across(interval.high))
        bars.append(Bar(arm, check, placed, interval.is_bounded))
    return Chart(limit, across(line), bars)
