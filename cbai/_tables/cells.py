"""A column as its distinct cells, so that each is looked at once however many rows hold it."""

from typing import NamedTuple

import numpy as np
import pandas as pd


class Cells(NamedTuple):
    codes: np.ndarray  # by row: the position of its cell in `distinct`, or -1 if that is blank
    distinct: pd.Series

    def take(self, rows: np.ndarray) -> "Cells":
        """The cells of these rows only."""
        codes = self.codes[rows]
        filled = codes >= 0
        renumbered, kept = pd.factorize(codes[filled])
        codes[filled] = renumbered
        return Cells(codes, self.distinct.iloc[kept])


def cells_of(column: pd.Series) -> Cells:
    values = column.to_numpy() if isinstance(column.dtype, np.dtype) else column.array
    try:
        codes, found = pd.factorize(values)
    except (TypeError, NotImplementedError):  # Lists, such as JSON makes of tuples.
        codes, found = pd.factorize(column.map(str).to_numpy(object))
    distinct = pd.Series(found, dtype=found.dtype)
    blank = is_blank(distinct)
    if not blank.any():
        return Cells(codes, distinct)
    renumbered = np.where(blank, -1, np.cumsum(~blank) - 1)
    codes = np.where(codes < 0, -1, renumbered[codes])
    return Cells(codes, distinct[~blank])


def may_hold_text(column: pd.Series) -> bool:
    """False for a column whose type is that of booleans, numbers or times."""
    return column.dtype.kind not in "biufM"


def is_blank(column: pd.Series) -> np.ndarray:
    blank = column.isna().to_numpy(copy=True)
    if may_hold_text(column):
        cells = column.to_numpy(object)
        blank |= np.array([isinstance(cell, str) and not cell.strip() for cell in cells], bool)
    return blank
