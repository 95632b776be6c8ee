"""A batch of replications, with an instance as the source. This is what a worker runs."""

from collections.abc import Generator
from functools import partial
from typing import Any

import numpy as np

from cbai._checks import InputError, stream
from cbai._instances.truth import Truth
from cbai._model.model import Model, Samples
from cbai._rounds.rounds import Rounds
from cbai._rules.per_sample import PerSample
from cbai._running.loop import run
from cbai._running.options import Options

_PIECE = 4096  # samples a run, so that memory stays flat however large a round is
_MOST_RUNS = 500  # in a batch of rounds
_MOST_PAIRED_RUNS = 25  # Their rounds come whole, not in pieces.
_MOST_STREAMS = 30_000
_MOST_WEIGHTS = 75_000  # in the least squares fits of one round


class Replicator:
    """Checks its arguments once; then each replication depends only on the seed and its number."""

    def __init__(self, truth: Truth, options: Options, noise: Any, seed: int) -> None:
        self.truth = truth
        self.options = options
        self.noise = noise
        self.seed = seed
        self.noise_mean, self.noise_sd = _standardisation(truth, noise)
        model = truth.model
        varying = np.argwhere((model.sigma == 0) & (truth.sd > truth.rounding))
        if varying.size:
            pair, m = varying[0]
            raise InputError(
                f"instance: {model.metrics[m]} varies at {model.name(pair)}, yet its sigma is 0"
            )
        if options.rule is not None:
            self.batch_size = options.rule.batch
        else:
            self.batch_size = _runs_in_a_batch_of_rounds(model)

    def batch(self, numbers: range) -> dict[str, np.ndarray]:
        """The columns of `simulate`'s table."""
        model = self.truth.model
        rule, delta, cap, budget, record = self.options
        rngs = [stream(self.seed, number) for number in numbers]
        method: Rounds | PerSample
        if rule is None:
            risk = delta / model.comparisons.count_bounds()
            method = Rounds(model, risk, len(rngs), cap, budget, record=record is not None)
        else:
            method = PerSample(rule, rngs, cap, budget, record, ahead=True)
        run(method, partial(self._source, rngs))

        outcomes = method.outcomes()
        counts = outcomes.pop("counts")
        leaders = outcomes.pop("leaders")
        informed = outcomes.pop("informed")
        columns = {
            "samples": counts.sum(axis=1),
            "stopped": outcomes.pop("stopped"),
            "correct": self.truth.accepts(leaders) & informed.all(axis=1),
        }
        columns.update(outcomes)  # What is left is the method's own.
        if budget < np.inf or (model.cost != 1).any():
            columns["spent"] = model.spend(counts)
        if record is not None:
            columns["path"] = np.array([method.path(at) for at in range(len(rngs))])
        return columns

    def _source(
        self, rngs: list[np.random.Generator], plan: np.ndarray
    ) -> Generator[Samples, None, None]:
        if self.options.rule is not None or self.truth.model.paired:
            yield self._draw(rngs, plan)
            return
        while plan.any():
            running_total = np.minimum(plan.cumsum(axis=1), _PIECE)
            piece = np.diff(running_total, prepend=0)
            plan = plan - piece
            yield self._draw(rngs, piece)

    def _draw(self, rngs: list[np.random.Generator], counts: np.ndarray) -> Samples:
        """`counts` is (runs, pairs)."""
        model = self.truth.model
        pairs = np.arange(counts.size).repeat(counts.ravel())
        noise = self._noise(rngs, counts.sum(axis=1))
        items = None
        if model.paired:  # The k-th samples of a covariate's arms are on its k-th item.
            first_sample = counts.cumsum() - counts.ravel()
            items = np.arange(len(pairs)) - first_sample[pairs]
            n_items = counts.reshape(-1, len(model.arms)).max(axis=1)  # by run and covariate
            items_noise = self._noise(rngs, n_items.reshape(len(rngs), -1).sum(axis=1))
            first_item = n_items.cumsum() - n_items
            shared = items_noise[first_item[pairs // len(model.arms)] + items]
            noise = self.truth.blend(shared, noise)
        values = self.truth.values(pairs % model.n_pairs, noise, gaussian=self.noise is None)
        if self.noise is not None:
            outside = model.out_of_range(values)
            if outside:
                raise InputError(f"noise: {model.metrics[outside.metric]}'s {outside.complaint}")
        return Samples(pairs, values, items)

    def _noise(self, rngs: list[np.random.Generator], sizes: np.ndarray) -> np.ndarray:
        """Standardised noise for each metric, or a uniform number to pick a row with."""
        resampled = self.truth.pool is not None
        width = 1 if resampled else len(self.truth.model.metrics)
        noise = np.empty((sizes.sum(), width))
        stops = sizes.cumsum()
        for at in np.flatnonzero(sizes).tolist():
            own = noise[stops[at] - sizes[at] : stops[at]]
            if resampled:
                rngs[at].random(out=own)
            elif self.noise is None:
                rngs[at].standard_normal(out=own)
            else:
                drawn = self.noise.rvs(size=own.shape, random_state=rngs[at])
                own[:] = (drawn - self.noise_mean) / self.noise_sd
        return noise


def _runs_in_a_batch_of_rounds(model: Model) -> int:
    most = min(_MOST_RUNS, _MOST_STREAMS // model.sigma.size)
    if model.paired:
        most = min(most, _MOST_PAIRED_RUNS)
    if model.geometry.redundant:
        most = min(most, _MOST_WEIGHTS // (model.sigma.size * len(model.geometry.basis)))
    return max(most, 1)


def _standardisation(truth: Truth, noise: Any) -> tuple[float, float]:
    if noise is None:
        return 0.0, 1.0
    if truth.pool is not None:
        raise InputError("noise does not apply to an instance that resamples a table's rows")
    try:
        mean = float(noise.mean())
        sd = float(noise.std())
        noise.rvs(size=(1, 1), random_state=np.random.default_rng(0))
    except (AttributeError, TypeError, ValueError):
        raise InputError(
            f"noise must be a frozen distribution such as scipy.stats.t(3); got {noise!r}"
        ) from None
    if not (np.isfinite(mean) and 0 < sd < np.inf):
        raise InputError(f"noise needs a finite, positive variance, to be rescaled; its sd is {sd}")
    return mean, sd
