// Sorts the tracks into groups, and gives each row its place. Lengths are CSS pixels.

import { Bars, Counter } from "../data/tracks.js";

/** @import { Run } from "../data/run.js" */
/** @import { State } from "./state.js" */

/**
 * @typedef {{ top: number, height: number }} Band
 * @typedef {Band & { track: Bars | Counter }} Row
 * @typedef {Band & { title: string, tracks: (Bars | Counter)[], open: boolean, rows: Row[] }} Group
 */

const HEADING_HEIGHT = 26;
const CLUSTER_GAP = 4;
/** The bounds of a core's row. Its least height with a name beside it is `NAMED_HEIGHT`. */
const [THINNEST_LANE, TALLEST_LANE] = [5, 72];
export const NAMED_HEIGHT = 14;
const FEW_LANES = 4;
const ROOMY_LANE = 24;
const SCHEDULER_HEIGHT = 20;

/** @type {Record<string, string>} */
const CORE_TITLES = {
  cpu: "CPU cores",
  matrix: "Matrix cores",
  vector: "Vector cores",
  qpu: "QPUs",
  dma: "DMA engines",
};

/** @type {Record<string, string>} */
const ROLE_TITLES = {
  passes: "Subgraphs",
  outside: "Outside events",
  "waiting outside": "Outside events",
};

/**
 * @param {Run} run
 * @param {boolean} byCluster
 */
function groupTracks(run, byCluster) {
  const titles = [CORE_TITLES.cpu, "Clusters", ...Object.values(CORE_TITLES), "Other cores"];
  const later = [...Object.values(ROLE_TITLES), "Schedulers", "Orchestrator"];
  /** @type {Map<string, (Bars | Counter)[]>} */
  const groups = new Map([...titles, ...later].map((title) => [title, []]));
  for (const track of run.tracks.filter((track) => track !== run.path && track !== run.ready)) {
    if (track instanceof Counter && track.peak === 0) continue;
    const { role, coreType, cluster } = run.laneOf(track);
    let title = CORE_TITLES[coreType] ?? "Other cores";
    if (role === "orchestrator") title = "Orchestrator";
    else if (role in ROLE_TITLES) title = ROLE_TITLES[role];
    else if (track.kind !== "kernels") title = "Schedulers";
    else if (byCluster && cluster !== null) title = "Clusters";
    groups.get(title)?.push(track);
  }
  /** @param {Bars | Counter} track */
  const clusterOf = (track) => run.laneOf(track).cluster ?? 0;
  groups.get("Clusters")?.sort((a, b) => clusterOf(a) - clusterOf(b));
  return [...groups].filter(([, tracks]) => tracks.length > 0);
}

export class Layout {
  /** The rows that stay put, above those that scroll. */
  overview = { top: 0, height: 26 };
  axis = { top: 26, height: 24 };
  parallelism = { top: 50, height: 68 };
  /** @type {Row | undefined} */
  path;
  /** @type {Group[]} Their tops count from `pinnedHeight`, before scrolling. */
  groups = [];
  /** @type {Map<Bars | Counter, Band>} A closed group's tracks have its heading's band. */
  bands = new Map();
  contentHeight = 0;

  /**
   * @param {State} state
   * @param {number} room The height into which the rows should fit, if they can.
   */
  constructor(state, room) {
    this.pinnedHeight = this.parallelism.top + this.parallelism.height;
    if (state.run.path) {
      this.path = { top: this.pinnedHeight, height: 28, track: state.run.path };
      this.pinnedHeight += this.path.height;
    }
    const thinnest = state.roomy || state.run.cores.length <= 16 ? ROOMY_LANE : THINNEST_LANE;
    for (let laneHeight = TALLEST_LANE; laneHeight >= thinnest; laneHeight--) {
      this.#stack(state, laneHeight);
      if (this.pinnedHeight + this.contentHeight <= room) break;
    }
    this.height = Math.min(room, this.pinnedHeight + this.contentHeight);
  }

  /**
   * @param {State} state
   * @param {number} laneHeight
   */
  #stack({ run, byCluster, closed }, laneHeight) {
    let top = 0;
    this.groups = groupTracks(run, byCluster).map(([title, tracks]) => {
      /** @type {Group} */
      const group = {
        title,
        tracks,
        top,
        height: HEADING_HEIGHT,
        open: !closed.has(title),
        rows: [],
      };
      top += HEADING_HEIGHT;
      // A few cores beside many keep their names.
      const coreHeight =
        tracks.length <= FEW_LANES ? Math.max(laneHeight, NAMED_HEIGHT) : laneHeight;
      tracks.forEach((track, place) => {
        this.bands.set(track, group);
        if (!group.open) return;
        const previous = run.laneOf(tracks[place - 1] ?? track).cluster;
        if (title === "Clusters" && run.laneOf(track).cluster !== previous) top += CLUSTER_GAP;
        const row = {
          track,
          top,
          height: track.kind === "kernels" ? coreHeight : SCHEDULER_HEIGHT,
        };
        top += row.height;
        group.rows.push(row);
        this.bands.set(track, row);
      });
      return group;
    });
    this.contentHeight = top + 8;
  }

  /**
   * The row at a height on the canvas, with its top as it is on screen.
   * @param {number} y
   * @param {number} scroll
   * @returns {Row | undefined}
   */
  rowAt(y, scroll) {
    if (y < this.pinnedHeight) return this.path && y >= this.path.top ? this.path : undefined;
    return this.rowsOnScreen(scroll).find(({ top, height }) => top <= y && y < top + height);
  }

  /** @param {number} scroll */
  rowsOnScreen(scroll) {
    return this.onScreen(
      this.groups.flatMap(({ rows }) => rows),
      scroll,
    );
  }

  /**
   * The scrolling bands that show, with their tops as they are on screen.
   * @template {Band} T
   * @param {T[]} bands
   * @param {number} scroll
   */
  onScreen(bands, scroll) {
    return bands
      .filter(({ top, height }) => top + height > scroll)
      .map((band) => ({ ...band, top: band.top + this.pinnedHeight - scroll }))
      .filter(({ top }) => top < this.height);
  }
}

/**
 * The part of a row that its bars fill.
 * @param {Band} row
 * @returns {Band}
 */
export function inset({ top, height }) {
  const gap = Math.min(6, Math.max(1, Math.floor(height / 6)));
  return { top: top + Math.floor(gap / 2), height: height - gap };
}

/**
 * @param {(Bars | Counter)[]} tracks
 * @returns {Bars[]}
 */
export function kernelTracks(tracks) {
  return tracks.filter((track) => track instanceof Bars).filter(({ kind }) => kind === "kernels");
}
