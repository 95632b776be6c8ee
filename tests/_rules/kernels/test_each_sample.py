import numpy as np
import pytest

import cbai
from tests._rules.runs import identify
from tests.helpers import gaussian


@pytest.mark.parametrize("name", ["two_by_four", "five_by_six", "dose_response"])
def test_the_kernels_evidence_is_gamma_at_the_estimates(name):
    truth = cbai.example(name)
    result = cbai.identify(
        truth.problem, truth.sample, method="exact", rng=0, max_samples=300, record=True
    )
    means = result.table[list(truth.problem.metrics)].to_numpy().reshape(truth.means.shape)
    expected = cbai.gamma(cbai.Instance(truth.problem, means), result.path.counts[-1])
    evidence = result.path.evidence[-1]
    assert evidence[np.isfinite(evidence)] == pytest.approx(expected)


@pytest.mark.parametrize("rule", ["dsr", "exact", "greedy", "track-and-stop", "top-two"])
def test_tolerances_end_ties(rule):
    instance = gaussian([1, 1, 2], [-1, -1, 0], tolerance={"f": 0.5, "g": 0.5})
    replications = 4 if rule == "track-and-stop" else 20  # It is a thousand times slower.
    runs = cbai.simulate(instance, rule, replications=replications, rng=0)
    assert runs.stopped.all() and runs.correct.all()


@pytest.mark.parametrize(
    ("limit", "best"), [("g <= 115", 1), ("g < 115", 0), ("g <= 1.15 * control", 1)]
)
def test_a_value_without_noise_may_sit_on_its_limit(limit, best):
    problem = cbai.Problem(
        range(3), maximize="f", constraints=[limit], control=0, sigma={"f": 1, "g": 0}
    )
    instance = cbai.Instance(problem, {"f": [[0, 1, 2]], "g": [[100, 115, 115.001]]})
    result = identify(instance)
    assert list(result.best.values()) == [best] and result.samples < 500
