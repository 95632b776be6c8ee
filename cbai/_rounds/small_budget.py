"""A warning, before anything is spent, of a budget that would end before the bounds begin."""

import warnings

import numpy as np

from cbai._checks import listing
from cbai._model.model import Model
from cbai._rounds.noise import TRUSTED_NU

# For Gaussian noise ν is about a third of the samples. Skewed noise needs more.
_SAMPLES_FOR_TRUST = round(3 * TRUSTED_NU)


def warn_of_small_budget(model: Model, budget: float) -> None:
    """On a larger design the pairs' noise is pooled, so that none needs samples of its own."""
    is_estimated = np.isnan(model.sigma).all(axis=0) & np.isinf(model.ranges[:, 1])
    if model.geometry.redundant or not is_estimated.any():
        return
    design = model.geometry.design
    needed = _SAMPLES_FOR_TRUST * model.cost[design].sum()
    if budget >= needed:
        return
    metrics = listing(metric for metric, own in zip(model.metrics, is_estimated) if own)
    warnings.warn(
        f"budget={budget:,.10g} is likely to be spent with few bounds or none. The noise of "
        f"{metrics} is estimated, so unless it is a 0/1 outcome, a pair has no bound before about "
        f"{_SAMPLES_FOR_TRUST} samples. For {len(design):,} pairs, that alone costs "
        f"{needed:,.10g}. Raise the budget, try fewer arms, or give sigma= or ranges=",
        stacklevel=3,
    )
