import numpy as np
import pandas as pd
import pytest

import cbai
from tests._bounds.cases import (
    EVERYTHING,
    assert_matches_the_conic_solver,
    question,
    varied_arguments,
)
from tests.cases import priced
from tests.helpers import gaussian
from tests.references import nearest_alternative, random_linear

ASKS = ["control", "by covariate", "available", "cost", "exact metric", "exact pairs"]


def test_the_bounds_are_in_units_of_cost():
    for bound in (cbai.lower_bound, cbai.surrogate_bound):
        assert bound(priced(0.5)).value == pytest.approx(2 * (1 + 50**0.5) ** 2 / 0.5**2, rel=1e-3)
    doses = cbai.example("dose_response")
    assert cbai.lower_bound(doses.replace(cost=np.full((6, 8), 3))).value == pytest.approx(
        3 * cbai.lower_bound(doses).value, rel=1e-3
    )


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
    assert_matches_the_conic_solver(cbai.Instance.linear(**varied_arguments(seed)))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("asks", [*ASKS, EVERYTHING])
def test_other_questions_against_a_conic_solver(asks, seed):
    assert_matches_the_conic_solver(question(seed, asks))


def test_a_tabular_bound_is_the_sum_over_covariates_however_unequal():
    f, g = np.array([1, 0.8, 0.5, 1.2]), np.array([-0.3, -1, 0.2, 0.4])
    scale, alone = np.geomspace(1e-6, 1e6, 2500)[:, None], cbai.lower_bound(gaussian(f, g))
    together = cbai.lower_bound(gaussian(scale * f, scale * g))
    expected = alone.value * alone.weights / scale**2
    assert together.value * together.weights == pytest.approx(expected, rel=1e-4, abs=0)


def test_two_priced_arms_are_sampled_by_the_square_root_law():
    bound = cbai.lower_bound(gaussian([1, 0], cost={0: 1, 1: 49}))
    assert bound.value == pytest.approx(2 * (1 + 7) ** 2) and "in cost" in repr(bound)
    assert bound.weights.ravel() == pytest.approx([1 / 8, 7 / 8], abs=1e-5)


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
            assert low <= bound.value <= high < low * (1 + 1.001e-6)
            evidence = cbai.gamma(instance, bound.weights, surrogate=bound is surrogate)
            assert evidence.min() * bound.value == pytest.approx(1, rel=1e-4)


@pytest.mark.parametrize(
    ("instance", "tie"),
    [
        (gaussian([0.3, 0.1 + 0.2, 0]), "ties with arm"),
        (
            gaussian([1, 0], [0.1 + 0.2, -1], limit=0.3),
            "arm 0, covariate 0 is exactly on the limit",
        ),
        (
            gaussian([0, 1], [2, 3], control=0, constraints=["g <= 1.5 * control"]),
            "arm 1, covariate 0 is exactly on the limit g <= 1.5 * control",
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


@pytest.mark.parametrize(("sense", "value"), [("<=", 8), ("<", 2 * 4 / 0.5**2)])
def test_without_noise_a_mean_on_its_limit_is_no_tie_and_costs_nothing(sense, value):
    problem = cbai.Problem(range(3), maximize="f", constraints=[f"g {sense} 1"])
    means = {"f": [1, 0, -0.5], "g": [1, 0, 1 if sense == "<=" else 0]}
    instance = cbai.Instance(problem, means, {"f": [1, 1, float(sense == "<")], "g": 0})
    assert cbai.lower_bound(instance).value == pytest.approx(value)
    assert cbai.gamma(instance, np.zeros((1, 3))).tolist().count(np.inf) == 1 + (sense == "<")
    assert cbai.lower_bound(cbai.Instance(problem, means, 0)).value == 0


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
    with pytest.raises(cbai.InputError, match="paired"):
        cbai.lower_bound(gaussian([0, 1], paired=True))
    with pytest.raises(cbai.InputError, match="must be positive"):
        cbai.chi(gaussian([0, 1]), [[1, 0]])
    with pytest.raises(cbai.InputError, match="must be a cbai.Instance"):
        cbai.lower_bound(bent.problem)


def test_a_frame_of_weights_is_read_by_its_labels():
    problem = cbai.Problem(["old", "new"], ["US", "IN"], maximize="f", sigma=1)
    instance = cbai.Instance(problem, {"f": [1, 0]})
    counts = pd.DataFrame({"new": [1, 1], "old": [1, 9]}, index=["IN", "US"])  # as from a pivot
    assert cbai.gamma(instance, counts) == pytest.approx([0.5 / (1 / 9 + 1), 0.5 / (1 + 1)])
