"""What the user says that a table means."""

from typing import Any, NamedTuple

from cbai._samples.rows import Columns


class Reading(NamedTuple):
    """The arguments of `tell` and `analyze` that say what a table means."""

    columns: Columns
    decimal: str | None
    skip_unknown: bool
    aggregate: Any
    window: Any
    shares: Any
    cumulative: bool | None = None
    dayfirst: bool | None = None
    name: str | None = None
    replace: bool = False
    whole_log: bool = False  # whether no other table comes before or after
