"""The only module that imports Numba. It compiles a rule on first use, and caches it on disk."""

import inspect
import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

import numba
import numpy as np
from numba.core import event
from numba.extending import overload_method, register_jitable

from cbai._checks import quiet
from cbai._rules import dsr, stopping
from cbai._rules.kernels import (
    baselines,
    dsr_twin,
    each_sample,
    matrices,
    on_basis,
    on_larger_design,
    records,
)
from cbai._rules.kernels.records import NEEDS_CHOICE, NO_POINT, READY, Run

_MODULES = (
    records,
    matrices,
    on_basis,
    on_larger_design,
    each_sample,
    dsr_twin,
    baselines,
    stopping,
)
_SOURCE = "".join(map(inspect.getsource, (*_MODULES, dsr)))  # The twin reads constants of `dsr`.
# `_nrt` is private to Numba. It turns off reference counts, which the loop does not need, since it
# allocates nothing. Without it the results are the same, and take a third longer.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_INNER = _OPTIONS | {"no_cfunc_wrapper": True}  # Only compiled code calls these.
_INLINE = _INNER | {"forceinline": True}
_REORDER = _INNER | {"fastmath": {"reassoc", "contract"}}  # A sum may go several terms at a time.


class _Notice(event.Listener):
    """Explains the pause, once, when the loop is not in the cache."""

    given = False

    def on_start(self, started: Any) -> None:
        if (
            started.data["dispatcher"].py_func.__module__ == __name__
            and not self.given
            and not quiet()
        ):
            self.given = True
            print("cbai: compiling for first use (some seconds; then cached)", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Numba requires this method; there is nothing to report."""


def compiled(choose: Callable[[Run], int], batch: Run) -> Callable[[Run, np.ndarray, int], None]:
    """The loop over samples, for the rule `choose` and batches like this one.

    It is bound to their types, since working those out at each call takes longer than a sample.
    """
    kind: Any = type(batch)
    return _loop(choose, kind).compile((numba.typeof(batch), numba.intp[::1], numba.intp))


@cache
def _loop(choose: Callable[[Run], int], kind: Any) -> Any:
    source = _SOURCE

    def visit(batch: Run, runs: np.ndarray, steps: int) -> None:
        """Give each of `runs` up to `steps` samples. With no steps, report its thresholds."""
        # Numba's cache watches this file alone, but its key includes what a function closes over.
        source  # noqa: B018
        for i in range(len(runs)):
            run = kind(batch.head[runs[i]], *batch.arrays_of(runs[i]))
            if steps == 0:
                each_sample.report_thresholds(run)
            for _ in range(steps):
                run.head.status = each_sample.take_sample(run)
                if run.head.status == NEEDS_CHOICE:
                    run.head.next = choose(run)
                    run.head.status = NEEDS_CHOICE if run.head.next == NO_POINT else READY
                if run.head.status != READY:
                    break

    visit.__qualname__ = f"{choose.__name__}_{kind.__name__}"  # for cache files of its own
    try:
        return numba.njit(visit, cache=True, nogil=True, **_OPTIONS)
    except RuntimeError:  # Neither the install folder nor the user's cache folder is writable.
        return numba.njit(visit, nogil=True, **_OPTIONS)


def _register_method(name: str) -> None:
    """Let compiled code call a method of `Run`, as the run's own class defines it."""

    options: dict[str, Any] = {"strict": False, "jit_options": _INLINE}

    @overload_method(numba.types.BaseNamedTuple, name, **options)
    @wraps(getattr(Run, name))  # Numba reads the signature.
    def _(self: Any, *arguments: Any) -> Any:
        return getattr(self.instance_class, name, None)


for module in _MODULES:
    for _, function in inspect.getmembers(module, inspect.isfunction):
        if function.__module__ == module.__name__:
            register_jitable(**(_REORDER if module is matrices else _INLINE))(function)
for name in vars(Run):
    if not name.startswith("_"):
        _register_method(name)
event.register("numba:compile", _Notice())
