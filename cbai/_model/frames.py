"""Tables that we hand to users, in which their labels keep their types and stay text."""

import html
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from cbai._model.model import Model

NO_MATHS = "tex2jax_ignore mathjax_ignore"


def _without_maths(markup: str) -> str:
    # MathJax does not pair dollar signs across elements.
    return markup.replace("$", "<span>$</span>")


def as_text(text: Any) -> str:
    """HTML that shows `text` as it is."""
    return _without_maths(html.escape(str(text)))


class Frame(pd.DataFrame):
    """A DataFrame that a notebook does not search for mathematics."""

    @property
    def _constructor(self) -> type["Frame"]:
        return Frame

    def _repr_html_(self) -> str | None:
        markup = super()._repr_html_()
        if markup is None:  # pandas is set to show plain text.
            return None
        return f'<div class="{NO_MATHS}">{_without_maths(markup)}</div>'


def label_column(labels: Sequence[Any], positions: np.ndarray) -> pd.Series:
    mixed = len(set(map(type, labels))) > 1
    column = pd.Series(list(labels), dtype=object if mixed else None)
    return column.take(positions).reset_index(drop=True)


def pair_frame(model: Model, pairs: np.ndarray, columns: dict[str, Any]) -> pd.DataFrame:
    """A row for each of `pairs`: its covariate, its arm, then `columns`."""
    covariate, arm = np.divmod(pairs, len(model.arms))
    labels = {
        "covariate": label_column(model.covariates, covariate),
        "arm": label_column(model.arms, arm),
    }
    return Frame(labels | columns)
