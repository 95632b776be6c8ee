"""A program over the whole interface of releases 0.1.0 and 0.2.0, and studies that they saved.

The samples drawn for a seed may differ between releases, so these tests check meaning. The files
`data/v1_*.json` and `data/v2_*.json` were written by them, and must never be written again.
"""

import copy
import inspect
import pickle
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import cbai

DATA = Path(__file__).parent / "data"
RULES = ["dsr", "exact", "track-and-stop", "uniform", "greedy"]
RULES += ["optimality-only", "feasibility-only"]

PROBLEM = cbai.Problem(["a", "b", "c"], ["x", "y"], maximize="f", constraints=["g <= 0"], sigma=1)
MEANS = {"f": [[1, 0, 2], [0, 1, 0]], "g": [[-1, -1, 1], [1, 1, 1]]}
INSTANCE = cbai.Instance(PROBLEM, MEANS)
BEST = {"x": "a", "y": None}
TABLE_COLUMNS = "covariate arm n status reason f f_low f_high g g_low g_high"


def arguments(*positional, **keyword_only):
    """Names in order, each alone or with its default; then those given by keyword."""
    empty = inspect.Parameter.empty
    return dict(p if isinstance(p, tuple) else (p, empty) for p in positional), keyword_only


def optional(names):
    return dict.fromkeys(names.split())


REQUIRED = inspect.Parameter.empty
SIGNATURES = {
    "Problem": arguments(
        "arms",
        ("covariates", None),
        **optional("maximize minimize constraints tolerance features design sigma"),
    ),
    "Instance": arguments("problem", "means", ("sd", None)),
    "Instance.linear": arguments(
        "features", "theta", ("beta", None), ("thresholds", None), ("sigma", 1), ("design", None)
    ),
    "Instance.from_table": arguments("problem", "table", **optional("arm covariate decimal")),
    "Instance.sample": arguments("self", "arm", "covariate", "rng"),
    "Study": arguments("problem", ("delta", 0.05)),
    "Study.ask": arguments("self", ("n", None)),
    "Study.tell": arguments("self", "table", **optional("arm covariate decimal cumulative")),
    "Study.result": arguments("self"),
    "Study.revise": arguments("self", "problem"),
    "Study.save": arguments("self", "path"),
    "Study.load": arguments("path"),
    "identify": arguments(
        "problem",
        "sample",
        ("delta", 0.05),
        method="rounds",
        vectorized=False,
        record=False,
        **optional("rng threshold max_samples executor checkpoint progress"),
    ),
    "simulate": arguments(
        "instance",
        ("method", "dsr"),
        ("delta", 0.1),
        ("replications", 1000),
        record=False,
        **optional("rng threshold noise max_samples executor progress"),
    ),
    "pci_curve": arguments(
        "instance",
        "budgets",
        ("method", "dsr"),
        ("replications", 1000),
        **optional("rng noise executor progress"),
    ),
    "example": arguments("name"),
    "lower_bound": arguments("instance"),
    "surrogate_bound": arguments("instance"),
    "claims": arguments("instance"),
    "gamma": arguments("instance", "weights", surrogate=False),
    "chi": arguments("instance", ("weights", None), surrogate=True),
    "dual_objective": arguments("multipliers", "chi"),
    "dual_weights": arguments("multipliers", "chi"),
    "dual_step": arguments("multipliers", "chi", "claim"),
    "plot_allocation": arguments("source", ax=None),
    "plot_progress": arguments("result", ax=None),
    "plot_tradeoff": arguments("source", ("covariate", None), metric=None, ax=None),
    "slider": arguments("draw", "stops", label=REQUIRED, caption=REQUIRED, alt=None, start=None),
    "Bound": arguments("value", "weights", "bracket", "multipliers", "ties", "problem"),
    "CloseCall": arguments(
        "question", "more_samples", "hopeful_samples", "tolerance", "sample_next"
    ),
    "Path": arguments(
        *["samples", "counts", "leaders", "progress"],
        *optional("evidence threshold multipliers weights").items(),
    ),
    "Result": arguments(
        *["problem", "method", "delta", "guarantee", "best", "leaders", "samples", "table"],
        *["close_calls", "notes", ("capped", False), ("misfit", False), ("pending", 0)],
        *optional("rounds").items(),
    ),
}

ADDED_IN_0_2 = {
    "Problem": arguments(paired=False, **optional("ranges control available cost")),
    "Problem.replace": arguments("self", changes=REQUIRED),
    "Instance": arguments(correlation=0),
    "Instance.from_table": arguments(unit=None, skip_unknown=False),
    "Instance.replace": arguments("self", changes=REQUIRED),
    "Study": arguments(budget=None),
    "Study.tell": arguments(skip_unknown=False, **optional("period unit count")),
    "Study.split": arguments("self"),
    "Study.withdraw": arguments("self", "arm", ("covariate", None)),
    "identify": arguments(budget=None),
    "simulate": arguments(budget=None),
    "pci_curve": arguments(threshold=None),
    "Result.to_html": arguments("self", "path"),
    "Result": arguments(
        ("_path", None), "shortfall", "differences", ("spent", 0), ("budget", None)
    ),
    "Path": arguments(("informed", None)),
}
for name, (positional, keyword_only) in ADDED_IN_0_2.items():
    earlier = SIGNATURES.get(name, ({}, {}))
    SIGNATURES[name] = earlier[0] | positional, earlier[1] | keyword_only


def begins_with(frame, columns):
    """Later releases may add columns after the released ones."""
    return list(frame)[: len(columns.split())] == columns.split()


def round_trip(value):
    return pickle.loads(pickle.dumps(value))


def finish(study, draw, rng):
    """Tell what is asked for, until nothing is. `draw` gives the columns of n samples."""
    for _ in range(200):
        if not len(plan := study.ask()):
            break
        for covariate, arm, n in plan.itertuples(index=False):
            study.tell(
                {"covariate": [covariate] * n, "arm": [arm] * n, **draw(arm, covariate, n, rng)}
            )
    return study.result()


def draw_many(arm, covariate, n, rng):
    means = INSTANCE.means[PROBLEM.covariates.index(covariate), PROBLEM.arms.index(arm)]
    return dict(zip("fg", rng.normal(means, size=(n, 2)).T))


@pytest.fixture(scope="module")
def result():
    return cbai.identify(PROBLEM, INSTANCE.sample, 0.01, rng=0)


@pytest.fixture
def undecided():
    study = cbai.Study(cbai.Problem(["a", "b"], maximize="gain", sigma=1))
    study.tell({"arm": ["a", "b"] * 50, "gain": [1.0, 0.9] * 50})
    return study


def test_every_name_is_exported():
    names = {name.split(".")[0] for name in SIGNATURES} | {"InputError", "SamplerError", "View"}
    assert len(names) == 26 and names <= set(cbai.__all__)
    assert issubclass(cbai.SamplerError, cbai.InputError)
    assert issubclass(cbai.InputError, ValueError)
    assert cbai.__version__[0].isdigit()
    assert Path(cbai.__file__).with_name("book.mplstyle").is_file()


@pytest.mark.parametrize("name", SIGNATURES)
def test_every_argument_keeps_its_name_position_and_default(name):
    target = cbai
    for part in name.split("."):
        target = getattr(target, part)
    found = dict(inspect.signature(target).parameters)
    positional, keyword_only = SIGNATURES[name]
    assert list(found)[: len(positional)] == list(positional)
    for argument, default in (positional | keyword_only).items():
        parameter = found.pop(argument)
        assert default is REQUIRED or parameter.default == default, argument
        assert parameter.kind == parameter.POSITIONAL_OR_KEYWORD or argument in keyword_only
    assert [p.name for p in found.values() if p.default is REQUIRED] == []


def test_a_problems_attributes():
    design = [[True, True, True], [True, True, False]]
    problem = cbai.Problem(
        arms=iter(["a", 2, (3, 4.5)]),
        covariates=np.array(["x", "y"]),
        maximize=None,
        minimize="cost",
        constraints=["quality>=1.0", "wait time ≤ 2.5", "quality <= 1e3"],
        tolerance={"cost": 0.1},
        features=lambda arm, covariate: [1, arm == 2, arm == "a", covariate == "x"],
        design=design,
        sigma={"cost": 2, "quality": [[1, 2, 3], [4, 5, 6]]},
    )
    assert (problem.arms, problem.covariates) == (("a", 2, (3, 4.5)), ("x", "y"))
    assert (problem.maximize, problem.minimize, problem.objective) == (None, "cost", "cost")
    assert problem.constraints == ("quality >= 1", "wait time <= 2.5", "quality <= 1000")
    assert (problem.metrics, problem.shape) == (("cost", "quality", "wait time"), (2, 3))
    assert problem.tolerance == {"cost": 0.1, "quality": 0, "wait time": 0}
    assert problem.features.shape == (2, 3, 4) and problem.features[1, 1].tolist() == [1, 1, 0, 0]
    assert problem.design.dtype == bool and problem.design.tolist() == design
    assert {metric: sd.tolist() for metric, sd in problem.sigma.items()} == {
        "cost": [[2, 2, 2], [2, 2, 2]],
        "quality": [[1, 2, 3], [4, 5, 6]],
    }
    for twin in (round_trip(problem), copy.deepcopy(problem), problem.replace()):
        assert twin == problem and hash(twin) == hash(problem)
    assert "minimize cost" in repr(problem)
    with pytest.raises(AttributeError):
        problem.arms = ()


def test_a_problems_defaults_and_replace():
    plain = cbai.Problem(range(2), maximize="f")
    assert (plain.covariates, plain.constraints, plain.metrics) == (("all",), (), ("f",))
    assert plain.features is None and plain.sigma is None and plain.design.tolist() == [[1, 1]]
    assert cbai.Problem([0], maximize="f", constraints="g <= 1").constraints == ("g <= 1",)
    assert PROBLEM.replace(minimize="f").maximize is None
    assert PROBLEM.replace(arms=range(5), covariates=None).sigma["g"].shape == (1, 5)
    assert list(PROBLEM.replace(constraints=[]).sigma) == ["f"]
    assert PROBLEM.replace(sigma=None).sigma is None
    assert PROBLEM.replace(tolerance={"g": 1}) != PROBLEM
    with pytest.raises(cbai.InputError, match="colour"):
        PROBLEM.replace(colour=1)


@pytest.mark.parametrize("name", ["load / control", "p95(wait)", "control", "errors %", "2nd-try"])
def test_a_metric_may_have_any_name(name):
    problem = cbai.Problem(["a"], maximize="f", constraints=[f"{name} <= 3"], sigma=1)
    study = cbai.Study(problem)
    study.tell([{"arm": "a", "f": 0.5, name: 0.5}] * 50)
    assert problem.metrics == ("f", name) and study.result().best == {"all": "a"}


def test_an_instance():
    stacked = np.stack([MEANS["f"], MEANS["g"]], axis=2)
    for instance in (
        cbai.Instance(PROBLEM, stacked, {"f": 2, "g": 0}),
        round_trip(cbai.Instance(problem=PROBLEM, means=MEANS, sd=[2, 0])),
    ):
        assert instance.problem == PROBLEM and instance.best == BEST
        assert np.array_equal(instance.means, stacked)
        assert instance.sd.tolist() == [[[2, 0]] * 3] * 2
        drawn = instance.sample(arm="c", covariate="x", rng=np.random.default_rng(0))
        assert list(drawn) == ["f", "g"] and drawn["f"] != 2 and drawn["g"] == 1
    assert (INSTANCE.sd == 1).all() and "Instance" in repr(INSTANCE)
    assert INSTANCE.replace(constraints=["g <= 2"]).best == {"x": "c", "y": "b"}
    assert (INSTANCE.replace(sigma=None).sd == 1).all()


def test_a_linear_instance():
    given = {
        "features": [[[1, 0], [0, 1], [0.5, 0.5]]],
        "theta": [1, 2],
        "beta": [[0, 1]],
        "thresholds": [0.7],
        "sigma": [2, 3],
        "design": [[True, True, False]],
    }
    for instance in (cbai.Instance.linear(*given.values()), cbai.Instance.linear(**given)):
        assert instance.best == {0: 2} and instance.problem.constraints == ("g1 <= 0.7",)
        assert instance.means.tolist() == [[[1, 0], [2, 1], [1.5, 0.5]]]
        assert instance.sd[0, 0].tolist() == [2, 3] and not instance.problem.design[0, 2]
    assert cbai.Instance.linear(given["features"], given["theta"]).best == {0: 1}


def test_an_instance_from_a_table(tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("drug;site;gain\na;x;1,000\na;x;3,000\nb;x;0,500\nb;x;0,500\n")
    problem = cbai.Problem(["a", "b"], ["x"], maximize="gain")
    instance = cbai.Instance.from_table(
        problem=problem, table=path, arm="drug", covariate="site", decimal=","
    )
    assert instance.means.ravel().tolist() == [2, 0.5] and instance.sd.ravel().tolist() == [1, 0]
    rng, revised = np.random.default_rng(0), instance.replace(minimize="gain")
    assert {revised.sample("a", "x", rng)["gain"] for _ in range(40)} == {1, 3}


@pytest.mark.parametrize(
    ("name", "shape", "metrics"),
    [
        ("two_by_four", (2, 4), ("f", "g1")),
        ("doubly_ruled_out", (2, 4), ("f", "g1")),
        ("five_by_six", (5, 6), ("f", "g1", "g2")),
        ("dose_response", (6, 8), ("f", "g1")),
        ("stroke_trial", (2, 6), ("recurrent_stroke", "serious_bleed")),
    ],
)
def test_the_examples(name, shape, metrics):
    instance = cbai.example(name=name)
    assert (instance.problem.shape, instance.problem.metrics) == (shape, metrics)
    assert np.allclose(np.stack([instance.problem.sigma[m] for m in metrics], 2), instance.sd)


def test_bounds():
    instance = cbai.example("two_by_four")
    exact, surrogate = cbai.lower_bound(instance=instance), cbai.surrogate_bound(instance=instance)
    assert (exact.value, surrogate.value) == pytest.approx((434.8, 484.4), abs=0.1)
    for bound in (exact, surrogate, round_trip(exact)):
        low, high = bound.bracket
        assert isinstance(bound, cbai.Bound) and low <= bound.value <= high <= low * 1.0001
        assert bound.weights.shape == (2, 4) and bound.weights[0, 3] == 0
        assert (bound.weights.sum(), bound.multipliers.sum()) == pytest.approx((1, 1))
        assert bound.ties == () and bound.problem == instance.problem and "Bound" in repr(bound)
    tied = cbai.lower_bound(cbai.Instance(PROBLEM, {"f": 1, "g": -1}))
    assert tied.value == np.inf and "ties" in tied.ties[0]


def test_claims_and_the_dual():
    instance = cbai.example("two_by_four")
    exact, surrogate = cbai.lower_bound(instance), cbai.surrogate_bound(instance)
    terms = cbai.claims(instance=instance)
    assert begins_with(terms, "covariate arm claim kind metric gap kept")
    assert terms.round(6).iloc[:4, :7].to_numpy().tolist() == [
        [0, 0, 0, "feasible", "g1", 0.1, True],
        [0, 1, 1, "worse", "f", 1.0, True],
        [0, 2, 2, "worse", "f", 0.8, True],
        [0, 2, 2, "infeasible", "g1", 0.4, False],
    ]
    assert 1 / cbai.gamma(instance, exact.weights).min() == pytest.approx(exact.value, 1e-4)
    weights, design = instance.problem.design / 7, instance.problem.design
    for kind in (False, True):
        chi = cbai.chi(instance=instance, weights=weights, surrogate=kind)
        gamma = cbai.gamma(instance=instance, weights=weights, surrogate=kind)
        assert chi @ (1 / weights[design]) == pytest.approx(1 / (2 * gamma))
    chi = cbai.chi(instance)
    assert chi.shape == (terms.claim.nunique(), 7) == (len(surrogate.multipliers), 7)
    best = {"multipliers": surrogate.multipliers, "chi": chi}
    assert 2 * cbai.dual_objective(**best) ** 2 == pytest.approx(surrogate.value, 1e-4)
    assert cbai.dual_weights(**best) == pytest.approx(surrogate.weights[design], abs=2e-3)
    small = [0.5, 0.5], [[8, 0], [0, 2]]
    assert cbai.dual_objective(*small) == pytest.approx(-3)
    assert cbai.dual_weights(*small) == pytest.approx([2 / 3, 1 / 3])
    assert cbai.dual_step(*small, claim=0) == pytest.approx([0.8, 0.2], abs=1e-3)


def test_a_certified_result(result):
    for one in (result, round_trip(result), copy.deepcopy(result)):
        assert isinstance(one, cbai.Result) and one.best == one.leaders == BEST and one.certified
        assert (one.problem, one.method, one.delta) == (PROBLEM, "rounds", 0.01)
        assert (one.guarantee, one.notes, one.close_calls) == ("exact", (), {})
        assert (one.capped, one.misfit, one.pending) == (False, False, 0)
        assert type(one.samples) is int and one.samples == one.table.n.sum() and one.rounds > 1
        assert one.path.samples[-1] == one.samples
    table = result.table
    assert isinstance(table, pd.DataFrame) and begins_with(table, TABLE_COLUMNS)
    assert list(zip(table.covariate, table.arm)) == [(c, a) for c in "xy" for a in "abc"]
    assert table.status.tolist() == ["best"] + ["out"] * 5 and "g <= 0" in table.reason[2]
    for metric in "fg":
        truth = np.ravel(MEANS[metric])
        assert (table[f"{metric}_low"] < np.minimum(table[metric], truth)).all()
        assert (table[f"{metric}_high"] > np.maximum(table[metric], truth)).all()
    assert "x: a" in str(result) and "y: no feasible arm" in repr(result)
    assert "no feasible arm" in result._repr_html_()


def test_the_path_of_rounds(result):
    path, moments = result.path, len(result.path.samples)
    assert isinstance(path, cbai.Path) and "Path" in repr(path)
    assert (path.counts.shape, path.progress.shape) == ((moments, 2, 3), (moments, 2))
    assert path.counts.sum(axis=(1, 2)).tolist() == path.samples.tolist()
    assert path.leaders[-1].tolist() == [0, -1]
    assert path.progress[-2].min() < 1 <= path.progress[-1].min()
    assert path.evidence is path.threshold is path.multipliers is path.weights is None


def test_a_close_call(undecided):
    result = undecided.result()
    assert (result.best, result.leaders, result.certified) == ({}, {"all": "a"}, False)
    assert result.table.status.tolist() == ["open", "open"] and "undecided" in str(result)
    call = result.close_calls["all"]
    assert isinstance(call, cbai.CloseCall) and call.question == "whether b beats a on gain"
    assert 100 < call.hopeful_samples < call.more_samples < 20_000
    assert set(call.sample_next) == {("a", "all"), ("b", "all")}
    revised = undecided.revise(problem=undecided.problem.replace(tolerance=call.tolerance))
    assert revised.result().best == {"all": "a"} and not undecided.result().certified


def test_identify_with_every_argument(tmp_path, capsys):
    with ThreadPoolExecutor(2) as pool:
        result = cbai.identify(
            problem=PROBLEM.replace(sigma=None),
            sample=draw_many,
            delta=0.01,
            rng=np.random.default_rng(0),
            method="rounds",
            threshold="proven",
            max_samples=1e5,
            vectorized=True,
            executor=pool,
            checkpoint=str(tmp_path / "run.json"),
            record=True,
            progress=True,
        )
    assert result.best == BEST and result.guarantee == "approximate"
    assert "samples" in capsys.readouterr().err
    assert cbai.Study.load(tmp_path / "run.json").result().table.equals(result.table)


@pytest.mark.parametrize("method", ["rounds", "dsr"])
def test_a_seed_repeats_a_run_and_a_cap_ends_it(method):
    one, same, other = (
        cbai.identify(PROBLEM, INSTANCE.sample, 1e-9, rng=rng, method=method, max_samples=50)
        for rng in (1, 1, np.random.SeedSequence(2))
    )
    assert one.table.equals(same.table) and not one.table.equals(other.table)
    assert (one.samples, one.capped, one.certified) == (50, True, False) and one.close_calls


@pytest.mark.parametrize("method", RULES)
def test_the_per_sample_rules(method):
    result = cbai.identify(PROBLEM, INSTANCE.sample, 1e-3, rng=0, method=method, record=[10, 20])
    assert (result.best, result.method, result.guarantee) == (BEST, method, "heuristic")
    assert result.rounds is None and begins_with(result.table, TABLE_COLUMNS)
    path = round_trip(result).path
    assert path.samples.tolist() == [10, 20, result.samples]
    assert path.evidence.shape == path.threshold.shape == (3, 6)
    assert (path.evidence[-1] >= path.threshold[-1]).all()
    if method in ("dsr", "exact", "track-and-stop"):
        assert (path.multipliers.shape, path.weights.shape) == ((3, 6), (3, 2, 3))
        assert path.weights[-1].sum() == pytest.approx(1)


def test_the_proven_threshold():
    proven = cbai.identify(
        PROBLEM, draw_many, rng=0, method="dsr", threshold="proven", vectorized=True
    )
    assert (proven.best, proven.guarantee, proven.path) == (BEST, "exact", None)


def test_a_misfit():
    line = cbai.Problem(range(3), maximize="f", features=[[[1, 0], [1, 1], [1, 2]]], sigma=1)
    result = cbai.identify(line, lambda arm, _, rng: {"f": rng.normal(9 * (arm == 1))}, rng=0)
    assert result.misfit and result.best == {} and not result.certified and result.notes


def test_a_failing_sampler_carries_the_result_so_far():
    def sample(arm, covariate, rng):
        return {"f": 1 / (arm != "c"), "g": rng.normal()}

    with pytest.raises(cbai.SamplerError, match="ZeroDivisionError") as caught:
        cbai.identify(PROBLEM, sample, rng=0)
    assert isinstance(caught.value.__cause__, ZeroDivisionError)
    assert caught.value.result.samples == 8 and not caught.value.result.certified


def test_a_constant_metric_that_was_not_declared_ends():
    def sample(arm, covariate, rng):
        return {"f": rng.normal(arm), "price": [0.1, 0.1 + 0.2, 0.4][arm]}

    problem = cbai.Problem(range(3), maximize="f", constraints=["price <= 0.3"])
    assert cbai.identify(problem, sample, rng=0, max_samples=20_000).best == {"all": 1}


def test_simulate():
    runs = cbai.simulate(INSTANCE, "dsr", 0.01, 20, rng=0)
    assert begins_with(runs, "samples stopped correct") and runs.index.tolist() == list(range(20))
    assert [kind.kind for kind in runs.dtypes[:3]] == ["i", "b", "b"]
    assert runs.stopped.all() and runs.correct.mean() >= 0.9 and runs.samples.nunique() > 5
    assert cbai.simulate(INSTANCE, "dsr", 0.01, 5, rng=0).equals(runs.head(5))
    with ThreadPoolExecutor(2) as pool:
        runs = cbai.simulate(
            instance=INSTANCE,
            method="rounds",
            delta=0.01,
            replications=6,
            rng=0,
            threshold="proven",
            noise=stats.uniform(),
            max_samples=10_000,
            executor=pool,
            record=True,
            progress=False,
        )
    assert begins_with(runs, "samples stopped correct rounds misfit") and runs["rounds"].min() > 1
    assert (runs.stopped & runs.correct & ~runs.misfit).all()
    assert [path.samples[-1] for path in runs.path] == runs.samples.tolist()
    capped = cbai.simulate(INSTANCE, replications=3, rng=0, max_samples=12, record=[8])
    assert capped.samples.tolist() == [12] * 3 and not capped.stopped.any()
    assert capped.path[0].samples.tolist() == [8, 12]


@pytest.mark.parametrize("method", ["dsr", "rounds"])
def test_pci_curve(method):
    curve = cbai.pci_curve(INSTANCE, [6, 600], method, 40, rng=0)
    assert begins_with(curve, "budget pci se") and curve.budget.tolist() == [6, 600]
    assert curve.pci[0] < 0.8 and curve.pci[1] > 0.9
    assert curve.se.tolist() == pytest.approx(np.sqrt(curve.pci * (1 - curve.pci) / 40).tolist())
    with ThreadPoolExecutor(2) as pool:
        options = {"rng": 0, "noise": stats.t(5), "executor": pool, "progress": False}
        heavy = cbai.pci_curve(
            instance=INSTANCE, budgets=[600], method=method, replications=10, **options
        )
    assert heavy.pci[0] >= 0.9


def test_a_study(tmp_path):
    study, rng = cbai.Study(problem=PROBLEM, delta=0.01), np.random.default_rng(0)
    assert (study.problem, study.delta, study.result().samples) == (PROBLEM, 0.01, 0)
    plan = study.ask(n=30)
    assert list(plan) == ["covariate", "arm", "n"] and plan.n.tolist() == [5] * 6
    row = {"covariate": "x", "arm": "a", "f": 1.5, "g": -1.5}
    for table in ([row], pd.DataFrame([row]), {name: [value] for name, value in row.items()}):
        assert study.tell(table) == 1
    path = tmp_path / "rows.csv"
    path.write_text("site;drug;f;g\nx;b;0,250;-1,250\n")
    options = {"arm": "drug", "covariate": "site", "decimal": ","}
    assert study.tell(table=str(path), **options, cumulative=False) == 1
    assert study.tell(path, **options, cumulative=True) == 0
    assert (study.result().samples, study.result().pending) == (4, 4) and "Study" in repr(study)
    assert study.save(path=tmp_path / "study.json") is None
    loaded = cbai.Study.load(path=str(tmp_path / "study.json"))
    for twin in (loaded, round_trip(study), copy.deepcopy(study), study):
        assert twin.ask().n.tolist() == [2, 4, 5, 5, 5, 5]
        assert finish(twin, draw_many, rng).best == BEST and twin.ask().empty
    assert study.ask(7).n.sum() == 7


def test_a_study_can_be_saved_again_and_again(undecided, tmp_path):
    path = tmp_path / "study.json"
    for samples in (101, 102):
        undecided.tell([{"arm": "a", "gain": 0.5}])
        undecided.save(path)
        assert cbai.Study.load(path).result().samples == samples
    loaded = cbai.Study.load(path)
    loaded.revise(loaded.problem.replace(tolerance={"gain": 1})).save(path)
    assert cbai.Study.load(path).result().certified


def test_plots(result):
    ax = plt.subplots()[1]
    assert cbai.plot_allocation(source=result, ax=ax) is ax
    assert sorted(bar.get_height() for bar in ax.patches) == sorted(result.table.n)
    assert len(cbai.plot_allocation(cbai.lower_bound(INSTANCE)).patches) == 6
    ax = plt.subplots()[1]
    assert cbai.plot_progress(result=result, ax=ax) is ax and ax.lines
    ax = plt.subplots()[1]
    assert cbai.plot_tradeoff(source=result, covariate="y", metric="g", ax=ax) is ax
    assert "no feasible arm" in ax.get_title() and "g" in ax.get_xlabel()
    assert "x" in cbai.plot_tradeoff(INSTANCE, "x").get_title()
    assert "x" in cbai.plot_tradeoff(result).get_title()


def test_the_slider(monkeypatch):
    drawn = []

    def draw(value):
        drawn.append(value)
        return plt.figure(figsize=(1, 1))

    box = cbai.slider(draw, [0.5, 0.8], label="limit", caption="A caption.")
    box.children[0].value = 0.8
    assert drawn == [0.5, 0.8]
    monkeypatch.setenv("CBAI_STATIC_SLIDERS", "1")
    page = cbai.slider(draw=draw, stops=[1, 2], label="x", caption="y", alt="A blank.", start=2)
    assert page.data.count("<img") == 2 and "A blank." in page.data


SHOP_RATES, SHOP_LOADS = {"A": 0.2, "B": 0.5, "C": 0.8}, {"A": 2, "B": 2, "C": 4}
WEEKS = [DATA / f"v1_week{week}.csv" for week in (1, 2, 3)]


def draw_visits(arm, covariate, n, rng):
    return {"converted": rng.random(n) < SHOP_RATES[arm], "load": rng.normal(SHOP_LOADS[arm], 1, n)}


def by_pair(frame):
    return frame.set_index(["covariate", "arm"]).sort_index()


@pytest.fixture(params=["as released", "saved again"])
def opened(request, tmp_path):
    def load(name):
        path = shutil.copy(DATA / name, tmp_path)
        if request.param == "saved again":
            cbai.Study.load(path).save(path)
        return cbai.Study.load(path)

    return load


def test_a_saved_study_of_told_files_opens_whole(opened):
    """A pilot, a whole round of 60 rows and 40 rows of another, each from a file."""
    study = opened("v1_tabular.json")
    assert study.problem == cbai.Problem(
        ["A", "B", "C"], ["US", "IN"], maximize="converted", constraints=["load <= 3"]
    )
    result, weeks = study.result(), [pd.read_csv(path) for path in WEEKS]
    assert (study.delta, result.samples, result.pending, result.rounds) == (0.02, 160, 40, 2)
    table = by_pair(result.table)
    assert table.n.tolist() == pd.concat(weeks).groupby(["covariate", "arm"]).size().tolist()
    means = pd.concat(weeks[:2]).groupby(["covariate", "arm"]).mean()
    assert table[list(means)].to_numpy() == pytest.approx(means.to_numpy())
    assert study.ask().n.tolist() == [5, 3, 2, 1, 6, 3]
    assert [study.tell(path) for path in WEEKS] == [0, 0, 0]


def test_a_saved_study_of_told_files_goes_on(opened, tmp_path):
    study, rng = opened("v1_tabular.json"), np.random.default_rng(0)
    more = pd.DataFrame({"covariate": "US", "arm": "A", **draw_visits("A", "US", 2, rng)})
    export = pd.concat([*map(pd.read_csv, WEEKS), more.astype({"converted": int})])
    export.to_csv(tmp_path / "export.csv", index=False)
    assert study.tell(tmp_path / "export.csv") == 2
    assert finish(study, draw_visits, rng).best == {"US": "B", "IN": "B"}


def test_a_saved_certified_study_stays_certified(opened):
    study = opened("v1_certified.json")
    result = study.result()
    assert study.problem == PROBLEM.replace(sigma={"f": 1}) and study.ask().empty
    assert (result.best, result.guarantee, result.rounds) == (BEST, "approximate", 10)
    assert result.table.n.tolist() == [48, 32, 57, 37, 44, 39]
    assert result.table.g[:3].tolist() == pytest.approx([-1.172333, -1.064153, 0.88695], abs=1e-6)
    assert (result.table.f_high[0], result.table.g_high[0]) == pytest.approx(
        (1.805579, -0.092472), abs=1e-6
    )
    assert result.path.samples[-1] == 257 and study.ask(12).n.sum() == 12


def test_a_saved_checkpoint_resumes_in_mid_round(tmp_path):
    """`v1_checkpoint_draws.csv` holds the 72 samples that the interrupted run had kept."""
    kept, problem = pd.read_csv(DATA / "v1_checkpoint_draws.csv"), PROBLEM.replace(sigma={"f": 1})
    study = cbai.Study.load(DATA / "v1_checkpoint.json")
    assert study.result().samples == len(kept) == 72
    assert study.ask().to_numpy().tolist()[-3:] == [["y", arm, 8] for arm in "abc"]

    def resume(rng):
        path, rows = shutil.copy(DATA / "v1_checkpoint.json", tmp_path / f"{rng}.json"), []

        def sample(arm, covariate, rng):
            rows.append({"covariate": covariate, "arm": arm} | INSTANCE.sample(arm, covariate, rng))
            return rows[-1]

        result = cbai.identify(problem, sample, rng=rng, checkpoint=path)
        return result, pd.concat([kept, pd.DataFrame(rows)], ignore_index=True)

    (result, rows), (_, with_another_seed) = resume(2), resume(3)
    assert result.best == BEST and result.samples == len(rows)
    assert rows.equals(with_another_seed)  # The seed in the file is the one that counts.
    assert np.diff(np.sort(rows.f)).min() > 1e-10  # No kept sample is drawn again.
    means = rows.groupby(["covariate", "arm"]).mean()
    assert by_pair(result.table)[["f", "g"]].to_numpy() == pytest.approx(means.to_numpy())


def test_a_saved_study_with_uncentred_features_opens_and_can_be_centred(opened):
    def draw(arm, covariate, n, rng):
        return {"f": rng.normal(-0.08 * (arm - 3.6) ** 2, 1, n)}

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        study = opened("v1_uncentred.json")
        assert study.result().table.n.tolist() == [79, 19, 17, 16, 16, 87]
        centred = np.vander(np.arange(6) - 2.5, 3)[None]
        revised = study.revise(study.problem.replace(features=centred, tolerance={"f": 0.05}))
    assert revised.result().samples == 234
    assert finish(revised, draw, np.random.default_rng(0)).best["all"] in (3, 4)


def test_the_questions_of_0_2():
    problem = cbai.Problem(
        ["a", "b", "c"],
        ["x", "y"],
        maximize="f",
        constraints={"x": ["1 <= g <= 3", "h < 5%"], "y": ["g <= 1.5 * control + 0.25"]},
        ranges={"h": (0, 1)},
        sigma={"g": 0},
        control="a",
        available={"y": ["a", "b"]},
        cost={"b": 2},
        paired=True,
    )
    assert problem.constraints == {
        "x": ("g >= 1", "g <= 3", "h < 0.05"),
        "y": ("g <= 1.5 * control + 0.25",),
    }
    assert (problem.ranges, problem.available) == ({"h": (0, 1)}, {"y": ("a", "b")})
    assert (problem.control, problem.paired) == ("a", True)
    assert problem.cost.tolist() == [[1, 2, 1]] * 2
    assert problem.replace() == round_trip(problem) == problem != problem.replace(paired=False)
    assert INSTANCE.replace(constraints=["g <= 2"]).best == {"x": "c", "y": "b"}
    paired = cbai.Instance(PROBLEM.replace(paired=True), MEANS, correlation=0.5)
    assert cbai.simulate(paired, "rounds", replications=2, rng=0).correct.all()


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_bare_percentage_beside_the_control_is_a_number_that_is_added():
    problem = cbai.Problem(["a", "b"], maximize="f", control="a", sigma=0)
    problem = problem.replace(constraints=["g <= control + 2%"], sigma=0)
    means = {"f": [[0, 1]], "g": [[0.1, 0.119]]}
    assert cbai.Instance(problem, means).best == {"all": "b"}
    assert cbai.Instance(problem, means | {"g": [[10, 10.03]]}).best == {"all": "a"}


def test_a_study_of_traffic_in_0_2(tmp_path):
    problem = cbai.Problem(["a", "b", "c"], maximize="f", ranges={"f": (0, 1)}, cost={"b": 2})
    study = cbai.Study(problem, budget=1e6)
    assert begins_with(study.split(), "covariate arm share")
    days = {"day": [1, 1, 1], "arm": ["a", "b", "c"], "n": [900] * 3, "f": [0.1, 0.3, 0.1]}
    assert study.tell(days, period="day", count="n") == 2700
    study.withdraw("c")
    users = {"user": [1, 1, 2, 3], "arm": ["a", "a", "b", "?"], "f": [0, 1, 1, 0]}
    with pytest.warns(UserWarning, match="skipped 1"):
        assert study.tell(users, unit="user", skip_unknown=True) == 2
    result = study.result()
    assert (result.best, result.shortfall) == ({"all": "b"}, {"all": 0})
    assert (result.guarantee, result.spent, result.budget) == ("exact", 3603, 1e6)
    assert begins_with(result.differences, "covariate arm metric difference low high")
    assert result.differences.difference.item() == pytest.approx(-0.2, abs=0.001)
    assert result.path.informed[-1].all()
    result.to_html(tmp_path / "report.html")
    assert "<html" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_rule_and_a_threshold_of_ones_own_in_0_2():
    views = []

    def in_turn(view, rng):
        views.append(view)
        return view.counts.argmin()

    options = {"method": in_turn, "threshold": lambda t, delta: 9.0, "budget": 1000, "rng": 0}
    result = cbai.identify(PROBLEM, INSTANCE.sample, **options)
    assert (result.best, result.method, result.guarantee) == (BEST, "in_turn", "heuristic")
    view = views[-1]
    assert isinstance(view, cbai.View) and view.points[1] == ("b", "x")
    assert view.samples == view.counts.sum() and view.means.shape == (2, 3, 2)
    assert view.leaders.tolist() == [0, -1] and view.chi.shape == (len(view.evidence), 6)
    runs = cbai.simulate(INSTANCE, "top-two", replications=2, budget=1000, rng=0)
    assert begins_with(runs, "samples stopped correct spent") and runs.stopped.all()
    curve = cbai.pci_curve(INSTANCE, [500], replications=2, threshold="proven", rng=0)
    assert curve.pci.item() == 1


def test_a_saved_study_of_users_and_days_opens_whole(opened):
    """Every user is remembered in every country, and so is the file."""
    study, log = opened("v2_visits.json"), pd.read_csv(DATA / "v2_visits.csv")
    options = {"covariate": "country", "period": "day", "unit": "user"}
    result = study.result()
    assert (result.samples, result.rounds, result.budget) == (120, 2, 500)
    assert result.table.n.tolist() == [19, 17, 20, 20, 16, 28]
    assert study.tell(DATA / "v2_visits.csv", **options) == 0
    for _, own in log.groupby("country"):
        with pytest.raises(cbai.InputError, match="told before"):
            study.tell(own[:1], **options)
    assert study.tell(log[:1].assign(user=1), **options) == 1 and study.result().rounds == 2


def test_a_checkpoint_keeps_its_budget_until_another_is_given(tmp_path):
    path = shutil.copy(DATA / "v2_checkpoint.json", tmp_path)
    tie = cbai.Instance(cbai.Problem(["a", "b"], maximize="f", sigma=1), {"f": [0, 0]})
    assert cbai.Study.load(path).result().samples == 21
    for budget, samples in [(None, 50), (80, 80), (None, 80), (np.inf, 99)]:
        options = {"checkpoint": path, "budget": budget, "max_samples": 99}
        assert cbai.identify(tie.problem, tie.sample, **options).samples == samples
