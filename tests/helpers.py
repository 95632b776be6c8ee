"""Small problems and drivers that several test files use."""

import numpy as np
from scipy.stats import binom

import cbai

RULES = ["dsr", "exact", "track-and-stop", "uniform", "greedy"]
RULES += ["optimality-only", "feasibility-only"]


def gaussian(f, g=None, limit=0.0, sd=1.0, **options):
    """A tabular instance that maximises f, subject to g <= limit if g is given."""
    means = {"f": np.atleast_2d(f)} | ({} if g is None else {"g": np.atleast_2d(g)})
    n_covariates, n_arms = means["f"].shape
    options = {"sigma": sd, "constraints": [] if g is None else [f"g <= {limit}"]} | options
    problem = cbai.Problem(range(n_arms), range(n_covariates), maximize="f", **options)
    return cbai.Instance(problem, means, sd)


def rows_for(plan, instance, rng):
    return [
        {"covariate": covariate, "arm": arm, **instance.sample(arm, covariate, rng)}
        for covariate, arm, n in plan.itertuples(index=False)
        for _ in range(n)
    ]


def assert_rate_at_most(events, rate):
    """Fails if so many events would occur less than once in 1,000 times at that rate."""
    assert events.sum() <= binom.ppf(0.999, len(events), rate), events.mean()


def assert_same_result(one, other):
    assert (one.best, one.leaders, one.samples) == (other.best, other.leaders, other.samples)
    assert one.table.equals(other.table)
