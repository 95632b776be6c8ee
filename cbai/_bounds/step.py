"""The paper's decomposition step: move dual mass between two claims, to lower Q(λ).

Q(λ) = -Σ_h sqrt(mix_h), where mix_h = Σ_k λ_k χ_kh, and the allocation is ω_h ∝ sqrt(mix_h).
"""

from typing import NamedTuple

import numpy as np

from cbai._compile import inlined, plain_too

_TINY = 1e-100  # keeps slopes finite at a point that no weighted claim uses
_SUFFICIENT_DESCENT = 1e-9  # relative to |Q|
_BALANCED = 1e-3  # The line search ends when the gaining and losing slopes are this close.
_MOST_PASSES = 100


class Dual(NamedTuple):
    """χ by sparse rows (claim k has `width[k]` entries), the multipliers, and working space."""

    width: np.ndarray
    point: np.ndarray
    chi: np.ndarray
    multipliers: np.ndarray
    root: np.ndarray  # sqrt(mix)
    inverse_root: np.ndarray
    direction: np.ndarray  # of mix along the line; zero between steps
    listed: np.ndarray


@plain_too
def empty_dual(n_claims: int, most_entries: int, n_points: int) -> Dual:
    return Dual(
        np.zeros(n_claims, np.int64),
        np.zeros((n_claims, most_entries), np.int64),
        np.zeros((n_claims, most_entries)),
        np.zeros(n_claims),
        np.ones(n_points),
        np.ones(n_points),
        np.zeros(n_points),
        np.zeros(max(n_claims, 2 * most_entries), np.int64),
    )


@inlined
def update_roots(dual: Dual) -> tuple[float, int]:
    """Recompute sqrt(mix). Returns -Q, and lists and counts the claims with λ > 0."""
    for h in range(len(dual.root)):
        dual.root[h] = _TINY
    n_positive = 0
    for k in range(len(dual.width)):
        multiplier = dual.multipliers[k]
        if multiplier > 0:
            dual.listed[n_positive] = k
            n_positive += 1
            for w in range(np.uint64(dual.width[k])):
                dual.root[np.uint64(dual.point[k, w])] += multiplier * dual.chi[k, w]
    for h in range(len(dual.root)):
        dual.root[h] = np.sqrt(dual.root[h])
        dual.inverse_root[h] = 1 / dual.root[h]
    total = 0.0
    for h in range(len(dual.root)):
        total += dual.root[h]
    return total, n_positive


@inlined
def _slope(dual: Dual, k: int) -> float:
    """-2 ∂Q/∂λ_k. Unsigned indices spare the check for negative ones, here and above."""
    total = 0.0
    for w in range(np.uint64(dual.width[k])):
        total += dual.chi[k, w] * dual.inverse_root[np.uint64(dual.point[k, w])]
    return total


@inlined
def ascend(dual: Dual, accuracy: float) -> None:
    """Solve roughly, from scratch: leave in `root` counts n with every Σ_h χ_kh / n_h <= 1.

    Each pass moves weight to the claims that cost more than the average, as in chapter 4.
    """
    dual.multipliers.fill(1.0)
    dearest = 0.0
    for _ in range(_MOST_PASSES):
        total = update_roots(dual)[0]
        dearest = mass = 0.0
        for k in range(len(dual.width)):
            mass += dual.multipliers[k]
        for k in range(len(dual.width)):
            cost = _slope(dual, k)
            dearest = max(dearest, cost)
            dual.multipliers[k] *= (cost * mass / total) ** 2
        if dearest * mass <= total * (1 + accuracy):
            break
    for h in range(len(dual.root)):
        dual.root[h] *= dearest


@inlined
def _line_search(dual: Dual, n_moved: int, most: float) -> float:
    """The mass, up to `most`, at which the points that gain balance those that lose.

    Q's slope is infinite where a point's mix reaches zero. A backtracking search can land there,
    then reject every step for falling short of that slope. This one finds the minimum: Newton's
    method, inside a bracket, on gain⁻² - loss⁻², which has no such pole.
    """
    low, high, mass = 0.0, np.inf, 0.0
    for _ in range(60):
        gain = loss = gain_bend = loss_bend = 0.0
        for at in range(n_moved):
            h = dual.listed[at]
            change = dual.direction[h]
            inverse = dual.inverse_root[h]
            if mass > 0:
                inverse = 1 / np.sqrt(max(dual.root[h] ** 2 + mass * change, _TINY))
            rate = change * inverse
            if change > 0:
                gain, gain_bend = gain + rate, gain_bend + rate * rate * inverse
            else:
                loss, loss_bend = loss - rate, loss_bend + rate * rate * inverse
        if loss == 0 or (gain >= loss and mass == most):
            return most
        if gain == 0 or abs(gain - loss) <= _BALANCED * gain:
            break
        low, high = (mass, high) if gain > loss else (low, mass)
        up, down = 1 / gain, 1 / loss
        mass += (down * down - up * up) / (gain_bend * up**3 + loss_bend * down**3)
        mass = min(mass, most) if low < mass < high else (low + min(high, most)) / 2
    return mass


@inlined
def move_mass(dual: Dual, drawn: int, total: float) -> float:
    """Make the best move between claim `drawn` and another. `total` is -Q; the new -Q returns."""
    own_slope, own_mass = _slope(dual, drawn), dual.multipliers[drawn]
    partner, best = drawn, 0.0
    for k in range(len(dual.width)):
        steeper = _slope(dual, k) - own_slope
        score = max(steeper * own_mass, -steeper * dual.multipliers[k])
        if score > best:
            partner, best = k, score
    if partner == drawn:
        return total
    taker, giver = (partner, drawn) if _slope(dual, partner) > own_slope else (drawn, partner)
    n_moved = 0
    for k, sign in ((taker, 1.0), (giver, -1.0)):
        for w in range(dual.width[k]):
            h = dual.point[k, w]
            if dual.chi[k, w] > 0:
                dual.listed[n_moved] = h
                n_moved += dual.direction[h] == 0
                dual.direction[h] += sign * dual.chi[k, w]
    mass = _line_search(dual, n_moved, dual.multipliers[giver])
    descent = 0.0
    for at in range(n_moved):
        h = dual.listed[at]
        # The direction has served; its place holds the new root until the step is accepted.
        dual.direction[h] = np.sqrt(max(dual.root[h] ** 2 + mass * dual.direction[h], _TINY))
        descent += dual.direction[h] - dual.root[h]
    accepted = descent > _SUFFICIENT_DESCENT * total
    for at in range(n_moved):
        h = dual.listed[at]
        if accepted:
            dual.root[h] = dual.direction[h]
        dual.direction[h] = 0.0
    if not accepted:
        return total
    dual.multipliers[taker] += mass
    dual.multipliers[giver] -= mass
    return total + descent
