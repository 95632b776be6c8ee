"""Setting the samples against what the guarantee assumes, and what to tell the user."""

from typing import NamedTuple

import numpy as np

from cbai._checks import listing
from cbai._model.model import Model
from cbai._rounds.ledger import Ledger
from cbai._rounds.moments import COUNT, HIGH, LOW, M2, M4, MEAN
from cbai._rounds.noise import ESTIMATED, KNOWN, RANGED, TRUSTED_NU, inflated
from cbai._rounds.sigma_check import spread_of

# The test of fit is repeated after every round, and a false alarm costs the user a whole run.
_MISFIT_LEVEL = 2e-5
_DRIFT_LEVEL = 1e-4


def _chance(scores: np.ndarray, df: np.ndarray, total: float, total_df: float) -> float:
    """Of chi-squared scores so large, all together or at their largest."""
    from scipy.special import chdtrc

    return 2 * min(chdtrc(total_df, total), len(scores) * chdtrc(df, scores).min())


def _jump(moments: np.ndarray) -> np.ndarray:
    """By metric, the size of the rare values that make its tails heavier than a Gaussian's.

    A mean of n values that is d off is then no more surprising than with a variance larger by
    jump × d / 3, as in Bernstein's inequality.
    """
    df = np.maximum(moments[COUNT] - 1, 0).sum(axis=0)
    m2 = moments[M2].sum(axis=0)
    excess = moments[M4].sum(axis=0) / np.maximum(m2, 1e-300) - 3 * m2 / np.maximum(df, 1)
    return np.sqrt(np.maximum(excess, 0))


def _typical_variance(moments: np.ndarray) -> np.ndarray:
    """For the test of fit, which loses its power at the full inflation: each pair's variance.

    It is inflated a little, and drawn up toward the pooled one. A pair with only a sample or two
    may be the noisiest of all.
    """
    df = np.maximum(moments[COUNT] - 1, 0)
    variance = own = inflated(df, moments[M2], moments[M4], TRUSTED_NU)[0]
    pooled = inflated(df.sum(axis=0), moments[M2].sum(axis=0), moments[M4].sum(axis=0))[0]
    noisiest = np.where(df >= 7, own, 0).max(axis=0)
    for prior, prior_df in ((pooled, 15), (noisiest, 1)):
        variance = np.maximum(variance, (df * own + prior_df * prior) / (df + prior_df))
    return variance


def _surprises(
    rows: np.ndarray,
    rank: int,
    means: np.ndarray,
    variance: np.ndarray,
    jump: np.ndarray,
    weights: np.ndarray,
) -> tuple[float, np.ndarray]:
    """A fit's chi-squared, and each residual's square over its own variance."""
    root = np.sqrt(weights)
    span = np.linalg.svd(rows * root[:, None], full_matrices=False)[0][:, :rank]
    residual = means * root - span @ (span.T @ (means * root))
    spread = (variance + jump * np.abs(residual) / root / 3) * weights
    of_fit = ((span @ ((span.T * spread) @ span)) * span).sum(axis=1)
    left = np.maximum(spread * (1 - 2 * (span**2).sum(axis=1)) + of_fit, 1e-6 * spread)
    return float((residual**2 / spread).sum()), residual**2 / left


class Misfit(NamedTuple):
    worst_first: np.ndarray  # the pairs, by their distance from the model
    notes: list[str]


def find_misfit(
    model: Model, seen: np.ndarray, moments: np.ndarray, variance: np.ndarray, estimated: np.ndarray
) -> Misfit | None:
    """Test the model on the pairs `seen`, given their moments and the variance of one sample.

    The pairs' own means are set against their least squares fit, all together and one by one.
    Weights that depend on the outcomes bias a fit. That is harmless all together, since the best
    fit is no further from the means than the truth is; one by one, the weights are the counts for
    each metric whose noise is `estimated`.
    """
    rows = model.geometry.coordinates[seen]
    rank = np.linalg.matrix_rank(rows)
    if len(seen) == rank:
        return None
    jump = _jump(moments) * estimated
    for m, metric in enumerate(model.metrics):
        counts = moments[COUNT, :, m]
        own = (rows, rank, moments[MEAN, :, m], variance[:, m] / counts, jump[m] / counts)
        together, score = _surprises(*own, weights=counts / variance[:, m])
        if estimated[m]:
            score = _surprises(*own, weights=counts)[1]
        chance = _chance(score, np.ones(1), together, len(seen) - rank)
        if len(model.metrics) * chance < _MISFIT_LEVEL:
            worst_first = seen[np.argsort(-score, kind="stable")]
            notes = [
                f"{metric} at {model.name(worst_first[0])} is {np.sqrt(score.max()):.1f} standard "
                "errors from the model, so no answer can be trusted.",
                "Add features, or drop them: problem.replace(features=None, design=None). "
                "Study.revise carries the samples over.",
            ]
            return Misfit(worst_first, notes)
    return None


def check_fit(ledger: Ledger) -> tuple[bool, list[str]]:
    """Whether the linear model is contradicted, and what to say."""
    model = ledger.model
    noise = ledger.noise
    geometry = ledger.model.geometry
    if geometry.tabular:
        return False, []
    trust = "The answers hold only if the model is right."
    if not geometry.redundant:
        reason = "the design has only as many pairs as the model has parameters"
        return False, [f"The linear model cannot be tested: {reason}. {trust}"]
    seen = geometry.design[ledger.totals[COUNT, geometry.design].all(axis=1)]
    rows = geometry.coordinates[seen]
    moments = ledger.totals[:, seen]
    if any(old.period is not None for old in ledger.rounds):
        # Each period may have parameters of its own, so only what its fit leaves is pooled.
        fitted = np.zeros(ledger.totals.shape[1:])
        for fit in ledger.fits:
            fitted[fit.pairs] += fit.counts.T * (geometry.coordinates[fit.pairs] @ fit.means.T)
        moments[MEAN] -= fitted[seen] / moments[COUNT]
    rank = np.linalg.matrix_rank(rows) if len(seen) else 0
    if len(seen) == rank or not noise.trusted.all():
        return False, [f"The linear model has not been tested yet: too little data. {trust}"]
    given, kind, rounding = (
        x.reshape(model.sigma.shape)[seen] for x in (noise.variance, noise.kind, noise.rounding)
    )
    typical = _typical_variance(moments)
    unknown = (kind == ESTIMATED) | (kind == RANGED)
    variance = np.maximum(np.where(unknown & (typical > 0), typical, given), rounding**2 + 1e-200)
    misfit = find_misfit(model, seen, moments, variance, unknown[0])
    if misfit:
        return True, misfit.notes
    return False, [no_misfit_found(model, len(seen))]


def no_misfit_found(model: Model, n_seen: int) -> str:
    return (
        f"No misfit of the linear model was found on {n_seen:,} of {model.n_pairs:,} pairs. "
        f"One too small to detect, or at another pair, could still change an answer."
    )


def notes_on_noise(ledger: Ledger) -> list[str]:
    """What was assumed of each metric beyond what the problem says, and what its samples deny."""
    model = ledger.model
    totals = ledger.totals
    noise = ledger.noise
    notes = []
    assumed = []
    kind, trusted, overruled, variance = (
        x.reshape(totals.shape[1:])
        for x in (noise.kind, noise.trusted, noise.overruled, noise.variance)
    )
    for m, metric in enumerate(model.metrics):
        if ledger.assumed[m]:
            assumed.append(metric)
        elif overruled[:, m].any():
            spread = spread_of(totals[..., [m]], model.sigma[:, [m]]).only(overruled[:, [m]])
            ratios = [own.ratio[own.df >= 10] for own in (spread, spread.pooled())]
            times = np.sqrt(np.concatenate(ratios).max(initial=0))
            fault = f"{metric} needs a range, or a larger sigma, for the proof"
            if times > 2:
                fault = f"{metric} scatters {times:.1f} times as widely as its sigma says"
            notes.append(f"{fault}; where the samples show this, its noise was estimated instead.")
        elif kind[0, m] == ESTIMATED and trusted[:, m].any() and not variance[:, m].any():
            notes.append(
                f"{metric} has never varied within a pair, and is taken as constant. If it is, "
                "give it a sigma of 0. If a rare event could move it, the answer can be wrong; "
                "give its range."
            )
    differences = ledger.estimated & (ledger.channels.ratio != 0)
    if (model.sigma[0, ledger.channels.metric[differences]] > 0).any():
        notes.append("sigma says nothing of paired differences, so their noise was estimated.")
    if (trusted & differences & (totals[COUNT] > 0) & (variance == 0)).any():
        notes.append(
            "A difference between paired arms has never varied, and is taken as constant. If a "
            "rare event could move it, the answer can be wrong; give the metric's range."
        )
    if assumed:
        notes.append(
            f"Only 0s and 1s have come for {listing(assumed)}, so the range 0 to 1 was assumed, "
            "and the guarantee is approximate: one rare large value could change the answer. If "
            f"none can come, say so in the problem: ranges={dict.fromkeys(assumed, (0, 1))}."
        )
    return notes


def notes_on_doubted_sigma(ledger: Ledger) -> list[str]:
    """A note if some sampled pair gives no bound, because its sigma is still in doubt."""
    model = ledger.model
    noise = ledger.noise
    waiting = ((noise.kind == KNOWN) & ~noise.trusted).reshape(ledger.totals.shape[1:])
    by_channel = (waiting & (ledger.totals[COUNT] > 0)).any(axis=0)
    doubted = [metric for metric, waits in zip(model.metrics, by_channel) if waits]
    return [sigma_in_doubt(doubted)] if doubted else []


def sigma_in_doubt(metrics: list[str]) -> str:
    return (
        f"The samples do not yet bear out the sigma of {listing(metrics)}: some are too few, or "
        "scatter too widely. Nothing that rests on it is certified until more have come."
    )


def notes_on_summaries(ledger: Ledger) -> tuple[str, ...]:
    """Estimated noise needs a fourth moment, which a summary does not give."""
    return tuple(
        f"Summaries hide the tails of {metric}, which were taken to be light. Its range, or its "
        "rows, would need no such guess."
        for m, metric in enumerate(ledger.model.metrics)
        if ledger.noise.kind[m] == ESTIMATED
    )


def notes_on_drift(ledger: Ledger, drifting: dict[int, int]) -> list[str]:
    """A note for each metric whose means plainly move from round to round."""
    return [
        f"The mean of {ledger.model.metrics[m]} drifts between rounds, most at "
        f"{ledger.model.name(pair)}. Arms are compared within rounds, which a shift common to all "
        "does not harm. Its own estimates and fixed limits are about a weighted average of the "
        "rounds so far, and say nothing of the latest round or the next."
        for m, pair in drifting.items()
    ]


def means_by_period(ledger: Ledger) -> np.ndarray:
    """(pairs, metrics, periods), with NaN where a pair was not sampled."""
    shape = (*ledger.totals.shape[1:], len(ledger.rounds))
    inverse_counts, means, _ = (x.reshape(shape) for x in ledger.history)
    is_period = [old.period is not None for old in ledger.rounds]
    return np.where(inverse_counts > 0, means, np.nan)[:, : len(ledger.model.metrics), is_period]


def find_drift(ledger: Ledger) -> dict[int, int]:
    """The metrics whose rounds fail a χ² test of equal means, each with its worst pair."""
    totals = ledger.totals
    worst = {}
    shape = (*totals.shape[1:], len(ledger.rounds))
    inverse_counts, means, _ = (x.reshape(shape) for x in ledger.history)
    for m in range(len(ledger.model.metrics)):
        df = (inverse_counts[:, m] > 0).sum(axis=1) - 1
        varied = totals[HIGH, :, m] - totals[LOW, :, m] > 1e-9 * np.abs(totals[MEAN, :, m])
        pairs = np.flatnonzero((df > 0) & varied)
        if not len(pairs):
            continue
        own = totals[:, pairs, m, None]
        variance = inflated(own[COUNT] - 1, own[M2], own[M4], TRUSTED_NU)[0]
        off = np.abs(means[pairs, m] - own[MEAN])
        surprise = off**2 / (variance + _jump(own) * off / 3) / inverse_counts[pairs, m]
        score = np.nansum(surprise, axis=1)
        if _chance(score, df[pairs], score.sum(), df[pairs].sum()) < _DRIFT_LEVEL:
            worst[m] = int(pairs[(score / df[pairs]).argmax()])
    return worst
