"""Checking the arguments of `Problem`, one function each."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from cbai._checks import InputError, broadcast, finite_array, listing, position
from cbai._model.labelled import Labels, aligned, as_mapping

MOST_PAIRS = 200_000
MOST_ARMS = 5_000
MOST_COMPARISONS = 5_000_000
MOST_FEATURES = 1_000
MOST_FEATURE_ENTRIES = 20_000_000
_TABLE_COLUMNS = ("covariate", "arm", "n", "status", "reason")


def _plain(label: Any) -> Any:
    if type(label) is tuple:
        return tuple(map(_plain, label))
    # Dates and durations take the form in which a DataFrame gives them back.
    if isinstance(label, np.datetime64):
        return pd.Timestamp(label)
    if isinstance(label, np.timedelta64):
        return pd.Timedelta(label)
    return label.item() if isinstance(label, np.number | np.str_ | np.bool_) else label


def labels(argument: str, given: Any, most: int) -> Labels:
    # A set's order changes between runs, and with it the meaning of every array and seed.
    if isinstance(given, str | bytes | set | frozenset) or not isinstance(given, Iterable):
        raise InputError(f"{argument} must be a list of labels; got {given!r}")
    listed = tuple(map(_plain, islice(given, most + 1)))
    if not listed:
        raise InputError(f"{argument} is empty; give at least one label")
    if len(listed) > most:
        raise InputError(f"{argument} has more labels than the limit of {most:,}")
    try:
        counts = Counter(listed)
    except TypeError as error:
        raise InputError(f"{argument}: labels must be hashable, such as tuples: {error}") from None
    for label, count in counts.items():
        equals_itself = (label == label) is True  # NaN does not, and pd.NA gives pd.NA.
        if label is None or not equals_itself:
            raise InputError(f"{argument}: {label!r} cannot be a label; None and NaN mean no arm")
        if count > 1:
            raise InputError(
                f"{argument}: the label {label!r} is repeated; labels must be distinct"
            )
    return listed


def objective(maximize: Any, minimize: Any) -> str:
    name = minimize if maximize is None else maximize
    if (maximize is None) == (minimize is None) or not isinstance(name, str) or not name.strip():
        raise InputError(
            "give one metric's name, as either maximize= or minimize=; "
            f"got maximize={maximize!r}, minimize={minimize!r}"
        )
    return name


def metrics(names: Iterable[str]) -> tuple[str, ...]:
    distinct = tuple(dict.fromkeys(names))
    taken = set(_TABLE_COLUMNS)
    for metric in distinct:
        taken.update([f"{metric}_low", f"{metric}_high"])
    clashes = [metric for metric in distinct if metric in taken]
    if clashes:
        raise InputError(f"metric {listing(clashes)} clashes with a result's column; rename it")
    return distinct


def _entries(argument: str, given: Any, keys: Sequence[Any], what: str) -> list[tuple[int, Any]]:
    """A mapping's values, each with its key's position."""
    given = as_mapping(argument, given, keys)
    if given is None:
        return []
    if not isinstance(given, Mapping):
        raise InputError(f"{argument} must map {what}; got {given!r}")
    places = {key: at for at, key in enumerate(keys)}  # Faster than `position`, for many keys.
    entries = []
    for key, value in given.items():
        place = places[key] if key in places else position(argument, key, keys)
        entries.append((place, value))
    return entries


def tolerance(given: Any, metrics: Sequence[str]) -> dict[str, float]:
    parsed = dict.fromkeys(metrics, 0.0)
    for m, value in _entries("tolerance", given, metrics, "metric names to numbers"):
        amount = finite_array(f"tolerance[{metrics[m]!r}]", value)
        if amount.ndim or amount < 0:
            raise InputError(f"tolerance[{metrics[m]!r}] must be one number >= 0; got {value!r}")
        parsed[metrics[m]] = float(amount)
    return parsed


def ranges(given: Any, metrics: Sequence[str]) -> np.ndarray:
    table = np.tile([-np.inf, np.inf], (len(metrics), 1))
    for m, value in _entries("ranges", given, metrics, "metric names to (low, high)"):
        ends = finite_array(f"ranges[{metrics[m]!r}]", value)
        if ends.shape != (2,) or not ends[1] - ends[0] >= 1e-60:
            raise InputError(
                f"ranges[{metrics[m]!r}] must be (low, high) with low < high; got {value!r}"
            )
        table[m] = ends
    return table


def _by_pair(argument: str, given: Any, arms: Labels, covariates: Labels) -> np.ndarray:
    array = finite_array(argument, aligned(argument, given, covariate=covariates, arm=arms))
    return broadcast(argument, array, (len(covariates), len(arms)), "covariates, arms")


def sigma(given: Any, metrics: Sequence[str], arms: Labels, covariates: Labels) -> np.ndarray:
    table = np.full((len(covariates) * len(arms), len(metrics)), np.nan)
    given = as_mapping("sigma", given, metrics)
    by_metric = given if isinstance(given, Mapping | None) else dict.fromkeys(metrics, given)
    for m, value in _entries("sigma", by_metric, metrics, "metric names to numbers"):
        sd = _by_pair(f"sigma[{metrics[m]!r}]", value, arms, covariates).ravel()
        wrong = (sd < 1e-60) & (sd != 0)
        if wrong.any():
            raise InputError(
                f"sigma[{metrics[m]!r}] must be positive, or 0 for a metric that is the same in "
                f"every run; got {sd[wrong][0]:g}"
            )
        table[:, m] = sd
    return table


def offered(available: Any, arms: Labels, covariates: Labels) -> np.ndarray:
    mask = np.ones((len(covariates), len(arms)), bool)
    for j, listed in _entries("available", available, covariates, "covariates to lists of arms"):
        name = f"available[{covariates[j]!r}]"
        if isinstance(listed, set):  # Here the order means nothing.
            listed = list(listed)
        own = labels(name, listed, len(arms))
        places = [i for i, _ in _entries(name, dict.fromkeys(own), arms, "arms")]
        mask[j] = False
        mask[j, places] = True
    return mask


def cost(given: Any, arms: Labels, covariates: Labels) -> np.ndarray:
    if isinstance(given, Mapping | None):
        by_arm = [1] * len(arms)
        for i, price in _entries("cost", given, arms, "arms to numbers"):
            if finite_array("cost", price).ndim:
                raise InputError(
                    f"cost[{arms[i]!r}] must be one number; got {price!r}. For prices that differ "
                    "by covariate, give a DataFrame or an array of shape (covariates, arms)"
                )
            by_arm[i] = price
        given = by_arm
    prices = _by_pair("cost", given, arms, covariates)
    if prices.min() < 1e-60:
        raise InputError(f"cost must be positive; got {prices.min():g}")
    return prices


def horizon(given: Any, covariates: Labels) -> np.ndarray:
    sizes = np.zeros(len(covariates))
    given = as_mapping("horizon", given, covariates)
    by_covariate = given if isinstance(given, Mapping | None) else dict.fromkeys(covariates, given)
    for j, value in _entries("horizon", by_covariate, covariates, "covariates to numbers"):
        size = finite_array("horizon", value)
        if size.ndim or isinstance(value, bool) or not 1 <= size <= 1e15:
            raise InputError(f"horizon must be a number of samples from 1 to 1e15; got {value!r}")
        sizes[j] = size
    return sizes


def features(given: Any, arms: Labels, covariates: Labels) -> np.ndarray:
    shape = (len(covariates), len(arms))
    if callable(given):
        _require_few_features(np.size(given(arms[0], covariates[0])), shape)
        given = [[given(arm, covariate) for arm in arms] for covariate in covariates]
    else:
        given = aligned("features", given, covariate=covariates, arm=arms, feature=None)
    array = finite_array("features", given)
    if array.ndim != 3 or array.shape[:2] != shape or array.size == 0:
        raise InputError(
            f"features must have shape ({shape[0]}, {shape[1]}, D) for "
            f"(covariates, arms, features); got shape {array.shape}"
        )
    _require_few_features(array.shape[2], shape)
    return array


def _require_few_features(count: int, shape: tuple[int, int]) -> None:
    if count > MOST_FEATURES or count * shape[0] * shape[1] > MOST_FEATURE_ENTRIES:
        raise InputError(
            f"features: {count:,} for each of {shape[0] * shape[1]:,} pairs is past the limit of "
            f"{MOST_FEATURES:,} features or {MOST_FEATURE_ENTRIES:,} entries. "
            "For a mean per pair, leave features out"
        )


def design(given: Any, arms: Labels, covariates: Labels) -> np.ndarray:
    shape = (len(covariates), len(arms))
    given = aligned("design", given, covariate=covariates, arm=arms)
    mask = np.ones(shape) if given is None else finite_array("design", given)
    if mask.shape != shape or not np.isin(mask, (0, 1)).all() or not mask.any():
        raise InputError(
            f"design must be a boolean mask of shape {shape} (covariates, arms) that "
            f"allows some pair; got shape {mask.shape} with values {np.unique(mask)[:4]}"
        )
    return mask.astype(bool)
