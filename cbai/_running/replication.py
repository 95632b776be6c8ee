"""Replications on an instance, drawn a block of noise at a time. This is what a worker runs."""

import copy
from typing import Any

import numpy as np

from cbai._checks import InputError, stream
from cbai._model.instance import Instance
from cbai._running.options import Options
from cbai._sequential.kernel import Source
from cbai._sequential.run import Rule, Run, additive_source
from cbai._study.evidence import Evidence, replay, sparse_round
from cbai._study.moments import add_moments, no_moments, summarise

_FIRST_BLOCK, _LARGEST_BLOCK = 1024, 32_768


class Replicator:
    """Checks its arguments once; then each replication depends only on the seed and its number."""

    def __init__(self, instance: Instance, options: Options, noise: Any, seed: int) -> None:
        self.instance, self.options, self.noise, self.seed = instance, options, noise, seed
        self.noise_mean, self.noise_sd = _standardisation(instance, noise)
        self.rule = None
        if options.method != "rounds":
            self.rule = Rule(instance.problem, options.method, options.delta, options.threshold)

    def batch(self, numbers: range) -> list[dict[str, Any]]:
        """A row for each replication."""
        # Arrays that crossed between processes may be read-only, and would be compiled for anew.
        own = copy.deepcopy(self) if not self.instance._oriented.flags.writeable else self
        streams = [stream(self.seed, number) for number in numbers]
        if own.rule is None:
            return [own._in_rounds(rng) for rng in streams]
        run, source = Run(own.rule, own.options.record), own._source()
        return [own._one_at_a_time(run, source, rng) for rng in streams]

    def _noise(self, n: int, rng: np.random.Generator) -> np.ndarray:
        """Standardised noise for each metric, or a uniform number to pick a row with."""
        if self.instance._pool is not None:
            return rng.random((n, 1))
        shape = (n, len(self.instance.problem.metrics))
        if self.noise is None:
            return rng.standard_normal(shape)
        return (self.noise.rvs(size=shape, random_state=rng) - self.noise_mean) / self.noise_sd

    def _source(self) -> Source:
        instance, criteria = self.instance, self.instance.problem._criteria
        basis, flat = instance.problem._geometry.basis, (instance.problem._n_pairs, -1)
        source = additive_source(
            criteria.orient(instance.means.reshape(flat)[basis]),
            criteria.orient(instance.sd.reshape(flat)[basis]),
        )
        if instance._pool is None:
            return source
        start, values = instance._pool
        return source._replace(
            pool_start=start[basis], pool_size=np.diff(start)[basis], pool=criteria.orient(values)
        )

    def _one_at_a_time(self, run: Run, source: Source, rng: np.random.Generator) -> dict[str, Any]:
        run.restart()
        block, metric = _FIRST_BLOCK, self.instance.problem._criteria.metric
        while not run.stopped and (left := self.options.cap - run.samples):
            noise, chance = self._noise(block, rng), rng.random(block)
            if self.instance._pool is None and len(metric) > noise.shape[1]:
                noise = noise.take(metric, axis=1)
            run.feed(source, noise[:left], chance[:left])
            block = min(max(block, run.samples // 2), _LARGEST_BLOCK)
        row = {"samples": run.samples, "stopped": run.stopped, "leaders": run.state.leaders.copy()}
        return row if self.options.record is None else row | {"path": run.path()}

    def _in_rounds(self, rng: np.random.Generator) -> dict[str, Any]:
        problem, (_, delta, _, cap, record) = self.instance.problem, self.options
        evidence = Evidence(problem, delta)
        while not evidence.finished and evidence.samples < cap:
            plan = evidence.plan(most=cap - evidence.samples)
            moments = no_moments(problem._n_pairs, len(problem.metrics))
            ends = plan.cumsum()
            for first in range(0, ends[-1], _LARGEST_BLOCK):
                counts = np.minimum(ends, first + _LARGEST_BLOCK) - np.maximum(ends - plan, first)
                pairs = np.flatnonzero(counts > 0)
                values = self._values(pairs.repeat(counts[pairs]), rng)
                add_moments(moments, pairs, summarise(counts[pairs], values))
            evidence = evidence.plus(sparse_round(moments))
        row = {
            "samples": evidence.samples,
            "stopped": evidence.certified,
            "leaders": evidence.standing.leaders,
            "rounds": len(evidence.rounds),
            "misfit": evidence.fit[0],
        }
        return row if record is None else row | {"path": replay(problem, delta, evidence.rounds)}

    def _values(self, pairs: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        instance, noise = self.instance, self._noise(len(pairs), rng)
        if instance._pool is None:
            means, sd = (a.reshape(-1, noise.shape[1]) for a in (instance.means, instance.sd))
            return means.take(pairs, axis=0) + sd.take(pairs, axis=0) * noise
        start, values = instance._pool
        offset = (noise[:, 0] * (start[pairs + 1] - start[pairs])).astype(np.int64)
        return values.take(start[pairs] + offset, axis=0)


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
