"""The options that `identify` and `simulate` share."""

import math
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future
from typing import Any, NamedTuple

import numpy as np
from tqdm.auto import tqdm

from cbai._checks import InputError, error_rate, finite_array, position, whole_number
from cbai._compile import quiet
from cbai._model.problem import Problem
from cbai._sequential.kernel import RULES
from cbai._sequential.stopping import THRESHOLDS

METHODS = ("rounds", *RULES)
_IN_FLIGHT = 1024


class Options(NamedTuple):
    method: str
    delta: float
    threshold: str
    cap: int
    record: np.ndarray | None


def check_options(
    problem: Problem, method: Any, delta: Any, threshold: Any, max_samples: Any, record: Any
) -> Options:
    position("method", method, METHODS)
    delta = error_rate(delta)
    if threshold is None:
        threshold = "proven" if method == "rounds" else "heuristic"
    position("threshold", threshold, THRESHOLDS)
    if method == "rounds" and threshold == "heuristic":
        raise InputError("threshold='heuristic' is for the per-sample rules; rounds has a proof")
    if max_samples is None:
        max_samples = int(max(1e6, 1e4 * len(problem._geometry.basis), -2e4 * math.log(delta)))
        max_samples *= 10 if threshold == "proven" and method != "rounds" else 1
    cap = whole_number("max_samples", max_samples)
    return Options(method, delta, threshold, cap, _moments_to_record(record, cap))


def _moments_to_record(record: Any, cap: int) -> np.ndarray | None:
    if record is None or record is False:
        return None
    if record is True:
        return np.unique(np.ceil(1.02 ** np.arange(math.log(cap, 1.02) + 1)).astype(np.int64))
    return np.unique(sample_counts("record", record))


def sample_counts(argument: str, given: Any) -> np.ndarray:
    counts = finite_array(argument, given)
    if counts.ndim != 1 or not counts.size or counts.min() < 1 or (counts % 1).any():
        raise InputError(f"{argument} must be a list of whole numbers from 1 up; got {given!r}")
    return counts.astype(np.int64)


def check_executor(executor: Any) -> None:
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise InputError(f"executor must be a concurrent.futures.Executor; got {executor!r}")


def progress_bar(progress: bool | None, unit: str, total: int | None = None) -> tqdm:
    """By default the bar appears only once the work has taken a few seconds."""
    hidden = quiet() if progress is None else not progress
    return tqdm(total=total, unit=f" {unit}", disable=hidden, delay=0 if progress else 3)


def in_order(
    executor: Executor | None, work: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]
) -> Generator[Any, None, None]:
    """work(*job) for each job. Taking results in order keeps them independent of the executor."""
    if executor is None:
        yield from (work(*job) for job in jobs)
        return
    waiting: deque[Future[Any]] = deque()
    try:
        for job in jobs:
            waiting.append(executor.submit(work, *job))
            if len(waiting) >= _IN_FLIGHT:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
