"""What a method is: the one interface that `identify`, `simulate` and `Study` drive."""

from typing import Protocol

import numpy as np

from cbai._model.claims import Terms
from cbai._model.model import Samples
from cbai._results.verdict import Intervals, Verdict


class Method(Protocol):
    """A batch of runs that take samples and stop. Each run depends on its own samples alone."""

    def ask(self) -> np.ndarray:
        """(runs, pairs): the samples wanted next. All zero once every run has ended."""

    def tell(self, samples: Samples) -> None:
        """Take samples that were asked for, in any number of pieces."""

    def verdict(self) -> Verdict:
        """Where the first run stands."""

    def bound(self, terms: Terms) -> Intervals:
        """Bounds on any other contrasts of the first run, for its tables."""
