// Makes pages with `papi report`, and looks at them.

import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { test as base, expect } from "@playwright/test";

export { expect };

/** A test fails if its page throws, or asks for anything but itself. */
export const test = base.extend({
  page: async ({ page }, use) => {
    const problems = [];
    page.on("pageerror", (error) => problems.push(error.stack));
    page.on("request", (request) => request.isNavigationRequest() || problems.push(request.url()));
    await use(page);
    expect(problems).toEqual([]);
  },
});

export const sample = (name) => join(__dirname, "../samples", name);

/** Writes the files of a run's ranks, and gives their folder. */
export function run(name, ranks) {
  const folder = test.info().outputPath(name);
  mkdirSync(folder);
  for (const [rank, content] of ranks.entries()) writeFileSync(join(folder, `${rank}.json`), JSON.stringify(content));
  return folder;
}

/** Opens the page of `papi report WORDS`, and gives its file. */
export async function open(page, ...words) {
  const file = test.info().outputPath("page.html");
  writeFileSync(file, execFileSync(process.env.PAPI, ["report", ...words, "--html"], { maxBuffer: 1e9 }));
  await page.goto(pathToFileURL(file).href);
  return file;
}

export const names = (page) => page.locator("tbody .name");
export const row = (page, name) => page.locator("tbody tr", { has: page.getByTitle(name, { exact: true }) });
export const openView = (page, name) => page.getByRole("link", { name, exact: true }).first().click();

/** Replaces the text in Find, key by key. */
export async function find(page, text) {
  await page.getByLabel("Find").click();
  await page.keyboard.press("Control+a");
  await page.keyboard.press("Backspace");
  await page.keyboard.type(text);
}

/** No name has become markup. */
export async function expectOnlyText(page) {
  await expect(page.locator("img, b")).toHaveCount(0);
  expect(await page.evaluate(() => [document.scripts.length, "ran" in window])).toEqual([2, false]);
}

/** Each view must fit a wide light window and a narrow dark one. Their screenshots stay in the test's folder. */
export async function expectEachViewToFit(page) {
  for (const [width, colorScheme, paper] of [
    [1200, "light", "rgb(255, 255, 255)"],
    [380, "dark", "rgb(22, 26, 33)"],
  ]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    await expect(page.locator("body")).toHaveCSS("background-color", paper);
    for (const name of await page.locator("nav a").allTextContents()) {
      await openView(page, name);
      await expect(page.locator('nav [aria-current="true"]')).toHaveText(name);
      expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(width);
      await page.screenshot({ path: test.info().outputPath(`${name} ${colorScheme}.png`) });
    }
  }
}
