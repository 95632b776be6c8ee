import warnings

import numpy as np
import pytest

import cbai

MANY = cbai.Problem(range(108), range(3), maximize="f")


def sample(arm, covariate, n, rng):
    return {"f": rng.normal(arm, 1, n)}


def test_a_budget_that_buys_no_bounds_is_warned_of_before_the_first_sample():
    def stop(*_):
        raise KeyboardInterrupt

    with pytest.warns(UserWarning, match="324 pairs.*7,776"), pytest.raises(KeyboardInterrupt):
        cbai.identify(MANY, stop, budget=3000)
    with pytest.warns(UserWarning, match="budget=3,000") as caught:
        cbai.Study(MANY, budget=3000)
    assert caught[0].filename == __file__


@pytest.mark.parametrize(
    ("options", "budget"),
    [({}, 7776), ({"sigma": 1}, 3000), ({"ranges": {"f": (0, 9)}}, 3000), ({"cost": 0.1}, 3000)],
)
def test_a_budget_that_can_buy_bounds_is_not(options, budget):
    with warnings.catch_warnings(action="error"):
        assert len(cbai.Study(MANY.replace(**options), budget=budget).ask()) == 324


def test_the_warning_is_borne_out():
    with pytest.warns(UserWarning, match="few bounds or none"):
        result = cbai.identify(MANY, sample, vectorized=True, budget=3000, rng=0)
    assert result.capped and np.isfinite(result.table.f_low).mean() < 0.1
