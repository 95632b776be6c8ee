"""Reading cells as numbers, without guessing."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from cbai._checks import LARGEST_VALUE

_WORDS = dict.fromkeys(["yes", "y", "true", "pass", "passed"], "1")
_WORDS |= dict.fromkeys(["no", "n", "false", "fail", "failed"], "0")
_CURRENCY = re.compile(r"^([-+]?)[$€£¥₹] ?(?=[-+.,\d])|(?<=\d) ?[$€£¥₹]$")
_OTHER_MARK = {".": ",", ",": "."}
_NUMBER = {
    mark: re.compile(
        rf"[-+]?(?:(?:\d+|[1-9]\d{{0,2}}(?:[{group} '’]\d{{3}})+)(?:[{mark}]\d*)?|[{mark}]\d+)"
        r"(?:[eE][-+]?\d+| ?%)?"
    )
    for mark, group in _OTHER_MARK.items()
}
EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}(?: ?%)?")  # 1,234 is one of two numbers


class BadCell(Exception):
    """A cell's position in its column, and what is wrong with it."""

    def __init__(self, at: int, complaint: str) -> None:
        super().__init__(at, complaint)
        self.at = at
        self.complaint = complaint


def _tidy(cell: str) -> str:
    """With plain spaces and a plain minus, and without its currency sign."""
    text = " ".join(cell.split()).replace("−", "-")
    return _CURRENCY.sub(r"\1", text, count=1)


def looks_numeric(cell: str) -> bool:
    text = _tidy(cell)
    return text.casefold() in _WORDS or any(form.fullmatch(text) for form in _NUMBER.values())


def _texts_with(mark: str, columns: Iterable[np.ndarray]) -> Iterator[str]:
    for cells in columns:
        for cell in cells:
            if isinstance(cell, str) and mark in cell:
                yield _tidy(cell)


def _shows(mark: str, columns: Iterable[np.ndarray]) -> bool:
    """Whether some cell is a number only if `mark` is the decimal mark."""
    texts = _texts_with(mark, columns)
    return any(_NUMBER[mark].fullmatch(text) and not EITHER_WAY.fullmatch(text) for text in texts)


def _all_have_commas(cells: np.ndarray) -> bool:
    filled = [cell for cell in cells if cell.strip()]
    return bool(filled) and all("," in cell for cell in filled)


def decimal_mark(columns: Sequence[pd.Series], whole: pd.DataFrame, delimiter: str) -> str:
    """The mark that `columns` show to be decimal, or "" if it is open.

    The other columns of the `whole` table may hold anything, so they can only raise a doubt.
    """
    texts = [column.to_numpy(object) for column in columns if column.dtype.kind not in "biuf"]
    for mark in ".,":
        if _shows(mark, texts):
            return mark
    usual = "."
    if delimiter == ";":
        # Semicolons suggest decimal commas; a comma in every cell of a column settles it.
        if not any(_all_have_commas(cells) for cells in texts):
            return ""
        usual = ","
    if not any(_texts_with(usual, texts)):
        return usual
    others = (column.to_numpy(object) for _, column in whole.items())
    return "" if _shows(_OTHER_MARK[usual], others) else usual


def plain_numbers(column: pd.Series, mark: str) -> np.ndarray | None:
    """The quick way, for a column whose every cell is a bare number. None for any other."""
    try:
        if column.dtype.kind in "biuf":
            values = column.to_numpy(float)
        else:
            cells = column.to_numpy(object)
            if not re.fullmatch(f"[-+0-9eE{mark}]*", "".join(cells)):
                return None
            values = np.array([float(cell.replace(",", ".")) for cell in cells])
    except (TypeError, ValueError):
        return None
    return values if (np.abs(values) <= LARGEST_VALUE).all() else None


def read_numbers(column: pd.Series, mark: str, told: bool) -> np.ndarray:
    """The cells, none of them blank, as floats. `told` says that the user gave the mark."""
    if column.dtype.kind in "biuf":
        values = column.to_numpy(float)
    else:
        values = _parse(column.to_numpy(object), mark, told)
    bad = ~(np.abs(values) <= LARGEST_VALUE)
    if bad.any():
        at = int(bad.argmax())
        raise BadCell(at, f"{column.iloc[at]!s:.40} is not a finite number below 1e60")
    return values


def _hint_on_grades(cells: np.ndarray) -> str:
    """A word among numbers is a stray note. Only a column of words holds grades."""
    texts = {str(cell).strip().casefold() for cell in cells}
    texts -= {"nan", "na", "null", "none", "inf"}
    if texts and all(text.isalpha() for text in texts):
        return ". Give each grade its score, as in frame[metric].map({'C': 1, 'I': 0})"
    return ""


def _parse(cells: np.ndarray, mark: str, told: bool) -> np.ndarray:
    values = np.empty(len(cells))
    parsed: dict[str, float] = {}
    for at, cell in enumerate(cells):
        if not isinstance(cell, str):
            values[at] = _from_object(at, cell)
            continue
        if cell not in parsed:
            try:
                parsed[cell] = _from_text(at, cell, mark, told)
            except BadCell as bad:
                raise BadCell(at, bad.complaint + _hint_on_grades(cells)) from None
        values[at] = parsed[cell]
    words = [cell for cell in parsed if cell.strip().casefold() in _WORDS]
    if words and not np.isin(values, [0, 1]).all():
        complaint = f"{words[0]!r} is not a number, and the column is not all 0/1"
        raise BadCell(list(cells).index(words[0]), complaint)
    priced = {}  # a cell for each currency sign
    for cell in parsed:
        for sign in "$€£¥₹":
            if sign in cell:
                priced[sign] = cell
    if len(priced) > 1:
        first, second, *_ = priced.values()
        complaint = f"{second!r} and {first!r} are in two currencies; convert them to one"
        raise BadCell(list(cells).index(second), complaint)
    return values


def _from_object(at: int, cell: Any) -> float:
    if not isinstance(cell, int | float | Decimal | np.integer | np.floating | np.bool_):
        raise BadCell(at, f"{cell!r} is not a number")
    try:
        return float(cell)
    except OverflowError:
        raise BadCell(at, "the value is not a finite number below 1e60") from None


def _from_text(at: int, cell: str, mark: str, told: bool) -> float:
    text = _tidy(cell)
    text = _WORDS.get(text.casefold(), text)
    is_settled = told or (mark and mark in text)
    if not is_settled and EITHER_WAY.fullmatch(text):
        raise BadCell(
            at,
            f"{text!r} is ambiguous: its mark could be decimal or separate thousands. "
            "Pass decimal='.' or decimal=',' to say which mark is decimal",
        )
    mark = mark or "."
    group = _OTHER_MARK[mark]
    if not _NUMBER[mark].fullmatch(text):
        hint = f" (the decimal mark here is {mark!r})" if group in text else ""
        raise BadCell(at, f"{cell.strip()!r} is not a number{hint}")
    ungrouped = re.sub(f"[{group} '’]", "", text)
    return float(ungrouped.replace(",", ".").replace("%", "e-2"))
