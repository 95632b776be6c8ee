"""A user's table, read as samples of a problem's pairs."""

import hashlib
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbai._checks import InputError
from cbai._model.labelled import SOLE_COVARIATE
from cbai._model.limits import formula_hint
from cbai._model.model import Model
from cbai._tables.table import Table, open_table

_SKIP_THEM = "To leave such rows out, pass skip_unknown=True"


class Columns(NamedTuple):
    """The names of the columns that are not metrics."""

    arm: str | None = None
    covariate: str | None = None
    unit: str | None = None
    period: str | None = None
    count: str | None = None  # type: ignore[assignment]


class Rows(NamedTuple):
    """Without such a column, every row has the unit 0, the period 0 and a count of 1."""

    table: Table  # to name a row in an error
    pairs: np.ndarray
    values: np.ndarray  # (rows, metrics), as is sd; NaN where not measured or not given
    sd: np.ndarray
    counts: np.ndarray
    units: np.ndarray
    periods: np.ndarray
    unknown: int = 0  # how many rows were left out for an unknown label

    def take(self, rows: np.ndarray) -> "Rows":
        pairs, values, sd, counts, units, periods = (column[rows] for column in self[1:-1])
        return Rows(self.table.take(rows), pairs, values, sd, counts, units, periods, self.unknown)


def digests(names: list[str]) -> np.ndarray:
    """53 bits for each name, exact in a float. Saved studies hold these: never change them."""
    hashed = (hashlib.blake2b(name.encode(), digest_size=7).digest() for name in names)
    return np.array([int.from_bytes(digest, "little") >> 3 for digest in hashed], np.int64)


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
    named = [columns.arm or "arm", columns.covariate or "covariate", *filter(None, columns[2:])]
    sd_names = [f"{metric}_sd" for metric in model.metrics if columns.count is not None]
    table = open_table(given, [*named, *model.metrics, *sd_names], decimal)
    if not len(table.headers):
        nothing, values = np.empty(0, np.int64), np.empty((0, len(model.metrics)))
        return Rows(table, nothing, values, values, nothing, nothing, nothing)
    size = len(table)
    table, pairs = _read_pairs(model, table, columns, skip_unknown)
    needed = model.measured[pairs] & model.offered[pairs, None]
    for metric, wanted in zip(model.metrics, needed.any(axis=0)):
        if wanted and not table.has(metric) and (hint := formula_hint(metric)):
            raise InputError(f"{table.source} has no column {metric!r}.{hint}")
    zeros = np.zeros(len(table), np.int64)
    if columns.count is None:
        values = table.numbers(model.metrics, needed)
        rows = Rows(
            table, pairs, values, np.broadcast_to(0.0, values.shape), zeros + 1, zeros, zeros
        )
        if outside := model.out_of_range(values):
            table.refuse(outside[0], model.metrics[outside[1]], outside[2])
        header = table.likely_count([*named, *model.metrics])
        # Rows made from a plan may still carry its n, which counts them.
        if header and not (header == "n" and _counts_its_rows(table, pairs)):
            warnings.warn(
                f"{table.source} has a column {header!r} that looks like a count, yet each row is "
                f"taken as one sample. If the rows are summaries, pass count={header!r}",
                stacklevel=3,
            )
    else:
        rows = Rows(
            table, pairs, *_read_summaries(model, table, pairs, columns.count), zeros, zeros
        )
        rows = rows.take(np.flatnonzero(rows.counts))
    if columns.unit is not None:
        codes, names = rows.table.identifiers(columns.unit)
        rows = rows._replace(units=digests(names)[codes])
    return rows._replace(unknown=size - len(table))


def _counts_its_rows(table: Table, pairs: np.ndarray) -> bool:
    listed = table.numbers(["n"], np.zeros((len(pairs), 1), bool))[:, 0]
    return np.array_equal(listed, np.bincount(pairs)[pairs])


def _read_pairs(
    model: Model, table: Table, columns: Columns, skip_unknown: bool
) -> tuple[Table, np.ndarray]:
    """The rows that are kept, and their pairs."""
    arm, covariate = columns.arm or "arm", columns.covariate or "covariate"
    arms = table.labels(arm, model.arms, "arm", lenient=skip_unknown, remedy=_SKIP_THEM)
    covariates = np.zeros_like(arms)
    alone = len(model.covariates) == 1 and columns.covariate is None
    if not alone or (table.has(covariate) and model.covariates != (SOLE_COVARIATE,)):
        covariates = table.labels(
            covariate, model.covariates, "covariate", lenient=skip_unknown, remedy=_SKIP_THEM
        )
    known = (arms >= 0) & (covariates >= 0)
    if columns.period is not None and table.has(columns.period):
        totals = table.matches(columns.period, "(grand )?totals?|all")
        totals &= not totals.all()  # Alone, they sum up nothing else.
        if (known & totals).any() and not skip_unknown:
            complaint = f"a row of totals would count the other rows twice. {_SKIP_THEM}"
            table.refuse(int(totals.argmax()), columns.period, complaint)
        known &= ~totals
    return table if known.all() else table.take(known), (covariates * len(model.arms) + arms)[known]


def on_offer(model: Model, rows: Rows, columns: Columns, skip_unknown: bool) -> Rows:
    """Refuse or leave out the rows of pairs that are not available, and report all left out."""
    stray, arm = ~model.offered[rows.pairs], columns.arm or "arm"
    if stray.any() and not skip_unknown:
        row = int(stray.argmax())
        rows.table.refuse(row, arm, f"{model.name(rows.pairs[row])} is not available. {_SKIP_THEM}")
    if skipped := rows.unknown + stray.sum():
        warnings.warn(
            f"{rows.table.source}: skipped {skipped:,} of {rows.unknown + len(stray):,} rows, "
            "whose arm or covariate is unknown or not available",
            stacklevel=4,
        )
    return rows.take(~stray) if stray.any() else rows


def _read_summaries(
    model: Model, table: Table, pairs: np.ndarray, count: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each row's means, standard deviations and count."""
    sd_names = [f"{metric}_sd" for metric in model.metrics]
    counts = table.counts(count, beside=[*model.metrics, *sd_names])
    needed = model.measured[pairs] & (model.offered[pairs] & (counts > 0))[:, None]
    unknown = np.isnan(model.sigma[pairs]) & np.isinf(model.ranges[:, 1])
    needs_sd = needed & unknown & (counts > 1)[:, None]
    for metric, name, wanted in zip(model.metrics, sd_names, needs_sd.any(axis=0)):
        if wanted and table.has(metric) and not table.has(name):
            raise InputError(
                f"{table.source} has no column {name!r}. With count=, {metric!r} must hold means, "
                "not totals, and needs that column, a sigma, or a range: "
                f"ranges={{{metric!r}: (0, 1)}} for a rate"
            )
    both = table.numbers([*model.metrics, *sd_names], np.hstack([needed, needs_sd]))
    means, sd = np.hsplit(np.where(counts[:, None] > 0, both, np.nan), 2)
    if (negative := np.argwhere(sd < 0)).size:
        table.refuse(negative[0, 0], sd_names[negative[0, 1]], "an sd cannot be negative")
    advice = "with count=, a metric's column holds means, not totals: divide it by the count"
    if outside := model.out_of_range(means):
        table.refuse(outside[0], model.metrics[outside[1]], f"{outside[2]}; {advice}")
    noise = np.where(np.isnan(sd), model.sigma[pairs], sd)
    for m, metric in enumerate(model.metrics):
        given = np.flatnonzero(~np.isnan(means[:, m]) & (counts >= 30))
        values, sizes, spread = means[given, m], counts[given], noise[given, m]
        if not len(given) or (values <= 1).any():
            continue
        # True means can grow with their counts too, but are seldom a hundred times their sd.
        in_step = _in_step(values, sizes) and not (values < 10 * spread).any()
        huge = ((values > 100 * spread) & (spread > 0)).all()
        if _count_events(values, sd[given, m], sizes) or (in_step and huge):
            table.refuse(given[0], metric, f"these look like totals; {advice}")
        if in_step:
            warnings.warn(
                f"{table.source}: {metric!r} grows in step with {count!r}, as totals would, and is "
                "taken as means. If it holds totals, divide it by the count",
                stacklevel=4,
            )
    return means, sd, counts.astype(np.int64)


def _count_events(values: np.ndarray, sd: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the values are whole, and `sd` is that of a 0/1 outcome with so many ones."""
    rate = values / counts
    return not (values % 1).any() and np.allclose(sd**2, rate * (1 - rate), rtol=0.05, atol=0)


def _in_step(values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether three or more values are nearly proportional to their counts, which differ."""
    return len(values) > 2 and np.ptp(np.log(counts)) > max(
        0.4, 4 * np.ptp(np.log(values / counts))
    )
