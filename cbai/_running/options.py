"""The options that `identify` and `simulate` share. A method's name is looked up here, once."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cbai._checks import (
    InputError,
    error_rate,
    finite_array,
    position,
    spending_limit,
    whole_number,
)
from cbai._model.model import Model
from cbai._rules.rule import RULES, Rule
from cbai._rules.stopping import THRESHOLDS

METHODS = ("rounds", *RULES)
_RECORD_GROWTH = 1.02  # of the samples, from one recorded moment to the next


class Options(NamedTuple):
    rule: Rule | None  # None for rounds
    delta: float
    cap: int
    budget: float
    record: np.ndarray | None


def check_options(
    model: Model,
    method: str | Callable[..., int],
    delta: Any,
    *,
    threshold: Any,
    max_samples: Any,
    budget: Any,
    record: Any,
    stopping: bool = True,
) -> Options:
    delta = error_rate(delta)
    budget = spending_limit(budget)
    if not callable(method):
        position("method", method, METHODS)
    in_rounds = method == "rounds"
    if threshold is not None and not callable(threshold):
        position("threshold", threshold, THRESHOLDS)
    if in_rounds and threshold not in (None, "proven"):
        raise InputError(f"threshold={threshold!r} is for the per-sample rules; rounds has a proof")
    if threshold is None and stopping:
        threshold = "proven"
    if max_samples is None:
        usual = max(1e6, 1e4 * len(model.geometry.basis), -2e4 * math.log(delta))
        if threshold == "proven" and not in_rounds:
            usual *= 10
        affordable = budget / model.cost.min() if budget < np.inf else 0
        max_samples = int(min(max(usual, affordable), 1e15))
    cap = whole_number("max_samples", max_samples)
    rule = None if in_rounds else Rule(model, method, delta, threshold)
    return Options(rule, delta, cap, budget, _moments_to_record(record, cap))


def _moments_to_record(record: Any, cap: int) -> np.ndarray | None:
    if record is None or record is False:
        return None
    if record is True:
        steps = np.arange(math.log(cap, _RECORD_GROWTH) + 1)
        moments = np.ceil(_RECORD_GROWTH**steps)
        return np.unique(moments.astype(np.int64))
    return np.unique(sample_counts("record", record))


def sample_counts(argument: str, given: Any) -> np.ndarray:
    counts = finite_array(argument, given)
    if counts.ndim != 1 or not counts.size or counts.min() < 1 or (counts % 1).any():
        raise InputError(f"{argument} must be a list of whole numbers from 1 up; got {given!r}")
    return np.minimum(counts, 1e18).astype(np.int64)
