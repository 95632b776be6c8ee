"""A study's samples, carried over to another question."""

import numpy as np

from cbai._checks import InputError, listing
from cbai._model.problem import Problem, model_of
from cbai._rounds.moments import COUNT, HIGH, LOW, MEAN, Round
from cbai._rounds.rounds import Rounds
from cbai._study.missing_rows import Arrivals
from cbai._study.state import State, new_state


def revised(state: State, problem: Problem, budget: float) -> State:
    """The same samples under `problem`, which has the study's arms in any order, and maybe more."""
    old = state.rounds
    model = model_of(problem)
    arms = _places_of_arms(state.problem, problem)
    first_pairs = np.arange(len(model.covariates)) * len(model.arms)
    moved = np.add.outer(first_pairs, arms).ravel()  # each old pair's new number
    still_offered = model.offered[moved]
    used = (old.counts() + old.planned > 0) & still_offered
    outside = used & ~problem.design.ravel()[moved]
    if outside.any():
        raise InputError(f"problem: its design leaves out {old.model.name(outside.argmax())}")
    withdrawn = state.withdrawn + int(np.count_nonzero(old.model.offered & ~still_offered))
    new = new_state(problem, state.delta, budget, withdrawn)

    rounds = new.rounds
    held = old.all_held()
    if old.counts().any():
        _carry_finished_rounds(old, rounds, arms, moved)
    rounds.open[:, moved] = old.open
    rounds.planned[moved] = np.where(still_offered, old.planned, 0)
    rounds.tell(held._replace(pairs=moved[held.pairs]))
    _require_same_noise_of_summaries(state, new, moved)
    _require_true_of_samples(new, state.summaries)

    # Old pairs keep their ids, and new pairs take the numbers after those.
    pair_ids = np.full(model.n_pairs, -1)
    pair_ids[moved] = state.pair_ids
    pair_ids[pair_ids < 0] = np.arange(len(moved), model.n_pairs)
    arrivals = np.zeros((len(state.arrivals), model.n_pairs))
    arrivals[:, moved] = state.arrivals
    return state._replace(
        problem=problem,
        rounds=rounds,
        pair_ids=pair_ids,
        arrivals=Arrivals(*arrivals),
        withdrawn=withdrawn,
        missing=tuple((int(moved[pair]), first, n) for pair, first, n in state.missing),
    )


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
    # A channel is a metric, a ratio and an arm. With a ratio of 0 it is the metric itself.
    before = list(zip(*old.ledger.channels))
    after = list(zip(*new.ledger.channels))
    if {channel[:2] for channel in before} != {channel[:2] for channel in after}:
        raise InputError(
            "problem: samples were told, so paired= cannot change, nor can the multiples of "
            "the control in a paired problem's limits"
        )
    channels = []
    for metric, ratio, arm in before:
        new_arm = arms[arm] if ratio else 0
        channels.append(after.index((metric, ratio, new_arm)))
    carried = []
    for pairs, moments, period in old.ledger.rounds:
        order = np.argsort(moved[pairs])
        wider = np.zeros((*moments.shape[:2], len(after)))
        wider[..., channels] = moments[:, order]
        carried.append(Round(moved[pairs][order], wider, period))
    new.ledger = new.ledger.plus(*carried)


def _require_same_noise_of_summaries(old: State, new: State, moved: np.ndarray) -> None:
    if not old.summaries:
        return
    before = old.rounds.model
    after = new.rounds.model
    stated = ~np.isnan(before.sigma[0]) | np.isfinite(before.ranges[:, 1])  # by metric
    sigma = after.sigma[moved]
    same_sigma = np.array_equal(before.sigma[:, stated], sigma[:, stated], equal_nan=True)
    same_ranges = np.array_equal(before.ranges[stated], after.ranges[stated])
    if not (same_sigma and same_ranges):
        raise InputError(
            "problem: the summaries told may have taken their sd from a metric's sigma or "
            "range, which therefore cannot change; tell them to a new study"
        )


def _require_true_of_samples(state: State, has_summaries: bool) -> None:
    """A range, a sigma of 0 and a limit with a percentage must also fit what was told before."""
    model = state.rounds.model
    totals = state.totals()
    # A summary does not give its least and greatest values.
    extremes = totals[[MEAN]] if has_summaries else totals[[LOW, HIGH]]
    extremes = np.where(totals[COUNT] > 0, extremes, np.nan)
    outside = model.out_of_range(extremes.reshape(-1, len(model.metrics)))
    if outside:
        _, m, why = outside
        raise InputError(f"problem: {model.metrics[m]} was told, and {why}")
    varied = totals[HIGH] - totals[LOW] > 1e-9 * np.abs(totals[MEAN])
    wrong = np.argwhere(varied & (model.sigma == 0))
    if wrong.size:
        pair, m = wrong[0]
        raise InputError(
            f"problem: {model.metrics[m]} has varied at {model.name(pair)}, so its sigma is not 0"
        )
    complaint = state.misread_limit()
    if complaint:
        raise InputError(complaint)
