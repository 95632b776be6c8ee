"""Setting the samples against what the guarantee assumes, and what to tell the user."""

import numpy as np

from cbai._checks import listing
from cbai._rounds.ledger import Ledger
from cbai._rounds.moments import COUNT, HIGH, LOW, M2, M4, MEAN
from cbai._rounds.noise import ESTIMATED, KNOWN, TRUSTED_NU, inflated
from cbai._rounds.sigma_check import spread_of
from cbai._rounds.surprise import chance_of_scores, jump_size

_DRIFT_LEVEL = 1e-4


def notes_on_noise(ledger: Ledger) -> list[str]:
    """What was assumed of each metric beyond what the problem says, and what its samples deny."""
    model = ledger.model
    totals = ledger.totals
    noise = ledger.noise
    notes = []
    assumed = []
    by_pair = totals.shape[1:]
    kind = noise.kind.reshape(by_pair)
    trusted = noise.trusted.reshape(by_pair)
    overruled = noise.overruled.reshape(by_pair)
    variance = noise.variance.reshape(by_pair)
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
    inverse_counts = ledger.history.inverse_counts.reshape(shape)
    means = ledger.history.means.reshape(shape)
    is_period = [old.period is not None for old in ledger.rounds]
    means = np.where(inverse_counts > 0, means, np.nan)
    return means[:, : len(ledger.model.metrics), is_period]


def find_drift(ledger: Ledger) -> dict[int, int]:
    """The metrics whose rounds fail a χ² test of equal means, each with its worst pair."""
    totals = ledger.totals
    worst = {}
    shape = (*totals.shape[1:], len(ledger.rounds))
    inverse_counts = ledger.history.inverse_counts.reshape(shape)
    means = ledger.history.means.reshape(shape)
    for m in range(len(ledger.model.metrics)):
        df = (inverse_counts[:, m] > 0).sum(axis=1) - 1
        varied = totals[HIGH, :, m] - totals[LOW, :, m] > 1e-9 * np.abs(totals[MEAN, :, m])
        pairs = np.flatnonzero((df > 0) & varied)
        if not len(pairs):
            continue
        own = totals[:, pairs, m, None]
        variance = inflated(own[COUNT] - 1, own[M2], own[M4], TRUSTED_NU)[0]
        off = np.abs(means[pairs, m] - own[MEAN])
        surprise = off**2 / (variance + jump_size(own) * off / 3) / inverse_counts[pairs, m]
        score = np.nansum(surprise, axis=1)
        df = df[pairs]
        if chance_of_scores(score, df, len(pairs), score.sum(), df.sum()) < _DRIFT_LEVEL:
            worst[m] = int(pairs[np.argmax(score / df)])
    return worst
