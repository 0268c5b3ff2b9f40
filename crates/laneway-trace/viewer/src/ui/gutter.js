// The names beside the timeline's rows.

import { counted, formatCount, formatShare } from "../model/format.js";
import { NAMED_HEIGHT } from "../model/layout.js";
import { button, byId, element, fill, swatch } from "./dom.js";

/** @import { Run } from "../data/run.js" */
/** @import { Band, Group, Layout, Row } from "../model/layout.js" */
/** @import { State } from "../model/state.js" */

/** @type {Record<string, string>} For the rows that belong to no lane. */
const ROW_NAMES = { outside: "waits", phases: "waits for room" };

/**
 * @param {HTMLElement} name
 * @param {Band} band
 */
function placeBeside(name, { top, height }) {
  Object.assign(name.style, { top: `${top}px`, height: `${height}px` });
  return name;
}

/**
 * @param {string} classes
 * @param {string} name
 * @param {string} aside
 * @param {Band} band
 */
function rowName(classes, name, aside, band) {
  const parts = [element("span.clipped", name), element("small.figure", aside)];
  return placeBeside(element(`div.name${classes}`, ...parts), band);
}

/**
 * @param {State} state
 * @param {Layout} layout
 */
export function showGutter(state, layout) {
  const { run } = state;
  const { criticalPath, outside, wall } = run.summary;
  const pathShare = formatShare((criticalPath ?? 0) + outside, wall);
  const legend = element(
    "div.name.legend",
    "Parallelism",
    run.ready && element("small.named", swatch("var(--ready)"), "ready to run"),
    element("small", `┄\u2002${counted(run.cores.length, "core")} busy`),
  );
  fill(byId("pinned"), [
    rowName(".muted", "Whole run", "", layout.overview),
    placeBeside(legend, layout.parallelism),
    layout.path && rowName("", "Critical path", pathShare, layout.path),
  ]).style.height = `${layout.pinnedHeight}px`;

  const names = layout.groups.flatMap((group) => [heading(state, group), ...laneNames(run, group)]);
  const focused = document.activeElement?.closest(".heading")?.textContent;
  fill(byId("names"), names).style.height = `${layout.contentHeight}px`;
  names.find((name) => name.textContent === focused)?.focus();
}

/**
 * @param {State} state
 * @param {Group} group
 */
function heading(state, group) {
  const lanes = new Set(group.tracks.flatMap(({ lane }) => lane ?? [])).size;
  const count = element("small", lanes > 0 ? formatCount(lanes) : "");
  const parts = [element("span.clipped", group.title), count];
  const made = button(".name.heading", () => state.toggleGroup(group.title), ...parts);
  made.ariaExpanded = String(group.open);
  return placeBeside(made, group);
}

/**
 * Where rows are too thin for a name each, some are skipped, or a cluster has one for all.
 * @param {Run} run
 * @param {Group} group
 */
function laneNames(run, { title, rows }) {
  const names = [];
  let free = 0;
  for (const [place, row] of rows.entries()) {
    if (row.top < free) continue;
    const { name, cluster } = run.laneOf(row.track);
    if (row.height >= NAMED_HEIGHT) {
      names.push(rowName(".lane", ...describeRow(run, row, rows[place - 1]), row));
    } else if (title !== "Clusters") {
      const band = { top: row.top + (row.height - NAMED_HEIGHT) / 2, height: NAMED_HEIGHT };
      names.push(rowName(".lane.muted", name, "", band));
      free = row.top + NAMED_HEIGHT * 1.4;
    } else if (place === 0 || run.laneOf(rows[place - 1].track).cluster !== cluster) {
      const band = { top: row.top, height: 3 * row.height };
      names.push(rowName(".lane", `cluster ${cluster}`, "", band));
      free = row.top + NAMED_HEIGHT;
    }
  }
  return names;
}

/**
 * @param {Run} run
 * @param {Row} row
 * @param {Row | undefined} above
 * @returns {[string, string]}
 */
function describeRow(run, { track }, above) {
  const { name, role, usage } = run.laneOf(track);
  const continues = above?.track.lane === track.lane;
  if (continues && above.track.kind === track.kind) return ["", ""];
  if (track.lane === null) return ["", ROW_NAMES[track.kind] ?? track.kind];
  if (track.kind === "kernels")
    return [name, usage ? formatShare(usage.busy, run.summary.wall) : ""];
  return [continues || role === "orchestrator" ? "" : name, track.kind];
}
