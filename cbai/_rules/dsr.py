"""The paper's duality-based decomposition algorithm, in the notation of chapter 5.

This is the definition. `method="dsr"` runs its compiled twin, `kernels/dsr_twin.py`.
"""

from math import sqrt

import numpy as np

from cbai._rules.view import View

TINY = 1e-100  # keeps slopes finite at a point that no weighted claim uses
SUFFICIENT_DESCENT = 1e-9  # as a share of |Q|; a run multiplies it by D/t, so that it vanishes
PLAINLY = 1 + 1e-9  # Values closer than this factor are tied.


class DSR:
    """The algorithm of Hu, Zhou and Hu (ICML 2026), with a method for each of its five steps.

    After each sample it moves the multipliers λ one step down the dual's objective,
    Q(λ) = -Σ_h R_h with R_h = sqrt(Σ_k λ_k χ_kh), and samples by the allocation that λ implies.

    To change a step, override it in a subclass, and pass that class as `method`. Each run gets an
    instance of its own. ``method="dsr"`` is this algorithm compiled, and far faster.

    Attributes
    ----------
    chi : ndarray, shape (claims, points)
        χ at the current estimates.
    multipliers : ndarray, shape (claims,)
        λ, which sums to 1.
    weights : ndarray, shape (points,)
        ω: the share of the samples that each of ``view.points`` should have.

    Examples
    --------
    >>> class ByDifference(cbai.DSR):
    ...     def sampling_rule(self, view):
    ...         return (view.samples * self.weights - view.counts).argmax()
    >>> problem = cbai.Problem(["a", "b", "c"], maximize="gain", sigma=1)
    >>> instance = cbai.Instance(problem, {"gain": [2, 1, 0]})
    >>> cbai.identify(problem, instance.sample, method=ByDifference, rng=0).best
    {'all': 'a'}
    """

    chi: np.ndarray
    multipliers: np.ndarray
    weights: np.ndarray
    _leaders: list[int]

    def __call__(self, view: View, rng: np.random.Generator) -> int:
        """One iteration: the position in ``view.points`` of the point to sample next."""
        t = view.samples
        n_parameters = len(view.basis)
        self.estimate_instance(view)
        if len(self.chi):  # Otherwise every claim holds without noise.
            weighted = self.multipliers.nonzero()[0]
            drawn = weighted[rng.integers(len(weighted))]
            direction = self.dual_update(drawn)
            self.one_step_gradient_descent(direction, SUFFICIENT_DESCENT * n_parameters / t)
        self.recover_sampling_ratio(view)
        starved = view.basis[view.counts[view.basis].argmin()]
        if view.counts[starved] < sqrt(t) - n_parameters / 2:  # forced exploration
            return int(starved)
        return self.sampling_rule(view)

    def estimate_instance(self, view: View) -> None:
        """Step 1. Take χ_kh = σ_h² u_kh² / Δ_k² at the estimated gaps Δ.

        On a basis u is fixed. With more points than parameters it is that of least squares at the
        counts so far, u_kh = N_h φ_hᵀ Λ⁻¹ v_k / σ_h², and nothing else changes (chapter 9).

        λ is made uniform at the start, and whenever a leader has changed, since the claims are
        then other statements.
        """
        self.chi = view.chi
        starting = view.samples == len(view.counts)
        if starting or view.leaders.tolist() != self._leaders:
            self.multipliers = np.ones(len(self.chi)) / len(self.chi)
        self._leaders = view.leaders.tolist()

    def dual_update(self, drawn: int) -> np.ndarray:
        """Step 2. The direction d, which is -1 at a giver of mass and +1 at a taker.

        One of the two is `drawn`, a random claim with λ > 0. With slopes G_k = ½ Σ_h χ_kh / R_h,
        its partner is the claim whose move promises most: (G_taker - G_giver) λ_giver.
        """
        slopes = self.chi.dot(0.5 / self.roots(self.multipliers))
        steeper = slopes - slopes[drawn]
        promise = np.maximum(steeper * self.multipliers[drawn], -steeper * self.multipliers)
        partner = first_of_the_largest(promise)
        direction = np.zeros(len(slopes))
        if promise[partner] > 0:
            giver, taker = (drawn, partner) if steeper[partner] > 0 else (partner, drawn)
            direction[giver] = -1
            direction[taker] = 1
        return direction

    def one_step_gradient_descent(self, direction: np.ndarray, tolerance: float) -> None:
        """Step 3. λ ← λ + s d, with the s that lowers Q most, if the descent is sufficient.

        The step can go on until a giver runs out of mass. The descent is sufficient if it is more
        than the share `tolerance` of Q's size.
        """
        givers = (direction < 0).nonzero()[0].tolist()
        longest = min([self.multipliers[k] / -direction[k] for k in givers], default=0)
        roots = self.roots(self.multipliers)
        step = best_step(roots**2, direction.dot(self.chi), float(longest))
        moved = np.maximum(self.multipliers + step * direction, 0)
        before = -sum(roots.tolist())
        after = -sum(self.roots(moved).tolist())
        if before - after > tolerance * abs(before):
            self.multipliers = moved

    def recover_sampling_ratio(self, view: View) -> None:
        """Step 4. ω_h ∝ R_h. With prices R_h is a share of the spend, so ω_h ∝ R_h / cost_h."""
        shares = self.roots(self.multipliers) / view.cost
        self.weights = shares / shares.sum()

    def sampling_rule(self, view: View) -> int:
        """Step 5. The point that is most under-sampled relative to its share: argmax ω_h / N_h.

        Forced exploration comes first: this is asked only if no point of ``view.basis`` has fewer
        than sqrt(t) - D/2 samples.
        """
        return first_of_the_largest(self.weights / view.counts)

    def roots(self, multipliers: np.ndarray) -> np.ndarray:
        """R_h = sqrt(Σ_k λ_k χ_kh), for each point h."""
        return np.sqrt(multipliers.dot(self.chi) + TINY)


def best_step(squares: np.ndarray, changes: np.ndarray, longest: float) -> float:
    """The s from 0 to `longest` that minimises Q(s) = -Σ_h sqrt(squares_h + s changes_h).

    Q is convex, and Q'(s) = 0 where the points that gain balance those that lose. The search is on
    gain⁻² - loss⁻², which has the sign of Q'(s) and is nearly straight, so it takes few tries.
    """
    import scipy.optimize  # It is slow to load, so `import cbai` leaves it out.

    # A step moves few points, so plain floats are faster than arrays.
    moving = [point for point in zip(squares.tolist(), changes.tolist()) if point[1] != 0]

    def imbalance(step: float) -> float:
        gain = loss = TINY
        for square, change in moving:
            rate = change / sqrt(abs(square + step * change) + TINY)
            if rate > 0:
                gain += rate
            else:
                loss -= rate
        return gain**-2 - loss**-2

    if imbalance(0) >= 0:
        return 0
    if imbalance(longest) <= 0:
        return longest
    return scipy.optimize.brentq(imbalance, 0, longest, xtol=TINY, rtol=1e-12, disp=False)


def first_of_the_largest(values: np.ndarray) -> int:
    """argmax, where rounding does not break a tie. Step 3 leaves two claims with equal slopes."""
    largest = values[values.argmax()]
    return int((values * PLAINLY >= largest).argmax())
