// Numbers as people read them.

/** A number, unless it is not known. @typedef {number | null | undefined} Maybe */

const integers = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

/** @param {Maybe} value */
export function number(value) {
  if (value == null) return "–";
  const size = Math.abs(value);
  if (size >= 1e18 || (size > 0 && size < 1e-6)) return value.toExponential(3);
  return size >= 999.95 || Number.isInteger(value) ? integers.format(value) : value.toPrecision(4);
}

/** @param {Maybe} share */
export const percent = (share) => (share == null || Number.isNaN(share) ? "–" : `${(100 * share).toFixed(1)}%`);

/** @param {number} time */
export const seconds = (time) => `${Number(time.toPrecision(4))} s`;

/** @param {number[]} values */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** At least 0. @param {Maybe[]} values */
export const greatest = (values) => values.reduce((/** @type {number} */ most, it) => Math.max(most, it ?? 0), 0);

/** A round distance that divides `span` into at most `count` parts. @param {number} span @param {number} count */
export function roundStep(span, count) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return power * ([1, 2, 5].find((factor) => span / (power * factor) <= count * 1.000001) ?? 10);
}
