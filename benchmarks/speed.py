"""Speed beside the peers. The two sides of each ratio are measured in the same run."""

import os
import time
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from distributed import Client, LocalCluster

import cbai
from benchmarks.peers import run_peer
from tests.helpers import gaussian
from tests.references import conic_bound, random_linear


def best_time(work: Callable[[], Any], repeats: int = 3) -> float:
    return min(timeit.repeat(work, number=1, repeat=repeats))


def timed(work: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The best time, and what the work returns."""
    returned = []
    return best_time(lambda: returned.append(work()), repeats), returned[0]


def on_one_core(
    instance: cbai.Instance, method: Any, delta: float, replications: int, **options: Any
) -> tuple[float, pd.Series]:
    """Seconds for a whole call of `simulate`, once compiled, and each replication's samples."""
    run = partial(cbai.simulate, instance, method, delta, rng=0, **options)
    with mock.patch("loky.cpu_count", return_value=1):
        run(1)
        seconds, runs = timed(partial(run, replications), 2)
    return seconds, runs.samples


def against_best_arm() -> pd.DataFrame:
    means = [1, 0.5, 0.25, 0]
    delta = 0.05
    seconds, samples = run_peer("best-arm==0.1.1", "best_arm_peer.py", [means, delta, 200])
    timings = {"best-arm, Track-and-Stop": (seconds, pd.Series(samples))}
    for method in ("dsr", "uniform"):
        timings[f"cbai, {method}"] = on_one_core(
            gaussian(means), method, delta, 10_000, threshold="heuristic"
        )
    timings["cbai, dsr, in long runs (δ = 1e-100)"] = on_one_core(
        gaussian(means), "dsr", 1e-100, 300, threshold="heuristic"
    )
    rows = [
        (name, 1e6 * seconds / runs.sum(), f"{runs.mean():,.0f} ± {runs.sem():.0f}")
        for name, (seconds, runs) in timings.items()
    ]
    rows.append(
        ("the noise alone", best_time(partial(np.random.default_rng(0).normal, size=10**6)), "")
    )
    table = pd.DataFrame(rows, columns=["", "µs a sample", "mean samples"])
    return table.assign(**{"times faster": rows[0][1] / table["µs a sample"]})


def constrained() -> pd.DataFrame:
    rows = []
    for name in ("two_by_four", "five_by_six"):
        instance = cbai.example(name)
        rng = np.random.default_rng(0)
        seconds, samples = on_one_core(instance, "dsr", 0.1, 1000)
        step = 1e6 * seconds / samples.sum()
        own_seconds, own_samples = on_one_core(instance, "track-and-stop", 0.1, 1, max_samples=300)
        estimates = instance.means + 0.03 * rng.normal(size=(50, *instance.means.shape))
        solves = [best_time(partial(conic_bound, instance, means=means), 1) for means in estimates]
        row = {"instance": name, "1,000 runs of dsr (s)": seconds, "dsr (µs a sample)": step}
        row["track-and-stop (µs)"] = 1e6 * own_seconds / own_samples.sum()
        row["cvxpy (µs)"] = 1e6 * np.median(solves)
        rows.append(row | {"cvxpy / dsr": row["cvxpy (µs)"] / step})
    return pd.DataFrame(rows)


def _dose_grid(severities: int, doses: int) -> cbai.Instance:
    """The model of `dose_response`, on a finer grid."""
    dose, severity = np.meshgrid(np.linspace(0, 1, doses), np.linspace(0, 1, severities))
    features = np.stack([dose**0, dose, dose**2, severity, dose * severity], axis=2)
    return cbai.Instance.linear(features, [0, 4, -2, 0.3, -0.5], [[0, 1, 1, 0.5, 0.6]], [1.2])


def larger_designs() -> pd.DataFrame:
    cases = {"five_by_six": (cbai.example("five_by_six"), 100, None)}
    cases["dose_response"] = (cbai.example("dose_response"), 10, None)
    for shape in [(20, 10), (25, 20), (100, 20)]:
        cases["its model, {} × {}".format(*shape)] = (_dose_grid(*shape), 1, 30_000)
    rows = []
    for name, (instance, runs, cap) in cases.items():
        seconds, samples = on_one_core(instance, "dsr", 0.1, runs, max_samples=cap)
        pairs = instance.problem.design.sum().item()
        step = 1e6 * seconds / (samples - pairs).sum()
        rows.append((name, pairs, step, 1e3 * step / pairs))
    return pd.DataFrame(rows, columns=["instance", "pairs", "µs a sample", "ns a pair"])


def subclass() -> pd.DataFrame:
    rows = []
    for name in ("two_by_four", "five_by_six", "dose_response"):
        seconds, samples = on_one_core(cbai.example(name), cbai.DSR, 0.1, 2, max_samples=10_000)
        rows.append((name, 1e6 * seconds / samples.sum()))
    return pd.DataFrame(rows, columns=["instance", "µs a sample"])


def bounds() -> pd.DataFrame:
    instances = {
        name: cbai.example(name) for name in ("two_by_four", "five_by_six", "dose_response")
    }
    for shape in [
        (2, 4, None),
        (10, 10, None),
        (50, 20, None),
        (2, 4, 3),
        (10, 10, 5),
        (50, 20, 5),
    ]:
        arguments = random_linear(np.random.default_rng(0), *shape, 1)
        name = "random, tabular" if shape[2] is None else f"random, D = {shape[2]}"
        if shape == (50, 20, 5):  # On all 1,000 points the conic program has a million cones.
            arguments["design"] = (np.arange(1000) % 25 == 0).reshape(50, 20)
            name += ", 40 design points"
        instances[f"{name} ({shape[0]} × {shape[1]})"] = cbai.Instance.linear(**arguments)
    rows = []
    for name, instance in instances.items():
        ours = best_time(partial(cbai.lower_bound, instance), 5)
        conic = partial(conic_bound, instance, tol_gap_rel=1e-6, tol_gap_abs=1e-12)
        theirs, solution = timed(conic, 1)
        apart = abs(solution[0] / cbai.lower_bound(instance).value - 1)
        rows.append(
            (name, instance.means[..., 0].size, 1e3 * ours, 1e3 * theirs, theirs / ours, apart)
        )
    columns = [
        "instance",
        "pairs",
        "cbai (ms)",
        "cvxpy (ms)",
        "times faster",
        "relative difference",
    ]
    return pd.DataFrame(rows, columns=columns)


def rounds() -> pd.DataFrame:
    sizes = {"two_by_four": 1000, "doubly_ruled_out": 1000, "five_by_six": 500}
    rows = []
    for name, size in (sizes | {"stroke_trial": 250, "dose_response": 100}).items():
        seconds, _ = on_one_core(cbai.example(name), "rounds", 0.1, size)
        rows.append((name, size, 1e3 * seconds / size))
    return pd.DataFrame(rows, columns=["instance", "runs", "ms a run"])


def slow_sample(arm: int, covariate: int, rng: np.random.Generator) -> dict[str, float]:
    time.sleep(0.01)
    return {"f": rng.normal(0.4 * arm)}


def parallel() -> pd.DataFrame:
    problem = gaussian(np.zeros((2, 4))).problem
    rows = []
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 4}
    with (
        mock.patch.dict(os.environ),  # Dask's setting for malloc would slow every later process.
        ThreadPoolExecutor(8) as threads,
        LocalCluster(n_workers=2, **options) as cluster,
        Client(cluster) as client,
    ):
        task = "identify, 10 ms of waiting a call"
        places = {
            "serial": None,
            "8 threads": threads,
            "Dask, 2 × 4 threads": client.get_executor(),
        }
        cbai.identify(problem, slow_sample, rng=0, executor=threads)
        for name, executor in places.items():
            work = partial(cbai.identify, problem, slow_sample, rng=0, executor=executor)
            rows.append((task, name, best_time(work, 2)))
    for method, name, size in [
        ("dsr", "two_by_four", 5000),
        ("rounds", "five_by_six", 2000),
        ("rounds", "dose_response", 500),
    ]:
        task = f"simulate, {size:,} runs of {method} on {name}"
        work = partial(cbai.simulate, cbai.example(name), method, 0.1, size, rng=0)
        cbai.simulate(cbai.example(name), method, 0.1, 1, rng=0)
        with mock.patch("loky.cpu_count", return_value=1):
            rows.append((task, "one core", best_time(work, 1)))
        rows.append((task, "default", best_time(work, 1)))
    table = pd.DataFrame(rows, columns=["work", "where", "seconds"])
    return table.assign(
        **{"speed-up": table.groupby("work").seconds.transform("first") / table.seconds}
    )
