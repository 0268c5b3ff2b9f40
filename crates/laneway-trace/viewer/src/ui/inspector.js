// Everything about the selected task.

import {
  capitalized,
  formatCount,
  formatDuration,
  formatMoment,
  withUnitsAttached,
} from "../model/format.js";
import { button, byId, element, entry, fill, kernelTag, taskEntry } from "./dom.js";

/** @import { Details, Listing, Neighbour, Region } from "../data/details.js" */
/** @import { Placement, Run } from "../data/run.js" */
/** @import { Selected, State } from "../model/state.js" */
/** @import { Content } from "./dom.js" */

const SPANS_LISTED = 6;

/** @type {Record<string, string>} */
const EDGE_KINDS = {
  raw: "read after write",
  war: "write after read",
  waw: "write after write",
  explicit: "explicit edge",
};

/** @param {State} state */
export function setUpInspector(state) {
  state.on(["selection"], () => {
    const { selected } = state;
    byId("findings").hidden = selected !== null;
    byId("inspector").hidden = selected === null;
    if (selected) fill(byId("inspector"), describeTask(state, selected)).scrollTop = 0;
  });
}

/**
 * @param {State} state
 * @param {Selected} selected
 * @returns {Content[]}
 */
function describeTask(state, selected) {
  const { run } = state;
  const { task, details, own } = selected;
  const close = button(".close", () => state.select(-1), "×");
  close.ariaLabel = "Close";
  const identity = [
    `task ${run.tasks.token(task)}`,
    run.tasks.label(task),
    details.pass && `in ${details.pass}`,
    own && formatDuration(own.last.end - own.first.start),
    own?.spans.length === 1 && `on ${run.laneOf(own.first.bars).name}`,
    details.priority !== 0 && `priority ${details.priority}`,
  ];
  const chip = run.onPath[task] === 1 && element("span.chip", "critical path");
  return [
    element(
      "div.named",
      element("h2.named", ...kernelTag(run, run.tasks.kernels[task])),
      chip,
      close,
    ),
    element("p.muted", identity.filter(Boolean).join(" · ")),
    details.outcome === "failed" &&
      element(
        "p.callout.failure",
        details.message ? `It failed: ${details.message}` : "It failed.",
      ),
    element("p.callout.reason", withUnitsAttached(details.reason)),
    section("regions", "Regions", details.regions, regionLine),
    section("producers", "Producers", details.producers, (other) => neighbourLine(state, other)),
    section("consumers", "Consumers", details.consumers, (other) => neighbourLine(state, other)),
    momentsSection(selected),
    own && own.spans.length > 1 && spansSection(run, own, details),
  ];
}

/**
 * @template T
 * @param {string} name
 * @param {string} title
 * @param {Listing<T>} listing
 * @param {(item: T) => Content} line
 */
function section(name, title, { count, listed }, line) {
  if (count === 0) return null;
  const more =
    count > listed.length && element("p.hint", `and ${formatCount(count - listed.length)} more`);
  const heading = element("h3", `${title} · ${formatCount(count)}`);
  return element(`section.${name}`, heading, element("div.scrolls", ...listed.map(line), more));
}

/** @param {Region} region */
function regionLine({ mode, tensor, axes }) {
  const slice = axes.length ? `[${axes.map(([start, end]) => `${start}:${end}`).join(", ")}]` : "";
  return element("div.entry", element("span.mode", mode), element("code", tensor + slice));
}

/**
 * @param {State} state
 * @param {Neighbour} neighbour
 */
function neighbourLine(state, { task, kind, tensor }) {
  const through = (EDGE_KINDS[kind] ?? kind) + (tensor && ` on ${tensor}`);
  const reason = element("span.through.muted.clipped", through);
  reason.title = through;
  return taskEntry(state, task, reason);
}

/**
 * What happened to the task, in order, each after the first as the time since the one before.
 * @param {Selected} selected
 */
function momentsSection({ details, own }) {
  const start = own?.first.start ?? 0;
  const moments = Object.entries({
    Submitted: details.submitted,
    Ready: details.ready,
    Dispatched: details.dispatched,
    Started: own ? 0 : null,
    Ended: own ? own.last.end - start : null,
    Retired: details.retired,
  })
    .flatMap(([name, offset]) => (offset === null ? [] : { name, time: start + offset }))
    .sort((a, b) => a.time - b.time);
  const latest = moments.at(-1)?.time;
  if (latest === undefined) return null;
  const lines = moments.map(({ name, time }, place) => {
    const gap = time - (moments[place - 1]?.time ?? time);
    const since = gap > 0 ? `+${formatDuration(gap)}` : "";
    const line = entry(name, formatMoment(time, latest > 1e6 ? 1e3 : 1, latest));
    line.append(element("span.since.muted", since));
    return line;
  });
  return element("section.moments", element("h3", "Times"), ...lines);
}

/**
 * The longest of a task's blocks, slots or polls, which are what it waits for.
 * @param {Run} run
 * @param {Placement} own
 * @param {Details} details
 */
function spansSection(run, { spans }, { blocks, shape }) {
  const longest = spans.toSorted((a, b) => b.end - b.start - (a.end - a.start));
  const listing = { count: spans.length, listed: longest.slice(0, SPANS_LISTED) };
  const noun = shape === "future" ? "poll" : blocks > 1 ? "block" : "slot";
  const title = noun === "slot" ? "Slots" : `${capitalized(noun)}s, longest first`;
  return section("spans", title, listing, ({ bars, index }) => {
    const part = `${noun} ${noun === "slot" ? bars.slot(index) : bars.block(index)}`;
    return element(
      "div.entry",
      ...kernelTag(run, bars.kinds[index]),
      element("span.muted.clipped", `${part} on ${run.laneOf(bars).name}`),
      element("span.figure", formatDuration(bars.duration(index))),
    );
  });
}
