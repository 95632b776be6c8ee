import numpy as np
import pytest

import cbai
from cbai._running import replication
from tests.helpers import gaussian


@pytest.mark.parametrize(
    ("name", "most", "replications"),
    [
        ("two_by_four", 2900, 1000),
        ("doubly_ruled_out", 3400, 200),
        ("five_by_six", 9000, 200),
        ("dose_response", 90_000, 100),
    ],
)
def test_cost_with_known_noise(name, most, replications):
    runs = cbai.simulate(cbai.example(name), "rounds", 0.1, replications, rng=0)
    assert runs.samples.mean() <= most and runs["rounds"].mean() <= 35
    assert runs.stopped.all() and runs.correct.mean() >= 0.9


@pytest.mark.parametrize("cap", [3, 777, 40_000])
@pytest.mark.parametrize("estimated", [False, True])
@pytest.mark.parametrize("name", ["two_by_four", "five_by_six", "stroke_trial"])
def test_a_run_depends_neither_on_its_batch_nor_on_recording(name, estimated, cap):
    instance = cbai.example(name).replace(sigma=None) if estimated else cbai.example(name)
    few, many = (
        cbai.simulate(instance, "rounds", 0.1, size, rng=0, max_samples=cap, record=size == 5)
        for size in (2, 5)
    )
    assert few.equals(many.head(2).drop(columns="path"))
    assert [path.samples[-1] for path in many.path] == many.samples.tolist()


@pytest.mark.parametrize(("sigma", "bump"), [(1, 1.35), (None, 1.9)])
def test_runs_on_a_larger_design_share_a_batch_as_if_each_were_alone(sigma, bump, monkeypatch):
    """Some find the bend and stop for it, some do not, and they sample different pairs."""
    bent = gaussian([0, 0.2, 0.35, bump, 0.5, 0.55], features=[np.vander(range(6), 2)], sigma=sigma)
    together = cbai.simulate(bent, "rounds", 0.1, 12, rng=0, max_samples=3000)
    assert 0 < together.misfit.sum() < 12
    monkeypatch.setattr(replication, "_MOST_RUNS", 1)
    assert together.equals(cbai.simulate(bent, "rounds", 0.1, 12, rng=0, max_samples=3000))


def test_the_stroke_trial_with_estimated_noise():
    runs = cbai.simulate(
        cbai.example("stroke_trial").replace(sigma=None), "rounds", 0.05, 40, rng=0
    )
    assert (runs.stopped & runs.correct).mean() >= 0.95


@pytest.mark.parametrize("method", ["rounds", "dsr"])
@pytest.mark.parametrize(("scale", "origin"), [(1e-6, 0), (1e6, 5e9), (-3, 7), (-(2.0**-20), 0)])
def test_units_origin_and_sign_change_no_decision(method, scale, origin):
    def run(scale, origin):
        problem = cbai.Problem(
            range(3),
            **{"maximize" if scale > 0 else "minimize": "f"},
            constraints=[f"g {'<=' if scale > 0 else '>='} {0.3137 * scale + origin}"],
            tolerance={"f": 0.1 * abs(scale), "g": 0.02 * abs(scale)},
            sigma=None if method == "rounds" else abs(scale),
            ranges={"g": sorted([origin, origin + scale])},
        )

        def sample(arm, covariate, rng):
            f, g = rng.exponential() + arm / 2, rng.random() < [0.01, 0.1, 0.6][arm]
            return {"f": f * scale + origin, "g": g * scale + origin}

        return cbai.identify(problem, sample, rng=0, method=method)

    plain, converted = run(1, 0), run(scale, origin)
    assert converted.best == plain.best == {"all": 1}
    assert converted.table.status.equals(plain.table.status)
    # Rounding breaks ties between points in dsr, so its counts repeat only if converting is exact.
    if method == "rounds" or scale == -(2.0**-20):
        assert converted.table.n.equals(plain.table.n)
