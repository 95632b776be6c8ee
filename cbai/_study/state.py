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
from cbai._study.missing_rows import Arrivals, lacking_held_items, off_its_shares


class OpenWindows(NamedTuple):
    """The units of the last table that do not count yet."""

    since: str | None  # the first period of any; format 3 did not keep it
    note: str


class State(NamedTuple):
    problem: Problem
    delta: float
    rounds: Rounds
    pair_ids: np.ndarray  # a number for each pair, which stays when arms are added or reordered
    arrivals: Arrivals
    withdrawn: int = 0  # pairs no longer on offer, which keep their share of delta
    logs: tuple[Log, ...] = ()  # the tables told, the latest last
    units: np.ndarray = np.empty(0, np.int64)  # a key for each unit told, sorted
    unit_rule: str = "aggregate=None, window=None"  # what made samples of their rows
    users: np.ndarray = np.empty(0, np.int64)  # sorted keys of users that no unit= has named
    summaries: bool = False  # whether any row stood for several samples
    open_windows: OpenWindows | None = None
    notes: tuple[str, ...] = ()  # what was assumed of the tables told
    lasting_reasons: tuple[str, ...] = ()  # to withhold, from a sampler or an older format
    seed: int | None = None  # of the `identify` run that this is a checkpoint of
    missing: tuple[tuple[int, int, int], ...] = ()  # its pieces still to draw: pair, first, n
    on_disk: Mapping[str, str] = {}  # the digest of each file as last read or written

    def with_shares(self, shares: np.ndarray) -> "State":
        return self._replace(arrivals=self.arrivals._replace(shares=shares))

    def totals(self) -> np.ndarray:
        """The moments of all samples, those of open rounds included, by pair and metric."""
        model = self.rounds.model
        everything = self.rounds.copy()
        everything.close(np.ones(model.n_pairs, bool))
        return everything.ledger.totals[..., : len(model.metrics)]

    def misread_limit(self) -> str | None:
        """Why a limit with a percentage does not fit the samples."""
        model = self.rounds.model
        if not has_percentages(model):
            return None
        totals = self.totals()
        return misread_by_samples(model, totals[COUNT], totals[MEAN], totals[M2])

    def withheld(self) -> tuple[str, ...]:
        """Why no answer may be given. Worked out afresh, so that a mended table lifts a reason."""
        rounds = self.rounds
        reasons = [
            *self.lasting_reasons,
            self.misread_limit(),  # Tables are refused for it, but a checkpoint keeps its samples.
            off_its_shares(rounds.model, self.arrivals.came, self.arrivals.intended),
            lacking_held_items(rounds, rounds.complete()),
        ]
        if self.summaries:
            reasons += scattered_differences(rounds.as_of_now().ledger)
        return tuple(reason for reason in reasons if reason)

    def result(self, capped: bool, withhold_because: str | None = None) -> Result:
        now = self.rounds.as_of_now()
        notes = self.notes
        if self.open_windows:
            notes += (self.open_windows.note,)
        if self.summaries:
            notes += notes_on_summaries(now.ledger)
        path = partial(replay, now.model, now.ledger.risk, now.ledger.rounds)
        withheld = self.withheld()
        if withhold_because:
            withheld = (withhold_because, *withheld)
        return build_result(
            self.problem,
            now,
            name="rounds",
            delta=self.delta,
            capped=capped,
            budget=now.budget,
            path=path,
            notes=notes,
            withheld=withheld,
        )


def new_state(problem: Problem, delta: float, budget: float, withdrawn: int = 0) -> State:
    model = model_of(problem)
    risk = delta / (model.comparisons.count_bounds() + withdrawn)
    rounds = Rounds(model, risk, budget=budget, wary=True)
    pair_ids = np.arange(model.n_pairs)
    zeros = np.zeros(model.n_pairs)
    arrivals = Arrivals(shares=zeros, came=zeros, intended=zeros)
    return State(problem, delta, rounds, pair_ids=pair_ids, arrivals=arrivals, withdrawn=withdrawn)
