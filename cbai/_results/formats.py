"""Numbers and names as people read them: rates in percent, and no more digits than count."""

import math
import re
import unicodedata
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import numpy as np

_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")
_LEFT_TO_RIGHT_MARK = "\u200e"


class Interval(NamedTuple):
    estimate: float
    low: float
    high: float

    def negated(self) -> "Interval":
        return Interval(-self.estimate, -self.high, -self.low)

    @property
    def is_known(self) -> bool:
        return not math.isnan(self.estimate)

    @property
    def is_bounded(self) -> bool:
        return all(math.isfinite(value) for value in self)

    @property
    def width(self) -> float:
        return self.high - self.low

    @property
    def excludes_zero(self) -> bool:
        return self.low > 0 or self.high < 0


def number(value: float, step: float, sign: str = "") -> str:
    """Down to the decimal place of `step`, or further where the value would round to zero.

    A `step` of 0 gives five significant digits.
    """
    if abs(value) <= 1e-9 * step:
        return "0"
    step = min(step, abs(value))
    if step > 1e-9 and abs(value) < 1e15:
        decimals = max(-math.floor(math.log10(step)), 0)
        return f"{value:{sign},.{decimals}f}"
    rounded = float(f"{value:.5g}")
    return f"{rounded:{sign},.12g}"


def round_up(value: float) -> float:
    """To two significant digits."""
    if not math.isfinite(value) or value == 0:
        return float(value)
    exponent = math.floor(math.log10(max(value, 1e-150)))
    unit = 10.0 ** (exponent - 1)
    rounded = math.ceil(value / unit) * unit
    return float(f"{rounded:.2g}")


def relative(share: float) -> str:
    percent = 100 * share
    step = abs(percent) / 9.9  # about two significant digits
    return f"{number(percent, step, '+')}% relative"


class Units(NamedTuple):
    """How to write one metric. A rate is a percentage, and its differences are points."""

    rate: bool
    step: float

    def _number(self, value: float, sign: str = "") -> str:
        scale = 100 if self.rate else 1
        return number(scale * value, scale * self.step, sign)

    def level(self, value: float) -> str:
        if math.isnan(value):
            return "no data"
        return f"{self._number(value)}%" if self.rate else self._number(value)

    def change(self, value: float, sign: str = "+") -> str:
        text = self._number(value, sign)
        if not self.rate:
            return text
        return f"{text} point" if text.lstrip("+-") == "1" else f"{text} points"

    def bounds(self, interval: Interval, change: bool = False) -> str:
        if interval.low == interval.high:
            return "exact"
        if not math.isfinite(interval.width):
            return "no bounds yet"
        if change:
            return f"{self._number(interval.low, '+')} to {self._number(interval.high, '+')}"
        return f"{self.level(interval.low)} to {self.level(interval.high)}"

    def estimate(self, interval: Interval, change: bool = False) -> str:
        if not interval.is_known:
            return "no data"
        value = self.change(interval.estimate) if change else self.level(interval.estimate)
        return f"{value} ({self.bounds(interval, change)})"

    def exactly(self) -> "Units":
        """For a number that was given and not estimated."""
        return self._replace(step=0.0)

    def amount(self, value: float) -> str:
        """The size of a difference that was given, such as a tolerance."""
        return self.exactly().change(abs(value), sign="")


class Span(NamedTuple):
    """The periods of a study, and how long they lasted in all."""

    names: list[str]  # in order, if they are dates
    unit: str  # "day" for dates, however far apart, and otherwise "period"
    length: int  # in that unit; 0 for a single date, which may stand for a day or a month


def span_of(periods: Sequence[str]) -> Span:
    names = list(dict.fromkeys(periods))
    try:
        days = sorted(date.fromisoformat(name).toordinal() for name in names)
    except ValueError:
        return Span(names, "period", len(names))
    gaps = np.diff(days).tolist()
    last_period = min(gaps, default=0)
    return Span(sorted(names), "day", sum(gaps) + last_period)


def without_direction_controls(label: Any) -> str:
    """They are invisible, and can reverse all that follows them."""
    return _DIRECTION_CONTROLS.sub("", str(label))


def isolated(label: Any) -> str:
    """A label for plain text, which cannot reorder the words and numbers beside it.

    The mark, unlike Unicode's isolates, is in the Hebrew and Arabic code pages of Windows.
    """
    text = without_direction_controls(label)
    if any(unicodedata.bidirectional(letter) in ("R", "AL", "AN") for letter in text):
        return _LEFT_TO_RIGHT_MARK + text + _LEFT_TO_RIGHT_MARK
    return text


def counted(count: float, noun: str) -> str:
    return f"1 {noun}" if count == 1 else f"{count:,.0f} {noun}s"
