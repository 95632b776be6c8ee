"""All that a study remembers, which is also what a checkpoint of `identify` holds."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np

from cbai._model.percentages import has_percentages, misread_by_samples
from cbai._model.problem import Problem, model_of
from cbai._results.result import Result, build_result
from cbai._rounds.diagnostics import notes_on_summaries
from cbai._rounds.moments import COUNT, M2, MEAN
from cbai._rounds.rounds import Rounds, replay
from cbai._rounds.scatter import scattered_differences
from cbai._study.logs import Log
from cbai._study.missing_rows import lacking_held_items, off_its_shares


class OpenWindows(NamedTuple):
    """The units of the last table that do not count yet."""

    since: str | None  # the first period of any; format 3 did not keep it
    note: str


class State(NamedTuple):
    problem: Problem
    delta: float
    rounds: Rounds
    pair_ids: np.ndarray  # a number for each pair, which stays when arms are added or reordered
    arrivals: np.ndarray  # (3, pairs): today's shares; the samples that came; those intended
    withdrawn: int = 0  # pairs no longer on offer, which keep their share of delta
    logs: tuple[Log, ...] = ()  # the tables told, the latest last
    units: np.ndarray = np.empty(0, np.int64)  # a key for each unit told, sorted
    unit_rule: str = "aggregate=None, window=None"  # what made samples of their rows
    users: np.ndarray = np.empty(0, np.int64)  # sorted keys of users that no unit= has named
    summaries: bool = False  # whether any row stood for several samples
    open_windows: OpenWindows | None = None
    notes: tuple[str, ...] = ()  # what was assumed of the tables told
    doubts: tuple[str, ...] = ()  # reasons to withhold that the other fields do not show
    seed: int | None = None  # of the `identify` run that this is a checkpoint of
    missing: tuple[tuple[int, int, int], ...] = ()  # its pieces still to draw: pair, first, n
    on_disk: Mapping[str, str] = {}  # the digest of each file as last read or written

    def with_shares(self, shares: np.ndarray | float) -> "State":
        arrivals = self.arrivals.copy()
        arrivals[0] = shares
        return self._replace(arrivals=arrivals)

    def misread_limit(self) -> str | None:
        """Why a limit with a percentage does not fit the samples, those of open rounds included."""
        model = self.rounds.model
        if not has_percentages(model):
            return None
        everything = self.rounds.copy()
        everything.close(np.ones(model.n_pairs, bool))
        totals = everything.ledger.totals[..., : len(model.metrics)]
        return misread_by_samples(model, totals[COUNT], totals[MEAN], totals[M2])

    def withheld(self) -> tuple[str, ...]:
        """Why no answer may be given. Worked out afresh, so that a mended table lifts a reason."""
        rounds = self.rounds
        reasons = [
            *self.doubts,
            self.misread_limit(),  # Tables are refused for it, but a checkpoint keeps its samples.
            off_its_shares(rounds.model, *self.arrivals[1:]),
            lacking_held_items(rounds, rounds.complete()),
        ]
        if self.summaries:
            reasons += scattered_differences(rounds.as_of_now().ledger)
        return tuple(reason for reason in reasons if reason)

    def result(self, capped: bool) -> Result:
        now = self.rounds.as_of_now()
        notes = self.notes
        if self.open_windows:
            notes += (self.open_windows.note,)
        if self.summaries:
            notes += notes_on_summaries(now.ledger)
        path = partial(replay, now.model, now.ledger.risk, now.ledger.rounds)
        withheld = self.withheld()
        return build_result(
            self.problem, now, "rounds", self.delta, capped, now.budget, path, notes, withheld
        )


def new_state(problem: Problem, delta: float, budget: float, withdrawn: int = 0) -> State:
    model = model_of(problem)
    risk = delta / (model.comparisons.count_bounds() + withdrawn)
    rounds = Rounds(model, risk, budget=budget, wary=True)
    pair_ids = np.arange(model.n_pairs)
    arrivals = np.zeros((3, model.n_pairs))
    return State(problem, delta, rounds, pair_ids, arrivals, withdrawn)
