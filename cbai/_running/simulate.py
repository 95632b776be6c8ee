"""Many replications of a method on an instance."""

import math
import multiprocessing
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Executor, Future
from contextlib import closing
from typing import Any

import numpy as np
import pandas as pd

from cbai._checks import Seed, root_seed, whole_number
from cbai._instances.instance import Instance, truth_of
from cbai._running.loop import check_executor, in_order, progress_bar
from cbai._running.options import check_options, sample_counts
from cbai._running.replication import Replicator

_WORTH_PROCESSES = 4.0  # seconds of work; starting the workers takes about two
_WAITING_A_CORE = 16  # batches; enough that one long batch leaves no core idle


def simulate(
    instance: Instance,
    method: str | Callable[..., int] = "dsr",
    delta: float = 0.1,
    replications: int = 1000,
    *,
    rng: Seed = None,
    threshold: str | Callable[[int, float], float] | None = None,
    noise: Any = None,
    max_samples: int | None = None,
    budget: float | None = None,
    executor: Executor | None = None,
    record: bool | Sequence[int] = False,
    progress: bool | None = None,
) -> pd.DataFrame:
    """Run a method many times on an instance, with the same code as :func:`identify`.

    Parameters
    ----------
    noise
        A frozen ``scipy.stats`` distribution with a finite variance, which is shifted and scaled to
        the instance's means and `sd`. By default Gaussian, or a table's resampled rows.
    executor
        Any ``concurrent.futures.Executor``. By default long work uses every core, unless the rule
        or the threshold is your own. Replication r depends on the seed and r alone.
    method, delta, rng, threshold, max_samples, budget, record, progress
        As in :func:`identify`.

    Returns
    -------
    DataFrame
        A row a replication: ``samples``, ``stopped`` (with a certificate) and ``correct`` (the
        final leaders, within the tolerances, and not by their position alone). A confident error is
        ``stopped & ~correct``. ``"rounds"`` adds ``rounds`` and ``misfit``; a cost or a budget adds
        ``spent``; `record` adds ``path``.

    Examples
    --------
    >>> runs = cbai.simulate(cbai.example("two_by_four"), "dsr", 0.1, replications=100, rng=0)
    >>> print(runs.samples.mean().round(-3), runs.correct.mean() >= 0.9)
    4000.0 True
    """
    truth = truth_of(instance)
    options = check_options(
        truth.model,
        method,
        delta,
        threshold=threshold,
        max_samples=max_samples,
        budget=budget,
        record=record,
    )
    replicator = Replicator(truth, options, noise, root_seed(rng))
    return _replicate(replicator, replications, executor, progress)


def pci_curve(
    instance: Instance,
    budgets: Sequence[int],
    method: str | Callable[..., int] = "dsr",
    replications: int = 1000,
    *,
    rng: Seed = None,
    threshold: str | Callable[[int, float], float] | None = None,
    noise: Any = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """The probability of correct identification after each of several fixed numbers of samples.

    A per-sample rule runs on without stopping, unless it is given a `threshold`. ``"rounds"`` stops
    as usual; its answer is the one after its last whole round within the budget, so a budget too
    small for one round scores 0, with a warning. Stopping is at δ = 0.1. A leader that was picked
    by a tie or by missing data is never counted as right. The rest is as in :func:`simulate`.

    Returns
    -------
    DataFrame
        A row a budget: ``budget``, ``pci`` and its standard error ``se``.

    Examples
    --------
    >>> curve = cbai.pci_curve(cbai.example("two_by_four"), [20, 2000], replications=100, rng=0)
    >>> (curve.pci > 0.9).tolist()
    [False, True]
    """
    truth = truth_of(instance)
    counts = sample_counts("budgets", budgets)
    options = check_options(
        truth.model,
        method,
        delta=0.1,
        threshold=threshold,
        max_samples=counts.max(),
        budget=None,
        record=counts,
        stopping=False,
    )
    if options.rule is None:  # A round cut short would differ from the one that a longer run takes.
        options = options._replace(cap=2 * options.cap)
    replicator = Replicator(truth, options, noise, root_seed(rng))
    paths = _replicate(replicator, replications, executor, progress).path
    first_round = 0
    if options.rule is None and len(paths[0].samples) > 1:  # A sole arm may need no round.
        first_round = paths[0].samples[1]
    if counts.min() < first_round:
        warnings.warn(
            f"pci is 0 at a budget of {counts[counts < first_round].max():,} or less: 'rounds' has "
            f"no answer until its first round ends, which takes at least {first_round:,} samples. "
            "Use larger budgets, or a per-sample rule such as 'dsr'.",
            stacklevel=2,
        )
    leaders = []
    informed = []
    for path in paths:
        at = path.samples.searchsorted(counts, "right") - 1
        leaders.append(path.leaders[at])
        informed.append(path.informed[at].all(axis=1))
    correct = truth.accepts(np.array(leaders)) & informed
    pci = correct.mean(axis=0)
    se = np.sqrt(pci * (1 - pci) / len(correct))
    return pd.DataFrame({"budget": counts, "pci": pci, "se": se})


def _replicate(
    replicator: Replicator,
    replications: Any,
    executor: Executor | None,
    progress: bool | None,
) -> pd.DataFrame:
    """The user's code may keep state or resist pickling, so by default it runs in this process."""
    numbers = range(whole_number("replications", replications, most=10_000_000))
    check_executor(executor)
    rule = replicator.options.rule
    own_code = rule is not None and (callable(rule.method) or callable(rule.threshold))
    if executor is None and not own_code:
        batches = _on_every_core(replicator, numbers)
    else:
        jobs = ((replicator, batch) for batch in _batches(replicator, numbers, at_least=16))
        batches = (columns for _, columns in in_order(executor, Replicator.batch, jobs))
    done = []
    with progress_bar(progress, "runs", len(numbers)) as bar, closing(batches):
        for batch in batches:
            done.append(batch)
            bar.update(len(batch["samples"]))
    table = {}
    for name in done[0]:
        table[name] = np.concatenate([batch[name] for batch in done])
    return pd.DataFrame(table)


def _batches(replicator: Replicator, numbers: range, at_least: int = 1) -> Iterator[range]:
    """`numbers` in batches: about `at_least` of them, or more if they would be too large."""
    even_share = max(math.ceil(len(numbers) / at_least), 1)
    size = min(replicator.batch_size, even_share)
    for start in range(0, len(numbers), size):
        yield numbers[start : start + size]


def _on_every_core(replicator: Replicator, numbers: range) -> Generator[Any, None, None]:
    """Time one batch here, and start processes if the rest is worth it."""
    import loky

    if replicator.options.rule is not None:  # This compiles, once, before any worker needs it.
        yield replicator.batch(numbers[:1])
        numbers = numbers[1:]
    first = numbers[: replicator.batch_size]
    rest = numbers[replicator.batch_size :]
    started = time.perf_counter()
    cores = loky.cpu_count()
    yield from map(replicator.batch, _batches(replicator, first))
    seconds_left = (time.perf_counter() - started) * len(rest) / max(len(first), 1)
    in_a_worker = multiprocessing.parent_process() is not None
    if seconds_left <= _WORTH_PROCESSES or cores == 1 or in_a_worker:
        yield from map(replicator.batch, _batches(replicator, rest))
        return
    # Unlike the standard pool's, loky's workers do not run the user's script again.
    workers = loky.ProcessPoolExecutor(cores, env={"OMP_NUM_THREADS": "1"})
    waiting: deque[Future[Any]] = deque()
    try:
        for batch in _batches(replicator, rest, at_least=cores):
            waiting.append(workers.submit(replicator.batch, batch))
            if len(waiting) >= _WAITING_A_CORE * cores:
                yield waiting.popleft().result()
        yield from (future.result() for future in waiting)
    finally:  # No future is cancelled first: loky would trip over it, and not kill the workers.
        workers.shutdown(kill_workers=True)
