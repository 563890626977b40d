// Builds the page of regions from the summary that it holds. It follows common.js.

const { title, remarks, readable, summary } = data;

const ROWS_AT_A_TIME = 500;
const NOTABLE_IMBALANCE = 0.2;
const MAX_INDENTATION = 24;

const nodes = summary.regions.map((region, id) => ({ ...region, id, children: [], isOpen: true }));
const roots = [];
for (const node of nodes) {
  node.label = node.whole ? "(whole command)" : node.name;
  node.above = node.parent === null ? null : nodes[node.parent];
  node.depth = node.above ? node.above.depth + 1 : 0;
  (node.above?.children ?? roots).push(node);
}

const view = { chosen: nodes.find((node) => !node.whole) ?? nodes[0], sort: null, rows: ROWS_AT_A_TIME };
const chosenColumn = () => Number(element("column").value);

// Values

const hasScopes = (column) => !["calls", "level"].includes(summary.columns[column].kind);
const scopeOf = (column) => (hasScopes(column) ? element("scope").value : "inclusive");
const measure = (node, column, scope = scopeOf(column)) => node.values[column][scope] ?? {};

const compact = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

function show(column, value) {
  if (value == null) return "–";
  return (summary.columns[column].estimate ? "~" : "") + number(value * readable[column][0]);
}

/** What follows the whole command's mean over repeated runs. */
function deviation(node, column, mean) {
  const value = node.whole && mean && summary.repeats?.deviations[column];
  return value ? ` ± ${percent(value / Math.abs(mean))}` : "";
}

function drawIntervals() {
  const [table, intervals] = [element("intervals"), summary.intervals ?? []];
  const isCounted = (index) => !["calls", "time"].includes(summary.columns[index].kind);
  const columns = [...readable.keys()].filter(
    (it) => isCounted(it) && intervals.some((row) => row.values[it] !== null),
  );
  table.hidden = columns.length === 0;
  const head = add(table.tHead, "tr");
  for (const heading of ["until [s]", ...columns.map((it) => readable[it][1])]) add(head, "th", {}, heading);
  for (const { end_seconds, values } of intervals) {
    const row = add(table.tBodies[0], "tr");
    for (const text of [end_seconds.toFixed(3), ...columns.map((it) => show(it, values[it]))]) add(row, "td", {}, text);
  }
}

// The tree

/** The table's columns, in groups. Each has a key to sort by, a heading, and a value for each node. */
function groups() {
  const column = chosenColumn();
  const over = element("over").value;
  const total = (key, heading, index, scope) => ({
    key,
    heading,
    value: (node) => measure(node, index, scope).total,
    text: (value, node) => show(index, value) + deviation(node, index, value),
  });
  const spread = (key, heading, text = (value) => show(column, value)) => ({
    key,
    heading,
    value: (node) => measure(node, column)[over]?.[key],
    text,
  });
  const maxRank = (node) => {
    const { min, max, max_rank } = measure(node, column)[over] ?? {};
    return min < max ? max_rank : null;
  };
  const scopes = hasScopes(column) ? ["inclusive", "exclusive"] : ["inclusive"];
  const totals = scopes.map((scope) => total(scope, hasScopes(column) ? scope : "total", column, scope));
  const largest = nodes.reduce((most, node) => Math.max(most, ...totals.map((it) => it.value(node) ?? 0)), 0);
  const spreads = [
    spread("count", over, number),
    spread("min", "min"),
    spread("mean", "mean"),
    spread("max", "max"),
    { ...spread("imbalance", "imbalance", percent), fullBar: 1 },
    ...(summary.ranks > 1 ? [{ ...spread("max_rank", "max on rank", (rank) => rank ?? ""), value: maxRank }] : []),
  ];
  const others = readable.map(([, heading], index) => total(`column ${index}`, heading, index));
  return [
    { heading: "", fields: [{ key: "name", heading: "region", value: (node) => node.label }] },
    { heading: readable[column][1], fields: totals.map((field) => ({ ...field, fullBar: largest })) },
    { heading: `${scopeOf(column)}, over ${over}`, fields: summary[over] > 1 ? spreads : [] },
    { heading: `other totals, ${element("scope").value}`, fields: others.filter((_, index) => index !== column) },
  ].filter((group) => group.fields.length > 0);
}

const collator = new Intl.Collator("en", { numeric: true });

/** Siblings in the chosen order. The whole command stays first, and unknown values go last. */
function sorted(siblings, field) {
  if (!field) return siblings;
  const compare = (a, b) => {
    const [x, y] = [field.value(a), field.value(b)];
    if (a.whole || b.whole) return a.whole ? -1 : 1;
    if (x == null || y == null) return (x == null) - (y == null);
    return view.sort.direction * (field.key === "name" ? collator.compare(x, y) : x - y);
  };
  return [...siblings].sort(compare);
}

/** The rows from top to bottom. A search shows each match with its ancestors, open or not. */
function visibleNodes(field) {
  const wanted = element("filter").value.toLowerCase();
  const found = new Set();
  for (const match of wanted ? nodes.filter((node) => node.label.toLowerCase().includes(wanted)) : []) {
    for (let node = match; node && !found.has(node); node = node.above) found.add(node);
  }
  const visible = [];
  const waiting = [...sorted(roots, field)].reverse();
  while (waiting.length > 0) {
    const node = waiting.pop();
    if (wanted && !found.has(node)) continue;
    visible.push(node);
    if (!node.isOpen && !wanted) continue;
    for (const child of [...sorted(node.children, field)].reverse()) waiting.push(child);
  }
  return visible;
}

/** A first click sorts in the usual direction, a second reverses it, and a third undoes it. */
function sortBy(key) {
  const usual = key === "name" ? 1 : -1;
  if (view.sort?.key !== key) view.sort = { key, direction: usual };
  else view.sort = view.sort.direction === usual ? { key, direction: -usual } : null;
  drawTree();
}

function drawHeadings(columns) {
  const head = element("tree").tHead;
  head.replaceChildren();
  const [upper, lower] = [add(head, "tr"), add(head, "tr")];
  for (const group of columns) {
    add(upper, "th", { colspan: group.fields.length, class: group.heading && "first" }, group.heading);
    for (const field of group.fields) {
      field.isFirst = field === group.fields[0] && group.heading !== "";
      const cell = add(lower, "th", { scope: "col", class: field.isFirst ? "first" : "" });
      if (view.sort?.key === field.key) {
        cell.setAttribute("aria-sort", view.sort.direction > 0 ? "ascending" : "descending");
      }
      add(cell, "button", { id: `sort ${field.key}` }, field.heading);
      cell.onclick = () => sortBy(field.key);
    }
  }
}

function drawRow(body, node, fields) {
  const row = add(body, "tr");
  row.classList.toggle("chosen", node === view.chosen);
  row.classList.toggle("whole", Boolean(node.whole));
  row.onclick = () => {
    view.chosen = node;
    draw();
  };
  const first = add(row, "td", { style: `--depth: ${Math.min(node.depth, MAX_INDENTATION)}` });
  if (node.children.length > 0) {
    const attributes = { id: `fold ${node.id}`, class: "fold", "aria-expanded": node.isOpen };
    add(first, "button", attributes, node.isOpen ? "▾" : "▸").onclick = (event) => {
      event.stopPropagation();
      node.isOpen = !node.isOpen;
      drawTree();
    };
  } else {
    add(first, "span", { class: "fold" });
  }
  add(first, "button", { id: `name ${node.id}`, class: "name", title: node.label }, node.label);
  for (const field of fields) {
    const value = field.value(node);
    const cell = add(row, "td", { class: field.isFirst ? "first" : "" }, field.text(value, node));
    cell.classList.toggle("notable", field.key === "imbalance" && value >= NOTABLE_IMBALANCE);
    if (field.fullBar > 0 && value > 0) {
      cell.classList.add("share");
      cell.style.setProperty("--share", percent(Math.min(1, value / field.fullBar)));
    }
  }
}

function drawTree() {
  const focused = document.activeElement?.id;
  const columns = groups();
  const fields = columns.flatMap((group) => group.fields);
  const visible = visibleNodes(fields.find((field) => field.key === view.sort?.key));
  drawHeadings(columns);
  const body = element("tree").tBodies[0];
  body.replaceChildren();
  for (const node of visible.slice(0, view.rows)) drawRow(body, node, fields.slice(1));
  if (visible.length === 0) add(add(body, "tr"), "td", { colspan: fields.length }, "No region matches.");
  element("more").hidden = visible.length <= view.rows;
  element("more").textContent = `Show more (${number(visible.length - view.rows)} regions left)`;
  if (focused) element(focused)?.focus({ preventScroll: true });
}

// The plot

/** The chosen values, joined into no more bars than `limit`. A bar may stand for many ranks. */
function bars(values, limit) {
  const points = values.map((value, index) => {
    const [min, mean, max] = Array.isArray(value) ? value : [value, value, value];
    return { ...summary.bins[index], min, mean, max };
  });
  if (element("by-value").checked) points.sort((a, b) => (b.max ?? -Infinity) - (a.max ?? -Infinity) || 0);
  const size = Math.ceil(points.length / limit);
  return Array.from({ length: Math.ceil(points.length / size) }, (_, index) => {
    const all = points.slice(index * size, (index + 1) * size);
    const known = all.filter((point) => point.mean !== null);
    const sum = (list, term) => list.reduce((total, point) => total + term(point), 0);
    return {
      first: all[0].first,
      last: all.at(-1).last,
      ranks: sum(all, (point) => point.ranks),
      isKnown: known.length > 0,
      min: Math.min(...known.map((point) => point.min)),
      mean: sum(known, (point) => point.mean * point.ranks) / sum(known, (point) => point.ranks),
      max: Math.max(...known.map((point) => point.max)),
    };
  });
}

/** A round distance that divides `span` into at most `count` parts. */
function roundStep(span, count) {
  const power = 10 ** Math.floor(Math.log10(span / count));
  return power * [1, 2, 5, 10].find((factor) => span / (power * factor) <= count * 1.000001);
}

function describe(bar, column) {
  let ranks = `rank ${bar.first}`;
  if (bar.ranks > 1) ranks = element("by-value").checked ? `${bar.ranks} ranks` : `ranks ${bar.first}–${bar.last}`;
  if (!bar.isKnown) return `${ranks}: no value`;
  if (bar.min === bar.max) return `${ranks}: ${show(column, bar.max)}`;
  return `${ranks}: min ${show(column, bar.min)}, mean ${show(column, bar.mean)}, max ${show(column, bar.max)}`;
}

/** Draws the lines and labels of the values' axis, and gives the height at which a value lies. */
function drawAxis(plot, box, spread, scale) {
  const [low, high] = [Math.min(0, spread.min * scale), Math.max(0, spread.max * scale)];
  const step = roundStep(high - low || 1, 5);
  const lowest = Math.floor(low / step);
  const highest = Math.max(Math.ceil(high / step), lowest + 1);
  const y = (value) => box.bottom - (((value * scale) / step - lowest) / (highest - lowest)) * (box.bottom - box.top);
  for (let tick = lowest; tick <= highest; tick++) {
    const height = y((tick * step) / scale);
    const label = step < 1e-4 || step >= 1e15 ? (tick * step).toExponential(1) : compact.format(tick * step);
    add(plot, "line", { class: "grid", x1: box.left, x2: box.right, y1: height, y2: height });
    add(plot, "text", { x: box.left - 8, y: height + 4, "text-anchor": "end" }, tick === 0 ? "0" : label);
  }
  return y;
}

function drawRankLabels(plot, box, all, middle) {
  const label = (x, text, anchor = "middle") =>
    add(plot, "text", { x, y: box.bottom + 16, "text-anchor": anchor }, text);
  label(box.left - 8, "rank", "end");
  if (element("by-value").checked && all[0].ranks > 1) {
    label(box.left + 8, "highest", "start");
    label(box.right, "lowest", "end");
    return;
  }
  const every = Math.max(1, roundStep(all.length, Math.max(1, (box.right - box.left) / 80)));
  for (let index = 0; index < all.length; index += every) label(middle(index), all[index].first);
}

function drawPlot() {
  const [plot, column] = [element("plot"), chosenColumn()];
  element("figure").hidden = summary.bins.length < 2 || !view.chosen;
  if (element("figure").hidden) return;
  const { ranks: spread, by_rank: values } = measure(view.chosen, column);
  const scope = hasScopes(column) ? `, ${scopeOf(column)}` : "";
  element("caption").textContent = `${view.chosen.label}: ${readable[column][1]}${scope}`;
  plot.replaceChildren();
  plot.onpointermove = plot.onpointerleave = null;
  element("readout").textContent = "no rank has this value";
  if (!spread || !values) return;

  const box = { left: 56, right: plot.clientWidth - 44, top: 12, bottom: plot.clientHeight - 24 };
  const y = drawAxis(plot, box, spread, readable[column][0]);
  const all = bars(values, Math.max(1, (box.right - box.left) / 2));
  const slot = (box.right - box.left) / all.length;
  const width = slot < 6 ? slot : Math.min(slot * 0.8, 96);
  const middle = (index) => box.left + (index + 0.5) * slot;
  const shapes = (name, from, to, isDrawn = () => true) => {
    const shape = (bar, index) =>
      bar.isKnown && isDrawn(bar)
        ? `M${middle(index) - width / 2} ${y(from(bar))}h${width}V${y(to(bar))}h${-width}z`
        : "";
    add(plot, "path", { class: name, d: all.map(shape).join("") });
  };
  // A bar of several ranks is solid up to their lowest value, and pale up to their highest.
  const solid = (bar) => Math.max(0, bar.min) + Math.min(0, bar.max);
  const zero = () => 0;
  const isPeak = (bar) => bar.max === spread.max && spread.imbalance >= NOTABLE_IMBALANCE;
  shapes(
    "band",
    (bar) => bar.min,
    (bar) => bar.max,
  );
  shapes("bars", zero, solid);
  shapes("peak", zero, (bar) => bar.max, isPeak);
  add(plot, "line", { class: "mean", x1: box.left, x2: box.right, y1: y(spread.mean), y2: y(spread.mean) });
  add(plot, "text", { x: box.right + 6, y: y(spread.mean) + 4 }, "mean");
  drawRankLabels(plot, box, all, middle);

  const cursor = add(plot, "rect", { class: "cursor", y: box.top, height: box.bottom - box.top });
  const extremes = `min ${show(column, spread.min)} on rank ${spread.min_rank}, max ${show(column, spread.max)} on rank ${spread.max_rank}`;
  const point = (index) => {
    cursor.setAttribute("x", all[index] ? box.left + index * slot : 0);
    cursor.setAttribute("width", all[index] ? slot : 0);
    const overall = spread.min < spread.max ? extremes : `${show(column, spread.max)} on each rank that has it`;
    element("readout").textContent = all[index] ? describe(all[index], column) : overall;
  };
  plot.onpointermove = (event) =>
    point(Math.floor((event.clientX - plot.getBoundingClientRect().left - box.left) / slot));
  plot.onpointerleave = () => point(-1);
  point(-1);
}

// The page

function draw() {
  element("formula").textContent = summary.columns[chosenColumn()].formula ?? "";
  drawTree();
  drawPlot();
}

function openAll(isOpen) {
  for (const node of nodes) node.isOpen = isOpen;
  drawTree();
}

drawHeader(title, [...remarks, ...summary.skipped.map(({ file, reason }) => `Skipped ${file}: ${reason}`)]);
for (const [index, [, heading]] of readable.entries()) {
  add(element("column"), "option", { value: index }, heading).selected = summary.columns[index].kind === "time";
}
element("over").value = summary.ranks > 1 ? "ranks" : "threads";
for (const id of ["column", "scope", "over", "by-value"]) element(id).onchange = draw;
element("filter").oninput = drawTree;
element("expand").onclick = () => openAll(true);
element("collapse").onclick = () => openAll(false);
element("more").onclick = () => {
  view.rows *= 2;
  drawTree();
};
window.onresize = drawPlot;
drawIntervals();
draw();
