// The tree of regions, their flat list, and MPI's functions.

import { greatest, number, percent } from "../common/numbers.js";
import { chosen, go, listed, toggle } from "../common/state.js";
import { drawTable } from "../common/table.js";
import {
  choice,
  data,
  hasScopes,
  imbalance,
  NOTABLE_IMBALANCE,
  namesThreads,
  pathOf,
  population,
  regions,
  show,
  slot,
  spread,
  total,
} from "./model.js";

/** @import {Field, Table} from "../common/table.js" */
/** @import {Maybe} from "../common/numbers.js" */
/** @import {MpiFunction, Region} from "./model.js" */

/** @param {string} name */
export const isFound = (name) => name.toLowerCase().includes(chosen("find").toLowerCase());

/** @param {number} column @param {boolean} isExclusive @returns {Field<Region>} */
function totalField(column, isExclusive) {
  const { title, deviation } = data.columns[column];
  /** @param {Maybe} mean @param {Region} region */
  const noise = (mean, region) =>
    region.isWhole && !choice.rank && mean && deviation ? ` ± ${percent(deviation / Math.abs(mean))}` : "";
  return {
    key: `total${slot(column, isExclusive)}`,
    heading: title,
    value: (region) => total(region, slot(column, isExclusive)),
    text: (value, region) => show(value, column) + noise(value, region),
  };
}

/** Who has the most comes first, so that a narrow window has it. @returns {Field<Region>[]} */
function spreadFields() {
  if (choice.thread || population() < 2) return [];
  const over = choice.overThreads ? "threads" : "ranks";
  /** It is named unless all have the same. @param {Region} region */
  const highest = (region) => {
    const it = spread(region);
    return it && (it.min < it.max || it.count < population()) ? it.highest : "";
  };
  /** @type {Field<Region>[]} */
  const fields = [
    {
      key: "highest",
      heading: `max on ${namesThreads() ? "thread" : "rank"}`,
      value: (region) => (highest(region) ? Number.parseInt(highest(region), 10) : null),
      text: (_, region) => highest(region),
    },
    {
      key: "imbalance",
      heading: "imbalance",
      value: (region) => imbalance(spread(region)),
      text: percent,
      fullBar: 1,
      style: (region) => ((imbalance(spread(region)) ?? 0) >= NOTABLE_IMBALANCE ? "notable" : ""),
    },
  ];
  for (const key of /** @type {const} */ (["max", "mean", "min"])) {
    fields.push({ key, heading: key, value: (region) => spread(region)?.[key], text: (value) => show(value) });
  }
  fields.push({ key: "count", heading: over, value: (region) => spread(region)?.count, text: number });
  return fields.map((field) => ({ ...field, group: `over ${over}` }));
}

/** @param {Region[]} roots @returns {Table<Region>} */
function regionTable(roots) {
  const { column, isExclusive } = choice;
  const [scope, otherScope] = isExclusive ? ["exclusive", "inclusive"] : ["inclusive", "exclusive"];
  const fullBar = greatest([...regions.values()].map((it) => total(it)));
  const other = { ...totalField(column, !isExclusive), group: otherScope, fullBar };
  const rest = data.columns.map((_, index) => ({ ...totalField(index, isExclusive), group: `other totals, ${scope}` }));
  return {
    noun: "region",
    roots,
    fields: [
      { ...totalField(column, isExclusive), group: hasScopes(column) ? scope : "total", fullBar },
      ...spreadFields(),
      ...(hasScopes(column) ? [other] : []),
      ...rest.filter((_, index) => index !== column),
    ],
    id: (region) => region.id,
    name: (region) => region.name,
    style: (region) => `${region === choice.region ? "chosen" : ""} ${region.isWhole ? "whole" : ""}`,
    choose: (region) => go({ region: region.id }),
  };
}

/** A search keeps the matches and what is above them, and opens the latter. Each row still folds. */
export function drawTree() {
  const all = [...regions.values()];
  /** @type {Set<Region>} */
  const aboveMatches = new Set();
  for (const match of chosen("find") ? all.filter((it) => isFound(it.name)) : []) {
    for (let above = match.parent; above && !aboveMatches.has(above); above = above.parent) aboveMatches.add(above);
  }
  /** @param {Region} region */
  const isKept = (region) => aboveMatches.has(region) || isFound(region.name);
  /** @param {Region} region */
  const isUsuallyOpen = (region) =>
    chosen("all") ? chosen("all") === "open" : !chosen("find") || aboveMatches.has(region);
  const toggled = listed("folds");
  drawTable({
    ...regionTable(all.filter((it) => !it.parent && isKept(it))),
    folding: {
      children: (region) => (aboveMatches.has(region) ? region.children.filter(isKept) : region.children),
      isOpen: (region) => isUsuallyOpen(region) !== toggled.has(String(region.id)),
      toggle: (region) => toggle("folds", String(region.id)),
    },
  });
}

export function drawList() {
  const found = [...regions.values()].filter((it) => isFound(it.name));
  found.sort((a, b) => (total(b) ?? -Number.MAX_VALUE) - (total(a) ?? -Number.MAX_VALUE));
  drawTable({ ...regionTable(found), note: (region) => (region.parent ? `in ${pathOf(region)}` : "") });
}

/** A rank that never called a function has spent no time there. */
export function drawMpi() {
  /** @param {string} heading @param {(it: MpiFunction) => number} value @returns {Field<MpiFunction>} */
  const field = (heading, value) => ({ key: heading, heading, value, text: number });
  const time = field(data.ranks > 1 ? "mean time [s]" : "time [s]", (it) => it.seconds.sum / data.ranks);
  const spreads = [
    { ...field("max on rank", (it) => it.seconds.max_rank), text: String },
    field("max", (it) => it.seconds.max),
    field("min", (it) => (it.seconds.count < data.ranks ? 0 : it.seconds.min)),
  ];
  drawTable({
    noun: "function",
    roots: data.mpi.filter((it) => isFound(it.name)),
    fields: [
      { ...time, fullBar: greatest(data.mpi.map(time.value)) },
      ...(data.ranks > 1 ? spreads : []),
      field("calls", (it) => it.calls),
      field("bytes", (it) => it.bytes),
    ],
    id: (it) => it.name,
    name: (it) => it.name,
  });
}
