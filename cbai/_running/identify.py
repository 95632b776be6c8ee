"""Running a method on the user's own simulator."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from typing import Any

import numpy as np

from cbai._checks import InputError, Seed, as_path, require_type, root_seed, stream
from cbai._model.problem import Problem, arguments_of, differences, model_of
from cbai._results.result import Result, build_result
from cbai._rounds.small_budget import warn_of_small_budget
from cbai._rules.per_sample import PerSample
from cbai._rules.rule import Rule
from cbai._running.calls import InPieces, OneByOne
from cbai._running.checked_rule import CheckedRule
from cbai._running.loop import check_executor, progress_bar, run
from cbai._running.options import Options, check_options
from cbai._running.sampler import Sampler, SamplerError
from cbai._study.revise import revised
from cbai._study.saved_file import read_study
from cbai._study.state import State, new_state


def identify(
    problem: Problem,
    sample: Callable[..., Any],
    delta: float = 0.05,
    *,
    rng: Seed = None,
    method: str | Callable[..., int] = "rounds",
    threshold: str | Callable[[int, float], float] | None = None,
    max_samples: int | None = None,
    budget: float | None = None,
    vectorized: bool = False,
    executor: Executor | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
    record: bool | Sequence[int] = False,
    progress: bool | None = None,
) -> Result:
    """Sample a simulator until the best feasible arm of every covariate is certified.

    Parameters
    ----------
    problem
        The question.
    sample
        ``sample(arm, covariate, rng) -> {metric: value}``: one independent run, which takes all of
        its randomness from `rng`. If the problem is paired, the k-th call of a round gets an `rng`
        in the same state for each arm of a covariate.
    delta
        The accepted probability of a wrong answer for any covariate, between 0 and 0.5. The
        assumptions are those of :class:`Study`; per-sample rules also need independent metrics.
        Every method goes on until the samples bear out `sigma` and the linear model, if any.
    rng
        A seed or a NumPy generator. One seed gives one run, with or without an executor.
    method
        ``"rounds"``, or a per-sample rule, which needs the problem's `sigma`: ``"dsr"`` (the
        paper's), ``"exact"``, ``"track-and-stop"``, ``"uniform"``, ``"greedy"``, ``"top-two"``,
        ``"optimality-only"`` or ``"feasibility-only"``. Or your own: a subclass of :class:`DSR`,
        or ``rule(view, rng)``, which returns an index into the points of a :class:`View`.
    threshold
        For per-sample rules: ``"proven"`` (the default, which holds for any rule), ``"heuristic"``
        (the field's custom, which takes fewer samples and can err more often than `delta`), or your
        own ``threshold(t, delta)``, which must depend on nothing else, since it is tabulated ahead.
    max_samples
        Where to give up and report the close calls. By default the largest of a million, 10,000
        per parameter and 20,000 log(1/δ); ten times that for a per-sample rule's proven threshold.
    budget
        The most to spend, at the problem's `cost`. It is never passed. A checkpoint's own holds
        until another is given; ``math.inf`` lifts it.
    vectorized
        If True, ``sample(arm, covariate, n, rng) -> {metric: n values}``.
    executor
        Any ``concurrent.futures.Executor``, to make a round's calls in parallel.
    checkpoint
        For ``"rounds"``: a file in which the run is saved as it goes. If it exists, the run resumes
        from it, with the seed stored there. Delete it after changing what the sampler simulates.
    record
        For per-sample rules: keep ``result.path``, at the given sample counts or, if True, each
        time that they have grown by 2%. ``"rounds"`` always has a path.
    progress
        Show a progress bar. By default it appears after a few seconds.

    Raises
    ------
    SamplerError
        If `sample` fails or, under a per-sample rule, scatters plainly more than `sigma` says. It
        carries the result so far.

    Examples
    --------
    >>> problem = cbai.Problem([1, 2, 3], maximize="gain", constraints=["risk <= 2.5"])
    >>> def sample(arm, covariate, rng):
    ...     return {"gain": rng.normal(arm), "risk": rng.exponential(arm)}
    >>> cbai.identify(problem, sample, rng=0).best
    {'all': 2}
    """
    require_type("problem", problem, Problem)
    if not callable(sample):
        raise InputError(f"sample must be a function (arm, covariate, rng); got {sample!r}")
    model = model_of(problem)
    path = None if checkpoint is None else as_path(checkpoint)
    saved = read_study(path) if path is not None and path.exists() else None
    if budget is None and saved is not None:
        budget = saved.rounds.budget
    options = check_options(
        model,
        method,
        delta,
        threshold=threshold,
        max_samples=max_samples,
        budget=budget,
        record=record,
    )
    check_executor(executor)
    sampler = Sampler(model, sample, bool(vectorized))
    seed = root_seed(rng)
    rule = options.rule
    if rule is not None and checkpoint is not None:
        raise InputError(f"checkpoint needs method='rounds'; got method={rule.name!r}")
    warn_of_small_budget(model, options.budget)
    with progress_bar(progress, "samples") as bar:
        if rule is None:
            state = _new_or_resumed(problem, options, seed, saved)
            return _in_rounds(InPieces(sampler, state, executor, path, bar))
        calls = OneByOne(sampler, stream(seed, 0), executor, bar)
        return _by_rule(problem, rule, options, stream(seed, 1), calls)


def _in_rounds(calls: InPieces) -> Result:
    with calls.saving():
        try:
            run(calls.state.rounds, calls)
            calls.sampler.finish()
        except SamplerError as error:
            error.result = calls.current().result(capped=False)
            raise
        return calls.current().result(capped=True)


def _by_rule(
    problem: Problem, rule: Rule, options: Options, rng: np.random.Generator, calls: OneByOne
) -> Result:
    """`rng` is for the rule's own choices."""
    unchecked = PerSample(rule, [rng], options.cap, options.budget, options.record, ahead=False)
    method = CheckedRule(unchecked)

    def result(capped: bool) -> Result:
        return build_result(
            problem,
            method,
            rule.name,
            options.delta,
            capped=capped,
            budget=options.budget,
            path=unchecked.path(0),
            withheld=calls.sampler.doubts + calls.sampler.misread,
        )

    try:
        run(method, calls)
        calls.sampler.finish()
    except SamplerError as error:
        error.result = result(capped=False)
        raise
    return result(capped=True)


def _new_or_resumed(problem: Problem, options: Options, seed: int, saved: State | None) -> State:
    state = saved or new_state(problem, options.delta, options.budget)
    differing = [] if saved is None else differences(saved.problem, problem)
    if state.delta != options.delta:
        differing.append("delta")
    if differing:
        raise InputError(
            f"checkpoint is from another problem: it differs in {', '.join(differing)}. Use "
            "another path or, to keep its samples under the same delta, first run "
            "cbai.Study.load(path).revise(problem).save(path)"
        )
    if arguments_of(state.problem)["constraints"] != arguments_of(problem)["constraints"]:
        state = revised(state, problem, options.budget)  # the same limits, spelled another way
    reasons = state.withheld()
    if reasons:
        raise InputError(f"checkpoint can give no answer. {' '.join(reasons)}")
    state.rounds.cap = options.cap
    state.rounds.budget = options.budget
    if state.seed is None:
        state = state._replace(seed=seed)
    return state
