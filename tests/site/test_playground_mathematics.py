"""The live figure's mathematics against the package's. Run by `make pages`."""

import json

import numpy as np
import pytest

import cbai
from tests.site.built import SITE


@pytest.fixture(scope="module")
def page(browser):
    """A blank page with the files that compute, and none of those that draw."""
    page = browser.new_page()
    for name in ["claims", "bound", "dual", "run", "dsr"]:
        page.add_script_tag(path=SITE / f"_static/playground/{name}.js")
    yield page
    page.close()


def in_package(instance):
    goal = {"maximize": "f", "constraints": [f"g <= {instance['limit']!r}"], "sigma": 1}
    means = {name: [[arm[name] for arm in arms] for arms in instance["means"]] for name in "fg"}
    return cbai.Instance(cbai.Problem(range(4), range(2), **goal), means)


def in_figure(f, g, limit):
    means = [[{"f": float(a), "g": float(b)} for a, b in zip(*rows)] for rows in zip(f, g)]
    return {"limit": float(limit), "means": means}


def pairs_of_claims(instance):
    """The figure numbers a claim as its pair. These are those numbers, in the package's order."""
    claims = cbai.claims(instance).drop_duplicates("claim")
    return (4 * claims.covariate + claims.arm).to_numpy(int)


@pytest.fixture(scope="module")
def random_instances():
    rng = np.random.default_rng(0)
    drawn = [in_figure(*rng.uniform(0, 4, (2, 2, 4)), limit) for limit in np.linspace(0.2, 3.5, 24)]
    cases = [(instance, in_package(instance)) for instance in drawn]
    assert sum(None in truth.best.values() for _, truth in cases) >= 3
    assert sum(cbai.claims(truth).claim.duplicated().any() for _, truth in cases) >= 8
    return cases


@pytest.mark.parametrize(
    "claims, solve",
    [
        ("Playground.listClaims(instance)", cbai.lower_bound),
        ("Playground.surrogate(Playground.listClaims(instance))", cbai.surrogate_bound),
    ],
    ids=["H*", "U*"],
)
def test_the_bound_its_shares_and_its_weights_are_the_packages(
    page, random_instances, claims, solve
):
    script = f"instance => Playground.complexity({claims})"
    for instance, truth in random_instances:
        ours, bound = page.evaluate(script, instance), solve(truth)
        assert ours["value"] == pytest.approx(bound.value, rel=1e-3)
        np.testing.assert_allclose(ours["shares"], bound.weights.ravel(), rtol=0.01, atol=1e-5)
        weights = np.take(ours["weights"], pairs_of_claims(truth))
        np.testing.assert_allclose(weights, bound.multipliers, rtol=0.01, atol=1e-3)


def test_an_alternative_overturns_its_claim_and_none_is_nearer(page, random_instances):
    script = """([instance, shares]) => Playground.listClaims(instance)
        .map(claim => Playground.nearestAlternative(instance, claim, shares))"""
    rng = np.random.default_rng(1)
    for instance, truth in random_instances:
        shares = rng.dirichlet(np.ones(8))
        alternatives = page.evaluate(script, [instance, shares.tolist()])
        nearest = dict(zip(pairs_of_claims(truth), cbai.gamma(truth, shares.reshape(2, 4))))
        for pair, moves in enumerate(alternatives):
            means = truth.means.reshape(8, 2).copy()
            for move in moves:
                means[move["pair"]] = move["to"]["f"], move["to"]["g"]
            squares = ((means - truth.means.reshape(8, 2)) ** 2).sum(axis=1)
            assert shares @ squares / 2 == pytest.approx(nearest[pair])
            (f, g), answer = means[pair], truth.best[pair // 4]
            if answer == pair % 4:
                assert g == instance["limit"]
            else:
                assert g <= instance["limit"]
                assert answer is None or f >= means[pair // 4 * 4 + answer, 0]


@pytest.mark.parametrize(
    "arm, mean, is_infinite",
    [
        (1, {"f": 2.6, "g": 0.8}, True),  # a tie for best
        (2, {"f": 2.6, "g": 2.0}, True),  # the answer on the limit
        (0, {"f": 2.2, "g": 0.4}, False),  # a tie between losers
        (0, {"f": 1.0, "g": 2.0}, False),  # a loser on the limit
        (3, {"f": 2.6, "g": 2.8}, False),  # a tie with an infeasible arm
    ],
)
def test_only_a_tie_for_best_or_an_answer_on_the_limit_is_infinitely_hard(
    page, arm, mean, is_infinite
):
    f, g = [[1.0, 2.2, 2.6, 3.5], [0, 1, 2, 3]], [[0.4, 0.8, 1.4, 2.8], [0, 1, 3, 4]]
    instance = in_figure(f, g, 2)
    instance["means"][0][arm] = mean
    value = page.evaluate("i => Playground.complexity(Playground.listClaims(i)).value", instance)
    assert np.isinf(value) == is_infinite
    assert value == pytest.approx(cbai.lower_bound(in_package(instance)).value, rel=1e-3)


TRACE = """instance => {
    const seeds = [.11, .23, .37, .41, .53, .67, .79, .83, .97];
    const run = new Playground.DSR(instance, 0.05, seeds), trace = [];
    for (run.step(); !run.stopped; run.step()) {
        const { estimate, counts, evidence, weights, drawn, next } = run;
        const step = { estimate, counts, evidence, weights, drawn, next };
        if (weights) trace.push(structuredClone(step));
    }
    return JSON.stringify(trace) }"""


@pytest.mark.parametrize(
    "f, g, is_starving",
    [
        ([[1, 2, 2.5, 3.5], [1, 2.5, 3, 1.5]], [[0.5, 1, 1.5, 3], [0.5, 1.5, 2.5, 3]], False),
        ([[0, 3.8, 4, 0], [0, 4, 0, 0]], [[4, 0, 0, 4], [4, 0, 4, 4]], True),
    ],
    ids=["many contests", "one contest, which starves the other arms"],
)
def test_each_step_of_dsr_is_the_packages(page, f, g, is_starving):
    trace = json.loads(page.evaluate(TRACE, in_figure(f, g, 2)))[:100]
    leaders, weights, restarts, forced = None, None, 0, 0
    for step in trace:
        estimate, counts = in_package(step["estimate"]), np.array(step["counts"])
        rows = np.argsort(pairs_of_claims(estimate))
        evidence, chi = cbai.gamma(estimate, counts.reshape(2, 4))[rows], cbai.chi(estimate)[rows]
        np.testing.assert_allclose(step["evidence"], evidence)
        if estimate.best != leaders:
            leaders, weights, restarts = estimate.best, np.full(8, 1 / 8), restarts + 1
        assert weights[step["drawn"]] > 0
        expected = cbai.dual_step(weights, chi, step["drawn"])
        weights = np.array(step["weights"])
        np.testing.assert_allclose(weights, expected, atol=1e-4)
        if counts.min() < np.sqrt(counts.sum()) - 4:
            assert step["next"] == counts.argmin()
            forced += 1
        else:
            lack = cbai.dual_weights(weights, chi) / counts
            assert lack[step["next"]] == pytest.approx(lack.max())
    assert restarts >= 2
    assert forced >= 2 or not is_starving


STOPPING_TIMES = """([rule, instance, seeds]) => seeds.map(own => {
    const run = new Playground[rule](instance, 0.05, own);
    while (!run.stopped) run.step();
    return run.samples })"""


@pytest.mark.parametrize("rule", ["DSR", "Uniform"])
def test_a_rule_takes_as_many_samples_as_in_the_package(page, rule):
    # Covariate 0 has a rival of each kind, and covariate 1 has no feasible arm.
    instance = in_figure([[3, 1.8, 4, 1.8], [0, 1, 2, 3]], [[1, 0, 3, 3], [3, 3.5, 4, 4]], 2)
    seeds = np.random.default_rng(0).random((600, 9)).tolist()
    ours = np.array(page.evaluate(STOPPING_TIMES, [rule, instance, seeds]))
    truth = in_package(instance)
    theirs = cbai.simulate(truth, rule.lower(), 0.05, 3000, threshold="heuristic", rng=0).samples
    allowed = 3.5 * np.hypot(ours.std() / np.sqrt(len(ours)), theirs.sem())
    assert abs(ours.mean() - theirs.mean()) < allowed < 0.07 * theirs.mean()
