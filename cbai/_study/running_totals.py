"""Summaries that are running totals, and would count the same samples again and again."""

import numpy as np

from cbai._rounds.ledger import Ledger
from cbai._samples.rows import Rows
from cbai._study.reading import Reading
from cbai._study.state import State


def check_running_totals(before: State, state: State, rows: Rows, reading: Reading) -> State:
    by_period, state = reading.columns.period is not None, state.cleared("totals")
    # The rounds that a study plans grow by themselves.
    as_planned = (rows.counts <= 1.5 * before.rounds.planned[rows.pairs]).all()
    if reading.cumulative is False or (as_planned and not by_period):
        return state
    some, plainly = running_totals((state if by_period else before).rounds.ledger, rows, by_period)
    complaint = (
        f"counts grow from one summary to the next, to {rows.counts.max():,}, as running totals "
        "do, which would count the same samples again and again. Give cbai.analyze each period's "
        "own samples, or only the last totals"
    )
    complaint += "; if these are each period's own, pass cumulative=False" * (not reading.whole_log)
    if plainly and not reading.whole_log:
        rows.table.refuse(0, str(reading.columns.count), f"the {complaint}")
    return state.warned(
        "plain totals" if plainly else "totals", f"The {complaint}." if some else None
    )


def running_totals(ledger: Ledger, rows: Rows, by_period: bool) -> tuple[bool, bool]:
    """Whether some pairs' summaries look like running totals, and whether all plainly do.

    Such counts never fall, and either they grow much or the means hardly move. `ledger` holds the
    earlier rounds, and these rows too if they are `by_period`.
    """
    from scipy.special import chdtr

    n_channels, pairs = len(ledger.channels.metric), np.unique(rows.pairs)
    kept = [(old.period is not None) == by_period for old in ledger.rounds]
    scatter, df, growth = 0.0, 0, np.inf
    lengths: list[int] = []
    longest = rows.counts[rows.pairs == np.bincount(rows.pairs).argmax()]
    newest_first = len(longest) > 3 and longest[0] > longest[-1]
    for pair in pairs:
        inverse_counts, means, m2 = (x[pair * n_channels, kept] for x in ledger.history)
        series = np.array([np.rint(1 / inverse_counts), means, m2])[:, inverse_counts > 0]
        if not by_period:
            own = rows.pairs == pair
            n, mean, sd = rows.counts[own], rows.values[own, 0], rows.sd[own, 0]
            new = np.array([n, mean, n * np.where(np.isnan(sd), mean * (1 - mean), sd**2)])
            series = np.hstack([series, new[:, ::-1] if newest_first else new])
        counts, means, m2 = series
        steps = np.diff(counts)
        if (steps < -0.001 * counts[1:]).any():  # A total may lose a row or two to cleaning.
            return False, False
        if len(counts) >= 3 and steps.min() >= 0 and (steps > 0).mean() >= 0.6:
            growth, lengths = min(growth, counts[-1] / counts[0]), [*lengths, len(counts)]
            if m2.sum() > 0:
                apart = means - np.average(means, weights=counts)
                scatter += counts @ apart**2 / (m2.sum() / counts.sum())
                df += len(counts) - 1
    some = bool(lengths) and (growth >= 2.5 or bool(df and chdtr(df, scatter) < 0.05))
    return some, some and by_period and len(lengths) == len(pairs) and min(lengths) >= 4
