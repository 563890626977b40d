// A table that sorts, and whose rows may form a tree.

import { add, element, say } from "./dom.js";
import { number, percent } from "./numbers.js";
import { chosen, go } from "./state.js";

/** @import {Maybe} from "./numbers.js" */
/**
 * @template Row
 * @typedef {object} Field
 * @property {string} key
 * @property {string} heading
 * @property {string} [group] The heading above it and its neighbours.
 * @property {(row: Row) => Maybe} value
 * @property {(value: Maybe, row: Row) => string} text
 * @property {number} [fullBar] The value whose bar fills the cell.
 * @property {(row: Row) => string} [style] The class of a cell.
 */
/**
 * @template Row
 * @typedef {object} Table
 * @property {string} noun What a row is.
 * @property {Row[]} roots
 * @property {Field<Row>[]} fields
 * @property {(row: Row) => string | number} id
 * @property {(row: Row) => string} name
 * @property {(row: Row) => string} [note] Follows the name.
 * @property {(row: Row) => string} [style] The class of a row.
 * @property {(row: Row) => void} [choose]
 * @property {Folding<Row>} [folding]
 */
/**
 * @template Row
 * @typedef {object} Folding
 * @property {(row: Row) => Row[]} children
 * @property {(row: Row) => boolean} isOpen
 * @property {(row: Row) => void} toggle
 */

const ROWS_AT_A_TIME = 500;
const MAX_INDENTATION = 24;
const collator = new Intl.Collator("en", { numeric: true });

/** The state has the key to sort by, after a minus if the usual direction is reversed. */
const sorting = () => ({ key: chosen("sort").replace(/^-/, ""), sign: chosen("sort").startsWith("-") ? -1 : 1 });

/** Names ascend and numbers descend. Unknown values go last. @template Row @param {Table<Row>} table @param {Row[]} rows */
function sorted(table, rows) {
  const { key, sign } = sorting();
  if (key === "name") return [...rows].sort((a, b) => sign * collator.compare(table.name(a), table.name(b)));
  const field = table.fields.find((it) => it.key === key);
  if (!field) return [...rows];
  const valued = rows.map((row) => ({ row, value: field.value(row) }));
  valued.sort(({ value: x }, { value: y }) =>
    x == null || y == null ? Number(x == null) - Number(y == null) : sign * (y - x),
  );
  return valued.map((it) => it.row);
}

/** @template Row @param {Table<Row>} table */
function visibleRows(table) {
  const visible = [];
  const waiting = sorted(table, table.roots).map((row) => ({ row, depth: 0 }));
  waiting.reverse();
  for (let next = waiting.pop(); next; next = waiting.pop()) {
    visible.push(next);
    if (!table.folding?.isOpen(next.row)) continue;
    const depth = next.depth + 1;
    for (const row of sorted(table, table.folding.children(next.row)).reverse()) waiting.push({ row, depth });
  }
  return visible;
}

/** @template Row @param {Field<Row>[]} fields @param {number} index */
const beginsGroup = (fields, index) => index === 0 || fields[index].group !== fields[index - 1].group;

/** @template Row @param {Element} head @param {Table<Row>} table */
function drawHeadings(head, { noun, fields }) {
  if (fields.some((it) => it.group)) {
    const upper = add(head, "tr", { class: "groups" });
    add(upper, "th");
    for (const [index, { group }] of fields.entries()) {
      const colspan = fields.filter((it) => it.group === group).length;
      if (beginsGroup(fields, index)) add(upper, "th", { colspan, class: "first", title: group ?? "" }, group);
    }
  }
  const [lower, now] = [add(head, "tr"), sorting()];
  for (const [index, { key, heading }] of [{ key: "name", heading: noun }, ...fields].entries()) {
    const cell = add(lower, "th", { scope: "col", class: index > 0 && beginsGroup(fields, index - 1) ? "first" : "" });
    if (now.key === key) cell.ariaSort = now.sign > 0 === (key === "name") ? "ascending" : "descending";
    add(cell, "button", { id: `sort ${key}` }, heading);
    // A first click sorts, a second reverses the order, and a third undoes it.
    cell.onclick = () => go({ sort: now.key !== key ? key : now.sign > 0 ? `-${key}` : "" });
  }
}

/** @template Row @param {Element} body @param {Table<Row>} table @param {Row} row @param {number} depth */
function drawRow(body, table, row, depth) {
  const { folding, choose, fields } = table;
  const line = add(body, "tr", { class: table.style?.(row) ?? "" });
  const first = add(add(line, "td"), "div", { class: "label", style: `--depth: ${Math.min(depth, MAX_INDENTATION)}` });
  if (folding?.children(row).length) {
    const isOpen = folding.isOpen(row);
    const attributes = { id: `fold ${table.id(row)}`, class: "fold", "aria-expanded": isOpen };
    add(first, "button", attributes, isOpen ? "▾" : "▸").onclick = (event) => {
      event.stopPropagation();
      folding.toggle(row);
    };
  } else if (folding) {
    add(first, "span", { class: "fold" });
  }
  const name = table.name(row);
  add(first, choose ? "button" : "span", { id: `name ${table.id(row)}`, class: "name", title: name }, name);
  if (table.note) add(first, "span", { class: "note" }, table.note(row));
  if (choose) line.onclick = () => choose(row);
  for (const [index, field] of fields.entries()) {
    const value = field.value(row);
    const cell = add(line, "td", { class: field.style?.(row) ?? "" }, field.text(value, row));
    cell.classList.toggle("first", beginsGroup(fields, index));
    if (field.fullBar && value && value > 0) {
      cell.classList.add("share");
      cell.style.setProperty("--share", percent(Math.min(1, value / field.fullBar)));
    }
  }
}

/** Gives the first items of a long list, and a way to offer the rest. @template T @param {T[]} items @param {number} usual */
export function paged(items, usual = ROWS_AT_A_TIME) {
  const count = Number(chosen("rows")) || usual;
  const offerMore = () => {
    if (items.length <= count) return;
    const more = add(element("main"), "button", { id: "more" }, `Show more (${number(items.length - count)} left)`);
    more.onclick = () => go({ rows: 2 * count }, true);
  };
  return { shown: items.slice(0, count), offerMore };
}

/** @template Row @param {Table<Row>} table */
export function drawTable(table) {
  const { shown, offerMore } = paged(visibleRows(table));
  const whole = add(element("main"), "table");
  drawHeadings(add(whole, "thead"), table);
  const body = add(whole, "tbody");
  for (const { row, depth } of shown) drawRow(body, table, row, depth);
  if (shown.length === 0) say(`No ${table.noun} ${chosen("find") ? "matches" : "has a value here"}.`);
  offerMore();
}
