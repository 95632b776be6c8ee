import numpy as np
import pytest

import cbai
from cbai._rules.rule import RULES
from tests._bounds.cases import EVERYTHING, question
from tests._rules.runs import identify, in_blocks, noiseless
from tests.helpers import gaussian

DOSES = cbai.example("dose_response")


def with_sigma(instance):
    sd = np.nan_to_num(instance.sd, nan=1.0)
    return instance.replace(sigma=dict(zip(instance.problem.metrics, np.moveaxis(sd, 2, 0))))


@pytest.mark.parametrize(
    "instance",
    [DOSES, in_blocks(0), in_blocks(3), with_sigma(question(2, EVERYTHING))],
    ids=["doses", "blocks", "other blocks", "a control, a band and arms not on offer"],
)
def test_a_view_holds_least_squares_and_its_evidence_and_chi(instance):
    problem, views, drawn = instance.problem, [], []

    def sample(arm, covariate, rng):
        values = instance.sample(arm, covariate, rng)
        drawn.append((covariate, arm, *(values[metric] for metric in problem.metrics)))
        return values

    def at_random(view, rng):
        views.append(view)
        return int(len(view.points) * rng.random() ** 3)

    cbai.identify(problem, sample, 1e-30, method=at_random, rng=0, max_samples=400)
    view, rows = views[-1], np.array(drawn[: views[-1].samples])
    at = tuple(rows[:, :2].T.astype(int))
    offered = ~np.isnan(view.means[..., 0])
    for m in range(len(problem.metrics)):
        weight = 1 / np.maximum(instance.sd[at][:, m], 1e-6)
        theta = np.linalg.lstsq(problem.features[at] * weight[:, None], rows[:, 2 + m] * weight)[0]
        assert view.means[offered, m] == pytest.approx(
            (problem.features @ theta)[offered], abs=1e-7
        )

    estimated, spend = cbai.Instance(problem, view.means, instance.sd), np.zeros(problem.shape)
    spend[problem.design] = view.counts * view.cost
    evidence = cbai.gamma(estimated, spend)
    assert len(view.points) == problem.design.sum() > len(view.basis)
    assert view.evidence == pytest.approx(evidence[np.isfinite(evidence)])
    expected = cbai.chi(estimated, spend)[np.isfinite(evidence)]
    assert view.chi == pytest.approx(expected, rel=1e-6, abs=1e-9)


def test_uniform_samples_every_pair_alike():
    assert set(identify(DOSES, "uniform", max_samples=480).table.n) == {10}


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_finds_the_answer_and_leaves_the_basis(rule):
    dose = np.linspace(0, 1, 5)
    curve = np.stack([dose**0, dose, dose**2], axis=1)[None]
    instance = gaussian(16 * dose - 8 * dose**2, 8 * dose - 5, features=curve)
    result = identify(instance, rule)
    assert result.best == instance.best and (result.table.n > 0).all()


@pytest.mark.parametrize(
    ("rule", "bound"),
    [("dsr", cbai.surrogate_bound), ("exact", cbai.lower_bound), ("greedy", cbai.lower_bound)],
)
@pytest.mark.parametrize("seed", [0, 2])
def test_the_spend_tends_to_the_whole_designs_bound(rule, bound, seed):
    instance = in_blocks(seed)
    spend = noiseless(instance, rule, max_samples=30_000).counts[-1] * instance.problem.cost
    evidence = cbai.gamma(instance, spend / spend.sum(), surrogate=rule == "dsr")
    assert 1 <= 1 / evidence.min() / bound(instance).value * 1.0001 < 1.1


def test_exploration_is_forced_on_a_basis_only():
    class Stubborn(cbai.DSR):
        def sampling_rule(self, view):
            return 0

    counts = identify(DOSES, Stubborn, max_samples=400).table.n
    assert (counts > 1).sum() in (5, 6) and counts[counts > 1].min() >= 17


def test_pairs_with_the_same_features_do_not_hold_a_run_up():
    features = np.array([[[1, 0.1], [1, 0.7], [1, 0.3], [1, 0.7], [1, 0.2]]])
    result = identify(gaussian(features @ [0, 3], features=features), max_samples=5000)
    assert result.best == {0: 1}


def test_a_value_without_noise_may_sit_on_its_limit():
    dose = np.arange(7) / 10
    problem = cbai.Problem(
        range(7),
        maximize="f",
        constraints=["g <= 0.3"],
        features=[np.stack([dose**0, dose], axis=1)],
        sigma={"f": 1, "g": 0},
    )
    result = identify(cbai.Instance(problem, {"f": [9 * dose], "g": [dose]}), max_samples=5000)
    assert list(result.best.values()) == [3]


@pytest.mark.parametrize("rule", ["dsr", "exact", "greedy", "top-two"])
def test_a_path_does_not_turn_on_rounding(rule):
    nudged = DOSES.replace(features=DOSES.problem.features * (1 + 1e-13 * np.arange(5)))
    one, other = (
        cbai.simulate(own, rule, 0.1, 4, rng=0, max_samples=3000, record=[3000]).path
        for own in (DOSES, nudged)
    )
    assert all((a.counts == b.counts).all() for a, b in zip(one, other))


def test_a_noisy_pair_next_to_one_without_noise_is_still_noisy():
    dose = np.array([0, 1e-8, 0.5, 1])
    problem = cbai.Problem(
        range(4),
        maximize="f",
        constraints=["g <= 1"],
        features=[np.stack([dose**0, dose], axis=1)],
        sigma={"f": 0, "g": [0, 0.1, 0.1, 0.1]},
    )
    result = identify(cbai.Instance(problem, {"f": dose, "g": 1e9 * dose}), max_samples=3000)
    assert result.best == {"all": 0}
