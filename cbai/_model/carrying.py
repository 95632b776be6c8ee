"""Carrying a problem's arguments over to other arms or covariates, for `Problem.replace`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbai._checks import InputError, listing
from cbai._model.labelled import NEW, Labels, earlier_positions

Axes = tuple[Labels, Labels]  # the covariates and the arms


def carried_by_pair(name: str, values: Any, before: Axes, now: Axes) -> Any:
    """The argument `name`, which has a value for each pair, laid out for the labels `now`."""
    if not np.ndim(values):
        return values
    for axis, kind in enumerate(["covariate", "arm"]):
        places = earlier_positions(before[axis], now[axis])
        if NEW in places:
            all_share_it = (values == values.take([0], axis)).all()
            if name == "features" or not all_share_it:
                raise _nothing_gives(name, kind, now[axis][places.index(NEW)])
        values = values.take(places, axis)  # NEW takes the last, which is like the others.
    return values


def carried_by_name(
    old: dict[str, Any], arms: Labels, covariates: Labels, changes: Mapping[str, Any]
) -> dict[str, Any]:
    """Those of the `old` arguments that name arms or covariates and are not in `changes`."""
    arm_now = _new_names(old["arms"], arms)
    covariate_now = _new_names(old["covariates"], covariates)
    carried: dict[str, Any] = {}
    if "control" not in changes:
        carried["control"] = arm_now.get(old["control"], old["control"])

    kept = set(covariate_now.values())
    added = [covariate for covariate in covariates if covariate not in kept]
    for name in ("constraints", "available", "horizon"):
        own = old[name]
        if name in changes or not isinstance(own, dict):
            continue
        carried[name] = {covariate_now[c]: own[c] for c in own if c in covariate_now}
        some_dropped = len(carried[name]) < len(own)
        if added and some_dropped:  # The new covariate may be the old one under another name.
            raise _nothing_gives(name, "covariate", added[0])

    offers = carried.get("available", {})
    for covariate, offer in offers.items():
        offers[covariate] = [arm_now[arm] for arm in offer if arm in arm_now]
    if offers and len(arm_now) < len(arms):
        raise InputError(
            f"replace: nothing says whether the new arms are on offer in {listing(offers)}; "
            "pass available= too"
        )
    return carried


def _new_names(before: Labels, now: Labels) -> dict[Any, Any]:
    """What each old label that remains is now called."""
    places = earlier_positions(before, now)
    return {before[place]: label for place, label in zip(places, now) if place != NEW}


def _nothing_gives(name: str, kind: str, label: Any) -> InputError:
    return InputError(
        f"replace: nothing gives the {name} of the new {kind} {label!r}; pass {name}= too"
    )
