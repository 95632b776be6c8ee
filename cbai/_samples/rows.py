"""A user's table, read as samples of a problem's pairs."""

import hashlib
import warnings
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbai._checks import InputError
from cbai._model.labelled import SOLE_COVARIATE
from cbai._model.limits import formula_hint
from cbai._model.model import Model
from cbai._samples.summaries import read_summaries, totals_among
from cbai._tables.table import Table, open_table

_SKIP_THEM = "To leave such rows out, pass skip_unknown=True"
_FILL_IT = (
    ". Fill in what happened, such as 0 for the revenue of a user who bought nothing: "
    "{}. Leaving such rows out would bias the answer"
)


class Columns(NamedTuple):
    """The names of the columns that are not metrics."""

    arm: str | None = None
    covariate: str | None = None
    unit: str | None = None
    period: str | None = None
    count: str | None = None  # type: ignore[assignment]

    @property
    def arm_header(self) -> str:
        return "arm" if self.arm is None else self.arm

    @property
    def covariate_header(self) -> str:
        return "covariate" if self.covariate is None else self.covariate


class Rows(NamedTuple):
    """Without such a column, every row has the unit 0, the period 0 and a count of 1."""

    table: Table  # to name a row in an error
    pairs: np.ndarray
    values: np.ndarray  # (rows, metrics), as is sd; NaN where not measured or not given
    sd: np.ndarray
    counts: np.ndarray
    units: np.ndarray
    periods: np.ndarray  # positions in `period_names`
    period_names: Sequence[str] = ("",)
    unknown: int = 0  # how many rows were left out for an unknown label

    def take(self, rows: np.ndarray) -> "Rows":
        """The rows at these positions, or under this mask."""
        at = np.flatnonzero(rows) if rows.dtype == bool else rows
        return self._replace(
            table=self.table.take(at),
            pairs=self.pairs[at],
            values=self.values.take(at, axis=0),
            sd=self.sd.take(at, axis=0),
            counts=self.counts[at],
            units=self.units[at],
            periods=self.periods[at],
        )

    def counts_by_pair(self, model: Model) -> np.ndarray:
        """How many samples the rows hold of each pair."""
        return np.bincount(self.pairs, weights=self.counts, minlength=model.n_pairs)

    def by_period(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each period's name and the positions of its rows, with the periods in their order."""
        order = np.argsort(self.periods, kind="stable")
        cuts = np.flatnonzero(np.diff(self.periods[order])) + 1
        for positions in np.split(order, cuts):
            yield self.period_names[self.periods[positions[0]]], positions


def digests(names: list[str]) -> np.ndarray:
    """53 bits for each name, exact in a float. Saved studies hold these: never change them."""
    hashed = [hashlib.blake2b(name.encode(), digest_size=7).digest() for name in names]
    return np.array(hashed, "S8").view("<i8") >> 3


def read_rows(
    model: Model, given: Any, columns: Columns, decimal: str | None, skip_unknown: bool
) -> Rows:
    """Read and check a whole table. The first cell that is wrong raises, by row and column."""
    for argument, name in columns._asdict().items():
        if not (pd.api.types.is_scalar(name) or isinstance(name, tuple)):
            raise InputError(
                f"{argument}= must be the name of one column; got a {type(name).__name__}. "
                "Add the values to the table as one column, and pass its name"
            )
    if model.paired and columns.unit is None:
        raise InputError("the problem is paired, so unit= must name the column of shared items")
    if columns.unit is not None and columns.count is not None:
        raise InputError("unit= and count= exclude each other: a summary has no single unit")
    table = open_table(given, _wanted(model, columns), decimal)
    if table.path is None and not table.headers:  # An empty list has no columns to check.
        return _single_samples(table, np.empty(0, np.int64), np.empty((0, len(model.metrics))))
    size = len(table)
    table, pairs = _read_pairs(model, table, columns, skip_unknown)
    needed = model.measured[pairs] & model.offered[pairs, None]
    for m, metric in enumerate(model.metrics):
        hint = formula_hint(metric)
        if hint and not table.has(metric) and needed[:, m].any():
            raise InputError(f"{table.source} has no column {metric!r}.{hint}")
    if columns.count is None:
        values = table.numbers(model.metrics, needed, remedy=_FILL_IT)
        outside = model.out_of_range(values)
        if outside:
            row, m, complaint = outside
            table.refuse(row, model.metrics[m], complaint)
        rows = _single_samples(table, pairs, values)
    else:
        means, sd, counts = read_summaries(model, table, pairs, columns.count)
        rows = _single_samples(table, pairs, means)._replace(sd=sd, counts=counts)
        rows = rows.take(counts > 0)
    if columns.unit is not None:
        codes, names = rows.table.identifiers(columns.unit)
        rows = rows._replace(units=digests(names)[codes])
    return rows._replace(unknown=size - len(table))


def _single_samples(table: Table, pairs: np.ndarray, values: np.ndarray) -> Rows:
    sd = np.zeros(values.shape)
    ones = np.ones(len(pairs), np.int64)
    zeros = np.zeros(len(pairs), np.int64)
    return Rows(table, pairs, values, sd, counts=ones, units=zeros, periods=zeros)


def _wanted(model: Model, columns: Columns) -> list[str]:
    """The headers of the columns that may be used."""
    wanted = [columns.arm_header, columns.covariate_header, *model.metrics]
    wanted += [name for name in (columns.unit, columns.period, columns.count) if name is not None]
    if columns.count is not None:
        wanted += [f"{metric}_sd" for metric in model.metrics]
    return wanted


def _read_pairs(
    model: Model, table: Table, columns: Columns, skip_unknown: bool
) -> tuple[Table, np.ndarray]:
    """The rows that are kept, and their pairs."""
    arm = columns.arm_header
    covariate = columns.covariate_header
    arms = table.labels(arm, model.arms, "arm", lenient=skip_unknown, remedy=_SKIP_THEM)
    covariates = np.zeros_like(arms)
    needs_column = len(model.covariates) > 1 or columns.covariate is not None
    has_label = model.covariates != (SOLE_COVARIATE,)
    if needs_column or (has_label and table.has(covariate)):
        covariates = table.labels(
            covariate, model.covariates, "covariate", lenient=skip_unknown, remedy=_SKIP_THEM
        )
    known = (arms >= 0) & (covariates >= 0)
    if columns.period is not None and table.has(columns.period):
        totals = known & totals_among(table.cells(columns.period))
        if totals.any() and not skip_unknown:
            complaint = f"a row of totals would count the other rows twice. {_SKIP_THEM}"
            table.refuse(int(totals.argmax()), columns.period, complaint)
        known &= ~totals
    pairs = covariates * len(model.arms) + arms
    if known.all():
        return table, pairs
    return table.take(known), pairs[known]


def on_offer(
    model: Model, rows: Rows, columns: Columns, skip_unknown: bool, *, stacklevel: int
) -> Rows:
    """Refuse or leave out the rows of pairs that are not available, and report all left out.

    `stacklevel` leads from here to the user's call, as in `warnings.warn`.
    """
    stray = ~model.offered[rows.pairs]
    if stray.any() and not skip_unknown:
        row = int(stray.argmax())
        complaint = f"{model.name(rows.pairs[row])} is not available. {_SKIP_THEM}"
        rows.table.refuse(row, columns.arm_header, complaint)
    skipped = rows.unknown + stray.sum()
    if skipped:
        warnings.warn(
            f"{rows.table.source}: skipped {skipped:,} of {rows.unknown + len(stray):,} rows, "
            "which are totals, or whose arm or covariate is unknown or not available",
            stacklevel=stacklevel,
        )
    return rows.take(~stray) if stray.any() else rows
