import numpy as np
import pytest
from scipy import stats

import cbai
from tests.cases import PLAIN, RATES, ramp, solve
from tests.drivers import (
    has_note,
    table_of,
    told,
)
from tests.helpers import assert_rate_at_most, gaussian

LINE = [[[1, x] for x in range(6)]]


def test_summaries_say_that_they_hide_their_tails():
    table = {"arm": ["a", "b"], "n": [1000] * 2, "f": [11, 3], "f_sd": [15, 5]}
    assert has_note(cbai.analyze(PLAIN, table, count="n"), "hide the tails of f")


@pytest.mark.parametrize("kind", ["0/1", "known", "estimated"])
def test_steady_means_are_not_said_to_drift(kind):
    rng = np.random.default_rng(0)
    notes = [has_note(ramp(kind, rng, lead=0.05, rise=0), "between rounds") for _ in range(15)]
    assert_rate_at_most(np.array(notes), 0.02)


def test_drifting_means_are_said_to_drift():
    days = table_of(**{arm: {"f": [0.1, 0.3], "day": [1, 2]} for arm in "ab"})
    rates = told(RATES, days.assign(n=1000), count="n", period="day").result()
    for result in (rates, ramp("estimated", np.random.default_rng(0), lead=0)):
        assert has_note(result, "drifts") and result.withheld == ()


def test_a_shift_between_periods_is_no_misfit_but_a_bend_is():
    def misfit(bend):
        rng, line = np.random.default_rng(0), [[[1, x] for x in range(3)]]
        study = cbai.Study(cbai.Problem(range(3), maximize="f", features=line, sigma=1))
        for day, counts in enumerate([(900, 100, 900), (500, 900, 500)]):
            arm = np.repeat(range(3), counts)
            f = rng.normal(0.1 * arm + day + bend * (arm == 1))
            study.tell({"arm": arm, "f": f, "day": [day] * len(arm)}, period="day")
        return study.result().misfit

    assert not misfit(0) and misfit(0.5)


@pytest.mark.parametrize("sigma", [1, None])
def test_misfit_withdraws_the_answer(sigma):
    hump = gaussian([0, 2, 3.5, 4, 3.5, 2.5], features=LINE, sigma=sigma)
    runs = cbai.simulate(hump, "rounds", 0.05, 100, rng=0)
    assert runs.misfit.mean() >= 0.95 and not (runs.stopped & runs.misfit).any()
    result = solve(hump)
    assert result.misfit and result.best == {} and str(result).startswith("MISFIT")
    assert "does not fit" in cbai.plot_tradeoff(result).get_title()
    assert "best" not in set(result.table.status)


@pytest.mark.parametrize("noise", [None, stats.lognorm(1), stats.bernoulli(0.05), stats.t(3)])
def test_a_true_model_with_uneven_estimated_noise_is_rarely_doubted_or_wrong(noise):
    sd = np.array([[0.3, 1, 3, 1, 0.3, 2]])[..., None]
    problem = gaussian(np.zeros(6), np.zeros(6), features=LINE, sigma=None).problem
    means = {"f": np.arange(6) / 4, "g": (np.arange(6) - 3) / 4 + 1e-6}
    instance = cbai.Instance(problem.replace(tolerance={"g": 0.2}), means, sd)
    runs = cbai.simulate(instance, "rounds", 0.05, 100, rng=0, noise=noise)
    assert_rate_at_most(runs.misfit, 0.01)
    assert_rate_at_most(runs.stopped & ~runs.correct, 0.05)
    assert runs.stopped.mean() >= 0.9


@pytest.mark.filterwarnings("ignore:this table has one arm")
def test_one_probe_of_a_noisy_pair_among_quiet_ones_is_no_misfit():
    study = cbai.Study(gaussian(np.zeros(6), features=LINE, sigma=None).problem)
    for arm, sd in enumerate([1, 1, 1, 1, 30]):
        study.tell({"arm": [arm] * (n := 400 if sd == 1 else 20), "f": [-sd, sd] * (n // 2)})
    study.tell([{"arm": 5, "f": 60}])
    assert "No misfit" in str(study.result())


def test_a_model_that_cannot_be_tested_says_so():
    assert "cannot be tested" in str(solve(cbai.example("two_by_four")))
    assert "was not tested" in str(solve(cbai.example("two_by_four"), method="dsr"))
