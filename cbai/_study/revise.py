"""A study's samples, carried over to another question."""

import numpy as np

from cbai._checks import InputError, listing
from cbai._model.problem import Problem, model_of
from cbai._rounds.moments import COUNT, HIGH, LOW, MEAN, Round
from cbai._rounds.rounds import Rounds
from cbai._study.state import State, new_state


def revised(state: State, problem: Problem, budget: float) -> State:
    """The same samples under `problem`, which has the study's arms in any order, and maybe more."""
    old = state.rounds
    model = model_of(problem)
    arms = _places_of_arms(state.problem, problem)
    moved = (np.arange(model.shape[0])[:, None] * len(model.arms) + arms).ravel()  # by old pair
    used = (old.counts() + old.planned > 0) & model.offered[moved]
    outside = used & ~problem.design.ravel()[moved]
    if outside.any():
        raise InputError(f"problem: its design leaves out {old.model.name(outside.argmax())}")
    withdrawn = state.withdrawn + int((old.model.offered & ~model.offered[moved]).sum())
    new = new_state(problem, state.delta, budget, withdrawn)
    rounds = new.rounds
    held = old.all_held()
    if old.counts().any():
        _carry_finished_rounds(old, rounds, arms, moved)
    rounds.open[:, moved] = old.open
    rounds.planned[moved] = old.planned * model.offered[moved]
    rounds.tell(held._replace(pairs=moved[held.pairs]))
    _require_true_of_samples(state, rounds, moved)
    complaint = new.misread_limit()
    if complaint:
        raise InputError(complaint)
    # The new pairs take the numbers after the old ones.
    new.pair_ids[np.setdiff1d(new.pair_ids, moved)] = np.arange(len(moved), model.n_pairs)
    new.pair_ids[moved] = state.pair_ids
    new.arrivals[:, moved] = state.arrivals
    missing = tuple((int(moved[pair]), first, n) for pair, first, n in state.missing)
    changed = ("problem", "rounds", "pair_ids", "arrivals", "withdrawn")
    return state._replace(missing=missing, **{name: getattr(new, name) for name in changed})


def _places_of_arms(old: Problem, new: Problem) -> np.ndarray:
    """Where each arm of the old problem stands in the new one."""
    for name in ("covariates", "metrics"):
        given = getattr(new, name)
        own = getattr(old, name)
        if given != own:
            raise InputError(
                f"problem must have the study's {name}, {listing(own)}; got {listing(given)}"
            )
    places = {arm: at for at, arm in enumerate(new.arms)}
    lost = [arm for arm in old.arms if arm not in places]
    if lost:
        raise InputError(
            f"problem must keep the study's arms, and lacks {listing(lost)}; to take an arm off "
            "offer, use withdraw or available="
        )
    return np.array([places[arm] for arm in old.arms])


def _carry_finished_rounds(old: Rounds, new: Rounds, arms: np.ndarray, moved: np.ndarray) -> None:
    before, after = (list(zip(*rounds.ledger.channels)) for rounds in (old, new))
    if {channel[:2] for channel in before} != {channel[:2] for channel in after}:
        raise InputError(
            "problem: samples were told, so paired= cannot change, nor can the multiples of "
            "the control in a paired problem's limits"
        )
    channels = [after.index((m, ratio, arms[arm] if ratio else 0)) for m, ratio, arm in before]
    carried = []
    for pairs, moments, period in old.ledger.rounds:
        order = np.argsort(moved[pairs])
        wider = np.zeros((*moments.shape[:2], len(after)))
        wider[..., channels] = moments[:, order]
        carried.append(Round(moved[pairs][order], wider, period))
    new.ledger = new.ledger.plus(*carried)


def _require_true_of_samples(state: State, rounds: Rounds, moved: np.ndarray) -> None:
    """A range, or a sigma of 0, must also fit what was told before."""
    model = rounds.model
    everything = rounds.copy()
    everything.close(np.ones(model.n_pairs, bool))
    totals = everything.ledger.totals[..., : len(model.metrics)]
    old = state.rounds.model
    implied = state.summaries & ((old.sigma[0] >= 0) | np.isfinite(old.ranges[:, 1]))
    for own, new in ((old.sigma, model.sigma[moved]), (old.ranges.T, model.ranges.T)):
        if not np.array_equal(own[:, implied], new[:, implied], equal_nan=True):
            raise InputError(
                "problem: the summaries told may have taken their sd from a metric's sigma or "
                "range, which therefore cannot change; tell them to a new study"
            )
    ends = totals[[MEAN] if state.summaries else [LOW, HIGH]]
    values = np.where(totals[COUNT] > 0, ends, np.nan).reshape(-1, len(model.metrics))
    outside = model.out_of_range(values)
    if outside:
        raise InputError(f"problem: {model.metrics[outside[1]]} was told, and {outside[2]}")
    varied = totals[HIGH] - totals[LOW] > 1e-9 * np.abs(totals[MEAN])
    wrong = np.argwhere(varied & (model.sigma == 0))
    if wrong.size:
        pair, m = wrong[0]
        raise InputError(
            f"problem: {model.metrics[m]} has varied at {model.name(pair)}, so its sigma is not 0"
        )
