"""A user's table, whose columns are checked as they are read."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from cbai._checks import InputError, listing, position, suggestion
from cbai._tables.files import JOIN_THE_SHEETS, folded, read_file
from cbai._tables.labels import identifier_names, match_labels
from cbai._tables.numbers import BadCell, decimal_mark, read_numbers
from cbai._tables.periods import Periods, read_periods

MOST_PERIODS = 50_000
_EMPTY = "the cell is empty, missing or NaN"
_STACK_THE_ARMS = (
    " If each arm has a column, stack them: frame.melt(var_name='arm', value_name=metric). "
    f"If each has a sheet, {JOIN_THE_SHEETS}"
)
_SHEET_ERROR = re.compile(r"#(N/A|DIV/0!|NAME\?|(VALUE|REF|NUM|NULL|SPILL|CALC)!)", re.IGNORECASE)
_PLACEHOLDER = re.compile(
    rf"n[/.]?a\.?|nan|none|null|[-–—.?]+|{_SHEET_ERROR.pattern}", re.IGNORECASE
)
_COUNTED = "(user|visitor|sample|session|trial|run|row|impression|customer|participant|observation)"
_COUNT_HEADER = re.compile(
    rf"n|n?obs|count|cnt|freq(uency)?|{_COUNTED}s?(count|size)"
    rf"|(n|num|number|no|count|total|unique|daily)?(of)?{_COUNTED}s"
)


@dataclass(frozen=True, eq=False)
class Table:
    """Some rows of a table. The first cell that is wrong raises, by the user's row and column."""

    source: str  # what messages call the table
    path: Path | None
    _frame: pd.DataFrame  # all rows, since any of them may show the decimal mark
    _rows: np.ndarray  # the positions in it of those that count
    _wanted: frozenset[str]
    _delimiter: str
    _decimal: str | None

    def __len__(self) -> int:
        return len(self._rows)

    @property
    def headers(self) -> list[Any]:
        return list(self._frame.columns)

    def has(self, name: str) -> bool:
        return bool(self._find(name))

    def take(self, rows: np.ndarray) -> "Table":
        """The rows at these positions, or under this mask."""
        return replace(self, _rows=self._rows[rows])

    def refuse(self, row: int, name: str, complaint: str) -> NoReturn:
        header = self._column(name).name if self.has(name) else name
        number = self._frame.index[self._rows[row]]
        raise InputError(f"{self.source}, row {number}, column {header!r}: {complaint}") from None

    def labels(
        self,
        name: str,
        allowed: Sequence[Any],
        kind: str,
        *,
        lenient: bool = False,
        remedy: str = "",
    ) -> np.ndarray:
        """Each cell's position among `allowed`. If `lenient`, a blank or unknown label is -1."""
        if lenient and (blank := _is_blank(self._column(name).iloc[self._rows])).any():
            places = np.full(len(self), -1)
            places[~blank] = self.take(~blank).labels(name, allowed, kind, lenient=True)
            return places
        codes, cells = self._distinct(name, allowed)
        with self._blaming(name, codes):
            found = match_labels(cells, allowed, typed=self.path is None)
            if -1 in found and not lenient:
                cell = cells[found.index(-1)]
                complaint = f"unknown {kind} {cell!r}; {suggestion(cell, allowed)}"
                ending = f". {remedy.lstrip('. ')}" if remedy else ""
                raise BadCell(found.index(-1), complaint + ending)
        return np.array(found, np.int64)[codes]

    def matches(self, name: str, pattern: str) -> np.ndarray:
        """Whether each cell is text of that pattern, in any letter case."""
        column = self._column(name).iloc[self._rows]
        cells = column.to_numpy(object) if column.dtype.kind == "O" else ()
        texts = {cell for cell in cells if isinstance(cell, str)}
        return np.array(column.isin([t for t in texts if re.fullmatch(pattern, t.strip().lower())]))

    def identifiers(self, name: str) -> tuple[np.ndarray, list[str]]:
        """A code for each row, and each code's name. 17, 17.0 and " 17" are one."""
        codes, cells = self._distinct(name)
        with self._blaming(name, codes):
            merged, names = pd.factorize(np.array(identifier_names(cells), object))
        return merged[codes], list(names)

    def periods(self, name: str, dayfirst: bool | None = None) -> tuple[np.ndarray, Periods]:
        """The distinct periods, and the position of each row's among them."""
        codes, cells = self._distinct(name)
        with self._blaming(name, codes):
            if len(cells) > MOST_PERIODS:
                complaint = f"more than {MOST_PERIODS:,} periods; round times to days or hours"
                raise BadCell(MOST_PERIODS, complaint)
            names, periods = read_periods(cells, dayfirst)
        return pd.Index(periods.names, object).get_indexer(names)[codes], periods

    def numbers(self, names: Sequence[str], needed: np.ndarray | None = None) -> np.ndarray:
        """The columns as (rows, names) floats. A cell that is not `needed` may be missing: NaN."""
        values = np.full((len(self), len(names)), np.nan)
        needed = np.ones(values.shape, bool) if needed is None else needed
        columns = {
            at: self._column(name)
            for at, name in enumerate(names)
            if self.has(name) or needed[:, at].any() or not len(self)
        }
        mark = self._decimal or decimal_mark(list(columns.values()), self._frame, self._delimiter)
        for at, whole in columns.items():
            column = whole.iloc[self._rows]
            missing = _is_blank(column)
            if (holes := missing & needed[:, at]).any():
                self.refuse(int(holes.argmax()), names[at], _EMPTY)
            spare = np.flatnonzero(~missing & ~needed[:, at])
            missing[spare] = [
                bool(_PLACEHOLDER.fullmatch(str(c).strip())) for c in column.iloc[spare]
            ]
            filled = np.flatnonzero(~missing)
            try:
                values[filled, at] = read_numbers(column.iloc[filled], mark, bool(self._decimal))
            except BadCell as bad:
                self.refuse(filled[bad.args[0]], names[at], bad.args[1])
        return values

    def counts(self, name: str, beside: Sequence[str]) -> np.ndarray:
        """Counts, in which 1,670 is 1670 unless the columns `beside` have decimal commas."""
        columns = [self._column(name), *map(self._column, filter(self.has, beside))]
        mark = self._decimal or decimal_mark(columns, self._frame, self._delimiter)
        counts = replace(self, _decimal=mark or None).numbers([name])[:, 0]
        if (wrong := (counts < 0) | (counts > 1e15) | (counts % 1 != 0)).any():
            self.refuse(
                int(wrong.argmax()), name, f"{counts[wrong][0]:g} is not a count of samples"
            )
        return counts

    def likely_count(self, used: Sequence[str]) -> str | None:
        """The header of an unused column that seems to say how many samples each row sums up."""
        taken = set(map(folded, used))
        for at, header in enumerate(self.headers):
            if folded(header) in taken or not _COUNT_HEADER.fullmatch(
                re.sub(r"\W", "", folded(header))
            ):
                continue
            cells = self._frame.iloc[self._rows, at].astype(str)
            ungrouped = cells.str.replace(r"[,.'’\s](?=\d{3}\b)", "", regex=True)
            counts = pd.to_numeric(ungrouped, errors="coerce").to_numpy(float)
            if not np.isfinite(counts).all() or (counts < 0).any() or (counts % 1).any():
                continue
            # A column that numbers the rows, or each group's rows, often goes up by one.
            is_index = len(counts) > 2 and np.mean(np.diff(counts) == 1) >= 0.4
            if (counts > 1).any() and not is_index:
                return str(header)
        return None

    def without_blank_rows(self) -> "Table":
        found = [at for name in self._wanted for at in self._find(name)]
        if not found:
            return self
        blank = [_is_blank(self._frame.iloc[self._rows, at]) for at in found]
        return self.take(~np.all(blank, axis=0))

    def _find(self, name: str) -> list[int]:
        """The positions of the columns so named. Wanted names that look alike must be exact."""
        key, headers = folded(name), self.headers
        found = [at for at, header in enumerate(headers) if folded(header) == key]
        if sum(folded(other) == key for other in self._wanted) > 1:
            return [at for at in found if str(headers[at]).strip() == name]
        return found

    def _column(self, name: str) -> pd.Series:
        found = self._find(name)
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns called {name!r}; keep one")
        if not found:
            hint = f" Name another column with {name}=." if name in ("arm", "covariate") else ""
            hint += _STACK_THE_ARMS if name == "arm" else ""
            others = listing(self.headers, 20)
            raise InputError(f"{self.source} has no column {name!r}; it has {others}.{hint}")
        return self._frame.iloc[:, found[0]]

    def _distinct(self, name: str, allowed: Sequence[Any] = ()) -> tuple[np.ndarray, list[Any]]:
        """A code for each row, and the distinct cells, none of which is blank or an error."""
        column = self._column(name).iloc[self._rows]
        if (blank := _is_blank(column)).any():
            self.refuse(int(blank.argmax()), name, _EMPTY)
        try:  # Making an object of every whole number or time would be slow.
            native = column.dtype.kind in "iuM"
            codes, cells = pd.factorize(column if native else column.to_numpy(object))
        except TypeError:  # JSON turns tuples into lists.
            codes, cells = pd.factorize(column.map(str).to_numpy(object))
        for code, cell in enumerate(cells):
            if isinstance(cell, str) and _SHEET_ERROR.fullmatch(cell) and cell not in allowed:
                self.refuse(int(np.argmax(codes == code)), name, f"the cell holds the error {cell}")
        return codes, list(cells)

    @contextmanager
    def _blaming(self, name: str, codes: np.ndarray) -> Iterator[None]:
        """Turn a complaint about a distinct cell into one about the first row that has it."""
        try:
            yield
        except BadCell as bad:
            self.refuse(int(np.argmax(codes == bad.args[0])), name, bad.args[1])


def open_table(table: Any, wanted: Sequence[str], decimal: str | None = None) -> Table:
    """Open a DataFrame, a list of dicts, a dict of columns or a file's path.

    `wanted` names the columns that may be used. Rows that are blank in all of them are dropped.
    """
    position("decimal", decimal, [None, ".", ","])
    if isinstance(table, str | os.PathLike):
        path = Path(table).expanduser()
        source, (frame, delimiter) = path.name, read_file(path, wanted)
    else:
        path, source, frame, delimiter = None, "table", _as_frame(table, wanted), ""
    rows = np.arange(len(frame))
    return Table(
        source, path, frame, rows, frozenset(wanted), delimiter, decimal
    ).without_blank_rows()


def _as_frame(table: Any, wanted: Sequence[str]) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        absent = set(map(folded, wanted)) - set(map(folded, table.columns))
        in_index = [name for name in table.index.names if folded(name) in absent]
        return table.reset_index(in_index) if in_index else table
    if type(table).__module__.startswith("polars.dataframe"):
        table = table.to_dict(as_series=False)  # Its to_pandas would need pyarrow.
    try:
        if isinstance(table, Mapping | pd.Series):
            if _holds_columns(dict(table), wanted):
                return pd.DataFrame(dict(table))
            table = [dict(table)]
        # As objects, so that a whole-number label next to a float stays whole.
        return pd.DataFrame([{**row} for row in table], dtype=object)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(
            "table must be a DataFrame, a list of dicts, a dict of columns or a file's path; "
            f"got {type(table).__name__} ({error})"
        ) from None


def _holds_columns(table: dict[Any, Any], wanted: Sequence[str]) -> bool:
    """False for a single row, in which a label may be a tuple but a measurement is not."""
    used = [cells for name, cells in table.items() if folded(name) in map(folded, wanted)]
    if used and all(isinstance(cells, tuple) for cells in used):
        return True
    return any(isinstance(cells, list | range | np.ndarray | pd.Series) for cells in table.values())


def _is_blank(column: pd.Series) -> np.ndarray:
    blank = column.isna().to_numpy(copy=True)
    if column.dtype.kind not in "biufM":  # Numbers and times hold no text.
        cells = column.to_numpy(object)
        blank |= np.array([isinstance(cell, str) and not cell.strip() for cell in cells], bool)
    return blank
