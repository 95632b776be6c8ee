"""The result of a run or a study."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cbai._model.frames import NO_MATHS, as_text, pair_frame
from cbai._model.problem import Problem
from cbai._results.close_calls import CloseCall, close_calls
from cbai._results.path import Path
from cbai._results.reasons import explain_arms
from cbai._results.verdict import Verdict

_MOST_COVARIATES_SHOWN, _MOST_ARMS_SHOWN = 20, 12
_GUARANTEES = {
    "exact": "a certified answer is wrong with probability at most {delta:g}, if samples are "
    "independent and the noise is Gaussian, or lighter-tailed, with the given sigma",
    "approximate": "the noise was estimated, so the error rate of at most {delta:g} is checked by "
    "simulation and not proved; spikes too rare to have been seen can break it",
    "heuristic": "the customary threshold for an error rate of {delta:g} has no proof; "
    "method='rounds' has one",
}
_Section = tuple[str, list[str]]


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
    samples : int
        All samples taken or told.
    pending : int
        Those in a round that is not complete, which are not evidence yet.
    guarantee : str
        ``"exact"``, ``"approximate"`` (noise estimated, since `sigma` was missing or the samples
        contradict it) or ``"heuristic"`` (unproven threshold).
    table : DataFrame
        A row a pair: ``covariate``, ``arm``, ``n``, ``status`` (best, out or open), ``reason``,
        and each metric's estimate with its ``_low`` and ``_high`` bounds. The answer has
        confidence 1 - δ; these bounds do not all hold at once with that confidence.
    close_calls : dict
        A :class:`CloseCall` for each undecided covariate.
    misfit : bool
        Whether the data contradict the linear model. If so, nothing is certified.
    capped : bool
        Whether the run ended at `max_samples`.
    notes : tuple of str
        What was and was not checked, such as the linear model's fit.
    rounds : int or None
        The number of rounds, for that method.
    basis : tuple or None
        The (arm, covariate) pairs that a per-sample rule picked from a larger design.
    path : Path or None
        The run's history. Per-sample rules keep it only if given ``record=``.
    problem : Problem
    method : str
    delta : float

    Examples
    --------
    >>> study = cbai.Study(cbai.Problem(["a", "b"], maximize="gain", sigma=1))
    >>> _ = study.tell({"arm": ["a", "b"] * 50, "gain": [2.0, 1.0] * 50})
    >>> study.result()
    Certified after 100 samples (rounds, δ = 0.05)
    all: a
        b is out: worse gain than a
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
    capped: bool = False
    misfit: bool = False
    pending: int = 0
    rounds: int | None = None
    basis: tuple[tuple[Any, Any], ...] | None = None
    _path: Path | Callable[[], Path] | None = None

    @property
    def certified(self) -> bool:
        return len(self.best) == len(self.leaders)

    @cached_property
    def path(self) -> Path | None:
        return self._path() if callable(self._path) else self._path

    def __repr__(self) -> str:
        lines = []
        for title, details in self._sections():
            lines += [title, *(f"    {detail}" for detail in details)]
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        parts = []
        for at, (title, details) in enumerate(self._sections()):
            strong = at == 0 or details or not title.endswith(".")
            heading = f"<strong>{as_text(title)}</strong>" if strong else as_text(title)
            items = "".join(f"<li>{as_text(detail)}</li>" for detail in details)
            parts.append(f'<p style="margin:.5em 0 .1em">{heading}</p>')
            parts.append(f'<ul style="margin:0">{items}</ul>' if items else "")
        edge = "#d55e00" if self.misfit else "#009e73" if self.certified else "#e69f00"
        style = f"border-left:4px solid {edge};padding:.1em .8em;overflow-wrap:anywhere"
        return f'<div class="cbai-result {NO_MATHS}" style="{style}">{"".join(parts)}</div>'

    def _answer(self, covariate: Any) -> str:
        """The one wording of a covariate's answer, for text and plots."""
        if self.misfit:
            return "no answer: the linear model does not fit"
        if covariate not in self.best:
            return "undecided"
        if self.best[covariate] is None:
            return "no feasible arm"
        arm = str(self.best[covariate])
        return f"the arm {arm!r}" if arm in ("undecided", "no feasible arm", "None") else arm

    def _sections(self) -> list[_Section]:
        count = f"{self.samples:,} sample{'s' * (self.samples != 1)}"
        run = f"after {count} ({self.method}, δ = {self.delta:g})"
        if self.misfit:
            return [(f"MISFIT: the linear model does not fit; no answer {run}", list(self.notes))]
        headline = f"Certified {run}"
        if not self.certified:
            share = f"{len(self.close_calls)} of {len(self.leaders)} covariates undecided"
            headline = f"Not certified {run}: {share}{'; max_samples reached' * self.capped}"
        covariates = self.problem.covariates
        shown = sorted(range(len(covariates)), key=lambda j: covariates[j] in self.best)
        sections: list[_Section] = [(headline, [])]
        sections += map(self._covariate_section, sorted(shown[:_MOST_COVARIATES_SHOWN]))
        remarks = list(self.notes)
        if hidden := len(shown[_MOST_COVARIATES_SHOWN:]):
            remarks.insert(0, f"{hidden:,} more covariates are in .table.")
        if self.pending:
            remarks.append(f"{self.pending:,} samples will count once their round is complete.")
        if self.basis:
            remarks.append(f"Only {len(self.basis)} pairs were sampled; .basis lists them.")
        promise = _GUARANTEES[self.guarantee].format(delta=self.delta)
        remarks.append(f"Guarantee: {self.guarantee}: {promise}.")
        return sections + [(remark, []) for remark in remarks]

    def _covariate_section(self, j: int) -> _Section:
        covariate, n_arms = self.problem.covariates[j], len(self.problem.arms)
        rows = self.table.iloc[j * n_arms : (j + 1) * n_arms]
        others = [
            (status, f"{arm} is {status}: {reason}")
            for arm, status, reason in zip(self.problem.arms, rows["status"], rows["reason"])
            if status != "best"
        ]
        details = [line for _, line in sorted(others, key=lambda other: other[0])]
        if len(details) > _MOST_ARMS_SHOWN:
            details[_MOST_ARMS_SHOWN - 1 :] = [
                f"{len(details) - _MOST_ARMS_SHOWN + 1} more arms are in .table"
            ]
        if covariate in self.close_calls:
            details = _advice(self.close_calls[covariate], covariate, rows["n"].sum()) + details
        return f"{covariate}: {self._answer(covariate)}", details


def _advice(call: CloseCall, covariate: Any, so_far: int) -> list[str]:
    if math.isnan(call.more_samples):
        cost = "too little data to say how many more samples it needs"
    elif call.more_samples > 1e12:
        cost = "too close to forecast; if it is an exact tie, only a tolerance ends it"
    else:
        cost = f"roughly {call.more_samples:,.0f} more samples"
        if call.more_samples > 10 * (call.hopeful_samples + so_far):
            cost += f", or {call.hopeful_samples:,.0f} if the gap is one standard error wider"
    lines = [f"close call: {call.question}; {cost}"]
    if call.sample_next:
        names = (str(a) if c == covariate else f"{a} (in {c})" for a, c in call.sample_next)
        lines.append(f"sample next: {'; '.join(names)}")
    if call.tolerance:
        amounts = " and ".join(f"{value:g} on {m}" for m, value in call.tolerance.items())
        lines.append(f"a tolerance of {amounts} would end it now")
    return lines


def build_result(
    problem: Problem, verdict: Verdict, points: np.ndarray, misfit: bool = False, **fields: Any
) -> Result:
    """`points` are the pairs that the method may sample; `fields` go to the result as they are."""
    statuses, reasons = explain_arms(problem, verdict)
    if misfit:
        statuses = ["open"] * len(statuses)
        reasons = ["the linear model does not fit, so its estimates are void"] * len(reasons)
    columns: dict[str, Any] = {"n": verdict.counts.ravel(), "status": statuses, "reason": reasons}
    criteria = problem._criteria
    for at, metric in enumerate(problem.metrics):
        c = int(np.flatnonzero(criteria.metric == at)[-1])
        estimate = criteria.sign[c] * verdict.estimate[..., c].ravel() + 0.0
        margin = np.where(np.isnan(estimate) | misfit, np.inf, verdict.margin[..., c].ravel())
        columns[metric] = estimate
        columns[f"{metric}_low"] = np.nan_to_num(estimate) - margin
        columns[f"{metric}_high"] = np.nan_to_num(estimate) + margin
    leaders = problem._answers(verdict.leaders)
    certified = verdict.certified & (not misfit)
    return Result(
        problem=problem,
        best={c: arm for (c, arm), sure in zip(leaders.items(), certified) if sure},
        leaders=leaders,
        samples=int(verdict.counts.sum()),
        table=pair_frame(problem, np.arange(problem._n_pairs), columns),
        close_calls={} if misfit else close_calls(problem, verdict, points),
        misfit=misfit,
        **fields,
    )
