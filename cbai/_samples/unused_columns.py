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
        if not _COUNT_HEADER.fullmatch(header):
            continue
        counts = _as_counts(column)
        if counts is None or not (counts > 1).any():
            continue
        sizes = np.bincount(pairs)[pairs]  # by row, how many rows its pair has
        # A column that numbers the rows, or each group's rows, often goes up by one.
        numbers_rows = len(counts) > 2 and np.mean(np.diff(counts) == 1) >= 0.4
        from_plan = header == "n" and _is_a_plans_n(counts, pairs, planned)
        # Each of many users has some sessions: that is one more outcome.
        many_rows = 20 if np.median(counts) < 30 else 400
        is_outcome = np.median(sizes) >= many_rows and re.search(_EVENTS, header)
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
    # By row: how many rows have its pair and its n.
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
        if _holds_units(column, pairs, n_arms, by_name):
            codes, distinct = cells_of(column)
            finding = (
                f"looks like users or items, and has {len(distinct):,} of them in "
                f"{np.count_nonzero(codes >= 0):,} rows. Rows of one unit are not independent, and "
                "can certify a false winner"
            )
            _refuse(table, column, finding, f"Pass unit={column.name!r}")


def _holds_units(column: pd.Series, pairs: np.ndarray, n_arms: int, by_name: bool) -> bool:
    header = _words(column.name)
    has_unit_header = bool(_UNIT_HEADER.fullmatch(header))
    has_id_header = bool(_ID_HEADER.fullmatch(header))
    texts = _first_cells(column).astype(str)
    numbers = pd.to_numeric(texts.str.replace(",", "."), errors="coerce")
    is_numeric = numbers.notna().all()
    is_amount = is_numeric and (numbers % 1 != 0).any()
    if header == "n" or _holds_dates(column):
        return False
    if is_amount and not (by_name and has_unit_header):
        return False

    cells = cells_of(column)
    filled = cells.codes >= 0
    codes = cells.codes[filled]
    pairs = pairs[filled]
    sizes = np.bincount(codes)
    if not len(codes) or not _have_repeats(sizes):
        return False
    in_pairs = pd.DataFrame({"code": codes, "pair": pairs}).value_counts(sort=False)
    if len(in_pairs) < in_pairs.index.get_level_values("pair").nunique() + 5:
        return False  # It describes the pair, as a price does.

    arms = pairs % n_arms
    many_repeated = np.count_nonzero(sizes > 1) >= _MANY
    if by_name and _have_repeats(in_pairs.to_numpy()):
        if has_unit_header and len(sizes) >= 8:
            return True
        # A product's id is named like a unit's, yet its rows were randomised one by one.
        if has_id_header and many_repeated and not _dealt_row_by_row(codes, arms):
            return True
    if not many_repeated:
        return False
    could_be_outcome = is_numeric and not has_id_header and not has_unit_header
    return _under_one_arm(Cells(codes, cells.distinct), arms, could_be_outcome)


def _have_repeats(sizes: np.ndarray) -> bool:
    """Whether groups of these sizes, were their rows alike, would add 5% to a mean's variance."""
    return sizes @ sizes >= 1.05 * sizes.sum()


def user_column(table: Table) -> pd.Series | None:
    """The first unused column that is named like a user."""
    for column in table.unused():
        if _USER_HEADER.fullmatch(_words(column.name)):
            return column
    return None


def _dealt_row_by_row(values: np.ndarray, arms: np.ndarray) -> bool:
    """Whether each value's rows fall among the arms as by chance: Pearson's χ² is near its mean.

    Users gather under one arm, and repeats of a case are spread too evenly.
    """
    sizes = np.bincount(values)
    shares = np.bincount(arms) / len(arms)
    is_repeated = sizes[values] > 1
    observed = pd.DataFrame({"value": values, "arm": arms})[is_repeated].value_counts()
    value = observed.index.get_level_values("value")
    arm = observed.index.get_level_values("arm")
    expected = sizes[value] * shares[arm]
    sizes = sizes[sizes > 1]
    shares = shares[shares > 0]
    statistic = (observed**2 / expected).sum() - sizes.sum()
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
    mixed = has_several_arms(cells.codes, arms)
    shares = np.bincount(arms) / len(arms)
    sizes, how_many = np.unique(np.bincount(cells.codes), return_counts=True)
    chance_of_one_arm = (shares ** sizes[:, None]).sum(axis=1)
    by_chance = how_many @ (1 - chance_of_one_arm)
    if by_chance < 10 or mixed.sum() > 0.1 * by_chance:
        return False
    if not could_be_outcome:
        return True
    # A slow arm's times lie above a fast arm's. Units that were dealt out at random are mingled.
    numbers = pd.to_numeric(cells.distinct, errors="coerce").to_numpy(float)
    arm_of = np.zeros(len(numbers), np.int64)
    arm_of[cells.codes] = arms
    in_order = arm_of[np.argsort(numbers)]
    switches = np.mean(in_order[1:] != in_order[:-1])
    switches_by_chance = 1 - shares @ shares
    return bool(switches > 0.5 * switches_by_chance)


def refuse_unused_dates(table: Table, samples: pd.DataFrame, by_period: bool) -> None:
    """Refuse a column of dates along which the split changes, so that drift would favour an arm.

    `samples` has each row's unit, arm and count, and the group within which arms are compared.
    """
    dated_columns = [column for column in table.unused() if _holds_dates(column)]
    # The day on which a user was last seen is an outcome, where another says when they came.
    starts = [column for column in dated_columns if not _LATER_HEADER.search(_words(column.name))]
    if starts or by_period:
        dated_columns = starts
    for column in dated_columns:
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
    if first.empty:
        return False
    header = _words(column.name)
    if _TIME_HEADER.fullmatch(header) and not _AMOUNT_HEADER.fullmatch(header):
        return True
    return all(isinstance(cell, date) or is_date(str(cell)) for cell in first)


def _times(column: pd.Series, resolution: str) -> np.ndarray:
    """A number for each row's day or hour, or -1. Where the order of days is open, any will do."""
    codes, distinct = cells_of(column)
    if distinct.empty:
        return codes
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
    of_group = by_time.groupby("group")["count"]
    span_size = np.maximum(of_group.transform("sum") / 50, 100)
    by_time["earlier"] = of_group.cumsum() - by_time["count"]
    before_this_time = by_time.groupby(["group", "time"])["earlier"].transform("min")
    by_time["span"] = before_this_time // span_size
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
