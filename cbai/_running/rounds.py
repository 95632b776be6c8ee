"""One replication of `rounds`, on blocks of ready-drawn noise.

`step_by_step` goes through `Evidence`, as a study does. Where the design is a basis, every step is
a kernel, and `at_once` calls the same ones in a compiled loop, to the same result.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from cbai._compile import as_index, kernel
from cbai._model.problem import Problem
from cbai._model.source import Source, sample_value
from cbai._study.decision import assess, basis_record, enter_round
from cbai._study.evidence import Evidence, replay, sparse_round
from cbai._study.moments import add_moments, no_moments, summarise
from cbai._study.noise import INFLATION, price_noise
from cbai._study.planner import list_wishes, shares_on_basis, whole_samples
from cbai._study.setting import Setting

ROUNDS, SAMPLES, ENDED, CERTIFIED = range(4)  # the entries of State.clock


class State(NamedTuple):
    clock: np.ndarray
    leaders: np.ndarray
    owed: np.ndarray  # by pair, as are the moments of the open round and of all closed ones
    open: np.ndarray
    totals: np.ndarray
    counts: np.ndarray  # as in a Record, as is means, with room for rounds to come
    means: np.ndarray


@kernel
def _take(source: Source, owed: np.ndarray, moments: np.ndarray, noise: np.ndarray) -> int:
    """Add what is owed to `moments`, as far as the noise goes. Returns the rows of noise used."""
    values = np.empty((min(owed.sum(), len(noise)), moments.shape[1]))
    pairs, counts = np.empty(len(owed), np.int64), np.empty(len(owed), np.int64)
    used = groups = 0
    for pair in range(len(owed)):
        n = min(owed[pair], len(noise) - used)
        if n > 0:
            for row in range(used, used + n):
                for m in range(values.shape[1]):
                    values[row, m] = sample_value(source, pair, m, noise, row)
            pairs[groups], counts[groups] = pair, n
            owed[pair], used, groups = owed[pair] - n, used + n, groups + 1
    add_moments(moments, pairs[:groups], summarise(counts[:groups], values))
    return used


def step_by_step(
    problem: Problem, delta: float, cap: int, source: Source, blocks: Iterator[Any], record: bool
) -> dict[str, Any]:
    evidence, noise = Evidence(problem, delta), next(blocks)
    while not evidence.finished and evidence.samples < cap:
        owed = evidence.plan(most=cap - evidence.samples)
        moments = no_moments(problem._n_pairs, len(problem.metrics))
        while owed.any():
            noise = noise if len(noise) else next(blocks)
            noise = noise[_take(source, owed, moments, noise) :]
        evidence = evidence.plus(sparse_round(moments))
    row = {
        "samples": evidence.samples,
        "stopped": evidence.certified,
        "leaders": evidence.standing.leaders,
        "rounds": len(evidence.rounds),
        "misfit": evidence.fit[0],
    }
    return row | {"path": replay(problem, delta, evidence.rounds)} if record else row


@kernel
def _advance(setting: Setting, state: State, cap: int, source: Source, noise: np.ndarray) -> int:
    """Run until the end, or until the noise or the room runs out. Returns the rows used."""
    clock, every_pair = state.clock, np.arange(len(state.owed))
    own_leaders, used = np.empty(0, np.int64), 0
    while True:
        used += _take(source, state.owed, state.open, noise[used:])
        done = clock[ROUNDS]
        if state.owed.sum() or done == len(state.counts):
            return used
        if clock[SAMPLES]:
            add_moments(state.totals, every_pair, state.open)
            enter_round(setting, every_pair, state.open, state.counts[done], state.means[done])
            state.open.fill(0.0)
            done = clock[ROUNDS] = done + 1
        priced = price_noise(setting, state.totals, INFLATION)
        record = basis_record(setting, priced, state.counts[:done], state.means[:done])
        standing = assess(setting, record, priced.rounding, own_leaders)
        clock[CERTIFIED] = 1
        for j in range(len(state.leaders)):
            state.leaders[j] = standing.leaders[j]
            clock[CERTIFIED] &= standing.certified[j]
        if clock[CERTIFIED] or clock[SAMPLES] >= cap:
            clock[ENDED] = 1
            return used
        wishes = list_wishes(setting, record, standing, state.totals)
        shares, essential = shares_on_basis(setting, record, standing.leaders, wishes)
        most = 1.0 * (cap - clock[SAMPLES])
        plan = whole_samples(shares, essential, as_index(0), most, standing.leaders, done)
        for pair in every_pair:
            state.owed[pair] = plan[pair]
            clock[SAMPLES] += plan[pair]


def at_once(setting: Setting, cap: int, source: Source, blocks: Iterator[Any]) -> dict[str, Any]:
    (n_pairs, n_metrics), room = setting.sigma.shape, (40, len(setting.basis))
    state = State(
        np.zeros(4, np.int64),
        np.zeros(n_pairs // setting.n_arms, np.int64),
        np.zeros(n_pairs, np.int64),
        no_moments(n_pairs, n_metrics),
        no_moments(n_pairs, n_metrics),
        np.zeros(room),
        np.zeros((*room, len(setting.criteria.sign))),
    )
    noise = next(blocks)
    while not state.clock[ENDED]:
        if state.clock[ROUNDS] == len(state.counts):
            counts, means = (np.concatenate([a, np.zeros_like(a)]) for a in state[-2:])
            state = state._replace(counts=counts, means=means)
        noise = noise if len(noise) else next(blocks)
        noise = noise[_advance(setting, state, cap, source, noise) :]
    rounds, samples, _, certified = state.clock.tolist()
    return {
        "samples": samples,
        "stopped": bool(certified),
        "leaders": state.leaders,
        "rounds": rounds,
        "misfit": False,
    }
