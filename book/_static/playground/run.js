/* What every sampling rule shares: taking samples, estimating and stopping (chapter 5).
   A rule is a subclass of `Run` whose method `choose` names the next pair. */
"use strict";
{
  const { answers, listClaims, evidence } = Playground;
  const KEPT_SAMPLES = 150; // for the picture; the estimates use every sample

  /* Uniform numbers in (0, 1) from a seed, which Math.random cannot take. This is Park and
     Miller's generator. */
  function generator(seed) {
    const modulus = 2 ** 31 - 1;
    let state = 1 + Math.floor(seed * (modulus - 1));
    return () => (state = (state * 48271) % modulus) / modulus;
  }

  /* A standard normal number, by the method of Box and Muller. */
  function normal(random) {
    return Math.sqrt(-2 * Math.log(random())) * Math.cos(2 * Math.PI * random());
  }

  class Run {
    /* `seeds` holds numbers in [0, 1): one for each pair's noise, and a last for the rule's own
       draws. Two rules with the same seeds get the same n-th sample from each pair. */
    constructor(instance, delta, seeds) {
      Object.assign(this, { instance, delta, seeds });
      this.reset();
    }

    reset() {
      const { limit, means } = this.instance;
      this.noise = this.seeds.map(generator);
      this.random = this.noise.pop();
      this.estimate = { limit, means: means.map((arms) => arms.map(() => ({ f: 0, g: 0 }))) };
      this.counts = means.flat().map(() => 0); // N
      this.samples = 0; // t
      this.latest = [];
      this.next = 0;
      this.stopped = false;
      // These three wait until every pair has been sampled once.
      this.leaders = this.claims = this.evidence = null;
    }

    /* One sample, and then either a stop or the choice of the next pair. */
    step() {
      this.observe(this.next);
      if (this.samples < this.counts.length) {
        this.next += 1;
        return;
      }
      this.leaders = answers(this.estimate);
      this.claims = listClaims(this.estimate);
      this.evidence = this.claims.map((claim) => evidence(claim, this.counts));
      this.stopped = Math.min(...this.evidence) > this.threshold();
      if (!this.stopped) this.next = this.choose();
    }

    observe(pair) {
      const arms = this.instance.means[0].length;
      const [j, i] = [Math.floor(pair / arms), pair % arms];
      const [truth, estimate] = [this.instance.means[j][i], this.estimate.means[j][i]];
      const sample = { pair };
      this.samples += 1;
      this.counts[pair] += 1;
      for (const metric of ["f", "g"]) {
        sample[metric] = truth[metric] + normal(this.noise[pair]);
        estimate[metric] += (sample[metric] - estimate[metric]) / this.counts[pair];
      }
      this.latest.push(sample);
      if (this.latest.length > KEPT_SAMPLES) this.latest.shift();
    }

    /* The package's threshold="heuristic", which is not its default. */
    threshold() {
      return Math.log((1 + Math.log(this.samples)) / this.delta);
    }
  }

  /* Every pair in turn. */
  class Uniform extends Run {
    choose() {
      return this.samples % this.counts.length;
    }
  }

  Object.assign(Playground, { Run, Uniform });
}
