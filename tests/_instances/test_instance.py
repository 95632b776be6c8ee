import numpy as np
import pytest

import cbai
from tests.cases import BASE, LINEAR, STARS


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
