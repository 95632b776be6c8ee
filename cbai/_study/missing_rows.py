"""Rows that go missing by their outcome void every guarantee. Counts are the only sign of it."""

from collections.abc import Mapping
from typing import Any, NamedTuple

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


class Arrivals(NamedTuple):
    """By pair: how samples were meant to be split between the arms, and how they were."""

    shares: np.ndarray  # of the last `split`, or 0 if a plan has followed it
    came: np.ndarray  # the samples that came under any shares
    intended: np.ndarray  # the same samples, split as those shares said

    def plus(self, model: Model, counts: np.ndarray, shares: np.ndarray) -> "Arrivals":
        """With more samples, which came under these shares. A covariate without any is left out."""
        counts = counts.reshape(model.shape)
        shares = np.where(model.offered, shares, 0).reshape(model.shape)
        total = shares.sum(axis=1, keepdims=True)
        came = np.where(total > 0, counts, 0)
        intended = counts.sum(axis=1, keepdims=True) * shares / np.where(total > 0, total, 1)
        return self._replace(
            came=self.came + came.ravel(), intended=self.intended + intended.ravel()
        )


def read_shares(given: Any, model: Model) -> np.ndarray:
    """By pair, from a mapping by arm, such a mapping for each covariate, or a table of `split`."""
    if isinstance(given, pd.DataFrame) and {"covariate", "arm", "share"} <= set(given):
        groups = given.groupby("covariate", sort=False)
        given = {covariate: dict(zip(own.arm, own.share)) for covariate, own in groups}
    if isinstance(given, pd.Series):
        given = given.to_dict()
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
        j = position("shares: covariate", covariate, model.covariates)
        shares[j, arms] = values
    unnamed = np.isnan(shares.ravel()) & model.offered
    if unnamed.any():
        raise InputError(f"shares has no share for {model.name(int(unnamed.argmax()))}")
    return np.nan_to_num(shares.ravel())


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
    sizes = [len(old.pairs) for old in ledger.rounds]
    round_numbers = np.repeat(np.arange(len(sizes)), sizes)
    covariates = pairs // len(model.arms)
    # A group is one covariate in one round.
    groups, _ = pd.factorize(round_numbers * len(model.covariates) + covariates)
    mean_counts = np.bincount(groups, weights=counts) / np.bincount(groups)
    equal = mean_counts[groups]
    is_far = np.abs(counts - equal) >= np.maximum(_NEARLY * equal, 2 * np.sqrt(equal))
    kept = ~np.isin(groups, groups[is_far])

    came = np.bincount(pairs[kept], weights=counts[kept], minlength=model.n_pairs)
    intended = np.bincount(pairs[kept], weights=equal[kept], minlength=model.n_pairs)
    came = _with_total(model, came)
    intended = _with_total(model, intended)
    is_near = (np.abs(came - intended) <= _NEARLY * intended).all(axis=1, keepdims=True)
    shortage = _shortage(model, np.where(is_near, came, 0), np.where(is_near, intended, 0))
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

    # An arm with no share may get a stray sample, so one is expected of it.
    is_stray = (intended == 0) & (came > 0)
    expected = np.where(is_stray, 1, intended)
    deviance = 2 * kl_div(came, expected).sum(axis=1)
    n_arms = np.count_nonzero(came + intended > 0, axis=1)
    df = np.maximum(n_arms - 1, 1)
    chance = chdtrc(df, np.maximum(deviance, 0))
    if chance.min() * len(chance) > _LEVEL:
        return None
    j = int(chance.argmin())
    i = int((came[j] - intended[j]).argmin())
    is_total = j == len(model.covariates)
    where = "" if is_total or len(model.covariates) == 1 else f" in {model.covariates[j]!r}"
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
    held = rounds.all_held()
    marked = blocks[held.pairs]
    told, n_items = _count_items(model, held.pairs[marked], np.asarray(held.items)[marked])
    most_told = told.reshape(model.shape).max(axis=1)
    one_has_all = most_told.repeat(len(model.arms)) == n_items
    is_planned = (rounds.planned > 0) & one_has_all
    due = np.where(is_planned, np.minimum(rounds.planned, n_items), n_items)
    return _lacking(model, told, np.where(told > 0, due, 0))


def require_items_in_periods(model: Model, rows: Rows) -> None:
    """Each period ends its round at once, so its paired arms must have the same items.

    An arm may join late. From its first period on it owes every item, also of a period it lacks.
    """
    if not model.paired:
        return
    has_begun = np.zeros(model.n_pairs, bool)
    for name, positions in rows.by_period():
        told, n_items = _count_items(model, rows.pairs[positions], rows.units[positions])
        has_begun |= told > 0
        reason = _lacking(model, told, np.where(has_begun, n_items, 0))
        if reason:
            raise InputError(f"{rows.table.source}, period {name!r}: {reason}")


def _count_items(
    model: Model, pairs: np.ndarray, items: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By pair: the items that it has, and those that any arm of its covariate has."""
    n_arms = len(model.arms)
    distinct = pd.DataFrame({"covariate": pairs // n_arms, "item": items}).drop_duplicates()
    n_items = np.bincount(distinct["covariate"], minlength=model.shape[0]).repeat(n_arms)
    return np.bincount(pairs, minlength=model.n_pairs), n_items


def _lacking(model: Model, told: np.ndarray, due: np.ndarray) -> str | None:
    lacking = np.where(model.offered, due - told, 0)
    if lacking.max() <= 0:
        return None
    pair = int(lacking.argmax())
    return (
        f"Of {due[pair]:,} paired items, {lacking[pair]:,} are missing for {model.name(pair)}, and "
        f"no plan explains it. {_VOID}. Add their rows, giving a failed item the score of a "
        "failure, or withdraw the arm."
    )
