"""How many samples each method takes."""

import numpy as np
import pandas as pd

import cbai
from tests.helpers import gaussian


def _mean(samples: pd.Series) -> str:
    return f"{samples.mean():,.0f} ± {samples.sem():,.0f}"


def samples() -> pd.DataFrame:
    columns = {method: (method, None) for method in ("uniform", "dsr", "exact", "greedy", "rounds")}
    columns["dsr, proven"] = ("dsr", "proven")
    rows = []
    for name in ("two_by_four", "doubly_ruled_out", "five_by_six", "dose_response"):
        runs = {
            column: cbai.simulate(cbai.example(name), method, 0.1, 1000, rng=0, threshold=threshold)
            for column, (method, threshold) in columns.items()
            if name != "dose_response" or method == "rounds"
        }
        row = {"instance": name} | dict.fromkeys(columns, "")
        row |= {column: _mean(run.samples) for column, run in runs.items()}
        row["number of rounds"] = runs["rounds"]["rounds"].mean()
        rows.append(row | {"least share right": min(run.correct.mean() for run in runs.values())})
    return pd.DataFrame(rows)


def asymptote() -> pd.DataFrame:
    rows = []
    for name in ("two_by_four", "doubly_ruled_out"):
        instance = cbai.example(name)
        row = {"instance": name, "H\\*": cbai.lower_bound(instance).value}
        row["U\\*"] = cbai.surrogate_bound(instance).value
        for method in ("dsr", "exact", "greedy"):
            runs = cbai.simulate(instance, method, 1e-100, 100, rng=0)
            row[method] = _mean(runs.samples / np.log(1e100))
        rows.append(row)
    return pd.DataFrame(rows)


def estimated() -> pd.DataFrame:
    instances = {
        f"three arms, gaps of {gap:g} σ": gaussian([gap, 0, 0], [-gap, -3 * gap, gap])
        for gap in (0.1, 1)
    }
    rows = []
    for name, instance in (instances | {"stroke_trial": cbai.example("stroke_trial")}).items():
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
