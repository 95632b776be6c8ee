"""Summaries that are running totals, and would count the same samples again and again."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cbai._rounds.moments import COUNT, M2, MEAN, Round
from cbai._samples.rows import Rows
from cbai._study.reading import Reading
from cbai._study.state import State


def check_running_totals(before: State, after: State, rows: Rows, reading: Reading) -> None:
    """`after` has the rows in it, and `before` has not."""
    if reading.not_cumulative:
        return
    if reading.columns.period is not None:
        periods = [old for old in after.rounds.ledger.rounds if old.period is not None]
        series = _summaries(periods)
    elif (rows.counts <= 1.5 * before.rounds.planned[rows.pairs]).all():
        return  # The rounds that a study plans grow by themselves.
    else:
        earlier = [old for old in before.rounds.as_of_now().ledger.rounds if old.period is None]
        series = pd.concat([_summaries(earlier), _oldest_first(rows)], ignore_index=True)
    series["covariate"] = series["pair"] // len(after.rounds.model.arms)
    series = series[series["pair"].isin(rows.pairs)]
    if _look_like_running_totals(series):
        complaint = (
            f"the counts grow from one summary to the next, to {rows.counts.max():,}, as running "
            "totals do, which would count the same samples again and again. Give each period's own "
            "samples, or give cbai.analyze the last totals only. If these are each period's own, "
            "pass cumulative=False"
        )
        rows.table.refuse(int(rows.counts.argmax()), str(reading.columns.count), complaint)


def _summaries(rounds: Sequence[Round]) -> pd.DataFrame:
    """The objective's count, mean and M2, for each round and pair."""
    pairs = np.concatenate([np.empty(0, int), *(old.pairs for old in rounds)])
    moments = np.hstack([np.empty((7, 0)), *(old.moments[:, :, 0] for old in rounds)])
    return pd.DataFrame(
        {"pair": pairs, "n": moments[COUNT], "mean": moments[MEAN], "m2": moments[M2]}
    )


def _oldest_first(rows: Rows) -> pd.DataFrame:
    """The same of a table without periods, whose rows may run either way in time."""
    mean = rows.values[:, 0]
    variance = np.where(np.isnan(rows.sd[:, 0]), mean * (1 - mean), rows.sd[:, 0] ** 2)
    m2 = rows.counts * np.maximum(variance, 0)
    n = rows.counts.astype(float)
    table = pd.DataFrame({"pair": rows.pairs, "n": n, "mean": mean, "m2": m2})
    commonest_pair = np.bincount(rows.pairs).argmax()
    its_counts = n[rows.pairs == commonest_pair]
    newest_first = len(its_counts) > 3 and its_counts[0] > its_counts[-1]
    return table[::-1] if newest_first else table


def _look_like_running_totals(series: pd.DataFrame) -> bool:
    """Such counts never fall, and either they grow much or the means hardly move."""
    steps = series.groupby("pair")["n"].diff()
    if (steps < -0.001 * series["n"]).any():  # A total may lose a row or two to cleaning.
        return False
    by_pair = series.assign(step=steps, rises=steps > 0).groupby("pair")
    size = by_pair["n"].transform("size")
    never_falls = by_pair["step"].transform("min") >= 0
    mostly_rises = by_pair["rises"].transform("sum") >= 0.6 * (size - 1)
    growing = series[(size >= 3) & never_falls & mostly_rises]
    if growing.empty:
        return False
    counts = growing.groupby("pair")["n"]
    growth = counts.last() / counts.first()
    return growth.min() >= 2.5 or _hardly_move(growing)


def _hardly_move(series: pd.DataFrame) -> bool:
    """Whether the means scatter less than χ², as they would not if each had samples of its own."""
    from scipy.special import chdtr

    varies = series.groupby("pair")["m2"].transform("sum") > 0
    series = series[varies]
    series = series.assign(total=series["n"] * series["mean"])
    of_pair = series.groupby("pair").transform("sum")
    weight = series["n"] * of_pair["n"] / of_pair["m2"]  # one over the variance of the mean
    deviation = series["mean"] - of_pair["total"] / of_pair["n"]
    statistic = (weight * deviation**2).sum()
    df = len(series) - series["pair"].nunique()
    if df and chdtr(df, statistic) < 0.05:
        return True

    # A drift moves running totals too, but leaves the differences between arms as they were.
    age = series.groupby("pair").cumcount(ascending=False)
    same_time = [series["covariate"], age]
    weighted_sum = (weight * deviation).groupby(same_time).transform("sum")
    drift = weighted_sum / weight.groupby(same_time).transform("sum")
    statistic = (weight * (deviation - drift) ** 2).sum()
    df -= series.groupby(same_time).ngroups - series["covariate"].nunique()
    return bool(df and chdtr(df, statistic) < 0.05)
