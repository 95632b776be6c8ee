import itertools

import numpy as np
import pytest

import cbai
from tests.cases import ESTIMATED_INSTANCE, ESTIMATED_PROBLEM, PLAIN, RATES
from tests.drivers import assert_withheld


class SeedsItself:
    calls = 0

    def __call__(self, arm, covariate, rng):
        self.calls += 1
        return {"f": np.random.default_rng(42).normal({"a": 0, "b": 0.1}[arm], 1 + (arm == "a"))}


@pytest.mark.parametrize(("method", "sigma"), [("rounds", None), ("rounds", 2), ("dsr", 2)])
def test_a_sampler_that_seeds_itself_is_refused_early(method, sigma):
    sample = SeedsItself()
    with pytest.raises(cbai.SamplerError, match="draw from rng") as caught:
        cbai.identify(PLAIN.replace(sigma=sigma), sample, rng=0, method=method)
    assert sample.calls <= 50
    assert_withheld(caught.value.result, "draw from rng")


def test_a_coin_that_seeds_itself_gives_no_answer_nor_does_its_checkpoint(tmp_path):
    def sample(arm, covariate, rng):
        return {"f": np.random.default_rng({"a": 0, "b": 2}[arm]).random() < 0.5}

    path = tmp_path / "run.json"
    with pytest.raises(cbai.SamplerError, match="draw from rng") as caught:
        cbai.identify(RATES, sample, rng=0, checkpoint=path)
    assert_withheld(caught.value.result, "draw from rng")
    assert_withheld(cbai.Study.load(path).result(), "draw from rng")
    with pytest.raises(cbai.InputError, match="checkpoint can give no answer"):
        cbai.identify(RATES, sample, rng=0, checkpoint=path)


def test_a_deterministic_sampler_must_be_declared():
    def sample(arm, covariate, rng):
        return {"f": {"a": 2.5, "b": 3.5}[arm]}

    with pytest.raises(cbai.SamplerError, match="sigma=0"):
        cbai.identify(PLAIN, sample, rng=0)
    assert cbai.identify(PLAIN.replace(sigma=0), sample, rng=0).best == {"all": "b"}


def test_ratings_from_outside_may_begin_all_alike():
    own = np.random.default_rng(0)
    calls = itertools.count()

    def sample(arm, covariate, rng):
        rating = 5 if next(calls) < 12 or arm == "b" else own.integers(1, 6)
        return {"f": rating, "price": 2.5}

    problem = PLAIN.replace(constraints=["price <= 3"], ranges={"f": (1, 5), "price": (0, 4)})
    assert cbai.identify(problem, sample, rng=0).best == {"all": "b"}


@pytest.mark.parametrize("sigma", [None, 1])
def test_a_vectorized_sampler_that_seeds_itself_is_an_error(sigma):
    def sample(arm, covariate, n, rng):
        return {"f": np.random.default_rng(ord(arm)).normal(0, 1, n)}

    with pytest.raises(cbai.SamplerError, match="rng") as caught:
        cbai.identify(PLAIN.replace(sigma=sigma), sample, vectorized=True, max_samples=5000)
    assert not caught.value.result.certified


@pytest.mark.parametrize("vectorized", [False, True])
@pytest.mark.parametrize("kind", ["rare events", "coins", "its own generator", "a constant limit"])
def test_an_honest_sampler_is_not_accused(kind, vectorized):
    own = np.random.default_rng(0)

    def sample(arm, covariate, *size_and_rng):
        *size, rng = size_and_rng
        f = {
            "rare events": lambda: 1.0 * (rng.random(size) < 0.002),
            "coins": lambda: 1.0 * (rng.random(size) < 0.5),
            "its own generator": lambda: own.normal(size=size),
            "a constant limit": lambda: rng.normal(size=size),
        }[kind]()
        return {"f": f, "price": np.full(size, 2.5)}

    problem = PLAIN.replace(constraints=["price <= 3"] * (kind == "a constant limit"))
    result = cbai.identify(problem, sample, 1e-6, rng=0, vectorized=vectorized, max_samples=400)
    assert result.samples == 400 and result.withheld == ()


@pytest.mark.parametrize("method", ["rounds", "dsr"])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (lambda: 1 / 0, "raised ZeroDivisionError"),
        (lambda: {"f": np.nan, "g": 0}, "returned NaN for 'f'"),
        (lambda: {"f": 0, "h": 0}, "returned no 'g'.*got the keys 'f', 'h'"),
        (lambda: 3.0, "returned no 'f'"),
        (lambda: {"f": "1", "g": 0}, "must return one number"),
        (lambda: {"f": [1, 2], "g": 0}, "must return one number"),
    ],
)
def test_a_failing_sampler_is_named_and_the_work_kept(method, bad, message):
    def sample(arm, covariate, rng):
        return (
            bad() if (arm, covariate) == (2, 1) else ESTIMATED_INSTANCE.sample(arm, covariate, rng)
        )

    with pytest.raises(cbai.SamplerError, match=f"arm 2, covariate 1 {message}") as caught:
        cbai.identify(ESTIMATED_PROBLEM.replace(sigma=1), sample, method=method)
    assert caught.value.result.samples == (20 if method == "rounds" else 5)


def test_a_vectorized_sampler():
    def sample(arm, covariate, n, rng):
        return dict(zip("fg", rng.normal(ESTIMATED_INSTANCE.means[covariate, arm], size=(n, 2)).T))

    assert (
        cbai.identify(ESTIMATED_PROBLEM, sample, rng=0, vectorized=True).best
        == ESTIMATED_INSTANCE.best
    )
    with pytest.raises(cbai.SamplerError, match="must return 4 numbers"):
        cbai.identify(ESTIMATED_PROBLEM, lambda *_: {"f": 1.0, "g": 1.0}, vectorized=True)
