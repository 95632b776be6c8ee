"""Rows that go missing by their outcome void every guarantee. Counts are the only sign of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cbai._checks import InputError, finite_array, position
from cbai._model.model import Model
from cbai._results.verdict import FOR_THE_ANALYST
from cbai._rounds.ledger import Ledger
from cbai._rounds.moments import COUNT
from cbai._rounds.rounds import Rounds
from cbai._samples.rows import Rows

_LEVEL = 1e-4  # of each test, which is repeated at every look
_NEARLY = 0.1  # how far a count may be from an equal share, as a part of it
_VOID = "Lost results are seldom typical ones, so even a small loss can make the wrong option win"
_OFF_SPLIT = (
    f"That is too far off to be chance, so some may have been lost. {_VOID}. "
    "Ask for the lost results to be found, or for the intended split to be checked."
)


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
    unnamed = np.isnan(shares.ravel()) & model.offered
    if unnamed.any():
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
    """A reason to withhold the answer, if the counts by pair are plainly not those intended."""
    if not intended.any():
        return None
    shortage = _shortage(model, _with_total(model, came), _with_total(model, intended))
    if shortage is None:
        return None
    return (
        f"The split is not as intended: {shortage}. {_OFF_SPLIT} "
        f"{FOR_THE_ANALYST} This is a sample ratio mismatch. "
        "Give cbai.analyze the whole log, with the lost rows or with the shares= that were meant. "
        "Or tell a study the mended periods again, with replace=True and their shares=."
    )


def nearly_equal_split(ledger: Ledger) -> str | None:
    """Likewise where no shares are known: hardly anyone means a split of 51 to 49.

    A round is set against equal shares for the arms that ran in it. It is left out if it plainly
    had a quite different split, as the first days of a ramp do.
    """
    model = ledger.model
    if model.paired or not ledger.rounds:
        return None
    pairs = np.concatenate([old.pairs for old in ledger.rounds])
    counts = np.concatenate([old.moments[COUNT, :, 0] for old in ledger.rounds])
    rounds = np.repeat(range(len(ledger.rounds)), [len(old.pairs) for old in ledger.rounds])
    # A group is one covariate in one round.
    groups = pd.factorize(rounds * model.shape[0] + pairs // len(model.arms))[0]
    equal = (np.bincount(groups, counts) / np.bincount(groups))[groups]
    is_far = np.abs(counts - equal) >= np.maximum(_NEARLY * equal, 2 * np.sqrt(equal))
    is_kept = (np.bincount(groups, is_far) == 0)[groups]

    came = _with_total(model, np.bincount(pairs, counts * is_kept, model.n_pairs))
    intended = _with_total(model, np.bincount(pairs, equal * is_kept, model.n_pairs))
    is_near = (np.abs(came - intended) <= _NEARLY * intended).all(axis=1, keepdims=True)
    shortage = _shortage(model, came * is_near, intended * is_near)
    if shortage is None:
        return None
    return (
        f"The split is nearly equal, but not quite: {shortage}. {_OFF_SPLIT} "
        f"{FOR_THE_ANALYST} This is a sample ratio mismatch. "
        "If this split was meant, give it as shares=."
    )


def _with_total(model: Model, counts: np.ndarray) -> np.ndarray:
    """Counts by pair as a row for each covariate, and a last row for all together."""
    by_covariate = counts.reshape(model.shape)
    return np.vstack([by_covariate, by_covariate.sum(axis=0)])


def _shortage(model: Model, came: np.ndarray, intended: np.ndarray) -> str | None:
    """The arm that lacks most, if any row fails the likelihood ratio χ² test."""
    from scipy.special import chdtrc, kl_div

    # An arm with no share may get a stray sample.
    deviance = 2 * kl_div(came, np.where(intended > 0, intended, came > 0)).sum(axis=1)
    df = np.maximum((came + intended > 0).sum(axis=1) - 1, 1)
    chance = chdtrc(df, np.maximum(deviance, 0))
    if chance.min() * len(chance) > _LEVEL:
        return None
    j = int(chance.argmin())
    i = int((came[j] - intended[j]).argmin())
    where = f" in {model.covariates[j]!r}" if 1 < len(model.covariates) > j else ""
    return (
        f"arm {model.arms[i]!r}{where} has {came[j, i]:,.0f} samples where about "
        f"{intended[j, i]:,.0f} were expected"
    )


def lacking_held_items(rounds: Rounds, blocks: np.ndarray) -> str | None:
    """A reason to withhold the answer, if an arm lacks items in the marked pairs' open rounds.

    A plan may give an arm fewer of the items, but no others.
    """
    model = rounds.model
    if not model.paired:
        return None
    pairs, _, items = rounds.all_held()
    items = np.asarray(items)[blocks[pairs]]
    pairs = pairs[blocks[pairs]]
    told, n_items = _count_items(model, pairs, items)
    one_has_all = told.reshape(model.shape).max(axis=1).repeat(len(model.arms)) == n_items
    is_planned = (rounds.planned > 0) & one_has_all
    due = np.where(is_planned, np.minimum(rounds.planned, n_items), n_items)
    return _lacking(model, told, due * (told > 0))


def require_items_in_periods(model: Model, rows: Rows, names: list[str]) -> None:
    """Each period ends its round at once, so its paired arms must have the same items.

    An arm may join late. From its first period on it owes every item, also of a period it lacks.
    """
    if not model.paired:
        return
    has_begun = np.zeros(model.n_pairs, bool)
    for period, own in sorted(pd.Series(rows.periods).groupby(rows.periods).indices.items()):
        told, n_items = _count_items(model, rows.pairs[own], rows.units[own])
        has_begun |= told > 0
        reason = _lacking(model, told, n_items * has_begun)
        if reason:
            raise InputError(f"{rows.table.source}, period {names[period]!r}: {reason}")


def _count_items(
    model: Model, pairs: np.ndarray, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By pair: the items that it has, and those that any arm of its covariate has."""
    n_arms = len(model.arms)
    distinct = pd.DataFrame({"covariate": pairs // n_arms, "item": items}).drop_duplicates()
    n_items = np.bincount(distinct["covariate"], minlength=model.shape[0]).repeat(n_arms)
    return np.bincount(pairs, minlength=model.n_pairs), n_items


def _lacking(model: Model, told: np.ndarray, due: np.ndarray) -> str | None:
    lacking = (due - told) * model.offered
    if lacking.max() <= 0:
        return None
    pair = int(lacking.argmax())
    return (
        f"Of {due[pair]:,} paired items, {lacking[pair]:,} are missing for {model.name(pair)}, and "
        f"no plan explains it. {_VOID}. Add their rows, giving a failed item the score of a "
        "failure, or take the arm off offer."
    )
