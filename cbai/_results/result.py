"""The result of a run or a study."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np
import pandas as pd

from cbai._model.problem import Problem, model_of
from cbai._results import summary
from cbai._results.close_calls import CloseCall, close_calls
from cbai._results.group import Groups
from cbai._results.method import Method
from cbai._results.path import Path
from cbai._results.tables import difference_table, estimate, pair_table, shortfalls


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What is known so far. Print it, or show it in a notebook, for a summary.

    Attributes
    ----------
    best : dict
        The answer for each *certified* covariate: an arm, or None if no arm is feasible.
    leaders : dict
        Today's estimate for every covariate, certified or not. With no data it is the first arm.
    certified : bool
        Whether every covariate is in `best`.
    withheld : tuple of str
        Why the samples themselves are suspect, and what to do: a split that is off its shares, say.
        With any reason, `best` is empty, every shortfall is infinite, and no estimate has bounds.
    shortfall : dict
        By covariate, an x such that the leader meets every limit, and no arm that meets them beats
        it by more than x, under the same guarantee as `best`. Infinite until that can be said.
        Where a limit's metric has a tolerance, x speaks only of the arms that are that far inside
        the limit. One that is nearer to it can be ahead by any amount.
    samples : int
        All samples taken or told.
    spent : float
        Their cost.
    pending : int
        Those in a round that is not complete, which are not evidence yet.
    guarantee : str
        ``"exact"`` (proved), ``"approximate"`` (noise was estimated, a `sigma` was too small, a
        range was only assumed, or the answer is withheld) or ``"heuristic"`` (a threshold that can
        err more often than δ).
    table : DataFrame
        A row for each pair on offer: ``covariate``, ``arm``, ``n``, ``status`` (best, out or open),
        ``reason``, and each metric's estimate with its ``_low`` and ``_high`` bounds. The answer
        has confidence 1 - δ; these bounds do not all hold at once with that confidence.
        Where means drift, an estimate is the control's (or the leader's) average plus the arm's
        difference from it within rounds. The book's page on guarantees has the exceptions.
    differences : DataFrame
        Each arm's mean minus that of the control or, without one, the leader, taken within rounds:
        ``covariate``, ``arm``, ``metric``, ``difference``, and bounds ``low`` and ``high``.
    close_calls : dict
        A :class:`CloseCall` for each undecided covariate, unless the answer is withheld.
    misfit : bool
        Whether the data contradict the linear model. If so, nothing is certified.
    capped : bool
        Whether the run ended, uncertified, at `max_samples` or its `budget`.
    notes : tuple of str
        What was and was not checked, such as the linear model's fit.
    rounds : int or None
        The number of rounds, for that method.
    path : Path or None
        The run's history. Per-sample rules keep it only if given ``record=``.
    problem : Problem
    method : str
    delta : float
    budget : float or None

    Examples
    --------
    >>> study = cbai.Study(cbai.Problem(["a", "b"], maximize="gain", sigma=1))
    >>> _ = study.tell({"arm": ["a", "b"] * 50, "gain": [2.0, 1.0] * 50})
    >>> study.result()
    Certified after 100 samples (rounds, delta = 0.05)
    Answer: a
        a is ahead of b on gain: 2.00 against 1.00, a difference of +1.00 (+0.36 to +1.64), ...
    Guarantee: exact: ...
    """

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
    shortfall: dict[Any, float]
    differences: pd.DataFrame
    spent: float
    budget: float | None
    withheld: tuple[str, ...]
    _path: Path | Callable[[], Path | None] | None
    _groups: Groups

    @property
    def certified(self) -> bool:
        return len(self.best) == len(self.leaders)

    @cached_property
    def path(self) -> Path | None:
        return self._path() if callable(self._path) else self._path

    def to_html(self, path: str | os.PathLike[str], title: str | None = None) -> None:
        """Write one page that needs no network: what to do, why, and how sure that is.

        It is written for someone who did not run the study. By default its `title` is the question.

        Examples
        --------
        >>> instance = cbai.example("two_by_four")
        >>> cbai.identify(instance.problem, instance.sample, rng=0).to_html("report.html")
        """
        summary.write_report(self, self._groups, path, title)

    def __repr__(self) -> str:
        return summary.as_plain_text(self, self._groups)

    def _repr_html_(self) -> str:
        return summary.as_html(self, self._groups)


def groups_of(result: Result) -> Groups:
    return result._groups


def build_result(
    problem: Problem,
    method: Method,
    name: str,
    delta: float,
    *,
    capped: bool,
    budget: float,
    path: Path | Callable[[], Path | None] | None,
    notes: tuple[str, ...] = (),
    withheld: tuple[str, ...] = (),
) -> Result:
    """`capped` says that no more samples could be taken."""
    model = model_of(problem)
    verdict = method.verdict()
    withheld += verdict.withheld
    if withheld:
        verdict = verdict._replace(withheld=withheld, guarantee="approximate")
    if verdict.ranges is not None:
        model = model._replace(ranges=verdict.ranges)
    estimates = estimate(model, verdict, method, problem.control)
    calls = {} if verdict.void else close_calls(model, verdict, estimates.point_estimates)
    shortfall = shortfalls(verdict)
    leaders = model.answers(verdict.leaders)
    certified = verdict.certified
    best = dict(compress(leaders.items(), certified))
    return Result(
        problem=problem,
        method=name,
        delta=delta,
        guarantee=verdict.guarantee,
        best=best,
        leaders=leaders,
        samples=int(verdict.counts.sum()),
        table=pair_table(model, verdict, estimates),
        close_calls=calls,
        notes=(*notes, *verdict.notes),
        capped=bool(capped and not certified.all() and not verdict.void),
        misfit=verdict.misfit,
        pending=verdict.pending,
        rounds=verdict.rounds,
        shortfall=dict(zip(model.covariates, shortfall.tolist())),
        differences=difference_table(model, estimates),
        spent=float(model.spend(verdict.counts)),
        budget=None if budget == np.inf else budget,
        withheld=withheld,
        _path=path,
        _groups=Groups(problem, model, verdict, estimates, shortfall, calls),
    )
