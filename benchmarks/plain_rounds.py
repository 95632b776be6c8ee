"""`rounds` in plain vectorised NumPy, as a yardstick: known σ = 1, a basis design, one limit."""

import numpy as np

import cbai


def plain_rounds(instance: cbai.Instance, delta: float, rng: np.random.Generator) -> int:
    """The number of samples of one run."""
    problem = instance.problem
    n_covariates, n_arms = problem.shape
    limit, risk = float(problem.constraints[0].split("<=")[1]), delta / (n_covariates * n_arms)
    u = problem.features @ np.linalg.inv(problem.features[problem.design])
    # For each covariate and leader: a lead over each arm, then each arm's constrained mean.
    leads = u[:, :, None] - u[:, None, :]
    vectors = np.stack([leads, np.broadcast_to(u[:, None], leads.shape)])
    squares = vectors**2
    rho = 20 / np.maximum(squares.sum(axis=-1), 1e-12)
    total, precision = np.zeros(rho.shape), np.zeros(rho.shape)
    truth, plan, samples = instance.means[problem.design], np.full(u.shape[2], 4), 0
    own, every = np.eye(n_arms, dtype=bool), np.arange(n_covariates)
    while True:
        noise = [rng.standard_normal((n, 2)).sum(axis=0) / max(n, 1) for n in plan]
        samples += plan.sum()
        gained = 1 / np.maximum(squares @ (1 / np.maximum(plan, 1e-12)), 1e-12)
        total += gained * np.einsum("cjaid,dc->cjai", vectors, truth + noise)
        precision += gained
        gap = total / precision
        gap[1] = np.where(own, limit - gap[1], gap[1] - limit)
        gap[0][:, own] = -np.inf
        level = np.log(1 + np.sqrt(1 + precision / rho) / (2 * risk))
        proved = (gap > np.sqrt(2 * (precision + rho) * level) / precision).any(axis=0)
        undecided = ~proved.all(axis=2).any(axis=1)
        if not undecided.any():
            return int(samples)
        value = np.where(gap[1][:, own] >= 0, -(total / precision)[0, :, 0], -np.inf)
        at = (slice(None), every, value.argmax(axis=1))
        score = np.maximum(gap[at] * np.sqrt(precision[at]), 1e-3)
        need = 2 * (precision + rho)[at] * level[at] / score**2 - precision[at]
        term = (need / rho[at]).argmin(axis=0)
        step = np.clip(need / 4, 0.03 * precision[at], 0.35 * precision[at])
        chi = np.where(term[..., None], *(step[..., None] * squares[at])[::-1])
        plan = np.ceil(_cheapest(chi[~proved[at[1:]] & undecided[:, None]])).astype(int)


def _cheapest(chi: np.ndarray) -> np.ndarray:
    """Multiplicative ascent on the dual, to the 2% accuracy of the package's planner."""
    multipliers = np.ones(len(chi))
    for _ in range(200):
        counts = np.sqrt(multipliers @ chi)
        load = chi @ (1 / np.maximum(counts, 1e-100))
        if load.max() < 1.02 * (multipliers @ load) / multipliers.sum():
            break
        multipliers *= load
    return counts * load.max()
