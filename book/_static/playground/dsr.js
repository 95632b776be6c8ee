/* The paper's decomposition algorithm, in the five steps of chapter 5. It draws nothing.
   `reset` starts a run, and `step`, from run.js, takes one sample and then calls `choose`. */
"use strict";
{
  const { TINY, Run, sum, dot, argmin, equalShares, chiOf, roots, allocation } = Playground;
  const GAP_FLOOR = 1e-6;
  const SUFFICIENT_DESCENT = 1e-9; // relative to |Q|
  const PLAINLY = 1 + 1e-9; // Values closer than this factor are tied.

  class DSR extends Run {
    reset() {
      super.reset();
      this.weights = this.shares = null; // λ and ω
      this.earlierLeaders = [];
    }

    choose() {
      const fineness = this.counts.length / this.samples; // D/t, with which the tolerances shrink
      this.estimateInstance(fineness);
      this.dualUpdate();
      this.oneStepGradientDescent(fineness);
      this.recoverSamplingRatio();
      return this.samplingRule();
    }

    /* Step 1. Rebuild χ from the estimates, and start λ afresh if a leader has changed. */
    estimateInstance(fineness) {
      this.chi = chiOf(this.claims, GAP_FLOOR * fineness);
      this.restarted = this.leaders.some((leader, j) => leader !== this.earlierLeaders[j]);
      if (this.restarted) this.weights = equalShares(this.claims.length);
      this.earlierLeaders = this.leaders;
    }

    /* Step 2. Draw a claim that has weight. Its partner is the claim with which a move promises
       most: the difference of their slopes, times the weight that the less steep one can give. */
    dualUpdate() {
      const { weights, chi } = this;
      const weighted = [...weights.keys()].filter((k) => weights[k] > 0);
      const drawn = weighted[Math.floor(this.random() * weighted.length)];
      const inverseRoots = roots(weights, chi).map((root) => 1 / root);
      const slopes = chi.map((row) => dot(row, inverseRoots) / 2);
      const steeper = slopes.map((slope) => slope - slopes[drawn]);
      const promises = steeper.map((by, k) => Math.max(by * weights[drawn], -by * weights[k]));
      const partner = firstOfTheLargest(promises);
      [this.giver, this.taker] = steeper[partner] > 0 ? [drawn, partner] : [partner, drawn];
      this.drawn = drawn;
    }

    /* Step 3. Move the mass that lowers Q most, if the descent is sufficient. */
    oneStepGradientDescent(fineness) {
      const { weights, chi, giver, taker } = this;
      const R = roots(weights, chi);
      const change = chi[taker].map((entry, h) => entry - chi[giver][h]);
      const rootAfter = (s, h) => Math.sqrt(Math.max(R[h] ** 2 + s * change[h], TINY));
      const isFalling = (s) => change.reduce((total, e, h) => total + e / rootAfter(s, h), 0) >= 0;
      const mass = lineSearch(isFalling, weights[giver]);
      // Σ_h (root after − root before), written so that no digits cancel.
      const descent = sum(change.map((e, h) => (mass * e) / (rootAfter(mass, h) + R[h])));
      this.moved = descent > SUFFICIENT_DESCENT * fineness * sum(R) ? mass : 0;
      weights[giver] -= this.moved;
      weights[taker] += this.moved;
    }

    /* Step 4. ω_h ∝ R_h(λ) */
    recoverSamplingRatio() {
      this.shares = allocation(this.weights, this.chi);
    }

    /* Step 5. A pair with fewer than √t − D/2 samples is forced. Otherwise, argmax ω_h / N_h. */
    samplingRule() {
      const { counts, shares } = this;
      this.forced = Math.min(...counts) < Math.sqrt(this.samples) - counts.length / 2;
      if (this.forced) return argmin(counts);
      return firstOfTheLargest(shares.map((share, h) => share / counts[h]));
    }
  }

  /* argmax, where rounding does not break a tie. Step 3 leaves two claims with equal slopes. */
  function firstOfTheLargest(values) {
    const largest = Math.max(...values);
    return values.findIndex((value) => value * PLAINLY >= largest);
  }

  /* The mass, up to `most`, at which Q stops falling, by bisection. */
  function lineSearch(isFalling, most) {
    if (isFalling(most)) return most;
    let [low, high] = [0, most];
    for (let halving = 0; halving < 40; halving++) {
      const middle = (low + high) / 2;
      if (isFalling(middle)) low = middle;
      else high = middle;
    }
    return (low + high) / 2;
  }

  Object.assign(Playground, { DSR });
}
