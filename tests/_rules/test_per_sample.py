import numpy as np
import pytest
from scipy import stats

import cbai
from cbai._checks import stream
from cbai._instances.instance import truth_of
from cbai._model.model import Samples
from cbai._rules.per_sample import PerSample
from cbai._rules.rule import Rule
from tests._rules.runs import TWO_BY_FOUR
from tests.helpers import gaussian


def test_the_cap_gives_an_uncertified_result_that_names_the_close_call():
    instance = gaussian([[1, 1, -3], [5, 0, 0]])
    result = cbai.identify(instance.problem, instance.sample, method="dsr", rng=0, max_samples=300)
    assert (result.samples, result.capped, result.certified, result.best) == (
        300,
        True,
        False,
        {1: 0},
    )
    assert result.close_calls[0].question in ("whether 1 beats 0 on f", "whether 0 beats 1 on f")
    runs = cbai.simulate(instance, "uniform", 1e-9, 1, rng=0, threshold="heuristic")
    assert runs.samples[0] == 1_000_000 and not runs.stopped[0]


def test_recording_changes_nothing_and_shows_convergence():
    plain = cbai.simulate(TWO_BY_FOUR, "dsr", 1e-100, 2, rng=0)
    recorded = cbai.simulate(TWO_BY_FOUR, "dsr", 1e-100, 2, rng=0, record=True)
    assert recorded.drop(columns="path").equals(plain)
    path = recorded.path[0]
    assert (path.counts.sum(axis=(1, 2)) == path.samples).all()
    assert path.multipliers.sum(axis=1) == pytest.approx(1)
    assert path.weights[-1] == pytest.approx(cbai.surrogate_bound(TWO_BY_FOUR).weights, abs=0.08)
    assert path.progress[-1].min() > 1


def test_pci_at_a_fixed_budget_matches_the_normal_probability():
    curve = cbai.pci_curve(gaussian([0.2, 0]), [20, 200], "uniform", 2000, rng=0)
    exact = stats.norm.cdf(0.2 * np.sqrt(curve.budget / 4))
    assert (np.abs(curve.pci - exact) < 3.5 * curve.se).all()


def test_other_noise_is_rescaled_and_rows_are_resampled():
    normal = cbai.simulate(TWO_BY_FOUR, replications=300, rng=0).samples.mean()
    shifted = cbai.simulate(TWO_BY_FOUR, replications=300, rng=0, noise=stats.uniform(7, 30))
    assert (
        shifted.samples.mean() == pytest.approx(normal, rel=0.15) and shifted.correct.mean() > 0.95
    )
    assert cbai.simulate(cbai.example("stroke_trial"), replications=20, rng=0).correct.mean() > 0.9


@pytest.mark.parametrize("cost", [{0: 1, 1: 50}, {0: 0.1, 1: 0.1}, {0: 0.7, 1: 0.3}])
@pytest.mark.parametrize("budget", [0.3, 30, 177])
def test_a_budget_is_used_up_and_never_passed(cost, budget):
    runs = PerSample(
        Rule(truth_of(gaussian([0, 0], cost=cost)).model, "dsr", 0.1, None),
        [stream(0)],
        cap=10**6,
        budget=budget,
        record=None,
        ahead=False,
    )
    rng, asked, prices = stream(1), np.zeros(2), np.array(list(cost.values()))
    while (plan := runs.ask()).any():
        asked += plan[0]
        runs.tell(Samples(np.flatnonzero(plan), rng.normal(size=(1, 1))))
    assert budget - prices.max() - 1e-9 < (asked * prices).sum() <= budget
    assert (runs.outcomes()["counts"] == asked).all()
