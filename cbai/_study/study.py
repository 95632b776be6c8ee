"""Ask and tell, for experiments that take days."""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from cbai._checks import (
    InputError,
    error_rate,
    position,
    require_type,
    spending_limit,
    whole_number,
)
from cbai._model.frames import pair_frame
from cbai._model.problem import Problem
from cbai._results.result import Result
from cbai._rounds.rounds import Rounds
from cbai._rounds.small_budget import warn_of_small_budget
from cbai._samples.rows import Columns
from cbai._study.grouping import end_rounds
from cbai._study.intake import take_in
from cbai._study.reading import Reading
from cbai._study.revise import revised
from cbai._study.saved_file import read_study, write_study
from cbai._study.state import State, new_state

_LEAST_SHARE = 0.1  # of an equal split, for an arm that is still in question


class Study:
    """An experiment in rounds: `ask` what to sample, `tell` what came, and read the `result`.

    A certified answer is wrong with probability at most `delta`, however often you look. That needs
    independent samples, true features (if any), and for each metric a range, or noise that is
    Gaussian or lighter-tailed with the given `sigma`; with estimated noise it is approximate. It
    also needs that **which rows make up a round does not depend on their outcomes**, so a planned
    round counts only once complete. Without features, each covariate completes its own rounds.

    Means may drift from round to round, if all arms shift alike. A fixed limit is then shown for an
    arm's mean over its own samples so far, and the guarantee needs that no arm drifts across it.

    Parameters
    ----------
    budget
        The most that `ask` may plan in all, counting what was told, at the problem's `cost`.

    Attributes
    ----------
    problem : Problem
    delta : float

    Examples
    --------
    >>> instance = cbai.example("two_by_four")
    >>> rng = np.random.default_rng(0)
    >>> study = cbai.Study(instance.problem, delta=0.05)
    >>> plan = study.ask()
    >>> while len(plan):
    ...     rows = []
    ...     for covariate, arm, n in plan.itertuples(index=False):
    ...         for _ in range(n):
    ...             sample = instance.sample(arm, covariate, rng)
    ...             rows.append({"covariate": covariate, "arm": arm, **sample})
    ...     added = study.tell(rows)
    ...     plan = study.ask()
    >>> study.result().best
    {0: 0, 1: 0}
    """

    def __init__(
        self, problem: Problem, delta: float = 0.05, *, budget: float | None = None
    ) -> None:
        require_type("problem", problem, Problem)
        self._state = new_state(problem, error_rate(delta), spending_limit(budget))
        warn_of_small_budget(self._state.rounds.model, self._state.rounds.budget)

    @property
    def problem(self) -> Problem:
        return self._state.problem

    @property
    def delta(self) -> float:
        return self._state.delta

    def ask(self, n: int | None = None) -> pd.DataFrame:
        """What to sample: a row a pair, with the columns ``covariate``, ``arm`` and ``n``.

        Without `n`, it is what each covariate owes of its round, or else its next round. It is
        empty once all are certified, the budget is spent or the linear model is found not to fit.
        While the answer is withheld, no new round is planned: an error gives the reasons.

        With `n`, it is a new round of exactly `n` samples, if the budget allows. What was still
        owed is given up, and the rows that did arrive become evidence. **Give a round up only for a
        reason unrelated to its outcomes**: if bad outcomes are the slow ones, or you disliked what
        came, the guarantee is void. ``ask(0)`` only ends the round, as when the items have run out.

        Examples
        --------
        >>> cbai.Study(cbai.Problem(["a", "b"], maximize="gain")).ask(100)
          covariate arm   n
        0       all   a  50
        1       all   b  50
        """
        total = None if n is None else whole_number("n", n, least=0)
        ending = self._state.rounds.complete()
        if total is not None:
            ending = np.ones_like(ending)
        state = end_rounds(self._state, ending)
        rounds = state.rounds
        if total != 0:
            reasons = state.withheld()
            if not reasons:
                rounds.advance(total)
            elif not rounds.owed().any():
                raise InputError(
                    f"no new round is planned while the answer is withheld. {' '.join(reasons)}"
                )
        self._state = state.with_shares(np.zeros(rounds.model.n_pairs))
        owed = rounds.owed()
        pairs = np.flatnonzero(owed)
        return pair_frame(rounds.model, pairs, {"n": owed[pairs]})

    def split(self) -> pd.DataFrame:
        """How to divide the traffic of the next period: ``covariate``, ``arm`` and ``share``.

        Shares sum to 1 in each covariate; a certified one gives all to its answer. Then `tell`
        whatever came, with ``period=``. Like ``ask(n)``, this ends the open round, but it plans no
        counts. While the answer is withheld, the shares are equal.

        Examples
        --------
        >>> cbai.Study(cbai.Problem(["a", "b"], maximize="gain")).split()
          covariate arm  share
        0       all   a    0.5
        1       all   b    0.5
        """
        if self.problem.paired:
            raise InputError(
                "split divides traffic, but paired arms each get the same items; use ask"
            )
        design = self.problem.design
        state = end_rounds(self._state, np.ones(design.size, bool))
        weights = design.astype(float) if state.withheld() else _weights(state.rounds, design)
        shares = (weights / weights.sum(axis=1, keepdims=True)).ravel()
        pairs = np.flatnonzero(design)
        self._state = state.with_shares(shares)
        return pair_frame(state.rounds.model, pairs, {"share": shares[pairs]})

    def tell(
        self,
        table: Any,
        *,
        arm: str | None = None,
        covariate: str | None = None,
        decimal: str | None = None,
        cumulative: bool | None = None,
        period: str | None = None,
        unit: str | None = None,
        count: str | None = None,
        skip_unknown: bool = False,
        aggregate: Mapping[str, str] | None = None,
        window: int | None = None,
        shares: Any = None,
        dayfirst: bool | None = None,
        name: str | None = None,
        replace: bool = False,
    ) -> int:
        """Add samples, a row each. Returns how many were added.

        A row is new by its `period`, its `unit` or its place in a log that has a `name`. A table
        with none of these may bring only what the plan owes, or a pair's first samples. A planned
        round may come in any pieces; any other table is a round of its own. If any cell is wrong,
        the error names its row and column, and nothing is added.

        Parameters
        ----------
        table
            A DataFrame, a list of dicts, a dict of columns, or the path of a text or ``.xlsx``
            file. It has a column for the arm, the covariate (if there are several) and each metric.
        arm, covariate
            The names of those two columns, if they are called something else.
        decimal
            ``"."`` or ``","``, for numbers such as ``1,234`` that could be read in two ways.
        cumulative
            False says that each summary under `count` holds its own samples, though they look like
            running totals or like an earlier summary.
        period
            A column of days, or other periods. Each is a round, in place of any plan, so that a
            shift common to all arms does no harm. Tell a period once it is over. Told again, it
            adds nothing if it is the same, and is an error if it is not.
        unit
            A column that names the user or item. A unit's rows are one sample, and must come in one
            table. If the problem is paired, units match the arms' rows.
        count
            A column of how many samples a row sums up. A metric's column then holds their mean, and
            ``<metric>_sd`` their standard deviation, unless the metric has a range or a sigma.
        skip_unknown
            Leave out the rows of arms and covariates that are unknown or not available. A warning
            says how many there were.
        aggregate
            By metric, what a unit's rows come to: ``"sum"``, ``"max"``, ``"min"`` or
            ``"mean"``. It must name each metric that differs among a unit's rows. The metric's
            range and sigma are those of that value.
        window
            How many calendar days, or numbered periods, a unit is followed for, its first included.
            It is needed if units come back. Later rows are left out, and the unit counts, in its
            first period, once the window has closed.
        shares
            The split that was intended: by arm, or such a mapping for each covariate. By default,
            that of the last `split`, unless a `window` spans several. Counts that are plainly off
            it withhold the answer.
        dayfirst
            Whether ``03/04/2026`` is in April. It is needed unless a cell of the column shows it.
        name
            The name of a log; by default that of its file. Told again, a log must begin with the
            rows that it had, and only the rest is added. Give each batch of new rows its own name.
        replace
            Take each period whole, in place of the one held, as when late rows have come. It may
            not shrink, and cannot go with `unit`. One from before the last `split` needs `shares`.

        Examples
        --------
        >>> cbai.Study(cbai.Problem(["a", "b"], maximize="gain")).tell([{"arm": "a", "gain": 1.5}])
        1
        """
        before = self._state
        reading = Reading(
            before.rounds.model,
            Columns(arm=arm, covariate=covariate, unit=unit, period=period, count=count),
            decimal=decimal,
            skip_unknown=skip_unknown,
            aggregate=aggregate,
            window=window,
            shares=shares,
            cumulative=cumulative,
            dayfirst=dayfirst,
            name=name,
            replace=replace,
        )
        after = take_in(before, table, reading)
        added = after.rounds.counts().sum() - before.rounds.counts().sum()
        self._state = after
        return int(added)

    def result(self) -> Result:
        """What is known now. Looking is free: it changes neither the study nor its guarantee.

        Examples
        --------
        >>> result = cbai.Study(cbai.Problem(["a", "b"], maximize="gain")).result()
        >>> result.certified, result.best
        (False, {})
        """
        rounds = self._state.rounds
        model = rounds.model
        funds = rounds.budget - model.spend(rounds.counts())
        dearest = model.cost[model.geometry.design].max()
        return self._state.result(capped=funds < dearest)

    def revise(self, problem: Problem, *, budget: float | None = None) -> "Study":
        """A new study with every sample, under other tolerances, limits, features or noise.

        The problem may have more arms, in any order. A `budget` replaces the study's.

        The guarantee is for a question chosen on its merits. Trying several until one gives a
        welcome answer can cost up to δ for each. More arms share δ more ways, so every bound widens
        a little. Without features, the results so far may suggest which arms to add.

        Examples
        --------
        >>> study = cbai.Study(cbai.Problem(["a", "b"], maximize="gain", sigma=1))
        >>> _ = study.tell({"arm": ["a", "b"] * 50, "gain": [1.0, 0.9] * 50})
        >>> study.revise(study.problem.replace(tolerance={"gain": 0.6})).result().best
        {'all': 'a'}
        """
        require_type("problem", problem, Problem)
        limit = self._state.rounds.budget if budget is None else spending_limit(budget)
        return self._of(revised(self._state, problem, limit))

    def withdraw(self, arm: Any, covariate: Any = None) -> None:
        """Withdraw an arm, from one covariate or all, **for a reason unrelated to outcomes**.

        The other arms keep their samples, and the bar that they must pass stays where it was.

        Examples
        --------
        >>> study = cbai.Study(cbai.Problem(["a", "b", "c"], maximize="gain"))
        >>> study.withdraw("b")
        >>> study.ask().arm.tolist()
        ['a', 'c']
        """
        problem = self.problem
        position("arm", arm, problem.arms)
        available = dict.fromkeys(problem.covariates, problem.arms)
        available.update(problem.available or {})
        covariates = problem.covariates
        if covariate is not None:
            position("covariate", covariate, problem.covariates)
            covariates = (covariate,)
        for where in covariates:
            available[where] = tuple(other for other in available[where] if other != arm)
        narrower = problem.replace(available=available)
        self._state = revised(self._state, narrower, self._state.rounds.budget)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole study as JSON. If that fails, an earlier file at `path` stays whole.

        A file that has changed since this study loaded or saved it is not overwritten, and nor is
        another study. Saves to one path take turns, under a lock.

        Examples
        --------
        >>> cbai.Study(cbai.Problem([1, 2.5], maximize="gain"), delta=0.01).save("study.json")
        """
        self._state = write_study(path, self._state)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Study":
        """Open a saved study or a checkpoint of :func:`identify`, to go on as if never stopped.

        Examples
        --------
        >>> cbai.Study(cbai.Problem([1, 2.5], maximize="gain")).save("doses.json")
        >>> cbai.Study.load("doses.json").problem.arms
        (1, 2.5)
        """
        return cls._of(read_study(path))

    def __repr__(self) -> str:
        rounds = self._state.rounds
        return f"<Study: {rounds.counts().sum():,} samples told, {rounds.owed().sum():,} owed>"

    @classmethod
    def _of(cls, state: State) -> "Study":
        study = cls(state.problem, state.delta)
        study._state = state
        return study


def _weights(rounds: Rounds, design: np.ndarray) -> np.ndarray:
    """(covariates, arms): numbers in proportion to which each covariate's traffic is divided."""
    n_covariates, n_arms = design.shape
    wanted = rounds.allocation(np.ones(n_covariates, bool))
    weights = wanted.shares.reshape(design.shape)
    essential = wanted.essential.reshape(design.shape)
    least = _LEAST_SHARE * weights.sum(axis=1, keepdims=True) / n_arms
    least = np.maximum(least, 1e-9)
    weights = np.where(essential, np.maximum(weights, least), weights)

    # A covariate that needs no samples gives all to its answer or, failing that, to all arms alike.
    leaders = rounds.assessed().standing.leaders
    answers = design & (np.arange(n_arms) == leaders[:, None])
    for fallback in (answers, design):
        has_weights = weights.any(axis=1, keepdims=True)
        weights = np.where(has_weights, weights, fallback)
    return weights
