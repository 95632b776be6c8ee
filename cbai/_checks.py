"""The package's error, and the argument checks that several layers share."""

import difflib
import numbers
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

# Fourth powers of measurements are summed, and must not overflow.
LARGEST_VALUE = 1e60

Seed = int | np.random.Generator | np.random.SeedSequence | None


class InputError(ValueError):
    """An argument, table or file cannot be used. Nothing was changed.

    Examples
    --------
    >>> try:
    ...     cbai.Problem(arms=["a", "a"], maximize="revenue")
    ... except cbai.InputError as error:
    ...     print(error)
    arms: the label 'a' is repeated; labels must be distinct
    """


def listing(names: Iterable[Any], most: int = 8) -> str:
    """Quote the first few names, or all of them if that would hide only one or two."""
    names = list(names)
    hidden = len(names) - most
    if hidden <= 2:
        return ", ".join(map(repr, names))
    return ", ".join(map(repr, names[:most])) + f" and {hidden:,} more"


def suggestion(wrong: Any, allowed: Sequence[Any]) -> str:
    """Say which name is nearest to a wrong one, and what is allowed."""
    by_text = {str(name).casefold(): name for name in allowed}
    near = difflib.get_close_matches(str(wrong).casefold(), by_text, n=1, cutoff=0.5)
    hint = f"did you mean {by_text[near[0]]!r}? " if near else ""
    return f"{hint}Allowed: {listing(allowed)}"


def position(argument: str, value: Any, allowed: Sequence[Any]) -> int:
    """Find `value` among the allowed ones."""
    try:
        return list(allowed).index(value)
    except ValueError:
        hint = suggestion(value, allowed)
        raise InputError(f"{argument}: {value!r} is unknown; {hint}") from None


def require_type(argument: str, value: Any, *kinds: type) -> None:
    if not isinstance(value, kinds):
        names = " or ".join(f"cbai.{kind.__name__}" for kind in kinds)
        raise InputError(f"{argument} must be a {names}; got {type(value).__name__}")


def shown(value: Any) -> str:
    """A value for a message. Python refuses to print the longest integers."""
    if isinstance(value, int) and abs(value) > 1e100:
        return "a huge integer"
    return repr(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)


def error_rate(delta: Any) -> float:
    if not _is_number(delta) or not 1e-300 <= delta < 0.5:
        raise InputError(
            f"delta must be a number from 1e-300 up to, but not, 0.5; got {shown(delta)}"
        )
    return float(delta)


def spending_limit(budget: Any) -> float:
    if budget is None:
        return np.inf
    if not _is_number(budget) or not (0 < budget <= LARGEST_VALUE or budget == np.inf):
        raise InputError(f"budget must be a positive number below 1e60; got {shown(budget)}")
    return float(budget)


def whole_number(argument: str, value: Any, least: int = 1, most: int = 10**15) -> int:
    if not _is_number(value) or not least <= value <= most or value != int(value):
        raise InputError(
            f"{argument} must be a whole number from {least} to {most:,}; got {shown(value)}"
        )
    return int(value)


def finite_array(argument: str, value: Any, allow_nan: bool = False) -> np.ndarray:
    """Copy `value` into a float array."""
    try:
        array = np.array(value, dtype=float, order="C")
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{argument} must be numbers in a regular array: {error}") from None
    bad = np.abs(array) > LARGEST_VALUE
    if not allow_nan:
        bad |= np.isnan(array)
    if bad.any():
        index = tuple(np.argwhere(bad)[0].tolist())
        found = "NaN" if np.isnan(array[index]) else array[index]
        where = f" at index {index}" if array.ndim else ""
        raise InputError(f"{argument} must be finite and below 1e60 in size; got {found}{where}")
    return array


def broadcast(argument: str, array: np.ndarray, shape: tuple[int, ...], axes: str) -> np.ndarray:
    try:
        return np.broadcast_to(array, shape).copy()
    except ValueError:
        raise InputError(
            f"{argument} must be a number or have shape {shape} ({axes}); got shape {array.shape}"
        ) from None


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"path must be a file's path; got {path!r}")
    return Path(path).expanduser()


def read_only(array: np.ndarray) -> np.ndarray:
    view = array.view()
    view.setflags(write=False)
    return view


def root_seed(rng: Seed) -> int:
    """Reduce any accepted `rng` to one integer, from which every stream is derived."""
    try:
        return int.from_bytes(np.random.default_rng(rng).bytes(16), "little")
    except (TypeError, ValueError):
        raise InputError(
            f"rng must be None, a non-negative integer or a NumPy Generator; got {rng!r}"
        ) from None


def stream(seed: int, *key: int) -> np.random.Generator:
    """The random stream of one piece of work: the same wherever and whenever that work runs."""
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=key))


def quiet() -> bool:
    """Whether notices and automatic progress bars are switched off."""
    return bool(os.environ.get("CBAI_QUIET"))
