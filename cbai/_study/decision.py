"""Bounds that hold after every round, and the answers that they certify.

Each round's allocation is fixed before its outcomes, so its estimate x_r of a contrast is unbiased,
with a known precision p_r. Then Σ p_r (x_r - truth) is a Brownian motion read at time V = Σ p_r,
which Robbins' normal mixture boundary confines (Howard et al., Annals of Statistics 2021).
"""

from typing import NamedTuple

import numpy as np

from cbai._bounds.information import UNREACHED
from cbai._compile import as_index, inlined, kernel
from cbai._model.claims import NONE, proves, term_gap
from cbai._model.geometry import Coordinates, contrast_support
from cbai._study.moments import COUNT, MEAN
from cbai._study.noise import Noise
from cbai._study.setting import Setting

# Bounds are tightest near ten times this many samples a point. A design larger than its basis
# begins with more samples, so it is tuned for later.
_TUNING, _TUNING_IF_REDUNDANT = 20.0, 200.0
_TIED = 1e-7  # in standard errors: estimates this close are equal, whatever rounding says


class Record(NamedTuple):
    """Each round's estimates of the means at the D basis points."""

    sparse: Coordinates
    tuning: float  # ρ is the precision of this many samples at each basis point that is used
    variance: np.ndarray  # (D, columns), of one sample
    trusted: np.ndarray  # (D, columns)
    means: np.ndarray  # (rounds, D, columns)
    counts: np.ndarray  # (rounds, D), if the design is the basis: the estimates are independent
    covariance: np.ndarray  # (rounds, columns, D, D), if it is larger; otherwise empty
    blind: np.ndarray  # (rounds, D, D), likewise
    point: np.ndarray  # working space, as is value
    value: np.ndarray


class Standing(NamedTuple):
    """Every term, (M, K, columns), around each covariate's answer or, failing one, its leader."""

    leaders: np.ndarray
    certified: np.ndarray
    gap: np.ndarray
    precision: np.ndarray  # V, whether or not its variance is trusted
    rho: np.ndarray
    radius: np.ndarray  # infinite without evidence
    proved: np.ndarray  # by this term or another of its claim


@inlined
def enter_round(
    setting: Setting, pairs: np.ndarray, moments: np.ndarray, counts: np.ndarray, means: np.ndarray
) -> None:
    """Write one round's row of a record, from the moments of pairs of the basis, in order."""
    h = 0
    for at in range(len(pairs)):
        if moments[at, 0, COUNT] > 0:
            while setting.basis[h] < pairs[at]:
                h += 1
            counts[h] = moments[at, 0, COUNT]
            for c, m in enumerate(setting.criteria.metric):
                means[h, c] = moments[at, m, MEAN] * setting.criteria.sign[c]


@kernel
def basis_record(setting: Setting, noise: Noise, counts: np.ndarray, means: np.ndarray) -> Record:
    """Price every round at today's variances. A larger design must add its covariances."""
    size, n_columns = shape = means.shape[1:]
    variance, trusted = np.zeros(shape), np.zeros(shape, np.bool_)
    for h in range(size):
        for c in range(n_columns):
            at = setting.basis[h], setting.criteria.metric[c]
            variance[h, c], trusted[h, c] = noise.variance[at], noise.trusted[at]
    return Record(
        setting.sparse,
        _TUNING_IF_REDUNDANT if setting.redundant else _TUNING,
        variance,
        trusted,
        means,
        counts,
        np.empty((0, 0, 0, 0)),
        np.empty((0, 0, 0)),
        np.empty(size, np.int64),
        np.empty(size),
    )


@inlined
def _quadratic(record: Record, matrix: np.ndarray, width: int) -> float:
    total = 0.0
    for a in range(width):
        row, inner = np.uint64(record.point[a]), 0.0
        for b in range(a):
            inner += matrix[row, np.uint64(record.point[b])] * record.value[b]
        total += record.value[a] * (2 * inner + matrix[row, row] * record.value[a])
    return total


@inlined
def _mixture_log(precision: float, rho: float, risk: float) -> float:
    return np.log(1 + np.sqrt(1 + precision / rho) / (2 * risk))


@inlined
def required_precision(gap: float, rho: float, risk: float) -> float:
    """The V at which the radius shrinks to `gap`."""
    precision = 0.0
    for _ in range(4):
        level = _mixture_log(precision, rho, risk)
        precision = (level + np.sqrt(level * (level + 2 * rho * gap**2))) / gap**2
    return precision


@kernel
def contrast(
    record: Record, pair: int, minus: int, c: int, risk: float
) -> tuple[float, float, float, float]:
    """The estimate, precision V, ρ and radius of mean(pair) - mean(minus), in column c."""
    width = contrast_support(record.sparse, pair, minus, record.point, record.value)
    if width == 0:
        return 0.0, np.inf, np.inf, 0.0
    unit, length, trusted = 0.0, 0.0, True
    for w in range(width):
        unit += record.value[w] ** 2 * record.variance[record.point[w], c]
        length += record.value[w] ** 2
        trusted &= record.trusted[record.point[w], c]
    estimate = precision = 0.0
    for r in range(len(record.means)):
        spread = x = 0.0
        for w in range(width):
            h = record.point[w]
            x += record.value[w] * record.means[r, h, c]
            if not len(record.covariance):
                spread += record.value[w] ** 2 * record.variance[h, c] / record.counts[r, h]
        if len(record.covariance):
            spread = _quadratic(record, record.covariance[r, c], width)
            spans = record.blind[r, 0, 0] < 0
            if not spans and _quadratic(record, record.blind[r], width) > UNREACHED * length:
                continue
        if 0 < spread < np.inf:
            precision += 1 / spread
            estimate += (x - estimate) * (1 / spread / precision)
    rho = record.tuning / unit
    radius = np.sqrt(2 * (precision + rho) * _mixture_log(precision, rho, risk)) / precision
    return estimate if precision > 0 else np.nan, precision, rho, radius if trusted else np.inf


@kernel
def levels(record: Record, n_pairs: int, first_column: int, risk: float) -> np.ndarray:
    """What `contrast` returns for each pair's own mean: (pairs, columns, 4)."""
    out = np.zeros((n_pairs, record.variance.shape[1], 4))
    for pair in range(n_pairs):
        for c in range(first_column, out.shape[1]):
            for at, value in enumerate(contrast(record, pair, as_index(NONE), c, risk)):
                out[pair, c, at] = value
    return out


@kernel
def _looks_better(record: Record, pair: int, other: int, risk: float) -> bool:
    objective, alone = as_index(0), as_index(NONE)
    lead, precision, _, _ = contrast(record, pair, other, objective, risk)
    if precision > 0:
        return lead * np.sqrt(precision) > _TIED
    own = contrast(record, pair, alone, objective, risk)[0]
    return not (np.isnan(own) or own <= contrast(record, other, alone, objective, risk)[0])


@kernel
def assess(setting: Setting, record: Record, rounding: np.ndarray, around: np.ndarray) -> Standing:
    """Test every arm and "none" for each covariate.

    `rounding` is the noise's. Unless `around` is empty, terms are laid out around those leaders.
    """
    n_arms, risk, criteria = setting.n_arms, setting.risk, setting.criteria
    n_columns, objective = len(criteria.limit), as_index(0)
    limit, tolerance = np.empty(n_columns), np.empty(n_columns)
    for c in range(n_columns):
        limit[c] = criteria.limit[c] + rounding[criteria.metric[c]]
        tolerance[c] = criteria.tolerance[c] + (rounding[criteria.metric[c]] if c == 0 else 0.0)
    level = levels(record, len(setting.sigma), as_index(1), risk)
    shape = (len(level) // n_arms, n_arms, n_columns)
    leaders, certified = np.zeros(shape[0], np.int64), np.zeros(shape[0], np.bool_)
    gap, precision, rho, radius = np.zeros(shape), np.zeros(shape), np.zeros(shape), np.zeros(shape)
    proved = np.zeros(shape, np.bool_)
    feasible, excluded = np.zeros(n_arms, np.bool_), np.zeros(n_arms, np.bool_)
    for j in range(shape[0]):
        base, leader, answer, none_holds = j * n_arms, as_index(NONE), as_index(NONE), True
        for i in range(n_arms):
            feasible[i], excluded[i], eligible = True, False, True
            for c in range(1, n_columns):
                x, v, r = level[base + i, c, 0], level[base + i, c, 1], level[base + i, c, 3]
                feasible[i] &= proves(term_gap(x, c, True, limit[c], tolerance[c]), r, c, True)
                excluded[i] |= proves(term_gap(x, c, False, limit[c], tolerance[c]), r, c, False)
                # An arm less than half a tolerance inside a limit may never be certified.
                eligible &= not (x - limit[c] + tolerance[c] / 2) * np.sqrt(v) > _TIED
            none_holds &= excluded[i]
            if eligible and (
                leader == NONE or _looks_better(record, base + i, base + leader, risk)
            ):
                leader = i
        spoiler = max(leader, 0)  # Trying the rival that spoiled the last arm first saves most.
        for a in range(n_arms):
            holds = feasible[a]
            for step in range(n_arms if holds else 0):
                i = (spoiler + step) % n_arms
                if i != a and not excluded[i]:
                    x, _, _, r = contrast(record, base + i, base + a, objective, risk)
                    if not proves(term_gap(x, 0, False, 0.0, tolerance[0]), r, 0, False):
                        holds, spoiler = False, i
                        break
            if holds and (answer == NONE or _looks_better(record, base + a, base + answer, risk)):
                answer = a
        certified[j] = answer != NONE or none_holds
        leader = leaders[j] = around[j] if len(around) else answer if certified[j] else leader
        for i in range(n_arms):
            out = False
            for c in range(n_columns):
                x, v, p, r = np.nan, 0.0, 1.0, np.inf
                if c > 0:
                    x, v, p, r = level[base + i, c]
                elif leader != NONE and i != leader:
                    x, v, p, r = contrast(record, base + i, base + leader, objective, risk)
                g = term_gap(x, c, i == leader, limit[c], tolerance[c])
                gap[j, i, c], precision[j, i, c], rho[j, i, c], radius[j, i, c] = g, v, p, r
                proved[j, i, c] = proves(g, r, c, i == leader) or (i == leader and c == 0)
                out |= proved[j, i, c]
            for c in range(0 if i == leader else n_columns):
                proved[j, i, c] = out
    return Standing(leaders, certified, gap, precision, rho, radius, proved)
