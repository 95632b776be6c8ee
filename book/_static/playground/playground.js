/* The live figure: its state, its buttons and its clock. It takes the place of the still picture
   in each cell that is tagged playground-whole, playground-bound, playground-dual or
   playground-run.

   The mathematics is in claims.js, bound.js, dual.js, run.js and dsr.js. What to show is decided in
   scenes.js and words.js, and drawn by plane.js and bars.js. */
"use strict";
{
  const { DSR, Uniform, STORY, NOTATION, Words, sceneOf } = Playground;
  const { html, setText, Plane, Lanes, ClaimTable } = Playground;

  // The still pictures are of the same instance.
  const F = [[1.0, 2.2, 2.6, 3.5], [0.8, 2.4, 3.1, 1.6]];
  const G = [[0.4, 0.8, 1.4, 2.8], [0.7, 1.3, 2.5, 3.2]];
  const LIMIT = 2;
  const DELTA = 0.05;
  const MOST_SAMPLES = 200_000; // At a tie a run might never end.
  const THRESHOLD_NOTE =
    "To keep a run short, both rules stop at the heuristic threshold, which has no proof. " +
    "The package's default is the proven threshold, which takes more samples.";

  /* A run starts slowly enough to follow and gathers speed, so a hard instance ends soon too. */
  const samplesPerSecond = (samples) => 8 + 0.4 * samples;
  const prefersStillness = matchMedia("(prefers-reduced-motion: reduce)");

  function firstInstance() {
    return { limit: LIMIT, means: F.map((row, j) => row.map((f, i) => ({ f, g: G[j][i] }))) };
  }

  class Figure {
    constructor(view) {
      this.state = {
        view,
        words: new Words(view === "whole" ? STORY : NOTATION, F[0].length),
        instance: firstInstance(),
        delta: DELTA,
        lane: 0, // which of the two lanes the planes and tables show
        chosen: null, // the claim that the reader has selected
        improvements: null, // of the dual's weights since they were equal; null for the best weights
        race: null, // a run of dsr, and one of uniform sampling
        playing: false,
        isOver: false,
      };
      this.reset();
      this.build();
    }

    /* A function that does something to the state, and then shows the result. */
    action(change) {
      return (...values) => {
        change(...values);
        this.draw();
      };
    }

    build() {
      const { state } = this;
      const edit = this.action((change) => {
        change(state.instance);
        this.reset();
      });
      const chooseLane = this.action((lane) => Object.assign(state, { lane, chosen: null }));
      const chooseClaim = this.action((k) => (state.chosen = k === state.chosen ? null : k));
      this.planes = F.map((_, j) => new Plane(state, j, edit));
      this.lanes = new Lanes(state, state.view === "dual" ? null : chooseLane);
      this.tables = F.map((_, j) => new ClaimTable(state, j, chooseClaim));
      this.headline = html("b", { class: "headline" });
      this.note = html("span", { class: "unit" });
      this.summary = html("span", { class: "visually-hidden" });
      this.message = html("span", { class: "message" });

      const invitation = `Drag any ${state.words.names.arm}, or the limit.`;
      const keys = html("span", { class: "keys" }, " Or Tab to one, and use the arrow keys.");
      this.node = html(
        "div",
        { class: "playground", role: "group", "aria-label": "Live figure" },
        html("div", { class: "hint" }, html("b", {}, invitation), keys),
        html("div", { class: "planes" }, ...this.planes.map((plane) => plane.node)),
        html(
          "div",
          { class: "console" },
          html("div", { class: "reading" }, this.headline, " ", this.note),
          html("div", { class: "buttons" }, ...this.buttons()),
        ),
        this.lanes.node,
        html("div", { class: "status", role: "status" }, this.summary, this.message),
        html("div", { class: "tables" }, ...this.tables.map((table) => table.node)),
      );
      if (this.runButton) this.node.append(html("div", { class: "footnote" }, THRESHOLD_NOTE));
    }

    buttons() {
      const { state } = this;
      const button = (name, change, kind = "") => {
        const node = html("button", { type: "button", class: kind }, name);
        node.addEventListener("click", this.action(change));
        return node;
      };
      const restore = button(`Restore ${state.words.names.arm}s`, () => {
        Object.assign(state, { instance: firstInstance(), chosen: null });
        this.reset();
      });
      if (state.view === "bound") return [restore];
      if (state.view === "dual") {
        // From the best weights there is nothing to improve, so "Improve" starts from equal ones.
        const improve = () => {
          state.improvements = state.improvements === null ? 0 : state.improvements + 1;
        };
        return [
          button("Equal weights", () => (state.improvements = 0)),
          button("Improve", improve, "primary"),
          button("Best weights", () => (state.improvements = null)),
          restore,
        ];
      }
      this.runButton = button("Run", () => (state.playing ? this.pause() : this.play()), "primary");
      const step = button("Step", () => {
        this.pause();
        if (!state.race || state.isOver) this.newRace();
        this.advance(1);
      });
      return [this.runButton, step, button("Reset", () => this.reset()), restore];
    }

    newRace() {
      const { state } = this;
      const seeds = Array.from({ length: F.flat().length + 1 }, Math.random);
      state.race = [DSR, Uniform].map((Rule) => new Rule(state.instance, DELTA, seeds));
      state.isOver = false;
    }

    /* Forget the run. Chapter 5's view has nothing else to show, so it lines up a new one. */
    reset() {
      this.pause();
      this.state.race = null;
      if (this.state.view === "run") this.newRace();
    }

    advance(samples) {
      const { state } = this;
      const isRunning = (run) => !run.stopped && run.samples < MOST_SAMPLES;
      for (const run of state.race) {
        for (let taken = 0; taken < samples && isRunning(run); taken++) run.step();
      }
      state.isOver = !state.race.some(isRunning);
      if (state.isOver) this.pause();
    }

    play() {
      const { state } = this;
      if (!state.race || state.isOver) this.newRace();
      state.playing = true;
      let [before, drawnAt, owed] = [performance.now(), performance.now(), 1];
      const tick = () => {
        this.frame = requestAnimationFrame(tick);
        const now = performance.now();
        const seconds = Math.min(0.1, (now - before) / 1000); // A hidden page gets no frames.
        owed += seconds * samplesPerSecond(Math.max(...state.race.map((run) => run.samples)));
        before = now;
        if (owed < 1) return;
        this.advance(Math.floor(owed));
        owed %= 1;
        // For a reader who asks for less motion, the run is a new still picture every second.
        if (prefersStillness.matches && state.playing && now - drawnAt < 1000) return;
        drawnAt = now;
        this.draw();
      };
      this.frame = requestAnimationFrame(tick);
    }

    pause() {
      cancelAnimationFrame(this.frame);
      this.state.playing = false;
    }

    draw() {
      const { state } = this;
      const scene = sceneOf(state);
      const canChoose = !state.race && state.view !== "dual";
      this.planes.forEach((plane) => plane.draw(scene));
      this.lanes.draw(scene);
      this.tables.forEach((table) => table.draw(scene, state.chosen, canChoose));
      setText(this.headline, scene.headline);
      setText(this.note, scene.note);
      setText(this.message, scene.message);
      const found = scene.titles.map((title, j) => `${state.words.names.covariates[j]}: ${title}`);
      setText(this.summary, state.playing ? "" : `${[...found, scene.headline].join(". ")}. `);
      if (this.runButton) setText(this.runButton, state.playing ? "Pause" : "Run");
    }

    /* Take the still picture's place, and follow the width of the page from then on. */
    replace(picture) {
      const holder = picture.closest("figure");
      for (const child of [...holder.children]) {
        if (child.tagName !== "FIGCAPTION") child.remove();
      }
      holder.prepend(this.node);
      const fit = this.action(() => this.planes.forEach((plane) => plane.measure()));
      fit();
      new ResizeObserver(fit).observe(this.planes[0].area);
    }
  }

  function start() {
    for (const view of ["whole", "bound", "dual", "run"]) {
      const picture = document.querySelector(`.tag_playground-${view} figure img`);
      if (picture) new Figure(view).replace(picture);
    }
  }

  Object.assign(Playground, { firstInstance });
  document.addEventListener("DOMContentLoaded", start);
}
