import copy

import numpy as np
import pandas as pd
import pytest

import cbai
from tests.cases import BASE, LINEAR, MIXED, peak_megabytes_of_refusal, round_trip


def limits(count):
    return [f"g{number} <= 1" for number in range(count)]


def test_a_covariate_has_at_most_1000_constraints():
    assert len(cbai.Study(cbai.Problem([0, 1], maximize="f", constraints=limits(1000))).ask()) == 2
    for constraints in (limits(1001), {"x": limits(1001), "y": []}):
        with pytest.raises(cbai.InputError, match="1,000"):
            cbai.Problem([0, 1], ["x", "y"], maximize="f", constraints=constraints)


def test_a_set_of_limits_gives_the_same_problem_in_every_process():
    problem = cbai.Problem([0, 1], maximize="f", constraints=set(limits(10)))
    assert problem.constraints == tuple(limits(10))


def test_too_many_pairs_times_constraints_are_refused_before_they_take_memory():
    def attempt():
        cbai.Problem(range(200), range(1000), maximize="f", constraints=limits(25))

    assert peak_megabytes_of_refusal(attempt, "5,000,000|5 million") < 20


@pytest.mark.parametrize(
    "ranges",
    [{"g": (0, 1)}, {"f": (1, 0)}, {"f": (0, np.inf)}, {"f": (0, 1, 2)}, {"f": 1}, (0, 1), "01"],
)
def test_a_bad_range_is_refused(ranges):
    with pytest.raises(cbai.InputError, match="ranges"):
        cbai.Problem(["a", "b"], maximize="f", ranges=ranges)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"arms": ["a", "a"]}, "'a' is repeated"),
        ({"covariates": [1, 1.0]}, "repeated"),
        ({"arms": []}, "arms is empty"),
        ({"arms": "ab"}, "list of labels"),
        ({"arms": [None, "a"]}, "cannot be a label"),
        ({"arms": [np.nan, "a"]}, "cannot be a label"),
        ({"arms": [np.datetime64("NaT", "D"), "a"]}, "cannot be a label"),
        ({"arms": [[1], [2]]}, "hashable"),
        ({"arms": range(10**9)}, "limit of 5,000"),
        ({"arms": range(1000), "covariates": range(1000)}, "limit is 200,000"),
        ({"minimize": "f"}, "either maximize= or minimize="),
        ({"maximize": None}, "either maximize= or minimize="),
        ({"maximize": "n"}, "clashes"),
        ({"constraints": ["g = 1"]}, "cannot parse 'g = 1'"),
        ({"constraints": {"g": 1}}, "cannot parse {'g': 1}"),
        ({"constraints": ["g <= nan"]}, "cannot parse"),
        ({"constraints": ["g <= 1e999"]}, "cannot parse"),
        ({"constraints": ["0 <= g >= 1"]}, "cannot parse"),
        ({"constraints": ["g <= 1", "g <= 2"]}, "two <= limits"),
        ({"constraints": ["g <= 1", "g >= 2"]}, "no room"),
        ({"tolerance": {"gg": 1}}, "did you mean 'g'"),
        ({"tolerance": {"g": -1}}, ">= 0"),
        ({"cost": {"a": [1, 2], "b": [30, 40]}}, r"cost\['a'\] must be one number"),
        ({"sigma": -1}, "positive"),
        ({"sigma": {"f": np.nan}}, "NaN"),
        ({"sigma": {"f": np.ones(3)}}, r"shape \(2, 2\)"),
        ({"sigma": {"h": 1}}, "'h' is unknown"),
        ({"features": np.ones((2, 3, 1))}, r"shape \(2, 2, D\)"),
        ({"features": np.full((2, 2, 1), np.nan)}, "NaN"),
        ({"features": np.zeros((2, 2, 1))}, "zero"),
        ({"features": lambda arm, covariate: np.ones(2000)}, "limit of 1,000"),
        ({"design": [[True, False], [True, True]]}, "does not span"),
        ({"design": [True, True]}, "boolean mask of shape"),
        ({"features": LINEAR["features"], "design": np.eye(2)}, "cover 2 of 4"),
    ],
)
def test_a_bad_problem_names_its_cause(change, message):
    with pytest.raises(cbai.InputError, match=message):
        cbai.Problem(**BASE | change)


def test_features_as_a_function_and_redundant_features():
    plain = cbai.Problem([1, 2, 3], maximize="f", features=lambda a, c: [1, a], sigma=1)
    padded = plain.replace(features=lambda a, c: [1, 1e9 * a, a + 1, 0])
    values = [cbai.lower_bound(cbai.Instance(p, {"f": [1, 2, 3]})).value for p in (plain, padded)]
    assert values == pytest.approx([2, 2], rel=1e-5)


def test_a_problem_keeps_its_own_copy_and_does_not_change():
    sigma = np.ones((2, 2))
    problem = cbai.Problem(**BASE, sigma=sigma)
    sigma[0, 0] = problem.tolerance["f"] = 5
    assert problem.sigma["f"][0, 0] == 1 and problem.tolerance["f"] == 0
    with pytest.raises(AttributeError, match="replace"):
        problem.constraints = ["g <= 2"]


def test_a_problems_attributes():
    design = [[True, True, True], [True, True, False]]
    problem = cbai.Problem(
        arms=iter(["a", 2, (3, 4.5)]),
        covariates=np.array(["x", "y"]),
        maximize=None,
        minimize="cost",
        constraints=["quality>=1.0", "wait time ≤ 2.5", "quality <= 1e3"],
        tolerance={"cost": 0.1},
        features=lambda arm, covariate: [1, arm == 2, arm == "a", covariate == "x"],
        design=design,
        sigma={"cost": 2, "quality": [[1, 2, 3], [4, 5, 6]]},
    )
    assert (problem.arms, problem.covariates) == (("a", 2, (3, 4.5)), ("x", "y"))
    assert (problem.maximize, problem.minimize, problem.objective) == (None, "cost", "cost")
    assert problem.constraints == ("quality >= 1", "wait time <= 2.5", "quality <= 1000")
    assert (problem.metrics, problem.shape) == (("cost", "quality", "wait time"), (2, 3))
    assert problem.tolerance == {"cost": 0.1, "quality": 0, "wait time": 0}
    assert problem.features.shape == (2, 3, 4) and problem.features[1, 1].tolist() == [1, 1, 0, 0]
    assert problem.design.dtype == bool and problem.design.tolist() == design
    assert {metric: sd.tolist() for metric, sd in problem.sigma.items()} == {
        "cost": [[2, 2, 2], [2, 2, 2]],
        "quality": [[1, 2, 3], [4, 5, 6]],
    }
    for twin in (round_trip(problem), copy.deepcopy(problem), problem.replace()):
        assert twin == problem and hash(twin) == hash(problem)
    assert "minimize cost" in repr(problem)
    with pytest.raises(AttributeError):
        problem.arms = ()


def test_a_problems_defaults_and_replace():
    plain = cbai.Problem(range(2), maximize="f")
    assert (plain.covariates, plain.constraints, plain.metrics) == (("all",), (), ("f",))
    assert plain.features is None and plain.sigma is None and plain.design.tolist() == [[1, 1]]
    assert cbai.Problem([0], maximize="f", constraints="g <= 1").constraints == ("g <= 1",)
    assert MIXED.problem.replace(minimize="f").maximize is None
    assert MIXED.problem.replace(arms=range(5), covariates=None).sigma["g"].shape == (1, 5)
    assert list(MIXED.problem.replace(constraints=[]).sigma) == ["f"]
    assert MIXED.problem.replace(sigma=None).sigma is None
    assert MIXED.problem.replace(tolerance={"g": 1}) != MIXED.problem
    with pytest.raises(cbai.InputError, match="colour"):
        MIXED.problem.replace(colour=1)


@pytest.mark.parametrize("name", ["load / control", "p95(wait)", "control", "errors %", "2nd-try"])
def test_a_metric_may_have_any_name(name):
    problem = cbai.Problem(["a"], maximize="f", constraints=[f"{name} <= 3"], sigma=1)
    study = cbai.Study(problem)
    study.tell([{"arm": "a", "f": 0.5, name: 0.5}] * 50)
    assert problem.metrics == ("f", name) and study.result().best == {"all": "a"}


@pytest.mark.parametrize("unit", ["D", "s", "ns"])
def test_numpy_dates_are_labels_as_timestamps_are(unit):
    days = np.array(["2026-03-04", "2026-03-05"], f"datetime64[{unit}]")
    first, second = pd.to_datetime(["2026-03-04", "2026-03-05"])
    problem = cbai.Problem(days, days[:1], maximize="f", control=days[0], cost={days[1]: 3})
    assert problem.arms == (first, second)
    assert problem.cost.tolist() == [[1, 3]]
    result = cbai.analyze(problem, {"arm": days, "f": [1.5, 2.5]})
    assert result.leaders == {first: second}


@pytest.mark.parametrize("unit", ["h", "s", "ns"])
def test_numpy_durations_are_labels_as_timedeltas_are(unit):
    delays = np.array([1, 24], "timedelta64[h]").astype(f"timedelta64[{unit}]")
    problem = cbai.Problem(delays, maximize="f", control=delays[0], cost={delays[1]: 3})
    assert problem.arms == (pd.Timedelta(hours=1), pd.Timedelta(days=1))
    assert problem.cost.tolist() == [[1, 3]]
    result = cbai.analyze(problem, {"arm": delays, "f": [1.5, 2.5]})
    assert result.leaders == {"all": pd.Timedelta(days=1)}
