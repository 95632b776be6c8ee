"""Columns that no argument names, and which show that the rows are not independent samples.

These are guesses, so they only refuse. Naming the column or dropping it settles the matter.
"""

import re
from collections.abc import Sequence
from datetime import date
from typing import NoReturn

import numpy as np
import pandas as pd

from cbai._checks import InputError
from cbai._tables.cells import Cells, cells_of
from cbai._tables.dates import is_date
from cbai._tables.table import Table

_PEOPLE = "(user|visitor|customer|participant|patient)"
_EVENTS = "(session|trial|run|impression|exposure)"
_COUNTED = f"({_PEOPLE}|{_EVENTS}|sample|row|observation)"
_COUNT_HEADER = re.compile(
    rf"n|n?obs|count|cnt|freq(uency)?|{_COUNTED}s?(count|size)"
    rf"|(n|num|number|no|count|total|unique|daily)?(of)?{_COUNTED}s"
)
_USERS = f"({_PEOPLE}|account|member|client|player|student|cookie)"
_AS_ID = "( ?(id|key|name|no|number))?"
_USER_HEADER = re.compile(f"{_USERS}{_AS_ID}|uid")
_UNIT_HEADER = re.compile(
    f"({_USERS}|session|unit|case|item|question|prompt|example){_AS_ID}|uid|id"
)
_ID_HEADER = re.compile(r"(.* )?(id|uid|uuid|guid)|id .*")
_TIME_HEADER = re.compile(r"(.* )?(day|date|week|month|period|timestamp)|ts|ds|dt")
_AMOUNT_HEADER = re.compile(r".+ (per|a|next|last|first|same|this) (day|week|month|period)")
_LATER_HEADER = re.compile(r"\b(last|latest|updated|modified|end|ended|closed|churn|cancel\w*)\b")
_MANY = 20  # repeated values; fewer are more likely countries or campaigns than units
_LEVEL = 1e-6  # of the test that the split stays the same


def refuse_unused_count(
    table: Table, pairs: np.ndarray, metrics: Sequence[str], planned: np.ndarray
) -> None:
    """Refuse a column that seems to say how many samples each row sums up.

    `planned` holds, by pair, the samples that a study has asked for.
    """
    for column in table.unused():
        header = _words(column.name).replace(" ", "")
        counts = _as_counts(column) if _COUNT_HEADER.fullmatch(header) else None
        if counts is None or not (counts > 1).any():
            continue
        sizes = np.bincount(pairs)[pairs]  # by row, how many rows its pair has
        # A column that numbers the rows, or each group's rows, often goes up by one.
        numbers_rows = len(counts) > 2 and np.mean(np.diff(counts) == 1) >= 0.4
        from_plan = header == "n" and _is_a_plans_n(counts, pairs, planned)
        # Each of many users has some sessions: that is one more outcome.
        many_rows = np.median(sizes) >= (20 if np.median(counts) < 30 else 400)
        is_outcome = many_rows and re.search(_EVENTS, header)
        has_sd = any(table.has(f"{metric}_sd") for metric in metrics)
        if has_sd or not (numbers_rows or from_plan or is_outcome):
            finding = f"looks like a count, yet its {len(counts):,} rows would be one sample each"
            _refuse(table, column, finding, f"If they are summaries, pass count={column.name!r}")


def _as_counts(column: pd.Series) -> np.ndarray | None:
    ungrouped = column.astype(str).str.replace(r"[,.'’\s](?=\d{3}\b)", "", regex=True)
    counts = pd.to_numeric(ungrouped, errors="coerce").to_numpy(float)
    whole = np.isfinite(counts).all() and (counts >= 0).all() and not (counts % 1).any()
    return counts if whole else None


def _is_a_plans_n(counts: np.ndarray, pairs: np.ndarray, planned: np.ndarray) -> bool:
    """Rows made from a plan may still carry its n, which counts them or those that will come."""
    alike = pd.Series(counts).groupby([pairs, counts]).transform("size").to_numpy()
    all_there = (alike % np.maximum(counts, 1) == 0).all()
    # The plan itself, with a mean for each pair, is a summary.
    a_piece = (counts <= planned[pairs]).all() and (alike > 1).any()
    return bool(all_there or a_piece)


def refuse_unused_units(table: Table, pairs: np.ndarray, n_arms: int, by_name: bool) -> None:
    """Refuse a column that seems to name users or items, which have several rows each.

    Its header can show that only if `by_name`. Its values show it by staying under one arm.
    """
    if len(table) < _MANY:
        return
    for column in table.unused():
        header = _words(column.name)
        unit_like = by_name and _UNIT_HEADER.fullmatch(header)
        id_like = by_name and _ID_HEADER.fullmatch(header)
        first = _first_cells(column)
        numbers = pd.to_numeric(first.astype(str).str.replace(",", "."), errors="coerce")
        is_amount = numbers.notna().all() and (numbers % 1 != 0).any()
        if header == "n" or _holds_dates(column) or (is_amount and not unit_like):
            continue
        cells = cells_of(column)
        filled = cells.codes >= 0
        values = cells.codes[filled]
        sizes = np.bincount(values)
        # Were a value's rows all alike, this would be the factor on the variance of a mean.
        if not len(values) or sizes @ sizes < 1.05 * len(values):
            continue
        in_pairs = pd.DataFrame({"value": values, "pair": pairs[filled]}).value_counts(sort=False)
        if len(in_pairs) < in_pairs.index.get_level_values("pair").nunique() + 5:
            continue  # It describes the pair, as a price does.
        repeats_in_pair = (in_pairs**2).sum() >= 1.05 * len(values)
        many = (sizes > 1).sum() >= _MANY
        arms = pairs[filled] % n_arms
        named = unit_like and len(sizes) >= 8
        # A product's id is named like a unit's, yet its rows were randomised one by one.
        named = named or (id_like and many and not _dealt_row_by_row(values, arms))
        could_be_outcome = numbers.notna().all() and not _ID_HEADER.fullmatch(header)
        could_be_outcome &= not _UNIT_HEADER.fullmatch(header)
        if (named and repeats_in_pair) or (
            many and _under_one_arm(Cells(values, cells.distinct), arms, could_be_outcome)
        ):
            finding = (
                f"looks like users or items, and has {len(sizes):,} of them in {len(values):,} "
                "rows. Rows of one unit are not independent, and can certify a false winner"
            )
            _refuse(table, column, finding, f"Pass unit={column.name!r}")


def user_column(table: Table) -> pd.Series | None:
    """The first unused column that is named like a user."""
    named = (column for column in table.unused() if _USER_HEADER.fullmatch(_words(column.name)))
    return next(named, None)


def _dealt_row_by_row(values: np.ndarray, arms: np.ndarray) -> bool:
    """Whether each value's rows fall among the arms as by chance: Pearson's χ² is near its mean.

    Users gather under one arm, and repeats of a case are spread too evenly.
    """
    sizes = np.bincount(values)
    shares = np.bincount(arms) / len(arms)
    cells = pd.DataFrame({"value": values, "arm": arms})[sizes[values] > 1].value_counts()
    expected = sizes[cells.index.get_level_values("value")]
    expected = expected * shares[cells.index.get_level_values("arm")]
    sizes = sizes[sizes > 1]
    shares = shares[shares > 0]
    statistic = (cells**2 / expected).sum() - sizes.sum()
    # Its exact moments, for cells however small.
    k = len(shares)
    mean = len(sizes) * (k - 1)
    variance = 2 * mean + ((1 / shares).sum() - k**2 - 2 * k + 2) * (1 / sizes).sum()
    is_near = abs(statistic - mean) < 4 * np.sqrt(max(variance, 0))
    return bool(is_near and 0.4 * mean < statistic < 1.6 * mean)


def has_several_arms(groups: np.ndarray, arms: np.ndarray) -> np.ndarray:
    """By group, given each row's group and arm: whether its rows are under more than one arm."""
    some_arm = np.zeros(groups.max() + 1, np.int64)
    some_arm[groups] = arms
    return np.bincount(groups, weights=arms != some_arm[groups]) > 0


def _under_one_arm(cells: Cells, arms: np.ndarray, could_be_outcome: bool) -> bool:
    """Whether far fewer values are found under two arms than chance would put there."""
    sizes = np.bincount(cells.codes)
    arm_of = np.zeros(len(sizes), np.int64)
    arm_of[cells.codes] = arms
    mixed = np.bincount(cells.codes, arms != arm_of[cells.codes]) > 0
    shares = np.bincount(arms) / len(arms)
    size, how_many = np.unique(sizes, return_counts=True)
    by_chance = how_many @ (1 - (shares ** size[:, None]).sum(axis=1))
    if by_chance < 10 or mixed.sum() > 0.1 * by_chance:
        return False
    if not could_be_outcome:
        return True
    # A slow arm's times lie above a fast arm's. Units that were dealt out at random are mingled.
    numbers = pd.to_numeric(cells.distinct, errors="coerce").to_numpy(float)
    switches = np.mean(np.diff(arm_of[np.argsort(numbers)]) != 0)
    return bool(switches > 0.5 * (1 - shares @ shares))


def refuse_unused_dates(table: Table, samples: pd.DataFrame, by_period: bool) -> None:
    """Refuse a column of dates along which the split changes, so that drift would favour an arm.

    `samples` has each row's unit, arm and count, and the group within which arms are compared.
    """
    dated_columns = [column for column in table.unused() if _holds_dates(column)]
    # The day on which a user was last seen is an outcome, where another says when they came.
    starts = [column for column in dated_columns if not _LATER_HEADER.search(_words(column.name))]
    for column in starts if starts or by_period else dated_columns:
        times = _times(column, "D" if by_period else "h")
        if (times < 0).mean() > 0.5:  # Such as the date of a purchase, which is an outcome.
            continue
        dated = samples.assign(time=times)[times >= 0]
        # How often a unit comes back is an outcome too. Only its arrival shows the split.
        arrivals = dated.sort_values("time", kind="stable").drop_duplicates("unit")
        if _split_changes(arrivals):
            finding = (
                "holds dates along which the split between arms changes, so a drift in time "
                "could pass for a difference between arms"
            )
            advice = f"Pass period={column.name!r}, rounded to days or hours if it holds times"
            _refuse(table, column, finding, advice)


def _holds_dates(column: pd.Series) -> bool:
    if column.dtype.kind == "M" or isinstance(column.dtype, pd.PeriodDtype):
        return True
    first = _first_cells(column)
    dates = [isinstance(cell, date) or is_date(str(cell)) for cell in first]
    header = _words(column.name)
    is_named = _TIME_HEADER.fullmatch(header) and not _AMOUNT_HEADER.fullmatch(header)
    return bool(dates and (all(dates) or is_named))


def _times(column: pd.Series, resolution: str) -> np.ndarray:
    """A number for each row's day or hour, or -1. Where the order of days is open, any will do."""
    codes, distinct = cells_of(column)
    if distinct.dtype.kind == "M" or isinstance(distinct.iloc[0], date):
        moments = pd.to_datetime(distinct, utc=True, errors="coerce").dt.floor(resolution)
    else:
        moments = pd.to_numeric(distinct.astype(str), errors="coerce")
        if moments.isna().any():
            finer = r"[T ]\d\d?:\d\d.*" if resolution == "D" else r":\d\d(:[\d.]+)?"
            moments = distinct.astype(str).str.replace(finer, "", regex=True)
    ranks = pd.factorize(moments, sort=True)[0]
    return np.where(codes < 0, -1, ranks[codes])


def _split_changes(samples: pd.DataFrame) -> bool:
    """Pearson's χ² test of arm against time, within each group."""
    from scipy.special import chdtrc

    by_time = samples.groupby(["group", "time", "arm"])["count"].sum().reset_index()
    # Neighbouring times are joined into at most 50 spans, of 100 samples or more.
    total = by_time.groupby("group")["count"].transform("sum")
    running = by_time.groupby("group")["count"].cumsum()
    earlier = (running - by_time["count"]).groupby([by_time["group"], by_time["time"]])
    by_time["span"] = earlier.transform("min") // np.maximum(total / 50, 100)
    cells = by_time.groupby(["group", "span", "arm"])["count"].sum().astype(float)
    of_span = cells.groupby(["group", "span"]).transform("sum")
    of_arm = cells.groupby(["group", "arm"]).transform("sum")
    expected = of_span * of_arm / cells.groupby("group").transform("sum")
    # The 1 keeps a few samples of a rare arm from deciding.
    statistic = ((cells - expected) ** 2 / (expected + 1)).sum()
    sizes = cells.reset_index().groupby("group")[["span", "arm"]].nunique()
    df = ((sizes["span"] - 1) * (sizes["arm"] - 1)).sum()
    return bool(df and chdtrc(df, statistic) < _LEVEL)


def _first_cells(column: pd.Series) -> pd.Series:
    """Enough of a column to tell its kind."""
    return cells_of(column.iloc[:200]).distinct.iloc[:30]


def _words(header: object) -> str:
    """A header as words in lower case: ``userId`` and ``USER_ID`` are both "user id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", str(header))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def _refuse(table: Table, column: pd.Series, finding: str, advice: str) -> NoReturn:
    raise InputError(
        f"{table.source}: the column {column.name!r} is not used, but {finding}. {advice}. "
        "If it means something else, leave it out of the table"
    )
