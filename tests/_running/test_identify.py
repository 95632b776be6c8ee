import numpy as np
import pytest

import cbai
from tests.cases import ESTIMATED_INSTANCE, ESTIMATED_PROBLEM, MIXED
from tests.helpers import assert_same_result


class Failing:
    """Counts its calls, and fails at one of them."""

    def __init__(self, at=None, error=None):
        self.at, self.error, self.calls = at, error, 0

    def __call__(self, arm, covariate, rng):
        self.calls += 1
        if self.calls == self.at:
            raise self.error
        return ESTIMATED_INSTANCE.sample(arm, covariate, rng)


@pytest.mark.parametrize("error", [KeyboardInterrupt(), RuntimeError("boom")])
@pytest.mark.parametrize("at", [1, 150, 500])
def test_a_checkpoint_resumes_without_losing_or_repeating(error, at, whole, tmp_path):
    path = tmp_path / "run.json"
    with pytest.raises((KeyboardInterrupt, cbai.SamplerError)):
        cbai.identify(ESTIMATED_PROBLEM, Failing(at, error), rng=0, checkpoint=path)
    kept, rest = cbai.Study.load(path).result().samples, Failing()
    assert at - 4 <= kept < at
    assert_same_result(cbai.identify(ESTIMATED_PROBLEM, rest, checkpoint=path), whole)
    assert kept + rest.calls == whole.samples
    assert_same_result(cbai.identify(ESTIMATED_PROBLEM, Failing(1, error), checkpoint=path), whole)


def test_a_capped_checkpoint_goes_on_and_a_foreign_one_is_refused(tmp_path):
    path = tmp_path / "run.json"
    assert cbai.identify(
        ESTIMATED_PROBLEM, ESTIMATED_INSTANCE.sample, rng=0, max_samples=99, checkpoint=path
    ).capped
    before = path.read_bytes()
    with pytest.raises(cbai.InputError, match="another problem: it differs in constraints, delta"):
        cbai.identify(
            ESTIMATED_PROBLEM.replace(constraints=["g <= 2"]), Failing(), 0.1, checkpoint=path
        )
    assert path.read_bytes() == before
    assert (
        cbai.identify(ESTIMATED_PROBLEM, ESTIMATED_INSTANCE.sample, checkpoint=path).best
        == ESTIMATED_INSTANCE.best
    )


@pytest.mark.parametrize("method", ["rounds", "dsr"])
def test_a_seed_repeats_a_run_and_a_cap_ends_it(method):
    one, same, other = (
        cbai.identify(MIXED.problem, MIXED.sample, 1e-9, rng=rng, method=method, max_samples=50)
        for rng in (1, 1, np.random.SeedSequence(2))
    )
    assert one.table.equals(same.table) and not one.table.equals(other.table)
    assert (one.samples, one.capped, one.certified) == (50, True, False) and one.close_calls


def test_a_constant_metric_that_was_not_declared_ends():
    def sample(arm, covariate, rng):
        return {"f": rng.normal(arm), "price": [0.1, 0.1 + 0.2, 0.4][arm]}

    problem = cbai.Problem(range(3), maximize="f", constraints=["price <= 0.3"])
    assert cbai.identify(problem, sample, rng=0, max_samples=20_000).best == {"all": 1}
