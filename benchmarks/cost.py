"""How many samples each method takes."""

from collections.abc import Iterator
from itertools import count, islice

import numpy as np
import pandas as pd

import cbai
from tests.helpers import gaussian
from tests.references import random_linear


def _mean(samples: pd.Series) -> str:
    return f"{samples.mean():,.0f} ± {samples.sem():,.0f}"


def samples() -> pd.DataFrame:
    rules = ("uniform", "dsr", "exact", "greedy", "top-two")
    methods = {f"{rule}, heuristic": (rule, "heuristic") for rule in rules}
    methods |= {method: (method, None) for method in ("uniform", "dsr", "rounds")}
    columns = {}
    for name in ("dose_response", "two_by_four", "doubly_ruled_out", "five_by_six"):
        size = 300 if name == "dose_response" else 1000
        runs = {
            row: cbai.simulate(cbai.example(name), method, 0.1, size, rng=0, threshold=threshold)
            for row, (method, threshold) in methods.items()
        }
        column: dict[str, object] = {row: _mean(run.samples) for row, run in runs.items()}
        column["number of rounds"] = runs["rounds"]["rounds"].mean()
        column["least share right"] = min(run.correct.mean() for run in runs.values())
        columns[name] = column
    return pd.DataFrame(columns).reset_index(names="")


def _random_instances() -> Iterator[tuple[int, cbai.Instance]]:
    """4 covariates, 8 arms, D = 5 and a limit. Those with U* over 1,000 would take too long."""
    for seed in count():
        instance = cbai.Instance.linear(**random_linear(np.random.default_rng(seed), 4, 8, 5, 1))
        if cbai.surrogate_bound(instance).value <= 1000:
            yield seed, instance


def random_designs() -> pd.DataFrame:
    rows = []
    for seed, instance in islice(_random_instances(), 8):
        bound = cbai.surrogate_bound(instance).value
        long = cbai.simulate(instance, "dsr", 1e-100, 10, rng=0, threshold="heuristic")
        row = {"seed": seed, "U\\*": bound}
        row["dsr / U\\*"] = long.samples.mean() / np.log(1e100) / bound
        for method in ("uniform", "dsr", "rounds"):
            row[method] = cbai.simulate(instance, method, 0.1, 50, rng=0).samples.mean()
        rows.append(row)
    return pd.DataFrame(rows)


def asymptote() -> pd.DataFrame:
    rows = []
    for name in ("two_by_four", "doubly_ruled_out"):
        instance = cbai.example(name)
        row = {"instance": name, "H\\*": cbai.lower_bound(instance).value}
        row["U\\*"] = cbai.surrogate_bound(instance).value
        for method in ("dsr", "exact", "greedy"):
            runs = cbai.simulate(instance, method, 1e-100, 100, rng=0, threshold="heuristic")
            row[method] = _mean(runs.samples / np.log(1e100))
        rows.append(row)
    return pd.DataFrame(rows)


def estimated() -> pd.DataFrame:
    instances = {
        f"three arms, gaps of {gap:g} σ": gaussian([gap, 0, 0], [-gap, -3 * gap, gap])
        for gap in (0.1, 1)
    }
    rows = []
    for name, instance in instances.items():
        known, unknown = (
            cbai.simulate(version, "rounds", 0.05, 500, rng=0)
            for version in (instance, instance.replace(sigma=None))
        )
        row = {
            "instance": name,
            "σ given": _mean(known.samples),
            "estimated": _mean(unknown.samples),
        }
        row["ratio"] = unknown.samples.mean() / known.samples.mean()
        rows.append(row | {"certified and right": (unknown.stopped & unknown.correct).mean()})
    return pd.DataFrame(rows)


def stroke() -> pd.DataFrame:
    rows = []
    trial = cbai.example("stroke_trial")
    for method in ("dsr", "exact", "greedy", "top-two", "rounds"):
        size = 1000 if method in ("dsr", "rounds") else 300
        threshold = None if method == "rounds" else "heuristic"
        runs = cbai.simulate(trial, method, 0.05, size, rng=0, threshold=threshold)
        row = {"method": method, "runs": len(runs), "mean samples": _mean(runs.samples)}
        row |= {"median": runs.samples.median(), "99th percentile": runs.samples.quantile(0.99)}
        rows.append(row | {"certified and right": (runs.stopped & runs.correct).mean()})
    return pd.DataFrame(rows)


def _classifiers(paired: bool) -> cbai.Instance:
    """Three models' 0/1 scores on the same items, which differ in how hard they are."""
    rng = np.random.default_rng(0)
    size = 20_000
    skill = np.array([[1.3], [1.2], [1.1]]) + 0.9 * rng.normal(size=size)
    right = skill + 0.19**0.5 * rng.normal(size=(3, size)) > 0
    rows = {"arm": np.arange(3).repeat(size), "item": np.tile(range(size), 3), "f": right.ravel()}
    problem = cbai.Problem(range(3), maximize="f", ranges={"f": (0, 1)}, paired=paired)
    return cbai.Instance.from_table(problem, rows, unit="item")


def savings() -> pd.DataFrame:
    """What pairing and prices save `rounds`, beside the same problem without them."""

    def runs(instance: cbai.Instance) -> pd.DataFrame:
        return cbai.simulate(instance, "rounds", 0.05, 500, rng=0)

    plain = gaussian([0.1, 0, -0.1], sigma=None)
    rows = []
    unpaired = runs(plain).samples
    for correlation in (0, 0.5, 0.9):
        problem = plain.problem.replace(paired=True)
        paired = runs(cbai.Instance(problem, plain.means, 1, correlation=correlation)).samples
        rows.append((f"paired, correlation {correlation}", unpaired, paired))
    rows.append(("paired, classifiers", *(runs(_classifiers(x)).samples for x in (False, True))))
    two = gaussian([0.2, 0])
    prices = np.array([1, 50])
    paths = cbai.simulate(two, "rounds", 0.05, 500, rng=0, record=True).path
    unpriced = pd.Series([path.counts[-1, 0] @ prices for path in paths])
    rows.append(("spend, at prices of 1 and 50", unpriced, runs(two.replace(cost=prices)).spent))
    return pd.DataFrame(
        [
            (name, _mean(before), _mean(after), after.mean() / before.mean())
            for name, before, after in rows
        ],
        columns=["case", "without", "with", "ratio"],
    )


def easy() -> pd.DataFrame:
    """Clear cases, which should end soon."""
    rates = cbai.Problem([0, 1], maximize="f")
    instances = {
        f"success rates of {rate} and 0.5": cbai.Instance.from_table(
            rates,
            {
                "arm": np.arange(200) // 100,
                "f": np.arange(200) % 100 < np.repeat([100 * rate, 50], 100),
            },
        )
        for rate in (0.99, 0.9)
    }
    noisy = 700 + 30 * np.random.default_rng(0).normal(size=1000)
    rows = {"arm": np.arange(2000) // 1000, "f": np.r_[noisy, 1400 + 8 * (np.arange(1000) < 20)]}
    steady = cbai.Instance.from_table(rates.replace(minimize="f"), rows)
    instances["N(700, 30²) against 1,400 with a rare +8"] = steady
    means = [
        _mean(cbai.simulate(x, "rounds", 0.05, 1000, rng=0).samples) for x in instances.values()
    ]
    return pd.DataFrame({"case": list(instances), "mean samples": means})


def many_covariates(runs: int = 200) -> pd.DataFrame:
    """200 covariates of two arms 0.5 σ apart, at δ = 0.1. The heuristic ignores their number."""
    instance = gaussian([[0.5, 0]] * 200)
    rows = []
    for threshold, size in (("heuristic", runs), ("proven", runs // 5)):
        for method in ("greedy", "dsr"):
            own = cbai.simulate(instance, method, 0.1, size, rng=0, threshold=threshold)
            wrong = int((own.stopped & ~own.correct).sum())
            row = {"method": method, "threshold": threshold, "runs": size}
            row |= {"stopped": int(own.stopped.sum()), "stopped and wrong": wrong}
            rows.append(row | {"mean samples": _mean(own.samples)})
    return pd.DataFrame(rows)


def easy_proven() -> pd.DataFrame:
    """Mean samples of `dsr` with each threshold, where the gaps are 1 to 2 σ."""
    instances = {
        "two arms, 1 σ apart": gaussian([1, 0]),
        "two arms, 2 σ apart": gaussian([2, 0]),
        "three arms and a limit, gaps of 1 σ": gaussian([1, 0, 0], [-1, -1, 1]),
        "three arms and a limit, gaps of 2 σ": gaussian([2, 0, 0], [-2, -2, 2]),
        "five arms, gaps of 1 and 2 σ": gaussian([2, 1, 0, 0, 0]),
    }
    rows = []
    for name, instance in instances.items():
        row = {"instance": name}
        for threshold, delta in (("heuristic", 0.1), ("proven", 0.1), ("proven", 1e-6)):
            runs = cbai.simulate(instance, "dsr", delta, 1000, rng=0, threshold=threshold)
            row[f"{threshold}, δ = {delta:g}"] = _mean(runs.samples)
        rows.append(row)
    return pd.DataFrame(rows)
