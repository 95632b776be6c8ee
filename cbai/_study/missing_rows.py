"""Rows that go missing by their outcome void every guarantee. Counts are the only sign of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cbai._checks import InputError, finite_array, position
from cbai._model.model import Model
from cbai._samples.rows import Rows

_LEVEL = 1e-4  # of each test, which is repeated at every look
_VOID = "If rows go missing by their outcome, the answer can be wrong"


def read_shares(given: Any, model: Model) -> np.ndarray:
    """By pair, from a mapping by arm, such a mapping for each covariate, or a table of `split`."""
    if isinstance(given, pd.DataFrame) and {"covariate", "arm", "share"} <= set(given):
        groups = given.groupby("covariate", sort=False)
        given = {covariate: dict(zip(own.arm, own.share)) for covariate, own in groups}
    given = given.to_dict() if isinstance(given, pd.Series) else given
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"shares must map each arm to its intended share; got {given!r:.80}")
    if not all(isinstance(own, Mapping) for own in given.values()):
        given = dict.fromkeys(model.covariates, given)
    shares = np.full(model.shape, np.nan)
    for covariate, own in given.items():
        arms = [position("shares: arm", arm, model.arms) for arm in own]
        values = finite_array("shares", list(own.values()))
        if values.ndim != 1 or (values < 0).any() or not values.any():
            raise InputError(f"shares must be numbers >= 0, and not all 0; got {own!r:.80}")
        shares[position("shares: covariate", covariate, model.covariates), arms] = values
    if (unnamed := np.isnan(shares.ravel()) & model.offered).any():
        raise InputError(f"shares has no share for {model.name(int(unnamed.argmax()))}")
    return np.nan_to_num(shares.ravel())


def arrivals_of(model: Model, rows: Rows, shares: np.ndarray) -> np.ndarray:
    """(2, pairs): the samples that came, and those intended. Both are 0 where no share is set."""
    came = np.bincount(rows.pairs, rows.counts, model.n_pairs).reshape(model.shape)
    shares = (shares * model.offered).reshape(model.shape)
    total = shares.sum(axis=1, keepdims=True)
    intended = came.sum(axis=1, keepdims=True) * shares / np.where(total > 0, total, 1)
    return np.reshape([came * (total > 0), intended], (2, -1))


def off_its_shares(model: Model, came: np.ndarray, intended: np.ndarray) -> str | None:
    """The likelihood ratio χ² test of the counts, in each covariate and in all together."""
    from scipy.special import chdtrc, kl_div

    by_covariate = (counts.reshape(model.shape) for counts in (came, intended))
    came, intended = (np.vstack([counts, counts.sum(axis=0)]) for counts in by_covariate)
    # An arm with no share may get a stray sample.
    deviance = 2 * kl_div(came, np.where(intended > 0, intended, came > 0)).sum(axis=1)
    chance = chdtrc(np.maximum((came + intended > 0).sum(axis=1) - 1, 1), deviance)
    if chance.min() * len(chance) > _LEVEL:
        return None
    j = int(chance.argmin())
    i = int((came[j] - intended[j]).argmin())
    where = f" in {model.covariates[j]!r}" if 1 < len(model.covariates) > j else ""
    return (
        f"The split does not match its shares (a sample ratio mismatch): arm {model.arms[i]!r}"
        f"{where} has {came[j, i]:,.0f} samples where about {intended[j, i]:,.0f} were intended. "
        f"{_VOID}. Find the lost rows or, if another split was meant, give it as shares=."
    )


def lacking_items(
    model: Model, pairs: np.ndarray, items: np.ndarray, planned: np.ndarray
) -> str | None:
    """Of one round of paired samples. A plan may give an arm fewer of the items, but no others."""
    n_arms, told = len(model.arms), np.bincount(pairs, minlength=model.n_pairs)
    covariates = pd.DataFrame({"covariate": pairs // n_arms, "item": items}).drop_duplicates()
    n_items = np.bincount(covariates["covariate"], minlength=model.shape[0]).repeat(n_arms)
    one_has_all = told.reshape(model.shape).max(axis=1).repeat(n_arms) == n_items
    due = np.where((planned > 0) & one_has_all, np.minimum(planned, n_items), n_items)
    lacking = (due - told) * (told > 0) * model.offered
    if lacking.max() <= 0:
        return None
    pair = int(lacking.argmax())
    return (
        f"Of {due[pair]:,} paired items, {lacking[pair]:,} are missing for {model.name(pair)}, and "
        f"no plan explains it. {_VOID}. Give a failed item the score of a failure."
    )
