import numpy as np
import pytest

import cbai
from tests.cases import by_country, priced
from tests.drivers import (
    DELTA,
    assert_guarantee,
    finish,
    gaussian_sampler,
    has_note,
    reopened,
    rounds,
    told,
)
from tests.helpers import gaussian


class Till:
    """A sampler of a tie, which keeps its own account."""

    spent = 0

    def __call__(self, arm, covariate, rng):
        self.spent += {"A": 1, "B": 50}[arm]
        return {"f": rng.normal()}


@pytest.mark.parametrize(("method", "threshold"), [("rounds", None), ("dsr", "heuristic")])
def test_knowing_the_prices_saves_a_quarter_of_the_spend(method, threshold):
    aware, unaware = (
        cbai.simulate(instance, method, DELTA, 300, rng=0, threshold=threshold)
        for instance in (priced(0.1), priced(0.1, cost=()))
    )
    assert aware.stopped.all() and aware.correct.mean() >= 0.9 and "spent" not in unaware
    assert ((aware.spent - aware.samples) % 49 == 0).all() and (aware.spent > aware.samples).all()
    # Without prices, two arms of equal noise are sampled equally.
    assert aware.spent.mean() < 0.75 * unaware.samples.mean() * (1 + 50) / 2


def test_a_tie_with_a_dear_arm_is_rarely_broken():
    assert_guarantee(priced(1e-9, sigma=None), priced(0.6, sigma=None), cap=5000)


def test_spent_adds_up_each_pairs_price():
    cost = np.array([[1, 2, 3], [0.5, 10, 7]])
    instance = cbai.Instance(by_country(cost=cost), {"f": [0, 1, 2]})
    result = cbai.identify(instance.problem, instance.sample, rng=0, budget=1e6)
    assert result.certified and not result.capped
    assert result.spent == pytest.approx(result.table.n @ cost.ravel())
    free = cbai.identify(by_country(), instance.sample, rng=0)
    assert free.spent == free.samples


@pytest.mark.parametrize("method", ["rounds", "dsr"])
@pytest.mark.parametrize("budget", [60, 203.5, 5000])
def test_identify_never_spends_more_than_the_budget(budget, method):
    till = Till()
    result = cbai.identify(priced(0).problem, till, 1e-6, rng=0, method=method, budget=budget)
    assert result.spent == till.spent <= budget and result.capped and not result.certified
    assert till.spent > budget - 102


def test_a_resumed_run_counts_what_it_has_spent(tmp_path):
    till, options = Till(), {"rng": 0, "checkpoint": tmp_path / "run.json"}
    for budget in (1000, 1000, 3000):
        result = cbai.identify(priced(0).problem, till, 1e-6, budget=budget, **options)
        assert budget - 102 < result.spent == till.spent <= budget


@pytest.mark.parametrize("method", ["rounds", "dsr"])
def test_simulate_never_spends_more_than_the_budget(method):
    runs = cbai.simulate(priced(0), method, 1e-6, 20, rng=0, budget=2000)
    assert runs.spent.between(1899, 2000).all() and not runs.stopped.any()
    runs = cbai.simulate(priced(0, cost=()), method, 1e-6, 5, rng=0, budget=77)
    assert runs.spent.tolist() == runs.samples.tolist() == [77] * 5


def test_a_study_stops_asking_at_its_budget_and_remembers_it(tmp_path):
    study = reopened(cbai.Study(priced(0).problem, 1e-6, budget=3000), tmp_path)
    result = finish(study, gaussian_sampler(priced(0)))
    assert 2898 < result.spent <= 3000 and result.capped and not result.certified
    assert reopened(study, tmp_path).ask().empty


@pytest.mark.parametrize("budget", [-1, 0, np.nan, "100"])
def test_a_bad_budget_is_refused(budget):
    instance = priced(1)
    for attempt in (
        lambda: cbai.Study(instance.problem, budget=budget),
        lambda: cbai.identify(instance.problem, instance.sample, budget=budget),
        lambda: rounds(instance, 1, budget=budget),
    ):
        with pytest.raises(cbai.InputError, match="budget"):
            attempt()


LINE = [[[1, x] for x in range(3)]]


@pytest.mark.filterwarnings("ignore:budget=130 is likely to be spent")
@pytest.mark.parametrize("options", [{}, {"sigma": None}, {"paired": True}, {"features": LINE}])
def test_a_budget_too_small_for_the_dearest_arm_stops_and_says_why(options):
    instance = gaussian([0.2, 0.1, 0], cost=[1, 1, 1000], **options)
    result = cbai.identify(instance.problem, instance.sample, rng=0, budget=130)
    study = cbai.Study(instance.problem, budget=130)
    assert study.ask().empty and study.ask(10).empty
    for stopped in (result, study.result()):
        assert stopped.samples == 0 and stopped.capped and "budget reached" in str(stopped)
        assert has_note(stopped, "has 130 left") and has_note(stopped, "arm 2, covariate 0")
    assert rounds(instance, 3, budget=130).samples.tolist() == [0] * 3


@pytest.mark.parametrize("cost", [[1, 1000], [1, 1000, 1000], [1, 1, 1, 1000, 1000]])
@pytest.mark.parametrize("budget", [1130, 2500, 9130])
def test_the_last_of_a_budget_does_not_go_on_rounds_of_the_cheapest_arm(cost, budget):
    runs = rounds(gaussian(np.zeros(len(cost)), cost=cost), 10, budget=budget)
    assert runs["rounds"].max() <= 8 and runs.spent.between(budget - 1000, budget).all()


def test_covariates_that_the_budget_can_pay_for_go_on():
    instance = gaussian([[1, 0], [1, 0]], cost=[[1, 1e6], [1, 2]])
    result = cbai.identify(instance.problem, instance.sample, rng=0, budget=5000)
    assert result.best == {1: 0} and result.table.n[:2].tolist() == [0, 0]
    assert has_note(result, "arm 1, covariate 0")


def test_a_dear_arm_that_is_not_needed_stops_nothing():
    ruled_out = gaussian([0.5, 0, -50], cost=[1, 1, 1000])
    inferred = gaussian([2, 1, 0], cost=[1, 10_000, 1], features=LINE)
    for instance in (ruled_out, inferred):
        result = cbai.identify(instance.problem, instance.sample, rng=0, budget=4900)
        assert result.best == {0: 0} and not has_note(result, "budget")


@pytest.mark.parametrize("options", [{}, {"sigma": None}])
def test_an_arm_that_is_nearly_free_does_not_use_up_the_samples(options):
    extreme, ordinary = (
        rounds(gaussian([0.3, 0], cost=[cheap, 1e3], **options), 30, max_samples=200_000)
        for cheap in (1e-6, 10)
    )
    assert extreme.stopped.all() and extreme.samples.mean() < 20_000
    assert extreme.spent.mean() < ordinary.spent.mean() + 2 * ordinary.spent.sem()


def test_nor_does_it_on_a_larger_design():
    instance = gaussian([0.6, 0.3, 0], cost=[1e-6, 1e3, 1e3], features=LINE)
    assert rounds(instance, 3, max_samples=50_000).stopped.all()


def test_some_samples_keep_going_where_they_can_expose_misfit():
    """A line is best estimated from its ends alone. Probes add 4% for the leader, 4% for all."""
    x = np.arange(7)
    problem = gaussian(x, x, limit=3.5, features=[np.vander(x, 2)]).problem
    arm = x.repeat(100)
    study = told(problem, {"arm": arm, "f": arm / 1000, "g": arm})
    assert study.result().leaders == {0: 3}
    share = study.ask(10_000).set_index("arm").n.reindex(x, fill_value=0) / 10_000
    assert share[[1, 2, 4, 5]].min() > 0.005 and share[3] > 0.04
    assert share[[0, 6]].sum() > 0.9
