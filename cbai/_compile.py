"""How kernels are compiled: on first use, with a notice, and cached on disk."""

import hashlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Numba compiles a kernel again for each constant passed to it; this makes one an ordinary integer.
as_index = cast(Callable[[Any], int], np.int64)


def quiet() -> bool:
    """Whether notices and automatic progress bars are switched off."""
    return bool(os.environ.get("CBAI_QUIET"))


def _source_stamp() -> str:
    sources = (path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    compiled = (text for text in sources if b"@kernel" in text or b"@inlined" in text)
    return hashlib.sha256(b"".join(compiled)).hexdigest()[:8]


_STAMP = _source_stamp()


def _compile(function: Function, **options: Any) -> Function:
    # Numba's cache misses edits to a kernel's callees in other files, so the stamp of all
    # compiled source goes into the name under which it is cached.
    function.__qualname__ += f"_{_STAMP}"
    options.update(nogil=True, error_model="numpy")
    try:
        return cast(Function, numba.njit(function, cache=True, **options))
    except RuntimeError:  # Neither the install folder nor the user's cache folder is writable.
        return cast(Function, numba.njit(function, **options))


def kernel(function: Function) -> Function:
    """Compile a function of arrays."""
    return _compile(function)


def inlined(function: Function) -> Function:
    """Compile a function of the innermost loops, which may not allocate arrays.

    Without reference counting and call overhead, these run several times faster.
    """
    return _compile(function, forceinline=True, _nrt=False)


def plain_too(function: Function) -> Function:
    """Compile a function where a kernel calls it; from Python it stays plain NumPy."""
    return cast(Function, register_jitable(function))


class _Notice(event.Listener):
    """Explains the pause, once, when a kernel is not in the cache."""

    given = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("cbai.") and not self.given and not quiet():
            self.given = True
            print("cbai: compiling for first use (up to 30 s; then cached)", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Numba requires this method; there is nothing to report."""


event.register("numba:compile", _Notice())
