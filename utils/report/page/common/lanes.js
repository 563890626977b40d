// Rows of bars along an axis of time.

import { add, element, tip } from "./dom.js";
import { greatest, percent, roundStep, seconds } from "./numbers.js";
import { paged } from "./table.js";

/**
 * @typedef {object} Bar
 * @property {number} start In seconds, like `end`.
 * @property {number} end
 * @property {number} [height] A share of its lane, like `bottom`.
 * @property {number} [bottom]
 * @property {number} [hue] It is grey without one.
 * @property {() => string} describe
 * @property {() => void} [choose]
 */
/** @typedef {{label: string, bars: () => Bar[], end: number, isTall?: boolean, choose?: () => void}} Lane */

const LANES_AT_A_TIME = 64;

/** @param {Element} parent @param {string} title @param {number} end */
function drawTimeAxis(parent, title, end) {
  const row = add(parent, "div", { class: "lane axis" });
  add(row, "span", { class: "name", title }, title);
  const track = add(row, "div", { class: "track" });
  const step = roundStep(end, Math.max(2, track.clientWidth / 90));
  for (let tick = 0; tick * step < 0.95 * end; tick++) {
    add(track, "span", { style: `left: ${percent((tick * step) / end)}` }, seconds(tick * step));
  }
}

/** @param {string} title Says what the time is counted from. @param {Lane[]} lanes */
export function drawLanes(title, lanes) {
  const end = greatest(lanes.map((it) => it.end)) || 1;
  const parent = add(element("main"), "div", { class: "lanes" });
  drawTimeAxis(parent, title, end);
  const { shown, offerMore } = paged(lanes, LANES_AT_A_TIME);
  for (const { label, bars, isTall, choose } of shown) {
    const row = add(parent, "div", { class: isTall ? "lane tall" : "lane" });
    add(row, choose ? "button" : "span", { class: "name", title: label }, label).onclick = choose ?? null;
    const track = add(row, "div", { class: "track" });
    for (const bar of bars()) {
      const box = add(track, "div", { class: bar.hue === undefined ? "bar" : "bar hued" });
      const [left, width] = [(100 * bar.start) / end, (100 * (bar.end - bar.start)) / end];
      const [height, bottom] = [100 * (bar.height ?? 1), 100 * (bar.bottom ?? 0)];
      box.style.cssText = `left: ${left}%; width: ${width}%; height: ${height}%; bottom: ${bottom}%; --hue: ${bar.hue}`;
      box.onclick = bar.choose ?? null;
      tip(box, bar.describe);
    }
  }
  offerMore();
}
