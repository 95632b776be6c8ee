import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbai
from tests.cases import PLAIN, against_control, by_country
from tests.drivers import (
    assert_every_driver_answers,
    finish,
    gaussian_sampler,
    reopened,
)


@pytest.mark.parametrize(
    ("limit", "inside", "outside"),
    [
        ("g <= control", 9.99, 10.01),
        ("g <= 1.01 * control", 10.09, 10.11),
        ("g <= control + 0.5", 10.49, 10.51),
        ("g <= control + 0.1 points", 0.0309, 0.0311),
        ("g <= control + 5% of control", 10.49, 10.51),
        ("g <= control - 1", 8.99, 9.01),
        ("g <= 2*control+1", 20.99, 21.01),
        ("g >= 0.9 * control", 9.01, 8.99),
        ("g >= control - 2", 8.01, 7.99),
        ("g <= 5%", 0.049, 0.051),
        ("g >= 99.5%", 0.996, 0.994),
        ("g < 3", 2.99, 3.01),
        ("g > -3", -2.99, -3.01),
        ("1 <= g <= 3", 2.99, 3.01),
        ("1 <= g <= 3", 1.01, 0.99),
        ("1% < g < 3%", 0.011, 0.009),
    ],
)
def test_a_limit_means_what_it_says(limit, inside, outside, tmp_path):
    problem = against_control(limit, sigma={"f": 0.01, "g": 1e-6})
    control = 0.03 if 0 < inside < 1 else 10
    means = {"f": [0, 1, 2], "g": [control, inside, outside]}
    instance = cbai.Instance(problem, means)
    study = reopened(cbai.Study(problem.replace(tolerance={"f": 0.1})), tmp_path)
    assert instance.best == finish(study, gaussian_sampler(instance)).best == {"all": "B"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"constraints": ["g <= 1.01 * control"]}, "control"),
        ({"control": "Z"}, "'Z'"),
        ({"control": "C", "constraints": ["g <= control"], "available": {"IN": ["A"]}}, "control"),
        ({"constraints": ["3 <= g <= 1"]}, "constraints"),
        ({"constraints": ["1 <= g >= 3"]}, "constraints"),
        ({"constraints": ["g <= 5%%"]}, "constraints"),
        ({"constraints": ["g >= control - 150% of control"], "control": "A"}, "cannot parse"),
        ({"constraints": ["g <= control + 5 of control"], "control": "A"}, "cannot parse"),
        ({"constraints": ["g == 5"]}, "constraints"),
        ({"constraints": {"US": ["g <= 1"], "UK": ["g <= 1"]}}, "'UK'"),
        ({"available": {"UK": ["A"]}}, "'UK'"),
        ({"available": {"IN": ["A", "Z"]}}, "'Z'"),
        ({"available": {"IN": []}}, "available"),
        ({"cost": {"Z": 2}}, "'Z'"),
        ({"cost": {"A": 0}}, "cost"),
        ({"cost": {"A": -1}}, "cost"),
        ({"cost": {"A": np.nan}}, "cost"),
        ({"cost": np.ones((3, 2))}, "cost"),
    ],
)
def test_a_question_that_makes_no_sense_is_refused(options, cause):
    with pytest.raises(cbai.InputError, match=cause):
        by_country(**options)


@pytest.mark.parametrize(
    ("limit", "best"),
    [("g <= 3", "B"), ("g < 3", "A"), ("g >= 3", "B"), ("g > 3", None), ("2 < g < 3", None)],
)
def test_a_strict_limit_is_strict_where_there_is_no_noise(limit, best, tmp_path):
    problem = cbai.Problem(["A", "B"], maximize="f", constraints=[limit], sigma={"f": 1, "g": 0})
    instance = cbai.Instance(problem, {"f": [0, 2], "g": [2, 3]})
    assert_every_driver_answers(instance, {"all": best})
    assert finish(reopened(cbai.Study(problem), tmp_path), gaussian_sampler(instance)).best == {
        "all": best
    }


@pytest.mark.parametrize(
    ("limit", "advice"), [("load / control <= 1.01", r"\* control"), ("p95(load) <= 3", "0/1")]
)
def test_a_limit_on_a_formula_is_explained_when_no_such_metric_comes(limit, advice):
    problem, row = PLAIN.replace(constraints=[limit]), {"arm": "a", "f": 1.5, "load": 2.5}
    explanation = f"(?s)(?=.*metric's mean)(?=.*{advice})"
    with pytest.raises(cbai.InputError, match=explanation):
        cbai.Study(problem).tell([row])
    with pytest.raises(cbai.SamplerError, match=explanation):
        cbai.identify(problem, lambda *_: row)


@settings(derandomize=True, deadline=None)
@given(
    name=st.from_regex(r"m[\w $/%-]{0,8}x", fullmatch=True),
    sense=st.sampled_from(["<=", ">="]),
    limit=st.floats(-1e50, 1e50),
    space=st.sampled_from(["", " ", "\t "]),
)
def test_a_constraint_parses_to_what_it_says(name, sense, limit, space):
    text = space.join(["", name, sense, repr(limit), ""])
    problem = cbai.Problem(["a"], maximize="f", constraints=[text], sigma=1)
    assert problem.metrics == ("f", name)
    assert problem.replace() == problem
    above = cbai.Instance(problem, {"f": 0, name: limit + abs(limit) + 1})
    assert above.best == {"all": "a" if sense == ">=" else None}


@settings(derandomize=True, deadline=None)
@given(st.text("g<>=. 1e-+", max_size=10))
def test_any_text_parses_or_is_refused(text):
    try:
        assert len(cbai.Problem(["a"], maximize="f", constraints=[text]).constraints) in (1, 2)
    except cbai.InputError as error:
        assert repr(text) in str(error)


@pytest.mark.parametrize(
    ("spelled", "plain"),
    [
        ("control + 2 points", "control + 0.02"),
        ("control - 1 point", "control - 0.01"),
        ("control+0.5pp", "control + 0.005"),
        ("Control - 2 percentage points", "control - 0.02"),
        ("control + 14% of control", "1.14 * control"),
        ("control - 7 % of control", "0.93 * control"),
        ("95% of control", "0.95 * control"),
        ("105% * control + 1 point", "1.05 * control + 0.01"),
        ("5%", "0.05"),
    ],
)
def test_points_are_added_and_a_share_of_the_control_multiplies(spelled, plain):
    assert against_control(f"g <= {spelled}").constraints == (f"g <= {plain}",)


@pytest.mark.parametrize("limit", ["g >= control - 2%", "control - 2 % <= g <= 9"])
def test_a_bare_percentage_is_refused_with_both_of_its_meanings(limit):
    both = "'g >= control - 2% of control'.*'g >= control - 2 points'"
    with pytest.raises(cbai.InputError, match=both):
        against_control(limit)


def test_a_ratio_of_totals_is_not_sent_to_a_ratio_for_each_sample():
    study = cbai.Study(PLAIN.replace(maximize="revenue / orders"))
    with pytest.raises(cbai.InputError, match="cannot be the objective") as refusal:
        study.tell([{"arm": "a", "revenue": 30.0, "orders": 2}])
    assert "compute such a value" not in str(refusal.value)
