// What Find has found among the call paths.

import { chosen } from "../common/state.js";
import { choice, parents, ROOT, siteOf, sites } from "./model.js";

/** For each site, whether its name holds what was typed. All do if nothing was. */
export function foundSites() {
  const wanted = chosen("find").toLowerCase();
  return sites.map(([name], site) => site !== siteOf[ROOT] && name.toLowerCase().includes(wanted));
}

/** The paths that match and have a value, the largest first; and their value, in which none counts twice. */
export function findPaths() {
  /** @type {number[]} */
  const paths = [];
  let value = 0;
  if (chosen("find") === "") return { paths, value };
  const [isFound, { own, totals }, isInside] = [foundSites(), choice.drawn, [false]];
  for (let path = 1; path < parents.length; path++) {
    isInside[path] = isInside[parents[path]] || isFound[siteOf[path]];
    if (isInside[path]) value += own[path];
    if (isFound[siteOf[path]] && totals[path] > 0) paths.push(path);
  }
  return { paths: paths.sort((a, b) => totals[b] - totals[a]), value };
}
