"""The finished rounds of a study, and what follows from them."""

import copy
from collections.abc import Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from cbai._bounds.information import blind_projector, covariances
from cbai._model.problem import Problem
from cbai._results.path import Path, stack_path
from cbai._results.result import Result, build_result
from cbai._results.verdict import Verdict, claim_standing
from cbai._study.decision import Record, Standing, assess, basis_record, enter_round, levels
from cbai._study.misfit import check_fit
from cbai._study.moments import COUNT, HIGH, LOW, MEAN, add_moments, no_moments
from cbai._study.noise import INFLATION, Noise, doubts_about_noise, price_noise
from cbai._study.planner import (
    list_wishes,
    precision_lacking,
    shares_on_basis,
    shares_on_design,
    whole_samples,
)
from cbai._study.setting import setting_of

_NO_BLIND = np.empty((0, 0, 0))
_OWN_LEADERS = np.empty(0, np.int64)


class Round(NamedTuple):
    pairs: np.ndarray  # those that were sampled, in order
    moments: np.ndarray  # (len(pairs), metrics, 7)


def sparse_round(moments: np.ndarray) -> Round:
    pairs = np.flatnonzero(moments[:, 0, COUNT])
    return Round(pairs, moments[pairs])


class Evidence:
    """Never changes: `plus` returns a successor, so an interrupted update loses nothing."""

    def __init__(self, problem: Problem, delta: float) -> None:
        self.problem, self.delta, self.setting = problem, delta, setting_of(problem, delta)
        self.rounds: tuple[Round, ...] = ()
        self.totals = no_moments(problem._n_pairs, len(problem.metrics))
        self.samples = 0
        size = len(problem._geometry.basis)
        # By round: each basis point's count and mean or, on a larger design, the blind directions.
        self._counts = np.empty((0, size))
        self._means = np.empty((0, size, len(problem._criteria.sign)))
        self._blind = np.empty((0, size, size)) if problem._geometry.redundant else _NO_BLIND

    def plus(self, *rounds: Round) -> "Evidence":
        geometry = self.problem._geometry
        if not (rounds := tuple(added for added in rounds if len(added.pairs))):
            return self
        new = copy.copy(self)
        for derived in ("noise", "record", "standing", "fit"):
            vars(new).pop(derived, None)
        new.rounds, new.totals = self.rounds + rounds, self.totals.copy()
        counts = np.zeros((len(rounds), *self._counts.shape[1:]))
        means = np.zeros((len(rounds), *self._means.shape[1:]))
        for r, (pairs, moments) in enumerate(rounds):
            add_moments(new.totals, pairs, moments)
            if not geometry.redundant:
                enter_round(self.setting, pairs, moments, counts[r], means[r])
        new.samples = int(new.counts.sum())
        new._counts = np.concatenate([self._counts, counts])
        new._means = np.concatenate([self._means, means])
        if geometry.redundant:
            blind = np.array([blind_projector(geometry.dense[pairs]) for pairs, _ in rounds])
            new._blind = np.concatenate([self._blind, blind])
            if "record" in vars(self) and np.array_equal(new.noise.variance, self.noise.variance):
                new.record = new._record(new.noise, self.record)  # Earlier fits keep their price.
        return new

    @property
    def counts(self) -> np.ndarray:
        return self.totals[:, 0, COUNT]

    @cached_property
    def noise(self) -> Noise:
        return price_noise(self.setting, self.totals, INFLATION)

    @property
    def _estimated(self) -> bool:
        return bool(np.isnan(self.setting.sigma).any() or self.noise.overruled.any())

    @cached_property
    def record(self) -> Record:
        return self._record(self.noise)

    @cached_property
    def standing(self) -> Standing:
        return assess(self.setting, self.record, self.noise.rounding, _OWN_LEADERS)

    @cached_property
    def fit(self) -> tuple[bool, list[str]]:
        return check_fit(self.problem, self.totals, self.noise)

    @property
    def certified(self) -> bool:
        return bool(self.standing.certified.all()) and not self.fit[0]

    @property
    def finished(self) -> bool:
        return self.fit[0] or self.certified

    def plan(self, total: int | None = None, most: float = np.inf) -> np.ndarray:
        """The next round's samples by pair: exactly `total`, or as many as seem best."""
        leaders, geometry = self.standing.leaders, self.problem._geometry
        wishes = list_wishes(self.setting, self.record, self.standing, self.totals)
        if geometry.redundant:
            variance = self.by_column(self.noise.variance)
            shares, essential = shares_on_design(geometry, variance, leaders, wishes)
        else:
            shares, essential = shares_on_basis(self.setting, self.record, leaders, wishes)
        return whole_samples(shares, essential, total or 0, float(most), leaders, len(self.rounds))

    def by_column(self, by_metric: np.ndarray) -> np.ndarray:
        return by_metric.take(self.problem._criteria.metric, axis=-1)

    def _record(self, noise: Noise, earlier: Record | None = None) -> Record:
        """Price every round at the given variances."""
        record = basis_record(self.setting, noise, self._counts, self._means)
        if not (self.setting.redundant and self.rounds):
            return record
        geometry, variance = self.problem._geometry, self.by_column(noise.variance)
        size, done = len(geometry.basis), 0 if earlier is None else len(earlier.means)
        means = self._means.copy()
        covariance = np.empty((len(means), means.shape[2], size, size))
        if earlier is not None and done:
            means[:done], covariance[:done] = earlier.means, earlier.covariance
        for r, (pairs, moments) in enumerate(self.rounds[done:], done):
            rows, precision = geometry.dense[pairs], moments[:, :1, COUNT] / variance[pairs]
            covariance[r] = covariances(rows, precision, self._blind[r])
            observed = self.problem._criteria.orient(moments[..., MEAN])
            for _ in range(2):  # The second pass removes the rounding error of the first.
                score = rows.T @ (precision * (observed - rows @ means[r]))
                means[r] += np.einsum("cde,ec->dc", covariance[r], score)
        blind = self._blind.copy()
        blind[~blind.any(axis=(1, 2)), 0, 0] = -1  # marks a round that spans every direction
        return record._replace(means=means, covariance=covariance, blind=blind)

    def verdict(self) -> Verdict:
        problem, standing, outlook, noise = self.problem, self.standing, self.standing, self.noise
        if self._estimated:
            # The forecast expects the inflation to fade, and does not wait for trust.
            noise = price_noise(self.setting, self.totals, INFLATION / 4)
            varied = self.totals[..., LOW] < self.totals[..., HIGH]
            noise.trusted[(self.counts[:, None] >= 8) & varied.any(axis=0)] = True
            outlook = assess(self.setting, self._record(noise), noise.rounding, standing.leaders)
        risk = self.setting.risk
        level = levels(self.record, problem._n_pairs, 0, risk).reshape(*standing.gap.shape, 4)
        return Verdict(
            counts=self.counts.astype(int).reshape(problem.shape),
            estimate=level[..., 0],
            margin=level[..., 3],
            leaders=standing.leaders,
            gap=standing.gap,
            precision=standing.precision,
            radius=standing.radius,
            proved=standing.proved,
            needed=precision_lacking(outlook, risk),
            variance=self.by_column(noise.variance),
        )

    def result(self, pending: np.ndarray, **fields: Any) -> Result:
        """`pending` counts, by pair, the samples that are not evidence yet."""
        verdict, (misfit, notes) = self.verdict(), self.fit
        counts = verdict.counts + pending.astype(int).reshape(self.problem.shape)
        return build_result(
            self.problem,
            verdict._replace(counts=counts),
            points=self.problem._geometry.design,
            misfit=misfit,
            method="rounds",
            delta=self.delta,
            guarantee="approximate" if self._estimated else "exact",
            notes=(*doubts_about_noise(self.problem, self.totals, self.noise), *notes),
            pending=int(pending.sum()),
            rounds=len(self.rounds),
            _path=partial(replay, self.problem, self.delta, self.rounds),
            **fields,
        )


def replay(problem: Problem, delta: float, rounds: Sequence[Round]) -> Path:
    """The state before the first round and after each."""
    evidence, notes = Evidence(problem, delta), []
    for done in range(len(rounds) + 1):
        standing = evidence.standing
        weakest = claim_standing(standing.gap, standing.radius, standing.leaders).min(axis=1)
        notes.append(
            {
                "samples": evidence.samples,
                "counts": evidence.counts.astype(int).reshape(problem.shape),
                "leaders": standing.leaders,
                "progress": np.maximum(weakest, 0) ** 2,
            }
        )
        evidence = evidence.plus(*rounds[done : done + 1])
    return stack_path(notes)
