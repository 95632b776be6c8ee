"""Running a method on the user's own simulator."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from cbai._checks import InputError, Seed, require_type, root_seed, stream
from cbai._model.problem import Problem
from cbai._model.source import additive_source
from cbai._results.result import Result
from cbai._running.options import Options, check_executor, check_options, in_order, progress_bar
from cbai._running.sampler import Sampler, SamplerError, draw_one, draw_piece
from cbai._sequential.run import Rule, Run
from cbai._study.moments import add_moments
from cbai._study.saved import as_path
from cbai._study.study import Study

_SECONDS_BETWEEN_SAVES = 30
_LARGEST_PIECE = 65_536


def identify(
    problem: Problem,
    sample: Callable[..., Any],
    delta: float = 0.05,
    *,
    rng: Seed = None,
    method: str = "rounds",
    threshold: str | None = None,
    max_samples: int | None = None,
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
        its randomness from `rng`.
    delta
        The accepted probability of a wrong answer for any covariate, between 0 and 0.5. The
        assumptions are those of :class:`Study`; per-sample rules also need independent metrics.
    rng
        A seed or a NumPy generator. One seed gives one run, with or without an executor.
    method
        ``"rounds"``, or a per-sample rule, which needs the problem's `sigma`: ``"dsr"`` (the
        paper's), ``"exact"``, ``"track-and-stop"``, ``"uniform"``, ``"greedy"``,
        ``"optimality-only"`` or ``"feasibility-only"``.
    threshold
        For per-sample rules: ``"heuristic"`` (their default, with no proof) or ``"proven"``.
    max_samples
        Where to give up and report the close calls. By default the largest of a million, 10,000
        per parameter and 20,000 log(1/δ); ten times that for a per-sample rule's proven threshold.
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
        If `sample` fails. It carries the result so far.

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
    options = check_options(problem, method, delta, threshold, max_samples, record)
    check_executor(executor)
    if checkpoint is not None and method != "rounds":
        raise InputError(f"checkpoint needs method='rounds'; got method={method!r}")
    sampler, seed = Sampler(sample, problem.metrics, bool(vectorized)), root_seed(rng)
    with progress_bar(progress, "samples") as bar:
        if method != "rounds":
            return _one_at_a_time(problem, sampler, options, seed, executor, bar)
        path = None if checkpoint is None else as_path(checkpoint)
        study = _new_or_resumed(problem, options.delta, path)
        study._seed = seed if study._seed is None else study._seed
        return _in_rounds(study, sampler, options.cap, executor, path, bar)


def _one_at_a_time(
    problem: Problem,
    sampler: Sampler,
    options: Options,
    seed: int,
    executor: Executor | None,
    bar: tqdm,
) -> Result:
    rule = Rule(problem, options.method, options.delta, options.threshold)
    run, users_rng, own_rng = Run(rule, options.record), stream(seed, 0), stream(seed, 1)
    as_given = additive_source(0 * rule.setup.variance, np.ones_like(rule.setup.variance))
    while not run.stopped and run.samples < options.cap:
        job = (sampler, problem._labels_of(run.next_pair), users_rng)
        try:
            [(values, users_rng)] = in_order(executor, draw_one, [job])
        except SamplerError as error:
            error.result = run.result(capped=False)
            raise
        run.feed(as_given, problem._criteria.orient(values), own_rng.random(1))
        bar.update()
    return run.result(capped=not run.stopped)


def _new_or_resumed(problem: Problem, delta: float, path: Path | None) -> Study:
    if path is None or not path.exists():
        return Study(problem, delta)
    study = Study.load(path)
    if differences := study.problem._differences(problem) + ["delta"] * (study.delta != delta):
        raise InputError(
            f"checkpoint {path.name} is from another problem: it differs in "
            f"{', '.join(differences)}. Use another path, or see Study.revise"
        )
    return study


def _in_rounds(
    study: Study,
    sampler: Sampler,
    cap: int,
    executor: Executor | None,
    path: Path | None,
    bar: tqdm,
) -> Result:
    bar.update(study._samples())
    while True:
        if not study._owed().any():
            study._begin_round(cap=cap)
        if path is not None:
            study.save(path)
        owed = int(study._owed().sum())
        if owed == 0 or study._samples() + owed > cap:
            return study._result(capped=not study._closed.finished)
        decided = study._closed.standing.certified
        bar.set_postfix_str(f"{decided.sum()} of {len(decided)} certified", refresh=False)
        try:
            _finish_round(study, sampler, executor, path, bar)
        except BaseException as error:  # Ctrl-C too
            if path is not None:
                study.save(path)
            if isinstance(error, SamplerError):
                error.result = study._result()
            raise


def _finish_round(
    study: Study, sampler: Sampler, executor: Executor | None, path: Path | None, bar: tqdm
) -> None:
    """Draw what is owed, in pieces that depend on the plan alone, each from its own stream."""
    planned, told, number = study._planned, study._told(), len(study._closed.rounds)
    least, pieces_wanted = (256, 8) if sampler.vectorized else (4, 64)
    size = min(max(int(planned.sum()) // pieces_wanted, least), _LARGEST_PIECE)
    pieces = [
        (pair, first)
        for pair in np.flatnonzero(planned > told).tolist()
        for first in range(told[pair], planned[pair], size)
    ]
    labels_of, seed = study.problem._labels_of, study._seed
    jobs = (
        (sampler, labels_of(p), min(size, int(planned[p]) - first), seed, (number, p, first))
        for p, first in pieces
    )
    saved_at = time.monotonic()
    with closing(in_order(executor, draw_piece, jobs)) as results:
        for (pair, _), moments in zip(pieces, results):
            add_moments(study._open, np.array([pair]), np.array(moments))
            bar.update(int(moments[0, 0, 0]))
            if path is not None and time.monotonic() > saved_at + _SECONDS_BETWEEN_SAVES:
                study.save(path)
                saved_at = time.monotonic()
