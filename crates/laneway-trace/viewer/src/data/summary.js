// Reads what `summary.rs` wrote. Times are nanoseconds, and tasks are named by their index.

import { embeddedText } from "./pack.js";

/**
 * @typedef {"kernels" | "dispatches" | "phases" | "critical path" | "passes" | "outside"} BarsKind
 * @typedef {"ready" | "in flight" | "queue depth" | "ring occupancy" | "waiting outside"} CounterKind
 * @typedef {BarsKind | CounterKind} TrackKind
 * @typedef {{ kind: TrackKind, lane: number | null, count: number }} TrackInfo
 */

/**
 * @typedef {object} KernelStats
 * @property {number} kernel A place in `kernelNames`.
 * @property {number} count
 * @property {number} total
 * @property {number} median
 * @property {number} p99
 * @property {number} longest
 * @property {number} longestTask
 * @property {number} onPath Its time on the critical path.
 */

/**
 * @typedef {object} Usage
 * @property {number} count
 * @property {number} busy
 * @property {number} scheduling
 * @property {number} submitting
 * @property {number} idle
 * @property {boolean} measured If not, `scheduling` is an estimate.
 */

/**
 * @typedef {object} Lane
 * @property {string} name
 * @property {string} role
 * @property {string} coreType
 * @property {number | null} cluster
 * @property {Usage | null} usage
 */

/**
 * @typedef {object} Summary
 * @property {string} title
 * @property {string} mode
 * @property {number} level
 * @property {number} wall
 * @property {number} tasks
 * @property {number | null} edges
 * @property {{ bound: string, reason: string }} verdict
 * @property {number | null} criticalPath Its length.
 * @property {number} outside The time for which its tasks waited for outside events.
 * @property {number} floor What unlimited cores would need.
 * @property {{ name: string, passes: number, median: number }[]} subgraphs The longest few.
 * @property {number | null} parallelism All kernel time over the floor.
 * @property {{ change: string, wall: number, unchanged: number }[]} predictions Both are replays.
 * @property {number} failed
 * @property {{ task: number, message: string }[]} failures The first few.
 * @property {number} cancelled
 * @property {string[]} caveats
 * @property {string[]} notes
 * @property {string[]} kernelNames
 * @property {string[]} phaseNames
 * @property {KernelStats[]} kernels Largest total first.
 * @property {Lane[]} lanes
 * @property {TrackInfo[]} tracks
 * @property {number} tasksPerBlock
 * @property {number} listed The most regions, producers or consumers that a task lists.
 */

/** @returns {Summary} */
export function readSummary() {
  return JSON.parse(embeddedText("summary"));
}
