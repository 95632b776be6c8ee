import numpy as np
import pytest

import cbai
from tests._bounds.cases import EVERYTHING, question, varied_arguments


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize("surrogate", [True, False])
@pytest.mark.parametrize("asks", [None, EVERYTHING, "exact metric"])
def test_the_dual_has_no_gap_and_gives_back_the_weights(seed, surrogate, asks):
    instance = question(seed, asks) if asks else cbai.Instance.linear(**varied_arguments(seed))
    bound = (cbai.surrogate_bound if surrogate else cbai.lower_bound)(instance)
    chi = cbai.chi(instance, bound.weights, surrogate=surrogate)
    weights = bound.weights[instance.problem.design]
    evidence = cbai.gamma(instance, bound.weights, surrogate=surrogate)
    assert chi @ (1 / np.maximum(weights, 1e-300)) == pytest.approx(1 / (2 * evidence), rel=1e-4)
    assert 2 * cbai.dual_objective(bound.multipliers, chi) ** 2 == pytest.approx(bound.value, 1e-4)
    assert cbai.dual_weights(bound.multipliers, chi) == pytest.approx(weights, abs=1e-4)


def test_dual_steps_descend_to_the_surrogate_even_from_a_vertex():
    instance, rng = cbai.example("two_by_four"), np.random.default_rng(0)
    chi = cbai.chi(instance)
    multipliers, values = np.eye(len(chi))[0], []
    for _ in range(500):
        multipliers = cbai.dual_step(multipliers, chi, rng.choice(np.flatnonzero(multipliers)))
        values.append(2 * cbai.dual_objective(multipliers, chi) ** 2)
    assert (np.diff(values) >= 0).all() and multipliers.sum() == pytest.approx(1)
    assert values[-1] == pytest.approx(cbai.surrogate_bound(instance).value, rel=1e-4)


def test_claims_and_the_dual():
    instance = cbai.example("two_by_four")
    exact, surrogate = cbai.lower_bound(instance), cbai.surrogate_bound(instance)
    terms = cbai.claims(instance=instance)
    assert terms.round(6).iloc[:4, :7].to_numpy().tolist() == [
        [0, 0, 0, "feasible", "g1", 0.1, True],
        [0, 1, 1, "worse", "f", 1.0, True],
        [0, 2, 2, "worse", "f", 0.8, True],
        [0, 2, 2, "infeasible", "g1", 0.4, False],
    ]
    assert 1 / cbai.gamma(instance, exact.weights).min() == pytest.approx(exact.value, 1e-4)
    weights, design = instance.problem.design / 7, instance.problem.design
    for kind in (False, True):
        chi = cbai.chi(instance=instance, weights=weights, surrogate=kind)
        gamma = cbai.gamma(instance=instance, weights=weights, surrogate=kind)
        assert chi @ (1 / weights[design]) == pytest.approx(1 / (2 * gamma))
    chi = cbai.chi(instance)
    assert chi.shape == (terms.claim.nunique(), 7) == (len(surrogate.multipliers), 7)
    best = {"multipliers": surrogate.multipliers, "chi": chi}
    assert 2 * cbai.dual_objective(**best) ** 2 == pytest.approx(surrogate.value, 1e-4)
    assert cbai.dual_weights(**best) == pytest.approx(surrogate.weights[design], abs=2e-3)
    small = [0.5, 0.5], [[8, 0], [0, 2]]
    assert cbai.dual_objective(*small) == pytest.approx(-3)
    assert cbai.dual_weights(*small) == pytest.approx([2 / 3, 1 / 3])
    assert cbai.dual_step(*small, claim=0) == pytest.approx([0.8, 0.2], abs=1e-3)
