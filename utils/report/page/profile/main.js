// The page of a profile, or of two: its views and its controls.

import { drawHeading, element, input, offer } from "../common/dom.js";
import { number, seconds } from "../common/numbers.js";
import { chosen, go, menu, start } from "../common/state.js";
import { drawFlames, nextMatch, revealFrame } from "./flame.js";
import { choice, data, isComparison, ownOfThreads, withShare, withTotals } from "./model.js";
import { findPaths } from "./search.js";
import { drawSource } from "./source.js";
import { drawCallers, drawFunctions } from "./tables.js";
import { drawSlices } from "./timeline.js";

const FLAME_HELP =
  (isComparison
    ? "Red grew from run A to run B, blue shrank, and grey is within the noise. " +
      "Choose the widths of A to see what B no longer has. "
    : "Each function is drawn above those that it calls, as wide as its share. " +
      "Left to right is not the order in time. ") +
  "Click or press Enter to zoom in, Escape to zoom out, and the arrow keys to move. " +
  "In Find, Enter goes to the next match.";
const TABLE_HELP =
  "Self counts the samples in the function itself; total also counts the functions that it calls. " +
  "Click a function to see it.";
const CALLERS_HELP = "Expand a function to see its callers, and how much of its self value is due to each.";
const TIMELINE_HELP =
  "Colours mark the top functions by self value, or those that Find matches. " +
  "Click a time slice or a thread for its flame graph.";
const SOURCE_HELP =
  "Percentages are over all ranks and threads. The cost of a call is shown on the line that makes it.";

const hasTimes = data.threads.some((thread) => thread.samples.some(([slice]) => slice !== null));
const allViews = [
  { key: "flame", title: "Flame graph", help: FLAME_HELP, draw: drawFlames, isThere: true },
  { key: "table", title: "Table", help: TABLE_HELP, draw: drawFunctions, isThere: true },
  { key: "callers", title: "Bottom-up", help: CALLERS_HELP, draw: drawCallers, isThere: true },
  { key: "timeline", title: "Timeline", help: TIMELINE_HELP, draw: drawSlices, isThere: hasTimes },
  { key: "source", title: "Source", help: SOURCE_HELP, draw: drawSource, isThere: data.listings.length > 0 },
];

/** Says whether only some threads are chosen. */
function chooseThreads() {
  const ranks = [...new Set(data.threads.map((it) => it.rank))];
  const isOfOneRank = ranks.length === 1 && data.metrics.every((it) => it.ranks <= 1);
  /** @type {[string, string][]} */
  const entries = isOfOneRank ? [] : ranks.map((it) => [String(it ?? "none"), String(it ?? "other processes")]);
  const rank = menu("rank", [["", "all"], ...entries], { resets: { thread: "" } });
  const ofRank = data.threads.filter((it) => rank === 0 || it.rank === ranks[rank - 1]);
  const names = (rank > 0 || isOfOneRank) && ofRank.length > 1 ? [...new Set(ofRank.map((it) => it.name))] : [];
  const thread = menu("thread", [["", "all"], ...names.map((it) => /** @type {[string, string]} */ ([it, it]))]);
  choice.threads = ofRank.filter((it) => thread === 0 || it.name === names[thread - 1]);
  return rank > 0 || thread > 0;
}

/** @param {string} view */
function drawControls(view) {
  choice.index = menu(
    "metric",
    data.metrics.map((it) => [it.name, it.name]),
  );
  choice.metric = data.metrics[choice.index];
  const isPart = chooseThreads() && view !== "source";
  const times = chosen("time").split(" ").map(Number);
  const span = times.length === 2 && view !== "source" && view !== "timeline" ? times : undefined;
  choice.isWholeRun = !isPart && !span;
  choice.now = withTotals(choice.isWholeRun ? choice.metric.own : ownOfThreads(span));
  choice.before = choice.metric.before ? withTotals(choice.metric.before) : undefined;
  const side = menu(
    "widths",
    isComparison && view === "flame"
      ? [
          ["B", "B"],
          ["A", "A"],
        ]
      : [],
  );
  choice.drawn = (side === 1 && choice.before) || choice.now;

  for (const id of view === "source" ? ["rank", "thread"] : []) offer(id, false);
  for (const id of ["reset", "details"]) offer(id, view === "flame");
  input("reset").disabled = chosen("zoom") === "";
  offer("always", span !== undefined);
  element("always").textContent = span ? `Only ${seconds(span[0])} to ${seconds(span[1])} ✕` : "";
  const { paths, value } = findPaths();
  const matches = paths.length === 1 ? "1 match has" : `${number(paths.length)} matches have`;
  element("found").textContent = chosen("find") && (paths.length > 0 ? `${matches} ${withShare(value)}` : "No match");
}

const isInFlames = () => document.getElementById("graph") !== null;

drawHeading(data.heading);
element("main").addEventListener("drawn", revealFrame);
element("reset").onclick = () => go({ zoom: "", at: "" });
element("always").onclick = () => go({ time: "" });
element("find").oninput = () => {
  go({ find: input("find").value, rows: "", at: "" }, true);
  const [largest] = findPaths().paths;
  if (largest && isInFlames()) go({ zoom: "", at: largest }, true);
};
element("find").addEventListener("keydown", (event) => {
  if (event.key === "Enter" && isInFlames()) nextMatch(event.shiftKey ? -1 : 1);
});
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target !== element("find") && isInFlames()) go({ zoom: "", at: chosen("zoom") });
});
start(
  allViews.filter((it) => it.isThere),
  drawControls,
);
