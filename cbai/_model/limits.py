"""Limits as people write them."""

import re
from collections.abc import Iterable, Mapping, Sequence
from decimal import Decimal
from itertools import islice
from typing import Any, NamedTuple

from cbai._checks import LARGEST_VALUE, InputError, listing, position

MOST_LIMITS = 1_000
_SENSE = re.compile("(<=|>=|≤|≥|<|>)")
_SPELLED = {"≤": "<=", "≥": ">="}
_MIRRORED = {"<=": ">=", ">=": "<=", "<": ">", ">": "<"}
_DIGITS = r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d{1,5})?"
_NUMBER = rf"{_DIGITS}\s*%?"
_ABSOLUTE = re.compile(rf"[-+]?{_NUMBER}")
_RELATIVE = re.compile(
    rf"(?:(?P<before>{_NUMBER})\s*(?:[*×]|of)?\s*)?control(?:\s*[*×]\s*(?P<after>{_NUMBER}))?"
    rf"(?:\s*(?P<shift>[-+]\s*{_DIGITS})\s*"
    r"(?P<unit>%|(?P<share>%\s*of\s+control)|(?:percentage\s+)?points?|pp)?)?",
    re.IGNORECASE,
)


class Limit(NamedTuple):
    """mean(metric) `sense` ratio × the control's mean + bound."""

    metric: str
    sense: str
    ratio: float
    bound: float
    spelling: str = ""  # of the ratio and the bound, as they were given
    presumes_rate: bool = False  # whether the bound is a percentage, or in points
    presumes_positive: bool = False  # whether the ratio is a percentage of the control

    @property
    def as_written(self) -> str:
        return f"{self.metric} {self.sense} {self.spelling}"

    @property
    def sign(self) -> float:
        """1 for a limit from above, -1 for one from below."""
        return 1.0 if self.sense.startswith("<") else -1.0

    @property
    def strict(self) -> bool:
        """Whether a mean that is exactly on the limit breaks it."""
        return "=" not in self.sense

    def __str__(self) -> str:
        if not self.ratio:
            return f"{self.metric} {self.sense} {_written(self.bound)}"
        side = "control" if self.ratio == 1 else f"{_written(self.ratio)} * control"
        if self.bound > 0:
            side += f" + {_written(self.bound)}"
        if self.bound < 0:
            side += f" - {_written(-self.bound)}"
        return f"{self.metric} {self.sense} {side}"


def _written(number: float) -> str:
    return repr(number).removesuffix(".0")


def _number(text: str) -> Decimal:
    digits = "".join(text.split())
    return Decimal(digits[:-1]) / 100 if digits.endswith("%") else Decimal(digits)


def _limit(metric: str, sense: str, text: str) -> Limit | None:
    """The limit that `text` puts on the metric, if it states one."""
    relative = _RELATIVE.fullmatch(text)
    if _ABSOLUTE.fullmatch(text):
        ratio = Decimal(0)
        bound = _number(text)
        presumes_rate = text.endswith("%")
        presumes_positive = False
    elif relative and not (relative["before"] and relative["after"]):
        _refuse_bare_percentage(f"{metric} {sense}", relative)
        factor = relative["before"] or relative["after"] or "1"
        ratio = _number(factor)
        bound = _number(relative["shift"] or "0")
        if relative["unit"]:  # Each unit is a hundredth.
            bound /= 100
        if relative["share"]:
            ratio += bound
            bound = Decimal(0)
        presumes_rate = bool(relative["unit"] and bound)
        ratio_in_percent = bool(relative["share"]) or "%" in factor
        presumes_positive = ratio_in_percent and ratio not in (0, 1)
    else:
        return None
    if ratio < 0 or max(float(ratio), abs(float(bound))) > LARGEST_VALUE:
        return None
    return Limit(
        metric,
        sense,
        ratio=float(ratio),
        bound=float(bound),
        spelling=text,
        presumes_rate=presumes_rate,
        presumes_positive=presumes_positive,
    )


def _refuse_bare_percentage(left_side: str, relative: re.Match[str]) -> None:
    if relative["unit"] != "%":
        return
    before_the_unit = relative.string[: relative.end("shift")]
    start = f"{left_side} {before_the_unit}"
    amount = float(_number(relative["shift"] + "%"))
    raise InputError(
        f"constraints: '{start}%' can mean two things. For a change relative to the control's "
        f"mean, write '{start}% of control'. To add {amount:g} to a rate, write '{start} points'"
    )


def _parse(text: Any) -> list[Limit]:
    """One limit, or the two of a band."""
    parts = _SENSE.split(text) if isinstance(text, str) else []
    sides: list[tuple[str, str, str]] = []
    match [_SPELLED.get(part, part.strip()) for part in parts]:
        case [metric, sense, bound] if _limit(metric, sense, bound):
            sides = [(metric, sense, bound)]
        case [bound, sense, metric]:
            sides = [(metric, _MIRRORED[sense], bound)]
        case [first, sense, metric, again, last] if sense[0] == again[0]:
            sides = [(metric, _MIRRORED[sense], first), (metric, again, last)]
    limits = []
    for metric, sense, bound in sides:
        limit = _limit(metric, sense, bound)
        if limit and metric and "=" not in metric:
            limits.append(limit)
    if not limits or len(limits) < len(sides):
        raise InputError(
            f"constraints: cannot parse {text!r}; write a metric and a finite limit on its mean, "
            "as in 'wait <= 3', '1 <= cost <= 3', 'errors < 5%', 'errors <= control + 2 points' or "
            "'load <= control + 5% of control'"
        )
    return limits


def _listed(texts: Any) -> list[Any]:
    if texts is None:
        return []
    if isinstance(texts, str | Mapping) or not isinstance(texts, Iterable):
        return [texts]
    if isinstance(texts, set | frozenset):  # Its order, and so the metrics', changes between runs.
        texts = sorted(texts, key=str)
    return list(islice(texts, MOST_LIMITS + 1))


def _parse_list(texts: Any) -> tuple[Limit, ...]:
    """One covariate's limits."""
    listed = _listed(texts)
    limits = []
    for text in listed:
        limits += _parse(text)
    if len(limits) > MOST_LIMITS:
        raise InputError(f"constraints: a covariate has more than the limit of {MOST_LIMITS:,}")
    seen: dict[tuple[str, float, float], Limit] = {}
    for limit in limits:
        metric = limit.metric
        if (metric, limit.ratio, limit.sign) in seen:
            raise InputError(
                f"constraints: {metric!r} has two {limit.sense} limits; keep the tighter"
            )
        seen[metric, limit.ratio, limit.sign] = limit
        opposite = seen.get((metric, limit.ratio, -limit.sign))
        if opposite and limit.sign * (limit.bound - opposite.bound) <= 0:
            written = listing(text for text in listed if metric in text)
            raise InputError(f"constraints: {written} leave no room for {metric!r}")
    return tuple(limits)


def by_covariate(constraints: Any) -> bool:
    """Whether `constraints` maps covariates to their limits."""
    return isinstance(constraints, Mapping) and all(
        isinstance(texts, Iterable | None) for texts in constraints.values()
    )


def parse_limits(constraints: Any, covariates: Sequence[Any]) -> tuple[tuple[Limit, ...], ...]:
    """Each covariate's limits, from one list for all or from a mapping."""
    if not by_covariate(constraints):
        return (_parse_list(constraints),) * len(covariates)
    for unknown in constraints.keys() - set(covariates):
        position("constraints: covariate", unknown, covariates)  # This raises, with a suggestion.
    return tuple(_parse_list(constraints.get(covariate)) for covariate in covariates)


def formula_hint(metric: str) -> str:
    """Advice for a metric that did not come, if its name reads like a formula."""
    if re.search(r"\bcontrol\b", metric, re.IGNORECASE):
        instead = "write 'load <= 1.01 * control' or 'load <= control + 2', and give control="
    elif "/" in metric:
        instead = (
            "a ratio of totals is not the mean of each sample's ratio, which can rank the arms the "
            "other way. Write the limit 'revenue / orders >= 30' as 'surplus >= 0', where each "
            "sample's surplus is revenue - 30 * orders. A ratio of totals cannot be the objective; "
            "optimise one of its parts, and limit the other or the ratio"
        )
    elif re.search(r"[(*+]| - ", metric):
        instead = (
            "compute such a value for each sample, under a name of its own. For a quantile, limit "
            "the rate of a 0/1 metric: 'p95(wait) <= 3' is 'over_3 <= 5%'"
        )
    else:
        return ""
    return f" {metric!r} is taken as a name, since arms are judged by a metric's mean: {instead}."
