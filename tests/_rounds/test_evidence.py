import numpy as np
import pytest
from scipy import optimize, special, stats

import cbai
from cbai._model.model import Samples
from cbai._model.problem import model_of
from cbai._rounds.rounds import Rounds
from tests.cases import PLAIN, RATES, STARS, flips, mixture_radius, ones
from tests.drivers import (
    DELTA,
    assert_ends_rightly,
    assert_guarantee,
    difference_of,
    evenly,
    finish,
    has_note,
    radius,
    rounds,
    row_of,
    table_of,
    told,
)
from tests.helpers import assert_rate_at_most


def plain_lower_bound(rounds, signs, risk):
    """The bets with their exact ψ, term by term, on rounds that list each arm's values in 0..1."""
    bets = 0.75 / 2.0 ** np.arange(26)
    weights = (np.arange(26) + 3.0) ** -1.5
    gained = paid = staked = 0
    for r, arms in enumerate(rounds):
        stake = bets * min(map(len, arms))
        staked += stake
        for h, (sign, y) in enumerate(zip(signs, arms)):
            past, n = np.concatenate([[], *(earlier[h] for earlier in rounds[:r])]), len(y)
            centre = (past.sum() + 0.5) / (len(past) + 1)
            reach, squares = centre if sign > 0 else 1 - centre, ((y - centre) ** 2).sum()
            if n > len(past):
                harmonic = (1 / np.arange(1, n)).sum()
                squares = (y.mean() - centre) ** 2 + n * y.var() * (1 + 1 / n + harmonic / (n - 1))
                reach = 1
            x = stake / n * reach
            gained += stake * sign * y.mean()
            paid += (-np.log1p(-x) - x) * squares / reach**2

    def excess(value):
        return special.logsumexp(gained - staked * value - paid, b=weights / weights.sum() * risk)

    return optimize.brentq(excess, -2, 2)


@pytest.mark.parametrize(
    ("rate", "mirrored"), [(0.001, False), (0.01, False), (0.01, True), (0.1, False), (0.5, False)]
)
def test_an_arm_just_past_its_limit_is_rarely_called_safe(rate, mirrored):
    limit = f"g >= {1 - rate}" if mirrored else f"g <= {rate}"
    problem = cbai.Problem(
        ["a"], maximize="f", constraints=[limit], sigma={"f": 1}, ranges={"g": (0, 1)}
    )
    past, safe = (
        cbai.Instance(problem, {"f": 0, "g": 1 - events if mirrored else events})
        for events in (rate * (1 + 1e-6), rate / 4)
    )
    assert (past.best, safe.best) == ({"all": None}, {"all": "a"})
    assert_guarantee(past, safe, cap=round(60 / rate), replications=100)


def test_a_rare_event_hidden_in_jitter_is_not_overlooked():
    problem = cbai.Problem(["a"], minimize="f", constraints=["f <= 0.01"], ranges={"f": (-0.1, 1)})
    values = np.where(ones(20, 1000), 1, np.random.default_rng(0).normal(0, 0.005, 1000))
    instance = cbai.Instance.from_table(problem, table_of(a=values))
    assert instance.best == {"all": None}
    assert_ends_rightly(rounds(instance, 100))


def test_an_arm_that_wins_by_rare_prizes_is_not_passed_over():
    steady = evenly(stats.norm(0.01, 0.002), 1000)
    lucky = np.where(ones(20, 1000), 1, evenly(stats.uniform(0, 0.004), 1000))
    instance = cbai.Instance.from_table(RATES, table_of(a=steady, b=lucky))
    assert instance.best == {"all": "b"}
    assert_ends_rightly(rounds(instance, 100))


def test_a_tie_between_two_rates_is_rarely_broken():
    tied, clear = (cbai.Instance(RATES, {"f": [0.05, rate]}) for rate in (0.05 + 1e-9, 0.1))
    assert_guarantee(tied, clear, cap=10_000)


@pytest.mark.parametrize("n", [1, 10, 200])
def test_no_bound_is_tighter_than_clopper_and_pearsons(n):
    """Theirs is the tightest bound that is valid at one fixed look and grows with the count."""
    problem = cbai.Problem(["a"], maximize="f", ranges={"f": (0, 1)})
    for count in sorted({0, 1, n // 10, n // 2, n - 1, n}):
        row = row_of(told(problem, table_of(a=ones(count, n))).result(), "a")
        low = stats.beta.ppf(DELTA, count, n - count + 1) if count else 0
        high = stats.beta.ppf(1 - DELTA, count + 1, n - count) if count < n else 1
        assert 0 <= row.f_low <= low and high <= row.f_high <= 1
        assert row.f == pytest.approx(count / n)
        assert n < 200 or row.f_high - row.f_low < 2.5 * (high - low)


@pytest.mark.parametrize(
    ("problem", "distribution"),
    [
        (RATES, stats.bernoulli(0.01)),
        (RATES, stats.bernoulli(0.5)),
        (RATES, stats.bernoulli(0.9)),
        (STARS, stats.binom(4, 0.75, loc=1)),
    ],
)
def test_one_large_table_is_at_most_a_tenth_wider_than_with_estimated_noise(problem, distribution):
    values = evenly(distribution, n := 20_000)
    deviations = values - values.mean()
    nu = (deviations**2).sum() ** 2 / (deviations**4).sum()
    variance = values.var(ddof=1) * (1 + 40 / nu)
    result = told(problem.replace(control="a"), table_of(a=values, b=values)).result()
    row, difference = row_of(result, "a"), difference_of(result, "b")
    assert result.guarantee == "exact"
    assert 0.7 < (row.f_high - row.f_low) / 2 / radius(n, variance, DELTA / 2) <= 1.1
    assert 0.7 < (difference.high - difference.low) / 2 / radius(n, 2 * variance, DELTA / 2) <= 1.1


def test_the_stroke_trial_is_proved_in_130_000_samples():
    trial = cbai.example("stroke_trial")
    ranged = trial.replace(sigma=None, ranges=dict.fromkeys(trial.problem.metrics, (0, 1)))
    runs = rounds(ranged, 100)
    assert_ends_rightly(runs)
    assert runs.samples.mean() <= 130_000 + 2 * runs.samples.sem()


def test_a_declared_range_is_exact_in_identify_and_in_a_study():
    for result in (
        cbai.identify(RATES, flips, rng=0, vectorized=True),
        finish(cbai.Study(RATES), flips),
    ):
        assert (result.best, result.guarantee) == ({"all": "b"}, "exact")
        assert not has_note(result, "assumed")


@pytest.mark.parametrize("n", [0, 1, 5, 300])
def test_bounds_stay_inside_the_range(n):
    tables = [table_of(a=np.full(n, 5.0), b=np.full(n, 1.0))] if n else []
    table = told(STARS, *tables).result().table
    assert (table.f_low >= 1).all() and (table.f_high <= 5).all()
    assert (table.f_low < table.f_high).all()


@pytest.mark.parametrize(("scale", "origin"), [(100, 0), (1e-6, 0), (4, 1e6), (-1, 1)])
def test_units_origin_and_sign_change_no_bound(scale, origin):
    rng = np.random.default_rng(0)
    tables = [table_of(a=rng.beta(1, 9, n), b=rng.beta(2, 8, n)) for n in (40, 200, 50)]
    problem = PLAIN.replace(
        **{"maximize" if scale > 0 else "minimize": "f"},
        ranges={"f": tuple(sorted([origin, origin + scale]))},
    )
    plain = told(RATES, *tables).result()
    converted = told(problem, *(t.assign(f=t.f * scale + origin) for t in tables)).result()
    bounds = np.sort((converted.table[["f_low", "f_high"]].to_numpy() - origin) / scale)
    assert converted.best == plain.best == {"all": "b"}
    assert bounds == pytest.approx(plain.table[["f_low", "f_high"]].to_numpy(), abs=1e-5)


def test_the_bounds_are_those_of_the_plain_bets_or_a_little_wider():
    rng, problem = (
        np.random.default_rng(0),
        cbai.Problem([0, 1], maximize="f", ranges={"f": (1, 5)}),
    )
    sizes, study = [(200, 300), (90, 40), (700, 100)], cbai.Study(problem.replace(control=0))
    rounds = [[rng.beta(0.3, 2 + arm, n) for arm, n in enumerate(own)] for own in sizes]
    for own, arms in zip(sizes, rounds):
        study.tell(
            {"arm": np.repeat([0, 1], own), "f": 1 + 4 * np.concatenate(arms)}, name=str(own)
        )
    [found], risk = study.result().differences.itertuples(), 0.05 / 2
    low, high = (sign * 4 * plain_lower_bound(rounds, [-sign, sign], risk) for sign in (1, -1))
    assert found.low <= low and found.high >= high
    assert found.high - found.low < 1.03 * (high - low)


def test_looking_at_a_pool_after_every_few_rows_rarely_errs():
    """The proof for ranges covers one look at a round that is still growing; this covers many."""
    problem = cbai.Problem(["a"], maximize="f", constraints=["f <= 0.3"], ranges={"f": (0, 1)})
    model, rng, n_runs = model_of(problem), np.random.default_rng(0), 2000
    method, wrong = Rounds(model, 0.1, n_runs), np.zeros(n_runs, bool)
    for n in np.ceil(1.07 ** np.arange(70)).astype(int):
        values = rng.random((n_runs * n, 1)) < 0.3 + 1e-9
        method.tell(Samples(np.arange(n_runs).repeat(n), 1.0 * values))
        now = method.as_of_now().outcomes()
        wrong |= now["stopped"] & (now["leaders"][:, 0] == 0)
    assert wrong.any()
    assert_rate_at_most(wrong, 0.1)


def test_the_boundary_lies_just_above_confseqs_published_value():
    assert 27.66071 < 100 * mixture_radius(100, 15.80063, 0.05) < 27.66071 * 1.01
    study = cbai.Study(cbai.Problem(["a"], maximize="f", sigma=2), delta=0.05)
    study.tell({"arm": ["a"] * 400, "f": [1.0] * 400})
    assert study.result().table.f_high[0] == pytest.approx(1 + mixture_radius(100, 20 / 4, 0.05))
