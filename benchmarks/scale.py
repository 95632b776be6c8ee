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
    rng = np.random.default_rng(0)
    seconds = []
    features = rng.normal(size=(500, 20, 20))
    theta, beta = rng.normal(size=(2, 20))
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
    rng = np.random.default_rng(0)
    size = 10**6
    rows = {"arm": rng.choice(["a", "b"], size), "f": rng.normal(size=size), "g": rng.random(size)}
    study = cbai.Study(cbai.Problem(["a", "b"], maximize="f", constraints=["g <= 1"]))
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(rows).to_csv(path := Path(folder, "rows.csv"), sep=separator, decimal=decimal)
        started = time.perf_counter()
        told = study.tell(path)
        return time.perf_counter() - started, f"{told:,} rows"


def _log_of_users(size: int) -> tuple[float, str]:
    """Five weeks in a DataFrame. A user has three rows on average, within seven days."""
    rng = np.random.default_rng(0)
    n_users = size // 3
    user = rng.integers(n_users, size=size)
    day = user * 28 // n_users + rng.integers(7, size=size)
    log = pd.DataFrame({"user": user, "day": np.datetime64("2026-03-02") + day})
    log["arm"] = np.array(["a", "b"], object)[user % 2]
    log["f"] = rng.normal(size=size)
    log["g"] = rng.random(size)
    problem = cbai.Problem(["a", "b"], maximize="f", constraints=["g <= 1"])
    options: dict[str, Any] = {"unit": "user", "period": "day", "window": 7}
    options["aggregate"] = {"f": "sum", "g": "mean"}
    cbai.analyze(problem, log[:10_000], **options)  # The first use of SciPy is no part of the cost.
    started = time.perf_counter()
    result = cbai.analyze(problem, log, **options)
    return time.perf_counter() - started, f"{result.samples:,} users"


def _summaries(n_covariates: int, n_days: int) -> tuple[float, str]:
    """A row for each of 50 arms in each covariate. A covariate has rows on one of the days."""
    rng = np.random.default_rng(0)
    covariate, arm = np.divmod(np.arange(50 * n_covariates), 50)
    table = pd.DataFrame({"covariate": covariate, "arm": arm, "day": covariate % n_days})
    table["users"] = 1000
    table["f"] = rng.binomial(1000, 0.1 + arm / 100) / 1000
    problem = cbai.Problem(range(50), range(n_covariates), maximize="f", ranges={"f": (0, 1)})
    started = time.perf_counter()
    result = cbai.analyze(problem, table, count="users", period="day")
    return time.perf_counter() - started, f"{result.samples:,} samples"


def _three_years(features: bool) -> tuple[float, str]:
    """A daily study with a tie. The last day is timed whole: load, tell a file, result and save."""
    rng = np.random.default_rng(0)
    line = [[[1, x, c] for x in range(6)] for c in range(2)]
    problem = cbai.Problem(range(6), range(2), maximize="f", constraints=["g <= 1"])
    study = cbai.Study(problem.replace(features=line if features else None), 1e-6)
    covariate, arm = np.divmod(np.arange(12).repeat(10), 6)
    with tempfile.TemporaryDirectory() as folder:
        for day in range(1096):
            f, g = rng.normal(size=(2, len(arm)))
            table = pd.DataFrame({"day": day, "covariate": covariate, "arm": arm, "f": f, "g": g})
            path = Path(folder, f"{day}.csv")
            table.to_csv(path)
            if day < 1095:
                study.tell(path, period="day")
        saved = Path(folder, "study.json")
        study.save(saved)
        study.result()  # The first use of SciPy is no part of a day's cost.
        started = time.perf_counter()
        study = cbai.Study.load(saved)
        study.tell(path, period="day")
        result = study.result()
        study.save(saved)
        return time.perf_counter() - started, f"{result.rounds:,} rounds and files"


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
        "a daily study's last day of three years, tabular": (_three_years, False),
        "the same with features": (_three_years, True),
        "`tell`, commas": (_million_rows, ",", "."),
        "`tell`, semicolons and decimal commas": (_million_rows, ";", ","),
        "`analyze`, a million rows with units, days and a window": (_log_of_users, 10**6),
        "the same, ten million rows": (_log_of_users, 10**7),
        "`analyze`, summaries of 200,000 pairs": (_summaries, 4000, 1),
        "the same over 100 days, the limit": (_summaries, 4000, 100),
    }
    rows = []
    for name, case in cases.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows.append((name, *process.submit(_measured, *case).result()))
    return pd.DataFrame(rows, columns=["case", "seconds", "peak MB", ""])


def startup() -> pd.DataFrame:
    from tests.test_docs import readme_example  # Not above: it would add pytest to each peak.

    example = "import cbai; example = cbai.example('two_by_four'); "
    scripts = {
        "importing NumPy, SciPy and pandas": "import numpy, scipy.linalg, scipy.special, pandas",
        "`import cbai`": "import cbai",
        "the README's table": readme_example(0)[0],
        "`lower_bound`": example + "cbai.lower_bound(example)",
        "`simulate` of `rounds`": example + "cbai.simulate(example, 'rounds', replications=1)",
        "`dsr` on a basis": example + "cbai.simulate(example, 'dsr', replications=1)",
        "`dsr` on a larger design: the README's simulator": readme_example(1)[0],
    }
    rows = []
    for name, script in scripts.items():
        with tempfile.TemporaryDirectory() as cache:
            seconds = [_seconds_to_run(script, cache) for _ in range(4)]
        compiles = name.startswith("`dsr`")
        rows.append((name, float(np.median(seconds[1:])), seconds[0] if compiles else ""))
    return pd.DataFrame(rows, columns=["a new process", "seconds", "the first time"])


def _seconds_to_run(script: str, cache: str) -> float:
    settings = os.environ | {"NUMBA_CACHE_DIR": cache}
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", script], env=settings, check=True, capture_output=True)
    return time.perf_counter() - started
