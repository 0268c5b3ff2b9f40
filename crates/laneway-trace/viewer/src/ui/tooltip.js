// Says what is under the pointer.

import { Bars } from "../data/tracks.js";
import { phaseVariable } from "../draw/palette.js";
import { formatCount, formatDuration, formatMoment } from "../model/format.js";
import { inset } from "../model/layout.js";
import { byId, element, fill, kernelTag, swatch } from "./dom.js";

/** @import { Run } from "../data/run.js" */
/** @import { Content } from "./dom.js" */
/** @import { Hit } from "./timeline.js" */

/**
 * @param {Run} run
 * @param {Hit | null} hit
 * @param {MouseEvent} [event]
 */
export function showTooltip(run, hit, event) {
  const [tooltip, hover] = [byId("tooltip"), byId("hover")];
  const lines = hit ? describeHit(run, hit) : [];
  tooltip.hidden = lines.length === 0;
  hover.hidden = !hit?.row || !hit.bar;
  if (hit?.row && hit.bar) {
    const { top, height } = inset(hit.row);
    const { left, right } = hit.bar;
    hover.style.cssText = `left:${left}px;width:${right - left}px;top:${top}px;height:${height}px`;
  }
  if (tooltip.hidden || !event) return;
  const { offsetWidth, offsetHeight } = fill(tooltip, lines);
  const fitsBelow = event.clientY + 18 + offsetHeight < innerHeight;
  tooltip.style.left = `${Math.min(event.clientX + 14, innerWidth - offsetWidth - 8)}px`;
  tooltip.style.top = `${event.clientY + (fitsBelow ? 18 : -offsetHeight - 10)}px`;
}

/**
 * @param {Run} run
 * @param {Hit} hit
 * @returns {Content[]}
 */
function describeHit(run, { area, time, step, row, bar }) {
  /** @param {string[]} parts */
  const line = (...parts) => element("div.muted.clipped", parts.filter(Boolean).join(" · "));
  const moment = formatMoment(time, step);
  if (area === "parallelism") {
    const running = run.cores.filter((bars) => bars.near(time, 0) >= 0).length;
    const ready = run.ready ? `, ${formatCount(run.ready.at(time))} ready` : "";
    return [element("b", `${running} running${ready}`), line(`at ${moment}`)];
  }
  if (!row) return [];
  const { track } = row;
  const lane = track.kind === "outside" ? "waiting for an outside event" : run.laneOf(track).name;
  if (!(track instanceof Bars)) {
    const value = `${track.kind} ${formatCount(track.at(time))}`;
    return [element("b", value), line(lane, `at ${moment}`, `peak ${formatCount(track.peak)}`)];
  }
  if (!bar) return [line(lane, moment)];

  const { index } = bar;
  const duration = element("span.figure", formatDuration(track.duration(index)));
  duration.style.flex = "none";
  if (track.kind === "phases") {
    const name = run.summary.phaseNames[track.kinds[index]];
    return [element("b.named", swatch(phaseVariable(name)), name, duration), line(lane)];
  }
  const task = track.values[index];
  const label = run.tasks.label(task);
  return [
    element("b.named", ...kernelTag(run, track.kinds[index]), duration),
    label && element("div.clipped", label),
    line(
      `#${run.tasks.token(task)}`,
      track.kind === "passes" ? track.pass(index) || "subgraph" : lane,
      track.block(index) > 0 ? `block ${track.block(index)}` : "",
      track.kind === "dispatches" ? "dispatch to finish" : "",
      track.failed(index) ? "failed" : "",
    ),
  ];
}
