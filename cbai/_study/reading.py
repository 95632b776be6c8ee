"""What the user says that a table means."""

from typing import Any

from cbai._checks import InputError, position, whole_number
from cbai._model.model import Model
from cbai._samples.rows import Columns
from cbai._samples.units import read_aggregate
from cbai._study.logs import USE_ANALYZE
from cbai._study.missing_rows import read_shares


class Reading:
    """The arguments of `tell` and `analyze`, checked. `Study.tell` describes them."""

    def __init__(
        self,
        model: Model,
        columns: Columns,
        *,
        decimal: str | None,
        skip_unknown: bool,
        aggregate: Any,
        window: Any,
        shares: Any,
        cumulative: bool | None,
        dayfirst: bool | None,
        name: str | None = None,
        replace: bool = False,
        whole_log: bool = False,
    ) -> None:
        _check_identity(columns, cumulative, name, replace)
        position("dayfirst", dayfirst, [None, True, False])
        if aggregate is not None and columns.unit is None:
            raise InputError("aggregate= combines the rows of a unit, so it needs unit=")
        if window is not None and None in (columns.unit, columns.period):
            raise InputError(
                "window= counts periods from a unit's first, so it needs unit= and period="
            )
        self.columns = columns
        self.decimal = decimal
        self.skip_unknown = skip_unknown
        self.window = None if window is None else whole_number("window", window)
        self.aggregates = read_aggregate(aggregate, model.metrics)  # by metric
        self.shares = None if shares is None else read_shares(shares, model)  # by pair
        self.not_cumulative = cumulative is False  # Each summary holds samples of its own.
        self.dayfirst = dayfirst
        self.name = name
        self.replace = replace
        self.whole_log = whole_log  # No other table comes before or after.


def _check_identity(
    columns: Columns, cumulative: bool | None, name: str | None, replace: bool
) -> None:
    """The arguments that say which rows are new."""
    position("cumulative", cumulative, [None, True, False])
    position("replace", replace, [True, False])
    if cumulative or (cumulative is not None and columns.count is None):
        raise InputError(
            "cumulative= can only be False, with count=, for summaries that are no running totals. "
            "To tell a table again, pass period=, unit= or name=: one name for a log that grows at "
            "its end, or a new name for each batch of new rows"
        )
    if name is not None and not (isinstance(name, str) and name):
        raise InputError(f"name must be a text that is not empty; got {name!r:.80}")
    if replace and columns.period is None:
        raise InputError("replace=True takes the place of whole periods, so it needs period=")
    if replace and columns.unit is not None:
        raise InputError(
            f"replace=True cannot go with unit=: a told unit cannot be taken back. {USE_ANALYZE}"
        )
