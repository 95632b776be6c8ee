"""Reading a column of cells as labels or as numbers, without guessing."""

import re
import unicodedata
from collections.abc import Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from cbai._checks import LARGEST_VALUE, InputError, suggestion

_WORDS = {"yes": "1", "y": "1", "true": "1", "no": "0", "n": "0", "false": "0"}
_OTHER_MARK = {".": ",", ",": "."}
# With `mark` as its only mark, a number could be read in two ways.
_EITHER_WAY = r"[-+]?[1-9]\d{0,2}%s\d{3}"
_NUMBER = (
    r"[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:[%(group)s '’]\d{3})+)(?:[%(mark)s]\d*)?|[%(mark)s]\d+)"
    r"(?:[eE][-+]?\d+)?"
)


def refuse(source: str, column: pd.Series, at: Any, complaint: str) -> NoReturn:
    raise InputError(f"{source}, row {column.index[int(at)]}, column {column.name!r}: {complaint}")


def is_blank(column: pd.Series) -> np.ndarray:
    blank = column.isna().to_numpy()
    if pd.api.types.is_numeric_dtype(column):
        return blank
    spaces = [isinstance(cell, str) and not cell.strip() for cell in column.to_numpy(object)]
    return blank | np.array(spaces, dtype=bool)


def _loose(label: Any) -> Any:
    """A label without its spacing, its letter case and its way of writing a number."""
    text = " ".join(unicodedata.normalize("NFC", str(label)).casefold().split())
    if re.fullmatch(r"[-+]?\d+,\d+", text) and not re.fullmatch(_EITHER_WAY % ",", text):
        text = text.replace(",", ".")
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text.replace(", ", ",")
    return number if number.is_finite() and "_" not in text else text


def read_labels(source: str, column: pd.Series, labels: Sequence[Any], kind: str) -> np.ndarray:
    """Each cell's position among `labels`. An exact match wins over a loose one."""
    try:
        codes, cells = pd.factorize(column.to_numpy(object))
    except TypeError:  # JSON turns tuples into lists.
        codes, cells = pd.factorize(column.map(str).to_numpy(object))
    exact = {label: at for at, label in enumerate(labels)}
    as_text: dict[Any, list[int]] = {}
    loose: dict[Any, list[int]] = {}
    for at, label in enumerate(labels):
        as_text.setdefault(str(label).strip(), []).append(at)
        loose.setdefault(_loose(label), []).append(at)
    found = np.empty(len(cells), np.int64)
    for code, cell in enumerate(cells):
        matches = as_text.get(str(cell).strip()) or loose.get(_loose(cell), [])
        if cell in exact and not (len(matches) > 1 and source != "table"):
            matches = [exact[cell]]
        if len(matches) != 1:
            complaint = f"unknown {kind} {cell!r}; {suggestion(cell, labels)}"
            if matches:
                complaint = f"{cell!r} could be {labels[matches[0]]!r} or {labels[matches[1]]!r}"
            refuse(source, column, np.argmax(codes == code), complaint)
        found[code] = matches[0]
    return found[codes]


def read_numbers(
    source: str, columns: Sequence[pd.Series], delimiter: str, decimal: str | None
) -> np.ndarray:
    """The metrics' columns as one (rows, metrics) array. They share one decimal mark."""
    values = np.empty((len(columns[0]), len(columns)))
    texts = {}
    for at, column in enumerate(columns):
        if column.dtype.kind in "biuf":
            values[:, at] = column.to_numpy(float)
        else:
            texts[at] = _text_cells(source, column, values[:, at])
    mark = decimal or _decimal_mark(list(texts.values()), delimiter)
    for at, cells in texts.items():
        values[cells.index, at] = _parse(source, columns[at], cells, mark, decimal is not None)
    for column, numbers in zip(columns, values.T):
        if (bad := ~(np.abs(numbers) <= LARGEST_VALUE)).any():
            cell = column.iloc[int(bad.argmax())]
            refuse(source, column, bad.argmax(), f"{cell} is not a finite number below 1e60")
    return values


def _text_cells(source: str, column: pd.Series, numbers: np.ndarray) -> pd.Series:
    """Put the cells that are numbers already into `numbers`; return the others, by position."""
    cells = column.to_numpy(object)
    is_text = np.array([isinstance(cell, str) for cell in cells], dtype=bool)
    for at in np.flatnonzero(~is_text):
        if not isinstance(cells[at], int | float | Decimal | np.integer | np.floating | np.bool_):
            refuse(source, column, at, f"{cells[at]!r} is not a number")
        numbers[at] = cells[at]
    stripped = [cell.strip() for cell in cells[is_text]]
    return pd.Series(stripped, np.flatnonzero(is_text), dtype=object)


def _decimal_mark(columns: Sequence[pd.Series], delimiter: str) -> str:
    """The mark that the cells show to be decimal, or "" if they leave it open."""
    for mark in ".,":
        either_way = re.compile(_EITHER_WAY % re.escape(mark))
        for cells in columns:
            for cell in cells.to_numpy():
                last = cell.rfind(mark) > cell.rfind(_OTHER_MARK[mark])
                if last and cell.count(mark) == 1 and not either_way.fullmatch(cell):
                    return mark
    if delimiter != ";":
        return "."
    # Semicolons suggest decimal commas; a comma in every cell of a column settles it.
    return "," if any(len(c) and c.str.contains(",").all() for c in columns) else ""


def _parse(source: str, column: pd.Series, cells: pd.Series, mark: str, told: bool) -> np.ndarray:
    whole = "".join(cells.to_numpy())
    if re.fullmatch(f"[-+0-9eE{mark}]*", whole):
        try:
            return np.array([float(cell.replace(",", ".")) for cell in cells.to_numpy()])
        except ValueError:
            pass  # The slower reading below finds the cell and names it.
    group = _OTHER_MARK[mark or "."]
    number = re.compile(_NUMBER % {"mark": mark or ".", "group": group})
    doubtful = re.compile(_EITHER_WAY % ("[.,]" if not mark else re.escape(group)))
    codes, distinct = pd.factorize(cells.to_numpy())
    parsed = np.empty(len(distinct))
    words = []
    for code, cell in enumerate(distinct):
        text = re.sub(r"\s", " ", cell).replace("−", "-")
        if text.casefold() in _WORDS:
            words.append(code)
            text = _WORDS[text.casefold()]
        complaint = ""
        if not told and doubtful.fullmatch(text):
            complaint = (
                f"{cell!r} is ambiguous: its mark could be decimal or separate thousands. "
                "Pass decimal='.' or decimal=',' to say which mark is decimal"
            )
        elif not number.fullmatch(text):
            complaint = f"{cell!r} is not a number"
            complaint += f" (the decimal mark here is {mark or '.'!r})" * (group in text)
        if complaint:
            refuse(source, column, cells.index[np.argmax(codes == code)], complaint)
        parsed[code] = float(re.sub(f"[{group} '’]", "", text).replace(",", "."))
    others = np.delete(column.to_numpy(object), cells.index)
    if words and not {*parsed, *others} <= {0, 1}:
        complaint = f"{distinct[words[0]]!r} is not a number, and the column is not all 0/1"
        refuse(source, column, cells.index[np.argmax(codes == words[0])], complaint)
    return parsed[codes]
