"""Usage: python -m benchmarks [NAME...]. Rewrites the tables in book/reference/measured/."""

import os
import platform
import sys
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from benchmarks import calibration, cost, daily, scale, speed

MEASURED = Path(__file__).parent.parent / "book" / "reference" / "measured"


def machine() -> pd.DataFrame:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.split(": ")[1] for line in lines if line.startswith("model name")]
    row = {"processor": names[0] if names else platform.processor(), "cores": os.cpu_count()}
    row["Python"] = platform.python_version()
    return pd.DataFrame([row | {name: version(name) for name in ("numpy", "numba", "cvxpy")}])


TABLES: dict[str, Callable[[], pd.DataFrame]] = {
    "machine": machine,
    "samples": cost.samples,
    "random_designs": cost.random_designs,
    "asymptote": cost.asymptote,
    "estimated": cost.estimated,
    "stroke": cost.stroke,
    "easy": cost.easy,
    "savings": cost.savings,
    "easy_proven": cost.easy_proven,
    "many_covariates": cost.many_covariates,
    "growthbook": daily.beside_growthbook,
    "calibration": calibration.run,
    "peer": speed.against_best_arm,
    "constrained": speed.constrained,
    "larger_designs": speed.larger_designs,
    "subclass": speed.subclass,
    "bounds": speed.bounds,
    "rounds": speed.rounds,
    "parallel": speed.parallel,
    "scale": scale.sizes,
    "startup": scale.startup,
}


def cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
    return f"{value:,}" if isinstance(value, int) else str(value)


def markdown(table: pd.DataFrame) -> str:
    rows = [list(table), ["---"] * table.shape[1], *table.astype(object).to_numpy().tolist()]
    return "".join(f"| {' | '.join(map(cell, row))} |\n" for row in rows)


if __name__ == "__main__":
    os.environ["CBAI_QUIET"] = "1"
    unknown = set(sys.argv[1:]) - set(TABLES)
    if unknown:
        sys.exit(f"unknown benchmarks {sorted(unknown)}; choose from {list(TABLES)}")
    for name in sys.argv[1:] or TABLES:
        text = markdown(TABLES[name]())
        (MEASURED / f"{name}.md").write_text(text, encoding="utf-8")
        print(f"{name}\n{text}", flush=True)
