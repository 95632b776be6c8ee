from itertools import permutations

import numpy as np
import pytest

import cbai
from tests.cases import solve
from tests.helpers import gaussian


def test_an_infeasible_arm_with_the_best_objective_is_never_presented_as_best():
    result = solve(gaussian([9, 1, 0], [1, -1, -1], sigma=None))
    assert result.best == result.leaders == {0: 1}
    assert result.table.status.tolist() == ["out", "best", "out"]
    assert "0 is out: it breaks" in str(result) and "\n0: 1\n" in str(result)
    ax = cbai.plot_tradeoff(result)
    [ring] = [line for line in ax.lines if line.get_markerfacecolor() == "none"]
    assert ring.get_xydata().tolist() == [[result.table.g[1], result.table.f[1]]]


def test_no_feasible_arm_and_undecided_are_not_confused():
    result = solve(gaussian([[1, 0], [1, 1]], [[1, 2], [-1, -1]]), max_samples=500, delta=0.001)
    assert result.best == {0: None} and not result.certified and result.capped
    assert "0: no feasible arm" in str(result) and "1: undecided" in str(result)
    assert result.table.status.tolist() == ["out", "out", "open", "open"]
    assert result.samples == 500 and list(result.close_calls) == [1]


@pytest.mark.parametrize("means", sorted(set(permutations([1, 1, 0]))))
@pytest.mark.parametrize("sigma", [1, None])
def test_a_tie_ends_only_with_a_tolerance(means, sigma):
    tied = solve(gaussian(means, sigma=sigma), max_samples=5000, delta=0.001)
    assert not tied.certified and tied.table.status[means.index(0)] == "out"
    assert means[solve(gaussian(means, sigma=sigma, tolerance={"f": 0.2})).best[0]] == 1


@pytest.mark.parametrize("name", ["two_by_four", "five_by_six", "dose_response"])
@pytest.mark.parametrize("sigma", [1, None])
def test_results_after_zero_and_one_sample(name, sigma):
    instance = cbai.example(name).replace(sigma=sigma)
    study = cbai.Study(instance.problem)
    for samples in (0, 1):
        result = study.result()
        assert (result.samples, result.best) == (samples, {}) and "undecided" in str(result)
        assert list(result.leaders) == list(instance.best) and set(result.table.status) == {"open"}
        for plot in (cbai.plot_tradeoff, cbai.plot_allocation, cbai.plot_progress):
            plot(result).figure.canvas.draw()
        row = {"arm": 0, "covariate": 0, **instance.sample(0, 0, np.random.default_rng(0))}
        study.tell([row], name=f"row {samples}")


def test_a_band_and_a_constrained_objective():
    band = gaussian([3, 2, 1], [-2, 0, 2], constraints=["g <= 1", "g >= -1"])
    assert solve(band).best == solve(band, method="dsr").best == {0: 1}
    assert cbai.simulate(band, replications=20, rng=0).correct.all()
    assert solve(gaussian([4, 2, 0], constraints=["f <= 3"])).best == {0: 1}
