"""Large problems and start-up. Each case runs in a process of its own, for its peak memory."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import cbai


def _tabular(n_covariates: int, sigma: float | None = 1.0) -> tuple[float, str]:
    """The whole of `identify`, with a sampler that only draws noise."""
    rng = np.random.default_rng(0)
    f = rng.permuted(np.tile(np.arange(50) / 10, (n_covariates, 1)), axis=1)
    g = rng.choice([-1, 1], f.shape) * rng.uniform(0.1, 1, f.shape)
    problem = cbai.Problem(
        range(50), range(n_covariates), maximize="f", constraints=["g <= 0"], sigma=sigma
    )

    def sample(arm: int, covariate: int, n: int, rng: np.random.Generator) -> dict[str, Any]:
        return {"f": rng.normal(f[covariate, arm], 1, n), "g": rng.normal(g[covariate, arm], 1, n)}

    cbai.identify(problem, sample, rng=0, vectorized=True, max_samples=8 * f.size)
    started = time.perf_counter()
    result = cbai.identify(problem, sample, rng=0, vectorized=True)
    seconds = time.perf_counter() - started
    assert result.best == cbai.Instance(problem, {"f": f, "g": g}, 1).best
    return seconds, f"certified; {result.samples:,} samples, {result.rounds} rounds"


def _linear() -> tuple[float, str]:
    rng, seconds = np.random.default_rng(0), []
    features, (theta, beta) = rng.normal(size=(500, 20, 20)), rng.normal(size=(2, 20))
    instance = cbai.Instance.linear(features, theta, [beta], [0])
    study = cbai.Study(instance.problem)
    for _ in range(15):
        started = time.perf_counter()
        plan = study.ask()
        seconds.append(time.perf_counter() - started)
        rows = plan.loc[plan.index.repeat(plan.n)]
        f, g = rng.normal(instance.means[rows.covariate, rows.arm]).T
        study.tell(rows.assign(f=f, g1=g))
    return float(np.median(seconds)), f"median of 15 rounds; the slowest took {max(seconds):.1f} s"


def _tie(method: str, samples: int) -> tuple[float, str]:
    instance = cbai.Instance(cbai.Problem([0, 1], maximize="f", sigma=1), {"f": [0, 0]})
    cbai.simulate(instance, method, replications=1, rng=0, max_samples=100)
    started = time.perf_counter()
    runs = cbai.simulate(instance, method, 1e-9, 1, rng=0, max_samples=samples)
    return time.perf_counter() - started, f"{runs.samples[0]:,} samples"


def _million_rows(separator: str, decimal: str) -> tuple[float, str]:
    rng, size = np.random.default_rng(0), 10**6
    rows = {"arm": rng.choice(["a", "b"], size), "f": rng.normal(size=size), "g": rng.random(size)}
    study = cbai.Study(cbai.Problem(["a", "b"], maximize="f", constraints=["g <= 1"]))
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(rows).to_csv(path := Path(folder, "rows.csv"), sep=separator, decimal=decimal)
        started = time.perf_counter()
        told = study.tell(path)
        return time.perf_counter() - started, f"{told:,} rows"


def _measured(case: Callable[..., tuple[float, str]], *arguments: Any) -> tuple[float, float, str]:
    seconds, remark = case(*arguments)
    # Linux only. Unlike ru_maxrss, this peak is not inherited from the parent process.
    peak = Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]
    return seconds, int(peak) / 1000, remark


def sizes() -> pd.DataFrame:
    cases = {
        "tabular, 20 × 50": (_tabular, 20),
        "tabular, 200 × 50": (_tabular, 200),
        "tabular, 200 × 50, estimated noise": (_tabular, 200, None),
        "linear, 10,000 pairs, D = 20: one `ask`": (_linear,),
        "a short tie, rounds": (_tie, "rounds", 10**5),
        "a long tie, rounds": (_tie, "rounds", 10**8),
        "a short tie, dsr": (_tie, "dsr", 10**5),
        "a long tie, dsr": (_tie, "dsr", 3 * 10**7),
        "`tell`, commas": (_million_rows, ",", "."),
        "`tell`, semicolons and decimal commas": (_million_rows, ";", ","),
    }
    rows = []
    for name, case in cases.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows.append((name, *process.submit(_measured, *case).result()))
    return pd.DataFrame(rows, columns=["case", "seconds", "peak MB", ""])


def startup() -> pd.DataFrame:
    first_uses = {
        "`import cbai`": "",
        "`lower_bound`": "cbai.lower_bound(example)",
        "`dsr`": "cbai.simulate(example, 'dsr', replications=1)",
        "`identify`": "cbai.identify(example.problem, example.sample)",
        "`simulate` of `rounds`": "cbai.simulate(example, 'rounds', replications=1)",
    }
    rows = []
    for name, use in first_uses.items():
        script = "import cbai" + f"; example = cbai.example('two_by_four'); {use}" * bool(use)
        with tempfile.TemporaryDirectory() as cache:
            seconds, settings = [], os.environ | {"NUMBA_CACHE_DIR": cache}
            for _ in range(2):
                started = time.perf_counter()
                subprocess.run([sys.executable, "-c", script], env=settings, check=True)
                seconds.append(time.perf_counter() - started)
        rows.append((name, *seconds))
    return pd.DataFrame(rows, columns=["a new process", "first time (s)", "afterwards (s)"])
