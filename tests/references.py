"""Independent routes to H* and U*. They share no code with the package."""

import numpy as np
import pytest
from scipy import sparse

import cbai

cp = pytest.importorskip("cvxpy")


def random_linear(rng, n_covariates, n_arms, size, n_limits, design=None, spread=0.5):
    """The arguments of Instance.linear. `size=None` is tabular."""
    pairs = n_covariates * n_arms
    features = np.eye(pairs) if size is None else rng.normal(size=(pairs, size))
    size = features.shape[1]
    return {
        "features": features.reshape(n_covariates, n_arms, size),
        "theta": rng.normal(size=size),
        "beta": rng.normal(size=(n_limits, size)),
        "thresholds": rng.normal(0.3, 0.5, n_limits),
        "sigma": np.exp(spread * rng.normal(size=(n_covariates, n_arms, 1 + n_limits))),
        "design": design,
    }


def list_claims(means, limits):
    """Each claim as a list of (metric, pair, pair subtracted or None, gap)."""
    claims, (_, n_arms, n_metrics) = [], means.shape
    for j, rows in enumerate(means):
        feasible = np.flatnonzero((rows[:, 1:] <= limits).all(axis=1))
        best = feasible[rows[feasible, 0].argmax()] if len(feasible) else None
        for m in range(1, n_metrics if best is not None else 0):
            claims.append([(m, j * n_arms + best, None, limits[m - 1] - rows[best, m])])
        for i in set(range(n_arms)) - {best}:
            terms = [(m, j * n_arms + i, None, rows[i, m] - b) for m, b in enumerate(limits, 1)]
            if best is not None:
                terms.insert(0, (0, j * n_arms + i, j * n_arms + best, rows[best, 0] - rows[i, 0]))
            claims.append([term for term in terms if term[3] > 0])
    return claims


def conic_bound(instance: cbai.Instance, surrogate=False, means=None, **settings):
    """The bound and its weights, from one vectorised second-order cone program.

    The instance must come from Instance.linear. `means` stands in for its true means.
    """
    problem = instance.problem
    limits = np.array([float(text.split("<=")[1]) for text in problem.constraints])
    claims = list_claims(instance.means if means is None else means, limits)
    phi = problem.features.reshape(-1, problem.features.shape[2])
    rows, sd = phi[problem.design.ravel()], instance.sd[problem.design]

    def vector(term):
        return (phi[term[1]] - (0 if term[2] is None else phi[term[2]])) / term[3]

    if surrogate:
        inverses = [np.linalg.inv(rows.T @ (rows / s[:, None] ** 2)) for s in sd.T]
        claims = [[min(c, key=lambda t: vector(t) @ inverses[t[0]] @ vector(t))] for c in claims]
    owner = np.array([k for k, claim in enumerate(claims) for _ in claim])
    metric = np.array([term[0] for claim in claims for term in claim])
    vectors = np.array([vector(term) for claim in claims for term in claim])
    scale = np.abs(vectors).max()
    vectors /= scale
    counts, share = cp.Variable(len(rows)), cp.Variable(len(owner))
    constraints = [_summing(owner) @ share == 1]
    if len(rows) == rows.shape[1]:
        one_hot = np.count_nonzero(rows) == len(rows) and (rows.diagonal() == 1).all()
        u = vectors if one_hot else np.linalg.solve(rows.T, vectors.T).T
        term, point = np.nonzero(np.abs(u) > 1e-13)
        loading = cp.multiply(u[term, point], share[term])
    else:
        term, point = np.divmod(np.arange(len(owner) * len(rows)), len(rows))
        free = cp.Variable((len(owner), len(rows)))
        constraints.append(free @ rows == cp.multiply(vectors, share[:, None]))
        loading = cp.vec(free, order="C")
    cost, scaled = cp.Variable(len(term)), cp.multiply(2 * sd[point, metric[term]], loading)
    constraints += [
        cp.SOC(cost + counts[point], cp.vstack([scaled, cost - counts[point]]), axis=0),
        _summing(owner[term]) @ cost <= 0.5,
        counts >= 0,
    ]
    value = cp.Problem(cp.Minimize(cp.sum(counts)), constraints).solve(cp.CLARABEL, **settings)
    return value * scale**2, counts.value / value


def _summing(groups):
    return sparse.csr_array((np.ones(len(groups)), (groups, np.arange(len(groups)))))


def nearest_alternative(arguments, weights):
    """The least divergence to parameters with another answer, each kind by a quadratic program."""
    instance = cbai.Instance.linear(**arguments)
    phi, limits = arguments["features"], arguments["thresholds"]
    parameters = cp.Variable((1 + len(limits), phi.shape[2]))
    moved = phi.reshape(-1, phi.shape[2]) @ parameters.T - instance.means.reshape(
        -1, len(limits) + 1
    )
    precision = (weights[..., None] / instance.sd**2).reshape(moved.shape)
    divergence = cp.Minimize(cp.sum(cp.multiply(precision, cp.square(moved))) / 2)
    regions = []
    for j, best in instance.best.items():
        means = phi[j] @ parameters.T
        for i in range(phi.shape[1]):
            if i == best:
                regions += [[means[i, m] >= b] for m, b in enumerate(limits, 1)]
            else:
                overtakes = [] if best is None else [means[i, 0] >= means[best, 0]]
                regions.append(overtakes + [means[i, m] <= b for m, b in enumerate(limits, 1)])
    return min(cp.Problem(divergence, region).solve(cp.CLARABEL) for region in regions)
