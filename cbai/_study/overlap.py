"""Signs that a table repeats samples told before, where its rows cannot be matched one by one."""

import numpy as np

from cbai._study.duplicates import fingerprints

_KEPT = 256  # stretches of each table, beside its first and last


def stretches(pairs: np.ndarray, marks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Sorted digests of the stretches of rows in which outcomes change 32 times, and some to keep.

    Even among tosses of a coin, two stretches agree by chance less than once in 1e15. Where changes
    are rare, 16 say nearly as much. A table in which most stretches recur is a pattern and no
    sample, and gives none.
    """
    order = np.argsort(pairs, kind="stable")
    changes = np.sort(order[1:][(np.diff(marks[order]) != 0) & (np.diff(pairs[order]) == 0)])
    digests = fingerprints(marks[changes[1:]], np.diff(changes)[:, None] * 1.0)
    rare = (np.bincount(pairs[changes], minlength=pairs.max() + 1) <= np.bincount(pairs) / 7).all()
    found = []
    for width in (1, 2, 4, 8, 16):
        digests = digests[:-width] * np.uint64(0x9E3779B97F4A7C15 + 2 * width) + digests[width:]
        found += [digests] if width == 16 or (width == 8 and rare) else []
    distinct = np.unique(np.concatenate(found))
    if 2 * len(distinct) <= sum(map(len, found)):
        return distinct[:0], distinct[:0]
    # The least digests are a random sample.
    return distinct, np.concatenate([distinct[:_KEPT], found[0][:1], found[0][-1:]])
