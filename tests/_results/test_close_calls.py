from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cbai
from tests.cases import PLAIN
from tests.drivers import (
    evenly,
    finish,
    table_of,
    told,
)
from tests.helpers import gaussian, rows_for


def forecast_and_outcome(problem, distributions, pilot):
    """With no luck in the samples, today's estimates are the truth, as a forecast supposes."""

    def sample(arm, covariate, n, rng):
        # In a fixed order, two rounds of one size would be one table told twice.
        return {"f": rng.permutation(evenly(distributions[arm], n))}

    study = told(problem, table_of(**{arm: evenly(d, pilot) for arm, d in distributions.items()}))
    before = study.result()
    return before.close_calls.get("all"), finish(study, sample).samples - before.samples


def followed_hints(study):
    """Each suggested tolerance, once it is shown to certify the leader and no other answer."""
    result = study.result()
    hints = {c: call.tolerance for c, call in result.close_calls.items() if call.tolerance}
    for covariate, hint in hints.items():
        revised = study.revise(study.problem.replace(tolerance=hint)).result()
        assert revised.best.get(covariate, "undecided") == result.leaders[covariate], hint
    return list(hints.values())


@pytest.mark.parametrize(
    ("options", "a", "b"),
    [
        ({"sigma": 1}, stats.norm(0.1), stats.norm()),
        ({}, stats.norm(0.3), stats.norm(0, 3)),
        ({}, stats.expon(0.2), stats.expon()),
        ({}, stats.bernoulli(0.5), stats.bernoulli(0.42)),
        ({}, stats.bernoulli(0.05), stats.bernoulli(0.02)),
        ({"ranges": {"f": (0, 10)}}, stats.uniform(0.1), stats.uniform()),
        ({"constraints": ["f <= 0.1"], "sigma": 1}, stats.norm(), stats.norm(-2)),
    ],
    ids=["known", "uneven", "skewed", "coins", "rare", "a loose range", "a limit"],
)
def test_a_forecast_is_good_to_a_factor_of_three(options, a, b):
    problem = cbai.Problem(["a", "b"], maximize="f", **options)
    call, taken = forecast_and_outcome(problem, {"a": a, "b": b}, pilot=100)
    assert taken / 3 <= call.more_samples <= 3 * taken


@pytest.mark.parametrize("pilot", [5, 12, 30])
@pytest.mark.parametrize("rate", [0.002, 0.05])
def test_beside_an_arm_that_hardly_varies_a_forecast_is_good_or_not_given(rate, pilot):
    steady = stats.rv_discrete(values=([1400, 1408], [1 - rate, rate]))
    problem = cbai.Problem(["a", "b"], minimize="f")
    call, taken = forecast_and_outcome(problem, {"a": stats.norm(700, 30), "b": steady}, pilot)
    assert (call is None) == (taken == 0)
    if call is not None and not np.isnan(call.more_samples):
        assert taken / 3 <= call.more_samples <= max(3 * taken, 10)


@pytest.mark.parametrize("n", [10, 30, 60, 100])
def test_a_hint_never_turns_a_clear_winner_into_no_feasible_arm(n):
    rng = np.random.default_rng(0)
    limits = {"failed": 0.1, "first_token": 0.5}
    a, b = (
        {"f": rng.normal(mean, 1, n), "failed": 0, "first_token": rng.normal(0.2, 0.02, n)}
        for mean in (5, 0)
    )
    problem = PLAIN.replace(constraints=[f"{metric} <= {b}" for metric, b in limits.items()])
    study = told(problem, table_of(a=a, b=b))
    assert study.result().leaders == {"all": "a"}
    for hint in followed_hints(study):
        assert all(amount < limits.get(metric, 5) for metric, amount in hint.items())


@pytest.mark.parametrize("n", [100, 400, 2000])
def test_hints_on_rare_events_are_in_scale_with_the_limit(n):
    trial = cbai.example("stroke_trial")
    rng = np.random.default_rng(0)
    problem = trial.problem.replace(sigma=None)
    rows = pd.DataFrame(rng.random((12 * n, 2)) < trial.means.reshape(12, 2).repeat(n, axis=0))
    rows = rows.astype(int).set_axis(problem.metrics, axis=1)
    rows["covariate"] = np.repeat(problem.covariates, 6 * n)
    rows["arm"] = np.tile(np.repeat(problem.arms, n), 2)
    study = told(problem, rows)
    assert len(study.result().close_calls) == 2
    for hint in followed_hints(study):
        assert hint.get("serious_bleed", 0) < 0.02 and hint.get("recurrent_stroke", 0) < 0.2


def test_hints_are_still_given_and_never_change_the_leader():
    rng = np.random.default_rng(0)
    hints = []
    problem = cbai.Problem(["a", "b", "c"], maximize="f", constraints=["g <= 5"], sigma=1)
    for _ in range(25):
        means = zip("abc", rng.normal(0, 0.2, 3), rng.normal(4.7, 0.4, 3))
        arms = {arm: {"f": np.full(200, f), "g": np.full(200, g)} for arm, f, g in means}
        hints += followed_hints(told(problem, table_of(**arms)))
    assert len(hints) >= 5


@pytest.mark.parametrize("arms", list(permutations(["leader", "near", "distant"])))
def test_a_close_call_names_the_closest_rival_while_bounds_are_infinite(arms):
    noise = evenly(stats.norm(), 5)
    rows = table_of(leader=10 + noise, near=9.9 + noise, distant=7 + noise)
    question = told(cbai.Problem(arms, maximize="f"), rows).result().close_calls["all"].question
    assert "near" in question and "distant" not in question


def test_the_suggested_tolerance_does_end_it_with_the_same_leader():
    instance = gaussian([1, 1, 1.3], [-1, -1, 0.1])
    suggested = 0
    for seed in range(8):
        study = cbai.Study(instance.problem, delta=0.001)
        rng = np.random.default_rng(seed)
        for _ in range(3):
            study.tell(rows_for(study.ask(300), instance, rng))
        result = study.result()
        tolerance = result.close_calls[0].tolerance
        if tolerance:
            ended = study.revise(study.problem.replace(tolerance=tolerance)).result()
            assert ended.best == result.leaders
            suggested += 1
    assert suggested >= 4


def test_the_forecast_is_roughly_what_it_then_takes():
    instance = gaussian([0.1, 0])
    study = cbai.Study(instance.problem)
    study.tell({"arm": [0, 1] * 100, "f": [0.1, 0] * 100})
    actual = cbai.simulate(instance, "rounds", 0.05, 100, rng=0).samples.mean()
    assert 0.7 < (200 + study.result().close_calls[0].more_samples) / actual < 1.5


def test_a_gap_that_is_hardly_known_gets_a_hopeful_forecast_too():
    def result(gap):
        study = cbai.Study(gaussian([0, 0]).problem)
        study.tell({"arm": [0, 1] * 200, "f": [gap, 0] * 200})  # The standard error is 0.1.
        return study.result()

    close = result(0.001).close_calls[0]
    wider = result(0.101).close_calls[0]
    assert close.more_samples > 1000 * close.hopeful_samples
    assert close.hopeful_samples == pytest.approx(wider.more_samples, rel=0.25)
    assert "too close to tell apart" in str(result(0.001))
    assert "more samples" not in str(result(0.001))
    assert "too close" not in str(result(0.101)) and "more samples" in str(result(0.101))
