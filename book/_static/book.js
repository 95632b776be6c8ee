/* What the theme leaves undone for phones and screen readers. */

function closeDrawersOnChoice() {
  for (const drawer of document.querySelectorAll("dialog[id$='sidebar-modal']")) {
    drawer.addEventListener("click", (event) => event.target.closest("a[href]") && drawer.close());
  }
}

/* On a narrow screen a picture can grow to a size at which its text is legible, and then scrolls. */
function letPicturesGrow() {
  for (const figure of document.querySelectorAll("article figure:has(img)")) {
    const pictures = [...figure.querySelectorAll("img")].map((img) => img.closest("a") ?? img);
    const frame = Object.assign(document.createElement("div"), { className: "picture-frame" });
    const button = Object.assign(document.createElement("button"), {
      className: "enlarge",
      textContent: "Enlarge",
    });
    pictures[0].before(frame, button);
    frame.append(...pictures);
    button.addEventListener("click", () => {
      button.textContent = frame.classList.toggle("enlarged") ? "Shrink" : "Enlarge";
    });
  }
}

/* From the keyboard, a slider or the live figure is otherwise dozens of links and folds away. */
function linkToControls() {
  const toContent = document.getElementById("pst-skip-link");
  const controls = document.querySelectorAll(".cbai-slider input, [class*=tag_playground-] figure");
  const links = [...controls].map((control, at) => {
    control.id ||= `control-${at + 1}`;
    let name = "live figure";
    if (control.matches("input")) name = `slider: ${control.parentElement.firstChild.textContent.trim()}`;
    else control.tabIndex = -1; // It can then take the focus from a link.
    const box = toContent.cloneNode(true);
    box.removeAttribute("id");
    box.querySelector("a").href = `#${control.id}`;
    box.querySelector("a").textContent = `Skip to the ${name}`;
    return box;
  });
  toContent.after(...links);
}

/* MyST-NB calls every fold "Toggle hidden content", which hides its own words from a screen reader. */
function nameFolds() {
  for (const summary of document.querySelectorAll(".cell summary")) {
    summary.removeAttribute("aria-label");
  }
}

/* The live figure lays out its own tables. */
const tables = (kind) => document.querySelectorAll(`article ${kind}:not(.playground *)`);

/* Three columns of sentences do not fit a phone, and a table must not cut a formula. There book.css
   shows such a table row by row, and each cell needs its column's name. This runs before MathJax,
   which so typesets the copies too. */
function labelCellsOfProse() {
  const SENTENCE = 40; // Characters in a cell.
  for (const table of tables("table.table")) {
    const names = [...table.querySelectorAll("thead th")];
    const cells = [...table.querySelectorAll("tbody td")];
    const formulas = [...table.querySelectorAll(".math")];
    if (names.length >= 3 && cells.some((cell) => cell.textContent.length >= SENTENCE)) {
      table.classList.add("stacked");
    } else if (formulas.length) {
      stackOnceCut(table, formulas);
    } else continue;
    for (const cell of cells.filter((cell) => cell.textContent.trim())) {
      const label = Object.assign(document.createElement("div"), { className: "column-name" });
      label.append(...names[cell.cellIndex].cloneNode(true).childNodes);
      cell.prepend(label);
    }
  }
}

/* A formula's width is known only once it is typeset. */
function stackOnceCut(table, formulas) {
  const overflows = (box) => box.scrollWidth > box.clientWidth + 1;
  const observer = new ResizeObserver(() => {
    const typeset = formulas.every((formula) => formula.querySelector("mjx-container"));
    if (typeset && [table.parentElement, table, ...formulas].some(overflows)) {
      table.classList.add("stacked");
    }
  });
  for (const box of [table, ...formulas]) observer.observe(box);
}

/* A phone shows no scrollbar, so a table, an output or code that is cut would look complete. */
function sayWhatScrolls() {
  const boxes = new Set();
  for (const content of document.querySelectorAll("article :is(table, pre):not(.playground *)")) {
    let box = content;
    while (box.tagName != "ARTICLE" && getComputedStyle(box).overflowX != "auto") box = box.parentElement;
    if (box.tagName == "ARTICLE" || boxes.has(box)) continue;
    boxes.add(box);
    const cue = Object.assign(document.createElement("p"), {
      className: "scroll-cue",
      textContent: "Scroll sideways for more →",
      hidden: true,
    });
    const update = () => {
      const beyond = box.scrollWidth - box.clientWidth;
      cue.hidden = beyond <= 1;
      box.classList.toggle("more-to-the-right", beyond - box.scrollLeft > 1);
    };
    box.before(cue);
    box.addEventListener("scroll", update);
    const sizes = new ResizeObserver(update);
    sizes.observe(box);
    sizes.observe(content);
  }
}

/* A report in a frame is a page of its own, and knows nothing of the theme's button. */
function themeReports() {
  const site = document.documentElement;
  for (const frame of document.querySelectorAll("iframe.cbai-report")) {
    const follow = () => {
      frame.contentDocument?.documentElement?.setAttribute("data-theme", site.dataset.theme);
    };
    frame.addEventListener("load", follow);
    new MutationObserver(follow).observe(site, { attributeFilter: ["data-theme"] });
    follow();
  }
}

const tasks = [
  closeDrawersOnChoice,
  letPicturesGrow,
  linkToControls,
  nameFolds,
  labelCellsOfProse,
  themeReports,
  sayWhatScrolls,
];
for (const task of tasks) {
  document.addEventListener("DOMContentLoaded", task);
}
