import numpy as np
import pytest

import cbai
from tests.drivers import assert_withheld, reopened, table_of, told

# A limit, the means of g under the arms a and b, and the limit that was meant, which b breaks.
MISREAD = [
    ("g >= 75%", (80, 70), "g >= 75"),
    ("g >= control - 2 points", (80, 70), "g >= control - 2"),
    ("g >= control - 5% of control", (-80, -90), "g >= 1.05 * control"),
    ("g >= 95% of control", (-80, -90), "g >= 1.05 * control"),
]


def under(limit, **options):
    return cbai.Problem(["a", "b"], maximize="f", constraints=[limit], control="a", **options)


def sampler(means, sd=1.0):
    def sample(arm, covariate, rng):
        return {"f": rng.normal(2 * (arm == "b")), "g": rng.normal(means[arm == "b"], sd)}

    return sample


def rows(means, n=200, sd=1.0):
    rng = np.random.default_rng(0)
    a = {"f": rng.normal(0, 1, n), "g": rng.normal(means[0], sd, n)}
    return table_of(a=a, b={"f": rng.normal(2, 1, n), "g": rng.normal(means[1], sd, n)})


@pytest.mark.parametrize(("limit", "means", "meant"), MISREAD)
def test_a_misread_limit_is_refused_wherever_it_shows(limit, means, meant, tmp_path):
    problem = under(limit, sigma=1)
    study = reopened(cbai.Study(under(limit).replace(tolerance={"f": 0.1})), tmp_path)
    attempts = [
        lambda: under(limit, ranges={"g": sorted([0, 100 * np.sign(means[0])])}),
        lambda: cbai.Instance(problem, {"f": [0, 2], "g": means}),
        lambda: cbai.Instance.from_table(problem, rows(means)),
        lambda: cbai.analyze(problem, rows(means)),
        lambda: study.tell(rows(means)),
        lambda: told(under(meant), rows(means)).revise(problem),
        lambda: cbai.identify(problem, sampler(means), rng=0),
        lambda: cbai.identify(problem, sampler(means), rng=0, method="dsr"),
    ]
    for attempt in attempts:
        with pytest.raises(cbai.InputError) as refusal:
            attempt()
        assert f"'{limit}'" in str(refusal.value) and f"'{meant}'" in str(refusal.value)
    assert study.result().samples == 0
    assert cbai.analyze(under(meant), rows(means)).best == {"all": "a"}


@pytest.mark.parametrize(
    ("limit", "means", "sd"),
    [
        ("g >= 75%", (0.9, 0.6), 0.1),
        ("g <= 5%", (-0.5, 0.9), 2),  # Single values pass 1.
        ("g <= 120%", (1.1, 1.6), 0.1),
        ("g >= control - 5% of control", (0.1, -3), 2),  # The control is often negative.
        ("g >= 0.95 * control", (-80, -90), 1),
    ],
)
def test_a_limit_that_may_be_meant_is_taken(limit, means, sd):
    assert cbai.analyze(under(limit), rows(means, 1000, sd)).best == {"all": "a"}
    assert cbai.identify(under(limit), sampler(means, sd), rng=0).best == {"all": "a"}


def test_a_checkpoint_keeps_its_samples_but_gives_no_answer_to_a_misread_limit(tmp_path):
    path = tmp_path / "run.json"
    sample = sampler((80, 70))
    with pytest.raises(cbai.SamplerError):
        cbai.identify(under("g >= 75%", sigma=1), sample, rng=0, checkpoint=path)
    cbai.identify(under("g >= 0.75", sigma=1), sample, checkpoint=path)
    assert cbai.Study.load(path).result().best == {"all": "b"}
    with pytest.raises(cbai.InputError, match="is for a rate"):
        cbai.identify(under("g >= 75%", sigma=1), sample, checkpoint=path)


def test_a_run_that_is_refused_withholds_its_result():
    with pytest.raises(cbai.SamplerError) as caught:
        cbai.identify(under("g >= 75%", sigma=1), sampler((80, 70)), rng=0, method="dsr")
    assert_withheld(caught.value.result, "is for a rate")
