// What each thread did in each slice of time.

import { add, element, say } from "../common/dom.js";
import { drawLanes } from "../common/lanes.js";
import { greatest, seconds, sum } from "../common/numbers.js";
import { chosen, go } from "../common/state.js";
import { choice, data, ownOfThreads, parents, show, siteOf, sites } from "./model.js";
import { foundSites } from "./search.js";

/** @import {Bar} from "../common/lanes.js" */
/** @import {Thread} from "./model.js" */

const HUES = [25, 212, 140, 290, 52, 345, 180];
const OTHER = -1;
/** A thread with less than this share of its rank's busiest, such as a helper of MPI, would get an empty lane. */
const LEAST_SHARE = 0.01;

/** The site that gives each path its colour: its own, or during a search the outermost match above it. */
function colouredSites() {
  if (chosen("find") === "") return siteOf;
  const [isFound, all] = [foundSites(), [OTHER]];
  for (let path = 1; path < parents.length; path++) {
    const above = all[parents[path]];
    all[path] = above === OTHER && isFound[siteOf[path]] ? siteOf[path] : above;
  }
  return all;
}

/** For each slice, the value of each of the `top` sites and then of all others. @param {Thread} thread @param {number[]} colours @param {number[]} top */
function slicesOf(thread, colours, top) {
  /** @type {Map<number, number[]>} */
  const slices = new Map();
  for (const [slice, path, metric, value] of thread.samples) {
    if (slice === null || metric !== choice.index) continue;
    const values = slices.get(slice) ?? [...top, OTHER].map(() => 0);
    slices.set(slice, values);
    values[top.includes(colours[path]) ? top.indexOf(colours[path]) : top.length] += value;
  }
  return slices;
}

export function drawSlices() {
  const [colours, sums] = [colouredSites(), sites.map(() => 0)];
  for (const [path, value] of ownOfThreads(undefined).entries()) {
    if (colours[path] !== OTHER) sums[colours[path]] += value;
  }
  const top = [...sums.keys()]
    .filter((it) => sums[it] > 0)
    .sort((a, b) => sums[b] - sums[a])
    .slice(0, HUES.length);
  const names = [...top.map((site) => sites[site][0]), "other"];
  const sampled = choice.threads
    .map((thread) => {
      const slices = slicesOf(thread, colours, top);
      return { thread, slices, total: sum([...slices.values()].map(sum)) };
    })
    .filter((it) => it.slices.size > 0);
  if (sampled.length === 0) return void say("No sample of this metric has a known time.");
  const busiest = new Map();
  for (const { thread, total } of sampled) busiest.set(thread.rank, greatest([busiest.get(thread.rank), total]));
  const threads = sampled.filter((it) => it.total >= LEAST_SHARE * busiest.get(it.thread.rank));

  const legend = add(element("main"), "div", { id: "legend" });
  for (const [index, name] of names.entries()) {
    const style = index < top.length ? { class: "hued", style: `--hue: ${HUES[index]}` } : undefined;
    add(legend, "span", { ...style, title: name }, name);
  }
  // Time fills a lane if the thread ran throughout a slice. A count does at its highest rate.
  const rates = threads.flatMap(({ thread, slices }) => [...slices.values()].map((it) => sum(it) / thread.slice));
  const fullRate = ["s", "ms"].includes(choice.metric.unit) ? 1e9 : greatest(rates);
  const hasRanks = data.threads.some((it) => it.rank !== data.threads[0].rank);
  const lanes = threads.map(({ thread, slices }) => {
    const whose = {
      rank: hasRanks ? (thread.rank ?? "none") : "",
      thread: thread.name,
      view: "flame",
      zoom: "",
      at: "",
    };
    const bars = () =>
      [...slices].flatMap(([slice, values]) => {
        const [start, end] = [slice, slice + 1].map((it) => thread.start + it * thread.slice);
        const full = Math.max(fullRate * thread.slice, sum(values));
        const choose = () => go({ ...whose, time: [start, end].map((it) => it.toFixed(6)).join(" ") });
        return values.flatMap((value, index) => {
          const describe = () => `${names[index]}\n${show(value)} from ${seconds(start)} to ${seconds(end)}`;
          const [height, bottom] = [value / full, sum(values.slice(0, index)) / full];
          const hue = index < top.length ? HUES[index] : undefined;
          return value > 0 ? [/** @type {Bar} */ ({ start, end, height, bottom, hue, describe, choose })] : [];
        });
      });
    return {
      label: hasRanks && thread.rank !== null ? `rank ${thread.rank} ${thread.name}` : thread.name,
      end: thread.start + (greatest([...slices.keys()]) + 1) * thread.slice,
      isTall: threads.length <= 12,
      bars,
      choose: () => go({ ...whose, time: "" }),
    };
  });
  drawLanes("since the start", lanes);
  const hidden = sampled.length - threads.length;
  if (hidden > 0) say(`Nearly idle threads are left out (${hidden}); each rank's Thread menu has them.`);
}
