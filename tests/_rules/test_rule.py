from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy import stats

import cbai
from tests._rules.runs import TWO_BY_FOUR, identify
from tests.helpers import gaussian


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "drs"}, "did you mean 'dsr'"),
        ({"delta": 0.5}, "delta must be"),
        ({"delta": 0}, "delta must be"),
        ({"delta": float("nan")}, "delta must be"),
        ({"threshold": "proved"}, "did you mean 'proven'"),
        ({"method": "rounds", "threshold": "heuristic"}, "per-sample"),
        ({"replications": 0}, "replications"),
        ({"max_samples": 2.5}, "max_samples"),
        ({"noise": stats.t(2)}, "finite, positive variance"),
        ({"noise": "t"}, "frozen distribution"),
        ({"rng": "seed"}, "rng"),
        ({"executor": 4}, "executor"),
        ({"record": [0]}, "record"),
    ],
)
def test_bad_options_name_their_cause(options, message):
    with pytest.raises(cbai.InputError, match=message):
        cbai.simulate(TWO_BY_FOUR, **options)


def test_without_sigma_the_rules_point_to_rounds():
    with pytest.raises(cbai.InputError, match="method='rounds'"):
        cbai.identify(TWO_BY_FOUR.problem.replace(sigma=None), TWO_BY_FOUR.sample, method="dsr")


def test_a_users_rule_and_threshold_can_restate_ours():
    def by_turns(view, rng):
        return view.counts.argmin()

    def custom(t, delta):
        return np.log((1 + np.log(t)) / delta)

    instance = gaussian([1, 0.5, 0], [-1, -1, 1])
    ours = cbai.simulate(instance, "uniform", 0.1, 10, rng=0, threshold="heuristic")
    assert cbai.simulate(instance, by_turns, 0.1, 10, rng=0, threshold=custom).equals(ours)
    assert cbai.simulate(instance, "uniform", 0.1, 10, rng=0, threshold=custom).equals(ours)
    assert identify(instance, by_turns, threshold="proven").guarantee == "exact"
    assert identify(instance, threshold=lambda t, delta: 1e9 * (t != 77)).samples == 77
    stubborn = identify(instance, lambda view, rng: 0, max_samples=200)
    assert stubborn.table.n.tolist() == [198, 1, 1]


@pytest.mark.parametrize("answer", [7, -1, 1.0, True, None, "0", np.array([0, 1]), KeyError("x")])
def test_a_faulty_rule_is_named(answer):
    def faulty(view, rng):
        if isinstance(answer, Exception):
            raise answer
        return answer

    with pytest.raises(cbai.InputError, match="method 'faulty', after 7 samples, r"):
        cbai.simulate(TWO_BY_FOUR, faulty, replications=1, max_samples=50)


@pytest.mark.parametrize("answer", [np.nan, None, "3", [1.0], 10**400, KeyError("x")])
def test_a_faulty_threshold_is_named(answer):
    def faulty(t, delta):
        if isinstance(answer, Exception):
            raise answer
        return answer

    with pytest.raises(cbai.InputError, match="threshold 'faulty', at t = 7, r"):
        cbai.simulate(TWO_BY_FOUR, threshold=faulty, replications=1, max_samples=50)


def test_what_the_evidence_cannot_add_up_is_refused():
    with pytest.raises(cbai.InputError, match="paired"):
        identify(gaussian([1, 0], paired=True))


def test_a_class_is_instantiated_once_for_each_run():
    made = []

    class Counted(cbai.DSR):
        def __init__(self):
            made.append(self)

    clear = gaussian([2, 0])
    identify(clear, Counted)
    here = cbai.simulate(clear, Counted, replications=3, rng=0)
    cbai.pci_curve(clear, [9], Counted, 2)
    assert len(made) == 6 and all(rule.weights.sum() == pytest.approx(1) for rule in made)
    with ThreadPoolExecutor(2) as pool:
        assert cbai.simulate(clear, Counted, replications=3, rng=0, executor=pool).equals(here)


def test_a_class_that_cannot_be_instantiated_is_named():
    class Tuned(cbai.DSR):
        def __init__(self, rate):
            self.rate = rate

    with pytest.raises(cbai.InputError, match="'Tuned', on being created.*'rate'"):
        identify(TWO_BY_FOUR, Tuned)
