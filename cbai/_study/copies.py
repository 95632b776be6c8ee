"""Signs that a table which is said to be new holds rows told before. They only ever refuse."""

from collections.abc import Sequence

import numpy as np

from cbai._checks import InputError
from cbai._rounds.moments import COUNT, HIGH, LOW, M2, M4, MEAN, summarise_rows
from cbai._rounds.rounds import Rounds
from cbai._samples.rows import Rows
from cbai._study.logs import USE_ANALYZE, Digests, Log
from cbai._study.state import State

MANY = 16  # changes of outcome, in rows that two tables do not share by chance


def beyond_chance(pairs: np.ndarray, fingerprints: np.ndarray) -> bool:
    """Whether these rows are too varied for new samples to repeat them, one for one."""
    order = np.argsort(pairs, kind="stable")
    pairs = pairs[order]
    marks = fingerprints[order]
    changes = np.sum((np.diff(marks) != 0) & (np.diff(pairs) == 0))
    # A rare event makes two changes, and could have stood in any of many rows.
    events = max(changes - len(np.unique(pairs)), 0) / 2
    is_varied = changes >= MANY or events * np.log2(len(pairs) / max(events, 1)) >= 30
    return is_varied and not _is_pattern(pairs, marks)


def _is_pattern(pairs: np.ndarray, marks: np.ndarray) -> bool:
    """Rows such as 0, 1, 0, 1, as in a demonstration, change often and yet are easily repeated."""
    for step in range(2, 101):
        same_pair = pairs[step:] == pairs[:-step]
        if 2 * same_pair.sum() < len(pairs):
            return False
        if not ((marks[step:] != marks[:-step]) & same_pair).any():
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
        while size <= len(rows) and not beyond_chance(np.zeros(size), rows[:size]):
            size *= 2
        if size <= len(rows):
            ends.append(Digests(rows[:size]).of(0, size) or 0)
    return tuple(ends)


def refuse_shared_ends(logs: Sequence[Log], rows: Rows, whole: Log) -> None:
    for log in reversed(logs):
        if set(log.ends) & set(whole.ends):
            raise InputError(
                f"{rows.table.source} begins or ends with rows that were told before, as "
                f"{log.name or 'a table without a name'}, and they would count twice. Leave them "
                f"out. {USE_ANALYZE}"
            )


def refuse_earlier_tables(
    logs: Sequence[Log], rows: Rows, whole: Log, outcomes: Digests, start: int
) -> None:
    """Look for an earlier table at either end of the rows, which are new from `start` on."""
    for log in reversed(logs):
        if log.key == whole.key != "name":  # Periods and units show for themselves what is new.
            continue
        for first in {0, start, whole.rows - log.rows}:
            stop = first + log.rows
            if stop <= start or outcomes.of(first, stop) != log.outcomes:
                continue
            if beyond_chance(rows.pairs[first:stop], outcomes.fingerprints[first:stop]):
                advice = "Leave them out"
                if log.name and log.key in (whole.key, None) and not first and not start:
                    advice += f" or, if this is that log with more rows, pass name={log.name!r}"
                raise InputError(
                    f"{rows.table.source} holds the {log.rows:,} rows that were told before, "
                    f"as {log.name or 'a table without a name'}, and they would count twice. "
                    f"{advice}. {USE_ANALYZE}"
                )


def refuse_repeated_summary(state: State, rows: Rows, whole: Log) -> None:
    """Only the rates of a planned round, whose counts are fixed, are likely to come again."""
    if not any(log.digest == whole.digest for log in state.logs):
        return
    sums = np.nan_to_num(rows.values * rows.counts[:, None])
    is_planned = (rows.counts <= state.rounds.owed()[rows.pairs]).all()
    if not (is_planned and np.allclose(sums, np.round(sums), rtol=0, atol=1e-6)):
        raise InputError(
            f"{rows.table.source} has the very counts and means of a summary that was told before, "
            "and would count twice. If they are of new samples, pass cumulative=False"
        )


def refuse_altered_copy(rounds: Rounds, rows: Rows) -> None:
    """A sorted or rounded copy has earlier counts, and all but the same means and scatter."""
    if not rounds.counts().any():
        return
    new = summarise_rows(rounds.model, rows)
    own = new.moments
    n = own[COUNT]
    # There are as many comparisons as pairs of rounds, and hardly one may match by chance.
    chance = _chance_of_a_match(own, is_planned=bool(rounds.owed().any()))
    if chance * max(len(rounds.ledger.rounds), 1) ** 2 > 1e-4:
        return
    earlier = [old.moments for old in rounds.ledger.rounds if np.array_equal(old.pairs, new.pairs)]
    for old in (*earlier, rounds.open[:, new.pairs], rounds.ledger.totals[:, new.pairs]):
        old = old[..., : n.shape[1]]
        # Within a fiftieth of the standard errors, which are √M2 / n and about √M4.
        near = np.abs(old[MEAN] - own[MEAN]) * n <= np.sqrt(own[M2]) / 50 + 1e-9
        near &= np.abs(old[M2] - own[M2]) <= np.sqrt(own[M4]) / 50 + 1e-9
        if np.array_equal(old[COUNT], n) and near.all():
            raise InputError(
                f"{rows.table.source} has the counts, means and scatter of samples that were told "
                f"before, as a sorted or rounded copy would, and would count twice. {USE_ANALYZE}. "
                "If its rows are new, tell each batch from the first on with a period="
            )


def _chance_of_a_match(moments: np.ndarray, is_planned: bool) -> float:
    """Roughly, and at most. Two sums of whole numbers with variance v agree once in √(4πv)."""
    n, mean, m2 = moments[[COUNT, MEAN, M2]]
    # M2² / M4 is the number of rare events, and at most four times the variance of a count.
    events = m2**2 / np.where(moments[M4] > 0, moments[M4], np.inf)
    each = 1 / np.clip(np.sqrt(np.pi * events), 1, 90)
    # Of two values the mean fixes the scatter. Of more, that must agree too.
    two_valued = np.isclose(m2, n * (mean - moments[LOW]) * (moments[HIGH] - mean))
    chance = np.where(two_valued, each, each**2).prod()
    counts = n[:, 0]
    if is_planned or np.ptp(counts) <= 1 or not (counts % 10).any():  # Someone chose them.
        return float(chance)
    # Their total may have been chosen too.
    return float(chance * (1 / np.sqrt(2 * np.pi * np.sort(counts)[:-1])).prod())
