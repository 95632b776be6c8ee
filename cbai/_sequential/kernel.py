"""One sample at a time: observe, update the claims that it touches, test, and choose the next.

Everything is indexed by basis point h and claim slot k. A claim holds only the points that its
contrasts use, so a step costs in proportion to the nonzeros, not to claims × points.
"""

from typing import NamedTuple

import numpy as np

from cbai._bounds.step import Dual, move_mass, update_roots
from cbai._compile import as_index, inlined
from cbai._model.claims import claim_in_slot, find_leader, gap_in_means, proves
from cbai._model.geometry import Coordinates, contrast_support
from cbai._model.source import Source, sample_value

RULES = (
    "dsr",
    "exact",
    "track-and-stop",
    "uniform",
    "greedy",
    "optimality-only",
    "feasibility-only",
)
DSR, EXACT, TRACK_AND_STOP, UNIFORM, GREEDY, OPTIMALITY_ONLY, FEASIBILITY_ONLY = range(len(RULES))
# The entries of State.clock. NEXT is -1 while track-and-stop waits for its solver.
SAMPLES, NEXT, STOPPED, BLOCKER, FEWEST = range(5)
GAP_FLOOR = 1e-6  # in standard deviations of one sample


class Setup(NamedTuple):
    rule: int
    log_odds: float  # log(1/δ)
    allowance: np.ndarray  # of the proven threshold, by number of streams; empty for the heuristic
    sparse: Coordinates
    users_start: np.ndarray  # users[users_start[h]:users_start[h + 1]] are the pairs that use h
    users: np.ndarray
    variance: np.ndarray  # (points, columns)
    limit: np.ndarray
    tolerance: np.ndarray


class State(NamedTuple):
    clock: np.ndarray
    counts: np.ndarray
    inverse_counts: np.ndarray
    point_means: np.ndarray  # (points, columns)
    means: np.ndarray  # (M, K, columns)
    leaders: np.ndarray
    about: np.ndarray  # (slots, 3): a claim's arm and its range of columns
    loading: np.ndarray  # (slots, columns, entries): σ² u²
    strength: np.ndarray  # (slots, columns): each term's evidence; infinite if it is not a term
    evidence: np.ndarray
    threshold: np.ndarray  # as last computed; it only grows while the leader stays
    entry_point: np.ndarray  # working space, as is entry_value
    entry_value: np.ndarray


@inlined
def _lay_out_claims(setup: Setup, state: State, dual: Dual, j: int) -> None:
    """Rebuild covariate j's claims around its leader."""
    _, n_arms, n_columns = state.means.shape
    leader, n_slots = state.leaders[j], n_arms + n_columns - 2
    for slot in range(n_slots):
        k, width = j * n_slots + slot, 0
        arm, first, stop = claim_in_slot(slot, leader, n_arms, n_columns - 1)
        state.about[k, 0], state.about[k, 1], state.about[k, 2] = arm, first, stop
        for c in range(n_columns):
            for w in range(state.loading.shape[2]):
                state.loading[k, c, w] = 0.0
        for c in range(first, stop):
            minus = j * n_arms + leader if c == 0 else -1
            found = contrast_support(
                setup.sparse, j * n_arms + arm, minus, state.entry_point, state.entry_value
            )
            for entry in range(found):
                h, w = state.entry_point[entry], 0
                while w < width and dual.point[k, w] != h:
                    w += 1
                width = max(width, w + 1)
                dual.point[k, w] = h
                state.loading[k, c, w] = setup.variance[h, c] * state.entry_value[entry] ** 2
        dual.width[k], state.threshold[k] = width, 0.0


@inlined
def _weigh_claim(setup: Setup, state: State, dual: Dual, j: int, k: int) -> None:
    """Recompute claim k's evidence and its row of χ from today's estimates."""
    leader, arm, width = state.leaders[j], state.about[k, 0], np.uint64(dual.width[k])
    evidence = 0.0 if state.about[k, 1] < state.about[k, 2] else np.inf
    total = cheapest = 0.0
    for w in range(width):
        dual.chi[k, w] = 0.0
    for c in range(state.strength.shape[1]):
        state.strength[k, c] = np.inf
    for c in range(state.about[k, 1], state.about[k, 2]):
        gap = gap_in_means(state.means, j, leader, arm, c, setup.limit[c], setup.tolerance[c])
        if not proves(gap, 0.0, c, arm == leader):
            continue
        unit = spread = 0.0
        for w in range(width):
            unit += state.loading[k, c, w]
            spread += state.loading[k, c, w] * state.inverse_counts[np.uint64(dual.point[k, w])]
        if unit == 0:  # The features alone prove this claim.
            evidence = np.inf
            continue
        precision, square = 1 / spread, max(gap * gap, GAP_FLOOR**2 * unit)
        state.strength[k, c] = gap * gap * precision / 2
        evidence += state.strength[k, c]
        if setup.rule != DSR:  # α ∝ Δ² / spread; dividing by its sum waits until the end.
            total += square * precision
            for w in range(width):
                dual.chi[k, w] += square * precision**2 * state.loading[k, c, w]
        elif square > cheapest * unit:  # The surrogate's α is 1 on its kept term.
            total, cheapest = 1.0, square / unit
            for w in range(width):
                dual.chi[k, w] = state.loading[k, c, w] / square
    state.evidence[k] = evidence
    if setup.rule != DSR or evidence == np.inf:
        for w in range(width):
            dual.chi[k, w] = dual.chi[k, w] / total**2 if evidence < np.inf else 0.0


@inlined
def _observe(setup: Setup, state: State, dual: Dual, h: int) -> None:
    """Carry point h's new mean to the pairs, leaders and claims that depend on it."""
    _, n_arms, n_columns = state.means.shape
    n_slots, end = n_arms + n_columns - 2, setup.users_start[h + 1]
    reset = False
    for at in range(setup.users_start[h], end):
        pair = setup.users[at]
        j = as_index(np.uint32(pair) // np.uint32(n_arms))
        for c in range(n_columns):
            mean = 0.0
            for entry in range(setup.sparse.start[pair], setup.sparse.start[pair + 1]):
                mean += setup.sparse.value[entry] * state.point_means[setup.sparse.point[entry], c]
            state.means[j, pair - j * n_arms, c] = mean
        if at + 1 < end and setup.users[at + 1] < (j + 1) * n_arms:
            continue  # This covariate has more pairs to update first.
        leader = find_leader(state.means, j, setup.limit, setup.tolerance)
        changed = leader != state.leaders[j]
        if changed:
            state.leaders[j], reset = leader, True
            _lay_out_claims(setup, state, dual, j)
        for k in range(j * n_slots, (j + 1) * n_slots):
            touched = changed
            for w in range(dual.width[k]):
                touched |= dual.point[k, w] == h
            if touched:
                _weigh_claim(setup, state, dual, j, k)
    if reset:
        _reset_multipliers(dual)


@inlined
def _reset_multipliers(dual: Dual) -> None:
    in_use = 0
    for k in range(len(dual.width)):
        in_use += dual.width[k] > 0
    for k in range(len(dual.width)):
        dual.multipliers[k] = 1 / in_use if dual.width[k] > 0 else 0.0


@inlined
def start(setup: Setup, state: State, dual: Dual) -> None:
    """Forget every sample, and lay out the claims for a new run."""
    state.clock.fill(0)
    state.counts.fill(0.0)
    state.inverse_counts.fill(np.inf)
    state.point_means.fill(0.0)
    state.means.fill(0.0)
    dual.root.fill(1.0)
    n_covariates, n_arms, n_columns = state.means.shape
    n_slots = n_arms + n_columns - 2
    for j in range(n_covariates):
        state.leaders[j] = find_leader(state.means, j, setup.limit, setup.tolerance)
        _lay_out_claims(setup, state, dual, j)
        for k in range(j * n_slots, (j + 1) * n_slots):
            _weigh_claim(setup, state, dual, j, k)
    _reset_multipliers(dual)


@inlined
def _update_threshold(setup: Setup, state: State, dual: Dual, k: int) -> None:
    if state.clock[SAMPLES] < len(state.counts):
        state.threshold[k] = np.inf
    elif len(setup.allowance) == 0:
        state.threshold[k] = np.log(1 + np.log(state.clock[SAMPLES])) + setup.log_odds
    else:
        streams, total = 0, 0.0
        for c in range(state.about[k, 1], state.about[k, 2]):
            for w in range(dual.width[k]):
                if state.loading[k, c, w] > 0:
                    streams += 1
                    total += 2 * np.log(4 + np.log(state.counts[dual.point[k, w]]))
        state.threshold[k] = total + setup.allowance[streams]


@inlined
def thresholds(setup: Setup, state: State, dual: Dual, out: np.ndarray) -> None:
    """Write every claim's threshold as of now, leaving the state as it was."""
    for k in range(len(out)):
        before = state.threshold[k]
        _update_threshold(setup, state, dual, k)
        out[k], state.threshold[k] = state.threshold[k], before


@inlined
def _all_proved(setup: Setup, state: State, dual: Dual) -> bool:
    """Starts at the claim that blocked last time, which nearly always blocks again."""
    k = state.clock[BLOCKER]
    for _ in range(len(state.evidence)):
        if state.evidence[k] > state.threshold[k]:
            _update_threshold(setup, state, dual, k)
        if not state.evidence[k] > state.threshold[k]:
            state.clock[BLOCKER] = k
            return False
        k = k + 1 if k + 1 < len(state.evidence) else 0
    return True


@inlined
def most_lacking(shares: np.ndarray, samples_per_share: float, counts: np.ndarray) -> int:
    """Tracking: argmax of t ω - N."""
    choice, most = 0, -np.inf
    for h in range(len(counts)):
        lack = samples_per_share * shares[h] - counts[h]
        if lack > most:
            choice, most = h, lack
    return choice


@inlined
def _baseline_choice(setup: Setup, state: State, dual: Dual) -> int:
    """The point that adds most to the weakest claim, or to the weakest term of one kind."""
    weakest, column, least = -1, 0, np.inf
    for k in range(len(state.evidence)):
        if setup.rule == GREEDY:
            if state.evidence[k] < least:
                weakest, least = k, state.evidence[k]
            continue
        for c in range(state.strength.shape[1]):
            if (c == 0) == (setup.rule == OPTIMALITY_ONLY) and state.strength[k, c] < least:
                weakest, column, least = k, c, state.strength[k, c]
    if weakest < 0 or dual.width[weakest] == 0:
        return most_lacking(state.counts, 0.0, state.counts)
    choice, most = 0, -1.0
    for w in range(dual.width[weakest]):
        h = dual.point[weakest, w]
        gain = dual.chi[weakest, w] if setup.rule == GREEDY else state.loading[weakest, column, w]
        if gain * state.inverse_counts[h] ** 2 > most:
            choice, most = h, gain * state.inverse_counts[h] ** 2
    return choice


@inlined
def _choose(setup: Setup, state: State, dual: Dual, chance: float) -> int:
    t, n_points = state.clock[SAMPLES], len(state.counts)
    if setup.rule == UNIFORM:
        return state.clock[NEXT] + 1 if state.clock[NEXT] + 1 < n_points else 0
    # Forced exploration: the fewest samples at any point may not fall below sqrt(t) - D / 2.
    if (state.clock[FEWEST] + n_points / 2) ** 2 < t:
        h = most_lacking(state.counts, 0.0, state.counts)
        state.clock[FEWEST] = state.counts[h]
        if (state.counts[h] + n_points / 2) ** 2 < t:
            return h
    if setup.rule == TRACK_AND_STOP:
        return -1
    if setup.rule >= GREEDY:
        return _baseline_choice(setup, state, dual)
    total, n_positive = update_roots(dual)
    if n_positive > 0:
        total = move_mass(dual, dual.listed[int(chance * n_positive)], total)
    return most_lacking(dual.root, t / total, state.counts)


@inlined
def advance(
    setup: Setup, state: State, dual: Dual, source: Source, noise: np.ndarray, chance: np.ndarray
) -> int:
    """Take a sample for each row of `noise` until the rule stops, and return how many were taken.

    `chance` holds a uniform number for each step, with which it draws a claim.
    """
    for step in range(len(noise)):
        h = state.clock[NEXT]
        if state.clock[STOPPED] or h < 0:
            return step
        state.clock[SAMPLES] += 1
        state.counts[h] += 1
        state.inverse_counts[h] = 1 / state.counts[h]
        for c in range(state.point_means.shape[1]):
            value = sample_value(source, h, c, noise, step)
            state.point_means[h, c] += (value - state.point_means[h, c]) * state.inverse_counts[h]
        _observe(setup, state, dual, h)
        if state.clock[SAMPLES] < len(state.counts):
            state.clock[NEXT] = h + 1
        elif _all_proved(setup, state, dual):
            state.clock[STOPPED] = 1
        else:
            state.clock[NEXT] = _choose(setup, state, dual, chance[step])
    return len(noise)
