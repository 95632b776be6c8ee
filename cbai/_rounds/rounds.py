"""The method: plan a round, wait until it is complete, add it to the evidence, and decide."""

import copy
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from cbai._model.claims import Terms
from cbai._model.model import Model, Samples
from cbai._results.path import Path
from cbai._results.verdict import Intervals, Verdict, by_claim
from cbai._rounds import planner
from cbai._rounds.decision import Standing, assess
from cbai._rounds.diagnostics import (
    find_drift,
    means_by_period,
    notes_on_doubted_sigma,
    notes_on_drift,
    notes_on_noise,
)
from cbai._rounds.ledger import Ledger
from cbai._rounds.misfit import FitTest, check_fit, notes_on_fit
from cbai._rounds.moments import COUNT, LOW, Round, added, summarise

_MOST_HELD = 100_000  # samples


class Assessment(NamedTuple):
    standing: Standing
    fit: FitTest
    ledger: Ledger  # that they are of


class Rounds:
    """A batch of runs. Each has a ledger of finished rounds, a plan, and an open round.

    A *block* completes its rounds by itself: a covariate or, with features, the whole run. Numbered
    samples are held whole while their round is open, so that arms can be matched by item and the
    order of their arrival changes nothing. No array is changed in place, so a copy is cheap.
    """

    def __init__(
        self,
        model: Model,
        risk: float,
        n_runs: int = 1,
        cap: float = np.inf,
        budget: float = np.inf,
        record: bool = False,
        wary: bool = False,
    ) -> None:
        self.model = model
        self.cap = cap
        self.budget = budget
        self.ledger = Ledger(model, risk, n_runs, wary)
        self.planned = np.zeros(n_runs * model.n_pairs, np.int64)
        self.open = np.zeros((7, len(self.planned), len(model.metrics)))
        self.held: list[Samples] = []
        self._n_held = 0
        self._assessed: Assessment | None = None
        self._notes: list[dict[str, np.ndarray]] | None = [] if record else None
        self.note()

    def copy(self) -> "Rounds":
        twin = copy.copy(self)
        twin.held = list(self.held)
        return twin

    def ask(self) -> np.ndarray:
        """What is owed of this round or, once nothing is, a new round."""
        if not self.owed().any():
            self.advance()
        owed = self._by_run(self.owed())
        after = self._by_run(self.counts()) + owed
        fits = (after.sum(axis=1) <= self.cap) & (self.model.spend(after) <= self.budget)
        return owed * fits[:, None]

    def tell(self, samples: Samples) -> None:
        if samples.items is None:
            self.open = added(self.open, summarise(samples.pairs, samples.values))
            return
        self.held.append(samples)
        self._n_held += len(samples.pairs)
        if self._n_held > _MOST_HELD and not self.model.paired:
            held = self.all_held()
            folded = added(self.open, summarise(held.pairs, held.values))
            vars(self).update(open=folded, held=[], _n_held=0)

    def all_held(self) -> Samples:
        nothing = Samples(
            np.empty(0, int), np.empty((0, len(self.model.metrics))), np.empty(0, int)
        )
        pairs, values, items = map(np.concatenate, zip(nothing, *self.held))
        order = np.lexsort((items, pairs))
        return Samples(pairs[order], values[order], items[order])

    def told(self) -> np.ndarray:
        """By pair, the samples of the open round."""
        held_pairs = [samples.pairs for samples in self.held]
        held_pairs.append(np.empty(0, int))
        held = np.bincount(np.concatenate(held_pairs), minlength=len(self.planned))
        return self.open[COUNT, :, 0].astype(int) + held

    def owed(self) -> np.ndarray:
        return np.maximum(self.planned - self.told(), 0)

    def counts(self) -> np.ndarray:
        return self.ledger.counts + self.told()

    def seen_values(self) -> np.ndarray:
        """(pairs, metrics): a value that each has shown, or NaN."""
        closed = self.ledger.totals[..., : len(self.model.metrics)]
        held = self.all_held()
        values = np.where(self.open[COUNT] > 0, self.open[LOW], np.nan)
        np.fmin.at(values, held.pairs, held.values)
        return np.where(closed[COUNT] > 0, closed[LOW], values)

    def in_blocks(self, marked: np.ndarray, least: int = 1) -> np.ndarray:
        """By pair: whether its block has at least so many marked pairs."""
        size = planner.block_size(self.model)
        by_block = marked.reshape(-1, size).sum(axis=1)
        return np.repeat(by_block >= least, size)

    def round_of(self, moments: np.ndarray, held: Samples, period: str | None = None) -> Round:
        """A finished round, from every pair's moments and samples not yet in them."""
        moments = added(moments, summarise(held.pairs, held.values))
        if self.model.paired:
            differences = self.ledger.channels.differences(self.model, held, len(self.planned))
            moments = np.concatenate([moments, differences], axis=2)
        pairs = np.flatnonzero(moments[COUNT, :, 0])
        return Round(pairs, moments[:, pairs], period)

    def close(self, ending: np.ndarray) -> None:
        """Make evidence of the open rounds of the marked pairs' blocks, and drop their plans."""
        held = self.all_held()
        ended = _selected(held, ending[held.pairs])
        kept = _selected(held, ~ending[held.pairs])
        finished = self.round_of(self.open * ending[:, None], ended)
        vars(self).update(  # at once, so that Ctrl-C cannot leave half of it done
            ledger=self.ledger.plus(finished),
            open=self.open * ~ending[:, None],
            held=[kept],
            _n_held=len(kept.pairs),
            planned=self.planned * ~ending,
        )
        self.note()

    def complete(self) -> np.ndarray:
        """By pair: whether its block owes nothing."""
        return ~self.in_blocks(self.owed() > 0)

    def advance(self, total: int | None = None) -> None:
        """Begin a round in each block that owes nothing or, given a `total`, one in all blocks."""
        free = self.complete() | (total is not None)
        self.close(free)
        committed = self._by_run(self.counts() + self.owed())
        wanted = self._wanted(free, insist=total is not None)
        wanted = self._affordable(wanted, committed)
        plans = planner.rounded(wanted, self.model, self.ledger.turns)

        # Resize the plans that pass the cap or the budget, or are not of the size asked for.
        natural_sizes = plans.sum(axis=1)
        room = np.maximum(self.cap - committed.sum(axis=1), 0)
        sizes = np.minimum(natural_sizes if total is None else total, room)
        over_budget = self.model.spend(committed + plans) > self.budget
        to_resize = (natural_sizes > 0) & ((sizes != natural_sizes) | over_budget)
        for run in np.flatnonzero(to_resize):
            shares = self._by_run(wanted.shares)[run]
            essential = self._by_run(wanted.essential)[run]
            own = planner.Allocation(shares, essential)
            plans[run] = self._within_budget(int(run), int(sizes[run]), own, committed[run])
        self.planned = self.planned + plans.ravel()

    def _wanted(self, free: np.ndarray, insist: bool) -> planner.Allocation:
        """What the `free` pairs call for: nothing if certified or misfit, unless we `insist`."""
        rows = free[:: len(self.model.arms)]
        if not insist:
            misfit = self.assessed().fit.misfit
            rows = rows & ~misfit.repeat(self.model.shape[0])
        wanted = self.allocation(rows)
        if insist and not wanted.essential.any():
            return planner.first_allocation(self.ledger)
        return wanted

    def _affordable(self, wanted: planner.Allocation, committed: np.ndarray) -> planner.Allocation:
        """Leave out the pairs of which the budget cannot buy one more sample."""
        too_dear, needed = self._beyond_budget(wanted, self.model.spend(committed))
        # Without a pair that it needs, a block's other samples would be money thrown away.
        kept = ~too_dear & ~self.in_blocks(needed)
        return planner.Allocation(np.where(kept, wanted.shares, 0), wanted.essential & kept)

    def _beyond_budget(
        self, wanted: planner.Allocation, spent: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """By pair: whether one more sample costs too much, and whether it is also needed."""
        too_dear = spent[:, None] + self.model.cost > self.budget * (1 + 1e-12)
        needed = np.zeros_like(too_dear)
        basis = self.model.geometry.basis
        needed[:, basis] = (too_dear & self._by_run(wanted.essential))[:, basis]
        return too_dear.ravel(), needed.ravel()

    def _within_budget(
        self, run: int, size: int, wanted: planner.Allocation, committed: np.ndarray
    ) -> np.ndarray:
        """One run's plan of `size` samples, or of as many as the budget allows."""
        leaders = self._by_run(self.assessed().standing.leaders)[run]
        turn = self.ledger.turns[run]
        spend = self.model.spend
        funds = self.budget - self.model.spend(committed)
        # Shrinking in proportion could drop a dear pair that is affordable, round after round.
        in_order = planner.by_priority(wanted, leaders, turn)
        one_each = self.model.cost[in_order].cumsum()
        least = int(one_each.searchsorted(funds, "right"))
        while True:
            plan = planner.exactly(size, wanted, leaders, turn)
            if not size or spend(committed + plan) <= self.budget:
                return plan
            in_proportion = int(size * (funds / spend(plan)))
            size = min(size - 1, max(in_proportion, least))

    def _on_budget(self) -> list[str]:
        """A note if prices differ, and a pair that is needed costs more than is left."""
        model = self.model
        spent = self.model.spend(self.counts())
        cost = model.cost[model.geometry.design]
        left = max(self.budget - spent, 0)
        if left >= cost.max() or cost.min() == cost.max() or self.assessed().fit.misfit[0]:
            return []
        wanted = self.allocation(np.ones(model.shape[0], bool))
        needed = self._beyond_budget(wanted, spent[None])[1]
        if not needed.any():
            return []
        pair = (model.cost * needed).argmax()
        return [
            f"The budget has {left:,.10g} left, but a decision needs samples of "
            f"{model.name(pair)}, which cost {model.cost[pair]:,.10g} each, so sampling has "
            "stopped there. Raise the budget, or leave that arm out."
        ]

    def allocation(self, rows: np.ndarray) -> planner.Allocation:
        """What the marked rows that are not certified call for."""
        standing = self.assessed().standing
        open_rows = np.flatnonzero(rows & ~standing.certified)
        return planner.allocate(self.ledger, standing, open_rows)

    def assessed(self) -> Assessment:
        """Only the rows whose data or noise have moved since last time are assessed anew."""
        ledger = self.ledger
        earlier = self._assessed
        if earlier is not None and earlier.ledger is ledger:
            return earlier
        n_arms = len(self.model.arms)
        if earlier is None:
            standing = assess(ledger, np.arange(len(self.planned) // n_arms))
        else:
            by_stream = ledger.noise.differs_from(earlier.ledger.noise)
            new_noise = by_stream.reshape(len(self.planned), -1).any(axis=1)
            new_samples = ledger.counts != earlier.ledger.counts
            moved = self.in_blocks(new_noise | new_samples)
            rows = np.flatnonzero(moved[::n_arms])
            standing = earlier.standing.updated(rows, assess(ledger, rows))
        self._assessed = Assessment(standing, check_fit(ledger), ledger)
        return self._assessed

    def as_of_now(self) -> "Rounds":
        """A copy in which the open rounds that owe nothing count as evidence."""
        twin = self.copy()
        twin.close(self.complete())
        return twin

    def verdict(self) -> Verdict:
        model = self.model
        ledger = self.ledger
        standing, fit, _ = self.assessed()
        notes = notes_on_fit(model, fit)
        unproven = ledger.estimated.any() or ledger.noise.overruled.any() or ledger.assumed.any()
        if not standing.certified.all():
            notes = [*notes_on_doubted_sigma(ledger), *notes]
        drifting = find_drift(ledger)
        notes = [*notes_on_drift(ledger, drifting), *notes]
        return Verdict(
            leaders=standing.leaders,
            terms=model.comparisons.terms(np.arange(model.shape[0]), standing.leaders),
            bounds=standing.bounds,
            proved=standing.proved,
            counts=self.counts(),
            variance=ledger.noise.plain.reshape(model.n_pairs, -1)[:, : len(model.metrics)],
            guarantee="approximate" if unproven else "exact",
            notes=(*notes_on_noise(ledger), *notes, *self._on_budget()),
            misfit=bool(fit.misfit[0]),
            pending=int(self.told().sum()),
            rounds=len(ledger.rounds),
            ranges=np.where(ledger.assumed[:, None], [0.0, 1.0], model.ranges),
            periods=tuple(old.period for old in ledger.rounds if old.period is not None),
            drifting=tuple(model.metrics[m] for m in drifting),
            period_means=means_by_period(ledger) if drifting else None,
        )

    def bound(self, terms: Terms) -> Intervals:
        return self.ledger.bound(terms)

    def outcomes(self) -> dict[str, Any]:
        standing, fit, _ = self.assessed()
        return {
            "counts": self._by_run(self.counts()),
            "stopped": self._by_run(standing.certified).all(axis=1) & ~fit.misfit,
            "leaders": self._by_run(standing.leaders),
            "informed": self._by_run(standing.informed),
            "rounds": self.ledger.turns,
            "misfit": fit.misfit,
        }

    def path(self, run: int) -> Path | None:
        if self._notes is None:
            return None
        samples = np.array([note["samples"][run] for note in self._notes])
        kept = np.flatnonzero(np.diff(samples, prepend=-1))
        fields = {}
        for name in self._notes[0]:
            fields[name] = np.array([self._notes[at][name][run] for at in kept])
        return Path(**fields)

    def _by_run(self, flat: np.ndarray) -> np.ndarray:
        return flat.reshape(self.ledger.n_runs, -1)

    def note(self) -> None:
        """Add the present state to the path, if that is kept."""
        if self._notes is None:
            return
        standing = self.assessed().standing
        counts = self._by_run(self.ledger.counts)
        terms = self.model.comparisons.terms(np.arange(len(standing.leaders)), standing.leaders)
        weakest = by_claim(terms, standing.bounds.standing(), standing.leaders).min(axis=(1, 2))
        note = {
            "samples": counts.sum(axis=1),
            "counts": counts.reshape(-1, *self.model.shape),
            "leaders": self._by_run(standing.leaders),
            "progress": self._by_run(np.maximum(weakest, 0) ** 2),
            "informed": self._by_run(standing.informed),
        }
        self._notes = [*self._notes, note]


def _selected(samples: Samples, marked: np.ndarray) -> Samples:
    """Of numbered samples."""
    items = np.asarray(samples.items)
    return Samples(samples.pairs[marked], samples.values[marked], items[marked])


def replay(model: Model, risk: float, rounds: Sequence[Round]) -> Path | None:
    """The state before the first of one run's rounds, and after each."""
    again = Rounds(model, risk, record=True, wary=True)
    for new in rounds:
        again.ledger = again.ledger.plus(new)
        again.note()
    return again.path(0)
