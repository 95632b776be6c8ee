"""`DSR` of `../dsr.py`, step for step, on the records of a `Run`. Here mix_h = Σ_k λ_k χ_kh = R_h².

It differs in two details: it draws claims from its own generator, and ends its line search early.
"""

from typing import Any

import numpy as np

from cbai._rules.dsr import PLAINLY, SUFFICIENT_DESCENT, TINY
from cbai._rules.kernels.records import NO_POINT, Run, draw, tolerance_scale

_BALANCED = 1e-3  # The line search ends when the gaining and losing slopes are at least this close.


def dsr(run: Run) -> int:
    """One iteration, which follows each sample that does not stop the run: the next point."""
    estimate_instance(run)
    giver, taker = dual_update(run, draw_claim(run))
    one_step_gradient_descent(run, giver, taker, tolerance_scale(run))
    recover_sampling_ratio(run)
    return sampling_rule(run)


def estimate_instance(run: Run) -> None:
    """Step 1. Rebuild χ from the estimated gaps, and start λ afresh if a leader has changed.

    The surrogate keeps the term of each claim that is cheapest under the uniform allocation.
    """
    for k in range(run.head.first_claim, run.head.end_claim):
        kept = 0
        cheapest = np.inf
        for c in range(run.terms.shape[1]):
            term = run.terms[k, c]
            if term.square > 0 and term.cost < cheapest * term.square:
                kept = c
                cheapest = term.cost / term.square
        run.clear_row(k)
        if cheapest < np.inf:
            run.scale_term(k, kept, 1 / run.terms[k, kept].square)
    restart_multipliers(run)


def dual_update(run: Run, drawn: int) -> tuple[int, int]:
    """Step 2. Choose the direction: which claim gives mass, and which takes it.

    One of them is `drawn`. The move is the one with the best slope × available mass.
    """
    mix_claims(run)
    run.find_slopes()
    own_slope = run.slope(drawn)
    own_mass = run.claims[drawn].multiplier
    giver = drawn
    taker = drawn
    best = 0.0
    for k in range(len(run.claims)):
        steeper = run.slope(k) - own_slope
        promise = max(steeper * own_mass, -steeper * run.claims[k].multiplier)
        if promise > PLAINLY * best:
            giver = drawn if steeper > 0 else k
            taker = k if steeper > 0 else drawn
            best = promise
    return giver, taker


def one_step_gradient_descent(run: Run, giver: int, taker: int, scale: float) -> None:
    """Step 3. λ ← λ + s d, with the step s that lowers Q most, if the descent is sufficient."""
    if giver == taker:
        return
    run.add_row(taker, 1.0)
    run.add_row(giver, -1.0)
    step = line_search(run, run.claims[giver].multiplier, min(_BALANCED, scale))
    descent = 0.0
    for i in range(run.head.n_moved):
        point = run.points[run.points[i].moved]
        descent += step * point.change / (root_after(point, step) + point.root)
    if descent > SUFFICIENT_DESCENT * scale * run.head.size:
        run.claims[taker].multiplier += step
        run.claims[giver].multiplier -= step
        for i in range(run.head.n_moved):
            point = run.points[run.points[i].moved]
            point.root = root_after(point, step)
    clear_rows(run)


def recover_sampling_ratio(run: Run) -> None:
    """Step 4. A point's share of the spend is ∝ sqrt(mix_h); its price turns that into samples."""
    for h in range(len(run.points)):
        point = run.points[h]
        point.ratio = point.root / point.price


def sampling_rule(run: Run) -> int:
    """Step 5. The point most under-sampled relative to the ratio: argmax ω_h / N_h."""
    choice = forced_point(run)
    if choice == NO_POINT:
        most = -1.0
        for h in range(len(run.points)):
            lack = run.points[h].ratio * run.points[h].inverse_count
            if lack > PLAINLY * most:
                choice = h
                most = lack
    return choice


def forced_point(run: Run) -> int:
    """Forced exploration: the basis's least sampled point, if its count is below sqrt(t) - D/2."""
    floor = np.sqrt(run.head.samples) - run.head.parameters / 2
    if run.head.fewest >= floor:
        return NO_POINT
    choice = least_sampled(run, True)
    run.head.fewest = run.points[choice].count
    return choice if run.head.fewest < floor else NO_POINT


def least_sampled(run: Run, of_basis: bool) -> int:
    choice = NO_POINT
    fewest = run.head.samples + 1
    for h in range(len(run.points)):
        point = run.points[h]
        if point.count < fewest and (point.in_basis or not of_basis):
            choice = h
            fewest = point.count
    return choice


def restart_multipliers(run: Run) -> None:
    """After a change of leader, make λ uniform on the claims that are left to prove."""
    if run.head.new_leader:
        run.head.new_leader = False
        n_open = 0
        for k in range(len(run.claims)):
            n_open += run.claims[k].evidence < np.inf
        for k in range(len(run.claims) if n_open else 0):
            run.claims[k].multiplier = (run.claims[k].evidence < np.inf) / n_open


def draw_claim(run: Run) -> int:
    """Any claim with λ > 0, each as likely as another."""
    n_positive = 0
    for k in range(len(run.claims)):
        n_positive += run.claims[k].multiplier > 0
    drawn = 0
    to_pass = draw(run, n_positive)
    for k in range(len(run.claims)):
        to_pass -= run.claims[k].multiplier > 0
        drawn += to_pass >= 0
    return drawn


def mix_claims(run: Run) -> None:
    """Recompute mix_h = Σ_k λ_k χ_kh, its root, and their sum |Q|."""
    for h in range(len(run.points)):
        run.points[h].mix = TINY
    run.find_mix()
    size = 0.0
    for h in range(len(run.points)):
        point = run.points[h]
        point.root = np.sqrt(point.mix)
        point.inverse_root = 1 / point.root
        size += point.root
    run.head.size = size


def clear_rows(run: Run) -> None:
    for i in range(run.head.n_moved):
        point = run.points[run.points[i].moved]
        point.change = 0.0
        point.moving = False
    run.head.n_moved = 0


def root_after(point: Any, step: float) -> float:
    return np.sqrt(max(point.mix + step * point.change, TINY))


def line_search(run: Run, most: float, tolerance: float) -> float:
    """The step, up to `most`, at which the points that gain balance those that lose.

    Q's slope is infinite where a point's mix reaches zero. A backtracking search can land there,
    then reject every step for falling short of that slope. This one finds the minimum: Newton's
    method, inside a bracket, on gain⁻² - loss⁻², which has no such pole.
    """
    low = step = 0.0
    high = np.inf
    for _ in range(60):
        gain = loss = gain_bend = loss_bend = 0.0
        for i in range(run.head.n_moved):
            point = run.points[run.points[i].moved]
            inverse = 1 / root_after(point, step) if step > 0 else point.inverse_root
            rate = point.change * inverse
            if rate > 0:
                gain += rate
                gain_bend += rate * rate * inverse
            else:
                loss -= rate
                loss_bend += rate * rate * inverse
        if loss == 0 or (gain >= loss and step == most):
            return most
        if gain == 0 or abs(gain - loss) <= tolerance * gain:
            break
        if gain > loss:
            low = step
        else:
            high = step
        up = 1 / gain
        down = 1 / loss
        step += (down * down - up * up) / (gain_bend * up**3 + loss_bend * down**3)
        step = min(step, most) if low < step < high else (low + min(high, most)) / 2
    return step
