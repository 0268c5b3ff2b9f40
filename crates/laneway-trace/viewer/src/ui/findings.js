// The verdict, and what to know about the run while no task is selected.

import {
  capitalized,
  counted,
  formatCount,
  formatDuration,
  formatShare,
  withUnitsAttached,
} from "../model/format.js";
import { byId, element, entry, fill, taskEntry } from "./dom.js";

/** @import { Summary } from "../data/summary.js" */
/** @import { State } from "../model/state.js" */

const LONGEST_LISTED = 5;
/** A replay is not exact enough for a smaller gain to mean anything. */
const LEAST_GAIN = 1.03;

/** @param {State} state */
export function showFindings(state) {
  const { verdict, caveats, notes, kernels } = state.run.summary;
  // Beside the verdict, they stay on screen when a task is selected.
  const warnings = caveats
    .filter((caveat) => `${caveat}.` !== verdict.reason)
    .map((caveat) => element("div.callout.warning", `${capitalized(caveat)}.`));
  fill(byId("verdict"), [
    element("h3", "Verdict"),
    element("h2", capitalized(verdict.bound)),
    element("p", withUnitsAttached(capitalized(verdict.reason))),
    ...warnings,
  ]);

  const longest = kernels.toSorted((a, b) => b.longest - a.longest).slice(0, LONGEST_LISTED);
  fill(byId("findings"), [
    ...failureLines(state),
    ...limitLines(state.run.summary),
    ...predictionLines(state.run.summary),
    longest.length > 0 && element("h3", "Longest of each kernel"),
    ...longest.map(({ kernel, longestTask, longest }) =>
      taskEntry(state, longestTask, element("span.figure", formatDuration(longest)), kernel),
    ),
    notes.length > 0 && element("h3", "Notes"),
    ...notes.map((note) => element("p", note)),
    longest.length > 0 && element("p.hint", "Click any task to see why it started when it did."),
  ]);
}

/** @param {State} state */
function failureLines(state) {
  const { failed, failures, cancelled } = state.run.summary;
  if (failed + cancelled === 0) return [];
  return [
    element("h3", `${counted(failed, "task")} failed, ${counted(cancelled, "task")} cancelled`),
    ...failures.flatMap(({ task, message }) => [
      taskEntry(state, task),
      message && element("p.callout.failure", message),
    ]),
  ];
}

/** @param {Summary} summary */
function limitLines({
  wall,
  kernels,
  lanes,
  criticalPath,
  outside,
  floor,
  parallelism,
  subgraphs,
}) {
  if (kernels.length === 0) return [];
  const work = kernels.reduce((sum, { total }) => sum + total, 0);
  const cores = lanes.filter(({ usage }) => usage).length;
  return [
    element("h3", "The run"),
    entry("Wall time", formatDuration(wall)),
    entry("Time in kernels", formatDuration(work)),
    entry("Cores busy", formatShare(work, wall * cores)),
    criticalPath !== null && entry("Critical path", formatDuration(criticalPath)),
    outside > 0 && entry("Its waits for outside events", formatDuration(outside)),
    floor !== (criticalPath ?? 0) && entry("With unlimited cores", formatDuration(floor)),
    parallelism !== null && entry("Parallelism available", parallelism.toFixed(1)),
    subgraphs.length > 0 && element("h3", "Passes of subgraphs, and their median"),
    ...subgraphs.map(({ name, passes, median }) =>
      entry(name, `${formatCount(passes)} × ${formatDuration(median)}`),
    ),
  ];
}

/** @param {Summary} summary */
function predictionLines({ predictions }) {
  if (predictions.length === 0) return [];
  // A replay lacks the run's hiccups, so the gain of a change is that over the unchanged replay.
  const [{ unchanged }] = predictions;
  const sorted = predictions.toSorted((a, b) => a.wall - b.wall);
  const lines = [...sorted, { change: "no change", wall: unchanged }].map(({ change, wall }) => {
    const gain = wall > 0 ? unchanged / wall : 1;
    return element(
      "div.entry",
      element("span.clipped", change),
      element("span.figure.muted", formatDuration(wall)),
      element(gain < LEAST_GAIN ? "span.gain.none" : "span.gain", `${gain.toFixed(2)}×`),
    );
  });
  const hint = ["Predicted by replay. For more: ", element("code", "report --what-if")];
  return [element("h3", "What if"), ...lines, element("p.hint", ...hint)];
}
