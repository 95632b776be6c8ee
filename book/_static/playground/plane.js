/* One covariate's plane of g and f: its picture, and the handles that move its arms and the limit.
   The picture is drawn afresh each time. The handles lie over it and last, to keep their focus. */
"use strict";
{
  const { NONE, argmin, answers, html, svg, setAttributes, setText, marker } = Playground;

  const SPAN = 4; // Both axes run from 0 to this.
  const STEPS = 20; // to a unit. Positions lie on this grid, so that an exact tie can be reached.
  const MARGIN = { left: 30, right: 8, top: 12, bottom: 34 };
  const SIDEWAYS = 10; // Pixels that a finger must go before it takes the limit along.
  const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowDown: [0, -1], ArrowUp: [0, 1] };

  const onGrid = (value) => Math.min(SPAN, Math.max(0, Math.round(value * STEPS) / STEPS));
  const line = (kind, x1, y1, x2, y2) => svg("line", { class: kind, x1, y1, x2, y2 });
  const circle = (kind, cx, cy, r) => svg("circle", { class: kind, cx, cy, r });
  const text = (kind, x, y, words) => svg("text", { class: kind, x, y }, words);

  class Plane {
    /* `edit` is called with a function that changes the instance. */
    constructor(state, covariate, edit) {
      Object.assign(this, { state, covariate, edit });
      const { words } = state;
      const name = words.names.covariates[covariate];
      this.picture = svg("svg", { "aria-hidden": true });
      this.limitHandle = this.handle("limit-handle", `limit on ${words.names.g}`, null);
      this.armHandles = this.arms.map((_, i) =>
        this.handle("arm-handle", words.pair(this.firstPair + i), i),
      );
      this.area = html("div", { class: "area" }, this.picture, this.limitHandle);
      this.area.append(...this.armHandles);
      this.answer = html("b");
      const title = html("div", { class: "plane-title" }, html("span", {}, `${name}: `));
      title.append(this.answer);
      this.node = html("div", { role: "group", "aria-label": name }, title, this.area);
    }

    get arms() {
      return this.state.instance.means[this.covariate];
    }

    get firstPair() {
      return this.covariate * this.arms.length;
    }

    measure() {
      this.width = this.area.clientWidth;
      this.height = this.area.clientHeight;
      this.perG = (this.width - MARGIN.left - MARGIN.right) / SPAN; // pixels to a unit
      this.perF = (this.height - MARGIN.top - MARGIN.bottom) / SPAN;
    }

    x(g) {
      return MARGIN.left + g * this.perG;
    }

    y(f) {
      return MARGIN.top + (SPAN - f) * this.perF;
    }

    at({ g, f }) {
      return [this.x(g), this.y(f)];
    }

    /* Moving things. `arm` is an arm's number, or null for the limit. */

    handle(kind, name, arm) {
      const handle = html("div", { class: kind, role: "slider", tabindex: 0, "aria-label": name });
      setAttributes(handle, { "aria-valuemin": 0, "aria-valuemax": SPAN });
      handle.addEventListener("keydown", (event) => this.press(event, arm));
      handle.addEventListener("pointerdown", (event) => {
        if (event.button === 0) this.drag(event, arm === null ? null : this.nearestArm(event));
      });
      return handle;
    }

    position(arm) {
      return arm === null ? { g: this.state.instance.limit, f: 0 } : { ...this.arms[arm] };
    }

    move(arm, g, f) {
      const [from, to] = [this.position(arm), { g: onGrid(g), f: onGrid(f) }];
      if (to.g === from.g && (arm === null || to.f === from.f)) return;
      this.edit((instance) => {
        if (arm === null) instance.limit = to.g;
        else instance.means[this.covariate][arm] = to;
      });
    }

    press(event, arm) {
      if (!(event.key in KEYS) || event.altKey || event.ctrlKey || event.metaKey) return;
      event.preventDefault();
      const [right, up] = KEYS[event.key].map((sign) => (sign * (event.shiftKey ? 10 : 1)) / STEPS);
      const { g, f } = this.position(arm);
      this.move(arm, g + right + (arm === null ? up : 0), f + up);
    }

    /* Handles are as wide as a finger and can overlap, so the one on top may not be meant. */
    nearestArm({ clientX, clientY }) {
      const { left, top } = this.area.getBoundingClientRect();
      const distance = ([x, y]) => Math.hypot(left + x - clientX, top + y - clientY);
      return argmin(this.arms.map((mean) => distance(this.at(mean))));
    }

    drag(down, arm) {
      const handle = arm === null ? this.limitHandle : this.armHandles[arm];
      const start = this.position(arm);
      // A finger cannot hit one pixel, so the limit and the other arms' heights attract it.
      const reach = down.pointerType === "touch" ? 4 : 0;
      const { limit, means } = this.state.instance;
      const gs = arm === null ? means.flat().map(({ g }) => g) : [limit];
      const fs = this.arms.filter((_, i) => i !== arm).map(({ f }) => f);
      const attract = (value, targets, pixels) =>
        targets.find((target) => Math.abs(target - value) * pixels < reach) ?? value;

      // A finger on the limit may mean to scroll, and the browser says so only after a few moves.
      let isDragging = arm !== null || down.pointerType === "mouse";

      handle.setPointerCapture(down.pointerId);
      handle.onpointermove = (event) => {
        if (event.pointerId !== down.pointerId) return;
        const right = event.clientX - down.clientX;
        const up = down.clientY - event.clientY;
        if (Math.abs(right) > Math.max(SIDEWAYS, 2 * Math.abs(up))) isDragging = true;
        if (!isDragging) return;
        const g = start.g + right / this.perG;
        const f = start.f + up / this.perF;
        this.move(arm, attract(g, gs, this.perG), attract(f, fs, this.perF));
      };
      handle.onpointerup = handle.onpointercancel = () => (handle.onpointermove = null);
    }

    /* Drawing. */

    draw(scene) {
      setText(this.answer, scene.titles[this.covariate]);
      const hasBegun = scene.run?.samples > 0;
      const moves = scene.focus?.covariate === this.covariate ? scene.moves : [];
      this.picture.replaceChildren(
        ...this.axes(),
        ...this.discs(scene.shares),
        ...this.limit(),
        ...this.alternative(moves),
        ...this.truth(hasBegun),
        hasBegun ? this.run(scene.run) : "",
        ...this.ring(scene),
      );
      this.placeHandles();
    }

    axes() {
      const { names } = this.state.words;
      const [left, right, top, bottom] = [this.x(0), this.x(SPAN), this.y(SPAN), this.y(0)];
      const ticks = [...Array(SPAN + 1).keys()].flatMap((value) => [
        text("tick", this.x(value), bottom + 14, value),
        text("tick", left - 9, this.y(value) + 4, value),
      ]);
      const upright = text("axis-name", -(top + bottom) / 2, 10, names.f);
      return [
        svg("path", { class: "axis", d: `M${left} ${top}V${bottom}H${right}` }),
        ...ticks,
        text("axis-name", (left + right) / 2, bottom + 29, names.g),
        setAttributes(upright, { transform: "rotate(-90)" }),
      ];
    }

    limit() {
      const [x, top, bottom] = [this.x(this.state.instance.limit), this.y(SPAN), this.y(0)];
      const size = { width: this.x(SPAN) - x, height: bottom - top };
      const middle = Math.min(x, this.width - 20);
      return [
        svg("rect", { class: "beyond", x, y: top, ...size }),
        line("limit", x, top, x, bottom),
        svg("rect", { class: "grip", x: middle - 19, y: 1, width: 38, height: 17, rx: 8.5 }),
        text("grip-name", middle, 13.5, "limit"),
      ];
    }

    /* A disc's area is in proportion to its pair's share of the samples. */
    discs(shares) {
      const largest = 0.75 * Math.sqrt(this.perF * this.perG);
      return this.arms.map((mean, i) => {
        const radius = largest * Math.sqrt(shares?.[this.firstPair + i] ?? 0);
        return circle(`disc arm-${i}`, ...this.at(mean), radius);
      });
    }

    /* Arrows lead down from the answer and up from its rivals, so names go on the other side. */
    truth(isFaint) {
      const { words, instance } = this.state;
      const answer = answers(instance)[this.covariate];
      return this.arms.flatMap((mean, i) => {
        const [x, y] = this.at(mean);
        const name = this.width < 240 ? i + words.names.firstNumber : words.arm(i);
        const isAbove = i === answer ? y > this.y(SPAN) + 30 : y > this.y(0) - 28;
        return [
          marker(i, isFaint ? "mean faint" : "mean", x, y),
          text("arm-name", Math.min(x, this.x(0.95 * SPAN)), y + (isAbove ? -17 : 24), name),
        ];
      });
    }

    /* The ring is round the answer or, in a run, round the leader's estimate. */
    ring({ ringed, run }) {
      const arm = ringed[this.covariate];
      if (arm === NONE || (run?.samples > 0 && !run.leaders)) return [];
      const { g, f } = (run?.leaders ? run.estimate.means[this.covariate] : this.arms)[arm];
      const isInside = Math.min(g, f) >= 0 && Math.max(g, f) <= SPAN;
      return isInside ? [circle("answer-ring", ...this.at({ g, f }), 13)] : [];
    }

    /* Arrows to the nearest alternative or, where that is the truth itself, a warning ring. */
    alternative(moves) {
      const ends = moves.map(({ to }) => this.at(to));
      const tie = ends.length === 2 ? [line("tie", ...ends[0], ...ends[1])] : [];
      if (moves.every(({ from, to }) => from.f === to.f && from.g === to.g)) {
        return [...tie, ...ends.map((end) => circle("no-gap", ...end, 13))];
      }
      const arrows = moves.map(({ from }, at) => {
        const [[x0, y0], [x1, y1]] = [this.at(from), ends[at]];
        const length = Math.hypot(x1 - x0, y1 - y0);
        const degrees = (Math.atan2(y1 - y0, x1 - x0) * 180) / Math.PI;
        const head = Math.min(7, length);
        return svg("path", {
          class: "arrow",
          d: `M${-length} 0H${-head}V${-head / 2}L0 0L${-head} ${head / 2}V0`,
          transform: `translate(${x1} ${y1}) rotate(${degrees})`,
        });
      });
      return [...tie, ...arrows];
    }

    /* The latest samples and the estimates, in a frame that cuts off what falls outside. */
    run({ latest, counts, estimate }) {
      const [x, y] = [this.x(0), this.y(SPAN)];
      const [width, height] = [SPAN * this.perG, SPAN * this.perF];
      const frame = svg("svg", { x, y, width, height, viewBox: `${x} ${y} ${width} ${height}` });
      estimate.means[this.covariate].forEach((mean, i) => {
        const pair = this.firstPair + i;
        if (counts[pair] === 0) return;
        const samples = latest.filter((sample) => sample.pair === pair);
        const dots = samples.map((sample) => `M${this.at(sample)}h0`).join("");
        const [cx, cy] = this.at(mean);
        const radius = 2 / Math.sqrt(counts[pair]);
        const [rx, ry] = [radius * this.perG, radius * this.perF];
        frame.prepend(
          svg("ellipse", { class: `error arm-${i}`, cx, cy, rx, ry }),
          svg("path", { class: `samples arm-${i}`, d: dots }),
        );
        frame.append(marker(i, "estimate", cx, cy));
        if (latest.at(-1).pair === pair) {
          frame.append(circle(`newest arm-${i}`, ...this.at(latest.at(-1)), 4));
        }
      });
      return frame;
    }

    placeHandles() {
      const { instance, words } = this.state;
      this.limitHandle.style.left = `${this.x(instance.limit)}px`;
      this.limitHandle.setAttribute("aria-valuenow", instance.limit);
      this.arms.forEach(({ f, g }, i) => {
        const handle = this.armHandles[i];
        Object.assign(handle.style, { left: `${this.x(g)}px`, top: `${this.y(f)}px` });
        const place = `${words.names.f} ${f}, ${words.names.g} ${g}`;
        setAttributes(handle, { "aria-valuenow": f, "aria-valuetext": place });
      });
    }
  }

  Object.assign(Playground, { Plane });
}
