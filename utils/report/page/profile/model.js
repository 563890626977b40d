// The call paths of a profile, and their values for the metric, rank, thread and time that are chosen.
// A path is an index into `parents`, `frames` and each list of values. No walk recurses.

import { hash, readData } from "../common/dom.js";
import { number, percent } from "../common/numbers.js";

/** @import {Heading} from "../common/dom.js" */
/**
 * @typedef {object} Metric
 * @property {string} name
 * @property {string} unit
 * @property {number} scale
 * @property {number} period
 * @property {number[]} own
 * @property {number[]?} before The first run's, in a comparison.
 * @property {number} ranks
 * @property {([min: number, max: number, rank: number] | null)[]} extremes
 */
/** @typedef {[slice: number | null, path: number, metric: number, value: number]} Sample */
/** @typedef {{rank: number?, name: string, start: number, slice: number, samples: Sample[]}} Thread */
/** @typedef {{site: number, file: string, doubt: string?, lines: [number, string, [number, number][]][]}} Listing */
/**
 * @typedef {object} Data
 * @property {Heading} heading
 * @property {[name: string, kind: string, home: string][]} sites
 * @property {number[]} parents
 * @property {number[]} frames The site of each path.
 * @property {Metric[]} metrics
 * @property {Thread[]} threads
 * @property {Listing[]} listings
 */
/** @typedef {{own: number[], totals: number[]}} Values */

export const data = /** @type {Data} */ (readData());
export const { sites, parents, frames: siteOf } = data;
export const ROOT = 0;
export const isComparison = data.metrics[0].before !== null;

/** @type {number[][]} */
export const children = parents.map(() => []);
for (let path = 1; path < parents.length; path++) children[parents[path]].push(path);

/** What the controls say, and the values that follow from that. */
export const choice = {
  index: 0,
  metric: data.metrics[0],
  threads: data.threads,
  isWholeRun: true,
  /** @type {Values} */ now: { own: [], totals: [] },
  /** @type {Values | undefined} */ before: undefined,
  /** Those that the flame graph is drawn from. @type {Values} */ drawn: { own: [], totals: [] },
};

/** @param {number[]} own @returns {Values} */
export function withTotals(own) {
  const totals = [...own];
  for (let path = parents.length - 1; path > ROOT; path--) totals[parents[path]] += totals[path];
  return { own, totals };
}

/** The chosen threads' own values, in the slices whose middle is within `span`. @param {number[] | undefined} span */
export function ownOfThreads(span) {
  const own = parents.map(() => 0);
  for (const thread of choice.threads) {
    for (const [slice, path, metric, value] of thread.samples) {
      const middle = slice === null ? Number.NaN : thread.start + (slice + 0.5) * thread.slice;
      if (metric === choice.index && (!span || (middle >= span[0] && middle < span[1]))) own[path] += value;
    }
  }
  return own;
}

/** The self and total of each site. Recursion counts once. @param {Values} values @returns {Values} */
export function bySite(values) {
  const [own, totals, open] = [0, 0, 0].map(() => sites.map(() => 0));
  // A negative entry stands for the end of a path.
  const waiting = [...children[ROOT]];
  for (let path = waiting.pop(); path; path = waiting.pop()) {
    const site = siteOf[Math.abs(path)];
    open[site] += Math.sign(path);
    if (path < 0) continue;
    own[site] += values.own[path];
    if (open[site] === 1) totals[site] += values.totals[path];
    waiting.push(-path);
    for (const child of children[path]) waiting.push(child);
  }
  return { own, totals };
}

/** @param {number} value */
export const scaled = (value) => number(Number((value * choice.metric.scale).toPrecision(15)));

/** @param {number} value */
export const show = (value) => `${scaled(value)} ${choice.metric.unit}`.trim();

/** @param {number} value */
export const withShare = (value) => `${show(value)} (${percent(value / choice.drawn.totals[ROOT])})`;

/** Whether two values differ by more than three sampling errors, as for the text. @param {number} a @param {number} b */
export function isBeyondNoise(a, b) {
  const { period } = choice.metric;
  return Math.abs(b - a) > (period > 1 ? 3 * Math.sqrt((a + b) * period) : 0);
}

/** @param {number} a @param {number} b */
export function change(a, b) {
  if (!isBeyondNoise(a, b)) return a === b ? "same" : "noise";
  return a === 0 ? "new" : `${b > a ? "+" : ""}${percent(b / a - 1)}`;
}

const program = (sites.find(([name]) => name === "main") ?? sites.find(([, , home]) => home))?.[2];

/** The program is orange. Each library has a hue of its own, within which its functions differ a little. @param {number} site */
export function hueOf(site) {
  const [name, , home] = sites[site];
  return (home === program ? 20 : 70 + ((hash(home) * 47) % 170)) + (hash(name) % 24);
}
