"""A run with more points than parameters. `records.Run` says what each method does.

Here u is that of least squares at the counts so far (chapter 9):

    σ_h u_h = N_h a_h        with a_h = (φ_h / σ_h)ᵀ Λ⁻¹ v.

Nothing of size claims × points is formed. Each mix is a quadratic form in φ_h, and each slope is
one in v, so a step costs (points + claims) × D², where D counts the parameters of one block.
Vectors are in the coordinates of `../blocks.py`, which are each metric's own.
"""

from typing import Any, NamedTuple

import numpy as np

from cbai._rules.kernels import matrices
from cbai._rules.kernels.records import move
from cbai._rules.stopping import RHOS

# Of a mix's typical size. Without it, a point that no weighted claim uses would have a root of
# rounding errors, and its huge inverse would swamp every slope.
_RIDGE = 1e-12


class Design(NamedTuple):
    """What all runs share."""

    features: Any  # (metrics, D, pairs): φ
    rows: Any  # (metrics, D, points): φ / σ
    inverse_sigma: Any  # (metrics, points); 0 where there is no noise
    prior: Any  # (metrics, blocks): Λ₀ is this times I
    pair_of_point: Any
    block_of_point: Any
    block_of_claim: Any
    stretches: Any


class Fit(NamedTuple):
    """One run's least squares fit. A claim's terms on one metric differ at most in sign."""

    fitted: Any  # (metrics, pairs): the estimated means
    information: Any  # (metrics, blocks, D, D): Λ
    covariance: Any  # Λ⁻¹, likewise
    contrasts: Any  # (claims, comparisons): the two pairs whose means a term compares
    vectors: Any  # (metrics, D, claims): v
    variances: Any  # (metrics, claims): vᵀΛ⁻¹v
    scales: Any  # (metrics, claims)
    slopes: Any  # (claims,)
    volumes: Any  # (metrics, blocks, mixtures)
    measured_at: Any  # (metrics, blocks): the t of those volumes


class Room(NamedTuple):
    """Space for intermediate results, since the compiled loop allocates nothing."""

    by_point: Any
    by_claim: Any
    by_block: Any  # (blocks, D, D)
    matrix: Any
    vector: Any


class OnLargerDesign(NamedTuple):
    head: Any
    points: Any
    claims: Any
    terms: Any
    entries: Any  # (points,): those of the term that was last asked for
    means: Any
    queue: Any
    volumes: Any
    table: Any
    fit: Fit
    design: Design
    room: Room

    def arrays_of(self, r: int) -> tuple[Any, ...]:
        fit = Fit(
            self.fit.fitted[r],
            self.fit.information[r],
            self.fit.covariance[r],
            self.fit.contrasts[r],
            self.fit.vectors[r],
            self.fit.variances[r],
            self.fit.scales[r],
            self.fit.slopes[r],
            self.fit.volumes[r],
            self.fit.measured_at[r],
        )
        return (
            self.points[r],
            self.claims[r],
            self.terms[r],
            self.entries[r],
            self.means[r],
            self.queue[r],
            self.volumes[r],
            self.table,
            fit,
            self.design,
            self.room,
        )

    def refit(self, h: int, values: np.ndarray) -> None:
        """Recursive least squares: Λ and its inverse each move by rank one."""
        fit = self.fit
        design = self.design
        block = design.block_of_point[h]
        gain = self.room.vector
        for m in range(len(values)):
            rows = design.rows[m]
            covariance = fit.covariance[m, block]
            matrices.times_column(covariance, rows, h, gain)
            leverage = 0.0
            for j in range(len(gain)):
                leverage += rows[j, h] * gain[j]
            shrink = 1 / (1 + leverage)
            for j in range(len(gain)):
                for n in range(len(gain)):
                    covariance[j, n] -= gain[j] * gain[n] * shrink
                    fit.information[m, block, j, n] += rows[j, h] * rows[n, h]
            surprise = values[m] - fit.fitted[m, design.pair_of_point[h]]
            for j in range(len(gain)):
                gain[j] *= surprise * design.inverse_sigma[m, h] * shrink
            for own in design.stretches:
                if own.block == block:
                    first = own.first_pair
                    end = own.end_pair
                    matrices.add_products(gain, design.features[m], first, end, fit.fitted[m])

    def find_variances(self) -> None:
        fit = self.fit
        for own in self.design.stretches:
            if self.head.first_claim <= own.first_claim < self.head.end_claim:
                first = own.first_claim
                end = own.end_claim
                for m in range(len(fit.variances)):
                    covariance = fit.covariance[m, own.block]
                    variances = fit.variances[m]
                    matrices.clear(variances, first, end)
                    matrices.add_quadratic_forms(covariance, fit.vectors[m], first, end, variances)

    def estimate(self, k: int, c: int) -> tuple[float, float]:
        term = self.terms[k, c]
        contrast = self.fit.contrasts[k, c]
        gap = contrast.weight * self.fit.fitted[term.metric, contrast.pair]
        gap += contrast.reference_weight * self.fit.fitted[term.metric, contrast.reference]
        return gap + term.offset, self.fit.variances[term.metric, k]

    def spread(self, k: int, c: int) -> float:
        m = self.terms[k, c].metric
        block = self.design.block_of_claim[k]
        y = self.room.vector
        matrices.times_column(self.fit.covariance[m, block], self.fit.vectors[m], k, y)
        length = 0.0
        for j in range(len(y)):
            length += y[j] ** 2
        return self.design.prior[m, block] * length / self.fit.variances[m, k]

    def find_volumes(self, k: int, c: int) -> None:
        """All the terms of a metric and a block have the same."""
        fit = self.fit
        m = self.terms[k, c].metric
        block = self.design.block_of_claim[k]
        for j in range(len(RHOS)):
            if fit.measured_at[m, block] != self.head.samples:
                scale = 1 / (RHOS[j] * self.design.prior[m, block])
                fit.volumes[m, block, j] = matrices.half_log_determinant(
                    fit.information[m, block], scale, self.room.matrix
                )
            self.volumes[c, j] = fit.volumes[m, block, j]
        fit.measured_at[m, block] = self.head.samples

    def entries_of(self, k: int, c: int) -> tuple[int, int]:
        m = self.terms[k, c].metric
        _find_loadings(self, k, m)
        for h in range(len(self.points)):
            loading = self.points[h].count * self.room.by_point[h]
            entry = self.entries[h]
            entry.point = h
            entry.u = loading * self.design.inverse_sigma[m, h]
            entry.variance = loading**2
        return 0, len(self.points)

    def clear_row(self, k: int) -> None:
        for m in range(len(self.fit.scales)):
            self.fit.scales[m, k] = 0.0

    def scale_term(self, k: int, c: int, scale: float) -> None:
        self.fit.scales[self.terms[k, c].metric, k] += scale

    def find_mix(self) -> None:
        """Σ_k λ_k scale_k a_kh² = φ_hᵀ B φ_h / σ_h², with B = Λ⁻¹ (Σ_k λ_k scale_k v vᵀ) Λ⁻¹."""
        fit = self.fit
        room = self.room
        matrices.clear(room.by_point, 0, len(self.points))
        for m in range(len(fit.scales)):
            for k in range(len(self.claims)):
                room.by_claim[k] = self.claims[k].multiplier * fit.scales[m, k]
            matrices.clear_all(room.by_block)
            for own in self.design.stretches:
                first = own.first_claim
                end = own.end_claim
                middle = room.by_block[own.block]
                matrices.add_outer_products(room.by_claim, fit.vectors[m], first, end, middle)
            for block in range(len(room.by_block)):
                matrices.sandwich(fit.covariance[m, block], room.by_block[block], room.matrix)
                _add_ridge(room.by_block[block])
            for own in self.design.stretches:
                first = own.first_point
                end = own.end_point
                form = room.by_block[own.block]
                matrices.add_quadratic_forms(form, self.design.rows[m], first, end, room.by_point)
        for h in range(len(self.points)):
            point = self.points[h]
            point.mix += _weight(point) * max(room.by_point[h], 0.0)

    def find_slopes(self) -> None:
        """Σ_h χ_kh / R_h = scale_k vᵀ C v, with C = Λ⁻¹ (Σ_h price N² φ φᵀ / σ² R_h) Λ⁻¹."""
        fit = self.fit
        room = self.room
        for h in range(len(self.points)):
            room.by_point[h] = _weight(self.points[h]) * self.points[h].inverse_root
        matrices.clear(fit.slopes, 0, len(self.claims))
        for m in range(len(fit.scales)):
            matrices.clear_all(room.by_block)
            for own in self.design.stretches:
                first = own.first_point
                end = own.end_point
                middle = room.by_block[own.block]
                matrices.add_outer_products(room.by_point, self.design.rows[m], first, end, middle)
            for block in range(len(room.by_block)):
                matrices.sandwich(fit.covariance[m, block], room.by_block[block], room.matrix)
            matrices.clear(room.by_claim, 0, len(self.claims))
            for own in self.design.stretches:
                first = own.first_claim
                end = own.end_claim
                form = room.by_block[own.block]
                matrices.add_quadratic_forms(form, fit.vectors[m], first, end, room.by_claim)
            for k in range(len(self.claims)):
                fit.slopes[k] += fit.scales[m, k] * room.by_claim[k]

    def slope(self, k: int) -> float:
        return self.fit.slopes[k]

    def add_row(self, k: int, sign: float) -> None:
        for m in range(len(self.fit.scales)):
            scale = sign * self.fit.scales[m, k]
            if scale != 0:
                _find_loadings(self, k, m)
                for h in range(len(self.points)):
                    a = self.room.by_point[h]
                    if a != 0:
                        move(self, h, scale * _weight(self.points[h]) * a * a)


def _find_loadings(run: OnLargerDesign, k: int, m: int) -> None:
    """Write a_h, for claim k's term on metric m, to `room.by_point`."""
    block = run.design.block_of_claim[k]
    y = run.room.vector
    matrices.times_column(run.fit.covariance[m, block], run.fit.vectors[m], k, y)
    matrices.clear(run.room.by_point, 0, len(run.points))
    for own in run.design.stretches:
        if own.block == block:
            first = own.first_point
            end = own.end_point
            matrices.add_products(y, run.design.rows[m], first, end, run.room.by_point)


def _weight(point: Any) -> float:
    """What turns a_h² into χ, apart from the term's scale."""
    return point.price * point.count * point.count


def _add_ridge(matrix: np.ndarray) -> None:
    trace = 0.0
    for j in range(len(matrix)):
        trace += matrix[j, j]
    for j in range(len(matrix)):
        matrix[j, j] += _RIDGE * trace
