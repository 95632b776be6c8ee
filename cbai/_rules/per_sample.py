"""A per-sample rule as a method. The compiled loop goes as far as it can; this does the rest."""

from typing import Any

import numpy as np

from cbai._bounds.numerics.allocation import cheapest_allocation
from cbai._model.claims import Terms
from cbai._model.model import Samples
from cbai._results.path import Path, stack_path
from cbai._results.verdict import Intervals, Verdict
from cbai._rules import stopping
from cbai._rules.kernels.records import (
    CAPPED,
    HAS_LEADERS,
    NEEDS_CHOICE,
    NEEDS_LEADERS,
    NEEDS_SAMPLE,
    PAUSED,
    READY,
    STOPPED,
)
from cbai._rules.rule import Rule
from cbai._rules.run_batch import RunBatch, by_pair
from cbai._rules.view import view_of

_ENTRIES_A_VISIT = 30_000_000  # a fraction of a second, in which Ctrl-C cannot be heard
_RESOLVE_ACCURACY = 1e-3
_UNTESTED = (
    "The linear model was not tested: the design is a basis, which any means would fit. The "
    "answers hold only if the model is right."
)


def _queue_depth(rule: Rule, ahead: bool) -> int:
    """How many samples may wait at a point. It is a power of 2."""
    if not ahead:
        return 1
    return 256 if len(rule.model.geometry.design) <= 512 else 32


class PerSample:
    """Runs of one rule, each with its own generator. `record` lists the moments to note, in order.

    With `ahead`, samples are asked for in advance, and those never used do not count. Without it
    there is one run.
    """

    def __init__(
        self,
        rule: Rule,
        rngs: list[np.random.Generator],
        cap: int,
        budget: float,
        record: np.ndarray | None,
        ahead: bool,
    ) -> None:
        from cbai._rules.kernels.compiled import compiled

        self.rule = rule
        self.model = rule.model
        self.rngs = rngs
        self.cap = cap
        self.budget = budget
        self.record = record
        self.ahead = ahead
        self.batch = RunBatch(rule.estimator, len(rngs), _queue_depth(rule, ahead))
        self._visit = compiled(rule.choose, self.batch.state)
        self._methods = [rule.for_one_run() for _ in rngs]
        self._notes: list[list[dict[str, Any]]] = [[] for _ in rngs]
        head = self.batch.state.head
        self.head = head
        head["threshold"] = rule.kind
        head["level"] = rule.level
        head["level_together"] = rule.level_together
        head["seed"] = [1 + int(rng.random() * (2**31 - 2)) for rng in rngs]
        self.status = head["status"]
        self.status[:] = PAUSED
        self._go_on()

    def ask(self) -> np.ndarray:
        """(runs, pairs): what would fill the queues or, if not `ahead`, just the next sample."""
        if not self.ahead:
            plan = np.zeros((1, self.model.n_pairs), int)
            if self.status[0] == NEEDS_SAMPLE:
                point = self.head["next"][0]
                plan[0, self.batch.design[point]] = 1
            return plan
        points = self.batch.state.points
        depth = self.batch.state.queue.shape[2]
        room = depth - (points["received"] - points["count"])
        room[self.status != NEEDS_SAMPLE] = 0
        return by_pair(self.model, room)

    def tell(self, samples: Samples) -> None:
        if self.ahead:
            self.batch.enqueue(samples)
        else:
            point = self.head["next"][0]
            self.batch.state.queue[0, point] = samples.values
            self.batch.state.points["received"][0, point] += 1
        self.status[self.status == NEEDS_SAMPLE] = READY
        self._go_on()

    def sample_instead(self, pair: int) -> bool:
        """Have the one run ask for this pair next, even if it has stopped. Says if it now does."""
        counts = self.batch.counts(np.arange(1))[0]
        counts[pair] += 1
        if self.model.spend(counts) > self.budget:
            return False
        self.head["next"] = np.searchsorted(self.batch.design, pair)
        self.status[:] = READY
        self._go_on()
        return bool(self.status[0] == NEEDS_SAMPLE)

    def _go_on(self) -> None:
        """Until every run has ended or needs a sample."""
        status = self.status
        while True:
            runs = (status <= HAS_LEADERS).nonzero()[0]
            if len(runs):
                steps = max(_ENTRIES_A_VISIT // (self.rule.estimator.work * len(runs)), 1)
                self._visit(self.batch.state, runs, steps)
            if min(status.tolist()) >= NEEDS_SAMPLE:  # For one run, a list is quicker than NumPy.
                return
            runs = (status == NEEDS_LEADERS).nonzero()[0]
            if len(runs):
                self.batch.update_leaders(runs)
                status[runs] = HAS_LEADERS
            for run in (status == NEEDS_CHOICE).nonzero()[0].tolist():
                self._choose_and_sample(run)
            runs = (status == PAUSED).nonzero()[0]
            if len(runs):
                self._resume(runs)

    def _choose_and_sample(self, run: int) -> None:
        """For as long as a choice is all that the run needs. Python's share of a sample is here."""
        head = self.head[run]
        only = np.array([run])
        while head["status"] == NEEDS_CHOICE:
            if head["samples"] < self.cap:
                head["next"] = self._choose(run)
            head["status"] = READY
            self._visit(self.batch.state, only, 1)

    def _choose(self, run: int) -> int:
        if callable(self.rule.method):
            view = view_of(self.batch, run, self.rule.points)
            return self.rule.users_choice(self._methods[run], view, self.rngs[run])
        return self._track_and_stop(run)

    def _track_and_stop(self, run: int) -> int:
        """Solve for the optimal allocation afresh, and track it."""
        model = self.model
        state = self.batch.state
        terms = model.comparisons.terms(np.arange(model.shape[0]), self.batch.leaders[run])
        covariate, _, comparison = np.nonzero(terms.used)
        terms = terms.select(terms.used)
        terms = terms._replace(claim=terms.claim + covariate * model.comparisons.slots)
        square = state.terms["square"][run, terms.claim, comparison]
        terms = terms.select(square > 0)
        points = state.points[run]
        claims = state.claims[run]
        if square.any():
            counts, multipliers, low = cheapest_allocation(
                model,
                self.batch.design,
                model.sigma**2,
                terms,
                square[square > 0],
                _RESOLVE_ACCURACY,
            )
            points["ratio"] = counts[self.batch.design]
            claims["multiplier"] = 0.0
            claims["multiplier"][np.unique(terms.claim)] = multipliers / low
        return int(np.argmax(points["ratio"] / points["count"]))

    def _resume(self, runs: np.ndarray) -> None:
        """Take the notes that are due, end the runs that must end, and set the next pause."""
        t = self.head["samples"][runs]
        until = np.full(len(runs), self.cap)
        if self.record is not None:
            passed = np.searchsorted(self.record, t, "right")
            due = runs[self.record[passed - 1] == t]
            if len(due):
                for run, note in zip(due, self._note(due)):
                    self._notes[run].append(note)
            next_moment = np.append(self.record, self.cap)[passed]
            until = np.minimum(until, next_moment)
        if self.budget < np.inf:
            until = np.minimum(until, t + self._affordable(runs))
        if self.rule.kind == stopping.USERS:
            until = np.minimum(until, self._tabulate_threshold(t.max() + 1))
        self.head["until"][runs] = until
        self.status[runs] = np.where(until > t, READY, CAPPED)

    def _affordable(self, runs: np.ndarray) -> np.ndarray:
        """How many samples each run can take before its spend must be looked at again."""
        counts = self.batch.counts(runs)
        next_pairs = self.batch.design[self.head["next"][runs]]
        counts[np.arange(len(runs)), next_pairs] += 1
        left = self.budget - self.model.spend(counts)
        surely = np.clip(left / self.batch.cost.max(), 1, self.cap)
        return np.where(left >= 0, surely, 0).astype(int)

    def _tabulate_threshold(self, t: int) -> int:
        """Tabulate the user's threshold to `t` or some way further; say how far."""
        table = self.batch.state.table
        if t >= len(table):
            last = min(t + max(t // 4, 64), self.cap)
            moments = range(len(table), last + 1)
            table = np.append(table, [self.rule.users_threshold(moment) for moment in moments])
            self.batch.state = self.batch.state._replace(table=table)
        return len(table) - 1

    def _stand(self, runs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each claim's evidence and threshold. Runs that are still starting get leaders first."""
        starting = runs[self.head["samples"][runs] < len(self.batch.design)]
        if len(starting):
            self.batch.update_leaders(starting)
        self._visit(self.batch.state, runs, 0)
        claims = self.batch.state.claims
        return claims["evidence"][runs], claims["threshold"][runs]

    def _informed(self, runs: np.ndarray, proved: np.ndarray) -> np.ndarray:
        by_covariate = (len(runs), self.model.shape[0], self.model.comparisons.slots)
        return self.batch.informed(runs) | proved.reshape(by_covariate).all(axis=2)

    def _note(self, runs: np.ndarray) -> list[dict[str, Any]]:
        """A moment of each run's path."""
        batch = self.batch
        shape = (len(runs), *self.model.shape)
        evidence, threshold = self._stand(runs)
        with np.errstate(all="ignore"):
            ratio = np.fmax(evidence / np.maximum(threshold, 1e-300), 0)
        ratio = ratio.reshape(*shape[:2], self.model.comparisons.slots)
        notes = {
            "samples": self.head["samples"][runs],
            "counts": batch.counts(runs).reshape(shape),
            "leaders": batch.leaders[runs],
            "progress": ratio.min(axis=2, initial=np.inf),
            "evidence": evidence,
            "threshold": threshold,
            "informed": self._informed(runs, evidence > threshold),
        }
        if self.rule.has_dual:
            ratio = batch.state.points["ratio"][runs]
            weights = ratio / ratio.sum(axis=1)[:, None]
            notes["weights"] = by_pair(self.model, weights).reshape(shape)
            notes["multipliers"] = batch.state.claims["multiplier"][runs]
        return [dict(zip(notes, values)) for values in zip(*notes.values())]

    def path(self, run: int) -> Path | None:
        if self.record is None:
            return None
        notes = self._notes[run]
        if not notes or notes[-1]["samples"] < self.head["samples"][run]:
            notes = notes + self._note(np.array([run]))
        return stack_path(notes)

    def outcomes(self) -> dict[str, Any]:
        runs = np.arange(len(self.rngs))
        evidence, threshold = self._stand(runs)
        return {
            "counts": self.batch.counts(runs),
            "stopped": self.status == STOPPED,
            "leaders": self.batch.leaders.copy(),
            "informed": self._informed(runs, evidence > threshold),
        }

    def _claims_by_term(self) -> tuple[Terms, np.ndarray, np.ndarray]:
        """The first run's terms, each with its claim's evidence and threshold; else inf and 0."""
        comparisons = self.model.comparisons
        rows = np.arange(self.model.shape[0])
        evidence, threshold = self._stand(np.arange(1))
        terms = comparisons.terms(rows, self.batch.leaders[0])
        claim = rows[:, None, None] * comparisons.slots + terms.claim
        claim = np.where(terms.used, claim, -1)  # the entry that is appended
        evidence = np.append(evidence, np.inf)
        threshold = np.append(threshold, 0.0)
        return terms, evidence[claim], threshold[claim]

    def verdict(self) -> Verdict:
        terms, evidence, threshold = self._claims_by_term()
        geometry = self.model.geometry
        return Verdict(
            leaders=self.batch.leaders[0].copy(),
            terms=terms,
            bounds=self.bound(terms),
            proved=evidence > threshold,
            counts=self.batch.counts(np.arange(1))[0],
            variance=self.model.sigma**2,
            guarantee=self.rule.guarantee,
            notes=() if geometry.tabular or geometry.redundant else (_UNTESTED,),
        )

    def bound(self, terms: Terms) -> Intervals:
        """The proven threshold is each term's own. Any other is the same for all claims."""
        if self.head["samples"][0] < len(self.batch.design):
            return self.batch.bounds(terms, np.inf)
        if self.rule.kind == stopping.PROVEN:
            return self.batch.bounds(terms, None)
        return self.batch.bounds(terms, self._common_threshold())

    def _common_threshold(self) -> float:
        """That of the first run as it stands, unless it is the proven one."""
        t = self.head["samples"][0]
        if self.rule.kind == stopping.HEURISTIC:
            return stopping.heuristic_threshold(t, self.rule.level)
        return float(self.batch.state.table[t])
