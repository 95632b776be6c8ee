"""Instances whose sigma is too small, each in its own way."""

import numpy as np

import cbai
from tests.helpers import gaussian


def noisy(instance, sd):
    """`sd` is by arm and metric."""
    return cbai.Instance(instance.problem, instance.means, np.array([sd], float))


WRONG = {
    "3 times": gaussian([0.1, 0, 0], sd=3, sigma=1),
    "10 times": gaussian([0.3, 0, 0], sd=10, sigma=1),
    "1000 times": gaussian([30, 0, 0], sd=1000, sigma=1),
    "one pair": noisy(gaussian([8, 7, 0, 0, 0, 0]), [[100]] + [[1]] * 5),
    "a limit's metric": noisy(gaussian([5, 0], [0.5, -50]), [[1, 10], [1, 10]]),
    "sigma by pair": noisy(gaussian([1, 0], sigma=[[0.01, 0.3]]), [[10], [0.3]]),
    "features": gaussian([0.2, 0.1, 0], sd=30, sigma=1, features=[[[1, 0], [1, 1], [1, 2]]]),
    "a basis of features": gaussian(
        [0.2, 0.1, 0], sd=30, sigma=1, features=[[[1, 0], [1, 1], [1, 2]]], design=[[1, 0, 1]]
    ),
}


def runs_of(instance, n, **options):
    return [cbai.identify(instance.problem, instance.sample, rng=i, **options) for i in range(n)]
