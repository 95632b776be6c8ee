"""Turning a user's table, a row a sample, into pairs and values."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cbai._checks import InputError, listing, position
from cbai._model.cells import is_blank, read_labels, read_numbers, refuse
from cbai._model.files import folded, read_file
from cbai._model.problem import SOLE_COVARIATE, Problem


class Rows(NamedTuple):
    pairs: np.ndarray
    values: np.ndarray  # (rows, metrics)
    path: Path | None


def read_rows(
    problem: Problem,
    table: Any,
    arm: str | None,
    covariate: str | None,
    decimal: str | None,
    design_only: bool = True,
) -> Rows:
    """Read and check a whole table. The first cell that is wrong raises, by row and column."""
    position("decimal", decimal, [None, ".", ","])
    wanted = [arm or "arm", covariate or "covariate", *problem.metrics]
    if isinstance(table, str | os.PathLike):
        path = Path(table).expanduser()
        source, (frame, delimiter) = path.name, read_file(path, wanted)
    else:
        path, source, frame, delimiter = None, "table", _as_frame(table, wanted), ""
    if frame.shape == (0, 0):
        return Rows(np.empty(0, np.int64), np.empty((0, len(problem.metrics))), path)
    if covariate is None and len(problem.covariates) == 1:
        named = folded(wanted[1]) in map(folded, frame.columns)
        if problem.covariates == (SOLE_COVARIATE,) or not named:
            del wanted[1]
    columns = _filled_columns(source, frame, wanted)
    pairs = read_labels(source, columns[0], problem.arms, "arm")
    if len(columns) == len(problem.metrics) + 2:
        covariates = read_labels(source, columns[1], problem.covariates, "covariate")
        pairs += len(problem.arms) * covariates
    if design_only and (outside := ~problem.design.ravel()[pairs]).any():
        name = problem._name(pairs[outside][0])
        refuse(source, columns[0], outside.argmax(), f"{name} is not in the problem's design")
    values = read_numbers(source, columns[-len(problem.metrics) :], delimiter, decimal)
    return Rows(pairs, values, path)


def _as_frame(table: Any, wanted: list[str]) -> pd.DataFrame:
    if isinstance(table, pd.DataFrame):
        absent = set(map(folded, wanted)) - set(map(folded, table.columns))
        in_index = [name for name in table.index.names if folded(name) in absent]
        return table.reset_index(in_index) if in_index else table
    try:
        if isinstance(table, Mapping | pd.Series):
            if any(isinstance(v, list | np.ndarray | pd.Series) for _, v in table.items()):
                return pd.DataFrame(dict(table))
            table = [dict(table)]
        # As objects, so that a whole-number label next to a float stays whole.
        return pd.DataFrame([{**row} for row in table], dtype=object)
    except (TypeError, ValueError) as error:
        raise InputError(
            "table must be a DataFrame, a list of dicts, a dict of columns or a file's path; "
            f"got {type(table).__name__} ({error})"
        ) from None


def _find_column(source: str, frame: pd.DataFrame, name: str, wanted: list[str]) -> pd.Series:
    headers = list(frame.columns)
    found = [at for at, header in enumerate(headers) if folded(header) == folded(name)]
    if sum(folded(other) == folded(name) for other in wanted) > 1:
        found = [at for at in found if str(headers[at]).strip() == name]
    if len(found) > 1:
        raise InputError(f"{source} has {len(found)} columns called {name!r}; keep one")
    if not found:
        hint = f" Name another column with {name}=." if name in ("arm", "covariate") else ""
        raise InputError(f"{source} has no column {name!r}; it has {listing(headers, 20)}.{hint}")
    return frame.iloc[:, found[0]]


def _filled_columns(source: str, frame: pd.DataFrame, wanted: list[str]) -> list[pd.Series]:
    """The wanted columns without the empty rows. An empty cell in any other row is an error."""
    columns = [_find_column(source, frame, name, wanted) for name in wanted]
    blank = np.column_stack([is_blank(column) for column in columns])
    used = np.flatnonzero(~blank.all(axis=1))
    if (holes := np.argwhere(blank[used])).size:
        row, at = holes[0]
        refuse(source, columns[at], used[row], "the cell is empty, missing or NaN")
    return [column.iloc[used] for column in columns]
