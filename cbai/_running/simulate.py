"""Many replications of a method on an instance."""

import multiprocessing
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from cbai._checks import Seed, require_type, root_seed, whole_number
from cbai._model.instance import Instance
from cbai._running.options import (
    check_executor,
    check_options,
    in_order,
    progress_bar,
    sample_counts,
)
from cbai._running.replication import Replicator

_WORTH_PROCESSES = 4.0  # seconds of work; starting the workers takes about two


def simulate(
    instance: Instance,
    method: str = "dsr",
    delta: float = 0.1,
    replications: int = 1000,
    *,
    rng: Seed = None,
    threshold: str | None = None,
    noise: Any = None,
    max_samples: int | None = None,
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
        Any ``concurrent.futures.Executor``. By default long work uses every core. Replication r
        depends on the seed and r alone.
    method, delta, rng, threshold, max_samples, record, progress
        As in :func:`identify`.

    Returns
    -------
    DataFrame
        A row a replication: ``samples``, ``stopped`` (with a certificate) and ``correct`` (the
        final leaders, within the tolerances). A confident error is ``stopped & ~correct``.
        ``"rounds"`` adds ``rounds`` and ``misfit``; `record` adds ``path``.

    Examples
    --------
    >>> runs = cbai.simulate(cbai.example("two_by_four"), "dsr", 0.1, replications=100, rng=0)
    >>> print(runs.samples.mean().round(-3), runs.correct.mean() >= 0.9)
    2000.0 True
    """
    require_type("instance", instance, Instance)
    options = check_options(instance.problem, method, delta, threshold, max_samples, record)
    replicator = Replicator(instance, options, noise, root_seed(rng))
    runs = pd.DataFrame(_replicate(replicator, replications, executor, progress))
    runs.insert(2, "correct", instance._accepts(np.array(runs.pop("leaders").tolist())))
    return runs


def pci_curve(
    instance: Instance,
    budgets: Sequence[int],
    method: str = "dsr",
    replications: int = 1000,
    *,
    rng: Seed = None,
    noise: Any = None,
    executor: Executor | None = None,
    progress: bool | None = None,
) -> pd.DataFrame:
    """The probability of correct identification after each of several fixed numbers of samples.

    A per-sample rule runs on without stopping. ``"rounds"`` plans for δ = 0.1 and stops as usual;
    its answer is the one after its last whole round within the budget. The other arguments are as
    in :func:`simulate`.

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
    require_type("instance", instance, Instance)
    counts = sample_counts("budgets", budgets)
    # A round cut short by the cap would differ from the one that a longer run takes.
    cap = int(counts.max()) * (2 if method == "rounds" else 1)
    options = check_options(instance.problem, method, 0.1, None, cap, counts)
    replicator = Replicator(instance, options, noise, root_seed(rng))
    if replicator.rule is not None:
        replicator.rule.setup = replicator.rule.setup._replace(log_odds=np.inf)
    paths = [row["path"] for row in _replicate(replicator, replications, executor, progress)]
    leaders = [path.leaders[path.samples.searchsorted(counts, "right") - 1] for path in paths]
    pci = instance._accepts(np.array(leaders)).mean(axis=0)
    return pd.DataFrame({"budget": counts, "pci": pci, "se": np.sqrt(pci * (1 - pci) / len(paths))})


def _replicate(
    replicator: Replicator, replications: Any, executor: Executor | None, progress: bool | None
) -> list[dict[str, Any]]:
    total = whole_number("replications", replications, most=10_000_000)
    check_executor(executor)
    rows: list[dict[str, Any]] = []
    with progress_bar(progress, "runs", total) as bar:
        if executor is None:
            batches = _on_every_core(replicator, total)
        else:
            batches = _spread(replicator, range(total), executor)
        for batch in batches:
            rows += batch
            bar.update(len(batch))
    return rows


def _spread(replicator: Replicator, numbers: range, executor: Executor | None) -> Iterator[Any]:
    size = min(max(len(numbers) // 100, 1), 1000)
    jobs = ((replicator, numbers[at : at + size]) for at in range(0, len(numbers), size))
    return in_order(executor, Replicator.batch, jobs)


def _on_every_core(replicator: Replicator, total: int) -> Iterator[Any]:
    """Threads for work that is nearly all compiled; processes for the rest, if there is enough."""
    import loky

    yield replicator.batch(range(1))  # This also compiles, once, before any worker needs it.
    started = time.perf_counter()
    yield replicator.batch(range(1, min(4, total)))
    rest, cores = range(4, total), loky.cpu_count()
    seconds = (time.perf_counter() - started) / 3 * len(rest)
    if replicator.compiled:
        with ThreadPoolExecutor(cores) as threads:
            yield from _spread(replicator, rest, threads)
    elif seconds > _WORTH_PROCESSES and cores > 1 and multiprocessing.parent_process() is None:
        # Unlike the standard pool's, loky's workers do not run the user's script again.
        workers = loky.get_reusable_executor(cores, timeout=30, env={"OMP_NUM_THREADS": "1"})
        yield from _spread(replicator, rest, workers)
    else:
        yield from _spread(replicator, rest, None)
