"""Recognising rows that a file has brought before. Counting them twice would fake certainty."""

import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from cbai._checks import InputError

_BEYOND_CHANCE = 16  # rows that must agree before two files are taken to share them


class Batch(NamedTuple):
    """The rows that one telling of a file added."""

    place: str  # a digest of the file's full path
    name: str
    rows: np.ndarray  # a fingerprint for each, in order


def fingerprints(pairs: np.ndarray, values: np.ndarray) -> np.ndarray:
    """64 bits for each row. Saved studies hold these, so the recipe must never change."""
    # Ten digits are kept, since a spreadsheet alters the last few when it saves a file again.
    words = ((values + 0.0).view(np.uint64) + np.uint64(1 << 19)) >> np.uint64(20)
    mixed = np.zeros(len(pairs), np.uint64)
    for word in (pairs.astype(np.uint64) + np.uint64(1), *words.T):
        mixed ^= word
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(factor)
    return mixed


def place_of(path: Path) -> str:
    return hashlib.sha256(bytes(path.resolve())).hexdigest()[:16]


def _shared(rows: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """Mark the rows that `earlier` also has, each as often as it has it."""
    codes, distinct = pd.factorize(np.concatenate([rows, earlier]))
    available = np.bincount(codes[len(rows) :], minlength=len(distinct))
    own = pd.Series(codes[: len(rows)])
    return own.groupby(own).cumcount().to_numpy() < available[own]


def _in_order(rows: np.ndarray, earlier: np.ndarray) -> np.ndarray | None:
    """Mark `earlier` if it stands in `rows` in its own order, whole or parted at one place."""
    if len(rows) < len(earlier):
        return None
    positions = np.arange(len(rows))
    head = int(np.argmin(np.append(rows[: len(earlier)] == earlier, False)))
    resumes = len(rows) - len(earlier) + head
    if np.array_equal(rows[resumes:], earlier[head:]):
        return (positions < head) | (positions >= resumes)
    first, astray = divmod(rows.tobytes().find(earlier.tobytes()), rows.itemsize)
    if astray or len(earlier) < _BEYOND_CHANCE:
        return None
    return (positions >= first) & (positions < first + len(earlier))


def _variety(pairs: np.ndarray, rows: np.ndarray) -> int:
    """How many rows differ from the previous row of the same pair."""
    order = np.argsort(pairs, kind="stable")
    return int(np.sum((np.diff(rows[order]) != 0) & (np.diff(pairs[order]) == 0)))


def new_rows(
    batches: Sequence[Batch],
    path: Path,
    pairs: np.ndarray,
    rows: np.ndarray,
    cumulative: bool | None,
) -> np.ndarray:
    """The positions of the rows not told before. Raises where that cannot be worked out.

    Outcomes such as 0 and 1 repeat by chance, so a match counts as the same rows only if it comes
    from the same file, or is too detailed to be chance.
    """
    left, related = np.arange(len(rows)), {place_of(path)}
    for batch in () if cumulative is False else batches:
        if not len(left):
            break
        current, size = rows[left], len(batch.rows)
        same_file, found = batch.place in related, _in_order(current, batch.rows)
        if found is not None:
            certain = same_file or _variety(pairs[left][found], batch.rows) >= _BEYOND_CHANCE
            doubtful = size == len(current) or size >= _BEYOND_CHANCE // 4
        else:
            found = _shared(current, batch.rows)
            distinct = len(pd.unique(batch.rows))
            detailed = distinct >= max(0.9 * size, _BEYOND_CHANCE)
            whole, much = found.sum() == size, 2 * found.sum() >= min(size, len(current))
            certain = whole and detailed
            doubtful = (much and (same_file or detailed)) or (whole and size == len(current))
        if certain or (cumulative and found.sum() == size):
            left = left[~found]
            related.add(batch.place)
        elif doubtful:
            remedy = "restore the rows that were changed or removed, or keep only the new ones"
            if found.sum() == size:
                remedy = "pass cumulative=True to skip them"
            raise InputError(
                f"{path.name} has {found.sum():,} of the {size:,} rows already told from "
                f"{batch.name}. If they are the same samples, {remedy}. If every row is a new "
                "sample, pass cumulative=False"
            )
    return left
