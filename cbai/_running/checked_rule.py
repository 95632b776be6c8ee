"""A per-sample rule on a user's simulator, whose σ and linear model may be wrong.

The rule takes both on trust. This wrapper looks at the samples now and then, and whenever the rule
wants to stop. While they leave a doubt, it takes more where they will settle it. The proven
threshold holds whatever is sampled and whenever the run stops, so neither step weakens it.
"""

from typing import NamedTuple

import numpy as np

from cbai._model.claims import NONE, Terms
from cbai._model.model import Samples
from cbai._results.verdict import Intervals, Verdict
from cbai._rounds.diagnostics import sigma_in_doubt
from cbai._rounds.misfit import Misfit, find_misfit, no_misfit_found
from cbai._rounds.moments import COUNT, HIGH, LOW, M2, added, summarise
from cbai._rounds.planner import FIRST_PROBE_SAMPLES, first_probes
from cbai._rounds.sigma_check import pair_in_doubt, pool_in_doubt, spread_of
from cbai._rules.kernels.records import CAPPED, STOPPED
from cbai._rules.per_sample import PerSample
from cbai._running.sampler import SamplerError

_FIRST_LOOK = 100  # samples
_GROWTH = 1.25  # of the samples between looks, and of a doubted pair's count
_PROBE_SHARE = 0.04  # of the spend, for the test of fit
_SUSPECTS_A_LOOK = 8
_MOST_HELD = 10_000  # samples, before they are folded into moments
_FIT_IN_DOUBT = "The linear model has not been tested well enough yet, so nothing is certified."


class Doubts(NamedTuple):
    """What a look found. Each array is by pair, and holds the count that it should reach."""

    about_sigma: np.ndarray
    about_fit: np.ndarray  # for pairs that seem to be off the model
    probes: np.ndarray
    doubted_metrics: list[str]
    wrong_sigma: str | None  # the complaint
    misfit: Misfit | None


class Conclusion(NamedTuple):
    verdict: Verdict
    in_doubt: np.ndarray  # by covariate: whether a doubt voids its bounds


class CheckedRule:
    """One run, which is told its samples one by one."""

    def __init__(self, rule: PerSample) -> None:
        self.rule = rule
        self.model = rule.model
        self._totals = np.zeros((7, *self.model.sigma.shape))
        self._held: list[Samples] = []
        self._extra: list[int] = []  # pairs to sample before the rule chooses again
        self._samples = 0
        self._next_look = max(_FIRST_LOOK, 3 * len(self.model.geometry.design))
        self._conclusion: Conclusion | None = None  # kept until the next sample

    def ask(self) -> np.ndarray:
        nothing = np.zeros((1, self.model.n_pairs), int)
        status = self.rule.status[0]
        due = status == STOPPED or self._samples >= self._next_look
        if status == CAPPED or (due and not self._extra):
            doubts = self._look()
            if doubts.wrong_sigma:
                raise SamplerError(doubts.wrong_sigma)
            if doubts.misfit or status == CAPPED:
                return nothing
            self._extra = self._extra_samples(doubts, stopping=status == STOPPED)
            self._next_look = max(self._next_look, int(self._samples * _GROWTH))
        if self._extra:
            pair = self._extra.pop()
            within_limits = self.rule.sample_instead(pair)
            if not within_limits:
                return nothing
        return self.rule.ask()

    def tell(self, samples: Samples) -> None:
        self._conclusion = None
        self._held.append(samples)
        self._samples += 1
        if len(self._held) >= _MOST_HELD:
            self._fold()
        self.rule.tell(samples)

    def _fold(self) -> None:
        if self._held:
            pairs = np.concatenate([samples.pairs for samples in self._held])
            values = np.concatenate([samples.values for samples in self._held])
            self._totals = added(self._totals, summarise(pairs, values))
            self._held = []

    @property
    def _counts(self) -> np.ndarray:
        return self._totals[COUNT, :, 0].astype(int)

    def _extra_samples(self, doubts: Doubts, stopping: bool) -> list[int]:
        """The pairs to sample for the sake of the checks, each as often as it is listed.

        Doubts about σ wait until the rule wants to stop. Doubts about the fit cannot, since under a
        wrong model it may never want to. But the probes wait until the run has twice as many
        samples as they need, so that a short run is the rule's own.
        """
        wanted = doubts.about_fit
        if stopping or self._samples >= 2 * doubts.probes.sum():
            wanted = np.maximum(wanted, doubts.probes)
        if stopping:
            wanted = np.maximum(wanted, doubts.about_sigma)
        lacking = np.maximum(wanted - self._counts, 0)
        return np.arange(len(lacking)).repeat(lacking).tolist()

    def _look(self) -> Doubts:
        self._fold()
        about_sigma, doubted_metrics = self._doubts_about_sigma()
        about_fit = np.zeros(self.model.n_pairs, int)
        probes = np.zeros(self.model.n_pairs, int)
        misfit = None
        if self.model.geometry.redundant:
            probes = self._probes()
            misfit = self._misfit_among(self._counts >= FIRST_PROBE_SAMPLES)
            about_fit[self._suspects()] = FIRST_PROBE_SAMPLES
        return Doubts(
            about_sigma=about_sigma,
            about_fit=about_fit,
            probes=probes,
            doubted_metrics=doubted_metrics,
            wrong_sigma=self._complaint(),
            misfit=misfit,
        )

    def _doubts_about_sigma(self) -> tuple[np.ndarray, list[str]]:
        """The counts that the pairs should reach, and the metrics in doubt."""
        model = self.model
        spread = spread_of(self._totals, model.sigma)
        on_basis = np.isin(np.arange(model.n_pairs), model.geometry.basis)
        # Any other pair's first samples are checked by the test of fit.
        judged = (on_basis | (self._counts > 2))[:, None] & model.measured & (model.sigma > 0)
        doubted = pair_in_doubt(spread) | pool_in_doubt(model, spread, self._totals[COUNT])
        doubted &= judged
        wanted = np.where(doubted.any(axis=1), self._counts * _GROWTH + 1, 0)
        metrics = [model.metrics[m] for m in np.flatnonzero(doubted.any(axis=0))]
        return wanted.astype(int), metrics

    def _complaint(self) -> str | None:
        """What to say if some σ is plainly too small, in the pool or at one pair."""
        model = self.model
        spread = spread_of(self._totals, model.sigma)
        by_pair = spread.plainly_too_wide()
        pooled = spread.pooled()
        wrong = by_pair.any(axis=0) | pooled.plainly_too_wide()[0]
        if not wrong.any():
            return None
        m = int(wrong.argmax())
        if by_pair[:, m].any():
            pair = int((spread.ratio[:, m] * by_pair[:, m]).argmax())  # the widest of those
        else:
            pair = int(spread.m2[:, m].argmax())  # the one that adds most to the pool
        sd = np.sqrt(self._totals[M2, pair, m] / spread.df[pair, m])
        return (
            f"sigma is too small: at {model.name(pair)}, {model.metrics[m]} has a standard "
            f"deviation of {sd:.3g} where its sigma is {model.sigma[pair, m]:.3g}, and over all "
            f"pairs it scatters {np.sqrt(pooled.ratio[0, m]):.1f} times as widely as sigma says. "
            f"{self.rule.rule.name!r} relies on sigma, so nothing is certified. Give a larger one, "
            "or use method='rounds', which can estimate the noise"
        )

    def _probes(self) -> np.ndarray:
        """A rule starves most pairs, so the test of fit needs samples of its own."""
        model = self.model
        leaders = self.rule.batch.leaders[0]
        covariates = np.flatnonzero(leaders != NONE)
        leaders_pairs = covariates * len(model.arms) + leaders[covariates]
        leaders_in_design = np.intersect1d(leaders_pairs, model.geometry.design)
        pairs = np.union1d(first_probes(model), leaders_in_design)
        affordable = _PROBE_SHARE * model.spend(self._counts) / model.cost[pairs].sum()
        wanted = np.zeros(model.n_pairs, int)
        wanted[pairs] = max(FIRST_PROBE_SAMPLES, int(affordable))
        return wanted

    def _misfit_among(self, marked: np.ndarray) -> Misfit | None:
        """A pair is as noisy as its own samples say, if that is more: an outlier is no misfit."""
        seen = np.flatnonzero(marked)
        if not len(seen):
            return None
        moments = self._totals[:, seen]
        own = moments[M2] / np.maximum(moments[COUNT] - 1, 1)
        rounding = 1e-9 * np.abs(moments[[LOW, HIGH]]).max(axis=(0, 1))
        least = np.maximum(rounding, 1e-6 * self.model.sigma.max(axis=0)) ** 2 + 1e-200
        variance = np.maximum(self.model.sigma[seen] ** 2, own)
        variance = np.maximum(variance, least)
        return find_misfit(self.model, seen, moments, variance)

    def _suspects(self) -> np.ndarray:
        """The pairs furthest from the model, of those with too few samples to tell an outlier."""
        suspicion = self._misfit_among(self._counts > 0)
        if suspicion is None:
            return np.empty(0, int)
        pairs = suspicion.worst_first
        hardly_sampled = pairs[self._counts[pairs] < FIRST_PROBE_SAMPLES]
        return hardly_sampled[:_SUSPECTS_A_LOOK]

    def _covariates_in_doubt(self, doubts: Doubts, verdict: Verdict) -> np.ndarray:
        in_doubt = np.asarray(doubts.about_sigma.reshape(self.model.shape).any(axis=1))
        # With features, every covariate's estimates rest on every pair.
        if doubts.wrong_sigma or (in_doubt.any() and not self.model.geometry.tabular):
            return np.ones_like(in_doubt)
        if self._fit_in_doubt(doubts):
            in_doubt |= verdict.certified
        return in_doubt

    def _fit_in_doubt(self, doubts: Doubts) -> bool:
        unprobed = (doubts.probes > 0) & (self._counts < FIRST_PROBE_SAMPLES)
        return bool(doubts.about_fit.any() or unprobed.any())

    def _notes(self, doubts: Doubts) -> list[str]:
        if doubts.wrong_sigma:
            return []
        if doubts.misfit:
            return doubts.misfit.notes
        notes = [sigma_in_doubt(doubts.doubted_metrics)] if doubts.doubted_metrics else []
        if self._fit_in_doubt(doubts):
            notes.append(_FIT_IN_DOUBT)
        elif self.model.geometry.redundant:
            notes.append(no_misfit_found(self.model, int((self._counts > 0).sum())))
        return notes

    def _conclude(self) -> Conclusion:
        """The rule's own verdict, less what the doubts take from it."""
        if self._conclusion is not None:
            return self._conclusion
        verdict = self.rule.verdict()
        doubts = self._look()
        in_doubt = self._covariates_in_doubt(doubts, verdict)
        doubted_terms = in_doubt[:, None, None] & verdict.terms.used
        verdict = verdict._replace(
            bounds=_without_evidence(verdict.bounds, doubted_terms),
            proved=verdict.proved & ~doubted_terms,
            notes=(*self._notes(doubts), *verdict.notes),
            misfit=doubts.misfit is not None and not doubts.wrong_sigma,
            withheld=(f"{doubts.wrong_sigma}.",) if doubts.wrong_sigma else (),
        )
        self._conclusion = Conclusion(verdict, in_doubt)
        return self._conclusion

    def verdict(self) -> Verdict:
        return self._conclude().verdict

    def bound(self, terms: Terms) -> Intervals:
        in_doubt = self._conclude().in_doubt
        covariates = terms.pairs[..., 0] // len(self.model.arms)
        return _without_evidence(self.rule.bound(terms), in_doubt[covariates])


def _without_evidence(bounds: Intervals, doubted: np.ndarray) -> Intervals:
    return bounds._replace(
        below=np.where(doubted, np.inf, bounds.below),
        above=np.where(doubted, np.inf, bounds.above),
        lacking=np.where(doubted, np.nan, bounds.lacking),
    )
