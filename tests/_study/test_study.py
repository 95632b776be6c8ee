import copy

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cbai
from cbai._instances.instance import truth_of
from tests.cases import round_trip
from tests.drivers import (
    DELTA,
    assert_same_numbers,
    evenly,
    gaussian_sampler,
    reopened,
    rows_from,
    table_of,
    told,
)
from tests.helpers import assert_rate_at_most, assert_same_result, gaussian, rows_for


def countries(names=("large", "small"), **options):
    return cbai.Problem(["a", "b", "c"], names, maximize="f", sigma=1, **options)


def shares_of(study):
    split = study.split()
    assert list(split) == ["covariate", "arm", "share"] and (split.share >= 0).all()
    table = split.pivot(index="covariate", columns="arm", values="share").fillna(0)
    assert table.sum(axis=1).tolist() == pytest.approx([1] * len(study.problem.covariates))
    return table.reindex(columns=list(study.problem.arms), fill_value=0)


def a_day(study, day, visitors, draw):
    """Arriving visitors, divided as the study says."""
    split = study.split()
    split["n"] = (split.share * split.covariate.map(visitors)).round().astype(int)
    study.tell(
        rows_from(split[split.n > 0], draw, np.random.default_rng(day)).assign(day=day),
        period="day",
    )
    return study.result()


NAMES = ["two_by_four", "five_by_six", "dose_response"]


def test_traffic_is_first_split_evenly_among_the_arms_on_offer():
    shares = shares_of(cbai.Study(countries(available={"small": ["a", "c"]})))
    assert shares.loc["large"].tolist() == pytest.approx([1 / 3] * 3)
    assert shares.loc["small"].tolist() == pytest.approx([0.5, 0, 0.5])


def test_traffic_then_goes_to_the_close_call_and_looking_changes_nothing():
    close = table_of(a=np.full(100, -3), b=np.zeros(100), c=np.full(100, 0.1))
    clear = close.assign(f=close.f * 30)
    study = told(countries(), close.assign(covariate="large"), clear.assign(covariate="small"))
    before, shares = study.result(), shares_of(study)
    assert before.best == {"small": "c"}
    assert shares.loc["large", "a"] < 0.1 and shares.loc["large", ["b", "c"]].min() > 0.35
    assert shares_of(study).equals(shares)
    assert_same_numbers(study.result(), before)


def test_a_small_country_does_not_hold_back_the_largest():
    def draw(arm, covariate, n, rng):
        return {"f": rng.permutation(evenly(stats.norm(0.1 * ("abc".index(arm) - 1)), n))}

    def days(visitors, delta):
        study = cbai.Study(countries(list(visitors)), delta)
        for day in range(1, 30):
            if (best := a_day(study, day, visitors, draw).best).get("large"):
                assert best == {"large": "c"}
                return day
        pytest.fail("the largest country was never answered")

    assert 5 < days({"large": 490, "small": 10}, DELTA) <= days({"large": 490}, DELTA / 2) + 1 < 20


def test_splitting_by_yesterdays_outcomes_rarely_certifies_an_arm_just_past_its_limit():
    """Arm b is best but a hair unsafe. The tolerance lets most runs end, rightly or not."""
    limit = {"constraints": ["g <= control"], "control": "a", "tolerance": {"g": 0.3}}
    problem = cbai.Problem(["a", "b"], ["large"], maximize="f", sigma=1, **limit)
    rng, answers = np.random.default_rng(0), []
    for _ in range(30):
        study = cbai.Study(problem, 0.1)
        for day in range(4):

            def draw(arm, covariate, n, _, day=day):
                b = arm == "b"
                return {"f": rng.normal(day + b, 1, n), "g": rng.normal(day + 1e-6 * b, 1, n)}

            if best := a_day(study, day, {"large": 150}, draw).best:
                answers.append(best["large"])
                break
    assert len(answers) >= 10
    assert_rate_at_most(np.arange(30) < answers.count("b"), 0.1)


def test_a_covariate_completes_its_own_rounds_while_another_is_still_owed(tmp_path):
    sample = gaussian_sampler(cbai.Instance(countries(), {"f": [0, 0.5, 1]}))
    study, rng = cbai.Study(countries(), 0.001), np.random.default_rng(0)
    first = study.ask()
    study.tell([{"covariate": "small", "arm": "a", "f": 0.5}])
    for _ in range(60):
        plan = study.ask()
        assert plan.n[plan.covariate == "small"].sum() == first.n.sum() // 2 - 1
        if not len(large := plan[plan.covariate == "large"]):
            break
        study.tell(rows_from(large, sample, rng))
    for result in (study.result(), reopened(study, tmp_path).result()):
        assert (result.best, result.pending) == ({"large": "c"}, 1)


def test_a_covariates_unfinished_round_is_still_not_evidence():
    sample = gaussian_sampler(cbai.Instance(countries(), {"f": [0, 0, 50]}))
    study = cbai.Study(countries())
    rows = rows_from(study.ask(300), sample, np.random.default_rng(0))
    study.tell(rows[1:])
    assert (study.result().best, study.result().pending) == ({"small": "c"}, 149)
    study.tell(rows[:1])
    assert study.result().certified


@pytest.mark.parametrize("name", NAMES)
def test_ask_100_sums_to_100_and_is_told_back_shuffled_row_by_row(name):
    instance, rng = cbai.example(name).replace(sigma=None), np.random.default_rng(0)
    at_once, in_pieces = cbai.Study(instance.problem), cbai.Study(instance.problem)
    for _ in range(3):
        plan = at_once.ask(100)
        assert plan.n.sum() == 100 and list(plan) == ["covariate", "arm", "n"]
        assert in_pieces.ask(100).equals(plan)
        rows = rows_for(plan, instance, rng)
        at_once.tell(rows)
        for at in rng.permutation(len(rows)):
            in_pieces.tell([rows[at]])
        pd.testing.assert_frame_equal(at_once.result().table, in_pieces.result().table)


def test_an_unfinished_round_is_owed_and_is_not_evidence():
    instance, rng = gaussian([50, 0]), np.random.default_rng(0)
    study = cbai.Study(instance.problem)
    rows = rows_for(study.ask(20), instance, rng)
    study.tell(rows[:-1])
    assert study.ask().to_numpy().tolist() == [[0, 1, 1]]
    result = study.result()
    assert (result.samples, result.pending, result.certified) == (19, 19, False)
    study.tell(rows[-1:])
    assert study.result().best == {0: 0} and study.ask().empty
    assert study.ask(7).n.sum() == 7


def test_giving_up_a_round_warns_and_keeps_its_rows():
    instance = gaussian([50, 0])
    study = cbai.Study(instance.problem)
    study.tell(rows_for(study.ask(20), instance, np.random.default_rng(0))[:-1])
    with pytest.warns(UserWarning, match="unrelated to their outcomes"):
        study.ask(5)
    assert study.result().certified and study.result().pending == 0


@pytest.mark.parametrize("size", [2, 5])
def test_very_small_rounds_still_finish(size):
    instance, rng = gaussian([[0, 1, 3], [3, 0, 1]], -2 * np.ones((2, 3))), np.random.default_rng(0)
    study = cbai.Study(instance.problem)
    while not study.result().certified and study.result().samples < 500:
        study.tell(rows_for(study.ask(size), instance, rng))
    assert study.result().best == instance.best


@pytest.mark.parametrize("bad", [{"f": np.nan, "g": 0}, {"f": 1}, {"f": 1, "g": np.inf}])
def test_a_bad_row_changes_nothing(bad):
    study, good = cbai.Study(gaussian([1, 0], [0, 0]).problem), {"arm": 0, "f": 1, "g": 0}
    study.tell([good])
    before = study.result()
    with pytest.raises(cbai.InputError, match="row 1, column '[fg]'"):
        study.tell([good, {"arm": 1, **bad}])
    assert_same_result(study.result(), before)


def test_a_pair_outside_the_design_is_refused():
    study = cbai.Study(cbai.example("two_by_four").problem)
    with pytest.raises(cbai.InputError, match="not in the problem's design"):
        study.tell([{"arm": 3, "covariate": 0, "f": 0, "g1": 0}])


def test_the_stroke_trials_own_rows_are_undecided_and_say_what_to_sample():
    trial = cbai.example("stroke_trial")
    start, values, _ = truth_of(trial).pool
    j, i = np.divmod(np.repeat(np.arange(12), np.diff(start)), 6)
    pilot = pd.DataFrame(values, columns=trial.problem.metrics)
    pilot["covariate"], pilot["arm"] = (
        np.take(trial.problem.covariates, j),
        np.take(trial.problem.arms, i),
    )
    study = cbai.Study(trial.problem.replace(sigma=None))
    assert study.tell(pilot) == 18_451
    result = study.result()
    assert result.best == {} and result.leaders == trial.best and "sample next" in str(result)
    assert all(call.more_samples > 1000 for call in result.close_calls.values())
    assert len(study.ask())


def test_ask_0_makes_evidence_of_a_round_that_cannot_be_finished():
    study = cbai.Study(cbai.Problem(["a", "b"], maximize="f", sigma=1))
    study.ask(1000)
    study.tell({"arm": ["a", "b"] * 100, "f": [1, 0] * 100})
    assert study.result().pending == 200
    with pytest.warns(UserWarning, match="giving up 800"):
        plan = study.ask(0)
    assert plan.empty and list(plan) == ["covariate", "arm", "n"] and "0 owed" in repr(study)
    assert (study.result().pending, study.result().best) == (0, {"all": "a"})


@pytest.mark.parametrize("duplicate", [copy.deepcopy, round_trip])
def test_a_copy_goes_on_by_itself(duplicate):
    instance = gaussian([1, 0])
    study = cbai.Study(instance.problem)
    rows = rows_for(study.ask(20), instance, np.random.default_rng(0))
    study.tell(rows[:5], name="log")
    twin = duplicate(study)
    assert twin.tell(rows, name="log") == 15
    assert (study.result().pending, twin.result().pending) == (5, 0)
