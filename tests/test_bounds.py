import numpy as np
import pytest

import cbai
from cbai._bounds.step import ascend, empty_dual
from tests.helpers import gaussian
from tests.references import conic_bound, nearest_alternative, random_linear


def varied_arguments(seed):
    """Tabular, a basis design, or a larger design, with 0 to 2 limits."""
    rng = np.random.default_rng(seed)
    n_covariates, n_arms = rng.integers(1, 4), rng.integers(4, 6)
    size, design = [None, 3, 3][seed % 3], None
    if seed % 3 == 1:
        design = (rng.permutation(n_covariates * n_arms) < size).reshape(n_covariates, n_arms)
    return random_linear(rng, n_covariates, n_arms, size, seed // 3 % 3, design)


@pytest.mark.parametrize(
    ("name", "exact", "surrogate"),
    [
        ("two_by_four", 434.77, 484.39),
        ("doubly_ruled_out", 404.04, 746.41),
        ("five_by_six", 1070.81, 1103.69),
        ("dose_response", 8597.37, 8597.37),
    ],
)
def test_reference_values(name, exact, surrogate):
    instance = cbai.example(name)
    assert cbai.lower_bound(instance).value == pytest.approx(exact, abs=0.006)
    assert cbai.surrogate_bound(instance).value == pytest.approx(surrogate, abs=0.006)


def test_published_weights_of_garivier_and_kaufmann():
    weights = cbai.lower_bound(gaussian([0.5, 0.45, 0.43, 0.4])).weights
    assert weights.ravel() == pytest.approx([0.417, 0.390, 0.136, 0.057], abs=6e-4)


@pytest.mark.parametrize("seed", range(27))
def test_against_a_conic_solver(seed):
    instance = cbai.Instance.linear(**varied_arguments(seed))
    for solve, surrogate in [(cbai.lower_bound, False), (cbai.surrogate_bound, True)]:
        assert solve(instance).value == pytest.approx(conic_bound(instance, surrogate)[0], rel=1e-4)


def test_the_working_set_against_a_conic_solver():
    instance = cbai.Instance.linear(**random_linear(np.random.default_rng(0), 9, 8, 4, 1))
    assert cbai.lower_bound(instance).value == pytest.approx(conic_bound(instance)[0], rel=1e-4)


@pytest.mark.parametrize("seed", range(9))
def test_gamma_is_the_distance_to_the_nearest_alternative(seed):
    arguments = varied_arguments(seed)
    instance = cbai.Instance.linear(**arguments)
    weights = np.random.default_rng(seed).random(instance.problem.shape) * instance.problem.design
    nearest = nearest_alternative(arguments, weights)
    assert cbai.gamma(instance, weights).min() == pytest.approx(nearest, rel=1e-4, abs=1e-8)


def test_brackets_are_narrow_and_attained_on_many_instances():
    rng = np.random.default_rng(0)
    for trial in range(400):
        n_covariates, n_arms = rng.integers(1, 30 if trial % 20 == 0 else 5), rng.integers(2, 9)
        size = None if trial % 4 == 1 else rng.integers(1, min(n_covariates * n_arms, 12) + 1)
        arguments = random_linear(rng, n_covariates, n_arms, size, trial % 3, spread=trial % 5 / 2)
        instance = cbai.Instance.linear(**arguments)
        exact, surrogate = cbai.lower_bound(instance), cbai.surrogate_bound(instance)
        assert exact.bracket[0] <= surrogate.value
        for bound in (exact, surrogate):
            low, high = bound.bracket
            assert low <= bound.value <= high < low * (1 + 1e-4)
            evidence = cbai.gamma(instance, bound.weights, surrogate=bound is surrogate)
            assert evidence.min() * bound.value == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize("surrogate", [True, False])
def test_the_dual_has_no_gap_and_gives_back_the_weights(seed, surrogate):
    instance = cbai.Instance.linear(**varied_arguments(seed))
    bound = (cbai.surrogate_bound if surrogate else cbai.lower_bound)(instance)
    chi = cbai.chi(instance, bound.weights, surrogate=surrogate)
    weights = bound.weights[instance.problem.design]
    evidence = cbai.gamma(instance, bound.weights, surrogate=surrogate)
    assert chi @ (1 / weights) == pytest.approx(1 / (2 * evidence), rel=1e-4)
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


@pytest.mark.parametrize(
    ("instance", "tie"),
    [
        (gaussian([0.3, 0.1 + 0.2, 0]), "ties with arm"),
        (
            gaussian([1, 0], [0.1 + 0.2, -1], limit=0.3),
            "arm 0, covariate 0 is exactly on the limit",
        ),
    ],
)
def test_a_tie_is_infinite_and_named(instance, tie):
    for bound in (cbai.lower_bound(instance), cbai.surrogate_bound(instance)):
        assert bound.value == np.inf and tie in bound.ties[0] and tie in repr(bound)


def test_harmless_ties_and_empty_problems_are_finite():
    assert np.isfinite(cbai.lower_bound(gaussian([1, 1, 0, 0], [-1, 1, 0, 0])).value)
    assert cbai.lower_bound(gaussian([1])).value == 0
    assert cbai.lower_bound(gaussian([0, 0], [1, 2])).value == pytest.approx(2 + 2 / 4)


def test_a_zero_vector_proves_its_claim_and_an_unreachable_one_has_no_evidence():
    instance = cbai.Instance.linear([[[0, 0], [1, 0], [0, 1]]], [-1, -1], [[1, 1]], [5])
    assert cbai.lower_bound(instance).value == pytest.approx(4, rel=1e-5)
    assert cbai.gamma(instance, [[0, 1, 0]]) == pytest.approx([0.5, 0])


def test_what_the_bounds_cannot_take_is_refused():
    bent = gaussian([0, 1, 0], features=[[[1, 0], [1, 1], [1, 2]]])
    with pytest.raises(cbai.InputError, match="not linear"):
        cbai.lower_bound(bent)
    with pytest.raises(cbai.InputError, match="both as the objective"):
        cbai.lower_bound(gaussian([0, 1], constraints=["f <= 3"]))
    with pytest.raises(cbai.InputError, match="must be a cbai.Instance"):
        cbai.lower_bound(bent.problem)


@pytest.mark.parametrize("seed", range(1, 60, 3))
def test_the_planners_rough_solver_is_feasible_and_within_its_accuracy(seed):
    instance = cbai.Instance.linear(**varied_arguments(seed))
    chi = cbai.chi(instance)
    dual = empty_dual(*chi.shape, chi.shape[1])
    dual.width[:], dual.point[:], dual.chi[:] = chi.shape[1], np.arange(chi.shape[1]), chi
    ascend(dual, 0.02)
    assert (chi @ (1 / dual.root)).max() == pytest.approx(1)
    assert 2 * dual.root.sum() <= 1.02 * cbai.surrogate_bound(instance).value
