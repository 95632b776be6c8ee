import numpy as np
import pytest

import cbai
from cbai._rounds import moments


def test_merged_moments_equal_those_of_all_the_values():
    values = np.random.default_rng(0).lognormal(size=(100, 1)) + 1e6
    total = np.zeros((7, 1, 1))
    for part in np.split(values, [1, 61]):
        with_a_hole = np.vstack([part, [[np.nan]]])
        total = moments.added(total, moments.summarise(np.zeros(len(part) + 1, int), with_a_hole))
    sums = [((values - values.mean()) ** power).sum() for power in (2, 3, 4)]
    assert total.ravel() == pytest.approx([100, values.mean(), *sums, values.min(), values.max()])


def test_a_summary_of_a_rare_amount_has_the_bounds_of_its_rows():
    problem = cbai.Problem(["a"], maximize="spend")
    spend = np.repeat([0.0, 80.0], [1994, 6])
    summary = {"arm": ["a"], "n": [2000], "spend": [spend.mean()], "spend_sd": [spend.std(ddof=1)]}
    by_rows = cbai.analyze(problem, {"arm": ["a"] * 2000, "spend": spend}).table
    by_summary = cbai.analyze(problem, summary, count="n").table
    assert by_summary.spend_high[0] == pytest.approx(by_rows.spend_high[0], rel=0.01)
