// The header and the timeline's buttons.

import { counted, formatCount, formatDuration, formatMoment } from "../model/format.js";
import { byId } from "./dom.js";

/** @import { State } from "../model/state.js" */

/**
 * @param {string} id
 * @param {() => void} action
 */
function onClick(id, action) {
  byId(id).addEventListener("click", action);
}

/** @param {State} state */
export function setUpToolbar(state) {
  const { title, tasks, edges, wall, mode, level } = state.run.summary;
  document.title = title ? `${title} · laneway` : "laneway";
  byId("title").textContent = title || "laneway";
  byId("facts").textContent = [
    ...(level === 0 && edges === null && tasks === 0
      ? ["nothing recorded"]
      : [formatDuration(wall), counted(tasks, "task")]),
    ...(edges === null ? [] : [counted(edges, "edge")]),
    counted(state.run.summary.lanes.filter(({ role }) => role === "core").length, "core"),
    `${mode} mode`,
    `level ${level}`,
  ].join("\u2002·\u2002");

  setUpSearch(state);
  setUpZoom(state);
  setUpToggles(state);
  setUpTheme(state);
  const guide = /** @type {HTMLDialogElement} */ (byId("guide"));
  onClick("help", () => guide.showModal());
  guide.addEventListener("click", (event) => event.target === guide && guide.close());
}

/** @param {State} state */
function setUpSearch(state) {
  const input = /** @type {HTMLInputElement} */ (byId("search"));
  input.addEventListener("input", () => state.search(input.value));
  input.addEventListener("keydown", ({ key, shiftKey }) => {
    if (key === "Enter") state.goTo(state.matches?.next(state.wanted, shiftKey ? -1 : 1) ?? -1);
    if (key === "Escape") input.blur();
  });
  state.on(["highlight", "selection"], () => {
    const { matches, selected } = state;
    let found = matches ? counted(matches.count, "match", "matches") : "";
    if (selected && matches?.mask[selected.task]) {
      found = `${formatCount(matches.rank(selected.task))} of ${formatCount(matches.count)}`;
    }
    byId("found").textContent = found;
    if (!matches && document.activeElement !== input) input.value = "";
  });
}

/** @param {State} state */
function setUpZoom(state) {
  const { view } = state;
  onClick("zoom-in", () => view.zoom(2));
  onClick("zoom-out", () => view.zoom(1 / 2));
  onClick("zoom-all", () => view.reset());
  const showRange = () => {
    const [from, to] = [view.from, view.to].map((at) => formatMoment(at, view.span / 100, view.to));
    byId("range").textContent = `${from} to ${to}\u2002·\u2002${formatDuration(view.span)}`;
    Object.assign(byId("range").dataset, { from: view.from, to: view.to });
  };
  state.on(["view"], showRange);
  showRange();
}

/** @param {State} state */
function setUpToggles(state) {
  const { run } = state;
  onClick("path", () => state.togglePath());
  state.on(["highlight"], () => (byId("path").ariaPressed = String(state.showsPath)));
  if (!run.path) {
    Object.assign(byId("path"), { disabled: true, title: "It needs times and dependencies" });
  }
  byId("clusters").hidden = run.summary.lanes.every(({ cluster }) => cluster === null);
  byId("roomy").hidden = run.cores.length <= 16;
  for (const [id, option] of /** @type {const} */ ([
    ["clusters", "byCluster"],
    ["roomy", "roomy"],
  ])) {
    onClick(id, () => {
      state[option] = !state[option];
      byId(id).ariaPressed = String(state[option]);
      state.emit("layout");
    });
  }
}

/**
 * The page follows the system's theme until the user picks one.
 * @param {State} state
 */
function setUpTheme(state) {
  const { style } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  system.addEventListener("change", () => state.emit("theme"));
  onClick("theme", () => {
    const isDark = style.colorScheme ? style.colorScheme === "dark" : system.matches;
    style.colorScheme = isDark ? "light" : "dark";
    state.emit("theme");
  });
}
