import { statSync, writeFileSync } from "node:fs";
import {
  expect,
  expectEachViewToFit,
  expectOnlyText,
  find,
  names,
  open,
  openView,
  row,
  run,
  sample,
  test,
} from "./pages.js";

const MS = 1e6;
const frame = (page, name) => page.locator("#graph").getByRole("button", { name, exact: true });

/** Each sample has a stack such as "main;f:3", where 3 is a line, and milliseconds, and may have a thread and a slice. */
function profile(rank, samples, source = "") {
  const [sites, nodes, shares, known] = [[], [], [], new Map()];
  for (const [stack, milliseconds, task = 0, slice = 0] of samples) {
    let parent;
    for (const step of stack.split(";")) {
      const [key, [name, line]] = [`${parent} ${step}`, step.split(":")];
      if (!known.has(key)) {
        const site =
          sites.push({ kind: "function", name, module: "app", ...(line && { source, line: Number(line) }) }) - 1;
        known.set(key, nodes.push({ parent, frame: { site }, values: [0] }) - 1);
      }
      parent = known.get(key);
    }
    nodes[parent].values[0] += milliseconds * MS;
    shares.push([task, null, slice, parent, 0, milliseconds * MS]);
  }
  return {
    ...{ format: "papi-profile", version: 1, rank, job: "1", host: "node", command: ["./app"], exit: { code: 0 } },
    ...{ processes: 1, threads: 2, samples: samples.length, modules: [], slice_nanoseconds: 200 * MS },
    metrics: [{ name: "task-clock", unit: "ns", period: MS }],
    tasks: [10, 11].map((tid) => ({ pid: 10, tid, process: "app", name: "app", cpus: [] })),
    ...{ sites, nodes, shares },
  };
}

function twoRanks() {
  const source = test.info().outputPath("app.c");
  writeFileSync(source, "void dot() {\n  <b>multiply</b>;\n  add;\n}\n");
  const samples = (slow) => [
    ["main;setup;dot:2", 100, 0, 0],
    ["main;solve;dot:3", 100, 0, 1],
    ["main;solve", slow, 1, 1],
  ];
  return run("ranks", [profile(0, samples(50), source), profile(1, samples(150), source)]);
}

test("keys type into Find, move and zoom, and names stay text", async ({ page }) => {
  const percentWide = (name) =>
    frame(page, name).evaluate((it) => Math.round((100 * it.offsetWidth) / it.parentNode.offsetWidth));
  await open(page, sample("profile-1.json"));
  await expect(page.locator("#verdict")).toContainText("GPU 70.0%");
  expect(await percentWide("<omp barrier>")).toBe(20);
  await page.getByLabel("Find").click();
  for (const key of ["Tab", "ArrowDown", "ArrowDown", "ArrowRight", "Enter"]) await page.keyboard.press(key);
  await expect(page.locator("#readout")).toContainText("total 20 ms (20.0%)");
  expect(await percentWide("<omp barrier>")).toBe(100);
  await page.keyboard.press("Escape");
  expect(await percentWide("<omp barrier>")).toBe(20);

  await find(page, "AXPY");
  await expect(page.locator(".match")).toHaveText(["axpy<double>"]);
  await expect(page.locator("#found")).toHaveText("1 match has 70 ms (70.0%)");
  await find(page, "p");
  await expect(page.locator("#found")).toHaveText("3 matches have 100 ms (100.0%)");
  await page.keyboard.press("Enter");
  await expect(page.locator("#name")).toHaveText("axpy<double>");

  await page.getByLabel("Metric").selectOption("moved");
  await find(page, "<img");
  await expect(page.locator("#found")).toHaveText("1 match has 24 bytes (0.0%)");
  await expect(page.locator(".match")).toBeInViewport({ ratio: 1 });
  await expect(page.locator("#remarks")).toContainText("<b>A note</b>");
  await expectOnlyText(page);
});

test("the controls and the graph agree after a reload and after Back", async ({ page }) => {
  await open(page, sample("profile-1.json"));
  await page.getByLabel("Metric").selectOption("moved");
  await frame(page, "<array density>").click();
  await page.reload();
  await expect(page.getByLabel("Metric")).toHaveValue("moved");
  await expect(page.locator("#name")).toHaveText("<array density>");
  await page.goto("about:blank");
  await page.goBack();
  await expect(page.getByLabel("Metric")).toHaveValue("moved");
  await expect(frame(page, "<array density>")).toBeVisible();
  await page.goBack();
  await page.goBack();
  await expect(page.getByLabel("Metric")).toHaveValue("task-clock");
  await expect(frame(page, "axpy<double>")).toBeVisible();
});

test("in a deep graph, Find scrolls to a thin match and a click describes what was clicked", async ({ page }) => {
  const chain = (name, length) => Array.from({ length }, (_, depth) => `${name}${depth}`).join(";");
  await open(
    page,
    run("deep", [
      profile(0, [
        [chain("a", 200), 60_000],
        [chain("b", 90), 40_000],
        [`${chain("a", 150)};needle`, 1],
      ]),
    ]),
  );
  await find(page, "needle");
  await expect(frame(page, "needle")).toBeInViewport({ ratio: 1 });
  await page.keyboard.press("Tab");
  await expect(frame(page, "needle")).toBeFocused();
  await frame(page, "b85").click();
  await page.mouse.move(600, 500);
  await expect(page.locator("#name")).toHaveText("b85");
  await expect(page.locator("#readout")).toContainText("total 40 s (40.0%)");
  await expect(frame(page, "b85")).toBeInViewport();
});

test("the table, the callers and the source follow the rank and the thread", async ({ page }) => {
  const values = (name) => row(page, name).locator("td:not(:first-child)");
  await open(page, twoRanks());
  await openView(page, "Table");
  await expect(values("solve")).toHaveText(["33.3%", "200", "66.7%", "400"]);
  await page.locator("#rank").selectOption("1");
  await expect(values("solve")).toHaveText(["42.9%", "150", "71.4%", "250"]);
  await page.locator("#thread").selectOption("thread 10 app");
  await expect(values("solve")).toHaveText(["0.0%", "0", "50.0%", "100"]);
  await openView(page, "Bottom-up");
  await row(page, "dot").click();
  await expect(names(page)).toHaveText(["dot", "setup", "solve"]);
  await expect(values("setup")).toHaveText(["50.0%", "100"]);
  await openView(page, "Table");
  await row(page, "dot").click();
  await expect(page.locator(".source tbody tr").nth(1).locator("td")).toHaveText([
    "33.3%",
    "33.3%",
    "2",
    "<b>multiply</b>;",
  ]);
  await expectOnlyText(page);
  await expectEachViewToFit(page);
});

test("a slice of the timeline opens its flame graph", async ({ page }) => {
  await open(page, twoRanks());
  await openView(page, "Timeline");
  const slice = page.locator(".lane", { hasText: "rank 1 thread 10" }).locator(".bar").last();
  await slice.hover();
  await expect(page.getByRole("tooltip")).toHaveText("dot 100 ms from 0.2 s to 0.4 s");
  await slice.click();
  await expect(page.locator(".frame")).toHaveText(["(whole run)", "main", "solve", "dot"]);
  await page.getByRole("button", { name: "Only 0.2 s to 0.4 s" }).click();
  await expect(frame(page, "setup")).toBeVisible();
});

test("the timeline leaves out a nearly idle thread, but no rank", async ({ page }) => {
  const busy = profile(0, [
    ["main;solve", 200, 0],
    ["listen", 1, 1],
  ]);
  await open(page, run("run", [busy, profile(1, [["main;solve", 1]])]));
  await openView(page, "Timeline");
  const lanes = page.locator(".lane", { hasText: "thread" });
  await expect(lanes).toHaveText([/rank 0 thread 10/, /rank 1 thread 10/]);
  await expect(page.getByText("Nearly idle threads are left out (1)")).toBeVisible();
  await page.locator("#rank").selectOption({ index: 1 });
  await page.locator("#thread").selectOption({ label: "thread 11 app" });
  await expect(lanes).toHaveText([/rank 0 thread 11/]);
});

test("a comparison colours what is beyond the noise, and can show what is gone", async ({ page }) => {
  const a = run("a", [
    profile(0, [
      ["main;up", 100],
      ["main;down", 300],
      ["main;steady", 200],
      ["main;gone", 100],
    ]),
  ]);
  const b = run("b", [
    profile(0, [
      ["main;steady", 210],
      ["main;up", 400],
      ["main;down", 100],
    ]),
  ]);
  await open(page, "--diff", a, b);
  await expect(page.locator(".grown")).toHaveText(["up"]);
  await expect(page.locator(".fallen")).toHaveText(["down"]);
  await frame(page, "up").hover();
  await expect(page.getByRole("tooltip")).toContainText("total 100 ms → 400 ms (+300.0%)");
  await page.getByLabel("Widths of").selectOption("A");
  await expect(frame(page, "gone")).toHaveClass(/fallen/);
  await openView(page, "Table");
  await expect(names(page)).toHaveText(["up", "down", "gone", "steady", "main"]);
  await expect(row(page, "steady")).toContainText("noise");
  await row(page, "gone").click();
  await expect(page.locator("#name")).toHaveText("gone");
});

test("a huge profile fits in 20 MB, and keeps its sum", async ({ page }) => {
  const samples = Array.from({ length: 40_000 }, (_, it) => [
    `main;${"long ".repeat(120)}${it}`,
    it === 39_999 ? 60_001 : 1,
  ]);
  const file = await open(page, run("wide", [profile(0, samples)]));
  expect(statSync(file).size).toBeLessThan(20e6);
  await expect(page.locator("#remarks")).toContainText(/the [\d,]+ smallest of 40,001 call paths/);
  await expect(page.locator("#readout")).toContainText("total 100 s");
  await expect(page.locator(".frame")).toContainText([/ 39999$/]);
  await expect(frame(page, "<left out of the page>")).toBeVisible();
});
