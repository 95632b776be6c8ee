"""Putting values where their labels say, and never merely where they stand."""

from collections.abc import Sequence
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from cbai._checks import InputError, listing

Labels = tuple[Any, ...]
SOLE_COVARIATE = "all"
NEW = -1  # the earlier position of a label that had none
_PANDAS = (pd.Series, pd.DataFrame)


def as_mapping(argument: str, given: Any, keys: Sequence[Any]) -> Any:
    """A Series indexed by some of `keys`, or a DataFrame with such columns, as a dict."""
    if not isinstance(given, _PANDAS):
        return given
    index = given.axes[-1]
    if _is_default(index) or set(index).isdisjoint(keys):
        return given
    if not index.is_unique:
        repeated = index[index.duplicated()]
        raise InputError(f"{argument}: the label {repeated[0]!r} is repeated")
    return dict(given.items())


def aligned(argument: str, given: Any, **axes: Labels | None) -> Any:
    """A Series or DataFrame, or a list of them, as an array whose axes follow `axes`.

    An axis that it lacks gets length 1. An axis without labels, None, is taken as it stands.
    """
    names = list(axes)
    if isinstance(given, list | tuple) and len(names) > 1:
        inner_axes = {name: axes[name] for name in names[1:]}
        return [aligned(argument, part, **inner_axes) for part in given]
    if not isinstance(given, _PANDAS):
        return given
    for reading in _readings(given, len(names)):
        places = [_places(given, own, names[axis], axes) for own, axis in enumerate(reading)]
        if all(places):
            in_order = given.to_numpy()[np.ix_(*places)]
            lacking_axes = (1,) * (len(names) - given.ndim)
            padded = in_order.reshape(in_order.shape + lacking_axes)
            return np.moveaxis(padded, range(given.ndim), reading)
    from_a_groupby = given.ndim == 1 and given.index.nlevels == 2 and given.index.is_unique
    if from_a_groupby:
        return aligned(argument, given.unstack(), **axes)
    found = " by ".join(f"[{listing(index)}]" for index in given.axes)
    wanted = "; ".join(f"the {name}s are {listing(own)}" for name, own in axes.items() if own)
    raise InputError(
        f"{argument}: the labels {found} do not show what each value is for ({wanted}). "
        "Label the values with these, or pass .to_numpy() to go by position"
    )


def _readings(given: Any, n_axes: int) -> list[tuple[int, ...]]:
    """The ways to say which of our axes each of its own is, beginning with our last ones."""
    readings = list(permutations(range(n_axes), given.ndim))
    readings.sort(key=lambda reading: (-min(reading), reading))
    unlabelled = all(_is_default(index) for index in given.axes)
    if unlabelled:  # Then its axes can only be our last ones, in their order.
        return readings[:1]
    return readings


def _is_default(index: pd.Index) -> bool:
    return index.name is None and index.equals(pd.RangeIndex(len(index)))


def _places(given: Any, own: int, name: str, axes: dict[str, Labels | None]) -> list[int]:
    """Where the axis `own` of `given` holds each label of `name`. Empty if it is not that axis."""
    index = given.axes[own]
    labels = axes[name]
    in_turn = list(range(len(index)))
    if index.name in axes and index.name != name:
        return []
    if labels is None:
        return in_turn if own == given.ndim - 1 else []
    if labels == (SOLE_COVARIATE,) and given.ndim == 2 and len(index) == 1:
        return in_turn  # Nobody chose that name, so a frame need not use it.
    place = dict(zip(index, in_turn))
    if len(index) == len(labels) and place.keys() == set(labels):
        found = [place[label] for label in labels]
        # For the arms [1, 0], pandas' own 0 and 1 could be labels or positions.
        is_ambiguous = _is_default(index) and found != in_turn
        return [] if is_ambiguous else found
    if _is_default(index) and len(index) in (1, len(labels)):
        return in_turn
    return []


def earlier_positions(old: Labels, new: Labels) -> list[int]:
    """Where each label of `new` stood in `old`, or NEW.

    If there are as many as before and all are new, they are new names. One new label among old
    ones could be a new name or another arm, so it inherits nothing.
    """
    place = {label: at for at, label in enumerate(old)}
    if len(old) == len(new) and place.keys().isdisjoint(new):
        return list(range(len(new)))
    return [place.get(label, NEW) for label in new]
