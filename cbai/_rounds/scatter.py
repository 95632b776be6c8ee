"""Whether the standard deviations of summaries can be true, given how their means scatter.

A standard error given as a standard deviation makes the variance n times too small. A shift of all
arms from one round to the next is no sign of that, since means may drift. The differences between
arms must stay the same, though, so their scatter over the rounds measures the noise a second time.
"""

import numpy as np
import pandas as pd

from cbai._rounds.ledger import Ledger
from cbai._rounds.moments import COUNT, HIGH, LOW, M2, MEAN
from cbai._rounds.noise import ESTIMATED, RANGED

_LEVEL = 1e-4  # of the test, which is repeated at every look
_FAR = 3.0  # times the scatter expected. Real effects vary a little from day to day.


def scattered_differences(ledger: Ledger) -> list[str]:
    """A reason to withhold the answer, for each metric whose differences scatter far too widely."""
    from scipy.special import chdtrc

    model = ledger.model
    if len(ledger.rounds) < 2:
        return []
    reasons = []
    for m, metric in enumerate(model.metrics):
        if not _rests_on_its_sd(ledger, m):
            continue
        tests = _cochrans_q(_differences(ledger, m))
        is_plain = chdtrc(tests["df"], tests["q"]) * len(tests) < _LEVEL
        times = np.sqrt(tests["q"] / tests["df"])[is_plain]
        if times.max() > _FAR:
            reasons.append(
                f"From round to round, the difference in {metric} between "
                f"{model.name(times.idxmax())} and another arm scatters {times.max():,.1f} times "
                f"as widely as {metric}_sd allows. That column must hold the standard deviation of "
                "one sample: multiply a standard error by the square root of the count. If it is "
                "right, the effect changes over time: make each period's mean one sample."
            )
    return reasons


def _rests_on_its_sd(ledger: Ledger, m: int) -> bool:
    """Not with a sigma, nor if all values are at the ends of their range, as 0s and 1s are."""
    if ledger.noise.kind[m] not in (ESTIMATED, RANGED):
        return False
    totals = ledger.totals[:, ledger.totals[COUNT, :, m] > 0, m]
    most = totals[COUNT] * (totals[MEAN] - totals[LOW]) * (totals[HIGH] - totals[MEAN])
    return not np.allclose(totals[M2], most, rtol=1e-6, atol=0)


def _differences(ledger: Ledger, m: int) -> pd.DataFrame:
    """A row for each round and pair: its mean less that of the covariate's most sampled arm."""
    sizes = [len(old.pairs) for old in ledger.rounds]
    moments = np.concatenate([old.moments[:, :, m] for old in ledger.rounds], axis=1)
    cells = pd.DataFrame(
        {
            "round": np.repeat(range(len(sizes)), sizes),
            "pair": np.concatenate([old.pairs for old in ledger.rounds]),
            "n": moments[COUNT],
            "mean": moments[MEAN],
            "m2": moments[M2],
            "df": moments[COUNT] - 1,
        }
    )
    cells = cells[cells["n"] > 0]
    # A round that happened to see no large value would look too precise by its own variance.
    by_pair = cells.groupby("pair")
    pooled = by_pair["m2"].transform("sum") / by_pair["df"].transform("sum")
    variance = np.fmax(cells["m2"] / cells["df"], pooled) / cells["n"]
    cells = cells.assign(variance=variance)

    n_arms = len(ledger.model.arms)
    covariates = cells["pair"].to_numpy() // n_arms
    most_sampled = ledger.counts.reshape(ledger.model.shape).argmax(axis=1)
    cells = cells.assign(reference=covariates * n_arms + most_sampled[covariates])
    is_reference = cells["pair"] == cells["reference"]
    both = cells[~is_reference].merge(
        cells[is_reference], on=["round", "reference"], suffixes=("", "_reference")
    )
    both["difference"] = both["mean"] - both["mean_reference"]
    both["variance"] += both["variance_reference"]
    return both[both["variance"] > 0]


def _cochrans_q(differences: pd.DataFrame) -> pd.DataFrame:
    """By pair, Q = Σ (d - d̄)² / v, which is χ² if every round's d estimates one difference."""
    pairs = differences["pair"]
    d = differences["difference"]
    weights = 1 / differences["variance"]
    weighted_sum = (weights * d).groupby(pairs).transform("sum")
    average = weighted_sum / weights.groupby(pairs).transform("sum")
    squares = (weights * (d - average) ** 2).groupby(pairs)
    tests = pd.DataFrame({"q": squares.sum(), "df": squares.size() - 1})
    return tests[tests["df"] > 0]
