// The flame graph. The state has the path that fills its width as `zoom`, and the one that is described as `at`.

import { add, element, offer, tip } from "../common/dom.js";
import { number } from "../common/numbers.js";
import { address, chosen, go } from "../common/state.js";
import {
  change,
  children,
  choice,
  data,
  hueOf,
  isBeyondNoise,
  parents,
  ROOT,
  show,
  siteOf,
  sites,
  withShare,
} from "./model.js";
import { findPaths } from "./search.js";

const ROW_PIXELS = 20;
/** Narrower frames are left out, so that the size of the window bounds the work. */
const NARROWEST_PIXELS = 1;
/** So many matches are drawn however narrow they are. */
const DRAWN_MATCHES = 200;

/** The path that the state names, or the nearest above it that has a value. @param {string} key */
function pathIn(key) {
  let path = Number(chosen(key)) in parents ? Number(chosen(key)) : ROOT;
  while (path !== ROOT && choice.drawn.totals[path] === 0) path = parents[path];
  return path;
}

/** From a path to the root. @param {number} path */
function upwards(path) {
  const all = [path];
  while (all[all.length - 1] !== ROOT) all.push(parents[all[all.length - 1]]);
  return all;
}

/** The path that is described. */
const current = () => (upwards(pathIn("at")).includes(pathIn("zoom")) ? pathIn("at") : pathIn("zoom"));

/** From left to right. @param {number} path */
function below(path) {
  const { totals } = choice.drawn;
  return children[path].filter((it) => totals[it] > 0).sort((a, b) => totals[b] - totals[a]);
}

/** @param {number} path */
function facts(path) {
  const { now, before, metric, isWholeRun } = choice;
  const parts = [sites[siteOf[path]][2]];
  for (const [name, key] of /** @type {const} */ ([
    ["total", "totals"],
    ["self", "own"],
  ])) {
    const [a, b] = [before?.[key][path], now[key][path]];
    parts.push(a === undefined ? `${name} ${withShare(b)}` : `${name} ${show(a)} → ${show(b)} (${change(a, b)})`);
  }
  const extremes = isWholeRun && metric.extremes[path];
  if (extremes) {
    const [min, max, rank] = extremes;
    const where = min < max ? ` on rank ${rank}` : "";
    parts.push(`per rank: max ${show(max)}${where}, mean ${show(now.totals[path] / metric.ranks)}, min ${show(min)}`);
  }
  return parts.filter(Boolean);
}

/** In a comparison, growth is red and a fall is blue. @param {HTMLElement} frame @param {number} path */
function paint(frame, path) {
  if (!choice.before) return frame.style.setProperty("--hue", String(hueOf(siteOf[path])));
  const [a, b] = [choice.before.totals[path], choice.now.totals[path]];
  frame.classList.add(isBeyondNoise(a, b) ? (b > a ? "grown" : "fallen") : "same");
  frame.style.setProperty("--strength", `${25 + (50 * Math.abs(b - a)) / (Math.max(a, b) || 1)}%`);
}

/** @param {Element} graph @param {number} path @param {number} depth @param {number} left @param {number} width */
function drawFrame(graph, path, depth, left, width) {
  const [name, kind] = sites[siteOf[path]];
  const frame = add(graph, "button", { id: `frame ${path}`, class: `frame ${kind}`, tabindex: -1 }, name);
  frame.style.cssText = `top: ${depth * ROW_PIXELS}px; --left: ${100 * left}%; width: ${100 * width}%`;
  paint(frame, path);
  tip(frame, () => [name, ...facts(path)].join("\n"));
  frame.onclick = () => go({ zoom: path || "", at: "" });
  return frame;
}

/** @param {number} path @param {number[]} matches */
function describe(path, matches) {
  const site = siteOf[path];
  element("name").textContent = element("name").title = sites[site][0];
  const place = matches.includes(path) ? [`match ${matches.indexOf(path) + 1} of ${number(matches.length)}`] : [];
  element("readout").textContent = [...facts(path), ...place].join(" · ");
  offer(
    "to-source",
    data.listings.some((it) => it.site === site),
  );
  element("to-source").setAttribute("href", address({ view: "source", site }));
}

/** Up and down go to the caller and the largest callee, and left and right to the siblings. @param {KeyboardEvent} event */
function move(event) {
  const path = current();
  const siblings = path === ROOT ? [] : below(parents[path]);
  /** @type {Record<string, number | undefined>} */
  const targets = {
    ArrowUp: parents[path],
    ArrowDown: below(path)[0],
    ArrowLeft: siblings[siblings.indexOf(path) - 1],
    ArrowRight: siblings[siblings.indexOf(path) + 1],
  };
  if (!(event.key in targets) || event.altKey || event.metaKey) return;
  event.preventDefault();
  const target = targets[event.key];
  if (target === undefined) return;
  const isInside = upwards(target).includes(pathIn("zoom"));
  go({ at: target, ...(isInside ? {} : { zoom: target || "" }) }, true);
  element(`frame ${target}`).focus();
}

/** Goes to the next match, or with -1 to the last one. @param {number} step */
export function nextMatch(step) {
  const { paths } = findPaths();
  const index = paths.indexOf(current());
  if (paths.length > 0) go({ zoom: "", at: paths[index < 0 ? 0 : (index + step + paths.length) % paths.length] }, true);
}

export function revealFrame() {
  const [main, frame] = [element("main"), document.getElementById(`frame ${current()}`)];
  const offset = (frame?.offsetTop ?? main.scrollTop) - main.scrollTop;
  if (offset < 0 || offset + ROW_PIXELS > main.clientHeight) main.scrollTop += offset - main.clientHeight / 2;
}

export function drawFlames() {
  const [{ totals }, zoom, at, { paths: matches }] = [choice.drawn, pathIn("zoom"), current(), findPaths()];
  describe(at, matches);
  const graph = add(element("main"), "div", { id: "graph", class: chosen("find") ? "searching" : "" });
  graph.onkeydown = move;
  const narrowest = (NARROWEST_PIXELS / graph.clientWidth) * totals[zoom];
  const [needed, isMatch] = [new Set([ROOT]), new Set(matches)];
  for (let path of [at, ...matches.slice(0, DRAWN_MATCHES)]) {
    for (; !needed.has(path); path = parents[path]) needed.add(path);
  }
  const above = upwards(zoom).slice(1).reverse();
  for (const [depth, path] of above.entries()) {
    drawFrame(graph, path, depth, 0, 1).classList.add("above", ...(isMatch.has(path) ? ["match"] : []));
  }
  const [waiting, whole] = [[[zoom, above.length, 0]], totals[zoom] || 1];
  let deepest = 0;
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    const [path, depth, left] = next;
    const frame = drawFrame(graph, path, depth, left / whole, path === zoom ? 1 : totals[path] / whole);
    frame.classList.toggle("match", isMatch.has(path));
    frame.classList.toggle("current", path === at);
    if (path === at) frame.tabIndex = 0;
    deepest = Math.max(deepest, depth);
    let edge = left;
    for (const child of below(path)) {
      if (totals[child] >= narrowest || needed.has(child)) waiting.push([child, depth + 1, edge]);
      edge += totals[child];
    }
  }
  graph.style.height = `${(deepest + 1) * ROW_PIXELS}px`;
}
