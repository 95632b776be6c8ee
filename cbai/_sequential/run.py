"""Driving the kernel: a run's state, its recorded path and its result."""

from typing import Any

import numpy as np

from cbai._bounds.allocation import cheapest_allocation
from cbai._bounds.step import empty_dual
from cbai._checks import InputError, listing
from cbai._model.claims import (
    NONE,
    gap_in_means,
    positive_gaps,
    require_separate_terms,
    risk_per_bound,
)
from cbai._model.problem import Problem
from cbai._model.source import Source
from cbai._results.path import Path, stack_path
from cbai._results.result import Result, build_result
from cbai._results.verdict import Verdict
from cbai._sequential import kernel
from cbai._sequential.kernel import NEXT, RULES, SAMPLES, STOPPED, Setup, State
from cbai._sequential.stopping import allowances

_MOST_ENTRIES = 20_000_000
_RESOLVE_ACCURACY = 1e-3


class Rule:
    """What all runs of one per-sample rule on one problem share."""

    def __init__(self, problem: Problem, method: str, delta: float, threshold: str) -> None:
        if unknown := [m for m in problem.metrics if m not in (problem.sigma or {})]:
            raise InputError(
                f"method={method!r} needs the problem's sigma, which is missing for "
                f"{listing(unknown)}; give sigma=, or use method='rounds', which estimates it"
            )
        require_separate_terms(problem, f"method={method!r}")
        self.problem, self.method, self.delta, self.threshold = problem, method, delta, threshold
        criteria, (_, basis, sparse, _) = problem._criteria, problem._geometry
        n_columns, lengths = len(criteria.sign), np.diff(sparse.start)
        self.n_slots = problem.shape[0] * (problem.shape[1] + n_columns - 2)
        self.width = min(2 * int(lengths.max()), len(basis))
        if self.n_slots * n_columns * self.width > _MOST_ENTRIES:
            raise InputError(
                f"method={method!r} is limited to {_MOST_ENTRIES:,} entries of claims × metrics × "
                "features; use method='rounds'"
            )
        self.variance = problem._sigma.take(criteria.metric, axis=1) ** 2
        order = np.argsort(sparse.point, kind="stable")
        allowance = np.empty(0)
        if threshold == "proven":
            allowance = allowances(risk_per_bound(problem, delta), n_columns * self.width)
        self.setup = Setup(
            rule=RULES.index(method),
            log_odds=-float(np.log(delta)),
            allowance=allowance,
            sparse=sparse,
            users_start=np.searchsorted(sparse.point[order], np.arange(len(basis) + 1)),
            users=np.repeat(np.arange(len(lengths)), lengths)[order],
            variance=self.variance[basis],
            limit=criteria.limit,
            tolerance=criteria.tolerance,
        )


class Run:
    """One run. `record` lists the sample counts at which its path is noted, in order."""

    def __init__(self, rule: Rule, record: np.ndarray | None = None) -> None:
        self.rule, self.setup = rule, rule.setup
        (n_points, n_columns), n_slots = rule.setup.variance.shape, rule.n_slots
        self.dual = empty_dual(n_slots, rule.width, n_points)
        self.state = State(
            clock=np.zeros(5, np.int64),
            counts=np.zeros(n_points),
            inverse_counts=np.zeros(n_points),
            point_means=np.zeros((n_points, n_columns)),
            means=np.zeros((*rule.problem.shape, n_columns)),
            leaders=np.zeros(rule.problem.shape[0], np.int64),
            about=np.zeros((n_slots, 3), np.int64),
            loading=np.zeros((n_slots, n_columns, rule.width)),
            strength=np.zeros((n_slots, n_columns)),
            evidence=np.zeros(n_slots),
            threshold=np.zeros(n_slots),
            entry_point=np.zeros(rule.width, np.int64),
            entry_value=np.zeros(rule.width),
        )
        self._record = record
        self.restart()

    def restart(self) -> None:
        """Begin afresh in the same arrays: allocating them costs as much as a short run."""
        kernel.start(self.setup, self.state, self.dual)
        self._notes: list[dict[str, Any]] = []

    @property
    def samples(self) -> int:
        return int(self.state.clock[SAMPLES])

    @property
    def stopped(self) -> bool:
        return bool(self.state.clock[STOPPED])

    @property
    def next_pair(self) -> int:
        return int(self.rule.problem._geometry.basis[self.state.clock[NEXT]])

    def feed(self, source: Source, noise: np.ndarray, chance: np.ndarray) -> None:
        """Take a sample for each row of `noise`, or until the rule stops."""
        at = 0
        while at < len(noise) and not self.stopped:
            due = None
            if self._record is not None and len(self._notes) < len(self._record):
                due = int(self._record[len(self._notes)])
            stop = len(noise) if due is None else at + due - self.samples
            at += kernel.advance(
                self.setup, self.state, self.dual, source, noise[at:stop], chance[at:stop]
            )
            if self.state.clock[NEXT] < 0:
                self._resolve()
            if self.samples == due:
                self._notes.append(self._note())

    def _resolve(self) -> None:
        """Track-and-stop: solve for the optimal allocation afresh, and track it."""
        setup, state, geometry = self.setup, self.state, self.rule.problem._geometry
        floor = kernel.GAP_FLOOR * np.sqrt(setup.variance.min(axis=0))
        gaps = positive_gaps(
            setup.sparse, state.means, state.leaders, setup.limit, setup.tolerance, floor
        )
        counts, multipliers, _ = cheapest_allocation(
            geometry, geometry.basis, self.rule.variance, state.leaders, gaps**2, _RESOLVE_ACCURACY
        )
        self.dual.root[:] = counts[geometry.basis]
        self.dual.multipliers[:] = multipliers / multipliers.sum()
        state.clock[NEXT] = kernel.most_lacking(
            self.dual.root, self.samples / counts.sum(), state.counts
        )

    def _by_pair(self, by_point: np.ndarray) -> np.ndarray:
        spread = np.zeros(self.rule.problem.shape)
        spread.flat[self.rule.problem._geometry.basis] = by_point
        return spread

    def _thresholds(self) -> np.ndarray:
        out = np.empty(self.rule.n_slots)
        kernel.thresholds(self.setup, self.state, self.dual, out)
        return out

    def _note(self) -> dict[str, Any]:
        state, threshold = self.state, self._thresholds()
        evidence = np.nan_to_num(state.evidence, posinf=np.inf)
        with np.errstate(invalid="ignore", divide="ignore"):
            ratio = np.nan_to_num(evidence / threshold, posinf=np.inf)
        note = {
            "samples": self.samples,
            "counts": self._by_pair(state.counts).astype(int),
            "leaders": state.leaders.copy(),
            "progress": ratio.reshape(len(state.leaders), -1).min(axis=1, initial=np.inf),
            "evidence": evidence,
            "threshold": threshold,
        }
        if self.setup.rule <= kernel.TRACK_AND_STOP:
            note["multipliers"] = self.dual.multipliers.copy()
            note["weights"] = self._by_pair(self.dual.root / self.dual.root.sum())
        return note

    def path(self) -> Path | None:
        if self._record is None:
            return None
        ended_on_note = self._notes and self._notes[-1]["samples"] == self.samples
        return stack_path(self._notes if ended_on_note else [*self._notes, self._note()])

    def _verdict(self) -> Verdict:
        """The state in the terms that results share: a radius is sqrt(2 threshold variance)."""
        state, setup, thresholds = self.state, self.setup, self._thresholds()
        shape, n_slots = state.means.shape, self.rule.n_slots // len(state.leaders)
        gap, precision, bar = np.full(shape, np.nan), np.zeros(shape), np.zeros(shape[:2])
        proved = np.ones(shape, bool)
        inverse = np.minimum(state.inverse_counts, 1e200)
        spread = (state.loading * inverse[self.dual.point][:, None, :]).sum(axis=2)
        for k, (arm, first, stop) in enumerate(state.about):
            j = k // n_slots
            for c in range(first, stop):
                gap[j, arm, c] = gap_in_means(
                    state.means, j, state.leaders[j], arm, c, setup.limit[c], setup.tolerance[c]
                )
                precision[j, arm, c] = 1 / spread[k, c] if spread[k, c] else np.inf
                proved[j, arm, c] = state.evidence[k] > thresholds[k]
                bar[j, arm] = max(bar[j, arm], thresholds[k])
        # The leader's objective is in no claim; it is shown at the covariate's highest threshold.
        bar = np.where(bar > 0, bar, np.maximum(bar.max(axis=1, keepdims=True), setup.log_odds))
        level = np.zeros((shape[0] * shape[1], shape[2]))
        owner = np.repeat(np.arange(len(level)), np.diff(setup.sparse.start))
        at_points = (setup.variance * inverse[:, None])[setup.sparse.point]
        np.add.at(level, owner, setup.sparse.value[:, None] ** 2 * at_points)
        level = level.reshape(shape)
        precision[precision < 1e-150] = 0
        with np.errstate(divide="ignore", invalid="ignore"):
            radius = np.nan_to_num(np.sqrt(2 * bar[..., None] / precision), nan=0, posinf=np.inf)
            margin = np.nan_to_num(np.sqrt(2 * bar[..., None] * level), nan=0, posinf=np.inf)
            needed = np.where(gap > 0, 2 * bar[..., None] / gap**2 - precision, np.inf)
        proved[state.leaders == NONE, :, 0] = True
        return Verdict(
            counts=self._by_pair(state.counts).astype(int),
            estimate=np.where(level < 1e150, state.means, np.nan),
            margin=margin,
            leaders=state.leaders.copy(),
            gap=gap,
            precision=precision,
            radius=radius,
            proved=proved,
            needed=np.where((precision > 0) & np.isfinite(radius), needed, np.nan),
            variance=self.rule.variance,
        )

    def result(self, capped: bool) -> Result:
        rule = self.rule
        problem, geometry, path = rule.problem, rule.problem._geometry, self.path()
        unchecked = (
            f"The linear model was not tested: {rule.method} samples only a basis, which any "
            "means would fit. The answers hold only if the model is right."
        )
        basis = tuple(map(problem._labels_of, geometry.basis))
        return build_result(
            problem,
            self._verdict(),
            points=geometry.basis,
            method=rule.method,
            delta=rule.delta,
            guarantee="exact" if rule.threshold == "proven" else "heuristic",
            capped=capped,
            notes=() if geometry.tabular else (unchecked,),
            basis=basis if geometry.redundant else None,
            _path=path,
        )
