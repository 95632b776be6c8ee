from unittest import mock

import numpy as np
import pytest

import cbai
from cbai._instances.truth import Truth
from tests.cases import ARMS, against_control, by_country
from tests.drivers import (
    DELTA,
    assert_ends_rightly,
    assert_every_driver_answers,
    assert_same_numbers,
    finish,
    radius,
    reopened,
    rounds,
    row_of,
    table_of,
    told,
)
from tests.helpers import assert_rate_at_most


def assert_rarely_wrong(instance, right, cap):
    """A wrong answer is a hair from right, and a tolerance lets most runs certify something.

    `simulate` would judge answers by the very terms under test, so the `right` arm is given here.
    """
    position = instance.problem.arms.index(right)
    with mock.patch.object(Truth, "accepts") as judge:
        judge.side_effect = lambda leaders: (leaders == position).all(axis=-1)
        runs = rounds(instance, 150, max_samples=cap)
    assert judge.called and runs.stopped.mean() >= 0.5
    assert_rate_at_most(runs.stopped & ~runs.correct, DELTA)


@pytest.mark.parametrize("sigma", [{"f": 1, "g": [10, 1]}, None], ids=["known", "estimated"])
def test_a_variant_just_past_a_noisy_controls_guardrail_is_rarely_chosen(sigma):
    options = {"arms": ["A", "B"], "sigma": sigma, "tolerance": {"g": 2}}
    problem = against_control("g <= 1.01 * control", **options)
    past = cbai.Instance(problem, {"f": [0, 2], "g": [100, 101.0001]}, {"f": 1, "g": [10, 1]})
    assert past.best == {"all": "A"}
    assert_rarely_wrong(past, "A", cap=3000)


def test_a_rate_just_past_the_controls_is_rarely_chosen():
    options = {"arms": ["A", "B"], "sigma": {"f": 1}, "ranges": {"g": (0, 1)}}
    problem = against_control("g <= control + 1 point", tolerance={"g": 0.03}, **options)
    past = cbai.Instance(problem, {"f": [0, 2], "g": [0.05, 0.060001]})
    assert past.best == {"all": "A"}
    assert_rarely_wrong(past, "A", cap=10_000)


@pytest.mark.parametrize(("margin", "best"), [(0.98, {}), (1.02, {"all": "B"})])
def test_the_controls_own_noise_counts_against_the_variant(margin, best):
    problem = against_control("g <= 2 * control", arms=["A", "B"], sigma=1)
    gap = margin * radius(100, 1 + 2**2, DELTA / 2)
    rows = table_of(A={"f": np.zeros(100), "g": 5}, B={"f": np.full(100, 9), "g": 10 - gap})
    assert told(problem, rows).result().best == best


@pytest.mark.parametrize(
    ("limits", "best"), [(["g <= 0.5 * control"], "A"), (["g <= 0.5 * control", "g >= 11"], None)]
)
def test_the_control_is_exempt_from_relative_limits_only(limits, best):
    instance = cbai.Instance(against_control(*limits, sigma=1), {"f": [0, 1, 2], "g": [10, 8, 7]})
    assert_every_driver_answers(instance, {"all": best})


@pytest.mark.parametrize("features", [None, [[[1, 0], [1, 1], [1, 2]]]], ids=["tabular", "line"])
def test_a_control_works_with_features_and_with_the_papers_rule(features):
    problem = against_control("g <= control + 1.5", sigma=1, features=features)
    instance = cbai.Instance(problem, {"f": [0, 1, 2], "g": [7, 8, 9]})
    assert_every_driver_answers(instance, {"all": "B"})
    assert_ends_rightly(cbai.simulate(instance, "dsr", 0.01, 20, rng=0))


def test_the_lower_bound_pays_for_the_controls_noise():
    problem = against_control("g <= 2 * control", arms=["A", "B"], sigma=1)
    bound = cbai.lower_bound(cbai.Instance(problem, {"f": [0, 50], "g": [5, 9.5]}))
    assert bound.value == pytest.approx(2 * (1 + 2) ** 2 / 0.5**2, rel=1e-3)
    assert bound.weights.ravel() == pytest.approx([2 / 3, 1 / 3], abs=0.01)


def test_each_covariate_has_its_own_limits():
    problem = by_country(constraints={"US": ["g <= 1"], "IN": ["1 <= g <= 5", "h >= 0"]})
    instance = cbai.Instance(problem, {"f": [0, 1, 2], "g": [0, 2, 4], "h": [1, 1, -1]})
    assert_every_driver_answers(instance, {"US": "A", "IN": "B"})
    assert_ends_rightly(cbai.simulate(instance, "dsr", 0.01, 20, rng=0))
    terms = cbai.claims(instance)
    assert "h" not in set(terms.metric[terms.covariate == "US"]) and "h" in set(terms.metric)
    alone = [
        cbai.lower_bound(
            cbai.Instance(
                cbai.Problem(ARMS, maximize="f", constraints=limits, sigma=1),
                instance.means[:1, :, : len(limits) + 1],
            )
        ).value
        for limits in (["g <= 1"], ["1 <= g <= 5", "h >= 0"])
    ]
    assert cbai.lower_bound(instance).value == pytest.approx(sum(alone), rel=1e-3)


def test_arms_just_outside_either_end_of_a_band_are_rarely_chosen():
    bands = {"US": ["1 <= g <= 3"], "IN": ["3 < g < 5"]}
    means = {"f": [0, 2, 2.5], "g": np.add([[2], [4]], [0, -1.000001, 1.000001])}
    past = cbai.Instance(by_country(constraints=bands, tolerance={"g": 0.3}), means)
    assert past.best == {"US": "A", "IN": "A"}
    assert_rarely_wrong(past, "A", cap=5000)


def test_a_metric_need_not_be_measured_where_it_is_not_used(tmp_path):
    problem = by_country(constraints={"US": ["g <= 0"], "IN": []}, sigma=None)

    def sample(arm, covariate, n, rng):
        f, g = rng.normal([ARMS.index(arm), 1 if arm == "C" else -1], 1, (n, 2)).T
        return {"f": f, "g": g} if covariate == "US" else {"f": f}

    study = cbai.Study(problem)
    for result in (cbai.identify(problem, sample, rng=0, vectorized=True), finish(study, sample)):
        assert result.best == {"US": "B", "IN": "C"} and np.isnan(row_of(result, "A", "IN").g)
    assert_same_numbers(reopened(study, tmp_path).result(), study.result())
    with pytest.raises(cbai.InputError, match="'g'"):
        study.tell([{"covariate": "US", "arm": "A", "f": 1.5, "g": np.nan}])


@pytest.mark.parametrize("method", ["rounds", "dsr", "uniform"])
def test_an_arm_that_is_not_on_offer_is_never_sampled_and_never_the_answer(method):
    instance, asked = cbai.Instance(by_country(available={"IN": ["B", "C"]}), {"f": [2, 1, 0]}), []

    def sample(arm, covariate, rng):
        asked.append((covariate, arm))
        return instance.sample(arm, covariate, rng)

    assert cbai.Study(instance.problem).result().leaders["IN"] != "A"
    result = cbai.identify(instance.problem, sample, 0.001, rng=0, method=method)
    assert result.best == instance.best == {"US": "A", "IN": "B"}
    assert len(set(asked)) == 5 and ("IN", "A") not in asked


@pytest.mark.parametrize("features", [None, [[[1, 0], [1, 1], [1, 2]]] * 2])
def test_every_driver_and_the_bound_leave_out_what_is_not_on_offer(features):
    problem = by_country(available={"IN": ["A", "B"]}, features=features)
    instance = cbai.Instance(problem, {"f": [0, 1, 2]})
    assert_every_driver_answers(instance, {"US": "C", "IN": "B"})
    bound = cbai.lower_bound(instance)
    assert bound.weights[1, 2] == 0 and np.isfinite(bound.value)
    with pytest.raises(cbai.InputError, match="'C'"):
        cbai.Study(problem).tell([{"covariate": "IN", "arm": "C", "f": 1.5}])


def test_an_arm_on_offer_just_over_a_tolerance_behind_is_rarely_chosen():
    problem = cbai.Problem(ARMS, maximize="f", available={"all": ["B", "C"]}, sigma=1)
    close = cbai.Instance(problem.replace(tolerance={"f": 0.1}), {"f": [9, 0, 0.100001]})
    assert_rarely_wrong(close, "C", cap=5000)


@pytest.mark.parametrize(
    ("options", "bounds"),
    [
        ({}, 3 + 3),
        ({"available": {"IN": ["A", "B"]}}, 3 + 2),
        ({"available": {"IN": ["A"]}}, 3 + 1),
        ({"constraints": {"US": [], "IN": ["g <= 1", "h <= 1", "k <= 1"]}}, 3 + 5),
    ],
)
def test_the_risk_is_shared_among_the_bounds_that_there_really_are(options, bounds):
    rows = [{"covariate": "US", "arm": "A", "f": 0, "g": 0, "h": 0, "k": 0}] * 100
    row = row_of(told(by_country(**options), rows).result(), "A", "US")
    assert row.f_high == pytest.approx(radius(100, 1, DELTA / bounds))
