"""Summaries in one table that hold the same samples."""

import numpy as np
import pandas as pd

from cbai._model.model import Model
from cbai._samples.rows import Columns, Rows
from cbai._samples.summaries import totals_among
from cbai._tables.cells import cells_of


def refuse_double_summaries(model: Model, rows: Rows, columns: Columns, each_its_own: bool) -> None:
    """`each_its_own` is the user's word that a row which equals the others' sum is no total."""
    count = str(columns.count)
    if columns.period is not None:
        keys = rows.periods * model.n_pairs + rows.pairs
        again = pd.Series(keys).duplicated().to_numpy()
        if again.any():
            row = int(again.argmax())
            complaint = (
                f"{model.name(rows.pairs[row])} has two summaries for this period, which may hold "
                "the same samples. Drop a copy or a total. Pool parts, such as devices, in one row"
            )
            rows.table.refuse(row, columns.period, complaint)
    if np.bincount(rows.pairs).max() == 1:  # Each pair has one row.
        return
    if columns.period is None:
        _refuse_copies_and_named_totals(rows, count)
    totals = _sums_of_the_others(rows)
    if totals.any() and not each_its_own:
        complaint = (
            "this row is the total of its arm's other rows, and would count them twice. Leave "
            "it out or, if its samples are its own, pass cumulative=False"
        )
        rows.table.refuse(int(totals.argmax()), count, complaint)


def _refuse_copies_and_named_totals(rows: Rows, count: str) -> None:
    batch_labels = []  # the unused columns that could tell two batches apart
    for column in rows.table.unused():
        cells = cells_of(column)
        totals = totals_among(cells)
        has_parts = np.isin(rows.pairs, rows.pairs[~totals])
        doubled = totals & has_parts
        if doubled.any():
            complaint = "a row of totals would count the other rows twice; leave it out"
            rows.table.refuse(int(doubled.argmax()), str(column.name), complaint)
        if len(cells.distinct) < len(column) or not _is_row_number(column):
            batch_labels.append(cells.codes)
    whole_rows = np.column_stack([rows.pairs, rows.counts, rows.values, rows.sd, *batch_labels])
    # Small batches often agree by chance.
    copies = pd.DataFrame(whole_rows).duplicated().to_numpy() & (rows.counts >= 30)
    if copies.any():
        complaint = (
            "this summary is a copy of an earlier row, and would count twice. Leave it out or, "
            "if the two are separate batches, add a column that says which is which"
        )
        rows.table.refuse(int(copies.argmax()), count, complaint)


def _is_row_number(column: pd.Series) -> bool:
    """An index that was saved with the table tells no batches apart."""
    return str(column.name) in ("", "index", "Unnamed: 0")


def _sums_of_the_others(rows: Rows) -> np.ndarray:
    """By row: whether it totals its pair's others, if every pair with three rows has such a row."""
    has_three_rows = np.bincount(rows.pairs)[rows.pairs] >= 3
    objective = np.nan_to_num(rows.values[:, 0])
    pair_count = np.bincount(rows.pairs, weights=rows.counts)[rows.pairs]
    pair_sum = np.bincount(rows.pairs, weights=rows.counts * objective)[rows.pairs]
    has_half_the_count = 2 * rows.counts == pair_count
    has_the_mean = np.isclose(objective, pair_sum / pair_count, rtol=0.01, atol=0)
    totals = has_three_rows & has_half_the_count & has_the_mean & (rows.counts >= 30)
    in_every_pair = np.isin(rows.pairs[has_three_rows], rows.pairs[totals]).all()
    return totals & in_every_pair
