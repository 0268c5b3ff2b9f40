// The page's data, joined.

import { unpack } from "./pack.js";
import { readSummary } from "./summary.js";
import { Tasks } from "./tasks.js";
import { Bars, Counter, readTrack } from "./tracks.js";

/** @import { Lane, Summary } from "./summary.js" */

/** @typedef {{ bars: Bars, index: number, start: number, end: number }} Span */

/**
 * Where and when a task ran.
 * @typedef {object} Placement
 * @property {number} task
 * @property {Span[]} spans In the order of their starts.
 * @property {Span} first The one that starts first.
 * @property {Span} last The one that ends last.
 */

export class Run {
  /** @type {Uint8Array | undefined} */
  #onPath;

  /**
   * @param {Summary} summary
   * @param {Tasks} tasks
   * @param {(Bars | Counter)[]} tracks
   */
  constructor(summary, tasks, tracks) {
    this.summary = summary;
    this.tasks = tasks;
    this.tracks = tracks;
    const bars = tracks.filter((track) => track instanceof Bars);
    this.cores = bars.filter(({ kind }) => kind === "kernels");
    this.path = bars.find(({ kind }) => kind === "critical path");
    this.ready = tracks.filter((t) => t instanceof Counter).find(({ kind }) => kind === "ready");
    /** Each kernel's place among the kernels by total time. */
    this.ranks = new Uint32Array(summary.kernelNames.length + 1).fill(summary.kernels.length);
    summary.kernels.forEach(({ kernel }, rank) => (this.ranks[kernel] = rank));
  }

  static async read() {
    const summary = readSummary();
    const [tasks, tracks] = await Promise.all([
      unpack("tasks").then((unpacked) => new Tasks(summary.tasks, unpacked)),
      Promise.all(summary.tracks.map(readTrack)),
    ]);
    return new Run(summary, tasks, tracks);
  }

  /** @param {number} kernel */
  kernelName(kernel) {
    return this.summary.kernelNames[kernel] ?? "unknown kernel";
  }

  /**
   * A track about the whole run gets a made-up lane, with its kind for a role.
   * @param {Bars | Counter} track
   * @returns {Lane}
   */
  laneOf({ lane, kind }) {
    if (lane !== null) return this.summary.lanes[lane];
    const name = kind === "phases" ? "orchestrator" : kind;
    return { name, role: name, coreType: "", cluster: null, usage: null };
  }

  /** For each task, 1 if it is on the critical path. */
  get onPath() {
    if (!this.#onPath) {
      this.#onPath = new Uint8Array(this.tasks.count);
      for (const task of this.path?.values ?? []) this.#onPath[task] = 1;
    }
    return this.#onPath;
  }

  /**
   * Finds those of the tasks that ran, in one pass over the lanes.
   * @param {number[]} tasks
   * @returns {Map<number, Placement>}
   */
  place(tasks) {
    const wanted = new Uint8Array(this.tasks.count);
    for (const task of tasks) wanted[task] = 1;
    const spans = [];
    for (const bars of this.cores) {
      for (let index = 0; index < bars.count; index++) {
        if (!wanted[bars.values[index]]) continue;
        spans.push({ bars, index, start: bars.starts[index], end: bars.ends[index] });
      }
    }
    /** @type {Map<number, Placement>} */
    const placements = new Map();
    for (const span of spans.sort((a, b) => a.start - b.start)) {
      const task = span.bars.values[span.index];
      const placement = placements.get(task) ?? { task, spans: [], first: span, last: span };
      placement.spans.push(span);
      if (span.end > placement.last.end) placement.last = span;
      placements.set(task, placement);
    }
    return placements;
  }
}
