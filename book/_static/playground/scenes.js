/* What the figure shows. Each function here turns its state into a scene, which is plain data:

     titles, ringed   each covariate's answer, in words and as an arm
     headline, note   the large number, and what it means
     lanes, scale     two long bars: { name, text, parts }, with a part for each pair
     labels, columns  the table of claims; a column is { title, cells, line }
     shares           an allocation, to be drawn as discs round the arms
     message          a sentence or two on what is to be seen
     focus, moves     the claim in question, and the way to its nearest alternative
     run              the run whose samples and estimates are drawn */
"use strict";
{
  const { NONE, format, argmax, equalShares, answers, listClaims, evidence } = Playground;
  const { nearestAlternative, hasNoGap, complexity, surrogate, chiOf } = Playground;

  const SHORTEST_SCALE = 300; // Below this, a harder instance visibly lengthens the lanes.
  const LINE_AT = 0.7; // where in its column the bound or the threshold stands

  const times = (factor, values) => values.map((value) => factor * value);
  const isTied = (cost, bound) => cost > bound * (1 - 1e-6);
  const costsUnder = (shares, claims) => claims.map((claim) => 1 / evidence(claim, shares));

  /* A column of fractions. It is blank where there are no values. */
  function fractions(title, values, write) {
    return { title, cells: values?.map((value) => ({ text: write(value), length: value })) };
  }

  /* A column of values to be compared with a line. Those that reach it are drawn strongly. */
  function against(title, values, line, style) {
    const cells = values?.map((value) => ({
      text: format.number(value),
      length: value === Infinity ? 1 : (LINE_AT * value) / line,
      strong: isTied(value, line),
    }));
    return { title, cells, line: line < Infinity ? { at: LINE_AT, style } : null };
  }

  function truthOf({ instance, words }) {
    const ringed = answers(instance);
    const claims = listClaims(instance);
    const titles = ringed.map((answer) => words.answer(answer));
    for (const claim of claims.filter(hasNoGap)) {
      if (claim.arm === claim.answer) continue;
      titles[claim.covariate] = "a tie for best";
      ringed[claim.covariate] = NONE;
    }
    return { claims, ringed, titles, labels: claims.map((claim) => words.label(claim)) };
  }

  /* Which claim to show an alternative for, and why. At the best shares most claims are equally
     weak, so we take the one for which most samples are spent. */
  function claimInFocus({ words, view, lane, chosen }, claims, costs, best) {
    const stuck = claims.find(hasNoGap);
    if (stuck) return [stuck, words.whyInfinite(stuck)];
    const claim = claims[chosen ?? argmax(lane === 0 ? best.weights : costs)];
    const cost = format.number(costs[claim.pair]);
    const sentences = [];
    if (lane === 1 && chosen === null) {
      sentences.push(`Equal shares are held back by the claim ${words.claim(claim)}.`);
    } else if (lane === 1 || (chosen !== null && view === "bound")) {
      const held = format.number(Math.max(...costs));
      sentences.push(`The claim ${words.claim(claim)} costs ${cost}, and the weakest ${held}.`);
    } else {
      const tied = costs.filter((each) => isTied(each, best.value)).length;
      if (view === "bound") sentences.push(`At the best shares, ${tied} claims tie for weakest.`);
      sentences.push(words.spentOn(claim, best.weights[claim.pair]));
    }
    sentences.push(words.alternative(claim));
    if (claims.some(({ answer }) => answer === NONE)) sentences.push(words.noneFeasible());
    return [claim, sentences.join(" ")];
  }

  /* Chapter 2, and the front page before a run: best shares against equal shares. */
  function boundScene(state) {
    const { instance, words, lane, view } = state;
    const { claims, ...truth } = truthOf(state);
    const best = complexity(claims);
    const equal = equalShares(claims.length);
    const equalCost = Math.max(...costsUnder(equal, claims));
    const shares = lane === 0 ? best.shares : equal;
    const costs = shares && costsUnder(shares, claims);
    const [focus, message] = claimInFocus(state, claims, costs, best);
    const allocationLane = (name, cost, parts) => ({
      name,
      text: format.number(cost),
      parts: cost < Infinity ? times(cost, parts) : null,
    });
    const columns = [
      fractions("sample share\u00a0ω", shares, format.percent),
      view === "whole"
        ? fractions("claim's weight\u00a0λ", lane === 0 ? best.weights : null, format.weight)
        : against("claim's cost\u00a01/Γ", costs, best.value, "dashed"),
    ];
    return {
      ...truth,
      headline: `H* = ${format.number(best.value)}`,
      note: words.names.unit,
      lanes: [
        allocationLane("Best shares", best.value, best.shares),
        allocationLane("Equal shares", equalCost, equal),
      ],
      scale: Math.max(SHORTEST_SCALE, equalCost),
      columns,
      shares,
      message,
      focus,
      moves: nearestAlternative(instance, focus, shares ?? equal),
    };
  }

  /* Chapter 4: any weights λ trap U* between a floor and the costliest claim. */
  function dualScene(state) {
    const { instance, words, improvements } = state;
    const { claims, ...truth } = truthOf(state);
    const kept = surrogate(claims);
    const best = complexity(kept);
    const scene = {
      ...truth,
      labels: kept.map((claim) => words.label(claim)),
      headline: `U* = ${format.number(best.value)}`,
      note: `beside H* = ${format.number(complexity(claims).value)}`,
    };
    const columnsOf = (weights, shares, costs) => [
      fractions("claim's weight\u00a0λ", weights, format.weight),
      fractions("sample share\u00a0ω", shares, format.percent),
      against("claim's cost\u00a02A", costs, best.value, "dotted"),
    ];
    const names = ["Floor 2Q²", "Costliest claim"];

    const stuck = claims.find(hasNoGap);
    if (stuck) {
      return {
        ...scene,
        lanes: names.map((name) => ({ name, text: "∞", parts: null })),
        columns: columnsOf(),
        message: `${words.whyInfinite(stuck)} U* is never less than H*.`,
        focus: stuck,
        moves: nearestAlternative(instance, stuck, equalShares(claims.length)),
      };
    }

    const chi = chiOf(claims);
    let weights = improvements === null ? best.weights : equalShares(claims.length);
    for (let done = 0; done < improvements; done++) weights = Playground.improve(weights, chi);
    const shares = Playground.allocation(weights, chi);
    const costs = Playground.costs(weights, chi);
    const [low, high] = [Playground.floor(weights, chi), Math.max(...costs)];
    const binding = weights.filter((weight) => weight > 0).length;
    const when = improvements
      ? `After improvement ${improvements},`
      : "The iteration starts again, from equal weights.";
    return {
      ...scene,
      lanes: [
        { name: names[0], text: format.number(low), parts: times(low, weights) },
        { name: names[1], text: format.number(high), parts: times(high, shares) },
      ],
      scale: Math.max(2.5 * best.value, high),
      mark: best.value,
      shares,
      columns: columnsOf(weights, shares, costs),
      message:
        improvements === null
          ? `At the best weights the bracket is closed. The ${binding} claims that have weight ` +
            `all cost U*. The heaviest is ${words.claim(kept[argmax(weights)])}.`
          : `${when} U* is trapped between ${format.number(low)} and ${format.number(high)}. ` +
            `The costliest claim is ${words.claim(kept[argmax(costs)])}, so it gains weight next.`,
    };
  }

  /* In a tie either arm counts as right. */
  function isRight({ instance, leaders }) {
    return answers(instance).every((answer, j) => {
      if (answer === NONE || leaders[j] === NONE) return answer === leaders[j];
      const [best, named] = [instance.means[j][answer], instance.means[j][leaders[j]]];
      return named.g <= instance.limit && named.f === best.f;
    });
  }

  function raceMessage({ race, words, lane, playing, isOver }, stuck) {
    const [dsr, uniform] = race;
    if (isOver) {
      const first = words.outcome("dsr", dsr, isRight(dsr));
      const second = words.outcome("Uniform sampling", uniform, isRight(uniform));
      return `${first}. ${second}. ${stuck ? words.whyInfinite(stuck) : "Every run differs."}`;
    }
    if (dsr.stopped) {
      const waiting = "Uniform sampling still waits for its weakest claim.";
      return `${words.outcome("dsr", dsr, isRight(dsr))}. ${waiting}`;
    }
    if (dsr.samples > 0 && !playing) return lane === 0 ? words.step(dsr) : words.turn(uniform);
    if (stuck) return words.whyInfinite(stuck);
    return (
      "A rule sees only samples (dots). Hollow marks are its estimates, in ovals of two standard " +
      "errors. It stops when the evidence for every claim is past the threshold (the line below)."
    );
  }

  /* Chapter 5, and the front page during a run: dsr against uniform sampling. */
  function raceScene(state) {
    const { race, words, lane, playing, delta } = state;
    const { claims, ...truth } = truthOf(state);
    const [dsr, uniform] = race;
    const shown = race[lane];
    const longest = dsr.samples > uniform.samples ? dsr : uniform;
    const samples = `${format.count(longest.samples)} sample${longest.samples === 1 ? "" : "s"}`;
    // The threshold grows with t, so a rule that has stopped keeps a lower one.
    const thresholds = race.map((run) => (run.claims ? run.threshold().toFixed(2) : "to come"));

    // Each rule has its own leaders, and so its own claims. The table is of one rule alone.
    const name = lane === 0 ? "dsr" : "uniform";
    const taken = shown.counts.map((count) => ({
      text: format.count(count),
      length: count / Math.max(1, ...shown.counts),
    }));
    const weights = fractions("claim's weight\u00a0λ", shown.weights, format.weight);
    if (shown.moved && !playing && !shown.stopped && shown.weights) {
      weights.cells[shown.giver].text += "↓";
      weights.cells[shown.taker].text += "↑";
    }
    const threshold = shown.claims ? shown.threshold() : 1;
    const raceLane = (name, run) => ({
      name,
      text: format.count(run.samples) + (run.stopped ? (isRight(run) ? " ✓" : " ✗") : ""),
      parts: run.counts,
    });
    // The lanes' scale grows with the run, until it has room for a longish uniform one.
    const equalCost = Math.max(...costsUnder(equalShares(claims.length), claims));
    const room = equalCost < Infinity ? 2.5 * equalCost * Math.log(1 / delta) : 2000;
    const estimated = shown.claims && {
      ringed: shown.leaders,
      titles: shown.leaders.map((arm) => (shown.stopped ? words.answer(arm) : words.leader(arm))),
      labels: shown.claims.map((claim) => words.label(claim)),
    };
    return {
      ...truth,
      ...estimated,
      headline: samples,
      note: `δ = ${delta}, heuristic threshold ${[...new Set(thresholds)].join(" and ")}`,
      lanes: [raceLane("dsr", dsr), raceLane("Uniform", uniform)],
      scale: Math.max(longest.samples, Math.min(room, 100 + 2 * longest.samples)),
      columns: [
        { title: `${name}'s samples`, cells: taken },
        weights,
        against(`${name}'s evidence`, shown.evidence, threshold, "solid"),
      ],
      message: raceMessage(state, claims.find(hasNoGap)),
      run: shown,
    };
  }

  function sceneOf(state) {
    if (state.race) return raceScene(state);
    return state.view === "dual" ? dualScene(state) : boundScene(state);
  }

  Object.assign(Playground, { sceneOf });
}
