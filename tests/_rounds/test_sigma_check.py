import numpy as np
import pytest

import cbai
from cbai._rounds.moments import summarise
from cbai._rounds.sigma_check import spread_of
from tests.drivers import has_note, table_of, told
from tests.helpers import assert_rate_at_most, gaussian
from tests.wrong_sigma import WRONG, runs_of

TWO_ARMS = cbai.Problem(["a", "b"], maximize="f", sigma=1)


@pytest.mark.parametrize("name", WRONG)
def test_rounds_certify_no_wrong_arm_under_a_sigma_that_is_too_small(name):
    instance = WRONG[name]
    results = runs_of(instance, 30, max_samples=60)
    wrong = [result.certified and result.best != instance.best for result in results]
    assert_rate_at_most(np.array(wrong), 0.02)


@pytest.mark.parametrize("times", [3, 1000])
def test_rounds_then_estimate_the_noise_and_certify(times):
    for result in runs_of(gaussian([times, 0, 0], sd=times, sigma=1), 5):
        assert result.best == {0: 0}
        assert result.guarantee == "approximate"
        assert has_note(result, "f scatters")


def test_a_right_sigma_costs_an_easy_run_little_and_stays_exact():
    results = runs_of(gaussian([10, 0, 0, 0, 0]), 40)
    assert all(result.guarantee == "exact" and not result.notes for result in results)
    assert np.mean([result.samples for result in results]) <= 1.1 * 20  # the first round


def test_a_few_rows_certify_nothing_however_far_apart():
    study = told(TWO_ARMS, table_of(a=[100.0, 101.0], b=[0.0, 1.0]))
    result = study.result()
    assert result.best == {}
    assert result.shortfall == {"all": np.inf}
    assert has_note(result, "do not yet bear out the sigma of 'f'")
    study.tell(table_of(a=[100.5, 99.0], b=[0.5, -1.0]), name="more")
    assert study.result().best == {"all": "a"}


@pytest.mark.parametrize(("sd", "best"), [(1, {"all": "a"}), (10, {})])
def test_the_sd_of_a_summary_is_set_against_sigma(sd, best):
    table = {"arm": ["a", "b"], "n": [5, 5], "f": [6, 0], "f_sd": [sd, sd]}
    assert cbai.analyze(TWO_ARMS, table, count="n").best == best


def test_a_summary_without_an_sd_says_that_sigma_is_taken_on_trust():
    table = {"arm": ["a", "b"], "n": [50, 50], "f": [6, 0]}
    assert has_note(cbai.analyze(TWO_ARMS, table, count="n"), "taken on trust")
    assert not cbai.analyze(TWO_ARMS, table | {"f_sd": [1, 1]}, count="n").notes


def test_many_pairs_with_few_rows_each_expose_sigma_together():
    rng = np.random.default_rng(0)
    arms = np.arange(40).repeat(4)
    problem = cbai.Problem(range(40), maximize="f", sigma=1)
    result = cbai.analyze(problem, {"arm": arms, "f": rng.normal(3000 * (arms == 0), 10)})
    assert result.best == {"all": 0}
    assert result.guarantee == "approximate"


@pytest.mark.parametrize(("sd", "best"), [(1, {"all": 59}), (10, {})])
def test_a_regression_without_repeats_is_judged_by_its_residuals(sd, best):
    arms = np.arange(60)
    problem = cbai.Problem(arms, maximize="f", features=np.vander(arms, 2)[None], sigma=1)
    table = {"arm": arms, "f": np.random.default_rng(0).normal(arms, sd)}
    assert cbai.analyze(problem, table).best == best


def test_a_simulation_takes_sigma_at_its_word():
    runs = cbai.simulate(gaussian([1, 0], sd=1000, sigma=1), "rounds", replications=20, rng=0)
    assert runs.samples.median() == 8


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng, shape: rng.standard_t(2.5, shape) / 5**0.5,
        lambda rng, shape: rng.lognormal(0, 1.5, shape) / (np.e**4.5 - np.e**2.25) ** 0.5,
        lambda rng, shape: (rng.random(shape) < 0.002) / (0.002 * 0.998) ** 0.5,
    ],
    ids=["t", "lognormal", "rare event"],
)
def test_no_shape_of_noise_makes_a_right_sigma_plainly_wrong(draw):
    """Each of 2,000 columns is a run of one pair, looked at again and again."""
    values = draw(np.random.default_rng(0), (512, 2000))
    for n in (2, 4, 8, 16, 32, 64, 128, 256, 512):
        moments = summarise(np.zeros(n, int), values[:n]).moments
        by_run = moments.transpose(0, 2, 1)[..., None]
        assert not spread_of(by_run, np.ones(1)).plainly_too_wide().any()
    assert spread_of(by_run, np.full(1, 0.01)).plainly_too_wide().mean() > 0.25
