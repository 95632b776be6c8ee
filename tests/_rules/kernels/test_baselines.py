import pytest

import cbai
from cbai._rules.rule import RULES
from tests._rules.runs import noiseless
from tests.helpers import assert_same_result, gaussian


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_finds_an_arm_and_no_arm(rule):
    instance = gaussian([[3, 2, 0], [1, 2, 3]], [[1, -1, -1], [1, 2, 1]])
    result = cbai.identify(instance.problem, instance.sample, method=rule, rng=0)
    assert result.best == {0: 1, 1: None} and result.guarantee == "exact"
    assert_same_result(result, cbai.identify(instance.problem, instance.sample, method=rule, rng=0))
    runs = cbai.simulate(instance, rule, replications=10, rng=0)
    assert runs.stopped.all() and runs.correct.all()


def test_top_two_gives_the_leader_half_and_evens_out_its_challengers():
    path = noiseless(gaussian([0.2, 0.1, 0.1, 0.1, 0.1, 0.1]), "top-two", max_samples=20_000)
    assert path.counts[-1, 0] / 20_000 == pytest.approx([0.5] + [0.1] * 5, abs=0.015)


@pytest.mark.parametrize("rule", ["dsr", "exact", "greedy", "track-and-stop"])
def test_samples_go_as_the_inverse_root_of_their_price(rule):
    path = noiseless(gaussian([0.1, 0], cost={0: 1, 1: 16}), rule, max_samples=500)
    assert path.counts[-1, 0] == pytest.approx([400, 100], abs=2)
