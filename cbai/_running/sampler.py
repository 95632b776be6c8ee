"""Calling the user's simulator, and checking what comes back."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from cbai._checks import LARGEST_VALUE, InputError, listing, stream
from cbai._model.limits import formula_hint
from cbai._model.model import Model, Samples
from cbai._model.percentages import has_percentages, misread_by_samples
from cbai._results.result import Result

_NUMBER_KINDS = "biufO"  # of NumPy's: booleans, integers, floats, and objects such as Decimal
_MOST_KEPT = 256  # of a pair's first samples, to see whether they come again
_SEEDS_ITSELF = (
    "sample() never uses the rng that it is given, and returns the same values every time. If it "
    "seeds itself, each arm has had one run, not many, and the answer cannot be trusted: draw from "
    "rng, or seed with rng.integers(2**32). If it is deterministic, say so with sigma=0. "
    "Either way, start afresh, without any checkpoint of this run."
)


class SamplerError(InputError):
    """The sampler raised, returned something unusable, or belied a per-sample rule's `sigma`.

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


class Drawn(NamedTuple):
    values: np.ndarray  # (n, metrics); NaN where a metric that is not needed did not come
    used_rng: bool
    rng: np.random.Generator  # as it was left: another process has changed only a copy


class PairCalls(NamedTuple):
    """One pair's calls: all that a worker needs."""

    function: Callable[..., Any]
    vectorized: bool
    arm: Any
    covariate: Any
    metrics: tuple[str, ...]
    needed: list[bool]  # by metric

    @property
    def name(self) -> str:
        return f"sample() for arm {self.arm!r}, covariate {self.covariate!r}"

    def draw(self, n: int, rng: np.random.Generator) -> Drawn:
        values = np.full((n, len(self.metrics)), np.nan)
        before = _position(rng)
        if self.vectorized:
            returned = self._call(n, rng)
            for m in range(len(self.metrics)):
                values[:, m] = self._value(returned, m, n)
        else:
            for row in range(n):
                returned = self._call(rng)
                for m in range(len(self.metrics)):
                    values[row, m] = self._value(returned, m, n)
        bad = (np.abs(values) > LARGEST_VALUE) | (np.isnan(values) & self.needed)
        if bad.any():
            row, m = np.argwhere(bad)[0]
            found = "NaN" if np.isnan(values[row, m]) else values[row, m]
            raise SamplerError(
                f"{self.name} returned {found} for {self.metrics[m]!r}; values must be finite"
            )
        return Drawn(values, _position(rng) != before, rng)

    def draw_piece(self, n: int, seed: int, key: tuple[int, int, int], paired: bool) -> Drawn:
        """From the stream that `key` names. Paired calls get one each, to stay in step."""
        if not paired or self.vectorized:
            return self.draw(n, stream(seed, *key))
        round_number, covariate, first = key
        draws = []
        for item in range(first, first + n):
            draws.append(self.draw(1, stream(seed, round_number, covariate, item)))
        values = np.concatenate([drawn.values for drawn in draws])
        used_rng = any(drawn.used_rng for drawn in draws)
        return Drawn(values, used_rng, draws[-1].rng)

    def _call(self, *arguments: Any) -> Any:
        try:
            return self.function(self.arm, self.covariate, *arguments)
        except Exception as error:
            raise SamplerError(f"{self.name} raised {type(error).__name__}: {error}") from error

    def _value(self, returned: Any, m: int, n: int) -> Any:
        metric = self.metrics[m]
        try:
            value = returned[metric]
        except (LookupError, TypeError, ValueError):
            if not self.needed[m]:
                return np.nan
            got = type(returned).__name__
            if hasattr(returned, "keys"):
                got = f"the keys {listing(returned.keys())}"
            keys = listing(name for name, needed in zip(self.metrics, self.needed) if needed)
            raise SamplerError(
                f"{self.name} returned no {metric!r}: it must return a dict with the keys {keys}; "
                f"got {got}.{formula_hint(metric)}"
            ) from None
        if isinstance(value, float) and not self.vectorized:
            return value
        shape = (n,) if self.vectorized else ()
        try:
            array = np.asanyarray(value)
            if array.shape == shape and array.dtype.kind in _NUMBER_KINDS:
                return np.ma.filled(array.astype(float), np.nan)
        except OverflowError:
            return np.inf
        except (TypeError, ValueError):
            pass
        wanted = f"{n} numbers" if self.vectorized else "one number"
        raise SamplerError(f"{self.name} must return {wanted} for {metric!r}; got {value!r:.80}")


def _position(rng: Any) -> tuple[Any, int]:
    return rng.bit_generator.state, rng.bit_generator.seed_seq.n_children_spawned


class Sampler:
    """The user's function, and what its calls have shown against what the problem says."""

    def __init__(self, model: Model, function: Callable[..., Any], vectorized: bool) -> None:
        self.model = model
        self.function = function
        self.vectorized = vectorized
        self.settled = np.full(model.sigma.shape, np.nan)  # as for `Model.varying`
        self._has_ranges = np.isfinite(model.ranges).any()
        self._has_constants = (model.sigma == 0).any()
        # These three watch for a function that seeds itself, in the calls that leave `rng` unused.
        self._first_values: dict[int, np.ndarray] = {}  # by pair
        self._repeats = 0  # the samples after each pair's first
        self._may_only_repeat = bool(model.sigma.any())  # until it uses rng, or a value changes
        self.doubts: tuple[str, ...] = ()  # why the samples so far can give no answer, ever
        self.misread: tuple[str, ...] = ()  # why they can give none under these limits
        # Σ 1, Σ x and Σ x², by pair and metric. Kept only to check a limit with a percentage.
        self._sums = np.zeros((3, *model.sigma.shape)) if has_percentages(model) else None
        self._n_samples = 0
        self._next_check = 0.0

    def calls_of(self, pair: int) -> PairCalls:
        model = self.model
        needed = model.measured[pair].tolist()
        arm, covariate = model.labels(pair)
        return PairCalls(self.function, self.vectorized, arm, covariate, model.metrics, needed)

    def accept(self, pair: int, drawn: Drawn, first: int | None = None) -> Samples:
        """Checked samples, numbered from `first`."""
        model = self.model
        n = len(drawn.values)
        items = None if first is None else first + np.arange(n)
        samples = Samples(np.full(n, pair), drawn.values, items)
        bad = None
        if self._has_ranges:
            bad = model.out_of_range(drawn.values)
        if self._has_constants and not bad:
            bad = model.varying(self.settled, samples)
        if bad:
            name = self.calls_of(pair).name
            metric = model.metrics[bad.metric]
            raise SamplerError(f"{name} returned a bad {metric!r}: {bad.complaint}")
        if drawn.used_rng:
            self._may_only_repeat = False
        else:
            self._compare_with_first(pair, np.nan_to_num(drawn.values))
        if self._sums is not None:
            powers = [~np.isnan(drawn.values), drawn.values, drawn.values**2]
            self._sums[:, pair] += np.nansum(powers, axis=1)
            self._n_samples += n
            if self._n_samples >= self._next_check:
                self._next_check = 1.2 * self._n_samples
                self._check_percentages()
        return samples

    def finish(self) -> None:
        """The last checks, once the run has ended."""
        self._refuse_if_it_only_repeats()
        self._check_percentages()

    def _check_percentages(self) -> None:
        if self._sums is None:
            return
        counts, sums, squares = self._sums
        means = sums / np.maximum(counts, 1)
        m2 = np.maximum(squares - sums * means, 0)
        complaint = misread_by_samples(self.model, counts, means, m2)
        if complaint:
            self.misread = (complaint,)
            raise SamplerError(complaint)

    def _refuse_if_it_only_repeats(self) -> None:
        if self._may_only_repeat and 0 < len(self._first_values) <= self._repeats:
            self.doubts = (_SEEDS_ITSELF,)
            raise SamplerError(_SEEDS_ITSELF)

    def _compare_with_first(self, pair: int, values: np.ndarray) -> None:
        """Look for signs that the function seeds itself, in values that did not use `rng`."""
        if pair in self._first_values:
            self._repeats += len(values)
            if _is_same_series(self._first_values[pair], values):
                complaint = (
                    f"{self.calls_of(pair).name} returned the same series twice and never used the "
                    "rng that it is given. It seems to seed itself: draw from rng instead, and "
                    "start afresh, without any checkpoint of this run."
                )
                self.doubts = (complaint,)
                raise SamplerError(complaint)
        else:
            self._repeats += len(values) - 1
            self._first_values[pair] = values[:_MOST_KEPT]
        first_sample = self._first_values[pair][0]
        if (values != first_sample).any():
            self._may_only_repeat = False
        # A few whole numbers repeat by chance; those wait for the end of the run.
        noisy = self.model.measured[pair] & (self.model.sigma[pair] != 0)
        all_fractional = (first_sample[noisy] % 1 != 0).all()
        if all_fractional and self._repeats >= 3 * len(self.model.geometry.basis):
            self._refuse_if_it_only_repeats()


def _is_same_series(old: np.ndarray, new: np.ndarray) -> bool:
    """Whether some metric's values begin alike in both, and vary too much for that to be luck."""
    length = min(len(old), len(new))
    for before, now in zip(old[:length].T, new[:length].T):
        if (before != now).any():
            continue
        # Round numbers can agree by chance, so it takes more of them.
        unrounded = set(before[before != before.round(4)])
        changes = np.count_nonzero(np.diff(before))
        if len(unrounded) >= 4 or changes >= 24:
            return True
    return False
