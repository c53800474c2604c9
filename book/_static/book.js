/* Downloads, responding figures, and wide content on a narrow screen. */
"use strict";

const SMALLEST = 0.7; // Wide content shrinks this far to fit, and then scrolls.
const ROW_NAMES = 0.6; // The share of a table's box that its pinned columns should take, at most.

function all(selector, within = document) {
  return [...within.querySelectorAll(selector)];
}

function make(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

/* Downloads. A chapter arrives as a script, since a page at file:// may not fetch or save a file. */

function saveChapter(name, text) {
  const site = new URL("..", document.currentScript.src).href.slice(0, -1);
  const file = new Blob([text.replaceAll("@SITE@", () => site)], { type: "application/x-ipynb+json" });
  make("a", { href: URL.createObjectURL(file), download: name }).click();
}

function fetchChapter(script) {
  document.head.append(make("script", { src: script }));
}

/* Search. A heading that holds the query comes first. An entry of the API comes first only for the query that is its name. */

function pagesFirst([, title, , description, score]) {
  const query = new URLSearchParams(location.search).get("q").trim().toLowerCase();
  if (!description && title.toLowerCase().includes(query)) return score + 20;
  return description && !`.${title}`.toLowerCase().endsWith(`.${query}`) ? score - 100 : score;
}

/* Responding figures. The build computed every state; see tools/book_site/explorers.py. */

function explore(form) {
  const states = JSON.parse(form.querySelector("script").textContent);
  function show() {
    for (const slider of all("input[type=range]", form)) {
      const text = JSON.parse(slider.dataset.options)[slider.value];
      slider.previousElementSibling.textContent = text;
      slider.setAttribute("aria-valuetext", text);
    }
    const state = states[[...new FormData(form).values()].join()];
    all(".explorer-row", form).forEach((row, place) => {
      const [length, text] = state[place];
      row.querySelector(".track div").style.width = `${100 * length}%`;
      row.querySelector("output").textContent = text;
      row.classList.toggle("wrong", text.endsWith("✗"));
    });
  }
  form.addEventListener("input", show);
  form.addEventListener("reset", () => setTimeout(show)); // The event comes before the change.
  form.addEventListener("submit", (event) => event.preventDefault());
  show();
}

/* The theme restores the last page's scroll, which can leave this page's entry out of view. */

function followInTheSidebar(entry) {
  const sidebar = entry.closest(".bd-sidebar-primary");
  const top = entry.getBoundingClientRect().top - sidebar.getBoundingClientRect().top;
  if (top < 0 || top + entry.offsetHeight > innerHeight) sidebar.scrollTop += top - innerHeight / 2;
}

/* Figures. One that had to shrink gets a button that shows it at a readable size. */

function offerEnlarging(image) {
  const frame = make("div", { className: "figure-frame" });
  const button = make("button", { className: "enlarge", textContent: "Enlarge" });
  (image.closest("a") ?? image).replaceWith(frame, button);
  frame.append(image);
  function toggle() {
    button.textContent = frame.classList.toggle("enlarged") ? "Fit to the screen" : "Enlarge";
  }
  button.addEventListener("click", toggle);
  image.addEventListener("click", toggle);
}

/* Equations and tables. */

function overflows(box) {
  return box.scrollWidth > box.clientWidth;
}

function shrinkToFit(content, box) {
  content.style.zoom = "";
  for (let zoom = 0.95; overflows(box) && zoom > SMALLEST - 0.01; zoom -= 0.05) {
    content.style.zoom = zoom;
  }
}

function onNewWidth(box, act) {
  let width = 0;
  new ResizeObserver(() => {
    if (box.clientWidth && box.clientWidth !== width) {
      width = box.clientWidth;
      requestAnimationFrame(act);
    }
  }).observe(box);
}

/* MathJax 3 breaks no lines. It names each glyph by its code point. */
const OPENING = ".mjx-c28, .mjx-c5B, .mjx-c7B";
const CLOSING = ".mjx-c29, .mjx-c5D, .mjx-c7D";
const PLUS_OR_MINUS = ".mjx-c2B, .mjx-c2212";
const DEEPEST = 2; // Never break a line inside more brackets than this.

/* Where a row may break: before a sum's terms and, outside brackets, at a relation or a \qquad. */
function* breaks(row, depth = 0) {
  for (const part of row.children) {
    const previous = part.previousElementSibling;
    const isOperator = part.matches("mjx-mo[space]") && previous?.offsetWidth;
    const isRelation = isOperator && part.matches("[space='4']");
    const afterSpace = previous?.matches("mjx-mstyle:has(> [style='width: 2em;'])");
    if ((isOperator && part.querySelector(PLUS_OR_MINUS)) || (depth === 0 && (isRelation || afterSpace))) {
      yield { part, depth };
    }
    if (part.matches("mjx-mrow")) yield* breaks(part, depth);
    depth += all(OPENING, part).length - all(CLOSING, part).length;
  }
}

/* Break inside as few brackets as will do. An aligned block first keeps its author's lines. */
function fitEquation(box) {
  const formula = box.querySelector("mjx-math");
  onNewWidth(box, () => {
    all(".may-break", formula).forEach((mark) => mark.remove());
    formula.classList.remove("loose");
    formula.style.zoom = "";
    if (!overflows(box)) return;
    const places = [formula, ...all("mjx-mtd", formula)].flatMap((row) => [...breaks(row)]);
    for (let level = 0; level <= DEEPEST && overflows(box); level++) {
      for (const { part } of places.filter(({ depth }) => depth === level)) {
        part.before(make("span", { className: "may-break", textContent: "\u200b" }));
      }
      formula.classList.toggle("loose", level > 0);
      shrinkToFit(formula, box);
    }
  });
}

function fitTable(table) {
  const box = table.parentElement;
  const names = all(table.matches(".dataframe") ? "tbody th" : "tbody tr > :first-child", table);
  const hint = make("p", { className: "scroll-hint", textContent: "Scroll sideways for more columns →" });
  for (const heading of all("thead th[colspan]", table)) {
    heading.replaceChildren(make("span", { textContent: heading.textContent }));
  }
  for (const cell of all("td", table).filter((cell) => !cell.children.length)) {
    cell.textContent = cell.textContent.replaceAll(" ± ", "\u00a0±\u00a0");
  }
  onNewWidth(box, () => {
    hint.remove();
    box.classList.remove("scrolls");
    const cells = all("th, td", table);
    for (const cell of cells) {
      cell.classList.remove("pinned");
      cell.style.left = "";
    }
    table.classList.remove("tight");
    table.classList.toggle("tight", overflows(box));
    shrinkToFit(table, box);
    if (!overflows(box)) return;

    box.before(hint);
    box.classList.add("scrolls");
    const edge = (cell, side) => cell.getBoundingClientRect()[side] - table.getBoundingClientRect().left;
    const end = () => Math.max(...names.map((cell) => edge(cell, "right")));
    table.style.zoom = ""; // It must scroll anyway, so it shrinks only for the sake of the names.
    const zoom = Math.min(1, Math.max(SMALLEST, (ROW_NAMES * box.clientWidth) / end()));
    table.style.zoom = zoom;
    const width = end();
    const pinned = cells.filter((cell) => edge(cell, "right") <= width + 1);
    const places = pinned.map((cell) => edge(cell, "left") / zoom);
    table.style.setProperty("--names", `${width / zoom}px`);
    pinned.forEach((cell, i) => {
      cell.classList.add("pinned");
      cell.style.left = `${places[i]}px`;
    });
  });
}

document.addEventListener("DOMContentLoaded", () => {
  all(".bd-docs-nav a.current").forEach(followInTheSidebar);
  if (window.Scorer) Scorer.score = pagesFirst;
  all("form.explorer").forEach(explore);
  all("article img").forEach(offerEnlarging);
  all("article table:is(.dataframe, .table)").forEach(fitTable);
});

addEventListener("load", async () => {
  await window.MathJax?.startup?.promise;
  all("article mjx-container[display='true']").forEach(fitEquation);
});
