// The table of functions, and the bottom-up view of their callers.

import { percent } from "../common/numbers.js";
import { go, listed, toggle } from "../common/state.js";
import { drawTable } from "../common/table.js";
import { bySite, change, choice, data, isBeyondNoise, parents, ROOT, scaled, siteOf, sites } from "./model.js";
import { foundSites } from "./search.js";

/** @import {Field} from "../common/table.js" */
/**
 * The samples that share their innermost frames.
 * @typedef {object} Callers
 * @property {string} id The sites of those frames.
 * @property {number} site That of the outermost.
 * @property {[own: number, reached: number][]} paths The path of each sample, and that of the outermost frame.
 * @property {number} now
 * @property {number} before
 * @property {Callers[]} [above]
 */

/**
 * A value and its share; in a comparison, both values and their change.
 * @template Row
 * @param {string} name @param {(row: Row) => number} now @param {(row: Row) => number} before
 * @returns {Field<Row>[]}
 */
function valueFields(name, now, before) {
  const [{ unit }, whole] = [choice.metric, choice.now.totals[ROOT]];
  const group = unit ? `${name} [${unit}]` : name;
  /** @param {string} heading @param {(row: Row) => number} value @returns {Field<Row>} */
  const field = (heading, value) => ({
    key: `${name} ${heading}`,
    heading,
    group,
    value,
    text: (it) => scaled(it ?? 0),
  });
  if (!choice.before) {
    return [{ ...field("share", now), text: (it) => percent((it ?? 0) / whole), fullBar: whole }, field("value", now)];
  }
  /** @type {Field<Row>} */
  const difference = {
    ...field("change", (row) => now(row) - before(row)),
    text: (_, row) => change(before(row), now(row)),
    style: (row) => (isBeyondNoise(before(row), now(row)) && now(row) > before(row) ? "notable" : ""),
  };
  return [difference, field("A", before), field("B", now)];
}

/** The largest self comes first, or in a comparison its largest change. */
export function drawFunctions() {
  const [now, before, isFound] = [bySite(choice.now), choice.before && bySite(choice.before), foundSites()];
  /** @param {"own" | "totals"} key @param {number} site */
  const size = (key, site) => Math.abs(now[key][site] - (before?.[key][site] ?? 0));
  const rows = [...sites.keys()].filter((site) => isFound[site] && (now.totals[site] || before?.totals[site]));
  /** @param {string} name @param {"own" | "totals"} key @returns {Field<number>[]} */
  const fields = (name, key) =>
    valueFields(
      name,
      (site) => now[key][site],
      (site) => before?.[key][site] ?? 0,
    );
  drawTable({
    noun: "function",
    roots: rows.sort((a, b) => size("own", b) - size("own", a) || size("totals", b) - size("totals", a)),
    fields: [...fields("self", "own"), ...fields("total", "totals")],
    id: (site) => site,
    name: (site) => sites[site][0],
    note: (site) => sites[site][2],
    choose: showFunction,
  });
}

/** Goes to its source, or without one to its frames. @param {number} site */
function showFunction(site) {
  if (data.listings.some((it) => it.site === site)) return go({ view: "source", site, sort: "", rows: "" });
  const paths = [...siteOf.keys()].filter((path) => siteOf[path] === site);
  const isGone = paths.every((path) => choice.now.totals[path] === 0);
  const { totals } = (isGone && choice.before) || choice.now;
  const at = paths.reduce((a, b) => (totals[b] > totals[a] ? b : a));
  go({ view: "flame", widths: isGone ? "A" : "", zoom: "", at, sort: "", rows: "" });
}

/** @param {string} id @param {Callers["paths"]} paths */
function grouped(id, paths) {
  /** @type {Map<number, Callers>} */
  const groups = new Map();
  for (const [own, reached] of paths.filter(([, it]) => it !== ROOT)) {
    const site = siteOf[reached];
    const group = groups.get(site) ?? { id: `${id}.${site}`, site, paths: [], now: 0, before: 0 };
    groups.set(site, group);
    group.paths.push([own, reached]);
    group.now += choice.now.own[own];
    group.before += choice.before?.own[own] ?? 0;
  }
  return [...groups.values()].sort((a, b) => Math.abs(b.now - b.before) - Math.abs(a.now - a.before));
}

/** A function that calls itself is not its own caller. @param {Callers} row */
function callersOf(row) {
  row.above ??= grouped(
    row.id,
    row.paths.map(([own, reached]) => {
      let path = reached;
      while (siteOf[path] === row.site) path = parents[path];
      return [own, path];
    }),
  );
  return row.above;
}

export function drawCallers() {
  const [isFound, opened] = [foundSites(), listed("open")];
  const sampled = [...parents.keys()].filter(
    (it) => isFound[siteOf[it]] && (choice.now.own[it] || choice.before?.own[it]),
  );
  /** @param {Callers} row */
  const fold = (row) => toggle("open", row.id);
  drawTable({
    noun: "function",
    roots: grouped(
      "",
      sampled.map((path) => [path, path]),
    ),
    fields: valueFields(
      "self",
      (/** @type {Callers} */ row) => row.now,
      (row) => row.before,
    ),
    id: (row) => row.id,
    name: (row) => sites[row.site][0],
    note: (row) => sites[row.site][2],
    choose: fold,
    folding: { children: callersOf, isOpen: (row) => opened.has(row.id), toggle: fold },
  });
}
