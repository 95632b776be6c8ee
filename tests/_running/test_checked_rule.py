import numpy as np
import pytest

import cbai
from tests.drivers import has_note
from tests.helpers import assert_rate_at_most, gaussian
from tests.wrong_sigma import WRONG, runs_of

LINE = [[[1, x] for x in range(6)]]


def outcome(instance, seed, **options):
    """The result, and whether it came with an error."""
    try:
        return cbai.identify(instance.problem, instance.sample, rng=seed, **options), False
    except cbai.SamplerError as error:
        assert "sigma is too small" in str(error)
        return error.result, True


@pytest.mark.parametrize("name", WRONG)
def test_a_sigma_that_is_too_small_ends_in_an_error_and_no_wrong_arm(name):
    instance = WRONG[name]
    outcomes = [outcome(instance, seed, method="dsr", max_samples=2000) for seed in range(30)]
    wrong = [result.certified and result.best != instance.best for result, _ in outcomes]
    assert_rate_at_most(np.array(wrong), 0.02)
    stopped = [result for result, refused in outcomes if refused]
    assert len(stopped) >= 25
    for result in stopped:
        assert result.samples > 0 and result.best == {} and not result.misfit
        assert result.shortfall == {0: np.inf} and "sigma is too small" in result.withheld[0]


def test_the_error_names_the_pair_and_metric_under_a_users_rule():
    instance = WRONG["one pair"]
    with pytest.raises(cbai.SamplerError, match="at arm 0, covariate 0, f has .* its sigma is 1,"):
        cbai.identify(
            instance.problem, instance.sample, rng=0, method=lambda view, rng: view.counts.argmin()
        )


@pytest.mark.parametrize("features", [None, LINE])
@pytest.mark.parametrize(
    "noise",
    [lambda rng: rng.standard_t(3) / 3**0.5, lambda rng: (rng.random() < 0.02) / 0.14],
    ids=["t", "rare event"],
)
def test_heavy_tails_are_neither_a_wrong_sigma_nor_a_misfit(noise, features):
    def sample(arm, covariate, rng):
        return {"f": arm + noise(rng)}

    problem = cbai.Problem(range(6), maximize="f", sigma=1, features=features)
    for seed in range(15):
        assert cbai.identify(problem, sample, rng=seed, method="dsr").certified


def test_an_easy_run_is_hardly_dearer_than_in_a_simulation():
    instance = gaussian([2, 0])
    checked = [result.samples for result in runs_of(instance, 100, method="dsr")]
    trusting = cbai.simulate(instance, "dsr", 0.05, 1000, rng=0).samples
    assert np.mean(checked) <= 1.2 * trusting.mean()


@pytest.mark.parametrize("limit", [{"max_samples": 5}, {"budget": 11}])
def test_a_run_that_ends_before_sigma_is_borne_out_certifies_nothing(limit):
    [result] = runs_of(gaussian([100, 0], cost={1: 3}), 1, method="dsr", record=True, **limit)
    assert result.best == {} and result.capped
    assert result.samples <= limit.get("max_samples", 11)
    assert result.spent <= limit.get("budget", 15)
    assert has_note(result, "do not yet bear out")
    assert (np.diff(result.path.samples) > 0).all()


@pytest.mark.parametrize(
    "hump", [[0, 2, 3.5, 4, 3.5, 2.5], [0, 2, 3, 3, 2, 0]], ids=["a clear slope", "a tie"]
)
def test_a_hump_fitted_by_a_line_is_soon_found_out(hump):
    for result in runs_of(gaussian(hump, features=LINE), 10, method="dsr", max_samples=5000):
        assert result.misfit and result.best == {} and not result.capped
        assert result.samples < 500
        assert str(result).startswith("MISFIT")


def test_a_run_that_ends_before_the_model_is_tested_certifies_nothing():
    hump = gaussian([0, 4, 5, 6, 7, 6], features=LINE)
    [result] = runs_of(hump, 1, method="dsr", max_samples=30)
    assert result.best == {} and result.capped


def test_a_model_that_fits_is_certified():
    instance = cbai.example("dose_response").replace(tolerance={"f": 0.3, "g1": 0.3})
    [result] = runs_of(instance, 1, method="dsr")
    assert result.certified
    assert has_note(result, "No misfit of the linear model was found on 48 of 48 pairs")
