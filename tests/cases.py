"""Problems and tables that the tests of several modules share."""

import pickle
import subprocess
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import cbai
from cbai._tables.table import open_table
from tests.drivers import (
    assert_same_numbers,
    table_of,
    told,
)
from tests.helpers import gaussian

LIMITED = cbai.Problem(["a", "b", "c"], maximize="f", constraints=["g <= 0"], sigma=1)


def exactly(problem=LIMITED, f=(1, 0.9, 5), g=(-2, -2, 2), n=100):
    """A study whose estimates are exactly these."""
    arms = {arm: {"f": np.full(n, x), "g": y} for arm, x, y in zip(problem.arms, f, g)}
    return told(problem, table_of(**arms))


def misfit():
    hump = gaussian([0, 9, 0], features=[[[1, 0], [1, 1], [1, 2]]])
    return cbai.identify(hump.problem, hump.sample, rng=0)


INSTANCE = gaussian([[1, 0.5, 2], [0, 1, 0]], [[-1, -1, 1], [-1, -1, -1]])


PROBLEM = INSTANCE.problem


ROW = {"covariate": 0, "arm": 0, "f": 0.5, "g": 0.5}


def run_python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300)


def samples_in(path):
    return cbai.Study.load(path).result().samples


def peak_megabytes_of_refusal(attempt, cause):
    tracemalloc.start()
    try:
        with pytest.raises(cbai.InputError, match=cause):
            attempt()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


ARMS, COUNTRIES = ["A", "B", "C"], ["US", "IN"]


def against_control(*limits, arms=ARMS, **options):
    return cbai.Problem(arms, maximize="f", control="A", constraints=limits, **options)


def by_country(**options):
    return cbai.Problem(ARMS, COUNTRIES, **{"maximize": "f", "sigma": 1} | options)


def priced(gap, cost=(("B", 50),), sigma=1):
    problem = cbai.Problem(["A", "B"], maximize="f", sigma=sigma, cost=dict(cost) or None)
    return cbai.Instance(problem, {"f": [0, gap]}, 1)


PLAIN = cbai.Problem(["a", "b"], maximize="f")


KNOWN = PLAIN.replace(sigma=1)


def days_of(users, a=0.1, b=0.1):
    """A summary for each arm and day."""
    days = {"day": np.arange(len(users)) + 1, "users": users}
    return table_of(a=days | {"f": a}, b=days | {"f": b})


def assert_refused(study, table, cause, **options):
    before = study.result()
    with pytest.raises(cbai.InputError, match=cause):
        study.tell(table, **options)
    assert_same_numbers(study.result(), before)


def assert_both_refuse(problem, table, cause, **options):
    with pytest.raises(cbai.InputError, match=cause):
        cbai.analyze(problem, table, **options)
    study = cbai.Study(problem)
    with pytest.raises(cbai.InputError, match=cause):
        study.tell(table, **options)
    assert study.result().samples == 0


def ramp(kind, rng, lead, rise=0.2):
    """A week split 90/10, then one split 50/50 in which both arms do better. `lead` is a's."""

    def draw(mean, n):
        return 1.0 * (rng.random(n) < mean) if kind == "0/1" else rng.normal(mean, 0.4, n)

    weeks = [(0.1, 1800, 200), (0.1 + rise, 1000, 1000)]
    tables = [table_of(a=draw(base + lead, a), b=draw(base, b)) for base, a, b in weeks]
    return told(PLAIN.replace(sigma=0.4 if kind == "known" else None), *tables).result()


MEANS = {"a": 0.0, "b": 0.1, "c": -0.3}


def paired(arms="ab", **options):
    return cbai.Problem(list(arms), **{"maximize": "f", "paired": True} | options)


def scored(**arms):
    """A row for each arm and item."""
    return table_of(**{arm: {"item": np.arange(len(f)), "f": f} for arm, f in arms.items()})


RATES = PLAIN.replace(ranges={"f": (0, 1)})


STARS = PLAIN.replace(ranges={"f": (1, 5)})


def flips(arm, covariate, n, rng):
    return {"f": rng.random(n) < {"a": 0.3, "b": 0.5}[arm]}


def ones(count, n):
    return 1.0 * (np.arange(n) < count)


def solve(instance, **options):
    return cbai.identify(instance.problem, instance.sample, **{"rng": 0} | options)


def mixture_radius(precision, rho, risk):
    level = np.log(1 + np.sqrt(1 + precision / rho) / (2 * risk))
    return np.sqrt(2 * (precision + rho) * level) / precision


ESTIMATED_INSTANCE = gaussian([[1, 0.5, 2], [0, 1, 0]], [[-1, -1, 1], [-1, -1, -1]], sigma=None)


ESTIMATED_PROBLEM = ESTIMATED_INSTANCE.problem


DATA = Path(__file__).parent / "data"


TABLE_PROBLEM = cbai.Problem(
    ["NA", "None", "café"], [1, 2], maximize="gain", constraints=["late <= 0.5"]
)


CLEAN = pd.DataFrame(
    {
        "covariate": [1, 2] * 6,
        "arm": ["NA", "None", "café"] * 4,
        "gain": [1.234, -2.5, 3, 0.125, 1500, 6.75, 7, 8.5, 9, 10.25, 11, 12],
        "late": [0, 1, 1, 0] * 3,
    }
)


def result_of(table, problem=TABLE_PROBLEM, **options):
    study = cbai.Study(problem)
    study.tell(table, **options)
    return study.result()


def written(tmp_path, text):
    (tmp_path / "day.csv").write_text(text, encoding="utf-8")
    return tmp_path / "day.csv"


def column(cells):
    return open_table([{"x": cell, "other": 1} for cell in cells], ["x", "other"])


BASE = {"arms": ["a", "b"], "covariates": ["x", "y"], "maximize": "f", "constraints": ["g <= 1"]}


LINEAR = {"features": np.eye(4).reshape(2, 2, 4), "theta": [1, 2, 3, 4]}


AWKWARD_ARMS = ["<b>bold</b>", r"$\frac$", "=1+1", "_control"]


# The best arm is a in x, where c breaks the limit, and there is none in y.
MIXED_MEANS = {"f": [[1, 0, 2], [0, 1, 0]], "g": [[-1, -1, 1], [1, 1, 1]]}
MIXED = cbai.Instance(LIMITED.replace(covariates=["x", "y"]), MIXED_MEANS)


def round_trip(value):
    return pickle.loads(pickle.dumps(value))
