"""The one loop: a method asks, a source samples, and the method is told."""

import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Executor, Future
from contextlib import closing
from typing import Any

import numpy as np

from cbai._checks import InputError, quiet
from cbai._model.model import Samples
from cbai._results.method import Method

_IN_FLIGHT = 1024

Source = Callable[[np.ndarray], Generator[Samples, None, None]]


def run(method: Method, source: Source) -> None:
    while (plan := method.ask()).any():
        with closing(source(plan)) as pieces:
            for samples in pieces:
                method.tell(samples)


def check_executor(executor: Any) -> None:
    if executor is not None and not callable(getattr(executor, "submit", None)):
        raise InputError(f"executor must be a concurrent.futures.Executor; got {executor!r}")


def _once(ticket: str, work: Callable[..., Any], *job: Any) -> Any:
    """The ticket keeps an executor that remembers equal calls, as Dask does, from replaying one."""
    return work(*job)


def in_order(
    executor: Executor | None, work: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]
) -> Generator[tuple[int, Any], None, None]:
    """Each job's number and work(*job). Their order makes results independent of the executor.

    After a failure, jobs not yet begun are cancelled, and those that succeed still come first.
    After Ctrl-C, so do those that were done. Dask's futures do not show which have begun, and
    cancelling one loses its work, so there a failure waits for all that were handed over.
    """
    if executor is None:
        yield from enumerate(work(*job) for job in jobs)
        return
    if hasattr(executor, "get_executor"):  # a Dask client, whose own futures follow other rules
        executor = executor.get_executor()
    on_dask = type(executor).__module__.startswith("distributed.")
    waiting: deque[tuple[int, Future[Any]]] = deque()

    def first() -> tuple[int, Any]:
        result = waiting[0][1].result()
        return waiting.popleft()[0], result

    try:
        for number, job in enumerate(jobs):
            waiting.append((number, executor.submit(_once, uuid.uuid4().hex, work, *job)))
            if len(waiting) >= _IN_FLIGHT:
                yield first()
        while waiting:
            yield first()
    except (Exception, KeyboardInterrupt) as error:
        failed = isinstance(error, Exception)
        begun = [job for job in waiting if (on_dask and failed) or not job[1].cancel()]
        for number, future in begun:
            if (future.done() or failed) and future.exception() is None:
                yield number, future.result()
        raise
    finally:
        for _, future in waiting:
            future.cancel()


def progress_bar(progress: bool | None, unit: str, total: int | None = None) -> Any:
    """By default the bar appears only in a terminal or a notebook, and after a few seconds."""
    with warnings.catch_warnings(action="ignore"):  # It warns of a notebook without ipywidgets.
        from tqdm.auto import tqdm

    hidden = (quiet() or None) if progress is None else not progress
    return tqdm(total=total, unit=f" {unit}", disable=hidden, delay=0 if progress else 3)
