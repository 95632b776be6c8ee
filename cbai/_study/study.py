"""Ask and tell, for experiments that take days."""

import os
import warnings
from typing import Any

import numpy as np
import pandas as pd

from cbai._checks import InputError, error_rate, position, require_type, whole_number
from cbai._model.frames import pair_frame
from cbai._model.problem import Problem
from cbai._model.tables import read_rows
from cbai._results.result import Result
from cbai._study.evidence import Evidence, sparse_round
from cbai._study.moments import COUNT, add_moments, no_moments, summarise
from cbai._study.retold import Batch, fingerprints, new_rows, place_of
from cbai._study.saved import Contents, read_study, write_study


class Study:
    """An experiment in rounds: `ask` what to sample, `tell` what came, and read the `result`.

    A certified answer is wrong with probability at most `delta`, however often you look. That needs
    independent samples, true features (if any), and noise that is Gaussian or lighter-tailed with
    the given `sigma`; with estimated noise it is approximate. It also needs that **which rows make
    up a round does not depend on their outcomes**, so a planned round counts only once complete.

    Attributes
    ----------
    problem : Problem
    delta : float

    Examples
    --------
    >>> instance, rng = cbai.example("two_by_four"), np.random.default_rng(0)
    >>> study = cbai.Study(instance.problem, delta=0.05)
    >>> while len(plan := study.ask()):
    ...     _ = study.tell([{"covariate": c, "arm": a, **instance.sample(a, c, rng)}
    ...                     for c, a, n in plan.itertuples(index=False) for _ in range(n)])
    >>> study.result().best
    {0: 0, 1: 0}
    """

    def __init__(self, problem: Problem, delta: float = 0.05) -> None:
        require_type("problem", problem, Problem)
        self._closed = Evidence(problem, error_rate(delta))
        self._open = no_moments(problem._n_pairs, len(problem.metrics))
        self._planned = np.zeros(problem._n_pairs, np.int64)
        self._batches: tuple[Batch, ...] = ()
        self._seed: int | None = None  # of the `identify` run that this study is a checkpoint of

    @property
    def problem(self) -> Problem:
        return self._closed.problem

    @property
    def delta(self) -> float:
        return self._closed.delta

    def ask(self, n: int | None = None) -> pd.DataFrame:
        """What to sample: a row a pair, with the columns ``covariate``, ``arm`` and ``n``.

        Without `n`, it is what is still owed of this round, or else a new round. It is empty once
        every covariate is certified, or the linear model is found not to fit.

        With `n`, it is a new round of exactly `n` samples. What was still owed is given up, and the
        rows that did arrive become evidence. **Give a round up only for a reason unrelated to its
        outcomes**: if bad outcomes are the slow ones, or you disliked what came, the guarantee is
        void.

        Examples
        --------
        >>> cbai.Study(cbai.Problem(["a", "b"], maximize="gain")).ask(100)
          covariate arm   n
        0       all   a  50
        1       all   b  50
        """
        total = None if n is None else whole_number("n", n)
        if total is not None and self._owed().any() and self._open.any():
            warnings.warn(
                f"giving up {self._owed().sum():,} owed samples; the guarantee holds only if the "
                "reason is unrelated to their outcomes",
                stacklevel=2,
            )
        if total is not None or not self._owed().any():
            self._begin_round(total)
        pairs = np.flatnonzero(owed := self._owed())
        return pair_frame(self.problem, pairs, {"n": owed[pairs]})

    def tell(
        self,
        table: Any,
        *,
        arm: str | None = None,
        covariate: str | None = None,
        decimal: str | None = None,
        cumulative: bool | None = None,
    ) -> int:
        """Add samples, a row each, in any order and in any pieces. Returns how many were added.

        Rows pool into the open round until the next `ask` begins another. If any cell is wrong,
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
            Rows that a *file* has brought before are skipped. Where a match could be chance, an
            error asks you to say whether the file holds earlier rows (True) or only new ones
            (False). Rows passed in memory are always new.

        Examples
        --------
        >>> cbai.Study(cbai.Problem(["a", "b"], maximize="gain")).tell([{"arm": "a", "gain": 1.5}])
        1
        """
        position("cumulative", cumulative, [None, True, False])
        pairs, values, path = read_rows(self.problem, table, arm, covariate, decimal)
        batches = self._batches
        if path is not None:
            rows = fingerprints(pairs, values)
            new = new_rows(batches, path, pairs, rows, cumulative)
            pairs, values = pairs[new], values[new]
            batches += (Batch(place_of(path), path.name, rows[new]),) if len(new) else ()
        told, counts = np.unique(pairs, return_counts=True)
        moments = self._open.copy()
        add_moments(moments, told, summarise(counts, values[np.argsort(pairs, kind="stable")]))
        self._open, self._batches = moments, batches
        return len(pairs)

    def result(self) -> Result:
        """What is known now. Looking is free: it changes neither the study nor its guarantee.

        Examples
        --------
        >>> result = cbai.Study(cbai.Problem(["a", "b"], maximize="gain")).result()
        >>> result.certified, result.best
        (False, {})
        """
        return self._result()

    def revise(self, problem: Problem) -> "Study":
        """A new study with the same samples, under other tolerances, limits, features or `sigma`.

        The guarantee is for a question chosen on its merits. Trying several until one gives a
        welcome answer can cost up to δ for each.

        Examples
        --------
        >>> study = cbai.Study(cbai.Problem(["a", "b"], maximize="gain", sigma=1))
        >>> _ = study.tell({"arm": ["a", "b"] * 50, "gain": [1.0, 0.9] * 50})
        >>> study.revise(study.problem.replace(tolerance={"gain": 0.6})).result().best
        {'all': 'a'}
        """
        require_type("problem", problem, Problem)
        for name in ("arms", "covariates", "metrics"):
            if (new := getattr(problem, name)) != (old := getattr(self.problem, name)):
                raise InputError(f"problem must have the study's {name}, {old}; got {new}")
        used = self._closed.counts + self._told() + self._planned > 0
        if (outside := used & ~problem.design.ravel()).any():
            raise InputError(f"problem: its design leaves out {problem._name(outside.argmax())}")
        return self._from_contents(self._contents()._replace(problem=problem))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole study as JSON. If that fails, an earlier file at `path` stays whole.

        Examples
        --------
        >>> cbai.Study(cbai.Problem([1, 2.5], maximize="gain"), delta=0.01).save("study.json")
        """
        write_study(path, self._contents())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Study":
        """Open a saved study or a checkpoint of :func:`identify`, to go on as if never stopped.

        Examples
        --------
        >>> cbai.Study(cbai.Problem([1, 2.5], maximize="gain")).save("study.json")
        >>> cbai.Study.load("study.json").problem.arms
        (1, 2.5)
        """
        return cls._from_contents(read_study(path))

    def __repr__(self) -> str:
        return f"<Study: {self._samples():,} samples told, {self._owed().sum():,} owed>"

    def _told(self) -> np.ndarray:
        return self._open[:, 0, COUNT].astype(np.int64)

    def _owed(self) -> np.ndarray:
        return np.maximum(self._planned - self._told(), 0)

    def _samples(self) -> int:
        return self._closed.samples + int(self._told().sum())

    def _begin_round(self, total: int | None = None, cap: float = np.inf) -> None:
        """Close the open round, and plan the next unless the study is finished or at `cap`."""
        closed = self._closed.plus(sparse_round(self._open))
        planned = np.zeros_like(self._planned)
        if total is not None or not (closed.finished or closed.samples >= cap):
            planned = closed.plan(total, cap - closed.samples)
        vars(self).update(_closed=closed, _open=np.zeros_like(self._open), _planned=planned)

    def _result(self, **fields: Any) -> Result:
        if self._owed().any():
            return self._closed.result(self._told(), **fields)
        return self._closed.plus(sparse_round(self._open)).result(0 * self._planned, **fields)

    def _contents(self) -> Contents:
        rounds = (*self._closed.rounds, sparse_round(self._open))
        return Contents(self.problem, self.delta, rounds, self._planned, self._batches, self._seed)

    @classmethod
    def _from_contents(cls, contents: Contents) -> "Study":
        study = cls(contents.problem, contents.delta)
        *closed, (pairs, moments) = contents.rounds
        study._closed, study._open[pairs] = study._closed.plus(*closed), moments
        study._planned, study._batches = contents.planned, contents.batches
        study._seed = contents.seed
        return study
