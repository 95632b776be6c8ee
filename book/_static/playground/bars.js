/* The bars under the planes: two long lanes, and a table of each covariate's claims. */
"use strict";
{
  const { html, svg, setText, marker } = Playground;
  const percent = (fraction) => `${100 * Math.min(1, fraction)}%`;

  /* Two allocations or two runs, each as a bar with a part for every pair. Given `choose`, the
     lanes are also a choice of which one the planes and tables show. */
  class Lanes {
    constructor({ instance, view, words }, choose) {
      this.lanes = [0, 1].map((at) => {
        const radio = html("input", { type: "radio", name: `playground-${view}` });
        radio.checked = at === 0;
        // After Back the figure starts afresh, so the browser must not put the old choice back.
        radio.autocomplete = "off";
        radio.addEventListener("change", () => choose(at));
        const parts = instance.means.flatMap((arms, j) =>
          arms.map((_, i) => {
            const title = words.pair(j * arms.length + i);
            return html("span", { class: `part arm-${i} covariate-${j}`, title });
          }),
        );
        const [name, value] = [html("span"), html("span", { class: "lane-value" })];
        const mark = html("span", { class: "line dotted" });
        const track = html("span", { class: "track", "aria-hidden": true }, ...parts, mark);
        const label = html("span", { class: "lane-name" }, choose ? radio : "", name);
        const node = html(choose ? "label" : "div", { class: "lane" }, label, track, " ", value);
        return { node, name, value, track, parts, mark };
      });
      const group = choose ? { role: "radiogroup", "aria-label": "Which to show" } : {};
      this.node = html("div", group, ...this.lanes.map((lane) => lane.node));
    }

    draw({ lanes, scale, mark }) {
      lanes.forEach(({ name, text, parts }, at) => {
        const lane = this.lanes[at];
        setText(lane.name, name);
        setText(lane.value, text);
        lane.track.classList.toggle("endless", !parts);
        lane.parts.forEach((part, h) => (part.style.width = percent(parts ? parts[h] / scale : 0)));
        lane.mark.hidden = !mark;
        lane.mark.style.left = percent(mark / scale);
      });
    }
  }

  /* A row for each arm and its claim. `choose` is told which claim the reader has selected. */
  class ClaimTable {
    constructor({ instance, words }, covariate, choose) {
      const arms = instance.means[covariate];
      const name = `claims, ${words.names.covariates[covariate]}`;
      this.corner = html("th", { scope: "col" }, name);
      this.head = html("tr");
      this.rows = arms.map((_, arm) => {
        const pair = covariate * arms.length + arm;
        const label = html("span");
        const box = { viewBox: "-9 -9 18 18", "aria-hidden": true };
        const button = html("button", { type: "button" }, svg("svg", box, marker(arm, "mean")));
        button.append(label);
        button.addEventListener("click", () => choose(pair));
        const node = html("tr", { class: `arm-${arm}` }, html("th", { scope: "row" }, button));
        return { pair, node, button, label };
      });
      const body = html("tbody", {}, ...this.rows.map((row) => row.node));
      this.node = html("table", { "aria-label": name }, html("thead", {}, this.head), body);
    }

    draw({ columns, labels, focus }, chosen, canChoose) {
      const titles = columns.map(({ title }) => html("th", { scope: "col" }, title));
      this.head.replaceChildren(this.corner, ...titles);
      for (const { pair, node, button, label } of this.rows) {
        setText(label, labels[pair]);
        button.disabled = !canChoose;
        button.setAttribute("aria-pressed", canChoose && pair === chosen);
        node.classList.toggle("in-focus", pair === focus?.pair);
        node.querySelectorAll("td").forEach((old) => old.remove());
        node.append(...columns.map(({ cells, line }) => cell(cells?.[pair], line)));
      }
    }
  }

  function cell({ text, length, strong } = { text: "–", length: 0 }, line) {
    const bar = html("span", { class: "bar", style: `width: ${percent(length)}` });
    const gauge = html("div", { class: strong ? "gauge strong" : "gauge" }, bar);
    if (line) {
      const style = `left: ${percent(line.at)}`;
      gauge.append(html("span", { class: `line ${line.style}`, style }));
    }
    gauge.append(html("span", { class: "figure-text" }, text));
    return html("td", {}, gauge);
  }

  Object.assign(Playground, { Lanes, ClaimTable });
}
