"""A whole table to a result, with no state."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from cbai._checks import error_rate, require_type
from cbai._model.problem import Problem
from cbai._results.result import Result
from cbai._samples.rows import Columns
from cbai._study.intake import take_in
from cbai._study.missing_rows import nearly_equal_split
from cbai._study.reading import Reading
from cbai._study.state import new_state


def analyze(
    problem: Problem,
    table: Any,
    delta: float = 0.05,
    *,
    arm: str | None = None,
    covariate: str | None = None,
    decimal: str | None = None,
    period: str | None = None,
    unit: str | None = None,
    count: str | None = None,
    skip_unknown: bool = False,
    aggregate: Mapping[str, str] | None = None,
    window: int | None = None,
    shares: Any = None,
    cumulative: bool | None = None,
    dayfirst: bool | None = None,
) -> Result:
    """What the whole log so far shows. The arguments are those of :meth:`Study.tell`.

    Nothing is remembered, so nothing is counted twice. With `period`, and a `window` if units come
    back, you may call it after every period: all those looks together keep the guarantee of a
    :class:`Study`. Without `period`, the table is one round, and only one look is proved.
    With a `window`, the log's last period is taken as unfinished.

    Without `shares`, counts that are nearly equal and yet differ by more than chance are taken as a
    sign of lost rows, and the answer is withheld.

    Examples
    --------
    >>> log = {"user": [1, 2, 1, 3], "day": [1, 1, 2, 3], "arm": list("abab"), "paid": [2, 4, 3, 9]}
    >>> result = cbai.analyze(cbai.Problem(["a", "b"], maximize="paid"), log, unit="user",
    ...                       period="day", aggregate={"paid": "sum"}, window=2)
    >>> result.table.paid.tolist(), result.certified
    ([5.0, 4.0], False)
    """
    require_type("problem", problem, Problem)
    empty = new_state(problem, error_rate(delta), budget=np.inf)
    reading = Reading(
        empty.rounds.model,
        Columns(arm=arm, covariate=covariate, unit=unit, period=period, count=count),
        decimal=decimal,
        skip_unknown=skip_unknown,
        aggregate=aggregate,
        window=window,
        shares=shares,
        cumulative=cumulative,
        dayfirst=dayfirst,
        whole_log=True,
    )
    state = take_in(empty, table, reading)
    mismatch = None
    if shares is None:
        mismatch = nearly_equal_split(state.rounds.as_of_now().ledger)
    return state.result(capped=False, withhold_because=mismatch)
