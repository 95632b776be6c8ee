import copy

import numpy as np
import pytest

import cbai
from tests.cases import MIXED, MIXED_MEANS, round_trip


@pytest.fixture(scope="module")
def result():
    return cbai.identify(MIXED.problem, MIXED.sample, 0.01, rng=0)


def test_a_certified_result(result):
    for one in (result, round_trip(result), copy.deepcopy(result)):
        assert (
            isinstance(one, cbai.Result)
            and one.best == one.leaders == {"x": "a", "y": None}
            and one.certified
        )
        assert (one.problem, one.method, one.delta) == (MIXED.problem, "rounds", 0.01)
        assert (one.guarantee, one.notes, one.close_calls) == ("exact", (), {})
        assert (one.capped, one.misfit, one.pending) == (False, False, 0)
        assert type(one.samples) is int and one.samples == one.table.n.sum() and one.rounds > 1
        assert one.path.samples[-1] == one.samples
    table = result.table
    assert list(table)[:5] == ["covariate", "arm", "n", "status", "reason"]
    assert list(zip(table.covariate, table.arm)) == [(c, a) for c in "xy" for a in "abc"]
    assert table.status.tolist() == ["best"] + ["out"] * 5 and "g <= 0" in table.reason[2]
    for metric in "fg":
        truth = np.ravel(MIXED_MEANS[metric])
        assert (table[f"{metric}_low"] < np.minimum(table[metric], truth)).all()
        assert (table[f"{metric}_high"] > np.maximum(table[metric], truth)).all()
    assert "x: a" in str(result) and "y: no feasible arm" in repr(result)
    assert "no feasible arm" in result._repr_html_()


def test_the_path_of_rounds(result):
    path = result.path
    moments = len(result.path.samples)
    assert isinstance(path, cbai.Path) and "Path" in repr(path)
    assert (path.counts.shape, path.progress.shape) == ((moments, 2, 3), (moments, 2))
    assert path.counts.sum(axis=(1, 2)).tolist() == path.samples.tolist()
    assert path.leaders[-1].tolist() == [0, -1]
    assert path.progress[-2].min() < 1 <= path.progress[-1].min()
    assert path.evidence is path.threshold is path.multipliers is path.weights is None
