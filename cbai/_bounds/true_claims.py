"""The claims of an instance whose means are known, and the evidence that an allocation brings."""

import numpy as np
from numpy.typing import ArrayLike

from cbai._bounds.numerics.information import contrast_variances
from cbai._checks import InputError, finite_array
from cbai._instances.instance import Instance, truth_of
from cbai._model.labelled import aligned


class TrueClaims:
    """Every term of the true answer, with claims numbered from 0. Tolerances play no part."""

    def __init__(self, instance: Instance) -> None:
        truth = truth_of(instance)
        comparisons = truth.model.comparisons.without_tolerances()
        model = truth.model._replace(comparisons=comparisons)
        model.require_independent_terms("the bounds")
        geometry = model.geometry
        means = truth.means
        if not geometry.tabular:
            misfit = np.abs(geometry.coordinates @ means[geometry.basis] - means)
            if (misfit[model.offered] > 1e6 * truth.rounding.max(axis=0)).any():
                raise InputError(
                    "instance: its means are not linear in its features, so the bounds do not "
                    "apply; instance.replace(features=None, design=None) makes it tabular"
                )
        self.model = model
        self.variance = truth.sd**2
        self.leaders = truth.leaders()
        terms = comparisons.terms(np.arange(model.shape[0]), self.leaders)
        gap = terms.snapped_gaps(means, truth.rounding)
        holds = terms.proved(gap)
        terms = terms.select(holds)
        gap = gap[holds]
        covariate, _, comparison = np.nonzero(holds)

        # Sort the terms by claim, and number the claims through all the covariates.
        slot = covariate * comparisons.slots + terms.claim
        order = np.argsort(slot, kind="stable")
        if not geometry.tabular:  # A term with v = 0 proves its claim without any sample.
            is_zero = ~geometry.vectors(terms).any(axis=1)
            is_free = np.isin(slot[order], slot[is_zero])
            order = order[~is_free]
        _, claim = np.unique(slot[order], return_inverse=True)
        self.terms = terms.select(order)._replace(claim=claim)
        self.gap = gap[order]
        self.comparison = comparison[order]
        self.uniform = instance.problem.design.ravel() / len(geometry.design)

    def per_claim(self, by_term: np.ndarray) -> np.ndarray:
        return np.bincount(self.terms.claim, by_term)

    def read_weights(self, weights: ArrayLike) -> np.ndarray:
        """A user's allocation, checked, by pair."""
        weights = aligned("weights", weights, covariate=self.model.covariates, arm=self.model.arms)
        array = finite_array("weights", weights)
        shape = self.model.shape
        if array.shape != shape:
            raise InputError(f"weights must have shape {shape}; got shape {array.shape}")
        if array.min() < 0 or array.ravel()[self.uniform == 0].any():
            raise InputError("weights must not be negative, and must be 0 outside the design")
        return array.ravel()

    def strength(self, weights: np.ndarray) -> np.ndarray:
        """Each term's 1 / A(ω) = Δ² / vᵀΛ⁻¹v. Without noise it is infinite, even where Δ = 0."""
        counts = weights / self.model.cost
        variance = contrast_variances(self.model.geometry, self.variance, self.terms, counts)
        strength = np.full(len(variance), np.inf)
        return np.divide(self.gap**2, variance, out=strength, where=variance > 0)

    def kept(self) -> np.ndarray:
        """The surrogate's terms: in each claim, the first strongest under uniform weights."""
        strength = self.strength(self.uniform)
        claim = self.terms.claim
        strongest = np.zeros(len(strength))
        np.maximum.at(strongest, claim, strength)
        candidates = np.flatnonzero(strength >= strongest[claim] * (1 - 1e-12))
        _, first = np.unique(claim[candidates], return_index=True)
        return np.isin(np.arange(len(strength)), candidates[first])

    def ties(self, rates: np.ndarray) -> tuple[str, ...]:
        """Why no number of samples can prove the claims whose rate of evidence is 0."""
        model = self.model
        terms = self.terms
        found = []
        for t in np.flatnonzero(rates[terms.claim] == 0):
            pair, other = terms.pairs[t]
            if terms.lead[t]:
                leader, _ = model.labels(other)
                objective = model.metrics[terms.metric[t]]
                found.append(f"{model.name(pair)} ties with arm {leader!r} on {objective}")
            else:
                limit = model.limits[pair // len(model.arms)][self.comparison[t] - 1]
                found.append(f"{model.name(pair)} is exactly on the limit {limit}")
        return tuple(found)
