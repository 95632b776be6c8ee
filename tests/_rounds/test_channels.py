import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cbai
from tests.cases import MEANS, paired, scored
from tests.drivers import (
    DELTA,
    assert_ends_rightly,
    assert_guarantee,
    difference_of,
    rounds,
    table_of,
    told,
)
from tests.helpers import assert_rate_at_most


@pytest.fixture(scope="module")
def unpaired_samples():
    instance = cbai.Instance(paired("abc", paired=False), {"f": [0, 0.1, -0.1]}, 1)
    return rounds(instance, 300).samples.mean()


@pytest.mark.parametrize(("correlation", "share", "runs"), [(0.9, 0.2, 100), (0, 1.1, 300)])
def test_what_pairing_saves(correlation, share, runs, unpaired_samples):
    instance = cbai.Instance(paired("abc"), {"f": [0, 0.1, -0.1]}, 1, correlation=correlation)
    runs = rounds(instance, runs)
    assert_ends_rightly(runs)
    assert runs.samples.mean() <= share * unpaired_samples


def test_classifiers_on_one_test_set_need_about_half_the_samples():
    rng, accuracies = np.random.default_rng(0), {"a": 0.90, "b": 0.92, "c": 0.88}
    difficulty = 0.9**0.5 * rng.normal(size=5000)
    scores = {}
    for arm, accuracy in accuracies.items():
        ranks = stats.rankdata(difficulty + 0.1**0.5 * rng.normal(size=5000))
        scores[arm] = 1 * (ranks <= accuracy * 5000)
    rows, problem = scored(**scores), paired("abc", ranges={"f": (0, 1)})
    together = rounds(cbai.Instance.from_table(problem, rows, unit="item"), 100)
    apart = rounds(cbai.Instance.from_table(problem.replace(paired=False), rows), 100)
    assert_ends_rightly(together)
    assert together.samples.mean() <= 0.55 * apart.samples.mean()


def test_a_tie_between_correlated_arms_is_rarely_broken():
    tied, clear = (
        cbai.Instance(paired(), {"f": [0, gap]}, 1, correlation=0.9) for gap in (1e-9, 0.15)
    )
    assert_guarantee(tied, clear, cap=3000)


def test_a_known_sigma_is_not_trusted_for_the_difference_of_opposed_arms():
    """Their difference has twice the variance that independent arms would give it."""
    noise = stats.zscore(np.random.default_rng(0).normal(size=500))
    rows = scored(a=noise, b=1e-9 - noise)
    difference = difference_of(told(paired(sigma=1, control="a"), rows, unit="item").result(), "b")
    assert difference.high > 3 * 2 / 500**0.5
    tied, clear = (
        cbai.Instance.from_table(paired(sigma=1), scored(a=noise, b=gap - noise), unit="item")
        for gap in (1e-9, 0.6)
    )
    assert_guarantee(tied, clear, cap=3000)


@pytest.mark.parametrize("ranges", [{"f": (0, 1)}, None], ids=["declared", "assumed"])
def test_models_that_rarely_disagree_are_not_told_apart_by_their_first_disagreements(ranges):
    def instance(a_wins, b_wins):
        item = np.arange(1000)
        a, b = item % 2 * 1.0, item % 2 * 1.0
        a[:a_wins], b[:a_wins], a[-b_wins:], b[-b_wins:] = 1, 0, 0, 1
        b[500] += 1e-6 if ranges else 0
        return cbai.Instance.from_table(paired(ranges=ranges), scored(a=a, b=b), unit="item")

    assert_guarantee(instance(10, 11), instance(2, 40), cap=5000, replications=100)


def test_a_limit_gains_nothing_from_pairing():
    problem = paired(constraints=["g <= 0"])
    past, safe = (
        cbai.Instance(problem, {"f": [0, 1], "g": [-1, g]}, 1, correlation=0.99)
        for g in (1e-9, -0.3)
    )
    assert_guarantee(past, safe, cap=3000, replications=100)


def test_a_guardrail_against_the_control_is_paired_too():
    problem = paired(control="a", constraints=["g <= control + 0.1"])
    past, safe = (
        cbai.Instance(problem, {"f": [0, 1], "g": [0, g]}, 1, correlation=0.99)
        for g in (0.1 + 1e-9, 0.0)
    )
    assert_guarantee(past, safe, cap=1000, replications=100)  # Unpaired, `safe` takes 6,000.


def test_items_that_only_one_arm_saw_name_no_arm(rows):
    easy = pd.DataFrame({"arm": "a", "item": np.arange(1000, 1100), "f": np.linspace(20, 30, 100)})
    result = told(paired(), pd.concat([rows, easy]), unit="item").result()
    assert result.withheld and not result.best
    assert told(paired(), rows, unit="item").result().best == {"all": "b"}


@pytest.mark.parametrize("lead", [1e-9, 0.12])
def test_shuffled_items_rarely_certify_the_wrong_arm_and_yet_show_a_lead(lead):
    rng, answers = np.random.default_rng(0), []
    for _ in range(40):
        difficulty = rng.normal(0, 5, 128)
        table = scored(a=rng.normal(difficulty, 0.2), b=rng.normal(difficulty + lead, 0.2))
        study = told(paired(), table.sample(frac=1, random_state=rng), unit="item")
        answers.append(study.result().best.get("all"))
    assert_rate_at_most(np.array(answers) == "a", DELTA)
    assert answers.count("b") >= 20 if lead > 0.1 else answers.count("b") <= 4


def test_a_paired_study_goes_by_ask_and_tell():
    study, rng, first = cbai.Study(paired("abc")), np.random.default_rng(0), 0
    while len(plan := study.ask()) and first < 2000:
        items = np.arange(first, first := first + plan.n.max())
        difficulty = rng.normal(0, 3, len(items))
        arms = {
            arm: {"item": items[:n], "f": rng.normal(MEANS[arm] + difficulty[:n], 0.2)}
            for arm, n in zip(plan.arm, plan.n)
        }
        study.tell(table_of(**arms), unit="item")
    assert study.result().best == {"all": "b"}


def test_what_pairing_cannot_do_is_refused_at_once():
    instance = cbai.Instance(paired("abc", sigma=1), {"f": [0, 1, 2]}, correlation=0.5)

    def never_called(*_):
        pytest.fail("the sampler was called")

    for attempt in (
        lambda: cbai.Study(paired("abc", features=[[[1, 0], [1, 1], [1, 2]]])),
        lambda: cbai.identify(instance.problem, never_called, method="dsr"),
        lambda: cbai.simulate(instance, "uniform", replications=1),
        lambda: cbai.lower_bound(instance),
        lambda: cbai.surrogate_bound(instance),
    ):
        with pytest.raises(cbai.InputError, match="paired"):
            attempt()


@pytest.mark.parametrize("correlation", [1.5, -2, np.nan, "high"])
def test_a_bad_correlation_is_refused(correlation):
    with pytest.raises(cbai.InputError, match="correlation"):
        cbai.Instance(paired(), {"f": [0, 1]}, 1, correlation=correlation)
