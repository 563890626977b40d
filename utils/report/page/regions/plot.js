// The chosen region's value on each rank or thread.

import { add, element, tip } from "../common/dom.js";
import { number, roundStep, sum } from "../common/numbers.js";
import { chosen, go } from "../common/state.js";
import {
  choice,
  data,
  hasScopes,
  imbalance,
  knownThreads,
  NOTABLE_IMBALANCE,
  namesThreads,
  population,
  show,
  slot,
  spread,
} from "./model.js";

/** @import {Changes} from "../common/state.js" */
/** @import {Region, Spread} from "./model.js" */
/** One or more ranks or threads. @typedef {{tick: string, name: string, count: number, range?: number[], opens?: Changes}} Item */
/** @typedef {{left: number, right: number, top: number, bottom: number}} Box */

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {Region} region @returns {Item[]} */
function itemsOf(region) {
  if (choice.overThreads) {
    return knownThreads().map(({ rank, thread, label }) => {
      const [value, index] = [thread.values[region.id]?.[slot()], rank.threads.indexOf(thread)];
      const range = value == null ? undefined : [value, value, value];
      const tick = namesThreads() ? `${index}` : `${rank.number}:${index}`;
      return { tick, name: label, count: 1, range, opens: { rank: rank.number, thread: thread.name } };
    });
  }
  const cell = region.cells[slot()];
  const points =
    cell?.length === 2
      ? data.bins.map(({ first, last }) => (first <= cell[1] && cell[1] <= last ? cell[0] : null))
      : (cell?.[3] ?? []);
  return points.map((point, index) => {
    const { first, last, ranks } = data.bins[index];
    const range = typeof point === "number" ? [point, point, point] : (point ?? undefined);
    const opens = ranks === 1 && data.details.some((it) => it.number === first) ? { rank: first } : undefined;
    return {
      tick: `${first}`,
      name: ranks > 1 ? `ranks ${first}–${last}` : `rank ${first}`,
      count: ranks,
      range,
      opens,
    };
  });
}

/** Joins neighbours until there are no more than `limit`. @param {Item[]} items @param {number} limit @returns {Item[]} */
function joined(items, limit) {
  const size = Math.ceil(items.length / limit);
  return Array.from({ length: Math.ceil(items.length / size) }, (_, index) => {
    const all = items.slice(index * size, (index + 1) * size);
    if (all.length === 1) return all[0];
    const known = all.flatMap(({ range, count }) => (range ? [{ range, count }] : []));
    const mean = sum(known.map((it) => it.range[1] * it.count)) / sum(known.map((it) => it.count));
    const range = [Math.min(...known.map((it) => it.range[0])), mean, Math.max(...known.map((it) => it.range[2]))];
    const count = sum(all.map((it) => it.count));
    const name = `${all[0].name} and ${count - all[0].count} more`;
    return { tick: all[0].tick, name, count, range: known.length > 0 ? range : undefined };
  });
}

/** @param {Item} item */
function describeItem({ name, range }) {
  if (!range) return `${name}: no value`;
  const [min, mean, max] = range.map((it) => show(it));
  return range[0] === range[2] ? `${name}: ${max}` : `${name}: min ${min}, mean ${mean}, max ${max}`;
}

/** @param {Spread} it */
function describeSpread({ count, min, max, lowest, highest }) {
  const [who, all] = [namesThreads() ? "thread" : "rank", choice.overThreads ? "threads" : "ranks"];
  if (count === 1) return `${show(max)}, only on ${who} ${highest}`;
  if (min < max) return `max ${show(max)} on ${who} ${highest}, min ${show(min)} on ${who} ${lowest}`;
  return `${show(max)} on each of ${number(count)} ${all}`;
}

/** Draws the values' axis, and gives the height at which a value lies. @param {Box} box @param {Spread} extremes */
function drawAxis(box, { min, max }) {
  const [plot, { scale }] = [element("plot"), data.columns[choice.column]];
  const [low, high] = [Math.min(0, min * scale), Math.max(0, max * scale)];
  const step = roundStep(high - low || 1, 4);
  const lowest = Math.floor(low / step);
  const highest = Math.max(Math.ceil(high / step), lowest + 1);
  /** @param {number} value */
  const y = (value) => box.bottom - (((value * scale) / step - lowest) / (highest - lowest)) * (box.bottom - box.top);
  for (let tick = lowest; tick <= highest; tick++) {
    const height = y((tick * step) / scale);
    const label = step < 1e-4 || step >= 1e15 ? (tick * step).toExponential(1) : compact.format(tick * step);
    add(plot, "line", { class: "grid", x1: box.left, x2: box.right, y1: height, y2: height });
    add(plot, "text", { x: box.left - 8, y: height + 4, "text-anchor": "end" }, tick === 0 ? "0" : label);
  }
  return y;
}

/** @param {Item[]} items @param {Spread} extremes */
function drawBars(items, extremes) {
  const plot = element("plot");
  const box = { left: 56, right: plot.clientWidth - 44, top: 12, bottom: plot.clientHeight - 24 };
  const y = drawAxis(box, extremes);
  const bars = joined(items, Math.max(1, Math.floor((box.right - box.left) / 3)));
  const pitch = (box.right - box.left) / bars.length;
  const width = pitch < 6 ? pitch : Math.min(pitch * 0.8, 96);
  const every = Math.max(1, roundStep(bars.length, Math.max(1, (box.right - box.left) / 60)));
  const isUneven = (imbalance(extremes) ?? 0) >= NOTABLE_IMBALANCE;
  for (const [index, bar] of bars.entries()) {
    const middle = box.left + (index + 0.5) * pitch;
    /** @param {string} name @param {number} from @param {number} to */
    const shape = (name, from, to) =>
      add(plot, "path", { class: name, d: `M${middle - width / 2} ${y(from)}h${width}V${y(to)}h${-width}z` });
    if (bar.range) {
      // A bar of several is solid up to their lowest value, and pale up to their highest.
      const [min, , max] = bar.range;
      if (min < max) shape("band", min, max);
      if (isUneven && max === extremes.max) shape("bars peak", 0, max);
      else shape("bars", 0, Math.max(0, min) + Math.min(0, max));
    }
    if (index % every === 0) add(plot, "text", { x: middle, y: box.bottom + 16, "text-anchor": "middle" }, bar.tick);
    const area = { class: "cursor", x: middle - pitch / 2, width: pitch, y: box.top, height: box.bottom - box.top };
    const cursor = add(plot, "rect", area);
    tip(cursor, () => describeItem(bar));
    cursor.onclick = () => bar.opens && go(bar.opens);
  }
  const axis = choice.overThreads ? "thread" : "rank";
  add(plot, "text", { x: box.left - 8, y: box.bottom + 16, "text-anchor": "end" }, axis);
  add(plot, "line", { class: "mean", x1: box.left, x2: box.right, y1: y(extremes.mean), y2: y(extremes.mean) });
  add(plot, "text", { x: box.right + 6, y: y(extremes.mean) + 4 }, "mean");
}

/** @param {boolean} isWanted */
export function drawPlot(isWanted) {
  const { region, column, overThreads } = choice;
  element("figure").hidden = !isWanted || !region || population() < 2;
  if (!region || element("figure").hidden) return;
  const scope = hasScopes(column) ? `, ${choice.isExclusive ? "exclusive" : "inclusive"}` : "";
  const [extremes, items] = [spread(region), itemsOf(region)];
  const isPartial = overThreads && !choice.rank && data.details.length < data.ranks;
  const part = isPartial ? `; the page has the threads of ${data.details.length} of ${number(data.ranks)} ranks` : "";
  element("caption").textContent = element("caption").title = `${region.name}: ${data.columns[column].title}${scope}`;
  element("readout").textContent = extremes
    ? describeSpread(extremes) + part
    : `no ${overThreads ? "thread" : "rank"} has this value`;
  element("plot").replaceChildren();
  const isEmpty = !items.some((it) => it.range);
  element("plot").toggleAttribute("hidden", isEmpty);
  if (chosen("order")) items.sort((a, b) => (b.range?.[2] ?? -Number.MAX_VALUE) - (a.range?.[2] ?? -Number.MAX_VALUE));
  if (extremes && !isEmpty) drawBars(items, extremes);
}
