"""Which rows make up a round. Arms are compared within rounds, so drift between them is harmless.

Every rule here reads counts and periods only, and never outcomes.
"""

import warnings

import numpy as np

from cbai._checks import InputError
from cbai._model.model import Model, Samples
from cbai._rounds.ledger import Ledger
from cbai._rounds.moments import Round, added, summarise_rows
from cbai._rounds.rounds import Rounds
from cbai._samples.rows import Rows
from cbai._study.missing_rows import lacking_held_items, require_items_in_periods
from cbai._study.state import State

_LARGE = 30  # samples of a pair past the plan, below which a table is still a piece of it


def add_table(state: State, rows: Rows) -> State:
    """Add a table without periods to the round that was planned, or make it a round of its own.

    Pooling weeks with different splits would mistake drift for a difference. Masks are by pair, and
    are alike within a block: a covariate or, with features, the whole problem.
    """
    rounds = state.rounds
    model = rounds.model
    if model.paired:  # These arms are compared item by item, which drift cannot harm.
        rounds.tell(Samples(rows.pairs, rows.values, rows.units))
        return state
    counts = rows.counts_by_pair(model)
    owed = rounds.owed()
    has_begun = rounds.in_blocks(rounds.told() > 0)
    completes = ~rounds.in_blocks(counts < owed)
    far_past = rounds.in_blocks(counts - owed >= np.maximum(rounds.planned / 2, _LARGE))
    overtakes_plan = has_begun & completes & far_past
    is_piece = ~rounds.complete() & ~overtakes_plan
    stands_apart = rounds.in_blocks(counts > 0) & ~is_piece
    _warn_of_a_lone_arm(rounds, counts, stands_apart)

    if (stands_apart & has_begun).any():
        rounds.close(stands_apart & has_begun)
    rounds.open = added(rounds.open, summarise_rows(model, rows))
    if stands_apart.any():
        rounds.close(stands_apart)
    return state


def _warn_of_a_lone_arm(rounds: Rounds, counts: np.ndarray, stands_apart: np.ndarray) -> None:
    """No answer can be wrong for it, but the user may wait in vain for one."""
    has_one_arm = stands_apart & ~rounds.in_blocks(counts > 0, least=2)
    left_out = (counts == 0) & (rounds.counts() > 0)
    if (has_one_arm & left_out).any():
        warnings.warn(
            "this table has one arm, and is a round of its own, so it compares no arms. Tell arms "
            "that ran side by side in one table, under one period=, or as the pieces of a plan",
            stacklevel=5,
        )


def end_rounds(state: State, blocks: np.ndarray) -> State:
    """Close the marked blocks' open rounds, whatever they still owe."""
    rounds = state.rounds.copy()
    reason = lacking_held_items(rounds, blocks)
    if reason:
        raise InputError(f"the round cannot end. {reason}")
    unfinished = blocks & ~rounds.complete()
    if rounds.told()[unfinished].any():
        warnings.warn(
            f"giving up {rounds.owed()[unfinished].sum():,} owed samples; the guarantee holds only "
            "if the reason is unrelated to their outcomes",
            stacklevel=3,
        )
    rounds.close(blocks)
    return state._replace(rounds=rounds)


def add_periods(state: State, rows: Rows) -> State:
    """Each period is a round. A pair that it holds already is replaced."""
    model = state.rounds.model
    blocks = state.rounds.in_blocks(rows.counts_by_pair(model) > 0)
    unfinished = blocks & ~state.rounds.complete()
    if state.rounds.told()[unfinished].any():
        raise InputError(
            "period= would end a planned round that is only partly told. Tell the rest of it first "
            "or, for a reason unrelated to its outcomes, give it up with ask(0)"
        )
    state = end_rounds(state, blocks)
    rounds = state.rounds
    require_items_in_periods(model, rows)
    earlier = list(rounds.ledger.rounds)
    later = []
    places = {old.period: at for at, old in enumerate(earlier)}
    for name, positions in rows.by_period():
        new = _round_of(rounds, rows.take(positions))
        if name in places:
            at = places[name]
            earlier[at] = _joined(model, earlier[at], new)
        else:
            later.append(new._replace(period=name))
    has_changed = any(old is not kept for old, kept in zip(rounds.ledger.rounds, earlier))
    if has_changed:
        rounds.ledger = Ledger(model, rounds.ledger.risk).plus(*earlier)
    rounds.ledger = rounds.ledger.plus(*later)
    return state


def _round_of(rounds: Rounds, rows: Rows) -> Round:
    if not rounds.model.paired:
        return summarise_rows(rounds.model, rows)
    no_moments = np.zeros_like(rounds.open)
    return rounds.round_of(no_moments, Samples(rows.pairs, rows.values, rows.units))


def _joined(model: Model, old: Round, new: Round) -> Round:
    """The pairs of both rounds. One that is in both has its new moments."""
    moments = added(np.zeros((7, model.n_pairs, old.moments.shape[2])), old)
    moments[:, new.pairs] = new.moments
    pairs = np.union1d(old.pairs, new.pairs)
    return Round(pairs, moments[:, pairs], old.period)
