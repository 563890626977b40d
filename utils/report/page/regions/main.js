// The page of regions: its views and its controls.

import { drawHeading, element, input, offer } from "../common/dom.js";
import { chosen, go, menu, start } from "../common/state.js";
import { choice, data, hasScopes, regions } from "./model.js";
import { drawPlot } from "./plot.js";
import { drawList, drawMpi, drawTree } from "./tables.js";
import { drawCalls, drawIntervals } from "./timeline.js";

const TABLE_HELP =
  "Click a heading to sort, and a region to plot it. Imbalance is max / mean − 1. " +
  "In a total, counts are summed, gauges are averaged, and time is how long at least one thread was in the region.";
const TIMELINE_HELP =
  "A region with one call is drawn exactly. With several calls, a line joins the first and the last, and bars show " +
  "when the region was open, checked at up to 256 moments. Each host has its own clock.";
const INTERVALS_HELP = "These are values of the whole command. The bars show counts per second.";
const MPI_HELP = "Calls and bytes are sums over all ranks.";

const hasTimes = data.details.some((rank) => rank.threads.some((it) => Object.keys(it.times).length > 0));
const allViews = [
  { key: "tree", title: "Tree", help: TABLE_HELP, draw: drawTree, isThere: true },
  { key: "list", title: "Flat list", help: TABLE_HELP, draw: drawList, isThere: regions.size > 1 },
  { key: "mpi", title: "MPI", help: MPI_HELP, draw: drawMpi, isThere: data.mpi.length > 0 },
  { key: "timeline", title: "Timeline", help: TIMELINE_HELP, draw: drawCalls, isThere: hasTimes },
  {
    key: "intervals",
    title: "Intervals",
    help: INTERVALS_HELP,
    draw: drawIntervals,
    isThere: data.intervals.length > 0,
  },
];

/** @param {string[]} names @returns {[string, string][]} */
const entries = (names) => names.map((name) => [name, name]);

function chooseRankAndThread() {
  const ranks = data.ranks > 1 ? data.details : [];
  const numbers = entries(ranks.map((it) => String(it.number)));
  choice.rank = ranks[menu("rank", [["", "all"], ...numbers], { resets: { thread: "" } }) - 1];
  const all = (data.ranks > 1 ? choice.rank : data.details[0])?.threads ?? [];
  const threads = all.length > 1 ? all : [];
  choice.thread = threads[menu("thread", [["", "all"], ...entries(threads.map((it) => it.name))]) - 1];
}

/** @param {string} view */
function drawControls(view) {
  const usual = Math.max(
    0,
    data.columns.findIndex((it) => it.kind === "time"),
  );
  choice.column = menu("value", entries(data.columns.map((it) => it.title)), { usual });
  choice.isExclusive = menu("scope", entries(["inclusive", "exclusive"])) === 1;
  chooseRankAndThread();
  const levels = choice.rank || data.ranks < 2 ? ["threads"] : data.threads > 0 ? ["ranks", "threads"] : ["ranks"];
  choice.overThreads = levels[menu("over", entries(levels))] === "threads";
  const first = regions.get(data.regions.find(([, , name]) => name !== null)?.[0] ?? 0);
  choice.region = (chosen("region") && regions.get(Number(chosen("region")))) || first;

  const isTable = view === "tree" || view === "list";
  const unused = [
    ...(isTable ? [] : ["value", "scope", "over"]),
    ...(hasScopes(choice.column) ? [] : ["scope"]),
    ...(view === "mpi" ? ["rank", "thread"] : view === "intervals" ? ["thread"] : []),
  ];
  for (const id of unused) offer(id, false);
  offer("find", view !== "intervals");
  offer("folding", view === "tree" && data.regions.some(([, parent]) => parent !== null));
  element("formula").textContent = isTable ? data.columns[choice.column].formula : "";
  input("order").checked = chosen("order") !== "";
  drawPlot(isTable);
}

drawHeading(data.heading);
element("find").oninput = () => go({ find: input("find").value, all: "", folds: "", rows: "" }, true);
element("order").onchange = () => go({ order: input("order").checked ? "value" : "" });
element("expand").onclick = () => go({ all: "open", folds: "" });
element("collapse").onclick = () => go({ all: "closed", folds: "" });
start(
  allViews.filter((it) => it.isThere),
  drawControls,
);
