"""The instances that the book and the tests use."""

import numpy as np
import pandas as pd

from cbai._checks import position
from cbai._instances.instance import Instance
from cbai._model.problem import Problem

# International Stroke Trial database, version 2 (doi:10.7488/ds/104, ODC-By), 14-day outcomes:
# patients, recurrent strokes, serious bleeds, and patients with both.
_STROKE_TRIAL = {
    "fibrillation": {
        "no aspirin + no heparin": (775, 42, 5, 0),
        "no aspirin + low heparin": (388, 15, 5, 0),
        "no aspirin + medium heparin": (384, 13, 15, 2),
        "aspirin + no heparin": (837, 37, 9, 0),
        "aspirin + low heparin": (385, 11, 12, 0),
        "aspirin + medium heparin": (400, 5, 23, 0),
    },
    "no fibrillation": {
        "no aspirin + no heparin": (3838, 161, 24, 1),
        "no aspirin + low heparin": (1919, 60, 18, 1),
        "no aspirin + medium heparin": (1920, 68, 57, 6),
        "aspirin + no heparin": (3775, 113, 34, 1),
        "aspirin + low heparin": (1923, 37, 27, 0),
        "aspirin + medium heparin": (1907, 61, 75, 2),
    },
}


def _stroke_trial() -> Instance:
    problem = Problem(
        arms=list(_STROKE_TRIAL["fibrillation"]),
        covariates=list(_STROKE_TRIAL),
        minimize="recurrent_stroke",
        constraints=["serious_bleed <= 0.02"],
    )
    rows = []
    for covariate, arms in _STROKE_TRIAL.items():
        for arm, (patients, strokes, bleeds, both) in arms.items():
            rows += [(covariate, arm, 1, 1)] * both
            rows += [(covariate, arm, 1, 0)] * (strokes - both)
            rows += [(covariate, arm, 0, 1)] * (bleeds - both)
            rows += [(covariate, arm, 0, 0)] * (patients - strokes - bleeds + both)
    table = pd.DataFrame(rows, columns=["covariate", "arm", *problem.metrics])
    instance = Instance.from_table(problem, table)
    sigma = {metric: instance.sd[..., m] for m, metric in enumerate(problem.metrics)}
    return instance.replace(sigma=sigma)


def _two_by_four() -> Instance:
    blend = [np.cos(0.4), np.sin(0.4), 0, 0, 0, 0, 0]
    return Instance.linear(
        features=np.insert(np.eye(7), 3, blend, axis=0).reshape(2, 4, 7),
        theta=[1.0, 0.0, 0.2, 1.0, 1.3, 0.8, 0.3],
        beta=[[0.4, 0.1, 0.9, 0.35, 0.7, 0.65, 0.1]],
        thresholds=[0.5],
        design=[[True, True, True, False], [True] * 4],
    )


def _doubly_ruled_out() -> Instance:
    is_best = np.array([1, 0, 0, 0, 0, 1, 0, 0]) == 1
    theta = np.where(is_best, 1.0, 0.8)
    beta = np.where(is_best, 0.0, 0.64)
    return Instance.linear(np.eye(8).reshape(2, 4, 8), theta, beta=[beta], thresholds=[0.5])


def _five_by_six() -> Instance:
    f = [
        [0.54, 0.36, 0.9, 0.72, 0.0, 0.18],
        [0.72, 0.9, 0.18, 0.36, 0.0, 0.54],
        [0.54, 0.36, 0.0, 0.9, 0.72, 0.18],
        [0.9, 0.72, 0.36, 0.18, 0.54, 0.0],
        [0.9, 0.72, 0.54, 0.0, 0.18, 0.36],
    ]
    g1 = [
        [-0.14, -0.22, -0.66, -0.64, -0.61, -0.43],
        [-0.92, -0.9, 0.67, -0.64, -0.67, -0.43],
        [0.23, -0.7, -0.54, -0.37, 0.51, -0.83],
        [-0.87, -0.41, -0.58, 0.38, -0.6, -0.39],
        [-0.43, -0.83, -0.3, -0.62, 0.19, -0.79],
    ]
    g2 = [
        [-0.75, 0.31, -0.82, 0.17, -0.39, -0.24],
        [-0.48, 0.76, -0.3, 0.16, -0.44, -0.28],
        [-0.19, -0.58, -0.36, 0.66, -0.28, 0.87],
        [0.41, -0.2, -0.62, -0.86, -0.47, -0.88],
        [-0.52, -0.46, -0.62, -0.92, -0.88, -0.49],
    ]
    beta = np.reshape([g1, g2], (2, 30))
    features = np.eye(30).reshape(5, 6, 30)
    return Instance.linear(features, theta=np.ravel(f), beta=beta, thresholds=[0.0, 0.0])


def _dose_response() -> Instance:
    dose, severity = np.meshgrid(np.linspace(0, 1, 8), np.linspace(0, 1, 6))
    features = np.stack([dose**0, dose, dose**2, severity, dose * severity], axis=2)
    return Instance.linear(
        features, theta=[0, 4, -2, 0.3, -0.5], beta=[[0, 1, 1, 0.5, 0.6]], thresholds=[1.2]
    )


_EXAMPLES = {
    "two_by_four": _two_by_four,
    "doubly_ruled_out": _doubly_ruled_out,
    "five_by_six": _five_by_six,
    "dose_response": _dose_response,
    "stroke_trial": _stroke_trial,
}


def example(name: str) -> Instance:
    """A ready-made instance.

    ``"two_by_four"``
        The shape of the paper's experiment, with our own numbers. One pair cannot be sampled.
    ``"doubly_ruled_out"``
        Every rival is both worse and infeasible, where the surrogate loses most.
    ``"five_by_six"``
        Tabular, with two constraints.
    ``"dose_response"``
        Eight doses for six severities, sharing five features.
    ``"stroke_trial"``
        Resamples the International Stroke Trial's 14-day outcomes, with `sigma` from their rates
        (Sandercock, Niewada and Członkowska, 2011, doi:10.7488/ds/104, ODC-By). **It is a
        simulator built on real rates, and no clinical finding**: the subgroups and the limit were
        chosen after seeing the data, the trial found no six-month benefit from heparin, and its
        own rows are too few to certify either answer.

    Examples
    --------
    >>> cbai.example("five_by_six").best
    {0: 2, 1: 0, 2: 1, 3: 1, 4: 0}
    """
    position("example", name, list(_EXAMPLES))
    return _EXAMPLES[name]()
