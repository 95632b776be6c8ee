"""The streams of values that a pair has: its metrics and, if paired, their differences.

A difference between two arms on the same item is one value. It is kept against every arm, since
the leader can change.
"""

from typing import NamedTuple

import numpy as np

from cbai._model.claims import Terms
from cbai._model.model import Model, Samples
from cbai._rounds.moments import summarise


class Channels(NamedTuple):
    """Channel c of a pair holds metric[c] minus ratio[c] times that of arm other[c]."""

    metric: np.ndarray
    ratio: np.ndarray
    other: np.ndarray

    def streams(self, model: Model, terms: Terms) -> tuple[np.ndarray, np.ndarray]:
        """Flat terms as streams (pair × channels + channel) and their u, each (terms, width)."""
        pairs, loadings = model.geometry.loadings(terms)
        channel = terms.metric.copy()
        n_arms = len(model.arms)
        if model.paired:
            ratio = -loadings[:, 1] / loadings[:, 0]
            for first in range(len(model.metrics), len(self.metric), n_arms):
                own = (terms.metric == self.metric[first]) & (ratio == self.ratio[first])
                channel[own] = first + pairs[own, 1] % n_arms
            loadings = loadings * [1, 0]
        width = max(int((loadings != 0).sum(axis=1).max(initial=0)), 1)
        # Padding repeats the first stream, so that it needs no samples of its own.
        pairs = np.where(loadings == 0, pairs[:, :1], pairs)[:, :width]
        return pairs * len(self.metric) + channel[:, None], loadings[:, :width]

    def deciding(self, model: Model) -> np.ndarray:
        """Which channels a term can use. The others serve only the result's tables."""
        compared = _compared(model)
        is_compared = [channel in compared for channel in zip(self.metric, self.ratio)]
        return np.array(is_compared) | (self.ratio == 0)

    def differences(self, model: Model, samples: Samples, n_pairs: int) -> np.ndarray:
        """The moments of the channels past the metrics, over the items that both arms have."""
        n_arms = len(model.arms)
        n_metrics = len(model.metrics)
        metric = self.metric[n_metrics:]
        ratio = self.ratio[n_metrics:]
        other = self.other[n_metrics:]
        rows, arms = np.divmod(samples.pairs, n_arms)
        item = np.unique(np.asarray(samples.items), return_inverse=True)[1]
        keys, at = np.unique(rows * len(item) + item, return_inverse=True)
        by_item = np.full((len(keys), n_arms, n_metrics), np.nan)
        by_item[at, arms] = samples.values
        moments = np.zeros((7, n_pairs, len(metric)))
        for arm in np.unique(arms):
            own = np.flatnonzero(arms == arm)
            own_values = samples.values[own][:, metric]
            others_values = by_item[at[own, None], other, metric]
            apart = own_values - ratio * others_values
            apart[:, other == arm] = np.nan
            found = summarise(samples.pairs[own], apart)
            moments[:, found.pairs] = found.moments
        return moments


def channels_of(model: Model) -> Channels:
    metrics = range(len(model.metrics))
    listed = [(m, 0.0, 0) for m in metrics]
    if model.paired:
        plain_differences = {(m, 1) for m in metrics}
        for m, ratio in sorted(_compared(model) | plain_differences):
            if ratio:
                listed += [(m, ratio, arm) for arm in range(len(model.arms))]
    columns = zip(*listed)
    return Channels(*map(np.array, columns))


def _compared(model: Model) -> set[tuple[int, float]]:
    """The metric and the ratio of each comparison."""
    return set(zip(model.comparisons.metric.flat, model.comparisons.ratio.flat))
