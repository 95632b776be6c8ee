from types import SimpleNamespace

import numpy as np
import pytest

import cbai
from cbai._checks import stream
from cbai._instances.instance import truth_of
from cbai._rules.kernels import dsr_twin
from cbai._rules.kernels.on_basis import OnBasis
from tests._rules.runs import TWO_BY_FOUR, in_blocks, noiseless, run_batch
from tests.helpers import gaussian


class TwinsDraws:
    """Park and Miller's generator, seeded as in `run_batch`."""

    def __init__(self, seed):
        self.state = 1 + int(stream(seed).random() * (2**31 - 2))

    def integers(self, n):
        self.state = self.state * 48_271 % (2**31 - 1)
        return self.state * n // (2**31 - 1)


@pytest.mark.parametrize(
    "instance",
    [
        TWO_BY_FOUR,
        cbai.example("five_by_six"),
        cbai.example("dose_response"),
        gaussian([0.2, 0, 0.1], [0, 0, 0.2], cost={0: 1, 1: 9, 2: 3}, tolerance={"f": 0.1}),
        in_blocks(0),
    ],
    ids=["features", "two limits", "a larger design", "prices and a tolerance", "blocks"],
)
def test_the_twin_takes_the_steps_of_the_class(instance):
    """The class checks each step on the same samples, then goes on from where the twin went."""
    path = run_batch(instance, [0], cap=200, record=np.arange(1, 201)).path(0)
    design, draws, checked = truth_of(instance).model.geometry.design, TwinsDraws(0), []
    counts, weights = (a.reshape(200, -1)[:, design] for a in (path.counts, path.weights))

    class Shadow(cbai.DSR):
        def recover_sampling_ratio(self, view):
            at = view.samples - 1
            twins = path.multipliers[at, np.isfinite(path.evidence[at])]
            assert self.multipliers == pytest.approx(twins, abs=1e-3)  # Its search ends early.
            self.multipliers = twins
            super().recover_sampling_ratio(view)
            assert self.weights == pytest.approx(weights[at], abs=1e-7)

        def __call__(self, view, rng):
            own, twins = (
                super().__call__(view, draws),
                (counts[view.samples] - view.counts).argmax(),
            )
            lack = self.weights / view.counts
            assert own == twins or lack[own] == pytest.approx(lack[twins], rel=1e-9)
            checked.append(view.samples)
            return twins

    run_batch(instance, [0], Shadow, cap=200)
    assert checked == list(range(len(design), 200))
    assert np.diff(path.leaders[len(design) :], axis=0).any()


@pytest.mark.parametrize(("mass", "left"), [(1e-6, 0), (1e-12, 1e-12)])
def test_a_step_is_kept_only_if_its_descent_is_sufficient(mass, left):
    """Runs seldom meet a step so small, so this calls the kernels as the plain Python they are."""
    run = OnBasis(
        **dict.fromkeys(["terms", "means", "queue", "volumes", "table"]),
        head=SimpleNamespace(n_moved=0),
        points=[SimpleNamespace(change=0.0, moving=False) for _ in range(2)],
        entries=[SimpleNamespace(point=e % 2, chi=chi) for e, chi in enumerate([8, 2, 1, 1])],
        claims=[
            SimpleNamespace(multiplier=1 - mass, first=0, end=2),
            SimpleNamespace(multiplier=mass, first=2, end=4),
        ],
    )
    dsr_twin.one_step_gradient_descent(run, *dsr_twin.dual_update(run, 1), 1.0)
    assert run.claims[1].multiplier == left


def test_dsr_needs_a_third_of_uniforms_samples():
    dsr, uniform = (
        cbai.simulate(TWO_BY_FOUR, rule, rng=0, threshold="heuristic")
        for rule in ("dsr", "uniform")
    )
    assert dsr.samples.mean() < 2300 and uniform.samples.mean() >= 2.7 * dsr.samples.mean()
    assert dsr.stopped.all() and dsr.correct.mean() >= 0.9


@pytest.mark.parametrize("name", ["two_by_four", "doubly_ruled_out"])
def test_the_asymptotic_cost_is_as_the_theorem_says(name):
    instance = cbai.example(name)
    for rule, bound, slack in [
        ("dsr", cbai.surrogate_bound, 1.08),
        ("exact", cbai.lower_bound, 1.05),
    ]:
        runs = cbai.simulate(instance, rule, 1e-100, 20, rng=0, threshold="heuristic")
        cost = runs.samples.mean() / np.log(1e100)
        assert 0.95 * cbai.lower_bound(instance).value < cost < slack * bound(instance).value


def test_tracking_follows_the_ratio_and_not_the_difference():
    moments = np.arange(7, 400)
    path = run_batch(TWO_BY_FOUR, [0], cap=400, record=moments).path(0)
    basis = truth_of(TWO_BY_FOUR).model.geometry.basis
    counts, weights = (a.reshape(len(a), -1)[:, basis] for a in (path.counts, path.weights))
    starved = counts.min(axis=1) < np.sqrt(path.samples) - len(basis) / 2
    expected = np.where(starved, counts.argmin(axis=1), (weights / counts).argmax(axis=1))
    assert (np.diff(counts, axis=0).argmax(axis=1) == expected[:-1]).all()
    assert 0 < starved.sum() < len(starved) / 2


def test_a_long_runs_tolerances_vanish():
    """The gap is below any fixed floor, and the weights get closer than a fixed search allows."""
    path = noiseless(gaussian([2e-8, 1e-8, 0]), max_samples=500_000)
    expected = cbai.surrogate_bound(gaussian([2, 1, 0])).weights
    assert path.weights[-1] == pytest.approx(expected, rel=5e-5)
