"""The test of a linear model: each pair's own mean against the least squares fit."""

from typing import NamedTuple

import numpy as np

from cbai._model.model import Model
from cbai._rounds.ledger import Ledger
from cbai._rounds.moments import COUNT, M2, M4, MEAN
from cbai._rounds.noise import KNOWN, TRUSTED_NU, inflated
from cbai._rounds.surprise import chance_of_scores, jump_size

# The test is repeated after every round, and a false alarm costs the user a whole run.
_LEVEL = 2e-5
_ON_TRUST = "The answers hold only if the model is right."


class Misfit(NamedTuple):
    worst_first: np.ndarray  # the pairs, by their distance from the model
    notes: list[str]


class FitTest(NamedTuple):
    """In each run of a batch."""

    pairs: np.ndarray  # those that some run has seen
    tested: np.ndarray  # (runs,): whether there were enough data
    failed: np.ndarray  # (runs, metrics)
    scores: np.ndarray  # (runs, metrics, pairs): each residual's square over its own variance

    @property
    def misfit(self) -> np.ndarray:
        """By run."""
        return np.asarray(self.failed.any(axis=1))


def check_fit(ledger: Ledger) -> FitTest:
    """Test each run's finished rounds. Only a design larger than its basis can fail."""
    model = ledger.model
    if not model.geometry.redundant:
        return _untested(model, ledger.n_runs)
    shape = (ledger.n_runs, *model.sigma.shape)
    noise = ledger.noise
    totals = ledger.totals.reshape(7, *shape)
    is_seen = totals[COUNT].all(axis=2)
    design = model.geometry.design
    pairs = design[is_seen[:, design].any(axis=0)]
    if not len(pairs):
        return _untested(model, ledger.n_runs)
    moments = np.where(is_seen[:, pairs, None], totals[:, :, pairs], 0)
    if any(old.period is not None for old in ledger.rounds):
        # Each period may have parameters of its own, so only what its fit leaves is pooled.
        moments[MEAN] -= _fitted_sums(ledger)[:, pairs] / np.maximum(moments[COUNT], 1)

    estimated = noise.kind.reshape(shape)[:, :1] != KNOWN
    typical = _typical_variance(moments)
    given = noise.variance.reshape(shape)[:, pairs]
    least = noise.rounding.reshape(shape)[:, pairs] ** 2 + 1e-200
    variance = np.where(estimated & (typical > 0), typical, given)
    test = _test(model, pairs, moments, np.maximum(variance, least), estimated)
    tested = test.tested & noise.trusted.reshape(shape).all(axis=(1, 2))
    return test._replace(tested=tested, failed=test.failed & tested[:, None])


def find_misfit(
    model: Model, pairs: np.ndarray, moments: np.ndarray, variance: np.ndarray
) -> Misfit | None:
    """Test one run on `pairs`, given their moments and the known variance of one sample."""
    estimated = np.zeros((1, 1, len(model.metrics)), bool)
    test = _test(model, pairs, moments[:, None], variance[None], estimated)
    return _first_misfit(model, test)


def notes_on_fit(model: Model, test: FitTest) -> list[str]:
    """What to say of a batch of one run."""
    if model.geometry.tabular:
        return []
    if not model.geometry.redundant:
        reason = "the design has only as many pairs as the model has parameters"
        return [f"The linear model cannot be tested: {reason}. {_ON_TRUST}"]
    if not test.tested[0]:
        return [f"The linear model has not been tested yet: too little data. {_ON_TRUST}"]
    misfit = _first_misfit(model, test)
    if misfit:
        return misfit.notes
    return [no_misfit_found(model, len(test.pairs))]


def no_misfit_found(model: Model, n_seen: int) -> str:
    return (
        f"No misfit of the linear model was found on {n_seen:,} of {model.n_pairs:,} pairs. "
        f"One too small to detect, or at another pair, could still change an answer."
    )


def _first_misfit(model: Model, test: FitTest) -> Misfit | None:
    """That of the first run's first metric to fail."""
    if not test.misfit[0]:
        return None
    m = test.failed[0].argmax()
    scores = test.scores[0, m]
    worst_first = test.pairs[np.argsort(-scores, kind="stable")]
    notes = [
        f"{model.metrics[m]} at {model.name(worst_first[0])} is {np.sqrt(scores.max()):.1f} "
        "standard errors from the model, so no answer can be trusted.",
        "Add features, or drop them: problem.replace(features=None, design=None). "
        "Study.revise carries the samples over.",
    ]
    return Misfit(worst_first, notes)


def _untested(model: Model, n_runs: int) -> FitTest:
    n_metrics = len(model.metrics)
    return FitTest(
        pairs=np.empty(0, int),
        tested=np.zeros(n_runs, bool),
        failed=np.zeros((n_runs, n_metrics), bool),
        scores=np.empty((n_runs, n_metrics, 0)),
    )


def _test(
    model: Model,
    pairs: np.ndarray,
    moments: np.ndarray,
    variance: np.ndarray,
    estimated: np.ndarray,
) -> FitTest:
    """Set the pairs' own means against their fit, all together and one by one.

    `variance` is (runs, pairs, metrics), as each moment is, and `estimated` is (runs, 1, metrics).

    Weights that depend on the outcomes bias a fit. That is harmless all together, since the best
    fit is no further from the means than the truth is. One by one, the weights are the counts for
    each metric whose noise is `estimated`.
    """
    n_metrics = len(model.metrics)
    seen = moments[COUNT, :, :, 0] > 0
    n_seen = seen.sum(axis=1)
    rows = model.geometry.coordinates[pairs]
    rank = np.linalg.matrix_rank(rows * seen[..., None])
    df = n_seen - rank
    jump = jump_size(moments) * estimated
    chance = np.empty((len(seen), n_metrics))
    scores = np.empty((len(seen), n_metrics, len(pairs)))
    for m in range(n_metrics):
        counts = moments[COUNT, :, :, m]
        divisor = np.maximum(counts, 1)
        means = _Means(moments[MEAN, :, :, m], variance[..., m] / divisor, jump[..., m] / divisor)
        together, one_by_one = _surprises(rows, rank, means, counts / variance[..., m])
        if estimated[..., m].any():
            by_counts = _surprises(rows, rank, means, counts)[1]
            one_by_one = np.where(estimated[..., m], by_counts, one_by_one)
        scores[:, m] = one_by_one
        largest = one_by_one.max(axis=1, keepdims=True)
        chance[:, m] = chance_of_scores(largest, 1, n_seen, together, np.maximum(df, 1))
    tested = df > 0
    failed = (n_metrics * chance < _LEVEL) & tested[:, None]
    return FitTest(pairs, tested, failed, scores)


class _Means(NamedTuple):
    """The pairs' own means of one metric. Arrays are (runs, pairs)."""

    values: np.ndarray
    variance: np.ndarray
    jump: np.ndarray  # how far one rare value moves a mean


def _surprises(
    rows: np.ndarray, rank: np.ndarray, means: _Means, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """By run: the fit's chi-squared, and each residual's square over its own variance."""
    root = np.sqrt(weights)
    span = np.linalg.svd(rows * root[..., None], full_matrices=False).U
    span = span * (np.arange(span.shape[2]) < rank[:, None, None])
    observed = means.values * root
    fitted = (span @ (span.mT @ observed[..., None]))[..., 0]
    residual = np.where(weights > 0, observed - fitted, 0)

    spread = means.variance * weights + means.jump * np.abs(residual) * root / 3
    spread = np.where(weights > 0, spread, 1)
    leverage = (span**2).sum(axis=2)
    covariance = (span.mT * spread[:, None]) @ span
    of_fit = ((span @ covariance) * span).sum(axis=2)
    of_residual = np.maximum(spread * (1 - 2 * leverage) + of_fit, 1e-6 * spread)
    return (residual**2 / spread).sum(axis=1), residual**2 / of_residual


def _typical_variance(moments: np.ndarray) -> np.ndarray:
    """Each pair's variance, for a test that would lose its power at the full inflation.

    It is inflated a little, and drawn up toward the pooled one. A pair with only a sample or two
    may be the noisiest of all.
    """
    df = np.maximum(moments[COUNT] - 1, 0)
    sums = np.array([df, moments[M2], moments[M4]])
    own = inflated(df, moments[M2], moments[M4], TRUSTED_NU)[0]
    pooled = inflated(*sums.sum(axis=2, keepdims=True))[0]
    noisiest = np.where(df >= 7, own, 0).max(axis=1, keepdims=True)
    variance = own
    for prior, prior_df in ((pooled, 15), (noisiest, 1)):
        drawn_up = (df * own + prior_df * prior) / (df + prior_df)
        variance = np.maximum(variance, drawn_up)
    return variance


def _fitted_sums(ledger: Ledger) -> np.ndarray:
    """(runs, pairs, metrics): what each pair's samples would sum to, by their own rounds' fits."""
    model = ledger.model
    sums = np.zeros((ledger.n_runs, *model.sigma.shape))
    for fit in ledger.fits:
        fitted = model.geometry.coordinates[fit.pairs] @ fit.means.mT
        sums[:, fit.pairs] += fit.counts.mT * fitted
    return sums
