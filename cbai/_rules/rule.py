"""A sampling rule with its threshold, checked once. Either may be the user's own."""

import math
import numbers
from collections.abc import Callable
from typing import Any

import numpy as np

from cbai._checks import InputError, error_rate, listing, position, shown
from cbai._model.model import Model
from cbai._rules import stopping
from cbai._rules.estimator_on_basis import BasisEstimator
from cbai._rules.estimator_on_larger_design import LeastSquares
from cbai._rules.kernels import baselines, dsr_twin
from cbai._rules.run_batch import Estimator
from cbai._rules.view import View

_CHOICES = {
    "dsr": dsr_twin.dsr,
    "exact": baselines.exact,
    "track-and-stop": baselines.track_and_stop,
    "uniform": baselines.uniform,
    "greedy": baselines.greedy,
    "optimality-only": baselines.optimality_only,
    "feasibility-only": baselines.feasibility_only,
    "top-two": baselines.top_two,
}
RULES = tuple(_CHOICES)
_MOST_ENTRIES = 20_000_000
_BATCH_POINTS = 2048  # in all the runs of a batch
_BATCH_ENTRIES = 200_000


class Rule:
    """What all runs of one per-sample rule on one problem share. No threshold means never stop."""

    def __init__(
        self,
        model: Model,
        method: str | Callable[..., Any],
        delta: float,
        threshold: str | Callable[..., Any] | None,
    ) -> None:
        self.model = model
        self.method = method
        self.threshold = threshold
        self.name = _name(method)
        self.delta = error_rate(delta)
        self.choose = baselines.users
        if not callable(method):
            self.choose = _CHOICES[RULES[position("method", method, RULES)]]
        self.has_dual = self.choose in (dsr_twin.dsr, baselines.exact, baselines.track_and_stop)
        self.kind = stopping.USERS if callable(threshold) else stopping.HEURISTIC
        if threshold is not None and not callable(threshold):
            self.kind = position("threshold", threshold, stopping.THRESHOLDS)
        self.guarantee = "exact" if self.kind == stopping.PROVEN else "heuristic"
        self.estimator = _estimator(model, f"method={self.name!r}")
        self.level = np.inf if threshold is None else -math.log(delta)
        self.level_together = self.level
        if self.kind == stopping.PROVEN:
            self.level, self.level_together = stopping.proven_levels(
                self.delta, self.estimator.martingales, int(model.offered.sum())
            )
        design = model.geometry.design
        most_runs = min(_BATCH_POINTS // len(design), _BATCH_ENTRIES // self.estimator.size)
        self.batch = max(most_runs, 1)
        if self.choose in (baselines.users, baselines.track_and_stop):
            self.batch = 1
        self.points = tuple(map(model.labels, design)) if callable(method) else ()

    def for_one_run(self) -> Any:
        """The method itself or, if it is a class, a new instance of it."""
        if isinstance(self.method, type):
            return _called(f"method {self.name!r}, on being created for a run,", self.method)
        return self.method

    def users_choice(self, choose: Any, view: View, rng: np.random.Generator) -> int:
        where = f"method {self.name!r}, after {view.samples:,} samples,"
        choice = _called(where, choose, view, rng)
        is_index = isinstance(choice, int | np.integer) and not isinstance(choice, bool)
        if not is_index or not 0 <= choice < len(self.points):
            raise InputError(
                f"{where} returned {shown(choice)}; it must return a position in view.points, an "
                f"integer from 0 to {len(self.points) - 1}"
            )
        return int(choice)

    def users_threshold(self, t: int) -> float:
        """Infinite until every point has a sample."""
        assert callable(self.threshold)
        if t < len(self.model.geometry.design):
            return np.inf
        where = f"threshold {_name(self.threshold)!r}, at t = {t},"
        value = _called(where, self.threshold, t, self.delta)
        if isinstance(value, bool) or not isinstance(value, numbers.Real) or value != value:
            raise InputError(f"{where} returned {shown(value)}; it must return a number")
        return _called(where, float, value)


def _estimator(model: Model, purpose: str) -> Estimator:
    """The one for this design, if a per-sample rule can take the problem."""
    unknown = (np.isnan(model.sigma) & model.measured)[model.geometry.design].any(axis=0)
    if unknown.any():
        raise InputError(
            f"{purpose} needs the problem's sigma, which is missing for "
            f"{listing(m for m, lacks in zip(model.metrics, unknown) if lacks)}; "
            "give sigma=, or use method='rounds', which estimates it"
        )
    model.require_independent_terms(purpose)
    n_claims = model.shape[0] * model.comparisons.slots
    if n_claims * model.comparisons.metric.shape[1] * model.geometry.width > _MOST_ENTRIES:
        raise InputError(
            f"{purpose} is limited to {_MOST_ENTRIES:,} entries of claims × metrics × "
            "features; use method='rounds'"
        )
    return LeastSquares(model) if model.geometry.redundant else BasisEstimator(model)


def _name(given: Any) -> str:
    if not callable(given):
        return given
    return getattr(given, "__name__", type(given).__name__)


def _called(where: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call a user's function. NumPy may hand back a scalar as an array without axes."""
    try:
        value = function(*arguments)
    except Exception as error:
        raise InputError(f"{where} raised {type(error).__name__}: {error}") from error
    return value[()] if isinstance(value, np.ndarray) else value
