"""A user's table, whose columns are checked as they are read."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from cbai._checks import InputError, listing, position, suggestion
from cbai._tables.cells import Cells, cells_of, is_blank, may_hold_text
from cbai._tables.files import HEADER_WITHIN, JOIN_THE_SHEETS, folded, read_file
from cbai._tables.frames import as_frame
from cbai._tables.labels import identifier_names, match_labels
from cbai._tables.numbers import BadCell, decimal_mark, plain_numbers, read_numbers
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
    _cells: dict[int, Cells] = field(default_factory=dict)  # of all rows, by the column's position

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
        blank = self.cells(name).codes < 0
        if lenient and blank.any():
            places = np.full(len(self), -1)
            places[~blank] = self.take(~blank).labels(name, allowed, kind, lenient=True)
            return places
        codes, distinct = self._distinct(name, allowed)
        cells = distinct.tolist()
        with self._blaming(name, codes):
            found = match_labels(cells, allowed, typed=self.path is None)
            if -1 in found and not lenient:
                at = found.index(-1)
                complaint = f"unknown {kind} {cells[at]!r}; {suggestion(cells[at], allowed)}"
                if remedy:
                    complaint += f". {remedy}"
                raise BadCell(at, complaint)
        return np.array(found, np.int64)[codes]

    def cells(self, name: str) -> Cells:
        """The column's distinct cells, and which of them each row holds."""
        at = self._position(name)
        if at not in self._cells:
            self._cells[at] = cells_of(self._frame.iloc[:, at])
        whole = self._cells[at]
        return whole if self._is_whole() else whole.take(self._rows)

    def unused(self) -> Iterator[pd.Series]:
        """The columns that no argument and no metric names."""
        used = self._used()
        for at, (_, column) in enumerate(self._frame.items()):
            if at not in used:
                yield self._own(column)

    def identifiers(self, name: str) -> tuple[np.ndarray, list[str]]:
        """A code for each row, and each code's name. 17, 17.0 and " 17" have the same name."""
        codes, cells = self._distinct(name)
        with self._blaming(name, codes):
            return codes, identifier_names(cells)

    def periods(self, name: str, dayfirst: bool | None = None) -> tuple[np.ndarray, Periods]:
        """The distinct periods, and the position of each row's among them."""
        codes, cells = self._distinct(name)
        with self._blaming(name, codes):
            if len(cells) > MOST_PERIODS:
                complaint = f"more than {MOST_PERIODS:,} periods; round times to days or hours"
                raise BadCell(MOST_PERIODS, complaint)
            names, periods = read_periods(cells.tolist(), dayfirst)
        positions = pd.Index(periods.names, dtype=object).get_indexer(names)
        return positions[codes], periods

    def numbers(
        self, names: Sequence[str], needed: np.ndarray | None = None, remedy: str = ""
    ) -> np.ndarray:
        """The columns as (rows, names) floats. A cell that is not `needed` may be missing: NaN.

        `remedy` ends the complaint about a missing cell. Its ``{}`` takes code that puts 0 there.
        """
        values = np.full((len(self), len(names)), np.nan)
        if needed is None:
            needed = np.ones(values.shape, bool)
        columns = {}
        for at, name in enumerate(names):
            is_required = needed[:, at].any() or len(self) == 0
            if is_required or self.has(name):
                columns[at] = self._column(name)
        mark = self._decimal or decimal_mark(list(columns.values()), self._frame, self._delimiter)
        for at, whole in columns.items():
            column = self._own(whole)
            values[:, at] = self._numbers(names[at], column, needed[:, at], mark, remedy)
        return values

    def _numbers(
        self, name: str, column: pd.Series, needed: np.ndarray, mark: str, remedy: str
    ) -> np.ndarray:
        values = plain_numbers(column, mark)
        if values is not None:
            return values
        header = str(column.name)
        fill = f"fillna({{{header!r}: 0}})"
        missing = is_blank(column)
        holes = missing & needed
        if holes.any():
            self.refuse(int(holes.argmax()), name, _EMPTY + remedy.format(f"frame.{fill}"))
        optional = np.flatnonzero(~missing & ~needed)
        missing[optional] = [_is_placeholder(cell) for cell in column.iloc[optional]]
        filled = np.flatnonzero(~missing)
        values = np.full(len(column), np.nan)
        try:
            values[filled] = read_numbers(column.iloc[filled], mark, told=bool(self._decimal))
        except BadCell as bad:
            row = filled[bad.at]
            complaint = bad.complaint
            cell = column.iloc[row]
            if _is_placeholder(cell):  # pandas reads some of these as NaN, and keeps others.
                swap = {header: {cell: 0}}
                complaint += remedy.format(f"frame.replace({swap}).{fill}")
            self.refuse(row, name, complaint)
        return values

    def counts(self, name: str, beside: Sequence[str]) -> np.ndarray:
        """Counts, in which 1,670 is 1670 unless the columns `beside` have decimal commas."""
        columns = [self._column(name)]
        columns += [self._column(other) for other in beside if self.has(other)]
        mark = self._decimal or decimal_mark(columns, self._frame, self._delimiter)
        with_mark = replace(self, _decimal=mark or None)
        counts = with_mark.numbers([name])[:, 0]
        wrong = (counts < 0) | (counts > 1e15) | (counts % 1 != 0)
        if wrong.any():
            row = int(wrong.argmax())
            self.refuse(row, name, f"{counts[row]:g} is not a count of samples")
        return counts

    def without_blank_rows(self) -> "Table":
        columns = [self._frame.iloc[:, at] for at in self._used()]
        if not columns:
            return self
        # Numbers are the quickest to look through, and leave few rows for the other columns.
        columns.sort(key=may_hold_text)
        blank = self._rows
        for column in columns:
            blank = blank[is_blank(column.iloc[blank])]
        return self.take(~np.isin(self._rows, blank)) if len(blank) else self

    def _used(self) -> set[int]:
        """The positions of the wanted columns."""
        used: set[int] = set()
        for name in self._wanted:
            used.update(self._find(name))
        return used

    def _is_whole(self) -> bool:
        """Whether these are all the rows, in their order."""
        if len(self) != len(self._frame):
            return False
        return bool((self._rows[1:] > self._rows[:-1]).all())

    def _own(self, column: pd.Series) -> pd.Series:
        return column if self._is_whole() else column.iloc[self._rows]

    def _find(self, name: str) -> list[int]:
        """The positions of the columns so named. Wanted names that look alike must be exact."""
        key = folded(name)
        headers = self.headers
        found = [at for at, header in enumerate(headers) if folded(header) == key]
        if not key and len(found) > 1:  # Empty columns have a blank header too.
            found = [at for at in found if not is_blank(self._frame.iloc[:, at]).all()]
        alike = [other for other in self._wanted if folded(other) == key]
        if len(alike) > 1:
            return [at for at in found if str(headers[at]).strip() == name]
        return found

    def _column(self, name: str) -> pd.Series:
        return self._frame.iloc[:, self._position(name)]

    def _position(self, name: str) -> int:
        found = self._find(name)
        if len(found) > 1:
            raise InputError(f"{self.source} has {len(found)} columns called {name!r}; keep one")
        if not found:
            hint = f" Name another column with {name}=." if name in ("arm", "covariate") else ""
            if name == "arm":
                hint += _STACK_THE_ARMS
            if self.path and not self._used():
                hint = f" The header must be within the first {HEADER_WITHIN} rows.{hint}"
            others = listing(self.headers, 20) or "none"
            raise InputError(f"{self.source} has no column {name!r}; it has {others}.{hint}")
        return found[0]

    def _distinct(self, name: str, allowed: Sequence[Any] = ()) -> Cells:
        """The column's cells, none of which is blank or an error."""
        cells = self.cells(name)
        if (cells.codes < 0).any():
            self.refuse(int(cells.codes.argmin()), name, _EMPTY)
        if not may_hold_text(cells.distinct):
            return cells
        for code, cell in enumerate(cells.distinct.tolist()):
            if isinstance(cell, str) and _SHEET_ERROR.fullmatch(cell) and cell not in allowed:
                row = int(np.argmax(cells.codes == code))
                self.refuse(row, name, f"the cell holds the error {cell}")
        return cells

    @contextmanager
    def _blaming(self, name: str, codes: np.ndarray) -> Iterator[None]:
        """Turn a complaint about a distinct cell into one about the first row that has it."""
        try:
            yield
        except BadCell as bad:
            row = int(np.argmax(codes == bad.at))
            self.refuse(row, name, bad.complaint)


def _is_placeholder(cell: Any) -> bool:
    """Whether a cell says, as n/a does, that there is no value."""
    return bool(_PLACEHOLDER.fullmatch(str(cell).strip()))


def open_table(table: Any, wanted: Sequence[str], decimal: str | None = None) -> Table:
    """Open a DataFrame, a list of dicts, a dict of columns or a file's path.

    `wanted` names the columns that may be used. Rows that are blank in all of them are dropped.
    """
    position("decimal", decimal, [None, ".", ","])
    if isinstance(table, str | os.PathLike):
        path = Path(table).expanduser()
        source = path.name
        frame, delimiter = read_file(path, wanted)
    else:
        path = None
        source = "table"
        frame = as_frame(table, wanted)
        delimiter = ""
    whole = Table(
        source,
        path,
        _frame=frame,
        _rows=np.arange(len(frame)),
        _wanted=frozenset(wanted),
        _delimiter=delimiter,
        _decimal=decimal,
    )
    return whole.without_blank_rows()
