/* The figure's names, numbers and sentences. */
"use strict";
{
  const { NONE } = Playground;

  /* The front page tells a story. The chapters use their own notation. */
  const STORY = {
    arm: "dose",
    firstNumber: 1,
    covariates: ["age 30", "age 60"],
    within: "at",
    f: "relief",
    g: "harm",
    feasible: "safe",
    infeasible: "unsafe",
    worse: "worse",
    unit: "The higher it is, the more samples we need.",
    alternative: "The arrows show the least change that would upset this claim:",
  };
  const NOTATION = {
    arm: "arm",
    firstNumber: 0,
    covariates: ["covariate 0", "covariate 1"],
    within: "of",
    f: "objective f",
    g: "constrained mean g",
    feasible: "feasible",
    infeasible: "infeasible",
    worse: "worse",
    unit: "samples per unit of log(1/δ)",
    alternative: "The arrows lead to its nearest alternative, where",
  };

  const NO_GAP = { worse: "tied", feasible: "on the limit" };

  const WHOLE_NUMBER = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
  const count = (value) => WHOLE_NUMBER.format(value);
  const number = (value) => (value < 99.95 ? value.toFixed(1) : count(value));
  const percent = (share) => (share > 0 && share < 0.005 ? "<1%" : `${Math.round(100 * share)}%`);
  const weight = (value) => (value === 0 ? "0" : value < 0.005 ? "<0.01" : value.toFixed(2));

  class Words {
    constructor(names, armsEach) {
      Object.assign(this, { names, armsEach });
    }

    arm(i) {
      return `${this.names.arm} ${i + this.names.firstNumber}`;
    }

    where(j) {
      return `${this.names.within} ${this.names.covariates[j]}`;
    }

    pair(h) {
      return `${this.arm(h % this.armsEach)} ${this.where(Math.floor(h / this.armsEach))}`;
    }

    answer(i) {
      const { arm, feasible } = this.names;
      return i === NONE ? `no ${feasible} ${arm}` : `${this.arm(i)} is best`;
    }

    leader(i) {
      return i === NONE ? `none looks ${this.names.feasible}` : `${this.arm(i)} leads`;
    }

    kinds(claim) {
      return claim.terms.map((term) => this.names[term.kind]);
    }

    /* What is true of an arm. Without a gap, that is not what its claim says. */
    label(claim) {
      const facts = claim.terms.map(({ kind, gap }) => (gap === 0 ? NO_GAP[kind] : this.names[kind]));
      return `${this.arm(claim.arm)}: ${facts.join(", ")}`;
    }

    claim(claim) {
      return `“${this.pair(claim.pair)} is ${this.kinds(claim).join(" or ")}”`;
    }

    alternative(claim) {
      const changes = claim.terms.map(({ kind }) =>
        kind === "worse" ? `ties with ${this.arm(claim.answer)}` : "reaches the limit",
      );
      return `${this.names.alternative} ${this.arm(claim.arm)} ${changes.join(" and ")}.`;
    }

    whyInfinite(claim) {
      const cause =
        claim.arm === claim.answer
          ? `${this.pair(claim.pair)} is exactly on the limit`
          : `${this.pair(claim.pair)} ties with ${this.arm(claim.answer)}`;
      return (
        `H* is infinite, because ${cause}. The slightest nudge would change the answer, ` +
        "and no number of samples can rule out every nudge."
      );
    }

    noneFeasible() {
      const { arm, feasible } = this.names;
      return `Where no ${arm} is ${feasible}, each must be shown to break the limit.`;
    }

    spentOn(claim, weight) {
      const share = weight === 0 ? "None" : percent(weight).replace("<", "Under ");
      return `${share} of the samples are spent on the claim ${this.claim(claim)}.`;
    }

    /* What dsr did with its last sample. */
    step(run) {
      if (!run.weights) return "Both rules begin with one sample of each pair.";
      const restart = run.restarted ? "The leaders are new, so λ starts from equal weights. " : "";
      const move = run.moved
        ? `A weight of ${run.moved.toPrecision(2)} moves from the claim marked ↓ to that marked ↑.`
        : "No move of weight with the drawn claim lowers Q enough.";
      const reason = run.forced
        ? "it has too few samples, and is forced"
        : `with ${percent(run.shares[run.next])} as its share and ${count(run.counts[run.next])} ` +
          "as its count, it is furthest behind";
      return `${restart}${move} Next dsr samples ${this.pair(run.next)}: ${reason}.`;
    }

    turn(run) {
      return `Uniform sampling takes the pairs in turn. Next is ${this.pair(run.next)}.`;
    }

    outcome(name, run, isRight) {
      const samples = `${count(run.samples)} samples`;
      if (!run.stopped) return `${name} was cut off, undecided, at ${samples}`;
      return `${name} stopped after ${samples} with ${isRight ? "the right" : "a wrong"} answer`;
    }
  }

  Object.assign(Playground, { STORY, NOTATION, Words, format: { count, number, percent, weight } });
}
