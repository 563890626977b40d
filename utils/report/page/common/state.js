// All that a reader has chosen is in the address, and the page is drawn from that alone. So a view can be linked to
// and reloaded, and Back leads to the last one.

import { add, element, hideTip, input, offer } from "./dom.js";

/** An empty value removes its key. @typedef {Record<string, string | number>} Changes */
/** @typedef {{key: string, title: string, help: string, draw: () => void}} View */

let state = new URLSearchParams();
let drawState = () => {};

/** @param {string} key */
export const chosen = (key) => state.get(key) ?? "";

/** @param {Changes} changes */
export function address(changes) {
  const next = new URLSearchParams(state);
  for (const [key, value] of Object.entries(changes)) {
    if (value === "") next.delete(key);
    else next.set(key, String(value));
  }
  return `#${next}`;
}

/** @param {Changes} changes @param {boolean} isSmall Whether Back should skip this step. */
export function go(changes, isSmall = false) {
  const next = address(changes);
  if (next !== `#${state}`) history[isSmall ? "replaceState" : "pushState"](null, "", next);
  drawState();
}

/** Those with `key` in a list of the state, which a click adds to and removes from. @param {string} key */
export const listed = (key) => new Set(chosen(key).split(" ").filter(Boolean));

/** @param {string} key @param {string} item */
export function toggle(key, item) {
  const items = listed(key);
  if (!items.delete(item)) items.add(item);
  go({ [key]: [...items].join(" ") }, true);
}

/**
 * Fills a menu, and gives the position of what is chosen in it. A menu of one entry is hidden.
 * @param {string} key Also its id.
 * @param {[string, string][]} options Each has a value and a text.
 * @param {{usual?: number, resets?: Changes}} settings
 */
export function menu(key, options, { usual = 0, resets = {} } = {}) {
  const [select, known] = [input(key), JSON.stringify(options)];
  if (select.dataset.options !== known) {
    select.dataset.options = known;
    select.replaceChildren();
    for (const [value, text] of options) add(select, "option", { value }, text);
  }
  const found = options.findIndex(([value]) => value === chosen(key));
  const position = found < 0 ? usual : found;
  select.value = options[position]?.[0] ?? "";
  select.onchange = () => go({ ...resets, [key]: select.value });
  offer(key, options.length > 1);
  return position;
}

/** @param {View[]} views */
function drawTabs(views) {
  const current = views.find((it) => it.key === chosen("view")) ?? views[0];
  element("views").replaceChildren();
  for (const view of views) {
    const href = address({ view: view.key, sort: "", rows: "" });
    add(element("views"), "a", { id: `view ${view.key}`, href, "aria-current": view === current }, view.title);
  }
  element("help").textContent = current.help;
  return current;
}

/**
 * Draws the page now and after each change.
 * @param {View[]} views
 * @param {(view: string) => void} prepare Draws the controls, before the view.
 */
export function start(views, prepare) {
  const main = element("main");
  let last = "";
  drawState = () => {
    state = new URLSearchParams(location.hash.slice(1));
    const [focused, top, left] = [document.activeElement?.id, main.scrollTop, main.scrollLeft];
    const view = drawTabs(views);
    if (input("find").value !== chosen("find")) input("find").value = chosen("find");
    hideTip();
    prepare(view.key);
    main.replaceChildren();
    view.draw();
    main.scrollTo(view.key === last ? { top, left } : { top: 0, left: 0 });
    last = view.key;
    if (focused) document.getElementById(focused)?.focus({ preventScroll: true });
    main.dispatchEvent(new Event("drawn"));
  };
  addEventListener("popstate", drawState);
  let width = innerWidth;
  addEventListener("resize", () => {
    if (width !== innerWidth) drawState();
    width = innerWidth;
  });
  drawState();
}
