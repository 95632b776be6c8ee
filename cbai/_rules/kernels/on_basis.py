"""A run on a basis, tabular problems included. `records.Run` says what each method does.

Here u is fixed, and a term has an entry for each point that it uses. So a step costs in proportion
to the nonzeros of χ, not to claims × points.
"""

from typing import Any, NamedTuple

import numpy as np

from cbai._rules.kernels.records import move
from cbai._rules.stopping import RHOS


class OnBasis(NamedTuple):
    head: Any
    points: Any
    claims: Any
    terms: Any
    entries: Any
    means: Any
    queue: Any
    volumes: Any
    table: Any

    def arrays_of(self, r: int) -> tuple[Any, ...]:
        return (
            self.points[r],
            self.claims[r],
            self.terms[r],
            self.entries[r],
            self.means[r],
            self.queue[r],
            self.volumes[r],
            self.table,
        )

    def refit(self, h: int, values: np.ndarray) -> None:
        """The points' own means are the estimates."""

    def find_variances(self) -> None:
        """`estimate` adds them up as it goes."""

    def estimate(self, k: int, c: int) -> tuple[float, float]:
        term = self.terms[k, c]
        gap = term.offset
        variance = 0.0
        for e in range(term.first, term.end):
            entry = self.entries[e]
            gap += entry.u * self.means[entry.point, term.metric]
            variance += entry.variance * self.points[entry.point].inverse_count
        return gap, variance

    def spread(self, k: int, c: int) -> float:
        variance = 0.0
        inflation = 0.0
        for e in range(self.terms[k, c].first, self.terms[k, c].end):
            entry = self.entries[e]
            inverse_count = self.points[entry.point].inverse_count
            variance += entry.variance * inverse_count
            inflation += entry.variance * inverse_count**2
        return inflation / variance

    def find_volumes(self, k: int, c: int) -> None:
        for j in range(len(RHOS)):
            volume = 0.0
            for e in range(self.terms[k, c].first, self.terms[k, c].end):
                entry = self.entries[e]
                if entry.variance > 0:
                    volume += np.log1p(self.points[entry.point].count / RHOS[j]) / 2
            self.volumes[c, j] = volume

    def entries_of(self, k: int, c: int) -> tuple[int, int]:
        return self.terms[k, c].first, self.terms[k, c].end

    def clear_row(self, k: int) -> None:
        claim = self.claims[k]
        for e in range(claim.first, claim.end):
            self.entries[e].chi = 0.0
        claim.end = claim.first

    def scale_term(self, k: int, c: int, scale: float) -> None:
        claim = self.claims[k]
        term = self.terms[k, c]
        if claim.first == claim.end:
            claim.first = term.first
        claim.end = term.end
        for e in range(term.first, term.end):
            entry = self.entries[e]
            entry.chi = self.points[entry.point].price * entry.variance * scale

    def find_mix(self) -> None:
        for k in range(len(self.claims)):
            claim = self.claims[k]
            for e in range(claim.first, claim.end):
                entry = self.entries[e]
                self.points[entry.point].mix += claim.multiplier * entry.chi

    def find_slopes(self) -> None:
        """`slope` adds each up when asked."""

    def slope(self, k: int) -> float:
        total = 0.0
        for e in range(self.claims[k].first, self.claims[k].end):
            entry = self.entries[e]
            total += entry.chi * self.points[entry.point].inverse_root
        return total

    def add_row(self, k: int, sign: float) -> None:
        for e in range(self.claims[k].first, self.claims[k].end):
            move(self, self.entries[e].point, sign * self.entries[e].chi)
