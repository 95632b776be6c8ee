"""Replications on an instance, drawn a block of noise at a time. This is what a worker runs."""

import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from cbai._checks import InputError, stream
from cbai._model.instance import Instance
from cbai._model.source import Source, additive_source
from cbai._running.options import Options
from cbai._running.rounds import at_once, step_by_step
from cbai._sequential.run import Rule, Run
from cbai._study.setting import setting_of

_FIRST_BLOCK, _LARGEST_BLOCK = 1024, 32_768


class Replicator:
    """Checks its arguments once; then each replication depends only on the seed and its number."""

    def __init__(self, instance: Instance, options: Options, noise: Any, seed: int) -> None:
        self.instance, self.options, self.noise, self.seed = instance, options, noise, seed
        self.noise_mean, self.noise_sd = _standardisation(instance, noise)
        self.rule = None
        if options.method != "rounds":
            self.rule = Rule(instance.problem, options.method, options.delta, options.threshold)

    @property
    def compiled(self) -> bool:
        """Whether a run spends nearly all its time in kernels, where threads can share it out."""
        method, _, _, _, record = self.options
        if method == "rounds":
            return record is None and not self.instance.problem._geometry.redundant
        return record is None and method != "track-and-stop"

    def batch(self, numbers: range) -> list[dict[str, Any]]:
        """A row for each replication."""
        # Arrays that crossed between processes may be read-only, and would be compiled for anew.
        own = copy.deepcopy(self) if not self.instance._oriented.flags.writeable else self
        streams = [stream(self.seed, number) for number in numbers]
        if own.rule is None:
            return own._in_rounds(streams)
        problem = own.instance.problem
        source = own._source(problem._geometry.basis, problem._criteria.orient)
        run = Run(own.rule, own.options.record)
        return [own._one_at_a_time(run, source, rng) for rng in streams]

    def _noise(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Standardised noise for each metric, or a uniform number to pick a row with."""
        if self.instance._pool is not None:
            return rng.random((n, 1))
        shape = (n, len(self.instance.problem.metrics))
        if self.noise is None:
            return rng.standard_normal(shape)
        return (self.noise.rvs(size=shape, random_state=rng) - self.noise_mean) / self.noise_sd

    def _blocks(self, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Each is half of all before it, within bounds: few calls, little waste, flat memory."""
        drawn = 0
        while True:
            block = self._noise(min(max(_FIRST_BLOCK, drawn // 2), _LARGEST_BLOCK), rng)
            drawn += len(block)
            yield block

    def _source(self, pairs: np.ndarray, columns: Callable[[np.ndarray], np.ndarray]) -> Source:
        """For the given pairs, with `columns` applied to the axis of metrics."""
        instance, flat = self.instance, (self.instance.problem._n_pairs, -1)
        source = additive_source(
            columns(instance.means.reshape(flat)[pairs]), columns(instance.sd.reshape(flat)[pairs])
        )
        if instance._pool is None:
            return source
        start, values = instance._pool
        return source._replace(
            pool_start=start[pairs], pool_size=np.diff(start)[pairs], pool=columns(values)
        )

    def _one_at_a_time(self, run: Run, source: Source, rng: np.random.Generator) -> dict[str, Any]:
        run.restart()
        blocks, metric = self._blocks(rng), self.instance.problem._criteria.metric
        while not run.stopped and (left := self.options.cap - run.samples):
            noise = next(blocks)
            if self.instance._pool is None and len(metric) > noise.shape[1]:
                noise = noise.take(metric, axis=1)
            run.feed(source, noise[:left], rng.random(len(noise))[:left])
        row = {"samples": run.samples, "stopped": run.stopped, "leaders": run.state.leaders.copy()}
        return row if self.options.record is None else row | {"path": run.path()}

    def _in_rounds(self, streams: list[np.random.Generator]) -> list[dict[str, Any]]:
        problem, (_, delta, _, cap, record) = self.instance.problem, self.options
        source = self._source(np.arange(problem._n_pairs), np.ascontiguousarray)
        if self.compiled:
            setting = setting_of(problem, delta)
            return [at_once(setting, cap, source, self._blocks(rng)) for rng in streams]
        return [
            step_by_step(problem, delta, cap, source, self._blocks(rng), record is not None)
            for rng in streams
        ]


def _standardisation(instance: Instance, noise: Any) -> tuple[float, float]:
    if noise is None:
        return 0.0, 1.0
    if instance._pool is not None:
        raise InputError("noise does not apply to an instance that resamples a table's rows")
    try:
        mean, sd = float(noise.mean()), float(noise.std())
        noise.rvs(size=(1, 1), random_state=np.random.default_rng(0))
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"noise must be a frozen distribution such as scipy.stats.t(3); got {noise!r}"
        ) from None
    if not (np.isfinite(mean) and 0 < sd < np.inf):
        raise InputError(f"noise needs a finite, positive variance, to be rescaled; its sd is {sd}")
    return mean, sd
