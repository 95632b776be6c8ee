"""Calling the user's simulator, and checking what comes back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cbai._checks import LARGEST_VALUE, InputError, listing, stream
from cbai._results.result import Result
from cbai._study.moments import summarise


class SamplerError(InputError):
    """The sampler raised, or returned something unusable.

    Attributes
    ----------
    result : Result
        What was known by then. With ``checkpoint=``, that work is on disk too, and calling
        :func:`identify` again resumes it.

    Examples
    --------
    >>> try:
    ...     cbai.identify(cbai.Problem(["a", "b"], maximize="gain"), lambda *_: {"gain": np.nan})
    ... except cbai.SamplerError as error:
    ...     print(error, error.result.samples, sep="; ")
    sample() for arm 'a', covariate 'all' returned NaN for 'gain'; values must be finite; 0
    """

    result: Result | None = None


class Sampler(NamedTuple):
    """All that a worker needs."""

    function: Callable[..., Any]
    metrics: tuple[str, ...]
    vectorized: bool

    def draw(self, arm: Any, covariate: Any, n: int, rng: np.random.Generator) -> np.ndarray:
        """(n, metrics) checked values."""
        who = f"sample() for arm {arm!r}, covariate {covariate!r}"
        values = np.empty((n, len(self.metrics)))
        arguments = (arm, covariate, n, rng) if self.vectorized else (arm, covariate, rng)
        for rows in [slice(None)] if self.vectorized else range(n):
            try:
                returned = self.function(*arguments)
            except Exception as error:
                raise SamplerError(f"{who} raised {type(error).__name__}: {error}") from error
            for m, metric in enumerate(self.metrics):
                values[rows, m] = self._value(who, returned, metric, n)
        if not (usable := np.abs(values) <= LARGEST_VALUE).all():
            row, m = np.argwhere(~usable)[0]
            found = "NaN" if np.isnan(values[row, m]) else values[row, m]
            raise SamplerError(
                f"{who} returned {found} for {self.metrics[m]!r}; values must be finite"
            )
        return values

    def _value(self, who: str, returned: Any, metric: str, n: int) -> Any:
        try:
            value = returned[metric]
        except (LookupError, TypeError, ValueError):
            got = type(returned).__name__
            if hasattr(returned, "keys"):
                got = f"the keys {listing(returned.keys())}"
            raise SamplerError(
                f"{who} returned no {metric!r}: it must return a dict with the keys "
                f"{listing(self.metrics)}; got {got}"
            ) from None
        if isinstance(value, float) and not self.vectorized:
            return value
        try:
            array = np.asarray(value)
            if array.shape == ((n,) if self.vectorized else ()) and array.dtype.kind in "biufO":
                return np.ma.filled(np.asanyarray(value).astype(float), np.nan)
        except (TypeError, ValueError):
            pass
        wanted = f"{n} numbers" if self.vectorized else "one number"
        raise SamplerError(f"{who} must return {wanted} for {metric!r}; got {value!r:.80}")


def draw_piece(
    sampler: Sampler, labels: tuple[Any, Any], n: int, seed: int, key: tuple[int, ...]
) -> np.ndarray:
    """The moments of one piece of a round, drawn from the stream that `key` names."""
    return summarise(np.array([n]), sampler.draw(*labels, n, stream(seed, *key)))


def draw_one(
    sampler: Sampler, labels: tuple[Any, Any], rng: np.random.Generator
) -> tuple[np.ndarray, np.random.Generator]:
    """One sample, and the generator as it was left: another process has changed only a copy."""
    return sampler.draw(*labels, 1, rng), rng
