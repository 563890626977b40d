// A function's source, with the share of each line in the whole run.

import { add, element, say } from "../common/dom.js";
import { greatest, percent, sum } from "../common/numbers.js";
import { chosen, go } from "../common/state.js";
import { choice, data, sites } from "./model.js";
import { foundSites } from "./search.js";

/** @import {Listing} from "./model.js" */

/** @param {Listing} listing */
const selfOf = ({ lines }) => sum(lines.map(([, , costs]) => costs[choice.index]?.[0] ?? 0));

/** @param {Listing} listing @param {number} whole */
function drawListing({ file, doubt, lines }, whole) {
  add(element("main"), "h2", {}, file);
  if (doubt) say(doubt).className = "notable";
  const table = add(element("main"), "table", { class: "source" });
  const head = add(add(table, "thead"), "tr");
  for (const heading of ["self", "total", "line", ""]) add(head, "th", {}, heading);
  const [body, most] = [add(table, "tbody"), greatest(lines.map(([, , costs]) => costs[choice.index]?.[1]))];
  for (const [index, [line, text, costs]] of lines.entries()) {
    const row = add(body, "tr", { class: index > 0 && lines[index - 1][0] + 1 < line ? "after-gap" : "" });
    for (const value of costs[choice.index] ?? [0, 0]) {
      const style = `--share: ${percent(value / (most || 1))}`;
      add(row, "td", { class: "share", style }, value > 0 ? percent(value / whole) : "");
    }
    add(row, "td", { class: "note" }, String(line));
    add(row, "td", {}, text);
  }
}

export function drawSource() {
  const [isFound, whole] = [foundSites(), sum(choice.metric.own)];
  /** @type {Map<number, number>} */
  const functions = new Map();
  for (const listing of data.listings.filter((it) => isFound[it.site])) {
    functions.set(listing.site, (functions.get(listing.site) ?? 0) + selfOf(listing));
  }
  const order = [...functions].sort((a, b) => b[1] - a[1]);
  if (order.length === 0) return void say("No function with source lines matches.");
  const site = functions.has(Number(chosen("site"))) ? Number(chosen("site")) : order[0][0];
  const select = /** @type {HTMLSelectElement} */ (
    add(add(say(""), "label", {}, "Function "), "select", { id: "site" })
  );
  for (const [value, own] of order)
    add(select, "option", { value }, `${percent(own / whole)} ${sites[value][0].slice(0, 200)}`);
  select.value = String(site);
  select.onchange = () => go({ site: select.value });
  for (const listing of data.listings.filter((it) => it.site === site)) drawListing(listing, whole);
}
