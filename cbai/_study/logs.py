"""What a study remembers of a table: how many rows it had, and a digest of them in their order."""

from typing import Literal, NamedTuple

import numpy as np

from cbai._samples.rows import Rows

USE_ANALYZE = "cbai.analyze takes the whole log each time, and counts nothing twice"
_BASE = 0x9E3779B97F4A7C15

Key = Literal["name", "period", "unit"]


class Log(NamedTuple):
    name: str | None
    key: Key | None  # what made its rows new; None where an older study does not say
    rows: int
    digest: int  # of each row's pair, outcomes and unit
    outcomes: int  # the same without the units
    ends: tuple[int, ...] = ()  # see `copies.ends_of`


def fingerprints(keys: np.ndarray, values: np.ndarray) -> np.ndarray:
    """64 bits for each row. Saved studies hold digests of these: never change the recipe."""
    values = np.where(np.isnan(values), np.nan, values + 0.0)  # one NaN, and one zero
    # Ten digits are kept, since a spreadsheet alters the last few when it saves a file again.
    bits = values.view(np.uint64)
    words = (bits + np.uint64(1 << 19)) >> np.uint64(20)  # rounded to drop the last 20 bits
    mixed = np.zeros(len(keys), np.uint64)
    for word in (keys.astype(np.uint64) + np.uint64(1), *words.T):
        mixed ^= word
        for factor in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(factor)
    return mixed


class Digests:
    """The digest of rows f_1, f_2, ... is the sum of f_i b^i, modulo 2^64. Never change it.

    From the running sums, that of any stretch of the rows follows at once.
    """

    def __init__(self, fingerprints: np.ndarray) -> None:
        self.fingerprints = fingerprints
        powers = np.cumprod(np.full(len(fingerprints), _BASE, np.uint64))
        self._sums = np.append(np.uint64(0), np.cumsum(fingerprints * powers))

    def of(self, start: int, stop: int) -> int | None:
        """None if there are no such rows."""
        if not 0 <= start < stop < len(self._sums):
            return None
        shifted = int(self._sums[stop]) - int(self._sums[start])
        return shifted * pow(_BASE, -start, 2**64) % 2**64


class Incoming(NamedTuple):
    """A table that is being told, ready to be compared with the earlier ones."""

    rows: Rows
    log: Log  # what the study would remember of it
    with_units: Digests
    outcomes: Digests  # the same without the units


def log_of(
    name: str | None, key: Key | None, with_units: Digests, outcomes: Digests, start: int = 0
) -> Log:
    """The record of a table's rows from `start` on."""
    stop = len(outcomes.fingerprints)
    return Log(
        name=name,
        key=key,
        rows=stop - start,
        digest=with_units.of(start, stop) or 0,
        outcomes=outcomes.of(start, stop) or 0,
    )
