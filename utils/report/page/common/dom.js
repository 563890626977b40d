// Builds the document. Names reach it only as text.

/** @typedef {{title: string, verdict: string[], remarks: string[]}} Heading */

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {string} id */
export const input = (id) => /** @type {HTMLInputElement} */ (element(id));

export const readData = () => JSON.parse(element("data").textContent ?? "");

/**
 * @param {Element} parent
 * @param {string} tag
 * @param {Record<string, string | number | boolean>} attributes
 */
export function add(parent, tag, attributes = {}, text = "") {
  const child = /** @type {HTMLElement} */ (document.createElementNS(parent.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, String(value));
  child.textContent = text;
  return parent.appendChild(child);
}

/** A sentence in a view. @param {string} text */
export const say = (text) => add(element("main"), "p", {}, text);

/** Shows or hides a control with its label. @param {string} id @param {boolean} isShown */
export function offer(id, isShown) {
  (element(id).closest("label") ?? element(id)).hidden = !isShown;
}

/** A number from 0 to 9972 that depends only on `text`. @param {string} text */
export function hash(text) {
  let sum = 0;
  for (let index = 0; index < text.length; index++) sum = (sum * 31 + text.charCodeAt(index)) % 9973;
  return sum;
}

/** @param {Heading} heading */
export function drawHeading({ title, verdict, remarks }) {
  document.title = `${title} – papi report`;
  element("title").textContent = element("title").title = title;
  for (const line of verdict) add(element("verdict"), "li", {}, line);
  const [summary, list] = element("remarks").children;
  element("remarks").hidden = remarks.length === 0;
  element("remarks").toggleAttribute("open", innerWidth >= 700 && innerHeight >= 800);
  summary.textContent = remarks.length === 1 ? "1 note" : `${remarks.length} notes`;
  add(summary, "span", { class: "preview" }, `: ${remarks[0]}`);
  for (const line of remarks) add(list, "li", {}, line);
}

/** @type {WeakMap<EventTarget, () => string>} */
const tips = new WeakMap();

/** Says something beside the pointer while that is over `target`. @param {Element} target @param {() => string} text */
export function tip(target, text) {
  tips.set(target, text);
}

export function hideTip() {
  element("tip").hidden = true;
}

addEventListener("pointermove", ({ target, clientX, clientY }) => {
  const [box, text] = [element("tip"), target && tips.get(target)];
  box.hidden = !text;
  if (!text) return;
  box.textContent = text();
  const below = clientY + 18;
  box.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - box.offsetWidth - 20))}px`;
  box.style.top = `${below + box.offsetHeight < innerHeight ? below : clientY - box.offsetHeight - 8}px`;
});
addEventListener("scroll", hideTip, true);
