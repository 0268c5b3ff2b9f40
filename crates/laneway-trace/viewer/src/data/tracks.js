// Reads what `tracks.rs` wrote.

import { unpack } from "./pack.js";

/** @import { Column } from "./pack.js" */
/** @import { TrackInfo } from "./summary.js" */

/**
 * The first place, from `from` on, whose value exceeds `limit`. It gallops, so a near one is cheap.
 * @param {Float64Array} sorted
 * @param {number} limit
 */
export function firstAbove(sorted, limit, from = 0) {
  let low = from;
  let high = from;
  for (let stride = 1; high < sorted.length && sorted[high] <= limit; stride *= 2) {
    low = high + 1;
    high += stride;
  }
  high = Math.min(high, sorted.length);
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (sorted[middle] <= limit) low = middle + 1;
    else high = middle;
  }
  return low;
}

/** Stretches of time that are in order and do not overlap. */
export class Bars {
  /**
   * @param {TrackInfo} info
   * @param {Column[]} columns
   */
  constructor({ kind, lane, count }, [gaps, lengths, kinds, values, tags]) {
    this.kind = kind;
    this.lane = lane;
    this.count = count;
    this.starts = new Float64Array(count);
    this.ends = new Float64Array(count);
    /** Kernels, or phases. */
    this.kinds = new Uint32Array(count);
    /** Tasks, or for phases, depths. */
    this.values = new Uint32Array(count);
    this.tags = new Uint32Array(count);
    for (let i = 0, time = 0; i < count; i++) {
      this.starts[i] = time += gaps.number();
      this.ends[i] = time += lengths.number();
      this.kinds[i] = kinds.number();
      this.values[i] = values.step();
      this.tags[i] = tags.number();
    }
  }

  /** @param {number} i */
  failed(i) {
    return (this.tags[i] & 1) === 1;
  }

  /** @param {number} i */
  slot(i) {
    return (this.tags[i] >>> 1) & 255;
  }

  /** @param {number} i */
  block(i) {
    return this.kind === "passes" ? 0 : this.tags[i] >>> 9;
  }

  /**
   * On a row of passes: `pass 3`, or nothing for a subgraph that does not repeat.
   * @param {number} i
   */
  pass(i) {
    return this.kind === "passes" && this.tags[i] > 0 ? `pass ${this.tags[i] >>> 1}` : "";
  }

  /** @param {number} i */
  duration(i) {
    return this.ends[i] - this.starts[i];
  }

  /**
   * The bar at `time`, or else the nearest within `reach` of it, or -1.
   * @param {number} time
   * @param {number} reach
   */
  near(time, reach) {
    const next = firstAbove(this.starts, time);
    const behind = next > 0 ? time - this.ends[next - 1] : Infinity;
    const ahead = next < this.count ? this.starts[next] - time : Infinity;
    if (Math.min(behind, ahead) > reach) return -1;
    return behind <= ahead ? next - 1 : next;
  }
}

/** A number that changes over time. It starts at zero. */
export class Counter {
  /**
   * @param {TrackInfo} info
   * @param {Column[]} columns
   */
  constructor({ kind, lane, count }, [gaps, values]) {
    this.kind = kind;
    this.lane = lane;
    this.times = new Float64Array(count + 1);
    this.values = new Uint32Array(count + 1);
    /** The integral up to each step, which makes a mean over any number of them one subtraction. */
    this.areas = new Float64Array(count + 1);
    let peak = 0;
    for (let i = 1; i <= count; i++) {
      const gap = gaps.number();
      this.times[i] = this.times[i - 1] + gap;
      this.areas[i] = this.areas[i - 1] + gap * this.values[i - 1];
      this.values[i] = values.step();
      peak = Math.max(peak, this.values[i]);
    }
    this.peak = peak;
  }

  /** @param {number} time */
  at(time) {
    return this.values[Math.max(0, firstAbove(this.times, time) - 1)];
  }

  /**
   * @param {number} from
   * @param {number} to
   */
  mean(from, to) {
    const { times, values, areas } = this;
    const first = Math.max(0, firstAbove(times, from) - 1);
    const last = Math.max(first, firstAbove(times, to, first) - 1);
    if (first === last) return values[first];
    const head = values[first] * (times[first + 1] - from);
    const tail = values[last] * (to - times[last]);
    return (head + (areas[last] - areas[first + 1]) + tail) / (to - from);
  }
}

const COUNTER_KINDS = ["ready", "in flight", "queue depth", "ring occupancy", "waiting outside"];

/**
 * @param {TrackInfo} info
 * @param {number} index
 */
export async function readTrack(info, index) {
  const { columns } = await unpack(`track-${index}`);
  return COUNTER_KINDS.includes(info.kind) ? new Counter(info, columns) : new Bars(info, columns);
}
