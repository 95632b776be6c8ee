"""How a kernel turns ready-drawn noise into a sample, so that any noise can be simulated."""

from typing import NamedTuple

import numpy as np

from cbai._compile import inlined


class Source(NamedTuple):
    """A sample is shift + scale * noise or, if there is a pool, the row that the noise picks."""

    shift: np.ndarray  # (points, columns), as is scale
    scale: np.ndarray
    pool_start: np.ndarray  # (points,), as is pool_size
    pool_size: np.ndarray
    pool: np.ndarray


def additive_source(shift: np.ndarray, scale: np.ndarray) -> Source:
    return Source(shift, scale, np.empty(0, np.int64), np.empty(0, np.int64), np.empty((0, 0)))


@inlined
def sample_value(source: Source, h: int, c: int, noise: np.ndarray, step: int) -> float:
    if len(source.pool):
        return source.pool[source.pool_start[h] + int(noise[step, 0] * source.pool_size[h]), c]
    return source.shift[h, c] + source.scale[h, c] * noise[step, c]
