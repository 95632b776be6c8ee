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
    while True:
        plan = method.ask()
        if not plan.any():
            return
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

    def oldest() -> tuple[int, Any]:
        number, future = waiting[0]
        result = future.result()
        waiting.popleft()  # Only now, so that Ctrl-C during the wait does not lose the job.
        return number, result

    try:
        for number, job in enumerate(jobs):
            future = executor.submit(_once, uuid.uuid4().hex, work, *job)
            waiting.append((number, future))
            if len(waiting) >= _IN_FLIGHT:
                yield oldest()
        while waiting:
            yield oldest()
    except (Exception, KeyboardInterrupt) as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        if on_dask and not interrupted:
            begun = list(waiting)
        else:
            begun = [(number, future) for number, future in waiting if not future.cancel()]
        for number, future in begun:
            if interrupted and not future.done():
                continue
            if future.exception() is None:  # This waits for it to end.
                yield number, future.result()
        raise
    finally:
        for _, future in waiting:
            future.cancel()


def progress_bar(progress: bool | None, unit: str, total: int | None = None) -> Any:
    """By default the bar appears only in a terminal or a notebook, and after a few seconds."""
    with warnings.catch_warnings(action="ignore"):  # It warns of a notebook without ipywidgets.
        from tqdm.auto import tqdm

    hidden = None  # This leaves it to tqdm.
    if progress is not None:
        hidden = not progress
    elif quiet():
        hidden = True
    return tqdm(total=total, unit=f" {unit}", disable=hidden, delay=0 if progress else 3)
