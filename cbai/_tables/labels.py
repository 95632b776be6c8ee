"""Reading cells as names: labels that are known beforehand, and identifiers that are not."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, date, datetime, time
from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np
import pandas as pd

from cbai._tables.numbers import EITHER_WAY, BadCell

_WHOLE = re.compile(r"(?P<sign>-?)0*(?P<digits>\d+)(?:\.0*|,00?)?")
_SCIENTIFIC = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
_LOST_DIGITS = "has lost its last digits; read identifiers from their source as text or integers"


def _loose(label: Any) -> Any:
    """A label without its spacing, its letter case and its way of writing a number."""
    text = unicodedata.normalize("NFC", str(label))
    text = " ".join(text.casefold().split())
    if re.fullmatch(r"[-+]?\d+,\d+", text) and not EITHER_WAY.fullmatch(text):
        text = text.replace(",", ".")
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text.replace(", ", ",")
    return number if number.is_finite() and "_" not in text else text


def match_labels(cells: Sequence[Any], labels: Sequence[Any], typed: bool) -> list[int]:
    """Each cell's position among `labels`, or -1. An exact match wins over a loose one.

    Only `typed` cells, unlike those of a file, can tell the label 1 from the label "1".
    """
    exact = {label: at for at, label in enumerate(labels)}
    as_text: dict[Any, list[int]] = {}
    loose: dict[Any, list[int]] = {}
    for at, label in enumerate(labels):
        as_text.setdefault(str(label).strip(), []).append(at)
        loose.setdefault(_loose(label), []).append(at)
    found = []
    for at, cell in enumerate(cells):
        matches = as_text.get(str(cell).strip()) or loose.get(_loose(cell), [-1])
        if cell in exact and (typed or len(matches) == 1):
            matches = [exact[cell]]
        if len(matches) > 1:
            raise BadCell(at, f"{cell!r} could be {labels[matches[0]]!r} or {labels[matches[1]]!r}")
        found.append(matches[0])
    return found


def _iso_name(moment: date) -> str:
    """A day in ISO form, with its time unless that is midnight."""
    if not isinstance(moment, datetime) or moment.time() == time():
        return moment.isoformat()[:10]
    if moment.tzinfo:
        with suppress(OverflowError):  # At the calendar's two ends, it keeps its own zone.
            moment = moment.astimezone(UTC)
    return moment.isoformat()


def plain_name(cell: Any) -> str:
    """One spelling for a value, whether a frame, a text file or a workbook held it."""
    if isinstance(cell, date):
        return _iso_name(cell)
    text = unicodedata.normalize("NFC", str(cell)).strip()
    whole = _WHOLE.fullmatch(text)
    return whole["sign"] + whole["digits"] if whole else text


def identifier_names(cells: pd.Series) -> list[str]:
    """The names of distinct cells. Rounded ones are refused, since they make one unit of many."""
    listed = cells.tolist()
    rounded = _rounded_as_floats(cells)
    if cells.dtype.kind in "iu":
        names = [str(cell) for cell in listed]
    else:
        names = [plain_name(cell) for cell in listed]
        rounded |= np.array([_is_rounded(cell, name) for cell, name in zip(listed, names)], bool)
    if rounded.any():
        at = int(rounded.argmax())
        complaint = "is no identifier" if listed[at] in (np.inf, -np.inf) else _LOST_DIGITS
        raise BadCell(at, f"{listed[at]} {complaint}")
    return names


def _is_rounded(cell: Any, name: str) -> bool:
    if isinstance(cell, str):
        return "+" in name and bool(_SCIENTIFIC.fullmatch(name))
    if not isinstance(cell, float | np.floating):
        return False
    return abs(float(cell)) >= _exact_below(type(cell))


def _exact_below(float_type: Any) -> float:
    """The size up to which this kind of float holds every whole number."""
    return 2.0 ** (np.finfo(float_type).nmant + 1)


def _rounded_as_floats(cells: pd.Series) -> np.ndarray:
    """Which cells are too large for their column's kind of float, or for one that it once had."""
    numbers = np.asarray(cells)
    if numbers.dtype.kind not in "iuf":
        return np.zeros(len(cells), bool)
    if numbers.dtype.kind == "f" and numbers.dtype.itemsize < 8:
        return np.abs(numbers) >= _exact_below(numbers.dtype)
    # Past 2^25, a float32 holds every fourth whole number at most. Twenty of them are no chance.
    large = np.isfinite(numbers) & (np.abs(numbers) >= 2**25)
    with np.errstate(over="ignore"):
        all_fit = (numbers[large].astype(np.float32) == numbers[large]).all()
    all_round = (numbers[large] % 10 == 0).all()
    was_float32 = large.sum() >= 20 and all_fit and not all_round
    return large & was_float32
