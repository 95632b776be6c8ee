"""Signs that a table which is said to be new holds rows told before. They only ever refuse."""

from collections.abc import Sequence

import numpy as np

from cbai._checks import InputError
from cbai._rounds.moments import COUNT, HIGH, LOW, M2, M4, MEAN, summarise_rows
from cbai._rounds.rounds import Rounds
from cbai._samples.rows import Rows
from cbai._study.held_periods import held_periods
from cbai._study.logs import USE_ANALYZE, Digests, Incoming, Log
from cbai._study.reading import Reading
from cbai._study.state import State

MANY = 16  # changes of outcome, in rows that two tables do not share by chance


def refuse_copied_periods(state: State, table: Incoming) -> None:
    """Old rows can pass for new ones if they are given other periods, or had none before."""
    _refuse_earlier_tables(state.logs, table, start=0)
    held = held_periods(state)
    if table.log.key == "unit" or not set(held).isdisjoint(table.rows.period_names):
        return  # Units, and periods that are held, are checked one by one.
    _refuse_shared_ends(state.logs, table)
    if not held:
        _refuse_altered_copy(state.rounds, table.rows)


def refuse_copied_rows(state: State, table: Incoming, start: int, reading: Reading) -> None:
    """Of a table without periods, whose rows are said to be new from `start` on."""
    _refuse_earlier_tables(state.logs, table, start)
    if table.log.key == "unit":
        return  # Units are checked one by one.
    if start == 0:
        _refuse_shared_ends(state.logs, table)
    if reading.not_cumulative:
        return  # The user vouches for summaries that look like earlier ones.
    if reading.columns.count is not None:
        _refuse_repeated_summary(state, table, start)
    if start == 0 and table.log.name is not None:
        _refuse_altered_copy(state.rounds, table.rows)


def is_varied(table: Incoming, start: int, stop: int) -> bool:
    """Whether these rows are too varied for new samples to repeat them, one for one."""
    return _beyond_chance(table.rows.pairs[start:stop], table.outcomes.fingerprints[start:stop])


def _beyond_chance(pairs: np.ndarray, fingerprints: np.ndarray) -> bool:
    order = np.argsort(pairs, kind="stable")
    pairs = pairs[order]
    fingerprints = fingerprints[order]
    same_pair = np.diff(pairs) == 0
    changes = int(np.count_nonzero(same_pair & (np.diff(fingerprints) != 0)))
    # A rare event makes two changes, and could have stood in any of many rows.
    events = max(changes - len(np.unique(pairs)), 0) / 2
    bits = events * np.log2(len(pairs) / max(events, 1))  # that it takes to say in which rows
    if changes < MANY and bits < 30:
        return False
    return not _is_pattern(pairs, fingerprints)


def _is_pattern(pairs: np.ndarray, fingerprints: np.ndarray) -> bool:
    """Rows such as 0, 1, 0, 1, as in a demonstration, change often and yet are easily repeated."""
    for step in range(2, 101):
        same_pair = pairs[step:] == pairs[:-step]
        if 2 * same_pair.sum() < len(pairs):
            return False
        differs = fingerprints[step:] != fingerprints[:-step]
        if not (differs & same_pair).any():
            return True
    return False


def ends_of(pair_ids: np.ndarray, fingerprints: np.ndarray) -> tuple[int, ...]:
    """Digests of one pair's first few rows and of its last few, each too varied to be chance.

    A table keeps one of them if it grows, is cut, is mended in its middle or is sorted by arm.
    """
    own = fingerprints[pair_ids == pair_ids.min()]
    ends = []
    for rows in (own, own[::-1]):
        size = 2 * MANY
        while size <= len(rows) and not _beyond_chance(np.zeros(size), rows[:size]):
            size *= 2
        if size <= len(rows):
            ends.append(Digests(rows[:size]).of(0, size) or 0)
    return tuple(ends)


def _refuse_shared_ends(logs: Sequence[Log], table: Incoming) -> None:
    for log in reversed(logs):
        if set(log.ends) & set(table.log.ends):
            raise InputError(
                f"{table.rows.table.source} begins or ends with rows that were told before, as "
                f"{log.name or 'a table without a name'}, and they would count twice. Leave them "
                f"out. {USE_ANALYZE}"
            )


def _refuse_earlier_tables(logs: Sequence[Log], table: Incoming, start: int) -> None:
    """Look for an earlier table at either end of the rows, which are new from `start` on."""
    key = table.log.key
    for log in reversed(logs):
        if log.key == key and key != "name":  # Periods and units show for themselves what is new.
            continue
        for first in {0, start, table.log.rows - log.rows}:
            stop = first + log.rows
            if stop <= start or table.outcomes.of(first, stop) != log.outcomes:
                continue
            if not is_varied(table, first, stop):
                continue
            advice = "Leave them out"
            could_have_grown = first == 0 and start == 0 and log.key in (key, None)
            if log.name and could_have_grown:
                advice += f" or, if this is that log with more rows, pass name={log.name!r}"
            raise InputError(
                f"{table.rows.table.source} holds the {log.rows:,} rows that were told before, "
                f"as {log.name or 'a table without a name'}, and they would count twice. "
                f"{advice}. {USE_ANALYZE}"
            )


def _refuse_repeated_summary(state: State, table: Incoming, start: int) -> None:
    """Only the rates of a planned round, whose counts are fixed, are likely to come again."""
    if not any(log.digest == table.log.digest for log in state.logs):
        return
    rows = table.rows.take(np.arange(start, table.log.rows))
    sums = np.nan_to_num(rows.values * rows.counts[:, None])
    are_rates = np.allclose(sums, np.round(sums), rtol=0, atol=1e-6)
    is_planned = (rows.counts <= state.rounds.owed()[rows.pairs]).all()
    if not (is_planned and are_rates):
        raise InputError(
            f"{rows.table.source} has the very counts and means of a summary that was told before, "
            "and would count twice. If they are of new samples, pass cumulative=False"
        )


def _refuse_altered_copy(rounds: Rounds, rows: Rows) -> None:
    """A sorted or rounded copy has earlier counts, and all but the same means and scatter."""
    if not rounds.counts().any():
        return
    new = summarise_rows(rounds.model, rows)
    # There are as many comparisons as pairs of rounds, and hardly one may match by chance.
    chance = _chance_of_a_match(new.moments, is_planned=bool(rounds.owed().any()))
    if chance * max(len(rounds.ledger.rounds), 1) ** 2 > 1e-4:
        return
    earlier = [old.moments for old in rounds.ledger.rounds if np.array_equal(old.pairs, new.pairs)]
    earlier.append(rounds.open[:, new.pairs])
    earlier.append(rounds.ledger.totals[:, new.pairs])
    for old in earlier:
        if _nearly_the_same(old, new.moments):
            raise InputError(
                f"{rows.table.source} has the counts, means and scatter of samples that were told "
                f"before, as a sorted or rounded copy would, and would count twice. {USE_ANALYZE}. "
                "If its rows are new, tell each batch from the first on with a period="
            )


def _nearly_the_same(old: np.ndarray, new: np.ndarray) -> bool:
    """The same counts, and means and M2 within a fiftieth of their standard errors."""
    n = new[COUNT]
    old = old[..., : n.shape[1]]
    # Those standard errors are √M2 / n, and about √M4.
    same_mean = np.abs(old[MEAN] - new[MEAN]) * n <= np.sqrt(new[M2]) / 50 + 1e-9
    same_scatter = np.abs(old[M2] - new[M2]) <= np.sqrt(new[M4]) / 50 + 1e-9
    return bool(np.array_equal(old[COUNT], n) and same_mean.all() and same_scatter.all())


def _chance_of_a_match(moments: np.ndarray, is_planned: bool) -> float:
    """Roughly, and at most. Two sums of whole numbers with variance v agree once in √(4πv)."""
    n, mean, m2 = moments[[COUNT, MEAN, M2]]
    # M2² / M4 is the number of rare events, and at most four times the variance of a count.
    events = m2**2 / np.where(moments[M4] > 0, moments[M4], np.inf)
    same_mean = 1 / np.clip(np.sqrt(np.pi * events), 1, 90)
    # Of two values the mean fixes the scatter. Of more, that must agree too.
    two_valued = np.isclose(m2, n * (mean - moments[LOW]) * (moments[HIGH] - mean))
    chance = np.where(two_valued, same_mean, same_mean**2).prod()
    counts = n[:, 0]
    were_chosen = is_planned or np.ptp(counts) <= 1 or (counts % 10 == 0).all()
    if were_chosen:
        return float(chance)
    # Counts that fell by chance must agree too, except one, since their total may have been chosen.
    free_counts = np.sort(counts)[:-1]
    same_count = 1 / np.sqrt(2 * np.pi * free_counts)
    return float(chance * same_count.prod())
