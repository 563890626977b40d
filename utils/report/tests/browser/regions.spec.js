import { statSync } from "node:fs";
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

const SECOND = 1e9;
const LONG = `exchange<${"std::vector<double>, ".repeat(20)}>`;

/** One call, from `start` on. */
function region(name, parent, seconds, start = 0) {
  const timeline = `${(100 + start) * SECOND} ${(100 + start + seconds) * SECOND} 30 0 0 0 0`;
  return { name, parent, calls: 1, nanoseconds: Math.round(seconds * SECOND), values: [7], timeline };
}

const stat = (rank, threads) => ({
  format: "papi-stat",
  version: 1,
  rank,
  job: "1",
  host: "node",
  command: ["./app"],
  exit: { code: 0 },
  events: [{ name: "faults", meaning: "count" }],
  runs: [{ nanoseconds: 20 * SECOND, values: [100] }],
  intervals: [1, 2].map((it) => ({ end_nanoseconds: it * 10 * SECOND, nanoseconds: 10 * SECOND, values: [it + rank] })),
  mpi: [{ name: "MPI_Send", calls: 5, nanoseconds: (1 + rank) * SECOND, bytes: 40 }],
  processes: [{ pid: 1, threads: threads.map((regions) => ({ regions })) }],
});

/** Thread 1 of rank 2 takes 8 s to solve, and all others 2 s. */
function uneven() {
  const thread = (solving) => [
    region("main", null, 10),
    region("solve", 0, solving),
    region("kernel", 1, 1),
    region(LONG, 0, 1, 9),
  ];
  return run(
    "uneven",
    [0, 1, 2].map((rank) => stat(rank, [thread(2), thread(rank === 2 ? 8 : 2)])),
  );
}

test("names stay text, and a heading sorts", async ({ page }) => {
  const [image, script] = ['<img src=x onerror="window.ran=1">', "</script><script>window.ran=1</script><!--"];
  await open(page, sample("names.json"));
  await expect(names(page)).toHaveText(["main", image, script, "__proto__"]);
  await page.getByRole("button", { name: "time [s]" }).first().click();
  await expect(names(page)).toHaveText(["__proto__", "main", script, image]);
  await page.keyboard.press("Enter");
  await expect(names(page)).toHaveText(["main", image, script, "__proto__"]);
  await page.getByLabel("Value", { exact: false }).first().selectOption("<b>event</b>");
  await expect(page.locator("th button").nth(1)).toHaveText("<b>event</b>");
  await expectOnlyText(page);
});

test("the plot follows the spread, the rank and the thread, through Back and a reload", async ({ page }) => {
  const [bars, readout] = [page.locator("#plot .bars"), page.locator("#readout")];
  await open(page, uneven());
  await expect(page.locator("#verdict")).toContainText('Rank 2 is the slowest in "solve"');
  await row(page, "solve").click();
  await expect(readout).toHaveText("max 8 on rank 2, min 2 on rank 0");
  await expect(bars).toHaveCount(3);
  await page.locator("#over").selectOption("threads");
  await expect(bars).toHaveCount(6);
  await page.locator("#rank").selectOption("2");
  await expect(readout).toHaveText("max 8 on thread 1, min 2 on thread 0");
  await page.locator("#plot .cursor").first().click();
  await page.reload();
  await expect(page.locator("#thread")).toHaveValue("thread 0");
  await expect(row(page, "solve").locator("td").nth(1)).toHaveText("2");
  await page.goBack();
  await expect(row(page, "solve").locator("td").nth(1)).toHaveText("8");
  await page.goBack();
  await expect(page.locator("#rank")).toHaveValue("");
  await expect(bars).toHaveCount(6);
});

test("the threads of a single rank have a plot", async ({ page }) => {
  await open(page, uneven(), "--rank", "2");
  await row(page, "solve").click();
  await expect(page.locator("#plot .bars")).toHaveCount(2);
  await expect(page.locator("#readout")).toContainText("max 8 on thread 1");
});

test("rows fold during a search, and a search opens folded rows", async ({ page }) => {
  const fold = (name) => row(page, name).locator("button.fold");
  await open(page, uneven());
  await page.getByRole("button", { name: "Collapse all" }).click();
  await expect(names(page)).toHaveText(["(whole command)", "main"]);
  await find(page, "SOLVE");
  await expect(names(page)).toHaveText(["main", "solve"]);
  await expect(fold("main")).toHaveAttribute("aria-expanded", "true");
  await expect(fold("solve")).toHaveAttribute("aria-expanded", "false");
  await fold("solve").click();
  await expect(names(page)).toHaveText(["main", "solve", "kernel"]);
  await fold("main").click();
  await expect(names(page)).toHaveText(["main"]);
});

test("the other views show the list, MPI, calls and intervals", async ({ page }) => {
  await open(page, uneven());
  await openView(page, "Flat list");
  await expect(names(page)).toHaveText(["(whole command)", "main", "solve", "kernel", LONG]);
  await expect(row(page, "kernel")).toContainText("in main / solve");
  await openView(page, "MPI");
  await expect(row(page, "MPI_Send").locator("td")).toHaveText(["MPI_Send", "2", "2", "3", "1", "15", "120"]);
  await openView(page, "Intervals");
  await expect(row(page, "until 20.000 s").locator("td").nth(1)).toHaveText("9");
  await page.locator("#rank").selectOption("2");
  await expect(row(page, "until 20.000 s").locator("td").nth(1)).toHaveText("4");
  await openView(page, "Timeline");
  await page.locator(".lane", { hasText: "thread 1: solve" }).locator(".hued").hover();
  await expect(page.getByRole("tooltip")).toContainText("one call, from 0 s to 8 s");
});

test("a narrow window has the slowest rank, despite long names", async ({ page }) => {
  await open(page, uneven());
  await expectEachViewToFit(page);
  await openView(page, "Tree");
  await row(page, "solve").locator(".name").click();
  await expect(row(page, "solve").locator("td").nth(2)).toHaveText("2");
  await expect(row(page, "solve").locator("td").nth(2)).toBeInViewport({ ratio: 1 });
  expect(await page.locator("main").evaluate((it) => it.scrollLeft)).toBe(0);
});

test("a region of one rank among many names it, and the page has that rank", async ({ page }) => {
  const regions = (rank) => [region("main", null, 10), ...(rank === 777 ? [region("checkpoint", 0, 3)] : [])];
  await open(
    page,
    run(
      "many",
      Array.from({ length: 1000 }, (_, rank) => stat(rank, [regions(rank)])),
    ),
  );
  await row(page, "checkpoint").click();
  await expect(row(page, "checkpoint").locator("td").nth(2)).toHaveText("777");
  await expect(page.locator("#readout")).toHaveText("3, only on rank 777");
  await expect(page.locator("#plot .bars")).toHaveCount(1);
  await expect(page.locator("#remarks")).toContainText("64 of 1,000 ranks");
  await page.locator("#rank").selectOption("777");
  await expect(row(page, "checkpoint").locator("td").nth(1)).toHaveText("3");
});

test("100,000 regions fit in 20 MB, and the longest are kept", async ({ page }) => {
  const all = Array.from({ length: 100_000 }, (_, it) => region(`${"long ".repeat(20)}${it}`, null, (1 + it) / 512));
  const file = await open(page, run("wide", [stat(0, [all])]));
  expect(statSync(file).size).toBeLessThan(20e6);
  await expect(page.locator("#remarks")).toContainText(/leaves out the [\d,]+ shortest of 100,001 regions/);
  await page.getByLabel("Find").fill("99999");
  await expect(names(page)).toHaveText([/ 99999$/]);
});

test("stored reports open", async ({ page }) => {
  for (const [name, region] of [
    ["report-1.json", "solve"],
    ["stat-1.json", "step"],
  ]) {
    await open(page, sample(name));
    await expect(row(page, region)).toBeVisible();
  }
});
