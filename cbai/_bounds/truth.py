"""The claims of an instance whose means are known, and their variances under an allocation."""

import numpy as np

from cbai._bounds.allocation import term_vectors
from cbai._bounds.information import UNREACHED, blind_projector, covariances
from cbai._checks import InputError, require_type
from cbai._model.claims import list_terms, positive_gaps, require_separate_terms
from cbai._model.instance import Instance


class TrueClaims:
    """Every term of the true answer. Tolerances play no part. Arrays run over `terms`."""

    def __init__(self, instance: Instance) -> None:
        require_type("instance", instance, Instance)
        problem = self.problem = instance.problem
        require_separate_terms(problem, "the bounds")
        geometry = self.geometry = problem._geometry
        criteria, means, rounding = problem._criteria, instance._oriented, instance._rounding
        flat = means.reshape(problem._n_pairs, -1)
        if not geometry.tabular:
            misfit = np.abs(geometry.dense @ flat[geometry.basis] - flat)
            if (misfit > 1e6 * rounding).any():
                raise InputError(
                    "instance: its means are not linear in its features, so the bounds do not "
                    "apply; instance.replace(features=None, design=None) makes it tabular"
                )
        sd = instance.sd.reshape(problem._n_pairs, -1).take(criteria.metric, axis=1)
        self.variance = np.maximum(sd, np.maximum(1e-6 * sd.max(axis=0), rounding)) ** 2
        self.leaders = instance._leaders()
        self.gaps = positive_gaps(
            geometry.sparse, means, self.leaders, criteria.limit, 0 * rounding, rounding
        )
        self.terms = list_terms(self.leaders, self.gaps)
        self.gap = self.gaps.reshape(flat.shape)[self.terms.pair, self.terms.column]
        self.gap[self.gap <= rounding[self.terms.column]] = 0

    def per_claim(self, by_term: np.ndarray) -> np.ndarray:
        return np.bincount(self.terms.claim, by_term)

    def ties(self) -> tuple[str, ...]:
        """The claims that no number of samples can prove."""
        problem, terms, found = self.problem, self.terms, []
        for t in np.flatnonzero(self.per_claim(self.gap)[terms.claim] == 0):
            name = problem._name(terms.pair[t])
            if terms.column[t] == 0:
                leader = problem._labels_of(terms.minus[t])[0]
                found.append(f"{name} ties with arm {leader!r} on {problem.objective}")
            else:
                limit = problem.constraints[terms.column[t] - 1]
                found.append(f"{name} is exactly on the limit {limit}")
        return tuple(found)

    def uniform(self) -> np.ndarray:
        return self.problem.design.ravel() / len(self.geometry.design)

    def kept(self) -> np.ndarray:
        """The surrogate's terms: in each claim, the first cheapest under uniform sampling."""
        strength = self.gap**2 / self.spread(self.uniform())
        strongest = np.zeros(len(strength))
        np.maximum.at(strongest, self.terms.claim, strength)
        candidates = np.flatnonzero(strength >= strongest[self.terms.claim] * (1 - 1e-12))
        first = np.unique(self.terms.claim[candidates], return_index=True)[1]
        return np.isin(np.arange(len(strength)), candidates[first])

    def spread(self, weights: np.ndarray) -> np.ndarray:
        """vᵀΛ⁻¹v, infinite where the allocation cannot estimate v."""
        terms = self.terms
        if self.geometry.tabular:
            with np.errstate(divide="ignore"):
                noise = self.variance / weights[:, None]
            shared = np.where(terms.minus >= 0, noise[terms.minus, 0], 0)
            return noise[terms.pair, terms.column] + shared
        vectors, solved, blind = self._solve(weights)
        unreached = ((vectors @ blind) ** 2).sum(axis=1) > UNREACHED * (vectors**2).sum(axis=1)
        return np.where(unreached, np.inf, (vectors * solved).sum(axis=1))

    def loadings(self, weights: np.ndarray) -> np.ndarray:
        """u, (terms, design points): the least-variance way to write v from the design points."""
        terms, design = self.terms, self.geometry.design
        if self.geometry.tabular:
            return 1.0 * (terms.pair[:, None] == design) - (terms.minus[:, None] == design)
        if not self.geometry.redundant:
            return term_vectors(self.geometry, terms)
        reach = self._solve(weights)[1] @ self.geometry.dense[design].T
        return reach * weights[design] / self.variance[design].T[terms.column]

    def _solve(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        used = weights > 0
        rows, vectors = self.geometry.dense[used], term_vectors(self.geometry, self.terms)
        blind = blind_projector(rows)
        inverses = covariances(rows, weights[used, None] / self.variance[used], blind)
        solved = np.empty_like(vectors)
        for column, inverse in enumerate(inverses):
            chosen = self.terms.column == column
            solved[chosen] = vectors[chosen] @ inverse
        return vectors, solved, blind
