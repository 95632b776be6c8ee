"""A table in memory, of any accepted kind, as a pandas DataFrame."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbai._checks import InputError
from cbai._tables.files import folded


def as_frame(table: Any, wanted: Sequence[str]) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        absent = set(map(folded, wanted)) - set(map(folded, table.columns))
        in_index = [name for name in table.index.names if folded(name) in absent]
        if in_index:
            table = table.reset_index(in_index)
        return _with_index_in_columns(table)
    module = type(table).__module__
    if module.startswith("polars.lazyframe"):
        raise InputError("table is a LazyFrame, which holds no rows yet; pass table.collect()")
    if module.startswith("pyarrow"):
        raise InputError("table is an Arrow table; pass table.to_pandas()")
    if module.startswith("polars.dataframe"):  # Its to_pandas would need pyarrow.
        table = {column.name: _from_polars(column) for column in table}
    try:
        if isinstance(table, Mapping | pd.Series):
            if _holds_columns(dict(table), wanted):
                return pd.DataFrame({name: _unrounded(cells) for name, cells in table.items()})
            table = [dict(table)]
        # As objects, so that a whole-number label next to a float stays whole.
        return pd.DataFrame([{**row} for row in table], dtype=object)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            "table must be a DataFrame, a list of dicts, a dict of columns or a file's path; "
            f"got {type(table).__name__} ({error})"
        ) from None


def _with_index_in_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """An index that has a name, or holds dates, is a column too. It still labels the rows."""
    frame = frame.copy(deep=False)
    for level, name in enumerate(frame.index.names):
        cells = frame.index.get_level_values(level)
        if name is None and isinstance(cells, pd.DatetimeIndex | pd.PeriodIndex):
            name = "index"
        if name is not None and folded(name) not in map(folded, frame.columns):
            frame[name] = cells
    return frame


def _from_polars(column: Any) -> np.ndarray | list[Any]:
    """NumPy would make floats of whole numbers that stand beside a null."""
    only_integers = column.dtype.is_integer() and not column.null_count()
    if only_integers or column.dtype.is_float():
        return column.to_numpy()
    return column.to_list()


def _unrounded(cells: Any) -> Any:
    """Beside a None, pandas would make floats of whole numbers, and round long identifiers."""
    if isinstance(cells, list | tuple) and any(cell is None for cell in cells):
        return np.fromiter(cells, object)
    return cells


def _holds_columns(table: dict[Any, Any], wanted: Sequence[str]) -> bool:
    """False for a single row, in which a label may be a tuple but a measurement is not."""
    used = [cells for name, cells in table.items() if folded(name) in map(folded, wanted)]
    if used and all(isinstance(cells, tuple) for cells in used):
        return True
    return any(isinstance(cells, list | range | np.ndarray | pd.Series) for cells in table.values())
