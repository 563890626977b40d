// The regions of a run, and their values for the rank and thread that are chosen.

import { readData } from "../common/dom.js";
import { number, sum } from "../common/numbers.js";

/** @import {Heading} from "../common/dom.js" */
/** @import {Maybe} from "../common/numbers.js" */
/** @typedef {{title: string, scale: number, kind: string, estimate: boolean, formula: string?, deviation: number?}} Column */
/** @typedef {[count: number, min: number, mean: number, max: number, minRank: number, maxRank: number]} StoredSpread */
/** @typedef {number | null | [min: number, mean: number, max: number]} Point */
/** @typedef {null | [value: number, rank: number] | [Maybe, StoredSpread | null, StoredSpread | null, Point[]]} Cell */
/** By region, the inclusive and the exclusive value of each column. @typedef {Record<number, Maybe[]>} Values */
/** @typedef {{name: string, values: Values, times: Record<number, number[]>}} Thread */
/** Its end, and the value of each column. @typedef {[number, ...Maybe[]]} Interval */
/** @typedef {{number: number, values: Values, threads: Thread[], intervals: Interval[]}} Rank */
/** @typedef {{count: number, sum: number, min: number, max: number, max_rank: number}} MpiSeconds */
/** @typedef {{name: string, calls: number, bytes: number, seconds: MpiSeconds}} MpiFunction */
/**
 * @typedef {object} Data
 * @property {Heading} heading
 * @property {number} ranks
 * @property {number} threads
 * @property {Column[]} columns
 * @property {{first: number, last: number, ranks: number}[]} bins
 * @property {[id: number, parent: number | null, name: string | null, Cell[]][]} regions
 * @property {Rank[]} details
 * @property {Interval[]} intervals
 * @property {MpiFunction[]} mpi
 */
/** @typedef {{id: number, name: string, isWhole: boolean, cells: Cell[], parent?: Region, children: Region[]}} Region */
/** @typedef {{count: number, min: number, mean: number, max: number, lowest: string, highest: string}} Spread */

export const data = /** @type {Data} */ (readData());

/** Each comes after its parent. @type {Map<number, Region>} */
export const regions = new Map();
for (const [id, above, name, cells] of data.regions) {
  const parent = regions.get(above ?? -1);
  const region = { id, name: name ?? "(whole command)", isWhole: name === null, cells, parent, children: [] };
  regions.set(id, region);
  parent?.children.push(region);
}

/** What the controls say. */
export const choice = {
  column: 0,
  isExclusive: false,
  overThreads: false,
  /** @type {Rank | undefined} */ rank: undefined,
  /** @type {Thread | undefined} */ thread: undefined,
  /** @type {Region | undefined} */ region: undefined,
};

/** @param {number} column */
export const hasScopes = (column) => !["calls", "level"].includes(data.columns[column].kind);

/** Where a column's value is among those of a region. */
export const slot = (column = choice.column, isExclusive = choice.isExclusive) =>
  2 * column + Number(isExclusive && hasScopes(column));

/** @param {Maybe} value */
export function show(value, column = choice.column) {
  const { estimate, scale } = data.columns[column];
  return value == null ? "–" : (estimate ? "~" : "") + number(value * scale);
}

/** @param {Region} region */
export function total(region, place = slot()) {
  const part = choice.thread ?? choice.rank;
  return part ? part.values[region.id]?.[place] : region.cells[place]?.[0];
}

/** The threads that the page has of the chosen rank, or of all. */
export function knownThreads() {
  const ranks = choice.rank ? [choice.rank] : data.details;
  /** @param {Rank} rank @param {Thread} thread */
  const label = (rank, thread) => (choice.rank || data.ranks < 2 ? thread.name : `rank ${rank.number} ${thread.name}`);
  return ranks.flatMap((rank) => rank.threads.map((thread) => ({ rank, thread, label: label(rank, thread) })));
}

/** Whether a spread names threads, and not ranks. */
export const namesThreads = () => choice.rank !== undefined || (data.ranks === 1 && data.details.length === 1);

/** @param {Region} region @param {Rank} rank @returns {Spread | undefined} */
function spreadInRank(region, rank) {
  const known = rank.threads.flatMap(({ name, values }) => {
    const value = values[region.id]?.[slot()];
    return value == null ? [] : [{ value, name: name.replace("thread ", "") }];
  });
  if (known.length === 0) return undefined;
  const low = known.reduce((a, b) => (b.value < a.value ? b : a));
  const high = known.reduce((a, b) => (b.value > a.value ? b : a));
  const mean = low.value === high.value ? low.value : sum(known.map((it) => it.value)) / known.length;
  return { count: known.length, min: low.value, mean, max: high.value, lowest: low.name, highest: high.name };
}

/** How the chosen value differs between the ranks or the threads. @param {Region} region @returns {Spread | undefined} */
export function spread(region) {
  if (namesThreads()) return spreadInRank(region, choice.rank ?? data.details[0]);
  const cell = region.cells[slot()];
  const stored =
    cell?.length === 2 ? [1, cell[0], cell[0], cell[0], cell[1], cell[1]] : cell?.[choice.overThreads ? 2 : 1];
  if (!stored) return undefined;
  const [count, min, mean, max, lowest, highest] = stored;
  return { count, min, mean, max, lowest: String(lowest), highest: String(highest) };
}

/** How many ranks or threads could have a value. */
export const population = () => choice.rank?.threads.length ?? (choice.overThreads ? data.threads : data.ranks);

/** @param {Spread | undefined} it */
export const imbalance = (it) => (!it || it.min < 0 ? null : it.max === 0 ? 0 : it.max / it.mean - 1);

export const NOTABLE_IMBALANCE = 0.2;

/** @param {Region} region */
export function pathOf(region) {
  const names = [];
  for (let above = region.parent; above && names.length < 8; above = above.parent) names.unshift(above.name);
  return names.join(" / ");
}
