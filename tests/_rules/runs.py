"""Ways to run a per-sample rule that several test files use."""

import numpy as np

import cbai
from cbai._checks import stream
from cbai._instances.instance import truth_of
from cbai._model.model import Samples
from cbai._rules.per_sample import PerSample
from cbai._rules.rule import Rule

TWO_BY_FOUR = cbai.example("two_by_four")


def run_batch(instance, seeds, method="dsr", cap=10**6, record=None, threshold="heuristic"):
    """Drive the runs that have these seeds as one batch."""
    truth, rngs = truth_of(instance), [stream(seed) for seed in seeds]
    runs = PerSample(Rule(truth.model, method, 0.1, threshold), rngs, cap, np.inf, record, True)
    while (plan := runs.ask()).any():
        pairs, width = np.arange(plan.size).repeat(plan.ravel()), len(truth.model.metrics)
        noise = [rng.standard_normal((n, width)) for rng, n in zip(rngs, plan.sum(axis=1))]
        runs.tell(Samples(pairs, truth.values(pairs % plan.shape[1], np.concatenate(noise))))
    return runs


def identify(instance, method="dsr", rng=0, **options):
    return cbai.identify(instance.problem, instance.sample, method=method, rng=rng, **options)


def noiseless(instance, method="dsr", delta=1e-300, **options):
    """Every sample is its mean, so the estimates are the truth."""
    exact = cbai.Instance(instance.problem, instance.means, 0.0)
    return cbai.simulate(exact, method, delta, 1, rng=0, record=True, **options).path[0]


def in_blocks(seed, **options):
    """A larger design. Covariates 0 and 2 share parameters, and 1 has its own.

    σ and the prices differ by pair, one pair cannot be sampled, and one has no noise in g.
    """
    rng = np.random.default_rng(seed)
    features = np.zeros((3, 4, 5))
    features[[0, 2], :, :3] = rng.normal(size=(2, 4, 3))
    features[1, :, 3:] = rng.normal(size=(4, 2))
    sd = np.exp(rng.normal(size=(3, 4, 2)) / 2)
    sd[0, 1, 1] = 0
    problem = cbai.Problem(
        range(4),
        range(3),
        maximize="f",
        constraints=["g <= 0.2"],
        features=features,
        design=np.arange(12).reshape(3, 4) != 10,
        sigma={"f": sd[..., 0], "g": sd[..., 1]},
        **{"cost": np.exp(rng.normal(size=(3, 4)) / 2)} | options,
    )
    return cbai.Instance(problem, features @ rng.normal(size=(5, 2)) / 3, sd)
