"""Estimates with more points than parameters: weighted least squares, block by block."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from cbai._model.claims import Terms
from cbai._model.model import Model
from cbai._rules.blocks import (
    CANCELLED,
    block_of_covariate,
    settled_means,
    split_into_blocks,
    whitened,
)
from cbai._rules.kernels.on_larger_design import Design, Fit, OnLargerDesign, Room
from cbai._rules.kernels.records import CONTRAST, INDEX, STRETCH
from cbai._rules.run_batch import Estimator, Noise, by_pair
from cbai._rules.stopping import RHOS


class LeastSquares(Estimator):
    """The arrays are those that `kernels/on_larger_design.py` describes."""

    def __init__(self, model: Model) -> None:
        self.model = model
        points = model.geometry.design
        block_of = block_of_covariate(model)
        self.block_of_pair = block_of.repeat(model.shape[1])
        self.blocks = split_into_blocks(model, self.block_of_pair)
        self.width = max(block.features.shape[1] for block in self.blocks)
        self.features = self._whitened(model.sigma)
        self.priced_features = self._whitened(model.sigma * np.sqrt(model.cost)[:, None])

        sigma = model.sigma[points].T
        inverse_sigma = np.divide(1, sigma, out=np.zeros(sigma.shape), where=sigma > 0)
        block_of_point = self.block_of_pair[points]
        in_block = block_of_point[:, None] == np.arange(len(self.blocks))
        rows = self.features[:, points].swapaxes(1, 2) * inverse_sigma[:, None]
        self.first_information = (rows**2 @ in_block).round().swapaxes(1, 2)  # 1s, then padding
        parameters = self.first_information.sum(axis=2)
        noisy_points = (sigma > 0).astype(int) @ in_block
        design = Design(
            features=self.features.swapaxes(1, 2),
            rows=rows,
            inverse_sigma=inverse_sigma,
            prior=np.maximum(parameters, 1) / np.maximum(noisy_points, 1),
            pair_of_point=points.astype(INDEX),
            block_of_point=block_of_point.astype(INDEX),
            block_of_claim=block_of.repeat(model.comparisons.slots).astype(INDEX),
            stretches=_stretches(model, block_of),
        )
        self.design = Design(*map(np.ascontiguousarray, design))

        first = np.array([block.pairs[0] for block in self.blocks]) // model.shape[1]
        last = np.array([block.pairs[-1] for block in self.blocks]) // model.shape[1]
        self.first_covariate = first[block_of_point]
        self.end_covariate = last[block_of_point] + 1
        self.entries = len(points)
        vectors = len(points) + len(self.design.block_of_claim) + len(self.blocks) * self.width
        self.size = len(model.metrics) * vectors * self.width
        self.work = self.size * (1 + self.width // 4)
        # A metric has one martingale in each block, and no more matter than there are bounds.
        self.martingales = int(
            np.clip(np.count_nonzero(parameters), 1, model.comparisons.count_bounds())
        )

    def _whitened(self, sd: np.ndarray) -> np.ndarray:
        """(metrics, pairs, D)."""
        features = np.zeros((sd.shape[1], self.model.n_pairs, self.width))
        for m, metrics_sd in enumerate(sd.T):
            for block in self.blocks:
                own = whitened(block, metrics_sd)
                features[m, block.pairs, : own.shape[1]] = own
        return features

    def new_state(self, **arrays: np.ndarray) -> OnLargerDesign:
        n_runs, n_claims, n_comparisons = arrays["terms"].shape
        n_metrics = len(self.model.metrics)
        n_blocks = len(self.blocks)
        identity = self.first_information[..., None] * np.eye(self.width)
        fit = Fit(
            fitted=np.full((n_runs, n_metrics, self.model.n_pairs), np.nan),
            information=np.tile(identity, (n_runs, 1, 1, 1, 1)),
            covariance=np.tile(identity, (n_runs, 1, 1, 1, 1)),
            contrasts=np.zeros((n_runs, n_claims, n_comparisons), CONTRAST),
            vectors=np.zeros((n_runs, n_metrics, self.width, n_claims)),
            variances=np.zeros((n_runs, n_metrics, n_claims)),
            scales=np.zeros((n_runs, n_metrics, n_claims)),
            slopes=np.zeros((n_runs, n_claims)),
            volumes=np.zeros((n_runs, n_metrics, n_blocks, len(RHOS))),
            measured_at=np.zeros((n_runs, n_metrics, n_blocks), int),
        )
        room = Room(
            by_point=np.zeros(self.entries),
            by_claim=np.zeros(n_claims),
            by_block=np.zeros((n_blocks, self.width, self.width)),
            matrix=np.zeros((self.width, self.width)),
            vector=np.zeros(self.width),
        )
        fit = Fit(*map(np.ascontiguousarray, fit))  # Each layout would be compiled anew.
        return OnLargerDesign(**arrays, fit=fit, design=self.design, room=room)

    def first_fit(self, state: OnLargerDesign, runs: np.ndarray) -> None:
        """With Λ = I, least squares gives θ = Σ_h φ_h y_h / σ_h²."""
        precision = by_pair(self.model, self.design.inverse_sigma**2)
        for run, values in zip(runs, by_pair(self.model, state.means[runs])):
            for m, sd in enumerate(self.model.sigma.T):
                for block in self.blocks:
                    features = self.features[m, block.pairs]
                    settled = settled_means(block, sd, values[:, m])
                    rest = values[block.pairs, m] - settled
                    theta = (rest * precision[m, block.pairs]) @ features
                    state.fit.fitted[run, m, block.pairs] = settled + (features * theta).sum(axis=1)

    def means(self, state: OnLargerDesign, runs: np.ndarray | slice) -> Callable[[], np.ndarray]:
        fitted = state.fit.fitted[runs].swapaxes(1, 2).copy()
        return partial(self._means, fitted)

    def _means(self, fitted: np.ndarray) -> np.ndarray:
        return np.where(self.model.offered[:, None], fitted, np.nan)

    def chi(self, state: OnLargerDesign, run: int) -> Callable[[], np.ndarray]:
        fit = state.fit
        points = state.points[run]
        scaled = fit.vectors[run] * np.sqrt(fit.scales[run])[:, None]
        weights = points["price"] * points["count"] ** 2.0
        return partial(self._chi, scaled, fit.covariance[run].copy(), weights)

    def _chi(self, vectors: np.ndarray, covariance: np.ndarray, weights: np.ndarray) -> np.ndarray:
        design = self.design
        chi = np.zeros((vectors.shape[2], len(weights)))
        for block in range(len(self.blocks)):
            claims = design.block_of_claim == block
            y = covariance[:, block] @ vectors[:, :, claims]
            a = y.swapaxes(1, 2) @ design.rows
            chi[claims] = (a * a).sum(axis=0) * (weights * (design.block_of_point == block))
        return chi

    def install(
        self, state: OnLargerDesign, runs: np.ndarray, place: tuple[Any, Any], terms: Terms
    ) -> None:
        at = (runs, *place)
        contrasts = state.fit.contrasts
        contrasts["pair"][at] = terms.pairs[:, 0]
        contrasts["reference"][at] = terms.pairs[:, 1]
        contrasts["weight"][at] = terms.weights[:, 0]
        contrasts["reference_weight"][at] = terms.weights[:, 1]
        vectors = _vectors(self.features, terms)
        state.fit.vectors[runs, terms.metric, :, place[0]] = vectors
        state.terms["first_variance"][at] = (vectors**2).sum(axis=1)
        state.terms["cost"][at] = (_vectors(self.priced_features, terms) ** 2).sum(axis=1)

    def noise(self, state: OnLargerDesign, terms: Terms) -> Noise:
        vectors = _vectors(self.features, terms)
        block = self.block_of_pair[terms.pairs[..., 0]]
        y = np.zeros(vectors.shape)
        for m, b in np.ndindex(self.design.prior.shape):
            own = (terms.metric == m) & (block == b)
            y[own] = vectors[own] @ state.fit.covariance[0, m, b]
        variance = (vectors * y).sum(axis=-1)
        inflation = self.design.prior[terms.metric, block] * (y**2).sum(axis=-1)
        relative = state.fit.information[0] / self.design.prior[..., None, None]
        volumes = [np.linalg.slogdet(np.eye(self.width) + relative / rho)[1] / 2 for rho in RHOS]
        spread = np.where(variance > 0, inflation / variance, 0.0)
        return Noise(variance, spread, np.array(volumes)[:, terms.metric, block])


def _vectors(features: np.ndarray, terms: Terms) -> np.ndarray:
    """Each term's v, along a last axis. It is 0 where the two pairs' features cancel."""
    parts = terms.weights[..., None] * features[terms.metric[..., None], terms.pairs]
    vectors = parts.sum(axis=-2)
    remains = (vectors**2).sum(axis=-1) > CANCELLED * (parts**2).sum(axis=(-2, -1))
    return vectors * remains[..., None]


def _stretches(model: Model, block_of_covariate: np.ndarray) -> np.ndarray:
    first = np.flatnonzero(np.diff(block_of_covariate, prepend=-1))
    end = np.append(first[1:], len(block_of_covariate))
    stretches = np.zeros(len(first), STRETCH)
    stretches["block"] = block_of_covariate[first]
    for side, covariate in {"first": first, "end": end}.items():
        pair = covariate * model.shape[1]
        stretches[f"{side}_pair"] = pair
        stretches[f"{side}_point"] = np.searchsorted(model.geometry.design, pair)
        stretches[f"{side}_claim"] = covariate * model.comparisons.slots
    return stretches
