from pathlib import Path

import numpy as np
import pytest

import cbai
from tests.drivers import (
    told,
)

HUMP = -0.08 * (np.arange(6) - 3.6) ** 2


def fitted_hump(features):
    problem = cbai.Problem(range(6), maximize="f", features=features[None], sigma=1)
    rows = {"arm": np.repeat(range(6), 50), "f": np.repeat(HUMP, 50)}
    return told(problem, rows).result().table.f.to_numpy()


def test_features_that_are_dates_are_refused_until_centred():
    with pytest.raises(cbai.InputError, match="centre"):
        fitted_hump(np.vander(20240101.0 + np.arange(6), 3))


@pytest.mark.parametrize("origin", [2024, 1e5, 1e6, 1e7, 1.7e9, 1.7e12])
def test_uncentred_features_are_fitted_rightly_or_refused(origin):
    try:
        estimates = fitted_hump(np.vander(origin + np.arange(6.0), 3))
    except cbai.InputError as error:
        assert "centre" in str(error) and origin > 2024
    else:
        assert estimates == pytest.approx(HUMP, abs=1e-3)


@pytest.mark.parametrize(
    "features",
    [
        np.vander(1e9 * np.arange(6), 3),
        np.vander(np.arange(6.0), 3)[:, [0, 1, 2, 2, 1]] * [1, 1, 1, 0.1, 1 / 3],
        np.column_stack([np.ones(6), np.eye(6), np.zeros(6)]),
    ],
    ids=["large units", "repeated columns", "an intercept beside one-hot columns"],
)
def test_harmless_features_are_not_refused(features):
    assert fitted_hump(features) == pytest.approx(HUMP)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_saved_study_with_uncentred_features_does_not_repeat_its_wrong_answer():
    result = cbai.Study.load(Path(__file__).parents[1] / "data" / "v1_uncentred.json").result()
    assert result.samples == 234 and result.best != {"all": 5}


@pytest.mark.parametrize("method", ["rounds", "dsr"])
@pytest.mark.parametrize("penalty", [1e15, 1e30])
def test_one_arms_huge_penalty_does_not_erase_the_others_differences(method, penalty):
    values = [8, 1, penalty]
    limited = cbai.Problem(range(3), maximize="f", constraints=["g <= 3"], sigma={"f": 1, "g": 0})
    least = cbai.Problem(range(3), minimize="g", sigma=0)
    for instance in [
        cbai.Instance(limited, {"f": [5, 0, 0], "g": values}),
        cbai.Instance(least, {"g": values}),
    ]:
        result = cbai.identify(instance.problem, instance.sample, method=method, rng=0)
        assert result.best == instance.best == {"all": 1}


@pytest.mark.parametrize("method", ["rounds", "dsr"])
def test_what_rounding_leaves_of_zero_is_on_a_limit_of_zero(method):
    problem = cbai.Problem(range(2), maximize="f", constraints=["g <= 0"], sigma=0)
    instance = cbai.Instance(problem, {"f": [1, 0], "g": [0.1 + 0.2 - 0.3, -0.3]})
    result = cbai.identify(problem, instance.sample, method=method, rng=0)
    assert result.best == instance.best == {"all": 0}
