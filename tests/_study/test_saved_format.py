import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import cbai
from tests.cases import DATA, PLAIN, RATES, by_country, ones
from tests.drivers import (
    assert_same_numbers,
    reopened,
    table_of,
    told,
)
from tests.helpers import assert_same_result, rows_for

SIMPLE = st.text() | st.integers() | st.floats(allow_nan=False) | st.booleans()


LABELS = st.lists(SIMPLE | st.tuples(SIMPLE, SIMPLE), min_size=2, max_size=4, unique=True)


def test_a_whole_question_is_saved_and_each_part_tells_problems_apart(tmp_path):
    parts = {
        "control": "A",
        "constraints": {"US": ["g <= 1.01 * control", "h < 5%"], "IN": ["1 <= g <= 4"]},
        "available": {"IN": ["A", "B"]},
        "cost": {"C": 20},
    }
    others = {"control": "B", "constraints": ["g <= 1"], "available": None, "cost": {"C": 2}}
    problem = by_country(**parts)
    assert reopened(cbai.Study(problem), tmp_path).problem == problem == problem.replace()
    for name, value in others.items():
        assert problem != problem.replace(**{name: value}) == by_country(**parts | {name: value})


def test_a_ranged_study_is_saved_whole(tmp_path):
    study = told(RATES, *(table_of(a=ones(n // 4, n), b=ones(n // 3, n)) for n in (40, 200, 50)))
    loaded = reopened(study, tmp_path)
    assert loaded.problem == RATES != PLAIN and loaded.ask().equals(study.ask())
    assert_same_numbers(loaded.result(), study.result())


@pytest.mark.parametrize("name", ["two_by_four", "five_by_six", "dose_response"])
@pytest.mark.parametrize("sigma", [1, None])
def test_saving_loading_and_going_on_equals_never_stopping(name, sigma, tmp_path):
    instance, rng = cbai.example(name).replace(sigma=sigma), np.random.default_rng(0)
    steady, stopped = cbai.Study(instance.problem), cbai.Study(instance.problem)
    for _ in range(5):
        plan = steady.ask()
        assert stopped.ask().equals(plan)
        rows = rows_for(plan, instance, rng)
        for piece in (rows[:3], rows[3:]):
            steady.tell(piece)
            stopped.tell(piece)
            stopped.save(tmp_path / "study.json")
            stopped = cbai.Study.load(tmp_path / "study.json")
            assert_same_result(steady.result(), stopped.result())


@settings(derandomize=True, deadline=None, max_examples=60)
@given(arms=LABELS, covariates=LABELS)
def test_labels_come_back_as_the_types_that_they_were(arms, covariates, tmp_path_factory):
    path = tmp_path_factory.getbasetemp() / "labels.json"
    study = cbai.Study(cbai.Problem(arms, covariates, maximize="=f $<b>"))
    plan = study.ask()
    path.unlink(missing_ok=True)
    study.save(path)
    loaded = cbai.Study.load(path)
    assert repr((loaded.problem.arms, loaded.problem.covariates)) == repr(
        (tuple(arms), tuple(covariates))
    )
    assert loaded.problem == study.problem and loaded.ask().equals(plan)
    assert repr(plan.arm.tolist()[: len(arms)]) == repr(arms)


def test_a_version_1_file_opens_whole():
    study = cbai.Study.load(DATA / "study_v1.json")
    assert study.problem == cbai.Problem(
        ["NA", 2, (3, 4.5)],
        ["x", "y"],
        minimize="cost",
        constraints=["quality >= 1"],
        tolerance={"cost": 0.1},
        features=lambda arm, c: [1, arm == 2, arm == "NA", c == "x"],
        design=[[True, True, True], [True, True, False]],
        sigma={"cost": 2},
    )
    result = study.result()
    assert (study.delta, result.samples, result.pending, result.rounds) == (0.01, 113, 3, 2)
    assert study.ask().n.sum() == 47
    assert result.table.cost[:2].tolist() == pytest.approx([3, 1])
    assert study.tell(DATA / "pilot.csv") == 0


def test_a_version_2_file_opens_whole():
    study = cbai.Study.load(DATA / "study_v2.json")
    assert study.problem == cbai.Problem(
        ["A", "B", ("C", 1)],
        ["US", 2],
        maximize="won",
        control="A",
        constraints={"US": ["load <= 1.1 * control"], 2: ["1 <= load < 4"]},
        available={"US": ["A", "B"], 2: ["A", "B"]},
        cost={"B": 2},
        paired=True,
        ranges={"won": (0, 1)},
    )
    result = study.result()
    assert (result.samples, result.pending, result.spent, result.budget) == (32, 2, 42, 1000)
    assert study.ask().n.sum() == 26 and result.table.load[0] == pytest.approx(1.809)
    row = {"covariate": "US", "arm": "B", "won": 1, "load": 2}
    with pytest.raises(cbai.InputError, match="'9' was told before"):
        study.tell([row | {"item": 9}], unit="item")
    assert study.tell([row | {"item": 10}], unit="item") == 1


def test_a_label_that_cannot_be_saved_is_refused(earlier):
    with pytest.raises(cbai.InputError, match="is a bytes"):
        cbai.Study(cbai.Problem([b"a"], maximize="f")).save(earlier)


def test_a_saved_study_remembers_that_it_holds_summaries(tmp_path):
    table = {"arm": ["a", "b"], "n": [50, 60], "f": [1.25, 2.5], "f_sd": [1, 1]}
    study = told(PLAIN.replace(sigma=1), table, count="n")
    with pytest.raises(cbai.InputError, match="summaries told"):
        reopened(study, tmp_path).revise(PLAIN)
