import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cbai
from tests.drivers import (
    evenly,
    rounds,
)
from tests.helpers import assert_rate_at_most, rows_for


def shared_arms(n_covariates, limit):
    features = np.tile(np.eye(2), (n_covariates, 1, 1))
    options = {"maximize": "f", "constraints": [f"harm <= {limit}"], "features": features}
    return cbai.Problem(range(2), range(n_covariates), **options)


def every_pair(n_covariates, n):
    covariate, arm = np.divmod(np.repeat(np.arange(2 * n_covariates), n), 2)
    return pd.DataFrame({"covariate": covariate, "arm": arm})


@pytest.mark.parametrize("size", [1, 3], ids=["0 or 1", "0 or 3"])
def test_pairs_that_saw_no_event_do_not_outweigh_the_others(size):
    study, rng = cbai.Study(shared_arms(1000, 0.08 * size)), np.random.default_rng(size)
    for n in (5, 25):
        rows = every_pair(1000, n)
        harm = size * (rng.random(len(rows)) < 0.05 * (1 + rows.arm))
        study.tell(rows.assign(f=rng.normal(rows.arm), harm=harm), name=f"{n} each")
        result = study.result()
        assert 1 not in result.best.values() and not result.misfit
        assert result.table.harm[:2].tolist() == pytest.approx([0.05 * size, 0.1 * size], rel=0.2)
    assert result.certified and set(result.best.values()) == {0}


@pytest.mark.parametrize("size", [1, 3], ids=["0 or 1", "0 or 3"])
def test_pairs_that_saw_no_event_are_no_misfit(size):
    rows = every_pair(300, 20)
    rows["f"] = rows.arm + np.tile(evenly(stats.norm(), 20), 600)
    rows["harm"] = size * (rows.index % 20 <= rows.arm)
    runs = rounds(cbai.Instance.from_table(shared_arms(300, 0.095 * size), rows), 8)
    assert_rate_at_most(runs.misfit, 0.01)
    assert (runs.stopped & runs.correct).sum() >= 7


def test_an_exact_basis_does_not_make_noisy_rows_exact():
    line = [[[1, x] for x in (0, 1, 0.4, 0.6)]]
    study = cbai.Study(cbai.Problem(range(4), maximize="f", features=line, sigma=[[0, 0, 1, 1]]))
    study.tell({"arm": [2, 3], "f": [0.3, 0.1]})
    assert study.result().best == {}
    study.tell({"arm": [0, 1], "f": [0, 1]})
    assert study.result().leaders == {"all": 1}


def test_linear_bounds_combine_each_rounds_weighted_least_squares():
    instance, rng = cbai.example("dose_response"), np.random.default_rng(0)
    sd = rng.uniform(1, 4, (6, 8))  # None is too small, so none is overruled.
    study = cbai.Study(instance.problem.replace(sigma=sd))
    phi, weighted, total = instance.problem.features, 0, 0
    for n in (200, 3, 100):  # Three rows span too little to say anything of the pair below.
        rows = rows_for(study.ask(n), instance, rng)
        study.tell(rows)
        at = tuple(np.array([[row["covariate"], row["arm"]] for row in rows]).T)
        design, values = phi[at] / sd[at][:, None], [row["g1"] for row in rows] / sd[at]
        if n > 3:
            precision = 1 / (phi[3, 5] @ np.linalg.inv(design.T @ design) @ phi[3, 5])
            weighted += precision * phi[3, 5] @ np.linalg.lstsq(design, values)[0]
            total += precision
    assert study.result().table.g1[3 * 8 + 5] == pytest.approx(weighted / total)
