"""The fields of a result. Its text, plots and report are drawn from these alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbai._model.problem import Problem
from cbai._results.close_calls import CloseCall
from cbai._results.path import Path


class Details(NamedTuple):
    """What text and plots need beyond the public tables. An axis of 3 is estimate, low and high."""

    references: np.ndarray  # (M,): the arm that the others are set against
    differences: np.ndarray  # (3, M, K): from that arm, in the objective
    excess: np.ndarray  # (3, M, K, L): how far past each limit; negative inside it
    ranges: np.ndarray  # (metrics, 2), given or assumed
    periods: tuple[str, ...]


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """`Result` documents each field, and adds the ways to show them."""

    problem: Problem
    method: str
    delta: float
    guarantee: str
    best: dict[Any, Any]
    leaders: dict[Any, Any]
    samples: int
    table: pd.DataFrame
    close_calls: dict[Any, CloseCall]
    notes: tuple[str, ...]
    capped: bool
    misfit: bool
    pending: int
    rounds: int | None
    _path: Path | Callable[[], Path | None] | None
    shortfall: dict[Any, float]
    differences: pd.DataFrame
    spent: float
    budget: float | None
    _details: Details
    withheld: tuple[str, ...]

    @property
    def certified(self) -> bool:
        return len(self.best) == len(self.leaders)

    @cached_property
    def path(self) -> Path | None:
        return self._path() if callable(self._path) else self._path


def details_of(result: Findings) -> Details:
    return result._details
