"""What the kernels of `rounds` know of a problem."""

from typing import NamedTuple

import numpy as np

from cbai._model.claims import risk_per_bound
from cbai._model.criteria import Criteria
from cbai._model.geometry import Coordinates
from cbai._model.problem import Problem


class Setting(NamedTuple):
    n_arms: int
    criteria: Criteria
    sigma: np.ndarray  # (pairs, metrics); NaN where estimated
    basis: np.ndarray
    sparse: Coordinates
    tabular: bool
    redundant: bool
    risk: float  # α


def setting_of(problem: Problem, delta: float) -> Setting:
    geometry = problem._geometry
    return Setting(
        len(problem.arms),
        problem._criteria,
        np.ascontiguousarray(problem._sigma),
        geometry.basis,
        geometry.sparse,
        geometry.tabular,
        geometry.redundant,
        risk_per_bound(problem, delta),
    )
