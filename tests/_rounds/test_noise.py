import numpy as np
import pytest
from scipy import stats

import cbai
from benchmarks.calibration import cases
from cbai._rounds import ledger, moments, noise
from tests.cases import PLAIN, RATES, flips, mixture_radius, ones, solve
from tests.drivers import (
    DELTA,
    assert_ends_rightly,
    assert_same_numbers,
    evenly,
    finish,
    has_note,
    rounds,
    row_of,
    table_of,
    told,
)
from tests.helpers import assert_rate_at_most, gaussian


def fixed_memory(**sigma):
    return cbai.Problem(["a", "b", "c"], maximize="f", constraints=["memory <= 0.3"], sigma=sigma)


CASES = {case.name: case for case in cases()}


STATED_EXCEPTIONS = ["log-normal, shape 2", "Gaussian plus a 1,000 σ spike, one in 5,000"]


STATED_EXCEPTIONS += ["a 2% event with jitter"]


SKEWED = ["0/1, one in 100", "log-normal, shape 1", "zero 95% of the time, else exponential"]


@pytest.mark.parametrize("ranges", [None, {"f": (0, 1)}], ids=["assumed", "declared"])
def test_rates_of_99_and_50_percent_take_under_150_samples(ranges):
    rows = table_of(a=evenly(stats.bernoulli(0.99), 100), b=[0, 1])
    problem = PLAIN.replace(ranges=ranges) if ranges else PLAIN
    runs = rounds(cbai.Instance.from_table(problem, rows), 100)
    assert_ends_rightly(runs)
    assert runs.samples.mean() < 150


@pytest.mark.parametrize("rate", [0.002, 0.02])
def test_a_plainly_worse_rival_that_hardly_varies_is_settled_within_200_samples(rate):
    steady = 1400 + 8 * evenly(stats.bernoulli(rate), 1000)
    rows = table_of(a=evenly(stats.norm(700, 30), 1000), b=steady)
    runs = rounds(cbai.Instance.from_table(PLAIN.replace(minimize="f"), rows), 40)
    assert_ends_rightly(runs)
    assert runs.samples.max() <= 200


def test_a_rival_that_hardly_varies_but_wins_by_rare_prizes_is_not_dismissed():
    rows = table_of(a=evenly(stats.norm(3, 3), 1000), b=2 + 40 * evenly(stats.bernoulli(0.05), 100))
    instance = cbai.Instance.from_table(PLAIN, rows)
    assert instance.best == {"all": "b"}
    assert_ends_rightly(rounds(instance, 100))


@pytest.mark.parametrize(("behind", "settled"), [(3, False), (8, True)])
def test_a_borrowed_variance_rules_out_only_a_rival_that_is_plainly_behind(behind, settled):
    """The steady arm may yet bring rare prizes. By the bound alone, 3 behind would be enough."""
    rows = table_of(a=evenly(stats.norm(behind), 300), b=np.full(300, 1e-3))
    assert told(PLAIN, rows).result().certified == settled


def test_one_sample_settles_metrics_without_noise():
    rows = {"arm": ["a", "b", "c"], "f": [1, 2, 3], "memory": [0.1, 0.1 + 0.2, 0.3000001]}
    result = told(fixed_memory(f=0, memory=0), rows).result()
    assert (result.best, result.guarantee, result.samples) == ({"all": "b"}, "exact", 3)
    assert row_of(result, "a")[["memory_low", "memory_high"]].tolist() == pytest.approx([0.1, 0.1])


def test_a_metric_without_noise_costs_no_samples_even_on_its_limit():
    means = {"f": [0, 1, 5], "memory": [0.1, 0.3, 0.4]}
    instance = cbai.Instance(fixed_memory(f=1, memory=0), means)
    runs, without_it = rounds(instance, 100), rounds(gaussian([0, 1]), 100)
    assert instance.best == {"all": "b"}
    assert_ends_rightly(runs)
    assert runs.samples.mean() < 1.5 * without_it.samples.mean()
    result = cbai.identify(instance.problem, instance.sample, rng=0)
    assert (result.best, result.guarantee) == ({"all": "b"}, "exact")
    assert row_of(result, "c").n <= 8


def test_a_metric_without_noise_may_not_change():
    problem, row = fixed_memory(memory=0), {"arm": "a", "f": 1.5, "memory": 0.1}
    study, changed = told(problem, [row]), row | {"memory": 0.11}
    study.ask()
    before = study.result()
    for attempt in (
        lambda: study.tell([row | {"arm": "b"}, changed]),
        lambda: told(problem, [row, changed]),
        lambda: told(problem.replace(sigma=None), [row, changed]).revise(problem),
    ):
        with pytest.raises(cbai.InputError, match="memory"):
            attempt()
    assert_same_numbers(study.result(), before)
    with pytest.raises(cbai.SamplerError, match="memory"):
        cbai.identify(problem, lambda arm, _, rng: {"f": rng.normal(), "memory": rng.random()})


def test_rounding_in_a_paired_difference_earns_no_trust():
    def sample(arm, covariate, n, rng):
        x, struck = rng.lognormal(size=n), rng.random(n) < 0.02
        return {"f": x - 0.1 if arm == "insured" else x - 100 * struck}

    problem = cbai.Problem(["bare", "insured"], maximize="f", paired=True)
    for seed in range(6):
        assert cbai.identify(problem, sample, vectorized=True, rng=seed).best == {"all": "insured"}


def test_a_wide_sigma_forbids_assuming_a_range():
    study = cbai.Study(cbai.Problem(["safe", "lottery"], maximize="f", sigma={"f": [[0.01, 100]]}))
    study.tell({"arm": ["safe", "lottery"] * 50, "f": [1, 0] * 50})
    assert study.result().best == {}


def test_a_difference_that_decides_nothing_does_not_weaken_the_guarantee():
    noise = {"ranges": {"f": (0, 1)}, "sigma": {"g": 1}}
    problem = cbai.Problem([0, 1], maximize="f", constraints=["g <= 1"], paired=True, **noise)
    assert cbai.Study(problem).result().guarantee == "exact"


def test_zeros_and_ones_get_the_range_and_are_told_so():
    assumed, declared = (finish(cbai.Study(problem), flips) for problem in (PLAIN, RATES))
    assert (assumed.best, assumed.guarantee) == ({"all": "b"}, "approximate")
    assert has_note(assumed, "assumed") and "ranges={'f': (0, 1)}" in str(assumed)
    assert declared.guarantee == "exact"
    assert assumed.samples < 3 * declared.samples
    rows = table_of(a=ones(30, 100), b=ones(50, 100))
    assert_same_numbers(told(PLAIN, rows).result(), told(RATES, rows).result())


def test_a_rare_prize_that_has_so_far_been_zero_is_not_called_exact():
    result = told(PLAIN, table_of(a=ones(100, 200), b=np.zeros(200))).result()
    assert (result.best, result.guarantee) == ({"all": "a"}, "approximate")


def test_a_sigma_too_small_for_zeros_and_ones_gives_way_to_the_range():
    trial = cbai.example("stroke_trial")
    result = cbai.identify(trial.problem, trial.sample, rng=0, max_samples=3000)
    assert result.guarantee == "approximate" and has_note(result, "assumed")


def test_an_assumed_range_is_dropped_when_another_value_comes():
    study = told(PLAIN, table_of(a=ones(30, 100), b=ones(50, 100)))
    assert has_note(study.result(), "assumed")
    assert study.tell(table_of(a=[7.0], b=[0.0]), name="more") == 2
    result = study.result()
    assert result.guarantee == "approximate" and not has_note(result, "assumed")


@pytest.mark.parametrize("question", [{"constraints": ["f <= 2"]}, {"tolerance": {"f": 2}}])
def test_no_range_is_assumed_where_the_question_expects_larger_values(question):
    result = told(PLAIN.replace(**question), table_of(a=ones(3, 8), b=ones(4, 8))).result()
    assert result.guarantee == "approximate" and not has_note(result, "assumed")
    assert not result.certified


@pytest.mark.parametrize(("n", "assumed"), [(99, False), (100, True)])
def test_a_metric_that_never_varied_gets_a_range_from_100_values_on(n, assumed):
    problem = cbai.Problem(["a"], minimize="f", constraints=["f <= 0.5"])
    result = told(problem, table_of(a=np.zeros(n))).result()
    assert has_note(result, "assumed") == assumed and result.guarantee == "approximate"


@pytest.mark.parametrize(
    ("sigma", "guarantee"), [({"wait": 1, "size": 0}, "exact"), ({"size": 0}, "approximate")]
)
def test_kinds_of_metric_share_a_problem_and_the_weakest_names_the_guarantee(sigma, guarantee):
    limits = ["wait <= 0", "size <= 3"]
    problem = cbai.Problem(
        range(4), maximize="f", constraints=limits, ranges={"f": (0, 1)}, sigma=sigma
    )

    def sample(arm, covariate, n, rng):
        wait, size = rng.normal([-1, -1, 1, -1][arm], 1, n), np.full(n, [3, 3, 3, 4][arm])
        return {"f": rng.random(n) < 0.2 * (arm + 1), "wait": wait, "size": size}

    result = cbai.identify(problem, sample, rng=0, vectorized=True)
    assert (result.best, result.guarantee) == ({"all": 1}, guarantee)


def test_estimated_noise_is_inflated_by_the_recipe():
    values = np.random.default_rng(0).lognormal(size=3000)
    study = cbai.Study(cbai.Problem(["a"], maximize="f"), delta=0.05)
    study.tell({"arm": ["a"] * len(values), "f": values})
    deviations = values - values.mean()
    nu = (deviations**2).sum() ** 2 / (deviations**4).sum()
    variance = values.var(ddof=1) * (1 + 40 / nu)
    expected = values.mean() + mixture_radius(len(values) / variance, 20 / variance, 0.05)
    assert study.result().table.f_high[0] == pytest.approx(expected)


def test_estimating_gaussian_noise_costs_little_at_small_gaps():
    known = gaussian([0.1, 0, 0], [-0.1, -0.3, 0.1])
    costs = [
        cbai.simulate(instance, "rounds", 0.05, 200, rng=0).samples.mean()
        for instance in (known, known.replace(sigma=None))
    ]
    assert costs[1] <= 1.3 * costs[0]


@pytest.mark.parametrize(
    ("zeros", "limit", "sure"), [(20, 0.05, 0), (900, 0.001, 0), (900, 0.05, 1)]
)
def test_zeros_certify_a_rate_only_when_there_are_enough(zeros, limit, sure):
    study = cbai.Study(cbai.Problem(["a"], maximize="f", constraints=[f"rate <= {limit}"]))
    study.tell([{"arm": "a", "f": 1, "rate": 0}] * zeros)
    assert study.result().certified == sure


def test_a_constant_metric_on_its_limit_is_feasible():
    problem = cbai.Problem([0, 1, 2], maximize="f", constraints=["cost <= 0.3"])

    def sample(arm, covariate, rng):
        return {"f": rng.normal(arm), "cost": [0.1, 0.1 + 0.2, 0.4][arm]}

    result = cbai.identify(problem, sample, rng=0)
    assert result.best == {"all": 1} and "cost has never varied" in str(result)


def test_a_sigma_that_the_data_contradict_is_flagged_and_no_longer_called_exact():
    wide = solve(gaussian([0.5, 0], sd=3, sigma=1), delta=1e-9)
    assert "f scatters" in str(wide) and wide.guarantee == "approximate"
    rare = solve(cbai.example("stroke_trial"), max_samples=3000)
    assert "assumed" in rare.notes[0] and "scatters" not in str(rare)  # Its sigma is not used.


def test_a_true_sigma_is_not_doubted():
    results = [solve(gaussian([[0.5, 0, 0]] * 5), rng=seed) for seed in range(20)]
    assert all(result.guarantee == "exact" and not result.notes for result in results)


@pytest.mark.parametrize(("scale", "origin"), [(1, 0), (-100, 0), (0.37, 1e4)])
def test_one_early_rare_event_does_not_rule_an_arm_out(scale, origin):
    limit = f"g {'<=' if scale > 0 else '>='} {origin + scale * 0.002}"
    problem = cbai.Problem(["a"], maximize="f", constraints=[limit], sigma=0.03 * abs(scale))
    study = cbai.Study(problem)
    study.tell({"arm": ["a"] * 7, "f": [0] * 7, "g": origin + scale * (np.arange(7) == 0)})
    assert study.result().best == {}


@pytest.mark.parametrize("name", [name for name in CASES if name not in STATED_EXCEPTIONS])
def test_the_error_rate_is_at_most_delta_and_yet_clear_cases_end(name):
    case = CASES[name]
    assert_rate_at_most(case.errors(case.quick), DELTA)
    runs = case.eased().runs(10)
    assert (runs.stopped & runs.correct).mean() >= 0.8


@pytest.mark.parametrize("name", SKEWED)
def test_the_same_check_fails_with_the_plain_sample_variance(name, monkeypatch):
    def plain(model, channels, totals, risk):
        n, assessed = totals[moments.COUNT], noise.assess_noise(model, channels, totals, risk)
        variance = np.maximum(totals[moments.M2] / np.maximum(n - 1, 1), 1e-30)
        kind = np.full(n.shape, noise.ESTIMATED)
        return assessed._replace(kind=kind, variance=variance, plain=variance, trusted=n > 1)

    monkeypatch.setattr(ledger, "assess_noise", plain)
    with pytest.raises(AssertionError):
        assert_rate_at_most(CASES[name].errors(250), DELTA)
