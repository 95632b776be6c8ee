import numpy as np
import pytest

import cbai
from tests.cases import BASE, LINEAR, MIXED, MIXED_MEANS, STARS, round_trip


def test_an_instance_given_by_means_draws_the_ends_of_the_range():
    instance, rng = cbai.Instance(STARS, {"f": [2, 4]}), np.random.default_rng(0)
    values = [instance.sample("a", "all", rng)["f"] for _ in range(1000)]
    assert set(values) == {1, 5} and np.mean(values) == pytest.approx(2, abs=0.2)
    assert instance.sd.ravel() == pytest.approx([3**0.5] * 2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": np.eye(4)}, "features must have shape"),
        ({"theta": [1, 2]}, "theta must have shape"),
        ({"theta": [1, 2, 3, np.nan]}, "theta must be finite"),
        ({"beta": [1, 2, 3, 4], "thresholds": [1]}, "beta must have shape"),
        ({"beta": [[1, 2, 3, 4]]}, "thresholds must have shape"),
        ({"sigma": [1, 2, 3]}, "sigma must be a number or have shape"),
    ],
)
def test_a_bad_instance_names_its_cause(change, message):
    with pytest.raises(ValueError, match=message):
        cbai.Instance.linear(**LINEAR | change)


def test_senses_and_no_feasible_arm():
    problem = cbai.Problem(**BASE | {"constraints": ["g >= 1"]}, sigma=1).replace(minimize="f")
    instance = cbai.Instance(problem, {"f": [[2, 1], [2, 1]], "g": [[1, 0], [0, 0]]})
    assert instance.best == {"x": "a", "y": None}


def test_an_instance():
    stacked = np.stack([MIXED_MEANS["f"], MIXED_MEANS["g"]], axis=2)
    for instance in (
        cbai.Instance(MIXED.problem, stacked, {"f": 2, "g": 0}),
        round_trip(cbai.Instance(problem=MIXED.problem, means=MIXED_MEANS, sd=[2, 0])),
    ):
        assert instance.problem == MIXED.problem and instance.best == {"x": "a", "y": None}
        assert np.array_equal(instance.means, stacked)
        assert instance.sd.tolist() == [[[2, 0]] * 3] * 2
        drawn = instance.sample(arm="c", covariate="x", rng=np.random.default_rng(0))
        assert list(drawn) == ["f", "g"] and drawn["f"] != 2 and drawn["g"] == 1
    assert (MIXED.sd == 1).all() and "Instance" in repr(MIXED)
    assert MIXED.replace(constraints=["g <= 2"]).best == {"x": "c", "y": "b"}
    assert (MIXED.replace(sigma=None).sd == 1).all()


def test_an_sd_by_pair_is_not_read_as_one_by_arm_and_metric():
    problem = cbai.Problem(**BASE)  # two covariates, two arms and two metrics
    with pytest.raises(cbai.InputError, match="sd of shape .* names no metric"):
        cbai.Instance(problem, {"f": 0, "g": 0}, sd=[[1, 2], [3, 4]])


def test_a_linear_instance():
    given = {
        "features": [[[1, 0], [0, 1], [0.5, 0.5]]],
        "theta": [1, 2],
        "beta": [[0, 1]],
        "thresholds": [0.7],
        "sigma": [2, 3],
        "design": [[True, True, False]],
    }
    for instance in (cbai.Instance.linear(*given.values()), cbai.Instance.linear(**given)):
        assert instance.best == {0: 2} and instance.problem.constraints == ("g1 <= 0.7",)
        assert instance.means.tolist() == [[[1, 0], [2, 1], [1.5, 0.5]]]
        assert instance.sd[0, 0].tolist() == [2, 3] and not instance.problem.design[0, 2]
    assert cbai.Instance.linear(given["features"], given["theta"]).best == {0: 1}


def test_an_instance_from_a_table(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("drug;site;gain\na;x;1,000\na;x;3,000\nb;x;0,500\nb;x;0,500\n")
    problem = cbai.Problem(["a", "b"], ["x"], maximize="gain")
    instance = cbai.Instance.from_table(
        problem=problem, table=path, arm="drug", covariate="site", decimal=","
    )
    assert instance.means.ravel().tolist() == [2, 0.5] and instance.sd.ravel().tolist() == [1, 0]
    rng, revised = np.random.default_rng(0), instance.replace(minimize="gain")
    assert {revised.sample("a", "x", rng)["gain"] for _ in range(40)} == {1, 3}
