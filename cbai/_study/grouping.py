"""Which rows make up a round. Arms are compared within rounds, so drift between them is harmless.

Every rule here reads counts and periods only, and never outcomes.
"""

import warnings

import numpy as np

from cbai._checks import InputError
from cbai._model.model import Model, Samples
from cbai._rounds.ledger import Ledger
from cbai._rounds.moments import COUNT, HIGH, LOW, M2, MEAN, Round, added, summarise_rows
from cbai._rounds.rounds import Rounds
from cbai._samples.rows import Columns, Rows
from cbai._study.duplicates import ALL_NEW, USE_ANALYZE
from cbai._study.missing_rows import lacking_held_items, require_items_in_periods
from cbai._study.state import State

_LARGE = 30  # samples of an arm, in a table that is a round by itself


def pool(state: State, rows: Rows) -> State:
    """Add a table without periods to the open round, or make it a round of its own.

    Small tables pool, and so do the pieces of a planned round. Any other table stands apart, since
    pooling weeks with different splits would mistake drift for a difference. Masks are by pair,
    and are alike within a block: a covariate or, with features, the whole problem.
    """
    rounds, model = state.rounds, state.rounds.model
    if model.paired:  # These arms are compared item by item, which drift cannot harm.
        rounds.tell(Samples(rows.pairs, rows.values, rows.units))
        return state
    counts, two = np.bincount(rows.pairs, rows.counts, model.n_pairs), min(2, len(model.arms))
    large_arms = (counts.reshape(model.shape).sum(axis=0) >= _LARGE).sum()
    owed, in_open_round = rounds.owed(), rounds.told() > 0
    unasked = rounds.in_blocks(counts - owed >= np.maximum(rounds.planned / 2, _LARGE))
    # A table that follows others, completes the plan and goes far past it is no piece of it.
    overshoots = rounds.in_blocks(in_open_round) & ~rounds.in_blocks(counts < owed) & unasked
    piece_of_plan = ~rounds.complete() & ~overshoots
    stands_apart = rounds.in_blocks(counts > 0) & (large_arms > 0) & ~piece_of_plan
    compares_arms = stands_apart & rounds.in_blocks(counts > 0, two) & (large_arms >= two)

    # 1. If the table has an arm that the open round has too, it is from a later time. End that
    #    round first, unless both still lack arms, which may be coming one table at a time.
    is_later = stands_apart & rounds.in_blocks((counts > 0) & in_open_round)
    if (ending := is_later & (compares_arms | _spanned(rounds, in_open_round))).any():
        rounds.close(ending)
    # 2. Add the rows, and warn if many that nobody asked for join those of other arms.
    joins_others = unasked & rounds.in_blocks(rounds.told() >= _LARGE)
    rounds.open = added(rounds.open, summarise_rows(model, rows))
    if (joins_others & rounds.in_blocks(rounds.told() > 0, 2)).any():
        state = state.warned(
            "pooled",
            f"Arms from separate tables, the last with {counts.sum():,.0f} samples, are compared "
            "as if they were sampled over the same time. If they were not, a drift can pass for a "
            "difference: give the whole log to cbai.analyze, with period=.",
        )
    # 3. If the table compares arms, and the round now has every arm, no later rows may join it.
    if compares_arms.any():
        rounds.close(compares_arms & _spanned(rounds, rounds.told() > 0))
    return state


def _spanned(rounds: Rounds, sampled: np.ndarray) -> np.ndarray | bool:
    """By pair: whether the sampled pairs estimate every mean of its block."""
    geometry = rounds.model.geometry
    if geometry.tabular:
        return ~rounds.in_blocks(rounds.model.offered & ~sampled)
    rank = np.linalg.matrix_rank(geometry.coordinates[sampled]) if sampled.any() else 0
    return bool(rank == len(geometry.basis))


def end_rounds(state: State, blocks: np.ndarray, stacklevel: int = 3) -> State:
    """Close the marked blocks' open rounds, whatever they still owe."""
    rounds = state.rounds.copy()
    if reason := lacking_held_items(rounds, blocks):
        raise InputError(f"the round cannot end. {reason}")
    unfinished = blocks & ~rounds.complete()
    if rounds.told()[unfinished].any():
        warnings.warn(
            f"giving up {rounds.owed()[unfinished].sum():,} owed samples; the guarantee holds only "
            "if the reason is unrelated to their outcomes",
            stacklevel=stacklevel,
        )
    rounds.close(blocks)
    return state._replace(rounds=rounds)


def add_periods(state: State, rows: Rows, columns: Columns, names: list[str], sure: bool) -> State:
    """Each period is a round. Late rows join their period's; `sure` says that they are new."""
    model, (periods, _) = state.rounds.model, np.unique([rows.periods, rows.pairs], axis=1)
    alone = np.unique(periods, return_counts=True)[1] == 1
    if len(alone) >= 20 and alone.mean() > 0.9 and np.ptp(rows.pairs % len(model.arms)):
        complaint = (
            "nearly every period has one arm only, so none compares arms; give days, not times"
        )
        rows.table.refuse(0, str(columns.period), complaint)
    blocks = state.rounds.in_blocks(np.bincount(rows.pairs, None, model.n_pairs) > 0)
    state = end_rounds(state, blocks, stacklevel=6)
    rounds = state.rounds
    require_items_in_periods(model, rows, names)
    earlier, later = list(rounds.ledger.rounds), []
    places = {old.period: at for at, old in enumerate(earlier)}
    order = np.argsort(rows.periods, kind="stable")
    for own in np.split(order, np.flatnonzero(np.diff(rows.periods[order])) + 1):
        part, name = rows.take(own), names[rows.periods[own[0]]]
        if model.paired:
            new = rounds.round_of(0 * rounds.open, Samples(part.pairs, part.values, part.units))
        else:
            new = summarise_rows(model, part)
        if (at := places.get(name)) is None:
            later.append(new._replace(period=name))
        else:
            earlier[at], doubt = _joined(model, earlier[at], new, part, columns, sure)
            state = state.warned("late rows", doubt)
    if any(old is not kept for old, kept in zip(rounds.ledger.rounds, earlier)):
        rounds.ledger = Ledger(model, rounds.ledger.risk).plus(*earlier)
    rounds.ledger = rounds.ledger.plus(*later)
    return state


def _joined(
    model: Model, old: Round, new: Round, rows: Rows, columns: Columns, sure: bool
) -> tuple[Round, str | None]:
    """A period's round with its late rows, and a warning if those may hold the earlier ones."""
    moments = added(np.zeros((7, model.n_pairs, old.moments.shape[2])), old)
    before, doubt = moments[:, new.pairs], None
    n, told = before[COUNT], f"was told before for the period {old.period!r}"
    as_wide = (new.moments[LOW] <= before[LOW]) & (new.moments[HIGH] >= before[HIGH])
    could_hold = (n == 0) | ((new.moments[COUNT] >= n) & as_wide)
    suspect = not sure and len(rows.pairs) >= 16 and could_hold.all() and n.any()
    # The moments of two-valued rows can match by chance. Those of others cannot.
    two_valued = n * (before[MEAN] - before[LOW]) * (before[HIGH] - before[MEAN])
    same = np.allclose(before, new.moments, atol=0) and not np.allclose(two_valued, before[M2])
    if (suspect and same) or (columns.count is not None and n.any()):
        row = int((moments[COUNT, rows.pairs, 0] > 0).argmax())
        complaint = f"{model.name(rows.pairs[row])} {told}; tell only what is new. {USE_ANALYZE}"
        rows.table.refuse(row, str(columns.period), complaint)
    if suspect:
        doubt = (
            f"{len(rows.pairs):,} late rows were added to what {told}, and are enough to hold all "
            f"of it again, which would count twice. {ALL_NEW}."
        )
    pairs = np.union1d(old.pairs, new.pairs)
    return Round(pairs, added(moments, new)[:, pairs], old.period), doubt
