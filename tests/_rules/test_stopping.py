import numpy as np
import pytest
from scipy import integrate, stats

import cbai
from tests._rules.runs import TWO_BY_FOUR, identify, in_blocks, noiseless, run_batch
from tests.helpers import assert_rate_at_most, gaussian

MIXTURES = [(2, 0.1), (60, 0.55), (600, 0.1), (6000, 0.2), (60_000, 0.05)]


@pytest.mark.parametrize("count", [1, 7, 300, 100_000])
def test_the_proven_threshold_is_where_a_mixture_of_likelihood_ratios_reaches_one_over_alpha(count):
    path = noiseless(gaussian([0], [0]), threshold="proven", delta=0.01, max_samples=count)
    z = np.sqrt(2 * path.threshold[-1, 0])

    def mixture(rho):
        """Over a mean of x standard errors."""
        prior = stats.norm(0, np.sqrt(count / rho))
        x = np.linspace(-1, 1, 20_001) * min(z + 9, 12 * prior.std())
        return integrate.trapezoid(np.exp(z * x - x * x / 2) * prior.pdf(x), x)

    assert max(w * mixture(rho) for rho, w in MIXTURES) == pytest.approx(100 / 0.9)


def scores(features, sd, counts, first, vector, evidence):
    """A term's score for each mixture, from the definition. Λ₀ is `first` samples at each point."""
    rows = features / sd[:, None]
    information, prior = rows.T @ (counts[:, None] * rows), first * rows.T @ rows
    y = np.linalg.solve(information, vector)
    gap_squared = 2 * evidence * (vector @ y)
    return max(
        gap_squared / (2 * y @ (information + rho * prior) @ y)
        - np.linalg.slogdet(np.eye(len(y)) + np.linalg.solve(prior, information) / rho)[1] / 2
        + np.log(w)
        for rho, w in MIXTURES
    )


def test_on_a_basis_a_term_pays_for_its_own_points_and_the_risk_is_shared_among_the_bounds():
    problem = cbai.Problem(
        list("ABC"),
        ["US", "IN"],
        maximize="f",
        control="A",
        constraints={"US": ["g <= 1.5 * control", "h <= 1"], "IN": []},
        available={"IN": ["A", "B"]},
        sigma={"f": 1, "g": 2, "h": 0},
    )
    nan = np.nan
    means = {"f": [[0, 1, 2], [0, 1, nan]], "g": [[2, 2, 4], [nan] * 3], "h": [[0] * 3, [nan] * 3]}
    result = identify(cbai.Instance(problem, means), delta=0.1, record=True)
    assert result.best == {"US": "B", "IN": "B"} and result.guarantee == "exact"
    threshold = result.path.threshold[-1, np.isfinite(result.path.evidence[-1])]
    (a, b, _), (a_in, b_in, _) = result.path.counts[-1]
    level = np.log((2 + 2 + 1 + 1) / (0.9 * 0.1))
    for at, counts, sd, vector in [(0, [b, a], 2, [1, -1.5]), (3, [a_in, b_in], 1, [1, -1])]:
        term = (np.eye(2), np.full(2, sd), np.array(counts), 1, np.array(vector))
        assert scores(*term, threshold[at]) == pytest.approx(level)


def test_a_claims_terms_may_add_up_their_scores():
    """The rival is worse and breaks its limit, and neither term would do alone."""
    instance = gaussian([0.2, 0], [-9, 0.1])
    path = noiseless(instance, "uniform", 1e-9)
    counts = path.counts[-1, 0]
    lead = scores(np.eye(2), np.ones(2), counts, 1, np.array([1, -1]), 0.02 / (1 / counts).sum())
    breach = scores(np.eye(1), np.ones(1), counts[1:], 1, np.ones(1), 0.005 * counts[1])
    assert max(lead, breach) < np.log(2 / (0.9 * 1e-9))
    assert lead + breach == pytest.approx(np.log(2 / (0.1 * 1e-9)), abs=0.02)


def test_on_a_larger_design_a_term_pays_for_its_block_and_the_risk_is_shared_among_the_blocks():
    blocks = in_blocks(1)
    sd, features = blocks.sd[..., 0], blocks.problem.features
    problem = cbai.Problem(range(4), range(3), maximize="f", features=features, sigma={"f": sd})
    instance = cbai.Instance(problem, blocks.means[..., :1])
    result = identify(instance, delta=0.1, max_samples=500, record=True)
    counts, leaders = result.path.counts[-1], result.path.leaders[-1]
    for j, covariates, columns in [(0, [0, 2], [0, 1, 2]), (1, [1], [3, 4])]:
        own = features[covariates][..., columns].reshape(-1, len(columns))
        block = (own, sd[covariates].ravel(), counts[covariates].ravel(), len(columns) / len(own))
        rivals = np.delete(features[j], leaders[j], axis=0)
        for rival, threshold in zip(rivals, result.path.threshold[-1].reshape(3, 3)[j]):
            vector = (features[j, leaders[j]] - rival)[columns]
            assert scores(*block, vector, threshold) == pytest.approx(np.log(2 / (0.9 * 0.1)))


@pytest.mark.parametrize("instance", [TWO_BY_FOUR, in_blocks(2), gaussian([0.4, 0.2, 0])])
def test_a_run_stops_at_the_first_sample_that_proves_every_claim(instance):
    """The quick test in the compiled loop must never delay a stop."""
    stopped = cbai.simulate(instance, "dsr", 0.3, 3, rng=0).samples
    for run, t in enumerate(stopped):
        moments = np.arange(max(t - 150, 1), t + 1)
        path = cbai.simulate(instance, "dsr", 0.3, run + 1, rng=0, record=moments).path[run]
        proved = (path.evidence > path.threshold).all(axis=1)
        assert path.samples[proved].tolist() == [t]


@pytest.mark.parametrize("instance", [TWO_BY_FOUR, in_blocks(2)])
def test_the_results_bounds_are_at_the_threshold_that_stopped_the_run(instance):
    """NumPy works out the bounds, and the compiled loop the thresholds."""
    runs = run_batch(instance, [0], cap=300, record=np.array([300]), threshold="proven")
    verdict, path = runs.verdict(), runs.path(0)
    terms, slots = verdict.terms, runs.model.comparisons.slots
    own = terms.used & (np.arange(terms.used.shape[1]) == verdict.leaders[:, None])[..., None]
    own &= verdict.bounds.below > 0
    claim = np.nonzero(own)[0] * slots + terms.claim[own]
    implied = verdict.bounds.below[own] ** 2 * verdict.bounds.precision[own] / 2
    assert len(claim) >= 2 and implied == pytest.approx(path.threshold[-1, claim])


def near_tie_on_a_line():
    """Six doses share two parameters, and the best of them is just past the limit."""
    dose = np.linspace(0, 1, 6)
    problem = cbai.Problem(
        range(6),
        maximize="f",
        constraints=["g <= 0"],
        features=[np.stack([dose**0, dose], axis=1)],
        sigma={"f": 0, "g": 1},
    )
    return cbai.Instance(problem, {"f": [dose], "g": [20 * (dose - 1) + 0.06]})


@pytest.mark.parametrize("instance", [gaussian([0], [0.06]), near_tie_on_a_line()])
def test_the_proven_threshold_holds_at_a_level_where_it_could_fail(instance):
    """With δ taken out of the threshold, about 20 of these runs are wrong."""
    runs = cbai.simulate(instance, "dsr", 1e-4, 500, rng=0, max_samples=7000)
    assert runs.stopped.mean() > 0.4
    assert_rate_at_most(runs.stopped & ~runs.correct, 1e-4)


@pytest.mark.parametrize("threshold", ["heuristic", "proven"])
def test_error_rate_with_the_tempting_arm_just_over_its_limit(threshold):
    runs = cbai.simulate(gaussian([3, 0], [0.1, -3]), "dsr", 0.1, 400, rng=0, threshold=threshold)
    assert runs.stopped.all()
    assert_rate_at_most(~runs.correct, 0.1)


def test_the_proven_threshold_is_cheap_on_close_contests_and_on_clear_ones():
    """The ceilings are what a threshold of Kaufmann and Koolen's takes: a third of it, and all."""
    for instance, delta, most in [(TWO_BY_FOUR, 0.1, 4690), (gaussian([2, 1, 0, 0, 0]), 1e-6, 269)]:
        runs = cbai.simulate(instance, "dsr", delta, 100, rng=0, threshold="proven")
        assert runs.samples.mean() < most


@pytest.mark.parametrize("delta", [0.4, 1e-3, 1e-30])
def test_the_proven_threshold_bounds_the_chance_that_noise_alone_passes_it(delta):
    """With one arm on its limit, 2 Z is χ² at any fixed t, and that tail alone must be below δ."""
    runs = cbai.simulate(
        gaussian([0], [0]), "dsr", delta, 1, rng=0, threshold="proven", max_samples=9, record=True
    )
    assert (stats.chi2.sf(2 * runs.path[0].threshold, 1) < delta).all()


def test_delta_only_says_where_the_path_is_cut():
    short, long = (
        cbai.simulate(TWO_BY_FOUR, "dsr", delta, 1, rng=3, record=True).path[0]
        for delta in (0.1, 1e-6)
    )
    shared = len(short.samples) - 1
    assert short.samples[-1] < long.samples[-1]
    assert (short.counts[:shared] == long.counts[:shared]).all()
    assert (short.multipliers[:shared] == long.multipliers[:shared]).all()
