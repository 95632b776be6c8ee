"""Runs in the environment of the `best-arm` package. Prints seconds and each run's samples."""

import json
import sys
import time

import numpy as np
from best_arm.environment import BaseEnvironment
from best_arm.model import DTracking, TrackAndStop
from best_arm.stopping_conditions import ChernoffStoppingCondition

means, delta, replications = json.load(sys.stdin)
state = {"mu": means, "sigma": 1.0}
environment = BaseEnvironment.from_dict({"env_name": "normal", "state": state})
np.random.seed(0)  # noqa: NPY002 (the package draws from the global generator)
started = time.perf_counter()
samples = []
for _ in range(replications):
    # Its "practice" threshold is log((1 + log t) / δ), the same as our heuristic one.
    stopping = ChernoffStoppingCondition("practice")
    counts = TrackAndStop(environment, delta, DTracking(len(means)), stopping).run()[1]
    samples.append(int(counts.sum()))
print(json.dumps([time.perf_counter() - started, samples]))
