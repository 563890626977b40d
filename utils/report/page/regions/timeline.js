// When regions were open, and the values of the whole command's intervals.

import { hash, say } from "../common/dom.js";
import { drawLanes } from "../common/lanes.js";
import { greatest, seconds } from "../common/numbers.js";
import { go } from "../common/state.js";
import { drawTable } from "../common/table.js";
import { choice, data, knownThreads, regions, show } from "./model.js";
import { isFound } from "./tables.js";

/** @import {Bar, Lane} from "../common/lanes.js" */
/** @import {Interval, Region} from "./model.js" */

/** @param {Region} region @param {string} who @param {number[]} times @returns {Bar[]} */
function barsOfCalls(region, who, [first, last, step, ...edges]) {
  const how = step > 0 ? `several calls, checked every ${seconds(step)}` : "one call";
  const describe = () => `${region.name} on ${who}\n${how}, from ${seconds(first)} to ${seconds(last)}`;
  const hue = (hash(region.name) * 47) % 360;
  /** @type {Bar[]} */
  const bars = [{ start: first, end: last, height: 0.1, bottom: 0.45, describe }];
  for (let index = 0; index < edges.length; index += 2) {
    bars.push({ start: edges[index], end: edges[index + 1], hue, describe });
  }
  return bars;
}

/** The threads of a region are neighbours, so that a late one shows. */
export function drawCalls() {
  const threads = knownThreads().filter((it) => !choice.thread || it.thread === choice.thread);
  const ids = new Set(threads.flatMap((it) => Object.keys(it.thread.times)));
  /** @type {Lane[]} */
  const lanes = [];
  for (const region of [...regions.values()].filter((it) => ids.has(String(it.id)) && isFound(it.name))) {
    for (const { rank, thread, label } of threads) {
      const times = thread.times[region.id];
      if (!times) continue;
      const who = rank.threads.length === 1 && !choice.rank ? `rank ${rank.number}` : label;
      lanes.push({
        label: threads.length > 1 ? `${who}: ${region.name}` : region.name,
        end: times[1],
        bars: () => barsOfCalls(region, who, times),
        choose: () => go({ view: "tree", region: region.id }),
      });
    }
  }
  if (lanes.length > 0) drawLanes("since the beginning", lanes);
  else say("No region with known times matches.");
}

/** A bar is as high as its count per second, since the last interval is shorter than the others. */
export function drawIntervals() {
  const intervals = choice.rank?.intervals ?? data.intervals;
  const columns = [...data.columns.keys()].filter(
    (column) =>
      !["calls", "time"].includes(data.columns[column].kind) && intervals.some((it) => it[column + 1] != null),
  );
  /** @param {number} column @returns {Bar[]} */
  const bars = (column) => {
    const all = intervals.map(([end, ...values], index) => {
      const [start, value] = [intervals[index - 1]?.[0] ?? 0, values[column]];
      const height = Math.abs(value ?? 0) / (data.columns[column].kind === "count" ? end - start || Infinity : 1);
      return {
        start,
        end,
        height,
        hue: 212,
        describe: () => `${show(value, column)} from ${seconds(start)} to ${seconds(end)}`,
      };
    });
    const most = greatest(all.map((it) => it.height)) || 1;
    return all.map((bar) => ({ ...bar, height: bar.height / most }));
  };
  const end = intervals.at(-1)?.[0] ?? 0;
  const lanes = columns.map((it) => ({ label: data.columns[it].title, end, isTall: true, bars: () => bars(it) }));
  drawLanes("since the start", lanes);
  drawTable({
    noun: "interval",
    roots: intervals,
    fields: columns.map((column) => ({
      key: `total${column}`,
      heading: data.columns[column].title,
      value: (/** @type {Interval} */ it) => it[column + 1],
      text: (value) => show(value, column),
    })),
    id: (it) => it[0],
    name: (it) => `until ${it[0].toFixed(3)} s`,
  });
}
