"""Constraints as users write them, and the one orientation in which the package works."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from cbai._checks import LARGEST_VALUE, InputError, finite_array, position

_CONSTRAINT = re.compile(
    r"\s*(?P<metric>[^<>=≤≥\s][^<>=≤≥]*?)\s*(?P<sense><=|>=|≤|≥)\s*"
    r"(?P<limit>[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*"
)


class Constraint(NamedTuple):
    metric: str
    sense: str
    limit: float

    def __str__(self) -> str:
        return f"{self.metric} {self.sense} {self.limit!r}".removesuffix(".0")


def parse_constraint(text: Any) -> Constraint:
    match = _CONSTRAINT.fullmatch(text) if isinstance(text, str) else None
    if match is None or abs(float(match["limit"])) > LARGEST_VALUE:
        raise InputError(
            f"constraints: cannot parse {text!r}; write a metric, <= or >=, and a finite number, "
            "as in 'lead_time <= 3'"
        )
    sense = "<=" if match["sense"] in ("<=", "≤") else ">="
    return Constraint(match["metric"], sense, float(match["limit"]))


def parse_constraints(texts: Any) -> tuple[Constraint, ...]:
    if texts is None:
        return ()
    if isinstance(texts, str | Mapping) or not hasattr(texts, "__iter__"):
        texts = [texts]
    constraints = tuple(map(parse_constraint, texts))
    limits: dict[tuple[str, str], float] = {}
    for metric, sense, limit in constraints:
        if (metric, sense) in limits:
            raise InputError(f"constraints: {metric!r} has two {sense} limits; keep the tighter")
        limits[metric, sense] = limit
        if limits.get((metric, ">="), -math.inf) >= limits.get((metric, "<="), math.inf):
            raise InputError(f"constraints: the two limits on {metric!r} leave no room between")
    return constraints


def parse_tolerance(tolerance: Any, metrics: Sequence[str]) -> dict[str, float]:
    if not isinstance(tolerance, Mapping | None):
        raise InputError(f"tolerance must map metric names to numbers; got {tolerance!r}")
    parsed = dict.fromkeys(metrics, 0.0)
    for metric, value in (tolerance or {}).items():
        position("tolerance", metric, metrics)
        amount = finite_array(f"tolerance[{metric!r}]", value)
        if amount.ndim or amount < 0:
            raise InputError(f"tolerance[{metric!r}] must be one number >= 0; got {value!r}")
        parsed[metric] = float(amount)
    return parsed


class Criteria(NamedTuple):
    """The objective (column 0) and each constraint (columns 1 to L).

    A column is a metric times a sign, such that column 0 is maximised and every other column must
    be at most its limit. A metric with two limits fills two columns.
    """

    metric: np.ndarray
    sign: np.ndarray
    limit: np.ndarray
    tolerance: np.ndarray

    def orient(self, values: np.ndarray) -> np.ndarray:
        """Turn a last axis of metrics into one of columns."""
        return values.take(self.metric, axis=-1) * self.sign


def build_criteria(
    objective: str, maximize: bool, constraints: Sequence[Constraint], tolerance: dict[str, float]
) -> Criteria:
    names = [objective, *(constraint.metric for constraint in constraints)]
    sign = np.where([maximize, *(c.sense == "<=" for c in constraints)], 1.0, -1.0)
    return Criteria(
        metric=np.array([list(tolerance).index(name) for name in names]),
        sign=sign,
        limit=sign * [0.0, *(constraint.limit for constraint in constraints)],
        tolerance=np.array([tolerance[name] for name in names]),
    )
