"""Users who come back in a later table, though no ``unit=`` names them.

Within one table they show as a repeated value. Across tables, the study must remember them.
Which column holds users is a guess, so it only refuses.
"""

import numpy as np
import pandas as pd

from cbai._checks import InputError
from cbai._samples.rows import Rows, digests
from cbai._samples.unused_columns import user_column
from cbai._study.reading import Reading
from cbai._study.state import State
from cbai._study.told_units import among, with_keys
from cbai._tables.cells import cells_of
from cbai._tables.labels import plain_name

_PAIRS = 1024  # A key is a user's 53 bits, and below them 10 bits for the pair.
_FEW = 8  # users; fewer could be chance, or "yes" and "no" under the header "member"


def with_users(state: State, rows: Rows, reading: Reading) -> State:
    """Remember the users of these new rows, and refuse the rows if too many were seen before."""
    if reading.whole_log or reading.columns.count is not None:
        return state
    column = user_column(rows.table)
    if column is None:
        return state
    codes, distinct = cells_of(column)
    filled = codes >= 0
    names = [plain_name(cell) for cell in distinct.tolist()]
    users = digests(names)[codes[filled]]
    pair_ids = state.pair_ids[rows.pairs[filled]]
    keys = users * _PAIRS + pair_ids % _PAIRS
    is_back = among(state.users, keys)  # under the same pair
    first = np.searchsorted(state.users, users * _PAIRS)
    stop = np.searchsorted(state.users, (users + 1) * _PAIRS)
    has_moved = (stop > first) & ~is_back  # known, but only under other pairs
    # Numbers that start again in each table are often found under another arm. Users are not.
    few_moved = has_moved.sum() <= 0.1 * is_back.sum()
    many_back = is_back.sum() >= 0.025 * len(keys) and len(pd.unique(users[is_back])) >= _FEW
    if few_moved and many_back and not reading.replace:
        raise InputError(
            f"{rows.table.source}: the column {column.name!r} is not used, but looks like users, "
            f"and {is_back.sum():,} of its {len(keys):,} new rows are of users in earlier tables. "
            "Rows of one user are not independent, and can certify a false winner. Give the whole "
            f"log to cbai.analyze, or to a new study, with unit={column.name!r}. If it means "
            "something else, leave it out of the table"
        )
    return state._replace(users=with_keys(state.users, keys))
